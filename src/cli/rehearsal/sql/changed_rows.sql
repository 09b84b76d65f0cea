-- Each table whose rows differ between images $1 and $2, with twin $3.  image.c
-- names the columns.
SELECT summary, least(rows_added, rows_removed) > 0,
    CASE WHEN rows_removed = 0 THEN format('added %s to %s, such as %s', amount, table_name, left(new::text, 200))
        WHEN rows_added = 0 THEN format('deleted %s from %s, such as %s', amount, table_name, left(old::text, 200))
        ELSE format('changed %s of %s, such as %s to %s', amount, table_name, left(was, 200), left(became, 200)) END,
    btrim(substring(table_name FROM '\.(.*)'), '"'), CASE rows_removed WHEN 0 THEN 'insert' END, (
        SELECT string_agg(DISTINCT key, E'\n') FROM (
            SELECT key, value FROM jsonb_array_elements(added) AS a (new), jsonb_each(new)
            EXCEPT ALL
            SELECT key, value FROM jsonb_array_elements(removed) AS r (old), jsonb_each(old)
        ) AS changed WHERE rows_removed > 0
    )
FROM pg_temp.changed_rows($1, $2, nullif($3::jsonb, 'null')),
    greatest(rows_added, rows_removed) AS count,
    concat(count, CASE count WHEN 1 THEN ' row' ELSE ' rows' END) AS amount,
    -- The old and the new row that are most alike, with their id if they have one
    LATERAL (
        SELECT old, new, was, became
        FROM jsonb_array_elements(removed) AS r (old) FULL JOIN jsonb_array_elements(added) AS a (new) ON true,
            LATERAL (
                SELECT count(*) AS distance,
                    jsonb_object_agg(key, old -> key)::text AS was, jsonb_object_agg(key, value)::text AS became
                FROM jsonb_each(new) WHERE value IS DISTINCT FROM old -> key OR key = 'id'
            ) AS difference
        ORDER BY old -> 'id' IS DISTINCT FROM new -> 'id', distance, old, new LIMIT 1
    ) AS pair
