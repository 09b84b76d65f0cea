# frozen_string_literal: true

require_relative 'events'

module PgIdemkey
  # The purge that runs beside a worker, so that the ledger stays bounded
  class Purger
    MAY_PURGE = "SELECT has_function_privilege('idemkey.purge()', 'EXECUTE')"

    # A pass reads only what is due, so frequent passes keep each one short.
    INTERVAL_SECONDS = 60

    def initialize(database)
      @pool = database.model.connection_pool
      @due = Stopwatch.now
    end

    # Purges on a second connection.  In a pool of one, it takes turns with effects.
    def start_if_due
      return if Stopwatch.now < @due || @thread&.alive?

      @due = Stopwatch.now + INTERVAL_SECONDS
      return if @pool.with_connection(&:transaction_open?)

      @pool.size > 1 ? @thread = Thread.new { purge } : purge
    end

    def join = @thread&.join

    private

    # Purges if the role may.  A failure is only logged, since effects matter more.
    def purge
      @pool.with_connection do |connection|
        may_purge = connection.transaction { connection.select_value(MAY_PURGE) }
        # Outside a transaction, purge commits as it goes.
        connection.execute('CALL idemkey.purge()', 'idemkey') if may_purge
      end
    rescue StandardError => e
      Log.error("could not purge the ledger: #{e.message}")
    end
  end
end
