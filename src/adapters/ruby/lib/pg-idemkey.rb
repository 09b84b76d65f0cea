# frozen_string_literal: true

require 'active_support'
require 'active_support/notifications'
require 'json'

require_relative 'pg_idemkey/claim'
require_relative 'pg_idemkey/controller'
require_relative 'pg_idemkey/effect'
require_relative 'pg_idemkey/events'
require_relative 'pg_idemkey/install'
require_relative 'pg_idemkey/problem'

ActiveSupport.on_load(:active_record) do
  require_relative 'pg_idemkey/connection'
  require_relative 'pg_idemkey/schema'
end

ActiveSupport.on_load(:active_job) { require_relative 'pg_idemkey/jobs' }
ActiveSupport.on_load(:action_controller) { extend PgIdemkey::Controller }
