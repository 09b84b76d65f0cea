# frozen_string_literal: true

require 'active_support/core_ext/kernel/reporting'
require 'active_record/connection_adapters/postgresql_adapter'

module PgIdemkey
  # What Active Record's PostgreSQL adapter must know about idemkey.  It takes any SELECT for
  # a read, and idemkey's writes are SELECTs.
  module Connection
    MENTION = /\bidemkey"?\s*\./i
    WRITE = /#{MENTION}\s*"?(?:insert|insert_many|execute|claim|complete|cancel|enqueue|take|
      start|extend|succeed|fail|abandon|resolve|forget|release)"?\s*\(/ix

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
      options[:requires_new] = true if current_transaction.equal?(@idemkey_transaction)
      super(**options, &)
    end

    # Runs a new transaction, and sends +first+ in one query with its BEGIN.  The block gets the row
    # of +first+, and an array for statements to send likewise with the COMMIT.
    def idemkey_bracketed(first)
      @idemkey_first = first
      transaction do
        materialize_transactions
        yield @idemkey_row, @idemkey_last = []
      end
    ensure
      @idemkey_first = @idemkey_row = @idemkey_last = nil
    end

    def begin_db_transaction
      first = @idemkey_first or return super
      @idemkey_first = nil
      @idemkey_row = execute("BEGIN; #{first}", 'idemkey').values.first
    rescue ActiveRecord::StatementInvalid
      # Active Record takes it that the transaction did not begin.
      suppress(ActiveRecord::ActiveRecordError) { rollback_db_transaction } if first
      raise
    end

    def commit_db_transaction
      last = @idemkey_last
      @idemkey_last = nil
      last.blank? ? super : execute([*last, 'COMMIT'].join('; '), 'idemkey')
    end

    private

    # From the query cache, a second call of start() would be told "run" again.
    def cache_sql(sql, *) = MENTION.match?(sql.b) ? yield : super
  end
end

ActiveRecord::ConnectionAdapters::PostgreSQLAdapter.prepend(PgIdemkey::Connection)

ActiveSupport::Notifications.subscribe('sql.active_record') do |*, query|
  query[:connection]&.clear_query_cache if PgIdemkey::Connection::WRITE.match?(query[:sql].to_s.b)
end
