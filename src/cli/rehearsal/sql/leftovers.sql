-- The old objects that a drop seems to have meant, when it found no object of its name.
-- $1 is the deploy's events.  The columns are the drop's event, a name that shows the
-- object to be known if the deploy has it, a message, and the object's own name.
WITH event AS MATERIALIZED (
    SELECT * FROM jsonb_to_recordset($1) AS (n int, kind text, oid oid, number int, other oid, name text)
), object AS MATERIALIZED (
    SELECT *, (oid, number) IN (SELECT oid, number FROM event WHERE kind = 'created') AS is_new
    FROM (
        SELECT tableoid, oid, 0, 0::oid, relname::text FROM pg_class
        WHERE oid >= 16384 AND relkind IN ('i', 'I', 'm', 'p', 'r', 'v') AND pg_table_is_visible(oid)
        UNION ALL SELECT tableoid, attrelid, attnum, attrelid, attname FROM pg_attribute
        WHERE attrelid = ANY (ARRAY(SELECT oid FROM event WHERE kind = 'missed')) AND attnum > 0
        UNION ALL SELECT tableoid, oid, 0, conrelid, conname FROM pg_constraint WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, 0, tgrelid, tgname FROM pg_trigger WHERE NOT tgisinternal
        UNION ALL SELECT tableoid, oid, 0, polrelid, polname FROM pg_policy
    ) AS o (catalog, oid, number, relid, name)
), missed AS MATERIALIZED (
    -- It is usual to drop a name just before creating it, so that alone shows nothing.
    SELECT n, other AS catalog, oid AS relid, name, number = 1 AS is_unqualified, (other, oid, name) IN (SELECT catalog, relid, name FROM object)
        OR (other, oid) = ('pg_class'::regclass, 0) AND to_regclass(quote_ident(name)) IS NOT NULL AS is_made
    FROM event WHERE kind = 'missed'
), new (oid) AS MATERIALIZED (
    SELECT oid FROM event WHERE kind = 'created' AND number = 0
), leftover (n, catalog, oid, number, known_by, reason) AS (
    -- A name that differs in case, underscores or a plural, or by a letter left out or two exchanged
    SELECT n, o.catalog, oid, number,
        CASE WHEN lower(o.name) <> lower(m.name) THEN o.name END, 'its name is nearly the same'
    FROM missed AS m JOIN object AS o USING (catalog, relid)
    WHERE NOT is_made AND NOT is_new AND (
        regexp_replace(lower(m.name), '(?<=\w{3})s(?=_|$)|_', '', 'g') = regexp_replace(lower(o.name), '(?<=\w{3})s(?=_|$)|_', '', 'g')
        OR length(m.name) > 4 AND abs(length(m.name) - length(o.name)) <= 1 AND EXISTS (
            SELECT FROM generate_series(1, length(m.name) + 1) AS i
            WHERE substr(m.name, i, 1) ~ '[a-z]' AND overlay(m.name PLACING '' FROM i FOR 1) = o.name
                OR substr(o.name, i, 1) ~ '[a-z]' AND overlay(o.name PLACING '' FROM i FOR 1) = m.name
                OR substr(m.name, i, 2) ~ '^[a-z]{2}' AND overlay(m.name PLACING reverse(substr(m.name, i, 2)) FROM i FOR 2) = o.name))
    UNION ALL
    SELECT n, o.catalog, oid, 0, NULL, 'it is an index, and not a constraint'
    FROM missed AS m JOIN object AS o USING (name) JOIN pg_index ON (indexrelid, indrelid) = (oid, m.relid)
    WHERE m.catalog = 'pg_constraint'::regclass AND NOT is_made AND NOT is_new
    UNION ALL
    SELECT n, c.tableoid, c.oid, 0, CASE WHEN relkind NOT IN ('i', 'I') THEN nspname::text END, 'its schema is not in the search path'
    FROM missed JOIN pg_class AS c ON relname = name JOIN pg_namespace AS s ON s.oid = relnamespace
    WHERE is_unqualified AND NOT is_made AND c.oid >= 16384 AND c.oid NOT IN (TABLE new) AND relpersistence <> 't'
    UNION ALL
    -- A deploy that makes or drops a namesake may mean to keep the function that has other arguments.
    SELECT n, p.tableoid, p.oid, 0, NULL, 'can still be called'
    FROM missed JOIN pg_proc AS p ON (p.tableoid, proname) = (catalog, name)
    WHERE p.oid >= 16384 AND pg_function_is_visible(p.oid)
        AND NOT EXISTS (SELECT FROM pg_proc WHERE proname = name AND oid IN (TABLE new))
        AND NOT EXISTS (SELECT FROM event WHERE (kind, other) = ('dropped', catalog))
    UNION ALL
    -- The rest are old objects that defeat a new one, which was to replace them.
    SELECT n, old.tableoid, old.oid, 0, NULL, format('it still %s, whatever %I says',
        CASE contype WHEN 'f' THEN 'applies its own action' ELSE 'refuses the same values' END, newer.conname)
    FROM missed JOIN pg_constraint AS old ON conrelid = relid JOIN pg_constraint AS newer USING (conrelid, contype, confrelid),
        pg_get_expr(old.conbin, conrelid) AS old_test, pg_get_expr(newer.conbin, conrelid) AS new_test
    WHERE catalog = old.tableoid AND old.oid NOT IN (TABLE new) AND newer.oid IN (TABLE new)
        AND old.conkey @> newer.conkey AND old.conkey <@ newer.conkey AND CASE contype
            WHEN 'f' THEN translate(concat(old.confdeltype, old.confupdtype), 'r', 'a') <> translate(concat(newer.confdeltype, newer.confupdtype), 'r', 'a')
            WHEN 'c' THEN NOT pg_temp.implies(relid::regclass::text, new_test, old_test)
                AND (pg_temp.implies(relid::regclass::text, old_test, new_test) OR old_test ~ '= ANY' AND new_test ~ '= ANY') END
    UNION ALL
    SELECT n, 'pg_class'::regclass, old.indexrelid, 0, NULL, format('it still refuses the rows that %s allows', newer.indexrelid::regclass)
    FROM missed JOIN pg_index AS old ON (catalog, relid) IN (('pg_class'::regclass, 0), ('pg_constraint'::regclass, indrelid))
    JOIN pg_index AS newer USING (indrelid, indisunique)
    WHERE NOT is_made AND indisunique AND old.indexrelid NOT IN (TABLE new) AND newer.indexrelid IN (TABLE new)
        AND old.indexprs IS NULL AND old.indpred IS NULL AND NOT old.indisprimary AND old.indkey::int2[] <@ newer.indkey::int2[]
        AND (old.indnkeyatts < newer.indnkeyatts OR newer.indpred IS NOT NULL)
    UNION ALL
    SELECT n, old.tableoid, old.oid, 0, NULL, format('it still fires, and now %I does the same', newer.tgname)
    FROM missed JOIN pg_trigger AS old ON tgrelid = relid JOIN pg_trigger AS newer USING (tgrelid, tgfoid, tgargs, tgisinternal)
    WHERE catalog = old.tableoid AND NOT tgisinternal AND old.oid NOT IN (TABLE new) AND newer.oid IN (TABLE new)
        AND old.tgtype & 3 = newer.tgtype & 3 AND old.tgtype & newer.tgtype & 60 <> 0 AND old.tgenabled <> 'D'
        AND old.tgqual IS NULL AND (old.tgattr = '' OR old.tgattr::text = newer.tgattr::text)
    UNION ALL
    SELECT n, old.tableoid, old.oid, 0, NULL, format('it still lets rows through, whatever %I says', newer.polname)
    FROM missed JOIN pg_policy AS old ON polrelid = relid JOIN pg_policy AS newer USING (polrelid, polpermissive)
    WHERE catalog = old.tableoid AND NOT is_made AND polpermissive AND old.oid NOT IN (TABLE new) AND newer.oid IN (TABLE new)
        AND old.polcmd = newer.polcmd AND (old.polroles = '{0}' OR old.polroles && newer.polroles)
)
SELECT DISTINCT ON (l.oid, number) n, known_by, format('There is no %I%s, so this is skipped. But %s stays, and %s',
    name, CASE l.catalog WHEN 'pg_proc'::regclass THEN ' with these arguments' END, pg_describe_object(CASE number WHEN 0 THEN l.catalog ELSE 'pg_class'::regclass END, l.oid, number), reason),
    (pg_identify_object(CASE number WHEN 0 THEN l.catalog ELSE 'pg_class'::regclass END, l.oid, 0)).identity
FROM leftover AS l JOIN missed USING (n)
ORDER BY l.oid, number, known_by NULLS FIRST, is_made, n
