-- Refusing a key with no scope where the database can tell that there are tenants.
-- tenants.c explains when each check is made.

SET LOCAL search_path = pg_catalog, pg_temp;

CREATE FUNCTION idemkey.refuse_unscoped(key text, detail text) RETURNS void
    LANGUAGE plpgsql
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

-- A table with row security and no policy shows nobody a row, and so has no tenants.  Nor do
-- the tables of an extension, such as pg_cron's.
CREATE FUNCTION idemkey.check_row_security(caller text, key text) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    filtered name;
BEGIN
    SELECT relname INTO filtered
    FROM pg_roles AS r, pg_policy JOIN pg_class AS c ON c.oid = polrelid
    WHERE rolname IN (caller::name, idemkey.session_role()) AND NOT (rolsuper OR rolbypassrls)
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

-- Two lists of schemas are those of two tenants if a name means one table or function in the
-- first, and another in the second.  We compare them whole, and again without the schemas that
-- they share, since a statement may qualify a name that a shared schema hides.
CREATE FUNCTION idemkey.are_tenants(one name[], other name[]) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH schemas AS (
        SELECT is_whole, side, rank, n.oid
        FROM (VALUES (1, one, other), (2, other, one)) AS lists (side, names, opposite),
            unnest(names) WITH ORDINALITY AS listed (name, rank) JOIN pg_namespace AS n ON nspname = name,
            (VALUES (true), (false)) AS passes (is_whole)
        WHERE NOT starts_with(name, 'pg_') AND (is_whole OR name <> ALL (opposite))
    ), resolved AS (
        SELECT DISTINCT ON (is_whole, side, catalog, name) is_whole, catalog, name, schema
        FROM schemas JOIN (
            SELECT tableoid, relname, relnamespace FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
            UNION ALL
            SELECT tableoid, proname, pronamespace FROM pg_proc
        ) AS objects (catalog, name, schema) ON schema = schemas.oid
        ORDER BY is_whole, side, catalog, name, rank)
    SELECT EXISTS (SELECT FROM resolved GROUP BY is_whole, catalog, name HAVING min(schema) <> max(schema))
$$;
COMMENT ON FUNCTION idemkey.are_tenants IS
    'internal: whether two lists of schemas give different meanings to a name';

-- A schema that is gone may have been that of a tenant who has left.
CREATE FUNCTION idemkey.check_schemas(key text, recorded text, present text) RETURNS void
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.refuse_unscoped(key, 'It was used in another schema.')
    WHERE idemkey.are_tenants(recorded::name[], present::name[]) OR EXISTS (
        SELECT FROM unnest(recorded::name[]) AS name
        WHERE NOT starts_with(name, 'pg_') AND to_regnamespace(quote_ident(name)) IS NULL)
$$;
COMMENT ON FUNCTION idemkey.check_schemas IS
    'internal: refuse a key with no scope that another tenant''s schemas have used';

-- If tenants set their search_path only after claim(), their claims all look alike.
CREATE FUNCTION idemkey.check_claim_schemas(key text, recorded text, present text) RETURNS void
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idemkey.refuse_unscoped(key, 'The search_path has changed to a tenant''s schema since the claim.')
    FROM (SELECT array_agg(name) FROM unnest(present::name[]) AS name WHERE name <> ALL (recorded::name[])) AS t (added)
    WHERE added IS NOT NULL AND idemkey.are_tenants(added, ARRAY(
        SELECT nspname FROM pg_namespace WHERE nspname <> ALL (added || '{idemkey, information_schema}')))
$$;
COMMENT ON FUNCTION idemkey.check_claim_schemas IS
    'internal: refuse to complete a claim with no scope in a tenant''s schema that it did not begin in';
