-- Citus: the views.  Citus reads a view's tables as the role that selects from it, and not as its owner.

CREATE FUNCTION idemkey.health_as(caller idemkey.caller, OUT ledger_bytes bigint, OUT records bigint,
    OUT overdue_for_purge bigint, OUT purge_paused text, OUT unsettled bigint, OUT needs_attention bigint,
    OUT oldest_attention interval, OUT namespace text)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    percent real;
BEGIN
    IF has_table_privilege(caller, 'idemkey.health', 'SELECT') IS NOT TRUE THEN
        RAISE 'permission denied for view health' USING ERRCODE = 'insufficient_privilege';
    END IF;
    ledger_bytes := citus_total_relation_size('idemkey.ledger');
    percent := least(100, 100 * 8e6 / greatest(citus_relation_size('idemkey.ledger'), 1));
    SELECT count(*) * 100 / percent, count(*) FILTER (WHERE expires_at < now() - interval '1 hour') * 100 / percent
    INTO records, overdue_for_purge FROM idemkey.ledger TABLESAMPLE SYSTEM (percent);
    purge_paused := nullif(idemkey.restore_sign(), '');
    SELECT count(*) INTO unsettled FROM idemkey.progress WHERE deadline < 'infinity';
    SELECT count(*), max(age) INTO needs_attention, oldest_attention FROM idemkey.needs_attention;
    namespace := coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '');
END
$$;
COMMENT ON FUNCTION idemkey.health_as IS
    'internal: the view health, once idemkey is distributed';

-- The table has nothing that the view does not show.
CREATE FUNCTION idemkey.open_policy_table() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE coalesce((
        SELECT string_agg(format('GRANT SELECT ON idemkey.policy TO %s;', idemkey.grantee_name(grantee)), ' ')
        FROM pg_class, aclexplode(relacl) WHERE oid = 'idemkey.policies'::regclass AND privilege_type = 'SELECT'), '');
END
$$;
COMMENT ON FUNCTION idemkey.open_policy_table IS
    'internal: let the readers of the view policies read its table';

CREATE FUNCTION idemkey.adapt_views() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    view regclass;
BEGIN
    -- As its other form does, the view names a table, so that Citus does not copy it during a restore.
    CREATE OR REPLACE VIEW idemkey.health AS SELECT * FROM idemkey.health_as(CURRENT_USER) WHERE 'idemkey.policy'::regclass IS NOT NULL;

    -- The ledger has another OID on each node, so we go by the coordinator's.
    EXECUTE format('CREATE OR REPLACE VIEW idemkey.first_write AS SELECT FROM idemkey.written WHERE ledger = %L',
        'idemkey.ledger'::regclass::oid);

    -- The view "records" calls this on the shards, where it reads the node's own copy of the policies.
    ALTER FUNCTION idemkey.closed_for SET citus.allow_nested_distributed_execution = on;

    FOR view IN
        SELECT oid FROM pg_class AS c WHERE relnamespace = 'idemkey'::regnamespace AND relkind = 'v'
            AND NOT EXISTS (SELECT FROM pg_dist_object WHERE (classid, objid) = (c.tableoid, c.oid))
    LOOP
        EXECUTE format('CREATE OR REPLACE VIEW %s AS %s', view, pg_get_viewdef(view));
    END LOOP;
    PERFORM idemkey.open_policy_table();
END
$$;
COMMENT ON FUNCTION idemkey.adapt_views IS
    'internal: put the views on every node, in the form that Citus needs';
