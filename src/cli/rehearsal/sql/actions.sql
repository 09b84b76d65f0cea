-- What each role could do with the objects whose OIDs are in $1, as a JSON array
-- for statements.sql.  $2 is an array of the "examples" that fill() returned, and
-- $3 is the role that stands for PUBLIC.
WITH client AS MATERIALIZED (
    SELECT oid, rolname FROM pg_roles WHERE rolname = session_user OR oid >= 16384 AND NOT rolsuper
), way (position, verb, example, with_defaults, is_whole) AS (
    -- The last two count the rows that a table's policies let a role change.
    VALUES (1, 'SELECT', NULL, true, true),
        (2, 'INSERT', 'sample', false, false), (3, 'INSERT', 'sample', true, false),
        (4, 'UPDATE', 'sample', true, false), (5, 'UPDATE', 'spare', true, false),
        (6, 'DELETE', NULL, true, false),
        (7, 'UPDATE', NULL, true, true), (8, 'DELETE', NULL, true, true)
), relation AS MATERIALIZED (
    SELECT c.oid, relnamespace, relname, relkind, relrowsecurity, examples,
        coalesce((SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), '{}') AS key
    FROM pg_class AS c
    LEFT JOIN jsonb_array_elements($2) AS examples ON (examples ->> 'relid')::oid = c.oid
    WHERE c.oid = ANY ($1::oid[])
), attribute AS MATERIALIZED (
    SELECT attrelid, attnum, attname, atthasdef,
        attgenerated = '' AND attidentity = '' AS is_writable,
        attnum = ANY (key) AS is_key
    FROM relation JOIN pg_attribute ON attrelid = oid
    WHERE attnum > 0 AND NOT attisdropped
), action (oid, namespace, name, role, position, verb, is_whole, columns, key, call) AS (
    SELECT r.oid, relnamespace, relname, rolname, position, verb, is_whole, (
            SELECT jsonb_agg(jsonb_build_object('number', attnum, 'name', attname,
                'value', examples -> example ->> attnum::text) ORDER BY attnum)
            FROM attribute
            WHERE attrelid = r.oid AND CASE verb WHEN 'DELETE' THEN false
                ELSE has_column_privilege(client.oid, attrelid, attnum, verb) END
                AND (verb = 'SELECT' OR is_writable
                    AND (NOT atthasdef OR with_defaults AND NOT is_key)
                    AND (verb = 'INSERT' OR NOT is_key))
        ), (
            SELECT jsonb_agg(jsonb_build_object('number', attnum, 'name', attname,
                'value', examples -> 'spare' ->> attnum::text) ORDER BY attnum)
            FROM attribute WHERE attrelid = r.oid AND is_key AND verb <> 'INSERT' AND NOT is_whole
        ), NULL
    FROM relation AS r, client, way
    WHERE (verb = 'SELECT' OR relkind IN ('r', 'p'))
        AND (verb = 'SELECT' OR NOT is_whole OR relrowsecurity AND rolname <> session_user)
        AND (example IS NULL OR examples -> example <> 'null')
        AND CASE verb WHEN 'DELETE' THEN has_table_privilege(client.oid, r.oid, verb)
            ELSE has_any_column_privilege(client.oid, r.oid, verb) END
    UNION ALL
    -- Each function is called with all of its arguments, and with only the required ones.
    SELECT p.oid, pronamespace, proname, rolname, given, 'CALL', false, NULL, NULL, format('%s %I.%I(%s)',
        CASE WHEN prokind = 'p' THEN 'CALL' ELSE 'SELECT' || coalesce(' ' || (
            SELECT string_agg(quote_ident(name), ', ') || ' FROM'
            FROM unnest(proargnames, proargmodes) AS a (name, mode)
            WHERE mode IN ('o', 'b', 't') AND name <> '' AND prorettype = 'record'::regtype), '') END,
        (SELECT nspname FROM pg_namespace WHERE oid = pronamespace), proname, (
            SELECT string_agg(format('%s%L::%s',
                CASE WHEN n = pronargs AND provariadic <> 0 THEN 'VARIADIC ' END,
                pg_temp.sample_value(type), format_type(type, -1)), ', ' ORDER BY n)
            FROM unnest(proargtypes::oid[]) WITH ORDINALITY AS a (type, n) WHERE n <= given))
    FROM pg_proc AS p, client,
        LATERAL (SELECT pronargs UNION SELECT pronargs - pronargdefaults) AS v (given)
    WHERE p.oid = ANY ($1) AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
        AND rolname <> $3 AND has_function_privilege(client.oid, p.oid, 'EXECUTE')
)
SELECT coalesce(jsonb_agg(to_jsonb(action) || jsonb_build_object('schema', nspname)
    ORDER BY role <> session_user, role <> $3, role, verb = 'CALL', nspname, name, position), '[]')
FROM action JOIN pg_namespace AS n ON n.oid = namespace
