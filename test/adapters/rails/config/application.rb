# frozen_string_literal: true

require 'rails'
require 'active_record/railtie'
require 'action_controller/railtie'
require 'pg-idemkey'

module Shop
  class Application < Rails::Application
    config.load_defaults 6.1
    config.root = File.dirname(__dir__)
    config.eager_load = false
    config.cache_classes = true
    config.secret_key_base = 'test'
    config.logger = Logger.new($stderr)
    config.log_level = :error
    config.action_dispatch.show_exceptions = !Rails.env.test?
    config.action_controller.allow_forgery_protection = false
    config.active_record.schema_format = ENV.fetch('FORMAT', 'ruby').to_sym
  end
end
