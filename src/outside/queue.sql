-- The outbox: effects that a transaction leaves for a worker.  See queue.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.enqueue(
    operation text,
    key @extschema@.idemkey,
    request jsonb,
    scope text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_enqueue';
COMMENT ON FUNCTION idemkey.enqueue IS
    'record, with this transaction, that an effect outside the database is owed';

CREATE FUNCTION idemkey.take(
    operation text,
    max_count integer DEFAULT 1,
    lease interval DEFAULT NULL,
    in_transaction boolean DEFAULT false
) RETURNS TABLE (
    scope text,
    key @extschema@.idemkey,
    request jsonb,
    attempt integer,
    downstream_key uuid
)
    LANGUAGE c VOLATILE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_take';
COMMENT ON FUNCTION idemkey.take IS
    'lease the enqueued effects that are due';
