-- Facts about the database that let a call skip a query.
--
-- Each function named may_have_* is declared immutable, so that the planner replaces a call by its result.
-- It then costs nothing until the caller is planned again.  That is sound only because the server discards
-- the caller's plan whenever the fact may have changed, and each function says why it does.

CREATE FUNCTION idemkey.has_pages(relation regclass) RETURNS boolean
    LANGUAGE sql
    RETURN pg_relation_size(relation, 'main') <> 0;
COMMENT ON FUNCTION idemkey.has_pages IS
    'internal: false if a table is empty, whatever the snapshot';

-- This is for our three tables of settings, and a PL/pgSQL function must call it directly, with a constant.  The plan
-- then depends on this function, which discard_plans() alters.  It also depends on the table, which changes when a
-- restore disables and enables that trigger, and when distribute() moves its rows to a shard.
CREATE FUNCTION idemkey.may_have_rows(settings regclass) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.is_distributed() OR idemkey.has_pages(settings);
END
$$;
COMMENT ON FUNCTION idemkey.may_have_rows IS
    'internal: false if a table of settings is empty';

CREATE FUNCTION idemkey.discard_plans() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    has_row boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (SELECT FROM %s)', TG_RELID::regclass) INTO has_row;
    IF NOT has_row THEN
        -- Two transactions cannot alter a function at once.
        LOCK TABLE idemkey.written IN SHARE UPDATE EXCLUSIVE MODE;
        ALTER FUNCTION idemkey.may_have_rows IMMUTABLE;
    END IF;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION idemkey.discard_plans IS
    'internal: have every session ask may_have_rows() again, when a table of settings gets its first row';

FOR member IN SELECT unnest('{idemkey.policy, idemkey.revoked_prefixes, idemkey.namespace}'::regclass[]) AS settings LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER discard_plans BEFORE INSERT ON %s
        FOR EACH ROW EXECUTE FUNCTION idemkey.discard_plans()', member.settings);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER discard_plans', member.settings);
    EXECUTE format('COMMENT ON TRIGGER discard_plans ON %s IS %L', member.settings, 'internal: keeps may_have_rows() true');
END LOOP;

-- In the middle of a transaction, a session hears of other sessions' changes only when it takes a lock that it
-- does not hold.  This function of the server's takes one and lets it go, and does little else.
CREATE FUNCTION idemkey.refresh_plans() RETURNS integer
    LANGUAGE sql
    RETURN pg_relation_is_updatable('pg_catalog.pg_am', false);
COMMENT ON FUNCTION idemkey.refresh_plans IS
    'internal: discard the plans that other sessions have made stale';

-- The server discards every plan when a schema is created, and Citus creates schemas.
CREATE FUNCTION idemkey.may_have_citus() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN to_regclass('pg_dist_shard') IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idemkey.may_have_citus IS
    'internal: false if the database does not have Citus';

-- The server discards every plan when a foreign server is created.
CREATE FUNCTION idemkey.may_have_remote_tables() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.has_pages('pg_foreign_server') OR idemkey.may_have_citus();
END
$$;
COMMENT ON FUNCTION idemkey.may_have_remote_tables IS
    'internal: false if the database has neither a foreign server nor Citus';

-- A volatile function takes a new snapshot under READ COMMITTED.  At another level it could miss a row.
CREATE FUNCTION idemkey.may_find_row(query text) RETURNS boolean
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    has_row boolean;
BEGIN
    EXECUTE format('SELECT EXISTS (%s)', query) INTO has_row;
    RETURN has_row OR current_setting('transaction_isolation') <> 'read committed';
END
$$;
COMMENT ON FUNCTION idemkey.may_find_row IS
    'internal: false if a query finds no row among all that are committed';

-- The server discards every plan when a schema is created.  Those of the application have OIDs from 16384 on.
CREATE FUNCTION idemkey.may_have_tenant_schemas() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.may_find_row(
        $q$SELECT FROM pg_namespace WHERE oid >= 16384 AND nspname <> 'idemkey' AND NOT starts_with(nspname, 'pg_') OFFSET 1$q$);
END
$$;
COMMENT ON FUNCTION idemkey.may_have_tenant_schemas IS
    'internal: false if the application has made fewer than two schemas';

-- The server discards every plan when an operator is created.  A function in C has a probin.
CREATE FUNCTION idemkey.may_have_own_operators() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.may_find_row($q$SELECT FROM pg_operator AS o JOIN pg_proc AS p ON p.oid = oprcode
        WHERE o.oid >= 16384 AND probin IS NULL AND oprnamespace <> 'idemkey'::regnamespace$q$);
END
$$;
COMMENT ON FUNCTION idemkey.may_have_own_operators IS
    'internal: false if every operator is built in, written in C, or ours';
