-- The functions for keyed writes.  None is STRICT, because a null key must
-- raise an error rather than silently skip the write.  Those that return a row
-- are declared to return a set, so that (f()).* calls them only once.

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

CREATE FUNCTION idemkey.insert_many(
    target regclass,
    items jsonb,
    scope text DEFAULT NULL,
    skip_refused boolean DEFAULT false
) RETURNS TABLE (key idemkey, result jsonb, replayed boolean, error text)
    LANGUAGE c VOLATILE ROWS 100
    AS 'MODULE_PATHNAME', 'idemkey_insert_many';
COMMENT ON FUNCTION idemkey.insert_many IS
    'insert a batch of rows, each once under its own key';

CREATE FUNCTION idemkey.execute(
    operation text,
    key idemkey,
    statement text,
    args jsonb DEFAULT '[]',
    scope text DEFAULT NULL,
    identity jsonb DEFAULT NULL,
    expect_rows bigint DEFAULT NULL
) RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE c VOLATILE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_execute';
COMMENT ON FUNCTION idemkey.execute IS
    'run one statement once, and give a retry the first result';

CREATE FUNCTION idemkey.claim(operation text, key idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE c VOLATILE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_claim';
COMMENT ON FUNCTION idemkey.claim IS
    'put the rest of this transaction under a key, or give a retry the first result';

CREATE FUNCTION idemkey.complete(key idemkey, result jsonb, scope text DEFAULT NULL)
RETURNS jsonb
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_complete';
COMMENT ON FUNCTION idemkey.complete IS
    'save the result of a claim';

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

-- forget() is two functions, rather than one whose key defaults to null, so
-- that passing a null key by mistake cannot erase a whole scope.
CREATE FUNCTION idemkey.forget(scope text) RETURNS bigint
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_forget_scope';
COMMENT ON FUNCTION idemkey.forget(text) IS
    'erase the saved results of a scope, and leave tombstones';

CREATE FUNCTION idemkey.forget(scope text, key idemkey) RETURNS bigint
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_forget_key';
COMMENT ON FUNCTION idemkey.forget(text, idemkey) IS
    'erase the saved result of a key, and leave a tombstone';
