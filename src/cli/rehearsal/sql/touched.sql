-- The tables, views and functions that a deploy may touch.  $1 has the names in
-- its statements, $2 is the most objects to start from, and $3 is true if it may touch
-- objects that it does not name.
--
-- We go by the names in the statements, since a run on empty tables would not
-- reach them all.  An object is "affected" if it is named or uses one that is, so
-- that old code is tried on it.  It is listed if an affected object needs it, so
-- that it gets rows.  Taking too much costs only time.
WITH RECURSIVE script_word AS MATERIALIZED (
    SELECT DISTINCT regexp_split_to_table(lower($1), '\W+') AS word
), schema AS MATERIALIZED (
    SELECT oid AS namespace, nspname, nspname = ANY (current_schemas(false)) AS is_on_path,
        coalesce(substring(lower(nspname) FROM '\w+'), '') AS schema_word
    FROM pg_namespace WHERE nspname <> 'idemkey' AND nspname !~ '^pg_'
), object AS MATERIALIZED (
    SELECT *, substring(lower(name) FROM '\w+') AS word
    FROM (
        SELECT oid, relnamespace, relname::text, NULL,
            CASE WHEN relispartition THEN NULL
                WHEN relkind IN ('r', 'p') THEN 'table'
                WHEN relkind IN ('v', 'm') THEN 'view' END
        FROM pg_class WHERE oid >= 16384
        UNION ALL
        SELECT oid, pronamespace, proname, lower(prosrc), 'function' FROM pg_proc
        WHERE oid >= 16384
            AND prolang IN (SELECT oid FROM pg_language WHERE lanpltrusted)
        UNION ALL
        SELECT oid, typnamespace, typname, NULL, NULL FROM pg_type
        WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
    ) AS o (oid, namespace, name, body, kind)
    JOIN schema USING (namespace)
), dependency AS MATERIALIZED (
    SELECT objid, refobjid, deptype FROM pg_depend
    WHERE objid >= 16384 AND refobjid >= 16384 AND refclassid <> 'pg_constraint'::regclass
), part (oid, whole) AS MATERIALIZED (
    -- A trigger, default, index or partition counts as its table, and a rule as its view.
    SELECT DISTINCT objid, refobjid FROM dependency WHERE deptype IN ('a', 'i') AND objid <> refobjid
), uses (user_oid, used_oid, by_foreign_key) AS MATERIALIZED (
    SELECT DISTINCT coalesce(a.whole, objid), coalesce(b.whole, refobjid),
        objid IN (SELECT oid FROM pg_constraint WHERE contype = 'f')
    FROM (
        SELECT objid, refobjid FROM dependency WHERE deptype = 'n'
        UNION ALL -- The server does not track the names in a function's body.
        SELECT f.oid, o.oid
        FROM (SELECT DISTINCT oid, regexp_split_to_table(body, '\W+') AS word FROM object) AS w
        JOIN object AS f USING (oid)
        JOIN object AS o ON o.word = w.word
        WHERE o.is_on_path OR o.namespace = f.namespace OR strpos(f.body, o.schema_word) > 0
    ) AS direct
    LEFT JOIN part AS a ON a.oid = objid
    LEFT JOIN part AS b ON b.oid = refobjid
    UNION ALL
    SELECT inhparent, inhrelid, false FROM pg_inherits
), start AS MATERIALIZED (
    SELECT coalesce(whole, oid) AS oid, bool_or(is_named) AS is_named
    FROM (
        SELECT oid, (word IS NULL OR word IN (TABLE script_word))
            AND (is_on_path OR schema_word = '' OR schema_word IN (TABLE script_word)) AS is_named
        FROM object
    ) AS o LEFT JOIN part USING (oid)
    WHERE is_named OR $3
    GROUP BY 1
), affected (oid) AS (
    (SELECT oid FROM start ORDER BY is_named DESC, oid LIMIT $2)
    UNION
    SELECT user_oid FROM affected JOIN uses ON used_oid = oid WHERE NOT by_foreign_key
), needed (oid) AS (
    SELECT oid FROM affected
    UNION
    SELECT used_oid FROM needed JOIN uses ON user_oid = oid
)
SELECT oid, name, format('%I.%I', nspname, name), kind, oid IN (TABLE affected),
    (SELECT count(*) > $2 FROM start), oid IN (SELECT polrelid FROM pg_policy)
FROM object
WHERE kind IS NOT NULL AND oid IN (TABLE needed)
    AND oid NOT IN (SELECT objid FROM dependency WHERE deptype = 'e')
ORDER BY nspname, name COLLATE "C", oid
