# frozen_string_literal: true

# Refusals as HTTP problem documents (RFC 9457)
module PgIdemkey
  # By SQLSTATE, as in the manual's table of errors.  The server's own message is not passed
  # on, since it may name operations, tables and roles.
  REFUSALS = {
    '22004' => [400, 'The Idempotency-Key header is missing.'],
    '22P02' => [400, 'The Idempotency-Key header is malformed.'],
    '22001' => [400, 'The key or its scope is too long.'],
    '22023' => [400, 'The request is not valid.'],
    'IK001' => [422, 'This key was already used for another request.'],
    'IK002' => [409, 'A request with this key is in progress. Retry with the same key.'],
    'IK003' => [410, 'This key was used, and its response is no longer kept.'],
    'IK004' => [400, 'This key is not allowed, or the request has no scope.'],
    'IK005' => [400, 'This write needs an idempotency key.'],
    'IK006' => [409, 'The state of this key does not allow the request.'],
    'IK008' => [410, 'This key was cancelled, and its request was never applied.'],
    '54000' => [413, 'The request or its response is too large to be saved.'],
    '42501' => [403, 'This key may not be used.'],
    '21000' => [409, 'The write did not change the expected rows.'],
    '40001' => [503, 'The request met another one. Retry with the same key.'],
    '40P01' => [503, 'The request met another one. Retry with the same key.'],
    '55P03' => [503, 'The request met another one. Retry with the same key.']
  }.freeze

  # Telling refusals from errors of the application's own SQL, which may have the same codes
  module Problem
    # For each error that has left once, whether it came from our own claim or complete
    @ours = ObjectSpace::WeakMap.new

    def self.attribute(error, ours:) = @ours[error] = ours

    # Of the errors that did not come through once, only those with idemkey's own codes are refusals.
    def self.refusal?(error, code) = @ours.key?(error) ? @ours[error] : code.start_with?('IK')
  end

  # Returns the server's code for an error, or nil if the error is not the server's.
  def self.sqlstate(error)
    return 'IK004' if error.is_a?(MissingScope)

    [error, error.cause].grep(PG::Error).first&.result&.error_field(PG::PG_DIAG_SQLSTATE)
  end

  # Returns the problem document for a refusal, or nil for any other error.
  def self.problem(error)
    code = sqlstate(error)
    status, detail = REFUSALS[code]
    return unless status && Problem.refusal?(error, code)

    { title: Rack::Utils::HTTP_STATUS_CODES[status], status:, detail:, code: }
  end
end
