production: &database
  adapter: postgresql
  database: <%= ENV['PGDATABASE'] %>
  pool: 5
test: *database
