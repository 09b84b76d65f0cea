# frozen_string_literal: true

module PgIdemkey
  # The statements and transactions of one model's connection.  Values cross as text.
  class Database
    def initialize(model)
      @model = model
    end

    def connection = @model.connection

    # Runs a statement with bound values, and returns its first row or nil.
    def row(sql, *values) = connection.exec_query(sql, 'idemkey', values).rows.first

    # A transactional test's transaction is the one that others may not join.
    def directly_in_test? = connection.transaction_open? && !nested?

    # Is the application, rather than a test, in a transaction?
    def nested? = connection.current_transaction.joinable?

    # Runs the block in a transaction or under a savepoint, and returns its value.
    # A proxy that sends reads to a replica sends a transaction to the primary.
    def transaction
      stands_for_commit = directly_in_test?
      connection.transaction(requires_new: true) do
        yield.tap { simulate_commit if stands_for_commit }
      end
    end

    # Runs a transaction that opens with the statement +first+, given as SQL and then its values.
    # The block gets its row, and an array for any statements with which to close.
    def bracketed(first, &)
      return one_by_one(first, &) if connection.transaction_open?

      connection.idemkey_bracketed(with_literals(*first)) do |opened, closing|
        last = []
        yield(opened, last).tap { closing.concat(last.map { |statement| with_literals(*statement) }) }
      end
    end

    def simulate_commit
      row('SELECT idemkey.simulate_commit()::text')
      nil
    end

    private

    def one_by_one(first)
      last = []
      transaction { yield(row(*first), last).tap { last.each { |statement| row(*statement) } } }
    end

    # A query of several statements can have no bound values.
    def with_literals(sql, *values) = sql.gsub(/\$\d+/) { |number| connection.quote(values[number[1..].to_i - 1]) }
  end
end
