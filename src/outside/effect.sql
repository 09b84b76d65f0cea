-- The functions for effects outside the database.  See effect.c.

CREATE FUNCTION idemkey.start(
    operation text,
    key idemkey,
    request jsonb,
    scope text DEFAULT NULL,
    lease interval DEFAULT NULL,
    context jsonb DEFAULT NULL,
    in_transaction boolean DEFAULT false
) RETURNS TABLE (
    action text,
    state text,
    attempt integer,
    result jsonb,
    retry_after interval,
    downstream_key uuid
)
    LANGUAGE c VOLATILE ROWS 1
    AS 'MODULE_PATHNAME', 'idemkey_start';
COMMENT ON FUNCTION idemkey.start IS
    'ask whether to run an effect outside the database, and take a lease on it if so';

CREATE FUNCTION idemkey.extend(
    key idemkey,
    attempt integer,
    lease interval DEFAULT NULL,
    scope text DEFAULT NULL
) RETURNS timestamptz
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_extend';
COMMENT ON FUNCTION idemkey.extend IS
    'renew the lease of an attempt, and give its new end';

CREATE FUNCTION idemkey.succeed(
    key idemkey,
    attempt integer,
    result jsonb DEFAULT NULL,
    scope text DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_succeed';
COMMENT ON FUNCTION idemkey.succeed IS
    'record that an effect happened, and save its result';

CREATE FUNCTION idemkey.fail(
    key idemkey,
    attempt integer,
    error jsonb DEFAULT NULL,
    scope text DEFAULT NULL,
    retry_after interval DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_fail';
COMMENT ON FUNCTION idemkey.fail IS
    'record that an effect did not happen, for good or for now';

CREATE FUNCTION idemkey.abandon(
    key idemkey,
    attempt integer,
    error jsonb DEFAULT NULL,
    scope text DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_abandon';
COMMENT ON FUNCTION idemkey.abandon IS
    'record that nobody knows whether an effect happened';

CREATE FUNCTION idemkey.resolve(
    key idemkey,
    attempt integer,
    outcome text,
    result jsonb DEFAULT NULL,
    note text DEFAULT NULL,
    scope text DEFAULT NULL
) RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_resolve';
COMMENT ON FUNCTION idemkey.resolve IS
    'settle an unknown or dead effect, recording who did so and why';
