-- Keeping an application's on_success or on_failure from committing.  If it did, the effect would be
-- recorded with only some of its writes, and nothing would run the rest again.
--
-- COMMIT runs the query of each cursor that is declared WITH HOLD, and rolls back if that fails.  So while
-- such a cursor of ours is open, the transaction cannot commit.  Any end of the transaction closes it.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot commit in an effect''s on_success or on_failure' USING ERRCODE = 'invalid_transaction_termination',
        HINT = 'Leave the commit to idemkey, which records the outcome in the same transaction.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_commit IS
    'internal: the query of forbid_commit()''s cursor';

-- Given null, open a cursor.  Given its name, raise an error if it has been closed.  Returns the name.
CREATE FUNCTION idemkey.forbid_commit(cursor_name text) RETURNS text
    LANGUAGE plpgsql VOLATILE
AS $$
BEGIN
    IF cursor_name IS NULL THEN
        cursor_name := pg_catalog.concat('idemkey ', pg_catalog.gen_random_uuid());
        EXECUTE pg_catalog.format('DECLARE %I CURSOR WITH HOLD FOR SELECT idemkey.refuse_commit()', cursor_name);
    ELSIF NOT EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE name = cursor_name) THEN
        RAISE 'a statement ended the transaction' USING ERRCODE = 'no_active_sql_transaction';
    END IF;
    RETURN cursor_name;
END
$$;
COMMENT ON FUNCTION idemkey.forbid_commit IS
    'internal: make COMMIT fail until allow_commit() is called';

CREATE FUNCTION idemkey.allow_commit(cursor_name text) RETURNS void
    LANGUAGE plpgsql VOLATILE
AS $$
DECLARE
    held pg_catalog.refcursor := idemkey.forbid_commit(cursor_name);
BEGIN
    CLOSE held;
END
$$;
COMMENT ON FUNCTION idemkey.allow_commit IS
    'internal: undo forbid_commit(), in the same transaction';
