# frozen_string_literal: true

# A worker for ../throughput.py
require_relative 'config/environment'

count, delay, writes = ARGV.map(&:to_f)
times = []
pay = ->(attempt, _) { Order.where(id: attempt.request['id']).update_all(paid: 1) }
charge = PgIdemkey::Effect.new('charge', on_success: (pay if writes.positive?)) do |attempt|
  times << [attempt.request['id'], Time.now.to_f]
  sleep(delay) if delay.positive?
end

charge.work(stop: -> { times.size >= count }, concurrency: 10)
File.write(ENV.fetch('CHARGES'), times.to_json)
