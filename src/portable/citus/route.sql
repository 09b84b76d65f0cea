-- Citus: running the SECURITY DEFINER half of a call on the node that has its scope.

-- Citus routes a call by an argument of this type.  On arrival the argument is a cast and not a constant, so
-- Citus does not hold each query of the call to that very constant, which one of another collation would fail.
IF to_regtype('idemkey.place') IS NULL THEN
    CREATE DOMAIN idemkey.place AS text NOT NULL;
END IF;
COMMENT ON DOMAIN idemkey.place IS
    'internal: a scope, as the argument by which Citus routes a call';

CREATE FUNCTION idemkey.lock_shard(scope text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    share_lock CONSTANT integer := 5;
    shard bigint;
BEGIN
    -- The shard may have been split while we waited.
    WHILE shard IS DISTINCT FROM get_shard_id_for_distribution_column('idemkey.ledger', scope) LOOP
        shard := get_shard_id_for_distribution_column('idemkey.ledger', scope);
        PERFORM lock_shard_metadata(share_lock, ARRAY[shard]);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.lock_shard IS
    'internal: keep a scope''s shard on its node until this transaction ends, as a write to it would';

-- A move locks the shard on every node.  If it has the lock here, it is about to wait for ours on the node that
-- sent the call.  Citus would end that deadlock by cancelling the move.
CREATE FUNCTION idemkey.lock_shard_nowait(scope text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms'
AS $$
BEGIN
    PERFORM idemkey.lock_shard(scope);
EXCEPTION WHEN lock_not_available THEN
    RAISE 'could not serialize access to scope "%", whose shard is being moved', scope
        USING ERRCODE = 'serialization_failure', HINT = 'Retry the transaction.';
END
$$;
COMMENT ON FUNCTION idemkey.lock_shard_nowait IS
    'internal: as lock_shard(), but give way to a move';

CREATE FUNCTION idemkey.has_shard(scope text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shard bigint := get_shard_id_for_distribution_column('idemkey.ledger', scope);
BEGIN
    RETURN EXISTS (SELECT FROM pg_dist_placement JOIN pg_dist_local_group USING (groupid) WHERE shardid = shard);
END
$$;
COMMENT ON FUNCTION idemkey.has_shard IS
    'internal: whether this node has a scope''s shard, as the current snapshot sees it';

CREATE FUNCTION idemkey.this_node(place idemkey.place DEFAULT '') RETURNS integer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT groupid FROM pg_dist_local_group);
END
$$;
COMMENT ON FUNCTION idemkey.this_node IS
    'internal: the number of this node; if it is called in FROM, Citus runs it on the node of the scope';

-- Under two-phase commit, the decision to commit is in this node's WAL.  If a crash lost it, Citus would
-- roll back on one node what another had committed.  So the commit must not be asynchronous.
CREATE FUNCTION idemkey.depart(scope text, writes boolean) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    node integer;
BEGIN
    IF NOT current_setting('citus.function_opens_transaction_block')::boolean THEN
        PERFORM idemkey.refuse_distributed('make a keyed call while citus.function_opens_transaction_block is off',
            'Each statement of a function would commit by itself.', 'Turn it on.');
    END IF;
    PERFORM idemkey.lock_shard(scope);
    IF writes THEN
        PERFORM idemkey.check_at_commit(), idemkey.commit_durably();
    END IF;

    IF idemkey.has_shard(scope) THEN
        -- The shard may have moved since the transaction took its snapshot.
        IF current_setting('transaction_isolation') <> 'read committed' THEN
            EXECUTE 'SELECT * FROM idemkey.this_node($1)' INTO node USING scope::idemkey.place;
        END IF;
        IF (node <> idemkey.this_node()) IS NOT TRUE THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN (
        SELECT jsonb_object_agg(name, coalesce(current_setting(name, true), ''))
        FROM unnest('{idemkey.scope, idemkey.nowait, idemkey.max_size, idemkey.namespace, lock_timeout, synchronous_commit}'::text[])
            AS name);
END
$$;
COMMENT ON FUNCTION idemkey.depart IS
    'internal: prepare for a call in a scope; return the settings to send with it, or null if its shard is here';

-- Citus runs a function where it was called if it cannot send it on, as in a function that it has sent already.
CREATE FUNCTION idemkey.arrive(scope text, settings jsonb, writes boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    levels text[] := '{off, local, remote_write, on, remote_apply}';
BEGIN
    -- A move may have committed on the node that sent the call, and not yet here.
    PERFORM idemkey.lock_shard_nowait(scope) WHERE writes OR NOT idemkey.has_shard(scope);
    IF NOT idemkey.has_shard(scope) THEN
        IF current_setting('transaction_isolation') <> 'read committed' THEN
            RAISE 'could not serialize access to scope "%", whose shard is on another node', scope
                USING ERRCODE = 'serialization_failure';
        END IF;
        PERFORM idemkey.refuse_distributed(format('reach the shard of scope "%s" from here', scope),
            'Citus did not send the call to the node that has it.',
            'In a trigger on a shard, or a function that Citus has delegated, use the scope of that tenant.');
    END IF;
    PERFORM set_config(key, value, true) FROM jsonb_each_text(settings)
    WHERE key <> 'synchronous_commit' OR array_position(levels, value) > array_position(levels, current_setting(key));
    PERFORM set_config('citus.allow_nested_distributed_execution', 'on', true);
END
$$;
COMMENT ON FUNCTION idemkey.arrive IS
    'internal: check that a call has reached its shard, and give it the settings of its session';

CREATE FUNCTION idemkey.name_tables(needs idemkey.needs) RETURNS jsonb
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT to_jsonb($1) || jsonb_build_object('tables', ARRAY(
        SELECT (SELECT jsonb_build_array(relnamespace::regnamespace::text, relname) FROM pg_class WHERE oid = named)
        FROM unnest($1.tables) AS named))
$$;
COMMENT ON FUNCTION idemkey.name_tables IS
    'internal: what a call needs, with names in place of this node''s OIDs';

CREATE FUNCTION idemkey.find_tables(needs jsonb) RETURNS idemkey.needs
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_populate_record(NULL::idemkey.needs, $1 || jsonb_build_object('tables', ARRAY(
        SELECT (SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace(named ->> 0) AND relname = (named ->> 1)::name)
        FROM jsonb_array_elements($1 -> 'tables') AS named)))
$$;
COMMENT ON FUNCTION idemkey.find_tables IS
    'internal: undo name_tables(); a table that this node lacks becomes null';

-- create_distributed_function() repeats the function's grants on each node, and leaves propagation on there.
-- The node would then wait for the superuser's connection of copy_dependencies(), and deadlock.
CREATE FUNCTION idemkey.delegate(function regprocedure) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_value text := current_setting('citus.propagate_set_commands');
BEGIN
    EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', function);
    PERFORM set_config('citus.propagate_set_commands', 'local', true);
    SET LOCAL citus.enable_ddl_propagation = off;
    PERFORM create_distributed_function(function, 'place', 'idemkey.ledger', force_delegation => true);
    SET LOCAL citus.enable_ddl_propagation = on;
    PERFORM set_config('citus.propagate_set_commands', old_value, true);
END
$$;
COMMENT ON FUNCTION idemkey.delegate IS
    'internal: have Citus run a function on the node of its argument "place"';

-- Rename a half to NAME_here, and put two functions that run as the caller in front of it:
--
-- - NAME has the arguments of the half.  It is in SQL, since Citus makes a call part of the transaction
--   only if it is made under another query.
-- - NAME_at calls NAME_here if the shard is here.  If not, it calls itself in a form that Citus delegates.
CREATE FUNCTION idemkey.route(half pg_proc) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    writes boolean := half.provolatile = 'v';
    inputs record;
    outputs text := CASE WHEN half.prorettype <> 'record'::regtype THEN 'SETOF ' || half.prorettype::regtype ELSE (
        SELECT format('TABLE (%s)', string_agg(format('%I %s', name, type::regtype), ', '))
        FROM unnest(half.proargnames, half.proallargtypes, half.proargmodes) AS a (name, type, mode)
        WHERE mode IN ('o', 't')) END;
BEGIN
    SELECT string_agg(coalesce(sent_type, type::regtype::text), ', ' ORDER BY n) AS types,
        string_agg('$' || n, ', ' ORDER BY n) AS numbers,
        string_agg(format(coalesce(sent, '%s'), '$' || n, replace(half.proname, '_as', '')), ', ' ORDER BY n) AS sent,
        string_agg(format(coalesce(received, '%s'), '$' || n), ', ' ORDER BY n) AS received, count(*)
    INTO inputs
    FROM unnest(half.proargtypes::oid[], half.proargnames[1 : half.pronargs]) WITH ORDINALITY AS a (type, name, n)
    LEFT JOIN (VALUES
        ('needs', 'jsonb', 'idemkey.name_tables(%s)', 'idemkey.find_tables(%s)'),
        ('in_transaction', NULL, 'CASE WHEN %s THEN true ELSE idemkey.check_autocommit(%L) IS NOT NULL END', NULL)
    ) AS special (name, sent_type, sent, received) USING (name);

    EXECUTE format('DROP FUNCTION IF EXISTS idemkey.%1$s_here, idemkey.%1$s_at', half.proname);
    EXECUTE format('ALTER FUNCTION %s RENAME TO %s_here', half.oid::regprocedure, half.proname);
    EXECUTE format($at$
        CREATE FUNCTION idemkey.%1$s_at(%2$s, place idemkey.place, settings jsonb, was_sent boolean) RETURNS %3$s
            LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_local_execution = on
        AS $body$
        BEGIN
            IF was_sent THEN
                PERFORM idemkey.arrive(place, settings, %8$L);
                RETURN QUERY SELECT * FROM idemkey.%1$s_here(%5$s);
                PERFORM set_config('citus.allow_nested_distributed_execution', 'off', true);
            ELSIF settings IS NULL THEN
                RETURN QUERY SELECT * FROM idemkey.%1$s_here(%5$s);
            ELSE
                RETURN QUERY EXECUTE 'SELECT * FROM idemkey.%1$s_at(%4$s, $%6$s, $%7$s, true)' USING %4$s, place, settings;
            END IF;
        END $body$ $at$,
        half.proname, inputs.types, outputs, inputs.numbers, inputs.received, inputs.count + 1, inputs.count + 2, writes);
    EXECUTE format($name$
        CREATE FUNCTION idemkey.%1$s(%2$s) RETURNS %3$s
            LANGUAGE sql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' SET IntervalStyle = 'postgres'
        AS $body$
            SELECT * FROM idemkey.%1$s_at(%4$s, idemkey.scope_of(scope), idemkey.depart(idemkey.scope_of(scope), %5$L), false)
        $body$ $name$,
        half.proname, pg_get_function_arguments(half.oid), pg_get_function_result(half.oid), inputs.sent, writes);
    EXECUTE format('GRANT EXECUTE ON FUNCTION idemkey.%s TO PUBLIC', half.proname);
END
$$;
COMMENT ON FUNCTION idemkey.route IS
    'internal: make a SECURITY DEFINER half run on the node of its scope';

CREATE FUNCTION idemkey.drop_routes() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
BEGIN
    ALTER DOMAIN idemkey.caller DROP CONSTRAINT IF EXISTS node_is_closed;
    EXECUTE coalesce((
        SELECT string_agg(format('DROP FUNCTION idemkey.%I, idemkey.%I;', proname, regexp_replace(proname, '_here$', '_at')), ' ')
        FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace AND prosecdef AND proname ~ '_here$'), '');
END
$$;
COMMENT ON FUNCTION idemkey.drop_routes IS
    'internal: remove what distribute() made, once the install script has put the halves back';
