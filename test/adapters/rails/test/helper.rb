# frozen_string_literal: true

require_relative '../config/environment'
require 'rails/test_help'
require 'pg_idemkey/test_helper'

module ActiveSupport
  class TestCase
    include PgIdemkey::TestHelper

    def once(request = 1, key: 'k', scope: 7, &work) = PgIdemkey.once('checkout', key, request, scope:, &work)
    def place(item = 'tea') = Order.create!(owner: '7', item:).id
  end
end
