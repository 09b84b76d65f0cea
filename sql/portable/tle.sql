-- Registers the portable edition of idemkey, version 0.3.0, with pg_tle.  Run it as a member
-- of pgtle_admin, and then run CREATE EXTENSION idemkey or ALTER EXTENSION idemkey UPDATE.
--
-- "make script" makes this script from src/portable/tle.sql and install.sql.  Like install.sql,
-- it is one statement, and changes nothing if this release or a later one has been run.
DO $tle$
DECLARE
    old_path text := pg_catalog.current_setting('search_path');
    release constant text := '0.3.0';
    registered text;
    earlier text;
    script constant text := $script$
-- Installs or upgrades the portable edition of idemkey, version 0.3.0,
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
    IF string_to_array(installed, '.')::integer[] < string_to_array('0.3.0', '.')::integer[] THEN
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
    IF is_worker AND NOT (is_distributed AND string_to_array(installed, '.')::integer[] >= string_to_array('0.3.0', '.')::integer[]) THEN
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
IF string_to_array(installed, '.')::integer[] > string_to_array('0.3.0', '.')::integer[]
    OR installed = '0.3.0' AND (is_worker OR has_privileges AND is_whole)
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

CREATE OR REPLACE FUNCTION idemkey.portable_version() RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$ SELECT '0.3.0' $$;
COMMENT ON FUNCTION idemkey.portable_version IS
    'internal: the version of the script that was last run';

-- Citus: whether idemkey is distributed, and what it needs of other nodes.  README.md has the design.

-- distribute() replaces this function.  The planner inlines it, and drops the branches that it rules out.
CREATE OR REPLACE FUNCTION idemkey.is_distributed() RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE RETURN false;
COMMENT ON FUNCTION idemkey.is_distributed IS
    'internal: whether distribute() has been called';

CREATE OR REPLACE FUNCTION idemkey.refuse_distributed(what text, detail text, hint text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot %', what USING ERRCODE = 'feature_not_supported', DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_distributed IS
    'internal: raise the error for something that cannot work on Citus';

CREATE OR REPLACE FUNCTION idemkey.is_citus_table(target regclass) RETURNS boolean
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
CREATE OR REPLACE FUNCTION idemkey.query_node(node integer, query text) RETURNS text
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
CREATE OR REPLACE FUNCTION idemkey.run_on_node(node integer, commands text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.note_write_apart() RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.follow_renames_apart(name text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.restore_sign_elsewhere() RETURNS text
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

-- Checking arguments.  The errors are those of the extension.
--
-- Each check is an expression that the planner inlines.  It calls a function only for an unusual value.

CREATE OR REPLACE FUNCTION idemkey.refuse_null(name text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF name = 'key' THEN
        RAISE 'idempotency key is missing' USING ERRCODE = 'null_value_not_allowed',
            HINT = 'Make the key once, before the first attempt, and send it with every retry.';
    END IF;
    RAISE '% must not be null', name USING ERRCODE = 'null_value_not_allowed';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_null IS
    'internal: raise the error for a missing argument';

CREATE OR REPLACE FUNCTION idemkey.refuse_length(name text, value text) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE '% is too long', name USING ERRCODE = 'string_data_right_truncation',
        DETAIL = format('It has %s bytes, and the limit is 255.', octet_length(value));
END
$$;
COMMENT ON FUNCTION idemkey.refuse_length IS
    'internal: raise the error for a key, scope or operation that is too long';

CREATE OR REPLACE FUNCTION idemkey.is_short(name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN octet_length(name) <= 255;
COMMENT ON FUNCTION idemkey.is_short IS
    'internal: whether a scope or an operation is within the limit on its length';

CREATE OR REPLACE FUNCTION idemkey.given_scope(scope text) RETURNS text
    LANGUAGE sql STABLE
    RETURN coalesce(scope, current_setting('idemkey.scope', true), '');
COMMENT ON FUNCTION idemkey.given_scope IS
    'internal: the scope of a call, from its argument or the setting';

CREATE OR REPLACE FUNCTION idemkey.scope_of(scope text) RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN idemkey.is_short(idemkey.given_scope(scope)) THEN idemkey.given_scope(scope)
        ELSE idemkey.refuse_length('scope', idemkey.given_scope(scope)) END;
COMMENT ON FUNCTION idemkey.scope_of IS
    'internal: as given_scope(), but refuse one that is too long';

-- The quotes come off each dot-separated part that has only lower-case letters, digits
-- and underscores, as in ledger/operation.c.
CREATE OR REPLACE FUNCTION idemkey.unquote_operation(operation text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF operation IS NULL THEN
        PERFORM idemkey.refuse_null('operation');
    ELSIF operation = '' THEN
        RAISE 'operation must not be empty' USING ERRCODE = 'invalid_parameter_value';
    ELSIF NOT idemkey.is_short(operation) THEN
        PERFORM idemkey.refuse_length('operation', operation);
    END IF;
    RETURN (
        SELECT string_agg(regexp_replace(part[1], '^"([a-z0-9_]*)"$', '\1'), '' ORDER BY n)
        FROM regexp_matches(operation COLLATE "C", '(("[^"]*("|$)|[^".])+|[.])', 'g')
            WITH ORDINALITY AS parts (part, n));
END
$$;
COMMENT ON FUNCTION idemkey.unquote_operation IS
    'internal: operation_name(), for a name that has quotes or is not valid';

CREATE OR REPLACE FUNCTION idemkey.is_plain_name(operation text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idemkey.is_short(operation) AND operation <> '' AND operation COLLATE "C" NOT LIKE '%"%';
COMMENT ON FUNCTION idemkey.is_plain_name IS
    'internal: whether the name of an operation is valid, and has no quotes';

CREATE OR REPLACE FUNCTION idemkey.operation_name(operation text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_plain_name(operation) THEN operation ELSE idemkey.unquote_operation(operation) END;
COMMENT ON FUNCTION idemkey.operation_name IS
    'internal: the name of an operation, without needless quotes';

-- Any role can set a setting that no library defines, so it may only lower the limit.
CREATE OR REPLACE FUNCTION idemkey.max_size() RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN least(pg_size_bytes(nullif(current_setting('idemkey.max_size', true), '')), 16777216);
COMMENT ON FUNCTION idemkey.max_size IS
    'internal: the largest request or result, in bytes';

CREATE OR REPLACE FUNCTION idemkey.refuse_size(what text) RETURNS void
    LANGUAGE plpgsql PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE '% is too large', what USING ERRCODE = 'program_limit_exceeded',
        DETAIL = format('The limit, idemkey.max_size, is %s bytes.', idemkey.max_size());
END
$$;
COMMENT ON FUNCTION idemkey.refuse_size IS
    'internal: raise the error for a value that is too large';

-- The empty path makes a copy that is not compressed.
CREATE OR REPLACE FUNCTION idemkey.size_of(value jsonb) RETURNS integer
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN pg_column_size(value #> '{}');
COMMENT ON FUNCTION idemkey.size_of IS
    'internal: the size of a JSON value, in bytes';

CREATE OR REPLACE FUNCTION idemkey.check_limits(value jsonb, what text) RETURNS jsonb
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.size_of(value) > idemkey.max_size() THEN
        PERFORM idemkey.refuse_size(what);
    ELSIF value @@ 'strict $.**{200}.type() like_regex "array|object"' THEN
        RAISE '% is nested too deeply', what USING ERRCODE = 'program_limit_exceeded',
            DETAIL = 'The limit is 200 levels.';
    END IF;
    RETURN value;
END
$$;
COMMENT ON FUNCTION idemkey.check_limits IS
    'internal: within_limits(), for a value that may be past them';

-- Each level of nesting takes at least eight bytes, so a small value cannot be too deep.
CREATE OR REPLACE FUNCTION idemkey.within_limits(value jsonb, what text) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.size_of(value) <= 1600 AND current_setting('idemkey.max_size', true) IS NULL THEN value
        ELSE idemkey.check_limits(value, what) END;
COMMENT ON FUNCTION idemkey.within_limits IS
    'internal: return JSON that is not too large or too deep, or raise an error';

CREATE OR REPLACE FUNCTION idemkey.refuse_type(what text, wanted text, value jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF value IS NULL THEN
        PERFORM idemkey.refuse_null(what);
    ELSIF jsonb_typeof(value) = 'string' THEN
        RAISE '% must be a JSON %', what, wanted USING ERRCODE = 'invalid_parameter_value',
            DETAIL = 'It is a JSON string.', HINT = 'The client may have encoded it as JSON twice.';
    END IF;
    RAISE '% must be a JSON %', what, wanted USING ERRCODE = 'invalid_parameter_value',
        DETAIL = format('It is a JSON %s.', jsonb_typeof(value));
END
$$;
COMMENT ON FUNCTION idemkey.refuse_type IS
    'internal: raise the error for JSON of the wrong type';

CREATE OR REPLACE FUNCTION idemkey.check_note(note text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF coalesce(note, '') !~ '[^ \t\n\r\f\v]' THEN
        RAISE 'note must not be blank' USING ERRCODE = 'invalid_parameter_value',
            DETAIL = 'It is kept in idemkey.audit, as the reason.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_note IS
    'internal: refuse an operator''s action that gives no reason';

-- Digests of requests.  key/fingerprint.c describes both versions.  The extension writes version 1.  We write
-- version 2, which SQL computes ten times as fast, and each edition replays a record of either.

CREATE OR REPLACE FUNCTION idemkey.encode_text(value text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN int4send(octet_length(convert_to(value, 'UTF8'))) || convert_to(value, 'UTF8');
COMMENT ON FUNCTION idemkey.encode_text IS
    'internal: a string as its length and its UTF-8';

-- numeric_send() gives the count of digits, the weight, the sign, the scale, and the digits.
CREATE OR REPLACE FUNCTION idemkey.encode_node(value jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE jsonb_typeof(value)
        WHEN 'string' THEN 's'::bytea || idemkey.encode_text(value #>> '{}')
        WHEN 'number' THEN CASE WHEN value::numeric < 0 THEN '-'::bytea ELSE '+' END
            || substr(numeric_send(value::numeric), 3, 2) || substr(numeric_send(value::numeric), 1, 2)
            || substr(numeric_send(value::numeric), 9)
        WHEN 'array' THEN '['::bytea || int4send(jsonb_array_length(value))
        WHEN 'object' THEN '{'::bytea || int4send(jsonb_array_length(jsonb_path_query_array(value, 'strict $.*.type()')))
        WHEN 'null' THEN 'z'
        ELSE CASE WHEN value::boolean THEN 't'::bytea ELSE 'f' END END;
COMMENT ON FUNCTION idemkey.encode_node IS
    'internal: the bytes of a scalar in version 1, or those that begin an array or an object';

-- Recursion would hold a copy of the value for each level.  So we keep a stack of the nodes that are still
-- to be encoded, each with its member's name.  A node's children overwrite it, the first on top.
CREATE OR REPLACE FUNCTION idemkey.encode_json(value jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    nodes jsonb[] := ARRAY[value];
    names bytea[] := '{""}';
    top integer := 1;
    child record;
    parts bytea[] := '{}';
BEGIN
    WHILE top > 0 LOOP
        value := nodes[top];
        nodes[top] := NULL;
        parts := parts || (names[top] || idemkey.encode_node(value));
        top := top - 1;
        IF jsonb_typeof(value) = 'array' THEN
            FOR i IN REVERSE jsonb_array_length(value) - 1 .. 0 LOOP
                top := top + 1;
                nodes[top] := value -> i;
                names[top] := '';
            END LOOP;
        ELSIF jsonb_typeof(value) = 'object' THEN
            FOR child IN SELECT idemkey.encode_text(m.key) AS name, m.value FROM jsonb_each(value) AS m ORDER BY 1 DESC LOOP
                top := top + 1;
                nodes[top] := child.value;
                names[top] := child.name;
            END LOOP;
        END IF;
    END LOOP;
    RETURN (SELECT string_agg(part, '') FROM unnest(parts) AS part);
END
$$;
COMMENT ON FUNCTION idemkey.encode_json IS
    'internal: the bytes that version 1 digests';

CREATE OR REPLACE FUNCTION idemkey.digest_1(kind bytea, value jsonb) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    RETURN '\x01'::bytea || substr(sha256(kind || idemkey.encode_json(value)), 1, 16);
COMMENT ON FUNCTION idemkey.digest_1 IS
    'internal: version 1 of the fingerprint of a request (r) or of a statement (s)';

CREATE OR REPLACE FUNCTION idemkey.digest_2(kind bytea, spelled text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN '\x02'::bytea || substr(sha256(kind || convert_to(spelled, 'UTF8')), 1, 16);
COMMENT ON FUNCTION idemkey.digest_2 IS
    'internal: version 2 of a fingerprint, from text whose fractions do not end in zeros';

CREATE OR REPLACE FUNCTION idemkey.is_utf8_database() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN getdatabaseencoding() = 'UTF8';
END
$$;
COMMENT ON FUNCTION idemkey.is_utf8_database IS
    'internal: whether the database''s encoding, which never changes, is UTF-8';

CREATE OR REPLACE FUNCTION idemkey.is_ascii(value text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_utf8_database() THEN length(value) = octet_length(value)
        ELSE value COLLATE "C" !~ '[^\u0001-\u007f]' END;
COMMENT ON FUNCTION idemkey.is_ascii IS
    'internal: whether text is all ASCII';

-- The order of an object's members depends on the database's encoding, unless their names are ASCII.
-- Version 1 does not, and so serves for any other request.
--
-- Removing zeros changes the value only if some were in a string.  We then start again with a pattern that
-- matches each string whole, and so keeps it, but is several times as slow.  \x3f is a question mark.
CREATE OR REPLACE FUNCTION idemkey.normalize_and_digest(kind bytea, value jsonb, spelled text) RETURNS bytea
    LANGUAGE plpgsql STABLE PARALLEL SAFE
AS $$
DECLARE
    zeros constant text := '([.][0-9]*[1-9])0+([],}]|$)|[.]0+([],}]|$)';
    trimmed text;
BEGIN
    IF NOT idemkey.is_ascii(spelled) AND spelled COLLATE "C" ~ '[^\u0001-\u007f]([^"\\]|\\.)*": ' THEN
        RETURN idemkey.digest_1(kind, value);
    ELSIF spelled COLLATE "C" !~ zeros THEN
        RETURN idemkey.digest_2(kind, spelled);
    END IF;
    trimmed := regexp_replace(spelled COLLATE "C", zeros, '\1\2\3', 'g');
    IF trimmed::jsonb <> value THEN
        trimmed := regexp_replace(spelled COLLATE "C", E'("(\x3f:[^"\\\\]|\\\\.)*")|' || zeros, '\1\2\3\4', 'g');
    END IF;
    RETURN idemkey.digest_2(kind, trimmed);
END
$$;
COMMENT ON FUNCTION idemkey.normalize_and_digest IS
    'internal: digest(), for a value that may have a fraction, or a name that is not ASCII';

-- "spelled" is the value as text.  The caller keeps it in a variable, so that the planner can inline this.
CREATE OR REPLACE FUNCTION idemkey.digest(kind bytea, value jsonb, spelled text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN idemkey.is_ascii(spelled) AND spelled COLLATE "C" NOT LIKE '%.%' THEN idemkey.digest_2(kind, spelled)
        ELSE idemkey.normalize_and_digest(kind, value, spelled) END;
COMMENT ON FUNCTION idemkey.digest IS
    'internal: the fingerprint to store for a request (r) or a statement (s)';

CREATE OR REPLACE FUNCTION idemkey.fingerprint(request jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.digest_1('r', idemkey.within_limits(request, 'request'));
END
$$;
COMMENT ON FUNCTION idemkey.fingerprint IS
    'the digest by which requests are compared';

-- The type of keys, and the functions that make them.

CREATE OR REPLACE FUNCTION idemkey.refuse_key(key text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF octet_length(key) > 255 THEN
        PERFORM idemkey.refuse_length('idempotency key', key);
    END IF;
    RAISE 'invalid idempotency key' USING ERRCODE = 'invalid_text_representation', DETAIL = CASE
        WHEN key = '' THEN 'A key cannot be empty.'
        WHEN key ~ '[^ -~]'
            THEN format('Character %s is not printable ASCII.', length(substring(key FROM '^[ -~]*')) + 1)
        ELSE 'A key cannot start or end with a space.' END;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_key IS
    'internal: raise the error for text that is not a key';

IF to_regtype('idemkey.idemkey') IS NULL THEN
    CREATE DOMAIN idemkey.idemkey AS text COLLATE "C" CONSTRAINT is_key CHECK (
        CASE WHEN octet_length(VALUE) <= 255 AND VALUE ~ '^[!-~]+( +[!-~]+)*$' THEN true
            ELSE idemkey.refuse_key(VALUE) END);
END IF;
COMMENT ON DOMAIN idemkey.idemkey IS
    'idempotency key: 1 to 255 printable ASCII characters';

CREATE OR REPLACE FUNCTION idemkey.fold_uuid(key idemkey.idemkey) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF key IS NULL THEN
        PERFORM idemkey.refuse_null('key');
    ELSIF key ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN
        RETURN lower(key);
    END IF;
    RETURN key;
END
$$;
COMMENT ON FUNCTION idemkey.fold_uuid IS
    'internal: key_of(), for a key that is missing or may be a UUID in upper case';

-- A domain cannot change its input, so each function that takes a key calls this.
CREATE OR REPLACE FUNCTION idemkey.key_of(key idemkey.idemkey) RETURNS idemkey.idemkey
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN key = lower(key) OR octet_length(key) <> 36 THEN key ELSE idemkey.fold_uuid(key) END;
COMMENT ON FUNCTION idemkey.key_of IS
    'internal: a key as it is stored, with a UUID in lower case';

-- The pattern is that of RFC 9651's parameters, as in key/header.c.
CREATE OR REPLACE FUNCTION idemkey.from_header(header text) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    key text COLLATE "C" := btrim(header, E' \t');
    quoted text COLLATE "C";
    rest text COLLATE "C";
    fault text;
BEGIN
    IF starts_with(key, '"') THEN
        quoted := substring(key FROM '^"(([^"\\]|\\["\\])*)');
        rest := substr(key, length(quoted) + 2);
        key := regexp_replace(quoted, '\\(.)', '\1', 'g');
        fault := CASE
            WHEN rest = '"' THEN NULL
            WHEN rest = '' THEN 'The closing quote is missing.'
            WHEN rest !~ '^"' THEN 'A backslash can only escape a quote or a backslash.'
            WHEN rest !~ '^";' THEN 'There is text after the closing quote.'
            WHEN rest !~ ('^"(; *[a-z*][-a-z0-9_.*]*(=(@{0,1}-{0,1}[0-9]{1,15}|-{0,1}[0-9]{1,12}[.][0-9]{1,3}'
                '|"([] !#-[^-~]|\\["\\])*"|[A-Za-z*][-!#$%&''*+.^_`|~0-9A-Za-z:/]*'
                '|:[A-Za-z0-9+/=]*:|\u003f[01]'
                '|%"([ !#$&-~]|%[0-7][0-9a-f]|%(c[2-9a-f]|d[0-9a-f])%[89ab][0-9a-f]'
                '|%(e0%[ab]|ed%[89]|e[1-9abcef]%[89ab])[0-9a-f]%[89ab][0-9a-f]'
                '|%(f0%[9ab]|f4%8|f[1-3]%[89ab])[0-9a-f](%[89ab][0-9a-f]){2})*")){0,1})*$')
                THEN 'The parameters after the key are malformed.' END;
    END IF;
    IF fault IS NULL AND lower(key) IN ('null', 'undefined') THEN
        fault := format('"%s" is what a client sends when it has no key.', key);
    END IF;
    IF fault IS NOT NULL THEN
        RAISE 'invalid Idempotency-Key header' USING ERRCODE = 'invalid_text_representation', DETAIL = fault;
    END IF;
    RETURN idemkey.key_of(key);
END
$$;
COMMENT ON FUNCTION idemkey.from_header IS
    'the key in an Idempotency-Key header, bare or quoted';

-- A version 7 UUID has 12 bits for a fraction of its millisecond.  We take its variant and
-- its 62 random bits from a version 4 UUID.
CREATE OR REPLACE FUNCTION idemkey.generate(prefix text DEFAULT '') RETURNS idemkey.idemkey
    LANGUAGE plpgsql VOLATILE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    micros bigint := extract(epoch FROM clock_timestamp()) * 1000000;
    head bigint := (micros / 1000 << 16) | x'7000'::integer | (micros % 1000 * 4096 / 1000);
BEGIN
    IF prefix IS NULL THEN
        PERFORM idemkey.refuse_null('prefix');
    END IF;
    RETURN prefix || encode(int8send(head) || substr(uuid_send(gen_random_uuid()), 9), 'hex')::uuid;
END
$$;
COMMENT ON FUNCTION idemkey.generate IS
    'a new time-ordered random key';

CREATE OR REPLACE FUNCTION idemkey.derive(key idemkey.idemkey, step text) RETURNS idemkey.idemkey
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    key := idemkey.key_of(key);
    IF step IS NULL THEN
        PERFORM idemkey.refuse_null('step');
    END IF;
    RETURN left(key, 222) || ':'
        || encode(substr(sha256(idemkey.encode_text(key) || idemkey.encode_text(step)), 1, 16), 'hex');
END
$$;
COMMENT ON FUNCTION idemkey.derive IS
    'a stable key for one step of a request';

-- The ledger, and what the shared views need of it.

-- The states are those of ledger/record.h.  A record in the state 'c' is a placeholder,
-- whose expires_at already has the retention in it.
CREATE TABLE IF NOT EXISTS idemkey.ledger (
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    written_in xid8 NOT NULL DEFAULT '0', -- the transaction that last wrote the record
    checked_at timestamptz,               -- set only in an open claim; see claim.sql
    state "char" NOT NULL,
    key idemkey.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    result jsonb,
    shared_with text COLLATE "C",
    in_shared_role boolean,
    schemas text COLLATE "C",             -- of a call with no scope; see once/tenants.c
    PRIMARY KEY (key, scope)
);
COMMENT ON TABLE idemkey.ledger IS
    'internal: one record for each key that has been used';

CREATE INDEX IF NOT EXISTS ledger_expiry ON idemkey.ledger (expires_at);
COMMENT ON INDEX idemkey.ledger_expiry IS
    'internal: finds the records that purge must handle';

CREATE SEQUENCE IF NOT EXISTS idemkey.reliance;
COMMENT ON SEQUENCE idemkey.reliance IS
    'internal: set by a replay, so that its transaction commits as a writer';

-- On a Citus worker, the sequence has a range that does not include 1.
CREATE OR REPLACE FUNCTION idemkey.rely() RETURNS bigint
    LANGUAGE sql
AS $$
    SELECT CASE WHEN idemkey.is_distributed() THEN (pg_logical_emit_message(true, 'idemkey', '') - '0/0'::pg_lsn)::bigint
        ELSE setval('idemkey.reliance', 1) END
$$;
COMMENT ON FUNCTION idemkey.rely IS
    'internal: write WAL, so that this transaction commits as a writer';

-- A restore copies these rows too, but gives the ledger another OID.
CREATE TABLE IF NOT EXISTS idemkey.written (
    ledger oid NOT NULL
);
ALTER TABLE idemkey.written REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.written IS
    'internal: the ledgers that have had a record of their own';

CREATE OR REPLACE VIEW idemkey.first_write AS
    SELECT FROM idemkey.written WHERE ledger = 'idemkey.ledger'::regclass;
COMMENT ON VIEW idemkey.first_write IS
    'internal: has a row once this database has written a record of its own';

-- The setting saves looking again in this session.  A rollback undoes it with the row.
CREATE OR REPLACE FUNCTION idemkey.is_first_write() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN current_setting('idemkey_state.has_written', true) IS DISTINCT FROM 'on';
COMMENT ON FUNCTION idemkey.is_first_write IS
    'internal: whether this session has yet to call note_write()';

CREATE OR REPLACE FUNCTION idemkey.note_write() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM idemkey.first_write) THEN
        IF idemkey.is_distributed() THEN
            PERFORM idemkey.note_write_apart();
        ELSE
            INSERT INTO idemkey.written VALUES ('idemkey.ledger'::regclass);
        END IF;
    END IF;
    PERFORM set_config('idemkey_state.has_written', 'on', false);
END
$$;
COMMENT ON FUNCTION idemkey.note_write IS
    'internal: give the view first_write a row';

CREATE OR REPLACE FUNCTION idemkey.pack(jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN $1;
COMMENT ON FUNCTION idemkey.pack IS
    'internal: a result as it is stored';

CREATE OR REPLACE FUNCTION idemkey.unpack(jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN $1;
COMMENT ON FUNCTION idemkey.unpack IS
    'internal: a stored result as jsonb';

CREATE OR REPLACE FUNCTION idemkey.state_name(state "char", deadline timestamptz DEFAULT 'infinity') RETURNS text
    LANGUAGE sql VOLATILE PARALLEL SAFE
    RETURN CASE state
        WHEN 'c' THEN 'claimed' WHEN 's' THEN 'succeeded' WHEN 'x' THEN 'cancelled'
        WHEN 't' THEN 'expired' WHEN 'q' THEN 'queued' WHEN 'r' THEN 'retryable'
        WHEN 'u' THEN 'unknown' WHEN 'd' THEN 'dead' WHEN 'f' THEN 'failed' WHEN 'o' THEN 'succeeded'
        WHEN 'p' THEN CASE WHEN deadline <= clock_timestamp() THEN 'unknown' ELSE 'pending' END END;
COMMENT ON FUNCTION idemkey.state_name IS
    'internal: the name of a stored state, which is unknown once a lease has lapsed';

CREATE OR REPLACE FUNCTION idemkey.is_unsettled(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{q, p, r, u, d}');
COMMENT ON FUNCTION idemkey.is_unsettled IS
    'internal: whether a state is that of an effect with no final outcome';

CREATE OR REPLACE FUNCTION idemkey.is_outside(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{q, p, r, u, d, f, o}');
COMMENT ON FUNCTION idemkey.is_outside IS
    'internal: whether a state is that of an effect outside the database';

CREATE OR REPLACE FUNCTION idemkey.has_result(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{s, f, o}');
COMMENT ON FUNCTION idemkey.has_result IS
    'internal: whether a state has a saved result';

CREATE OR REPLACE FUNCTION idemkey.time_after(start timestamptz, span interval) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (start AT TIME ZONE interval '0' + span) AT TIME ZONE interval '0';
COMMENT ON FUNCTION idemkey.time_after IS
    'internal: start + span, with days and months counted in UTC';

-- Refusing a key with no scope where the database can tell that there are tenants.
-- tenants.c explains when each check is made.

CREATE OR REPLACE FUNCTION idemkey.refuse_unscoped(key text, detail text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.session_role() RETURNS name
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN coalesce(nullif(current_setting('role'), 'none'), SESSION_USER);
COMMENT ON FUNCTION idemkey.session_role IS
    'internal: the role that the session has logged in as, or has taken with SET ROLE';

CREATE OR REPLACE FUNCTION idemkey.can_read(reader oid, target oid) RETURNS boolean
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
CREATE OR REPLACE FUNCTION idemkey.check_row_security(caller text, key text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.is_tenants_schema(schema name, shared name[]) RETURNS boolean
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

CREATE OR REPLACE FUNCTION idemkey.names_differ(one name[], other name[]) RETURNS boolean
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
CREATE OR REPLACE FUNCTION idemkey.check_schemas(key text, recorded text, present text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.check_claim_schema(key text, recorded text, used text) RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.refuse_table(kind text, name name) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.check_citus_table(target text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = target::oid
        GROUP BY shardid
        HAVING (SELECT groupid FROM pg_dist_local_group) <> 0 OR count(*) = 1
            AND (max(groupid) <> 0 OR NOT current_setting('citus.enable_local_execution')::boolean)
    ) THEN
        PERFORM idemkey.refuse_distributed(format('make a keyed write to distributed table "%s"', relname),
            'Its rows would not commit and survive together with the key''s record.',
            'Call idemkey.distribute() on the coordinator.')
        FROM pg_class WHERE oid = target::oid;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_table IS
    'internal: refuse a table that Citus would commit apart from the ledger';

-- A function that Citus delegates to a worker takes no lock here, and may write anything.  We
-- cannot see whether one was called, only that the transaction has reached another node.
CREATE OR REPLACE FUNCTION idemkey.check_citus_delegation() RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.check_local_writes() RETURNS void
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

-- Checking that a caller may use a function, where the server's own check is not enough.

CREATE OR REPLACE FUNCTION idemkey.refuse_access(entry regproc) RETURNS name
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'permission denied for function %', entry USING ERRCODE = 'insufficient_privilege';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_access IS
    'internal: raise the error for a function that the caller may not call';

-- The SECURITY DEFINER functions are open to all, so each must check that its caller
-- could have come through the public function.
CREATE OR REPLACE FUNCTION idemkey.check_access(caller name, entry regproc) RETURNS name
    LANGUAGE sql
    RETURN CASE WHEN has_function_privilege(caller, entry, 'EXECUTE') THEN caller ELSE idemkey.refuse_access(entry) END;
COMMENT ON FUNCTION idemkey.check_access IS
    'internal: return the caller if it may call a function, or raise an error';

-- A restore without privileges opens every function to PUBLIC, and leaves the domain "caller" open.
-- Until install.sql has mended that, only a grant of the one function makes an operator.  We know
-- a grant of them all, to PUBLIC or by default privileges, by its including list_members().
CREATE OR REPLACE FUNCTION idemkey.check_operator(entry name, caller name DEFAULT idemkey.session_role()) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    closed pg_proc := (SELECT p FROM pg_proc AS p WHERE oid = 'idemkey.list_members'::regproc);
BEGIN
    IF (has_type_privilege('public', 'idemkey.caller', 'USAGE') OR has_function_privilege('public', closed.oid, 'EXECUTE'))
        AND NOT pg_has_role(caller, closed.proowner, 'USAGE')
        AND NOT EXISTS (
            SELECT grantee FROM pg_proc, aclexplode(proacl)
            WHERE (proname, pronamespace) = (entry, closed.pronamespace)
                AND (grantee = 0 OR pg_has_role(caller, grantee, 'USAGE'))
            EXCEPT
            SELECT grantee FROM aclexplode(coalesce(closed.proacl, acldefault('f', closed.proowner))))
    THEN
        RAISE 'permission denied for function %', entry USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'The privileges of idemkey have been lost, as by a restore with --no-privileges.',
            HINT = 'Run install.sql again, and repeat your calls of idemkey.set_access().';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_operator IS
    'internal: keep an operator''s function closed while its privileges are lost';

CREATE TABLE IF NOT EXISTS idemkey.progress (
    deadline timestamptz NOT NULL,
    attempt integer NOT NULL,
    failures integer NOT NULL,
    failed boolean NOT NULL,
    resolved boolean NOT NULL,
    downstream_key uuid NOT NULL,
    key idemkey.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    context jsonb,
    last_error jsonb,
    first_attempt_at timestamptz,
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX IF NOT EXISTS progress_unsettled ON idemkey.progress (deadline)
    WHERE deadline OPERATOR(pg_catalog.<) 'infinity';
COMMENT ON INDEX idemkey.progress_unsettled IS
    'internal: finds the rows of the view needs_attention';
COMMENT ON TABLE idemkey.progress IS
    'internal: the rest of the record of each effect outside the database';

CREATE TABLE IF NOT EXISTS idemkey.audit (
    recorded_at timestamptz NOT NULL,
    login text NOT NULL,
    role text NOT NULL,
    action text NOT NULL,
    operation text COLLATE "C",
    scope text COLLATE "C",
    key idemkey.idemkey,
    attempt integer,
    outcome text,
    note text
) USING heap;
ALTER TABLE idemkey.audit REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.audit IS
    'who overrode a safeguard, resolved an effect or released a key, when and why';

-- Policies.  A null setting is inherited from the operation '*', and then from
-- the built-in default.  An empty string or array says "none".

CREATE TABLE IF NOT EXISTS idemkey.policy (
    operation text COLLATE "C" PRIMARY KEY,
    retention interval,
    tombstone interval,
    key_prefixes text[],
    require_scope boolean,
    shared_with text,
    on_busy text,
    lease interval,
    max_attempts integer,
    on_lapse text,
    owner text,
    frozen boolean,
    retry_for interval
) USING heap;
COMMENT ON TABLE idemkey.policy IS
    'internal: the settings that set_policy() was given';

CREATE TABLE IF NOT EXISTS idemkey.revoked_prefixes (
    prefix text COLLATE "C" PRIMARY KEY
) USING heap;
COMMENT ON TABLE idemkey.revoked_prefixes IS
    'the families of keys that are refused';

-- The built-in defaults come from src/ledger/defaults.h.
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

-- This is policy_closed_for() of policy.c.  It is a definer's function for the view "records".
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

CREATE OR REPLACE FUNCTION idemkey.lock_policy(operation text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    SELECT p.frozen FROM idemkey.policies AS p
    WHERE p.operation IN ($1, '*') ORDER BY p.operation = '*' LIMIT 1;
$$;
COMMENT ON FUNCTION idemkey.lock_policy IS
    'internal: keep others from changing policies, and say if this one is frozen';

CREATE OR REPLACE FUNCTION idemkey.check_unfrozen(operation text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.follow_renames(operation);
    IF idemkey.lock_policy(operation) THEN
        RAISE 'policy of % is frozen', operation USING ERRCODE = 'IK004',
            HINT = 'Call idemkey.reopen_policy() with a reason first.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_unfrozen IS
    'internal: refuse to change a frozen policy';

CREATE OR REPLACE FUNCTION idemkey.check_setting(name text, value text, valid boolean, rule text)
RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT valid THEN
        RAISE 'invalid value for %: %', name, coalesce('"' || value || '"', 'null')
            USING ERRCODE = 'invalid_parameter_value', DETAIL = rule;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_setting IS
    'internal: refuse a value that is not valid';

CREATE OR REPLACE FUNCTION idemkey.check_prefix(name text, prefix text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_setting(name, prefix,
        coalesce(prefix COLLATE "C" ~ '^[!-~][ -~]{0,254}$', false),
        'A prefix is 1 to 255 printable ASCII characters, and does not start with a space.')
$$;
COMMENT ON FUNCTION idemkey.check_prefix IS
    'internal: refuse a prefix that all keys have, or that none can';

CREATE OR REPLACE FUNCTION idemkey.check_role(role text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE 'role "%" does not exist', role USING ERRCODE = 'undefined_object';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_role IS
    'internal: refuse the name of a role that does not exist';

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
    PERFORM idemkey.check_operator('set_policy');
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

CREATE OR REPLACE FUNCTION idemkey.reset_policy(operation text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_operator('reset_policy');
    SELECT idemkey.check_unfrozen(idemkey.operation_name($1));
    DELETE FROM idemkey.policy WHERE operation = idemkey.operation_name($1);
$$;
COMMENT ON FUNCTION idemkey.reset_policy IS
    'return an operation to the defaults';

CREATE OR REPLACE FUNCTION idemkey.record_override(action text, operation text, note text)
RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    -- Citus needs a scope to place a row by.
    INSERT INTO idemkey.audit (recorded_at, login, role, action, operation, note, scope)
    VALUES (clock_timestamp(), session_user, idemkey.session_role(), $1, $2, $3, CASE WHEN idemkey.is_distributed() THEN '' END)
$$;
COMMENT ON FUNCTION idemkey.record_override IS
    'internal: add a row to idemkey.audit';

CREATE OR REPLACE FUNCTION idemkey.reopen_policy(operation text, reason text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reopened text := idemkey.operation_name(operation);
BEGIN
    PERFORM idemkey.check_operator('reopen_policy');
    PERFORM idemkey.follow_renames(reopened);
    PERFORM idemkey.check_setting('reason', reason, coalesce(reason ~ '\S', false),
        'It is kept in idemkey.audit, and must not be blank.');
    IF NOT idemkey.lock_policy(reopened) THEN
        RAISE 'policy of % is not frozen', reopened
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;

    INSERT INTO idemkey.policy (operation, frozen) VALUES (reopened, false)
    ON CONFLICT ON CONSTRAINT policy_pkey DO UPDATE SET frozen = false;
    PERFORM idemkey.record_override('reopen_policy', reopened, reason);
END
$$;
COMMENT ON FUNCTION idemkey.reopen_policy IS
    'allow changes to a frozen policy again, recording who did so and why';

CREATE OR REPLACE FUNCTION idemkey.revoke_prefix(prefix text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_operator('revoke_prefix');
    SELECT idemkey.check_prefix('prefix', $1);
    INSERT INTO idemkey.revoked_prefixes VALUES ($1) ON CONFLICT DO NOTHING;
    SELECT idemkey.record_override('revoke_prefix', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.revoke_prefix IS
    'refuse every key that starts with a prefix';

-- The namespace of downstream keys, stored so that it travels with the records.

CREATE TABLE IF NOT EXISTS idemkey.namespace (
    name text NOT NULL,
    set_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.namespace REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.namespace IS
    'internal: the name that set_namespace() was given';

CREATE OR REPLACE FUNCTION idemkey.set_namespace(name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_operator('set_namespace');
    SELECT idemkey.check_setting('name', $1, coalesce(octet_length($1) <= 255, false),
        'It must be at most 255 bytes.');
    INSERT INTO idemkey.namespace VALUES ($1, clock_timestamp());
    SELECT idemkey.record_override('set_namespace', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.set_namespace IS
    'store the name from which downstream keys are derived';

-- Loading another database's settings over this one's, as a data-only restore or a
-- subscription does.  A unique violation would fail the one and stall the other.

-- Merge an inserted row into any existing one.  The new settings win, except that we
-- never shorten a retention or a tombstone.  If this database has keys of its own,
-- that includes the lengths inherited from '*'.  The arriving keys may be of any
-- operation, so the tombstone of an arriving '*' becomes the minimum for all.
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

CREATE OR REPLACE TRIGGER merge BEFORE INSERT ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE OR REPLACE TRIGGER merge BEFORE INSERT ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE OR REPLACE TRIGGER merge BEFORE INSERT ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
COMMENT ON TRIGGER merge ON idemkey.namespace IS 'internal: keeps the table to one row';
COMMENT ON TRIGGER merge ON idemkey.revoked_prefixes IS 'internal: skips a duplicate';
COMMENT ON TRIGGER merge ON idemkey.policy IS 'internal: combines two policies of an operation';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER merge;

-- Keeping a table's policy in force when the table gets another name.  See rename.c.

-- The old name keeps its policy, for the records that have that name and for a
-- table that may take its place.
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

-- Only a superuser may create an event trigger, so the portable edition notes each policy's
-- table, and copies the policy once it finds that the table has another name.
--
-- A restore changes every OID.  It also computes a generated column afresh, as does any update
-- of "operation".  This function is declared immutable so that the column can be generated.
CREATE OR REPLACE FUNCTION idemkey.table_named(operation text) RETURNS oid
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    SELECT oid FROM pg_class
    WHERE strpos($1, '.') > 0 AND strpos($1, replace(relname, '"', '""')) > 0
        AND idemkey.operation_name(format('%s.%I', relnamespace::regnamespace, relname)) = $1
$$;
COMMENT ON FUNCTION idemkey.table_named IS
    'internal: the table whose inserts have an operation, or null';

IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'idemkey.policy'::regclass AND attname = 'target') THEN
    ALTER TABLE idemkey.policy ADD target oid GENERATED ALWAYS AS (idemkey.table_named(operation)) STORED;
END IF;
CREATE INDEX IF NOT EXISTS policy_target ON idemkey.policy (target);
COMMENT ON INDEX idemkey.policy_target IS
    'internal: finds the policy of a table that has been renamed';

-- We also note the table of the policy "name", in case it was created after that policy.
CREATE OR REPLACE FUNCTION idemkey.follow_renames(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    stale record;
BEGIN
    FOR stale IN
        SELECT p AS policy, identity FROM idemkey.policy AS p, pg_identify_object('pg_class'::regclass, target, 0)
        WHERE CASE WHEN identity IS NOT NULL THEN idemkey.operation_name(identity) <> operation
            WHEN operation = $1 THEN idemkey.table_named(operation) IS NOT NULL END
            AND (target IS NOT NULL OR operation = $1)
    LOOP
        IF stale.identity IS NOT NULL THEN
            PERFORM idemkey.copy_policy(stale.policy, idemkey.operation_name(stale.identity));
        END IF;
        UPDATE idemkey.policy SET operation = operation WHERE operation = (stale.policy).operation;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.follow_renames IS
    'internal: copy the policies of the tables that have been renamed or moved';

-- Detecting that the ledger may be only partly restored.  See restore.c.

-- psql is briefly idle between two tables of a plain dump, so we also count a session
-- that was loading one just now.  The last test needs no session, and so also detects
-- a restore that stopped part of the way.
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
    RETURN idemkey.restore_sign_elsewhere();
END
$$;
COMMENT ON FUNCTION idemkey.restore_sign IS
    'internal: why a restore seems to be under way, or an empty string';

-- The requests of enqueued effects.  outbox.h describes the columns.

CREATE TABLE IF NOT EXISTS idemkey.outbox (
    due_at timestamptz NOT NULL,
    in_doubt boolean NOT NULL,
    key idemkey.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    request jsonb NOT NULL,
    writer text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX IF NOT EXISTS outbox_due ON idemkey.outbox (operation, writer, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';
COMMENT ON TABLE idemkey.outbox IS
    'internal: the request of each enqueued effect, until it is settled';

-- This is outbox_writer() of outbox.c.
CREATE OR REPLACE FUNCTION idemkey.outbox_writer(role text, shared_with text, in_shared_role boolean) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN quote_ident(role) || CASE WHEN coalesce(shared_with, '') = '' THEN ''
        ELSE CASE WHEN in_shared_role THEN ' in ' ELSE ' not in ' END || quote_ident(shared_with) END;
COMMENT ON FUNCTION idemkey.outbox_writer IS
    'internal: all that decides which roles may take an effect';

-- What operators can see of the ledger.

-- These views name the collation of "scope", since distribute() changes that of the column.
-- A longer policy reaches a tombstone's row only when purge is about to delete it.
CREATE OR REPLACE VIEW idemkey.records AS
    SELECT l.scope COLLATE "C" AS scope, l.key, nullif(operation, '') AS operation, role,
        idemkey.state_name(state, coalesce(deadline, 'infinity')) AS state,
        idemkey.unpack(result) AS result, attempt, created_at,
        greatest(expires_at, CASE WHEN state IN ('t', 'x')
            THEN (created_at AT TIME ZONE 'UTC' + idemkey.closed_for(operation)) AT TIME ZONE 'UTC' END) AS expires_at
    FROM idemkey.ledger AS l
    LEFT JOIN idemkey.progress AS p
        ON p.scope = l.scope AND p.key = l.key;
COMMENT ON VIEW idemkey.records IS
    'the record of every key, of every role';

-- An effect whose lease or retry_after ends far ahead would otherwise be hidden until then.
-- We read the clock in a subquery, since an index scan cannot use a volatile function.
CREATE OR REPLACE VIEW idemkey.needs_attention AS
    SELECT l.scope COLLATE "C" AS scope, l.key, l.operation, idemkey.state_name(state, deadline) AS state, attempt,
        coalesce(
            (SELECT owner FROM idemkey.policies AS s WHERE s.operation IN (l.operation, '*')
             ORDER BY s.operation = '*' LIMIT 1),
            role) AS owner,
        clock_timestamp() - CASE state WHEN 'q' THEN deadline ELSE created_at END AS age,
        coalesce(context,
            (SELECT request FROM idemkey.outbox AS o
             WHERE o.scope = l.scope AND o.key = l.key)) AS context,
        last_error, downstream_key, failures < attempt AND NOT resolved AS in_doubt
    FROM idemkey.progress AS p
    JOIN idemkey.ledger AS l ON l.scope = p.scope AND l.key = p.key
    WHERE deadline < 'infinity' AND (deadline <= (SELECT clock_timestamp())
        OR deadline > (SELECT clock_timestamp() + '24 hours')
            AND (state = 'p' OR state = 'r' AND deadline > (SELECT clock_timestamp() + '30 days')));
COMMENT ON VIEW idemkey.needs_attention IS
    'the effects that are unknown, dead, overdue for an attempt, or put off for too long';

-- Group the records of one request into runs, in which each follows the last "within".
-- The first 17 bytes of a fingerprint are its version and its digest.
CREATE OR REPLACE FUNCTION idemkey.suspected_duplicates("within" interval)
RETURNS TABLE (
    scope text,
    operation text,
    keys idemkey.idemkey[],
    first_at timestamptz,
    last_at timestamptz
)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    PERFORM idemkey.check_operator('suspected_duplicates');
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

-- One row for a monitoring system.  It holds no key, scope, request or result.

-- The counts of records come from a sample of about 8 MB of the ledger.
CREATE OR REPLACE VIEW idemkey.health AS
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

-- Facts about the database that let a call skip a query.
--
-- Each function named may_have_* is declared immutable, so that the planner replaces a call by its result.
-- It then costs nothing until the caller is planned again.  That is sound only because the server discards
-- the caller's plan whenever the fact may have changed, and each function says why it does.

CREATE OR REPLACE FUNCTION idemkey.has_pages(relation regclass) RETURNS boolean
    LANGUAGE sql
    RETURN pg_relation_size(relation, 'main') <> 0;
COMMENT ON FUNCTION idemkey.has_pages IS
    'internal: false if a table is empty, whatever the snapshot';

-- This is for our three tables of settings, and a PL/pgSQL function must call it directly, with a constant.  The plan
-- then depends on this function, which discard_plans() alters.  It also depends on the table, which changes when a
-- restore disables and enables that trigger, and when distribute() moves its rows to a shard.
CREATE OR REPLACE FUNCTION idemkey.may_have_rows(settings regclass) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.is_distributed() OR idemkey.has_pages(settings);
END
$$;
COMMENT ON FUNCTION idemkey.may_have_rows IS
    'internal: false if a table of settings is empty';

CREATE OR REPLACE FUNCTION idemkey.discard_plans() RETURNS trigger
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
CREATE OR REPLACE FUNCTION idemkey.refresh_plans() RETURNS integer
    LANGUAGE sql
    RETURN pg_relation_is_updatable('pg_catalog.pg_am', false);
COMMENT ON FUNCTION idemkey.refresh_plans IS
    'internal: discard the plans that other sessions have made stale';

-- The server discards every plan when a schema is created, and Citus creates schemas.
CREATE OR REPLACE FUNCTION idemkey.may_have_citus() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN to_regclass('pg_dist_shard') IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idemkey.may_have_citus IS
    'internal: false if the database does not have Citus';

-- The server discards every plan when a foreign server is created.
CREATE OR REPLACE FUNCTION idemkey.may_have_remote_tables() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.has_pages('pg_foreign_server') OR idemkey.may_have_citus();
END
$$;
COMMENT ON FUNCTION idemkey.may_have_remote_tables IS
    'internal: false if the database has neither a foreign server nor Citus';

-- A volatile function takes a new snapshot under READ COMMITTED.  At another level it could miss a row.
CREATE OR REPLACE FUNCTION idemkey.may_find_row(query text) RETURNS boolean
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
CREATE OR REPLACE FUNCTION idemkey.may_have_tenant_schemas() RETURNS boolean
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
CREATE OR REPLACE FUNCTION idemkey.may_have_own_operators() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.may_find_row($q$SELECT FROM pg_operator AS o JOIN pg_proc AS p ON p.oid = oprcode
        WHERE o.oid >= 16384 AND probin IS NULL AND oprnamespace <> 'idemkey'::regnamespace$q$);
END
$$;
COMMENT ON FUNCTION idemkey.may_have_own_operators IS
    'internal: false if every operator is built in, written in C, or ours';

-- Reading and changing records.  These functions run as their caller, so they work only
-- inside our SECURITY DEFINER functions.

-- The function is immutable, so a plan holds its result.
CREATE OR REPLACE FUNCTION idemkey.default_policy() RETURNS idemkey.policy
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ROW('*', '24 hours', '7 days', '{}', false, '', 'wait',
        '60 seconds', 1000, 'reconcile', '', false, '23 hours', NULL)::idemkey.policy;
END
$$;
COMMENT ON FUNCTION idemkey.default_policy IS
    'internal: the settings in force where no policy is set';

-- This is the view "policies" for one operation, in a form that is quick to run.  For an insert, "named" is
-- the table.  If the policy was set under another name of that table, or for another table, we see to that first.
CREATE OR REPLACE FUNCTION idemkey.read_policy(name text, named oid) RETURNS idemkey.policy
    LANGUAGE plpgsql
AS $$
DECLARE
    policy idemkey.policy := idemkey.default_policy();
    layer idemkey.policy;
BEGIN
    name := CASE name WHEN '' THEN '*' ELSE idemkey.operation_name(name) END;
    FOR layer IN
        SELECT * FROM idemkey.policy AS p WHERE p.operation = '*'
        UNION ALL
        SELECT * FROM idemkey.policy AS p WHERE p.operation = name
        UNION ALL
        SELECT * FROM idemkey.policy AS p WHERE p.target = named AND p.operation <> name
    LOOP
        IF named IS NOT NULL AND layer.operation <> '*' AND (layer.operation, layer.target) IS DISTINCT FROM (name, named) THEN
            PERFORM CASE WHEN idemkey.is_distributed() THEN idemkey.follow_renames_apart(name) ELSE idemkey.follow_renames(name) END;
            RETURN idemkey.read_policy(name, NULL);
        END IF;
        policy := ROW(layer.operation, coalesce(layer.retention, policy.retention),
            coalesce(layer.tombstone, policy.tombstone), coalesce(layer.key_prefixes, policy.key_prefixes),
            coalesce(layer.require_scope, policy.require_scope), coalesce(layer.shared_with, policy.shared_with),
            coalesce(layer.on_busy, policy.on_busy), coalesce(layer.lease, policy.lease),
            coalesce(layer.max_attempts, policy.max_attempts), coalesce(layer.on_lapse, policy.on_lapse), '', false,
            coalesce(layer.retry_for, policy.retry_for), layer.target);
    END LOOP;
    RETURN policy;
END
$$;
COMMENT ON FUNCTION idemkey.read_policy IS
    'internal: policy_for(), where some policy is set';

CREATE OR REPLACE FUNCTION idemkey.policy_for(operation text) RETURNS idemkey.policy
    LANGUAGE plpgsql
AS $$
DECLARE
    unused integer := idemkey.refresh_plans();
BEGIN
    RETURN CASE WHEN idemkey.may_have_rows('idemkey.policy') THEN idemkey.read_policy(operation, NULL) ELSE idemkey.default_policy() END;
END
$$;
COMMENT ON FUNCTION idemkey.policy_for IS
    'internal: the settings in force for an operation, or with none the defaults';

CREATE OR REPLACE FUNCTION idemkey.policy_of(record idemkey.ledger) RETURNS idemkey.policy
    LANGUAGE sql
AS $$ SELECT idemkey.policy_for(record.operation) $$;
COMMENT ON FUNCTION idemkey.policy_of IS
    'internal: the settings in force for a record';

CREATE OR REPLACE FUNCTION idemkey.has_allowed_prefix(key text, prefixes text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN cardinality(prefixes) = 0 OR key ^@ ANY (prefixes);
COMMENT ON FUNCTION idemkey.has_allowed_prefix IS
    'internal: whether a policy''s key_prefixes allow a new key';

CREATE OR REPLACE FUNCTION idemkey.is_nowait() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN nullif(current_setting('idemkey.nowait', true), '')::boolean;
COMMENT ON FUNCTION idemkey.is_nowait IS
    'internal: true if the session refuses a duplicate in flight instead of waiting for it';

CREATE OR REPLACE FUNCTION idemkey.is_revoked(key text) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    nearest text COLLATE "C";
BEGIN
    -- A key can start only with the last prefix that sorts before it, or with a prefix of
    -- that one.  So each step cuts the key down to what the two may still share.
    LOOP
        nearest := (SELECT max(prefix) FROM idemkey.revoked_prefixes WHERE prefix <= key);
        IF nearest IS NULL OR starts_with(key, nearest) THEN
            RETURN nearest IS NOT NULL;
        END IF;
        key := left(key, length(nearest) - 1);
        WHILE NOT starts_with(nearest, key) LOOP
            key := left(key, -1);
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.is_revoked IS
    'internal: whether a key starts with a revoked prefix';

-- A finished record is read without a lock, so that replays never queue.  If the key has
-- no record, every field of the result is null.
CREATE OR REPLACE FUNCTION idemkey.find_record(key text, scope text, nowait boolean DEFAULT false) RETURNS idemkey.ledger
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    record idemkey.ledger;
BEGIN
    LOOP
        IF nowait THEN
            SELECT * INTO record FROM idemkey.ledger AS l
            WHERE l.key = key AND l.scope = scope AND idemkey.is_unsettled(l.state) FOR NO KEY UPDATE SKIP LOCKED;
        ELSE
            SELECT * INTO record FROM idemkey.ledger AS l
            WHERE l.key = key AND l.scope = scope AND idemkey.is_unsettled(l.state) FOR NO KEY UPDATE;
        END IF;
        EXIT WHEN FOUND;
        SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope;
        EXIT WHEN idemkey.is_unsettled(record.state) IS NOT TRUE;

        -- Either we skipped the record, or it was committed between the two queries.
        record.state := '!';
        EXIT WHEN nowait;
    END LOOP;
    RETURN record;
END
$$;
COMMENT ON FUNCTION idemkey.find_record IS
    'internal: read a record, and lock it if it is unsettled; the state is ! if nowait found it locked';

CREATE OR REPLACE FUNCTION idemkey.delete_progress(key text, scope text) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM idemkey.progress AS p WHERE (p.key, p.scope) = ($1, $2);
    DELETE FROM idemkey.outbox AS o WHERE (o.key, o.scope) = ($1, $2);
END
$$;
COMMENT ON FUNCTION idemkey.delete_progress IS
    'internal: delete the rows that an effect has besides its record';

-- This is record_closed_until() of ledger/record.c.  The caller looks up the two lengths.
CREATE OR REPLACE FUNCTION idemkey.closed_until(record idemkey.ledger, tombstone interval, closed_for interval) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE
AS $$
    SELECT greatest(idemkey.time_after(record.created_at, closed_for),
        CASE WHEN idemkey.has_result(record.state) THEN idemkey.time_after(record.expires_at, tombstone) ELSE record.expires_at END)
$$;
COMMENT ON FUNCTION idemkey.closed_until IS
    'internal: when a finished record may be deleted';

CREATE OR REPLACE FUNCTION idemkey.retire(record idemkey.ledger, until timestamptz) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    IF idemkey.is_outside(record.state) THEN
        PERFORM idemkey.delete_progress(record.key, record.scope);
    END IF;
    IF until IS NULL THEN
        DELETE FROM idemkey.ledger WHERE (key, scope) = (record.key, record.scope);
    ELSE
        -- closed_until() must count from when an effect was settled.
        IF idemkey.is_outside(record.state) THEN
            record.created_at := greatest(record.created_at,
                idemkey.time_after(record.expires_at, -(idemkey.policy_of(record)).retention));
        END IF;
        UPDATE idemkey.ledger
        SET state = CASE WHEN state = 'x' THEN state ELSE 't' END, result = NULL, created_at = record.created_at, expires_at = until
        WHERE (key, scope) = (record.key, record.scope);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.retire IS
    'internal: make a locked record a tombstone until the given time, or with null delete it';

CREATE OR REPLACE FUNCTION idemkey.audit_record(action text, record idemkey.ledger, attempt integer, outcome text, note text)
RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO idemkey.audit
    VALUES (clock_timestamp(), session_user, idemkey.session_role(),
        $1, nullif($2.operation, ''), $2.scope, $2.key, nullif($3, 0), $4, $5);
END
$$;
COMMENT ON FUNCTION idemkey.audit_record IS
    'internal: add a row about one record to idemkey.audit';

-- Knowing who the caller is, and whose records it may use.  README.md argues the first,
-- and once/trust.c has the rules for the second.

IF to_regtype('idemkey.caller') IS NULL THEN
    CREATE DOMAIN idemkey.caller AS name CHECK (VALUE = CURRENT_USER);
    CREATE TYPE idemkey.needs AS (tables oid[], privileges text[], request jsonb, names_its_work boolean);
END IF;
COMMENT ON DOMAIN idemkey.caller IS
    'internal: the name of a role, which only that role can supply';
COMMENT ON TYPE idemkey.needs IS
    'internal: the privileges that a call needs, each on a table, and for an insert on the request''s columns';

CREATE OR REPLACE FUNCTION idemkey.acts_as(role name, other text) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF to_regrole(quote_ident(other)) IS NOT NULL THEN
        RETURN pg_has_role(role, other, 'USAGE');
    END IF;
    RETURN (SELECT rolsuper FROM pg_roles WHERE rolname = role);
END
$$;
COMMENT ON FUNCTION idemkey.acts_as IS
    'internal: whether a role has the privileges of another; of a dropped one, only a superuser does';

CREATE OR REPLACE FUNCTION idemkey.shared_role_of(record idemkey.ledger) RETURNS name
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    shared text := (idemkey.policy_of(record)).shared_with;
BEGIN
    IF to_regrole(quote_ident(nullif(shared, ''))) IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN CASE WHEN CASE
        WHEN record.shared_with = shared THEN record.in_shared_role
        WHEN to_regrole(quote_ident(record.role)) IS NOT NULL THEN idemkey.acts_as(record.role, shared)
        ELSE coalesce(record.shared_with, '') = '' OR record.in_shared_role END THEN shared END;
END
$$;
COMMENT ON FUNCTION idemkey.shared_role_of IS
    'internal: the policy''s shared_with role, if the record''s writer was a member of it';

CREATE OR REPLACE FUNCTION idemkey.may_read(caller name, record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN idemkey.acts_as(caller, record.role)
        OR coalesce(pg_has_role(caller, idemkey.shared_role_of(record), 'USAGE'), false);
END
$$;
COMMENT ON FUNCTION idemkey.may_read IS
    'internal: whether a role may see a record';

-- For a column that no longer exists, we accept the privilege on any other column.
CREATE OR REPLACE FUNCTION idemkey.has_privilege_on_members(role name, target oid, privilege text, object jsonb)
RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF has_table_privilege(role, target, privilege) OR jsonb_typeof(object) IS DISTINCT FROM 'object' THEN
        RETURN true;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM jsonb_object_keys(object) AS member
        LEFT JOIN pg_attribute ON attrelid = target AND attname::text = member COLLATE "C" AND NOT attisdropped
        WHERE NOT coalesce(has_column_privilege(role, target, attnum, privilege),
            has_any_column_privilege(role, target, privilege)));
END
$$;
COMMENT ON FUNCTION idemkey.has_privilege_on_members IS
    'internal: whether a role has a privilege on each column that a JSON object names';

CREATE OR REPLACE FUNCTION idemkey.has_any_privilege(role name, target oid, privileges text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN has_table_privilege(role, target, privileges)
        OR privileges <> 'DELETE' AND has_any_column_privilege(role, target, replace(privileges, ', DELETE', ''));
COMMENT ON FUNCTION idemkey.has_any_privilege IS
    'internal: whether a role has one of the privileges on a table, or on any of its columns';

CREATE OR REPLACE FUNCTION idemkey.is_granted(role name, needs idemkey.needs) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR i IN 1 .. coalesce(cardinality(needs.tables), 0) LOOP
        IF (idemkey.has_any_privilege(role, needs.tables[i], needs.privileges[i])
            AND idemkey.has_privilege_on_members(role, needs.tables[i], needs.privileges[i], needs.request)) IS NOT TRUE
        THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
END
$$;
COMMENT ON FUNCTION idemkey.is_granted IS
    'internal: whether a role has the privileges that a call needs';

CREATE OR REPLACE FUNCTION idemkey.may_believe(record idemkey.ledger, needs idemkey.needs) RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    shared name := idemkey.shared_role_of(record);
BEGIN
    IF record.state = 'c' THEN
        RETURN true;
    ELSIF to_regrole(quote_ident(record.role)) IS NULL THEN
        RETURN shared IS NOT NULL;
    ELSIF shared IS NOT NULL THEN
        RETURN idemkey.is_granted(record.role, needs) OR idemkey.is_granted(shared, needs);
    END IF;
    RETURN needs.names_its_work IS TRUE AND record.state <> 'x' AND idemkey.is_granted(record.role, needs);
END
$$;
COMMENT ON FUNCTION idemkey.may_believe IS
    'internal: whether a call may rely on another role''s record';

CREATE OR REPLACE FUNCTION idemkey.check_trust(caller name, record idemkey.ledger, needs idemkey.needs DEFAULT NULL,
    relies boolean DEFAULT true) RETURNS void
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    fault text;
BEGIN
    IF record.role = caller THEN
        RETURN;
    ELSIF NOT idemkey.may_read(caller, record) THEN
        fault := 'It was used by another role.';
    ELSIF relies AND NOT idemkey.may_believe(record, needs) THEN
        fault := 'It was used by another role, which could have made up its result.';
    ELSE
        RETURN;
    END IF;
    RAISE 'permission denied for idempotency key "%"', record.key
        USING ERRCODE = 'insufficient_privilege', DETAIL = fault,
            HINT = 'Roles share records only under the policy shared_with.';
END
$$;
COMMENT ON FUNCTION idemkey.check_trust IS
    'internal: raise an error unless a role may see a record and, if it relies on it, believe it';

-- The errors for a call that can be neither run nor replayed, as in once/refusal.c.

IF to_regtype('idemkey.answer') IS NULL THEN
    CREATE TYPE idemkey.answer AS (result jsonb, replayed boolean, error text);
END IF;
COMMENT ON TYPE idemkey.answer IS
    'internal: what a keyed call returns, or the SQLSTATE of its refusal';

CREATE OR REPLACE FUNCTION idemkey.refuse(refusal text, key text, detail text DEFAULT NULL, raises boolean DEFAULT true)
RETURNS idemkey.answer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    error record;
BEGIN
    SELECT * INTO STRICT error FROM (VALUES
        ('other operation', 'IK001', 'was already used for another operation',
            'Use a new key for each operation, or idemkey.derive() for each step of a request.'),
        ('other request', 'IK001', 'was already used for another request',
            'A retry must repeat its request.  A new request needs a new key.'),
        ('other kind', 'IK001', 'was already used for another kind of effect',
            'A key is for a write or for idemkey.start(), not both.  idemkey.derive() gives a second one.'),
        ('reentered', 'IK002', 'is in flight in this transaction',
            'Use idemkey.derive() to key a write that is part of another.'),
        ('busy', 'IK002', 'is in flight in another transaction', 'Retry with the same key in a moment.'),
        ('expired', 'IK003', 'was used, and its result is no longer kept',
            'Look its effect up in the application''s own tables.  A new key would apply it again.'),
        ('no scope', 'IK004', 'needs a scope',
            'Pass the authenticated tenant or user as "scope", or set idemkey.scope.'),
        ('in a scope', 'IK004', 'was used under a scope', 'Pass the same scope as the write did.'),
        ('prefix', 'IK004', 'does not start with an allowed prefix', 'idemkey.generate() takes a prefix.'),
        ('revoked', 'IK004', 'has a prefix that is revoked', 'idemkey.status() still tells whether it was applied.'),
        ('unsettled', 'IK006', 'is of an outside effect that is not settled',
            'Its worker or idemkey.resolve() has to say whether it happened.'),
        ('not claimed', 'IK007', 'has no open claim in this transaction',
            'Complete a claim once, in its own transaction and scope, and only if it was not replayed.'),
        ('cancelled', 'IK008', 'was cancelled', 'Its request was never applied.  To try again, use a new key.'),
        ('lost', '55000', 'could not be recorded', 'Undo any change to the table idemkey.ledger.')
    ) AS errors (name, code, fact, hint)
    WHERE name = refusal;

    IF NOT raises THEN
        RETURN ROW(NULL, NULL, error.code)::idemkey.answer;
    ELSIF detail IS NULL THEN
        RAISE 'idempotency key "%" %', key, error.fact USING ERRCODE = error.code, HINT = error.hint;
    END IF;
    RAISE 'idempotency key "%" %', key, error.fact USING ERRCODE = error.code, DETAIL = detail, HINT = error.hint;
END
$$;
COMMENT ON FUNCTION idemkey.refuse IS
    'internal: raise the error for a refusal, or answer with its SQLSTATE';

-- The protocol that applies a key once: reserve it with a placeholder record, do the work,
-- and save the result in that record.  README.md argues that this is enough.

-- SQL has no INSERT that refuses to wait, so we use the shortest timeout.  Only a wait for
-- another row has that row's position in its context.  Any other, as for extending the
-- table, does not mean that the key is busy.
CREATE OR REPLACE FUNCTION idemkey.try_add_record(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql
AS $$
DECLARE
    patience text := current_setting('lock_timeout');
    context text;
BEGIN
    context := set_config('lock_timeout', '1ms', true);
    INSERT INTO idemkey.ledger VALUES (record.*) ON CONFLICT DO NOTHING;
    context := set_config('lock_timeout', patience, true);
    RETURN FOUND;
EXCEPTION WHEN lock_not_available THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    IF context ~ '^[^\n]*[0-9]+, *[0-9]+' THEN
        RETURN NULL;
    END IF;
    INSERT INTO idemkey.ledger VALUES (record.*) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.try_add_record IS
    'internal: insert a record unless its key has one; return null instead of waiting for one that is in flight';

-- Version 0.1.0 left out of a statement's request the arrays that follow its tables' names.
CREATE OR REPLACE FUNCTION idemkey.matches_version_1(fingerprint bytea, kind bytea, request jsonb) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF fingerprint = idemkey.digest_1(kind, request) THEN
        RETURN true;
    END IF;
    WHILE kind = 's' AND jsonb_array_length(request) > 2 AND jsonb_typeof(request -> -1) = 'array' LOOP
        request := request - -1;
    END LOOP;
    RETURN kind = 's' AND fingerprint = idemkey.digest_1(kind, request);
END
$$;
COMMENT ON FUNCTION idemkey.matches_version_1 IS
    'internal: whether a fingerprint of the extension, or of an earlier release, is that of a request';

-- The other arguments are those of reserve(), once it has checked them.
CREATE OR REPLACE FUNCTION idemkey.replay(record idemkey.ledger, role name, entry regproc, operation text, schemas text,
    fingerprint bytea, kind bytea, request jsonb, needs idemkey.needs, raises boolean) RETURNS idemkey.answer
    LANGUAGE plpgsql
AS $$
DECLARE
    is_outside boolean := entry = ANY ('{idemkey.start, idemkey.enqueue}'::regproc[]);
    refusal text;
    relies boolean := true;
    unused bigint; -- An assignment is quicker than PERFORM.
BEGIN
    IF (record.state, record.operation, record.fingerprint) <> ('s', operation, fingerprint) OR is_outside THEN
        refusal := CASE
            WHEN record.state = '!' THEN 'busy'
            WHEN record.state = 'x' THEN 'cancelled'
            WHEN record.state = 'c' THEN 'reentered'
            WHEN idemkey.operation_name(record.operation) <> idemkey.operation_name(operation) THEN 'other operation'
            WHEN record.fingerprint <> fingerprint AND NOT (substr(record.fingerprint, 1, 1) = '\x01'
                AND idemkey.matches_version_1(substr(record.fingerprint, 1, 17), kind, request)) THEN 'other request'
            WHEN record.state = 't' THEN 'expired'
            WHEN idemkey.is_outside(record.state) <> is_outside THEN 'other kind' END;
        relies := refusal IS NULL OR refusal IN ('expired', 'cancelled');
    END IF;
    IF record.role <> role THEN
        PERFORM idemkey.check_trust(role, record, needs, relies);
    END IF;
    IF relies AND record.schemas NOT IN ('', schemas) THEN
        PERFORM idemkey.check_schemas(record.key, record.schemas, schemas);
    END IF;
    unused := idemkey.rely();
    IF refusal IS NULL THEN
        RETURN ROW(record.result, true, NULL)::idemkey.answer;
    END IF;
    RETURN idemkey.refuse(refusal, record.key, CASE refusal WHEN 'other operation' THEN
        format('It was used for %s, and this is %s.', record.operation, operation) END, raises);
END
$$;
COMMENT ON FUNCTION idemkey.replay IS
    'internal: answer a call whose key has a record';

-- Only a new key must have an allowed prefix, or on Citus a scope.  And only the INSERT of its placeholder can
-- tell that a key is new.
CREATE OR REPLACE FUNCTION idemkey.accept_new_key(operation text, key text, scope text, prefixes text[], raises boolean)
RETURNS idemkey.answer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_distributed() AND scope = '' THEN
        DELETE FROM idemkey.ledger AS l WHERE l.key = $2 AND l.scope = $3;
        RETURN idemkey.refuse('no scope', key, 'idemkey is distributed by scope.', raises);
    ELSIF NOT idemkey.has_allowed_prefix(key, prefixes) THEN
        DELETE FROM idemkey.ledger AS l WHERE l.key = $2 AND l.scope = $3;
        RETURN idemkey.refuse('prefix', key,
            format('The policy of %s allows "%s".', operation, array_to_string(prefixes, '", "')), raises);
    ELSIF idemkey.is_first_write() THEN
        PERFORM idemkey.note_write();
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.accept_new_key IS
    'internal: finish reserve(), under a policy of prefixes or for a session''s first write';

-- The answer is null if the key now has a placeholder of the caller's, or for an effect the record in
-- its first state.  "entry" is the public function
-- that was called, "scope" is not null, "schemas" are its search_path, and "kind" is that of the request's fingerprint.
-- Only an insert's "needs" have a request.
--
-- Under SERIALIZABLE we do not look for the record before we insert.  A look that found
-- nothing would lock a page of the index, and fail transactions that use other keys.
--
-- The INSERT has no conflict target.  One would leave out the copy of the primary key that REINDEX
-- CONCURRENTLY builds, and a duplicate could then get a unique violation from that copy.
CREATE OR REPLACE FUNCTION idemkey.reserve(caller idemkey.caller, entry regproc, operation text, key idemkey.idemkey,
    scope text, schemas name[], kind bytea, request jsonb, spelled text, needs idemkey.needs DEFAULT NULL,
    raises boolean DEFAULT true) RETURNS idemkey.answer
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    fingerprint bytea := idemkey.digest(kind, request, spelled);
    path text := CASE scope WHEN '' THEN schemas::text ELSE '' END;
    now timestamptz := clock_timestamp();
    expires_at timestamptz := now + '24 hours'; -- It is in hours, so the time zone does not matter.
    checked_at timestamptz;
    state "char" := 'c';
    policy idemkey.policy;
    shared_with text;
    in_shared_role boolean;
    prefixes text[];
    nowait boolean;
    record idemkey.ledger;
    added boolean;
    unused integer := idemkey.refresh_plans();
BEGIN
    IF (entry = ANY ('{idemkey.claim, idemkey.insert, idemkey.insert_many, idemkey.execute, idemkey.start,
        idemkey.enqueue}'::regproc[]) AND has_function_privilege(caller, entry, 'EXECUTE')) IS NOT TRUE
    THEN
        PERFORM idemkey.refuse_access(entry);
    ELSIF (idemkey.is_plain_name(operation) AND key = lower(key) AND idemkey.is_short(scope)) IS NOT TRUE THEN
        -- An insert records the name of its table with any quotes.
        IF idemkey.operation_name(operation) <> operation AND needs.request IS NULL THEN
            operation := idemkey.operation_name(operation);
        END IF;
        key := idemkey.key_of(key);
        scope := idemkey.scope_of(scope);
    END IF;

    IF idemkey.may_have_rows('idemkey.policy') THEN
        policy := idemkey.read_policy(operation, CASE WHEN needs.request IS NOT NULL THEN needs.tables[1] END);
        IF policy.require_scope AND scope = '' THEN
            RETURN idemkey.refuse('no scope', key, format('The policy of %s requires one.', operation), raises);
        ELSIF policy.shared_with <> '' THEN
            shared_with := policy.shared_with;
            in_shared_role := idemkey.acts_as(caller, shared_with);
        END IF;
        expires_at := idemkey.time_after(now, policy.retention);
        prefixes := nullif(policy.key_prefixes, '{}');
        nowait := policy.on_busy = 'error';
    END IF;
    IF idemkey.may_have_rows('idemkey.revoked_prefixes') AND idemkey.is_revoked(key) THEN
        RETURN idemkey.refuse('revoked', key, NULL, raises);
    ELSIF entry = 'idemkey.claim'::regproc THEN
        checked_at := '-infinity';
    ELSIF entry = ANY ('{idemkey.start, idemkey.enqueue}'::regproc[]) THEN
        state := CASE entry WHEN 'idemkey.start'::regproc THEN 'p' ELSE 'q' END;
        expires_at := 'infinity';
    END IF;

    -- A record can be purged between our insert and our look, so we may need several rounds.
    FOR round IN 1 .. 100 LOOP
        IF current_setting('transaction_isolation') <> 'serializable' OR added IS NOT NULL THEN
            SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope;
            IF FOUND THEN
                IF idemkey.is_unsettled(record.state) THEN
                    record := idemkey.find_record(key, scope, nowait OR idemkey.is_nowait());
                    CONTINUE WHEN record.state IS NULL;
                END IF;
                RETURN idemkey.replay(record, caller, entry, operation, path, fingerprint, kind, request, needs, raises);
            END IF;
        END IF;

        IF nowait OR idemkey.is_nowait() THEN
            added := idemkey.try_add_record(ROW(now, expires_at, pg_current_xact_id(), checked_at, state, key, scope, operation,
                caller, fingerprint, NULL, coalesce(shared_with, ''), in_shared_role IS TRUE, path)::idemkey.ledger);
            IF added IS NULL THEN
                RETURN idemkey.refuse('busy', key, NULL, raises);
            END IF;
        ELSE
            INSERT INTO idemkey.ledger VALUES (now, expires_at, pg_current_xact_id(), checked_at, state, key, scope, operation,
                caller, fingerprint, NULL, coalesce(shared_with, ''), in_shared_role IS TRUE, path) ON CONFLICT DO NOTHING;
            added := FOUND;
        END IF;

        IF added AND prefixes IS NULL AND NOT idemkey.is_first_write() AND NOT (idemkey.is_distributed() AND scope = '') THEN
            RETURN NULL;
        ELSIF added THEN
            RETURN idemkey.accept_new_key(operation, key, scope, prefixes, raises);
        END IF;
    END LOOP;
    RETURN idemkey.refuse('lost', key);
END
$$;
COMMENT ON FUNCTION idemkey.reserve IS
    'internal: reserve a key for a request, or answer a retry';

-- A result is kept from when it is saved, for the retention that its placeholder was given.  After quick
-- work we count from the placeholder instead, so that the result is saved by a HOT update alone.
CREATE OR REPLACE FUNCTION idemkey.is_recent(created_at timestamptz) RETURNS boolean
    LANGUAGE sql
    RETURN clock_timestamp() - created_at < '0.1 s';
COMMENT ON FUNCTION idemkey.is_recent IS
    'internal: whether the retention of a result may count from its placeholder';

CREATE OR REPLACE FUNCTION idemkey.restart_retention(key text, scope text, is_claim boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    UPDATE idemkey.ledger AS l
    SET created_at = CASE WHEN is_claim THEN l.created_at ELSE now END,
        expires_at = idemkey.time_after(now, l.expires_at - l.created_at)
    WHERE l.key = key AND l.scope = scope;
END
$$;
COMMENT ON FUNCTION idemkey.restart_retention IS
    'internal: count the retention of a result from now';

CREATE OR REPLACE FUNCTION idemkey.save(caller idemkey.caller, key idemkey.idemkey, scope text, result jsonb,
    is_claim boolean) RETURNS jsonb
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    transaction xid8 := pg_current_xact_id();
    writer text;
    created_at timestamptz;
BEGIN
    result := idemkey.within_limits(result, 'result');
    UPDATE idemkey.ledger AS l SET state = 's', result = result, checked_at = NULL
    WHERE l.key = key AND l.scope = scope AND l.state = 'c' AND l.written_in = transaction
        AND (l.checked_at IS NOT NULL) = is_claim
    RETURNING l.role, l.created_at INTO writer, created_at;

    IF (writer = caller AND idemkey.is_recent(created_at)) IS NOT TRUE THEN
        -- A key and a scope that find the placeholder are valid, so we check them only now.
        IF writer IS NULL AND (key, scope) IS DISTINCT FROM (idemkey.key_of(key), idemkey.scope_of(scope)) THEN
            RETURN idemkey.save(caller, idemkey.key_of(key), idemkey.scope_of(scope), result, is_claim);
        ELSIF writer IS NULL THEN
            PERFORM idemkey.refuse('not claimed', key);
        ELSIF writer IS DISTINCT FROM caller THEN
            PERFORM idemkey.check_trust(idemkey.check_access(caller, 'idemkey.complete'), idemkey.find_record(key, scope),
                relies => false);
        END IF;
        PERFORM idemkey.restart_retention(key, scope, is_claim) WHERE NOT idemkey.is_recent(created_at);
    END IF;

    -- A claim's writes can follow complete(), so check_claim() sees to those.
    IF NOT is_claim AND idemkey.has_remote_tables() THEN
        PERFORM idemkey.check_local_writes();
    END IF;
    RETURN result;
END
$$;
COMMENT ON FUNCTION idemkey.save IS
    'internal: put a result in this transaction''s placeholder';

-- The settings under which the work of a key runs.

-- Any role can set this setting, so guards check it against the ledger: see holds_key().
CREATE OR REPLACE FUNCTION idemkey.set_keyed(key text, scope text) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', coalesce(key || E'\n' || scope, ''), true);
COMMENT ON FUNCTION idemkey.set_keyed IS
    'internal: run the rest of the transaction under a key, or with null under none';

-- This may run under the caller's search_path.  The condition allows an index scan.
CREATE OR REPLACE FUNCTION idemkey.has_row_policies() RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    PERFORM FROM pg_catalog.pg_policy WHERE oid OPERATOR(pg_catalog.>) 0 LIMIT 1;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.has_row_policies IS
    'internal: whether the database has a policy of row security';

-- Tenants that share a role could replay each other's results if their keys had no scope.
CREATE OR REPLACE FUNCTION idemkey.may_mix_tenants(scope text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN scope = '' AND idemkey.has_row_policies();
COMMENT ON FUNCTION idemkey.may_mix_tenants IS
    'internal: whether a key has no scope, in a database that has policies of row security';

-- With row_security off, the server refuses any query that a policy would filter, even in a trigger.
-- The planner inlines this function only if its arguments are variables.
CREATE OR REPLACE FUNCTION idemkey.begin_work(key text, scope text) RETURNS text[]
    LANGUAGE sql
    RETURN ARRAY[coalesce(current_setting('idemkey_state.keyed', true), ''), current_setting('row_security'),
        idemkey.set_keyed(key, scope), CASE scope WHEN '' THEN set_config('row_security', 'off', true) END];
COMMENT ON FUNCTION idemkey.begin_work IS
    'internal: begin the work of a key, and return the settings for end_work() to put back';

CREATE OR REPLACE FUNCTION idemkey.end_work(settings text[]) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', settings[1], true) || set_config('row_security', settings[2], true);
COMMENT ON FUNCTION idemkey.end_work IS
    'internal: undo begin_work()';

-- The triggers of protected tables.  guard/guard.c explains them, and guard/guard.sql makes them.

-- Unlike a setting, a row cannot be forged.  Only its own transaction ever matches it.
CREATE TABLE IF NOT EXISTS idemkey.allowance (
    granted_in xid8 NOT NULL,
    target oid NOT NULL
);
ALTER TABLE idemkey.allowance REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.allowance IS
    'internal: the tables whose guards a transaction has lifted';

CREATE OR REPLACE FUNCTION idemkey.end_allowances() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ DELETE FROM idemkey.allowance WHERE granted_in = pg_current_xact_id_if_assigned() $$;
COMMENT ON FUNCTION idemkey.end_allowances IS
    'internal: undo this transaction''s calls of allow_unkeyed()';

CREATE OR REPLACE FUNCTION idemkey.allow_as(caller idemkey.caller, target regclass) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_null('target') WHERE target IS NULL;
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND pg_has_role(caller, relowner, 'USAGE')) THEN
        RAISE 'must be owner of table %', (SELECT relname FROM pg_class WHERE oid = target)
            USING ERRCODE = 'insufficient_privilege';
    ELSIF idemkey.is_distributed() THEN
        RETURN; -- No table has a guard.
    END IF;
    IF current_setting('transaction_isolation') = 'read committed' THEN
        DELETE FROM idemkey.allowance WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM idemkey.allowance WHERE granted_in <> pg_current_xact_id() FOR UPDATE SKIP LOCKED));
    END IF;
    INSERT INTO idemkey.allowance VALUES (pg_current_xact_id(), target);
END
$$;
COMMENT ON FUNCTION idemkey.allow_as IS
    'internal: allow_unkeyed(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.allow_unkeyed(target regclass) RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.allow_as(CURRENT_USER, target);
END
$$;
COMMENT ON FUNCTION idemkey.allow_unkeyed IS
    'lift the guard of a table until this transaction ends';

CREATE OR REPLACE FUNCTION idemkey.is_allowed(tables oid[]) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM idemkey.allowance WHERE granted_in = pg_current_xact_id() AND target = ANY (tables));
END
$$;
COMMENT ON FUNCTION idemkey.is_allowed IS
    'internal: whether this transaction has lifted the guard of any of the tables';

-- The setting idemkey_state.keyed counts only if this transaction wrote the record that it names.
CREATE OR REPLACE FUNCTION idemkey.holds_key() RETURNS boolean
    LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    keyed text := current_setting('idemkey_state.keyed', true);
    key text := split_part(keyed, E'\n', 1);
    scope text := substr(keyed, length(key) + 2);
BEGIN
    IF key <> lower(key) THEN
        key := idemkey.key_of(key);
    END IF;
    PERFORM FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope AND l.written_in = pg_current_xact_id();
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.holds_key IS
    'internal: whether this transaction is under a key';

CREATE OR REPLACE FUNCTION idemkey.names_key() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN current_setting('idemkey_state.keyed', true) <> '';
COMMENT ON FUNCTION idemkey.names_key IS
    'internal: true if this transaction says that it is under a key';

-- The server plans a trigger's WHEN clause at each statement's first row, and replaces a call of an immutable
-- function by its result.  So this function is declared immutable, to run once for a statement.  No record that
-- the statement has seen can be rolled back while it runs.
CREATE OR REPLACE FUNCTION idemkey.held_key() RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    RETURN idemkey.names_key() IS TRUE AND idemkey.holds_key();
END
$$;
COMMENT ON FUNCTION idemkey.held_key IS
    'internal: whether the first row of a statement was written under a key';

-- A foreign key's action is known by the statement that the server makes for it.
CREATE OR REPLACE FUNCTION idemkey.is_foreign_key_action() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    context text;
BEGIN
    GET DIAGNOSTICS context = PG_CONTEXT;
    RETURN split_part(context, E'\n', 2) ~ '(DELETE FROM|UPDATE) (ONLY )*".*" (SET .* )*WHERE \$[0-9]+\S* OPERATOR\(';
END
$$;
COMMENT ON FUNCTION idemkey.is_foreign_key_action IS
    'internal: whether the statement that is writing is ON DELETE or ON UPDATE of a foreign key';

CREATE OR REPLACE FUNCTION idemkey.unkeyed() RETURNS boolean
    LANGUAGE sql VOLATILE
    RETURN CASE WHEN idemkey.names_key() IS TRUE AND (idemkey.held_key() OR idemkey.holds_key()) THEN false
        ELSE pg_trigger_depth() = 0 OR NOT idemkey.is_foreign_key_action() END;
COMMENT ON FUNCTION idemkey.unkeyed IS
    'internal: whether a write made now would have no key';

-- Being a superuser does not count as membership.
CREATE OR REPLACE FUNCTION idemkey.is_member(roles text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE held (role) AS (
            SELECT to_regrole(quote_ident(CURRENT_USER))::oid
            UNION SELECT roleid FROM held JOIN pg_auth_members ON member = role)
        SELECT FROM held WHERE pg_get_userbyid(role) = ANY (roles));
END
$$;
COMMENT ON FUNCTION idemkey.is_member IS
    'internal: whether the current user is a member of any of the roles';

CREATE OR REPLACE FUNCTION idemkey.is_lifted(tables oid[], exempt_roles text[]) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN idemkey.is_allowed(tables) OR exempt_roles <> '{}' AND idemkey.is_member(exempt_roles);
END
$$;
COMMENT ON FUNCTION idemkey.is_lifted IS
    'internal: whether the current user may write without a key';

-- As held_key() does, this runs once for a statement.  It only saves queueing a trigger that would let each row pass.
CREATE OR REPLACE FUNCTION idemkey.was_lifted(target regclass, exempt_roles text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF idemkey.names_key() THEN
        RETURN false;
    END IF;
    RETURN idemkey.is_lifted(ARRAY[target::pg_catalog.oid], exempt_roles);
END
$$;
COMMENT ON FUNCTION idemkey.was_lifted IS
    'internal: true if a guard was lifted for the first row of a statement';

-- The setting idemkey_state.warned keeps a statement from being warned of a table for each row.
CREATE OR REPLACE FUNCTION idemkey.warning_mark(written oid) RETURNS text
    LANGUAGE sql STABLE
    RETURN encode(timestamptz_send(statement_timestamp()) || oidsend(written), 'hex');
COMMENT ON FUNCTION idemkey.warning_mark IS
    'internal: identifies the writes of the client''s present statement to a table';

CREATE OR REPLACE FUNCTION idemkey.has_warned(written oid, mode text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN mode = 'warn' AND current_setting('idemkey_state.warned', true) = idemkey.warning_mark(written);
COMMENT ON FUNCTION idemkey.has_warned IS
    'internal: true if a guard that only warns has nothing more to say in this statement';

CREATE OR REPLACE FUNCTION idemkey.judge_unkeyed(written oid, command text, mode text, exempt_roles text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    tables oid[];
    message text;
    hint text := 'Write through idemkey.insert() or idemkey.execute(), or after an idemkey.claim() that was not replayed.';
BEGIN
    tables := written || ARRAY(
        SELECT relid::oid FROM pg_partition_ancestors(written) WITH ORDINALITY AS a (relid, n)
        WHERE n > 1 AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relid AND tgname = 'idemkey_guard') ORDER BY n);
    IF idemkey.is_lifted(tables, exempt_roles) THEN
        RETURN;
    END IF;

    message := format('%s protected table %s has no idempotency key',
        CASE command WHEN 'INSERT' THEN 'insert into' WHEN 'UPDATE' THEN 'update of' ELSE 'delete from' END,
        tables[cardinality(tables)]::regclass);
    IF mode <> 'warn' THEN
        RAISE USING ERRCODE = 'IK005', MESSAGE = message, HINT = hint,
            SCHEMA = (pg_identify_object_as_address('pg_class'::regclass, written, 0)).object_names[1],
            TABLE = (pg_identify_object_as_address('pg_class'::regclass, written, 0)).object_names[2];
    END IF;
    RAISE WARNING USING ERRCODE = 'IK005', MESSAGE = message, HINT = hint;
    PERFORM set_config('idemkey_state.warned', idemkey.warning_mark(written), true);
END
$$;
COMMENT ON FUNCTION idemkey.judge_unkeyed IS
    'internal: refuse or warn of a write that has no key, unless it is allowed';

-- This can run for each row, and a SET clause would double its cost.  So it qualifies every name.
CREATE OR REPLACE FUNCTION idemkey.guard() RETURNS trigger
    LANGUAGE plpgsql
AS $$
BEGIN
    IF TG_WHEN OPERATOR(pg_catalog.<>) 'AFTER' OR TG_NARGS OPERATOR(pg_catalog.<>) 2 THEN
        RAISE 'idemkey.guard() must be installed by idemkey.protect()' USING ERRCODE = '39P01';
    ELSIF idemkey.has_warned(TG_RELID, TG_ARGV[0]) IS NOT TRUE THEN
        PERFORM idemkey.judge_unkeyed(TG_RELID, TG_OP, TG_ARGV[0], TG_ARGV[1]::pg_catalog.text[]);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.guard IS
    'internal: the trigger of a protected table';

-- tgargs has a zero byte after each argument.  The masks are TRIGGER_TYPE_*.
CREATE OR REPLACE FUNCTION idemkey.guard_children() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.judge_unkeyed(TG_RELID, TG_OP, mode,
        convert_from(substr(tgargs, mode_end + 1, length(tgargs) - mode_end - 1), getdatabaseencoding())::text[])
    FROM pg_trigger, position('\x00'::bytea IN tgargs) AS mode_end, encode(substr(tgargs, 1, mode_end - 1), 'escape') AS mode
    WHERE tgrelid = TG_RELID AND tgname = 'idemkey_guard' AND tgenabled IN ('O', 'A') AND mode <> 'off'
        AND idemkey.has_warned(TG_RELID, mode) IS NOT TRUE
        AND tgtype::integer & CASE TG_OP WHEN 'UPDATE' THEN 16 ELSE 8 END <> 0
        AND EXISTS (SELECT FROM changed) AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = TG_RELID);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.guard_children IS
    'internal: the statement trigger of a protected table';

-- Checking at COMMIT what a transaction has done under a key.  The extension checks each
-- statement instead, in once/remote.c and once/tenants.c.

-- The condition allows an index scan.
CREATE OR REPLACE FUNCTION idemkey.finds_remote_tables() RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid > 0) OR to_regclass('pg_dist_shard') IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idemkey.finds_remote_tables IS
    'internal: has_remote_tables(), where there may be some';

-- Reading pg_locks is slow, so callers ask this first.  Once idemkey is distributed, check_commit() reads it instead.
CREATE OR REPLACE FUNCTION idemkey.has_remote_tables() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN NOT idemkey.is_distributed() AND idemkey.may_have_remote_tables() AND idemkey.finds_remote_tables();
COMMENT ON FUNCTION idemkey.has_remote_tables IS
    'internal: whether the database has a foreign table, or has Citus';

-- The update changes nothing.  It is there to queue the trigger.
CREATE OR REPLACE FUNCTION idemkey.queue_write_check(key text, scope text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    SET CONSTRAINTS idemkey.writes_are_local DEFERRED;
    UPDATE idemkey.ledger AS l SET role = role
    WHERE l.key = idemkey.key_of($1) AND l.scope = $2 AND written_in = pg_current_xact_id();
END
$$;
COMMENT ON FUNCTION idemkey.queue_write_check IS
    'internal: have check_writes() run when this transaction commits';

-- As check_claim() does, we queue the trigger again the first time in a statement.  So it outlasts
-- SET CONSTRAINTS ALL IMMEDIATE, and at COMMIT it runs after the application's deferred triggers.
CREATE OR REPLACE FUNCTION idemkey.check_writes() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
BEGIN
    PERFORM idemkey.check_local_writes();
    IF current_setting('idemkey_state.writes_checked', true) IS DISTINCT FROM statement_timestamp()::text THEN
        PERFORM set_config('idemkey_state.writes_checked', statement_timestamp()::text, true),
            idemkey.queue_write_check(NEW.key, NEW.scope);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.check_writes IS
    'internal: refuse to commit a keyed write to another server';

IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'idemkey.ledger'::regclass AND tgname = 'writes_are_local') THEN
    CREATE CONSTRAINT TRIGGER writes_are_local AFTER UPDATE OF role ON idemkey.ledger
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION idemkey.check_writes();
END IF;
COMMENT ON TRIGGER writes_are_local ON idemkey.ledger IS
    'internal: refuses to commit a keyed write to another server';

-- The locks show which schemas a claim has used.  There are no tenants' schemas outside its
-- search_path unless there are two of the application's, whose OIDs start at 16384.
CREATE OR REPLACE FUNCTION idemkey.check_locked_schemas(key text, recorded text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    outside oid[] := ARRAY(
        SELECT oid FROM pg_namespace
        WHERE oid >= 16384 AND nspname <> ALL (recorded::name[] || '{idemkey}') AND NOT starts_with(nspname, 'pg_'));
BEGIN
    IF cardinality(outside) > 1 THEN
        PERFORM idemkey.check_claim_schema(key, recorded, nspname) FROM pg_namespace WHERE oid = ANY (ARRAY(
            SELECT relnamespace FROM pg_locks JOIN pg_class ON oid = relation
            WHERE pid = pg_backend_pid() AND relnamespace = ANY (outside)));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_locked_schemas IS
    'internal: refuse a claim with no scope that has used a tenant''s schema which it has not recorded';

-- claim() and complete(), and refusing to commit between the two.

-- As begin_work() does, a claim with no scope turns row_security off, and complete() turns it on again.  If it was
-- off already, as in another such claim, complete() must leave it so.  The setting is empty or counts those claims.
CREATE OR REPLACE FUNCTION idemkey.count_kept_off(change integer) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    RETURN set_config('idemkey_state.kept_off', coalesce(nullif(
        coalesce(nullif(current_setting('idemkey_state.kept_off', true), '')::integer, 0) + change, 0)::text, ''), true);
COMMENT ON FUNCTION idemkey.count_kept_off IS
    'internal: note that a claim which found row_security off was made or completed';

CREATE OR REPLACE FUNCTION idemkey.claim(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    answer idemkey.answer;
    unused pg_catalog.text; -- An assignment is quicker than PERFORM.
BEGIN
    IF request IS NULL THEN
        PERFORM idemkey.key_of(key), idemkey.refuse_null('request');
    END IF;
    scope := idemkey.given_scope(scope);
    IF idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(CURRENT_USER, idemkey.key_of(key));
    END IF;

    answer := idemkey.reserve(CURRENT_USER, 'idemkey.claim', operation, key, scope, pg_catalog.current_schemas(false),
        'r', request, idemkey.within_limits(request, 'request')::pg_catalog.text);
    IF answer.replayed THEN
        result := answer.result;
        replayed := true;
        unused := idemkey.set_keyed(NULL, NULL);
    ELSE
        replayed := false;
        unused := CASE WHEN idemkey.is_distributed() THEN idemkey.note_claim(key, scope, true) ELSE idemkey.set_keyed(key, scope) END;
        IF scope OPERATOR(pg_catalog.=) '' AND pg_catalog.current_setting('row_security') OPERATOR(pg_catalog.=) 'on' THEN
            unused := pg_catalog.set_config('row_security', 'off', true);
        ELSIF scope OPERATOR(pg_catalog.=) '' THEN
            PERFORM idemkey.count_kept_off(1);
        END IF;
    END IF;
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.claim IS
    'put the rest of this transaction under a key, or give a retry the first result';

CREATE OR REPLACE FUNCTION idemkey.complete(key idemkey.idemkey, result jsonb, scope text DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql VOLATILE
AS $$
DECLARE
    unused pg_catalog.text;
BEGIN
    scope := idemkey.given_scope(scope);
    IF scope OPERATOR(pg_catalog.=) '' THEN
        IF pg_catalog.current_setting('idemkey_state.kept_off', true) OPERATOR(pg_catalog.<>) '' THEN
            PERFORM idemkey.count_kept_off(-1);
        ELSE
            unused := pg_catalog.set_config('row_security', 'on', true);
        END IF;
    END IF;
    RETURN idemkey.save(CURRENT_USER, key,
        CASE WHEN idemkey.is_distributed() THEN idemkey.note_claim(key, scope, false) ELSE scope END, result, true);
END
$$;
COMMENT ON FUNCTION idemkey.complete IS
    'save the result of a claim';

CREATE OR REPLACE FUNCTION idemkey.refuse_open_claim(key text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'claim of idempotency key "%" was not completed', key USING ERRCODE = 'IK007',
        DETAIL = 'The transaction has been rolled back.',
        HINT = 'Call idemkey.complete() for each claim, and again if a savepoint''s rollback has undone that.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_open_claim IS
    'internal: raise the error for a claim that is open at COMMIT';

-- SET CONSTRAINTS ALL IMMEDIATE fires the trigger too, when the claim may rightly be open.
-- So the first time in a statement, we defer the trigger and queue it again.  A commit runs
-- deferred triggers until none is left, and so comes back within the same statement.
CREATE OR REPLACE FUNCTION idemkey.check_open_claim(key text, scope text, checked_at timestamptz, trigger name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    IF checked_at = statement_timestamp() THEN
        PERFORM idemkey.refuse_open_claim(key);
    END IF;
    EXECUTE format('SET CONSTRAINTS idemkey.%I DEFERRED', trigger);
    checked_at := statement_timestamp();
    UPDATE idemkey.ledger AS l SET checked_at = $3, fingerprint = fingerprint WHERE l.key = $1 AND l.scope = $2;
END
$$;
COMMENT ON FUNCTION idemkey.check_open_claim IS
    'internal: refuse to commit a claim that is open';

-- currtid2() gives the position of a row's newest version.  If that is not ours, it is either
-- completed or has an event of its own.  On Citus, each shard and its trigger have names of their own.
CREATE OR REPLACE FUNCTION idemkey.check_claim() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF currtid2(CASE WHEN idemkey.is_distributed() THEN TG_RELID::regclass::text ELSE 'idemkey.ledger' END, NEW.ctid) = NEW.ctid THEN
        PERFORM idemkey.check_open_claim(NEW.key, NEW.scope, NEW.checked_at, TG_NAME);
        RETURN NULL;
    END IF;
    IF idemkey.may_have_tenant_schemas() AND NEW.schemas <> '' THEN
        PERFORM idemkey.check_locked_schemas(NEW.key, NEW.schemas);
    END IF;
    IF idemkey.has_remote_tables() THEN
        PERFORM idemkey.queue_write_check(NEW.key, NEW.scope);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.check_claim IS
    'internal: refuse to commit an open claim, and check what a completed one has done';

IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'idemkey.ledger'::regclass AND tgname = 'claim_is_completed') THEN
    CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT OR UPDATE OF fingerprint ON idemkey.ledger
        INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.checked_at IS NOT NULL)
        EXECUTE FUNCTION idemkey.check_claim();
END IF;
ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER claim_is_completed;
COMMENT ON TRIGGER claim_is_completed ON idemkey.ledger IS
    'internal: refuses to commit an open claim';

CREATE OR REPLACE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_distributed() THEN
        PERFORM idemkey.check_commit();
        RETURN;
    END IF;
    SET CONSTRAINTS idemkey.claim_is_completed IMMEDIATE;
    SET CONSTRAINTS idemkey.claim_is_completed IMMEDIATE;
    SET CONSTRAINTS idemkey.writes_are_local IMMEDIATE;
    SET CONSTRAINTS idemkey.writes_are_local IMMEDIATE;
    SET CONSTRAINTS idemkey.claim_is_completed, idemkey.writes_are_local DEFERRED;
    PERFORM idemkey.set_keyed(NULL, NULL), idemkey.end_allowances();
END
$$;
COMMENT ON FUNCTION idemkey.simulate_commit IS
    'for tests that roll back: refuse an open claim, and put guards back in force, as COMMIT would';

-- status() and cancel(): finding out what became of a key.

CREATE OR REPLACE FUNCTION idemkey.status_as(caller idemkey.caller, key idemkey.idemkey, scope text, schemas name[])
RETURNS TABLE (state text, operation text, result jsonb, attempt integer, created_at timestamptz, expires_at timestamptz)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.status');
    record idemkey.ledger;
    deadline timestamptz;
BEGIN
    key := idemkey.key_of(key);
    scope := idemkey.scope_of(scope);
    SELECT * INTO record FROM idemkey.ledger AS l WHERE (l.key, l.scope) = (key, scope);
    IF NOT FOUND THEN
        RETURN;
    ELSIF record.role <> role THEN
        PERFORM idemkey.check_trust(role, record);
    END IF;
    IF record.schemas NOT IN ('', schemas::text) THEN
        PERFORM idemkey.check_schemas(key, record.schemas, schemas::text);
    END IF;
    IF idemkey.is_outside(record.state) THEN
        SELECT p.deadline, p.attempt INTO deadline, attempt FROM idemkey.progress AS p WHERE p.key = key AND p.scope = scope;
    END IF;

    state := idemkey.state_name(record.state, coalesce(deadline, 'infinity'));
    operation := nullif(record.operation, '');
    result := record.result;
    created_at := record.created_at;
    expires_at := CASE record.state WHEN 'c' THEN 'infinity' ELSE record.expires_at END;
    IF record.state IN ('t', 'x') THEN
        expires_at := idemkey.closed_until(record, NULL, idemkey.closed_for(record.operation));
    END IF;
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.status_as IS
    'internal: status(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.status(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (state text, operation text, result jsonb, attempt integer, created_at timestamptz, expires_at timestamptz)
    LANGUAGE sql STABLE ROWS 1
AS $$ SELECT * FROM idemkey.status_as(CURRENT_USER, key, scope, pg_catalog.current_schemas(false)) $$;
COMMENT ON FUNCTION idemkey.status IS
    'the record of a key, as the current snapshot sees it';

-- This is check_scope_is_meant() of write/status.c.
CREATE OR REPLACE FUNCTION idemkey.check_scope_is_meant(caller name, key text, policy idemkey.policy) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF policy.require_scope THEN
        PERFORM idemkey.refuse('no scope', key, 'The policy of * requires one.');
    ELSIF idemkey.is_distributed() THEN
        PERFORM idemkey.refuse('no scope', key, 'idemkey is distributed by scope.');
    ELSIF EXISTS (SELECT FROM idemkey.ledger AS l WHERE l.key = $2 AND scope <> '' AND state <> 'x') THEN
        PERFORM idemkey.refuse('in a scope', key);
    END IF;
    PERFORM idemkey.check_row_security(caller, key) WHERE idemkey.may_mix_tenants('');
END
$$;
COMMENT ON FUNCTION idemkey.check_scope_is_meant IS
    'internal: refuse to call a key unused if its scope seems to have been left out by mistake';

CREATE OR REPLACE FUNCTION idemkey.cancel_as(caller idemkey.caller, key idemkey.idemkey, scope text, schemas name[],
    OUT cancelled boolean, OUT result jsonb)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.cancel');
    policy idemkey.policy := idemkey.policy_for('*');
    now timestamptz := clock_timestamp();
    closed idemkey.ledger := ROW(now, idemkey.time_after(now, idemkey.closed_for('')), '0', NULL, 'x',
        idemkey.key_of(key), idemkey.scope_of(scope), '', role, '', NULL, policy.shared_with,
        policy.shared_with <> '' AND idemkey.acts_as(role, policy.shared_with),
        CASE idemkey.scope_of(scope) WHEN '' THEN schemas::text ELSE '' END);
    record idemkey.ledger;
BEGIN
    FOR round IN 1 .. 100 LOOP
        record := idemkey.find_record(closed.key, closed.scope);
        EXIT WHEN record.state IS NOT NULL;
        INSERT INTO idemkey.ledger VALUES (closed.*) ON CONFLICT DO NOTHING;
        IF FOUND AND idemkey.is_first_write() THEN
            PERFORM idemkey.note_write();
        END IF;
    END LOOP;
    PERFORM idemkey.refuse('lost', closed.key) WHERE record.state IS NULL;
    PERFORM idemkey.check_trust(role, record), idemkey.rely();
    IF record.operation = '' AND record.scope = '' THEN
        PERFORM idemkey.check_scope_is_meant(role, record.key, policy);
    END IF;
    IF record.schemas NOT IN ('', schemas::text) THEN
        PERFORM idemkey.check_schemas(record.key, record.schemas, schemas::text);
    END IF;

    IF record.state = 'q' THEN
        PERFORM idemkey.delete_progress(record.key, record.scope);
        UPDATE idemkey.ledger AS l
        SET state = 'x', created_at = now, expires_at = idemkey.time_after(now, idemkey.closed_for(record.operation))
        WHERE (l.key, l.scope) = (record.key, record.scope);
    ELSIF record.state IN ('c', 't') OR idemkey.is_unsettled(record.state) THEN
        PERFORM idemkey.refuse(
            CASE record.state WHEN 'c' THEN 'reentered' WHEN 't' THEN 'expired' ELSE 'unsettled' END, record.key);
    END IF;
    cancelled := record.state IN ('q', 'x');
    result := record.result;
END
$$;
COMMENT ON FUNCTION idemkey.cancel_as IS
    'internal: cancel(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.cancel(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (cancelled boolean, result jsonb)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
BEGIN
    RETURN QUERY SELECT * FROM idemkey.cancel_as(CURRENT_USER, key, scope, pg_catalog.current_schemas(false));
END
$$;
COMMENT ON FUNCTION idemkey.cancel IS
    'settle a timeout: give the result of a key, or close the key unused';

-- Checks on the tables that a keyed write uses.

CREATE OR REPLACE FUNCTION idemkey.is_plain_table(kind "char", persistence "char", has_rules boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN kind = 'r' AND persistence = 'p' AND NOT has_rules;
COMMENT ON FUNCTION idemkey.is_plain_table IS
    'internal: whether a relation of pg_class is a logged table that takes its own inserts';

-- List a relation, the tables under it if it is a view, and perhaps their partitions and children.
CREATE OR REPLACE FUNCTION idemkey.tables_under(root oid, with_children boolean, only_as_invoker boolean DEFAULT false)
RETURNS SETOF oid
    LANGUAGE plpgsql STABLE ROWS 5 SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan
    SET enable_seqscan = off
AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE under (relation) AS (
        SELECT root
        UNION
        SELECT next FROM under, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = relation AND with_children
            UNION ALL
            SELECT refobjid FROM pg_class AS c JOIN pg_rewrite AS r ON ev_class = c.oid
            JOIN pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, c.tableoid)
            WHERE c.oid = relation AND relkind <> 'm' AND (NOT only_as_invoker OR (
                SELECT option_value::boolean FROM pg_options_to_table(reloptions) WHERE option_name = 'security_invoker'))
        ) AS below (next))
    TABLE under;
END
$$;
COMMENT ON FUNCTION idemkey.tables_under IS
    'internal: the relations that a statement can reach by naming one';

CREATE OR REPLACE FUNCTION idemkey.check_scope(target oid, writes boolean) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    filtered name := (
        SELECT relname FROM idemkey.tables_under(target, false, NOT writes) AS under
        JOIN pg_class ON oid = under WHERE row_security_active(under) LIMIT 1);
BEGIN
    IF filtered IS NOT NULL THEN
        RAISE 'keyed % table "%" needs a scope', CASE WHEN writes THEN 'write to' ELSE 'read of' END, filtered
            USING ERRCODE = 'IK004', DETAIL = 'Row-level security applies to the table.',
                HINT = 'Pass the authenticated tenant or user as "scope", or set idemkey.scope.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_scope IS
    'internal: for a key with no scope, refuse a table to which row-level security applies';

-- The lock shows which of the tables under the target were written.  Reading pg_locks is
-- slow, so we do it only for a table that is not logged.
CREATE OR REPLACE FUNCTION idemkey.check_logged(target oid, is_written boolean) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
    SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    unsafe record;
BEGIN
    FOR unsafe IN
        SELECT oid, relname, relkind, relpersistence FROM pg_class
        WHERE oid = ANY (CASE WHEN is_written THEN ARRAY(SELECT idemkey.tables_under(target, true)) ELSE ARRAY[target] END)
            AND (relkind = 'f' OR relpersistence <> 'p' AND relkind IN ('r', 'p'))
    LOOP
        IF unsafe.oid = target OR EXISTS (
            SELECT FROM pg_locks WHERE (pid, relation, mode) = (pg_backend_pid(), unsafe.oid, 'RowExclusiveLock')
        ) THEN
            PERFORM idemkey.refuse_table(CASE WHEN unsafe.relkind = 'f' THEN 'foreign'
                WHEN unsafe.relpersistence = 'u' THEN 'unlogged' ELSE 'temporary' END, unsafe.relname);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_logged IS
    'internal: refuse a write to a foreign, unlogged or temporary table, before or after it is made';

-- Converting between JSON and the values of a statement, as write/executor does.

CREATE OR REPLACE FUNCTION idemkey.base_type(type oid) RETURNS pg_type
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base pg_type := (SELECT t FROM pg_type AS t WHERE oid = type);
BEGIN
    RETURN CASE WHEN base.typtype = 'd' THEN idemkey.base_type(base.typbasetype) ELSE base END;
END
$$;
COMMENT ON FUNCTION idemkey.base_type IS
    'internal: a type, or the type under a domain';

-- The types that a user creates have OIDs from 16384 on.
CREATE OR REPLACE FUNCTION idemkey.is_fitted(value jsonb, type oid) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN jsonb_typeof(value) = 'number' THEN scale(value::numeric) = 0 OR min_scale(value::numeric) > 0
        ELSE jsonb_typeof(value) NOT IN ('array', 'object') OR type < 16384 END;
COMMENT ON FUNCTION idemkey.is_fitted IS
    'internal: true if fit_value() would return a value as it is';

-- jsonb_populate_record() would refuse 1.0 for an integer, and ignore a misspelt field.
CREATE OR REPLACE FUNCTION idemkey.fit_value(value jsonb, type oid) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    base pg_type := idemkey.base_type(type);
    field record;
BEGIN
    IF jsonb_typeof(value) = 'number' AND base.oid::regtype IN ('int2', 'int4', 'int8') THEN
        RETURN to_jsonb(trim_scale(value::numeric));
    ELSIF jsonb_typeof(value) = 'object' AND base.typtype = 'c' THEN
        FOR field IN
            SELECT name, member, atttypid FROM jsonb_each(value) AS members (name, member)
            LEFT JOIN pg_attribute ON attrelid = base.typrelid AND attname::text = name AND attnum > 0
        LOOP
            IF field.atttypid IS NULL THEN
                RAISE 'column "%" not found in data type %', field.name, base.typname
                    USING ERRCODE = 'undefined_column';
            END IF;
            PERFORM idemkey.fit_value(field.member, field.atttypid);
        END LOOP;
    ELSIF jsonb_typeof(value) = 'array' AND (idemkey.base_type(base.typelem)).typtype = 'c' THEN
        PERFORM idemkey.fit_value(element, CASE jsonb_typeof(element) WHEN 'object' THEN base.typelem ELSE type END)
        FROM jsonb_array_elements(value) AS element;
    END IF;
    RETURN value;
END
$$;
COMMENT ON FUNCTION idemkey.fit_value IS
    'internal: check a JSON value against a type, and make it one that the type accepts';

CREATE OR REPLACE FUNCTION idemkey.input_text(value jsonb, type oid) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
AS $$
DECLARE
    base pg_type := idemkey.base_type(type);
    input text;
BEGIN
    value := nullif(idemkey.fit_value(value, type), 'null');
    IF base.oid::regtype IN ('json', 'jsonb') THEN
        RETURN value::text;
    ELSIF base.typcategory NOT IN ('A', 'C') OR jsonb_typeof(value) = 'string' THEN
        RETURN value #>> '{}';
    END IF;
    EXECUTE format('SELECT value::text FROM jsonb_to_record($1) AS r (value %s)', format_type(base.oid, -1))
        INTO input USING jsonb_build_object('value', value);
    RETURN input;
END
$$;
COMMENT ON FUNCTION idemkey.input_text IS
    'internal: a JSON value as the text that a type reads';

-- "plain" is the value as text.  The commonest types read that as it is, except that an integer cannot read 1.0.
CREATE OR REPLACE FUNCTION idemkey.input_of(value jsonb, plain text, type regtype) RETURNS text
    LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN type = ANY ('{text, varchar, numeric, float8, boolean, uuid, date, timestamp, timestamptz}'::regtype[])
        OR type = ANY ('{int2, int4, int8}'::regtype[]) AND plain COLLATE "C" NOT LIKE '%.%'
        THEN plain ELSE idemkey.input_text(value, type) END
$$;
COMMENT ON FUNCTION idemkey.input_of IS
    'internal: input_text(), without its look at the catalog where that is needless';

-- This must run as the caller, since to_jsonb() calls any cast to json that a type has.
CREATE OR REPLACE FUNCTION idemkey.render(fields record, may_repeat_names boolean) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET DateStyle = 'ISO'
    SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex'
AS $$
DECLARE
    rendered jsonb := to_jsonb(fields);
    repeated text;
BEGIN
    IF may_repeat_names THEN
        PERFORM FROM json_object_keys(to_json(fields)) OFFSET jsonb_array_length(jsonb_path_query_array(rendered, 'strict $.*'));
        IF FOUND THEN
            SELECT key INTO repeated FROM json_each(to_json(fields)) GROUP BY key HAVING count(DISTINCT value::jsonb) > 1;
        END IF;
        IF repeated IS NOT NULL THEN
            RAISE 'result has several columns named "%", with different values', repeated
                USING ERRCODE = 'duplicate_column', HINT = 'Give each a name of its own with AS.';
        END IF;
    END IF;
    RETURN rendered;
END
$$;
COMMENT ON FUNCTION idemkey.render IS
    'internal: a row as jsonb that does not depend on the session''s settings';

-- insert().

IF to_regtype('idemkey.insertion') IS NULL THEN
    CREATE TYPE idemkey.insertion AS (result jsonb, error text, statement text, request jsonb, is_plain_table boolean,
        outer_settings text[]);
END IF;
COMMENT ON TYPE idemkey.insertion IS
    'internal: the answer to an insert, or else the statement to run and what to do after it';

CREATE OR REPLACE FUNCTION idemkey.may_need_fitting(spelled text, has_user_types boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN spelled COLLATE "C" LIKE '%.0%' OR has_user_types AND spelled COLLATE "C" LIKE '{%{%';
COMMENT ON FUNCTION idemkey.may_need_fitting IS
    'internal: false if fit_request() would neither change nor refuse a value of the request that has this text';

-- The parser would cut a long name short, and might then match another column.  So does a cast to "name".
CREATE OR REPLACE FUNCTION idemkey.has_odd_name(quoted text[]) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN quoted::name[]::text[] COLLATE "C" <> quoted OR '""' = ANY (quoted);
COMMENT ON FUNCTION idemkey.has_odd_name IS
    'internal: true if one of some quoted names is empty, or may be too long for a column';

CREATE OR REPLACE FUNCTION idemkey.fit_request(target oid, request jsonb, result_columns text[]) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    named record;
BEGIN
    FOR named IN
        SELECT name, (
            SELECT atttypid FROM pg_attribute
            WHERE attrelid = target AND attname = name::name AND attname::text = name COLLATE "C" AND attnum > 0) AS type
        FROM (SELECT jsonb_object_keys(request) UNION ALL SELECT unnest(result_columns)) AS names (name)
    LOOP
        IF named.type IS NULL THEN
            RAISE 'column "%" of relation "%" does not exist', named.name, (SELECT relname FROM pg_class WHERE oid = target)
                USING ERRCODE = 'undefined_column';
        ELSIF NOT idemkey.is_fitted(request -> named.name, named.type) THEN
            request := jsonb_set(request, ARRAY[named.name], idemkey.fit_value(request -> named.name, named.type));
        END IF;
    END LOOP;
    RETURN request;
END
$$;
COMMENT ON FUNCTION idemkey.fit_request IS
    'internal: check a request against its table''s columns';

-- The statement takes its types from the table's row type, so that they are those that the
-- table has once it is locked.  Given a row of nulls to start from, the reader does not check the
-- domains of the columns that the request leaves out.  Such a row is slow to plan.
CREATE OR REPLACE FUNCTION idemkey.insert_statement(target text, columns text, reader text, has_user_types boolean,
    returning_clause text) RETURNS text
    LANGUAGE sql STABLE
    RETURN format(CASE WHEN columns = '' THEN 'INSERT INTO %s DEFAULT VALUES%4$s'
        WHEN has_user_types THEN 'INSERT INTO %s (%s) SELECT %2$s FROM pg_catalog.%s(ROW((NULL::%1$s).*)::%1$s, $1)%4$s'
        ELSE 'INSERT INTO %s (%s) SELECT %2$s FROM pg_catalog.%s(NULL::%1$s, $1)%4$s' END,
        target, columns, reader, returning_clause);
COMMENT ON FUNCTION idemkey.insert_statement IS
    'internal: the INSERT of some columns from JSON, which is read by jsonb_populate_record or jsonb_populate_recordset';

-- Citus commits INSERT ... SELECT in two phases, even on one node.  Before it chooses the shard of a row
-- of VALUES it computes each call of a function, but not a bare field of that function's result.
CREATE OR REPLACE FUNCTION idemkey.insert_values(target text, request jsonb, returning_clause text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format('INSERT INTO %s (%s) VALUES (%s)%s', target, string_agg(quote_ident(name), ', '), string_agg(
        format('idemkey.unnamed((pg_catalog.jsonb_populate_record(ROW((NULL::%1$s).*)::%1$s, '
            'pg_catalog.jsonb_build_object(%2$L, pg_catalog.jsonb_object_field($1, %2$L)))).%2$I)', target, name), ', '),
        returning_clause)
    FROM jsonb_object_keys(request) AS name
$$;
COMMENT ON FUNCTION idemkey.insert_values IS
    'internal: insert_statement() for one row, once idemkey is distributed';

CREATE OR REPLACE FUNCTION idemkey.check_insert(target regclass, key idemkey.idemkey, request jsonb, scope text, identity jsonb,
    result_columns text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    key := idemkey.key_of(key);
    IF jsonb_typeof(request) IS DISTINCT FROM 'object' THEN
        PERFORM idemkey.refuse_type('request', 'object', request);
    ELSIF target IS NULL THEN
        PERFORM idemkey.refuse_null('target');
    ELSIF array_position(result_columns, NULL) IS NOT NULL THEN
        RAISE 'result_columns must not contain nulls' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    identity := idemkey.within_limits(identity, 'identity');
    IF (identity <> 'null' OR CURRENT_USER <> idemkey.session_role()) AND idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(CURRENT_USER, key);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_insert IS
    'internal: the checks on the arguments of insert() that a call with only a request and a key would pass';

-- A replay runs no statement, and would otherwise keep working after a REVOKE.
CREATE OR REPLACE FUNCTION idemkey.check_column_privileges(target oid, request jsonb, result jsonb) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT (idemkey.is_granted(CURRENT_USER, ROW(ARRAY[target], '{INSERT}', request, true))
        AND idemkey.has_privilege_on_members(CURRENT_USER, target, 'SELECT', result))
    THEN
        RAISE 'permission denied for table %', (SELECT relname FROM pg_class WHERE oid = target)
            USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_column_privileges IS
    'internal: refuse a replay of an insert that the caller may not run';

-- "is_reserved" says that a batch has already reserved the key.  A column depends on its type unless that is built in.
CREATE OR REPLACE FUNCTION idemkey.begin_insert(entry regproc, target regclass, key idemkey.idemkey, request jsonb, scope text,
    schemas name[], identity jsonb, result_columns text[], raises boolean, is_reserved boolean) RETURNS idemkey.insertion
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    name text := target::text;
    spelled text := idemkey.within_limits(request, 'request')::text;
    schema regnamespace;
    is_plain boolean;
    has_row_security boolean;
    has_user_types boolean;
    columns text[];
    listed text COLLATE "C";
    checks_names boolean;
    answer idemkey.answer;
    returning_clause text := ' RETURNING *';
BEGIN
    IF jsonb_typeof(request) IS DISTINCT FROM 'object' OR target IS NULL OR identity IS NOT NULL OR result_columns IS NOT NULL
        OR scope = '' AND (CURRENT_USER <> SESSION_USER OR current_setting('role') <> 'none')
    THEN
        PERFORM idemkey.check_insert(target, key, request, scope, identity, result_columns);
        identity := nullif(identity, 'null');
    END IF;

    SELECT relnamespace::regnamespace, idemkey.is_plain_table(relkind, relpersistence, relhasrules), relrowsecurity,
        EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = target AND objsubid > 0),
        ARRAY(SELECT quote_ident(jsonb_object_keys(request)))
    INTO schema, is_plain, has_row_security, has_user_types, columns FROM pg_class WHERE oid = target;
    IF NOT FOUND THEN
        RAISE 'relation with OID % does not exist', target::oid USING ERRCODE = 'undefined_table';
    ELSIF scope = '' AND (has_row_security OR NOT is_plain OR schema::text <> ALL (schemas)) THEN
        PERFORM idemkey.check_scope(target, true) FROM pg_class WHERE oid = target AND (relrowsecurity OR relhasrules);
        schemas := schemas || ARRAY(SELECT nspname FROM pg_namespace WHERE oid = schema AND nspname <> ALL (schemas));
    END IF;

    IF NOT is_reserved THEN
        answer := idemkey.reserve(CURRENT_USER, entry, name, key, scope, schemas, 'r', coalesce(identity, request),
            coalesce(identity::text, spelled), ROW(ARRAY[target::oid], '{INSERT}', request, true), raises);
        IF answer.replayed OR answer.error IS NOT NULL THEN
            IF answer.replayed AND NOT (has_table_privilege(target, 'INSERT') AND has_table_privilege(target, 'SELECT')) THEN
                PERFORM idemkey.check_column_privileges(target, request, answer.result);
            END IF;
            RETURN ROW(answer.result, answer.error, NULL, NULL, NULL, NULL)::idemkey.insertion;
        END IF;
    END IF;

    IF NOT is_plain THEN
        PERFORM idemkey.check_logged(target, false);
    END IF;
    listed := array_to_string(columns, ', ');
    IF result_columns IS NOT NULL OR octet_length(listed) > 63 OR listed LIKE '%"%' THEN
        IF result_columns IS NOT NULL THEN
            returning_clause := (SELECT ' RETURNING ' || string_agg(quote_ident(c), ', ') FROM unnest(result_columns) AS c);
        END IF;
        checks_names := result_columns <> '{}' OR idemkey.has_odd_name(columns);
    END IF;
    IF checks_names OR idemkey.may_need_fitting(spelled, has_user_types) THEN
        request := idemkey.fit_request(target, request, result_columns);
    END IF;
    RETURN ROW(NULL, NULL,
        CASE WHEN idemkey.is_distributed() AND columns <> '{}' THEN idemkey.insert_values(name, request, returning_clause)
            ELSE idemkey.insert_statement(name, listed, 'jsonb_populate_record', has_user_types, returning_clause) END,
        request, is_plain, idemkey.begin_work(key, scope))::idemkey.insertion;
END
$$;
COMMENT ON FUNCTION idemkey.begin_insert IS
    'internal: reserve the key of an insert and build its statement, or answer a retry';

CREATE OR REPLACE FUNCTION idemkey.check_inserted(target regclass, has_right_count boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT has_right_count THEN
        RAISE 'keyed insert into "%" did not insert exactly one row', (SELECT relname FROM pg_class WHERE oid = target)
            USING ERRCODE = 'cardinality_violation',
                DETAIL = 'A trigger or rule skipped or replaced the row, so there is no result to save.';
    END IF;
    PERFORM idemkey.check_logged(target, true);
END
$$;
COMMENT ON FUNCTION idemkey.check_inserted IS
    'internal: refuse an insert that left no row or several, or that reached a table which is not logged';

-- Triggers and defaults must see the caller's search_path, so this function cannot set its
-- own, and qualifies every name.
CREATE OR REPLACE FUNCTION idemkey.insert(
    target regclass,
    key idemkey.idemkey,
    request jsonb,
    scope text DEFAULT NULL,
    identity jsonb DEFAULT NULL,
    result_columns text[] DEFAULT NULL
) RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    plan idemkey.insertion;
    inserted pg_catalog.record;
    count pg_catalog.int8;
    unused pg_catalog.text; -- An assignment is quicker than PERFORM.
BEGIN
    scope := idemkey.given_scope(scope);
    plan := idemkey.begin_insert('idemkey.insert', target, key, request, scope, pg_catalog.current_schemas(false),
        identity, result_columns, raises => true, is_reserved => false);
    replayed := plan.statement IS NULL;
    IF replayed THEN
        result := plan.result;
        RETURN NEXT;
        RETURN;
    ELSIF pg_catalog.cardinality(result_columns) OPERATOR(pg_catalog.=) 0 THEN
        EXECUTE plan.statement USING plan.request;
        GET DIAGNOSTICS count = ROW_COUNT;
        SELECT INTO inserted;
    ELSE
        EXECUTE plan.statement INTO inserted USING plan.request;
        GET DIAGNOSTICS count = ROW_COUNT;
    END IF;

    IF count OPERATOR(pg_catalog.<>) 1 OR NOT plan.is_plain_table THEN
        PERFORM idemkey.check_inserted(target, count OPERATOR(pg_catalog.=) 1);
    END IF;
    unused := idemkey.end_work(plan.outer_settings);
    result := idemkey.save(CURRENT_USER, key, scope, idemkey.render(inserted, false), false);
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.insert IS
    'insert one row once, and give a retry the first result';

-- insert_many().  Items are inserted in key order, so that two batches cannot deadlock on their keys.
--
-- The first item that has a new key is inserted as insert() would, which makes every check that does not depend
-- on the item.  One statement then reserves the other new keys.  Where nothing could tell the difference,
-- one statement also inserts a run of rows.  Any other item is again handled as insert() would.

IF to_regtype('idemkey.item') IS NULL THEN
    CREATE TYPE idemkey.item AS (number bigint, key idemkey.idemkey, request jsonb, identity jsonb, spelled text);
END IF;
COMMENT ON TYPE idemkey.item IS
    'internal: an item of a batch, with its position and the text of its request';

CREATE OR REPLACE FUNCTION idemkey.refuse_item(item jsonb) RETURNS idemkey.item
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF jsonb_typeof(item) <> 'object' THEN
        PERFORM idemkey.refuse_type('item', 'object', item);
    ELSIF jsonb_typeof(item -> 'key') NOT IN ('string', 'null') THEN
        PERFORM idemkey.refuse_type('key', 'string', item -> 'key');
    ELSIF item - '{key, request, identity}'::text[] <> '{}' THEN
        RAISE 'item has an unknown member "%"', (SELECT jsonb_object_keys(item - '{key, request, identity}'::text[]) LIMIT 1)
            USING ERRCODE = 'invalid_parameter_value', HINT = 'An item has "key", "request" and optionally "identity".';
    END IF;
    PERFORM idemkey.key_of(item ->> 'key');
    IF item -> 'request' IS NULL THEN
        RAISE 'item has no request' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM idemkey.refuse_type('request', 'object', item -> 'request');
END
$$;
COMMENT ON FUNCTION idemkey.refuse_item IS
    'internal: raise the error for an item that is not well formed';

CREATE OR REPLACE FUNCTION idemkey.read_item(item jsonb, number bigint) RETURNS idemkey.item
    LANGUAGE sql
    RETURN CASE WHEN CASE WHEN jsonb_typeof(item -> 'key') = 'string' AND jsonb_typeof(item -> 'request') = 'object'
            THEN item - '{key, request, identity}'::text[] = '{}' END
        THEN ROW(number, item ->> 'key', idemkey.within_limits(item -> 'request', 'request'),
            CASE WHEN item -> 'identity' <> 'null' THEN idemkey.within_limits(item -> 'identity', 'identity') END, NULL)::idemkey.item
        ELSE idemkey.refuse_item(item) END;
COMMENT ON FUNCTION idemkey.read_item IS
    'internal: check an item of a batch';

-- PL/pgSQL cannot add to an error's context, but the context shows the text of a statement that EXECUTE runs.
CREATE OR REPLACE FUNCTION idemkey.naming_item(statement text, number bigint, total integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('/* item %s of %s */ %s', number, total, statement);
COMMENT ON FUNCTION idemkey.naming_item IS
    'internal: a statement whose errors name an item of a batch';

CREATE OR REPLACE FUNCTION idemkey.read_items(target regclass, items jsonb) RETURNS idemkey.item[]
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    suspect record;
BEGIN
    IF jsonb_typeof(items) IS DISTINCT FROM 'array' THEN
        PERFORM idemkey.refuse_type('items', 'array', items);
    ELSIF target IS NULL THEN
        PERFORM idemkey.refuse_null('target');
    END IF;
    BEGIN
        RETURN ARRAY(
            SELECT ROW((item).number, idemkey.key_of((item).key), (item).request, (item).identity, (item).request::text)::idemkey.item
            FROM (
                SELECT idemkey.read_item(given, number)
                FROM jsonb_array_elements(items) WITH ORDINALITY AS listed (given, number) OFFSET 0) AS checked (item)
            ORDER BY idemkey.key_of((item).key), (item).number);
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
        -- Find the item, and raise its error again.
        FOR suspect IN SELECT * FROM jsonb_array_elements(items) WITH ORDINALITY LOOP
            EXECUTE idemkey.naming_item('SELECT idemkey.read_item($1, $2)', suspect.ordinality, jsonb_array_length(items))
                USING suspect.value, suspect.ordinality;
        END LOOP;
        RAISE;
    END;
END
$$;
COMMENT ON FUNCTION idemkey.read_items IS
    'internal: check the items of a batch, and sort them by key';

-- The records are inserted in their order.  So of two with the same key, the first is.
CREATE OR REPLACE FUNCTION idemkey.add_records(records idemkey.ledger[]) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    added text[];
    record idemkey.ledger;
BEGIN
    -- Citus would not keep INSERT ... SELECT to this node.
    IF idemkey.is_distributed() THEN
        FOREACH record IN ARRAY records LOOP
            INSERT INTO idemkey.ledger VALUES (record.*) ON CONFLICT DO NOTHING;
            added := CASE WHEN FOUND THEN added || record.key::text ELSE added END;
        END LOOP;
        RETURN added;
    END IF;
    WITH inserted AS (INSERT INTO idemkey.ledger SELECT * FROM unnest(records) ON CONFLICT DO NOTHING RETURNING key)
    SELECT array_agg(key::text ORDER BY key) INTO added FROM inserted;
    RETURN added;
END
$$;
COMMENT ON FUNCTION idemkey.add_records IS
    'internal: insert each record whose key has none, and return those keys in order';

-- Each attempt takes a subtransaction ID, so we try all the records at once, and halve them only after a timeout.
CREATE OR REPLACE FUNCTION idemkey.try_add_records(records idemkey.ledger[]) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms'
AS $$
DECLARE
    half integer := cardinality(records) / 2;
BEGIN
    RETURN idemkey.add_records(records);
EXCEPTION WHEN lock_not_available THEN
    RETURN CASE WHEN half > 0
        THEN idemkey.try_add_records(records[1 : half]) || idemkey.try_add_records(records[half + 1 : ]) END;
END
$$;
COMMENT ON FUNCTION idemkey.try_add_records IS
    'internal: as add_records(), but leave out each record that would have to wait';

-- The record of "key" has passed reserve() in this transaction, and so shows that the caller may write more like it.
CREATE OR REPLACE FUNCTION idemkey.reserve_more(caller idemkey.caller, key idemkey.idemkey, scope text, items idemkey.item[])
RETURNS text[]
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
#variable_conflict use_variable
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.insert_many');
    transaction xid8 := pg_current_xact_id();
    now timestamptz := clock_timestamp();
    first idemkey.ledger;
    policy idemkey.policy;
    expires_at timestamptz;
    records idemkey.ledger[];
BEGIN
    SELECT * INTO STRICT first FROM idemkey.ledger AS l
    WHERE l.key = key AND l.scope = scope AND l.state = 's' AND l.role = role::text AND l.written_in = transaction;
    policy := idemkey.policy_of(first);
    expires_at := idemkey.time_after(now, policy.retention);

    records := ARRAY(
        SELECT ROW(now, expires_at, transaction, NULL, 'c', idemkey.key_of(i.key), scope, first.operation, first.role,
            idemkey.digest('r', i.compared, i.spelled), NULL, first.shared_with, first.in_shared_role, first.schemas)::idemkey.ledger
        FROM (
            SELECT i.key, coalesce(i.identity, i.request) AS compared, coalesce(i.identity::text, i.spelled) AS spelled
            FROM unnest(items) AS i
            WHERE idemkey.within_limits(i.request, 'request') IS NOT NULL
                AND (i.identity IS NULL OR idemkey.within_limits(i.identity, 'identity') IS NOT NULL) OFFSET 0) AS i
        WHERE idemkey.has_allowed_prefix(idemkey.key_of(i.key), policy.key_prefixes)
            AND NOT (idemkey.may_have_rows('idemkey.revoked_prefixes') AND idemkey.is_revoked(idemkey.key_of(i.key))));

    IF policy.on_busy = 'error' OR idemkey.is_nowait() THEN
        RETURN idemkey.try_add_records(records);
    END IF;
    RETURN idemkey.add_records(records);
END
$$;
COMMENT ON FUNCTION idemkey.reserve_more IS
    'internal: reserve the keys of some items that are new and allowed, and return those keys in order';

-- The keys are in order, and "results" is an array in that order.  width_bucket() finds a key's place by binary search.
CREATE OR REPLACE FUNCTION idemkey.save_many(caller idemkey.caller, keys text[], scope text, results jsonb) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
    SET plan_cache_mode = force_generic_plan
AS $$
#variable_conflict use_variable
DECLARE
    role text := idemkey.check_access(caller, 'idemkey.insert_many');
    transaction xid8 := pg_current_xact_id();
    now timestamptz := clock_timestamp();
    saved bigint;
BEGIN
    PERFORM idemkey.within_limits(result, 'result') FROM jsonb_array_elements(results) AS result;
    UPDATE idemkey.ledger AS l
    SET state = 's', result = results -> (width_bucket(l.key::text, keys COLLATE "C") - 1),
        created_at = now, expires_at = idemkey.time_after(now, l.expires_at - l.created_at)
    WHERE l.key = ANY (keys) AND l.scope = scope AND l.state = 'c' AND l.written_in = transaction
        AND l.checked_at IS NULL AND l.role = role;
    GET DIAGNOSTICS saved = ROW_COUNT;
    IF saved <> cardinality(keys) THEN
        PERFORM idemkey.refuse('lost', keys[1]);
    END IF;
    IF idemkey.has_remote_tables() THEN
        PERFORM idemkey.check_local_writes();
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.save_many IS
    'internal: save(), for the results of several inserts';

-- A trigger, a policy or a function of the user's could see whether rows come in one statement.  So could
-- a foreign key to the same table, which is checked when the statement ends.  Other foreign keys and guards cannot.
-- Citus returns the rows of several shards in another order.
--
-- We look for functions in the table's defaults and constraints, and in the types and operators that it uses,
-- at any depth.  A domain has a default and constraints too, and a composite type has columns.
CREATE OR REPLACE FUNCTION idemkey.takes_rows_together(target oid) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN EXISTS (
            SELECT FROM pg_class
            WHERE oid = target AND idemkey.is_plain_table(relkind, relpersistence, relhasrules) AND NOT relrowsecurity
                AND NOT relispartition)
        AND NOT idemkey.is_citus_table(target)
        AND NOT EXISTS (
            SELECT FROM pg_trigger
            WHERE tgrelid = target AND tgtype::integer & 4 <> 0 AND tgfoid <> 'idemkey.guard'::regproc
                AND (tgfoid <> 'pg_catalog."RI_FKey_check_ins"'::regproc OR tgconstrrelid = target))
        AND NOT EXISTS (
            WITH RECURSIVE used (catalog, id) AS (
                SELECT 'pg_class'::regclass::oid, target
                UNION
                SELECT more.* FROM used, LATERAL (
                    SELECT classid, objid FROM pg_depend
                    WHERE (refclassid, refobjid) = (catalog, id) AND classid IN ('pg_attrdef'::regclass, 'pg_constraint'::regclass)
                    UNION ALL
                    SELECT refclassid, refobjid FROM pg_depend
                    WHERE (classid, objid) = (catalog, id)
                        AND refclassid IN ('pg_type'::regclass, 'pg_operator'::regclass, 'pg_proc'::regclass)
                    UNION ALL
                    SELECT 'pg_class'::regclass, typrelid FROM pg_type WHERE (tableoid, oid) = (catalog, id) AND typrelid <> 0) AS more)
            SELECT FROM used
            WHERE catalog = 'pg_proc'::regclass AND (SELECT provolatile <> 'i' AND probin IS NULL FROM pg_proc WHERE oid = id));
END
$$;
COMMENT ON FUNCTION idemkey.takes_rows_together IS
    'internal: whether inserting several rows in one statement does just what a statement for each would';

-- Reserve what we can of the items that follow the first new key, and divide them into runs.  A run with a
-- statement has the keys and the requests of several items that are reserved, and that name the same columns.
-- Any other has only its first item.
CREATE OR REPLACE FUNCTION idemkey.plan_runs(target regclass, first_key idemkey.idemkey, scope text, items idemkey.item[])
RETURNS TABLE (first idemkey.item, is_reserved boolean, statement text, keys text[], requests jsonb)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    may_join boolean;
    has_user_types boolean;
    reserved text[];
    next integer := 1; -- the first of those that no run has
    i integer := 1;
    item idemkey.item;
    members text[];
    fitted jsonb[];
BEGIN
    IF idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(CURRENT_USER, key) FROM unnest(items) WHERE identity IS NOT NULL LIMIT 1;
    END IF;
    reserved := idemkey.reserve_more(CURRENT_USER, first_key, scope, items);
    IF cardinality(reserved) > 1 THEN
        may_join := idemkey.takes_rows_together(target);
        has_user_types := EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = target AND objsubid > 0);
    END IF;

    WHILE i <= cardinality(items) LOOP
        first := items[i];
        is_reserved := (first.key = reserved[next]) IS TRUE;
        statement := NULL;
        keys := ARRAY[first.key::text];
        requests := NULL;
        IF is_reserved AND may_join AND first.request <> '{}' AND (items[i + 1]).key = reserved[next + 1] THEN
            members := ARRAY(SELECT jsonb_object_keys(first.request));
            fitted := '{}';
            FOR j IN 1 .. 249 LOOP
                item := items[i + j];
                EXIT WHEN (item.key = reserved[next + j]
                    AND jsonb_exists_all(item.request, members) AND item.request - members = '{}') IS NOT TRUE;
                keys := keys || item.key::text;
                fitted := fitted || CASE WHEN idemkey.may_need_fitting(item.spelled, has_user_types)
                    THEN idemkey.fit_request(target, item.request, NULL) ELSE item.request END;
            END LOOP;
        END IF;

        IF cardinality(keys) > 1 THEN
            -- Fitting the first request also checks the names of the columns.
            requests := to_jsonb(array_prepend(idemkey.fit_request(target, first.request, NULL), fitted));
            statement := format('WITH inserted AS (%s) SELECT pg_catalog.array_agg(inserted.*) AS rows FROM inserted',
                idemkey.insert_statement(target::text, (SELECT string_agg(quote_ident(name), ', ') FROM unnest(members) AS name),
                    'jsonb_populate_recordset', has_user_types, ' RETURNING *'));
        END IF;
        RETURN NEXT;
        i := i + cardinality(keys);
        next := next + CASE WHEN is_reserved THEN cardinality(keys) ELSE 0 END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.plan_runs IS
    'internal: reserve the new keys of a batch, and say which of its items can be inserted together';

-- An INSERT returns each row as it inserts it, so the rows are in the order of the items.
CREATE OR REPLACE FUNCTION idemkey.save_run(target regclass, keys text[], scope text, rows jsonb) RETURNS idemkey.answer[]
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    IF jsonb_array_length(rows) <> cardinality(keys) THEN
        PERFORM idemkey.check_inserted(target, false);
    END IF;
    PERFORM idemkey.save_many(CURRENT_USER, keys, scope, rows);
    RETURN ARRAY(SELECT ROW(jsonb_array_elements(rows), false, NULL)::idemkey.answer);
END
$$;
COMMENT ON FUNCTION idemkey.save_run IS
    'internal: save the rows that were inserted for a run of items';

CREATE OR REPLACE FUNCTION idemkey.take_room(room bigint, answers idemkey.answer[]) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer idemkey.answer;
BEGIN
    FOREACH answer IN ARRAY answers LOOP
        room := room - coalesce(pg_column_size(answer.result), 0);
    END LOOP;
    IF room < 0 THEN
        RAISE 'results of the batch are too large' USING ERRCODE = 'program_limit_exceeded',
            DETAIL = 'Together they are limited to 4 times idemkey.max_size.', HINT = 'Send smaller batches.';
    END IF;
    RETURN room;
END
$$;
COMMENT ON FUNCTION idemkey.take_room IS
    'internal: the bytes that are left for the results of a batch after some more, or an error';

-- As insert() does, these two functions run statements under the caller's search_path, and so qualify every name.
--
-- "total" is the size of the batch.  To raise a refusal, we try the item again with no total, in a statement that names it.
CREATE OR REPLACE FUNCTION idemkey.insert_item(target regclass, item idemkey.item, total integer, scope text, raises boolean,
    is_reserved boolean) RETURNS idemkey.answer
    LANGUAGE plpgsql
AS $$
DECLARE
    plan idemkey.insertion := idemkey.begin_insert('idemkey.insert_many', target, item.key, item.request, scope,
        pg_catalog.current_schemas(false), item.identity, NULL, total IS NULL, is_reserved);
    answer idemkey.answer;
    inserted pg_catalog.record;
    count pg_catalog.int8;
BEGIN
    IF plan.statement IS NULL THEN
        IF plan.error IS NOT NULL AND raises THEN
            EXECUTE idemkey.naming_item('SELECT * FROM idemkey.insert_item($1, $2, NULL, $3, true, false)', item.number, total)
                INTO answer USING target, item, scope;
            RETURN answer;
        END IF;
        RETURN ROW(plan.result, CASE WHEN plan.error IS NULL THEN true END, plan.error);
    END IF;
    EXECUTE plan.statement INTO inserted USING plan.request;
    GET DIAGNOSTICS count = ROW_COUNT;
    IF count OPERATOR(pg_catalog.<>) 1 OR NOT plan.is_plain_table THEN
        PERFORM idemkey.check_inserted(target, count OPERATOR(pg_catalog.=) 1);
    END IF;
    PERFORM idemkey.end_work(plan.outer_settings);
    RETURN ROW(idemkey.save(CURRENT_USER, item.key, scope, idemkey.render(inserted, false), false), false, NULL::pg_catalog.text);
END
$$;
COMMENT ON FUNCTION idemkey.insert_item IS
    'internal: insert one item of a batch, or answer a retry';

CREATE OR REPLACE FUNCTION idemkey.insert_many(
    target regclass,
    items jsonb,
    scope text DEFAULT NULL,
    skip_refused boolean DEFAULT false
) RETURNS TABLE (key idemkey.idemkey, result jsonb, replayed boolean, error text)
    LANGUAGE plpgsql VOLATILE ROWS 100
AS $$
DECLARE
    sorted idemkey.item[] := idemkey.read_items(target, items);
    total pg_catalog.int4 := pg_catalog.cardinality(sorted);
    raises pg_catalog.bool := skip_refused IS NOT TRUE;
    item idemkey.item;
    step pg_catalog.record;
    outer_settings pg_catalog.text[];
    inserted pg_catalog.record;
    latest idemkey.answer[];
    answer idemkey.answer;
    answers idemkey.answer[] := '{}';
    room pg_catalog.int8 := 4 OPERATOR(pg_catalog.*) idemkey.max_size();
BEGIN
    scope := idemkey.given_scope(scope);
    FOREACH item IN ARRAY sorted LOOP
        answer := idemkey.insert_item(target, item, total, scope, raises, is_reserved => false);
        room := idemkey.take_room(room, ARRAY[answer]);
        answers := pg_catalog.array_append(answers, answer);
        EXIT WHEN NOT answer.replayed;
    END LOOP;

    IF pg_catalog.cardinality(answers) OPERATOR(pg_catalog.<) total THEN
        FOR step IN
            SELECT * FROM idemkey.plan_runs(target, item.key, scope, sorted[pg_catalog.cardinality(answers) OPERATOR(pg_catalog.+) 1 : ])
        LOOP
            item := step.first;
            IF step.statement IS NULL THEN
                latest := ARRAY[idemkey.insert_item(target, item, total, scope, raises, step.is_reserved)];
            ELSE
                outer_settings := idemkey.begin_work(item.key, scope);
                EXECUTE step.statement INTO inserted USING step.requests;
                PERFORM idemkey.end_work(outer_settings);
                latest := idemkey.save_run(target, step.keys, scope, idemkey.render(inserted, false) OPERATOR(pg_catalog.->) 'rows');
            END IF;
            room := idemkey.take_room(room, latest);
            FOREACH answer IN ARRAY latest LOOP
                answers := pg_catalog.array_append(answers, answer);
            END LOOP;
        END LOOP;
    END IF;

    RETURN QUERY SELECT i.key, i.result, i.replayed, i.error
    FROM ROWS FROM (pg_catalog.unnest(sorted), pg_catalog.unnest(answers)) AS i ORDER BY i.number;
END
$$;
COMMENT ON FUNCTION idemkey.insert_many IS
    'insert a batch of rows, each once under its own key';

-- Splitting the text of a statement into code, strings, quoted names, comments and parameters.
--
-- A regular expression cannot find the end of a dollar-quoted string or of a nested comment, so we take one
-- segment at a time.  To keep that linear, we look for each in a short window, and widen the window if the segment
-- fills it.  We cut windows from bytes, since substr() of text would count the characters from the start.

CREATE OR REPLACE FUNCTION idemkey.first_comment(source text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    piece text;
    depth integer := 0;
    size integer := 0;
BEGIN
    -- Each piece ends at the nearest mark.  \x3f is a question mark.
    FOR piece IN SELECT (regexp_matches(source, E'.*\x3f(\x3f:/[*]|[*]/)', 'g'))[1] LOOP
        size := size + length(piece);
        depth := depth + CASE WHEN piece LIKE '%*' THEN 1 ELSE -1 END;
        IF depth = 0 THEN
            RETURN left(source, size);
        END IF;
    END LOOP;
    RETURN source;
END
$$;
COMMENT ON FUNCTION idemkey.first_comment IS
    'internal: the comment that a text starts with, or all of the text if the comment does not end';

-- The kind is "unicode" for a string or a name after U&.  That prefix, like the E of an escape string, is in
-- the code before it.  Each pattern also matches a segment that the window cuts short.
CREATE OR REPLACE FUNCTION idemkey.segments(statement text) RETURNS TABLE (kind text, segment text)
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bytes bytea := convert_to(statement, getdatabaseencoding());
    -- A byte from 128 up to this may be inside a character.
    inner_byte integer := CASE getdatabaseencoding() WHEN 'UTF8' THEN 191 ELSE 255 END;
    done integer := 0;
    width integer := 128;
    stop integer;
    ahead text COLLATE "C"; -- the window
    before text COLLATE "C" := ''; -- the last two characters, if they are code
    tag text COLLATE "C";
BEGIN
    WHILE done < length(bytes) LOOP
        stop := least(done + width, length(bytes));
        WHILE stop > done AND stop < length(bytes) AND get_byte(bytes, stop) BETWEEN 128 AND inner_byte LOOP
            stop := stop - 1;
        END LOOP;
        ahead := convert_from(substr(bytes, done + 1, stop - done), getdatabaseencoding());

        kind := 'code';
        CASE left(ahead, 1)
        WHEN '''' THEN
            kind := CASE WHEN before ~ '(^|[\u0001-\u0023%-/:-@[-^`{-\u007f])[eE]$' THEN 'escape string' ELSE 'string' END;
        WHEN '"' THEN
            kind := 'quoted name';
        WHEN '-', '/' THEN
            kind := CASE left(ahead, 2) WHEN '--' THEN 'line comment' WHEN '/*' THEN 'comment' ELSE kind END;
        WHEN '$' THEN
            kind := CASE WHEN before ~ '[^\u0001-\u0023%-/:-@[-^`{-\u007f]$' THEN kind
                WHEN ahead ~ '^[$][0-9]' THEN 'parameter'
                WHEN ahead ~ '^[$][^\u0001-/:-@[-^`{-\u007f]*[$]' THEN 'dollar string' ELSE kind END;
        ELSE
        END CASE;

        IF kind = 'comment' THEN
            segment := idemkey.first_comment(ahead);
        ELSIF kind = 'dollar string' THEN
            tag := '$' || split_part(ahead, '$', 2) || '$';
            segment := left(ahead, length(tag || split_part(ahead, tag, 2) || tag));
        ELSE
            segment := substring(ahead FROM CASE kind
                WHEN 'code' THEN '^.{0,1}[^''"$/-]*'
                WHEN 'parameter' THEN '^.[0-9]+'
                WHEN 'line comment' THEN '^[^\n\r]*'
                WHEN 'quoted name' THEN E'^"(\x3f:[^"]|"")*"{0,1}'
                WHEN 'string' THEN E'^''(\x3f:[^'']|'''')*''{0,1}'
                WHEN 'escape string' THEN E'^''(\x3f:[^''\\\\]|''''|\\\\.)*[''\\\\]{0,1}' END);
        END IF;
        IF segment = ahead AND stop < length(bytes) THEN
            width := width * 8;
            CONTINUE;
        END IF;

        IF kind IN ('string', 'quoted name') AND before ~* '^u&$' THEN
            kind := 'unicode';
        END IF;
        RETURN NEXT;
        before := CASE kind WHEN 'code' THEN right(before || segment, 2) ELSE '' END;
        done := done + octet_length(segment);
        width := 128;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.segments IS
    'internal: all of a statement''s text, in order';

-- Reading the statement of execute().  SQL cannot get at the server's parse tree, so we split
-- the text into words, and find its names by the words around them.

IF to_regtype('idemkey.reading') IS NULL THEN
    CREATE TYPE idemkey.mention AS (kind text, qualifier text, name name, privilege text);
    CREATE TYPE idemkey.reading AS (has_rows boolean, may_repeat_names boolean, template text, parameters integer[],
        tables idemkey.mention[], others idemkey.mention[], routines name[], operators name[], function_schemas name[]);
END IF;
COMMENT ON TYPE idemkey.mention IS
    'internal: a name in a statement, and for a table the privilege that the statement needs on it';
COMMENT ON TYPE idemkey.reading IS
    'internal: all that execute() needs to know of a statement and that only its text decides';

-- The code is in lower case and has no comments, and each string is in plain quotes.  The parts of a
-- dotted name make one word, as do the characters of an operator.
CREATE OR REPLACE FUNCTION idemkey.words(code text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    name constant text := '(("[^"]*")+|[^\u0001-@[-^`{-\u007f][^\u0001-\u0023%-/:-@[-^`{-\u007f]*)';
    pattern constant text := format($re$('[^']*')+|([.]\s*){0,1}%1$s(\s*[.]\s*(%1$s|[*]))*|[$]{0,1}[0-9]+[.]{0,1}|::|%2$s|\S$re$,
        name, '[-+*/<>=~!@#%^&|`\u003f]+');
BEGIN
    -- Capturing is slow, so we make every group one that does not.  \x3f is a question mark.
    RETURN ARRAY(SELECT (regexp_matches(code COLLATE "C", replace(pattern, '(', E'(\x3f:'), 'g'))[1]);
END
$$;
COMMENT ON FUNCTION idemkey.words IS
    'internal: the tokens of a statement''s code';

-- Refuse all but one INSERT, UPDATE, DELETE, MERGE or SELECT, and say whether it returns rows.
CREATE OR REPLACE FUNCTION idemkey.check_statement(words text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    count integer := 0;
    depth integer := 0;
    verb text;
BEGIN
    FOR i IN 1 .. cardinality(words) LOOP
        count := count + (words[i] <> ';' AND coalesce(words[i - 1], ';') = ';')::integer;
        depth := depth + CASE words[i] WHEN '(' THEN 1 WHEN ')' THEN -1 ELSE 0 END;
        IF words[i] = 'into' AND words[i - 1] NOT IN ('insert', 'merge', 'as') THEN
            RAISE 'cannot run SELECT INTO under a key' USING ERRCODE = 'feature_not_supported';
        ELSIF depth = 0 AND (words[i] = 'returning' OR verb IS NULL
            AND words[i] IN ('select', 'values', 'table', 'insert', 'update', 'delete', 'merge'))
        THEN
            verb := words[i];
        END IF;
    END LOOP;

    IF count = 0 THEN
        RAISE 'expected one statement, found 0' USING ERRCODE = 'syntax_error';
    ELSIF count > 1 THEN
        RAISE 'expected one statement, found %', count USING ERRCODE = 'syntax_error',
            HINT = 'Use idemkey.claim() to key several.';
    ELSIF words[1] NOT IN ('select', 'values', 'table', 'with', 'insert', 'update', 'delete', 'merge', '(') THEN
        IF words[1] IN (SELECT word FROM pg_get_keywords()) THEN
            RAISE 'cannot run % under a key', upper(words[1]) USING ERRCODE = 'feature_not_supported',
                HINT = 'The statement must be an INSERT, UPDATE, DELETE, MERGE or SELECT.';
        END IF;
    END IF;
    RETURN verb IS NULL OR verb NOT IN ('insert', 'update', 'delete', 'merge');
END
$$;
COMMENT ON FUNCTION idemkey.check_statement IS
    'internal: refuse a statement that cannot be keyed, and say whether it returns rows';

-- List the words that may name a table, a function, a type, an operator, or a relation in a
-- string.  "clause" has, for each open parenthesis, the clause that we are in.
CREATE OR REPLACE FUNCTION idemkey.mentions(words text[]) RETURNS TABLE (kind text, name text, privilege text)
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    clause text[] := '{""}';
    depth integer := 1;
    word text COLLATE "C";
    previous text;
    next text;
    expects text; -- if a table's name is due, the privilege that it needs
BEGIN
    FOR i IN 1 .. cardinality(words) LOOP
        word := words[i];
        previous := coalesce(words[i - 1], '');
        next := coalesce(words[i + 1], '');
        name := word;
        kind := NULL;
        privilege := NULL;

        IF word IN ('only', 'lateral') THEN
            CONTINUE;
        ELSIF word IN ('(', '[') THEN
            depth := depth + 1;
            clause[depth] := CASE WHEN expects IS NOT NULL THEN 'from' WHEN previous = 'cast' THEN 'cast' ELSE '' END;
            CONTINUE;
        ELSIF word IN (')', ']') THEN
            depth := greatest(depth - 1, 1);
        ELSIF word IN ('select', 'values', 'with', 'set', 'where', 'group', 'having', 'window', 'order', 'limit',
            'returning', 'delete', 'merge', 'conflict', 'for') OR word = 'then' AND next IN ('update', 'insert')
        THEN
            clause[depth] := CASE WHEN word = 'for' AND clause[depth] = '' THEN '' ELSE word END;
        ELSIF word = 'from' AND clause[depth] <> '' AND previous <> 'distinct' OR word = 'join'
            OR word = 'using' AND clause[depth] IN ('target', 'merge') OR word = 'of' AND clause[depth] = 'for'
            OR word = 'table' OR word = ',' AND clause[depth] = 'from'
        THEN
            expects := CASE previous WHEN 'delete' THEN 'DELETE' ELSE 'SELECT' END;
            clause[depth] := CASE previous WHEN 'delete' THEN 'target' ELSE 'from' END;
            CONTINUE;
        ELSIF word = 'into' OR word = 'update' AND previous NOT IN ('for', 'key', 'do', 'then') THEN
            expects := CASE previous WHEN 'merge' THEN 'INSERT, UPDATE, DELETE' WHEN 'insert' THEN 'INSERT' ELSE 'UPDATE' END;
            CONTINUE;
        ELSIF word ~ '^[-+*/<>=~!@#%^&|`\u003f]+$' THEN
            kind := 'operator';
            name := replace(word, '!=', '<>');
        ELSIF word IN ('like', 'ilike', 'similar', 'in', 'nullif') OR word = 'distinct' AND next = 'from' THEN
            kind := 'operator';
            name := CASE word WHEN 'like' THEN '~~' WHEN 'ilike' THEN '~~*' WHEN 'similar' THEN '~' ELSE '=' END;
            name := CASE WHEN previous <> 'not' OR word IN ('nullif', 'distinct') THEN name
                WHEN word = 'in' THEN '<>' ELSE '!' || name END;
        ELSIF word ~ '^''' THEN
            name := replace(substr(word, 2, length(word) - 2), '''''', '''');
            kind := CASE WHEN next IN ('::', 'as') AND words[i + 2] IN ('regclass', 'pg_catalog.regclass')
                    OR previous = 'regclass' THEN 'relation'
                WHEN previous = '(' AND next IN (',', ')') THEN 'argument of ' || regexp_replace(words[i - 2], '^.*[.]|"', '', 'g') END;
        ELSIF word ~ '^("|[^\u0001-@[-^`{-\u007f])' THEN
            privilege := expects;
            kind := CASE WHEN expects IS NOT NULL AND (next <> '(' OR expects <> 'SELECT') THEN 'table'
                WHEN previous = '::' OR previous = 'as' AND clause[depth] = 'cast' OR next ~ '^''' THEN 'type'
                WHEN next = '(' AND previous <> 'as' THEN 'function' END;
        END IF;

        expects := NULL;
        IF kind IS NOT NULL THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.mentions IS
    'internal: the names in a statement';

CREATE OR REPLACE FUNCTION idemkey.name_parts(name text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF name COLLATE "C" !~ '[".\s]' THEN
        RETURN ARRAY[lower(name COLLATE "C")];
    END IF;
    RETURN ARRAY(
        SELECT CASE WHEN part[1] ~ '^"' THEN replace(substr(part[1], 2, length(part[1]) - 2), '""', '"') ELSE lower(part[1]) END
        FROM regexp_matches(name COLLATE "C", '(("[^"]*")+|[^".\s]+)', 'g') AS part);
END
$$;
COMMENT ON FUNCTION idemkey.name_parts IS
    'internal: the parts of a dotted name, without their quotes';

-- Two columns of one name have the same value if RETURNING lists only an INSERT's one table, or only plain names.
CREATE OR REPLACE FUNCTION idemkey.may_repeat_names(words text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    listed text[] := array_remove(words[array_position(words, 'returning') + 1 : ], ';');
BEGIN
    RETURN (words[1] = 'insert' AND listed = '{*}'
        OR array_to_string(listed, ' ') COLLATE "C" ~ '^([a-z_][a-z_0-9]*( , |$))+$' AND NOT listed && '{true, false, null}') IS NOT TRUE;
END
$$;
COMMENT ON FUNCTION idemkey.may_repeat_names IS
    'internal: false if a statement surely returns no two values under one name';

-- The planner copies a whole array for each reference to it, so a statement that has many reads a cursor
-- instead.  Literals would be simpler, but an error would then write them all to the log.  Citus
-- may plan the statement on a node that does not have the cursor.
CREATE OR REPLACE FUNCTION idemkey.reads_cursor(parameters integer[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN cardinality(parameters) > 32 AND NOT idemkey.may_have_citus();
COMMENT ON FUNCTION idemkey.reads_cursor IS
    'internal: whether a statement uses its parameters too often to read them from an array';

-- The template is for format().  For each use of a parameter, it reads the next input and casts that to a %s.
-- "parameters" has their numbers.  A cast would give a result column its type's name.  So where a parameter may be
-- such a column, the operator idemkey.+ leaves it unnamed, as $n does.
CREATE OR REPLACE FUNCTION idemkey.read_statement(statement text) RETURNS idemkey.reading
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    kind text;
    segment text COLLATE "C";
    code text[] := '{}';
    template text[] := '{}';
    parameters integer[] := '{}';
    places integer[] := '{}';
    lists_columns boolean := false;
    words text[];
    named record;
    parts text[];
    mention idemkey.mention;
    tables idemkey.mention[] := '{}';
    others idemkey.mention[] := '{}';
    routines name[];
    operators name[];
    function_schemas name[];
BEGIN
    FOR kind, segment IN SELECT * FROM idemkey.segments(statement) LOOP
        IF kind = 'parameter' AND length(segment) <= 10 THEN
            parameters := parameters || substr(segment, 2)::integer;
            places := places || (cardinality(template) + 1);
            template := template || CASE WHEN lists_columns THEN '(OPERATOR(idemkey.+) ' ELSE '(' END;
        ELSE
            template := template || replace(segment, '%', '%%');
        END IF;

        IF kind = 'code' THEN
            segment := lower(segment);
            lists_columns := lists_columns OR segment LIKE '%select%' OR segment LIKE '%returning%';
        ELSIF kind IN ('comment', 'line comment') THEN
            segment := ' ';
        ELSIF kind LIKE '%string' THEN
            IF kind = 'escape string' THEN
                code[cardinality(code)] := left(code[cardinality(code)], -1);
                segment := 'E' || segment;
            END IF;
            -- A string matters only as the name of a relation, and a long one would be slow to split.
            IF octet_length(segment) > 1000 THEN
                segment := '''''';
            ELSIF kind <> 'string' THEN
                EXECUTE 'SELECT ' || segment INTO segment;
                segment := '''' || replace(segment, '''', '''''') || '''';
            END IF;
        ELSIF kind = 'unicode' THEN
            RAISE 'cannot run a statement with U& under a key' USING ERRCODE = 'feature_not_supported';
        END IF;
        code := code || segment;
    END LOOP;
    FOR n IN 1 .. cardinality(places) LOOP
        template[places[n]] := template[places[n]]
            || format(CASE WHEN idemkey.reads_cursor(parameters) THEN 'idemkey.fetch_input($2, %s)' ELSE '$1[%s]' END, n) || '::%s)';
    END LOOP;
    words := idemkey.words(array_to_string(code, ''));

    -- A table counts each time that it is named.
    FOR named IN
        SELECT DISTINCT m.kind, m.name, m.privilege, CASE m.kind WHEN 'table' THEN m.ordinality END
        FROM idemkey.mentions(words) WITH ORDINALITY AS m
    LOOP
        parts := idemkey.name_parts(named.name);
        mention := ROW(named.kind, parts[cardinality(parts) - 1], parts[cardinality(parts)], named.privilege);
        IF mention.kind = 'table' THEN
            tables := tables || mention;
        ELSIF mention.qualifier IS NULL THEN
            others := others || mention;
            IF mention.kind = 'operator' THEN
                operators := operators || mention.name;
            ELSIF mention.kind IN ('function', 'type') THEN
                routines := routines || mention.name;
            ELSE
                routines := routines || coalesce(substring(mention.kind FROM '^argument of (.*)'), 'regclass')::name;
            END IF;
        ELSIF mention.kind = 'function' AND mention.qualifier NOT IN ('pg_catalog', 'idemkey') THEN
            function_schemas := function_schemas || mention.qualifier::name;
        END IF;
    END LOOP;
    RETURN ROW(idemkey.check_statement(words), idemkey.may_repeat_names(words), array_to_string(template, ''), parameters,
        tables, others, routines, operators, function_schemas);
END
$$;
COMMENT ON FUNCTION idemkey.read_statement IS
    'internal: check the statement of execute(), and find its parameters and names';

-- A session remembers the statements that execute() has read.  A setting would not do for that, since any role could
-- plant a template in it.  Instead we prepare a call of read_statement(), which the planner replaces by its result.

-- The server keeps a prepared statement's source, and "source" is that of the one named "name", if there is one.
-- The server would plan the call again under another search_path, so ours also keeps the result.
CREATE OR REPLACE FUNCTION idemkey.recall_statement(statement text, name text, source text) RETURNS idemkey.reading
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ours text := format('PREPARE %I AS SELECT idemkey.read_statement(%L) AS reading', name, statement);
    kept record;
BEGIN
    IF source IS DISTINCT FROM ours THEN
        IF octet_length(statement) > 10000 THEN
            RETURN idemkey.read_statement(statement);
        END IF;
        PERFORM idemkey.forget_statements(name);
        EXECUTE ours;
    END IF;
    EXECUTE format('EXECUTE %I', name) INTO kept;
    RETURN kept.reading;
END
$$;
COMMENT ON FUNCTION idemkey.recall_statement IS
    'internal: read_statement(), unless the statement is among the session''s last 50';

CREATE OR REPLACE FUNCTION idemkey.forget_statements(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    doomed text;
BEGIN
    FOR doomed IN
        SELECT kept.name FROM (
            SELECT p.name, row_number() OVER (ORDER BY prepare_time DESC) AS age
            FROM pg_prepared_statements AS p WHERE p.name ~ '^idemkey -*[0-9]+$') AS kept
        WHERE kept.name = $1 OR age >= 50
    LOOP
        EXECUTE format('DEALLOCATE %I', doomed);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.forget_statements IS
    'internal: make room for recall_statement() to prepare a statement under a name';

-- Resolving the names in a statement, in the schemas "path", as write/executor/reference.c does.

CREATE OR REPLACE FUNCTION idemkey.find_relation(name name, path name[], OUT schema name, OUT relation oid)
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    FOREACH schema IN ARRAY path LOOP
        relation := to_regclass(format('%I.%I', schema, name));
        IF relation IS NOT NULL THEN
            schema := CASE WHEN starts_with(schema, 'pg_temp_') THEN 'pg_temp' ELSE schema END;
            RETURN;
        END IF;
    END LOOP;
    schema := NULL;
END
$$;
COMMENT ON FUNCTION idemkey.find_relation IS
    'internal: the first of some schemas that has a relation, and that relation, or nulls';

-- Most statements name only built-in objects, which have OIDs below 16384, or functions in C, which have a probin.
CREATE OR REPLACE FUNCTION idemkey.may_name_others(routines name[], operators name[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    IF operators IS NOT NULL AND idemkey.may_have_own_operators() THEN
        IF EXISTS (SELECT FROM pg_operator WHERE oid >= 16384 AND oprname = ANY (operators)) THEN
            RETURN true;
        END IF;
    END IF;
    IF routines IS NULL THEN
        RETURN false;
    END IF;
    RETURN 'regclass' = ANY (routines) OR EXISTS (SELECT FROM pg_type WHERE typname = ANY (routines) AND oid >= 16384)
        OR EXISTS (
            SELECT FROM pg_proc
            WHERE proname = ANY (routines) AND (oid >= 16384 AND probin IS NULL OR proargtypes[0] = 'regclass'::regtype));
END
$$;
COMMENT ON FUNCTION idemkey.may_name_others IS
    'internal: false if other_references() would be empty';

-- An object is listed once, and only if it is neither built in nor written in C.
CREATE OR REPLACE FUNCTION idemkey.other_references(mentions idemkey.mention[], path name[]) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    RETURN (
    WITH spaces AS (
        SELECT n.oid, CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END::text AS schema, rank
        FROM unnest(path) WITH ORDINALITY AS listed (space, rank) JOIN pg_namespace AS n ON nspname = space
    ), named AS (
        SELECT kind, name FROM unnest(mentions)
    ), functions AS (
        SELECT DISTINCT ON (name, proargtypes) name, schema, p.oid, probin
        FROM named JOIN pg_proc AS p ON proname = name JOIN spaces ON spaces.oid = pronamespace
        WHERE kind = 'function' AND schema <> 'pg_temp' ORDER BY name, proargtypes, rank
    ), operators AS (
        SELECT DISTINCT ON (name, oprleft, oprright) name, schema, o.oid, (SELECT probin FROM pg_proc WHERE oid = oprcode)
        FROM named JOIN pg_operator AS o ON oprname = name AND o.oid >= 16384 JOIN spaces ON spaces.oid = oprnamespace
        WHERE kind = 'operator' ORDER BY name, oprleft, oprright, rank
    ), types AS (
        SELECT DISTINCT ON (name) name, schema, t.oid, typtype
        FROM named JOIN pg_type AS t ON typname = name JOIN spaces ON spaces.oid = typnamespace
        WHERE kind = 'type' OR kind = 'function' AND name NOT IN (SELECT name FROM functions)
        ORDER BY name, rank
    ), objects (kind, schema, name) AS (
        SELECT kind, schema, name
        FROM (SELECT 'function' AS kind, * FROM functions UNION ALL SELECT 'operator', * FROM operators) AS routines
        WHERE oid >= 16384 AND schema <> 'idemkey' AND probin IS NULL
        UNION
        SELECT 'type', schema, name FROM types WHERE oid >= 16384 AND typtype <> 'b' AND name <> 'idemkey'
        UNION
        SELECT 'relation', schema::text, name FROM named, idemkey.find_relation(name, path)
        WHERE schema IS NOT NULL AND (kind = 'relation' OR EXISTS (
            SELECT FROM pg_proc
            WHERE proname = substring(kind FROM '^argument of (.*)')::name AND proargtypes[0] = 'regclass'::regtype))
    )
    SELECT jsonb_agg(jsonb_build_array(kind, schema, name) ORDER BY name COLLATE "C", schema COLLATE "C", kind COLLATE "C")
    FROM objects);
END
$$;
COMMENT ON FUNCTION idemkey.other_references IS
    'internal: the kind, schema and name of each function, operator, type and relation that some unqualified names stand for';

-- execute().  PREPARE infers the types of the parameters, and takes the statement's locks.
-- PL/pgSQL cannot pass values whose types it does not know, so we then replace each $n with a
-- cast of one element of a text array.

IF to_regtype('idemkey.execution') IS NULL THEN
    CREATE TYPE idemkey.execution AS (
        answer idemkey.answer, scope text, needs idemkey.needs, unusual_targets oid[], outer_settings text[]);
    CREATE TYPE idemkey.preparation AS (reading idemkey.reading, types regtype[]);
    CREATE TYPE idemkey.binding AS (statement text, inputs text[], cursor refcursor);
END IF;
COMMENT ON TYPE idemkey.execution IS
    'internal: the state of a call of execute()';
COMMENT ON TYPE idemkey.preparation IS
    'internal: a statement''s reading, and the types of its parameters';
COMMENT ON TYPE idemkey.binding IS
    'internal: a statement that is ready to run, and the array or the cursor from which it reads its parameters';

-- read_statement() says what this operator is for.
CREATE OR REPLACE FUNCTION idemkey.unnamed(anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
COMMENT ON FUNCTION idemkey.unnamed IS
    'internal: its argument';
IF to_regoperator('idemkey.+(NONE, anyelement)') IS NULL THEN
    CREATE OPERATOR idemkey.+ (RIGHTARG = anyelement, FUNCTION = idemkey.unnamed);
END IF;

CREATE OR REPLACE FUNCTION idemkey.refuse_statement(statement text, args jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_null('statement') WHERE statement IS NULL;
    PERFORM idemkey.refuse_size('statement') WHERE octet_length(statement) > idemkey.max_size();
    PERFORM idemkey.refuse_type('args', 'array', args);
END
$$;
COMMENT ON FUNCTION idemkey.refuse_statement IS
    'internal: raise the error for a statement that is missing or too large, or for arguments of the wrong type';

-- This runs under the caller's search_path.  A statement that cannot be analysed may still be replayed, and then
-- "types" is null unless "raises" is true.  Listing the prepared statements is slow, so one pass finds both of ours.
CREATE OR REPLACE FUNCTION idemkey.prepare_statement(statement text, raises boolean) RETURNS idemkey.preparation
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    name pg_catalog.text := pg_catalog.concat('idemkey ', pg_catalog.hashtext(statement COLLATE pg_catalog."C"));
    listed pg_catalog.record;
    types pg_catalog.regtype[];
    source pg_catalog.text;
    reading idemkey.reading;
BEGIN
    -- PREPARE would run a second statement, so we must first read any text that may have one.
    IF pg_catalog.rtrim(statement, E'; \t\r\n') COLLATE pg_catalog."C" OPERATOR(pg_catalog.~~) '%;%' THEN
        reading := idemkey.recall_statement(statement, name, (
            SELECT p.statement FROM pg_catalog.pg_prepared_statements AS p WHERE p.name OPERATOR(pg_catalog.=) name AND p.from_sql));
    END IF;

    BEGIN
        EXECUTE pg_catalog.concat('PREPARE idemkey AS ', statement);
        FOR listed IN
            SELECT p.name, p.statement, p.parameter_types FROM pg_catalog.pg_prepared_statement() AS p
            WHERE p.name OPERATOR(pg_catalog.=) ANY (ARRAY['idemkey', name]) AND p.from_sql
        LOOP
            IF listed.name OPERATOR(pg_catalog.=) name THEN
                source := listed.statement;
            ELSE
                types := listed.parameter_types;
            END IF;
        END LOOP;
        DEALLOCATE idemkey;
    EXCEPTION
        WHEN insufficient_privilege OR lock_not_available THEN
            RAISE;
        WHEN duplicate_prepared_statement THEN
            -- A rollback does not undo PREPARE, so a cancelled call has left its statement behind.
            DEALLOCATE idemkey;
            RETURN idemkey.prepare_statement(statement, raises);
        WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
            OR feature_not_supported OR object_not_in_prerequisite_state
        THEN
            IF raises THEN
                RAISE;
            END IF;
    END;
    RETURN ROW(coalesce(reading, idemkey.recall_statement(statement, name, source)), types);
END
$$;
COMMENT ON FUNCTION idemkey.prepare_statement IS
    'internal: read and analyse a statement, which takes its locks';

-- This is declared immutable so that it runs once, when the statement is planned.
CREATE OR REPLACE FUNCTION idemkey.fetch_input(inputs refcursor, place integer) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    input pg_catalog.text;
BEGIN
    FETCH ABSOLUTE place FROM inputs INTO input;
    RETURN input;
END
$$;
COMMENT ON FUNCTION idemkey.fetch_input IS
    'internal: one row of a cursor';

CREATE OR REPLACE FUNCTION idemkey.bind(reading idemkey.reading, types regtype[], args jsonb) RETURNS idemkey.binding
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    number integer;
    inputs text[] := '{}';
    casts text[] := '{}';
    cursor refcursor;
BEGIN
    IF jsonb_array_length(args) <> cardinality(types) THEN
        RAISE 'wrong number of arguments for the statement' USING ERRCODE = 'invalid_parameter_value',
            DETAIL = format('It takes %s, and "args" has %s.', cardinality(types), jsonb_array_length(args));
    END IF;
    FOREACH number IN ARRAY reading.parameters LOOP
        inputs := inputs || idemkey.input_of(args -> number - 1, args ->> number - 1, types[number]);
        casts := casts || format_type(types[number], -1);
    END LOOP;

    IF idemkey.reads_cursor(reading.parameters) THEN
        OPEN cursor SCROLL FOR SELECT * FROM unnest(inputs);
        inputs := NULL;
    END IF;
    RETURN ROW(format(reading.template, VARIADIC casts), inputs, cursor);
END
$$;
COMMENT ON FUNCTION idemkey.bind IS
    'internal: put the arguments of execute() into its statement';

CREATE OR REPLACE FUNCTION idemkey.close_binding(cursor refcursor) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CLOSE cursor;
END
$$;
COMMENT ON FUNCTION idemkey.close_binding IS
    'internal: close the cursor that bind() has opened';

-- The fingerprint is that of write/execute.c.  With no scope, tenants.sql must know of the schemas
-- that the statement names, and of whether it calls a function of the application's.
CREATE OR REPLACE FUNCTION idemkey.begin_execute(operation text, key idemkey.idemkey, statement text, reading idemkey.reading,
    path name[], args jsonb, scope text, identity jsonb) RETURNS idemkey.execution
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named idemkey.mention;
    located record;
    is_plain boolean;
    may_be_filtered boolean;
    names text[] := '{}';
    tables oid[];
    privileges text[];
    unusual_targets oid[];
    schemas name[] := array_remove(path, 'pg_catalog');
    others jsonb := '[]';
    needs idemkey.needs;
    request jsonb;
    answer idemkey.answer;
BEGIN
    scope := idemkey.given_scope(scope);
    FOREACH named IN ARRAY reading.tables LOOP
        located := idemkey.find_relation(named.name, CASE WHEN named.qualifier IS NULL THEN path ELSE ARRAY[named.qualifier::name] END);
        CONTINUE WHEN located.relation IS NULL;
        names := names || ARRAY[located.schema, named.name]::text[];
        tables := tables || located.relation;
        privileges := privileges || named.privilege;

        SELECT idemkey.is_plain_table(relkind, relpersistence, relhasrules) AND NOT relhassubclass, relrowsecurity OR relhasrules
        INTO is_plain, may_be_filtered FROM pg_class WHERE oid = located.relation;
        CONTINUE WHEN is_plain AND NOT may_be_filtered AND named.qualifier IS NULL;
        IF may_be_filtered AND scope = '' THEN
            PERFORM idemkey.check_scope(located.relation, named.privilege <> 'SELECT');
        END IF;
        IF NOT is_plain AND named.privilege <> 'SELECT' THEN
            unusual_targets := unusual_targets || located.relation;
        END IF;
        IF located.schema <> ALL (schemas || '{pg_catalog, pg_temp, idemkey}') THEN
            schemas := schemas || located.schema;
        END IF;
    END LOOP;
    IF cardinality(tables) > 1 THEN
        names := ARRAY(
            SELECT names[i + part] FROM generate_series(1, cardinality(names), 2) AS i, generate_series(0, 1) AS part
            ORDER BY names[i + 1] COLLATE "C", names[i] COLLATE "C", i, part);
    END IF;
    IF reading.routines IS NOT NULL OR idemkey.may_have_own_operators() THEN
        IF idemkey.may_name_others(reading.routines, reading.operators) THEN
            others := coalesce(idemkey.other_references(reading.others, path), '[]');
        END IF;
    END IF;
    IF reading.function_schemas IS NOT NULL THEN
        schemas := schemas || ARRAY(
            SELECT nspname FROM pg_namespace WHERE nspname = ANY (reading.function_schemas) AND nspname <> ALL (schemas) ORDER BY 1);
    END IF;

    needs := ROW(tables, privileges, NULL, identity IS NULL OR identity = 'null');
    IF NOT needs.names_its_work OR others @> '[["function"]]' OR reading.function_schemas IS NOT NULL
        OR CURRENT_USER <> idemkey.session_role()
    THEN
        IF idemkey.may_mix_tenants(scope) THEN
            PERFORM idemkey.check_row_security(CURRENT_USER, idemkey.key_of(key));
        END IF;
    END IF;

    IF needs.names_its_work THEN
        request := jsonb_build_array(statement, args) || to_jsonb(names) || others;
    ELSE
        request := idemkey.within_limits(identity, 'identity');
    END IF;
    answer := idemkey.reserve(CURRENT_USER, 'idemkey.execute', operation, key, scope, schemas,
        CASE WHEN needs.names_its_work THEN 's'::bytea ELSE 'r' END, request, request::text, needs);
    IF answer.replayed THEN
        RETURN ROW(answer, scope, needs, NULL, NULL)::idemkey.execution;
    ELSIF unusual_targets IS NOT NULL THEN
        PERFORM idemkey.check_logged(target, false) FROM unnest(unusual_targets) AS target;
    END IF;
    RETURN ROW(NULL, scope, NULL, unusual_targets, idemkey.begin_work(key, scope))::idemkey.execution;
END
$$;
COMMENT ON FUNCTION idemkey.begin_execute IS
    'internal: reserve the key of a statement, or answer a retry';

CREATE OR REPLACE FUNCTION idemkey.check_outcome(unusual_targets oid[], count bigint, expect_rows bigint) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_logged(target, true) FROM unnest(unusual_targets) AS target;
    IF count <> expect_rows THEN
        RAISE 'keyed statement did not affect the expected number of rows' USING ERRCODE = 'cardinality_violation',
            DETAIL = format('The count is %s, and expect_rows is %s.', count, expect_rows);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_outcome IS
    'internal: check which tables a statement wrote, and how many rows';

CREATE OR REPLACE FUNCTION idemkey.has_needs(needs idemkey.needs) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN idemkey.is_granted(CURRENT_USER, needs);
COMMENT ON FUNCTION idemkey.has_needs IS
    'internal: whether the current user has the privileges that a call needs';

-- EXPLAIN checks a statement's privileges without running it.  A statement that no longer
-- fits the schema can still be replayed, so then we check only the tables that it names.
CREATE OR REPLACE FUNCTION idemkey.check_replay_privileges(key text, reading idemkey.reading, types regtype[], args jsonb,
    needs idemkey.needs) RETURNS void
    LANGUAGE plpgsql
AS $$
DECLARE
    bound idemkey.binding;
    is_granted pg_catalog.bool := true;
BEGIN
    BEGIN
        bound := idemkey.bind(reading, coalesce(types, '{}'), args);
        EXECUTE pg_catalog.concat('EXPLAIN (COSTS OFF) ', bound.statement) USING bound.inputs, bound.cursor;
        IF bound.cursor IS NOT NULL THEN
            PERFORM idemkey.close_binding(bound.cursor);
        END IF;
    EXCEPTION
        WHEN insufficient_privilege THEN
            is_granted := false;
        WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
            OR feature_not_supported OR integrity_constraint_violation OR SQLSTATE '55000'
        THEN
            is_granted := idemkey.has_needs(needs);
    END;
    IF NOT is_granted THEN
        RAISE 'permission denied for the statement of idempotency key "%"', key USING ERRCODE = 'insufficient_privilege',
            DETAIL = 'A replay needs the privileges that running the statement would.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_replay_privileges IS
    'internal: refuse a replay of a statement that the caller may not run';

-- The statement must see the caller's search_path, so this function qualifies every name.
CREATE OR REPLACE FUNCTION idemkey.execute(
    operation text,
    key idemkey.idemkey,
    statement text,
    args jsonb DEFAULT '[]',
    scope text DEFAULT NULL,
    identity jsonb DEFAULT NULL,
    expect_rows bigint DEFAULT NULL
) RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    reading idemkey.reading;
    prepared idemkey.preparation;
    call idemkey.execution;
    bound idemkey.binding;
    returned pg_catalog.record;
    rows pg_catalog.jsonb[] := '{}';
    count pg_catalog.int8;
    room pg_catalog.int8 := idemkey.max_size();
    unused pg_catalog.text; -- An assignment is quicker than PERFORM.
BEGIN
    args := coalesce(args, '[]');
    IF (pg_catalog.jsonb_typeof(idemkey.within_limits(args, 'args')) OPERATOR(pg_catalog.=) 'array'
        AND pg_catalog.octet_length(statement) OPERATOR(pg_catalog.<=) room) IS NOT TRUE
    THEN
        PERFORM idemkey.refuse_statement(statement, args);
    END IF;
    prepared := idemkey.prepare_statement(statement, raises => false);
    reading := prepared.reading;

    call := idemkey.begin_execute(operation, key, statement, reading, pg_catalog.current_schemas(true), args, scope, identity);
    replayed := call.outer_settings IS NULL;
    IF replayed THEN
        PERFORM idemkey.check_replay_privileges(key, reading, prepared.types, args, call.needs);
        result := (call.answer).result;
        RETURN NEXT;
        RETURN;
    END IF;

    bound := idemkey.bind(reading, coalesce(prepared.types, (idemkey.prepare_statement(statement, raises => true)).types), args);
    IF reading.has_rows THEN
        FOR returned IN EXECUTE bound.statement USING bound.inputs, bound.cursor LOOP
            result := idemkey.render(returned, reading.may_repeat_names);
            rows := pg_catalog.array_append(rows, result);
            room := room OPERATOR(pg_catalog.-) pg_catalog.pg_column_size(result);
            IF room OPERATOR(pg_catalog.<) 0 THEN
                PERFORM idemkey.refuse_size('result');
            END IF;
        END LOOP;
        count := pg_catalog.cardinality(rows);
    ELSE
        EXECUTE bound.statement USING bound.inputs, bound.cursor;
        GET DIAGNOSTICS count = ROW_COUNT;
    END IF;

    IF bound.cursor IS NOT NULL THEN
        PERFORM idemkey.close_binding(bound.cursor);
    END IF;
    IF call.unusual_targets IS NOT NULL OR count OPERATOR(pg_catalog.<>) expect_rows THEN
        PERFORM idemkey.check_outcome(call.unusual_targets, count, expect_rows);
    END IF;
    unused := idemkey.end_work(call.outer_settings);
    result := idemkey.save(CURRENT_USER, key, call.scope, pg_catalog.jsonb_build_object('rows', rows, 'count', count), false);
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.execute IS
    'run one statement once, and give a retry the first result';

-- Moving an effect outside the database from one state to the next, as outside/advance.c does.

IF to_regtype('idemkey.step') IS NULL THEN
    CREATE TYPE idemkey.step AS (
        changed boolean, action text, state "char", attempt integer, downstream_key uuid, deadline timestamptz, now timestamptz);
END IF;
COMMENT ON TYPE idemkey.step IS
    'internal: what an event did to an effect';

-- "make script" copies the rows from the table in outside/states.c.  Each has the state and the facts that it
-- requires, the next state or null for no change, and the action.  The two rows for an unused key are
-- left out, since reserve() and admit_effect() do what they say.
CREATE OR REPLACE FUNCTION idemkey.transition(event text, situation jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    rows jsonb := '{
        "ENQUEUE": [
            [[], null, null]],
        "START": [
            [["q", "DUE"], "p", "run"],
            [["q"], null, "wait"],
            [["p"], null, "wait"],
            [["r", "RESOLVED"], "p", "run"],
            [["r", "USED_UP"], "d", "give_up"],
            [["r", "DUE"], "p", "run"],
            [["r"], null, "wait"],
            [["u", "RETRIES", "USED_UP"], "d", "give_up"],
            [["u", "RETRIES", "DUE"], "p", "run"],
            [["u", "RETRIES"], null, "wait"],
            [["u"], null, "reconcile"],
            [["d"], null, "give_up"],
            [["o"], null, "replay"],
            [["f"], null, "replay"]],
        "EXTEND": [
            [["p"], "p", null],
            [["u", "LAPSED"], "p", null]],
        "SUCCEED": [
            [["p"], "o", null],
            [["u"], "o", null],
            [["o"], null, null]],
        "FAIL": [
            [["p"], "f", null],
            [["u"], "f", null],
            [["f"], null, null]],
        "FAIL_FOR_NOW": [
            [["p", "USED_UP"], "d", null],
            [["p"], "r", null],
            [["r", "FAILED"], null, null],
            [["u", "USED_UP"], "d", null],
            [["u"], "r", null],
            [["d", "FAILED"], null, null]],
        "ABANDON": [
            [["p"], "u", null],
            [["u", "LAPSED"], "u", null],
            [["u"], null, null]],
        "FOUND_NOT_APPLIED": [
            [["r", "RESOLVED"], null, null],
            [["u"], "r", null],
            [["d"], "r", null]],
        "FOUND_SUCCEEDED": [
            [["u"], "o", null],
            [["d"], "o", null],
            [["o", "RESOLVED"], null, null]],
        "FOUND_FAILED": [
            [["u"], "f", null],
            [["d"], "f", null],
            [["f", "RESOLVED"], null, null]]
    }'::jsonb -> event;
BEGIN
    FOR i IN 0 .. jsonb_array_length(rows) - 1 LOOP
        IF situation @> (rows -> i -> 0) THEN
            RETURN rows -> i;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.transition IS
    'internal: the first row for an event that an effect''s state and facts match, or null if the event is not allowed';

CREATE OR REPLACE FUNCTION idemkey.downstream_key(key text, scope text, failures integer) RETURNS uuid
    LANGUAGE plpgsql
AS $$
DECLARE
    namespace text := coalesce(current_setting('idemkey.namespace', true), '');
    bytes bytea;
BEGIN
    IF namespace = '' AND idemkey.may_have_rows('idemkey.namespace') THEN
        namespace := coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '');
    END IF;
    -- After its header, a binary array has each element as encode_text() would give it.
    bytes := substr(sha256(substr(array_send(ARRAY[convert_to(namespace, 'UTF8'), convert_to(scope, 'UTF8'), convert_to(key, 'UTF8')]), 21)
        || int4send(failures)), 1, 16);
    bytes := set_byte(bytes, 6, get_byte(bytes, 6) & 15 | 128);
    RETURN encode(set_byte(bytes, 8, get_byte(bytes, 8) & 63 | 128), 'hex');
END
$$;
COMMENT ON FUNCTION idemkey.downstream_key IS
    'internal: the version 8 UUID that a worker sends to the provider';

CREATE OR REPLACE FUNCTION idemkey.progress_after(progress idemkey.progress, event text, next "char", now timestamptz,
    detail jsonb) RETURNS idemkey.progress
    LANGUAGE plpgsql
AS $$
BEGIN
    IF event = 'START' AND next = 'p' THEN
        IF progress.attempt = 0 THEN
            progress.first_attempt_at := now;
        END IF;
        IF progress.failures = progress.attempt THEN
            progress.downstream_key := idemkey.downstream_key(progress.key, progress.scope, progress.failures);
        ELSIF progress.resolved THEN
            progress.failures := progress.attempt;
        END IF;
        progress.context := coalesce(detail, progress.context);
        progress.attempt := progress.attempt + 1;
        progress.failed := false;
        progress.resolved := false;
    ELSIF event IN ('FAIL', 'FAIL_FOR_NOW', 'ABANDON') THEN
        progress.failures := progress.failures + (event <> 'ABANDON')::integer;
        progress.failed := progress.failed OR event <> 'ABANDON';
        progress.last_error := detail;
    ELSIF starts_with(event, 'FOUND_') THEN
        progress.resolved := true;
    END IF;

    RETURN progress;
END
$$;
COMMENT ON FUNCTION idemkey.progress_after IS
    'internal: an effect''s row of progress after an event, but for its deadline';

CREATE OR REPLACE FUNCTION idemkey.read_progress(key text, scope text) RETURNS idemkey.progress
    LANGUAGE plpgsql
AS $$
DECLARE
    progress idemkey.progress;
BEGIN
    SELECT * INTO progress FROM idemkey.progress AS p WHERE p.key = $1 AND p.scope = $2;
    IF NOT FOUND THEN
        PERFORM idemkey.refuse('expired', key);
    END IF;
    RETURN progress;
END
$$;
COMMENT ON FUNCTION idemkey.read_progress IS
    'internal: the rest of an effect''s record, unless purge has just removed that';

-- The worker acts on our commit, so the commit must not be asynchronous.
CREATE OR REPLACE FUNCTION idemkey.commit_durably() RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END;
COMMENT ON FUNCTION idemkey.commit_durably IS
    'internal: make this transaction''s commit wait for the disk';

CREATE OR REPLACE FUNCTION idemkey.refuse_transition(key text, event text, attempt integer, detail text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot % attempt % of idempotency key "%"', CASE event
            WHEN 'EXTEND' THEN 'extend the lease of' WHEN 'SUCCEED' THEN 'record success of'
            WHEN 'FAIL' THEN 'record final failure of' WHEN 'FAIL_FOR_NOW' THEN 'record retryable failure of'
            WHEN 'ABANDON' THEN 'abandon' ELSE 'resolve' END, attempt, key
        USING ERRCODE = 'IK006', DETAIL = detail;
END
$$;
COMMENT ON FUNCTION idemkey.refuse_transition IS
    'internal: raise the error for a report that is not allowed';

-- Apply an event to a record that is locked or finished.  "span" is the lease, or the time until a retry.
-- "detail" is the context, result or error.
CREATE OR REPLACE FUNCTION idemkey.advance(record idemkey.ledger, progress idemkey.progress, policy idemkey.policy, event text,
    span interval, detail jsonb) RETURNS idemkey.step
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
    transaction xid8 := pg_current_xact_id();
    key text := record.key;
    scope text := record.scope;
    state "char" := record.state;
    budget_end timestamptz := 'infinity';
    matched jsonb;
    next "char";
    deadline timestamptz;
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF progress.attempt > 0 THEN
        budget_end := CASE WHEN progress.attempt >= policy.max_attempts THEN '-infinity'
            ELSE idemkey.time_after(greatest(progress.first_attempt_at, record.created_at), policy.retry_for) END;
        state := CASE WHEN state = 'p' AND progress.deadline <= now THEN 'u' ELSE state END;
    END IF;
    matched := idemkey.transition(event, to_jsonb(ARRAY[state::text,
        CASE WHEN progress.deadline <= now THEN 'DUE' END,
        CASE WHEN state <> record.state THEN 'LAPSED' END,
        CASE WHEN budget_end <= CASE event WHEN 'FAIL_FOR_NOW' THEN idemkey.time_after(now, span) ELSE now END THEN 'USED_UP' END,
        CASE WHEN policy.on_lapse = 'retry' THEN 'RETRIES' END,
        CASE WHEN progress.failed THEN 'FAILED' END,
        CASE WHEN progress.resolved THEN 'RESOLVED' END]));
    next := matched ->> 1;
    IF next IS NULL THEN
        IF matched IS NULL THEN
            PERFORM idemkey.refuse_transition(key, event, progress.attempt, format('Its state is "%s".', idemkey.state_name(state)));
        END IF;
        RETURN ROW(false, matched ->> 2, state, progress.attempt, progress.downstream_key, progress.deadline, now);
    ELSIF event <> 'SUCCEED' THEN
        progress := idemkey.progress_after(progress, event, next, now, detail);
    END IF;

    IF idemkey.has_result(next) THEN
        deadline := idemkey.time_after(now, policy.retention);
        UPDATE idemkey.ledger AS l SET state = next, result = detail, expires_at = deadline, written_in = transaction
        WHERE l.key = key AND l.scope = scope;
        UPDATE idemkey.progress AS p
        SET deadline = 'infinity', failures = progress.failures, failed = progress.failed, resolved = progress.resolved,
            context = NULL, last_error = NULL
        WHERE p.key = key AND p.scope = scope;
        DELETE FROM idemkey.outbox AS o WHERE o.key = key AND o.scope = scope;
        RETURN ROW(true, NULL::text, next, progress.attempt, progress.downstream_key, 'infinity'::timestamptz, now);
    ELSIF next = 'p' THEN
        deadline := idemkey.time_after(now, coalesce(span, policy.lease));
        unused := CASE event WHEN 'START' THEN idemkey.commit_durably() END;
    ELSIF next = 'u' AND policy.on_lapse = 'retry' THEN
        deadline := greatest(now, least(now + idemkey.backoff(progress.attempt), budget_end));
    ELSE
        deadline := CASE WHEN next = 'd' OR span IS NULL THEN now ELSE idemkey.time_after(now, span) END;
    END IF;

    UPDATE idemkey.ledger AS l SET state = next, written_in = transaction WHERE l.key = key AND l.scope = scope;
    UPDATE idemkey.progress AS p
    SET deadline = deadline, attempt = progress.attempt, failures = progress.failures, failed = progress.failed,
        resolved = progress.resolved, downstream_key = progress.downstream_key, context = progress.context,
        last_error = progress.last_error, first_attempt_at = progress.first_attempt_at
    WHERE p.key = key AND p.scope = scope;
    UPDATE idemkey.outbox AS o SET due_at = CASE WHEN next = 'd' THEN 'infinity' ELSE deadline END, in_doubt = next = 'u'
    WHERE o.key = key AND o.scope = scope;
    RETURN ROW(true, matched ->> 2, next, progress.attempt, progress.downstream_key, deadline, now);
END
$$;
COMMENT ON FUNCTION idemkey.advance IS
    'internal: apply an event to an effect';

-- The functions for effects outside the database.

CREATE OR REPLACE FUNCTION idemkey.check_span(name text, span interval, may_be_zero boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ends timestamptz := idemkey.time_after(now(), span);
BEGIN
    IF NOT isfinite(ends) OR ends < now() OR ends = now() AND NOT may_be_zero THEN
        RAISE '% must be finite and %', name, CASE WHEN may_be_zero THEN 'not negative' ELSE 'more than zero' END
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_span IS
    'internal: refuse a lease or a retry_after that makes no sense';

-- SQL cannot ask whether it is in a transaction block.  But there is no block if the client's
-- present statement began the transaction.  Each message of the protocol sets the time of the
-- statement, so we look for a message that has the transaction's time:
--
-- - the only one, if it has a single statement, or a procedure has committed since it came;
-- - Bind, which gave its time to the statement's portal;
-- - Parse, which gave its time to the prepared statement, if that has a name.
--
-- An unnamed statement keeps no such time, and so cannot be told from one that follows BEGIN.
CREATE OR REPLACE FUNCTION idemkey.is_surely_autocommit() RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF transaction_timestamp() < statement_timestamp() THEN
        RETURN EXISTS (SELECT FROM pg_cursors WHERE (statement, creation_time) = (current_query(), transaction_timestamp()))
            OR EXISTS (
                SELECT FROM pg_prepared_statements
                WHERE (statement, prepare_time) = (current_query(), transaction_timestamp()) AND NOT from_sql);
    END IF;
    RETURN current_query() !~ ';\s*\S' OR (
        SELECT string_agg(CASE kind WHEN 'code' THEN segment ELSE 'x' END, '') !~ '[^;\s]\s*;[;\s]*[^;\s]'
        FROM idemkey.segments(current_query()) WHERE kind NOT IN ('comment', 'line comment'));
END
$$;
COMMENT ON FUNCTION idemkey.is_surely_autocommit IS
    'internal: whether this transaction is known to end with the client''s present statement';

CREATE OR REPLACE FUNCTION idemkey.check_autocommit(name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_surely_autocommit() IS NOT TRUE THEN
        RAISE 'idemkey.%() cannot run inside a transaction block', name USING ERRCODE = 'active_sql_transaction',
            DETAIL = 'A rollback after the effect would leave no trace of it.  The portable edition cannot '
                'always tell autocommit from a block when a statement has parameters.',
            HINT = 'Pass in_transaction => true, and act only after the commit.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_autocommit IS
    'internal: refuse to grant a lease in what may be a transaction block';

CREATE OR REPLACE FUNCTION idemkey.admit_effect(caller idemkey.caller, entry regproc, operation text, key idemkey.idemkey,
    request jsonb, scope text, schemas name[]) RETURNS boolean
    LANGUAGE plpgsql
AS $$
BEGIN
    IF request IS NULL THEN
        PERFORM idemkey.refuse_null('request');
    ELSIF idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(caller, key);
    END IF;
    RETURN (idemkey.reserve(caller, entry, operation, key, scope, schemas, 'r',
        request, idemkey.within_limits(request, 'request')::text)).replayed IS NULL;
END
$$;
COMMENT ON FUNCTION idemkey.admit_effect IS
    'internal: reserve the key of an effect, and say whether it is new';

-- A record that was deleted by hand may have left its other rows behind.
CREATE OR REPLACE FUNCTION idemkey.add_progress(key idemkey.idemkey, scope text, deadline timestamptz, first_attempt_at timestamptz,
    context jsonb) RETURNS uuid
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    downstream_key uuid := idemkey.downstream_key(key, scope, 0);
BEGIN
    DELETE FROM idemkey.outbox AS o WHERE o.key = key AND o.scope = scope;
    LOOP
        INSERT INTO idemkey.progress VALUES (deadline, (first_attempt_at IS NOT NULL)::integer, 0, false, false,
            downstream_key, key, scope, context, NULL, first_attempt_at) ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
        PERFORM idemkey.delete_progress(key, scope);
    END LOOP;
    RETURN downstream_key;
END
$$;
COMMENT ON FUNCTION idemkey.add_progress IS
    'internal: write the rest of a new effect''s record, and return its downstream key';

CREATE OR REPLACE FUNCTION idemkey.start_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb, scope text,
    schemas name[], lease interval, context jsonb, in_transaction boolean,
    OUT action text, OUT state text, OUT attempt integer, OUT result jsonb, OUT retry_after interval, OUT downstream_key uuid)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    record idemkey.ledger;
    step idemkey.step;
    now timestamptz;
BEGIN
    IF lease IS NOT NULL OR context IS NOT NULL THEN
        PERFORM idemkey.check_span('lease', lease, false), idemkey.within_limits(context, 'context');
    END IF;
    IF in_transaction IS NOT TRUE THEN
        PERFORM idemkey.check_autocommit('start');
    END IF;
    key := idemkey.key_of(key);
    scope := idemkey.given_scope(scope);
    IF idemkey.admit_effect(caller, 'idemkey.start', operation, key, request, scope, schemas) THEN
        now := clock_timestamp();
        step := ROW(true, 'run', 'p', 1, idemkey.add_progress(key, scope,
            idemkey.time_after(now, coalesce(lease, (idemkey.policy_for(operation)).lease)), now, context), NULL, now);
        PERFORM idemkey.commit_durably();
    ELSE
        -- Purge may have removed a finished record just now, and then read_progress() refuses the call.
        record := idemkey.find_record(key, scope);
        step := idemkey.advance(record, idemkey.read_progress(key, scope), idemkey.policy_for(operation), 'START', lease, context);
    END IF;

    action := step.action;
    state := idemkey.state_name(step.state);
    attempt := step.attempt;
    result := record.result;
    downstream_key := step.downstream_key;
    IF action = 'wait' THEN
        retry_after := make_interval(secs => extract(epoch FROM step.deadline - step.now));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.start_as IS
    'internal: start(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.check_resolution(role name, outcome text, note text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_operator('resolve', role);
    PERFORM idemkey.refuse_null('outcome') WHERE outcome IS NULL;
    PERFORM idemkey.check_setting('outcome', outcome, outcome IN ('succeeded', 'failed', 'not_applied'),
        'It must be "succeeded", "failed" or "not_applied".'), idemkey.check_note(note);
END
$$;
COMMENT ON FUNCTION idemkey.check_resolution IS
    'internal: check the caller and the arguments of resolve()';

-- "entry" is extend, succeed, fail, abandon or resolve.
CREATE OR REPLACE FUNCTION idemkey.report_as(caller idemkey.caller, entry text, key idemkey.idemkey, attempt integer, scope text,
    detail jsonb, span interval DEFAULT NULL, outcome text DEFAULT NULL, note text DEFAULT NULL,
    OUT changed boolean, OUT deadline timestamptz)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    function regproc := CASE entry WHEN 'succeed' THEN 'idemkey.succeed'::regproc WHEN 'fail' THEN 'idemkey.fail'
        WHEN 'extend' THEN 'idemkey.extend' WHEN 'abandon' THEN 'idemkey.abandon' WHEN 'resolve' THEN 'idemkey.resolve' END;
    role name := idemkey.check_access(caller, function);
    event text := upper(entry COLLATE "C");
    record idemkey.ledger;
    progress idemkey.progress;
    step idemkey.step;
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF entry = 'resolve' THEN
        PERFORM idemkey.check_resolution(role, outcome, note);
        event := upper('found_' || outcome COLLATE "C");
    END IF;
    key := idemkey.key_of(key);
    IF attempt IS NULL THEN
        PERFORM idemkey.refuse_null('attempt');
    END IF;
    detail := idemkey.within_limits(detail, CASE WHEN entry IN ('fail', 'abandon') THEN 'error' ELSE 'result' END);
    IF span IS NOT NULL THEN
        PERFORM idemkey.check_span(CASE entry WHEN 'fail' THEN 'retry_after' ELSE 'lease' END, span, entry = 'fail');
        event := CASE entry WHEN 'fail' THEN 'FAIL_FOR_NOW' ELSE event END;
    END IF;

    record := idemkey.find_record(key, idemkey.scope_of(scope));
    IF record.state IS NULL THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key has not been started in this scope.');
    ELSIF record.role <> role AND entry <> 'resolve' THEN
        PERFORM idemkey.check_trust(role, record);
    END IF;
    IF NOT idemkey.is_outside(record.state) THEN
        PERFORM idemkey.refuse('expired', key) WHERE record.state = 't';
        PERFORM idemkey.refuse_transition(key, event, attempt, 'The key was not used for an outside effect.');
    END IF;
    progress := idemkey.read_progress(key, record.scope);
    IF attempt <> progress.attempt THEN
        PERFORM idemkey.refuse_transition(key, event, attempt, format('The current attempt is %s.', progress.attempt));
    END IF;

    step := idemkey.advance(record, progress, idemkey.policy_for(record.operation), event, span, detail);
    changed := step.changed;
    deadline := step.deadline;
    IF NOT changed THEN
        PERFORM idemkey.rely();
    ELSIF entry IN ('succeed', 'fail', 'resolve') THEN
        unused := idemkey.set_keyed(record.key, record.scope);
        IF idemkey.has_remote_tables() THEN
            PERFORM idemkey.queue_write_check(record.key, record.scope);
        END IF;
        IF entry = 'resolve' THEN
            PERFORM idemkey.audit_record('resolve', record, attempt, outcome, note);
        END IF;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.report_as IS
    'internal: a report on an attempt, with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.start(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL,
    lease interval DEFAULT NULL, context jsonb DEFAULT NULL, in_transaction boolean DEFAULT false)
RETURNS TABLE (action text, state text, attempt integer, result jsonb, retry_after interval, downstream_key uuid)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
BEGIN
    RETURN QUERY SELECT * FROM idemkey.start_as(CURRENT_USER, operation, key, request, scope,
        pg_catalog.current_schemas(false), lease, context, in_transaction);
END
$$;
COMMENT ON FUNCTION idemkey.start IS
    'ask whether to run an effect outside the database, and take a lease on it if so';

CREATE OR REPLACE FUNCTION idemkey.extend(key idemkey.idemkey, attempt integer, lease interval DEFAULT NULL, scope text DEFAULT NULL)
RETURNS timestamptz
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'extend', key, attempt, scope, NULL, lease)).deadline $$;
COMMENT ON FUNCTION idemkey.extend IS
    'renew the lease of an attempt, and give its new end';

CREATE OR REPLACE FUNCTION idemkey.succeed(key idemkey.idemkey, attempt integer, result jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'succeed', key, attempt, scope, result)).changed $$;
COMMENT ON FUNCTION idemkey.succeed IS
    'record that an effect happened, and save its result';

CREATE OR REPLACE FUNCTION idemkey.fail(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL,
    retry_after interval DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'fail', key, attempt, scope, error, retry_after)).changed $$;
COMMENT ON FUNCTION idemkey.fail IS
    'record that an effect did not happen, for good or for now';

CREATE OR REPLACE FUNCTION idemkey.abandon(key idemkey.idemkey, attempt integer, error jsonb DEFAULT NULL, scope text DEFAULT NULL)
RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'abandon', key, attempt, scope, error)).changed $$;
COMMENT ON FUNCTION idemkey.abandon IS
    'record that nobody knows whether an effect happened';

CREATE OR REPLACE FUNCTION idemkey.resolve(key idemkey.idemkey, attempt integer, outcome text, result jsonb DEFAULT NULL,
    note text DEFAULT NULL, scope text DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT (idemkey.report_as(CURRENT_USER, 'resolve', key, attempt, scope, result, NULL, outcome, note)).changed $$;
COMMENT ON FUNCTION idemkey.resolve IS
    'settle an unknown or dead effect, recording who did so and why';

-- enqueue() and take(), as in outside/queue.c.

IF to_regtype('idemkey.taken') IS NULL THEN
    CREATE TYPE idemkey.taken AS (
        scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid, state "char",
        untrusted text);
END IF;
COMMENT ON TYPE idemkey.taken IS
    'internal: what became of an effect that was due';

CREATE OR REPLACE FUNCTION idemkey.enqueue_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb,
    scope text, schemas name[], run_at timestamptz) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    writer text := idemkey.outbox_writer(caller, NULL, NULL);
    unused uuid; -- An assignment is quicker than PERFORM.
BEGIN
    IF NOT isfinite(run_at) THEN
        RAISE 'run_at must be finite' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    key := idemkey.key_of(key);
    scope := idemkey.given_scope(scope);
    IF NOT idemkey.admit_effect(caller, 'idemkey.enqueue', operation, key, request, scope, schemas) THEN
        RETURN false;
    ELSIF idemkey.may_have_rows('idemkey.policy') THEN
        SELECT idemkey.outbox_writer(l.role, l.shared_with, l.in_shared_role) INTO writer
        FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope;
    END IF;
    operation := idemkey.operation_name(operation);
    run_at := coalesce(run_at, clock_timestamp());
    unused := idemkey.add_progress(key, scope, run_at, NULL, NULL);
    INSERT INTO idemkey.outbox VALUES (run_at, false, key, scope, operation, request, writer);
    RETURN true;
END
$$;
COMMENT ON FUNCTION idemkey.enqueue_as IS
    'internal: enqueue(), with the privileges of the ledger''s owner';

-- The planner may answer min() and max() by reading all of an operation's rows, if it expects few.
CREATE OR REPLACE FUNCTION idemkey.list_writers(operation text, known text[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    writers text[] := coalesce(known, '{}');
    next text COLLATE "C";
BEGIN
    SELECT writer INTO next FROM idemkey.outbox AS o WHERE o.operation = $1 ORDER BY writer LIMIT 1;
    WHILE FOUND LOOP
        writers := array_remove(writers, next) || next;
        SELECT writer INTO next FROM idemkey.outbox AS o WHERE o.operation = $1 AND writer > next ORDER BY writer LIMIT 1;
    END LOOP;
    RETURN writers;
END
$$;
COMMENT ON FUNCTION idemkey.list_writers IS
    'internal: the writers that an operation has in the outbox, or is known to have had';

CREATE OR REPLACE FUNCTION idemkey.may_take(role name, record idemkey.ledger) RETURNS boolean
    LANGUAGE sql STABLE
AS $$ SELECT idemkey.may_read(role, record) AND idemkey.may_believe(record, NULL) $$;
COMMENT ON FUNCTION idemkey.may_take IS
    'internal: whether a role may lease an effect that another role enqueued';

-- The state is pending if an attempt began, dead or unknown if we are the first to find the effect so, and null
-- if it is passed over.  If that is because it is another role's, "untrusted" is its writer.
--
-- Under REPEATABLE READ, locking a record that has changed since the snapshot raises 40001.
CREATE OR REPLACE FUNCTION idemkey.take_one(role name, operation text, policy idemkey.policy, key idemkey.idemkey,
    scope text, lease interval) RETURNS idemkey.taken
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    record idemkey.ledger := idemkey.find_record(key, scope, nowait => true);
    progress idemkey.progress;
    request jsonb;
    in_doubt boolean;
    step idemkey.step;
    transaction xid8;
BEGIN
    IF (idemkey.is_unsettled(record.state) AND record.operation = operation
        AND NOT (policy.require_scope AND scope = '')
        AND NOT (idemkey.may_have_rows('idemkey.revoked_prefixes') AND idemkey.is_revoked(key))) IS NOT TRUE
    THEN
        RETURN NULL;
    ELSIF record.role <> role THEN
        IF NOT idemkey.may_take(role, record) THEN
            RETURN ROW(scope, key, NULL, NULL, NULL, NULL,
                idemkey.outbox_writer(record.role, record.shared_with, record.in_shared_role))::idemkey.taken;
        END IF;
    END IF;
    SELECT * INTO progress FROM idemkey.progress AS p WHERE p.key = key AND p.scope = scope;
    IF FOUND THEN
        SELECT o.request, o.in_doubt INTO request, in_doubt FROM idemkey.outbox AS o WHERE o.key = key AND o.scope = scope;
    END IF;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    step := idemkey.advance(record, progress, policy, 'START', lease, NULL);
    IF NOT step.changed THEN
        IF step.state <> 'u' OR in_doubt THEN
            RETURN NULL;
        END IF;
        transaction := pg_current_xact_id();
        UPDATE idemkey.ledger AS l SET written_in = transaction WHERE l.key = key AND l.scope = scope;
        UPDATE idemkey.outbox AS o SET in_doubt = true WHERE o.key = key AND o.scope = scope;
    END IF;
    RETURN ROW(scope, key, CASE step.action WHEN 'run' THEN request END, step.attempt,
        step.downstream_key, step.state, NULL)::idemkey.taken;
END
$$;
COMMENT ON FUNCTION idemkey.take_one IS
    'internal: try to lease one effect that is due';

-- As in ledger/due.c, we merge one range of the index for each writer and value of in_doubt.  For each range
-- we keep a cursor and its next row.  "reached" is when the last effect that we tried fell due.
CREATE OR REPLACE FUNCTION idemkey.take_from(role name, operation text, policy idemkey.policy, lease interval,
    writers text[], start timestamptz, now timestamptz, INOUT wanted integer,
    OUT effects idemkey.taken[], OUT reached timestamptz, OUT met_untrusted boolean)
    LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    only_scope text := idemkey.scope_of(NULL);
    writer text;
    in_doubt boolean;
    cursor refcursor;
    cursors refcursor[];
    head idemkey.outbox;
    heads idemkey.outbox[];
    oldest integer;
    taken idemkey.taken;
    skipped text[] := '{}';
BEGIN
    IF writers = '{}' THEN
        RETURN;
    END IF;
    FOREACH writer IN ARRAY writers LOOP
        FOREACH in_doubt IN ARRAY CASE policy.on_lapse WHEN 'retry' THEN '{f, t}'::boolean[] ELSE '{f}' END LOOP
            cursor := NULL;
            OPEN cursor NO SCROLL FOR SELECT o.due_at, o.in_doubt, o.key, o.scope, o.operation, NULL::jsonb, o.writer
                FROM idemkey.outbox AS o
                WHERE o.operation = operation AND o.writer = writer AND o.in_doubt = in_doubt
                    AND o.due_at BETWEEN start AND now AND only_scope IN ('', o.scope)
                ORDER BY o.due_at;
            FETCH cursor INTO head;
            cursors := cursors || cursor;
            heads := heads || head;
        END LOOP;
    END LOOP;

    LOOP
        oldest := NULL;
        FOR i IN 1 .. cardinality(heads) LOOP
            IF heads[i].due_at < coalesce(heads[oldest].due_at, 'infinity') AND heads[i].writer <> ALL (skipped) THEN
                oldest := i;
            END IF;
        END LOOP;
        EXIT WHEN oldest IS NULL;

        head := heads[oldest];
        reached := head.due_at;
        taken := idemkey.take_one(role, operation, policy, head.key, head.scope, lease);
        IF taken.state IS NOT NULL THEN
            effects := effects || taken;
            wanted := wanted - (taken.request IS NOT NULL)::integer;
            EXIT WHEN wanted = 0;
        ELSIF taken.untrusted IS NOT NULL THEN
            met_untrusted := true;
            skipped := array_remove(skipped, taken.untrusted) || taken.untrusted;
        END IF;
        cursor := cursors[oldest];
        FETCH cursor INTO head;
        heads[oldest] := head;
    END LOOP;

    FOREACH cursor IN ARRAY cursors LOOP
        CLOSE cursor;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.take_from IS
    'internal: lease the oldest effects that fell due between two times';

CREATE OR REPLACE FUNCTION idemkey.check_take(max_count integer, lease interval) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF max_count IS NULL THEN
        PERFORM idemkey.refuse_null('max_count');
    ELSIF lease IS NOT NULL THEN
        PERFORM idemkey.check_span('lease', lease, false);
    END IF;
    IF max_count < 1 THEN
        RAISE 'max_count must be at least 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF current_setting('transaction_read_only') = 'on' THEN
        RAISE 'cannot execute idemkey.take() in a read-only transaction' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_take IS
    'internal: refuse a call of take() that makes no sense, or that could not write';

CREATE OR REPLACE FUNCTION idemkey.warn_of_untrusted(operation text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE WARNING 'idemkey.take() passed over effects of % that another role enqueued', operation
        USING HINT = 'Roles share records only under the policy shared_with.';
END
$$;
COMMENT ON FUNCTION idemkey.warn_of_untrusted IS
    'internal: warn that take() has left another role''s effects';

-- outside/bookmark.c explains the bookmark.  Ours also has the writers, since finding those is as slow as
-- a scan from the start.  Any role can set the setting, which can only change the order of its own takes.
CREATE OR REPLACE FUNCTION idemkey.take_as(caller idemkey.caller, operation text, max_count integer, lease interval,
    in_transaction boolean, thorough boolean) RETURNS idemkey.taken[]
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
    SET enable_sort = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.take');
    name text := idemkey.operation_name(operation);
    policy idemkey.policy := idemkey.policy_for(name);
    bookmarks jsonb := nullif(current_setting('idemkey_state.bookmarks', true), '');
    writers text[];
    expires_at timestamptz;
    start timestamptz;
    now timestamptz;
    scan record;
    effects idemkey.taken[] := '{}';
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF (max_count > 0 AND lease IS NULL AND current_setting('transaction_read_only') = 'off') IS NOT TRUE THEN
        PERFORM idemkey.check_take(max_count, lease);
    END IF;
    IF in_transaction IS NOT TRUE THEN
        PERFORM idemkey.check_autocommit('take');
    END IF;
    IF bookmarks IS NOT NULL THEN
        writers := bookmarks -> name ->> 'writers';
        expires_at := bookmarks -> name ->> 'expires_at';
        start := CASE WHEN expires_at > clock_timestamp() THEN bookmarks -> name ->> 'due_at' END;
    END IF;

    LOOP
        now := clock_timestamp();
        IF start IS NULL THEN
            writers := idemkey.list_writers(name, writers);
        END IF;
        scan := idemkey.take_from(role, name, policy, lease, writers, coalesce(start, '-infinity'), now, max_count);
        effects := effects || scan.effects;
        max_count := scan.wanted;
        EXIT WHEN max_count = 0 OR start IS NULL OR NOT thorough;
        start := NULL;
    END LOOP;

    IF bookmarks IS NULL AND clock_timestamp() - now < '1 ms' THEN
        NULL; -- A scan this quick needs no bookmark, and the table's size takes system calls to find.
    ELSIF pg_relation_size('idemkey.outbox', 'main') > 1024 * 1024 THEN
        bookmarks := jsonb_set(coalesce(bookmarks, '{}'), ARRAY[name], jsonb_build_object('writers', writers::text,
            'due_at', coalesce(scan.reached, start, now),
            'expires_at', CASE WHEN start IS NULL THEN clock_timestamp() + 50 * (clock_timestamp() - now) ELSE expires_at END));
        unused := set_config('idemkey_state.bookmarks', bookmarks::text, false);
    ELSIF bookmarks IS NOT NULL THEN
        unused := set_config('idemkey_state.bookmarks', '', false);
    END IF;
    IF scan.met_untrusted AND thorough THEN
        PERFORM idemkey.warn_of_untrusted(name);
    END IF;
    RETURN effects;
END
$$;
COMMENT ON FUNCTION idemkey.take_as IS
    'internal: take() and poll(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.enqueue(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT idemkey.enqueue_as(CURRENT_USER, operation, key, request, scope, pg_catalog.current_schemas(false), run_at) $$;
COMMENT ON FUNCTION idemkey.enqueue IS
    'record, with this transaction, that an effect outside the database is owed';

CREATE OR REPLACE FUNCTION idemkey.take(operation text, max_count integer DEFAULT 1, lease interval DEFAULT NULL,
    in_transaction boolean DEFAULT false)
RETURNS TABLE (scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid)
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
DECLARE
    state pg_catalog."char";
    untrusted pg_catalog.text;
BEGIN
    FOREACH scope, key, request, attempt, downstream_key, state, untrusted IN ARRAY
        idemkey.take_as(CURRENT_USER, operation, max_count, lease, in_transaction, true)
    LOOP
        CONTINUE WHEN request IS NULL;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.take IS
    'lease the enqueued effects that are due';

-- What operators do to records: forget(), release() and purge().

CREATE OR REPLACE FUNCTION idemkey.erase(record idemkey.ledger) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.has_result(record.state) THEN
        PERFORM idemkey.retire(record,
            idemkey.time_after(greatest(record.expires_at, clock_timestamp()), (idemkey.policy_of(record)).tombstone));
        RETURN 1;
    ELSIF idemkey.is_unsettled(record.state) THEN
        RAISE WARNING 'skipping idempotency key "%", whose effect is not settled', record.key
            USING HINT = 'Call idemkey.forget() again once it is.';
    END IF;
    RETURN 0;
END
$$;
COMMENT ON FUNCTION idemkey.erase IS
    'internal: replace a locked record by a tombstone if it has a result, and count it';

CREATE OR REPLACE FUNCTION idemkey.forget_scope_as(caller idemkey.caller, scope text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    record idemkey.ledger;
    erased bigint := 0;
BEGIN
    PERFORM idemkey.check_operator('forget', idemkey.check_access(caller, 'idemkey.forget(text)'::regprocedure));
    PERFORM idemkey.refuse_null('scope') WHERE scope IS NULL;
    FOR record IN SELECT * FROM idemkey.ledger AS l WHERE l.scope = $2 FOR NO KEY UPDATE LOOP
        erased := erased + idemkey.erase(record);
    END LOOP;
    RETURN erased;
END
$$;
COMMENT ON FUNCTION idemkey.forget_scope_as IS
    'internal: forget() for a scope, with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.forget(scope text) RETURNS bigint
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.forget_scope_as(CURRENT_USER, scope) $$;
COMMENT ON FUNCTION idemkey.forget(text) IS
    'erase the saved results of a scope, and leave tombstones';

CREATE OR REPLACE FUNCTION idemkey.lock_record(scope text, key idemkey.idemkey) RETURNS idemkey.ledger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    record idemkey.ledger;
BEGIN
    PERFORM idemkey.refuse_null('scope') WHERE scope IS NULL;
    key := idemkey.key_of(key);
    scope := idemkey.scope_of(scope);
    SELECT * INTO record FROM idemkey.ledger AS l WHERE l.key = key AND l.scope = scope FOR NO KEY UPDATE;
    RETURN record;
END
$$;
COMMENT ON FUNCTION idemkey.lock_record IS
    'internal: lock the record that an operator has named';

CREATE OR REPLACE FUNCTION idemkey.forget_key_as(caller idemkey.caller, scope text, key idemkey.idemkey) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_operator('forget', idemkey.check_access(caller, oid))
    FROM pg_proc WHERE (proname, pronamespace, pronargs) = ('forget', 'idemkey'::regnamespace, 2);
    RETURN idemkey.erase(idemkey.lock_record(scope, key));
END
$$;
COMMENT ON FUNCTION idemkey.forget_key_as IS
    'internal: forget() for a key, with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.forget(scope text, key idemkey.idemkey) RETURNS bigint
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.forget_key_as(CURRENT_USER, scope, key) $$;
COMMENT ON FUNCTION idemkey.forget(text, idemkey.idemkey) IS
    'erase the saved result of a key, and leave a tombstone';

CREATE OR REPLACE FUNCTION idemkey.release_as(caller idemkey.caller, scope text, key idemkey.idemkey, role text, state text, note text)
RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    record idemkey.ledger;
    progress idemkey.progress;
BEGIN
    PERFORM idemkey.check_operator('release', idemkey.check_access(caller, 'idemkey.release'));
    PERFORM idemkey.refuse_null(CASE WHEN role IS NULL THEN 'role' ELSE 'state' END) WHERE role IS NULL OR state IS NULL;
    PERFORM idemkey.check_note(note);
    record := idemkey.lock_record(scope, key);
    SELECT * INTO progress FROM idemkey.progress AS p
    WHERE (p.key, p.scope) = (record.key, record.scope) AND idemkey.is_outside(record.state);

    IF (record.role = role AND idemkey.state_name(record.state, coalesce(progress.deadline, 'infinity')) = state
        AND (record.state <> 'c' OR record.written_in <> pg_current_xact_id())) IS NOT TRUE
    THEN
        RETURN false;
    END IF;
    PERFORM idemkey.retire(record, NULL),
        idemkey.audit_record('release', record, progress.attempt, format('was %s, by role %s', state, role), note);
    RETURN true;
END
$$;
COMMENT ON FUNCTION idemkey.release_as IS
    'internal: release(), with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.release(scope text, key idemkey.idemkey, role text, state text, note text) RETURNS boolean
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$ SELECT idemkey.release_as(CURRENT_USER, scope, key, role, state, note) $$;
COMMENT ON FUNCTION idemkey.release IS
    'free a key that the wrong role has taken, recording who did so and why';

CREATE OR REPLACE FUNCTION idemkey.lock_unchanged(record idemkey.ledger) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.lock_shard(record.scope);
    PERFORM FROM idemkey.ledger AS l
    WHERE (l.key, l.scope, l.state, l.expires_at) = (record.key, record.scope, record.state, record.expires_at)
    FOR UPDATE SKIP LOCKED;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.lock_unchanged IS
    'internal: lock a record on its shard, unless it is locked or has changed since it was read';

-- Purge the first records that expired from "start" on, and return where to go on, or null.
-- A placeholder can be committed only by calling reserve() directly, and is purged too.
CREATE OR REPLACE FUNCTION idemkey.purge_as(caller idemkey.caller, start timestamptz, began timestamptz) RETURNS timestamptz
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.purge');
    record idemkey.ledger;
    operation text;
    tombstone interval;
    closed_for interval;
    until timestamptz;
    sign text;
BEGIN
    PERFORM idemkey.check_operator('purge', role);
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE 'cannot execute idemkey.purge() in a read-only transaction' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    began := least(began, clock_timestamp());
    PERFORM idemkey.follow_renames(NULL) WHERE start = '-infinity';

    -- Citus cannot lock rows in a query of several shards, so there we lock each afterwards.  That takes
    -- longer, and so the batch is smaller.
    FOR record IN EXECUTE format($query$
        SELECT * FROM idemkey.ledger AS l
        WHERE expires_at BETWEEN $1 AND $2 AND NOT idemkey.is_unsettled(state)
            AND (state <> 'c' OR written_in IS DISTINCT FROM $3)
            AND (NOT idemkey.is_outside(state)
                OR EXISTS (SELECT FROM idemkey.progress AS p WHERE (p.key, p.scope) = (l.key, l.scope) %s))
        ORDER BY expires_at LIMIT %s $query$,
        VARIADIC CASE WHEN idemkey.is_distributed() THEN ARRAY['', '500'] ELSE ARRAY['OFFSET 0', '5000 FOR UPDATE SKIP LOCKED'] END)
        USING start, began, pg_current_xact_id_if_assigned()
    LOOP
        CONTINUE WHEN idemkey.is_distributed() AND NOT idemkey.lock_unchanged(record);

        -- We look for a restore after the scan has its snapshot, as ledger/retire.c explains.
        IF sign IS NULL THEN
            PERFORM pg_stat_clear_snapshot();
            sign := idemkey.restore_sign();
        END IF;
        IF sign <> '' THEN
            RAISE WARNING 'idemkey is not purging, because %', sign;
            RETURN NULL;
        ELSIF operation IS DISTINCT FROM record.operation THEN
            operation := record.operation;
            tombstone := (idemkey.policy_of(record)).tombstone;
            closed_for := idemkey.closed_for(operation);
        END IF;
        until := CASE WHEN record.state <> 'c' THEN idemkey.closed_until(record, tombstone, closed_for) END;
        PERFORM idemkey.retire(record, CASE WHEN until > began THEN until END);
    END LOOP;
    RETURN CASE WHEN sign IS NOT NULL THEN record.expires_at END;
END
$$;
COMMENT ON FUNCTION idemkey.purge_as IS
    'internal: purge one batch, with the privileges of the ledger''s owner';

CREATE OR REPLACE FUNCTION idemkey.commit_error() RETURNS text
    LANGUAGE plpgsql
AS $$
BEGIN
    COMMIT;
EXCEPTION WHEN invalid_transaction_termination THEN
    RETURN SQLERRM;
END
$$;
COMMENT ON FUNCTION idemkey.commit_error IS
    'internal: the server''s message for a COMMIT where none is allowed';

-- A procedure that commits can be neither SECURITY DEFINER nor have a SET clause.  COMMIT fails
-- in any block that catches errors, but with another message if it could otherwise succeed.
CREATE OR REPLACE PROCEDURE idemkey.purge()
    LANGUAGE plpgsql
AS $$
DECLARE
    began pg_catalog.timestamptz := pg_catalog.clock_timestamp();
    reached pg_catalog.timestamptz := '-infinity';
    may_commit pg_catalog.bool;
BEGIN
    BEGIN
        COMMIT;
    EXCEPTION WHEN invalid_transaction_termination THEN
        may_commit := SQLERRM OPERATOR(pg_catalog.<>) idemkey.commit_error();
    END;
    LOOP
        reached := idemkey.purge_as(CURRENT_USER, reached, began);
        EXIT WHEN reached IS NULL;
        IF may_commit THEN
            COMMIT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE idemkey.purge IS
    'turn expired records into tombstones, and remove expired tombstones';

-- What a worker needs besides take() and the reports.

CREATE OR REPLACE FUNCTION idemkey.backoff(attempt integer) RETURNS interval
    LANGUAGE sql VOLATILE STRICT
    RETURN make_interval(secs => least(2 ^ (least(greatest(attempt, 1), 32) - 1), 300) * (1 + random()) / 2);
COMMENT ON FUNCTION idemkey.backoff IS
    'a retry_after that doubles with each attempt, with jitter';

CREATE OR REPLACE FUNCTION idemkey.lease_seconds(operation text) RETURNS float8
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    operation := idemkey.operation_name(operation);
    RETURN extract(epoch FROM idemkey.time_after(now(), (idemkey.policy_for(operation)).lease) - now());
END
$$;
COMMENT ON FUNCTION idemkey.lease_seconds IS
    'internal: the length of the lease that an operation''s policy gives';

-- This is take() for the adapters, which commit before they act.  It also returns the effects that it
-- finds dead, or unknown by a lapsed lease, each only once.  Unless it is thorough it gives no warning,
-- and may leave an effect to a later call: see bookmark.c.
CREATE OR REPLACE FUNCTION idemkey.poll(operation text, max_count integer, thorough boolean)
RETURNS TABLE (scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid, state text)
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
BEGIN
    RETURN QUERY SELECT t.scope, t.key, t.request, t.attempt, t.downstream_key, idemkey.state_name(t.state)
    FROM pg_catalog.unnest(idemkey.take_as(CURRENT_USER, operation, max_count, NULL, true, thorough)) AS t;
END
$$;
COMMENT ON FUNCTION idemkey.poll IS
    'internal: lease the effects that are due, and tell of those that now need an operator';

-- Report on some attempts, and then poll() unless max_count is 0, so that one commit serves both.  There is a
-- row for each report, with only is_first and the effect's state, and then poll()'s rows.
--
-- Each report is [outcome, key, scope, attempt, result or error, seconds until a retry or null], and the
-- outcome is the state that it asks for.
--
-- This runs as the caller, who needs the privilege on each function that it calls.
CREATE OR REPLACE FUNCTION idemkey.exchange(reports jsonb, operation text DEFAULT NULL, max_count integer DEFAULT 0,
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
    IF idemkey.is_distributed() AND max_count <> 0 THEN
        PERFORM idemkey.list_ahead(operation, max_count);
    END IF;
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

CREATE OR REPLACE FUNCTION idemkey.refuse_commit() RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.forbid_commit(cursor_name text) RETURNS text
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

CREATE OR REPLACE FUNCTION idemkey.allow_commit(cursor_name text) RETURNS void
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

-- This has no SET clause, since only a superuser may name idemkey.nowait in one where the
-- library is not loaded.  It runs as the caller, who needs the privilege on claim().
CREATE OR REPLACE FUNCTION idemkey.claim_nowait(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL)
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

CREATE OR REPLACE FUNCTION idemkey.forbid_writes() RETURNS text
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
    RETURN set_config('transaction_read_only', 'on', true);
COMMENT ON FUNCTION idemkey.forbid_writes IS
    'internal: make the rest of this transaction or savepoint read-only';

-- The server reports a cancelled wait for a standby only in a warning, which some client
-- libraries hide.  With those, an adapter confirms a commit by a second one that calls this.
CREATE OR REPLACE FUNCTION idemkey.await_standby() RETURNS void
    LANGUAGE sql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ SELECT idemkey.rely() $$;
COMMENT ON FUNCTION idemkey.await_standby IS
    'internal: make this transaction''s commit wait until the synchronous standbys have all earlier ones';

-- Protected tables.  guard.c has the trigger's functions.

CREATE OR REPLACE FUNCTION idemkey.check_owner(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF target IS NULL THEN
        RAISE 'target must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE '% is not a table', target USING ERRCODE = 'wrong_object_type',
            HINT = 'Protecting a table also covers writes through its views.';
    ELSIF NOT (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = target) THEN
        RAISE 'must be owner of table %', target USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_owner IS
    'internal: refuse all but the owner of a table';

-- protect() replaces the trigger instead of dropping it, since CREATE OR REPLACE
-- TRIGGER does not block readers and DROP TRIGGER does.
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
    PERFORM idemkey.refuse_distributed(format('protect table %s', target),
        'idemkey is distributed, and guards do not work on Citus.', 'Give the table''s privileges only to code that makes keyed writes.')
    WHERE idemkey.is_distributed();
    PERFORM idemkey.check_setting('mode', mode, coalesce(mode IN ('enforce', 'warn', 'off'), false),
        'It must be "enforce", "warn" or "off".');
    PERFORM idemkey.check_setting('commands', commands::text,
        coalesce(bool_and(coalesce(lower(command) IN ('insert', 'update', 'delete'), false)), false),
        'It must list one or more of "insert", "update" and "delete".')
    FROM unnest(commands) AS command;
    PERFORM idemkey.check_role(role) FROM unnest(exempt_roles) AS role;

    SELECT string_agg(DISTINCT lower(command), ' OR ') INTO events FROM unnest(commands) AS command;
    condition := format('NOT idemkey.was_lifted(%L, %L) AND %s', target, coalesce(exempt_roles, '{}'), condition);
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

-- tgargs has a zero byte after each argument.  The masks are TRIGGER_TYPE_*.
CREATE OR REPLACE VIEW idemkey.protected_tables AS
    SELECT tgrelid::regclass AS target,
        encode(substr(tgargs, 1, mode_end - 1), 'escape') AS mode,
        ARRAY(SELECT command
            FROM (VALUES ('insert', 4), ('update', 16), ('delete', 8)) AS bits (command, mask)
            WHERE tgtype::integer & mask <> 0) AS commands,
        convert_from(substr(tgargs, mode_end + 1, length(tgargs) - mode_end - 1),
            getdatabaseencoding())::text[] AS exempt_roles,
        tgenabled IN ('O', 'A') AS enabled
    FROM pg_trigger, position('\x00'::bytea IN tgargs) AS mode_end
    WHERE tgname = 'idemkey_guard' AND tgfoid = 'idemkey.guard'::regproc::oid
        AND tgnargs = 2 AND tgparentid = 0::oid;
COMMENT ON VIEW idemkey.protected_tables IS
    'the tables that have a guard';

-- Guarding the rows of a protected table's inheritance children.  See guard.c.

-- We create these triggers even if the table has no children, since it may get some.
CREATE OR REPLACE FUNCTION idemkey.protect_children(target regclass, commands text[]) RETURNS void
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

-- Which roles may use each of the extension's objects, and set_access().

-- List the extension's member objects, each with its audience: 'anyone', 'owner' if
-- only our own functions may use it, or the level of set_access() that grants it.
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
        coalesce(relacl, proacl), coalesce(relowner, proowner), NULL::boolean
    FROM pg_namespace AS n
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid) = (n.tableoid, n.oid) AND nspname = 'idemkey'
    CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
    LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
    LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE coalesce(relnamespace, pronamespace) = 'idemkey'::regnamespace
$$;
COMMENT ON FUNCTION idemkey.list_members IS
    'internal: the functions, tables and views, and whether this version added each';

-- No level includes TRIGGER: a trigger on our tables would run as the purge worker.
CREATE OR REPLACE FUNCTION idemkey.set_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target oid := CASE WHEN lower(role) = 'public' THEN 0
        ELSE (SELECT oid FROM pg_roles WHERE rolname::text = role) END;
    name text := CASE target WHEN 0 THEN 'PUBLIC' ELSE target::regrole::text END;
    member record;
BEGIN
    PERFORM idemkey.check_operator('set_access');
    PERFORM idemkey.lock_privileges() WHERE idemkey.is_distributed();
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
    PERFORM idemkey.open_policy_table() WHERE idemkey.is_distributed();
    PERFORM idemkey.record_override('set_access', NULL, name || ': ' || level);
END
$$;
COMMENT ON FUNCTION idemkey.set_access IS
    'give a role the privileges of an application, a monitor or an operator, or none';

-- Citus: the privileges on other nodes.
--
-- Citus passes on each GRANT and REVOKE, except those on a type.  But when it creates an object on a node,
-- a function or a type there stays open to PUBLIC, and a function or a view may get no grants.

CREATE OR REPLACE FUNCTION idemkey.grantee_name(grantee oid) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp RETURN CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END;
COMMENT ON FUNCTION idemkey.grantee_name IS
    'internal: a grantee as GRANT names it';

CREATE OR REPLACE FUNCTION idemkey.missing_privileges() RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT string_agg(command, ' ') FROM idemkey.list_members() AS m, LATERAL (
        SELECT format('REVOKE ALL ON %s FROM PUBLIC;', m.object)
        WHERE m.privileges = 'EXECUTE' AND m.acl IS NOT NULL AND NOT EXISTS (SELECT FROM aclexplode(m.acl) WHERE grantee = 0)
        UNION ALL
        SELECT format('GRANT %s ON %s TO %s %s;', m.privileges, m.object, idemkey.grantee_name(grantee),
            CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM aclexplode(m.acl) WHERE privilege_type = m.privileges AND grantor = m.owner AND grantee <> m.owner) AS each (command)
$$;
COMMENT ON FUNCTION idemkey.missing_privileges IS
    'internal: the commands for this node''s privileges on functions and views that Citus does not copy';

-- Each new shard would get these privileges, and no REVOKE of ours runs when a shard is moved.
CREATE OR REPLACE FUNCTION idemkey.check_default_privileges() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_distributed('distribute idemkey',
        format('On node %s, default privileges for all schemas would open its objects to %s.', nodename, grantees),
        'Give those privileges with ALTER DEFAULT PRIVILEGES IN SCHEMA instead.')
    FROM (SELECT * FROM pg_dist_node WHERE noderole = 'primary' AND isactive) AS nodes, idemkey.query_node(groupid, $query$
        SELECT coalesce(string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', '), '')
        FROM pg_default_acl JOIN pg_roles AS r ON r.oid = defaclrole, aclexplode(defaclacl)
        WHERE defaclnamespace = 0 AND (rolname = CURRENT_USER OR rolsuper AND NOT citus_is_coordinator()) AND grantee <> r.oid
            AND (defaclobjtype = 'r' OR defaclobjtype IN ('f', 'T', 'n') AND grantee <> 0 AND NOT citus_is_coordinator())
        $query$) AS grantees
    WHERE grantees <> '';
END
$$;
COMMENT ON FUNCTION idemkey.check_default_privileges IS
    'internal: refuse a node on which the objects that Citus creates would be open to other roles';

-- A node is new while the domain "caller" is open there.  It also lacks our operator, which Citus cannot copy.
CREATE OR REPLACE FUNCTION idemkey.close_new_nodes(commands text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.run_on_node(groupid, format($do$
        IF has_type_privilege('public', 'idemkey.caller', 'USAGE') THEN
            SET LOCAL citus.enable_ddl_propagation = off;
            %s
            IF to_regoperator('idemkey.+(NONE, anyelement)') IS NULL THEN
                CREATE OPERATOR idemkey.+ (RIGHTARG = anyelement, FUNCTION = idemkey.unnamed);
            END IF;
            REVOKE ALL ON TYPE idemkey.caller FROM PUBLIC;
        END IF; $do$, commands))
    FROM pg_dist_node WHERE groupid <> 0 AND noderole = 'primary' AND isactive;
END
$$;
COMMENT ON FUNCTION idemkey.close_new_nodes IS
    'internal: on each new node, run some commands and close the domain "caller"';

-- The lock keeps set_access() and the install script from changing what close_new_nodes() is copying.
CREATE OR REPLACE FUNCTION idemkey.lock_privileges() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp RETURN pg_advisory_xact_lock(hashtextextended('idemkey install', 0));
COMMENT ON FUNCTION idemkey.lock_privileges IS
    'internal: keep others from changing or copying the privileges until this transaction ends';

-- This becomes a check of the domain "caller", so it runs before each SECURITY DEFINER half.  None can then go by
-- the open functions of a new node.  The operators' other functions are closed there by check_operator().
CREATE OR REPLACE FUNCTION idemkey.has_closed_node() RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT has_type_privilege('public', 'idemkey.caller', 'USAGE') OR NOT idemkey.is_distributed() THEN
        RETURN true;
    ELSIF NOT citus_is_coordinator() THEN
        PERFORM idemkey.run_on_node(0,
            'PERFORM idemkey.lock_privileges(); PERFORM idemkey.close_new_nodes(idemkey.missing_privileges());');
    END IF;
    RETURN citus_is_coordinator() OR NOT has_type_privilege('public', 'idemkey.caller', 'USAGE');
END
$$;
COMMENT ON FUNCTION idemkey.has_closed_node IS
    'internal: if this node is new, have the coordinator set its privileges';

-- Citus: running the SECURITY DEFINER half of a call on the node that has its scope.

-- Citus routes a call by an argument of this type.  On arrival the argument is a cast and not a constant, so
-- Citus does not hold each query of the call to that very constant, which one of another collation would fail.
IF to_regtype('idemkey.place') IS NULL THEN
    CREATE DOMAIN idemkey.place AS text NOT NULL;
END IF;
COMMENT ON DOMAIN idemkey.place IS
    'internal: a scope, as the argument by which Citus routes a call';

CREATE OR REPLACE FUNCTION idemkey.lock_shard(scope text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.lock_shard_nowait(scope text) RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.has_shard(scope text) RETURNS boolean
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

CREATE OR REPLACE FUNCTION idemkey.this_node(place idemkey.place DEFAULT '') RETURNS integer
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
CREATE OR REPLACE FUNCTION idemkey.depart(scope text, writes boolean) RETURNS jsonb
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
CREATE OR REPLACE FUNCTION idemkey.arrive(scope text, settings jsonb, writes boolean) RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.name_tables(needs idemkey.needs) RETURNS jsonb
    LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
AS $$
    SELECT to_jsonb($1) || jsonb_build_object('tables', ARRAY(
        SELECT (SELECT jsonb_build_array(relnamespace::regnamespace::text, relname) FROM pg_class WHERE oid = named)
        FROM unnest($1.tables) AS named))
$$;
COMMENT ON FUNCTION idemkey.name_tables IS
    'internal: what a call needs, with names in place of this node''s OIDs';

CREATE OR REPLACE FUNCTION idemkey.find_tables(needs jsonb) RETURNS idemkey.needs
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
CREATE OR REPLACE FUNCTION idemkey.delegate(function regprocedure) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.route(half pg_proc) RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.drop_routes() RETURNS void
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

-- Citus: checking a transaction at COMMIT, on the node that the client is connected to.
--
-- The ledger's triggers fire on the shard's node.  They cannot see what was written here, and Citus
-- reports their errors without the SQLSTATE.  So we use a cursor WITH HOLD, whose query runs at COMMIT.

CREATE OR REPLACE FUNCTION idemkey.note_claim(key text, scope text, is_open boolean) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    claim text := idemkey.key_of(key) || E'\n' || idemkey.scope_of(scope);
    claims text[] := coalesce(nullif(current_setting('idemkey_state.open_claims', true), ''), '{}');
BEGIN
    claims := CASE WHEN is_open THEN claims || claim ELSE array_remove(claims, claim) END;
    PERFORM set_config('idemkey_state.open_claims', claims::text, true);
    RETURN idemkey.scope_of(scope);
END
$$;
COMMENT ON FUNCTION idemkey.note_claim IS
    'internal: tell check_commit() that a claim was made or completed, and return its scope';

-- Citus uses two-phase commit if a transaction has written its tables over several connections.  It does not
-- count a write to any other table, and would commit the shard's node first.
CREATE OR REPLACE FUNCTION idemkey.check_commit() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    claims text[] := nullif(current_setting('idemkey_state.open_claims', true), '');
    written record;
BEGIN
    IF claims <> '{}' THEN
        PERFORM idemkey.refuse_open_claim(split_part(claims[1], E'\n', 1));
    END IF;
    IF pg_current_xact_id_if_assigned() IS NULL AND NOT EXISTS (SELECT FROM pg_foreign_table) THEN
        RETURN;
    END IF;
    FOR written IN
        SELECT relname, relkind FROM pg_locks JOIN pg_class AS c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
            AND (relkind = 'f' OR relkind = 'r' AND relpersistence = 'p' AND relnamespace <> 'pg_catalog'::regnamespace
                AND NOT idemkey.is_citus_table(c.oid) AND NOT relation_is_a_known_shard(c.oid))
    LOOP
        PERFORM idemkey.refuse_table('foreign', written.relname) WHERE written.relkind = 'f';
        PERFORM idemkey.refuse_distributed(format('make a keyed write to local table "%s"', written.relname),
            'Citus would not commit its rows together with the key''s record.',
            'Distribute the table, or pass it to citus_add_local_table_to_metadata().');
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_commit IS
    'internal: refuse to commit an open claim, or a write that Citus would commit apart from its record';

-- The cursor outlasts its transaction, so the next one closes it.  A connection of Citus's own gets no cursor,
-- which would keep it from preparing.  It has the shard, so the ledger's trigger is enough.
CREATE OR REPLACE FUNCTION idemkey.check_at_commit() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('idemkey_state.checks_commit', true) = 'on'
        OR starts_with(current_setting('application_name'), 'citus_internal')
    THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM pg_cursors WHERE name = 'idemkey_commit') THEN
        EXECUTE 'CLOSE idemkey_commit';
    END IF;
    EXECUTE 'DECLARE idemkey_commit CURSOR WITH HOLD FOR SELECT idemkey.check_commit()';
    PERFORM set_config('idemkey_state.checks_commit', 'on', true);
END
$$;
COMMENT ON FUNCTION idemkey.check_at_commit IS
    'internal: have check_commit() run when this transaction commits';

-- Citus: take() and poll(), which serve every scope.  We list the due effects of all shards, and then
-- lease each on its own node.

-- Return the oldest due effects that come after a given one, as {"due": [...], "met_untrusted": ...}.
CREATE OR REPLACE FUNCTION idemkey.list_due(role name, operation text, only_scope text, wanted integer, after jsonb) RETURNS jsonb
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
CREATE OR REPLACE FUNCTION idemkey.list_due_as(caller idemkey.caller, operation text, wanted integer, after jsonb) RETURNS jsonb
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
CREATE OR REPLACE FUNCTION idemkey.list_length(max_count integer) RETURNS integer
    LANGUAGE sql IMMUTABLE RETURN least(greatest(max_count, 0), 10000) + 200;
COMMENT ON FUNCTION idemkey.list_length IS
    'internal: how many due effects to list at a time';

-- exchange() calls this before its reports, after which listing would need a new connection.  Any role
-- can set the setting, which only says what effects to try.
CREATE OR REPLACE FUNCTION idemkey.list_ahead(operation text, max_count integer) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    RETURN set_config('idemkey_state.due',
        idemkey.list_due_as(CURRENT_USER, operation, idemkey.list_length(max_count), NULL)::text, true);
COMMENT ON FUNCTION idemkey.list_ahead IS
    'internal: list the due effects for the next take_across()';

CREATE OR REPLACE FUNCTION idemkey.take_one_as(caller idemkey.caller, operation text, key idemkey.idemkey, scope text, lease interval)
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

CREATE OR REPLACE FUNCTION idemkey.take_across(caller idemkey.caller, operation text, max_count integer, lease interval,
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

-- Citus: the views.  Citus reads a view's tables as the role that selects from it, and not as its owner.

CREATE OR REPLACE FUNCTION idemkey.health_as(caller idemkey.caller, OUT ledger_bytes bigint, OUT records bigint,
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
CREATE OR REPLACE FUNCTION idemkey.open_policy_table() RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.adapt_views() RETURNS void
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

-- Citus: handing idemkey's tables and functions over to it.

CREATE OR REPLACE FUNCTION idemkey.check_cluster() RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.check_colocation(tenants regclass) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.collate_scopes(tables regclass[], wanted regcollation) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.copy_dependencies(body text) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.copy_functions() RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.adapt_triggers() RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.distribute_tables(tenants regclass) RETURNS void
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
CREATE OR REPLACE FUNCTION idemkey.distribute_functions() RETURNS void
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

CREATE OR REPLACE FUNCTION idemkey.set_locally(settings jsonb) RETURNS jsonb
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

CREATE OR REPLACE FUNCTION idemkey.distribute_as_owner(tenants regclass) RETURNS void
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

-- distribute(), which only the portable edition can carry out.  See portable/citus.

CREATE OR REPLACE FUNCTION idemkey.distribute(colocate_with regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner name := (SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'idemkey.ledger'::regclass);
    old_role jsonb;
BEGIN
    IF NOT pg_has_role(owner, 'USAGE') THEN
        RAISE 'must be owner of table ledger' USING ERRCODE = 'insufficient_privilege';
    ELSIF owner <> CURRENT_USER THEN
        old_role := idemkey.set_locally(jsonb_build_object('role', owner));
    END IF;
    PERFORM idemkey.distribute_as_owner(colocate_with);
    PERFORM idemkey.set_locally(old_role);
END
$$;
COMMENT ON FUNCTION idemkey.distribute IS
    'on Citus, spread the ledger and the outbox over the nodes by scope, beside a table''s tenants';

-- Each new member's privileges are set outright, because ALTER DEFAULT PRIVILEGES may have
-- opened the ledger, or closed what a guard must be able to call.
FOR member IN
    SELECT * FROM idemkey.list_members() WHERE object <> ALL (old_members)
    UNION ALL
    SELECT 'SCHEMA idemkey', 'anyone', 'USAGE', nspacl, nspowner, true
    FROM pg_namespace WHERE nspname = 'idemkey' AND old_members = '{}'
    UNION ALL
    SELECT 'TYPE idemkey.caller', 'owner', 'USAGE', typacl, typowner, true
    FROM pg_type WHERE oid = 'idemkey.caller'::regtype
LOOP
    FOR grantee IN
        SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
        WHERE a.grantee NOT IN (member.owner, 0::oid)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', member.object, grantee::regrole);
    END LOOP;
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);
    IF member.audience IN ('anyone', 'application') THEN
        EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
    END IF;
END LOOP;

IF old_members = '{}' THEN
    GRANT USAGE ON DOMAIN idemkey.idemkey TO PUBLIC;
    GRANT SELECT ON idemkey.health TO pg_monitor;
END IF;

-- This finishes the upgrade that begin.sql began.  A frozen policy inherits nothing.
IF installed = '0.2.0' THEN
    -- idemkey: ignore unbatched-backfill,work-under-lock -- the outbox has only unsettled effects
    UPDATE idemkey.outbox AS o SET writer = idemkey.outbox_writer(l.role, l.shared_with, l.in_shared_role)
    FROM idemkey.ledger AS l WHERE (l.key, l.scope) = (o.key, o.scope);
    -- idemkey: ignore unbatched-backfill,work-under-lock -- policies are few
    UPDATE idemkey.policy SET retry_for = '23 hours' WHERE frozen;
    FOR member IN
        SELECT format('GRANT EXECUTE ON FUNCTION idemkey.set_policy TO %s%s', idemkey.grantee_name(a.grantee),
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) AS command
        FROM aclexplode(set_policy_acl) AS a WHERE a.grantee <> home.nspowner
    LOOP
        -- pg_dump leaves out a grant that an extension's script has made.
        IF in_extension THEN
            RAISE WARNING 'idemkey.set_policy was replaced, and has lost a grant' USING HINT = format('Run %s.', member.command);
        ELSE
            EXECUTE member.command;
        END IF;
    END LOOP;
END IF;

-- pg_dump leaves out the rows of an extension's table unless the table is registered.  The rows
-- of the two that are not registered mean nothing in another database.
IF in_extension THEN
    FOR member IN
        SELECT oid FROM pg_class
        WHERE relnamespace = 'idemkey'::regnamespace AND relkind = 'r' AND relname NOT IN ('written', 'allowance')
    LOOP
        PERFORM pg_extension_config_dump(member.oid, '');
    END LOOP;
    SELECT nspname INTO STRICT type_schema FROM pg_extension JOIN pg_namespace AS n ON n.oid = extnamespace
    WHERE 'idemkey.ledger'::regclass = ANY (extconfig);
END IF;

EXECUTE format('ALTER DOMAIN idemkey.idemkey SET SCHEMA %I', type_schema);

IF is_distributed THEN
    PERFORM idemkey.distribute_as_owner(NULL);
ELSE
    PERFORM idemkey.drop_routes();
END IF;

PERFORM idemkey.set_locally(old_settings);
PERFORM set_config('search_path', old_path, true);
PERFORM set_config('role', old_role, true) WHERE current_setting('role') <> old_role;

END
$install$;
$script$;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    PERFORM pg_advisory_xact_lock(hashtextextended('idemkey install', 0));

    -- pg_tle refuses the name of an extension that the server has.  One migration must serve such a server too.
    IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'idemkey') THEN
        RAISE NOTICE 'this server has the files of the extension idemkey, and CREATE EXTENSION will use those';
    ELSIF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_tle') THEN
        RAISE 'this database does not have pg_tle' USING ERRCODE = 'invalid_schema_name',
            HINT = 'Run CREATE EXTENSION pg_tle, or use install.sql, which needs no extension.';
    ELSE
        SELECT default_version INTO registered FROM pgtle.available_extensions() WHERE name = 'idemkey';
        IF string_to_array(registered, '.')::integer[] >= string_to_array(release, '.')::integer[] THEN
            NULL;
        ELSIF NOT pg_has_role('pgtle_admin', 'USAGE') THEN
            RAISE 'permission denied to register idemkey with pg_tle' USING ERRCODE = 'insufficient_privilege',
                HINT = format('Run GRANT pgtle_admin TO %I, or use install.sql, which needs no extension.', CURRENT_USER);
        ELSIF registered IS NULL THEN
            PERFORM pgtle.install_extension('idemkey', release, 'idempotency keys and keyed writes (portable edition)', script);
        ELSE
            -- install.sql upgrades any earlier release, so it is every update script as well.
            FOR earlier IN SELECT version FROM pgtle.available_extension_versions() WHERE name = 'idemkey' LOOP
                PERFORM pgtle.install_update_path('idemkey', earlier, release, script);
            END LOOP;
            PERFORM pgtle.install_extension_version_sql('idemkey', release, script);
            PERFORM pgtle.set_default_version('idemkey', release);
        END IF;
    END IF;
    PERFORM set_config('search_path', old_path, true);
END
$tle$;
