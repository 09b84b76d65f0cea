# frozen_string_literal: true

module PgIdemkey
  # A worker's calls to the provider, from their start until the worker has their replies
  class Calls
    attr_reader :size

    # If +pool+ is nil, each call runs in the worker's own thread.  Otherwise it gets a thread,
    # which gives back any connection that it takes from that pool.
    def initialize(perform, pool)
      @perform = perform
      @pool = pool
      @size = 0
      @ended = []
      @lock = Mutex.new
      @news = ConditionVariable.new
    end

    def start(lease)
      @size += 1
      @pool ? Thread.new { ask_in_thread(lease) } : note(lease, lease.ask(@perform))
    end

    # Returns each call that has ended with its reply, and waits that long for the first.
    def wait(seconds)
      ended = @lock.synchronize do
        @news.wait(@lock, seconds) if @ended.empty? && seconds.positive?
        @ended.slice!(0..)
      end
      @size -= ended.size
      ended
    end

    private

    def ask_in_thread(lease)
      reply = lease.ask(@perform)
    ensure
      note(lease, reply || lease.abandoned(ThreadError.new('the thread of the call ended')))
      @pool.release_connection
    end

    def note(lease, reply)
      @lock.synchronize do
        @ended << [lease, reply]
        @news.signal
      end
    end
  end
end
