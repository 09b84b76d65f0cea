# frozen_string_literal: true

require 'rails'
require 'active_job/railtie'
require 'active_record/railtie'
require 'action_controller/railtie'
require 'pg-idemkey'

module Shop
  class Application < Rails::Application
    config.load_defaults Rails::VERSION::STRING.to_f
    config.root = File.dirname(__dir__)
    config.eager_load = false
    config.cache_classes = true
    config.secret_key_base = 'test'
    config.logger = Logger.new($stderr)
    config.log_level = :error
    config.action_dispatch.show_exceptions = Rails::VERSION::MAJOR > 6 && :none if Rails.env.test?
    config.active_record.permanent_connection_checkout = :disallowed if Rails::VERSION::MAJOR > 6
    config.action_controller.allow_forgery_protection = false
    config.active_record.schema_format = ENV.fetch('FORMAT', 'ruby').to_sym
  end
end
