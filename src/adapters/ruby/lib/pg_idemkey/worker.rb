# frozen_string_literal: true

require_relative 'calls'
require_relative 'purger'
require_relative 'reporter'

module PgIdemkey
  # The loop that takes effects, calls the provider for several at once, and reports.  An attempt has
  # one of the worker's slots from its lease until its report commits.
  class Worker
    # The pause grows to this while takes fail, or calls end with no known outcome.
    SETBACK_SECONDS = 1
    # How often a take is thorough, and so warns of effects that are another role's
    THOROUGH_SECONDS = 60
    # How often we call +stop+
    GLANCE_SECONDS = 0.1

    # The block is given a count, whether to be thorough, and reports to record.  It returns the leases.
    def initialize(database, perform, follow_ups, concurrency:, pause:, &take)
      @database = database
      @concurrency = concurrency
      @pause = pause.to_f
      @take = take
      @calls = Calls.new(perform, (database.model.connection_pool if concurrency > 1))
      @reporter = Reporter.new(database, follow_ups)
      @purger = Purger.new(database)
      # When the next take is due, and the next thorough one, which is 0 until one has worked
      @take_at = @thorough_at = @setbacks = 0
    end

    def run(stop)
      loop do
        @is_ending ||= stop.call
        report_and_take
        break if @is_ending && (@calls.size + @reporter.size).zero?

        collect
      end
      @purger.join
      nil
    end

    private

    # After an outage we report first, or our own take could repeat a call that has ended.
    def free_slots = @is_ending || @reporter.cut_off? ? 0 : @concurrency - @calls.size - @reporter.size

    def report_and_take
      is_take_due = !@is_ending && @take_at <= Stopwatch.now
      reports = is_take_due ? @reporter.withdraw : []
      @reporter.flush(@is_ending)
      take(free_slots, reports) if is_take_due && free_slots.positive?
    end

    def take(wanted, reports)
      leases = lease(wanted, reports)
    rescue StandardError => e
      reports.any? ? @reporter.restore(reports) : outlast(e)
    else
      @setbacks = 0 if leases.empty?
      @take_at = Stopwatch.now + @pause if leases.size < wanted
      leases.each { |each| @calls.start(each) }
    end

    def lease(wanted, reports)
      is_thorough = @thorough_at <= Stopwatch.now
      @purger.start_if_due
      leases = Log.quietly { @take.call(wanted, is_thorough, reports) }
      @thorough_at = Stopwatch.now + THOROUGH_SECONDS if is_thorough
      leases
    end

    # Logs the failure of a take, unless the worker has never worked and so is set up wrongly.
    def outlast(error)
      may_pass = !@database.recover || (error.is_a?(ActiveRecord::ActiveRecordError) && Retry.transient?(error))
      raise error if @thorough_at.zero? && !may_pass

      Log.error("could not take effects: #{error.message}")
      set_back
    end

    # Waits until there is something to do, and notes the calls that have ended.
    def collect
      until_at = [@reporter.due, (@take_at if free_slots.positive?)].compact.min
      @calls.wait([until_at - Stopwatch.now, GLANCE_SECONDS].min).each do |lease, reply|
        @reporter.add(lease, reply)
        reply.outcome == 'unknown' ? set_back : @setbacks = 0
      end
    end

    # Slows down, so that an outage at the provider leaves few effects unknown.
    def set_back
      @setbacks = [@setbacks + 1, 10].min
      @take_at = Stopwatch.now + [[0.025 * (2**@setbacks), SETBACK_SECONDS].min, @pause].max
    end
  end
end
