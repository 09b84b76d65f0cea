# frozen_string_literal: true

# Installing the portable edition, whose script this gem carries
module PgIdemkey
  # Installs or upgrades the portable edition, unless the extension is there.  Several processes
  # may call it at once.
  def self.install(connection)
    script = File.read(File.expand_path('../../sql/install.sql', __dir__), encoding: 'UTF-8')
    connection.execute(script, 'SCHEMA')
    nil
  end
end
