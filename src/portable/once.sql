-- The protocol that applies a key once: reserve it with a placeholder record, do the work,
-- and save the result in that record.  README.md argues that this is enough.

IF to_regtype('idemkey.answer') IS NULL THEN
    CREATE TYPE idemkey.answer AS (result jsonb, replayed boolean, error text);
END IF;
COMMENT ON TYPE idemkey.answer IS
    'internal: what a keyed call returns, or the SQLSTATE of its refusal';

-- A conflict target would leave out the copy of the primary key that REINDEX CONCURRENTLY
-- builds, and a duplicate could then get a unique violation from that copy.
CREATE FUNCTION idemkey.add_record(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO idemkey.ledger SELECT record.* ON CONFLICT DO NOTHING;
    IF FOUND AND current_setting('idemkey_state.has_written', true) IS DISTINCT FROM 'on' THEN
        PERFORM idemkey.note_write();
    END IF;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.add_record IS
    'internal: insert a record unless its key has one, waiting for any that is in flight';

-- SQL has no INSERT that refuses to wait, so we use the shortest timeout.  Only a wait for
-- another row has that row's position in its context.  Any other, as for extending the
-- table, does not mean that the key is busy.
CREATE FUNCTION idemkey.try_add_record(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql
AS $$
DECLARE
    patience text := current_setting('lock_timeout');
    added boolean;
    context text;
BEGIN
    PERFORM set_config('lock_timeout', '1ms', true);
    added := idemkey.add_record(record);
    PERFORM set_config('lock_timeout', patience, true);
    RETURN added;
EXCEPTION WHEN lock_not_available THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN CASE WHEN context !~ '^[^\n]*[0-9]+, *[0-9]+' THEN idemkey.add_record(record) END;
END
$$;
COMMENT ON FUNCTION idemkey.try_add_record IS
    'internal: as add_record(), but return null instead of waiting for another use of the key';

-- Compare a call, as the record that it would write, with the key's record.
CREATE FUNCTION idemkey.replay(call idemkey.ledger, record idemkey.ledger, is_outside boolean,
    old_fingerprint bytea, needs idemkey.needs, raises boolean) RETURNS idemkey.answer
    LANGUAGE plpgsql
AS $$
DECLARE
    refusal text := CASE
        WHEN record.state = '!' THEN 'busy'
        WHEN record.state = 'x' THEN 'cancelled'
        WHEN record.state = 'c' THEN 'reentered'
        WHEN record.operation <> call.operation
            AND idemkey.operation_name(record.operation) <> idemkey.operation_name(call.operation)
            THEN 'other operation'
        WHEN (substr(record.fingerprint, 1, 17) IN (call.fingerprint, old_fingerprint)) IS NOT TRUE
            THEN 'other request'
        WHEN record.state = 't' THEN 'expired'
        WHEN idemkey.is_outside(record.state) <> is_outside THEN 'other kind' END;
    relies boolean := refusal IS NULL OR refusal IN ('expired', 'cancelled');
BEGIN
    IF record.role <> call.role THEN
        PERFORM idemkey.check_trust(call.role, record, needs, relies);
    END IF;
    IF relies AND record.schemas NOT IN ('', call.schemas) THEN
        PERFORM idemkey.check_schemas(call.key, record.schemas, call.schemas);
    END IF;
    PERFORM setval('idemkey.reliance', 1);
    IF refusal IS NULL THEN
        RETURN ROW(record.result, true, NULL)::idemkey.answer;
    END IF;
    RETURN ROW(NULL, NULL, idemkey.refuse(refusal, call.key, CASE refusal WHEN 'other operation' THEN
        format('It was used for %s, and this is %s.', record.operation, call.operation) END, raises))::idemkey.answer;
END
$$;
COMMENT ON FUNCTION idemkey.replay IS
    'internal: answer a call whose key has a record';

-- If the answer is neither a replay nor an error, the key now has a placeholder of the
-- caller's.  "entry" names the public function that was called, and "schemas" are its search_path.
--
-- Under SERIALIZABLE we do not look for the record before we insert.  A look that found
-- nothing would lock a page of the index, and fail transactions that use other keys.
CREATE FUNCTION idemkey.reserve(caller idemkey.caller, entry text, operation text, key idemkey.idemkey,
    scope text, schemas name[], fingerprint bytea, old_fingerprint bytea DEFAULT NULL,
    needs idemkey.needs DEFAULT NULL, raises boolean DEFAULT true) RETURNS idemkey.answer
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    role name := idemkey.check_access(caller, CASE entry
        WHEN 'insert' THEN 'idemkey.insert'::regproc WHEN 'insert_many' THEN 'idemkey.insert_many'
        WHEN 'execute' THEN 'idemkey.execute' WHEN 'claim' THEN 'idemkey.claim'
        WHEN 'start' THEN 'idemkey.start' WHEN 'enqueue' THEN 'idemkey.enqueue' END);
    policy idemkey.policy := CASE WHEN entry IN ('insert', 'insert_many')
        THEN idemkey.policy_for_table(idemkey.operation_name(operation), needs.tables[1])
        ELSE idemkey.policy_for(idemkey.operation_name(operation)) END;
    now timestamptz := clock_timestamp();
    call idemkey.ledger := ROW(now, idemkey.time_after(now, policy.retention), '0',
        CASE entry WHEN 'claim' THEN '-infinity'::timestamptz END, 'c', idemkey.key_of(key),
        idemkey.scope_of(scope), operation, role, substr(fingerprint, 1, 17), NULL, policy.shared_with,
        policy.shared_with <> '' AND idemkey.acts_as(role, policy.shared_with), '');
    nowait boolean := policy.on_busy = 'error' OR nullif(current_setting('idemkey.nowait', true), '')::boolean;
    record idemkey.ledger;
    added boolean;
BEGIN
    IF call.scope = '' THEN
        call.schemas := schemas;
        IF (needs.names_its_work IS NOT TRUE OR role <> idemkey.session_role())
            AND EXISTS (SELECT FROM pg_policy WHERE oid > 0)
        THEN
            PERFORM idemkey.check_row_security(role, call.key);
        END IF;
    END IF;
    IF policy.require_scope AND call.scope = '' THEN
        RETURN ROW(NULL, NULL, idemkey.refuse('no scope', call.key,
            format('The policy of %s requires one.', operation), raises))::idemkey.answer;
    ELSIF idemkey.is_revoked(call.key) THEN
        RETURN ROW(NULL, NULL, idemkey.refuse('revoked', call.key, NULL, raises))::idemkey.answer;
    END IF;

    -- A record can be purged between our insert and our look, so we may need several rounds.
    FOR round IN 1 .. 100 LOOP
        IF round > 1 OR current_setting('transaction_isolation') <> 'serializable' THEN
            record := idemkey.find_record(call.key, call.scope, nowait);
        END IF;
        EXIT WHEN record.state IS NOT NULL;
        call.written_in := pg_current_xact_id();
        added := CASE WHEN nowait THEN idemkey.try_add_record(call) ELSE idemkey.add_record(call) END;
        EXIT WHEN added IS NOT FALSE;
    END LOOP;

    IF record.state IS NOT NULL THEN
        RETURN idemkey.replay(call, record, entry IN ('start', 'enqueue'), old_fingerprint, needs, raises);
    ELSIF added IS NOT TRUE THEN
        RETURN ROW(NULL, NULL, idemkey.refuse(CASE WHEN NOT added THEN 'lost' ELSE 'busy' END, call.key,
            NULL, raises OR added IS FALSE))::idemkey.answer;
    ELSIF policy.key_prefixes <> '{}' THEN
        IF NOT call.key ^@ ANY (policy.key_prefixes) THEN
            PERFORM idemkey.retire(call, NULL);
            RETURN ROW(NULL, NULL, idemkey.refuse('prefix', call.key, format('The policy of %s allows "%s".',
                operation, array_to_string(policy.key_prefixes, '", "')), raises))::idemkey.answer;
        END IF;
    END IF;
    RETURN ROW(NULL, false, NULL)::idemkey.answer;
END
$$;
COMMENT ON FUNCTION idemkey.reserve IS
    'internal: reserve a key for a request, or answer a retry';

-- The result is kept from now, for the retention that the placeholder was given.
CREATE FUNCTION idemkey.save(caller idemkey.caller, key idemkey.idemkey, scope text, result jsonb,
    is_claim boolean) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
    record idemkey.ledger;
BEGIN
    key := idemkey.key_of(key);
    scope := idemkey.scope_of(scope);
    result := idemkey.within_limits(result, 'result');

    -- After quick work we keep the placeholder's times, so that this can be a HOT update.
    UPDATE idemkey.ledger AS l
    SET state = 's', result = result, checked_at = NULL,
        created_at = CASE WHEN is_claim OR now - l.created_at < '0.1 s' THEN l.created_at ELSE now END,
        expires_at = CASE WHEN now - l.created_at < '0.1 s' THEN l.expires_at
            ELSE idemkey.time_after(now, l.expires_at - l.created_at) END
    WHERE l.key = key AND l.scope = scope AND l.state = 'c'
        AND l.written_in = pg_current_xact_id() AND (l.checked_at IS NOT NULL) = is_claim
    RETURNING * INTO record;

    IF NOT FOUND THEN
        PERFORM idemkey.refuse('not claimed', key);
    ELSIF record.role IS DISTINCT FROM caller THEN
        PERFORM idemkey.check_trust(idemkey.check_access(caller, 'idemkey.complete'), record, relies => false);
    END IF;

    -- A claim's writes can follow complete(), so check_claim() sees to those.
    IF NOT is_claim AND idemkey.has_remote_tables() THEN
        PERFORM idemkey.check_local_writes();
    END IF;
    RETURN result;
END
$$;
COMMENT ON FUNCTION idemkey.save IS
    'internal: put a result in this transaction''s placeholder';

-- Any role can set this setting, so guards check it against the ledger: see unkeyed().
CREATE FUNCTION idemkey.set_keyed(key text, scope text) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', coalesce(key || E'\n' || scope, ''), true);
COMMENT ON FUNCTION idemkey.set_keyed IS
    'internal: run the rest of the transaction under a key, or with null under none';

-- Tenants that share a role could replay each other's results if their keys had no scope.  With
-- row_security off, the server refuses any query that a policy would filter, even in a trigger.
CREATE FUNCTION idemkey.begin_work(key text, scope text) RETURNS text[]
    LANGUAGE sql
    RETURN ARRAY[coalesce(current_setting('idemkey_state.keyed', true), ''), current_setting('row_security'),
        idemkey.set_keyed(key, scope), CASE scope WHEN '' THEN set_config('row_security', 'off', true) END];
COMMENT ON FUNCTION idemkey.begin_work IS
    'internal: begin the work of a key, and return the settings for end_work() to put back';

CREATE FUNCTION idemkey.end_work(settings text[]) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', settings[1], true) || set_config('row_security', settings[2], true);
COMMENT ON FUNCTION idemkey.end_work IS
    'internal: undo begin_work()';
