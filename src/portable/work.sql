-- The settings under which the work of a key runs.

-- Any role can set this setting, so guards check it against the ledger: see holds_key().
CREATE FUNCTION idemkey.set_keyed(key text, scope text) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', coalesce(key || E'\n' || scope, ''), true);
COMMENT ON FUNCTION idemkey.set_keyed IS
    'internal: run the rest of the transaction under a key, or with null under none';

-- This may run under the caller's search_path.  The condition allows an index scan.
CREATE FUNCTION idemkey.has_row_policies() RETURNS boolean
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    PERFORM FROM pg_catalog.pg_policy WHERE oid OPERATOR(pg_catalog.>) 0 LIMIT 1;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idemkey.has_row_policies IS
    'internal: whether the database has a policy of row security';

-- Tenants that share a role could replay each other's results if their keys had no scope.
CREATE FUNCTION idemkey.may_mix_tenants(scope text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN scope = '' AND idemkey.has_row_policies();
COMMENT ON FUNCTION idemkey.may_mix_tenants IS
    'internal: whether a key has no scope, in a database that has policies of row security';

-- With row_security off, the server refuses any query that a policy would filter, even in a trigger.
-- The planner inlines this function only if its arguments are variables.
CREATE FUNCTION idemkey.begin_work(key text, scope text) RETURNS text[]
    LANGUAGE sql
    RETURN ARRAY[coalesce(current_setting('idemkey_state.keyed', true), ''), current_setting('row_security'),
        idemkey.set_keyed(key, scope), CASE scope WHEN '' THEN set_config('row_security', 'off', true) END];
COMMENT ON FUNCTION idemkey.begin_work IS
    'internal: begin the work of a key, and return the settings for end_work() to put back';

CREATE FUNCTION idemkey.end_work(settings text[]) RETURNS text
    LANGUAGE sql
    RETURN set_config('idemkey_state.keyed', settings[1], true) || set_config('row_security', settings[2], true);
COMMENT ON FUNCTION idemkey.end_work IS
    'internal: undo begin_work()';
