# frozen_string_literal: true

require 'bigdecimal'
require 'openssl'

module PgIdemkey
  # What is compared of a request and its retry.  The ledger keeps a hash of the digest, so a
  # change here makes the retry of a stored request fail with IK001.
  class Content
    # Returns the body, without what a client may change when it encodes it again.
    def self.of(request)
      # A form's CSRF token changes each time that the form is rendered.
      return request.request_parameters.except('authenticity_token') if request.form_data?
      return request.raw_post unless request.media_type&.end_with?('json')

      JSON.parse(request.raw_post.to_s, decimal_class: BigDecimal)
    rescue JSON::ParserError
      request.raw_post
    end

    def initialize(value)
      @value = value
      @names = Hash.new { |names, name| names[name] = canonical(name) }
      @text = canonical(value)
    end

    def digest = OpenSSL::Digest.hexdigest('SHA256', @text)

    # Returns the content as text, with a colon after each member's name, for a search of its words.
    def words = @value.is_a?(String) ? @value : "#{@names.values.join(':')}:#{@text}"

    private

    def canonical(value)
      case value
      when String then value.b.dump
      when Hash then "{#{value.map { |name, member| "[#{@names[name]},#{canonical(member)}]" }.sort.join(',')}}"
      when Array then "[#{value.map { |each| canonical(each) }.join(',')}]"
      else scalar(value)
      end
    end

    def scalar(value)
      case value
      when Integer, true, false then "=#{value}"
      when BigDecimal then decimal(value)
      else value.respond_to?(:original_filename) ? upload(value) : "=#{value.to_json}"
      end
    end

    # Written in full, 1e200000000 would be 200 MB of zeros.
    def decimal(value) = value.exponent.abs > 400 ? value.split.inspect : %(="#{value.to_s('F')}")

    def upload(file)
      "file#{canonical([file.original_filename, OpenSSL::Digest.new('SHA256').file(file.path).hexdigest])}"
    end
  end
end
