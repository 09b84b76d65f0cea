# frozen_string_literal: true

require 'rails/generators'
require 'rails/generators/active_record'

module PgIdemkey
  # bin/rails generate pg_idemkey:install
  class InstallGenerator < Rails::Generators::Base
    include ActiveRecord::Generators::Migration

    # Each release has a migration of its own, so running this again makes the upgrade.
    NAME = 'install_idemkey030'

    desc 'Adds a migration that installs or upgrades idemkey, unless the database has the extension'
    source_root __dir__
    class_option :database, type: :string, aliases: %i[--db], desc: 'The database, if it is not the primary one'

    def add_migration = migration_template('migration.rb.tt', File.join(db_migrate_path, "#{NAME}.rb"))
  end
end
