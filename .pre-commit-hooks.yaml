# The command must be on the PATH.  For migrations in code, set "files" in your
# own configuration, and "run" in .idemkey.json.
- id: idemkey
  name: idemkey check
  description: Checks new PostgreSQL migrations, and reports edits to committed ones.
  entry: idemkey check --since HEAD
  language: system
  files: (^|/)(migrations?|migrate|drizzle)/.*\.sql$
  require_serial: true
