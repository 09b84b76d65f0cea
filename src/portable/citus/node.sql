-- Citus: whether idemkey is distributed, and what it needs of other nodes.  README.md has the design.

-- distribute() replaces this function.  The planner inlines it, and drops the branches that it rules out.
CREATE FUNCTION idemkey.is_distributed() RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE RETURN false;
COMMENT ON FUNCTION idemkey.is_distributed IS
    'internal: whether distribute() has been called';

CREATE FUNCTION idemkey.refuse_distributed(what text, detail text, hint text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot %', what USING ERRCODE = 'feature_not_supported', DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_distributed IS
    'internal: raise the error for something that cannot work on Citus';

CREATE FUNCTION idemkey.is_citus_table(target regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = target);
END
$$;
COMMENT ON FUNCTION idemkey.is_citus_table IS
    'internal: whether Citus manages a table';

-- A node is known by its group, which is 0 for the coordinator.  The query cannot see this transaction's work.
CREATE FUNCTION idemkey.query_node(node integer, query text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer record;
BEGIN
    SELECT success, result INTO answer
    FROM pg_dist_node, master_run_on_worker(ARRAY[nodename], ARRAY[nodeport], ARRAY[query], false)
    WHERE groupid = node AND noderole = 'primary';
    IF answer.success IS NOT TRUE THEN
        RAISE 'query failed on node group %: %', node, coalesce(answer.result, 'it has no primary')
            USING ERRCODE = 'connection_failure';
    END IF;

    -- Citus takes in other sessions' changes to the catalogs when it looks up a shard.
    PERFORM get_shard_id_for_distribution_column('idemkey.ledger', ''::text) WHERE idemkey.is_distributed();
    RETURN answer.result;
END
$$;
COMMENT ON FUNCTION idemkey.query_node IS
    'internal: run a query on a node, over a new connection, and return its one value';

-- The commands may wait for this very transaction, and no deadlock detector would see that.
CREATE FUNCTION idemkey.run_on_node(node integer, commands text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.query_node(node, format('DO %L', format('BEGIN SET LOCAL lock_timeout = 5000; %s END', commands)));
END
$$;
COMMENT ON FUNCTION idemkey.run_on_node IS
    'internal: run PL/pgSQL on a node, in a transaction of its own';

-- A call on a shard's node must not write a reference table, since Citus would not commit that node's own
-- connections to the others.  So these two have the coordinator do it.
CREATE FUNCTION idemkey.note_write_apart() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.run_on_node(0, $do$ INSERT INTO idemkey.written VALUES ('idemkey.ledger'::regclass); $do$);
EXCEPTION WHEN connection_failure THEN
    NULL; -- Until another session succeeds, purge at worst takes the ledger for a restored one, and waits.
END
$$;
COMMENT ON FUNCTION idemkey.note_write_apart IS
    'internal: note_write(), once idemkey is distributed';

-- The update makes each node find its own OID for the table again.
CREATE FUNCTION idemkey.follow_renames_apart(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.run_on_node(0, format(
        'PERFORM idemkey.follow_renames(%1$L); UPDATE idemkey.policy SET operation = operation WHERE operation = %1$L;', name));
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'could not serialize access to the policy of %, which has just changed', name USING ERRCODE = 'serialization_failure';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.follow_renames_apart IS
    'internal: follow_renames() for a keyed insert, once idemkey is distributed';

-- Each node runs restore_sign() for the sessions and subscriptions that only it can see.
CREATE FUNCTION idemkey.restore_sign_elsewhere() RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT idemkey.is_distributed() OR starts_with(current_setting('application_name'), 'citus_run_command') THEN
        RETURN '';
    END IF;
    RETURN coalesce((
        SELECT max(idemkey.query_node(groupid, 'SELECT idemkey.restore_sign()')) FROM pg_dist_node
        WHERE groupid <> idemkey.this_node() AND noderole = 'primary' AND isactive), '');
END
$$;
COMMENT ON FUNCTION idemkey.restore_sign_elsewhere IS
    'internal: why a restore seems to be under way on another node, or an empty string';
