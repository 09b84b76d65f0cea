-- Citus: take() and poll(), which serve every scope.  We list the due effects of all shards, and then
-- lease each on its own node.

-- Return the oldest due effects that come after a given one, as {"due": [...], "met_untrusted": ...}.
CREATE FUNCTION idemkey.list_due(role name, operation text, only_scope text, wanted integer, after jsonb) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    policy idemkey.policy := idemkey.policy_for(operation);
    now timestamptz := clock_timestamp();
    last_due timestamptz := coalesce(after ->> 'due_at', '-infinity');
    last_key text := coalesce(after ->> 'key', '');
    last_scope text := coalesce(after ->> 'scope', '');
    each_writer text;
    doubtful boolean;
    entry record;
    record idemkey.ledger;
    due jsonb[] := '{}';
    met_untrusted boolean := false;
BEGIN
    FOREACH each_writer IN ARRAY idemkey.list_writers(operation, NULL) LOOP
        record := NULL;
        FOREACH doubtful IN ARRAY CASE policy.on_lapse WHEN 'retry' THEN '{f, t}'::boolean[] ELSE '{f}' END LOOP
            FOR entry IN
                SELECT due_at, key, scope FROM idemkey.outbox AS o
                WHERE (o.operation, writer, in_doubt) = ($2, each_writer, doubtful)
                    AND due_at BETWEEN last_due AND now AND only_scope IN ('', scope)
                    AND (due_at, key, scope COLLATE "C") > (last_due, last_key, last_scope)
                ORDER BY due_at, key, scope COLLATE "C" LIMIT wanted
            LOOP
                -- A role may take all of a writer's effects or none.
                IF record.state IS NULL THEN
                    SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = entry.key AND l.scope = entry.scope;
                    CONTINUE WHEN NOT FOUND;
                END IF;
                IF record.role <> role AND NOT idemkey.may_take(role, record) THEN
                    met_untrusted := true;
                    EXIT;
                END IF;
                due := due || to_jsonb(entry);
            END LOOP;
        END LOOP;
    END LOOP;
    RETURN jsonb_build_object('met_untrusted', met_untrusted, 'due', ARRAY(
        SELECT e FROM unnest(due) AS e
        ORDER BY (e ->> 'due_at')::timestamptz, e ->> 'key' COLLATE "C", e ->> 'scope' COLLATE "C" LIMIT wanted));
END
$$;
COMMENT ON FUNCTION idemkey.list_due IS
    'internal: the oldest effects on any shard that are due, and that a role may take';

-- Once the caller has written to a shard, Citus lets no other role read it in that transaction.
CREATE FUNCTION idemkey.list_due_as(caller idemkey.caller, operation text, wanted integer, after jsonb) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.take');
BEGIN
    operation := idemkey.operation_name(operation);
    IF (get_current_transaction_id()).transaction_number = 0 THEN
        RETURN idemkey.list_due(role, operation, idemkey.scope_of(NULL), wanted, after);
    END IF;
    RETURN idemkey.query_node(idemkey.this_node(),
        format('SELECT idemkey.list_due(%L, %L, %L, %L, %L)', role, operation, idemkey.scope_of(NULL), wanted, after));
END
$$;
COMMENT ON FUNCTION idemkey.list_due_as IS
    'internal: list_due(), with the privileges of the ledger''s owner';

-- Other workers may be leasing the oldest effects, so we list some to spare.
CREATE FUNCTION idemkey.list_length(max_count integer) RETURNS integer
    LANGUAGE sql IMMUTABLE RETURN least(greatest(max_count, 0), 10000) + 200;
COMMENT ON FUNCTION idemkey.list_length IS
    'internal: how many due effects to list at a time';

-- exchange() calls this before its reports, after which listing would need a new connection.  Any role
-- can set the setting, which only says what effects to try.
CREATE FUNCTION idemkey.list_ahead(operation text, max_count integer) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    RETURN set_config('idemkey_state.due',
        idemkey.list_due_as(CURRENT_USER, operation, idemkey.list_length(max_count), NULL)::text, true);
COMMENT ON FUNCTION idemkey.list_ahead IS
    'internal: list the due effects for the next take_across()';

CREATE FUNCTION idemkey.take_one_as(caller idemkey.caller, operation text, key idemkey.idemkey, scope text, lease interval)
RETURNS idemkey.taken
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.take');
BEGIN
    PERFORM idemkey.check_take(1, lease);
    operation := idemkey.operation_name(operation);
    RETURN idemkey.take_one(role, operation, idemkey.policy_for(operation), key, scope, lease);
END
$$;
COMMENT ON FUNCTION idemkey.take_one_as IS
    'internal: take_one(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.take_across(caller idemkey.caller, operation text, max_count integer, lease interval,
    in_transaction boolean, thorough boolean) RETURNS idemkey.taken[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    length integer := idemkey.list_length(max_count);
    listed jsonb := nullif(current_setting('idemkey_state.due', true), '');
    met_untrusted boolean := false;
    due jsonb;
    taken idemkey.taken;
    effects idemkey.taken[] := '{}';
BEGIN
    PERFORM idemkey.check_take(max_count, lease), set_config('idemkey_state.due', '', true);
    PERFORM idemkey.check_autocommit('take') WHERE in_transaction IS NOT TRUE;
    listed := coalesce(listed, idemkey.list_due_as(caller, operation, length, NULL));
    LOOP
        met_untrusted := met_untrusted OR (listed -> 'met_untrusted')::boolean;
        FOR due IN SELECT jsonb_array_elements(listed -> 'due') LOOP
            taken := idemkey.take_one_as(caller, operation, due ->> 'key', due ->> 'scope', lease);
            CONTINUE WHEN taken.state IS NULL;
            effects := effects || taken;
            max_count := max_count - (taken.request IS NOT NULL)::integer;
            EXIT WHEN max_count = 0;
        END LOOP;
        EXIT WHEN max_count = 0 OR jsonb_array_length(listed -> 'due') < length;
        listed := idemkey.list_due_as(caller, operation, length, listed -> 'due' -> -1);
    END LOOP;
    PERFORM idemkey.warn_of_untrusted(idemkey.operation_name(operation)) WHERE met_untrusted AND thorough;
    RETURN effects;
END
$$;
COMMENT ON FUNCTION idemkey.take_across IS
    'internal: take() and poll(), once idemkey is distributed';
