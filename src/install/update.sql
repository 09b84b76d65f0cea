-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Its result has more columns now.
DROP FUNCTION idemkey.list_statements;

-- One ALTER EXTENSION may run several scripts, and to list_members() all of their members are new.
SELECT set_config('idemkey_install.old_members', ARRAY(SELECT object FROM idemkey.list_members())::text, true);

ALTER TABLE idemkey.ledger ADD schemas text COLLATE "C";
ALTER TABLE idemkey.progress ADD first_attempt_at timestamptz;
ALTER TABLE idemkey.policy ADD retry_for interval;
ALTER TABLE idemkey.outbox ADD writer text COLLATE "C";
DROP INDEX idemkey.outbox_due;

--@ replace idemkey.outbox_writer

UPDATE idemkey.outbox AS o SET writer = coalesce((
    SELECT idemkey.outbox_writer(role, shared_with, in_shared_role) FROM idemkey.ledger AS l
    WHERE l.scope = o.scope AND l.key OPERATOR(@extschema@.=) o.key), '');
ALTER TABLE idemkey.outbox ALTER writer SET DEFAULT '', ALTER writer SET NOT NULL;
CREATE INDEX outbox_due ON idemkey.outbox (operation, writer, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';

--@ replace idemkey.policies

-- A frozen policy inherits nothing.
UPDATE idemkey.policy SET retry_for = (SELECT retry_for FROM idemkey.policies WHERE operation = '*') WHERE frozen;

-- It has another argument now.  The old one is dropped at the end, once its privileges are copied.
ALTER FUNCTION idemkey.set_policy RENAME TO old_set_policy;
SELECT set_config('idemkey_install.old_members', (current_setting('idemkey_install.old_members')::text[]
    || ARRAY(SELECT object FROM idemkey.list_members() WHERE object ~ 'old_set_policy'))::text, true);

--@ replace idemkey.set_policy

--@ replace idemkey.check_policy

--@ replace idemkey.merge_setting

--@ include src/once/tenants.sql

--@ include src/once/remote.sql

--@ replace idemkey.record_override

--@ replace idemkey.copy_policy

--@ replace idemkey.copy_policies

--@ replace idemkey.closed_for

--@ replace idemkey.records

--@ replace idemkey.needs_attention

--@ replace idemkey.protect

--@ replace idemkey.restore_sign

--@ replace idemkey.suspected_duplicates

--@ include src/ledger/distribute.sql

--@ replace idemkey.list_members

--@ replace idemkey.list_statements

--@ include src/outside/worker.sql
--@ include src/outside/follow_up.sql

--@ include src/write/adapters.sql

--@ include src/install/privileges.sql

-- The server takes a script's GRANTs for initial privileges, which pg_dump leaves out.  So afterwards
-- we put back its note of those that privileges.sql made.
DO $$
DECLARE
    new pg_proc := (SELECT p FROM pg_proc AS p WHERE oid = 'idemkey.set_policy'::regproc);
    item record;
BEGIN
    FOR item IN
        SELECT grantee, is_grantable FROM pg_proc, aclexplode(proacl) WHERE oid = 'idemkey.old_set_policy'::regproc
        EXCEPT
        SELECT grantee, is_grantable FROM aclexplode(new.proacl)
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION idemkey.set_policy TO %s %s',
            CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
            CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    UPDATE pg_init_privs SET initprivs = new.proacl WHERE (classoid, objoid) = ('pg_proc'::regclass, new.oid);
    DELETE FROM pg_shdepend USING pg_database AS d
    WHERE (dbid, classid, objid, deptype) = (d.oid, 'pg_proc'::regclass, new.oid, 'i') AND datname = current_database()
        AND refobjid NOT IN (SELECT grantee FROM aclexplode(new.proacl));
END
$$;
DROP FUNCTION idemkey.old_set_policy;
