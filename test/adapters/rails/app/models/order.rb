# frozen_string_literal: true

class Order < ActiveRecord::Base
  attr_accessor :when_committed, :when_saved

  after_create_commit { when_committed&.call }
  after_update_commit { when_saved&.call }

  def self.execute(sql) = connection_pool.with_connection { _1.execute(sql) }

  def self.step(name)
    Process.kill(:KILL, Process.pid) if ENV['DIE_AT'] == name
  end

  # The after_commit of a charge, which fails once it has left a note
  def self.note_later(item)
    order = find_by(item:)
    order.when_saved = -> { execute("INSERT INTO notes VALUES ('#{item}')") && raise('a bug') }
    order.save!
  end

  mark_paid = lambda do |attempt, _|
    note_later(attempt.request['item']) if attempt.request['hook']
    where(id: attempt.request['order']).update_all('paid = paid + 1')
    raise 'a bug' if attempt.request['item'] == 'unsaved'

    suppress(ActiveRecord::StatementInvalid) { execute('SELECT 1 / 0') } if attempt.request['item'] == 'caught'
    step 'before the report commits'
  end
  mark_declined = ->(attempt, _) { where(id: attempt.request['order']).update_all(paid: -1) }

  CHARGE = PgIdemkey::Effect.new('charge', on_success: mark_paid, on_failure: mark_declined) do |attempt|
    item = attempt.request['item']
    Order.step 'before the call'
    raise PgIdemkey::Failed, 'declined' if item == 'declined'
    raise PgIdemkey::RetryLater.new('busy', 0.seconds) if item == 'busy' && attempt.number == 1
    raise PgIdemkey::RetryLater.new('down', attempt.request['delay']) if item == 'down'

    File.write(ENV.fetch('CHARGES'), "#{attempt.downstream_key}\n", mode: 'a')
    sleep 0.01 while attempt.request['held'] && !File.exist?("#{ENV.fetch('CHARGES')}.open")
    raise "timed out\0", cause: IOError.new('no route') if item == 'timeout'
    next PgIdemkey::Failed.new('declined') if item == 'returned'

    Order.step 'after the call'
    result = { charge: 'ch_1' }
    notes = { 'binary' => "\0\xED\xA0\x80", 'cyclic' => result }
    result.update(note: item == 'huge' ? 'x' * 17_000_000 : notes.fetch(item, attempt.request['note']))
  end
end
