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
            (?: \\{0,7}["'] | \] | %5d )? \ ? [:=>\r]/x

    # Does the content of a request seem to have a password in it?
    def self.in?(content)
      case content
      when String then NAME.match?(content.b.downcase)
      when Hash then content.any? { |name, member| in?("#{name}:") || in?(member) }
      when Array then content.any? { |member| in?(member) }
      when Numeric, true, false, nil then false
      else !content.respond_to?(:original_filename) && in?(content.as_json)
      end
    end

    # Returns JSON to compare in place of the request's.  The salt has only the key's letters and
    # digits, which are the same however a header spells the key.
    def self.slow_digest(json, scope, key)
      salt = "#{key.b.downcase.gsub(/;.*|[^a-z0-9]/m, '')}:#{scope}"
      canonical = Content.digest(JSON.parse(json, max_nesting: false))
      { scrypt: OpenSSL::KDF.scrypt(canonical, salt:, N: 2**14, r: 8, p: 2, length: 32).unpack1('H*') }.to_json
    end
  end
end
