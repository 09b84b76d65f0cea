-- What the relation or enum type $2 has, and the real one $1 lacks.  $1 is 0 if there is
-- none.  The columns are the part's name, the difference in words, and the real one's name.
WITH side AS MATERIALIZED (
    SELECT is_wanted, oid, coalesce(
        (SELECT (pg_identify_object(tableoid, c.oid, 0)).identity FROM pg_class AS c WHERE c.oid = v.oid),
        (SELECT (pg_identify_object(tableoid, t.oid, 0)).identity FROM pg_type AS t WHERE t.oid = v.oid)) AS identity
    FROM (VALUES (false, $1::oid), (true, $2::oid)) AS v (is_wanted, oid)
), listed (is_wanted, position, name, aspect, definition, expression) AS (
    -- "expression" is a query for a default's value, or the condition that ends the definition.
    SELECT is_wanted, attnum, attname::text, aspect, definition, CASE WHEN aspect = 'default' AND definition !~ 'nextval\('
        THEN format('SELECT to_jsonb((%s)::%s)', pg_get_expr(adbin, adrelid), format_type(atttypid, atttypmod)) END
    FROM side JOIN pg_attribute ON attrelid = side.oid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        LATERAL (VALUES ('type', format_type(atttypid, atttypmod)),
            ('null', CASE WHEN attnotnull THEN 'NOT NULL' END),
            ('default', 'DEFAULT ' || regexp_replace(pg_get_expr(adbin, adrelid), '^nextval\(.*', 'nextval()'))
        ) AS v (aspect, definition)
    WHERE attnum > 0 AND NOT attisdropped AND definition IS NOT NULL
    UNION ALL
    -- A unique index also does the work of a plain one.
    SELECT is_wanted, NULL, (SELECT relname FROM pg_class AS c WHERE c.oid = indexrelid), 'object',
        noun || regexp_replace(substring(pg_get_indexdef(indexrelid) FROM ' USING .*'), '^ USING btree', ' on'),
        pg_get_expr(indpred, indrelid)
    FROM side JOIN pg_index ON indrelid = side.oid, unnest('{index,unique index}'::text[]) AS noun
    WHERE (noun = 'unique index') = indisunique OR indisunique AND NOT is_wanted
    UNION ALL
    SELECT is_wanted, NULL, conname, 'object', regexp_replace(pg_get_constraintdef(c.oid), ' NOT VALID$', ''),
        pg_get_expr(conbin, conrelid)
    FROM side JOIN pg_constraint AS c ON conrelid = side.oid WHERE contype IN ('c', 'f')
    UNION ALL
    SELECT is_wanted, NULL, tgname, 'object', replace(replace(pg_get_triggerdef(t.oid), ' ON ' || identity, ''), 'CREATE ', ''), NULL
    FROM side JOIN pg_trigger AS t ON tgrelid = side.oid WHERE NOT tgisinternal
    UNION ALL
    SELECT is_wanted, NULL, polname, 'object', concat_ws(' ', CASE WHEN NOT polpermissive THEN 'restrictive' END, 'policy FOR',
        CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
        'TO ' || array_to_string(nullif(polroles, '{0}')::regrole[], ', '),
        'USING ' || pg_get_expr(polqual, polrelid), 'WITH CHECK ' || pg_get_expr(polwithcheck, polrelid)), NULL
    FROM side JOIN pg_policy ON polrelid = side.oid
    UNION ALL
    SELECT is_wanted, NULL, relname, 'query', pg_get_viewdef(c.oid), NULL
    FROM side JOIN pg_class AS c USING (oid) WHERE relkind IN ('v', 'm')
    UNION ALL
    SELECT is_wanted, NULL, relname, 'object', 'bound ' || pg_get_expr(relpartbound, c.oid), NULL
    FROM side JOIN pg_class AS c USING (oid) WHERE relpartbound IS NOT NULL
    UNION ALL
    SELECT is_wanted, NULL, enumlabel, 'object', format('label %L', enumlabel), NULL FROM side JOIN pg_enum ON enumtypid = side.oid
), part AS MATERIALIZED (
    -- An expression gets other casts and parentheses each time that it is dumped and read.
    SELECT *, regexp_replace(replace(definition, 'CURRENT_TIMESTAMP', 'now()'),
        '::(character varying|text|bpchar|numeric|double precision|bigint|integer)(\[\])?|[()]', '', 'g') AS essence
    FROM listed
)
SELECT name, CASE
        WHEN aspect = 'object' THEN format('%s has no %s', identity, definition)
        WHEN aspect = 'query' THEN format('%s has another query', identity)
        WHEN aspect <> 'type' THEN format('column %s.%I lacks %s', identity, name, definition)
        WHEN found IS NULL THEN format('%s has no column %I', identity, name)
        ELSE format('column %s.%I is %s, not %s', identity, name, found, definition) END, identity
FROM part AS wanted JOIN side ON NOT side.is_wanted, LATERAL (
    SELECT min(definition) FROM part WHERE NOT is_wanted AND (name, aspect) = (wanted.name, 'type')) AS t (found)
WHERE wanted.is_wanted AND identity IS NOT NULL AND (found IS NOT NULL OR aspect NOT IN ('null', 'default')) AND NOT EXISTS (
    SELECT FROM part WHERE NOT is_wanted AND aspect = wanted.aspect AND (name = wanted.name OR position IS NULL) AND CASE
        WHEN essence = wanted.essence THEN true
        -- Expressions that are spelt otherwise may have the same value, or admit the same rows.
        WHEN aspect = 'default' THEN pg_temp.evaluate(expression)::jsonb = pg_temp.evaluate(wanted.expression)::jsonb
        WHEN replace(definition, expression, '') = replace(wanted.definition, wanted.expression, '')
            THEN pg_temp.implies(identity, expression, wanted.expression) AND pg_temp.implies(identity, wanted.expression, expression) END)
UNION ALL
SELECT btrim(substring(identity FROM '\.(.*)'), '"'), 'there is no ' || substring(identity FROM '\.(.*)'), identity
FROM side WHERE is_wanted AND $1 = 0
