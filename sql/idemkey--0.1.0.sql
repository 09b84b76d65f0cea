-- The install script is joined from the *.sql files under src/ by "make script".

\echo Use "CREATE EXTENSION idemkey" to load this file. \quit

-- The type and its operators go in the install schema and all else in the
-- schema idemkey.  If that is not the install schema it must not exist yet:
-- whoever owned it could replace what is put there.
DO $$
BEGIN
    IF pg_catalog.current_schema() OPERATOR(pg_catalog.<>) 'idemkey' THEN
        CREATE SCHEMA idemkey;
        COMMENT ON SCHEMA idemkey IS 'keyed writes and the migration linter';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA idemkey TO PUBLIC;

-- The type

CREATE TYPE idemkey;

CREATE FUNCTION idemkey.key_in(cstring) RETURNS idemkey
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_in';
COMMENT ON FUNCTION idemkey.key_in(cstring) IS
    'text input of a key';

CREATE FUNCTION idemkey.key_out(idemkey) RETURNS cstring
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_out';
COMMENT ON FUNCTION idemkey.key_out(idemkey) IS
    'text output of a key';

CREATE FUNCTION idemkey.key_recv(internal) RETURNS idemkey
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_recv';
COMMENT ON FUNCTION idemkey.key_recv(internal) IS
    'binary input of a key';

CREATE FUNCTION idemkey.key_send(idemkey) RETURNS bytea
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_send';
COMMENT ON FUNCTION idemkey.key_send(idemkey) IS
    'binary output of a key';

-- Any storage but plain allows the one-byte header that makes a UUID 18 bytes.
CREATE TYPE idemkey (
    INPUT = idemkey.key_in,
    OUTPUT = idemkey.key_out,
    RECEIVE = idemkey.key_recv,
    SEND = idemkey.key_send,
    STORAGE = main
);
COMMENT ON TYPE idemkey IS
    'idempotency key: 1 to 255 printable ASCII characters';

-- Casts.  Only those from text and varchar are implicit.  With one from uuid
-- as well, "uuid = text" would stop being an error in every query.

CREATE FUNCTION idemkey.key_from_text(text) RETURNS idemkey
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_from_text';
COMMENT ON FUNCTION idemkey.key_from_text(text) IS
    'cast from text to a key';

CREATE FUNCTION idemkey.key_to_text(idemkey) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_to_text';
COMMENT ON FUNCTION idemkey.key_to_text(idemkey) IS
    'cast from a key to text';

CREATE CAST (text AS idemkey) WITH FUNCTION idemkey.key_from_text AS IMPLICIT;
COMMENT ON CAST (text AS idemkey) IS 'text to a key';
CREATE CAST (idemkey AS text) WITH FUNCTION idemkey.key_to_text AS ASSIGNMENT;
COMMENT ON CAST (idemkey AS text) IS 'a key to text';

CREATE FUNCTION idemkey.key_from_varchar(varchar) RETURNS idemkey
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_from_text';
COMMENT ON FUNCTION idemkey.key_from_varchar(varchar) IS
    'cast from varchar to a key';

CREATE FUNCTION idemkey.key_to_varchar(idemkey) RETURNS varchar
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_to_text';
COMMENT ON FUNCTION idemkey.key_to_varchar(idemkey) IS
    'cast from a key to varchar';

CREATE CAST (varchar AS idemkey) WITH FUNCTION idemkey.key_from_varchar AS IMPLICIT;
COMMENT ON CAST (varchar AS idemkey) IS 'varchar to a key';
CREATE CAST (idemkey AS varchar) WITH FUNCTION idemkey.key_to_varchar AS ASSIGNMENT;
COMMENT ON CAST (idemkey AS varchar) IS 'a key to varchar';

CREATE FUNCTION idemkey.key_from_uuid(uuid) RETURNS idemkey
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_from_uuid';
COMMENT ON FUNCTION idemkey.key_from_uuid(uuid) IS
    'cast from uuid to a key';

CREATE FUNCTION idemkey.key_to_uuid(idemkey) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_to_uuid';
COMMENT ON FUNCTION idemkey.key_to_uuid(idemkey) IS
    'cast from a key to uuid';

CREATE CAST (uuid AS idemkey) WITH FUNCTION idemkey.key_from_uuid AS ASSIGNMENT;
COMMENT ON CAST (uuid AS idemkey) IS 'uuid to a key';
CREATE CAST (idemkey AS uuid) WITH FUNCTION idemkey.key_to_uuid AS ASSIGNMENT;
COMMENT ON CAST (idemkey AS uuid) IS 'a key to uuid';

-- Comparison

CREATE FUNCTION idemkey.key_eq(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_eq';
COMMENT ON FUNCTION idemkey.key_eq(idemkey, idemkey) IS
    'implementation of the = operator';

CREATE FUNCTION idemkey.key_ne(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_ne';
COMMENT ON FUNCTION idemkey.key_ne(idemkey, idemkey) IS
    'implementation of the <> operator';

CREATE FUNCTION idemkey.key_lt(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_lt';
COMMENT ON FUNCTION idemkey.key_lt(idemkey, idemkey) IS
    'implementation of the < operator';

CREATE FUNCTION idemkey.key_le(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_le';
COMMENT ON FUNCTION idemkey.key_le(idemkey, idemkey) IS
    'implementation of the <= operator';

CREATE FUNCTION idemkey.key_gt(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_gt';
COMMENT ON FUNCTION idemkey.key_gt(idemkey, idemkey) IS
    'implementation of the > operator';

CREATE FUNCTION idemkey.key_ge(idemkey, idemkey) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_ge';
COMMENT ON FUNCTION idemkey.key_ge(idemkey, idemkey) IS
    'implementation of the >= operator';

CREATE OPERATOR = (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_eq,
    COMMUTATOR = =, NEGATOR = <>, RESTRICT = eqsel, JOIN = eqjoinsel,
    HASHES, MERGES
);
COMMENT ON OPERATOR = (idemkey, idemkey) IS 'equal';

CREATE OPERATOR <> (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_ne,
    COMMUTATOR = <>, NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR <> (idemkey, idemkey) IS 'not equal';

CREATE OPERATOR < (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_lt,
    COMMUTATOR = >, NEGATOR = >=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR < (idemkey, idemkey) IS 'less than';

CREATE OPERATOR <= (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_le,
    COMMUTATOR = >=, NEGATOR = >, RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR <= (idemkey, idemkey) IS 'less than or equal';

CREATE OPERATOR > (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_gt,
    COMMUTATOR = <, NEGATOR = <=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR > (idemkey, idemkey) IS 'greater than';

CREATE OPERATOR >= (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_ge,
    COMMUTATOR = <=, NEGATOR = <, RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR >= (idemkey, idemkey) IS 'greater than or equal';

CREATE FUNCTION idemkey.key_cmp(idemkey, idemkey) RETURNS integer
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE LEAKPROOF
    AS 'MODULE_PATHNAME', 'idemkey_cmp';
COMMENT ON FUNCTION idemkey.key_cmp(idemkey, idemkey) IS
    'btree comparison of keys';

CREATE FUNCTION idemkey.key_hash(idemkey) RETURNS integer
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_hash';
COMMENT ON FUNCTION idemkey.key_hash(idemkey) IS
    'hash of a key';

CREATE FUNCTION idemkey.key_hash_extended(idemkey, bigint) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_hash_extended';
COMMENT ON FUNCTION idemkey.key_hash_extended(idemkey, bigint) IS
    'seeded 64-bit hash of a key';

CREATE OPERATOR CLASS idemkey_ops DEFAULT FOR TYPE idemkey USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 idemkey.key_cmp(idemkey, idemkey),
    FUNCTION 4 pg_catalog.btequalimage(oid);
COMMENT ON OPERATOR CLASS idemkey_ops USING btree IS 'keys in the order of their text';
COMMENT ON OPERATOR FAMILY idemkey_ops USING btree IS 'keys in the order of their text';

CREATE OPERATOR CLASS idemkey_ops DEFAULT FOR TYPE idemkey USING hash AS
    OPERATOR 1 =,
    FUNCTION 1 idemkey.key_hash(idemkey),
    FUNCTION 2 idemkey.key_hash_extended(idemkey, bigint);
COMMENT ON OPERATOR CLASS idemkey_ops USING hash IS 'equality of keys';
COMMENT ON OPERATOR FAMILY idemkey_ops USING hash IS 'equality of keys';

-- Making keys.  These are not strict: a null in must not be a null key out.

CREATE FUNCTION idemkey.from_header(header text) RETURNS idemkey
    LANGUAGE c IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_from_header';
COMMENT ON FUNCTION idemkey.from_header(header text) IS
    'the key in an Idempotency-Key header, bare or quoted';

CREATE FUNCTION idemkey.generate(prefix text DEFAULT '') RETURNS idemkey
    LANGUAGE c VOLATILE PARALLEL RESTRICTED
    AS 'MODULE_PATHNAME', 'idemkey_generate';
COMMENT ON FUNCTION idemkey.generate(prefix text) IS
    'a new time-ordered random key';

CREATE FUNCTION idemkey.derive(key idemkey, step text) RETURNS idemkey
    LANGUAGE c IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_derive';
COMMENT ON FUNCTION idemkey.derive(key idemkey, step text) IS
    'a stable key for one step of a request';

CREATE FUNCTION idemkey.fingerprint(request jsonb) RETURNS bytea
    LANGUAGE c STABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_fingerprint';
COMMENT ON FUNCTION idemkey.fingerprint(request jsonb) IS
    'the digest by which requests are compared';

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

-- The migration linter.  It only reads the catalog, so anyone may call it.  It is
-- not strict, since a null script must be an error and not a lack of findings.

CREATE FUNCTION idemkey.lint(script text, name text DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (
    file text,
    line integer,
    col integer,
    rule text,
    hazard text,
    severity text,
    effort text,
    phase text,
    message text,
    fix text
)
    LANGUAGE c STABLE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_lint';
COMMENT ON FUNCTION idemkey.lint IS
    'what is unsafe about a migration, given the schema of this database';

CREATE FUNCTION idemkey.lint_files(files jsonb, options jsonb DEFAULT '{}')
RETURNS TABLE (
    file text,
    line integer,
    col integer,
    rule text,
    hazard text,
    severity text,
    effort text,
    phase text,
    message text,
    fix text
)
    LANGUAGE c STABLE ROWS 100
    AS 'MODULE_PATHNAME', 'idemkey_lint_files';
COMMENT ON FUNCTION idemkey.lint_files IS
    'what is unsafe about a series of migrations, each read after those before it';

CREATE FUNCTION idemkey.list_lint_rules()
RETURNS TABLE (
    rule text,
    hazard text,
    severity text,
    effort text,
    summary text,
    harm text,
    advice text
)
    LANGUAGE c STABLE PARALLEL SAFE ROWS 40
    AS 'MODULE_PATHNAME', 'idemkey_list_lint_rules';
COMMENT ON FUNCTION idemkey.list_lint_rules IS
    'the rows of the view lint_rules';

CREATE VIEW idemkey.lint_rules AS SELECT * FROM idemkey.list_lint_rules();
COMMENT ON VIEW idemkey.lint_rules IS
    'the rules of the migration linter';
GRANT SELECT ON idemkey.lint_rules TO PUBLIC;
