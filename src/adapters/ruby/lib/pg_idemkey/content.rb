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
      when ActionDispatch::Http::UploadedFile then upload(value)
      else "=#{value.to_json}"
      end
    end

    def self.upload(file) = "file#{canonical([file.original_filename, Digest::SHA256.file(file.path).hexdigest])}"

    private_class_method :canonical, :upload
  end
end
