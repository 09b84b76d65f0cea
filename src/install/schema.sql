-- "make script" joins this script from the *.sql files under src/.

\echo Use "CREATE EXTENSION idemkey" to load this file. \quit

-- The extension is trusted, so this runs as a superuser on behalf of a role that
-- may have planted objects in the install schema.  Every expression is therefore
-- either qualified, or under a search_path of pg_catalog alone.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The type and its operators go in the install schema, and all else in the schema
-- idemkey, which may be the same.  Whoever owns that schema could replace what our
-- SECURITY DEFINER functions call.  So one that exists must be empty, as when a
-- Rails schema file has just made it, and we replace it or take it over.
DO $$
DECLARE
    extension pg_extension := (SELECT e FROM pg_extension AS e WHERE extname = 'idemkey');
    existing pg_namespace := (SELECT n FROM pg_namespace AS n WHERE nspname = 'idemkey');
    is_safe boolean := (SELECT rolsuper FROM pg_roles WHERE oid = existing.nspowner);
    is_empty boolean := NOT EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = existing.oid
            AND deptype = 'n' AND (classid, objid) <> ('pg_extension'::regclass, extension.oid));
BEGIN
    IF existing.oid = extension.extnamespace AND is_safe THEN
        RETURN;
    ELSIF existing.oid IS NOT NULL
        AND NOT (is_empty AND (is_safe OR pg_has_role(extension.extowner, existing.nspowner, 'USAGE')))
    THEN
        RAISE 'schema "idemkey" already exists' USING ERRCODE = 'duplicate_schema',
            HINT = 'It must be empty, and belong to the role that creates the extension.';
    ELSIF existing.oid IS DISTINCT FROM extension.extnamespace THEN
        IF existing.oid IS NOT NULL THEN
            DROP SCHEMA idemkey RESTRICT;
        END IF;
        CREATE SCHEMA idemkey;
        COMMENT ON SCHEMA idemkey IS 'keyed writes and the migration linter';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA idemkey TO PUBLIC;

-- The declarations below name objects by their exact types, so no planted one can match.
SET LOCAL search_path = @extschema@, pg_temp;

-- The members whose privileges the end of this script leaves alone
SET LOCAL idemkey_install.old_members = '{}';
