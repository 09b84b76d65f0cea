-- The protocol that applies a key once: reserve it with a placeholder record, do the work,
-- and save the result in that record.  README.md argues that this is enough.

-- SQL has no INSERT that refuses to wait, so we use the shortest timeout.  Only a wait for
-- another row has that row's position in its context.  Any other, as for extending the
-- table, does not mean that the key is busy.
CREATE FUNCTION idemkey.try_add_record(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql
AS $$
DECLARE
    patience text := current_setting('lock_timeout');
    context text;
BEGIN
    context := set_config('lock_timeout', '1ms', true);
    INSERT INTO idemkey.ledger VALUES (record.*) ON CONFLICT DO NOTHING;
    context := set_config('lock_timeout', patience, true);
    RETURN FOUND;
EXCEPTION WHEN lock_not_available THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    IF context ~ '^[^\n]*[0-9]+, *[0-9]+' THEN
        RETURN NULL;
    END IF;
    INSERT INTO idemkey.ledger VALUES (record.*) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.try_add_record IS
    'internal: insert a record unless its key has one; return null instead of waiting for one that is in flight';

-- Version 0.1.0 left out of a statement's request the arrays that follow its tables' names.
CREATE FUNCTION idemkey.matches_version_1(fingerprint bytea, kind bytea, request jsonb) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF fingerprint = idemkey.digest_1(kind, request) THEN
        RETURN true;
    END IF;
    WHILE kind = 's' AND jsonb_array_length(request) > 2 AND jsonb_typeof(request -> -1) = 'array' LOOP
        request := request - -1;
    END LOOP;
    RETURN kind = 's' AND fingerprint = idemkey.digest_1(kind, request);
END
$$;
COMMENT ON FUNCTION idemkey.matches_version_1 IS
    'internal: whether a fingerprint of the extension, or of an earlier release, is that of a request';

-- The other arguments are those of reserve(), once it has checked them.
CREATE FUNCTION idemkey.replay(record idemkey.ledger, role name, entry regproc, operation text, schemas text,
    fingerprint bytea, kind bytea, request jsonb, needs idemkey.needs, raises boolean) RETURNS idemkey.answer
    LANGUAGE plpgsql
AS $$
DECLARE
    is_outside boolean := entry = ANY ('{idemkey.start, idemkey.enqueue}'::regproc[]);
    refusal text;
    relies boolean := true;
    unused bigint; -- An assignment is quicker than PERFORM.
BEGIN
    IF (record.state, record.operation, record.fingerprint) <> ('s', operation, fingerprint) OR is_outside THEN
        refusal := CASE
            WHEN record.state = '!' THEN 'busy'
            WHEN record.state = 'x' THEN 'cancelled'
            WHEN record.state = 'c' THEN 'reentered'
            WHEN idemkey.operation_name(record.operation) <> idemkey.operation_name(operation) THEN 'other operation'
            WHEN record.fingerprint <> fingerprint AND NOT (substr(record.fingerprint, 1, 1) = '\x01'
                AND idemkey.matches_version_1(substr(record.fingerprint, 1, 17), kind, request)) THEN 'other request'
            WHEN record.state = 't' THEN 'expired'
            WHEN idemkey.is_outside(record.state) <> is_outside THEN 'other kind' END;
        relies := refusal IS NULL OR refusal IN ('expired', 'cancelled');
    END IF;
    IF record.role <> role THEN
        PERFORM idemkey.check_trust(role, record, needs, relies);
    END IF;
    IF relies AND record.schemas NOT IN ('', schemas) THEN
        PERFORM idemkey.check_schemas(record.key, record.schemas, schemas);
    END IF;
    unused := idemkey.rely();
    IF refusal IS NULL THEN
        RETURN ROW(record.result, true, NULL)::idemkey.answer;
    END IF;
    RETURN idemkey.refuse(refusal, record.key, CASE refusal WHEN 'other operation' THEN
        format('It was used for %s, and this is %s.', record.operation, operation) END, raises);
END
$$;
COMMENT ON FUNCTION idemkey.replay IS
    'internal: answer a call whose key has a record';

-- Only a new key must have an allowed prefix, or on Citus a scope.  And only the INSERT of its placeholder can
-- tell that a key is new.
CREATE FUNCTION idemkey.accept_new_key(operation text, key text, scope text, prefixes text[], raises boolean)
RETURNS idemkey.answer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_distributed() AND scope = '' THEN
        DELETE FROM idemkey.ledger AS l WHERE l.key = $2 AND l.scope = $3;
        RETURN idemkey.refuse('no scope', key, 'idemkey is distributed by scope.', raises);
    ELSIF NOT idemkey.has_allowed_prefix(key, prefixes) THEN
        DELETE FROM idemkey.ledger AS l WHERE l.key = $2 AND l.scope = $3;
        RETURN idemkey.refuse('prefix', key,
            format('The policy of %s allows "%s".', operation, array_to_string(prefixes, '", "')), raises);
    ELSIF idemkey.is_first_write() THEN
        PERFORM idemkey.note_write();
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.accept_new_key IS
    'internal: finish reserve(), under a policy of prefixes or for a session''s first write';

-- The answer is null if the key now has a placeholder of the caller's, or for an effect the record in
-- its first state.  "entry" is the public function
-- that was called, "scope" is not null, "schemas" are its search_path, and "kind" is that of the request's fingerprint.
-- Only an insert's "needs" have a request.
--
-- Under SERIALIZABLE we do not look for the record before we insert.  A look that found
-- nothing would lock a page of the index, and fail transactions that use other keys.
--
-- The INSERT has no conflict target.  One would leave out the copy of the primary key that REINDEX
-- CONCURRENTLY builds, and a duplicate could then get a unique violation from that copy.
CREATE FUNCTION idemkey.reserve(caller idemkey.caller, entry regproc, operation text, key idemkey.idemkey,
    scope text, schemas name[], kind bytea, request jsonb, spelled text, needs idemkey.needs DEFAULT NULL,
    raises boolean DEFAULT true) RETURNS idemkey.answer
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    fingerprint bytea := idemkey.digest(kind, request, spelled);
    path text := CASE scope WHEN '' THEN schemas::text ELSE '' END;
    now timestamptz := clock_timestamp();
    expires_at timestamptz := now + @DEFAULT_RETENTION@; -- It is in hours, so the time zone does not matter.
    checked_at timestamptz;
    state "char" := 'c';
    policy idemkey.policy;
    shared_with text;
    in_shared_role boolean;
    prefixes text[];
    nowait boolean;
    record idemkey.ledger;
    added boolean;
    unused integer := idemkey.refresh_plans();
BEGIN
    IF (entry = ANY ('{idemkey.claim, idemkey.insert, idemkey.insert_many, idemkey.execute, idemkey.start,
        idemkey.enqueue}'::regproc[]) AND has_function_privilege(caller, entry, 'EXECUTE')) IS NOT TRUE
    THEN
        PERFORM idemkey.refuse_access(entry);
    ELSIF (idemkey.is_plain_name(operation) AND key = lower(key) AND idemkey.is_short(scope)) IS NOT TRUE THEN
        -- An insert records the name of its table with any quotes.
        IF idemkey.operation_name(operation) <> operation AND needs.request IS NULL THEN
            operation := idemkey.operation_name(operation);
        END IF;
        key := idemkey.key_of(key);
        scope := idemkey.scope_of(scope);
    END IF;

    IF idemkey.may_have_rows('idemkey.policy') THEN
        policy := idemkey.read_policy(operation, CASE WHEN needs.request IS NOT NULL THEN needs.tables[1] END);
        IF policy.require_scope AND scope = '' THEN
            RETURN idemkey.refuse('no scope', key, format('The policy of %s requires one.', operation), raises);
        ELSIF policy.shared_with <> '' THEN
            shared_with := policy.shared_with;
            in_shared_role := idemkey.acts_as(caller, shared_with);
        END IF;
        expires_at := idemkey.time_after(now, policy.retention);
        prefixes := nullif(policy.key_prefixes, '{}');
        nowait := policy.on_busy = 'error';
    END IF;
    IF idemkey.may_have_rows('idemkey.revoked_prefixes') AND idemkey.is_revoked(key) THEN
        RETURN idemkey.refuse('revoked', key, NULL, raises);
    ELSIF entry = 'idemkey.claim'::regproc THEN
        checked_at := '-infinity';
    ELSIF entry = ANY ('{idemkey.start, idemkey.enqueue}'::regproc[]) THEN
        state := CASE entry WHEN 'idemkey.start'::regproc THEN 'p' ELSE 'q' END;
        expires_at := 'infinity';
    END IF;

    -- A record can be purged between our insert and our look, so we may need several rounds.
    FOR round IN 1 .. 100 LOOP
        IF current_setting('transaction_isolation') <> 'serializable' OR added IS NOT NULL THEN
            SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope;
            IF FOUND THEN
                IF idemkey.is_unsettled(record.state) THEN
                    record := idemkey.find_record(key, scope, nowait OR idemkey.is_nowait());
                    CONTINUE WHEN record.state IS NULL;
                END IF;
                RETURN idemkey.replay(record, caller, entry, operation, path, fingerprint, kind, request, needs, raises);
            END IF;
        END IF;

        IF nowait OR idemkey.is_nowait() THEN
            added := idemkey.try_add_record(ROW(now, expires_at, pg_current_xact_id(), checked_at, state, key, scope, operation,
                caller, fingerprint, NULL, coalesce(shared_with, ''), in_shared_role IS TRUE, path)::idemkey.ledger);
            IF added IS NULL THEN
                RETURN idemkey.refuse('busy', key, NULL, raises);
            END IF;
        ELSE
            INSERT INTO idemkey.ledger VALUES (now, expires_at, pg_current_xact_id(), checked_at, state, key, scope, operation,
                caller, fingerprint, NULL, coalesce(shared_with, ''), in_shared_role IS TRUE, path) ON CONFLICT DO NOTHING;
            added := FOUND;
        END IF;

        IF added AND prefixes IS NULL AND NOT idemkey.is_first_write() AND NOT (idemkey.is_distributed() AND scope = '') THEN
            RETURN NULL;
        ELSIF added THEN
            RETURN idemkey.accept_new_key(operation, key, scope, prefixes, raises);
        END IF;
    END LOOP;
    RETURN idemkey.refuse('lost', key);
END
$$;
COMMENT ON FUNCTION idemkey.reserve IS
    'internal: reserve a key for a request, or answer a retry';

-- A result is kept from when it is saved, for the retention that its placeholder was given.  After quick
-- work we count from the placeholder instead, so that the result is saved by a HOT update alone.
CREATE FUNCTION idemkey.is_recent(created_at timestamptz) RETURNS boolean
    LANGUAGE sql
    RETURN clock_timestamp() - created_at < '0.1 s';
COMMENT ON FUNCTION idemkey.is_recent IS
    'internal: whether the retention of a result may count from its placeholder';

CREATE FUNCTION idemkey.restart_retention(key text, scope text, is_claim boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    UPDATE idemkey.ledger AS l
    SET created_at = CASE WHEN is_claim THEN l.created_at ELSE now END,
        expires_at = idemkey.time_after(now, l.expires_at - l.created_at)
    WHERE l.key = key AND l.scope = scope;
END
$$;
COMMENT ON FUNCTION idemkey.restart_retention IS
    'internal: count the retention of a result from now';

CREATE FUNCTION idemkey.save(caller idemkey.caller, key idemkey.idemkey, scope text, result jsonb,
    is_claim boolean) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    transaction xid8 := pg_current_xact_id();
    writer text;
    created_at timestamptz;
BEGIN
    result := idemkey.within_limits(result, 'result');
    UPDATE idemkey.ledger AS l SET state = 's', result = result, checked_at = NULL
    WHERE l.key = key AND l.scope = scope AND l.state = 'c' AND l.written_in = transaction
        AND (l.checked_at IS NOT NULL) = is_claim
    RETURNING l.role, l.created_at INTO writer, created_at;

    IF (writer = caller AND idemkey.is_recent(created_at)) IS NOT TRUE THEN
        -- A key and a scope that find the placeholder are valid, so we check them only now.
        IF writer IS NULL AND (key, scope) IS DISTINCT FROM (idemkey.key_of(key), idemkey.scope_of(scope)) THEN
            RETURN idemkey.save(caller, idemkey.key_of(key), idemkey.scope_of(scope), result, is_claim);
        ELSIF writer IS NULL THEN
            PERFORM idemkey.refuse('not claimed', key);
        ELSIF writer IS DISTINCT FROM caller THEN
            PERFORM idemkey.check_trust(idemkey.check_access(caller, 'idemkey.complete'), idemkey.find_record(key, scope),
                relies => false);
        END IF;
        PERFORM idemkey.restart_retention(key, scope, is_claim) WHERE NOT idemkey.is_recent(created_at);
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
