# frozen_string_literal: true

require 'pg-idemkey'

module PgIdemkey
  # Include this in ActiveSupport::TestCase.
  #
  # In a transactional test, each request and each test ends with simulate_commit.  After any
  # other test the ledger is reset, since Rails does not empty idemkey's tables.
  module TestHelper
    # Forgets every key and effect.
    def reset_ledger
      idemkey_database.with_connection do |connection|
        connection.execute('TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox')
      end
      nil
    end

    # Raises IK007 if a claim is open, and puts guards back in force.
    def simulate_commit
      ActiveRecord::Base.transaction(requires_new: true) { idemkey_database.simulate_commit }
    end

    def after_setup
      super
      @idemkey_subscriber = ActiveSupport::Notifications.subscribe('process_action.action_controller') do
        end_idemkey_request
      end
    end

    def before_teardown
      ActiveSupport::Notifications.unsubscribe(@idemkey_subscriber) if @idemkey_subscriber
      idemkey_database.transaction_open? ? end_idemkey_request : reset_ledger
    ensure
      super
    end

    private

    def idemkey_database = Database.new(ActiveRecord::Base)

    def end_idemkey_request
      simulate_commit if idemkey_database.directly_in_test?
    rescue ActiveRecord::StatementInvalid => e
      # 25P02 means that an error which the test expected has aborted its transaction.
      raise unless PgIdemkey.sqlstate(e) == '25P02'
    end
  end
end
