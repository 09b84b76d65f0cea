-- Moving an effect outside the database from one state to the next, as outside/advance.c does.

-- "make script" copies the rows from the table in outside/states.c.  The state 'c' stands for
-- an unused key, which has only its placeholder, and a null "next" for no change.
CREATE FUNCTION idemkey.transition(state "char", event text, facts text[])
RETURNS TABLE (next "char", action text)
    LANGUAGE plpgsql IMMUTABLE ROWS 1
AS $$
BEGIN
    RETURN QUERY SELECT t.next::"char", t.action FROM (VALUES
@TRANSITIONS@
    ) AS t (rank, state, event, facts, next, action)
    WHERE t.state IN ($1::text, '*') AND t.event = $2 AND t.facts::text[] <@ $3 ORDER BY rank LIMIT 1;
END
$$;
COMMENT ON FUNCTION idemkey.transition IS
    'internal: what an event does to an effect, or no row if it is not allowed';

CREATE FUNCTION idemkey.downstream_key(key text, scope text, failures integer) RETURNS uuid
    LANGUAGE plpgsql STABLE SET enable_seqscan = on
AS $$
DECLARE
    namespace text := coalesce(nullif(current_setting('idemkey.namespace', true), ''),
        (SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '');
    bytes bytea := substr(sha256(idemkey.encode_text(namespace) || idemkey.encode_text(scope)
        || idemkey.encode_text(key) || int4send(failures)), 1, 16);
BEGIN
    bytes := set_byte(bytes, 6, get_byte(bytes, 6) & 15 | 128);
    RETURN encode(set_byte(bytes, 8, get_byte(bytes, 8) & 63 | 128), 'hex');
END
$$;
COMMENT ON FUNCTION idemkey.downstream_key IS
    'internal: the version 8 UUID that a worker sends to the provider';

CREATE FUNCTION idemkey.progress_after(progress idemkey.progress, event text, next "char", now timestamptz,
    due_at timestamptz, detail jsonb) RETURNS idemkey.progress
    LANGUAGE plpgsql
AS $$
BEGIN
    IF event = 'ENQUEUE' OR event = 'START' AND next = 'p' THEN
        IF progress.attempt = 0 AND event = 'START' THEN
            progress.first_attempt_at := now;
        END IF;
        IF progress.failures = progress.attempt THEN
            progress.downstream_key := idemkey.downstream_key(progress.key, progress.scope, progress.failures);
        ELSIF progress.resolved THEN
            progress.failures := progress.attempt;
        END IF;
        progress.context := coalesce(detail, progress.context);
        progress.attempt := progress.attempt + (event = 'START')::integer;
        progress.failed := false;
        progress.resolved := false;
    ELSIF event IN ('FAIL', 'FAIL_FOR_NOW', 'ABANDON') THEN
        progress.failures := progress.failures + (event <> 'ABANDON')::integer;
        progress.failed := progress.failed OR event <> 'ABANDON';
        progress.last_error := detail;
    ELSIF starts_with(event, 'FOUND_') THEN
        progress.resolved := true;
    END IF;

    progress.deadline := CASE next WHEN 'd' THEN now ELSE coalesce(due_at, now) END;
    IF idemkey.has_result(next) THEN
        progress.deadline := 'infinity';
        progress.context := NULL;
        progress.last_error := NULL;
    END IF;
    RETURN progress;
END
$$;
COMMENT ON FUNCTION idemkey.progress_after IS
    'internal: an effect''s row of progress after an event';

CREATE FUNCTION idemkey.save_effect(progress idemkey.progress, next "char", outcome jsonb, expires_at timestamptz)
RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE idemkey.ledger SET state = next, result = outcome, expires_at = $4, written_in = pg_current_xact_id()
    WHERE (key, scope) = (progress.key, progress.scope);

    INSERT INTO idemkey.progress SELECT ($1).* ON CONFLICT (key, scope) DO UPDATE
    SET (deadline, attempt, failures, failed, resolved, downstream_key, key, scope, context, last_error, first_attempt_at)
        = ROW(excluded.*);

    IF idemkey.has_result(next) THEN
        DELETE FROM idemkey.outbox WHERE (key, scope) = (progress.key, progress.scope);
    ELSE
        UPDATE idemkey.outbox
        SET due_at = CASE next WHEN 'd' THEN 'infinity' ELSE progress.deadline END, in_doubt = next = 'u'
        WHERE (key, scope) = (progress.key, progress.scope);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.save_effect IS
    'internal: write an effect''s new state to its rows';

CREATE FUNCTION idemkey.refuse_transition(key text, event text, attempt integer, detail text) RETURNS void
    LANGUAGE plpgsql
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

-- Apply an event to a record that is locked, finished, or this transaction's placeholder.
-- "attempt" is null for a request.  "detail" is the context, result or error.
CREATE FUNCTION idemkey.advance(record idemkey.ledger, event text, attempt integer, span interval, run_at timestamptz,
    detail jsonb, OUT changed boolean, OUT action text, OUT state text, OUT progress idemkey.progress, OUT now timestamptz)
    LANGUAGE plpgsql
AS $$
DECLARE
    policy idemkey.policy := idemkey.policy_of(record);
    budget_end timestamptz;
    lapsed boolean;
    next "char";
BEGIN
    now := clock_timestamp();
    IF record.state = 'c' THEN
        -- A record that was deleted by hand may have left its other rows behind.
        PERFORM idemkey.delete_progress(record.key, record.scope);
        progress := ROW(now, 0, 0, false, false, NULL, record.key, record.scope, NULL, NULL, NULL);
    ELSE
        progress := (SELECT p FROM idemkey.progress AS p WHERE (p.key, p.scope) = (record.key, record.scope));
        PERFORM idemkey.refuse('expired', record.key) WHERE progress.key IS NULL;
    END IF;
    IF attempt <> progress.attempt THEN
        PERFORM idemkey.refuse_transition(record.key, event, attempt, format('The current attempt is %s.', progress.attempt));
    END IF;

    budget_end := CASE WHEN progress.attempt = 0 THEN 'infinity' WHEN progress.attempt >= policy.max_attempts THEN '-infinity'
        ELSE idemkey.time_after(greatest(progress.first_attempt_at, record.created_at), policy.retry_for) END;
    lapsed := record.state = 'p' AND progress.deadline <= now;
    record.state := CASE WHEN lapsed THEN 'u' ELSE record.state END;
    SELECT t.next, t.action INTO next, action FROM idemkey.transition(record.state, event, ARRAY[
        CASE WHEN progress.deadline <= now THEN 'DUE' END,
        CASE WHEN lapsed THEN 'LAPSED' END,
        CASE WHEN budget_end <= CASE event WHEN 'FAIL_FOR_NOW' THEN idemkey.time_after(now, span) ELSE now END THEN 'USED_UP' END,
        CASE WHEN policy.on_lapse = 'retry' THEN 'RETRIES' END,
        CASE WHEN progress.failed THEN 'FAILED' END,
        CASE WHEN progress.resolved THEN 'RESOLVED' END]) AS t;
    changed := next IS NOT NULL;
    state := idemkey.state_name(coalesce(next, record.state));

    IF NOT FOUND THEN
        PERFORM idemkey.refuse_transition(record.key, event, attempt, format('Its state is "%s".', state));
    ELSIF changed THEN
        IF next = 'u' AND policy.on_lapse = 'retry' THEN
            run_at := greatest(now, least(now + idemkey.backoff(progress.attempt), budget_end));
        END IF;
        progress := idemkey.progress_after(progress, event, next, now,
            coalesce(run_at, idemkey.time_after(now, coalesce(span, CASE next WHEN 'p' THEN policy.lease END))), detail);
        PERFORM idemkey.save_effect(progress, next, CASE WHEN idemkey.has_result(next) THEN detail END,
            CASE WHEN idemkey.has_result(next) THEN idemkey.time_after(now, policy.retention) ELSE 'infinity' END);
    END IF;

    -- The worker acts on our commit, so the commit must not be asynchronous.
    IF action = 'run' AND current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.advance IS
    'internal: apply an event to an effect';
