# frozen_string_literal: true

require_relative 'content'

module PgIdemkey
  # One request to a controller, from its claim to its response
  class Exchange
    Options = Struct.new(:scope, :operation, :headers, :identity, :wait, :required, :model)

    # Rolls back the transaction of an action whose answer is not to be saved.
    class Unsaved < StandardError; end

    # Carries Devise's "throw :warden" out of the transaction, which a throw would try to commit.
    class Unauthenticated < StandardError; end

    SAVED_HEADERS = %w[Content-Disposition Content-Encoding Content-Language Content-Type ETag Location].freeze

    # These ask the client to try again, as a 5xx does, so they must not use up its key.
    TRY_AGAIN = [408, 425, 429].freeze

    # A browser hides these from a page of another origin, unless the response names them.
    EXPOSED_HEADERS = %w[Idempotent-Replayed Retry-After].freeze
    EXPOSE = 'Access-Control-Expose-Headers'

    def initialize(controller, options)
      raise ArgumentError, 'a live stream would answer before the commit' if controller.is_a?(ActionController::Live)

      @controller = controller
      @options = options
      @response = controller.response
      @first_headers = @response.headers.to_h.dup
    end

    def run(action)
      saved = claim(evaluate(@options.scope)) { run_action(action) }
      replay(saved.result) if saved.replayed
    rescue Unauthenticated
      throw :warden, @thrown
    rescue StandardError => e
      answer_error(e)
    ensure
      expose
    end

    private

    def evaluate(option) = option.is_a?(Symbol) ? @controller.send(option) : @controller.instance_exec(&option)

    def request = @controller.request

    def claim(scope, &)
      content = Content.new(key && compared)
      options = { wait: @options.wait, from_header: true, is_secret: Password.in?(content.words) }
      Claim.new(database, key, scope, required: @options.required)
           .run(@options.operation, description(content), **options, &)
    end

    def compared = @options.identity ? evaluate(@options.identity) : Content.of(request)
    def database = Database.new(@options.model || ActiveRecord::Base)
    def description(content) = { method: request.request_method, path: request.fullpath.b.dump, body: content.digest }
    def key = request.headers['Idempotency-Key']&.b&.encode('UTF-8', undef: :replace)

    def run_action(action)
      @thrown = catch(:warden) { action.call.then { @has_answered = true } }
      raise Unauthenticated unless @has_answered
      raise Unsaved if @response.status >= 500 || TRY_AGAIN.include?(@response.status)

      saved_form
    rescue ActiveRecord::Rollback
      # Our own transaction would swallow it, and the client would be told of a write.
      raise 'ActiveRecord::Rollback was raised outside a transaction block'
    end

    def saved_form
      # Reading the body uses up an enumerator, so we put the text in its place.
      body = @response.body
      body = body.to_enum(:each).map(&:b).join unless body.is_a?(String)
      @controller.response_body = body
      headers = (SAVED_HEADERS + @options.headers).index_with { |name| @response.headers[name] }
      { status: @response.status, headers: headers.compact, body: [body].pack('m0') }
    end

    def replay(saved)
      headers = saved['headers'].merge('Idempotent-Replayed' => 'true')
      answer(saved['status'], headers, saved['body'].unpack1('m0'))
    end

    # Lets a page of another origin read our headers, if it may read the response.  rack-cors
    # drops its own list if there is ours, so we name the saved headers too.
    def expose
      headers = @response.headers
      return unless EXPOSED_HEADERS.any? { |name| headers[name] }

      names = (EXPOSED_HEADERS + SAVED_HEADERS + @options.headers).select { |name| headers[name] }
      headers[EXPOSE] = [headers[EXPOSE], *names].compact_blank.join(', ')
    end

    def answer_error(error)
      return if @has_answered && refused_by_action?(error)

      discard_response if @controller.performed?
      problem = PgIdemkey.problem(error)
      problem ? refuse(problem) : raise(error)
    end

    # Does the action's own response already say that nothing was done?  25P02 means that the
    # action rescued an error which aborted the transaction.
    def refused_by_action?(error)
      error.is_a?(Unsaved) || (@response.status >= 400 && PgIdemkey.sqlstate(error) == '25P02')
    end

    # Lets rescue_from render, and keeps the Location of what was rolled back from the client.
    def discard_response
      @response.status = 200
      @response.headers.replace(@first_headers)
      @controller.response_body = nil
      # Given nil, a controller's own setter clears only the response, and would not render again.
      AbstractController::Base.instance_method(:response_body=).bind_call(@controller, nil)
    end

    def refuse(problem)
      headers = { 'Content-Type' => 'application/problem+json' }
      headers['Retry-After'] = '1' if problem[:code] == 'IK002' || problem[:status] == 503
      answer(problem[:status], headers, problem.to_json)
    end

    def answer(status, headers, body)
      @response.status = status
      headers.each { |name, value| @response.headers[name] = value }
      @controller.response_body = body
    end
  end
end
