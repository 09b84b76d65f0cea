-- Checking at COMMIT what a transaction has done under a key.  The extension checks each
-- statement instead, in once/remote.c and once/tenants.c.

-- The condition allows an index scan.
CREATE FUNCTION idemkey.finds_remote_tables() RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid > 0) OR to_regclass('pg_dist_shard') IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idemkey.finds_remote_tables IS
    'internal: has_remote_tables(), where there may be some';

-- Reading pg_locks is slow, so callers ask this first.  Once idemkey is distributed, check_commit() reads it instead.
CREATE FUNCTION idemkey.has_remote_tables() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN NOT idemkey.is_distributed() AND idemkey.may_have_remote_tables() AND idemkey.finds_remote_tables();
COMMENT ON FUNCTION idemkey.has_remote_tables IS
    'internal: whether the database has a foreign table, or has Citus';

-- The update changes nothing.  It is there to queue the trigger.
CREATE FUNCTION idemkey.queue_write_check(key text, scope text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    SET CONSTRAINTS idemkey.writes_are_local DEFERRED;
    UPDATE idemkey.ledger AS l SET role = role
    WHERE l.key = idemkey.key_of($1) AND l.scope = $2 AND written_in = pg_current_xact_id();
END
$$;
COMMENT ON FUNCTION idemkey.queue_write_check IS
    'internal: have check_writes() run when this transaction commits';

-- As check_claim() does, we queue the trigger again the first time in a statement.  So it outlasts
-- SET CONSTRAINTS ALL IMMEDIATE, and at COMMIT it runs after the application's deferred triggers.
CREATE FUNCTION idemkey.check_writes() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
BEGIN
    PERFORM idemkey.check_local_writes();
    IF current_setting('idemkey_state.writes_checked', true) IS DISTINCT FROM statement_timestamp()::text THEN
        PERFORM set_config('idemkey_state.writes_checked', statement_timestamp()::text, true),
            idemkey.queue_write_check(NEW.key, NEW.scope);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.check_writes IS
    'internal: refuse to commit a keyed write to another server';

IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'idemkey.ledger'::regclass AND tgname = 'writes_are_local') THEN
    CREATE CONSTRAINT TRIGGER writes_are_local AFTER UPDATE OF role ON idemkey.ledger
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION idemkey.check_writes();
END IF;
COMMENT ON TRIGGER writes_are_local ON idemkey.ledger IS
    'internal: refuses to commit a keyed write to another server';

-- The locks show which schemas a claim has used.  There are no tenants' schemas outside its
-- search_path unless there are two of the application's, whose OIDs start at 16384.
CREATE FUNCTION idemkey.check_locked_schemas(key text, recorded text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    outside oid[] := ARRAY(
        SELECT oid FROM pg_namespace
        WHERE oid >= 16384 AND nspname <> ALL (recorded::name[] || '{idemkey}') AND NOT starts_with(nspname, 'pg_'));
BEGIN
    IF cardinality(outside) > 1 THEN
        PERFORM idemkey.check_claim_schema(key, recorded, nspname) FROM pg_namespace WHERE oid = ANY (ARRAY(
            SELECT relnamespace FROM pg_locks JOIN pg_class ON oid = relation
            WHERE pid = pg_backend_pid() AND relnamespace = ANY (outside)));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_locked_schemas IS
    'internal: refuse a claim with no scope that has used a tenant''s schema which it has not recorded';
