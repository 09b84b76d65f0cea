-- What a worker needs besides take() and the reports.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.backoff(attempt integer) RETURNS interval
--@ extension
    LANGUAGE c VOLATILE STRICT
    AS 'MODULE_PATHNAME', 'idemkey_backoff';
--@ portable
    LANGUAGE sql VOLATILE STRICT
    RETURN make_interval(secs => least(2 ^ (least(greatest(attempt, 1), 32) - 1), @DEFAULT_BACKOFF_SECONDS@) * (1 + random()) / 2);
--@ end
COMMENT ON FUNCTION idemkey.backoff IS
    'a retry_after that doubles with each attempt, with jitter';

CREATE FUNCTION idemkey.lease_seconds(operation text) RETURNS float8
--@ extension
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_lease_seconds';
--@ portable
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    RETURN extract(epoch FROM
        idemkey.time_after(now(), (idemkey.policy_for(idemkey.operation_name(operation))).lease) - now());
--@ end
COMMENT ON FUNCTION idemkey.lease_seconds IS
    'internal: the length of the lease that an operation''s policy gives';

-- This is take() for the adapters, which commit before they act.  It also returns the effects that it
-- finds dead, or unknown by a lapsed lease, each only once.  Unless it is thorough it gives no warning,
-- and may leave an effect to a later call: see bookmark.c.
CREATE FUNCTION idemkey.poll(operation text, max_count integer, thorough boolean)
RETURNS TABLE (scope text, key @extschema@.idemkey, request jsonb, attempt integer, downstream_key uuid, state text)
--@ extension
    LANGUAGE c VOLATILE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_poll';
--@ portable
    LANGUAGE sql VOLATILE ROWS 10
    AS $$ SELECT * FROM idemkey.take_as(CURRENT_USER, operation, max_count, NULL, true, thorough) $$;
--@ end
COMMENT ON FUNCTION idemkey.poll IS
    'internal: lease the effects that are due, and tell of those that now need an operator';

-- Each report is [outcome, key, scope, attempt, result or error, seconds until a retry or null], and the
-- outcome is the state that it asks for.  A report must commit with the application's writes for it, so
-- we raise an error unless the transaction is still "xid", if that is given.
--
-- This runs as the caller, who needs the privilege on each function that it calls.
CREATE FUNCTION idemkey.report(reports jsonb, xid text) RETURNS TABLE (is_first boolean, state text)
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
DECLARE
    report pg_catalog.jsonb;
    key pg_catalog.text;
    scope pg_catalog.text;
    attempt integer;
BEGIN
    IF xid <> coalesce(pg_catalog.pg_current_xact_id_if_assigned()::pg_catalog.text, '') THEN
        RAISE 'a statement ended the transaction' USING ERRCODE = 'no_active_sql_transaction';
    END IF;
    FOR i IN 0 .. pg_catalog.jsonb_array_length(reports) - 1 LOOP
        report := reports -> i;
        state := report ->> 0;
        key := report ->> 1;
        scope := report ->> 2;
        attempt := report -> 3;
        CASE state
        WHEN 'succeeded' THEN
            is_first := idemkey.succeed(key, attempt, report -> 4, scope);
        WHEN 'failed' THEN
            is_first := idemkey.fail(key, attempt, report -> 4, scope);
        WHEN 'unknown' THEN
            is_first := idemkey.abandon(key, attempt, report -> 4, scope);
        WHEN 'retryable' THEN
            is_first := idemkey.fail(key, attempt, report -> 4, scope,
                coalesce(pg_catalog.make_interval(secs => (report ->> 5)::float8), idemkey.backoff(attempt)));
            state := (SELECT s.state FROM idemkey.status(key, scope) AS s);
        END CASE;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.report IS
    'internal: report on several attempts, and give the state of each effect';
