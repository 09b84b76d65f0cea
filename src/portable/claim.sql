-- claim() and complete(), and refusing to commit between the two.

CREATE FUNCTION idemkey.begin_claim(operation text, key idemkey.idemkey, request jsonb, scope text, schemas name[])
RETURNS idemkey.answer
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    answer idemkey.answer;
    unused text; -- An assignment is quicker than PERFORM.
BEGIN
    IF request IS NULL THEN
        PERFORM idemkey.key_of(key), idemkey.refuse_null('request');
    END IF;
    answer := idemkey.reserve(CURRENT_USER, 'claim', idemkey.operation_name(operation), key, scope, schemas,
        idemkey.digest('r', idemkey.within_limits(request, 'request')));
    IF answer.replayed THEN
        unused := idemkey.set_keyed(NULL, NULL);
    ELSIF (idemkey.begin_work(key, idemkey.scope_of(scope)))[2] <> current_setting('row_security') THEN
        unused := set_config('idemkey_state.suspends_row_security', 'on', true);
    END IF;
    RETURN answer;
END
$$;
COMMENT ON FUNCTION idemkey.begin_claim IS
    'internal: claim(), once it has read the caller''s search_path';

CREATE FUNCTION idemkey.claim(operation text, key idemkey.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    answer idemkey.answer := idemkey.begin_claim(operation, key, request, scope, pg_catalog.current_schemas(false));
BEGIN
    result := answer.result;
    replayed := answer.replayed;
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
    IF pg_catalog.current_setting('idemkey_state.suspends_row_security', true) OPERATOR(pg_catalog.=) 'on' THEN
        unused := pg_catalog.concat(pg_catalog.set_config('row_security', 'on', true),
            pg_catalog.set_config('idemkey_state.suspends_row_security', 'off', true));
    END IF;
    RETURN idemkey.save(CURRENT_USER, key, scope, result, true);
END
$$;
COMMENT ON FUNCTION idemkey.complete IS
    'save the result of a claim';

-- SET CONSTRAINTS ALL IMMEDIATE fires this trigger too, when the claim may rightly be open.
-- So the first time in a statement, we defer the trigger and queue it again.  A commit runs
-- deferred triggers until none is left, and so comes back within the same statement.
CREATE FUNCTION idemkey.check_claim() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
AS $$
DECLARE
    checked timestamptz := (SELECT checked_at FROM idemkey.ledger WHERE (key, scope) = (NEW.key, NEW.scope));
BEGIN
    IF checked IS DISTINCT FROM NEW.checked_at THEN
        IF NEW.schemas <> '' THEN
            PERFORM idemkey.check_locked_schemas(NEW.key, NEW.schemas);
        END IF;
        IF idemkey.has_remote_tables() THEN
            PERFORM idemkey.queue_write_check(NEW.key, NEW.scope);
        END IF;
        RETURN NULL;
    ELSIF checked = statement_timestamp() THEN
        RAISE 'claim of idempotency key "%" was not completed', NEW.key USING ERRCODE = 'IK007',
            DETAIL = 'The transaction has been rolled back.',
            HINT = 'Call idemkey.complete() for each claim, and again if a savepoint''s rollback has undone that.';
    END IF;
    SET CONSTRAINTS idemkey.claim_is_completed DEFERRED;
    UPDATE idemkey.ledger SET checked_at = statement_timestamp() WHERE (key, scope) = (NEW.key, NEW.scope);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION idemkey.check_claim IS
    'internal: refuse to commit an open claim, and check what a completed one has done';

IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'idemkey.ledger'::regclass AND tgname = 'claim_is_completed') THEN
    CREATE CONSTRAINT TRIGGER claim_is_completed AFTER INSERT OR UPDATE ON idemkey.ledger
        INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.checked_at IS NOT NULL)
        EXECUTE FUNCTION idemkey.check_claim();
    ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER claim_is_completed;
END IF;
COMMENT ON TRIGGER claim_is_completed ON idemkey.ledger IS
    'internal: refuses to commit an open claim';

CREATE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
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
