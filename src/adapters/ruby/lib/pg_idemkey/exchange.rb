# frozen_string_literal: true

require_relative 'content'

module PgIdemkey
  # One request to a controller, from its claim to its response
  class Exchange
    Options = Struct.new(:scope, :operation, :headers, :identity, :wait, :model)

    # Rolls back the transaction of an action that has answered with a 5xx.
    class ServerError < StandardError; end

    # Carries Devise's "throw :warden" out of the transaction, which a throw would try to commit.
    class Unauthenticated < StandardError; end

    SAVED_HEADERS = %w[Content-Disposition Content-Encoding Content-Language Content-Type ETag Location].freeze

    # The codes of an action's errors that get a problem document.  One such as 22P02 would
    # be about the action's own SQL, and IK005 about a write that escaped the claim.
    OURS = /\A(?:IK(?!005)|40|55P03)/

    def initialize(controller, options)
      raise ArgumentError, 'a live stream would answer before the commit' if controller.is_a?(ActionController::Live)

      @controller = controller
      @options = options
      @response = controller.response
      @first_headers = @response.headers.to_h.dup
    end

    def run(action)
      saved = claim(evaluate(@options.scope), description) { run_action(action) }
      replay(saved.result) if saved.replayed
    rescue Unauthenticated
      throw :warden, @thrown
    rescue StandardError => e
      answer_error(e)
    end

    private

    def evaluate(option) = option.is_a?(Symbol) ? @controller.send(option) : @controller.instance_exec(&option)

    def description
      request = @controller.request
      content = @options.identity ? evaluate(@options.identity) : Content.of(request)
      { method: request.request_method, path: request.fullpath.b.dump, body: Content.digest(content) }
    end

    def claim(scope, request, &)
      key = @controller.request.headers['Idempotency-Key']&.b&.encode('UTF-8', undef: :replace)
      claim = Claim.new(Database.new(@options.model || ActiveRecord::Base), scope)
      @stage = :claim
      claim.run(@options.operation, key, request, wait: @options.wait, from_header: true, &)
    end

    def run_action(action)
      @stage = :action
      @thrown = catch(:warden) { action.call.then { @stage = :commit } }
      raise Unauthenticated unless @stage == :commit
      raise ServerError if @response.status >= 500

      saved_form
    rescue ActiveRecord::Rollback
      # Our own transaction would swallow it, and the client would be told of a write.
      raise 'ActiveRecord::Rollback was raised outside a transaction block'
    end

    def saved_form
      # Reading the body uses up an enumerator, so we put the text in its place.
      body = @controller.response_body = @response.body
      headers = (SAVED_HEADERS + @options.headers).index_with { |name| @response.headers[name] }
      { status: @response.status, headers: headers.compact, body: [body].pack('m0') }
    end

    def replay(saved)
      headers = saved['headers'].merge('Idempotent-Replayed' => 'true')
      answer(saved['status'], headers, saved['body'].unpack1('m0'))
    end

    def answer_error(error)
      code = PgIdemkey.sqlstate(error)
      return if @stage == :commit && refused_by_action?(error, code)

      discard_response if @controller.performed?
      problem = PgIdemkey.problem(error) if %i[claim commit].include?(@stage) || OURS.match?(code)
      problem ? refuse(problem) : raise(error)
    end

    # Does the action's own response already say that nothing was done?  25P02 means that the
    # action rescued an error which aborted the transaction.
    def refused_by_action?(error, code) = @response.status >= 400 && (error.is_a?(ServerError) || code == '25P02')

    # Lets rescue_from render, and keeps the Location of what was rolled back from the client.
    def discard_response
      @response.reset_body!
      @response.status = 200
      @response.headers.replace(@first_headers)
      @controller.instance_variable_set(:@_response_body, nil)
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
