# frozen_string_literal: true

# The ledger of the benchmark's hand-written middleware
module ByHand
  ADD = 'INSERT INTO keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING key'
  READ = 'SELECT hash, response FROM keys WHERE (scope, key) = ($1, $2)'
  SAVE = 'UPDATE keys SET response = $3 WHERE (scope, key) = ($1, $2)'

  def self.run(request)
    name = [request.headers['X-User'], request.headers['Idempotency-Key']]
    digest = Digest::SHA256.hexdigest(request.raw_post)
    Order.transaction do
      next yield.tap { row(SAVE, *name, _1) } if row(ADD, *name, digest)

      saved_digest, saved = row(READ, *name)
      saved_digest == digest ? saved : raise('the key was reused')
    end
  end

  def self.row(sql, *values) = Order.connection_pool.with_connection { _1.exec_query(sql, nil, values).rows.first }
end
