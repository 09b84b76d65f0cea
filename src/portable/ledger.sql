-- The ledger, and what the shared views need of it.

-- The states are those of ledger/record.h.  A record in the state 'c' is a placeholder,
-- whose expires_at already has the retention in it.
CREATE TABLE idemkey.ledger (
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    written_in xid8 NOT NULL DEFAULT '0', -- the transaction that last wrote the record
    checked_at timestamptz,               -- set only in an open claim; see claim.sql
    state "char" NOT NULL,
    key idemkey.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    result jsonb,
    shared_with text COLLATE "C",
    in_shared_role boolean,
    schemas text COLLATE "C",             -- of a call with no scope; see once/tenants.c
    PRIMARY KEY (key, scope)
);
COMMENT ON TABLE idemkey.ledger IS
    'internal: one record for each key that has been used';

CREATE INDEX ledger_expiry ON idemkey.ledger (expires_at);
COMMENT ON INDEX idemkey.ledger_expiry IS
    'internal: finds the records that purge must handle';

CREATE SEQUENCE idemkey.reliance;
COMMENT ON SEQUENCE idemkey.reliance IS
    'internal: set by a replay, so that its transaction commits as a writer';

-- On a Citus worker, the sequence has a range that does not include 1.
CREATE FUNCTION idemkey.rely() RETURNS bigint
    LANGUAGE sql
AS $$
    SELECT CASE WHEN idemkey.is_distributed() THEN (pg_logical_emit_message(true, 'idemkey', '') - '0/0'::pg_lsn)::bigint
        ELSE setval('idemkey.reliance', 1) END
$$;
COMMENT ON FUNCTION idemkey.rely IS
    'internal: write WAL, so that this transaction commits as a writer';

-- A restore copies these rows too, but gives the ledger another OID.
CREATE TABLE idemkey.written (
    ledger oid NOT NULL
);
ALTER TABLE idemkey.written REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.written IS
    'internal: the ledgers that have had a record of their own';

CREATE VIEW idemkey.first_write AS
    SELECT FROM idemkey.written WHERE ledger = 'idemkey.ledger'::regclass;
COMMENT ON VIEW idemkey.first_write IS
    'internal: has a row once this database has written a record of its own';

-- The setting saves looking again in this session.  A rollback undoes it with the row.
CREATE FUNCTION idemkey.is_first_write() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN current_setting('idemkey_state.has_written', true) IS DISTINCT FROM 'on';
COMMENT ON FUNCTION idemkey.is_first_write IS
    'internal: whether this session has yet to call note_write()';

CREATE FUNCTION idemkey.note_write() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM idemkey.first_write) THEN
        IF idemkey.is_distributed() THEN
            PERFORM idemkey.note_write_apart();
        ELSE
            INSERT INTO idemkey.written VALUES ('idemkey.ledger'::regclass);
        END IF;
    END IF;
    PERFORM set_config('idemkey_state.has_written', 'on', false);
END
$$;
COMMENT ON FUNCTION idemkey.note_write IS
    'internal: give the view first_write a row';

CREATE FUNCTION idemkey.pack(jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN $1;
COMMENT ON FUNCTION idemkey.pack IS
    'internal: a result as it is stored';

CREATE FUNCTION idemkey.unpack(jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN $1;
COMMENT ON FUNCTION idemkey.unpack IS
    'internal: a stored result as jsonb';

CREATE FUNCTION idemkey.state_name(state "char", deadline timestamptz DEFAULT 'infinity') RETURNS text
    LANGUAGE sql VOLATILE PARALLEL SAFE
    RETURN CASE state
        WHEN 'c' THEN 'claimed' WHEN 's' THEN 'succeeded' WHEN 'x' THEN 'cancelled'
        WHEN 't' THEN 'expired' WHEN 'q' THEN 'queued' WHEN 'r' THEN 'retryable'
        WHEN 'u' THEN 'unknown' WHEN 'd' THEN 'dead' WHEN 'f' THEN 'failed' WHEN 'o' THEN 'succeeded'
        WHEN 'p' THEN CASE WHEN deadline <= clock_timestamp() THEN 'unknown' ELSE 'pending' END END;
COMMENT ON FUNCTION idemkey.state_name IS
    'internal: the name of a stored state, which is unknown once a lease has lapsed';

CREATE FUNCTION idemkey.is_unsettled(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{q, p, r, u, d}');
COMMENT ON FUNCTION idemkey.is_unsettled IS
    'internal: whether a state is that of an effect with no final outcome';

CREATE FUNCTION idemkey.is_outside(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{q, p, r, u, d, f, o}');
COMMENT ON FUNCTION idemkey.is_outside IS
    'internal: whether a state is that of an effect outside the database';

CREATE FUNCTION idemkey.has_result(state "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN state = ANY ('{s, f, o}');
COMMENT ON FUNCTION idemkey.has_result IS
    'internal: whether a state has a saved result';

CREATE FUNCTION idemkey.time_after(start timestamptz, span interval) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (start AT TIME ZONE interval '0' + span) AT TIME ZONE interval '0';
COMMENT ON FUNCTION idemkey.time_after IS
    'internal: start + span, with days and months counted in UTC';
