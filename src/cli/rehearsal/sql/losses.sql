-- What each object has lost between two results of parts.sql, $1 and $2.  $3 is the
-- deploy's events, and losses.c names the columns.
WITH part AS MATERIALIZED (
    SELECT is_old, p.* FROM (VALUES (true, $1::jsonb), (false, $2::jsonb)) AS v (is_old, parts),
        jsonb_to_recordset(parts) AS p (owner text, owner_oid oid, kind text, oid oid, name text, needs text[], detail jsonb)
), event AS MATERIALIZED (
    SELECT * FROM jsonb_to_recordset($3) AS (n int, kind text, oid oid, number int, other oid, computes boolean)
), pair AS MATERIALIZED (
    -- Each object, and the one of the same kind that now has its name
    SELECT owner, old.name, old.detail ->> 'kind' AS noun, old.oid AS old_oid, new.oid, old.oid <> new.oid AS is_remade,
        old.detail AS was, new.detail AS now, coalesce(
            (SELECT max(n) FROM event WHERE oid = old.oid AND number = 0 AND kind IN ('dropped', 'altered', 'created')),
            (SELECT max(n) FROM event WHERE oid = new.oid)) AS last_event
    FROM part AS old JOIN part AS new USING (owner, kind)
    WHERE old.is_old AND NOT new.is_old AND kind IN ('relation', 'function') AND old.detail -> 'kind' = new.detail -> 'kind'
), suspect AS MATERIALIZED (
    -- The parts that were dropped or left behind, though their columns are still there
    SELECT old.*, noun, pair.oid AS new_oid, pair.name AS owner_name, pair.is_remade, dropped_at,
        coalesce(dropped_at, parent.last_event, CASE WHEN NOT pair.is_remade THEN (
            SELECT max(n) FROM event WHERE kind IN ('dropped', 'altered') AND oid = old_oid
                AND number = (pair.was -> 'stored' -> needs[1])::int) END, pair.last_event) AS n,
        parent.is_remade AS has_new_parent,
        pair.is_remade OR EXISTS (
            SELECT FROM unnest(needs) AS name WHERE pair.was -> 'stored' -> name <> pair.now -> 'stored' -> name) AS is_unasked
    FROM part AS old JOIN pair USING (owner)
    LEFT JOIN (SELECT owner, is_remade, last_event FROM pair WHERE is_remade) AS parent ON parent.owner = old.detail ->> 'parent',
        LATERAL (SELECT max(n) FROM event WHERE kind = 'dropped' AND oid = old.oid AND number = 0) AS d (dropped_at)
    WHERE is_old AND kind NOT IN ('relation', 'function')
        AND (pair.is_remade OR parent.is_remade OR dropped_at IS NOT NULL OR kind IN ('option', 'default'))
        AND coalesce(needs, '{}') <@ ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = pair.oid)
), lost AS (
    SELECT * FROM suspect AS old
    WHERE CASE kind
            WHEN 'foreign key' THEN detail -> 'parent_columns' <@ (
                SELECT jsonb_agg(attname) FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
                WHERE c.oid = to_regclass(detail ->> 'parent') AND relkind IN ('r', 'p'))
            WHEN 'trigger' THEN is_remade AND EXISTS (SELECT FROM pg_proc AS p WHERE p.oid = (detail ->> 'function')::oid)
            WHEN 'reader' THEN EXISTS (
                SELECT FROM pg_rewrite AS w JOIN pg_depend ON (classid, objid) = (w.tableoid, w.oid)
                WHERE ev_class = old.oid AND refobjid = old.owner_oid)
            ELSE is_unasked OR kind IN ('unique key', 'option') END
        AND NOT EXISTS (
            SELECT FROM part AS new
            WHERE NOT new.is_old AND (new.owner, new.kind) = (old.owner, old.kind) AND CASE old.kind
                -- A key on fewer columns refuses at least as much, and one on an expression of them may.
                WHEN 'unique key' THEN NOT is_unasked AND (old.detail -> 'primary')::boolean AND (new.detail -> 'primary')::boolean
                    OR (new.detail -> 'keys' <@ (old.detail -> 'keys') OR (new.detail -> 'is_computed')::boolean AND new.needs <@ old.needs)
                        AND (old.detail -> 'refuses_nulls' = 'false' OR 'true' IN (new.detail -> 'refuses_nulls', new.detail -> 'has_no_nulls'))
                        AND (new.detail ->> 'where' IN ('true', old.detail ->> 'where')
                            OR pg_temp.implies(old.owner, old.detail ->> 'where', new.detail ->> 'where') IS NOT FALSE)
                WHEN 'foreign key' THEN new.needs @> old.needs AND CASE
                    WHEN new.oid = old.oid THEN new.detail -> 'parent' = old.detail -> 'parent'
                    ELSE NOT is_remade OR new.detail -> 'on_delete' = old.detail -> 'on_delete' END
                WHEN 'trigger' THEN new.name = old.name OR new.detail = old.detail
                WHEN 'reader' THEN new.oid = old.oid
                ELSE new.name = old.name OR new.needs && old.needs END)
), counted AS (
    SELECT *, coalesce((SELECT (value ->> 3)::bigint FROM jsonb_each(nullif(was -> 'values', 'null')) LIMIT 1), 0) AS old_rows,
        coalesce((SELECT (value ->> 3)::bigint FROM jsonb_each(nullif(now -> 'values', 'null')) LIMIT 1), 0) AS new_rows,
        EXISTS (SELECT FROM event WHERE kind = 'created' AND oid = pair.oid AND number = 0) AS is_new
    FROM pair WHERE noun = 'table'
), loss (kind, n, name, word, message) AS (
    SELECT CASE WHEN kind NOT IN ('unique key', 'foreign key') THEN 'part' WHEN is_unasked OR dropped_at IS NULL THEN 'key' ELSE 'dropped key' END,
        n, coalesce(name, owner_name), detail ->> 'word', CASE
            WHEN kind = 'reader' THEN format('View %s still reads the old %s, which is now %s', name, owner, owner_oid::regclass)
            WHEN kind = 'foreign key' AND dropped_at IS NULL AND NOT is_remade THEN format(
                'Foreign key %I of %s still refers to the old %s, which is now %s',
                name, owner, detail ->> 'parent', (detail ->> 'parent_oid')::oid::regclass)
            ELSE format('%s %s %s its %s%s', upper(left(noun, 1)) || substr(noun, 2), owner,
                CASE WHEN is_remade OR kind = 'option' THEN 'is made again without' ELSE 'has lost' END,
                CASE kind WHEN 'setting' THEN name WHEN 'default' THEN format('default for %I', name)
                    WHEN 'option' THEN 'option ' || name
                    ELSE format('%s %I', CASE WHEN (detail -> 'primary')::boolean THEN 'primary key' ELSE kind END, name) END,
                CASE kind
                    WHEN 'unique key' THEN format(' on (%s)%s%s. No other key refuses all the duplicates that it did',
                        array_to_string(ARRAY(SELECT jsonb_array_elements_text(detail -> 'keys')), ', '),
                        CASE WHEN (detail -> 'refuses_nulls')::boolean THEN ' NULLS NOT DISTINCT' END,
                        ' WHERE ' || nullif(detail ->> 'where', 'true'))
                    WHEN 'foreign key' THEN format(' from (%s) to %s. No other key covers those columns%s',
                        array_to_string(needs, ', '), detail ->> 'parent', CASE WHEN is_remade THEN ' with the same action' END) END) END
    FROM lost
    UNION ALL
    -- A query that read the old table, or that filled the new, may have chosen the rows to keep.
    SELECT CASE WHEN EXISTS (SELECT FROM event WHERE (kind, oid) = ('read', old_oid) OR (kind, oid, other) = ('assigned', counted.oid, 0))
            THEN 'some data' ELSE 'data' END,
        last_event, name, NULL, format('Table %s is made again, and its rows are not all carried over: it had %s, and has %s',
            owner, old_rows, new_rows)
    FROM counted WHERE is_new AND new_rows < old_rows
    UNION ALL
    -- A new object starts with the default privileges, whatever was revoked from the old.
    SELECT 'part', last_event, name, NULL, format('%s %s is made again, and so is open to %s, which it was not', upper(left(noun, 1)) || substr(noun, 2), owner,
        string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ' and ' ORDER BY role))
    FROM pair, jsonb_array_elements_text(nullif(now -> 'grantees', 'null')) AS grantee, CAST(grantee AS oid) AS role
    WHERE is_remade AND NOT coalesce(was -> 'grantees' ?| ARRAY[grantee, '0'], false)
        AND (role = 0 AND noun = 'function' OR role IN (SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl))
        AND role NOT IN (SELECT relowner FROM pg_class)
    GROUP BY last_event, name, noun, owner
    UNION ALL
    SELECT 'part', n, new.name, 'deferrable', format('The %s %I of %s is made again, and is no longer deferred. '
        'Code that breaks it for a moment, within a transaction, now fails', new.kind, new.name, owner)
    FROM part AS old JOIN part AS new USING (owner, kind, needs) JOIN event ON (event.kind, event.oid) = ('created', new.oid)
    WHERE old.is_old AND NOT new.is_old AND old.detail -> 'is_deferred' = 'true' AND new.detail -> 'is_deferred' = 'false'
        AND old.oid NOT IN (SELECT oid FROM part WHERE NOT is_old AND oid IS NOT NULL)
    UNION ALL
    -- Disabling row security is meant if the policies go too, and NO FORCE if no query needed it.
    SELECT 'part', max(n), pair.name, NULL, format('Table %s is left without its %s, so its policies no longer bind %s', owner, old.name,
        CASE old.name WHEN 'row security' THEN 'any role' ELSE 'its owner' END)
    FROM part AS old JOIN pair USING (owner) JOIN event ON (event.kind, event.oid) = ('unsecured', pair.oid)
    WHERE is_old AND old.kind = 'setting' AND NOT is_remade AND EXISTS (SELECT FROM pg_policy WHERE polrelid = pair.oid)
        AND (SELECT CASE old.name WHEN 'row security' THEN NOT relrowsecurity ELSE relrowsecurity AND NOT relforcerowsecurity
                AND EXISTS (SELECT FROM event WHERE kind = 'read' AND oid = pair.oid) END FROM pg_class WHERE oid = pair.oid)
    GROUP BY pair.name, owner, old.name
    UNION ALL
    SELECT 'part', last_event, name, NULL, format('View %s is made again without its condition on %s, and so shows every row to each of its readers',
        owner, was ->> 'caller')
    FROM pair WHERE was ->> 'caller' IS NOT NULL AND now -> 'shows_all' = 'true'
    UNION ALL
    SELECT 'emptied', n, name, NULL, format('This was seen to remove every row of %s', owner)
    FROM counted JOIN event USING (oid) WHERE kind = 'emptied' AND NOT is_remade AND old_rows > 0 AND new_rows = 0
    UNION ALL
    -- A new column under an old name, which nothing has filled from other values
    SELECT 'data', coalesce((SELECT max(n) FROM event WHERE kind IN ('dropped', 'altered') AND oid = old_oid
            AND number = (was -> 'stored' -> key)::int AND NOT is_remade), last_event), key, NULL,
        format('Column %s.%I is made again without its values, which nothing copies to it%s', owner, key, (
            SELECT format('. They are now in %I, where old code does not look', name) FROM jsonb_each(now -> 'stored') AS c (name, number)
            WHERE number = was -> 'stored' -> key AND NOT is_remade))
    FROM counted, jsonb_each(nullif(was -> 'values', 'null')), LATERAL (SELECT (now -> 'stored' -> key)::int) AS c (attnum)
    WHERE (value -> 0)::bigint > 0 AND was -> 'stored' ? key AND attnum IS NOT NULL AND new_rows > 0
        AND CASE WHEN is_new THEN (now -> 'values' -> key -> 1)::bigint <= 1 AND new_rows >= old_rows
            ELSE EXISTS (SELECT FROM event WHERE kind = 'created' AND (oid, number) = (counted.oid, attnum)) END
        AND (now -> 'values' -> key -> 2 <> value -> 2 OR pg_get_serial_sequence(owner, key) IS NOT NULL)
        AND NOT EXISTS (SELECT FROM event WHERE oid = counted.oid
            AND (kind = 'assigned' AND other = 0 AND number IN (0, attnum) OR kind = 'altered' AND computes AND number = attnum))
)
SELECT DISTINCT * FROM loss WHERE n IS NOT NULL ORDER BY n, message
