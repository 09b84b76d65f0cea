-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Keyed calls lock the ledger before our other tables, so we do too.  No row is
-- rewritten.
ALTER TABLE idemkey.ledger ADD shared_with text COLLATE "C", ADD in_shared_role boolean;
ALTER TABLE idemkey.shape DROP CONSTRAINT shape_pkey;

CREATE OR REPLACE FUNCTION idemkey.rows_image(tables oid[] DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'GMT' SET extra_float_digits = 1
AS $$
DECLARE
    max_megabytes constant integer := 64;
    image jsonb := '{}';
    listed record;
    contents jsonb;
BEGIN
    FOR listed IN
        SELECT o.identity, sum(pg_relation_size(c.oid)) OVER () AS total_size
        FROM pg_class AS c, pg_identify_object(c.tableoid, c.oid, 0) AS o
        WHERE c.oid >= 16384 AND (tables IS NULL OR c.oid = ANY (tables))
            AND relkind IN ('r', 'm') AND relispopulated
            AND NOT pg_is_other_temp_schema(relnamespace)
            AND (o.schema <> 'idemkey' OR relname = 'ledger' AND has_table_privilege(c.oid, 'SELECT'))
    LOOP
        IF listed.total_size > max_megabytes * 1024 * 1024 THEN
            RAISE 'tables to compare are larger than % MB', max_megabytes
                USING ERRCODE = 'program_limit_exceeded', HINT = 'Test on a sample of the rows.';
        END IF;
        EXECUTE format('SELECT jsonb_agg(to_jsonb(t.*)) FROM ONLY %s AS t', listed.identity)
        INTO contents;
        IF contents IS NOT NULL THEN
            image := image || jsonb_build_object(listed.identity, contents);
        END IF;
    END LOOP;
    RETURN image;
END
$$;
COMMENT ON FUNCTION idemkey.rows_image IS
    'internal: the rows of these tables, or of all';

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
    FROM (VALUES ('retention', p.retention), ('tombstone', p.tombstone)) AS spans (name, span);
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
    frozen boolean DEFAULT NULL
) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    given idemkey.policy := (idemkey.operation_name(operation), retention, tombstone,
        key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts, on_lapse,
        owner, frozen);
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
        frozen = coalesce(given.frozen, p.frozen)
    WHERE p.operation = given.operation;

    -- A frozen policy inherits nothing, or a change to '*' would still move it.
    UPDATE idemkey.policy AS p SET
        retention = f.retention, tombstone = f.tombstone,
        key_prefixes = coalesce(f.key_prefixes, '{}'), require_scope = f.require_scope,
        shared_with = coalesce(f.shared_with, ''), on_busy = f.on_busy, lease = f.lease,
        max_attempts = f.max_attempts, on_lapse = f.on_lapse, owner = coalesce(f.owner, '')
    FROM idemkey.policies AS f
    WHERE given.frozen AND p.operation = given.operation AND f.operation = p.operation;
END
$$;
COMMENT ON FUNCTION idemkey.set_policy IS
    'change the named settings of an operation, or with * the defaults';

-- Freeing a key that the wrong role has taken.  See release.c.

CREATE FUNCTION idemkey.release(scope text, key @extschema@.idemkey, role text, state text, note text)
RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_release';
COMMENT ON FUNCTION idemkey.release IS
    'delete the record of a key so that it can be used, recording who did so and why';

CREATE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_simulate_commit';
COMMENT ON FUNCTION idemkey.simulate_commit IS
    'for tests that roll back: refuse an open claim, and put guards back in force, as COMMIT would';

-- The namespace of downstream keys, stored so that it travels with the records.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.namespace (
    name text NOT NULL,
    set_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.namespace REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.namespace IS
    'internal: the name that set_namespace() was given';
SELECT pg_extension_config_dump('idemkey.namespace', '');

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.namespace IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION idemkey.set_namespace(name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_setting('name', $1, coalesce(octet_length($1) <= 255, false),
        'It must be at most 255 bytes.');
    INSERT INTO idemkey.namespace VALUES ($1, clock_timestamp());
    SELECT idemkey.record_override('set_namespace', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.set_namespace IS
    'store the name from which downstream keys are derived';

-- Loading another database's settings over this one's, as a data-only restore or a
-- subscription does.  A unique violation would fail the one and stall the other.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Merge an inserted row into any existing one.  The new settings win, except that we
-- never shorten a retention or a tombstone.  If this database has keys of its own,
-- that includes the lengths inherited from '*'.  The arriving keys may be of any
-- operation, so the tombstone of an arriving '*' becomes the minimum for all.
CREATE FUNCTION idemkey.merge_setting() RETURNS trigger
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
            frozen = coalesce(NEW.frozen, frozen)
        WHERE operation = NEW.operation;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idemkey.merge_setting IS
    'internal: combine a row that is inserted with the one that it would conflict with';

CREATE TRIGGER merge BEFORE INSERT ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
COMMENT ON TRIGGER merge ON idemkey.namespace IS 'internal: keeps the table to one row';
COMMENT ON TRIGGER merge ON idemkey.revoked_prefixes IS 'internal: skips a duplicate';
COMMENT ON TRIGGER merge ON idemkey.policy IS 'internal: combines two policies of an operation';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER merge;

-- Shapes need no merging, since their table allows duplicates.
CREATE INDEX shape_id ON idemkey.shape (id);
COMMENT ON INDEX idemkey.shape_id IS
    'internal: finds the column names of a saved result';
ALTER TABLE idemkey.shape REPLICA IDENTITY FULL;

CREATE TRIGGER changed AFTER UPDATE OR DELETE ON idemkey.shape
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.shape IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.shape ENABLE ALWAYS TRIGGER changed;

-- Keeping a table's policy in force when the table gets another name.  See rename.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The old name keeps its policy, for the records that have that name and for a
-- table that may take its place.  An empty table name stands for all in the schema.
CREATE FUNCTION idemkey.copy_policies(old_schema text, old_table text, new_schema text, new_table text)
RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    copy idemkey.policy;
    renamed record;
BEGIN
    FOR renamed IN
        SELECT p AS policy, idemkey.operation_name(
            format('%I.%I', new_schema, coalesce(nullif(new_table, ''), relname))) AS operation
        FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
        JOIN idemkey.policy AS p
            ON p.operation = idemkey.operation_name(format('%I.%I', nspname, relname))
        WHERE nspname = old_schema AND old_table IN ('', relname) AND relkind IN ('r', 'p', 'v')
    LOOP
        copy := renamed.policy;
        copy.operation := renamed.operation;
        LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
        IF NOT EXISTS (SELECT FROM idemkey.policy WHERE operation = copy.operation) THEN
            -- Insert an empty row and update it, to bypass merge_setting().
            INSERT INTO idemkey.policy (operation) VALUES (copy.operation);
            UPDATE idemkey.policy
            SET (operation, retention, tombstone, key_prefixes, require_scope, shared_with, on_busy,
                lease, max_attempts, on_lapse, owner, frozen) = (SELECT (copy).*)
            WHERE operation = copy.operation;
            RAISE NOTICE 'policy of % is copied to %', (renamed.policy).operation, copy.operation;
        ELSIF NOT EXISTS (SELECT FROM idemkey.policy AS p WHERE p = copy) THEN
            RAISE WARNING 'policy of % no longer applies to the table', (renamed.policy).operation
                USING DETAIL = format('Its new name, %s, already has another policy.', copy.operation);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.copy_policies IS
    'internal: give the new names of tables the policies of their old ones';

CREATE FUNCTION idemkey.follow_rename() RETURNS event_trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_follow_rename';
COMMENT ON FUNCTION idemkey.follow_rename IS
    'internal: keep the policy of a table that is renamed or moved';

-- ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER idemkey_follow_rename ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER INDEX', 'ALTER SCHEMA')
    EXECUTE FUNCTION idemkey.follow_rename();
COMMENT ON EVENT TRIGGER idemkey_follow_rename IS
    'keep the policy of a table that is renamed or moved';
ALTER EVENT TRIGGER idemkey_follow_rename ENABLE ALWAYS;

-- Detecting that the ledger may be only partly restored.  See restore.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This table is not dumped, so a restored database starts without a row in it.
CREATE TABLE idemkey.first_write (
    written_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.first_write REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.first_write IS
    'internal: has a row once this database has written a record of its own';

-- psql is briefly idle between two tables of a plain dump, so we also count a session
-- that was loading one just now.  The last test needs no session, and so also detects
-- a restore that stopped part of the way.
CREATE FUNCTION idemkey.restore_sign() RETURNS text
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE
        WHEN EXISTS (
            SELECT FROM pg_subscription_rel JOIN pg_class AS c ON c.oid = srrelid
            WHERE srsubstate <> 'r' AND relnamespace = 'idemkey'::regnamespace::oid)
        THEN 'a subscription has not finished its first sync'
        WHEN EXISTS (
            SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()
                AND has_table_privilege(usesysid, 'idemkey.ledger', 'INSERT')
                AND (application_name = 'pg_restore'
                    OR query ~ '^(COPY|INSERT INTO) "*idemkey"*[.]["a-z_]+ ([(][^)]*[)] )*(FROM stdin|VALUES)'
                    AND (state = 'active' OR state_change > clock_timestamp() - interval '2 s')))
        THEN 'a dump is being restored'
        WHEN NOT EXISTS (SELECT FROM idemkey.policy) AND NOT EXISTS (SELECT FROM idemkey.first_write)
            AND EXISTS (SELECT FROM idemkey.ledger)
        THEN 'the ledger was restored, and there has been no policy or keyed write since'
        ELSE '' END
$$;
COMMENT ON FUNCTION idemkey.restore_sign IS
    'internal: why a restore seems to be under way, or an empty string';

-- When purge must next read each part of the ledger.  See schedule.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- It has block numbers, which mean nothing in another database.  Being unlogged, it
-- is neither replicated nor published, and it is not dumped.
CREATE UNLOGGED TABLE idemkey.schedule (
    due_at timestamptz NOT NULL,
    first_block bigint,
    ledger_version text
) USING heap;
CREATE INDEX schedule_due ON idemkey.schedule (due_at);
COMMENT ON INDEX idemkey.schedule_due IS
    'internal: finds the parts of the ledger that purge must read';
COMMENT ON TABLE idemkey.schedule IS
    'internal: when purge must next read each part of the ledger';

CREATE FUNCTION idemkey.schedule_record() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_schedule_record';
COMMENT ON FUNCTION idemkey.schedule_record IS
    'internal: tell purge of a record that was written by SQL';

CREATE TRIGGER schedule AFTER INSERT OR UPDATE ON idemkey.ledger
    FOR EACH ROW EXECUTE FUNCTION idemkey.schedule_record();
COMMENT ON TRIGGER schedule ON idemkey.ledger IS
    'internal: lets purge find the records that a restore or a subscription writes';
ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER schedule;

-- The schedule of an empty ledger is complete.
INSERT INTO idemkey.schedule (due_at, ledger_version)
    SELECT 'infinity', format('%s/%s', pg_relation_filenode(tgrelid), xmin)
    FROM pg_trigger
    WHERE tgrelid = 'idemkey.ledger'::regclass::oid AND tgname = 'schedule'
        AND NOT EXISTS (SELECT FROM idemkey.ledger);

-- The requests of enqueued effects.  See outbox.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.outbox (
    due_at timestamptz NOT NULL,
    in_doubt boolean NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    request jsonb NOT NULL,
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX outbox_due ON idemkey.outbox (operation, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';
COMMENT ON TABLE idemkey.outbox IS
    'internal: the request of each enqueued effect, until it is settled';
SELECT pg_extension_config_dump('idemkey.outbox', '');

-- The outbox: effects that a transaction leaves for a worker.  See queue.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.enqueue(
    operation text,
    key @extschema@.idemkey,
    request jsonb,
    scope text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_enqueue';
COMMENT ON FUNCTION idemkey.enqueue IS
    'record, with this transaction, that an effect outside the database is owed';

CREATE FUNCTION idemkey.take(
    operation text,
    max_count integer DEFAULT 1,
    lease interval DEFAULT NULL,
    in_transaction boolean DEFAULT false
) RETURNS TABLE (
    scope text,
    key @extschema@.idemkey,
    request jsonb,
    attempt integer,
    downstream_key uuid
)
    LANGUAGE c VOLATILE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_take';
COMMENT ON FUNCTION idemkey.take IS
    'lease the enqueued effects that are due';

CREATE OR REPLACE FUNCTION idemkey.pack(jsonb) RETURNS bytea
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_pack';
COMMENT ON FUNCTION idemkey.pack IS
    'internal: a result as it is stored';

CREATE OR REPLACE VIEW idemkey.needs_attention AS
    SELECT l.scope, l.key, l.operation, idemkey.state_name(state, deadline) AS state, attempt,
        coalesce(
            (SELECT owner FROM idemkey.policies AS s WHERE s.operation IN (l.operation, '*')
             ORDER BY s.operation = '*' LIMIT 1),
            role) AS owner,
        clock_timestamp() - CASE state WHEN 'q' THEN deadline ELSE created_at END AS age,
        coalesce(context,
            (SELECT request FROM idemkey.outbox AS o
             WHERE o.scope = l.scope AND o.key OPERATOR(@extschema@.=) l.key)) AS context,
        last_error, downstream_key
    FROM idemkey.progress AS p
    JOIN idemkey.ledger AS l ON l.scope = p.scope AND l.key OPERATOR(@extschema@.=) p.key
    WHERE deadline < 'infinity' AND deadline <= (SELECT clock_timestamp());
COMMENT ON VIEW idemkey.needs_attention IS
    'the effects that are unknown, dead, or overdue for an attempt';

-- One row for a monitoring system.  It holds no key, scope, request or result.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The counts of records come from a sample of about 8 MB of the ledger.
CREATE VIEW idemkey.health AS
    WITH sample AS (
        SELECT least(100, 100 * 8e6 / greatest(pg_relation_size('idemkey.ledger'), 1)) AS percent
    )
    SELECT pg_total_relation_size('idemkey.ledger') AS ledger_bytes,
        (sampled * 100 / percent)::bigint AS records,
        (overdue * 100 / percent)::bigint AS overdue_for_purge,
        nullif(idemkey.restore_sign(), '') AS purge_paused,
        (SELECT count(*) FROM idemkey.progress WHERE deadline < 'infinity') AS unsettled,
        needs_attention, oldest_attention,
        coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '') AS namespace
    FROM sample,
        (SELECT count(*) AS sampled,
            count(*) FILTER (WHERE expires_at < now() - interval '1 hour') AS overdue
         FROM idemkey.ledger TABLESAMPLE SYSTEM ((SELECT percent FROM sample))) AS ledger,
        (SELECT count(*) AS needs_attention, max(age) AS oldest_attention
         FROM idemkey.needs_attention) AS effects;
COMMENT ON VIEW idemkey.health IS
    'the size of the ledger, whether purge keeps up, and how many effects need attention';

-- Guarding the rows of a protected table's inheritance children.  See guard.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.guard_children() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_guard_children';
COMMENT ON FUNCTION idemkey.guard_children IS
    'internal: the statement trigger of a protected table';

-- We create these triggers even if the table has no children, since it may get some.
CREATE FUNCTION idemkey.protect_children(target regclass, commands text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    event text;
BEGIN
    FOR event IN
        SELECT DISTINCT lower(command) FROM unnest(commands) AS command, pg_class
        WHERE oid = target AND relkind = 'r' AND lower(command) IN ('update', 'delete')
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER idemkey_guard_%1$s AFTER %1$s ON %2$s'
            ' REFERENCING OLD TABLE AS changed FOR EACH STATEMENT WHEN (idemkey.unkeyed())'
            ' EXECUTE FUNCTION idemkey.guard_children()', event, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.protect_children IS
    'internal: add the statement triggers of a guard';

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
        events, target, CASE mode WHEN 'off' THEN 'false' ELSE 'idemkey.unkeyed()' END,
        mode, coalesce(exempt_roles, '{}'));
    PERFORM idemkey.protect_children(target, commands);
END
$$;
COMMENT ON FUNCTION idemkey.protect IS
    'make a table refuse, or warn of, writes that have no key';

CREATE OR REPLACE FUNCTION idemkey.unprotect(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    guard name;
BEGIN
    PERFORM idemkey.check_owner(target);
    FOR guard IN
        SELECT tgname FROM pg_trigger
        WHERE tgrelid = target AND tgname ~ '^idemkey_guard(|_update|_delete)$'
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', guard, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.unprotect IS
    'remove the guard of a table, if it has one';

CREATE OR REPLACE FUNCTION idemkey.keep_guards() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_owner(t.tgrelid)
    FROM pg_event_trigger_ddl_commands() AS c
    JOIN pg_trigger AS t ON (t.tableoid, t.oid) = (c.classid, c.objid)
    WHERE t.tgname ~ '^idemkey_guard(|_update|_delete)$';
END
$$;
COMMENT ON FUNCTION idemkey.keep_guards IS
    'internal: let only the owner of a table replace its guard';

-- Which roles may use each of the extension's objects, and set_access().

SET LOCAL search_path = pg_catalog, pg_temp;

-- List the extension's member objects, each with its audience: 'anyone', 'owner' if
-- only our own functions may use it, or the level of set_access() that grants it.
CREATE FUNCTION idemkey.list_members()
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
            WHEN proname = ANY ('{check_policy, check_unfrozen, copy_policies, follow_rename,
                list_members, lock_policy, policy_changed, record_override, schedule_record}')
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

-- No level includes TRIGGER: a trigger on our tables would run as the purge worker.
CREATE FUNCTION idemkey.set_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target oid := CASE WHEN lower(role) = 'public' THEN 0
        ELSE (SELECT oid FROM pg_roles WHERE rolname::text = role) END;
    name text := CASE target WHEN 0 THEN 'PUBLIC' ELSE target::regrole::text END;
    member record;
BEGIN
    PERFORM idemkey.check_role(role) WHERE target IS NULL;
    PERFORM idemkey.check_setting('level', level,
        coalesce(level IN ('none', 'application', 'monitor', 'operator'), false),
        'It must be "none", "application", "monitor" or "operator".');

    FOR member IN
        SELECT * FROM idemkey.list_members() AS m
        WHERE audience IN ('application', 'monitor', 'operator') AND m.owner <> target
    LOOP
        IF level IN (member.audience, 'operator') THEN
            EXECUTE format('GRANT %s ON %s TO %s', member.privileges, member.object, name);
        ELSIF EXISTS (
            SELECT FROM aclexplode(member.acl) AS a
            WHERE a.grantee = target AND a.grantor <> member.owner
        ) THEN
            RAISE 'another role has granted % privileges on %', name, member.object
                USING ERRCODE = 'dependent_objects_still_exist',
                    HINT = 'The role that granted them must revoke them first.';
        ELSE
            EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', member.object, name);
        END IF;
    END LOOP;
    PERFORM idemkey.record_override('set_access', NULL, name || ': ' || level);
END
$$;
COMMENT ON FUNCTION idemkey.set_access IS
    'give a role the privileges of an application, a monitor or an operator, or none';

COMMENT ON TABLE idemkey.audit IS
    'who overrode a safeguard, resolved an effect or released a key, when and why';

-- Carry over what the database had under 0.1.0.
SELECT idemkey.protect_children(target, commands) FROM idemkey.protected_tables;
INSERT INTO idemkey.first_write SELECT now() WHERE EXISTS (SELECT FROM idemkey.ledger);
INSERT INTO idemkey.namespace
    SELECT option_value, now()
    FROM pg_db_role_setting JOIN pg_database AS d ON d.oid = setdatabase,
        pg_options_to_table(setconfig)
    WHERE datname = current_database() AND setrole = 0::oid AND option_name = 'idemkey.namespace';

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
    FOR member IN SELECT * FROM idemkey.list_members() WHERE is_new LOOP
        FOR grantee IN
            SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
            WHERE a.grantee NOT IN (member.owner, 0::oid)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.object, grantee::regrole);
        END LOOP;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);

        IF member.audience IN ('anyone', 'application') THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
        END IF;
        IF installer IS NOT NULL AND member.audience NOT IN ('anyone', 'owner') THEN
            EXECUTE format('GRANT %s ON %s TO %s WITH GRANT OPTION',
                member.privileges, member.object, installer);
        END IF;
    END LOOP;
END
$$;

GRANT SELECT ON idemkey.health TO pg_monitor;

-- A role that could dump 0.1.0 must be able to dump this new table, which holds no secret.
GRANT SELECT ON idemkey.namespace TO PUBLIC;

-- A database that closed start() must not get enqueue() and take() open, and a role that
-- could dump the tables must be able to dump the outbox.  So each of those new members
-- gets the privileges of an old one.  The server takes a script's GRANTs for initial
-- privileges, which pg_dump leaves out, so we delete its note of them.
DO $$
DECLARE
    member record;
    item record;
BEGIN
    FOR member IN
        SELECT tableoid AS catalog, oid, 'FUNCTION idemkey.' || proname AS name, proacl AS acl,
            (SELECT proacl FROM pg_proc WHERE oid = 'idemkey.start'::regproc) AS wanted
        FROM pg_proc WHERE oid IN ('idemkey.enqueue'::regproc, 'idemkey.take'::regproc)
        UNION ALL
        SELECT tableoid, oid, 'idemkey.outbox', relacl,
            (SELECT relacl FROM pg_class WHERE oid = 'idemkey.progress'::regclass)
        FROM pg_class WHERE oid = 'idemkey.outbox'::regclass
    LOOP
        CONTINUE WHEN member.wanted IS NULL OR member.wanted @> member.acl AND member.wanted <@ member.acl;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.name);
        FOR item IN SELECT * FROM aclexplode(member.wanted) LOOP
            EXECUTE format('GRANT %s ON %s TO %s %s', item.privilege_type, member.name,
                CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
                CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_init_privs WHERE (classoid, objoid) = (member.catalog, member.oid);
        DELETE FROM pg_shdepend USING pg_database AS d
        WHERE (dbid, classid, objid, deptype) = (d.oid, member.catalog, member.oid, 'i')
            AND datname = current_database();
    END LOOP;
END
$$;
