# frozen_string_literal: true

require_relative 'events'

module PgIdemkey
  # The purge that a worker runs between effects, so that the ledger stays bounded
  class Purger
    MAY_PURGE = "SELECT has_function_privilege('idemkey.purge()', 'EXECUTE')"

    # A pass reads only what is due, so frequent passes keep each one short.
    INTERVAL_SECONDS = 60

    def initialize(database)
      @database = database
      @due = Stopwatch.now
    end

    def purge_if_due
      return if Stopwatch.now < @due || @database.transaction_open?

      purge
      @due = Stopwatch.now + INTERVAL_SECONDS
    end

    private

    # Purges if the role may.  A failure is only logged, since effects matter more.
    def purge
      return unless @database.transaction { |open| open.row(MAY_PURGE) }.first

      # Outside a transaction, purge commits as it goes.
      @database.with_connection { |connection| connection.execute('CALL idemkey.purge()', 'idemkey') }
    rescue StandardError => e
      Log.error("could not purge the ledger: #{e.message}")
    end
  end
end
