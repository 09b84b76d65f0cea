# frozen_string_literal: true

require 'bigdecimal'
require 'digest'

module PgIdemkey
  # Comparing the body of a request with that of its retry
  module Content
    # Returns the body, without what a client may change when it encodes it again.
    def self.of(request)
      # A form's CSRF token changes each time that the form is rendered.
      return request.request_parameters.except('authenticity_token') if request.form_data?
      return request.raw_post unless request.media_type&.end_with?('json')

      JSON.parse(request.raw_post.to_s, decimal_class: BigDecimal)
    rescue JSON::ParserError
      request.raw_post
    end

    def self.digest(content) = Digest::SHA256.hexdigest(canonical(content))

    def self.canonical(value)
      case value
      when Hash then "{#{value.map { |pair| canonical(pair) }.sort.join(',')}}"
      when Array then "[#{value.map { |each| canonical(each) }.join(',')}]"
      when String then value.b.dump
      else value.respond_to?(:original_filename) ? upload(value) : "=#{scalar(value)}"
      end
    end

    # to_json writes a decimal in full, which for 1e200000000 is 200 MB of zeros.
    def self.scalar(value) = value.is_a?(BigDecimal) && value.exponent.abs > 400 ? value.split.inspect : value.to_json

    def self.upload(file) = "file#{canonical([file.original_filename, Digest::SHA256.file(file.path).hexdigest])}"

    private_class_method :canonical, :scalar, :upload
  end
end
