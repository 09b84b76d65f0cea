-- What the adapters need besides claim() and complete().
--
-- RDS Proxy pins a connection that sends SET or set_config(), but not one that calls a
-- function which does.  So each setting that an adapter needs is made in a function.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This has no SET clause, since only a superuser may name idemkey.nowait in one where the
-- library is not loaded.  It runs as the caller, who needs the privilege on claim().
CREATE FUNCTION idemkey.claim_nowait(operation text, key @extschema@.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    old_value pg_catalog.text := pg_catalog.current_setting('idemkey.nowait', true);
    unused pg_catalog.text := pg_catalog.set_config('idemkey.nowait', 'on', true);
BEGIN
    RETURN QUERY SELECT * FROM idemkey.claim(operation, key, request, scope);
    unused := pg_catalog.set_config('idemkey.nowait', old_value, true);
END
$$;
COMMENT ON FUNCTION idemkey.claim_nowait IS
    'as claim(), but refuse a duplicate in flight instead of waiting for it';

CREATE FUNCTION idemkey.forbid_writes() RETURNS text
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
    RETURN set_config('transaction_read_only', 'on', true);
COMMENT ON FUNCTION idemkey.forbid_writes IS
    'internal: make the rest of this transaction or savepoint read-only';

-- The server reports a cancelled wait for a standby only in a warning, which some client
-- libraries hide.  With those, an adapter confirms a commit by a second one that calls this.
CREATE FUNCTION idemkey.await_standby() RETURNS void
--@ extension
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_await_standby';
--@ portable
    LANGUAGE sql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    AS $$ SELECT idemkey.rely() $$;
--@ end
COMMENT ON FUNCTION idemkey.await_standby IS
    'internal: make this transaction''s commit wait until the synchronous standbys have all earlier ones';
