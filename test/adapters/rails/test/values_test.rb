# frozen_string_literal: true

require_relative 'helper'

# What requests and results become as JSON
class ValuesTest < ActiveSupport::TestCase
  TEXTS = ["\0", "\xED\xA0\x80", "\xE9", "é\0%41", "\uFFFD", '', '\u0000', '%0000', 'idemkey-escaped:%0000'].freeze

  def assert_other_request(&) = assert_equal('IK001', PgIdemkey.sqlstate(assert_raises(StandardError, &)))

  def test_each_string_is_compared_and_saved_as_itself
    TEXTS.each_with_index do |text, key|
      value = { text => text, 'z' => 1 }
      once(value, key:) { value }
      assert_equal value, once({ z: 1, text => text }, key:) { flunk }.result
      (TEXTS - [text]).each { |other| assert_other_request { once({ other => other, z: 1 }, key:) { flunk } } }
    end
  end

  def test_numbers_come_back_exactly
    Order.execute("SELECT idemkey.enqueue('echo', 'k', '[9007199254740993, 12345678901234567.89, 19.90]')")
    seen = nil
    PgIdemkey::Effect.new('echo') { |attempt| seen = attempt.request }.drain
    assert_equal [(2**53) + 1, BigDecimal('12345678901234567.89'), 19.9], seen
    assert_instance_of Float, seen.last
  end

  def test_a_password_leaves_no_hash_that_is_quick_to_test
    JSON.parse(File.read('../passwords.json')).each_with_index do |(request, is_secret), key|
      once(request, key:) { 1 }
      is_secret ? assert_other_request { guess(request, key) } : assert(guess(request, key))
    end
  end

  def test_the_log_has_no_request_and_no_result
    logger = ActiveRecord::Base.logger
    ActiveRecord::Base.logger = Logger.new(log = StringIO.new)
    once('card 4242') { 'token 99' }
    assert_match(/idemkey.complete/, log.string)
    assert_no_match(/4242|token/, log.string)
  ensure
    ActiveRecord::Base.logger = logger
  end

  test 'a call has most of its lease' do
    mail = PgIdemkey::Effect.new('mail', &:timeout)
    assert_includes 1..54, mail.run(mail.enqueue(1, key: 'k')).result
    assert_raises(ArgumentError) { mail.work(concurrency: 0) }
  end

  private

  def guess(request, key)
    sql = Order.sanitize_sql(["SELECT replayed FROM idemkey.claim('checkout', ?, ?, '7')", key.to_s, request.to_json])
    Order.transaction(requires_new: true) { Order.execute(sql).getvalue(0, 0) }
  end
end
