# frozen_string_literal: true

require_relative 'exchange'

module PgIdemkey
  # The macro that Rails controllers get
  module Controller
    SAFE_METHODS = %w[GET HEAD OPTIONS TRACE].freeze

    # Runs each action in one transaction with a claim of its Idempotency-Key, or replays its
    # response.  Declare it after authentication.
    #
    # +scope+ gives the authenticated user's id, and +identity+ what to compare in place of the
    # request's body.  Each is a lambda or the name of a method.  +headers+ are saved besides
    # the usual ones.  Unless a key is +required+, a request without one runs and is not recorded.
    # The other options are around_action's, such as +only+.
    def idempotent(scope:, operation: 'http', headers: [], identity: nil, wait: false, required: true, model: nil,
                   **filter)
      options = Exchange::Options.new(scope, operation, headers, identity, wait, required, model)
      around_action(**filter) do |controller, action|
        request = controller.request
        # A controller and its parent may both have declared this.
        next action.call if SAFE_METHODS.include?(request.request_method) || request.env['pg_idemkey.keyed']

        request.env['pg_idemkey.keyed'] = true
        Exchange.new(controller, options).run(action)
      end
    end
  end
end
