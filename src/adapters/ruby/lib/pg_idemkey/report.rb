# frozen_string_literal: true

require_relative 'events'

module PgIdemkey
  # The provider refused for good, and no attempt has applied the effect.
  class Failed < StandardError
    attr_reader :error

    def initialize(error)
      super('the effect failed')
      @error = error
    end
  end

  # No attempt has applied the effect, and another may be made in a while.
  class RetryLater < StandardError
    attr_reader :error, :seconds

    def initialize(error, seconds)
      super('the effect failed for now')
      @error = error
      @seconds = seconds
    end
  end

  # Telling the database what became of one attempt at an effect
  class Report
    ARGUMENTS = '$1::text, $2::int, $3::text::jsonb, $4::text'
    SUCCEED = "SELECT idemkey.succeed(#{ARGUMENTS})".freeze
    FAIL = "SELECT idemkey.fail(#{ARGUMENTS})".freeze
    RETRY = "SELECT idemkey.fail(#{ARGUMENTS}, make_interval(secs => $5::float8))".freeze
    ABANDON = "SELECT idemkey.abandon(#{ARGUMENTS})".freeze
    STATUS = 'SELECT state, result::text FROM idemkey.status($1::text, $2::text)'

    def initialize(database, operation, attempt, follow_ups)
      @database = database
      @stopwatch = Stopwatch.new(operation)
      @attempt = attempt
      @follow_ups = follow_ups
      @news = 'no answer'
    end

    # Reports the outcome of the block, and returns whether that outcome is known.
    def of(&)
      send_report(*outcome(&))
      true
    rescue StandardError => e
      abandon(e)
      false
    end

    # Runs any on_success or on_failure, in the transaction that records the outcome.  Returns self.
    def follow_up(outcome, value)
      run_step(@follow_ups[outcome], value) if @follow_ups[outcome]
      # Only the server knows whether an unsettled effect has attempts left.
      @state = @follow_ups.key?(outcome) ? outcome : @database.row(STATUS, @attempt.key, @attempt.scope).first
      self
    end

    # Tells the application of the outcome, once that has committed.
    def tell = @stopwatch.tell('effect', **@attempt.to_h.slice(:key, :scope), state: @state, attempt: @attempt.number)

    private

    def run_step(step, value)
      @database.lend { step.call(@attempt, value) }
      @database.check_intact
    rescue ActiveRecord::Rollback
      # Our own transaction would swallow it, and the outcome would seem to be recorded.
      raise 'ActiveRecord::Rollback was raised outside a transaction block'
    end

    def outcome
      result = yield
      @news = "the result #{result.inspect}"
      [SUCCEED, result, 'succeeded']
    rescue Failed => e
      [FAIL, e.error, 'failed']
    rescue RetryLater => e
      [RETRY, e.error, nil, e.seconds.to_f]
    end

    def send_report(sql, value, outcome = nil, *more)
      json = Database.unlogged(Json.dump(value))
      @database.transaction do
        is_first, = @database.row(sql, @attempt.key, @attempt.number, json, @attempt.scope, *more)
        follow_up((outcome if is_first), value)
      end
      tell
    end

    def abandon(error)
      reason = "#{error.class} #{error.message.dump}, after #{@news}"
      # The log may be the only trace of a result that could not be saved.
      Log.error("abandoning attempt #{@attempt.number} of #{@attempt.key}: #{reason}")
      send_report(ABANDON, reason)
    rescue ActiveRecord::StatementInvalid => e
      # IK006 means that another attempt, or an operator, has taken over.
      raise unless PgIdemkey.sqlstate(e) == 'IK006'
    end
  end
end
