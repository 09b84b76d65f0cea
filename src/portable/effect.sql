-- The functions for effects outside the database.

CREATE FUNCTION idemkey.check_span(name text, span interval, may_be_zero boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ends timestamptz := idemkey.time_after(now(), span);
BEGIN
    IF NOT isfinite(ends) OR ends < now() OR ends = now() AND NOT may_be_zero THEN
        RAISE '% must be finite and %', name, CASE WHEN may_be_zero THEN 'not negative' ELSE 'more than zero' END
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_span IS
    'internal: refuse a lease or a retry_after that makes no sense';

-- SQL cannot ask whether it is in a transaction block.  But there is no block if the client's
-- present statement began the transaction.  Each message of the protocol sets the time of the
-- statement, so we look for a message that has the transaction's time:
--
-- - the only one, if it has a single statement, or a procedure has committed since it came;
-- - Bind, which gave its time to the statement's portal;
-- - Parse, which gave its time to the prepared statement, if that has a name.
--
-- An unnamed statement keeps no such time, and so cannot be told from one that follows BEGIN.
CREATE FUNCTION idemkey.is_surely_autocommit() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF transaction_timestamp() < statement_timestamp() THEN
        RETURN EXISTS (SELECT FROM pg_cursors WHERE (statement, creation_time) = (current_query(), transaction_timestamp()))
            OR EXISTS (
                SELECT FROM pg_prepared_statements
                WHERE (statement, prepare_time) = (current_query(), transaction_timestamp()) AND NOT from_sql);
    END IF;
    RETURN current_query() !~ ';\s*\S' OR (
        SELECT string_agg(CASE kind WHEN 'code' THEN segment ELSE 'x' END, '') !~ '[^;\s]\s*;[;\s]*[^;\s]'
        FROM idemkey.segments(current_query()) WHERE kind NOT IN ('comment', 'line comment'));
END
$$;
COMMENT ON FUNCTION idemkey.is_surely_autocommit IS
    'internal: whether this transaction is known to end with the client''s present statement';

CREATE FUNCTION idemkey.check_autocommit(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_surely_autocommit() IS NOT TRUE THEN
        RAISE 'idemkey.%() cannot run inside a transaction block', name USING ERRCODE = 'active_sql_transaction',
            DETAIL = 'A rollback after the effect would leave no trace of it.  The portable edition cannot '
                'always tell autocommit from a block when a statement has parameters.',
            HINT = 'Pass in_transaction => true, and act only after the commit.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_autocommit IS
    'internal: refuse to grant a lease in what may be a transaction block';

CREATE FUNCTION idemkey.admit_effect(caller idemkey.caller, entry regproc, operation text, key idemkey.idemkey,
    request jsonb, scope text, schemas name[]) RETURNS boolean
    LANGUAGE plpgsql
AS $$
BEGIN
    IF request IS NULL THEN
        PERFORM idemkey.refuse_null('request');
    ELSIF idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(caller, key);
    END IF;
    RETURN (idemkey.reserve(caller, entry, operation, key, scope, schemas, 'r',
        request, idemkey.within_limits(request, 'request')::text)).replayed IS NULL;
END
$$;
COMMENT ON FUNCTION idemkey.admit_effect IS
    'internal: reserve the key of an effect, and say whether it is new';

-- A record that was deleted by hand may have left its other rows behind.
CREATE FUNCTION idemkey.add_progress(key idemkey.idemkey, scope text, deadline timestamptz, first_attempt_at timestamptz,
    context jsonb) RETURNS uuid
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    downstream_key uuid := idemkey.downstream_key(key, scope, 0);
BEGIN
    DELETE FROM idemkey.outbox AS o WHERE o.key = key AND o.scope = scope;
    LOOP
        INSERT INTO idemkey.progress VALUES (deadline, (first_attempt_at IS NOT NULL)::integer, 0, false, false,
            downstream_key, key, scope, context, NULL, first_attempt_at) ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
        PERFORM idemkey.delete_progress(key, scope);
    END LOOP;
    RETURN downstream_key;
END
$$;
COMMENT ON FUNCTION idemkey.add_progress IS
    'internal: write the rest of a new effect''s record, and return its downstream key';

CREATE FUNCTION idemkey.start_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb, scope text,
    schemas name[], lease interval, context jsonb, in_transaction boolean,
    OUT action text, OUT state text, OUT attempt integer, OUT result jsonb, OUT retry_after interval, OUT downstream_key uuid)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    record idemkey.ledger;
    step idemkey.step;
    now timestamptz;
BEGIN
    IF lease IS NOT NULL OR context IS NOT NULL THEN
        PERFORM idemkey.check_span('lease', lease, false), idemkey.within_limits(context, 'context');
    END IF;
    IF in_transaction IS NOT TRUE THEN
        PERFORM idemkey.check_autocommit('start');
    END IF;
    key := idemkey.key_of(key);
    scope := idemkey.given_scope(scope);
    IF idemkey.admit_effect(caller, 'idemkey.start', operation, key, request, scope, schemas) THEN
        now := clock_timestamp();
        step := ROW(true, 'run', 'p', 1, idemkey.add_progress(key, scope,
            idemkey.time_after(now, coalesce(lease, (idemkey.policy_for(operation)).lease)), now, context), NULL, now);
        PERFORM idemkey.commit_durably();
    ELSE
        -- Purge may have removed a finished record just now, and then read_progress() refuses the call.
        record := idemkey.find_record(key, scope);
        step := idemkey.advance(record, idemkey.read_progress(key, scope), idemkey.policy_for(operation), 'START', lease, context);
    END IF;

    action := step.action;
    state := idemkey.state_name(step.state);
    attempt := step.attempt;
    result := record.result;
    downstream_key := step.downstream_key;
    IF action = 'wait' THEN
        retry_after := make_interval(secs => extract(epoch FROM step.deadline - step.now));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.start_as IS
    'internal: start(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.check_resolution(role name, outcome text, note text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_operator('resolve', role);
    PERFORM idemkey.refuse_null('outcome') WHERE outcome IS NULL;
    PERFORM idemkey.check_setting('outcome', outcome, outcome IN ('succeeded', 'failed', 'not_applied'),
        'It must be "succeeded", "failed" or "not_applied".'), idemkey.check_note(note);
END
$$;
COMMENT ON FUNCTION idemkey.check_resolution IS
    'internal: check the caller and the arguments of resolve()';

-- "entry" is extend, succeed, fail, abandon or resolve.
CREATE FUNCTION idemkey.report_as(caller idemkey.caller, entry text, key idemkey.idemkey, attempt integer, scope text,
    detail jsonb, span interval DEFAULT NULL, outcome text DEFAULT NULL, note text DEFAULT NULL,
    OUT changed boolean, OUT deadline timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    function regproc := CASE entry WHEN 'succeed' THEN 'idemkey.succeed'::regproc WHEN 'fail' THEN 'idemkey.fail'
        WHEN 'extend' THEN 'idemkey.extend' WHEN 'abandon' THEN 'idemkey.abandon' WHEN 'resolve' THEN 'idemkey.resolve' END;
    role name := idemkey.check_access(caller, function);
    event text := upper(entry COLLATE "C");
    record idemkey.ledger;
    progress idemkey.progress;
    step idemkey.step;
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF entry = 'resolve' THEN
        PERFORM idemkey.check_resolution(role, outcome, note);
        event := upper('found_' || outcome COLLATE "C");
    END IF;
    key := idemkey.key_of(key);
    IF attempt IS NULL THEN
        PERFORM idemkey.refuse_null('attempt');
    END IF;
    detail := idemkey.within_limits(detail, CASE WHEN entry IN ('fail', 'abandon') THEN 'error' ELSE 'result' END);
    IF span IS NOT NULL THEN
        PERFORM idemkey.check_span(CASE entry WHEN 'fail' THEN 'retry_after' ELSE 'lease' END, span, entry = 'fail');
        event := CASE entry WHEN 'fail' THEN 'FAIL_FOR_NOW' ELSE event END;
    END IF;

    record := idemkey.find_record(key, idemkey.scope_of(scope));
    IF record.state IS NULL THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key has not been started in this scope.');
    ELSIF record.role <> role AND entry <> 'resolve' THEN
        PERFORM idemkey.check_trust(role, record);
    END IF;
    IF NOT idemkey.is_outside(record.state) THEN
        PERFORM idemkey.refuse('expired', key) WHERE record.state = 't';
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key was not used for an outside effect.');
    END IF;
    progress := idemkey.read_progress(key, record.scope);
    IF attempt <> progress.attempt THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, format('The current attempt is %s.', progress.attempt));
    END IF;

    step := idemkey.advance(record, progress, idemkey.policy_for(record.operation), event, span, detail);
    changed := step.changed;
    deadline := step.deadline;
    IF NOT changed THEN
        PERFORM idemkey.rely();
    ELSIF entry IN ('succeed', 'fail', 'resolve') THEN
        unused := idemkey.set_keyed(record.key, record.scope);
        IF idemkey.has_remote_tables() THEN
            PERFORM idemkey.queue_write_check(record.key, record.scope);
        END IF;
        IF entry = 'resolve' THEN
            PERFORM idemkey.audit_record('resolve', record, attempt, outcome, note);
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.report_as IS
    'internal: a report on an attempt, with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.start(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL,
    lease interval DEFAULT NULL, context jsonb DEFAULT NULL, in_transaction boolean DEFAULT false)
RETURNS TABLE (action text, state text, attempt integer, result jsonb, retry_after interval, downstream_key uuid)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
BEGIN
    RETURN QUERY SELECT * FROM idemkey.start_as(CURRENT_USER, operation, key, request, scope,
        pg_catalog.current_schemas(false), lease, context, in_transaction);
END
$$;
COMMENT ON FUNCTION idemkey.start IS
    'ask whether to run an effect outside the database, and take a lease on it if so';

CREATE FUNCTION idemkey.extend(key idemkey.idemkey, attempt integer, lease interval DEFAULT NULL, scope text DEFAULT NULL)
RETURNS timestamptz
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'extend', key, attempt, scope, NULL, lease)).deadline $$;
COMMENT ON FUNCTION idemkey.extend IS
    'renew the lease of an attempt, and give its new end';

CREATE FUNCTION idemkey.succeed(key idemkey.idemkey, attempt integer, result jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'succeed', key, attempt, scope, result)).changed $$;
COMMENT ON FUNCTION idemkey.succeed IS
    'record that an effect happened, and save its result';

CREATE FUNCTION idemkey.fail(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL,
    retry_after interval DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'fail', key, attempt, scope, error, retry_after)).changed $$;
COMMENT ON FUNCTION idemkey.fail IS
    'record that an effect did not happen, for good or for now';

CREATE FUNCTION idemkey.abandon(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'abandon', key, attempt, scope, error)).changed $$;
COMMENT ON FUNCTION idemkey.abandon IS
    'record that nobody knows whether an effect happened';

CREATE FUNCTION idemkey.resolve(key idemkey.idemkey, attempt integer, outcome text, result jsonb DEFAULT NULL,
    note text DEFAULT NULL, scope text DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'resolve', key, attempt, scope, result, NULL, outcome, note)).changed $$;
COMMENT ON FUNCTION idemkey.resolve IS
    'settle an unknown or dead effect, recording who did so and why';
