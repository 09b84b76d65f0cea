-- The statement for each of the actions in $1, which actions.sql has listed.
--
-- After the deploy, a statement follows a table or column that was renamed, and
-- leaves out a column that is gone.  That is what old code would send if it had
-- stopped using them.  The statement is null if nothing is left of it.
WITH action AS MATERIALIZED (
    SELECT *, coalesce(to_regclass(format('%I.%I', schema, name)),
        (SELECT c.oid FROM pg_class AS c WHERE c.oid = a.oid)) AS relid
    FROM ROWS FROM (jsonb_to_recordset($1) AS (oid oid, schema text, name text, role text,
        verb text, columns jsonb, key jsonb, call text)) WITH ORDINALITY AS a
)
SELECT CASE WHEN verb = 'CALL' THEN call
        WHEN target IS NULL THEN NULL
        WHEN verb = 'SELECT' THEN format('SELECT %s FROM %s', names, target)
        WHEN verb = 'INSERT' THEN format('INSERT INTO %s %s', target,
            coalesce('(' || names || ') VALUES (' || literals || ')', 'DEFAULT VALUES'))
        WHEN verb = 'UPDATE' THEN 'UPDATE ' || target || ' SET ' || assignments || condition
        ELSE 'DELETE FROM ' || target || condition END,
    role, verb, schema, name, names,
    relid IS NOT DISTINCT FROM oid OR EXISTS (SELECT FROM pg_proc AS p WHERE p.oid = action.oid),
    EXISTS (SELECT FROM pg_class AS c WHERE c.oid = relid AND relrowsecurity
        AND c.oid NOT IN (SELECT polrelid FROM pg_policy))
FROM action, LATERAL (
    SELECT (pg_identify_object('pg_class'::regclass, relid, 0)).identity AS target,
        string_agg(quote_ident(current), ', ') FILTER (WHERE NOT is_key) AS names,
        string_agg(quote_nullable(value), ', ') FILTER (WHERE NOT is_key) AS literals,
        string_agg(format('%I = %L', current, value), ', ') FILTER (WHERE NOT is_key) AS assignments,
        coalesce(' WHERE ' || string_agg(format('%I = %L', current, value), ' AND ')
            FILTER (WHERE is_key), '') AS condition
    FROM (VALUES (columns, false), (key, true)) AS v (list, is_key),
        jsonb_to_recordset(list) AS old (number int, name text, value text),
        LATERAL (
            SELECT attname AS current FROM pg_attribute
            WHERE attrelid = relid AND NOT attisdropped
                AND (attname = old.name OR relid = action.oid AND attnum = number
                    AND NOT list @> jsonb_build_array(jsonb_build_object('name', attname)))
            ORDER BY attname <> old.name LIMIT 1
        ) AS now
) AS parts
ORDER BY ordinality
