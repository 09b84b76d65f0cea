# frozen_string_literal: true

require_relative 'claim'
require_relative 'resolver'
require_relative 'worker'

module PgIdemkey
  # An enqueued effect.  +is_new+ is false if it had been enqueued before.
  Owed = Struct.new(:key, :scope, :request, :is_new)

  # An effect's state, as idemkey.status() names it, and any result or error
  Outcome = Struct.new(:state, :result)

  # One kind of effect outside the database, such as a card charge.
  #
  # The block calls the provider, and returns the result or raises Failed or RetryLater.  After
  # any other exception the outcome is unknown.  +on_success+ and +on_failure+ commit once, with
  # the outcome, and run again if that transaction is repeated.
  class Effect
    ENQUEUE = <<~SQL
      SELECT key, scope, idemkey.enqueue($1::text, key, $2::text::jsonb, scope, $3::text::timestamptz)
      FROM coalesce($4::text, idemkey.derive($5::text, $1::text)::text) AS key,
        coalesce($6::text, current_setting('idemkey.scope', true), '') AS scope
    SQL

    # These two run in a transaction, which we commit before acting on their answer.
    # Without its look at status, START would begin an effect whose enqueue was rolled back.
    START = <<~SQL
      SELECT state, idemkey.lease_seconds($1::text), $2::text AS key, $4::text AS scope, $3::text AS request,
        attempt, downstream_key::text
      FROM (SELECT operation FROM idemkey.status($2::text, $4::text)) AS enqueued,
        idemkey.start(operation, $2::text, $3::text::jsonb, $4::text, in_transaction => true)
      WHERE operation = $1::text AND action = 'run'
    SQL
    TAKE = <<~SQL
      SELECT state, lease_seconds, key, scope, request, attempt, downstream_key
      FROM idemkey.exchange($4::text::jsonb, $1::text, $2::int, $3::boolean)
    SQL

    STATUS = 'SELECT state, result::text FROM idemkey.status($1::text, $2::text)'
    NESTED = 'an effect cannot run inside a transaction, since a rollback would leave no trace of it: ' \
             'enqueue it, and run it after the commit'

    def initialize(operation, on_success: nil, on_failure: nil, model: nil, &perform)
      @operation = operation
      @follow_ups = { 'succeeded' => on_success, 'failed' => on_failure }
      @model = model
      @perform = perform
    end

    # Records in the current transaction that the effect is owed.  Under a claim, the scope is
    # by default the claim's, and the key is derived from the claim's key and this operation.
    def enqueue(request, key: nil, scope: claim&.scope, run_at: nil)
      values = [unlogged(request), run_at&.iso8601(6), Claim.text(key), (parent_key unless key), Claim.text(scope)]
      key, scope, is_new = row(ENQUEUE, @operation, *values)
      Owed.new(key, scope, request, is_new)
    end

    # After the commit, makes an attempt at once if the effect is due.
    def run(owed)
      leases(START, owed.key, unlogged(owed.request), owed.scope).each { |lease| make(lease) }
      state, result = Retry.despite_conflicts { row(STATUS, owed.key, owed.scope) }
      raise "this #{@operation} is not owed: the transaction that enqueued it has not committed" unless state

      Outcome.new(state, Json.read(result))
    end

    # Runs effects as they fall due, and purges the ledger, until +stop+ returns true.  Up to +concurrency+
    # attempts are under way at once.  While none is due, it looks every +pause+ seconds.
    def work(stop: -> { false }, concurrency: 1, pause: 0.05)
      unless concurrency.is_a?(Integer) && (1...(2**31)).cover?(concurrency)
        raise ArgumentError, 'concurrency must be a whole number, and at least 1'
      end
      raise ArgumentError, 'pause must not be negative' if pause.negative?

      Worker.new(database, @perform, @follow_ups, concurrency:, pause:) { |*values| take(*values) }.run(stop)
    end

    # Runs effects until none is due, and returns the number of attempts.
    def drain
      count = 0
      while (lease = take(1, true).first)
        make(lease)
        count += 1
      end
      count
    end

    # Settles an unknown or dead effect, and follows it up as a worker would.  Returns false if
    # the effect does not need attention.  For operators.
    def resolve(key, attempt, outcome, result = nil, scope:, note:)
      resolver = Resolver.new(database, @operation, Claim.text(key), Claim.text(scope))
      resolver.resolve(attempt, outcome.to_s, result, note, @follow_ups[outcome.to_s])
    end

    private

    # The claim whose transaction an enqueue would join
    def claim
      Claim.current if Claim.current&.database&.model&.connection_pool == database.model.connection_pool
    end

    def parent_key
      claim&.parent_key_for(@operation) or
        raise ArgumentError, 'call enqueue before the keyed request commits, or outside one give it a key'
    end

    def unlogged(value) = Database.unlogged(Json.dump(value))

    # Runs one statement in a transaction or savepoint of its own.
    def row(*statement) = database.transaction { |open| open.row(*statement) }

    def database = Database.new(@model || ActiveRecord::Base)

    def lease_of(row, seconds) = Lease.new(Stopwatch.new(@operation), Attempt.new(*row), seconds.to_f)

    # Leases up to +count+ effects, and in the same transaction records the reports.
    def take(count, is_thorough, reports = [])
      leases(TAKE, count, is_thorough, Reporter.argument_for(reports), reports:)
    end

    # Runs START or TAKE, and returns its leases.  Tells of the reports, and of the effects that it has
    # found dead or unknown.
    def leases(sql, *values, reports: [])
      raise NESTED if database.nested?

      rows = Retry.despite_conflicts { database.transaction { |open| open.rows(sql, @operation, *values) } }
      rows.zip(reports).filter_map do |(state, seconds, *attempt), report|
        lease = report&.lease || lease_of(attempt, seconds)
        lease.tell(state) unless state == 'pending'
        lease if state == 'pending'
      end
    end

    def make(lease) = Reporter.new(database, @follow_ups).add(lease, lease.ask(@perform)).finish
  end
end
