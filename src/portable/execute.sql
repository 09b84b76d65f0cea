-- execute().  PREPARE infers the types of the parameters, and takes the statement's locks.
-- PL/pgSQL cannot pass values whose types it does not know, so we then replace each $n with a
-- cast of one element of a text array.

IF to_regtype('idemkey.execution') IS NULL THEN
    CREATE TYPE idemkey.execution AS (answer idemkey.answer, scope text, needs idemkey.needs, outer_settings text[]);
END IF;
COMMENT ON TYPE idemkey.execution IS
    'internal: the state of a call of execute()';

-- A cast would give a result column its type's name.  This operator leaves it unnamed, as $n does.
CREATE FUNCTION idemkey.unnamed(anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
COMMENT ON FUNCTION idemkey.unnamed IS
    'internal: its argument';
IF to_regoperator('idemkey.+(NONE, anyelement)') IS NULL THEN
    CREATE OPERATOR idemkey.+ (RIGHTARG = anyelement, FUNCTION = idemkey.unnamed);
END IF;

CREATE FUNCTION idemkey.read_statement(statement text, args jsonb, OUT tokens text[], OUT words text[], OUT has_rows boolean)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.refuse_null('statement') WHERE statement IS NULL;
    PERFORM idemkey.refuse_size('statement') WHERE octet_length(statement) > idemkey.max_size();
    PERFORM idemkey.refuse_type('args', 'array', args) WHERE jsonb_typeof(idemkey.within_limits(args, 'args')) <> 'array';
    tokens := ARRAY(SELECT idemkey.tokens(statement));
    words := idemkey.words(tokens);
    has_rows := idemkey.check_statement(words);
END
$$;
COMMENT ON FUNCTION idemkey.read_statement IS
    'internal: check the statement of execute(), and split it';

-- This runs under the caller's search_path.  A rollback does not undo PREPARE, so a cancelled
-- call may have left its statement behind.
CREATE FUNCTION idemkey.parameter_types(statement text) RETURNS regtype[]
    LANGUAGE plpgsql
AS $$
DECLARE
    types pg_catalog.regtype[];
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_prepared_statements WHERE name OPERATOR(pg_catalog.=) 'idemkey') THEN
        DEALLOCATE idemkey;
    END IF;
    EXECUTE pg_catalog.concat('PREPARE idemkey AS ', statement);
    SELECT parameter_types INTO types FROM pg_catalog.pg_prepared_statements WHERE name OPERATOR(pg_catalog.=) 'idemkey';
    DEALLOCATE idemkey;
    RETURN types;
END
$$;
COMMENT ON FUNCTION idemkey.parameter_types IS
    'internal: analyse a statement, and return the types of its parameters';

CREATE FUNCTION idemkey.bind(tokens text[], types regtype[], args jsonb, OUT statement text, OUT inputs text[])
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF jsonb_array_length(args) <> cardinality(types) THEN
        RAISE 'wrong number of arguments for the statement' USING ERRCODE = 'invalid_parameter_value',
            DETAIL = format('It takes %s, and "args" has %s.', cardinality(types), jsonb_array_length(args));
    END IF;
    inputs := ARRAY(SELECT idemkey.input_text(args -> n - 1, types[n]) FROM generate_series(1, cardinality(types)) AS n);
    statement := (
        SELECT string_agg(CASE WHEN token !~ '^\$[0-9]+$' THEN token ELSE format('(OPERATOR(idemkey.+) $1[%s]::%s)',
            substr(token, 2), format_type(types[substr(token, 2)::integer], -1)) END, '')
        FROM unnest(tokens) AS token);
END
$$;
COMMENT ON FUNCTION idemkey.bind IS
    'internal: a statement that reads its parameters from a text array, and that array';

-- The fingerprint is that of write/execute.c, as is the older one of version 0.1.0.
CREATE FUNCTION idemkey.begin_execute(operation text, key idemkey.idemkey, statement text, words text[], path name[],
    args jsonb, scope text, identity jsonb) RETURNS idemkey.execution
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    request jsonb := jsonb_build_array(statement, args);
    others jsonb := '[]';
    named record;
    calls_function boolean := false;
    needs idemkey.needs := ROW('{}', '{}', NULL, nullif(identity, 'null') IS NULL);
    answer idemkey.answer;
    outer_settings text[];
BEGIN
    scope := idemkey.scope_of(scope);
    FOR named IN
        SELECT * FROM idemkey.references_of(words, path) AS r
        ORDER BY r.name COLLATE "C", r.schema COLLATE "C", r.kind COLLATE "C"
    LOOP
        IF named.kind <> 'table' THEN
            others := others || jsonb_build_array(jsonb_build_array(named.kind, named.schema, named.name));
            calls_function := calls_function OR named.kind = 'function';
            CONTINUE;
        END IF;
        request := request || jsonb_build_array(named.schema, named.name);
        needs.tables := needs.tables || named.relation;
        needs.privileges := needs.privileges || named.privilege;
        PERFORM idemkey.check_scope(named.relation, named.privilege <> 'SELECT') WHERE scope = '';
    END LOOP;

    -- With no scope, tenants.sql must know of qualified names, and of the application's functions.
    IF scope = '' THEN
        IF array_to_string(words, ' ') ~ '[.]' THEN
            FOR named IN
                SELECT DISTINCT nspname, m.kind FROM idemkey.mentions(words) AS m JOIN pg_namespace AS n
                    ON n.oid = to_regnamespace(substring(m.name FROM '^(("[^"]*")+|[^".]+)[.]'))
                WHERE m.kind IN ('table', 'function') AND nspname NOT IN ('pg_catalog', 'idemkey')
            LOOP
                path := CASE WHEN named.nspname = ANY (path) THEN path ELSE path || named.nspname END;
                calls_function := calls_function OR named.kind = 'function';
            END LOOP;
        END IF;
        IF calls_function THEN
            PERFORM idemkey.check_row_security(CURRENT_USER, idemkey.key_of(key));
        END IF;
    END IF;

    answer := idemkey.reserve(CURRENT_USER, 'execute', idemkey.operation_name(operation), key, scope,
        array_remove(path, 'pg_catalog'),
        CASE WHEN needs.names_its_work THEN idemkey.digest('s', request || others)
            ELSE idemkey.digest('r', idemkey.within_limits(identity, 'identity')) END,
        CASE WHEN needs.names_its_work AND others <> '[]' THEN idemkey.digest('s', request) END, needs);
    IF NOT answer.replayed THEN
        PERFORM idemkey.check_logged(target, false)
        FROM unnest(needs.tables, needs.privileges) AS t (target, privilege) WHERE privilege <> 'SELECT';
        outer_settings := idemkey.begin_work(key, scope);
    END IF;
    RETURN ROW(answer, scope, needs, outer_settings)::idemkey.execution;
END
$$;
COMMENT ON FUNCTION idemkey.begin_execute IS
    'internal: reserve the key of a statement, or answer a retry';

CREATE FUNCTION idemkey.end_execute(call idemkey.execution, key idemkey.idemkey, rows jsonb[], count bigint,
    expect_rows bigint) RETURNS jsonb
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_logged(target, true)
    FROM unnest((call.needs).tables, (call.needs).privileges) AS t (target, privilege) WHERE privilege <> 'SELECT';
    IF count <> expect_rows THEN
        RAISE 'keyed statement did not affect the expected number of rows' USING ERRCODE = 'cardinality_violation',
            DETAIL = format('The count is %s, and expect_rows is %s.', count, expect_rows);
    END IF;
    PERFORM idemkey.end_work(call.outer_settings);
    RETURN idemkey.save(CURRENT_USER, key, call.scope, jsonb_build_object('rows', rows, 'count', count), false);
END
$$;
COMMENT ON FUNCTION idemkey.end_execute IS
    'internal: check what a statement did, and save its result';

CREATE FUNCTION idemkey.has_needs(needs idemkey.needs) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN idemkey.is_granted(CURRENT_USER, needs);
COMMENT ON FUNCTION idemkey.has_needs IS
    'internal: whether the current user has the privileges that a call needs';

-- EXPLAIN checks a statement's privileges without running it.  A statement that no longer
-- fits the schema can still be replayed, so then we check only the tables that it names.
CREATE FUNCTION idemkey.check_replay_privileges(key text, tokens text[], types regtype[], args jsonb, needs idemkey.needs)
RETURNS void
    LANGUAGE plpgsql
AS $$
DECLARE
    bound pg_catalog.record;
    is_granted pg_catalog.bool := true;
BEGIN
    BEGIN
        SELECT * INTO bound FROM idemkey.bind(tokens, coalesce(types, '{}'), args);
        EXECUTE pg_catalog.concat('EXPLAIN (COSTS OFF) ', bound.statement) USING bound.inputs;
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
CREATE FUNCTION idemkey.execute(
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
    parsed pg_catalog.record;
    types pg_catalog.regtype[];
    call idemkey.execution;
    bound pg_catalog.record;
    returned pg_catalog.record;
    rows pg_catalog.jsonb[] := '{}';
    count pg_catalog.int8;
    room pg_catalog.int8 := idemkey.max_size();
BEGIN
    args := coalesce(args, '[]');
    SELECT * INTO parsed FROM idemkey.read_statement(statement, args);
    BEGIN
        types := idemkey.parameter_types(statement);
    EXCEPTION
        WHEN insufficient_privilege OR lock_not_available THEN
            RAISE;
        WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
            OR feature_not_supported OR object_not_in_prerequisite_state
        THEN
            NULL; -- If the key proves to be new, we raise the error below.
    END;

    call := idemkey.begin_execute(operation, key, statement, parsed.words, pg_catalog.current_schemas(true),
        args, scope, identity);
    replayed := (call.answer).replayed;
    IF replayed THEN
        PERFORM idemkey.check_replay_privileges(key, parsed.tokens, types, args, call.needs);
        result := (call.answer).result;
        RETURN NEXT;
        RETURN;
    END IF;

    SELECT * INTO bound FROM idemkey.bind(parsed.tokens, coalesce(types, idemkey.parameter_types(statement)), args);
    IF parsed.has_rows THEN
        FOR returned IN EXECUTE bound.statement USING bound.inputs LOOP
            result := idemkey.render(returned, true);
            rows := pg_catalog.array_append(rows, result);
            room := room OPERATOR(pg_catalog.-) pg_catalog.pg_column_size(result);
            IF room OPERATOR(pg_catalog.<) 0 THEN
                PERFORM idemkey.refuse_size('result');
            END IF;
        END LOOP;
        count := pg_catalog.cardinality(rows);
    ELSE
        EXECUTE bound.statement USING bound.inputs;
        GET DIAGNOSTICS count = ROW_COUNT;
    END IF;
    result := idemkey.end_execute(call, key, rows, count, expect_rows);
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.execute IS
    'run one statement once, and give a retry the first result';
