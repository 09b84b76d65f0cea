# frozen_string_literal: true

# Telling the application what happens, for its metrics and logs
module PgIdemkey
  # The end of a request, or of an attempt at an effect.  +code+ is the SQLSTATE of a refusal.
  # +state+ is an effect's, as idemkey.status() names it, and +attempt+ is the attempt's number.
  Event = Struct.new(:kind, :operation, :key, :scope, :seconds, :code, :state, :attempt, keyword_init: true)

  # Times some work, and tells of its end.
  class Stopwatch
    NOTIFICATION = 'event.pg_idemkey'

    def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

    attr_reader :operation, :start

    def initialize(operation)
      @operation = operation
      @start = Stopwatch.now
    end

    def tell(kind, **details)
      event = Event.new(kind:, operation: @operation, seconds: Stopwatch.now - @start, **details)
      ActiveSupport::Notifications.instrument(NOTIFICATION, event:)
    end
  end

  # Errors that must not stop the work in hand
  module Log
    def self.error(message)
      message = "pg-idemkey: #{message}"
      ActiveRecord::Base.logger ? ActiveRecord::Base.logger.error(message) : warn(message)
    end

    # Keeps the block's statements out of the log, which an idle worker would otherwise fill.
    def self.quietly(&)
      logger = ActiveRecord::Base.logger
      logger.respond_to?(:silence) ? logger.silence(Logger::INFO, &) : yield
    end
  end

  # Has each event of this process passed to the block.  Returns a lambda that stops that.
  def self.on_event(&callback)
    subscriber = ActiveSupport::Notifications.subscribe(Stopwatch::NOTIFICATION) do |*, payload|
      callback.call(payload[:event])
    rescue StandardError => e
      # The event has happened, so an error of the callback must not change the answer.
      Log.error("the callback of on_event failed: #{e.full_message(highlight: false)}")
    end
    -> { ActiveSupport::Notifications.unsubscribe(subscriber) }
  end
end
