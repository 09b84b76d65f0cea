# frozen_string_literal: true

require_relative 'problem'

module PgIdemkey
  # Which errors of the database a worker outlasts, and how long it waits after one
  module Retry
    # A lost connection, a conflict, a lack of resources, a shutdown, a standby or a timeout
    TRANSIENT = /\A(?:08|40|53|57|25006|25P0[34]|55P03)/

    # How often a transaction is tried, at least, before its error counts
    TRIES = 10

    class << self
      # An error with no SQLSTATE is the driver's, which has lost or cannot get a connection.
      def transient?(error) = TRANSIENT.match?(sqlstate(error) || '08')

      # Is it a serialization failure or a deadlock?
      def conflict?(error) = sqlstate(error).to_s.start_with?('40')

      # The server's code for an error, however often that has been wrapped
      def sqlstate(error) = error && (PgIdemkey.sqlstate(error) || sqlstate(error.cause))

      # Returns how many seconds to wait after that many failures in a row.
      def backoff(failures) = [0.005 * (2**[failures, 10].min), 1].min * rand(0.5..1.0)

      # Runs a transaction again after a conflict.
      def despite_conflicts
        (1..TRIES).each do |tries|
          return yield
        rescue ActiveRecord::StatementInvalid => e
          tries < TRIES && conflict?(e) ? sleep(backoff(tries)) : raise
        end
      end
    end
  end
end
