-- What operators do to records: forget(), release() and purge().

CREATE FUNCTION idemkey.erase(record idemkey.ledger) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.has_result(record.state) THEN
        PERFORM idemkey.retire(record,
            idemkey.time_after(greatest(record.expires_at, clock_timestamp()), (idemkey.policy_of(record)).tombstone));
        RETURN 1;
    ELSIF idemkey.is_unsettled(record.state) THEN
        RAISE WARNING 'skipping idempotency key "%", whose effect is not settled', record.key
            USING HINT = 'Call idemkey.forget() again once it is.';
    END IF;
    RETURN 0;
END
$$;
COMMENT ON FUNCTION idemkey.erase IS
    'internal: replace a locked record by a tombstone if it has a result, and count it';

CREATE FUNCTION idemkey.forget_scope_as(caller idemkey.caller, scope text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    record idemkey.ledger;
    erased bigint := 0;
BEGIN
    PERFORM idemkey.check_operator('forget', idemkey.check_access(caller, 'idemkey.forget(text)'::regprocedure));
    PERFORM idemkey.refuse_null('scope') WHERE scope IS NULL;
    FOR record IN SELECT * FROM idemkey.ledger AS l WHERE l.scope = $2 FOR NO KEY UPDATE LOOP
        erased := erased + idemkey.erase(record);
    END LOOP;
    RETURN erased;
END
$$;
COMMENT ON FUNCTION idemkey.forget_scope_as IS
    'internal: forget() for a scope, with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.forget(scope text) RETURNS bigint
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.forget_scope_as(CURRENT_USER, scope) $$;
COMMENT ON FUNCTION idemkey.forget(text) IS
    'erase the saved results of a scope, and leave tombstones';

CREATE FUNCTION idemkey.lock_record(scope text, key idemkey.idemkey) RETURNS idemkey.ledger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    record idemkey.ledger;
BEGIN
    PERFORM idemkey.refuse_null('scope') WHERE scope IS NULL;
    key := idemkey.key_of(key);
    scope := idemkey.scope_of(scope);
    SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope FOR NO KEY UPDATE;
    RETURN record;
END
$$;
COMMENT ON FUNCTION idemkey.lock_record IS
    'internal: lock the record that an operator has named';

CREATE FUNCTION idemkey.forget_key_as(caller idemkey.caller, scope text, key idemkey.idemkey) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_operator('forget', idemkey.check_access(caller, oid))
    FROM pg_proc WHERE (proname, pronamespace, pronargs) = ('forget', 'idemkey'::regnamespace, 2);
    RETURN idemkey.erase(idemkey.lock_record(scope, key));
END
$$;
COMMENT ON FUNCTION idemkey.forget_key_as IS
    'internal: forget() for a key, with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.forget(scope text, key idemkey.idemkey) RETURNS bigint
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.forget_key_as(CURRENT_USER, scope, key) $$;
COMMENT ON FUNCTION idemkey.forget(text, idemkey.idemkey) IS
    'erase the saved result of a key, and leave a tombstone';

CREATE FUNCTION idemkey.release_as(caller idemkey.caller, scope text, key idemkey.idemkey, role text, state text, note text)
RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    record idemkey.ledger;
    progress idemkey.progress;
BEGIN
    PERFORM idemkey.check_operator('release', idemkey.check_access(caller, 'idemkey.release'));
    PERFORM idemkey.refuse_null(CASE WHEN role IS NULL THEN 'role' ELSE 'state' END) WHERE role IS NULL OR state IS NULL;
    PERFORM idemkey.check_note(note);
    record := idemkey.lock_record(scope, key);
    SELECT * INTO progress FROM idemkey.progress AS p
    WHERE (p.key, p.scope) = (record.key, record.scope) AND idemkey.is_outside(record.state);

    IF (record.role = role AND idemkey.state_name(record.state, coalesce(progress.deadline, 'infinity')) = state
        AND (record.state <> 'c' OR record.written_in <> pg_current_xact_id())) IS NOT TRUE
    THEN
        RETURN false;
    END IF;
    PERFORM idemkey.retire(record, NULL),
        idemkey.audit_record('release', record, progress.attempt, format('was %s, by role %s', state, role), note);
    RETURN true;
END
$$;
COMMENT ON FUNCTION idemkey.release_as IS
    'internal: release(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.release(scope text, key idemkey.idemkey, role text, state text, note text) RETURNS boolean
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.release_as(CURRENT_USER, scope, key, role, state, note) $$;
COMMENT ON FUNCTION idemkey.release IS
    'free a key that the wrong role has taken, recording who did so and why';

CREATE FUNCTION idemkey.lock_unchanged(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.lock_shard(record.scope);
    PERFORM FROM idemkey.ledger AS l
    WHERE (l.key, l.scope, l.state, l.expires_at) = (record.key, record.scope, record.state, record.expires_at)
    FOR UPDATE SKIP LOCKED;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.lock_unchanged IS
    'internal: lock a record on its shard, unless it is locked or has changed since it was read';

-- Purge the first records that expired from "start" on, and return where to go on, or null.
-- A placeholder can be committed only by calling reserve() directly, and is purged too.
CREATE FUNCTION idemkey.purge_as(caller idemkey.caller, start timestamptz, began timestamptz) RETURNS timestamptz
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.purge');
    record idemkey.ledger;
    operation text;
    tombstone interval;
    closed_for interval;
    until timestamptz;
    sign text;
BEGIN
    PERFORM idemkey.check_operator('purge', role);
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE 'cannot execute idemkey.purge() in a read-only transaction' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    began := least(began, clock_timestamp());
    PERFORM idemkey.follow_renames(NULL) WHERE start = '-infinity';

    -- Citus cannot lock rows in a query of several shards, so there we lock each afterwards.  That takes
    -- longer, and so the batch is smaller.
    FOR record IN EXECUTE format($query$
        SELECT * FROM idemkey.ledger AS l
        WHERE expires_at BETWEEN $1 AND $2 AND NOT idemkey.is_unsettled(state)
            AND (state <> 'c' OR written_in IS DISTINCT FROM $3)
            AND (NOT idemkey.is_outside(state)
                OR EXISTS (SELECT FROM idemkey.progress AS p WHERE (p.key, p.scope) = (l.key, l.scope) %s))
        ORDER BY expires_at LIMIT %s $query$,
        VARIADIC CASE WHEN idemkey.is_distributed() THEN ARRAY['', '500'] ELSE ARRAY['OFFSET 0', '5000 FOR UPDATE SKIP LOCKED'] END)
        USING start, began, pg_current_xact_id_if_assigned()
    LOOP
        CONTINUE WHEN idemkey.is_distributed() AND NOT idemkey.lock_unchanged(record);

        -- We look for a restore after the scan has its snapshot, as ledger/retire.c explains.
        IF sign IS NULL THEN
            PERFORM pg_stat_clear_snapshot();
            sign := idemkey.restore_sign();
        END IF;
        IF sign <> '' THEN
            RAISE WARNING 'idemkey is not purging, because %', sign;
            RETURN NULL;
        ELSIF operation IS DISTINCT FROM record.operation THEN
            operation := record.operation;
            tombstone := (idemkey.policy_of(record)).tombstone;
            closed_for := idemkey.closed_for(operation);
        END IF;
        until := CASE WHEN record.state <> 'c' THEN idemkey.closed_until(record, tombstone, closed_for) END;
        PERFORM idemkey.retire(record, CASE WHEN until > began THEN until END);
    END LOOP;
    RETURN CASE WHEN sign IS NOT NULL THEN record.expires_at END;
END
$$;
COMMENT ON FUNCTION idemkey.purge_as IS
    'internal: purge one batch, with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.commit_error() RETURNS text
    LANGUAGE plpgsql
AS $$
BEGIN
    COMMIT;
EXCEPTION WHEN invalid_transaction_termination THEN
    RETURN SQLERRM;
END
$$;
COMMENT ON FUNCTION idemkey.commit_error IS
    'internal: the server''s message for a COMMIT where none is allowed';

-- A procedure that commits can be neither SECURITY DEFINER nor have a SET clause.  COMMIT fails
-- in any block that catches errors, but with another message if it could otherwise succeed.
CREATE PROCEDURE idemkey.purge()
    LANGUAGE plpgsql
AS $$
DECLARE
    began pg_catalog.timestamptz := pg_catalog.clock_timestamp();
    reached pg_catalog.timestamptz := '-infinity';
    may_commit pg_catalog.bool;
BEGIN
    BEGIN
        COMMIT;
    EXCEPTION WHEN invalid_transaction_termination THEN
        may_commit := SQLERRM OPERATOR(pg_catalog.<>) idemkey.commit_error();
    END;
    LOOP
        reached := idemkey.purge_as(CURRENT_USER, reached, began);
        EXIT WHEN reached IS NULL;
        IF may_commit THEN
            COMMIT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE idemkey.purge IS
    'turn expired records into tombstones, and remove expired tombstones';
