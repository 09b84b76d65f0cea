-- The ledger.  It stores names and no OIDs, so it means the same after a
-- restore.  The columns are ordered so that none needs padding.

CREATE TABLE idemkey.ledger (
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    state "char" NOT NULL,
    key idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    role text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    result bytea NOT NULL,
    PRIMARY KEY (scope, key)
) USING heap;
COMMENT ON TABLE idemkey.ledger IS
    'internal: one record for each key that has been used';
SELECT pg_catalog.pg_extension_config_dump('idemkey.ledger', '');

CREATE TABLE idemkey.shape (
    id bigint PRIMARY KEY,
    names bytea NOT NULL
) USING heap;
COMMENT ON TABLE idemkey.shape IS
    'internal: the column names that saved results share';
SELECT pg_catalog.pg_extension_config_dump('idemkey.shape', '');

-- ALTER DEFAULT PRIVILEGES may have opened them to roles that were meant to get
-- the application's tables, not every other role's results.
DO $$
DECLARE
    relation pg_catalog.regclass;
    grantee pg_catalog.text;
BEGIN
    FOR relation, grantee IN
        SELECT DISTINCT c.oid, a.grantee::pg_catalog.regrole
        FROM pg_catalog.pg_extension AS e, pg_catalog.pg_class AS c,
            pg_catalog.aclexplode(c.relacl) AS a
        WHERE e.extname OPERATOR(pg_catalog.=) 'idemkey'
            AND c.oid OPERATOR(pg_catalog.=) ANY (e.extconfig)
            AND a.grantee OPERATOR(pg_catalog.<>) c.relowner
    LOOP
        EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', relation,
            CASE WHEN grantee OPERATOR(pg_catalog.=) '-' THEN 'PUBLIC' ELSE grantee END);
    END LOOP;
END
$$;
