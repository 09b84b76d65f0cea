-- Reading and changing records.  These functions run as their caller, so they work only
-- inside our SECURITY DEFINER functions.

-- The function is immutable, so a plan holds its result.
CREATE FUNCTION idemkey.default_policy() RETURNS idemkey.policy
    LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ROW('*', @DEFAULT_RETENTION@, @DEFAULT_TOMBSTONE@, '{}', false, '', 'wait',
        @DEFAULT_LEASE@, @DEFAULT_MAX_ATTEMPTS@, 'reconcile', '', false, @DEFAULT_RETRY_FOR@, NULL)::idemkey.policy;
END
$$;
COMMENT ON FUNCTION idemkey.default_policy IS
    'internal: the settings in force where no policy is set';

-- This is the view "policies" for one operation, in a form that is quick to run.  For an insert, "named" is
-- the table.  If the policy was set under another name of that table, or for another table, we see to that first.
CREATE FUNCTION idemkey.read_policy(name text, named oid) RETURNS idemkey.policy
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

CREATE FUNCTION idemkey.policy_for(operation text) RETURNS idemkey.policy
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

CREATE FUNCTION idemkey.policy_of(record idemkey.ledger) RETURNS idemkey.policy
    LANGUAGE sql
AS $$ SELECT idemkey.policy_for(record.operation) $$;
COMMENT ON FUNCTION idemkey.policy_of IS
    'internal: the settings in force for a record';

CREATE FUNCTION idemkey.has_allowed_prefix(key text, prefixes text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN cardinality(prefixes) = 0 OR key ^@ ANY (prefixes);
COMMENT ON FUNCTION idemkey.has_allowed_prefix IS
    'internal: whether a policy''s key_prefixes allow a new key';

CREATE FUNCTION idemkey.is_nowait() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN nullif(current_setting('idemkey.nowait', true), '')::boolean;
COMMENT ON FUNCTION idemkey.is_nowait IS
    'internal: true if the session refuses a duplicate in flight instead of waiting for it';

CREATE FUNCTION idemkey.is_revoked(key text) RETURNS boolean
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
CREATE FUNCTION idemkey.find_record(key text, scope text, nowait boolean DEFAULT false) RETURNS idemkey.ledger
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

CREATE FUNCTION idemkey.delete_progress(key text, scope text) RETURNS void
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
CREATE FUNCTION idemkey.closed_until(record idemkey.ledger, tombstone interval, closed_for interval) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE
AS $$
    SELECT greatest(idemkey.time_after(record.created_at, closed_for),
        CASE WHEN idemkey.has_result(record.state) THEN idemkey.time_after(record.expires_at, tombstone) ELSE record.expires_at END)
$$;
COMMENT ON FUNCTION idemkey.closed_until IS
    'internal: when a finished record may be deleted';

CREATE FUNCTION idemkey.retire(record idemkey.ledger, until timestamptz) RETURNS void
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

CREATE FUNCTION idemkey.audit_record(action text, record idemkey.ledger, attempt integer, outcome text, note text)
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
