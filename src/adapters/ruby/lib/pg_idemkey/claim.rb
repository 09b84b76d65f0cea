# frozen_string_literal: true

require_relative 'database'
require_relative 'events'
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

    # A call with no key gets a new one, from which its effects' keys are derived.
    UNKEYED = 'SELECT idemkey.generate()::text, pg_current_xact_id()::text'

    attr_reader :database, :scope

    def self.current = Thread.current[:pg_idemkey_claim]

    # Refuses an object such as a user, whose string differs from one request to the next.
    def self.text(name)
      return name&.to_s if name in String | Symbol | Integer | nil

      raise TypeError, "a key or scope must be a String or an Integer, not #{name.class}"
    end

    # Unless a key is +required+, a call without one runs and is not recorded.
    def initialize(database, key, scope, required:)
      @database = database
      @derived = []
      @key = Claim.text(key)
      @scope = Claim.text(scope).then { |text| text unless text == '' }
      @is_keyed = required || !@key.nil?
    end

    # Returns the key from which an effect's key is derived.  Each effect can have only one such.
    def parent_key_for(operation)
      raise ArgumentError, "a second #{operation} of one request needs a key" if @derived.include?(operation)

      @derived << operation
      @parent_key
    end

    # Runs the block in its transaction, and tells the application the outcome.
    def run(operation, request, **options, &)
      stopwatch = Stopwatch.new(operation)
      answer = @is_keyed ? keyed(operation, request, **options, &) : unkeyed(&)
    rescue StandardError => e
      code = refusal_code(e)
      stopwatch.tell(code ? 'refusal' : 'failure', key: @key, scope:, code:)
      raise
    else
      stopwatch.tell(kind_of(answer), key: @key, scope:)
      answer
    end

    private

    # There is no answer after an ActiveRecord::Rollback.
    def kind_of(answer)
      return 'failure' unless answer
      return 'unkeyed' unless @is_keyed

      answer.replayed ? 'replay' : 'first_run'
    end

    # IK005 means that a protected table needs the key which this call lacks.
    def refusal_code(error)
      code = PgIdemkey.sqlstate(error)
      is_ours = error.equal?(@refusal) || (!@is_keyed && code == 'IK005')
      Problem.attribute(error, ours: is_ours)
      code if is_ours && REFUSALS.key?(code)
    end

    # +is_secret+ says that the request stands for one with a password.
    def keyed(operation, request, wait:, from_header: false, is_secret: false, &work)
      raise @refusal = MissingScope.new('the scope must not be empty') unless scope

      json = Json.dump(request)
      json = Password.slow_digest(json, scope, @key) if @key && (is_secret || Password.in?(json))
      sql = format(CLAIM, key: from_header ? 'idemkey.from_header($1::text)' : '$1::text',
                          claim: wait ? 'claim' : 'claim_nowait')
      @database.transaction { apply(sql, @key, operation, Database.unlogged(json), scope, &work) }
    end

    def apply(*claim, &)
      @key, saved, replayed = send_own(*claim)
      unless replayed
        saved = run_work(@key, &)
        send_own(COMPLETE, @key, Database.unlogged(saved), scope)
      end
      Answer.new(Json.read(saved), replayed)
    end

    def unkeyed(&)
      @database.transaction do
        key, xid = @database.row(UNKEYED)
        json = run_work(key, &)
        raise 'a statement ended the transaction' unless @database.check_intact == xid

        Answer.new(Json.read(json), false)
      end
    end

    # Runs claim or complete, whose errors alone are refusals.
    def send_own(...)
      @database.row(...)
    rescue ActiveRecord::StatementInvalid => e
      raise @refusal = e
    end

    # Returns the block's value as JSON.
    def run_work(parent_key, &)
      outer = Claim.current
      Thread.current[:pg_idemkey_claim] = self
      @parent_key = parent_key
      Json.dump(@database.lend(&))
    ensure
      Thread.current[:pg_idemkey_claim] = outer
    end
  end

  # Runs the block in a transaction that has claimed the key, saves its value as JSON, and
  # commits.  A retry gets that result instead.  An exception rolls back, and leaves the key
  # free.  Inside a transaction of the caller's, this is a savepoint, and the caller commits.
  def self.once(operation, key, request, scope:, wait: true, required: true, model: ActiveRecord::Base, &work)
    Claim.new(Database.new(model), key, scope, required:).run(operation, request, wait:, &work)
  end
end
