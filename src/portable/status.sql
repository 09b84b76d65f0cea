-- status() and cancel(): finding out what became of a key.

CREATE FUNCTION idemkey.status_as(caller idemkey.caller, key idemkey.idemkey, scope text, schemas name[])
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

CREATE FUNCTION idemkey.status(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (state text, operation text, result jsonb, attempt integer, created_at timestamptz, expires_at timestamptz)
    LANGUAGE sql STABLE ROWS 1
AS $$ SELECT * FROM idemkey.status_as(CURRENT_USER, key, scope, pg_catalog.current_schemas(false)) $$;
COMMENT ON FUNCTION idemkey.status IS
    'the record of a key, as the current snapshot sees it';

-- This is check_scope_is_meant() of write/status.c.
CREATE FUNCTION idemkey.check_scope_is_meant(caller name, key text, policy idemkey.policy) RETURNS void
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

CREATE FUNCTION idemkey.cancel_as(caller idemkey.caller, key idemkey.idemkey, scope text, schemas name[],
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

CREATE FUNCTION idemkey.cancel(key idemkey.idemkey, scope text DEFAULT NULL)
RETURNS TABLE (cancelled boolean, result jsonb)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
BEGIN
    RETURN QUERY SELECT * FROM idemkey.cancel_as(CURRENT_USER, key, scope, pg_catalog.current_schemas(false));
END
$$;
COMMENT ON FUNCTION idemkey.cancel IS
    'settle a timeout: give the result of a key, or close the key unused';
