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
