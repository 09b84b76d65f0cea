# frozen_string_literal: true

require_relative 'attempt'
require_relative 'retry'

module PgIdemkey
  # Telling the database what became of attempts, for as long as that takes
  class Reporter
    REPORT = <<~SQL
      SELECT state, CASE WHEN is_first AND $2::boolean THEN idemkey.forbid_commit(NULL) END
      FROM idemkey.exchange($1::text::jsonb)
    SQL

    # A worker that is ending repeats a report for this long, even if its lease has ended.
    GRACE_SECONDS = 3

    # +due+ is when to send it.  +failures+ counts how often it has failed, and +refusals+ how often
    # the database was there when it did.
    Report = Struct.new(:lease, :reply, :due, :failures, :refusals, :first_failure, :was_withdrawn)

    # Runs on_success or on_failure, in the transaction that records the outcome.  +cursor+ is what
    # idemkey.forbid_commit() has returned.
    def self.follow_up(database, cursor, step, attempt, value)
      database.lend { step.call(attempt, value) }
      database.row('SELECT idemkey.allow_commit($1::text)::text', cursor)
    rescue ActiveRecord::Rollback
      # Our own transaction would swallow it, and the outcome would seem to be recorded.
      raise 'ActiveRecord::Rollback was raised outside a transaction block'
    end

    # Returns the first argument of idemkey.exchange().
    def self.argument_for(reports)
      Database.unlogged("[#{reports.map { |report| element(report.lease.attempt, report.reply) }.join(',')}]")
    end

    def self.element(attempt, reply)
      head = JSON.generate([reply.outcome, attempt.key, attempt.scope, attempt.number])
      "#{head.chop},#{reply.json},#{JSON.generate(reply.seconds&.to_s)}]"
    end
    private_class_method :element

    def initialize(database, follow_ups)
      @database = database
      @follow_ups = follow_ups
      @reports = []
    end

    def size = @reports.size

    # Was the database out of reach after the last failure?
    def cut_off? = @is_cut_off && size.positive?

    # When +flush+ will next have something to do
    def due = @reports.map(&:due).min || Float::INFINITY

    def add(lease, reply) = tap { @reports << Report.new(lease, reply, 0, 0, 0) }

    # Hands over all the reports, to be sent with a take, if each is new and has no follow-up.
    # A follow-up might change the transaction's role or scope, on which the take depends.
    def withdraw
      return [] if @reports.any? { |each| each.was_withdrawn || each.failures.positive? || step_of(each) }

      @reports.slice!(0..)
    end

    # Takes back withdrawn reports, since the take has failed.
    def restore(reports) = @reports.concat(reports.each { |report| report.was_withdrawn = true })

    # Sends the reports that are due, in one transaction.  If the database refuses that, each goes
    # alone from then on.  A worker that +is_ending+ waits for no outage past a lease.
    #
    # A report with a follow-up always goes alone, since an after_commit that fails would drop the
    # others of its transaction.
    def flush(is_ending)
      now = Stopwatch.now
      ready, @reports = @reports.partition { |report| report.due <= now }
      together, alone = ready.partition { |report| report.refusals.zero? && !step_of(report) }
      [together, *alone.zip].each { |batch| deliver(batch, is_ending) if batch.any? }
    end

    # Sends all the reports, and waits until that is done.
    def finish
      until @reports.empty?
        sleep([due - Stopwatch.now, 0].max)
        flush(true)
      end
    end

    private

    def deliver(batch, is_ending)
      @is_cut_off = @is_own_error = false
      states = @database.transaction { record(batch) }
      batch.zip(states) { |report, state| report.lease.tell(state) }
    rescue *Lease::FAULTS => e
      @is_cut_off = !@database.recover
      @reports.concat(batch.select { |report| keep?(report, e, batch.one?, is_ending) })
    end

    # Records the replies, and returns each effect's state.
    def record(batch)
      rows = @database.rows(REPORT, Reporter.argument_for(batch), batch.any? { |report| step_of(report) })
      rows.zip(batch).map do |(state, cursor), report|
        follow_up(report, cursor) if cursor
        state
      end
    end

    def step_of(report) = @follow_ups[report.reply.outcome]

    def follow_up(report, cursor)
      Reporter.follow_up(@database, cursor, step_of(report), report.lease.attempt, report.reply.value)
    rescue *Lease::FAULTS => e
      @is_own_error = !Retry.sqlstate(e) && @database.connected?
      raise
    end

    # Decides what follows a report's failure.  Returns whether there is more to send.
    def keep?(report, error, was_alone, is_ending)
      report.failures += 1
      report.refusals += 1 unless @is_cut_off
      report.first_failure ||= Stopwatch.now
      must_split = !@is_cut_off && !was_alone
      must_split || repeat?(report, error, is_ending) ? postpone(report, error) : give_up(report, error)
    end

    def repeat?(report, error, is_ending)
      return false if @is_own_error || !(@is_cut_off || Retry.transient?(error))

      now = Stopwatch.now
      now < report.lease.end_at ||
        (is_ending ? now < report.first_failure + GRACE_SECONDS : report.refusals < Retry::TRIES)
    end

    def postpone(report, error)
      lease = report.lease
      if report.failures == 1 && !Retry.conflict?(error)
        Log.error("will again report #{lease}, which got #{lease.news_of(report.reply)}: #{error.message}")
      end
      report.due = Stopwatch.now + Retry.backoff(report.failures)
    end

    # Turns the report into an abandonment, unless it is one.
    def give_up(report, error)
      return report.reply = report.lease.abandoned(error, report.reply) unless report.reply.outcome == 'unknown'

      # IK006 means that another attempt, or an operator, has taken over.
      Log.error("could not abandon #{report.lease}: #{error.message}") unless Retry.sqlstate(error) == 'IK006'
      false
    end
  end
end
