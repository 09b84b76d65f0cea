# frozen_string_literal: true

require_relative 'database'
require_relative 'password'
require_relative 'problem'

# Running a transaction once for each key
module PgIdemkey
  # What once() returns.  If +replayed+, an earlier call saved the result.
  Answer = Struct.new(:result, :replayed)

  class MissingScope < ArgumentError; end

  # A key, from its claim to its completion
  class Claim
    CLAIM = <<~SQL
      SELECT given.key::text, claim.result::text, claim.replayed
      FROM (SELECT %<key>s AS key) AS given,
        idemkey.%<claim>s($2::text, given.key, $3::text::jsonb, $4::text) AS claim
    SQL
    COMPLETE = 'SELECT idemkey.complete($1::text, $2::text::jsonb, $3::text) IS NULL'

    attr_reader :database, :key, :scope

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

    # +is_secret+ says that the request stands for one with a password.
    def run(operation, key, request, wait:, from_header: false, is_secret: false, &work)
      key = Claim.text(key)
      json = Json.dump(request)
      json = Password.slow_digest(json, scope, key) if key && (is_secret || Password.in?(json))
      sql = format(CLAIM, key: from_header ? 'idemkey.from_header($1::text)' : '$1::text',
                          claim: wait ? 'claim' : 'claim_nowait')
      @database.transaction { apply(sql, key, operation, Database.unlogged(json), scope, &work) }
    rescue StandardError => e
      Problem.attribute(e, ours: e.equal?(@refusal))
      raise
    end

    private

    def apply(*claim, &)
      @key, saved, replayed = send_own(*claim)
      unless replayed
        saved = Json.dump(run_work(&))
        send_own(COMPLETE, key, Database.unlogged(saved), scope)
      end
      Answer.new(Json.read(saved), replayed)
    end

    # Runs claim or complete, whose errors alone are refusals.
    def send_own(...)
      @database.row(...)
    rescue ActiveRecord::StatementInvalid => e
      raise @refusal = e
    end

    def run_work(&)
      outer = Claim.current
      Thread.current[:pg_idemkey_claim] = self
      @database.lend(&)
    ensure
      Thread.current[:pg_idemkey_claim] = outer
    end
  end

  # Runs the block in a transaction that has claimed the key, saves its value as JSON, and
  # commits.  A retry gets that result instead.  An exception rolls back, and leaves the key
  # free.  Inside a transaction of the caller's, this is a savepoint, and the caller commits.
  def self.once(operation, key, request, scope:, wait: true, model: ActiveRecord::Base, &work)
    Claim.new(Database.new(model), scope).run(operation, key, request, wait:, &work)
  end
end
