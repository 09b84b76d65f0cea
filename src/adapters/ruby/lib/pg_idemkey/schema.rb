# frozen_string_literal: true

require 'active_record/connection_adapters/postgresql_adapter'
require 'active_record/tasks/postgresql_database_tasks'
require 'stringio'

module PgIdemkey
  # Keeps key columns, guards and policies in db/schema.rb and db/structure.sql.
  module Schema
    GUARDS = <<~SQL
      SELECT format('SELECT idemkey.protect(%L, %L, %L, %L)', target, mode, commands, exempt_roles)
      FROM idemkey.protected_tables ORDER BY target::text COLLATE "C"
    SQL

    # The policy '*' comes last, since it may freeze the others.
    POLICIES = <<~SQL
      SELECT format('SELECT idemkey.set_policy(%L%s)', operation, (
        SELECT string_agg(format(', %s => %L', key,
          CASE key WHEN 'key_prefixes' THEN key_prefixes::text ELSE value END), '' ORDER BY key)
        FROM jsonb_each_text(jsonb_strip_nulls(to_jsonb(p) - 'operation' - 'target'))))
      FROM idemkey.policy AS p ORDER BY operation = '*', operation
    SQL

    # Returns the statements that the queries give, or none if idemkey is not installed.
    def self.statements(connection, *queries)
      case connection.select_value("SELECT has_table_privilege(to_regclass('idemkey.policy'), 'SELECT')")
      when true then return queries.flat_map { |query| connection.select_values(query) }
      when false then warn 'pg-idemkey: the schema dump is incomplete, since this role is not an idemkey operator'
      end
      []
    end

    # The type idemkey, which a model sees as a string
    module Type
      private

      def initialize_type_map(map = type_map)
        map.register_type 'idemkey', ActiveRecord::ConnectionAdapters::PostgreSQL::OID::SpecializedString.new(:idemkey)
        super
      end
    end

    # <tt>t.idemkey :key</tt>, in a migration
    module Column
      def idemkey(*names, **options) = names.each { |name| column(name, :idemkey, **options) }
    end

    # schema.rb has no functions, triggers or rows.
    module RubyDump
      private

      # Under pg_tle the portable edition is an extension, which a new database would not have.
      def extensions(stream)
        return super unless @connection.select_value("SELECT to_regproc('idemkey.portable_version') IS NOT NULL")

        lines = StringIO.new.tap { |buffer| super(buffer) }.string.lines
        stream.puts(*lines.grep_v(/enable_extension "(.*\.)?idemkey"/), '  PgIdemkey.install(connection)', '')
      end

      def trailer(stream)
        Schema.statements(@connection, GUARDS, POLICIES).each { |sql| stream.puts "  execute #{sql.inspect}" }
        super
      end
    end

    # structure.sql has the guards, which are triggers, but not the policies, which are rows.
    module SqlDump
      def structure_dump(filename, *)
        super
        File.write(filename, Schema.statements(connection, POLICIES).map { |sql| "#{sql};\n" }.join, mode: 'a')
      end
    end
  end
end

ActiveRecord::ConnectionAdapters.then do |adapters|
  adapters::PostgreSQLAdapter::NATIVE_DATABASE_TYPES[:idemkey] = { name: 'idemkey' }
  adapters::PostgreSQLAdapter.prepend(PgIdemkey::Schema::Type)
  adapters::PostgreSQL::TableDefinition.include(PgIdemkey::Schema::Column)
  adapters::PostgreSQL::Table.include(PgIdemkey::Schema::Column)
  adapters::PostgreSQL::SchemaDumper.prepend(PgIdemkey::Schema::RubyDump)
end
ActiveRecord::Tasks::PostgreSQLDatabaseTasks.prepend(PgIdemkey::Schema::SqlDump)
