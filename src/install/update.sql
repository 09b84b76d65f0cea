-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Keyed calls lock the ledger before our other tables, so we do too.  No row is
-- rewritten.
ALTER TABLE idemkey.ledger ADD shared_with text COLLATE "C", ADD in_shared_role boolean;
ALTER TABLE idemkey.shape DROP CONSTRAINT shape_pkey;

--@ replace idemkey.rows_image

--@ replace idemkey.check_policy

--@ replace idemkey.set_policy

--@ include src/write/release.sql

--@ include src/once/claim_state.sql

--@ include src/ledger/namespace.sql

--@ include src/ledger/merge.sql

--@ include src/ledger/rename.sql

--@ include src/ledger/restore.sql

--@ include src/ledger/schedule.sql

--@ include src/ledger/outbox.sql

--@ include src/outside/queue.sql

--@ replace idemkey.pack

--@ replace idemkey.needs_attention

--@ include src/ledger/health.sql

--@ include src/guard/guard_children.sql

--@ replace idemkey.protect

--@ replace idemkey.unprotect

--@ replace idemkey.keep_guards

--@ include src/install/access.sql

COMMENT ON TABLE idemkey.audit IS
    'who overrode a safeguard, resolved an effect or released a key, when and why';

-- Carry over what the database had under 0.1.0.
SELECT idemkey.protect_children(target, commands) FROM idemkey.protected_tables;
INSERT INTO idemkey.first_write SELECT now() WHERE EXISTS (SELECT FROM idemkey.ledger);
INSERT INTO idemkey.namespace
    SELECT option_value, now()
    FROM pg_db_role_setting JOIN pg_database AS d ON d.oid = setdatabase,
        pg_options_to_table(setconfig)
    WHERE datname = current_database() AND setrole = 0::oid AND option_name = 'idemkey.namespace';

--@ include src/install/privileges.sql

-- A database that closed start() must not get enqueue() and take() open, and a role that
-- could dump the tables must be able to dump the outbox.  So each of those new members
-- gets the privileges of an old one.  The server takes a script's GRANTs for initial
-- privileges, which pg_dump leaves out, so we delete its note of them.
DO $$
DECLARE
    member record;
    item record;
BEGIN
    FOR member IN
        SELECT tableoid AS catalog, oid, 'FUNCTION idemkey.' || proname AS name, proacl AS acl,
            (SELECT proacl FROM pg_proc WHERE oid = 'idemkey.start'::regproc) AS wanted
        FROM pg_proc WHERE oid IN ('idemkey.enqueue'::regproc, 'idemkey.take'::regproc)
        UNION ALL
        SELECT tableoid, oid, 'idemkey.outbox', relacl,
            (SELECT relacl FROM pg_class WHERE oid = 'idemkey.progress'::regclass)
        FROM pg_class WHERE oid = 'idemkey.outbox'::regclass
    LOOP
        CONTINUE WHEN member.wanted IS NULL OR member.wanted @> member.acl AND member.wanted <@ member.acl;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.name);
        FOR item IN SELECT * FROM aclexplode(member.wanted) LOOP
            EXECUTE format('GRANT %s ON %s TO %s %s', item.privilege_type, member.name,
                CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
                CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_init_privs WHERE (classoid, objoid) = (member.catalog, member.oid);
        DELETE FROM pg_shdepend USING pg_database AS d
        WHERE (dbid, classid, objid, deptype) = (d.oid, member.catalog, member.oid, 'i')
            AND datname = current_database();
    END LOOP;
END
$$;
