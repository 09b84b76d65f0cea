-- enqueue() and take(), as in outside/queue.c.

IF to_regtype('idemkey.taken') IS NULL THEN
    CREATE TYPE idemkey.taken AS (
        scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid, state "char",
        untrusted text);
END IF;
COMMENT ON TYPE idemkey.taken IS
    'internal: what became of an effect that was due';

CREATE FUNCTION idemkey.enqueue_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb,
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
CREATE FUNCTION idemkey.list_writers(operation text, known text[]) RETURNS text[]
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

CREATE FUNCTION idemkey.may_take(role name, record idemkey.ledger) RETURNS boolean
    LANGUAGE sql STABLE
AS $$ SELECT idemkey.may_read(role, record) AND idemkey.may_believe(record, NULL) $$;
COMMENT ON FUNCTION idemkey.may_take IS
    'internal: whether a role may lease an effect that another role enqueued';

-- The state is pending if an attempt began, dead or unknown if we are the first to find the effect so, and null
-- if it is passed over.  If that is because it is another role's, "untrusted" is its writer.
--
-- Under REPEATABLE READ, locking a record that has changed since the snapshot raises 40001.
CREATE FUNCTION idemkey.take_one(role name, operation text, policy idemkey.policy, key idemkey.idemkey,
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
CREATE FUNCTION idemkey.take_from(role name, operation text, policy idemkey.policy, lease interval,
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

CREATE FUNCTION idemkey.check_take(max_count integer, lease interval) RETURNS void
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

CREATE FUNCTION idemkey.warn_of_untrusted(operation text) RETURNS void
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
CREATE FUNCTION idemkey.take_as(caller idemkey.caller, operation text, max_count integer, lease interval,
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

CREATE FUNCTION idemkey.enqueue(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL) RETURNS boolean
    LANGUAGE sql VOLATILE
AS $$ SELECT idemkey.enqueue_as(CURRENT_USER, operation, key, request, scope, pg_catalog.current_schemas(false), run_at) $$;
COMMENT ON FUNCTION idemkey.enqueue IS
    'record, with this transaction, that an effect outside the database is owed';

CREATE FUNCTION idemkey.take(operation text, max_count integer DEFAULT 1, lease interval DEFAULT NULL,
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
