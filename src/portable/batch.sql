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

CREATE FUNCTION idemkey.refuse_item(item jsonb) RETURNS idemkey.item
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

CREATE FUNCTION idemkey.read_item(item jsonb, number bigint) RETURNS idemkey.item
    LANGUAGE sql
    RETURN CASE WHEN CASE WHEN jsonb_typeof(item -> 'key') = 'string' AND jsonb_typeof(item -> 'request') = 'object'
            THEN item - '{key, request, identity}'::text[] = '{}' END
        THEN ROW(number, item ->> 'key', idemkey.within_limits(item -> 'request', 'request'),
            CASE WHEN item -> 'identity' <> 'null' THEN idemkey.within_limits(item -> 'identity', 'identity') END, NULL)::idemkey.item
        ELSE idemkey.refuse_item(item) END;
COMMENT ON FUNCTION idemkey.read_item IS
    'internal: check an item of a batch';

-- PL/pgSQL cannot add to an error's context, but the context shows the text of a statement that EXECUTE runs.
CREATE FUNCTION idemkey.naming_item(statement text, number bigint, total integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN format('/* item %s of %s */ %s', number, total, statement);
COMMENT ON FUNCTION idemkey.naming_item IS
    'internal: a statement whose errors name an item of a batch';

CREATE FUNCTION idemkey.read_items(target regclass, items jsonb) RETURNS idemkey.item[]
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
CREATE FUNCTION idemkey.add_records(records idemkey.ledger[]) RETURNS text[]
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
CREATE FUNCTION idemkey.try_add_records(records idemkey.ledger[]) RETURNS text[]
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
CREATE FUNCTION idemkey.reserve_more(caller idemkey.caller, key idemkey.idemkey, scope text, items idemkey.item[])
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
CREATE FUNCTION idemkey.save_many(caller idemkey.caller, keys text[], scope text, results jsonb) RETURNS void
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
CREATE FUNCTION idemkey.takes_rows_together(target oid) RETURNS boolean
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
CREATE FUNCTION idemkey.plan_runs(target regclass, first_key idemkey.idemkey, scope text, items idemkey.item[])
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
CREATE FUNCTION idemkey.save_run(target regclass, keys text[], scope text, rows jsonb) RETURNS idemkey.answer[]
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

CREATE FUNCTION idemkey.take_room(room bigint, answers idemkey.answer[]) RETURNS bigint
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
CREATE FUNCTION idemkey.insert_item(target regclass, item idemkey.item, total integer, scope text, raises boolean,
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

CREATE FUNCTION idemkey.insert_many(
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
