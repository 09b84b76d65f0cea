-- The functions for effects outside the database.

CREATE FUNCTION idemkey.check_span(name text, span interval, may_be_zero boolean) RETURNS void
    LANGUAGE plpgsql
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
    LANGUAGE plpgsql
AS $$
BEGIN
    IF transaction_timestamp() < statement_timestamp() THEN
        RETURN EXISTS (SELECT FROM pg_cursors WHERE (statement, creation_time) = (current_query(), transaction_timestamp()))
            OR EXISTS (
                SELECT FROM pg_prepared_statements
                WHERE (statement, prepare_time) = (current_query(), transaction_timestamp()) AND NOT from_sql);
    END IF;
    RETURN current_query() !~ ';\s*\S' OR (
        SELECT string_agg(left(token, 1), '') !~ '[^;];+[^;]' FROM idemkey.tokens(current_query()) AS token
        WHERE token !~ '^(\s|--|/\*)');
END
$$;
COMMENT ON FUNCTION idemkey.is_surely_autocommit IS
    'internal: whether this transaction is known to end with the client''s present statement';

CREATE FUNCTION idemkey.check_autocommit(name text, in_transaction boolean) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    IF in_transaction IS NOT TRUE AND idemkey.is_surely_autocommit() IS NOT TRUE THEN
        RAISE 'idemkey.%() cannot run inside a transaction block', name USING ERRCODE = 'active_sql_transaction',
            DETAIL = 'A rollback after the effect would leave no trace of it.  The portable edition cannot '
                'always tell autocommit from a block when a statement has parameters.',
            HINT = 'Pass in_transaction => true, and act only after the commit.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_autocommit IS
    'internal: refuse to grant a lease in what may be a transaction block';

CREATE FUNCTION idemkey.admit_effect(caller idemkey.caller, entry text, operation text, key idemkey.idemkey,
    request jsonb, scope text, schemas name[]) RETURNS idemkey.ledger
    LANGUAGE plpgsql
AS $$
DECLARE
    record idemkey.ledger;
BEGIN
    key := idemkey.key_of(key);
    PERFORM idemkey.refuse_null('request') WHERE request IS NULL;
    PERFORM idemkey.reserve(caller, entry, idemkey.operation_name(operation), key, scope, schemas,
        idemkey.fingerprint(request));

    -- Purge may have removed a finished record just now.
    record := idemkey.find_record(key, idemkey.scope_of(scope));
    IF record.state IS NULL OR record.state = 't' THEN
        PERFORM idemkey.refuse('expired', key);
    END IF;
    RETURN record;
END
$$;
COMMENT ON FUNCTION idemkey.admit_effect IS
    'internal: the record or the placeholder for the request of an effect';

CREATE FUNCTION idemkey.start_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb, scope text,
    schemas name[], lease interval, context jsonb, in_transaction boolean,
    OUT action text, OUT state text, OUT attempt integer, OUT result jsonb, OUT retry_after interval, OUT downstream_key uuid)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    record idemkey.ledger;
BEGIN
    PERFORM idemkey.check_span('lease', lease, false), idemkey.within_limits(context, 'context'),
        idemkey.check_autocommit('start', in_transaction);
    record := idemkey.admit_effect(caller, 'start', operation, key, request, scope, schemas);
    SELECT a.action, a.state, (progress).attempt, record.result,
        CASE a.action WHEN 'wait' THEN make_interval(secs => extract(epoch FROM (progress).deadline - now)) END,
        (progress).downstream_key
    INTO action, state, attempt, result, retry_after, downstream_key
    FROM idemkey.advance(record, 'START', NULL, lease, NULL, context) AS a;
END
$$;
COMMENT ON FUNCTION idemkey.start_as IS
    'internal: start(), with the privileges of the ledger''s owner';

-- "entry" is extend, succeed, fail, abandon or resolve.
CREATE FUNCTION idemkey.report_as(caller idemkey.caller, entry text, key idemkey.idemkey, attempt integer, scope text,
    detail jsonb, span interval DEFAULT NULL, outcome text DEFAULT NULL, note text DEFAULT NULL,
    OUT changed boolean, OUT deadline timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    role name := idemkey.check_access(caller,
        CASE WHEN entry IN ('extend', 'succeed', 'fail', 'abandon', 'resolve') THEN ('idemkey.' || entry)::regproc END);
    event text := upper(CASE WHEN entry = 'resolve' THEN 'found_' || outcome
        WHEN entry = 'fail' AND span IS NOT NULL THEN 'fail_for_now' ELSE entry END COLLATE "C");
    record idemkey.ledger;
BEGIN
    IF entry = 'resolve' THEN
        PERFORM idemkey.check_operator('resolve', role);
        PERFORM idemkey.refuse_null('outcome') WHERE outcome IS NULL;
        PERFORM idemkey.check_setting('outcome', outcome, outcome IN ('succeeded', 'failed', 'not_applied'),
            'It must be "succeeded", "failed" or "not_applied".'), idemkey.check_note(note);
    END IF;
    key := idemkey.key_of(key);
    PERFORM idemkey.refuse_null('attempt') WHERE attempt IS NULL;
    PERFORM idemkey.within_limits(detail, CASE WHEN entry IN ('fail', 'abandon') THEN 'error' ELSE 'result' END),
        idemkey.check_span(CASE entry WHEN 'fail' THEN 'retry_after' ELSE 'lease' END, span, entry = 'fail');

    PERFORM setval('idemkey.reliance', 1);
    record := idemkey.find_record(key, idemkey.scope_of(scope));
    IF record.state IS NULL THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key has not been started in this scope.');
    END IF;
    PERFORM idemkey.check_trust(role, record) WHERE entry <> 'resolve';
    IF record.state = 't' THEN
        PERFORM idemkey.refuse('expired', key);
    ELSIF NOT idemkey.is_outside(record.state) THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key was not used for an outside effect.');
    END IF;

    SELECT a.changed, (progress).deadline INTO changed, deadline
    FROM idemkey.advance(record, event, attempt, span, NULL, detail) AS a;
    IF changed AND entry IN ('succeed', 'fail', 'resolve') THEN
        PERFORM idemkey.set_keyed(record.key, record.scope);
        IF idemkey.has_remote_tables() THEN
            PERFORM idemkey.queue_write_check(record.key, record.scope);
        END IF;
        PERFORM idemkey.audit_record('resolve', record, attempt, outcome, note) WHERE entry = 'resolve';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.report_as IS
    'internal: a report on an attempt, with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.start(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL,
    lease interval DEFAULT NULL, context jsonb DEFAULT NULL, in_transaction boolean DEFAULT false)
RETURNS TABLE (action text, state text, attempt integer, result jsonb, retry_after interval, downstream_key uuid)
    LANGUAGE sql VOLATILE ROWS 1
AS $$
    SELECT * FROM idemkey.start_as(CURRENT_USER, operation, key, request, scope, pg_catalog.current_schemas(false),
        lease, context, in_transaction)
$$;
COMMENT ON FUNCTION idemkey.start IS
    'ask whether to run an effect outside the database, and take a lease on it if so';

CREATE FUNCTION idemkey.extend(key idemkey.idemkey, attempt integer, lease interval DEFAULT NULL, scope text DEFAULT NULL)
RETURNS timestamptz
    LANGUAGE sql VOLATILE
AS $$ SELECT deadline FROM idemkey.report_as(CURRENT_USER, 'extend', key, attempt, scope, NULL, lease) $$;
COMMENT ON FUNCTION idemkey.extend IS
    'renew the lease of an attempt, and give its new end';

CREATE FUNCTION idemkey.succeed(key idemkey.idemkey, attempt integer, result jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT changed FROM idemkey.report_as(CURRENT_USER, 'succeed', key, attempt, scope, result) $$;
COMMENT ON FUNCTION idemkey.succeed IS
    'record that an effect happened, and save its result';

CREATE FUNCTION idemkey.fail(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL,
    retry_after interval DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT changed FROM idemkey.report_as(CURRENT_USER, 'fail', key, attempt, scope, error, retry_after) $$;
COMMENT ON FUNCTION idemkey.fail IS
    'record that an effect did not happen, for good or for now';

CREATE FUNCTION idemkey.abandon(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT changed FROM idemkey.report_as(CURRENT_USER, 'abandon', key, attempt, scope, error) $$;
COMMENT ON FUNCTION idemkey.abandon IS
    'record that nobody knows whether an effect happened';

CREATE FUNCTION idemkey.resolve(key idemkey.idemkey, attempt integer, outcome text, result jsonb DEFAULT NULL,
    note text DEFAULT NULL, scope text DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT changed FROM idemkey.report_as(CURRENT_USER, 'resolve', key, attempt, scope, result, NULL, outcome, note) $$;
COMMENT ON FUNCTION idemkey.resolve IS
    'settle an unknown or dead effect, recording who did so and why';
