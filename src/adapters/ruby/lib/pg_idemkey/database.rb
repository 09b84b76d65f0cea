# frozen_string_literal: true

require_relative 'json'
require_relative 'problem'

module PgIdemkey
  # The statements and transactions of one model's connection.  Values cross as text.
  class Database
    # The server reports a cancelled wait for a synchronous standby as a success, and adds a
    # warning.  A failover can still lose that commit.
    UNCONFIRMED = 'the transaction committed, but no synchronous standby confirmed it: retry with the same key'

    # The SQLSTATEs for a schema, a function and a relation that do not exist
    UNDEFINED = %w[3F000 42883 42P01].freeze
    NOT_INSTALLED = 'this database lacks idemkey 0.3.0: run "bin/rails generate pg_idemkey:install" and migrate.  ' \
                    'If it has an older extension, run ALTER EXTENSION idemkey UPDATE.'

    # Returns JSON as a bound value that Active Record's log shows only by its size.
    def self.unlogged(json) = ActiveRecord::Relation::QueryAttribute.new('json', json, ActiveModel::Type::Binary.new)

    # The database in whose transaction the application's code is running, if we began that
    def self.lent = Thread.current[:pg_idemkey_lent]

    attr_reader :model

    def initialize(model)
      @model = model
    end

    def with_connection(&) = @model.connection_pool.with_connection(&)

    # Runs a SELECT with bound values, and returns its first row or nil.
    def row(...) = rows(...).first

    def rows(sql, *values)
      sql = "SELECT current_setting('synchronous_standby_names') <> '', * FROM (#{sql}) AS answer"
      rows = with_connection { |connection| connection.exec_query(sql, 'idemkey', values).rows }
      @has_standby = rows.first.first if rows.any?
      rows.map { |row| row.drop(1) }
    rescue ActiveRecord::StatementInvalid => e
      raise UNDEFINED.include?(PgIdemkey.sqlstate(e)) ? NOT_INSTALLED : e
    end

    def transaction_open? = with_connection(&:transaction_open?)

    # A transactional test's transaction is the one that others may not join.
    def directly_in_test? = transaction_open? && !nested?

    # Is the application, rather than a test, in a transaction?
    def nested? = with_connection { |connection| connection.current_transaction.joinable? }

    # Yields this database in a transaction or under a savepoint, and returns the block's value.
    # A proxy that sends reads to a replica sends a transaction to the primary.
    def transaction(&)
      with_connection do |connection|
        next outermost(connection, &) unless connection.transaction_open?

        stands_for_commit = directly_in_test?
        connection.idemkey_with_savepoints do
          @model.transaction { yield(self).tap { simulate_commit if stands_for_commit } }
        end
      end
    end

    # Runs the application's code in our transaction.  Its own transactions become savepoints, and
    # its jobs wait for the commit.
    def lend(&)
      outer = Database.lent
      Thread.current[:pg_idemkey_lent] = self
      with_connection { |connection| connection.idemkey_with_savepoints(&) }
    ensure
      Thread.current[:pg_idemkey_lent] = outer
    end

    # Returns the transaction's id.  Raises if the application has ended it, or rescued an error of it.
    def check_intact
      row('SELECT pg_current_xact_id_if_assigned()::text').first or raise 'a statement ended the transaction'
    end

    # Does the open transaction still have its connection?
    def connected?
      row('SELECT 1') && true
    rescue ActiveRecord::ActiveRecordError => e
      PgIdemkey.sqlstate(e) == '25P02'
    end

    # After an error, reconnects if that is needed.  Returns whether the database is there.
    def recover
      with_connection { |connection| connection.verify! unless connection.transaction_open? }
      true
    rescue ActiveRecord::ActiveRecordError, PG::Error
      false
    end

    def simulate_commit
      row('SELECT idemkey.simulate_commit()::text')
      nil
    end

    private

    def outermost(connection)
      stop_listening = nil
      begin
        result = @model.transaction { yield(self).tap { stop_listening = listen(connection) if @has_standby } }
      ensure
        cancelled = stop_listening&.call
      end
      cancelled ? raise(UNCONFIRMED) : result
    end

    # Listens for the warning of a cancelled wait.  Returns a lambda that stops that, and says
    # whether one came.
    def listen(connection)
      driver = connection.raw_connection
      cancelled = false
      previous = driver.set_notice_receiver do |notice|
        cancelled ||= notice.error_field(PG::PG_DIAG_SOURCE_FUNCTION) == 'SyncRepWaitForLSN'
        previous&.call(notice)
      end
      lambda do
        driver.set_notice_receiver(&previous) unless driver.finished?
        cancelled
      end
    end
  end
end
