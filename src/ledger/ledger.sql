--@ extension
-- The ledger.  It stores names and no OIDs, so it means the same after a
-- restore.  The columns are ordered so that none needs padding.  The key leads
-- the index, since it alone settles nearly every comparison.

CREATE TABLE idemkey.ledger (
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    state "char" NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    result bytea NOT NULL,
    shared_with text COLLATE "C",
    in_shared_role boolean,
    schemas text COLLATE "C",
    PRIMARY KEY (key, scope)
) USING heap;
COMMENT ON TABLE idemkey.ledger IS
    'internal: one record for each key that has been used';
SELECT pg_catalog.pg_extension_config_dump('idemkey.ledger', '');
--@ end

CREATE TABLE idemkey.progress (
    deadline timestamptz NOT NULL,
    attempt integer NOT NULL,
    failures integer NOT NULL,
    failed boolean NOT NULL,
    resolved boolean NOT NULL,
    downstream_key uuid NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    context jsonb,
    last_error jsonb,
    first_attempt_at timestamptz,
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX progress_unsettled ON idemkey.progress (deadline)
    WHERE deadline OPERATOR(pg_catalog.<) 'infinity';
COMMENT ON INDEX idemkey.progress_unsettled IS
    'internal: finds the rows of the view needs_attention';
COMMENT ON TABLE idemkey.progress IS
    'internal: the rest of the record of each effect outside the database';
SELECT pg_catalog.pg_extension_config_dump('idemkey.progress', '');

--@ extension
-- merge.sql adds its index.
CREATE TABLE idemkey.shape (
    id bigint NOT NULL,
    names bytea NOT NULL
) USING heap;
COMMENT ON TABLE idemkey.shape IS
    'internal: the column names that saved results share';
SELECT pg_catalog.pg_extension_config_dump('idemkey.shape', '');
--@ end

CREATE TABLE idemkey.audit (
    recorded_at timestamptz NOT NULL,
    login text NOT NULL,
    role text NOT NULL,
    action text NOT NULL,
    operation text COLLATE "C",
    scope text COLLATE "C",
    key @extschema@.idemkey,
    attempt integer,
    outcome text,
    note text
) USING heap;
ALTER TABLE idemkey.audit REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.audit IS
    'who overrode a safeguard, resolved an effect or released a key, when and why';
SELECT pg_catalog.pg_extension_config_dump('idemkey.audit', '');

--@ extension
CREATE PROCEDURE idemkey.purge()
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_purge';
COMMENT ON PROCEDURE idemkey.purge IS
    'turn expired records into tombstones, and remove expired tombstones';
--@ end
