# frozen_string_literal: true

module PgIdemkey
  # Holds back the jobs that are enqueued in a transaction of ours until it commits, and drops them if it
  # rolls back.  The code that enqueues them was written for writes that commit at once.
  module Jobs
    # A callback for Active Record before 7.2, whose transactions call back only to records
    class Record
      def initialize(callback)
        @callback = callback
      end

      def committed!(should_run_callbacks: true) = should_run_callbacks && @callback.call
      def trigger_transactional_callbacks? = true
      def before_committed!(*) = nil
      def rolledback!(*) = nil
    end

    # Runs the block after that transaction's commit.
    def self.after_commit(&callback)
      database = Database.lent
      recent = database.model.respond_to?(:current_transaction)
      return database.model.current_transaction.after_commit(&callback) if recent

      database.with_connection { |connection| connection.add_transaction_record(Record.new(callback)) }
    end

    # perform_later and deliver_later
    module One
      def enqueue(options = {})
        return super unless Database.lent

        Jobs.after_commit { super(options) }
        try(:successfully_enqueued=, true)
        self
      end
    end

    # ActiveJob.perform_all_later
    module Many
      def perform_all_later(*jobs)
        return super unless Database.lent

        Jobs.after_commit { super(*jobs) }
        nil
      end
    end
  end
end

ActiveJob::Base.include(PgIdemkey::Jobs::One)
ActiveJob.singleton_class.prepend(PgIdemkey::Jobs::Many) if ActiveJob.respond_to?(:perform_all_later)
