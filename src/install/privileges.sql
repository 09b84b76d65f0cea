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
