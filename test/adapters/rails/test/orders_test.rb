# frozen_string_literal: true

require_relative 'helper'

# These pass in a transactional test and in any other.
module Requests
  def order(then_do = '')
    post '/orders', params: { authenticity_token: SecureRandom.hex },
                    headers: { 'Idempotency-Key' => 'k', 'X-User' => '7', 'X-Then' => then_do }
    response.headers['Idempotent-Replayed']
  end

  def assert_guarded
    error = assert_raises(ActiveRecord::StatementInvalid) { Order.create!(owner: '7', item: 'unkeyed') }
    assert_equal 'IK005', PgIdemkey.sqlstate(error)
  end

  def test_a_key_is_new_in_each_test
    assert_equal [nil, 'true', 1], [order, order, Order.count]
  end
  alias test_a_key_is_new_in_the_next_test_too test_a_key_is_new_in_each_test

  def test_a_request_does_not_lift_the_guard
    order
    assert_guarded
  end

  def test_effects_run
    order 'charge'
    assert_raises(RuntimeError) { Order.transaction { Order::CHARGE.drain } }
    assert_equal [1, [1]], [Order::CHARGE.drain, Order.pluck(:paid)]
    assert_guarded
  end

  def test_a_throw_to_warden_rolls_back
    assert_equal [{ scope: :user }, 0], [catch(:warden) { order 'warden' }, Order.count]
  end

  def test_an_effect_runs_after_commit
    order 'charge-now'
    assert_equal [1], Order.pluck(:paid)
  end
end

class RolledBackTest < ActionDispatch::IntegrationTest
  include Requests

  def test_a_forgotten_complete_fails_the_request
    error = assert_raises(ActiveRecord::StatementInvalid) { post '/forgetful' }
    assert_equal 'IK007', PgIdemkey.sqlstate(error)
    Order.execute("SELECT idemkey.complete('k', NULL)")
  end
end

class CommittedTest < ActionDispatch::IntegrationTest
  include Requests

  self.use_transactional_tests = false
  teardown { Order.execute('TRUNCATE orders') }
end

class ModelTest < ActiveSupport::TestCase
  START = "SELECT action FROM idemkey.start('mail', 'k', '1', in_transaction => true)"
  INSERT = %(SELECT replayed FROM idemkey.insert('orders', 'k', '{"owner": "7", "item": "tea"}'))

  def select_value(sql) = Order.connection_pool.with_connection { _1.select_value(sql) }

  def test_once_replays
    assert_equal [{ 'a' => 1 }, false], once { { a: 1 } }.to_a
    assert_equal [{ 'a' => 1 }, true], once { flunk }.to_a
    assert_equal 422, PgIdemkey.problem(assert_raises(ActiveRecord::StatementInvalid) { once(2) { 0 } })[:status]
    assert_raises(PgIdemkey::MissingScope) { once(scope: nil) { 0 } }
  end

  def test_an_effect_can_wait_for_its_time
    mail = PgIdemkey::Effect.new('mail') { flunk }
    assert_equal 'queued', mail.run(mail.enqueue(1, key: 5, run_at: 1.hour.from_now)).state
    assert_not mail.enqueue(1, key: 5).is_new
  end

  def test_an_effect_needs_a_key_of_its_own
    mail = PgIdemkey::Effect.new('mail') { flunk }
    assert_raises(ArgumentError) { mail.enqueue(1) }
    assert_raises(ArgumentError) { once { 2.times { mail.enqueue(1) } } }
  end

  def test_the_query_cache_does_not_repeat_a_call
    Order.cache do
      assert_equal %w[run wait], Array.new(2) { select_value(START) }
      assert_equal 2, Array.new(2) { select_value('SELECT idemkey.generate()') }.uniq.size
    end
  end

  def test_counts_are_fresh_after_a_keyed_insert
    Order.cache do
      assert_difference('Order.count') { select_value(INSERT) }
      assert_difference('Order.count') { Order.execute(INSERT.sub("'k'", "'other'")) }
    end
  end

  def test_a_keyed_write_is_not_sent_to_a_replica
    ActiveRecord::Base.while_preventing_writes do
      assert_raises(ActiveRecord::ReadOnlyError) { select_value(INSERT) }
      assert_nil select_value("SELECT state FROM idemkey.status('k')")
    end
  end
end
