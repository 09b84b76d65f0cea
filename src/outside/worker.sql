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
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    operation := idemkey.operation_name(operation);
    RETURN extract(epoch FROM idemkey.time_after(now(), (idemkey.policy_for(operation)).lease) - now());
END
$$;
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
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
BEGIN
    RETURN QUERY SELECT t.scope, t.key, t.request, t.attempt, t.downstream_key, idemkey.state_name(t.state)
    FROM pg_catalog.unnest(idemkey.take_as(CURRENT_USER, operation, max_count, NULL, true, thorough)) AS t;
END
$$;
--@ end
COMMENT ON FUNCTION idemkey.poll IS
    'internal: lease the effects that are due, and tell of those that now need an operator';

-- Report on some attempts, and then poll() unless max_count is 0, so that one commit serves both.  There is a
-- row for each report, with only is_first and the effect's state, and then poll()'s rows.
--
-- Each report is [outcome, key, scope, attempt, result or error, seconds until a retry or null], and the
-- outcome is the state that it asks for.
--
-- This runs as the caller, who needs the privilege on each function that it calls.
CREATE FUNCTION idemkey.exchange(reports jsonb, operation text DEFAULT NULL, max_count integer DEFAULT 0,
    thorough boolean DEFAULT true)
RETURNS TABLE (is_first boolean, state text, key text, scope text, request text, attempt integer, downstream_key text,
    lease_seconds float8)
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
DECLARE
    report pg_catalog.jsonb;
    its_key pg_catalog.text;
    its_scope pg_catalog.text;
    its_attempt integer;
BEGIN
--@ portable
    IF idemkey.is_distributed() AND max_count <> 0 THEN
        PERFORM idemkey.list_ahead(operation, max_count);
    END IF;
--@ end
    FOR i IN 0 .. pg_catalog.jsonb_array_length(reports) - 1 LOOP
        report := reports -> i;
        state := report ->> 0;
        its_key := report ->> 1;
        its_scope := report ->> 2;
        its_attempt := report -> 3;
        CASE state
        WHEN 'succeeded' THEN
            is_first := idemkey.succeed(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'failed' THEN
            is_first := idemkey.fail(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'unknown' THEN
            is_first := idemkey.abandon(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'retryable' THEN
            -- A delay of centuries must not overflow a timestamp.
            is_first := idemkey.fail(its_key, its_attempt, report -> 4, its_scope,
                CASE WHEN report ->> 5 IS NULL THEN idemkey.backoff(its_attempt)
                    ELSE pg_catalog.make_interval(secs => least((report ->> 5)::float8, 1e10)) END);
            state := (SELECT s.state FROM idemkey.status(its_key, its_scope) AS s);
        END CASE;
        RETURN NEXT;
    END LOOP;

    IF max_count <> 0 THEN
        RETURN QUERY SELECT NULL::boolean, p.state, p.key::pg_catalog.text, p.scope, p.request::pg_catalog.text, p.attempt,
            p.downstream_key::pg_catalog.text, (SELECT idemkey.lease_seconds(operation))
        FROM idemkey.poll(operation, max_count, thorough) AS p;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.exchange IS
    'internal: report on some attempts, and lease others';
