-- insert().

IF to_regtype('idemkey.insertion') IS NULL THEN
    CREATE TYPE idemkey.insertion AS (result jsonb, error text, statement text, request jsonb, is_plain_table boolean,
        outer_settings text[]);
END IF;
COMMENT ON TYPE idemkey.insertion IS
    'internal: the answer to an insert, or else the statement to run and what to do after it';

CREATE FUNCTION idemkey.may_need_fitting(spelled text, has_user_types boolean) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN spelled COLLATE "C" LIKE '%.0%' OR has_user_types AND spelled COLLATE "C" LIKE '{%{%';
COMMENT ON FUNCTION idemkey.may_need_fitting IS
    'internal: false if fit_request() would neither change nor refuse a value of the request that has this text';

-- The parser would cut a long name short, and might then match another column.  So does a cast to "name".
CREATE FUNCTION idemkey.has_odd_name(quoted text[]) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN quoted::name[]::text[] COLLATE "C" <> quoted OR '""' = ANY (quoted);
COMMENT ON FUNCTION idemkey.has_odd_name IS
    'internal: true if one of some quoted names is empty, or may be too long for a column';

CREATE FUNCTION idemkey.fit_request(target oid, request jsonb, result_columns text[]) RETURNS jsonb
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
CREATE FUNCTION idemkey.insert_statement(target text, columns text, reader text, has_user_types boolean,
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
CREATE FUNCTION idemkey.insert_values(target text, request jsonb, returning_clause text) RETURNS text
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

CREATE FUNCTION idemkey.check_insert(target regclass, key idemkey.idemkey, request jsonb, scope text, identity jsonb,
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
CREATE FUNCTION idemkey.check_column_privileges(target oid, request jsonb, result jsonb) RETURNS void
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
CREATE FUNCTION idemkey.begin_insert(entry regproc, target regclass, key idemkey.idemkey, request jsonb, scope text,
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

CREATE FUNCTION idemkey.check_inserted(target regclass, has_right_count boolean) RETURNS void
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
CREATE FUNCTION idemkey.insert(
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
