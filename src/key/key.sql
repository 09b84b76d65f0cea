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

-- The storage must not be plain, or a UUID key would get a four-byte header.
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
    COMMUTATOR = =, NEGATOR = <>,
    RESTRICT = pg_catalog.eqsel, JOIN = pg_catalog.eqjoinsel,
    HASHES, MERGES
);
COMMENT ON OPERATOR = (idemkey, idemkey) IS 'equal';

CREATE OPERATOR <> (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_ne,
    COMMUTATOR = <>, NEGATOR = =,
    RESTRICT = pg_catalog.neqsel, JOIN = pg_catalog.neqjoinsel
);
COMMENT ON OPERATOR <> (idemkey, idemkey) IS 'not equal';

CREATE OPERATOR < (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_lt,
    COMMUTATOR = >, NEGATOR = >=,
    RESTRICT = pg_catalog.scalarltsel, JOIN = pg_catalog.scalarltjoinsel
);
COMMENT ON OPERATOR < (idemkey, idemkey) IS 'less than';

CREATE OPERATOR <= (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_le,
    COMMUTATOR = >=, NEGATOR = >,
    RESTRICT = pg_catalog.scalarlesel, JOIN = pg_catalog.scalarlejoinsel
);
COMMENT ON OPERATOR <= (idemkey, idemkey) IS 'less than or equal';

CREATE OPERATOR > (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_gt,
    COMMUTATOR = <, NEGATOR = <=,
    RESTRICT = pg_catalog.scalargtsel, JOIN = pg_catalog.scalargtjoinsel
);
COMMENT ON OPERATOR > (idemkey, idemkey) IS 'greater than';

CREATE OPERATOR >= (
    LEFTARG = idemkey, RIGHTARG = idemkey, FUNCTION = idemkey.key_ge,
    COMMUTATOR = <=, NEGATOR = <,
    RESTRICT = pg_catalog.scalargesel, JOIN = pg_catalog.scalargejoinsel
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

-- Making keys.  These are not STRICT, so that a null argument raises an error.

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
