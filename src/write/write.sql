-- Keyed writes.  None is strict, since a null key must be an error and not a
-- write silently skipped.  They return sets so that (f()).* calls them once.

CREATE FUNCTION idemkey.insert(
    target regclass,
    key idemkey,
    request jsonb,
    scope text DEFAULT NULL,
    identity jsonb DEFAULT NULL,
    result_columns text[] DEFAULT NULL
) RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE c VOLATILE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_insert';
COMMENT ON FUNCTION idemkey.insert IS
    'insert one row once, and give a retry the first result';

CREATE FUNCTION idemkey.status(key idemkey, scope text DEFAULT NULL)
RETURNS TABLE (
    state text,
    operation text,
    result jsonb,
    attempt integer,
    created_at timestamptz,
    expires_at timestamptz
)
    LANGUAGE c STABLE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_status';
COMMENT ON FUNCTION idemkey.status IS
    'the record of a key, as the current snapshot sees it';

CREATE FUNCTION idemkey.cancel(key idemkey, scope text DEFAULT NULL)
RETURNS TABLE (cancelled boolean, result jsonb)
    LANGUAGE c VOLATILE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_cancel';
COMMENT ON FUNCTION idemkey.cancel IS
    'settle a timeout: give the result of a key, or close the key unused';
