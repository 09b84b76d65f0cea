-- "make script" joins this script from the *.sql files under src/.

\echo Use "CREATE EXTENSION idemkey" to load this file. \quit

-- The extension is trusted, so this runs as a superuser on behalf of a role that
-- may have planted objects in the install schema.  Every expression is therefore
-- either qualified, or under a search_path of pg_catalog alone.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The type and its operators go in the install schema, and all else in the schema
-- idemkey, which may be the same.  Whoever owns that schema could replace what our
-- SECURITY DEFINER functions call.  So one that exists must be empty, as when a
-- Rails schema file has just made it, and we replace it or take it over.
DO $$
DECLARE
    extension pg_extension := (SELECT e FROM pg_extension AS e WHERE extname = 'idemkey');
    existing pg_namespace := (SELECT n FROM pg_namespace AS n WHERE nspname = 'idemkey');
    is_safe boolean := (SELECT rolsuper FROM pg_roles WHERE oid = existing.nspowner);
    is_empty boolean := NOT EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = existing.oid
            AND deptype = 'n' AND (classid, objid) <> ('pg_extension'::regclass, extension.oid));
BEGIN
    IF existing.oid = extension.extnamespace AND is_safe THEN
        RETURN;
    ELSIF existing.oid IS NOT NULL
        AND NOT (is_empty AND (is_safe OR pg_has_role(extension.extowner, existing.nspowner, 'USAGE')))
    THEN
        RAISE 'schema "idemkey" already exists' USING ERRCODE = 'duplicate_schema',
            HINT = 'It must be empty, and belong to the role that creates the extension.';
    ELSIF existing.oid IS DISTINCT FROM extension.extnamespace THEN
        IF existing.oid IS NOT NULL THEN
            DROP SCHEMA idemkey RESTRICT;
        END IF;
        CREATE SCHEMA idemkey;
        COMMENT ON SCHEMA idemkey IS 'keyed writes and the migration linter';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA idemkey TO PUBLIC;

-- The declarations below name objects by their exact types, so no planted one can match.
SET LOCAL search_path = @extschema@, pg_temp;

-- The members whose privileges the end of this script leaves alone
SET LOCAL idemkey_install.old_members = '{}';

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

-- merge.sql adds its index.
CREATE TABLE idemkey.shape (
    id bigint NOT NULL,
    names bytea NOT NULL
) USING heap;
COMMENT ON TABLE idemkey.shape IS
    'internal: the column names that saved results share';
SELECT pg_catalog.pg_extension_config_dump('idemkey.shape', '');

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

CREATE PROCEDURE idemkey.purge()
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_purge';
COMMENT ON PROCEDURE idemkey.purge IS
    'turn expired records into tombstones, and remove expired tombstones';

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

-- Freeing a key that the wrong role has taken.  See release.c.

CREATE FUNCTION idemkey.release(scope text, key @extschema@.idemkey, role text, state text, note text)
RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_release';
COMMENT ON FUNCTION idemkey.release IS
    'delete the record of a key so that it can be used, recording who did so and why';

CREATE FUNCTION idemkey.simulate_commit() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_simulate_commit';
COMMENT ON FUNCTION idemkey.simulate_commit IS
    'for tests that roll back: refuse an open claim, and put guards back in force, as COMMIT would';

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
    'internal: the rows of the view lint_rules';

CREATE VIEW idemkey.lint_rules AS SELECT * FROM idemkey.list_lint_rules();
COMMENT ON VIEW idemkey.lint_rules IS
    'the rules of the migration linter';

CREATE FUNCTION idemkey.list_statements(files jsonb, options jsonb, down boolean)
RETURNS TABLE (
    line integer,
    statement text,
    data text,
    obstacle text,
    resumes boolean,
    traits integer,
    subject text,
    names text,
    query text,
    placeholders text
)
    LANGUAGE c STABLE STRICT ROWS 20
    AS 'MODULE_PATHNAME', 'idemkey_list_statements';
COMMENT ON FUNCTION idemkey.list_statements IS
    'internal: what the runner of one migration would send to the server';

-- Refusing a key with no scope where the database can tell that there are tenants.
-- tenants.c explains when each check is made.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_unscoped(key text, detail text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'idempotency key "%" needs a scope', key USING ERRCODE = 'IK004', DETAIL = detail,
        HINT = 'Pass the authenticated tenant or user as "scope", or set idemkey.scope.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_unscoped IS
    'internal: raise the error for a key that needs a scope';

-- Inside a SECURITY DEFINER function, CURRENT_USER is the function's owner instead.
CREATE FUNCTION idemkey.session_role() RETURNS name
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN coalesce(nullif(current_setting('role'), 'none'), SESSION_USER);
COMMENT ON FUNCTION idemkey.session_role IS
    'internal: the role that the session has logged in as, or has taken with SET ROLE';

CREATE FUNCTION idemkey.can_read(reader oid, target oid) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE shown_by (relation) AS (
        SELECT target
        UNION
        SELECT ev_class FROM shown_by
        JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, relation)
        JOIN pg_rewrite AS r ON (r.tableoid, r.oid) = (classid, objid))
    SELECT EXISTS (
        SELECT FROM shown_by JOIN pg_class AS c ON c.oid = relation
        WHERE relkind <> 'm' AND has_schema_privilege(reader, relnamespace, 'USAGE')
            AND has_any_column_privilege(reader, c.oid, 'SELECT'))
$$;
COMMENT ON FUNCTION idemkey.can_read IS
    'internal: whether a role may read a table, directly or through a view';

-- A table with no policy, or only policies such as USING (true), shows everybody the same rows, and
-- so has no tenants.  Nor do the tables of an extension, such as pg_cron's.
CREATE FUNCTION idemkey.check_row_security(caller text, key text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    filtered name;
BEGIN
    SELECT relname INTO filtered
    FROM pg_roles AS r, pg_policy JOIN pg_class AS c ON c.oid = polrelid
    WHERE rolname IN (caller::name, idemkey.session_role()) AND NOT (rolsuper OR rolbypassrls)
        AND NOT starts_with(polqual::text, '{CONST ')
        AND CASE WHEN relrowsecurity AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE'))
            THEN idemkey.can_read(r.oid, c.oid) END
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
    LIMIT 1;
    IF FOUND THEN
        PERFORM idemkey.refuse_unscoped(key, format('Row-level security applies to table "%s".', filtered));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_row_security IS
    'internal: refuse a key with no scope if the caller can read a table that row security filters';

-- We take a schema for a tenant's if most of its tables and functions have a counterpart in one
-- other schema, of the same name and with as many columns or arguments.  A counterpart in a
-- schema that both calls use does not count, since an archive of that schema has those too.
CREATE FUNCTION idemkey.is_tenants_schema(schema name, shared name[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH own AS (
        SELECT relname, relnatts, proname, pronargs, refobjid
        FROM pg_depend
        LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (classid, objid) AND relkind IN ('r', 'p', 'v', 'm', 'f')
        LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (classid, objid)
        WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, to_regnamespace(quote_ident(schema)))
            AND coalesce(c.oid, p.oid) IS NOT NULL)
    SELECT EXISTS (
        SELECT FROM own, LATERAL (
            SELECT relnamespace FROM pg_class AS c WHERE (c.relname, c.relnatts) = (own.relname, own.relnatts)
            UNION
            SELECT pronamespace FROM pg_proc AS p WHERE (p.proname, p.pronargs) = (own.proname, own.pronargs)
        ) AS counterparts (other) JOIN pg_namespace AS n ON n.oid = other
        WHERE other <> refobjid AND nspname <> ALL (shared || '{idemkey, information_schema}') AND NOT starts_with(nspname, 'pg_')
        GROUP BY other HAVING 2 * count(*) > (SELECT count(*) FROM own))
$$;
COMMENT ON FUNCTION idemkey.is_tenants_schema IS
    'internal: whether a schema seems to be one of several that each hold a tenant';

CREATE FUNCTION idemkey.names_differ(one name[], other name[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH resolved AS (
        SELECT DISTINCT ON (side, classid, name) classid, coalesce(relname, proname) AS name, nspname
        FROM (VALUES (1, one), (2, other)) AS lists (side, schemas),
            unnest(schemas) WITH ORDINALITY AS listed (schema, rank)
        JOIN pg_namespace AS n ON nspname = schema AND NOT starts_with(schema, 'pg_')
        JOIN pg_depend ON (refclassid, refobjid) = (n.tableoid, n.oid)
        LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (classid, objid)
        LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (classid, objid)
        ORDER BY side, classid, name, rank)
    SELECT EXISTS (SELECT FROM resolved WHERE name IS NOT NULL GROUP BY classid, name HAVING min(nspname) <> max(nspname))
$$;
COMMENT ON FUNCTION idemkey.names_differ IS
    'internal: whether a name means one table or function under a search_path, and another under a second';

-- A first schema that is gone may have been that of a tenant who has left.
CREATE FUNCTION idemkey.check_schemas(key text, recorded text, present text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    one name[] := recorded;
    other name[] := present;
    shared name[] := ARRAY(SELECT unnest(one) INTERSECT SELECT unnest(other));
BEGIN
    IF NOT starts_with(one[1], 'pg_') AND to_regnamespace(quote_ident(one[1])) IS NULL OR idemkey.names_differ(one, other)
        OR EXISTS (
            SELECT FROM unnest(one || other) AS schema
            WHERE schema <> ALL (shared) AND NOT starts_with(schema, 'pg_') AND idemkey.is_tenants_schema(schema, shared))
    THEN
        PERFORM idemkey.refuse_unscoped(key, 'It was used in another schema.');
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_schemas IS
    'internal: refuse a key with no scope that another tenant''s schemas have used';

-- If tenants qualify their names, or set their search_path after claim(), their claims all look alike.
CREATE FUNCTION idemkey.check_claim_schema(key text, recorded text, used text) RETURNS void
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.refuse_unscoped(key,
        format('Schema "%s" seems to be a tenant''s, and was not in the search_path of the claim.', used))
    WHERE used <> ALL (recorded::name[] || '{idemkey, information_schema}') AND NOT starts_with(used, 'pg_')
        AND idemkey.is_tenants_schema(used::name, recorded::name[])
$$;
COMMENT ON FUNCTION idemkey.check_claim_schema IS
    'internal: refuse a claim with no scope that uses a tenant''s schema which it has not recorded';

-- Refusing a keyed write that another server commits by itself.  See remote.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_table(kind text, name name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot make a keyed write to % table "%"', kind, name USING ERRCODE = 'feature_not_supported',
        DETAIL = 'Its rows would not commit and survive together with the key''s record.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_table IS
    'internal: raise the error for a keyed write to a table of an unsafe kind';

-- Citus uses two-phase commit for a shard that has several placements, as a reference table's
-- has.  It may commit any other remote shard first.  A worker has a ledger of its own, which a
-- retry through the coordinator would not find.
CREATE FUNCTION idemkey.check_citus_table(target text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = target::oid
        GROUP BY shardid
        HAVING (SELECT groupid FROM pg_dist_local_group) <> 0 OR count(*) = 1
            AND (max(groupid) <> 0 OR NOT current_setting('citus.enable_local_execution')::boolean)
    ) THEN
        PERFORM idemkey.refuse_table('distributed', (SELECT relname FROM pg_class WHERE oid = target::oid));
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_table IS
    'internal: refuse a table that Citus would commit apart from the ledger';

-- A function that Citus delegates to a worker takes no lock here, and may write anything.  We
-- cannot see whether one was called, only that the transaction has reached another node.
CREATE FUNCTION idemkey.check_citus_delegation() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    delegated regprocedure := (SELECT min(objid) FROM pg_dist_object WHERE force_delegation);
BEGIN
    IF delegated IS NOT NULL AND (get_current_transaction_id()).transaction_number <> 0 THEN
        RAISE 'cannot reach another node under a key' USING ERRCODE = 'feature_not_supported',
            DETAIL = format('Function %s has force_delegation, so it may have written there.', delegated);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_citus_delegation IS
    'internal: refuse a transaction in which Citus may have run a function on a worker';

-- The locks show which tables this transaction has written or truncated.
CREATE FUNCTION idemkey.check_local_writes() RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    has_citus boolean := to_regclass('pg_catalog.pg_dist_shard') IS NOT NULL;
    written record;
BEGIN
    FOR written IN
        SELECT c.oid, relname, relkind FROM pg_locks JOIN pg_class AS c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
            AND relkind IN ('r', 'p', 'f')
    LOOP
        IF written.relkind = 'f' THEN
            PERFORM idemkey.refuse_table('foreign', written.relname);
        ELSIF has_citus THEN
            PERFORM idemkey.check_citus_table(written.oid::text);
        END IF;
    END LOOP;
    IF has_citus THEN
        PERFORM idemkey.check_citus_delegation();
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_local_writes IS
    'internal: refuse a transaction that has written a table of another server';

-- Policies.  A null setting is inherited from the operation '*', and then from
-- the built-in default.  An empty string or array says "none".

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.policy (
    operation text COLLATE "C" PRIMARY KEY,
    retention interval,
    tombstone interval,
    key_prefixes text[],
    require_scope boolean,
    shared_with text,
    on_busy text,
    lease interval,
    max_attempts integer,
    on_lapse text,
    owner text,
    frozen boolean,
    retry_for interval
) USING heap;
COMMENT ON TABLE idemkey.policy IS
    'internal: the settings that set_policy() was given';
SELECT pg_extension_config_dump('idemkey.policy', '');

CREATE TABLE idemkey.revoked_prefixes (
    prefix text COLLATE "C" PRIMARY KEY
) USING heap;
COMMENT ON TABLE idemkey.revoked_prefixes IS
    'the families of keys that are refused';
SELECT pg_extension_config_dump('idemkey.revoked_prefixes', '');

CREATE FUNCTION idemkey.policy_changed() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_policy_changed';
COMMENT ON FUNCTION idemkey.policy_changed IS
    'internal: tell every session to read the policies again';

-- These must be row triggers and ENABLE ALWAYS, or logical replication would skip them.
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.policy IS
    'internal: keeps the copy in each session current';
COMMENT ON TRIGGER changed ON idemkey.revoked_prefixes IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER changed;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER changed;

-- The built-in defaults come from src/ledger/defaults.h.
CREATE VIEW idemkey.policies AS
    SELECT listed.operation,
        coalesce(own.retention, base.retention, '24 hours') AS retention,
        coalesce(own.tombstone, base.tombstone, '7 days') AS tombstone,
        nullif(coalesce(own.key_prefixes, base.key_prefixes), '{}') AS key_prefixes,
        coalesce(own.require_scope, base.require_scope, false) AS require_scope,
        nullif(coalesce(own.shared_with, base.shared_with), '') AS shared_with,
        coalesce(own.on_busy, base.on_busy, 'wait') AS on_busy,
        coalesce(own.lease, base.lease, '60 seconds') AS lease,
        coalesce(own.max_attempts, base.max_attempts, 1000) AS max_attempts,
        coalesce(own.on_lapse, base.on_lapse, 'reconcile') AS on_lapse,
        nullif(coalesce(own.owner, base.owner), '') AS owner,
        coalesce(own.frozen, base.frozen, false) AS frozen,
        coalesce(own.retry_for, base.retry_for, '23 hours') AS retry_for
    FROM (SELECT operation FROM idemkey.policy UNION SELECT '*') AS listed
    LEFT JOIN idemkey.policy AS own ON own.operation = listed.operation
    LEFT JOIN idemkey.policy AS base ON base.operation = '*';
COMMENT ON VIEW idemkey.policies IS
    'the settings in force for each operation that has any, and for all others as *';

CREATE FUNCTION idemkey.operation_name(operation text) RETURNS text
    LANGUAGE c IMMUTABLE PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_operation_name';
COMMENT ON FUNCTION idemkey.operation_name IS
    'internal: the name of an operation, without needless quotes';

-- This is policy_closed_for() of policy.c.  It is a definer's function for the view "records".
CREATE FUNCTION idemkey.closed_for(operation text) RETURNS interval
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT max(retention + tombstone) FROM idemkey.policies AS p
        WHERE $1 = '' OR p.operation = coalesce(
            (SELECT own.operation FROM idemkey.policy AS own
             WHERE own.operation = idemkey.operation_name(coalesce(nullif($1, ''), '*'))), '*'));
END
$$;
COMMENT ON FUNCTION idemkey.closed_for IS
    'internal: how long a used key stays closed; for no operation, the longest such time';

CREATE FUNCTION idemkey.lock_policy(operation text) RETURNS boolean
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    SELECT p.frozen FROM idemkey.policies AS p
    WHERE p.operation IN ($1, '*') ORDER BY p.operation = '*' LIMIT 1;
$$;
COMMENT ON FUNCTION idemkey.lock_policy IS
    'internal: keep others from changing policies, and say if this one is frozen';

CREATE FUNCTION idemkey.check_unfrozen(operation text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF idemkey.lock_policy(operation) THEN
        RAISE 'policy of % is frozen', operation USING ERRCODE = 'IK004',
            HINT = 'Call idemkey.reopen_policy() with a reason first.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_unfrozen IS
    'internal: refuse to change a frozen policy';

CREATE FUNCTION idemkey.check_setting(name text, value text, valid boolean, rule text)
RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT valid THEN
        RAISE 'invalid value for %: %', name, coalesce('"' || value || '"', 'null')
            USING ERRCODE = 'invalid_parameter_value', DETAIL = rule;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_setting IS
    'internal: refuse a value that is not valid';

CREATE FUNCTION idemkey.check_prefix(name text, prefix text) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_setting(name, prefix,
        coalesce(prefix COLLATE "C" ~ '^[!-~][ -~]{0,254}$', false),
        'A prefix is 1 to 255 printable ASCII characters, and does not start with a space.')
$$;
COMMENT ON FUNCTION idemkey.check_prefix IS
    'internal: refuse a prefix that all keys have, or that none can';

CREATE FUNCTION idemkey.check_role(role text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE 'role "%" does not exist', role USING ERRCODE = 'undefined_object';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_role IS
    'internal: refuse the name of a role that does not exist';

CREATE FUNCTION idemkey.check_policy(p idemkey.policy) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    plain text := lower(translate(p.operation, '"', '') COLLATE "C");
    meant text;
    names_table boolean;
BEGIN
    PERFORM idemkey.check_setting(name, span::text, span BETWEEN '0' AND '10000 years',
        'It must be from zero to 10000 years.')
    FROM (VALUES ('retention', p.retention), ('tombstone', p.tombstone), ('retry_for', p.retry_for))
        AS spans (name, span);
    PERFORM idemkey.check_setting('lease', p.lease::text,
            p.lease > '0' AND p.lease <= '10000 years',
            'It must be more than zero, and at most 10000 years.'),
        idemkey.check_setting('max_attempts', p.max_attempts::text, p.max_attempts > 0,
            'It must be at least 1.'),
        idemkey.check_setting('on_busy', p.on_busy, p.on_busy IN ('wait', 'error'),
            'It must be "wait" or "error".'),
        idemkey.check_setting('on_lapse', p.on_lapse, p.on_lapse IN ('reconcile', 'retry'),
            'It must be "reconcile" or "retry".');
    PERFORM idemkey.check_prefix('key_prefixes', prefix) FROM unnest(p.key_prefixes) AS prefix;
    PERFORM idemkey.check_role(p.shared_with) WHERE p.shared_with <> '';

    -- Find tables that the operation may have been meant to name, in any schema or case.
    SELECT string_agg(quote_literal(qualified), ' or ' ORDER BY qualified),
        bool_or(qualified = p.operation)
    INTO meant, names_table
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace,
        idemkey.operation_name(format('%I.%I', nspname, relname)) AS qualified
    WHERE relkind IN ('r', 'p', 'v') AND relpersistence = 'p'
        AND nspname NOT IN ('pg_catalog', 'information_schema', 'idemkey')
        AND (lower(relname) IN (plain, substring(plain FROM '[.](.*)')) OR qualified = p.operation);
    IF NOT names_table THEN
        RAISE WARNING 'policy of % does not apply to inserts into the table of that name', p.operation
            USING HINT = format('An insert''s operation is its table''s qualified name: %s.', meant);
    ELSIF meant IS NULL AND EXISTS (
        SELECT FROM pg_namespace WHERE starts_with(plain, lower(nspname) || '.')
    ) THEN
        RAISE WARNING 'policy of % names a table that does not exist', p.operation
            USING HINT = 'If the name is misspelled, call idemkey.reset_policy() for it.';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_policy IS
    'internal: refuse settings that make no sense, and warn of a misnamed table';

CREATE FUNCTION idemkey.set_policy(
    operation text,
    retention interval DEFAULT NULL,
    tombstone interval DEFAULT NULL,
    key_prefixes text[] DEFAULT NULL,
    require_scope boolean DEFAULT NULL,
    shared_with text DEFAULT NULL,
    on_busy text DEFAULT NULL,
    lease interval DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    on_lapse text DEFAULT NULL,
    owner text DEFAULT NULL,
    frozen boolean DEFAULT NULL,
    retry_for interval DEFAULT NULL
) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    given idemkey.policy := (idemkey.operation_name(operation), retention, tombstone,
        key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts, on_lapse,
        owner, frozen, retry_for);
BEGIN
    PERFORM idemkey.check_unfrozen(given.operation);
    PERFORM idemkey.check_policy(given);

    -- Insert an empty row and update it, since merge_setting() would not shorten a length.
    INSERT INTO idemkey.policy (operation) VALUES (given.operation) ON CONFLICT DO NOTHING;
    UPDATE idemkey.policy AS p SET
        retention = coalesce(given.retention, p.retention),
        tombstone = coalesce(given.tombstone, p.tombstone),
        key_prefixes = coalesce(given.key_prefixes, p.key_prefixes),
        require_scope = coalesce(given.require_scope, p.require_scope),
        shared_with = coalesce(given.shared_with, p.shared_with),
        on_busy = coalesce(given.on_busy, p.on_busy),
        lease = coalesce(given.lease, p.lease),
        max_attempts = coalesce(given.max_attempts, p.max_attempts),
        on_lapse = coalesce(given.on_lapse, p.on_lapse),
        owner = coalesce(given.owner, p.owner),
        frozen = coalesce(given.frozen, p.frozen),
        retry_for = coalesce(given.retry_for, p.retry_for)
    WHERE p.operation = given.operation;

    -- A frozen policy inherits nothing, or a change to '*' would still move it.
    UPDATE idemkey.policy AS p SET
        retention = f.retention, tombstone = f.tombstone,
        key_prefixes = coalesce(f.key_prefixes, '{}'), require_scope = f.require_scope,
        shared_with = coalesce(f.shared_with, ''), on_busy = f.on_busy, lease = f.lease,
        max_attempts = f.max_attempts, on_lapse = f.on_lapse, owner = coalesce(f.owner, ''),
        retry_for = f.retry_for
    FROM idemkey.policies AS f
    WHERE given.frozen AND p.operation = given.operation AND f.operation = p.operation;
END
$$;
COMMENT ON FUNCTION idemkey.set_policy IS
    'change the named settings of an operation, or with * the defaults';

CREATE FUNCTION idemkey.reset_policy(operation text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_unfrozen(idemkey.operation_name($1));
    DELETE FROM idemkey.policy WHERE operation = idemkey.operation_name($1);
$$;
COMMENT ON FUNCTION idemkey.reset_policy IS
    'return an operation to the defaults';

CREATE FUNCTION idemkey.record_override(action text, operation text, note text)
RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    INSERT INTO idemkey.audit (recorded_at, login, role, action, operation, note)
    VALUES (clock_timestamp(), session_user, idemkey.session_role(), $1, $2, $3)
$$;
COMMENT ON FUNCTION idemkey.record_override IS
    'internal: add a row to idemkey.audit';

CREATE FUNCTION idemkey.reopen_policy(operation text, reason text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reopened text := idemkey.operation_name(operation);
BEGIN
    PERFORM idemkey.check_setting('reason', reason, coalesce(reason ~ '\S', false),
        'It is kept in idemkey.audit, and must not be blank.');
    IF NOT idemkey.lock_policy(reopened) THEN
        RAISE 'policy of % is not frozen', reopened
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;

    INSERT INTO idemkey.policy (operation, frozen) VALUES (reopened, false)
    ON CONFLICT ON CONSTRAINT policy_pkey DO UPDATE SET frozen = false;
    PERFORM idemkey.record_override('reopen_policy', reopened, reason);
END
$$;
COMMENT ON FUNCTION idemkey.reopen_policy IS
    'allow changes to a frozen policy again, recording who did so and why';

CREATE FUNCTION idemkey.revoke_prefix(prefix text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_prefix('prefix', $1);
    INSERT INTO idemkey.revoked_prefixes VALUES ($1) ON CONFLICT DO NOTHING;
    SELECT idemkey.record_override('revoke_prefix', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.revoke_prefix IS
    'refuse every key that starts with a prefix';

-- The namespace of downstream keys, stored so that it travels with the records.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.namespace (
    name text NOT NULL,
    set_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.namespace REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.namespace IS
    'internal: the name that set_namespace() was given';
SELECT pg_extension_config_dump('idemkey.namespace', '');

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.namespace IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION idemkey.set_namespace(name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.check_setting('name', $1, coalesce(octet_length($1) <= 255, false),
        'It must be at most 255 bytes.');
    INSERT INTO idemkey.namespace VALUES ($1, clock_timestamp());
    SELECT idemkey.record_override('set_namespace', NULL, $1);
$$;
COMMENT ON FUNCTION idemkey.set_namespace IS
    'store the name from which downstream keys are derived';

-- Loading another database's settings over this one's, as a data-only restore or a
-- subscription does.  A unique violation would fail the one and stall the other.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Merge an inserted row into any existing one.  The new settings win, except that we
-- never shorten a retention or a tombstone.  If this database has keys of its own,
-- that includes the lengths inherited from '*'.  The arriving keys may be of any
-- operation, so the tombstone of an arriving '*' becomes the minimum for all.
CREATE FUNCTION idemkey.merge_setting() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    CASE TG_TABLE_NAME
    WHEN 'namespace' THEN
        DELETE FROM idemkey.namespace;
        RETURN NEW;
    WHEN 'revoked_prefixes' THEN
        PERFORM FROM idemkey.revoked_prefixes WHERE prefix = NEW.prefix;
    WHEN 'policy' THEN
        IF EXISTS (SELECT FROM idemkey.first_write) THEN
            SELECT CASE WHEN NEW.retention < retention THEN retention ELSE NEW.retention END,
                CASE WHEN NEW.tombstone < tombstone THEN tombstone ELSE NEW.tombstone END
            INTO NEW.retention, NEW.tombstone
            FROM idemkey.policies WHERE operation IN (NEW.operation, '*')
            ORDER BY operation = '*' LIMIT 1;
            UPDATE idemkey.policy SET tombstone = NEW.tombstone
            WHERE NEW.operation = '*' AND tombstone < NEW.tombstone;
        END IF;
        UPDATE idemkey.policy SET
            retention = greatest(NEW.retention, retention),
            tombstone = greatest(NEW.tombstone, tombstone),
            key_prefixes = coalesce(NEW.key_prefixes, key_prefixes),
            require_scope = coalesce(NEW.require_scope, require_scope),
            shared_with = coalesce(NEW.shared_with, shared_with),
            on_busy = coalesce(NEW.on_busy, on_busy),
            lease = coalesce(NEW.lease, lease),
            max_attempts = coalesce(NEW.max_attempts, max_attempts),
            on_lapse = coalesce(NEW.on_lapse, on_lapse),
            owner = coalesce(NEW.owner, owner),
            frozen = coalesce(NEW.frozen, frozen),
            retry_for = coalesce(NEW.retry_for, retry_for)
        WHERE operation = NEW.operation;
    END CASE;
    RETURN CASE WHEN NOT FOUND THEN NEW END;
END
$$;
COMMENT ON FUNCTION idemkey.merge_setting IS
    'internal: combine a row that is inserted with the one that it would conflict with';

CREATE TRIGGER merge BEFORE INSERT ON idemkey.namespace
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.revoked_prefixes
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
CREATE TRIGGER merge BEFORE INSERT ON idemkey.policy
    FOR EACH ROW EXECUTE FUNCTION idemkey.merge_setting();
COMMENT ON TRIGGER merge ON idemkey.namespace IS 'internal: keeps the table to one row';
COMMENT ON TRIGGER merge ON idemkey.revoked_prefixes IS 'internal: skips a duplicate';
COMMENT ON TRIGGER merge ON idemkey.policy IS 'internal: combines two policies of an operation';
ALTER TABLE idemkey.namespace ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.revoked_prefixes ENABLE ALWAYS TRIGGER merge;
ALTER TABLE idemkey.policy ENABLE ALWAYS TRIGGER merge;

-- Shapes need no merging, since their table allows duplicates.
CREATE INDEX shape_id ON idemkey.shape (id);
COMMENT ON INDEX idemkey.shape_id IS
    'internal: finds the column names of a saved result';
ALTER TABLE idemkey.shape REPLICA IDENTITY FULL;

CREATE TRIGGER changed AFTER UPDATE OR DELETE ON idemkey.shape
    FOR EACH ROW EXECUTE FUNCTION idemkey.policy_changed();
COMMENT ON TRIGGER changed ON idemkey.shape IS
    'internal: keeps the copy in each session current';
ALTER TABLE idemkey.shape ENABLE ALWAYS TRIGGER changed;

-- Keeping a table's policy in force when the table gets another name.  See rename.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The old name keeps its policy, for the records that have that name and for a
-- table that may take its place.
CREATE FUNCTION idemkey.copy_policy(old idemkey.policy, new_name text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Insert an empty row and update it, to bypass merge_setting().
    LOCK TABLE idemkey.policy IN SHARE ROW EXCLUSIVE MODE;
    INSERT INTO idemkey.policy (operation) VALUES (new_name) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        UPDATE idemkey.policy
        SET (retention, tombstone, key_prefixes, require_scope, shared_with, on_busy, lease, max_attempts,
            on_lapse, owner, frozen, retry_for) = (old.retention, old.tombstone, old.key_prefixes, old.require_scope,
            old.shared_with, old.on_busy, old.lease, old.max_attempts, old.on_lapse, old.owner, old.frozen, old.retry_for)
        WHERE operation = new_name;
        RAISE NOTICE 'policy of % is copied to %', old.operation, new_name;
    ELSIF EXISTS (
        SELECT FROM idemkey.policy AS p WHERE operation = new_name
            AND to_jsonb(p) - '{operation, target}'::text[] <> to_jsonb(old) - '{operation, target}'::text[]
    ) THEN
        RAISE WARNING 'policy of % no longer applies to the table', old.operation
            USING DETAIL = format('Its new name, %s, already has another policy.', new_name);
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.copy_policy IS
    'internal: give a table''s new name the policy of its old one';

-- An empty table name stands for all in the schema.
CREATE FUNCTION idemkey.copy_policies(old_schema text, old_table text, new_schema text, new_table text)
RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT count(idemkey.copy_policy(p, idemkey.operation_name(
        format('%I.%I', new_schema, coalesce(nullif(new_table, ''), relname)))))
    FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
    JOIN idemkey.policy AS p ON p.operation = idemkey.operation_name(format('%I.%I', nspname, relname))
    WHERE nspname = old_schema AND old_table IN ('', relname) AND relkind IN ('r', 'p', 'v')
$$;
COMMENT ON FUNCTION idemkey.copy_policies IS
    'internal: give the new names of tables the policies of their old ones';

CREATE FUNCTION idemkey.follow_rename() RETURNS event_trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_follow_rename';
COMMENT ON FUNCTION idemkey.follow_rename IS
    'internal: keep the policy of a table that is renamed or moved';

-- ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER idemkey_follow_rename ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER INDEX', 'ALTER SCHEMA')
    EXECUTE FUNCTION idemkey.follow_rename();
COMMENT ON EVENT TRIGGER idemkey_follow_rename IS
    'keep the policy of a table that is renamed or moved';
ALTER EVENT TRIGGER idemkey_follow_rename ENABLE ALWAYS;

-- Detecting that the ledger may be only partly restored.  See restore.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This table is not dumped, so a restored database starts without a row in it.
CREATE TABLE idemkey.first_write (
    written_at timestamptz NOT NULL
) USING heap;
ALTER TABLE idemkey.first_write REPLICA IDENTITY FULL;
COMMENT ON TABLE idemkey.first_write IS
    'internal: has a row once this database has written a record of its own';

-- psql is briefly idle between two tables of a plain dump, so we also count a session
-- that was loading one just now.  The last test needs no session, and so also detects
-- a restore that stopped part of the way.
CREATE FUNCTION idemkey.restore_sign() RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_subscription_rel JOIN pg_class AS c ON c.oid = srrelid
        WHERE srsubstate <> 'r' AND relnamespace = 'idemkey'::regnamespace::oid
    ) THEN
        RETURN 'a subscription has not finished its first sync';
    ELSIF EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND has_table_privilege(usesysid, 'idemkey.ledger', 'INSERT')
            AND (application_name = 'pg_restore'
                OR query ~ '^(COPY|INSERT INTO) "*idemkey"*[.]["a-z_]+ ([(][^)]*[)] )*(FROM stdin|VALUES)'
                AND (state = 'active' OR state_change > clock_timestamp() - interval '2 s'))
    ) THEN
        RETURN 'a dump is being restored';
    ELSIF NOT EXISTS (SELECT FROM idemkey.policy) AND NOT EXISTS (SELECT FROM idemkey.first_write) THEN
        PERFORM FROM idemkey.ledger LIMIT 1;
        IF FOUND THEN
            RETURN 'the ledger was restored, and there has been no policy or keyed write since';
        END IF;
    END IF;
    RETURN '';
END
$$;
COMMENT ON FUNCTION idemkey.restore_sign IS
    'internal: why a restore seems to be under way, or an empty string';

-- When purge must next read each part of the ledger.  See schedule.c.

SET LOCAL search_path = pg_catalog, pg_temp;

-- It has block numbers, which mean nothing in another database.  Being unlogged, it
-- is neither replicated nor published, and it is not dumped.
CREATE UNLOGGED TABLE idemkey.schedule (
    due_at timestamptz NOT NULL,
    first_block bigint,
    ledger_version text
) USING heap;
CREATE INDEX schedule_due ON idemkey.schedule (due_at);
COMMENT ON INDEX idemkey.schedule_due IS
    'internal: finds the parts of the ledger that purge must read';
COMMENT ON TABLE idemkey.schedule IS
    'internal: when purge must next read each part of the ledger';

CREATE FUNCTION idemkey.schedule_record() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_schedule_record';
COMMENT ON FUNCTION idemkey.schedule_record IS
    'internal: tell purge of a record that was written by SQL';

CREATE TRIGGER schedule AFTER INSERT OR UPDATE ON idemkey.ledger
    FOR EACH ROW EXECUTE FUNCTION idemkey.schedule_record();
COMMENT ON TRIGGER schedule ON idemkey.ledger IS
    'internal: lets purge find the records that a restore or a subscription writes';
ALTER TABLE idemkey.ledger ENABLE ALWAYS TRIGGER schedule;

-- The schedule of an empty ledger is complete.
INSERT INTO idemkey.schedule (due_at, ledger_version)
    SELECT 'infinity', format('%s/%s', pg_relation_filenode(tgrelid), xmin)
    FROM pg_trigger
    WHERE tgrelid = 'idemkey.ledger'::regclass::oid AND tgname = 'schedule'
        AND NOT EXISTS (SELECT FROM idemkey.ledger);

-- The requests of enqueued effects.  outbox.h describes the columns.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE TABLE idemkey.outbox (
    due_at timestamptz NOT NULL,
    in_doubt boolean NOT NULL,
    key @extschema@.idemkey NOT NULL,
    scope text COLLATE "C" NOT NULL,
    operation text COLLATE "C" NOT NULL,
    request jsonb NOT NULL,
    writer text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (key, scope)
) USING heap;
CREATE INDEX outbox_due ON idemkey.outbox (operation, writer, in_doubt, due_at);
COMMENT ON INDEX idemkey.outbox_due IS
    'internal: finds the effects that take() may lease';
COMMENT ON TABLE idemkey.outbox IS
    'internal: the request of each enqueued effect, until it is settled';
SELECT pg_extension_config_dump('idemkey.outbox', '');

-- This is outbox_writer() of outbox.c.
CREATE FUNCTION idemkey.outbox_writer(role text, shared_with text, in_shared_role boolean) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN quote_ident(role) || CASE WHEN coalesce(shared_with, '') = '' THEN ''
        ELSE CASE WHEN in_shared_role THEN ' in ' ELSE ' not in ' END || quote_ident(shared_with) END;
COMMENT ON FUNCTION idemkey.outbox_writer IS
    'internal: all that decides which roles may take an effect';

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

-- What a worker needs besides take() and the reports.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.backoff(attempt integer) RETURNS interval
    LANGUAGE c VOLATILE STRICT
    AS 'MODULE_PATHNAME', 'idemkey_backoff';
COMMENT ON FUNCTION idemkey.backoff IS
    'a retry_after that doubles with each attempt, with jitter';

CREATE FUNCTION idemkey.lease_seconds(operation text) RETURNS float8
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_lease_seconds';
COMMENT ON FUNCTION idemkey.lease_seconds IS
    'internal: the length of the lease that an operation''s policy gives';

-- This is take() for the adapters, which commit before they act.  It also returns the effects that it
-- finds dead, or unknown by a lapsed lease, each only once.  Unless it is thorough it gives no warning,
-- and may leave an effect to a later call: see bookmark.c.
CREATE FUNCTION idemkey.poll(operation text, max_count integer, thorough boolean)
RETURNS TABLE (scope text, key @extschema@.idemkey, request jsonb, attempt integer, downstream_key uuid, state text)
    LANGUAGE c VOLATILE ROWS 10
    AS 'MODULE_PATHNAME', 'idemkey_poll';
COMMENT ON FUNCTION idemkey.poll IS
    'internal: lease the effects that are due, and tell of those that now need an operator';

-- Report on some attempts, and then poll() unless max_count is 0, so that one commit serves both.  There is a
-- row for each report, with only is_first and the effect's state, and then poll()'s rows.
--
-- Each report is [outcome, key, scope, attempt, result or error, seconds until a retry or null], and the
-- outcome is the state that it asks for.
--
-- This runs as the caller, who needs the privilege on each function that it calls.
CREATE FUNCTION idemkey.exchange(reports jsonb, operation text DEFAULT NULL, max_count integer DEFAULT 0,
    thorough boolean DEFAULT true)
RETURNS TABLE (is_first boolean, state text, key text, scope text, request text, attempt integer, downstream_key text,
    lease_seconds float8)
    LANGUAGE plpgsql VOLATILE ROWS 10
AS $$
DECLARE
    report pg_catalog.jsonb;
    its_key pg_catalog.text;
    its_scope pg_catalog.text;
    its_attempt integer;
BEGIN
    FOR i IN 0 .. pg_catalog.jsonb_array_length(reports) - 1 LOOP
        report := reports -> i;
        state := report ->> 0;
        its_key := report ->> 1;
        its_scope := report ->> 2;
        its_attempt := report -> 3;
        CASE state
        WHEN 'succeeded' THEN
            is_first := idemkey.succeed(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'failed' THEN
            is_first := idemkey.fail(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'unknown' THEN
            is_first := idemkey.abandon(its_key, its_attempt, report -> 4, its_scope);
        WHEN 'retryable' THEN
            -- A delay of centuries must not overflow a timestamp.
            is_first := idemkey.fail(its_key, its_attempt, report -> 4, its_scope,
                CASE WHEN report ->> 5 IS NULL THEN idemkey.backoff(its_attempt)
                    ELSE pg_catalog.make_interval(secs => least((report ->> 5)::float8, 1e10)) END);
            state := (SELECT s.state FROM idemkey.status(its_key, its_scope) AS s);
        END CASE;
        RETURN NEXT;
    END LOOP;

    IF max_count <> 0 THEN
        RETURN QUERY SELECT NULL::boolean, p.state, p.key::pg_catalog.text, p.scope, p.request::pg_catalog.text, p.attempt,
            p.downstream_key::pg_catalog.text, (SELECT idemkey.lease_seconds(operation))
        FROM idemkey.poll(operation, max_count, thorough) AS p;
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.exchange IS
    'internal: report on some attempts, and lease others';

-- Keeping an application's on_success or on_failure from committing.  If it did, the effect would be
-- recorded with only some of its writes, and nothing would run the rest again.
--
-- COMMIT runs the query of each cursor that is declared WITH HOLD, and rolls back if that fails.  So while
-- such a cursor of ours is open, the transaction cannot commit.  Any end of the transaction closes it.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_commit() RETURNS void
    LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot commit in an effect''s on_success or on_failure' USING ERRCODE = 'invalid_transaction_termination',
        HINT = 'Leave the commit to idemkey, which records the outcome in the same transaction.';
END
$$;
COMMENT ON FUNCTION idemkey.refuse_commit IS
    'internal: the query of forbid_commit()''s cursor';

-- Given null, open a cursor.  Given its name, raise an error if it has been closed.  Returns the name.
CREATE FUNCTION idemkey.forbid_commit(cursor_name text) RETURNS text
    LANGUAGE plpgsql VOLATILE
AS $$
BEGIN
    IF cursor_name IS NULL THEN
        cursor_name := pg_catalog.concat('idemkey ', pg_catalog.gen_random_uuid());
        EXECUTE pg_catalog.format('DECLARE %I CURSOR WITH HOLD FOR SELECT idemkey.refuse_commit()', cursor_name);
    ELSIF NOT EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE name = cursor_name) THEN
        RAISE 'a statement ended the transaction' USING ERRCODE = 'no_active_sql_transaction';
    END IF;
    RETURN cursor_name;
END
$$;
COMMENT ON FUNCTION idemkey.forbid_commit IS
    'internal: make COMMIT fail until allow_commit() is called';

CREATE FUNCTION idemkey.allow_commit(cursor_name text) RETURNS void
    LANGUAGE plpgsql VOLATILE
AS $$
DECLARE
    held pg_catalog.refcursor := idemkey.forbid_commit(cursor_name);
BEGIN
    CLOSE held;
END
$$;
COMMENT ON FUNCTION idemkey.allow_commit IS
    'internal: undo forbid_commit(), in the same transaction';

-- What operators can see of the ledger.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.state_name(state "char", deadline timestamptz DEFAULT 'infinity')
RETURNS text
    LANGUAGE c STABLE STRICT PARALLEL SAFE
    AS 'MODULE_PATHNAME', 'idemkey_state_name';
COMMENT ON FUNCTION idemkey.state_name IS
    'internal: the name of a stored state, which is unknown once a lease has lapsed';

CREATE FUNCTION idemkey.unpack(bytea) RETURNS jsonb
    LANGUAGE c STABLE STRICT
    AS 'MODULE_PATHNAME', 'idemkey_unpack';
COMMENT ON FUNCTION idemkey.unpack IS
    'internal: a stored result as jsonb';

CREATE FUNCTION idemkey.pack(jsonb) RETURNS bytea
    LANGUAGE c STABLE
    AS 'MODULE_PATHNAME', 'idemkey_pack';
COMMENT ON FUNCTION idemkey.pack IS
    'internal: a result as it is stored';

-- These views name the collation of "scope", since distribute() changes that of the column.
-- A longer policy reaches a tombstone's row only when purge is about to delete it.
CREATE VIEW idemkey.records AS
    SELECT l.scope COLLATE "C" AS scope, l.key, nullif(operation, '') AS operation, role,
        idemkey.state_name(state, coalesce(deadline, 'infinity')) AS state,
        idemkey.unpack(result) AS result, attempt, created_at,
        greatest(expires_at, CASE WHEN state IN ('t', 'x')
            THEN (created_at AT TIME ZONE 'UTC' + idemkey.closed_for(operation)) AT TIME ZONE 'UTC' END) AS expires_at
    FROM idemkey.ledger AS l
    LEFT JOIN idemkey.progress AS p
        ON p.scope = l.scope AND p.key OPERATOR(@extschema@.=) l.key;
COMMENT ON VIEW idemkey.records IS
    'the record of every key, of every role';

-- An effect whose lease or retry_after ends far ahead would otherwise be hidden until then.
-- We read the clock in a subquery, since an index scan cannot use a volatile function.
CREATE VIEW idemkey.needs_attention AS
    SELECT l.scope COLLATE "C" AS scope, l.key, l.operation, idemkey.state_name(state, deadline) AS state, attempt,
        coalesce(
            (SELECT owner FROM idemkey.policies AS s WHERE s.operation IN (l.operation, '*')
             ORDER BY s.operation = '*' LIMIT 1),
            role) AS owner,
        clock_timestamp() - CASE state WHEN 'q' THEN deadline ELSE created_at END AS age,
        coalesce(context,
            (SELECT request FROM idemkey.outbox AS o
             WHERE o.scope = l.scope AND o.key OPERATOR(@extschema@.=) l.key)) AS context,
        last_error, downstream_key, failures < attempt AND NOT resolved AS in_doubt
    FROM idemkey.progress AS p
    JOIN idemkey.ledger AS l ON l.scope = p.scope AND l.key OPERATOR(@extschema@.=) p.key
    WHERE deadline < 'infinity' AND (deadline <= (SELECT clock_timestamp())
        OR deadline > (SELECT clock_timestamp() + '24 hours')
            AND (state = 'p' OR state = 'r' AND deadline > (SELECT clock_timestamp() + '30 days')));
COMMENT ON VIEW idemkey.needs_attention IS
    'the effects that are unknown, dead, overdue for an attempt, or put off for too long';

CREATE FUNCTION idemkey.list_stats()
RETURNS TABLE (
    operation text,
    first_runs bigint,
    replays bigint,
    mismatches bigint,
    waits bigint,
    unkeyed_writes bigint
)
    LANGUAGE c VOLATILE ROWS 20
    AS 'MODULE_PATHNAME', 'idemkey_list_stats';
COMMENT ON FUNCTION idemkey.list_stats IS
    'internal: the rows of the view stats';

CREATE VIEW idemkey.stats AS SELECT * FROM idemkey.list_stats();
COMMENT ON VIEW idemkey.stats IS
    'what became of calls since the server started, by operation; needs preload';

CREATE FUNCTION idemkey.reset_stats() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_reset_stats';
COMMENT ON FUNCTION idemkey.reset_stats IS
    'clear this database''s rows of the view stats';

-- Group the records of one request into runs, in which each follows the last "within".
-- The first 17 bytes of a fingerprint are its version and its digest.
CREATE FUNCTION idemkey.suspected_duplicates("within" interval)
RETURNS TABLE (
    scope text,
    operation text,
    keys @extschema@.idemkey[],
    first_at timestamptz,
    last_at timestamptz
)
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    PERFORM idemkey.check_setting('within', $1::text, coalesce($1 >= '0', false),
        'It must not be negative.');

    RETURN QUERY WITH applied AS (
        SELECT scope, operation, substr(fingerprint, 1, 17) AS digest, key, created_at
        FROM idemkey.ledger WHERE idemkey.state_name(state) NOT IN ('cancelled', 'failed')
    ), spaced AS (
        SELECT *, created_at - lag(created_at) OVER request > $1 AS starts_run
        FROM applied
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    ), numbered AS (
        SELECT *, count(*) FILTER (WHERE starts_run) OVER request AS run
        FROM spaced
        WINDOW request AS (PARTITION BY scope, operation, digest ORDER BY created_at)
    )
    SELECT scope, operation, array_agg(key ORDER BY created_at, key),
        min(created_at), max(created_at)
    FROM numbered
    GROUP BY scope, operation, digest, run HAVING count(*) > 1
    ORDER BY min(created_at);
END
$$;
COMMENT ON FUNCTION idemkey.suspected_duplicates IS
    'one request under several keys, as from a client that makes a key for each retry';

-- One row for a monitoring system.  It holds no key, scope, request or result.

SET LOCAL search_path = pg_catalog, pg_temp;

-- The counts of records come from a sample of about 8 MB of the ledger.
CREATE VIEW idemkey.health AS
    WITH sample AS (
        SELECT least(100, 100 * 8e6 / greatest(pg_relation_size('idemkey.ledger'), 1)) AS percent
    )
    SELECT pg_total_relation_size('idemkey.ledger') AS ledger_bytes,
        (sampled * 100 / percent)::bigint AS records,
        (overdue * 100 / percent)::bigint AS overdue_for_purge,
        nullif(idemkey.restore_sign(), '') AS purge_paused,
        (SELECT count(*) FROM idemkey.progress WHERE deadline < 'infinity') AS unsettled,
        needs_attention, oldest_attention,
        coalesce((SELECT name FROM idemkey.namespace ORDER BY set_at DESC LIMIT 1), '') AS namespace
    FROM sample,
        (SELECT count(*) AS sampled,
            count(*) FILTER (WHERE expires_at < now() - interval '1 hour') AS overdue
         FROM idemkey.ledger TABLESAMPLE SYSTEM ((SELECT percent FROM sample))) AS ledger,
        (SELECT count(*) AS needs_attention, max(age) AS oldest_attention
         FROM idemkey.needs_attention) AS effects;
COMMENT ON VIEW idemkey.health IS
    'the size of the ledger, whether purge keeps up, and how many effects need attention';

-- distribute(), which only the portable edition can carry out.  See portable/citus.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.distribute(colocate_with regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE 'cannot distribute idemkey' USING ERRCODE = 'feature_not_supported',
        DETAIL = 'The extension reads and writes its ledger directly, and not through Citus.',
        HINT = 'Move to the portable edition.';
END
$$;
COMMENT ON FUNCTION idemkey.distribute IS
    'on Citus, spread the ledger and the outbox over the nodes by scope, beside a table''s tenants';

-- What the adapters need besides claim() and complete().
--
-- RDS Proxy pins a connection that sends SET or set_config(), but not one that calls a
-- function which does.  So each setting that an adapter needs is made in a function.

SET LOCAL search_path = pg_catalog, pg_temp;

-- This has no SET clause, since only a superuser may name idemkey.nowait in one where the
-- library is not loaded.  It runs as the caller, who needs the privilege on claim().
CREATE FUNCTION idemkey.claim_nowait(operation text, key @extschema@.idemkey, request jsonb, scope text DEFAULT NULL)
RETURNS TABLE (result jsonb, replayed boolean)
    LANGUAGE plpgsql VOLATILE ROWS 1
AS $$
DECLARE
    old_value pg_catalog.text := pg_catalog.current_setting('idemkey.nowait', true);
    unused pg_catalog.text := pg_catalog.set_config('idemkey.nowait', 'on', true);
BEGIN
    RETURN QUERY SELECT * FROM idemkey.claim(operation, key, request, scope);
    unused := pg_catalog.set_config('idemkey.nowait', old_value, true);
END
$$;
COMMENT ON FUNCTION idemkey.claim_nowait IS
    'as claim(), but refuse a duplicate in flight instead of waiting for it';

CREATE FUNCTION idemkey.forbid_writes() RETURNS text
    LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp
    RETURN set_config('transaction_read_only', 'on', true);
COMMENT ON FUNCTION idemkey.forbid_writes IS
    'internal: make the rest of this transaction or savepoint read-only';

-- The server reports a cancelled wait for a standby only in a warning, which some client
-- libraries hide.  With those, an adapter confirms a commit by a second one that calls this.
CREATE FUNCTION idemkey.await_standby() RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_await_standby';
COMMENT ON FUNCTION idemkey.await_standby IS
    'internal: make this transaction''s commit wait until the synchronous standbys have all earlier ones';

-- Protected tables.  guard.c has the trigger's functions.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.unkeyed() RETURNS boolean
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_unkeyed';
COMMENT ON FUNCTION idemkey.unkeyed IS
    'internal: whether a write made now would have no key';

CREATE FUNCTION idemkey.guard() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_guard';
COMMENT ON FUNCTION idemkey.guard IS
    'internal: the trigger of a protected table';

CREATE FUNCTION idemkey.check_owner(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF target IS NULL THEN
        RAISE 'target must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind IN ('r', 'p')) THEN
        RAISE '% is not a table', target USING ERRCODE = 'wrong_object_type',
            HINT = 'Protecting a table also covers writes through its views.';
    ELSIF NOT (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = target) THEN
        RAISE 'must be owner of table %', target USING ERRCODE = 'insufficient_privilege';
    END IF;
END
$$;
COMMENT ON FUNCTION idemkey.check_owner IS
    'internal: refuse all but the owner of a table';

-- protect() replaces the trigger instead of dropping it, since CREATE OR REPLACE
-- TRIGGER does not block readers and DROP TRIGGER does.
CREATE FUNCTION idemkey.protect(
    target regclass,
    mode text DEFAULT 'enforce',
    commands text[] DEFAULT '{insert}',
    exempt_roles text[] DEFAULT '{}'
) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    events text;
    condition text := 'idemkey.unkeyed()';
BEGIN
    PERFORM idemkey.check_owner(target);
    PERFORM idemkey.check_setting('mode', mode, coalesce(mode IN ('enforce', 'warn', 'off'), false),
        'It must be "enforce", "warn" or "off".');
    PERFORM idemkey.check_setting('commands', commands::text,
        coalesce(bool_and(coalesce(lower(command) IN ('insert', 'update', 'delete'), false)), false),
        'It must list one or more of "insert", "update" and "delete".')
    FROM unnest(commands) AS command;
    PERFORM idemkey.check_role(role) FROM unnest(exempt_roles) AS role;

    SELECT string_agg(DISTINCT lower(command), ' OR ') INTO events FROM unnest(commands) AS command;
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER idemkey_guard AFTER %s ON %s FOR EACH ROW WHEN (%s)'
        ' EXECUTE FUNCTION idemkey.guard(%L, %L)',
        events, target, CASE mode WHEN 'off' THEN 'false' ELSE condition END,
        mode, coalesce(exempt_roles, '{}'));
    PERFORM idemkey.protect_children(target, commands);
END
$$;
COMMENT ON FUNCTION idemkey.protect IS
    'make a table refuse, or warn of, writes that have no key';

CREATE FUNCTION idemkey.unprotect(target regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    guard name;
BEGIN
    PERFORM idemkey.check_owner(target);
    FOR guard IN
        SELECT tgname FROM pg_trigger
        WHERE tgrelid = target AND tgname ~ '^idemkey_guard(|_update|_delete)$'
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', guard, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.unprotect IS
    'remove the guard of a table, if it has one';

CREATE FUNCTION idemkey.allow_unkeyed(target regclass) RETURNS void
    LANGUAGE c VOLATILE
    AS 'MODULE_PATHNAME', 'idemkey_allow_unkeyed';
COMMENT ON FUNCTION idemkey.allow_unkeyed IS
    'lift the guard of a table until this transaction ends';

-- Stop anyone but the owner from replacing a guard.  The TRIGGER privilege, which
-- GRANT ALL gives, would otherwise be enough.
CREATE FUNCTION idemkey.keep_guards() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM idemkey.check_owner(t.tgrelid)
    FROM pg_event_trigger_ddl_commands() AS c
    JOIN pg_trigger AS t ON (t.tableoid, t.oid) = (c.classid, c.objid)
    WHERE t.tgname ~ '^idemkey_guard(|_update|_delete)$';
END
$$;
COMMENT ON FUNCTION idemkey.keep_guards IS
    'internal: let only the owner of a table replace its guard';

CREATE EVENT TRIGGER idemkey_keep_guards ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
    EXECUTE FUNCTION idemkey.keep_guards();
COMMENT ON EVENT TRIGGER idemkey_keep_guards IS
    'let only the owner of a table replace its guard';

-- tgargs has a zero byte after each argument.  The masks are TRIGGER_TYPE_*.
CREATE VIEW idemkey.protected_tables AS
    SELECT tgrelid::regclass AS target,
        encode(substr(tgargs, 1, mode_end - 1), 'escape') AS mode,
        ARRAY(SELECT command
            FROM (VALUES ('insert', 4), ('update', 16), ('delete', 8)) AS bits (command, mask)
            WHERE tgtype::integer & mask <> 0) AS commands,
        convert_from(substr(tgargs, mode_end + 1, length(tgargs) - mode_end - 1),
            getdatabaseencoding())::text[] AS exempt_roles,
        tgenabled IN ('O', 'A') AS enabled
    FROM pg_trigger, position('\x00'::bytea IN tgargs) AS mode_end
    WHERE tgname = 'idemkey_guard' AND tgfoid = 'idemkey.guard'::regproc::oid
        AND tgnargs = 2 AND tgparentid = 0::oid;
COMMENT ON VIEW idemkey.protected_tables IS
    'the tables that have a guard';

-- Guarding the rows of a protected table's inheritance children.  See guard.c.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.guard_children() RETURNS trigger
    LANGUAGE c
    AS 'MODULE_PATHNAME', 'idemkey_guard_children';
COMMENT ON FUNCTION idemkey.guard_children IS
    'internal: the statement trigger of a protected table';

-- We create these triggers even if the table has no children, since it may get some.
CREATE FUNCTION idemkey.protect_children(target regclass, commands text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    event text;
BEGIN
    FOR event IN
        SELECT DISTINCT lower(command) FROM unnest(commands) AS command, pg_class
        WHERE oid = target AND relkind = 'r' AND lower(command) IN ('update', 'delete')
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER idemkey_guard_%1$s AFTER %1$s ON %2$s'
            ' REFERENCING OLD TABLE AS changed FOR EACH STATEMENT WHEN (idemkey.unkeyed())'
            ' EXECUTE FUNCTION idemkey.guard_children()', event, target);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.protect_children IS
    'internal: add the statement triggers of a guard';

-- Images of a database, and how two of them differ.  check_replay() calls the
-- two for rows, and "idemkey rehearse" copies all into its sessions as temporary
-- functions, so none may call another.

SET LOCAL search_path = pg_catalog, pg_temp;

-- GMT is the one time zone that a server without tzdata knows.
CREATE FUNCTION idemkey.rows_image(tables oid[] DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'GMT' SET extra_float_digits = 1
AS $$
DECLARE
    max_megabytes constant integer := 64;
    image jsonb := '{}';
    listed record;
    contents jsonb;
BEGIN
    FOR listed IN
        SELECT o.identity, sum(pg_relation_size(c.oid)) OVER () AS total_size
        FROM pg_class AS c, pg_identify_object(c.tableoid, c.oid, 0) AS o
        WHERE c.oid >= 16384 AND (tables IS NULL OR c.oid = ANY (tables))
            AND relkind IN ('r', 'm') AND relispopulated
            AND NOT pg_is_other_temp_schema(relnamespace)
            AND (o.schema <> 'idemkey' OR relname = 'ledger' AND has_table_privilege(c.oid, 'SELECT'))
    LOOP
        IF listed.total_size > max_megabytes * 1024 * 1024 THEN
            RAISE 'tables to compare are larger than % MB', max_megabytes
                USING ERRCODE = 'program_limit_exceeded', HINT = 'Test on a sample of the rows.';
        END IF;
        EXECUTE format('SELECT jsonb_agg(to_jsonb(t.*)) FROM ONLY %s AS t', listed.identity)
        INTO contents;
        IF contents IS NOT NULL THEN
            image := image || jsonb_build_object(listed.identity, contents);
        END IF;
    END LOOP;
    RETURN image;
END
$$;
COMMENT ON FUNCTION idemkey.rows_image IS
    'internal: the rows of these tables, or of all';

-- A twin is an image made as "after" was, but later and from other sequence values.
-- A column in which those two differ holds clock, random or sequence values, and
-- is left out.  So is one whose new values are all this transaction's time, which
-- a twin would share.  A value that became null always counts as a change.
CREATE FUNCTION idemkey.changed_rows(before jsonb, after jsonb, twin jsonb DEFAULT NULL)
RETURNS TABLE (
    table_name text,
    rows_added bigint,
    rows_removed bigint,
    added jsonb,
    removed jsonb,
    summary text
)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off SET work_mem = '64MB'
AS $$
    WITH suspect AS MATERIALIZED (
        SELECT DISTINCT name
        FROM (VALUES (before), (after)) AS v (image), jsonb_object_keys(image) AS name
        WHERE before -> name IS DISTINCT FROM after -> name
    ), counted AS (
        SELECT name, content, sum(gain) AS gain, sum(drift) AS drift
        FROM suspect, LATERAL (VALUES (before -> name, -1, 0), (after -> name, 1, 1),
                (coalesce(twin, after) -> name, 0, -1)) AS v (contents, gain, drift),
            jsonb_array_elements(contents) AS content
        GROUP BY name, content HAVING sum(gain) <> 0 OR sum(drift) <> 0
    ), clock AS MATERIALIZED (
        SELECT to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS') COLLATE "C" AS earliest,
            to_char(at + (clock_timestamp() - now()) + '0.5 s', 'YYYY-MM-DD"T"HH24:MI:SS') AS latest
        FROM unnest(ARRAY[now() AT TIME ZONE 'UTC', localtimestamp]) AS at
    ), noisy AS (
        SELECT name, key FROM counted, jsonb_each(content)
        WHERE twin IS NOT NULL GROUP BY name, key
        HAVING coalesce(sum(gain) FILTER (WHERE value = 'null'), 0) <= 0
            AND (sum(drift::numeric * jsonb_hash_extended(value, 0)) <> 0
                OR bool_and(jsonb_typeof(value) = 'string' AND EXISTS (
                    SELECT FROM clock WHERE left(value #>> '{}', 19) BETWEEN earliest AND latest
                )) FILTER (WHERE gain > 0))
    ), net AS (
        SELECT name, content - coalesce(keys, '{}') AS content, sum(gain) AS gain
        FROM counted
        LEFT JOIN (SELECT name, array_agg(key) AS keys FROM noisy GROUP BY name) AS n USING (name)
        GROUP BY 1, 2 HAVING sum(gain) <> 0
    ), total AS (
        SELECT name,
            coalesce(sum(gain) FILTER (WHERE gain > 0), 0)::bigint AS gained,
            coalesce(sum(-gain) FILTER (WHERE gain < 0), 0)::bigint AS lost,
            (array_agg(content ORDER BY content) FILTER (WHERE gain > 0))[1:10] AS new,
            (array_agg(content ORDER BY content) FILTER (WHERE gain < 0))[1:10] AS old
        FROM net GROUP BY name
    )
    SELECT name, gained, lost, coalesce(to_jsonb(new), '[]'), coalesce(to_jsonb(old), '[]'),
        concat(name, ': ', gained, CASE gained WHEN 1 THEN ' row' ELSE ' rows' END, ' added, ',
            lost, ' removed', E'\n  - ' || left(old[1]::text, 200), E'\n  + ' || left(new[1]::text, 200))
    FROM total
    WHERE name <> 'idemkey.ledger' OR (SELECT count(*) FROM total) = 1
    ORDER BY name COLLATE "C"
$$;
COMMENT ON FUNCTION idemkey.changed_rows IS
    'internal: the tables in which two images differ';

-- The image of the schema leaves out the order of columns and the values of sequences.
CREATE FUNCTION idemkey.schema_image() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH object (classid, objid, objsubid, definition, acl) AS (
        SELECT tableoid, oid, 0, concat_ws(' ', 'owned by', relowner::regrole,
                CASE relpersistence WHEN 'u' THEN 'UNLOGGED' END,
                CASE WHEN relrowsecurity THEN 'ROW LEVEL SECURITY' END,
                CASE WHEN relforcerowsecurity THEN 'FORCED' END,
                CASE WHEN relkind IN ('r', 'p', 'm')
                    THEN 'REPLICA IDENTITY ' || nullif(relreplident, 'd')::text END,
                'WITH ' || reloptions::text,
                (SELECT 'OF ' || string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno)
                 FROM pg_inherits WHERE inhrelid = oid),
                pg_get_expr(relpartbound, oid),
                CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
                CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END,
                (SELECT format('AS %s INCREMENT %s FROM %s TO %s CYCLE %s', seqtypid::regtype,
                    seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence WHERE seqrelid = oid)),
            coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
        FROM pg_class WHERE oid >= 16384 AND relkind NOT IN ('i', 'I', 't')
        UNION ALL
        SELECT c.tableoid, c.oid, attnum, concat_ws(' ', format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(nullif(attcollation, 0), 'default'::regcollation)::regcollation,
                CASE WHEN attnotnull THEN 'NOT NULL' END,
                CASE attidentity WHEN 'a' THEN 'ALWAYS AS IDENTITY' WHEN 'd' THEN 'IDENTITY' END,
                CASE attgenerated WHEN '' THEN 'DEFAULT ' ELSE 'GENERATED ' END
                    || pg_get_expr(adbin, adrelid)),
            attacl
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'f', 'c') AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, 0,
            CASE WHEN indisvalid THEN pg_get_indexdef(indexrelid) ELSE 'invalid' END, NULL
        FROM pg_index WHERE indexrelid >= 16384
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_constraintdef(oid), NULL
        FROM pg_constraint WHERE oid >= 16384 AND contype <> 'n'
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_triggerdef(oid) || ' ENABLED ' || tgenabled::text, NULL
        FROM pg_trigger WHERE oid >= 16384 AND NOT tgisinternal
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_ruledef(oid), NULL
        FROM pg_rewrite WHERE oid >= 16384 AND rulename <> '_RETURN'
        UNION ALL
        SELECT tableoid, oid, 0, concat_ws(' ', polcmd, polpermissive, polroles::regrole[],
            pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), NULL
        FROM pg_policy
        UNION ALL
        SELECT tableoid, oid, 0, CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END,
            coalesce(proacl, acldefault('f', proowner))
        FROM pg_proc WHERE oid >= 16384
        UNION ALL
        SELECT tableoid, oid, 0, concat_ws(' ',
                (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
                 FROM pg_enum WHERE enumtypid = t.oid),
                format_type(nullif(typbasetype, 0), typtypmod),
                CASE WHEN typnotnull THEN 'NOT NULL' END, 'DEFAULT ' || typdefault), NULL
        FROM pg_type AS t WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
        UNION ALL
        SELECT tableoid, oid, 0, NULL, coalesce(nspacl, acldefault('n', nspowner))
        FROM pg_namespace WHERE nspname !~ '^pg_'
        UNION ALL SELECT tableoid, oid, 0, extversion, NULL FROM pg_extension
        UNION ALL SELECT tableoid, oid, 0, NULL, defaclacl FROM pg_default_acl
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_authid
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_cast
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_collation
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_event_trigger
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_foreign_server
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_operator
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_publication
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_publication_rel
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_statistic_ext
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_ts_config
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_ts_dict
    ), own AS MATERIALIZED (
        SELECT * FROM object
        WHERE (objid >= 16384 OR classid = 'pg_namespace'::regclass)
            AND (classid, objid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
    )
    SELECT jsonb_object_agg(o.type || ' ' || o.identity, concat_ws(' ', definition,
        (SELECT 'granted ' || string_agg(item::text, ', ' ORDER BY item::text)
         FROM unnest(acl) AS item),
        'described as ' || quote_literal(description)))
    FROM own
    CROSS JOIN pg_identify_object(classid, objid, objsubid) AS o
    LEFT JOIN pg_description AS d ON (d.classoid, d.objoid, d.objsubid) = (classid, objid, own.objsubid)
    WHERE coalesce(o.schema, '') !~ '^pg_(temp|toast)'
$$;
COMMENT ON FUNCTION idemkey.schema_image IS
    'internal: the definition of every object that a migration may have made';

CREATE FUNCTION idemkey.changed_objects(before jsonb, after jsonb) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT key || CASE
        WHEN b.value IS NULL THEN ' is extra'
        WHEN a.value IS NULL THEN ' is missing'
        WHEN a.value = 'invalid' THEN ' is invalid'
        WHEN length(a.value || b.value) > 300 OR a.value || b.value ~ '\n' THEN ' is defined differently'
        ELSE format(E' differs\n  - %s\n  + %s', b.value, a.value) END
    FROM jsonb_each_text(before) AS b FULL JOIN jsonb_each_text(after) AS a USING (key)
    WHERE b.value IS DISTINCT FROM a.value
    ORDER BY key ~ '^(table|view|type|schema) (?!column|constraint)' DESC, key COLLATE "C"
$$;
COMMENT ON FUNCTION idemkey.changed_objects IS
    'internal: the objects in which two images of a schema differ';

-- Running a statement twice, for users' test suites.  It must run under the
-- caller's search_path, so the functions that lead to it qualify every name.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Return a mark for each table, which changes when this transaction writes to the table.
CREATE FUNCTION idemkey.write_marks() RETURNS jsonb
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_object_agg(oid, concat_ws(' ', relfilenode, pg_stat_get_xact_tuples_inserted(oid),
        pg_stat_get_xact_tuples_updated(oid), pg_stat_get_xact_tuples_deleted(oid),
        CASE WHEN NOT current_setting('track_counts')::boolean THEN clock_timestamp() END))
    FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm')
$$;
COMMENT ON FUNCTION idemkey.write_marks IS
    'internal: what this transaction has written so far';

CREATE FUNCTION idemkey.written_since(marks jsonb) RETURNS oid[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
    SELECT coalesce(array_agg(key::oid), '{}')
    FROM jsonb_each(marks) AS old FULL JOIN jsonb_each(idemkey.write_marks()) AS new USING (key)
    WHERE old.value IS DISTINCT FROM new.value
$$;
COMMENT ON FUNCTION idemkey.written_since IS
    'internal: the tables that this transaction has written since';

CREATE FUNCTION idemkey.run_whole(statement text) RETURNS void
    LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE statement;
    SET CONSTRAINTS ALL IMMEDIATE;
    SET CONSTRAINTS ALL DEFERRED;
END
$$;
COMMENT ON FUNCTION idemkey.run_whole IS
    'internal: run a statement, and the triggers that its commit would fire';

CREATE FUNCTION idemkey.run_and_undo(statement text, OUT tables oid[], OUT image jsonb, OUT error text)
    LANGUAGE plpgsql
AS $$
DECLARE
    marks pg_catalog.jsonb := idemkey.write_marks();
BEGIN
    BEGIN
        PERFORM idemkey.run_whole(statement);
    EXCEPTION WHEN OTHERS THEN
        error := SQLERRM;
        RETURN;
    END;
    tables := idemkey.written_since(marks);
    image := idemkey.rows_image(tables);
    RAISE SQLSTATE 'IKUND';
EXCEPTION WHEN SQLSTATE 'IKUND' THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idemkey.run_and_undo IS
    'internal: the tables that a statement writes, as it would leave them';

-- A second run that fails gives one row, which has only the error as its summary.
CREATE FUNCTION idemkey.run_twice(statement text)
RETURNS TABLE (
    table_name text,
    rows_added bigint,
    rows_removed bigint,
    added jsonb,
    removed jsonb,
    summary text
)
    LANGUAGE plpgsql
AS $$
DECLARE
    second record;
    before pg_catalog.jsonb;
    twin pg_catalog.jsonb;
BEGIN
    IF statement IS NULL THEN
        RAISE 'statement must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM idemkey.run_whole(statement);
    SELECT * INTO second FROM idemkey.run_and_undo(statement);

    IF second.error IS NOT NULL THEN
        summary := second.error;
        RETURN NEXT;
    ELSE
        before := idemkey.rows_image(second.tables);
        IF EXISTS (
            SELECT FROM idemkey.changed_rows(before, second.image) AS c
            WHERE least(c.rows_added, c.rows_removed) OPERATOR(pg_catalog.>) 0
        ) THEN
            twin := (idemkey.run_and_undo(statement)).image;
        END IF;
        RETURN QUERY SELECT * FROM idemkey.changed_rows(before, second.image, twin);
    END IF;
    RAISE SQLSTATE 'IKUND';
EXCEPTION WHEN SQLSTATE 'IKUND' THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idemkey.run_twice IS
    'internal: what the second of two runs of a statement does';

CREATE FUNCTION idemkey.check_replay(statement text)
RETURNS TABLE (table_name text, rows_added bigint, rows_removed bigint, added jsonb, removed jsonb)
    LANGUAGE plpgsql ROWS 2
AS $$
DECLARE
    summary pg_catalog.text;
BEGIN
    FOR table_name, rows_added, rows_removed, added, removed, summary IN
        SELECT * FROM idemkey.run_twice(statement)
    LOOP
        IF table_name IS NULL THEN
            RAISE WARNING 'second run changed nothing, because it failed: %', summary;
        ELSE
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idemkey.check_replay IS
    'run a statement twice and undo both, giving each table that the second run changed';

-- pgTAP is wherever the caller's search_path finds it, as for any assertion.
CREATE FUNCTION idemkey.is_idempotent(statement text, description text DEFAULT NULL)
RETURNS text
    LANGUAGE plpgsql
AS $$
DECLARE
    problems pg_catalog.text;
    verdict pg_catalog.text;
BEGIN
    IF pg_catalog.to_regprocedure('ok(boolean, pg_catalog.text)') IS NULL THEN
        RAISE 'idemkey.is_idempotent() needs pgTAP' USING ERRCODE = 'undefined_function',
            HINT = 'Run CREATE EXTENSION pgtap and have it on the search_path, or use idemkey.check_replay().';
    END IF;

    BEGIN
        SELECT pg_catalog.string_agg(pg_catalog.concat('The second run ',
            CASE WHEN table_name IS NULL THEN 'failed: ' ELSE 'changed ' END, summary), E'\n')
        INTO problems FROM idemkey.run_twice(statement);
    EXCEPTION WHEN OTHERS THEN
        problems := pg_catalog.concat('It could not be tried: ', SQLERRM);
    END;

    verdict := ok(problems IS NULL, coalesce(description, 'a second run changes nothing'));
    IF problems IS NULL THEN
        RETURN verdict;
    END IF;
    RETURN pg_catalog.concat(verdict, E'\n', diag(problems));
END
$$;
COMMENT ON FUNCTION idemkey.is_idempotent IS
    'a pgTAP assertion that a second run of a statement succeeds, and changes no table';

-- Which roles may use each of the extension's objects, and set_access().

SET LOCAL search_path = pg_catalog, pg_temp;

-- List the extension's member objects, each with its audience: 'anyone', 'owner' if
-- only our own functions may use it, or the level of set_access() that grants it.
CREATE FUNCTION idemkey.list_members()
RETURNS TABLE (
    object text,
    audience text,
    privileges text,
    acl aclitem[],
    owner oid,
    is_new boolean
)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN c.oid IS NULL THEN 'ROUTINE ' ELSE 'TABLE ' END || o.identity,
        CASE
            WHEN proname = ANY ('{insert, insert_many, execute, claim, complete, status, cancel,
                enqueue, take, start, extend, succeed, fail, abandon}') THEN 'application'
            WHEN proname = ANY ('{forget, purge, release, reopen_policy, reset_policy, reset_stats,
                resolve, revoke_prefix, set_access, set_namespace, set_policy,
                suspected_duplicates}') THEN 'operator'
            WHEN proname = ANY ('{check_policy, check_unfrozen, copy_policies, copy_policy, discard_plans,
                distribute, follow_rename, follow_renames, list_members, lock_policy, policy_changed,
                query_node, record_override, schedule_record}')
                OR relname = 'schedule' THEN 'owner'
            WHEN p.oid IS NOT NULL OR relname = 'lint_rules' THEN 'anyone'
            WHEN relname = ANY ('{health, policies, protected_tables, stats}') THEN 'monitor'
            ELSE 'operator' END,
        CASE relkind WHEN 'r' THEN 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE'
            WHEN 'S' THEN 'SELECT, UPDATE' WHEN 'v' THEN 'SELECT' ELSE 'EXECUTE' END,
        coalesce(relacl, proacl), coalesce(relowner, proowner), d.xmin = e.xmin
    FROM pg_extension AS e
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        AND extname = 'idemkey'
    CROSS JOIN pg_identify_object(d.classid, d.objid, 0) AS o
    LEFT JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid)
    LEFT JOIN pg_proc AS p ON (p.tableoid, p.oid) = (d.classid, d.objid)
    WHERE coalesce(relnamespace, pronamespace) = 'idemkey'::regnamespace
$$;
COMMENT ON FUNCTION idemkey.list_members IS
    'internal: the functions, tables and views, and whether this version added each';

-- No level includes TRIGGER: a trigger on our tables would run as the purge worker.
CREATE FUNCTION idemkey.set_access(role text, level text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target oid := CASE WHEN lower(role) = 'public' THEN 0
        ELSE (SELECT oid FROM pg_roles WHERE rolname::text = role) END;
    name text := CASE target WHEN 0 THEN 'PUBLIC' ELSE target::regrole::text END;
    member record;
BEGIN
    PERFORM idemkey.check_role(role) WHERE target IS NULL;
    PERFORM idemkey.check_setting('level', level,
        coalesce(level IN ('none', 'application', 'monitor', 'operator'), false),
        'It must be "none", "application", "monitor" or "operator".');

    FOR member IN
        SELECT * FROM idemkey.list_members() AS m
        WHERE audience IN ('application', 'monitor', 'operator') AND m.owner <> target
    LOOP
        IF level IN (member.audience, 'operator') THEN
            EXECUTE format('GRANT %s ON %s TO %s', member.privileges, member.object, name);
        ELSIF EXISTS (
            SELECT FROM aclexplode(member.acl) AS a
            WHERE a.grantee = target AND a.grantor <> member.owner
        ) THEN
            RAISE 'another role has granted % privileges on %', name, member.object
                USING ERRCODE = 'dependent_objects_still_exist',
                    HINT = 'The role that granted them must revoke them first.';
        ELSE
            EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', member.object, name);
        END IF;
    END LOOP;
    PERFORM idemkey.record_override('set_access', NULL, name || ': ' || level);
END
$$;
COMMENT ON FUNCTION idemkey.set_access IS
    'give a role the privileges of an application, a monitor or an operator, or none';

-- The privileges that the extension starts with.  This comes last in each script.

SET LOCAL search_path = pg_catalog, pg_temp;

-- If idemkey is the install schema, an ordinary role may own it.  That role could
-- rename it, and put functions of its own where ours would call them.
DO $$
DECLARE
    schema pg_namespace := (SELECT n FROM pg_namespace AS n WHERE nspname = 'idemkey');
    grantee oid;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE oid = schema.nspowner) THEN
        ALTER SCHEMA idemkey OWNER TO CURRENT_USER;
        REVOKE CREATE ON SCHEMA idemkey FROM PUBLIC;
        FOR grantee IN
            SELECT a.grantee FROM aclexplode(schema.nspacl) AS a
            WHERE a.grantee NOT IN (schema.nspowner, 0::oid)
        LOOP
            EXECUTE format('REVOKE CREATE ON SCHEMA idemkey FROM %s CASCADE', grantee::regrole);
        END LOOP;
    END IF;
END
$$;

-- Each new member's privileges are set outright, because ALTER DEFAULT PRIVILEGES
-- may have opened the ledger to roles that were meant to get the application's
-- tables, or closed what a guard must be able to call.  An installer that is not a
-- superuser owns none of the members, so it is made their operator.
DO $$
DECLARE
    installer regrole := (
        SELECT extowner FROM pg_extension JOIN pg_roles AS r ON r.oid = extowner
        WHERE extname = 'idemkey' AND NOT rolsuper);
    member record;
    grantee oid;
BEGIN
    FOR member IN
        SELECT * FROM idemkey.list_members()
        WHERE is_new AND object <> ALL (current_setting('idemkey_install.old_members')::text[])
    LOOP
        FOR grantee IN
            SELECT DISTINCT a.grantee FROM aclexplode(member.acl) AS a
            WHERE a.grantee NOT IN (member.owner, 0::oid)
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', member.object, grantee::regrole);
        END LOOP;
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', member.object);

        IF member.audience IN ('anyone', 'application') THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', member.privileges, member.object);
        ELSIF member.object = 'TABLE idemkey.health' THEN
            GRANT SELECT ON idemkey.health TO pg_monitor;
        ELSIF member.object = 'TABLE idemkey.namespace' THEN
            -- A role that could dump 0.1.0 must be able to dump this table, which holds no secret.
            GRANT SELECT ON idemkey.namespace TO PUBLIC;
        END IF;
        IF installer IS NOT NULL AND member.audience NOT IN ('anyone', 'owner') THEN
            EXECUTE format('GRANT %s ON %s TO %s WITH GRANT OPTION',
                member.privileges, member.object, installer);
        END IF;
    END LOOP;
END
$$;
