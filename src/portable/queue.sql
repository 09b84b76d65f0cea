-- enqueue() and take(), as in outside/queue.c.

CREATE FUNCTION idemkey.enqueue_as(caller idemkey.caller, operation text, key idemkey.idemkey, request jsonb,
    scope text, schemas name[], run_at timestamptz) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    record idemkey.ledger;
BEGIN
    IF NOT isfinite(run_at) THEN
        RAISE 'run_at must be finite' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    record := idemkey.admit_effect(caller, 'enqueue', operation, key, request, scope, schemas);
    INSERT INTO idemkey.outbox
    SELECT (progress).deadline, false, record.key, record.scope, record.operation, $4,
        idemkey.outbox_writer(record.role, record.shared_with, record.in_shared_role)
    FROM idemkey.advance(record, 'ENQUEUE', NULL, NULL, run_at, NULL) WHERE changed;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.enqueue_as IS
    'internal: enqueue(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.list_writers(operation text) RETURNS text[]
    LANGUAGE plpgsql STABLE
AS $$
DECLARE
    writers text[] := '{}';
    last text COLLATE "C" := (SELECT min(writer) FROM idemkey.outbox AS o WHERE o.operation = $1);
BEGIN
    WHILE last IS NOT NULL LOOP
        writers := writers || last;
        last := (SELECT min(writer) FROM idemkey.outbox AS o WHERE o.operation = $1 AND writer > last);
    END LOOP;
    RETURN writers;
END
$$;
COMMENT ON FUNCTION idemkey.list_writers IS
    'internal: the writers that an operation has in the outbox';

-- "state" is pending if an attempt began, dead or unknown if we are the first to find the effect so, and null
-- if it is passed over.  If that is because it is another role's, "untrusted" is its writer.
--
-- Under REPEATABLE READ, locking a record that has changed since the snapshot raises 40001.
CREATE FUNCTION idemkey.take_one(role name, policy idemkey.policy, key text, scope text, lease interval,
    OUT state text, OUT request jsonb, OUT attempt integer, OUT downstream_key uuid, OUT untrusted text)
    LANGUAGE plpgsql
AS $$
DECLARE
    record idemkey.ledger := idemkey.find_record(key, scope, nowait => true);
    entry idemkey.outbox;
    step record;
BEGIN
    IF (idemkey.is_unsettled(record.state) AND record.operation = policy.operation
        AND NOT (policy.require_scope AND scope = '') AND NOT idemkey.is_revoked(key)) IS NOT TRUE
    THEN
        RETURN;
    ELSIF record.role <> role AND NOT (idemkey.may_read(role, record) AND idemkey.may_believe(record, NULL)) THEN
        untrusted := idemkey.outbox_writer(record.role, record.shared_with, record.in_shared_role);
        RETURN;
    END IF;
    SELECT o.* INTO entry FROM idemkey.outbox AS o JOIN idemkey.progress AS p ON (p.key, p.scope) = (o.key, o.scope)
    WHERE (o.key, o.scope) = (record.key, record.scope);
    IF NOT FOUND THEN
        RETURN;
    END IF;

    step := idemkey.advance(record, 'START', NULL, lease, NULL, NULL);
    attempt := (step.progress).attempt;
    downstream_key := (step.progress).downstream_key;
    IF step.changed THEN
        state := step.state;
        request := CASE step.action WHEN 'run' THEN entry.request END;
    ELSIF step.state = 'unknown' AND NOT entry.in_doubt THEN
        state := step.state;
        UPDATE idemkey.ledger AS l SET written_in = pg_current_xact_id() WHERE (l.key, l.scope) = (record.key, record.scope);
        UPDATE idemkey.outbox AS o SET in_doubt = true WHERE (o.key, o.scope) = (record.key, record.scope);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.take_one IS
    'internal: try to lease one effect that is due';

-- As in ledger/due.c, we merge one range of the index for each writer and value of in_doubt.  For each range
-- we keep a cursor and its next row.  The last row that we return has only "reached" and "met_untrusted".
CREATE FUNCTION idemkey.take_from(role name, policy idemkey.policy, wanted integer, lease interval, writers text[],
    start timestamptz, now timestamptz)
RETURNS TABLE (scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid, state text,
    reached timestamptz, met_untrusted boolean)
    LANGUAGE plpgsql
AS $$
DECLARE
    only_scope text := idemkey.scope_of(NULL);
    each_writer text;
    doubtful boolean;
    cursor refcursor;
    cursors refcursor[] := '{}';
    head idemkey.outbox;
    heads idemkey.outbox[] := '{}';
    oldest integer;
    taken record;
    skipped text[] := '{}';
BEGIN
    FOREACH each_writer IN ARRAY writers LOOP
        FOREACH doubtful IN ARRAY CASE policy.on_lapse WHEN 'retry' THEN '{f, t}'::boolean[] ELSE '{f}' END LOOP
            cursor := NULL;
            OPEN cursor NO SCROLL FOR SELECT * FROM idemkey.outbox AS o
                WHERE (o.operation, o.writer, o.in_doubt) = (policy.operation, each_writer, doubtful)
                    AND o.due_at BETWEEN start AND now AND only_scope IN ('', o.scope)
                ORDER BY o.due_at;
            FETCH cursor INTO head;
            cursors := cursors || cursor;
            heads := heads || head;
        END LOOP;
    END LOOP;

    WHILE wanted > 0 LOOP
        oldest := NULL;
        FOR i IN 1 .. cardinality(heads) LOOP
            IF heads[i].due_at < coalesce(heads[oldest].due_at, 'infinity') AND heads[i].writer <> ALL (skipped) THEN
                oldest := i;
            END IF;
        END LOOP;
        EXIT WHEN oldest IS NULL;

        head := heads[oldest];
        reached := head.due_at;
        taken := idemkey.take_one(role, policy, head.key, head.scope, lease);
        IF taken.state IS NOT NULL THEN
            RETURN QUERY SELECT head.scope, head.key, taken.request, taken.attempt, taken.downstream_key, taken.state,
                NULL::timestamptz, NULL::boolean;
            wanted := wanted - (taken.request IS NOT NULL)::integer;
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
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.take_from IS
    'internal: lease the oldest effects that fell due between two times';

-- outside/bookmark.c explains the bookmark.  Ours also has the writers, since finding those is as slow as
-- a scan from the start.  Any role can set the setting, which can only change the order of its own takes.
CREATE FUNCTION idemkey.take_as(caller idemkey.caller, operation text, max_count integer, lease interval,
    in_transaction boolean, thorough boolean)
RETURNS TABLE (scope text, key idemkey.idemkey, request jsonb, attempt integer, downstream_key uuid, state text)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
    SET enable_sort = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.take');
    policy idemkey.policy := idemkey.policy_for(idemkey.operation_name(operation));
    bookmarks jsonb := coalesce(nullif(current_setting('idemkey_state.bookmarks', true), ''), '{}');
    bookmark jsonb := bookmarks -> policy.operation;
    writers text[] := coalesce(bookmark ->> 'writers', '{}');
    expires_at timestamptz := bookmark ->> 'expires_at';
    start timestamptz := CASE WHEN expires_at > clock_timestamp() THEN bookmark ->> 'due_at' END;
    now timestamptz;
    reached timestamptz;
    met_untrusted boolean;
BEGIN
    PERFORM idemkey.refuse_null('max_count') WHERE max_count IS NULL;
    PERFORM idemkey.check_span('lease', lease, false);
    IF max_count < 1 THEN
        RAISE 'max_count must be at least 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE 'cannot execute idemkey.take() in a read-only transaction' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    PERFORM idemkey.check_autocommit('take', in_transaction);

    LOOP
        now := clock_timestamp();
        IF start IS NULL THEN
            writers := ARRAY(SELECT DISTINCT unnest(idemkey.list_writers(policy.operation) || writers));
        END IF;
        FOR scope, key, request, attempt, downstream_key, state, reached, met_untrusted IN
            SELECT * FROM idemkey.take_from(role, policy, max_count, lease, writers, coalesce(start, '-infinity'), now)
        LOOP
            CONTINUE WHEN state IS NULL;
            RETURN NEXT;
            max_count := max_count - (request IS NOT NULL)::integer;
        END LOOP;
        EXIT WHEN max_count = 0 OR start IS NULL OR NOT thorough;
        start := NULL;
    END LOOP;

    IF pg_relation_size('idemkey.outbox') > 1024 * 1024 THEN
        bookmark := jsonb_build_object('writers', writers::text, 'due_at', coalesce(reached, start, now),
            'expires_at', CASE WHEN start IS NULL THEN clock_timestamp() + 50 * (clock_timestamp() - now) ELSE expires_at END);
        PERFORM set_config('idemkey_state.bookmarks', jsonb_set(bookmarks, ARRAY[policy.operation], bookmark)::text, false);
    ELSIF bookmark IS NOT NULL THEN
        PERFORM set_config('idemkey_state.bookmarks', '', false);
    END IF;
    IF met_untrusted AND thorough THEN
        RAISE WARNING 'idemkey.take() passed over effects of % that another role enqueued', policy.operation
            USING HINT = 'Roles share records only under the policy shared_with.';
    END IF;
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
    LANGUAGE sql VOLATILE ROWS 10
AS $$
    SELECT scope, key, request, attempt, downstream_key
    FROM idemkey.take_as(CURRENT_USER, operation, max_count, lease, in_transaction, true) WHERE request IS NOT NULL
$$;
COMMENT ON FUNCTION idemkey.take IS
    'lease the enqueued effects that are due';
