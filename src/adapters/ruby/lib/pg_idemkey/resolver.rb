# frozen_string_literal: true

require_relative 'reporter'

module PgIdemkey
  # Settling an effect for an operator, and following it up as a worker would
  class Resolver
    WHERE = 'WHERE (operation, key::text, scope) = ($1::text, $2::text, $3::text)'
    FIND = "SELECT 1 FROM idemkey.records #{WHERE}".freeze
    FORBID_COMMIT = 'SELECT idemkey.forbid_commit(NULL)'
    RESOLVE = <<~SQL.freeze
      SELECT idemkey.resolve(key, $4::int, $5::text, $6::text::jsonb, $7::text, scope),
        key::text, scope, context::text, attempt, downstream_key::text
      FROM idemkey.needs_attention #{WHERE}
    SQL

    def initialize(database, operation, key, scope)
      @database = database
      @stopwatch = Stopwatch.new(operation)
      @name = [operation, key, scope]
    end

    # Returns whether the effect needed attention.  +step+ is any on_success or on_failure.
    def resolve(attempt, outcome, result, note, step)
      values = [attempt, outcome, Database.unlogged(Json.dump(result)), note]
      settled = @database.transaction do
        is_first, *row = @database.row(RESOLVE, *@name, *values) || check_exists
        follow_up(Attempt.new(*row), step, result) if is_first
      end
      Lease.new(@stopwatch, settled, 0).tell(outcome == 'not_applied' ? 'retryable' : outcome) if settled
      !settled.nil?
    end

    private

    def check_exists
      return if @database.row(FIND, *@name)

      raise KeyError, "no #{@name.first} has that key and scope: give both as idemkey.needs_attention shows them"
    end

    def follow_up(attempt, step, value)
      attempt.request = Json.read(attempt.request)
      Reporter.follow_up(@database, @database.row(FORBID_COMMIT).first, step, attempt, value) if step
      attempt
    end
  end
end
