-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- One ALTER EXTENSION may run several scripts, and to list_members() all of their members are new.
SELECT set_config('idemkey_install.old_members', ARRAY(SELECT object FROM idemkey.list_members())::text, true);

-- What the adapters need besides claim() and complete().
--
-- RDS Proxy pins a connection that sends SET or set_config(), but not one that calls a
-- function which does.  So each setting that an adapter needs is made in a function.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This has no SET clause, since only a superuser may name idemkey.nowait in one where the
-- library is not loaded.  It runs as the caller, who needs the privilege on claim().
CREATE FUNCTION idemkey.claim_nowait(operation text, key @extschema@.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    old_value pg_catalog.text := pg_catalog.current_setting('idemkey.nowait', true);
    unused pg_catalog.text := pg_catalog.set_config('idemkey.nowait', 'on', true);
BEGIN
    RETURN QUERY SELECT * FROM idemkey.claim(operation, key, request, scope);
    unused := pg_catalog.set_config('idemkey.nowait', old_value, true);
END
$$;
COMMENT ON FUNCTION idemkey.claim_nowait IS
    'as claim(), but refuse a duplicate in flight instead of waiting for it';

CREATE FUNCTION idemkey.forbid_writes() RETURNS text
    LANGUAGE sql VOLATILE
    RETURN set_config('transaction_read_only', 'on', true);
COMMENT ON FUNCTION idemkey.forbid_writes IS
    'internal: make the rest of this transaction or savepoint read-only';

-- The server reports a cancelled wait for a standby only in a warning, which some client
-- libraries hide.  With those, an adapter confirms a commit by a second one that calls this.
CREATE FUNCTION idemkey.await_standby() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_await_standby';
COMMENT ON FUNCTION idemkey.await_standby IS
    'internal: make this transaction''s commit wait until the synchronous standbys have all earlier ones';

-- The privileges that the extension starts with.  This comes last in each script.

SET LOCAL search_path = pg_catalog, pg_temp;

-- If idemkey is the install schema, an ordinary role may own it.  That role could
-- rename it, and put functions of its own where ours would call them.
DO $$
DECLARE
    schema pg_namespace := (SELECT n FROM pg_namespace AS n WHERE nspname = 'idemkey');
    grantee oid;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE oid = schema.nspowner) THEN
        ALTER SCHEMA idemkey OWNER TO CURRENT_USER;
        REVOKE CREATE ON SCHEMA idemkey FROM PUBLIC;
        FOR grantee IN
            SELECT a.grantee FROM aclexplode(schema.nspacl) AS a
            WHERE a.grantee NOT IN (schema.nspowner, 0::oid)
        LOOP
            EXECUTE format('REVOKE CREATE ON SCHEMA idemkey FROM %s CASCADE', grantee::regrole);
        END LOOP;
    END IF;
END
$$;

-- Each new member's privileges are set outright, because ALTER DEFAULT PRIVILEGES
-- may have opened the ledger to roles that were meant to get the application's
-- tables, or closed what a guard must be able to call.  An installer that is not a
-- superuser owns none of the members, so it is made their operator.
DO $$
DECLARE
    installer regrole := (
        SELECT extowner FROM pg_extension JOIN pg_roles AS r ON r.oid = extowner
        WHERE extname = 'idemkey' AND NOT rolsuper);
    member record;
    grantee oid;
BEGIN
    FOR member IN
        SELECT * FROM idemkey.list_members()
        WHERE is_new AND object <> ALL (current_setting('idemkey_install.old_members')::text[])
    LOOP
        FOR grantee IN
            SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
            WHERE a.grantee NOT IN (member.owner, 0::oid)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.object, grantee::regrole);
        END LOOP;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);

        IF member.audience IN ('anyone', 'application') THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
        ELSIF member.object = 'TABLE idemkey.health' THEN
            GRANT SELECT ON idemkey.health TO pg_monitor;
        ELSIF member.object = 'TABLE idemkey.namespace' THEN
            -- A role that could dump 0.1.0 must be able to dump this table, which holds no secret.
            GRANT SELECT ON idemkey.namespace TO PUBLIC;
        END IF;
        IF installer IS NOT NULL AND member.audience NOT IN ('anyone', 'owner') THEN
            EXECUTE format('GRANT %s ON %s TO %s WITH GRANT OPTION',
                member.privileges, member.object, installer);
        END IF;
    END LOOP;
END
$$;
