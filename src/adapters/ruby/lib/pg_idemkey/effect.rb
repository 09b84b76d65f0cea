# frozen_string_literal: true

require_relative 'claim'
require_relative 'purger'
require_relative 'report'

module PgIdemkey
  # An enqueued effect.  +is_new+ is false if it had been enqueued before.
  Owed = Struct.new(:key, :scope, :request, :is_new)

  # One try at an effect.  Send +downstream_key+ to the provider.
  Attempt = Struct.new(:key, :scope, :request, :number, :downstream_key)

  # An effect's state, as idemkey.status() names it, and any result or error
  Outcome = Struct.new(:state, :result)

  # One kind of effect outside the database, such as a card charge.
  #
  # The block calls the provider, and returns the result or raises Failed or RetryLater.  After
  # any other exception the outcome is unknown.  +on_success+ and +on_failure+ run once, in the
  # transaction that records the outcome.
  class Effect
    ENQUEUE = <<~SQL
      SELECT key, scope, idemkey.enqueue($1::text, key, $2::text::jsonb, scope, $3::text::timestamptz)
      FROM coalesce($4::text, idemkey.derive($5::text, $1::text)::text) AS key,
        coalesce($6::text, current_setting('idemkey.scope', true), '') AS scope
    SQL

    # These two run in a transaction, which we commit before acting on their answer.
    # Without its look at status, START would begin an effect whose enqueue was rolled back.
    START = <<~SQL
      SELECT $2::text AS key, $4::text AS scope, $3::text AS request, attempt, downstream_key::text
      FROM (SELECT operation FROM idemkey.status($2::text, $4::text)) AS enqueued,
        idemkey.start(operation, $2::text, $3::text::jsonb, $4::text, in_transaction => true)
      WHERE operation = $1::text AND action = 'run'
    SQL
    TAKE = <<~SQL
      SELECT key::text, scope, request::text, attempt, downstream_key::text
      FROM idemkey.take($1::text, in_transaction => true)
    SQL

    RESOLVE = <<~SQL
      SELECT idemkey.resolve(key, $4::int, $5::text, $6::text::jsonb, $7::text, scope),
        key::text, scope, context::text, attempt, downstream_key::text
      FROM idemkey.needs_attention
      WHERE (operation, key::text, scope) = ($1::text, $2::text, $3::text)
    SQL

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
      attempt = lease(START, owed.key, unlogged(owed.request), owed.scope)
      make(attempt) if attempt
      state, result = row(Report::STATUS, owed.key, owed.scope)
      raise "this #{@operation} is not owed: the transaction that enqueued it has not committed" unless state

      Outcome.new(state, Json.read(result))
    end

    # Runs effects as they fall due, and purges the ledger, until +stop+ returns true.  It also
    # pauses after an unknown outcome, so that an outage at the provider does not use up every
    # effect's attempts at once.
    def work(stop: -> { false }, pause: 1)
      purger = Purger.new(database)
      until stop.call
        is_busy = lease(TAKE)&.then { |attempt| make(attempt) }
        purger.purge_if_due
        sleep(pause) unless is_busy
      end
    end

    # Runs effects until none is due, and returns the number of attempts.
    def drain
      count = 0
      while (attempt = lease(TAKE))
        make(attempt)
        count += 1
      end
      count
    end

    # Settles an unknown or dead effect, and follows it up as a worker would.  Returns false if
    # the effect does not need attention.  For operators.
    def resolve(key, attempt, outcome, result = nil, scope:, note:)
      values = [Claim.text(key), Claim.text(scope), attempt, outcome.to_s, unlogged(result), note]
      report = database.transaction do |open|
        is_first, *row = open.row(RESOLVE, @operation, *values)
        report_of(attempt_from(row)).follow_up(outcome.to_s, result) if is_first
      end
      report&.tell
      !report.nil?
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

    def attempt_from(row) = Attempt.new(*row).tap { |attempt| attempt.request = Json.read(attempt.request) }

    def lease(sql, *values)
      if database.nested?
        raise 'an effect cannot run inside a transaction, since a rollback would leave no trace of it: ' \
              'enqueue it, and run it after the commit'
      end
      leased = row(sql, @operation, *values)
      attempt_from(leased) if leased
    end

    def report_of(attempt) = Report.new(database, @operation, attempt, @follow_ups)

    def make(attempt) = report_of(attempt).of { @perform.call(attempt) }
  end
end
