# frozen_string_literal: true

require_relative 'database'

# Running a transaction once for each key
module PgIdemkey
  # What once() returns.  If +replayed+, an earlier call saved the result.
  Answer = Struct.new(:result, :replayed)

  class MissingScope < ArgumentError; end

  # A key, from its claim to its completion
  class Claim
    # The call reads its key from the subquery, so the setting is made first.
    CLAIM = <<~SQL
      SELECT given.key::text, claim.result::text, claim.replayed
      FROM (SELECT %<key>s AS key, set_config('idemkey.nowait', $2::text, true)) AS given,
        idemkey.claim($3::text, given.key, $4::text::jsonb, $5::text) AS claim
    SQL
    COMPLETE = 'SELECT idemkey.complete($1::text, $2::text::jsonb, $3::text) IS NULL'

    attr_reader :key, :scope

    def self.current = Thread.current[:pg_idemkey_claim]

    # Refuses an object such as a user, whose string differs from one request to the next.
    def self.text(name)
      return name&.to_s if name in String | Symbol | Integer | nil

      raise TypeError, "a key or scope must be a String or an Integer, not #{name.class}"
    end

    def initialize(database, scope)
      @database = database
      @derived = []
      @scope = Claim.text(scope)
      raise MissingScope, 'the scope must not be empty' if @scope.to_s.empty?
    end

    # Returns the key from which an effect's key is derived.  Each effect can have only one such.
    def parent_key_for(operation)
      raise ArgumentError, "a second #{operation} of one request needs a key" if @derived.include?(operation)

      @derived << operation
      key
    end

    def run(operation, key, request, wait:, from_header:, &work)
      sql = format(CLAIM, key: from_header ? 'idemkey.from_header($1::text)' : '$1::text')
      claim = [sql, Claim.text(key), wait ? 'off' : 'on', operation, request.to_json, scope]
      @database.bracketed(claim) do |(claimed, saved, replayed), last|
        @key = claimed
        last << [COMPLETE, claimed, saved = run_work(&work), scope] unless replayed
        Answer.new(JSON.parse(saved || 'null'), replayed)
      end
    end

    private

    def run_work(&)
      outer = Claim.current
      Thread.current[:pg_idemkey_claim] = self
      @database.connection.idemkey_with_savepoints(&).to_json
    ensure
      Thread.current[:pg_idemkey_claim] = outer
    end
  end

  # Runs the block in a transaction that has claimed the key, saves its value as JSON, and
  # commits.  A retry gets that result instead.  An exception rolls back, and leaves the key
  # free.  Inside a transaction of the caller's, this is a savepoint, and the caller commits.
  def self.once(operation, key, request, scope:, wait: true, model: ActiveRecord::Base, &work)
    Claim.new(Database.new(model), scope).run(operation, key, request, wait:, from_header: false, &work)
  end
end
