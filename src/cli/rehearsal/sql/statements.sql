-- The statement for each of the actions in $1, which actions.sql has listed.
--
-- After the deploy, a statement follows a table or column that was renamed, and
-- leaves out a column that is gone.  That is what old code would send if it had
-- stopped using them.  The statement is null if nothing is left of it.
--
-- The column for policies is "off" if row security does not bind the role, and "none" if
-- the table has no policy.  Otherwise it says whom its policies let through: "some" rows
-- of this action, or only "other commands" of the role, or only "other roles".
WITH action AS MATERIALIZED (
    SELECT *, coalesce(to_regclass(format('%I.%I', schema, name)),
        (SELECT c.oid FROM pg_class AS c WHERE c.oid = a.oid)) AS relid
    FROM ROWS FROM (jsonb_to_recordset($1) AS (oid oid, schema text, name text, role text,
        verb text, is_whole boolean, columns jsonb, key jsonb, call text)) WITH ORDINALITY AS a
)
SELECT CASE WHEN verb = 'CALL' THEN call
        WHEN target IS NULL THEN NULL
        WHEN verb = 'SELECT' THEN format('SELECT %s FROM %s', names, target)
        WHEN verb = 'INSERT' THEN format('INSERT INTO %s %s', target,
            coalesce('(' || names || ') VALUES (' || literals || ')', 'DEFAULT VALUES'))
        WHEN verb = 'UPDATE' THEN 'UPDATE ' || target || ' SET ' || assignments || condition
        ELSE 'DELETE FROM ' || target || condition END,
    role, verb, schema, name, coalesce(listed, '[]'),
    relid IS NOT DISTINCT FROM oid OR EXISTS (SELECT FROM pg_proc AS p WHERE p.oid = action.oid),
    coalesce((
        SELECT CASE WHEN count(p.oid) = 0 THEN 'none'
            WHEN bool_or(is_own AND polcmd IN ('*', command) AND (polqual IS NOT NULL OR verb = 'INSERT')) THEN 'some'
            WHEN bool_or(is_own) THEN 'other commands' ELSE 'other roles' END
        FROM pg_class AS c JOIN pg_roles AS r ON rolname = role LEFT JOIN pg_policy AS p ON polrelid = c.oid, LATERAL (
            SELECT polpermissive AND (polroles = '{0}' OR EXISTS (
                    SELECT FROM unnest(polroles) AS u (member) WHERE member <> 0 AND pg_has_role(r.oid, member, 'USAGE'))),
                CASE verb WHEN 'SELECT' THEN 'r' WHEN 'INSERT' THEN 'a' WHEN 'UPDATE' THEN 'w' ELSE 'd' END::"char"
        ) AS v (is_own, command)
        WHERE c.oid = relid AND relrowsecurity AND NOT (rolsuper OR rolbypassrls)
            AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE'))
        GROUP BY c.oid), 'off'),
    is_whole, coalesce(relid::oid, oid), format('%I.%I', schema, name)
FROM action, LATERAL (
    SELECT (pg_identify_object('pg_class'::regclass, relid, 0)).identity AS target,
        string_agg(quote_ident(current), ', ') FILTER (WHERE NOT is_key) AS names,
        jsonb_agg(current) FILTER (WHERE NOT is_key) AS listed,
        string_agg(quote_nullable(value), ', ') FILTER (WHERE NOT is_key) AS literals,
        string_agg(format(CASE WHEN is_whole THEN '%1$I = %1$I' ELSE '%I = %L' END, current, value), ', ')
            FILTER (WHERE NOT is_key) AS assignments,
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
