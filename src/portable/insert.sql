-- insert() and insert_many().

IF to_regtype('idemkey.insertion') IS NULL THEN
    CREATE TYPE idemkey.insertion AS (
        answer idemkey.answer, scope text, statement text, request jsonb, is_plain_table boolean, outer_settings text[]);
END IF;
COMMENT ON TYPE idemkey.insertion IS
    'internal: the answer to an insert, or else the statement to run and what to do after it';

-- The parser would cut a long name short, and might then match another column.
CREATE FUNCTION idemkey.fit_request(target pg_class, request jsonb, result_columns text[]) RETURNS jsonb
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    named record;
BEGIN
    FOR named IN
        SELECT name, atttypid
        FROM (SELECT jsonb_object_keys(request) UNION ALL SELECT unnest(result_columns)) AS names (name)
        LEFT JOIN pg_attribute ON attrelid = target.oid AND attname::text = name AND attnum > 0
    LOOP
        IF named.atttypid IS NULL THEN
            RAISE 'column "%" of relation "%" does not exist', named.name, target.relname
                USING ERRCODE = 'undefined_column';
        ELSIF jsonb_typeof(request -> named.name) = 'number' THEN
            request := jsonb_set(request, ARRAY[named.name], idemkey.fit_value(request -> named.name, named.atttypid));
        ELSE
            PERFORM idemkey.fit_value(request -> named.name, named.atttypid);
        END IF;
    END LOOP;
    RETURN request;
END
$$;
COMMENT ON FUNCTION idemkey.fit_request IS
    'internal: check a request against its table''s columns';

-- The statement takes its types from the table's row type, so that they are those that the
-- table has once it is locked.  Given a row to start from, jsonb_populate_record() does not
-- check the domains of the columns that the request leaves out.
CREATE FUNCTION idemkey.begin_insert(entry text, target regclass, key idemkey.idemkey, request jsonb, scope text,
    schemas name[], identity jsonb, result_columns text[], raises boolean) RETURNS idemkey.insertion
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    relation record;
    needs idemkey.needs := ROW(ARRAY[target::oid], '{INSERT}', request, true);
    answer idemkey.answer;
BEGIN
    IF key IS NULL OR target IS NULL OR jsonb_typeof(request) IS DISTINCT FROM 'object'
        OR array_position(result_columns, NULL) IS NOT NULL
    THEN
        PERFORM idemkey.key_of(key);
        PERFORM idemkey.refuse_type('request', 'object', request) WHERE jsonb_typeof(request) IS DISTINCT FROM 'object';
        PERFORM idemkey.refuse_null('target') WHERE target IS NULL;
        RAISE 'result_columns must not contain nulls' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    scope := idemkey.scope_of(scope);
    request := idemkey.within_limits(request, 'request');

    SELECT relname, relkind = 'r' AND relpersistence = 'p' AND NOT relhasrules AS is_plain,
        relrowsecurity OR relhasrules AS may_be_filtered, relnamespace, members.*
    INTO relation
    FROM pg_class, (
        SELECT string_agg(quote_ident(name), ', ') AS columns,
            bool_or(octet_length(name) NOT BETWEEN 1 AND 63 OR CASE jsonb_typeof(member)
                WHEN 'number' THEN scale(member::numeric) > 0 AND min_scale(member::numeric) = 0
                ELSE jsonb_typeof(member) IN ('array', 'object') END) AS needs_fitting
        FROM jsonb_each(request) AS members (name, member)) AS members
    WHERE oid = target;
    IF NOT FOUND THEN
        RAISE 'relation with OID % does not exist', target::oid USING ERRCODE = 'undefined_table';
    ELSIF relation.may_be_filtered AND scope = '' THEN
        PERFORM idemkey.check_scope(target, true);
    END IF;
    IF scope = '' AND identity <> 'null' THEN
        PERFORM idemkey.check_row_security(CURRENT_USER, idemkey.key_of(key));
    END IF;
    IF scope = '' AND relation.relnamespace::regnamespace::text <> ALL (schemas) THEN
        schemas := schemas || (SELECT nspname FROM pg_namespace WHERE oid = relation.relnamespace);
    END IF;

    answer := idemkey.reserve(CURRENT_USER, entry, target::text, key, scope, schemas,
        idemkey.digest('r', coalesce(idemkey.within_limits(nullif(identity, 'null'), 'identity'), request)),
        NULL, needs, raises);

    IF answer.replayed IS NOT FALSE THEN
        -- A replay runs no statement, and would otherwise keep working after a REVOKE.
        IF answer.replayed AND NOT (idemkey.is_granted(CURRENT_USER, needs)
            AND idemkey.has_privilege_on_members(CURRENT_USER, target, 'SELECT', answer.result))
        THEN
            RAISE 'permission denied for table %', relation.relname USING ERRCODE = 'insufficient_privilege';
        END IF;
        RETURN ROW(answer, NULL, NULL, NULL, NULL, NULL)::idemkey.insertion;
    END IF;

    IF NOT relation.is_plain THEN
        PERFORM idemkey.check_logged(target, false);
    END IF;
    IF relation.needs_fitting OR result_columns <> '{}' THEN
        request := (SELECT idemkey.fit_request(c, request, result_columns) FROM pg_class AS c WHERE oid = target);
    END IF;
    RETURN ROW(answer, scope, format(CASE WHEN relation.columns IS NULL THEN 'INSERT INTO %s DEFAULT VALUES %3$s'
            ELSE 'INSERT INTO %s (%s) SELECT %2$s FROM pg_catalog.jsonb_populate_record(ROW((NULL::%1$s).*)::%1$s, $1) %3$s' END,
            target, relation.columns,
            CASE WHEN result_columns IS NULL THEN 'RETURNING *' ELSE idemkey.returning(result_columns) END),
        request, relation.is_plain, idemkey.begin_work(key, scope))::idemkey.insertion;
END
$$;
COMMENT ON FUNCTION idemkey.begin_insert IS
    'internal: reserve the key of an insert and build its statement, or answer a retry';

CREATE FUNCTION idemkey.returning(columns text[]) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN (SELECT 'RETURNING ' || string_agg(quote_ident(name), ', ') FROM unnest(columns) AS name);
COMMENT ON FUNCTION idemkey.returning IS
    'internal: the RETURNING clause for some columns, or null for none';

-- Triggers and defaults must see the caller's search_path, so this function cannot set its
-- own, and qualifies every name.
CREATE FUNCTION idemkey.insert_once(entry text, target regclass, key idemkey.idemkey, request jsonb, scope text,
    identity jsonb, result_columns text[], raises boolean) RETURNS idemkey.answer
    LANGUAGE plpgsql
AS $$
DECLARE
    plan idemkey.insertion := idemkey.begin_insert(entry, target, key, request, scope,
        pg_catalog.current_schemas(false), identity, result_columns, raises);
    inserted pg_catalog.record;
    result pg_catalog.jsonb := '{}';
    count pg_catalog.int8;
    unused pg_catalog.text; -- An assignment is quicker than PERFORM.
BEGIN
    IF plan.statement IS NULL THEN
        RETURN plan.answer;
    ELSIF pg_catalog.cardinality(result_columns) OPERATOR(pg_catalog.=) 0 THEN
        EXECUTE plan.statement USING plan.request;
        GET DIAGNOSTICS count = ROW_COUNT;
    ELSE
        EXECUTE plan.statement INTO inserted USING plan.request;
        GET DIAGNOSTICS count = ROW_COUNT;
        result := idemkey.render(inserted, false);
    END IF;

    IF count OPERATOR(pg_catalog.<>) 1 THEN
        RAISE 'keyed insert into "%" did not insert exactly one row',
            (SELECT relname FROM pg_catalog.pg_class WHERE oid OPERATOR(pg_catalog.=) target)
            USING ERRCODE = 'cardinality_violation',
                DETAIL = 'A trigger or rule skipped or replaced the row, so there is no result to save.';
    ELSIF NOT plan.is_plain_table THEN
        PERFORM idemkey.check_logged(target, true);
    END IF;
    unused := idemkey.end_work(plan.outer_settings);
    RETURN ROW(idemkey.save(CURRENT_USER, key, plan.scope, result, false), false, NULL)::idemkey.answer;
END
$$;
COMMENT ON FUNCTION idemkey.insert_once IS
    'internal: insert one row under a key, or answer a retry';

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
    answer idemkey.answer := idemkey.insert_once('insert', target, key, request, scope, identity, result_columns, true);
BEGIN
    result := answer.result;
    replayed := answer.replayed;
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.insert IS
    'insert one row once, and give a retry the first result';

CREATE FUNCTION idemkey.read_items(target regclass, items jsonb)
RETURNS TABLE (number bigint, key idemkey.idemkey, request jsonb, identity jsonb)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    item jsonb;
BEGIN
    PERFORM idemkey.refuse_type('items', 'array', items) WHERE jsonb_typeof(items) IS DISTINCT FROM 'array';
    PERFORM idemkey.refuse_null('target') WHERE target IS NULL;

    FOR item, number IN SELECT * FROM jsonb_array_elements(items) WITH ORDINALITY LOOP
        IF jsonb_typeof(item) <> 'object' THEN
            PERFORM idemkey.refuse_type('item', 'object', item);
        ELSIF jsonb_typeof(item -> 'key') NOT IN ('string', 'null') THEN
            PERFORM idemkey.refuse_type('key', 'string', item -> 'key');
        ELSIF item - '{key, request, identity}'::text[] <> '{}' THEN
            RAISE 'item has an unknown member "%"',
                (SELECT jsonb_object_keys(item - '{key, request, identity}'::text[]) LIMIT 1)
                USING ERRCODE = 'invalid_parameter_value',
                    HINT = 'An item has "key", "request" and optionally "identity".';
        END IF;
        key := idemkey.key_of(item ->> 'key');
        request := item -> 'request';
        identity := item -> 'identity';
        IF request IS NULL THEN
            RAISE 'item has no request' USING ERRCODE = 'null_value_not_allowed';
        ELSIF jsonb_typeof(request) <> 'object' THEN
            PERFORM idemkey.refuse_type('request', 'object', request);
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.read_items IS
    'internal: check the items of a batch, and return them as rows';

-- Items are inserted in key order, so that two batches cannot deadlock on their keys.
CREATE FUNCTION idemkey.insert_in_key_order(target regclass, items jsonb, scope text, raises boolean)
RETURNS TABLE (number bigint, key idemkey.idemkey, answer idemkey.answer)
    LANGUAGE plpgsql
AS $$
DECLARE
    request pg_catalog.jsonb;
    identity pg_catalog.jsonb;
    room pg_catalog.int8 := 4 OPERATOR(pg_catalog.*) idemkey.max_size();
BEGIN
    scope := coalesce(scope, pg_catalog.current_setting('idemkey.scope', true), '');
    FOR number, key, request, identity IN SELECT * FROM idemkey.read_items(target, items) ORDER BY 2, 1 LOOP
        answer := idemkey.insert_once('insert_many', target, key, request, scope, identity, NULL, raises);
        room := room OPERATOR(pg_catalog.-) coalesce(pg_catalog.pg_column_size(answer.result), 0);
        IF room OPERATOR(pg_catalog.<) 0 THEN
            RAISE 'results of the batch are too large' USING ERRCODE = 'program_limit_exceeded',
                DETAIL = 'Together they are limited to 4 times idemkey.max_size.', HINT = 'Send smaller batches.';
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.insert_in_key_order IS
    'internal: insert the items of a batch';

CREATE FUNCTION idemkey.insert_many(
    target regclass,
    items jsonb,
    scope text DEFAULT NULL,
    skip_refused boolean DEFAULT false
) RETURNS TABLE (key idemkey.idemkey, result jsonb, replayed boolean, error text)
    LANGUAGE sql VOLATILE ROWS 100
AS $$
    SELECT key, (answer).* FROM idemkey.insert_in_key_order(target, items, scope, skip_refused IS NOT TRUE)
    ORDER BY number
$$;
COMMENT ON FUNCTION idemkey.insert_many IS
    'insert a batch of rows, each once under its own key';
