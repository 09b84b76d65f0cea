-- The first step in moving a database from either edition of idemkey to the other.  It copies
-- idemkey's data and privileges to the schema idemkey_move, and detaches the application's
-- guards and key columns, so that the edition can be removed.  import.sql undoes all of that.
-- Run the whole move in one transaction.
DO $export$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    key_type pg_catalog.pg_type;
    item record;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF to_regproc('idemkey.closed_for') IS NULL THEN
        RAISE 'this database does not have the current version of idemkey'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Update it before you move it.';
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'the move must run under READ COMMITTED, or it could miss the latest keys'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    LOCK idemkey.ledger, idemkey.policy, idemkey.revoked_prefixes, idemkey.namespace, idemkey.audit;

    CREATE SCHEMA idemkey_move;
    FOR item IN
        SELECT DISTINCT grantee FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 'idemkey_move' AND grantee <> nspowner
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA idemkey_move FROM %s',
            CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END);
    END LOOP;

    CREATE TABLE idemkey_move.ledger AS
        SELECT created_at, expires_at, state, key::text, scope, operation, role, fingerprint,
            idemkey.unpack(result) AS result, shared_with, in_shared_role, schemas
        FROM idemkey.ledger WHERE state <> 'c';
    CREATE TABLE idemkey_move.progress AS
        SELECT deadline, attempt, failures, failed, resolved, downstream_key, key::text, scope, context, last_error,
            first_attempt_at
        FROM idemkey.progress;
    CREATE TABLE idemkey_move.outbox AS
        SELECT due_at, in_doubt, key::text, scope, operation, request, writer FROM idemkey.outbox;
    CREATE TABLE idemkey_move.audit AS
        SELECT recorded_at, login, role, action, operation, scope, key::text, attempt, outcome, note FROM idemkey.audit;
    CREATE TABLE idemkey_move.policy AS
        SELECT operation, retention, tombstone, key_prefixes, require_scope, shared_with, on_busy, lease,
            max_attempts, on_lapse, owner, frozen, retry_for
        FROM idemkey.policy;
    CREATE TABLE idemkey_move.revoked_prefixes AS TABLE idemkey.revoked_prefixes;
    CREATE TABLE idemkey_move.namespace AS TABLE idemkey.namespace;
    CREATE TABLE idemkey_move.guards AS
        SELECT target::text, mode, commands, exempt_roles, enabled FROM idemkey.protected_tables;
    CREATE TABLE idemkey_move.grants AS
        SELECT object, privilege_type, CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role
        FROM (
            SELECT oid::regprocedure::text, proacl, proowner FROM pg_proc
            WHERE pronamespace = 'idemkey'::regnamespace AND obj_description(oid, 'pg_proc') !~ '^internal'
            UNION ALL
            SELECT oid::regclass::text, relacl, relowner FROM pg_class WHERE relnamespace = 'idemkey'::regnamespace
        ) AS members (object, acl, owner), aclexplode(acl)
        WHERE grantee <> owner AND privilege_type IN ('EXECUTE', 'SELECT', 'INSERT', 'UPDATE', 'DELETE', 'TRUNCATE');

    -- A column of a partition or a child changes with its parent's.
    SELECT t.* INTO key_type FROM pg_type AS t JOIN pg_attribute ON atttypid = t.oid
    WHERE attrelid = 'idemkey.ledger'::regclass AND attname = 'key';
    CREATE TABLE idemkey_move.columns (target text, name text, suffix text);
    INSERT INTO idemkey_move.columns
        SELECT attrelid::regclass::text, attname, CASE atttypid WHEN key_type.typarray THEN '[]' ELSE '' END
        FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
        WHERE atttypid IN (key_type.oid, key_type.typarray) AND attinhcount = 0
            AND relkind IN ('r', 'p') AND relnamespace <> 'idemkey'::regnamespace;

    PERFORM idemkey.unprotect(target::regclass) FROM idemkey_move.guards;
    FOR item IN TABLE idemkey_move.columns LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I TYPE text%s', item.target, item.name, item.suffix);
    END LOOP;
    PERFORM set_config('search_path', old_path, true);
END
$export$;
