-- status() and cancel(): finding out what became of a key.

CREATE FUNCTION idemkey.status_as(caller idemkey.caller, key idemkey.idemkey, scope text)
RETURNS TABLE (state text, operation text, result jsonb, attempt integer, created_at timestamptz, expires_at timestamptz)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.status');
    record idemkey.ledger;
    progress idemkey.progress;
BEGIN
    key := idemkey.key_of(key);
    scope := idemkey.scope_of(scope);
    SELECT * INTO record FROM idemkey.ledger AS l WHERE (l.key, l.scope) = (key, scope);
    IF FOUND THEN
        PERFORM idemkey.check_trust(role, record);
        SELECT * INTO progress FROM idemkey.progress AS p
        WHERE (p.key, p.scope) = (key, scope) AND idemkey.is_outside(record.state);
        RETURN QUERY SELECT idemkey.state_name(record.state, coalesce(progress.deadline, 'infinity')),
            nullif(record.operation, ''), record.result, progress.attempt, record.created_at,
            CASE record.state WHEN 'c' THEN 'infinity' ELSE record.expires_at END;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.status_as IS
    'internal: status(), with the privileges of the ledger''s owner';

CREATE FUNCTION idemkey.status(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (state text, operation text, result jsonb, attempt integer, created_at timestamptz, expires_at timestamptz)
    LANGUAGE sql STABLE ROWS 1
AS $$ SELECT * FROM idemkey.status_as(CURRENT_USER, key, scope) $$;
COMMENT ON FUNCTION idemkey.status IS
    'the record of a key, as the current snapshot sees it';

CREATE FUNCTION idemkey.closed_until(policy idemkey.policy, now timestamptz) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE
    RETURN idemkey.time_after(idemkey.time_after(now, policy.retention), policy.tombstone);
COMMENT ON FUNCTION idemkey.closed_until IS
    'internal: when a key that is cancelled now may be purged';

CREATE FUNCTION idemkey.cancel_as(caller idemkey.caller, key idemkey.idemkey, scope text,
    OUT cancelled boolean, OUT result jsonb)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    role name := idemkey.check_access(caller, 'idemkey.cancel');
    policy idemkey.policy := idemkey.policy_for('*');
    now timestamptz := clock_timestamp();
    closed idemkey.ledger := ROW(now, idemkey.closed_until(policy, now), '0', NULL, 'x', idemkey.key_of(key),
        idemkey.scope_of(scope), '', role, '', NULL, policy.shared_with,
        policy.shared_with <> '' AND idemkey.acts_as(role, policy.shared_with));
    record idemkey.ledger;
BEGIN
    FOR round IN 1 .. 100 LOOP
        record := idemkey.find_record(closed.key, closed.scope);
        EXIT WHEN record.state IS NOT NULL;
        IF idemkey.add_record(closed) AND policy.require_scope AND closed.scope = '' THEN
            PERFORM idemkey.refuse('no scope', closed.key, 'The policy of * requires one.');
        END IF;
    END LOOP;
    PERFORM idemkey.refuse('lost', closed.key) WHERE record.state IS NULL;
    PERFORM idemkey.check_trust(role, record), setval('idemkey.reliance', 1);

    IF record.state = 'q' THEN
        PERFORM idemkey.delete_progress(record.key, record.scope);
        UPDATE idemkey.ledger AS l
        SET state = 'x', expires_at = idemkey.closed_until(idemkey.policy_of(record), clock_timestamp())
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

CREATE FUNCTION idemkey.cancel(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (cancelled boolean, result jsonb)
    LANGUAGE sql VOLATILE ROWS 1
AS $$ SELECT * FROM idemkey.cancel_as(CURRENT_USER, key, scope) $$;
COMMENT ON FUNCTION idemkey.cancel IS
    'settle a timeout: give the result of a key, or close the key unused';
