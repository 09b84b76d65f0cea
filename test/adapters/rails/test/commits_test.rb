# frozen_string_literal: true

require_relative 'helper'

# What must hold of real commits
class CommitsTest < ActiveSupport::TestCase
  # Notes how many orders another connection can see when the job runs.
  class Count < ActiveJob::Base
    self.queue_adapter = :inline
    cattr_accessor :seen

    def perform = seen << PG.connect { _1.exec('TABLE orders').ntuples }
  end

  self.use_transactional_tests = false
  setup { Count.seen = [] }
  teardown { Order.execute('TRUNCATE orders') }

  def test_a_job_runs_after_the_commit
    once { place.tap { assert Count.perform_later } }
    assert_equal [1], Count.seen
  end

  def test_a_job_of_a_follow_up_runs_after_the_commit
    mail = PgIdemkey::Effect.new('mail', on_success: ->(*) { place && Count.perform_later }) { 1 }
    mail.run(mail.enqueue(1, key: 'k'))
    assert_equal [1], Count.seen
  end

  def test_a_follow_up_that_commits_saves_nothing
    mail = PgIdemkey::Effect.new('mail', on_success: ->(*) { place && Order.execute('COMMIT') }) { 1 }
    assert_equal 'unknown', mail.run(mail.enqueue(1, key: 'commits')).state
    error = assert_raises(ActiveRecord::StatementInvalid) do
      mail.resolve('commits', 1, 'succeeded', scope: '', note: 'seen')
    end
    assert_match(/cannot commit/, error.message)
    assert_equal 0, Order.count
  end

  def test_jobs_in_bulk_run_after_the_commit
    skip 'this Rails has no perform_all_later' unless ActiveJob.respond_to?(:perform_all_later)
    once { place.tap { ActiveJob.perform_all_later(Count.new, Count.new) } }
    assert_equal [1, 1], Count.seen
  end

  def test_a_job_is_dropped_with_its_transaction_or_savepoint
    assert_raises(KeyError) { once { Count.perform_later && raise(KeyError) } }
    once { Order.transaction { Count.perform_later && raise(ActiveRecord::Rollback) } }
    assert_empty Count.seen
  end

  def test_a_reconnect_is_no_success
    assert_raises(StandardError) { once { place && reconnect } }
    assert_equal [0, false], [Order.count, once { 1 }.replayed]
  end

  def test_no_transaction_begins_after_a_reconnect
    assert_raises(StandardError) do
      once { reconnect.then { Order.transaction { Order.execute("INSERT INTO notes VALUES ('half')") } } }
    end
    assert_equal 0, Order.execute('TABLE notes').ntuples
  end

  def test_under_the_isolation_helpers
    skip 'this Rails has no such helpers' unless ActiveRecord.respond_to?(:with_transaction_isolation_level)
    { ActiveRecord => :with_transaction_isolation_level, Order => :with_pool_transaction_isolation_level }
      .each do |owner, helper|
      answers = Array.new(2) { owner.send(helper, :serializable) { once(key: helper) { place && isolation } }.to_a }
      assert_equal [['serializable', false], ['serializable', true]], answers
    end
  end

  def test_an_effect_that_was_rolled_back_does_not_run
    mail = PgIdemkey::Effect.new('mail') { flunk }
    owed = nil
    assert_raises(KeyError) { once { (owed = mail.enqueue(1)) && raise(KeyError) } }
    assert_match(/not owed/, assert_raises(RuntimeError) { mail.run(owed) }.message)
  end

  def test_an_error_of_the_block_is_no_refusal
    %w[22P02 IK001].each do |code|
      error = assert_raises(ActiveRecord::StatementInvalid) { once { Order.execute("SELECT fail('#{code}')") } }
      assert_nil PgIdemkey.problem(error)
    end
  end

  private

  def reconnect = Order.connection_pool.with_connection(&:reconnect!).then { true }
  def isolation = Order.execute('SHOW transaction_isolation').getvalue(0, 0)
end
