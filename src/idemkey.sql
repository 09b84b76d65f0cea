-- The install script is joined from the *.sql files under src/ by "make script".

\echo Use "CREATE EXTENSION idemkey" to load this file. \quit

-- The type and its operators go in the install schema and all else in the
-- schema idemkey.  If that is not the install schema it must not exist yet:
-- whoever owned it could replace what is put there.
DO $$
BEGIN
    IF pg_catalog.current_schema() OPERATOR(pg_catalog.<>) 'idemkey' THEN
        CREATE SCHEMA idemkey;
        COMMENT ON SCHEMA idemkey IS 'keyed writes and the migration linter';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA idemkey TO PUBLIC;
