-- Detecting that the ledger may be only partly restored.  See restore.c.

SET LOCAL search_path = pg_catalog, pg_temp;

--@ extension
-- This table is not dumped, so a restored database starts without a row in it.
CREATE TABLE idemkey.first_write (
    written_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.first_write REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.first_write IS
    'internal: has a row once this database has written a record of its own';
--@ end

-- psql is briefly idle between two tables of a plain dump, so we also count a session
-- that was loading one just now.  The last test needs no session, and so also detects
-- a restore that stopped part of the way.
CREATE FUNCTION idemkey.restore_sign() RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_subscription_rel JOIN pg_class AS c ON c.oid = srrelid
        WHERE srsubstate <> 'r' AND relnamespace = 'idemkey'::regnamespace::oid
    ) THEN
        RETURN 'a subscription has not finished its first sync';
    ELSIF EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND has_table_privilege(usesysid, 'idemkey.ledger', 'INSERT')
            AND (application_name = 'pg_restore'
                OR query ~ '^(COPY|INSERT INTO) "*idemkey"*[.]["a-z_]+ ([(][^)]*[)] )*(FROM stdin|VALUES)'
                AND (state = 'active' OR state_change > clock_timestamp() - interval '2 s'))
    ) THEN
        RETURN 'a dump is being restored';
    ELSIF NOT EXISTS (SELECT FROM idemkey.policy) AND NOT EXISTS (SELECT FROM idemkey.first_write) THEN
        PERFORM FROM idemkey.ledger LIMIT 1;
        IF FOUND THEN
            RETURN 'the ledger was restored, and there has been no policy or keyed write since';
        END IF;
    END IF;
--@ extension
    RETURN '';
--@ portable
    RETURN idemkey.restore_sign_elsewhere();
--@ end
END
$$;
COMMENT ON FUNCTION idemkey.restore_sign IS
    'internal: why a restore seems to be under way, or an empty string';
