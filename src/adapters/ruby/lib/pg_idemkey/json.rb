# frozen_string_literal: true

require 'active_support/json'
require 'bigdecimal'

module PgIdemkey
  # JSON that loses nothing on its way through jsonb
  module Json
    # jsonb has no U+0000, no unpaired surrogate and no invalid byte.  A string with one is stored
    # after this prefix, with each of those, and each "%", as "%" and four hexadecimal digits.
    ESCAPED = 'idemkey-escaped:'

    # Reads a number with a fraction as a Float, unless that would lose digits.
    module Fraction
      def self.try_convert(literal)
        exact = BigDecimal(literal)
        BigDecimal(exact.to_f.to_s) == exact ? exact.to_f : exact
      end
    end

    class << self
      # Returns JSON that jsonb accepts.
      def dump(value)
        changed = false
        escaped = map_strings(value) { |text| escape(text)&.tap { changed = true } || text }
        (changed ? escaped : value).to_json
      end

      # Reads what dump, or any other client, has stored.
      def read(text)
        value = JSON.parse(text || 'null', decimal_class: Fraction, max_nesting: false)
        text&.include?(ESCAPED) ? map_strings(value) { |each| unescape(each) } : value
      end

      private

      def map_strings(value, &change)
        case value
        when String then change.call(value)
        when Hash then value.to_h { |name, member| [change.call(name.to_s), map_strings(member, &change)] }
        when Array then value.map { |member| map_strings(member, &change) }
        when Numeric, true, false, nil then value
        else map_strings(value.as_json, &change)
        end
      end

      # Returns nil if the string can be stored as it is.
      def escape(text)
        text = as_utf8(text)
        return if text.valid_encoding? && !text.include?("\0") && !text.start_with?(ESCAPED)

        escaped = text.b.gsub(/[\0%]|\xED[\xA0-\xBF][\x80-\xBF]/n) { |character| codes(character.unpack('U')) }
        ESCAPED + as_utf8(escaped).scrub { |invalid| codes(invalid.bytes) }
      end

      # An HTTP client gives a body as bytes.
      def as_utf8(text) = text.encoding == Encoding::BINARY ? text.dup.force_encoding('UTF-8') : text.encode('UTF-8')

      def codes(numbers) = numbers.map { |number| format('%%%04x', number) }.join

      def unescape(text)
        return text unless text.start_with?(ESCAPED)

        text.delete_prefix(ESCAPED).b.gsub(/%\h{4}/n) do |code|
          number = code[1..].hex
          [number].pack(number < 256 ? 'C' : 'U').b
        end.force_encoding('UTF-8')
      end
    end
  end
end
