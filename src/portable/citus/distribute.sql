-- Citus: handing idemkey's tables and functions over to it.

CREATE FUNCTION idemkey.check_cluster() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    what text := 'distribute idemkey';
    guarded regclass := (SELECT min(tgrelid) FROM pg_trigger WHERE tgfoid = 'idemkey.guard'::regproc);
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
        PERFORM idemkey.refuse_distributed(what, 'This database does not have Citus.', 'Run CREATE EXTENSION citus.');
    ELSIF EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, 'idemkey.ledger'::regclass, 'e')) THEN
        PERFORM idemkey.refuse_distributed(what, 'It is installed as an extension.', 'Move to the edition that install.sql installs.');
    ELSIF NOT citus_is_coordinator() OR NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0) THEN
        PERFORM idemkey.refuse_distributed(what, 'This node is not the coordinator, or the coordinator is not in pg_dist_node.',
            'Run this on the coordinator, after citus_set_coordinator_host().');
    ELSIF NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = CURRENT_USER) THEN
        PERFORM idemkey.refuse_distributed(what, format('Its owner, role "%s", cannot log in.', CURRENT_USER),
            'Citus connects to the other nodes as that role.');
    ELSIF EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'idemkey.ledger'::regclass AND partmethod <> 'h') THEN
        PERFORM idemkey.refuse_distributed(what, 'Citus already keeps its ledger as one shard, as schema-based sharding does.',
            'Undo that with citus_schema_undistribute() or undistribute_table().');
    ELSIF idemkey.is_distributed() AND NOT idemkey.is_citus_table('idemkey.ledger') THEN
        PERFORM idemkey.refuse_distributed(what, 'Its functions expect distributed tables, and its tables are plain, as after a restore.',
            'Run install.sql first.');
    ELSIF guarded IS NOT NULL THEN
        PERFORM idemkey.refuse_distributed(what, format('Table %s is protected, and guards do not work on Citus.', guarded),
            'Call idemkey.unprotect() for each row of idemkey.protected_tables.');
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_cluster IS
    'internal: refuse to distribute idemkey where that cannot work';

CREATE FUNCTION idemkey.check_colocation(tenants regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    what text := format('co-locate idemkey with %s', coalesce('table ' || tenants::text, 'no table'));
    apart text := 'Pass null to distribute idemkey by itself.  Citus then uses two-phase commit for keyed writes.';
    spread record;
BEGIN
    SELECT p.*, atttypid, attcollation INTO spread
    FROM pg_dist_partition AS p LEFT JOIN pg_attribute ON attrelid = logicalrelid
        AND attname = CASE WHEN partkey IS NOT NULL THEN column_to_column_name(logicalrelid, partkey) END
    WHERE logicalrelid = tenants;

    IF spread.partmethod IS DISTINCT FROM 'h' THEN
        PERFORM idemkey.refuse_distributed(what, 'The table is not distributed by a column.',
            'Name a table that was given to create_distributed_table().  Schema-based sharding is not supported.');
    ELSIF spread.atttypid <> 'text'::regtype THEN
        PERFORM idemkey.refuse_distributed(what,
            format('Its distribution column is of type %s, and a scope is text.', spread.atttypid::regtype), apart);
    ELSIF spread.repmodel <> 's' THEN
        PERFORM idemkey.refuse_distributed(what, 'Its shards are replicated.', apart);
    ELSIF NOT (SELECT collisdeterministic FROM pg_collation WHERE oid = spread.attcollation) THEN
        PERFORM idemkey.refuse_distributed(what, 'The collation of its distribution column is not deterministic.', apart);
    ELSIF EXISTS (
        SELECT FROM pg_dist_partition WHERE logicalrelid = 'idemkey.ledger'::regclass AND colocationid <> spread.colocationid
    ) THEN
        PERFORM idemkey.refuse_distributed(what, 'idemkey is already distributed, and not beside that table.',
            'Pass null, or a table that is co-located with idemkey.ledger.');
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_colocation IS
    'internal: refuse a table beside which the ledger cannot be put';

-- Citus co-locates only columns of one collation.  A column cannot change while a view uses it, so for
-- that time each of our views selects nulls.  Dropping it would lose its privileges and its dependents.
CREATE FUNCTION idemkey.collate_scopes(tables regclass[], wanted regcollation) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    emptied text;
    restored text;
    altered regclass;
BEGIN
    SELECT string_agg(format('CREATE OR REPLACE VIEW %s AS SELECT %s;', oid::regclass, (
            SELECT string_agg(format('NULL::%s %s AS %I', format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(attcollation, 0)::regcollation, attname), ', ' ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = c.oid)), ' '),
        string_agg(format('CREATE OR REPLACE VIEW %s AS %s', oid::regclass, pg_get_viewdef(oid)), ' ')
    INTO emptied, restored
    FROM pg_class AS c WHERE oid IN ('idemkey.records'::regclass, 'idemkey.needs_attention'::regclass);

    EXECUTE emptied;
    FOREACH altered IN ARRAY tables LOOP
        EXECUTE format('ALTER TABLE %s ALTER scope TYPE text COLLATE %s', altered, wanted);
    END LOOP;
    EXECUTE restored;
END
$$;
COMMENT ON FUNCTION idemkey.collate_scopes IS
    'internal: change the collation of the column "scope"';

-- Citus creates an object's missing dependencies over a superuser's connection, which cannot see what this
-- transaction has created on the node.  So before anything else, we have it create our types, the roles that have
-- privileges, and whatever "body" names, as the dependencies of one function.  To replace a function
-- that was created in that way, in the same transaction, would deadlock.
CREATE FUNCTION idemkey.copy_dependencies(body text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    creation text := format('CREATE OR REPLACE FUNCTION idemkey.dependent(%s) RETURNS bigint RETURN %s', (
        SELECT string_agg(t.oid::regtype::text, ', ') FROM pg_type AS t LEFT JOIN pg_class AS c ON c.oid = typrelid
        WHERE typnamespace = 'idemkey'::regnamespace AND (typtype = 'd' OR relkind = 'c')
            OR t.oid = (SELECT atttypid FROM pg_attribute WHERE attrelid = 'idemkey.ledger'::regclass AND attname = 'key')), body);
BEGIN
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true);
    EXECUTE creation;
    EXECUTE 'GRANT EXECUTE ON FUNCTION idemkey.dependent TO ' || (
        SELECT coalesce(string_agg(DISTINCT idemkey.grantee_name(grantee), ', '), 'PUBLIC') FROM idemkey.list_members(), aclexplode(acl));
    PERFORM set_config('citus.enable_ddl_propagation', 'on', true);
    EXECUTE creation;
    DROP FUNCTION idemkey.dependent;
END
$$;
COMMENT ON FUNCTION idemkey.copy_dependencies IS
    'internal: create idemkey''s types and grantees on every node';

-- For the same reason, Citus gets each function only after all that the function depends on.
CREATE FUNCTION idemkey.copy_functions() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    commands text;
BEGIN
    LOOP
        WITH copied AS (SELECT classid, objid FROM pg_dist_object)
        SELECT string_agg(pg_get_functiondef(oid), ';') INTO commands FROM pg_proc AS f
        WHERE pronamespace = 'idemkey'::regnamespace AND (tableoid, oid) NOT IN (TABLE copied) AND NOT EXISTS (
            SELECT FROM pg_depend AS d
            LEFT JOIN pg_type AS t ON (t.tableoid, t.oid) = (refclassid, refobjid)
            LEFT JOIN pg_class AS c ON c.reltype IN (t.oid, t.typelem) OR (c.tableoid, c.oid) = (refclassid, refobjid)
            WHERE (d.classid, d.objid) = (f.tableoid, f.oid)
                AND (refclassid = f.tableoid AND (refclassid, refobjid) NOT IN (TABLE copied)
                    OR c.relkind IN ('r', 'v') AND (c.tableoid, c.oid) NOT IN (TABLE copied)));
        EXIT WHEN commands IS NULL;
        EXECUTE commands;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.copy_functions IS
    'internal: create on every node the functions whose dependencies are there';

-- The triggers on the settings would have to reach every node from a shard.  A shard of the ledger
-- that is being moved gets its rows by logical replication, and must not check their claims again.
CREATE FUNCTION idemkey.adapt_triggers() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    settings regclass;
BEGIN
    FOREACH settings IN ARRAY '{idemkey.policy, idemkey.revoked_prefixes, idemkey.namespace}'::regclass[] LOOP
        EXECUTE format('DROP TRIGGER IF EXISTS merge ON %s', settings);
        EXECUTE format('DROP TRIGGER IF EXISTS discard_plans ON %s', settings);
    END LOOP;
    ALTER TABLE idemkey.ledger ENABLE TRIGGER claim_is_completed;
END
$$;
COMMENT ON FUNCTION idemkey.adapt_triggers IS
    'internal: leave only the triggers that can work on shards';

CREATE FUNCTION idemkey.distribute_tables(tenants regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
DECLARE
    by_scope regclass[] := '{idemkey.ledger, idemkey.progress, idemkey.outbox, idemkey.audit}';
    copied regclass[] := '{idemkey.policy, idemkey.revoked_prefixes, idemkey.namespace, idemkey.written}';
    each regclass;
BEGIN
    PERFORM idemkey.check_default_privileges();
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true);
    PERFORM idemkey.collate_scopes(by_scope, coalesce((
        SELECT attcollation FROM pg_dist_partition JOIN pg_attribute ON attrelid = logicalrelid
        WHERE logicalrelid = tenants AND attname = column_to_column_name(tenants, partkey)), '"default"'::regcollation::oid));
    PERFORM idemkey.adapt_triggers();
    UPDATE idemkey.audit SET scope = '' WHERE scope IS NULL;
    PERFORM set_config('citus.enable_ddl_propagation', 'on', true);

    -- Citus has committed the types on the nodes, so another connection can close "caller" there.
    PERFORM idemkey.close_new_nodes(''), idemkey.copy_functions();
    FOREACH each IN ARRAY copied LOOP
        PERFORM create_reference_table(each);
    END LOOP;
    FOREACH each IN ARRAY by_scope LOOP
        PERFORM create_distributed_table(each, 'scope',
            colocate_with => CASE WHEN each = by_scope[1] THEN coalesce(tenants::text, 'none') ELSE by_scope[1]::text END);
    END LOOP;
    PERFORM truncate_local_data_after_distributing_table(emptied) FROM unnest(by_scope || copied) AS emptied;
END
$$;
COMMENT ON FUNCTION idemkey.distribute_tables IS
    'internal: hand idemkey''s tables over to Citus';

-- A half is a SECURITY DEFINER function that takes the caller and one scope.  This can be repeated, and so can
-- follow an upgrade, which puts back the functions, views and triggers of a single server.
CREATE FUNCTION idemkey.distribute_functions() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
BEGIN
    PERFORM idemkey.adapt_triggers(), idemkey.copy_functions();
    CREATE OR REPLACE FUNCTION idemkey.is_distributed() RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE RETURN true;
    IF NOT EXISTS (SELECT FROM pg_constraint WHERE (contypid, conname) = ('idemkey.caller'::regtype, 'node_is_closed')) THEN
        ALTER DOMAIN idemkey.caller ADD CONSTRAINT node_is_closed CHECK (idemkey.has_closed_node());
    END IF;

    PERFORM idemkey.route(p) FROM pg_proc AS p
    WHERE pronamespace = 'idemkey'::regnamespace AND prosecdef AND proname !~ '_here$'
        AND proargtypes[0] = 'idemkey.caller'::regtype AND 'scope' = ANY (proargnames[1 : pronargs]);
    PERFORM idemkey.delegate(oid) FROM pg_proc
    WHERE pronamespace = 'idemkey'::regnamespace AND 'idemkey.place'::regtype = ANY (proargtypes);
    EXECUTE format('CREATE OR REPLACE FUNCTION idemkey.take_as(%s) RETURNS %s LANGUAGE sql SET search_path = pg_catalog, pg_temp AS %L',
        pg_get_function_arguments('idemkey.take_as'::regproc), pg_get_function_result('idemkey.take_as'::regproc),
        'SELECT idemkey.take_across($1, $2, $3, $4, $5, $6)');

    PERFORM idemkey.adapt_views();
    EXECUTE idemkey.missing_privileges();
END
$$;
COMMENT ON FUNCTION idemkey.distribute_functions IS
    'internal: put idemkey''s functions and views on every node, in the form that Citus needs';

CREATE FUNCTION idemkey.set_locally(settings jsonb) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_values jsonb := (SELECT jsonb_object_agg(name, current_setting(name)) FROM jsonb_object_keys(settings) AS name);
BEGIN
    PERFORM set_config(key, value, true) FROM jsonb_each_text(settings);
    RETURN old_values;
END
$$;
COMMENT ON FUNCTION idemkey.set_locally IS
    'internal: change some settings until this transaction ends, and return their old values';

CREATE FUNCTION idemkey.distribute_as_owner(tenants regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    old_settings jsonb;
BEGIN
    PERFORM idemkey.lock_privileges(), idemkey.check_cluster();
    PERFORM idemkey.check_colocation(tenants) WHERE tenants IS NOT NULL;

    -- The rest of the transaction must keep to one connection for each node, so that setting stays.
    PERFORM set_config('citus.multi_shard_modify_mode', 'sequential', true);
    old_settings := idemkey.set_locally('{"citus.enable_ddl_propagation": "on", "citus.create_object_propagation": "immediate",
        "citus.enable_unsafe_triggers": "on", "citus.shard_replication_factor": "1"}');

    -- close_new_nodes() needs the operator's function, and rely() names the sequence.
    PERFORM idemkey.copy_dependencies($body$ idemkey.unnamed(currval('idemkey.reliance')) $body$);
    IF NOT idemkey.is_citus_table('idemkey.ledger') THEN
        PERFORM idemkey.distribute_tables(tenants);
    END IF;
    PERFORM idemkey.distribute_functions(), idemkey.set_locally(old_settings);
END
$$;
COMMENT ON FUNCTION idemkey.distribute_as_owner IS
    'internal: distribute(), once the current role is the ledger''s owner';
