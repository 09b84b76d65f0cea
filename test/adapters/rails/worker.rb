# frozen_string_literal: true

require_relative 'config/environment'

command, key, scope = ARGV
case command
when 'drain' then Rails.application.executor.wrap { Order::CHARGE.drain }
when 'work'
  stopping = false
  trap(:TERM) { stopping = true }
  Order::CHARGE.work(stop: -> { stopping }, concurrency: Integer(key || 1))
else puts Order::CHARGE.resolve(key, 1, command, scope:, note: 'looked up')
end
