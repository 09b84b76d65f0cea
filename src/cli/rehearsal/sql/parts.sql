-- What some relations and functions have, as a JSON array for losses.sql.  They are
-- those whose OIDs are in $1, and those that have the names in an earlier such array, $2.
--
-- "needs" lists the columns without which a part would have nothing left to do.
WITH earlier AS MATERIALIZED (
    SELECT * FROM jsonb_to_recordset($2) AS (kind text, owner text, name text)
), named (oid) AS MATERIALIZED (
    SELECT unnest($1::oid[])
    UNION SELECT to_regclass(owner) FROM earlier WHERE kind = 'relation'
    UNION SELECT oid FROM pg_proc WHERE proname = ANY (ARRAY(SELECT name FROM earlier WHERE kind = 'function'))
), relation AS MATERIALIZED (
    SELECT oid, relkind, relname, reloptions, relacl, relrowsecurity, relforcerowsecurity, oid IN (TABLE named) AS is_named,
        (pg_identify_object(tableoid, oid, 0)).identity, CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) END AS query
    FROM pg_class
    WHERE oid = ANY (ARRAY(TABLE named UNION SELECT conrelid FROM pg_constraint WHERE confrelid IN (TABLE named)))
), attribute AS MATERIALIZED (
    SELECT attrelid, attnum, attname::text, attnotnull, attgenerated, atthasdef OR attidentity <> '' AS has_default
    FROM pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM relation)) AND attnum > 0 AND NOT attisdropped
), routine AS MATERIALIZED (
    -- A function that has new arguments takes the place of a namesake that is gone.
    SELECT oid, proname, prosecdef, proconfig, coalesce(proacl, acldefault('f', proowner)) AS acl, coalesce((
            SELECT owner FROM earlier
            WHERE kind = 'function' AND name = proname AND starts_with(owner, o.schema || '.')
                AND (owner = o.identity OR NOT EXISTS (SELECT FROM pg_proc AS p
                    WHERE p.proname = earlier.name AND (pg_identify_object(p.tableoid, p.oid, 0)).identity = owner))
            ORDER BY owner <> o.identity, owner LIMIT 1), o.identity) AS identity
    FROM pg_proc, pg_identify_object(tableoid, oid, 0) AS o WHERE oid = ANY (ARRAY(TABLE named))
), part (owner, owner_oid, kind, oid, name, needs, detail) AS (
    -- For each column: its values that are not null, its distinct values, their hash, and the rows
    SELECT identity, oid, 'relation', oid, relname::text, NULL::text[], jsonb_build_object(
        'kind', CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,
        'values', CASE WHEN is_named AND (relkind = 'p' OR relkind = 'r' AND pg_relation_size(oid) > 0)
            THEN pg_temp.evaluate(format('SELECT jsonb_object_agg(key, counts) FROM (SELECT key,'
                ' ARRAY[count(value), count(DISTINCT value), sum(hashtext(value)), count(*)] AS counts'
                ' FROM %s AS t, jsonb_each_text(to_jsonb(t.*)) GROUP BY key) AS c', identity))::jsonb END,
        'grantees', ARRAY(SELECT DISTINCT grantee FROM aclexplode(relacl)),
        -- For a view: how its condition asks who is calling, and whether it shows all rows of its tables
        'caller', substring(query FROM '\mWHERE\M.*\m(CURRENT_USER|CURRENT_ROLE|SESSION_USER|current_setting(?=\(''\w+\.)|auth\.\w+(?=\(\)))'),
        'shows_all', query !~ '\m(WHERE|JOIN|GROUP BY|HAVING|LIMIT)\M' AND (
            SELECT bool_and(c.relkind IN ('r', 'p') AND NOT c.relrowsecurity)
            FROM pg_rewrite AS w JOIN pg_depend ON (classid, objid) = (w.tableoid, w.oid)
            JOIN pg_class AS c ON (c.tableoid, c.oid) = (refclassid, refobjid)
            WHERE ev_class = relation.oid AND c.oid <> ev_class),
        'stored', (SELECT jsonb_object_agg(attname, attnum) FROM attribute WHERE attrelid = oid AND attgenerated = ''))
    FROM relation
    UNION ALL
    SELECT identity, r.oid, 'unique key', indexrelid, (SELECT relname FROM pg_class WHERE oid = indexrelid),
        ARRAY(SELECT attname FROM attribute WHERE attrelid = r.oid AND (attnum = ANY (indkey[:indnkeyatts - 1]) OR attnum IN (
            SELECT refobjsubid FROM pg_depend WHERE (classid, objid) = ('pg_class'::regclass, indexrelid)))),
        jsonb_build_object(
            'keys', ARRAY(SELECT pg_get_indexdef(indexrelid, k, true) FROM generate_series(1, indnkeyatts) AS k),
            'where', coalesce(pg_get_expr(indpred, indrelid), 'true'),
            'is_deferred', NOT indimmediate, 'primary', indisprimary, 'is_computed', indexprs IS NOT NULL,
            'refuses_nulls', coalesce(to_jsonb(i) -> 'indnullsnotdistinct' = 'true', false),
            'has_no_nulls', indexprs IS NULL AND NOT EXISTS (
                SELECT FROM attribute WHERE attrelid = r.oid AND attnum = ANY (indkey) AND NOT attnotnull))
    FROM relation AS r JOIN pg_index AS i ON indrelid = r.oid WHERE indisunique AND indisvalid
    UNION ALL
    SELECT identity, r.oid, CASE contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'check' ELSE 'exclusion constraint' END,
        c.oid, conname, ARRAY(SELECT attname FROM attribute WHERE attrelid = r.oid AND attnum = ANY (conkey)),
        jsonb_build_object('parent', (pg_identify_object('pg_class'::regclass, confrelid, 0)).identity,
            'parent_oid', confrelid, 'is_deferred', condeferred, 'on_delete', translate(confdeltype::text, 'r', 'a'),
            'parent_columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)))
    FROM relation AS r JOIN pg_constraint AS c ON conrelid = r.oid WHERE contype IN ('c', 'f', 'x') AND conparentid = 0
    UNION ALL
    SELECT identity, oid, 'default', NULL, attname, ARRAY[attname], NULL
    FROM relation JOIN attribute ON attrelid = oid WHERE has_default
    UNION ALL
    SELECT identity, r.oid, 'trigger', t.oid, tgname, NULL, jsonb_build_object('function', tgfoid)
    FROM relation AS r JOIN pg_trigger AS t ON tgrelid = r.oid WHERE NOT tgisinternal AND tgenabled <> 'D'
    UNION ALL
    SELECT identity, r.oid, 'place in publication', p.oid, (SELECT pubname FROM pg_publication WHERE oid = prpubid), NULL, NULL
    FROM relation AS r JOIN pg_publication_rel AS p ON prrelid = r.oid
    UNION ALL
    SELECT DISTINCT identity, r.oid, 'reader', ev_class, ev_class::regclass::text, NULL::text[], NULL::jsonb
    FROM relation AS r
    JOIN pg_depend ON (refclassid, refobjid, classid) = ('pg_class'::regclass, r.oid, 'pg_rewrite'::regclass)
    JOIN pg_rewrite AS w ON w.oid = objid AND ev_class <> r.oid AND ev_type = '1'
    UNION ALL
    SELECT identity, oid, 'setting', NULL, setting, NULL, NULL
    FROM relation, unnest(ARRAY[CASE WHEN relrowsecurity THEN 'row security' END,
        CASE WHEN relrowsecurity AND relforcerowsecurity THEN 'forced row security' END]) AS setting
    WHERE setting IS NOT NULL
    UNION ALL
    SELECT identity, oid, 'option', NULL, option_name, NULL, jsonb_build_object('word', option_name)
    FROM relation, pg_options_to_table(reloptions)
    WHERE relkind = 'v' AND CASE option_name WHEN 'check_option' THEN true ELSE option_value::boolean END
    UNION ALL
    SELECT identity, oid, 'function', oid, proname, NULL,
        jsonb_build_object('kind', 'function', 'grantees', ARRAY(SELECT DISTINCT grantee FROM aclexplode(acl)))
    FROM routine
    UNION ALL
    SELECT identity, oid, 'option', NULL, 'SECURITY DEFINER', NULL, '{"word": "invoker"}' FROM routine WHERE prosecdef
    UNION ALL
    SELECT identity, oid, 'option', NULL, 'SET ' || option_name, NULL, jsonb_build_object('word', option_name)
    FROM routine, pg_options_to_table(proconfig)
)
SELECT coalesce(jsonb_agg(part), '[]') FROM part
