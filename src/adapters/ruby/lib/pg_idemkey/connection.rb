# frozen_string_literal: true

require 'active_record/connection_adapters/postgresql_adapter'

module PgIdemkey
  # What Active Record's PostgreSQL adapter must know about idemkey.  It takes any SELECT for
  # a read, and idemkey's writes are SELECTs.
  module Connection
    MENTION = /\bidemkey"?\s*\./i
    WRITE = /#{MENTION}\s*"?(?:insert|insert_many|execute|claim|claim_nowait|complete|cancel|enqueue|take|
      exchange|start|extend|succeed|fail|abandon|resolve|forget|release)"?\s*\(/ix

    # Makes Rails refuse a keyed write on a replica, with its usual error.
    def write_query?(sql) = super || WRITE.match?(sql.b)

    # Code under a claim was written for no enclosing transaction.  If its own transactions
    # joined ours, a failed save or an ActiveRecord::Rollback would undo nothing.
    def idemkey_with_savepoints
      outer = @idemkey_transaction
      @idemkey_transaction = current_transaction
      yield
    ensure
      @idemkey_transaction = outer
    end

    def transaction(**options, &)
      # After a reconnect, a new transaction would commit the second half of the work by itself.
      raise 'the connection was reset, which ended the transaction' if @idemkey_transaction && !transaction_open?
      return super unless current_transaction.equal?(@idemkey_transaction)

      level = pool.try(:pool_transaction_isolation_level)
      return super(**options, requires_new: true, &) unless level

      idemkey_without_isolation(level) do |restore|
        super(**options, requires_new: true) { |*transaction| restore.call.then { yield(*transaction) } }
      end
    end

    private

    # Under its isolation helpers, Rails 8.1 asks for the level of a savepoint too, and then refuses
    # that.  So we lift the level until the savepoint has begun.  The transaction already has it.
    def idemkey_without_isolation(level)
      restore = -> { pool.pool_transaction_isolation_level = level }
      pool.pool_transaction_isolation_level = nil
      yield restore
    ensure
      restore.call
    end

    # From the query cache, a second call of start() would be told "run" again.
    def cache_sql(sql, *) = MENTION.match?(sql.b) ? yield : super
  end
end

ActiveRecord::ConnectionAdapters::PostgreSQLAdapter.prepend(PgIdemkey::Connection)

ActiveSupport::Notifications.subscribe('sql.active_record') do |*, query|
  query[:connection]&.clear_query_cache if PgIdemkey::Connection::WRITE.match?(query[:sql].to_s.b)
end
