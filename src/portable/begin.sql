-- Installs or upgrades the portable edition of idemkey, version @VERSION@,
-- unless the database has idemkey as an extension.  It can also be the install script
-- and the update script of an extension, as it is in tle.sql.
-- "make script" joins this script from the *.sql files under src/.
--
-- It is one statement, so that it is atomic under any migration runner.  It has no
-- question mark, and no colon before a word, since some runners read those as parameters.
--
-- It builds indexes and columns only on new tables, on the policies, and in an upgrade on the outbox.
-- Some of its functions work only on Citus, and are called only there.  The linter reports those for the whole block.
-- idemkey: ignore-file blocking-index,lock-timeout,never-works,not-analysed,not-exercised,table-rewrite
DO $install$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    old_role text := pg_catalog.current_setting('role');
    type_schema name := coalesce(pg_catalog.current_schema(), 'idemkey');
    home pg_catalog.pg_namespace;
    installed text;
    in_extension boolean := true;
    extension pg_catalog.pg_extension;
    has_privileges boolean;
    old_members text[] := '{}';
    is_distributed boolean := false;
    is_whole boolean;
    is_worker boolean := false;
    -- An upgrade would give a notice for each table that it finds.
    settings jsonb := pg_catalog.jsonb_build_object('client_min_messages',
        CASE pg_catalog.current_setting('client_min_messages') WHEN 'error' THEN 'error' ELSE 'warning' END);
    old_settings jsonb;
    set_policy_acl aclitem[];
    member record;
    grantee oid;
BEGIN

SET LOCAL search_path = pg_catalog, pg_temp;

-- Several instances of an application may run their migrations at once.
PERFORM pg_advisory_xact_lock(hashtextextended('idemkey install', 0));

IF current_setting('server_version_num')::integer < 140000 THEN
    RAISE 'idemkey needs PostgreSQL 14 or later' USING ERRCODE = 'feature_not_supported';
END IF;

-- Find out whether CREATE EXTENSION or ALTER EXTENSION is running this script.  SQL cannot ask
-- that, but this function works only in an extension's script, and only on that extension's tables.
BEGIN
    PERFORM pg_extension_config_dump(coalesce((
        SELECT oid FROM pg_class WHERE (relnamespace, relname) = (to_regnamespace('idemkey'), 'ledger')), 0), '');
EXCEPTION
    WHEN feature_not_supported THEN
        in_extension := false;
    WHEN undefined_table THEN
        NULL;
    WHEN object_not_in_prerequisite_state THEN
        RAISE 'idemkey is already installed in this database, outside this extension' USING ERRCODE = 'duplicate_schema',
            HINT = 'To move its keys, run export.sql, uninstall.sql, CREATE EXTENSION and import.sql in one transaction.';
END;

SELECT substring(prosrc FROM '[0-9.]+') INTO installed
FROM pg_proc WHERE (pronamespace, proname) = (to_regnamespace('idemkey'), 'portable_version');

-- One migration must serve a database that has an extension, and one that cannot have it.  The
-- extension is the edition in C, or this edition under any name.
SELECT e.* INTO extension FROM pg_extension AS e
JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
WHERE (relnamespace, relname) = (to_regnamespace('idemkey'), 'ledger');
IF FOUND AND NOT in_extension THEN
    installed := coalesce(installed, extension.extversion);
    IF string_to_array(installed, '.')::integer[] < string_to_array('@VERSION@', '.')::integer[] THEN
        RAISE WARNING 'the extension % is at version %, and this script leaves it alone', extension.extname, installed
            USING HINT = format(CASE WHEN to_regproc('idemkey.portable_version') IS NULL THEN 'Run %s.'
                WHEN extension.extname = 'idemkey' THEN 'Run tle.sql, and then %s.'
                ELSE 'Add this script to it as an update script, and run %s.' END,
                format('ALTER EXTENSION %I UPDATE', extension.extname));
    END IF;
    PERFORM set_config('search_path', old_path, true);
    RETURN;
END IF;

SELECT * INTO home FROM pg_namespace WHERE nspname = 'idemkey';

-- Citus must not make our schema a shard.  Nor can it put all of our objects on the other nodes before
-- distribute() is called, so they stay on this one, unless it has some of them already, as after a restore.
IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
    is_distributed := EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = to_regclass('idemkey.ledger') AND partmethod = 'h');
    settings := settings || jsonb_build_object('citus.enable_schema_based_sharding', false, 'citus.enable_unsafe_triggers', true,
        'citus.enable_ddl_propagation', EXISTS (SELECT FROM pg_dist_object WHERE (classid, objid) = ('pg_namespace'::regclass, home.oid)));

    -- Citus itself runs an extension's script on every node.
    is_worker := (SELECT groupid <> 0 FROM pg_dist_local_group) AND NOT in_extension;
    IF is_worker AND NOT (is_distributed AND string_to_array(installed, '.')::integer[] >= string_to_array('@VERSION@', '.')::integer[]) THEN
        RAISE 'cannot install or upgrade idemkey on a Citus worker' USING ERRCODE = 'feature_not_supported',
            HINT = 'Run this script on the coordinator.  idemkey.distribute() then puts idemkey on every node.';
    END IF;
END IF;

-- Whoever owns the schema could replace what our SECURITY DEFINER functions call.
IF NOT pg_has_role(home.nspowner, 'USAGE') THEN
    RAISE 'schema "idemkey" belongs to another role' USING ERRCODE = 'insufficient_privilege';
ELSIF home.oid IS NOT NULL AND installed IS NULL THEN
    IF home.nspowner <> to_regrole(quote_ident(current_user)) AND NOT in_extension
        OR EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, home.oid)
            AND NOT (in_extension AND classid = 'pg_extension'::regclass))
    THEN
        RAISE 'schema "idemkey" already exists' USING ERRCODE = 'duplicate_schema',
            HINT = 'It must be empty, and belong to the role that installs idemkey.';
    END IF;
    -- A restore gives the schema its old owner, but creates the extension as the role that restores.
    ALTER SCHEMA idemkey OWNER TO CURRENT_USER;
END IF;

-- A dump made with --no-privileges leaves the server's defaults, so ours are set again.
has_privileges := home.nspacl IS NOT NULL AND NOT has_type_privilege('public', to_regtype('idemkey.caller'), 'USAGE')
    AND NOT has_function_privilege('public', to_regproc('idemkey.list_members'), 'EXECUTE');

-- A dump of a distributed database has the proxies that distribute() made, but plain tables.  And when
-- Citus alters the distribution of a table, it drops the functions that use the table's row type.
is_whole := is_distributed = (to_regproc('idemkey.reserve_here') IS NOT NULL) AND to_regproc('idemkey.check_trust') IS NOT NULL;
IF string_to_array(installed, '.')::integer[] > string_to_array('@VERSION@', '.')::integer[]
    OR installed = '@VERSION@' AND (is_worker OR has_privileges AND is_whole)
THEN
    PERFORM set_config('search_path', old_path, true);
    RETURN;
END IF;

old_settings := (SELECT jsonb_object_agg(name, current_setting(name)) FROM jsonb_object_keys(settings) AS name);
PERFORM set_config(key, value, true) FROM jsonb_each_text(settings);
IF home.oid IS NULL THEN
    CREATE SCHEMA idemkey;
END IF;

-- Until the end of this script, the key type is in our own schema, where declarations can name it.
IF installed IS NOT NULL THEN
    IF home.nspowner <> to_regrole(quote_ident(current_user)) THEN
        PERFORM set_config('role', pg_get_userbyid(home.nspowner), true);
    END IF;
    IF settings -> 'citus.enable_ddl_propagation' = 'true' AND installed <> '0.2.0' THEN
        PERFORM idemkey.copy_dependencies('0');
    END IF;
    SELECT nspname INTO STRICT type_schema
    FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid JOIN pg_namespace AS n ON n.oid = typnamespace
    WHERE attrelid = 'idemkey.ledger'::regclass AND attname = 'key';
    EXECUTE format('ALTER DOMAIN %I.idemkey SET SCHEMA idemkey', type_schema);
    IF NOT has_privileges THEN
        RAISE WARNING 'the privileges of idemkey were lost, and are set as in a new installation'
            USING HINT = 'Repeat your calls of idemkey.set_access().';
    END IF;
END IF;

-- CREATE OR REPLACE neither adds a column, nor removes a function that has gone or has other arguments.
IF installed = '0.2.0' THEN
    ALTER TABLE idemkey.ledger ADD schemas text COLLATE "C";
    ALTER TABLE idemkey.progress ADD first_attempt_at timestamptz;
    ALTER TABLE idemkey.policy ADD retry_for interval;
    ALTER TABLE idemkey.outbox ADD writer text COLLATE "C" NOT NULL DEFAULT '';
    DROP INDEX idemkey.outbox_due; -- idemkey: ignore prefer-concurrently -- the outbox is already locked
    set_policy_acl := (SELECT proacl FROM pg_proc WHERE oid = 'idemkey.set_policy'::regproc AND has_privileges);
    DROP TRIGGER claim_is_completed ON idemkey.ledger;
    -- The application may depend on this function, and it depends on one that goes.
    CREATE OR REPLACE FUNCTION idemkey.fingerprint(request jsonb) RETURNS bytea LANGUAGE sql RETURN NULL::bytea;
    -- idemkey: ignore drop-object -- these are internal, or are made again
    DROP FUNCTION idemkey.add_record, idemkey.admit_effect, idemkey.advance, idemkey.begin_execute, idemkey.begin_insert,
        idemkey.bind, idemkey.cancel_as, idemkey.check_autocommit, idemkey.check_replay_privileges, idemkey.closed_until,
        idemkey.digest, idemkey.end_execute, idemkey.enqueue_as, idemkey.fit_request, idemkey.insert_in_key_order,
        idemkey.insert_once, idemkey.may_believe, idemkey.may_write_any_table, idemkey.parameter_types,
        idemkey.policy_for, idemkey.policy_of, idemkey.progress_after,
        idemkey.read_items, idemkey.read_statement, idemkey.references_of, idemkey.refuse, idemkey.refuse_length,
        idemkey.replay, idemkey.reserve, idemkey.returning, idemkey.save_effect, idemkey.set_policy, idemkey.start_as,
        idemkey.status_as, idemkey.take_as, idemkey.tokens, idemkey.transition, idemkey.words;
    DROP TYPE idemkey.execution, idemkey.insertion;
END IF;
IF installed IS NOT NULL AND has_privileges THEN
    old_members := ARRAY(SELECT object FROM idemkey.list_members());
END IF;

COMMENT ON SCHEMA idemkey IS 'keyed writes';

CREATE FUNCTION idemkey.portable_version() RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$ SELECT '@VERSION@' $$;
COMMENT ON FUNCTION idemkey.portable_version IS
    'internal: the version of the script that was last run';
