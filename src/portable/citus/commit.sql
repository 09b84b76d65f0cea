-- Citus: checking a transaction at COMMIT, on the node that the client is connected to.
--
-- The ledger's triggers fire on the shard's node.  They cannot see what was written here, and Citus
-- reports their errors without the SQLSTATE.  So we use a cursor WITH HOLD, whose query runs at COMMIT.

CREATE FUNCTION idemkey.note_claim(key text, scope text, is_open boolean) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    claim text := idemkey.key_of(key) || E'\n' || idemkey.scope_of(scope);
    claims text[] := coalesce(nullif(current_setting('idemkey_state.open_claims', true), ''), '{}');
BEGIN
    claims := CASE WHEN is_open THEN claims || claim ELSE array_remove(claims, claim) END;
    PERFORM set_config('idemkey_state.open_claims', claims::text, true);
    RETURN idemkey.scope_of(scope);
END
$$;
COMMENT ON FUNCTION idemkey.note_claim IS
    'internal: tell check_commit() that a claim was made or completed, and return its scope';

-- Citus uses two-phase commit if a transaction has written its tables over several connections.  It does not
-- count a write to any other table, and would commit the shard's node first.
CREATE FUNCTION idemkey.check_commit() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    claims text[] := nullif(current_setting('idemkey_state.open_claims', true), '');
    written record;
BEGIN
    IF claims <> '{}' THEN
        PERFORM idemkey.refuse_open_claim(split_part(claims[1], E'\n', 1));
    END IF;
    IF pg_current_xact_id_if_assigned() IS NULL AND NOT EXISTS (SELECT FROM pg_foreign_table) THEN
        RETURN;
    END IF;
    FOR written IN
        SELECT relname, relkind FROM pg_locks JOIN pg_class AS c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
            AND (relkind = 'f' OR relkind = 'r' AND relpersistence = 'p' AND relnamespace <> 'pg_catalog'::regnamespace
                AND NOT idemkey.is_citus_table(c.oid) AND NOT relation_is_a_known_shard(c.oid))
    LOOP
        PERFORM idemkey.refuse_table('foreign', written.relname) WHERE written.relkind = 'f';
        PERFORM idemkey.refuse_distributed(format('make a keyed write to local table "%s"', written.relname),
            'Citus would not commit its rows together with the key''s record.',
            'Distribute the table, or pass it to citus_add_local_table_to_metadata().');
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_commit IS
    'internal: refuse to commit an open claim, or a write that Citus would commit apart from its record';

-- The cursor outlasts its transaction, so the next one closes it.  A connection of Citus's own gets no cursor,
-- which would keep it from preparing.  It has the shard, so the ledger's trigger is enough.
CREATE FUNCTION idemkey.check_at_commit() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idemkey_state.checks_commit', true) = 'on'
        OR starts_with(current_setting('application_name'), 'citus_internal')
    THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM pg_cursors WHERE name = 'idemkey_commit') THEN
        EXECUTE 'CLOSE idemkey_commit';
    END IF;
    EXECUTE 'DECLARE idemkey_commit CURSOR WITH HOLD FOR SELECT idemkey.check_commit()';
    PERFORM set_config('idemkey_state.checks_commit', 'on', true);
END
$$;
COMMENT ON FUNCTION idemkey.check_at_commit IS
    'internal: have check_commit() run when this transaction commits';
