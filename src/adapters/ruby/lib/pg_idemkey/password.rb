# frozen_string_literal: true

require 'openssl'

require_relative 'content'

module PgIdemkey
  # Requests that have a password, of which the ledger must not keep a fast hash
  module Password
    # The name of a password, as a JSON member, a form field, an argument or an XML tag
    NAME = /(?: (?:passw|passphrase|passcode|pwd) [\w-]{0,30}
              | (?: pass(?<![a-z_-]pass) | pw(?<![a-z]pw) | pin(?<![a-z]pin) | secret
                  | (?:new|old|current|confirm|user) [_-]? (?:pass|pw|pin) ) \d? )
            (?: \] | %5d )? (?: \\{0,7}["'] )? \ ? (?: [:=>\r] | \\u003e )/x

    # Does the text of a request seem to have a password in it?
    def self.in?(text) = NAME.match?(text.b.downcase)

    # Returns JSON to compare in place of the request's.  The salt has only the key's letters and
    # digits, which are the same however a header spells the key.
    def self.slow_digest(json, scope, key)
      salt = "#{key.b.downcase.gsub(/;.*|[^a-z0-9]/m, '')}:#{scope}"
      canonical = Content.new(JSON.parse(json, max_nesting: false)).digest
      { scrypt: OpenSSL::KDF.scrypt(canonical, salt:, N: 2**14, r: 8, p: 2, length: 32).unpack1('H*') }.to_json
    end
  end
end
