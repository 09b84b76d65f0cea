# frozen_string_literal: true

Gem::Specification.new do |gem|
  gem.name = 'pg-idemkey'
  gem.version = '0.3.0'
  gem.summary = 'Idempotent requests and an outbox for Rails, on idemkey'
  gem.authors = ['The idemkey developers']
  gem.license = 'PostgreSQL'
  gem.files = Dir['README.md', 'lib/**/*.{rb,tt}', 'sig/*.rbs', 'sql/install.sql']
  gem.required_ruby_version = '>= 3.1'
  gem.metadata['rubygems_mfa_required'] = 'true'

  gem.add_dependency 'activerecord', '>= 6.1'
  gem.add_dependency 'bigdecimal'
  gem.add_dependency 'pg', '>= 1.1'
end
