-- The session's search path as the database's, unless it is the default.  current_schemas()
-- would leave out the schemas that this role may not use.
SELECT pg_catalog.format('ALTER DATABASE %I SET search_path = %s', pg_catalog.current_database(),
    pg_catalog.string_agg(pg_catalog.quote_ident(nspname), ', ' ORDER BY position))
FROM pg_catalog.regexp_matches(pg_catalog.current_setting('search_path'), '"((?:[^"]|"")*)"|([^,\s]+)', 'g')
        WITH ORDINALITY AS path (word, position),
    coalesce(pg_catalog.replace(word[1], '""', '"'), pg_catalog.lower(word[2])) AS name
    JOIN pg_catalog.pg_namespace ON nspname = CASE name WHEN '$user' THEN current_user ELSE name END
HAVING pg_catalog.array_agg(nspname) <> '{public}'
