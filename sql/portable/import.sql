-- The last step in moving a database between editions of idemkey.  It loads what export.sql
-- saved into the edition that has just been installed, and drops the schema idemkey_move.
DO $import$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    key_type pg_catalog.regtype;
    item record;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF EXISTS (SELECT FROM idemkey.ledger) THEN
        RAISE 'the new ledger has been used already' USING ERRCODE = 'object_not_in_prerequisite_state',
            HINT = 'Run export.sql, the change of edition and import.sql in one transaction.';
    END IF;

    INSERT INTO idemkey.policy TABLE idemkey_move.policy;
    INSERT INTO idemkey.revoked_prefixes TABLE idemkey_move.revoked_prefixes;
    INSERT INTO idemkey.namespace SELECT * FROM idemkey_move.namespace ORDER BY set_at;
    INSERT INTO idemkey.audit TABLE idemkey_move.audit;
    INSERT INTO idemkey.progress TABLE idemkey_move.progress;
    INSERT INTO idemkey.outbox TABLE idemkey_move.outbox;
    INSERT INTO idemkey.ledger (created_at, expires_at, state, key, scope, operation, role, fingerprint, result,
        shared_with, in_shared_role, schemas)
    SELECT created_at, expires_at, state, key, scope, operation, role, fingerprint, idemkey.pack(result),
        shared_with, in_shared_role, schemas
    FROM idemkey_move.ledger;

    SELECT atttypid INTO key_type FROM pg_attribute WHERE attrelid = 'idemkey.ledger'::regclass AND attname = 'key';
    FOR item IN TABLE idemkey_move.columns LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s%s', item.target, item.name, key_type, item.suffix);
    END LOOP;
    FOR item IN TABLE idemkey_move.guards LOOP
        PERFORM idemkey.protect(item.target::regclass, item.mode, item.commands, item.exempt_roles);
        IF NOT item.enabled THEN
            EXECUTE format('ALTER TABLE %s DISABLE TRIGGER idemkey_guard', item.target);
        END IF;
    END LOOP;

    -- Each role gets back what it had.  A table that only this edition has follows the ledger.
    PERFORM idemkey.set_access('public', 'none');
    FOR item IN
        SELECT role, privilege_type, 'ROUTINE ' || object AS object FROM idemkey_move.grants
        WHERE CASE privilege_type WHEN 'EXECUTE' THEN NOT has_function_privilege(role, to_regprocedure(object), 'EXECUTE') END
        UNION ALL
        SELECT role, privilege_type, c.oid::regclass::text FROM pg_class AS c JOIN idemkey_move.grants
            ON object = CASE WHEN relname IN ('shape', 'written', 'allowance', 'reliance') THEN 'idemkey.ledger'
                ELSE c.oid::regclass::text END
        WHERE relnamespace = 'idemkey'::regnamespace AND (relkind <> 'S' OR privilege_type IN ('SELECT', 'UPDATE'))
            AND CASE WHEN privilege_type <> 'EXECUTE' THEN NOT has_table_privilege(role, c.oid, privilege_type) END
    LOOP
        EXECUTE format('GRANT %s ON %s TO %I', item.privilege_type, item.object, item.role);
    END LOOP;

    SET LOCAL client_min_messages = warning;
    DROP SCHEMA idemkey_move CASCADE;
    PERFORM set_config('search_path', old_path, true);
END
$import$;
