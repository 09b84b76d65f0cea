-- claim() and complete(), and refusing to commit between the two.

-- As begin_work() does, a claim with no scope turns row_security off, and complete() turns it on again.  If it was
-- off already, as in another such claim, complete() must leave it so.  The setting is empty or counts those claims.
CREATE FUNCTION idemkey.count_kept_off(change integer) RETURNS text
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    RETURN set_config('idemkey_state.kept_off', coalesce(nullif(
        coalesce(nullif(current_setting('idemkey_state.kept_off', true), '')::integer, 0) + change, 0)::text, ''), true);
COMMENT ON FUNCTION idemkey.count_kept_off IS
    'internal: note that a claim which found row_security off was made or completed';

CREATE FUNCTION idemkey.claim(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    answer idemkey.answer;
    unused pg_catalog.text; -- An assignment is quicker than PERFORM.
BEGIN
    IF request IS NULL THEN
        PERFORM idemkey.key_of(key), idemkey.refuse_null('request');
    END IF;
    scope := idemkey.given_scope(scope);
    IF idemkey.may_mix_tenants(scope) THEN
        PERFORM idemkey.check_row_security(CURRENT_USER, idemkey.key_of(key));
    END IF;

    answer := idemkey.reserve(CURRENT_USER, 'idemkey.claim', operation, key, scope, pg_catalog.current_schemas(false),
        'r', request, idemkey.within_limits(request, 'request')::pg_catalog.text);
    IF answer.replayed THEN
        result := answer.result;
        replayed := true;
        unused := idemkey.set_keyed(NULL, NULL);
    ELSE
        replayed := false;
        unused := CASE WHEN idemkey.is_distributed() THEN idemkey.note_claim(key, scope, true) ELSE idemkey.set_keyed(key, scope) END;
        IF scope OPERATOR(pg_catalog.=) '' AND pg_catalog.current_setting('row_security') OPERATOR(pg_catalog.=) 'on' THEN
            unused := pg_catalog.set_config('row_security', 'off', true);
        ELSIF scope OPERATOR(pg_catalog.=) '' THEN
            PERFORM idemkey.count_kept_off(1);
        END IF;
    END IF;
    RETURN NEXT;
END
$$;
COMMENT ON FUNCTION idemkey.claim IS
    'put the rest of this transaction under a key, or give a retry the first result';

CREATE FUNCTION idemkey.complete(key idemkey.idemkey, result jsonb, scope text DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql VOLATILE
AS $$
DECLARE
    unused pg_catalog.text;
BEGIN
    scope := idemkey.given_scope(scope);
    IF scope OPERATOR(pg_catalog.=) '' THEN
        IF pg_catalog.current_setting('idemkey_state.kept_off', true) OPERATOR(pg_catalog.<>) '' THEN
            PERFORM idemkey.count_kept_off(-1);
        ELSE
            unused := pg_catalog.set_config('row_security', 'on', true);
        END IF;
    END IF;
    RETURN idemkey.save(CURRENT_USER, key,
        CASE WHEN idemkey.is_distributed() THEN idemkey.note_claim(key, scope, false) ELSE scope END, result, true);
END
$$;
COMMENT ON FUNCTION idemkey.complete IS
    'save the result of a claim';

CREATE FUNCTION idemkey.refuse_open_claim(key text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'claim of idempotency key "%" was not completed', key USING ERRCODE = 'IK007',
        DETAIL = 'The transaction has been rolled back.',
        HINT = 'Call idemkey.complete() for each claim, and again if a savepoint''s rollback has undone that.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_open_claim IS
    'internal: raise the error for a claim that is open at COMMIT';

-- SET CONSTRAINTS ALL IMMEDIATE fires the trigger too, when the claim may rightly be open.
-- So the first time in a statement, we defer the trigger and queue it again.  A commit runs
-- deferred triggers until none is left, and so comes back within the same statement.
CREATE FUNCTION idemkey.check_open_claim(key text, scope text, checked_at timestamptz, trigger name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
BEGIN
    IF checked_at = statement_timestamp() THEN
        PERFORM idemkey.refuse_open_claim(key);
    END IF;
    EXECUTE format('SET CONSTRAINTS idemkey.%I DEFERRED', trigger);
    checked_at := statement_timestamp();
    UPDATE idemkey.ledger AS l SET checked_at = $3, fingerprint = fingerprint WHERE l.key = $1 AND l.scope = $2;
END
$$;
COMMENT ON FUNCTION idemkey.check_open_claim IS
    'internal: refuse to commit a claim that is open';

-- currtid2() gives the position of a row's newest version.  If that is not ours, it is either
-- completed or has an event of its own.  On Citus, each shard and its trigger have names of their own.
CREATE FUNCTION idemkey.check_claim() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF currtid2(CASE WHEN idemkey.is_distributed() THEN TG_RELID::regclass::text ELSE 'idemkey.ledger' END, NEW.ctid) = NEW.ctid THEN
        PERFORM idemkey.check_open_claim(NEW.key, NEW.scope, NEW.checked_at, TG_NAME);
        RETURN NULL;
    END IF;
    IF idemkey.may_have_tenant_schemas() AND NEW.schemas <> '' THEN
        PERFORM idemkey.check_locked_schemas(NEW.key, NEW.schemas);
    END IF;
    IF idemkey.has_remote_tables() THEN
        PERFORM idemkey.queue_write_check(NEW.key, NEW.scope);
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.check_claim IS
    'internal: refuse to commit an open claim, and check what a completed one has done';

IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'idemkey.ledger'::regclass AND tgname = 'claim_is_completed') THEN
    CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT OR UPDATE OF fingerprint ON idemkey.ledger
        INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.checked_at IS NOT NULL)
        EXECUTE FUNCTION idemkey.check_claim();
END IF;
ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER claim_is_completed;
COMMENT ON TRIGGER claim_is_completed ON idemkey.ledger IS
    'internal: refuses to commit an open claim';

CREATE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.is_distributed() THEN
        PERFORM idemkey.check_commit();
        RETURN;
    END IF;
    SET CONSTRAINTS idemkey.claim_is_completed IMMEDIATE;
    SET CONSTRAINTS idemkey.claim_is_completed IMMEDIATE;
    SET CONSTRAINTS idemkey.writes_are_local IMMEDIATE;
    SET CONSTRAINTS idemkey.writes_are_local IMMEDIATE;
    SET CONSTRAINTS idemkey.claim_is_completed, idemkey.writes_are_local DEFERRED;
    PERFORM idemkey.set_keyed(NULL, NULL), idemkey.end_allowances();
END
$$;
COMMENT ON FUNCTION idemkey.simulate_commit IS
    'for tests that roll back: refuse an open claim, and put guards back in force, as COMMIT would';
