# frozen_string_literal: true

require_relative 'application'

Rails.application.initialize!

if ENV['EVENTS'].present?
  PgIdemkey.on_event do |event|
    File.write(ENV.fetch('EVENTS'), "#{event.to_h.to_json}\n", mode: 'a')
    raise 'a bug in the callback'
  end
end
