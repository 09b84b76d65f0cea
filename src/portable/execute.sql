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
CREATE FUNCTION idemkey.unnamed(anyelement) RETURNS anyelement
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT $1';
COMMENT ON FUNCTION idemkey.unnamed IS
    'internal: its argument';
IF to_regoperator('idemkey.+(NONE, anyelement)') IS NULL THEN
    CREATE OPERATOR idemkey.+ (RIGHTARG = anyelement, FUNCTION = idemkey.unnamed);
END IF;

CREATE FUNCTION idemkey.refuse_statement(statement text, args jsonb) RETURNS void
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
CREATE FUNCTION idemkey.prepare_statement(statement text, raises boolean) RETURNS idemkey.preparation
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
CREATE FUNCTION idemkey.fetch_input(inputs refcursor, place integer) RETURNS text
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

CREATE FUNCTION idemkey.bind(reading idemkey.reading, types regtype[], args jsonb) RETURNS idemkey.binding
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

CREATE FUNCTION idemkey.close_binding(cursor refcursor) RETURNS void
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
CREATE FUNCTION idemkey.begin_execute(operation text, key idemkey.idemkey, statement text, reading idemkey.reading,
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

CREATE FUNCTION idemkey.check_outcome(unusual_targets oid[], count bigint, expect_rows bigint) RETURNS void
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

CREATE FUNCTION idemkey.has_needs(needs idemkey.needs) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN idemkey.is_granted(CURRENT_USER, needs);
COMMENT ON FUNCTION idemkey.has_needs IS
    'internal: whether the current user has the privileges that a call needs';

-- EXPLAIN checks a statement's privileges without running it.  A statement that no longer
-- fits the schema can still be replayed, so then we check only the tables that it names.
CREATE FUNCTION idemkey.check_replay_privileges(key text, reading idemkey.reading, types regtype[], args jsonb,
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
