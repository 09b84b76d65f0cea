-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Its result has more columns now.
DROP FUNCTION idemkey.list_statements;

-- One ALTER EXTENSION may run several scripts, and to list_members() all of their members are new.
SELECT set_config('idemkey_install.old_members', ARRAY(SELECT object FROM idemkey.list_members())::text, true);

ALTER TABLE idemkey.ledger ADD schemas text COLLATE "C";
ALTER TABLE idemkey.progress ADD first_attempt_at timestamptz;
ALTER TABLE idemkey.policy ADD retry_for interval;
ALTER TABLE idemkey.outbox ADD writer text COLLATE "C";
DROP INDEX idemkey.outbox_due;

CREATE OR REPLACE FUNCTION idemkey.outbox_writer(role text, shared_with text, in_shared_role boolean) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN quote_ident(role) || CASE WHEN coalesce(shared_with, '') = '' THEN ''
        ELSE CASE WHEN in_shared_role THEN ' in ' ELSE ' not in ' END || quote_ident(shared_with) END;
COMMENT ON FUNCTION idemkey.outbox_writer IS
    'internal: all that decides which roles may take an effect';

UPDATE idemkey.outbox AS o SET writer = coalesce((
    SELECT idemkey.outbox_writer(role, shared_with, in_shared_role) FROM idemkey.ledger AS l
    WHERE l.scope = o.scope AND l.key OPERATOR(@extschema@.=) o.key), '');
ALTER TABLE idemkey.outbox ALTER writer SET DEFAULT '', ALTER writer SET NOT NULL;
CREATE INDEX outbox_due ON idemkey.outbox (operation, writer, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';

CREATE OR REPLACE VIEW idemkey.policies AS
    SELECT listed.operation,
        coalesce(own.retention, base.retention, '24 hours') AS retention,
        coalesce(own.tombstone, base.tombstone, '7 days') AS tombstone,
        nullif(coalesce(own.key_prefixes, base.key_prefixes), '{}') AS key_prefixes,
        coalesce(own.require_scope, base.require_scope, false) AS require_scope,
        nullif(coalesce(own.shared_with, base.shared_with), '') AS shared_with,
        coalesce(own.on_busy, base.on_busy, 'wait') AS on_busy,
        coalesce(own.lease, base.lease, '60 seconds') AS lease,
        coalesce(own.max_attempts, base.max_attempts, 1000) AS max_attempts,
        coalesce(own.on_lapse, base.on_lapse, 'reconcile') AS on_lapse,
        nullif(coalesce(own.owner, base.owner), '') AS owner,
        coalesce(own.frozen, base.frozen, false) AS frozen,
        coalesce(own.retry_for, base.retry_for, '23 hours') AS retry_for
    FROM (SELECT operation FROM idemkey.policy UNION SELECT '*') AS listed
    LEFT JOIN idemkey.policy AS own ON own.operation = listed.operation
    LEFT JOIN idemkey.policy AS base ON base.operation = '*';
COMMENT ON VIEW idemkey.policies IS
    'the settings in force for each operation that has any, and for all others as *';

-- A frozen policy inherits nothing.
UPDATE idemkey.policy SET retry_for = (SELECT retry_for FROM idemkey.policies WHERE operation = '*') WHERE frozen;

-- It has another argument now.  The old one is dropped at the end, once its privileges are copied.
ALTER FUNCTION idemkey.set_policy RENAME TO old_set_policy;
SELECT set_config('idemkey_install.old_members', (current_setting('idemkey_install.old_members')::text[]
    || ARRAY(SELECT object FROM idemkey.list_members() WHERE object ~ 'old_set_policy'))::text, true);

CREATE OR REPLACE FUNCTION idemkey.set_policy(
    operation text,
    retention interval DEFAULT NULL,
    tombstone interval DEFAULT NULL,
    key_prefixes text[] DEFAULT NULL,
    require_scope boolean DEFAULT NULL,
    shared_with text DEFAULT NULL,
    on_busy text DEFAULT NULL,
    lease interval DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    on_lapse text DEFAULT NULL,
    owner text DEFAULT NULL,
    frozen boolean DEFAULT NULL,
    retry_for interval DEFAULT NULL
) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    given idemkey.policy := (idemkey.operation_name(operation), retention, tombstone,
        key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts, on_lapse,
        owner, frozen, retry_for);
BEGIN
    PERFORM idemkey.check_unfrozen(given.operation);
    PERFORM idemkey.check_policy(given);

    -- Insert an empty row and update it, since merge_setting() would not shorten a length.
    INSERT INTO idemkey.policy (operation) VALUES (given.operation) ON CONFLICT DO NOTHING;
    UPDATE idemkey.policy AS p SET
        retention = coalesce(given.retention, p.retention),
        tombstone = coalesce(given.tombstone, p.tombstone),
        key_prefixes = coalesce(given.key_prefixes, p.key_prefixes),
        require_scope = coalesce(given.require_scope, p.require_scope),
        shared_with = coalesce(given.shared_with, p.shared_with),
        on_busy = coalesce(given.on_busy, p.on_busy),
        lease = coalesce(given.lease, p.lease),
        max_attempts = coalesce(given.max_attempts, p.max_attempts),
        on_lapse = coalesce(given.on_lapse, p.on_lapse),
        owner = coalesce(given.owner, p.owner),
        frozen = coalesce(given.frozen, p.frozen),
        retry_for = coalesce(given.retry_for, p.retry_for)
    WHERE p.operation = given.operation;

    -- A frozen policy inherits nothing, or a change to '*' would still move it.
    UPDATE idemkey.policy AS p SET
        retention = f.retention, tombstone = f.tombstone,
        key_prefixes = coalesce(f.key_prefixes, '{}'), require_scope = f.require_scope,
        shared_with = coalesce(f.shared_with, ''), on_busy = f.on_busy, lease = f.lease,
        max_attempts = f.max_attempts, on_lapse = f.on_lapse, owner = coalesce(f.owner, ''),
        retry_for = f.retry_for
    FROM idemkey.policies AS f
    WHERE given.frozen AND p.operation = given.operation AND f.operation = p.operation;
END
$$;
COMMENT ON FUNCTION idemkey.set_policy IS
    'change the named settings of an operation, or with * the defaults';

CREATE OR REPLACE FUNCTION idemkey.check_policy(p idemkey.policy) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    plain text := lower(translate(p.operation, '"', '') COLLATE "C");
    meant text;
    names_table boolean;
BEGIN
    PERFORM idemkey.check_setting(name, span::text, span BETWEEN '0' AND '10000 years',
        'It must be from zero to 10000 years.')
    FROM (VALUES ('retention', p.retention), ('tombstone', p.tombstone), ('retry_for', p.retry_for))
        AS spans (name, span);
    PERFORM idemkey.check_setting('lease', p.lease::text,
            p.lease > '0' AND p.lease <= '10000 years',
            'It must be more than zero, and at most 10000 years.'),
        idemkey.check_setting('max_attempts', p.max_attempts::text, p.max_attempts > 0,
            'It must be at least 1.'),
        idemkey.check_setting('on_busy', p.on_busy, p.on_busy IN ('wait', 'error'),
            'It must be "wait" or "error".'),
        idemkey.check_setting('on_lapse', p.on_lapse, p.on_lapse IN ('reconcile', 'retry'),
            'It must be "reconcile" or "retry".');
    PERFORM idemkey.check_prefix('key_prefixes', prefix) FROM unnest(p.key_prefixes) AS prefix;
    PERFORM idemkey.check_role(p.shared_with) WHERE p.shared_with <> '';

    -- Find tables that the operation may have been meant to name, in any schema or case.
    SELECT string_agg(quote_literal(qualified), ' or ' ORDER BY qualified),
        bool_or(qualified = p.operation)
    INTO meant, names_table
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace,
        idemkey.operation_name(format('%I.%I', nspname, relname)) AS qualified
    WHERE relkind IN ('r', 'p', 'v') AND relpersistence = 'p'
        AND nspname NOT IN ('pg_catalog', 'information_schema', 'idemkey')
        AND (lower(relname) IN (plain, substring(plain FROM '[.](.*)')) OR qualified = p.operation);
    IF NOT names_table THEN
        RAISE WARNING 'policy of % does not apply to inserts into the table of that name', p.operation
            USING HINT = format('An insert''s operation is its table''s qualified name: %s.', meant);
    ELSIF meant IS NULL AND EXISTS (
        SELECT FROM pg_namespace WHERE starts_with(plain, lower(nspname) || '.')
    ) THEN
        RAISE WARNING 'policy of % names a table that does not exist', p.operation
            USING HINT = 'If the name is misspelled, call idemkey.reset_policy() for it.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_policy IS
    'internal: refuse settings that make no sense, and warn of a misnamed table';

CREATE OR REPLACE FUNCTION idemkey.merge_setting() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE TG_TABLE_NAME
    WHEN 'namespace' THEN
        DELETE FROM idemkey.namespace;
        RETURN NEW;
    WHEN 'revoked_prefixes' THEN
        PERFORM FROM idemkey.revoked_prefixes WHERE prefix = NEW.prefix;
    WHEN 'policy' THEN
        IF EXISTS (SELECT FROM idemkey.first_write) THEN
            SELECT CASE WHEN NEW.retention < retention THEN retention ELSE NEW.retention END,
                CASE WHEN NEW.tombstone < tombstone THEN tombstone ELSE NEW.tombstone END
            INTO NEW.retention, NEW.tombstone
            FROM idemkey.policies WHERE operation IN (NEW.operation, '*')
            ORDER BY operation = '*' LIMIT 1;
            UPDATE idemkey.policy SET tombstone = NEW.tombstone
            WHERE NEW.operation = '*' AND tombstone < NEW.tombstone;
        END IF;
        UPDATE idemkey.policy SET
            retention = greatest(NEW.retention, retention),
            tombstone = greatest(NEW.tombstone, tombstone),
            key_prefixes = coalesce(NEW.key_prefixes, key_prefixes),
            require_scope = coalesce(NEW.require_scope, require_scope),
            shared_with = coalesce(NEW.shared_with, shared_with),
            on_busy = coalesce(NEW.on_busy, on_busy),
            lease = coalesce(NEW.lease, lease),
            max_attempts = coalesce(NEW.max_attempts, max_attempts),
            on_lapse = coalesce(NEW.on_lapse, on_lapse),
            owner = coalesce(NEW.owner, owner),
            frozen = coalesce(NEW.frozen, frozen),
            retry_for = coalesce(NEW.retry_for, retry_for)
        WHERE operation = NEW.operation;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idemkey.merge_setting IS
    'internal: combine a row that is inserted with the one that it would conflict with';

-- Refusing a key with no scope where the database can tell that there are tenants.
-- tenants.c explains when each check is made.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_unscoped(key text, detail text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'idempotency key "%" needs a scope', key USING ERRCODE = 'IK004', DETAIL = detail,
        HINT = 'Pass the authenticated tenant or user as "scope", or set idemkey.scope.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_unscoped IS
    'internal: raise the error for a key that needs a scope';

-- Inside a SECURITY DEFINER function, CURRENT_USER is the function's owner instead.
CREATE FUNCTION idemkey.session_role() RETURNS name
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN coalesce(nullif(current_setting('role'), 'none'), SESSION_USER);
COMMENT ON FUNCTION idemkey.session_role IS
    'internal: the role that the session has logged in as, or has taken with SET ROLE';

CREATE FUNCTION idemkey.can_read(reader oid, target oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE shown_by (relation) AS (
        SELECT target
        UNION
        SELECT ev_class FROM shown_by
        JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, relation)
        JOIN pg_rewrite AS r ON (r.tableoid, r.oid) = (classid, objid))
    SELECT EXISTS (
        SELECT FROM shown_by JOIN pg_class AS c ON c.oid = relation
        WHERE relkind <> 'm' AND has_schema_privilege(reader, relnamespace, 'USAGE')
            AND has_any_column_privilege(reader, c.oid, 'SELECT'))
$$;
COMMENT ON FUNCTION idemkey.can_read IS
    'internal: whether a role may read a table, directly or through a view';

-- A table with no policy, or only policies such as USING (true), shows everybody the same rows, and
-- so has no tenants.  Nor do the tables of an extension, such as pg_cron's.
CREATE FUNCTION idemkey.check_row_security(caller text, key text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    filtered name;
BEGIN
    SELECT relname INTO filtered
    FROM pg_roles AS r, pg_policy JOIN pg_class AS c ON c.oid = polrelid
    WHERE rolname IN (caller::name, idemkey.session_role()) AND NOT (rolsuper OR rolbypassrls)
        AND NOT starts_with(polqual::text, '{CONST ')
        AND CASE WHEN relrowsecurity AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE'))
            THEN idemkey.can_read(r.oid, c.oid) END
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
    LIMIT 1;
    IF FOUND THEN
        PERFORM idemkey.refuse_unscoped(key, format('Row-level security applies to table "%s".', filtered));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_row_security IS
    'internal: refuse a key with no scope if the caller can read a table that row security filters';

-- We take a schema for a tenant's if most of its tables and functions have a counterpart in one
-- other schema, of the same name and with as many columns or arguments.  A counterpart in a
-- schema that both calls use does not count, since an archive of that schema has those too.
CREATE FUNCTION idemkey.is_tenants_schema(schema name, shared name[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH own AS (
        SELECT relname, relnatts, proname, pronargs, refobjid
        FROM pg_depend
        LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (classid, objid) AND relkind IN ('r', 'p', 'v', 'm', 'f')
        LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (classid, objid)
        WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, to_regnamespace(quote_ident(schema)))
            AND coalesce(c.oid, p.oid) IS NOT NULL)
    SELECT EXISTS (
        SELECT FROM own, LATERAL (
            SELECT relnamespace FROM pg_class AS c WHERE (c.relname, c.relnatts) = (own.relname, own.relnatts)
            UNION
            SELECT pronamespace FROM pg_proc AS p WHERE (p.proname, p.pronargs) = (own.proname, own.pronargs)
        ) AS counterparts (other) JOIN pg_namespace AS n ON n.oid = other
        WHERE other <> refobjid AND nspname <> ALL (shared || '{idemkey, information_schema}') AND NOT starts_with(nspname, 'pg_')
        GROUP BY other HAVING 2 * count(*) > (SELECT count(*) FROM own))
$$;
COMMENT ON FUNCTION idemkey.is_tenants_schema IS
    'internal: whether a schema seems to be one of several that each hold a tenant';

CREATE FUNCTION idemkey.names_differ(one name[], other name[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH resolved AS (
        SELECT DISTINCT ON (side, classid, name) classid, coalesce(relname, proname) AS name, nspname
        FROM (VALUES (1, one), (2, other)) AS lists (side, schemas),
            unnest(schemas) WITH ORDINALITY AS listed (schema, rank)
        JOIN pg_namespace AS n ON nspname = schema AND NOT starts_with(schema, 'pg_')
        JOIN pg_depend ON (refclassid, refobjid) = (n.tableoid, n.oid)
        LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (classid, objid)
        LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (classid, objid)
        ORDER BY side, classid, name, rank)
    SELECT EXISTS (SELECT FROM resolved WHERE name IS NOT NULL GROUP BY classid, name HAVING min(nspname) <> max(nspname))
$$;
COMMENT ON FUNCTION idemkey.names_differ IS
    'internal: whether a name means one table or function under a search_path, and another under a second';

-- A first schema that is gone may have been that of a tenant who has left.
CREATE FUNCTION idemkey.check_schemas(key text, recorded text, present text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    one name[] := recorded;
    other name[] := present;
    shared name[] := ARRAY(SELECT unnest(one) INTERSECT SELECT unnest(other));
BEGIN
    IF NOT starts_with(one[1], 'pg_') AND to_regnamespace(quote_ident(one[1])) IS NULL OR idemkey.names_differ(one, other)
        OR EXISTS (
            SELECT FROM unnest(one || other) AS schema
            WHERE schema <> ALL (shared) AND NOT starts_with(schema, 'pg_') AND idemkey.is_tenants_schema(schema, shared))
    THEN
        PERFORM idemkey.refuse_unscoped(key, 'It was used in another schema.');
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_schemas IS
    'internal: refuse a key with no scope that another tenant''s schemas have used';

-- If tenants qualify their names, or set their search_path after claim(), their claims all look alike.
CREATE FUNCTION idemkey.check_claim_schema(key text, recorded text, used text) RETURNS void
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.refuse_unscoped(key,
        format('Schema "%s" seems to be a tenant''s, and was not in the search_path of the claim.', used))
    WHERE used <> ALL (recorded::name[] || '{idemkey, information_schema}') AND NOT starts_with(used, 'pg_')
        AND idemkey.is_tenants_schema(used::name, recorded::name[])
$$;
COMMENT ON FUNCTION idemkey.check_claim_schema IS
    'internal: refuse a claim with no scope that uses a tenant''s schema which it has not recorded';

-- Refusing a keyed write that another server commits by itself.  See remote.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_table(kind text, name name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot make a keyed write to % table "%"', kind, name USING ERRCODE = 'feature_not_supported',
        DETAIL = 'Its rows would not commit and survive together with the key''s record.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_table IS
    'internal: raise the error for a keyed write to a table of an unsafe kind';

-- Citus uses two-phase commit for a shard that has several placements, as a reference table's
-- has.  It may commit any other remote shard first.  A worker has a ledger of its own, which a
-- retry through the coordinator would not find.
CREATE FUNCTION idemkey.check_citus_table(target text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = target::oid
        GROUP BY shardid
        HAVING (SELECT groupid FROM pg_dist_local_group) <> 0 OR count(*) = 1
            AND (max(groupid) <> 0 OR NOT current_setting('citus.enable_local_execution')::boolean)
    ) THEN
        PERFORM idemkey.refuse_table('distributed', (SELECT relname FROM pg_class WHERE oid = target::oid));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_table IS
    'internal: refuse a table that Citus would commit apart from the ledger';

-- A function that Citus delegates to a worker takes no lock here, and may write anything.  We
-- cannot see whether one was called, only that the transaction has reached another node.
CREATE FUNCTION idemkey.check_citus_delegation() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    delegated regprocedure := (SELECT min(objid) FROM pg_dist_object WHERE force_delegation);
BEGIN
    IF delegated IS NOT NULL AND (get_current_transaction_id()).transaction_number <> 0 THEN
        RAISE 'cannot reach another node under a key' USING ERRCODE = 'feature_not_supported',
            DETAIL = format('Function %s has force_delegation, so it may have written there.', delegated);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_delegation IS
    'internal: refuse a transaction in which Citus may have run a function on a worker';

-- The locks show which tables this transaction has written or truncated.
CREATE FUNCTION idemkey.check_local_writes() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    has_citus boolean := to_regclass('pg_catalog.pg_dist_shard') IS NOT NULL;
    written record;
BEGIN
    FOR written IN
        SELECT c.oid, relname, relkind FROM pg_locks JOIN pg_class AS c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
            AND relkind IN ('r', 'p', 'f')
    LOOP
        IF written.relkind = 'f' THEN
            PERFORM idemkey.refuse_table('foreign', written.relname);
        ELSIF has_citus THEN
            PERFORM idemkey.check_citus_table(written.oid::text);
        END IF;
    END LOOP;
    IF has_citus THEN
        PERFORM idemkey.check_citus_delegation();
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_local_writes IS
    'internal: refuse a transaction that has written a table of another server';

CREATE OR REPLACE FUNCTION idemkey.record_override(action text, operation text, note text)
RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    INSERT INTO idemkey.audit (recorded_at, login, role, action, operation, note)
    VALUES (clock_timestamp(), session_user, idemkey.session_role(), $1, $2, $3)
$$;
COMMENT ON FUNCTION idemkey.record_override IS
    'internal: add a row to idemkey.audit';

CREATE OR REPLACE FUNCTION idemkey.copy_policy(old idemkey.policy, new_name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Insert an empty row and update it, to bypass merge_setting().
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO idemkey.policy (operation) VALUES (new_name) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        UPDATE idemkey.policy
        SET (retention, tombstone, key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts,
            on_lapse, owner, frozen, retry_for) = (old.retention, old.tombstone, old.key_prefixes, old.require_scope,
            old.shared_with, old.on_busy, old.lease, old.max_attempts, old.on_lapse, old.owner, old.frozen, old.retry_for)
        WHERE operation = new_name;
        RAISE NOTICE 'policy of % is copied to %', old.operation, new_name;
    ELSIF EXISTS (
        SELECT FROM idemkey.policy AS p WHERE operation = new_name
            AND to_jsonb(p) - '{operation, target}'::text[] <> to_jsonb(old) - '{operation, target}'::text[]
    ) THEN
        RAISE WARNING 'policy of % no longer applies to the table', old.operation
            USING DETAIL = format('Its new name, %s, already has another policy.', new_name);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.copy_policy IS
    'internal: give a table''s new name the policy of its old one';

CREATE OR REPLACE FUNCTION idemkey.copy_policies(old_schema text, old_table text, new_schema text, new_table text)
RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(idemkey.copy_policy(p, idemkey.operation_name(
        format('%I.%I', new_schema, coalesce(nullif(new_table, ''), relname)))))
    FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
    JOIN idemkey.policy AS p ON p.operation = idemkey.operation_name(format('%I.%I', nspname, relname))
    WHERE nspname = old_schema AND old_table IN ('', relname) AND relkind IN ('r', 'p', 'v')
$$;
COMMENT ON FUNCTION idemkey.copy_policies IS
    'internal: give the new names of tables the policies of their old ones';

CREATE OR REPLACE FUNCTION idemkey.closed_for(operation text) RETURNS interval
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT max(retention + tombstone) FROM idemkey.policies AS p
        WHERE $1 = '' OR p.operation = coalesce(
            (SELECT own.operation FROM idemkey.policy AS own
             WHERE own.operation = idemkey.operation_name(coalesce(nullif($1, ''), '*'))), '*'));
END
$$;
COMMENT ON FUNCTION idemkey.closed_for IS
    'internal: how long a used key stays closed; for no operation, the longest such time';

CREATE OR REPLACE VIEW idemkey.records AS
    SELECT l.scope COLLATE "C" AS scope, l.key, nullif(operation, '') AS operation, role,
        idemkey.state_name(state, coalesce(deadline, 'infinity')) AS state,
        idemkey.unpack(result) AS result, attempt, created_at,
        greatest(expires_at, CASE WHEN state IN ('t', 'x')
            THEN (created_at AT TIME ZONE 'UTC' + idemkey.closed_for(operation)) AT TIME ZONE 'UTC' END) AS expires_at
    FROM idemkey.ledger AS l
    LEFT JOIN idemkey.progress AS p
        ON p.scope = l.scope AND p.key OPERATOR(@extschema@.=) l.key;
COMMENT ON VIEW idemkey.records IS
    'the record of every key, of every role';

CREATE OR REPLACE VIEW idemkey.needs_attention AS
    SELECT l.scope COLLATE "C" AS scope, l.key, l.operation, idemkey.state_name(state, deadline) AS state, attempt,
        coalesce(
            (SELECT owner FROM idemkey.policies AS s WHERE s.operation IN (l.operation, '*')
             ORDER BY s.operation = '*' LIMIT 1),
            role) AS owner,
        clock_timestamp() - CASE state WHEN 'q' THEN deadline ELSE created_at END AS age,
        coalesce(context,
            (SELECT request FROM idemkey.outbox AS o
             WHERE o.scope = l.scope AND o.key OPERATOR(@extschema@.=) l.key)) AS context,
        last_error, downstream_key, failures < attempt AND NOT resolved AS in_doubt
    FROM idemkey.progress AS p
    JOIN idemkey.ledger AS l ON l.scope = p.scope AND l.key OPERATOR(@extschema@.=) p.key
    WHERE deadline < 'infinity' AND (deadline <= (SELECT clock_timestamp())
        OR deadline > (SELECT clock_timestamp() + '24 hours')
            AND (state = 'p' OR state = 'r' AND deadline > (SELECT clock_timestamp() + '30 days')));
COMMENT ON VIEW idemkey.needs_attention IS
    'the effects that are unknown, dead, overdue for an attempt, or put off for too long';

CREATE OR REPLACE FUNCTION idemkey.protect(
    target regclass,
    mode text DEFAULT 'enforce',
    commands text[] DEFAULT '{insert}',
    exempt_roles text[] DEFAULT '{}'
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    events text;
    condition text := 'idemkey.unkeyed()';
BEGIN
    PERFORM idemkey.check_owner(target);
    PERFORM idemkey.check_setting('mode', mode, coalesce(mode IN ('enforce', 'warn', 'off'), false),
        'It must be "enforce", "warn" or "off".');
    PERFORM idemkey.check_setting('commands', commands::text,
        coalesce(bool_and(coalesce(lower(command) IN ('insert', 'update', 'delete'), false)), false),
        'It must list one or more of "insert", "update" and "delete".')
    FROM unnest(commands) AS command;
    PERFORM idemkey.check_role(role) FROM unnest(exempt_roles) AS role;

    SELECT string_agg(DISTINCT lower(command), ' OR ') INTO events FROM unnest(commands) AS command;
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER idemkey_guard AFTER %s ON %s FOR EACH ROW WHEN (%s)'
        ' EXECUTE FUNCTION idemkey.guard(%L, %L)',
        events, target, CASE mode WHEN 'off' THEN 'false' ELSE condition END,
        mode, coalesce(exempt_roles, '{}'));
    PERFORM idemkey.protect_children(target, commands);
END
$$;
COMMENT ON FUNCTION idemkey.protect IS
    'make a table refuse, or warn of, writes that have no key';

CREATE OR REPLACE FUNCTION idemkey.restore_sign() RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_subscription_rel JOIN pg_class AS c ON c.oid = srrelid
        WHERE srsubstate <> 'r' AND relnamespace = 'idemkey'::regnamespace::oid
    ) THEN
        RETURN 'a subscription has not finished its first sync';
    ELSIF EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND has_table_privilege(usesysid, 'idemkey.ledger', 'INSERT')
            AND (application_name = 'pg_restore'
                OR query ~ '^(COPY|INSERT INTO) "*idemkey"*[.]["a-z_]+ ([(][^)]*[)] )*(FROM stdin|VALUES)'
                AND (state = 'active' OR state_change > clock_timestamp() - interval '2 s'))
    ) THEN
        RETURN 'a dump is being restored';
    ELSIF NOT EXISTS (SELECT FROM idemkey.policy) AND NOT EXISTS (SELECT FROM idemkey.first_write) THEN
        PERFORM FROM idemkey.ledger LIMIT 1;
        IF FOUND THEN
            RETURN 'the ledger was restored, and there has been no policy or keyed write since';
        END IF;
    END IF;
    RETURN '';
END
$$;
COMMENT ON FUNCTION idemkey.restore_sign IS
    'internal: why a restore seems to be under way, or an empty string';

CREATE OR REPLACE FUNCTION idemkey.suspected_duplicates("within" interval)
RETURNS TABLE (
    scope text,
    operation text,
    keys @extschema@.idemkey[],
    first_at timestamptz,
    last_at timestamptz
)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    PERFORM idemkey.check_setting('within', $1::text, coalesce($1 >= '0', false),
        'It must not be negative.');

    RETURN QUERY WITH applied AS (
        SELECT scope, operation, substr(fingerprint, 1, 17) AS digest, key, created_at
        FROM idemkey.ledger WHERE idemkey.state_name(state) NOT IN ('cancelled', 'failed')
    ), spaced AS (
        SELECT *, created_at - lag(created_at) OVER request > $1 AS starts_run
        FROM applied
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    ), numbered AS (
        SELECT *, count(*) FILTER (WHERE starts_run) OVER request AS run
        FROM spaced
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    )
    SELECT scope, operation, array_agg(key ORDER BY created_at, key),
        min(created_at), max(created_at)
    FROM numbered
    GROUP BY scope, operation, digest, run HAVING count(*) > 1
    ORDER BY min(created_at);
END
$$;
COMMENT ON FUNCTION idemkey.suspected_duplicates IS
    'one request under several keys, as from a client that makes a key for each retry';

-- distribute(), which only the portable edition can carry out.  See portable/citus.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.distribute(colocate_with regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot distribute idemkey' USING ERRCODE = 'feature_not_supported',
        DETAIL = 'The extension reads and writes its ledger directly, and not through Citus.',
        HINT = 'Move to the portable edition.';
END
$$;
COMMENT ON FUNCTION idemkey.distribute IS
    'on Citus, spread the ledger and the outbox over the nodes by scope, beside a table''s tenants';

CREATE OR REPLACE FUNCTION idemkey.list_members()
RETURNS TABLE (
    object text,
    audience text,
    privileges text,
    acl aclitem[],
    owner oid,
    is_new boolean
)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN c.oid IS NULL THEN 'ROUTINE ' ELSE 'TABLE ' END || o.identity,
        CASE
            WHEN proname = ANY ('{insert, insert_many, execute, claim, complete, status, cancel,
                enqueue, take, start, extend, succeed, fail, abandon}') THEN 'application'
            WHEN proname = ANY ('{forget, purge, release, reopen_policy, reset_policy, reset_stats,
                resolve, revoke_prefix, set_access, set_namespace, set_policy,
                suspected_duplicates}') THEN 'operator'
            WHEN proname = ANY ('{check_policy, check_unfrozen, copy_policies, copy_policy, discard_plans,
                distribute, follow_rename, follow_renames, list_members, lock_policy, policy_changed,
                query_node, record_override, schedule_record}')
                OR relname = 'schedule' THEN 'owner'
            WHEN p.oid IS NOT NULL OR relname = 'lint_rules' THEN 'anyone'
            WHEN relname = ANY ('{health, policies, protected_tables, stats}') THEN 'monitor'
            ELSE 'operator' END,
        CASE relkind WHEN 'r' THEN 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE'
            WHEN 'S' THEN 'SELECT, UPDATE' WHEN 'v' THEN 'SELECT' ELSE 'EXECUTE' END,
        coalesce(relacl, proacl), coalesce(relowner, proowner), d.xmin = e.xmin
    FROM pg_extension AS e
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        AND extname = 'idemkey'
    CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
    LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
    LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE coalesce(relnamespace, pronamespace) = 'idemkey'::regnamespace
$$;
COMMENT ON FUNCTION idemkey.list_members IS
    'internal: the functions, tables and views, and whether this version added each';

CREATE OR REPLACE FUNCTION idemkey.list_statements(files jsonb, options jsonb, down boolean)
RETURNS TABLE (
    line integer,
    statement text,
    data text,
    obstacle text,
    resumes boolean,
    traits integer,
    subject text,
    names text,
    query text,
    placeholders text
)
    LANGUAGE c STABLE STRICT ROWS 20
    AS 'MODULE_PATHNAME', 'idemkey_list_statements';
COMMENT ON FUNCTION idemkey.list_statements IS
    'internal: what the runner of one migration would send to the server';

-- What a worker needs besides take() and the reports.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.backoff(attempt integer) RETURNS interval
    LANGUAGE c VOLATILE STRICT
    AS 'MODULE_PATHNAME', 'idemkey_backoff';
COMMENT ON FUNCTION idemkey.backoff IS
    'a retry_after that doubles with each attempt, with jitter';

CREATE FUNCTION idemkey.lease_seconds(operation text) RETURNS float8
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_lease_seconds';
COMMENT ON FUNCTION idemkey.lease_seconds IS
    'internal: the length of the lease that an operation''s policy gives';

-- This is take() for the adapters, which commit before they act.  It also returns the effects that it
-- finds dead, or unknown by a lapsed lease, each only once.  Unless it is thorough it gives no warning,
-- and may leave an effect to a later call: see bookmark.c.
CREATE FUNCTION idemkey.poll(operation text, max_count integer, thorough boolean)
RETURNS TABLE (scope text, key @extschema@.idemkey, request jsonb, attempt integer, downstream_key uuid, state text)
    LANGUAGE c VOLATILE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_poll';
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
-- Keeping an application's on_success or on_failure from committing.  If it did, the effect would be
-- recorded with only some of its writes, and nothing would run the rest again.
--
-- COMMIT runs the query of each cursor that is declared WITH HOLD, and rolls back if that fails.  So while
-- such a cursor of ours is open, the transaction cannot commit.  Any end of the transaction closes it.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot commit in an effect''s on_success or on_failure' USING ERRCODE = 'invalid_transaction_termination',
        HINT = 'Leave the commit to idemkey, which records the outcome in the same transaction.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_commit IS
    'internal: the query of forbid_commit()''s cursor';

-- Given null, open a cursor.  Given its name, raise an error if it has been closed.  Returns the name.
CREATE FUNCTION idemkey.forbid_commit(cursor_name text) RETURNS text
    LANGUAGE plpgsql VOLATILE
AS $$
BEGIN
    IF cursor_name IS NULL THEN
        cursor_name := pg_catalog.concat('idemkey ', pg_catalog.gen_random_uuid());
        EXECUTE pg_catalog.format('DECLARE %I CURSOR WITH HOLD FOR SELECT idemkey.refuse_commit()', cursor_name);
    ELSIF NOT EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE name = cursor_name) THEN
        RAISE 'a statement ended the transaction' USING ERRCODE = 'no_active_sql_transaction';
    END IF;
    RETURN cursor_name;
END
$$;
COMMENT ON FUNCTION idemkey.forbid_commit IS
    'internal: make COMMIT fail until allow_commit() is called';

CREATE FUNCTION idemkey.allow_commit(cursor_name text) RETURNS void
    LANGUAGE plpgsql VOLATILE
AS $$
DECLARE
    held pg_catalog.refcursor := idemkey.forbid_commit(cursor_name);
BEGIN
    CLOSE held;
END
$$;
COMMENT ON FUNCTION idemkey.allow_commit IS
    'internal: undo forbid_commit(), in the same transaction';

-- What the adapters need besides claim() and complete().
--
-- RDS Proxy pins a connection that sends SET or set_config(), but not one that calls a
-- function which does.  So each setting that an adapter needs is made in a function.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This has no SET clause, since only a superuser may name idemkey.nowait in one where the
-- library is not loaded.  It runs as the caller, who needs the privilege on claim().
CREATE FUNCTION idemkey.claim_nowait(operation text, key @extschema@.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    old_value pg_catalog.text := pg_catalog.current_setting('idemkey.nowait', true);
    unused pg_catalog.text := pg_catalog.set_config('idemkey.nowait', 'on', true);
BEGIN
    RETURN QUERY SELECT * FROM idemkey.claim(operation, key, request, scope);
    unused := pg_catalog.set_config('idemkey.nowait', old_value, true);
END
$$;
COMMENT ON FUNCTION idemkey.claim_nowait IS
    'as claim(), but refuse a duplicate in flight instead of waiting for it';

CREATE FUNCTION idemkey.forbid_writes() RETURNS text
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
    RETURN set_config('transaction_read_only', 'on', true);
COMMENT ON FUNCTION idemkey.forbid_writes IS
    'internal: make the rest of this transaction or savepoint read-only';

-- The server reports a cancelled wait for a standby only in a warning, which some client
-- libraries hide.  With those, an adapter confirms a commit by a second one that calls this.
CREATE FUNCTION idemkey.await_standby() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_await_standby';
COMMENT ON FUNCTION idemkey.await_standby IS
    'internal: make this transaction''s commit wait until the synchronous standbys have all earlier ones';

-- The privileges that the extension starts with.  This comes last in each script.

SET LOCAL search_path = pg_catalog, pg_temp;

-- If idemkey is the install schema, an ordinary role may own it.  That role could
-- rename it, and put functions of its own where ours would call them.
DO $$
DECLARE
    schema pg_namespace := (SELECT n FROM pg_namespace AS n WHERE nspname = 'idemkey');
    grantee oid;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE oid = schema.nspowner) THEN
        ALTER SCHEMA idemkey OWNER TO CURRENT_USER;
        REVOKE CREATE ON SCHEMA idemkey FROM PUBLIC;
        FOR grantee IN
            SELECT a.grantee FROM aclexplode(schema.nspacl) AS a
            WHERE a.grantee NOT IN (schema.nspowner, 0::oid)
        LOOP
            EXECUTE format('REVOKE CREATE ON SCHEMA idemkey FROM %s CASCADE', grantee::regrole);
        END LOOP;
    END IF;
END
$$;

-- Each new member's privileges are set outright, because ALTER DEFAULT PRIVILEGES
-- may have opened the ledger to roles that were meant to get the application's
-- tables, or closed what a guard must be able to call.  An installer that is not a
-- superuser owns none of the members, so it is made their operator.
DO $$
DECLARE
    installer regrole := (
        SELECT extowner FROM pg_extension JOIN pg_roles AS r ON r.oid = extowner
        WHERE extname = 'idemkey' AND NOT rolsuper);
    member record;
    grantee oid;
BEGIN
    FOR member IN
        SELECT * FROM idemkey.list_members()
        WHERE is_new AND object <> ALL (current_setting('idemkey_install.old_members')::text[])
    LOOP
        FOR grantee IN
            SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
            WHERE a.grantee NOT IN (member.owner, 0::oid)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.object, grantee::regrole);
        END LOOP;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);

        IF member.audience IN ('anyone', 'application') THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
        ELSIF member.object = 'TABLE idemkey.health' THEN
            GRANT SELECT ON idemkey.health TO pg_monitor;
        ELSIF member.object = 'TABLE idemkey.namespace' THEN
            -- A role that could dump 0.1.0 must be able to dump this table, which holds no secret.
            GRANT SELECT ON idemkey.namespace TO PUBLIC;
        END IF;
        IF installer IS NOT NULL AND member.audience NOT IN ('anyone', 'owner') THEN
            EXECUTE format('GRANT %s ON %s TO %s WITH GRANT OPTION',
                member.privileges, member.object, installer);
        END IF;
    END LOOP;
END
$$;

-- The server takes a script's GRANTs for initial privileges, which pg_dump leaves out.  So afterwards
-- we put back its note of those that privileges.sql made.
DO $$
DECLARE
    new pg_proc := (SELECT p FROM pg_proc AS p WHERE oid = 'idemkey.set_policy'::regproc);
    item record;
BEGIN
    FOR item IN
        SELECT grantee, is_grantable FROM pg_proc, aclexplode(proacl) WHERE oid = 'idemkey.old_set_policy'::regproc
        EXCEPT
        SELECT grantee, is_grantable FROM aclexplode(new.proacl)
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION idemkey.set_policy TO %s %s',
            CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
            CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    UPDATE pg_init_privs SET initprivs = new.proacl WHERE (classoid, objoid) = ('pg_proc'::regclass, new.oid);
    DELETE FROM pg_shdepend USING pg_database AS d
    WHERE (dbid, classid, objid, deptype) = (d.oid, 'pg_proc'::regclass, new.oid, 'i') AND datname = current_database()
        AND refobjid NOT IN (SELECT grantee FROM aclexplode(new.proacl));
END
$$;
DROP FUNCTION idemkey.old_set_policy;
