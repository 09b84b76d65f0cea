# frozen_string_literal: true

require_relative 'claim'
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
    START = <<~SQL
      SELECT $2::text, $4::text, $3::text, attempt, downstream_key::text
      FROM idemkey.start($1::text, $2::text, $3::text::jsonb, $4::text, in_transaction => true)
      WHERE action = 'run'
    SQL
    TAKE = <<~SQL
      SELECT key::text, scope, request::text, attempt, downstream_key::text
      FROM idemkey.take($1::text, in_transaction => true)
    SQL

    STATUS = 'SELECT state, result::text FROM idemkey.status($1::text, $2::text)'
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
    def enqueue(request, key: nil, scope: Claim.current&.scope, run_at: nil)
      values = [request.to_json, run_at&.iso8601(6), Claim.text(key), (parent_key unless key), Claim.text(scope)]
      key, scope, is_new = database.transaction { database.row(ENQUEUE, @operation, *values) }
      Owed.new(key, scope, request, is_new)
    end

    # After the commit, makes an attempt at once if the effect is due.
    def run(owed)
      attempt = lease(START, owed.key, owed.request.to_json, owed.scope)
      make(attempt) if attempt
      state, result = database.transaction { database.row(STATUS, owed.key, owed.scope) }
      Outcome.new(state, JSON.parse(result || 'null'))
    end

    # Runs effects as they fall due, until +stop+ returns true.  It also pauses after an unknown
    # outcome, so that an outage at the provider does not use up every effect's attempts at once.
    def work(stop: -> { false }, pause: 1)
      until stop.call
        attempt = lease(TAKE)
        sleep(pause) unless attempt && make(attempt)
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
      values = [Claim.text(key), Claim.text(scope), attempt, outcome.to_s, result.to_json, note]
      database.transaction do
        is_first, *row = database.row(RESOLVE, @operation, *values)
        @follow_ups[outcome.to_s]&.call(attempt_from(row), result) if is_first
        is_first == true
      end
    end

    private

    def parent_key
      Claim.current&.parent_key_for(@operation) or
        raise ArgumentError, 'call enqueue before the keyed request commits, or outside one give it a key'
    end

    def database = Database.new(@model || ActiveRecord::Base)

    def attempt_from(row) = Attempt.new(*row).tap { |attempt| attempt.request = JSON.parse(attempt.request || 'null') }

    def lease(sql, *values)
      if database.nested?
        raise 'an effect cannot run inside a transaction, since a rollback would leave no trace of it: ' \
              'enqueue it, and run it after the commit'
      end
      row = database.transaction { database.row(sql, @operation, *values) }
      attempt_from(row) if row
    end

    def make(attempt) = Report.new(database, attempt, @follow_ups).of { @perform.call(attempt) }
  end
end
