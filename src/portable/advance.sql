-- Moving an effect outside the database from one state to the next, as outside/advance.c does.

IF to_regtype('idemkey.step') IS NULL THEN
    CREATE TYPE idemkey.step AS (
        changed boolean, action text, state "char", attempt integer, downstream_key uuid, deadline timestamptz, now timestamptz);
END IF;
COMMENT ON TYPE idemkey.step IS
    'internal: what an event did to an effect';

-- "make script" copies the rows from the table in outside/states.c.  Each has the state and the facts that it
-- requires, the next state or null for no change, and the action.  The two rows for an unused key are
-- left out, since reserve() and admit_effect() do what they say.
CREATE FUNCTION idemkey.transition(event text, situation jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    rows jsonb := '{
@TRANSITIONS@
    }'::jsonb -> event;
BEGIN
    FOR i IN 0 .. jsonb_array_length(rows) - 1 LOOP
        IF situation @> (rows -> i -> 0) THEN
            RETURN rows -> i;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.transition IS
    'internal: the first row for an event that an effect''s state and facts match, or null if the event is not allowed';

CREATE FUNCTION idemkey.downstream_key(key text, scope text, failures integer) RETURNS uuid
    LANGUAGE plpgsql
AS $$
DECLARE
    namespace text := coalesce(current_setting('idemkey.namespace', true), '');
    bytes bytea;
BEGIN
    IF namespace = '' AND idemkey.may_have_rows('idemkey.namespace') THEN
        namespace := coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '');
    END IF;
    -- After its header, a binary array has each element as encode_text() would give it.
    bytes := substr(sha256(substr(array_send(ARRAY[convert_to(namespace, 'UTF8'), convert_to(scope, 'UTF8'), convert_to(key, 'UTF8')]), 21)
        || int4send(failures)), 1, 16);
    bytes := set_byte(bytes, 6, get_byte(bytes, 6) & 15 | 128);
    RETURN encode(set_byte(bytes, 8, get_byte(bytes, 8) & 63 | 128), 'hex');
END
$$;
COMMENT ON FUNCTION idemkey.downstream_key IS
    'internal: the version 8 UUID that a worker sends to the provider';

CREATE FUNCTION idemkey.progress_after(progress idemkey.progress, event text, next "char", now timestamptz,
    detail jsonb) RETURNS idemkey.progress
    LANGUAGE plpgsql
AS $$
BEGIN
    IF event = 'START' AND next = 'p' THEN
        IF progress.attempt = 0 THEN
            progress.first_attempt_at := now;
        END IF;
        IF progress.failures = progress.attempt THEN
            progress.downstream_key := idemkey.downstream_key(progress.key, progress.scope, progress.failures);
        ELSIF progress.resolved THEN
            progress.failures := progress.attempt;
        END IF;
        progress.context := coalesce(detail, progress.context);
        progress.attempt := progress.attempt + 1;
        progress.failed := false;
        progress.resolved := false;
    ELSIF event IN ('FAIL', 'FAIL_FOR_NOW', 'ABANDON') THEN
        progress.failures := progress.failures + (event <> 'ABANDON')::integer;
        progress.failed := progress.failed OR event <> 'ABANDON';
        progress.last_error := detail;
    ELSIF starts_with(event, 'FOUND_') THEN
        progress.resolved := true;
    END IF;

    RETURN progress;
END
$$;
COMMENT ON FUNCTION idemkey.progress_after IS
    'internal: an effect''s row of progress after an event, but for its deadline';

CREATE FUNCTION idemkey.read_progress(key text, scope text) RETURNS idemkey.progress
    LANGUAGE plpgsql
AS $$
DECLARE
    progress idemkey.progress;
BEGIN
    SELECT * INTO progress FROM idemkey.progress AS p WHERE p.key = $1 AND p.scope = $2;
    IF NOT FOUND THEN
        PERFORM idemkey.refuse('expired', key);
    END IF;
    RETURN progress;
END
$$;
COMMENT ON FUNCTION idemkey.read_progress IS
    'internal: the rest of an effect''s record, unless purge has just removed that';

-- The worker acts on our commit, so the commit must not be asynchronous.
CREATE FUNCTION idemkey.commit_durably() RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END;
COMMENT ON FUNCTION idemkey.commit_durably IS
    'internal: make this transaction''s commit wait for the disk';

CREATE FUNCTION idemkey.refuse_transition(key text, event text, attempt integer, detail text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot % attempt % of idempotency key "%"', CASE event
            WHEN 'EXTEND' THEN 'extend the lease of' WHEN 'SUCCEED' THEN 'record success of'
            WHEN 'FAIL' THEN 'record final failure of' WHEN 'FAIL_FOR_NOW' THEN 'record retryable failure of'
            WHEN 'ABANDON' THEN 'abandon' ELSE 'resolve' END, attempt, key
        USING ERRCODE = 'IK006', DETAIL = detail;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_transition IS
    'internal: raise the error for a report that is not allowed';

-- Apply an event to a record that is locked or finished.  "span" is the lease, or the time until a retry.
-- "detail" is the context, result or error.
CREATE FUNCTION idemkey.advance(record idemkey.ledger, progress idemkey.progress, policy idemkey.policy, event text,
    span interval, detail jsonb) RETURNS idemkey.step
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
    transaction xid8 := pg_current_xact_id();
    key text := record.key;
    scope text := record.scope;
    state "char" := record.state;
    budget_end timestamptz := 'infinity';
    matched jsonb;
    next "char";
    deadline timestamptz;
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF progress.attempt > 0 THEN
        budget_end := CASE WHEN progress.attempt >= policy.max_attempts THEN '-infinity'
            ELSE idemkey.time_after(greatest(progress.first_attempt_at, record.created_at), policy.retry_for) END;
        state := CASE WHEN state = 'p' AND progress.deadline <= now THEN 'u' ELSE state END;
    END IF;
    matched := idemkey.transition(event, to_jsonb(ARRAY[state::text,
        CASE WHEN progress.deadline <= now THEN 'DUE' END,
        CASE WHEN state <> record.state THEN 'LAPSED' END,
        CASE WHEN budget_end <= CASE event WHEN 'FAIL_FOR_NOW' THEN idemkey.time_after(now, span) ELSE now END THEN 'USED_UP' END,
        CASE WHEN policy.on_lapse = 'retry' THEN 'RETRIES' END,
        CASE WHEN progress.failed THEN 'FAILED' END,
        CASE WHEN progress.resolved THEN 'RESOLVED' END]));
    next := matched ->> 1;
    IF next IS NULL THEN
        IF matched IS NULL THEN
            PERFORM idemkey.refuse_transition(key, event, progress.attempt, format('Its state is "%s".', idemkey.state_name(state)));
        END IF;
        RETURN ROW(false, matched ->> 2, state, progress.attempt, progress.downstream_key, progress.deadline, now);
    ELSIF event <> 'SUCCEED' THEN
        progress := idemkey.progress_after(progress, event, next, now, detail);
    END IF;

    IF idemkey.has_result(next) THEN
        deadline := idemkey.time_after(now, policy.retention);
        UPDATE idemkey.ledger AS l SET state = next, result = detail, expires_at = deadline, written_in = transaction
        WHERE l.key = key AND l.scope = scope;
        UPDATE idemkey.progress AS p
        SET deadline = 'infinity', failures = progress.failures, failed = progress.failed, resolved = progress.resolved,
            context = NULL, last_error = NULL
        WHERE p.key = key AND p.scope = scope;
        DELETE FROM idemkey.outbox AS o WHERE o.key = key AND o.scope = scope;
        RETURN ROW(true, NULL::text, next, progress.attempt, progress.downstream_key, 'infinity'::timestamptz, now);
    ELSIF next = 'p' THEN
        deadline := idemkey.time_after(now, coalesce(span, policy.lease));
        unused := CASE event WHEN 'START' THEN idemkey.commit_durably() END;
    ELSIF next = 'u' AND policy.on_lapse = 'retry' THEN
        deadline := greatest(now, least(now + idemkey.backoff(progress.attempt), budget_end));
    ELSE
        deadline := CASE WHEN next = 'd' OR span IS NULL THEN now ELSE idemkey.time_after(now, span) END;
    END IF;

    UPDATE idemkey.ledger AS l SET state = next, written_in = transaction WHERE l.key = key AND l.scope = scope;
    UPDATE idemkey.progress AS p
    SET deadline = deadline, attempt = progress.attempt, failures = progress.failures, failed = progress.failed,
        resolved = progress.resolved, downstream_key = progress.downstream_key, context = progress.context,
        last_error = progress.last_error, first_attempt_at = progress.first_attempt_at
    WHERE p.key = key AND p.scope = scope;
    UPDATE idemkey.outbox AS o SET due_at = CASE WHEN next = 'd' THEN 'infinity' ELSE deadline END, in_doubt = next = 'u'
    WHERE o.key = key AND o.scope = scope;
    RETURN ROW(true, matched ->> 2, next, progress.attempt, progress.downstream_key, deadline, now);
END
$$;
COMMENT ON FUNCTION idemkey.advance IS
    'internal: apply an event to an effect';
