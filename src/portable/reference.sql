-- Resolving the names in a statement, in the schemas "path", as write/executor/reference.c does.

CREATE FUNCTION idemkey.find_relation(name name, path name[], OUT schema name, OUT relation oid)
    LANGUAGE plpgsql STABLE
AS $$
BEGIN
    FOREACH schema IN ARRAY path LOOP
        relation := to_regclass(format('%I.%I', schema, name));
        IF relation IS NOT NULL THEN
            schema := CASE WHEN starts_with(schema, 'pg_temp_') THEN 'pg_temp' ELSE schema END;
            RETURN;
        END IF;
    END LOOP;
    schema := NULL;
END
$$;
COMMENT ON FUNCTION idemkey.find_relation IS
    'internal: the first of some schemas that has a relation, and that relation, or nulls';

-- Most statements name only built-in objects, which have OIDs below 16384, or functions in C, which have a probin.
CREATE FUNCTION idemkey.may_name_others(routines name[], operators name[]) RETURNS boolean
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    IF operators IS NOT NULL AND idemkey.may_have_own_operators() THEN
        IF EXISTS (SELECT FROM pg_operator WHERE oid >= 16384 AND oprname = ANY (operators)) THEN
            RETURN true;
        END IF;
    END IF;
    IF routines IS NULL THEN
        RETURN false;
    END IF;
    RETURN 'regclass' = ANY (routines) OR EXISTS (SELECT FROM pg_type WHERE typname = ANY (routines) AND oid >= 16384)
        OR EXISTS (
            SELECT FROM pg_proc
            WHERE proname = ANY (routines) AND (oid >= 16384 AND probin IS NULL OR proargtypes[0] = 'regclass'::regtype));
END
$$;
COMMENT ON FUNCTION idemkey.may_name_others IS
    'internal: false if other_references() would be empty';

-- An object is listed once, and only if it is neither built in nor written in C.
CREATE FUNCTION idemkey.other_references(mentions idemkey.mention[], path name[]) RETURNS jsonb
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
BEGIN
    RETURN (
    WITH spaces AS (
        SELECT n.oid, CASE n.oid WHEN pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END::text AS schema, rank
        FROM unnest(path) WITH ORDINALITY AS listed (space, rank) JOIN pg_namespace AS n ON nspname = space
    ), named AS (
        SELECT kind, name FROM unnest(mentions)
    ), functions AS (
        SELECT DISTINCT ON (name, proargtypes) name, schema, p.oid, probin
        FROM named JOIN pg_proc AS p ON proname = name JOIN spaces ON spaces.oid = pronamespace
        WHERE kind = 'function' AND schema <> 'pg_temp' ORDER BY name, proargtypes, rank
    ), operators AS (
        SELECT DISTINCT ON (name, oprleft, oprright) name, schema, o.oid, (SELECT probin FROM pg_proc WHERE oid = oprcode)
        FROM named JOIN pg_operator AS o ON oprname = name AND o.oid >= 16384 JOIN spaces ON spaces.oid = oprnamespace
        WHERE kind = 'operator' ORDER BY name, oprleft, oprright, rank
    ), types AS (
        SELECT DISTINCT ON (name) name, schema, t.oid, typtype
        FROM named JOIN pg_type AS t ON typname = name JOIN spaces ON spaces.oid = typnamespace
        WHERE kind = 'type' OR kind = 'function' AND name NOT IN (SELECT name FROM functions)
        ORDER BY name, rank
    ), objects (kind, schema, name) AS (
        SELECT kind, schema, name
        FROM (SELECT 'function' AS kind, * FROM functions UNION ALL SELECT 'operator', * FROM operators) AS routines
        WHERE oid >= 16384 AND schema <> 'idemkey' AND probin IS NULL
        UNION
        SELECT 'type', schema, name FROM types WHERE oid >= 16384 AND typtype <> 'b' AND name <> 'idemkey'
        UNION
        SELECT 'relation', schema::text, name FROM named, idemkey.find_relation(name, path)
        WHERE schema IS NOT NULL AND (kind = 'relation' OR EXISTS (
            SELECT FROM pg_proc
            WHERE proname = substring(kind FROM '^argument of (.*)')::name AND proargtypes[0] = 'regclass'::regtype))
    )
    SELECT jsonb_agg(jsonb_build_array(kind, schema, name) ORDER BY name COLLATE "C", schema COLLATE "C", kind COLLATE "C")
    FROM objects);
END
$$;
COMMENT ON FUNCTION idemkey.other_references IS
    'internal: the kind, schema and name of each function, operator, type and relation that some unqualified names stand for';
