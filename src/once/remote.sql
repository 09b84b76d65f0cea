-- Refusing a keyed write that another server commits by itself.  See remote.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_table(kind text, name name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot make a keyed write to % table "%"', kind, name USING ERRCODE = 'feature_not_supported',
        DETAIL = 'Its rows would not commit and survive together with the key''s record.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_table IS
    'internal: raise the error for a keyed write to a table of an unsafe kind';

-- Citus uses two-phase commit for a shard that has several placements, as a reference table's
-- has.  It may commit any other remote shard first.  A worker has a ledger of its own, which a
-- retry through the coordinator would not find.
CREATE FUNCTION idemkey.check_citus_table(target text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = target::oid
        GROUP BY shardid
        HAVING (SELECT groupid FROM pg_dist_local_group) <> 0 OR count(*) = 1
            AND (max(groupid) <> 0 OR NOT current_setting('citus.enable_local_execution')::boolean)
    ) THEN
--@ extension
        PERFORM idemkey.refuse_table('distributed', (SELECT relname FROM pg_class WHERE oid = target::oid));
--@ portable
        PERFORM idemkey.refuse_distributed(format('make a keyed write to distributed table "%s"', relname),
            'Its rows would not commit and survive together with the key''s record.',
            'Call idemkey.distribute() on the coordinator.')
        FROM pg_class WHERE oid = target::oid;
--@ end
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_table IS
    'internal: refuse a table that Citus would commit apart from the ledger';

-- A function that Citus delegates to a worker takes no lock here, and may write anything.  We
-- cannot see whether one was called, only that the transaction has reached another node.
CREATE FUNCTION idemkey.check_citus_delegation() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    delegated regprocedure := (SELECT min(objid) FROM pg_dist_object WHERE force_delegation);
BEGIN
    IF delegated IS NOT NULL AND (get_current_transaction_id()).transaction_number <> 0 THEN
        RAISE 'cannot reach another node under a key' USING ERRCODE = 'feature_not_supported',
            DETAIL = format('Function %s has force_delegation, so it may have written there.', delegated);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_delegation IS
    'internal: refuse a transaction in which Citus may have run a function on a worker';

-- The locks show which tables this transaction has written or truncated.
CREATE FUNCTION idemkey.check_local_writes() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    has_citus boolean := to_regclass('pg_catalog.pg_dist_shard') IS NOT NULL;
    written record;
BEGIN
    FOR written IN
        SELECT c.oid, relname, relkind FROM pg_locks JOIN pg_class AS c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
            AND relkind IN ('r', 'p', 'f')
    LOOP
        IF written.relkind = 'f' THEN
            PERFORM idemkey.refuse_table('foreign', written.relname);
        ELSIF has_citus THEN
            PERFORM idemkey.check_citus_table(written.oid::text);
        END IF;
    END LOOP;
    IF has_citus THEN
        PERFORM idemkey.check_citus_delegation();
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_local_writes IS
    'internal: refuse a transaction that has written a table of another server';
