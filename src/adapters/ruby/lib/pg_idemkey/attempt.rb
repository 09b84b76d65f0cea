# frozen_string_literal: true

require 'timeout'

require_relative 'events'
require_relative 'json'

module PgIdemkey
  # The provider refused for good, and no attempt has applied the effect.
  class Failed < StandardError
    attr_reader :error

    def initialize(error)
      super('the effect failed')
      @error = error
    end
  end

  # This attempt did nothing.  The next one follows after +seconds+, or after a backoff if that is not
  # a number of seconds, as when a Retry-After header is missing.
  class RetryLater < StandardError
    attr_reader :error, :seconds

    def initialize(error, seconds = nil)
      super('the effect failed for now')
      @error = error
      @seconds = seconds
    end
  end

  # One try at an effect.  Send +downstream_key+ to the provider.
  Attempt = Struct.new(:key, :scope, :request, :number, :downstream_key) do
    attr_writer :deadline

    # The seconds that the call has left.  It is never zero.
    def timeout = @deadline ? [@deadline - Stopwatch.now, 0.001].max : 60.0
  end

  # An attempt that the database has granted: calling the provider, and putting its answer in words
  class Lease
    # A call may take this share of its lease, which leaves time for two commits.
    SHARE = 0.9
    SHORTEST_SECONDS = 0.1

    # How much of each message, and how many causes, last_error keeps
    CHARACTERS = 2000
    CAUSES = 5

    # Ends a call at its deadline.  A provider's library must not take it for an error to retry.
    class Deadline < Exception; end # rubocop:disable Lint/InheritException

    # What a request, a result or the application's code can raise without ending a worker
    FAULTS = [StandardError, ScriptError, SystemStackError, Deadline].freeze

    # What there is to report of an attempt
    Reply = Struct.new(:outcome, :value, :seconds, :json)

    attr_reader :attempt, :end_at

    # The attempt's request is still the JSON text.
    def initialize(stopwatch, attempt, seconds)
      @stopwatch = stopwatch
      @attempt = attempt
      @end_at = stopwatch.start + seconds
      attempt.deadline = stopwatch.start + [SHARE * seconds, SHORTEST_SECONDS].max
    end

    def to_s = "attempt #{attempt.number} of #{@stopwatch.operation} #{attempt.key}"

    # Tells the application of the effect's state, once that has committed.
    def tell(state) = @stopwatch.tell('effect', key: attempt.key, scope: attempt.scope, state:, attempt: attempt.number)

    # Calls the provider.  Whatever that does, we return a Reply.
    def ask(perform)
      reply = reply_of(perform)
      reply.json = Json.dump(reply.value)
      reply
    rescue *FAULTS => e
      reply&.json = shown(reply.value)
      abandoned(e, reply)
    end

    # Logs why the outcome is unknown, and returns the Reply that says so.
    def abandoned(error, unsaved = nil)
      reason = "#{describe(error)}, after #{news_of(unsaved)}"
      Log.error("abandoning #{self}: #{reason}")
      Reply.new('unknown', reason, nil, Json.dump(reason))
    end

    # Describes a Reply for the log, which may be the only trace of a result that is not saved.
    def news_of(reply)
      return 'no answer' if reply.nil? || reply.outcome == 'unknown'

      "the #{reply.outcome == 'succeeded' ? 'result' : 'error'} #{cut(reply.json)}"
    end

    private

    def reply_of(perform)
      Reply.new('succeeded', result_of(perform))
    rescue Failed => e
      Reply.new('failed', e.error)
    rescue RetryLater => e
      Reply.new('retryable', with_causes(e.error), as_delay(e.seconds))
    end

    def result_of(perform)
      attempt.request = Json.read(attempt.request)
      result = Timeout.timeout(attempt.timeout, Deadline, 'the call passed its deadline') { perform.call(attempt) }
      # An exception that is returned is no success.
      result.is_a?(StandardError) ? raise(result) : result
    end

    def as_delay(given)
      seconds = Float(given, exception: false) if given.is_a?(Numeric) || given.is_a?(String)
      seconds if (0...Float::INFINITY).cover?(seconds)
    end

    def with_causes(error) = error.is_a?(Exception) && error.cause ? describe(error) : error

    def shown(value)
      value.inspect
    rescue *FAULTS
      'that cannot be shown'
    end

    def cut(text)
      text = text[0, CHARACTERS + 1].dup.force_encoding('UTF-8').scrub
      text.length > CHARACTERS ? "#{text[0, CHARACTERS]}..." : text
    end

    # Names an error and its causes.  Their other members may hold credentials.
    def describe(error)
      chain = Enumerator.produce(error, &:cause).lazy.take_while(&:itself).first(CAUSES + 1)
      chain.map { |each| "#{each.class}: #{cut(each.message.to_s)}" }.join(', caused by ')
    end
  end
end
