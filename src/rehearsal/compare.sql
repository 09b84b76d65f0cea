-- Images of a database, and how two of them differ.  check_replay() calls the
-- two for rows, and "idemkey rehearse" copies all into its sessions as temporary
-- functions, so none may call another.

SET LOCAL search_path = pg_catalog, pg_temp;

-- GMT is the one time zone that a server without tzdata knows.
CREATE FUNCTION idemkey.rows_image(tables oid[] DEFAULT NULL) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'GMT' SET extra_float_digits = 1
AS $$
DECLARE
    max_megabytes constant integer := 64;
    image jsonb := '{}';
    listed record;
    contents jsonb;
BEGIN
    FOR listed IN
        SELECT o.identity, sum(pg_relation_size(c.oid)) OVER () AS total_size
        FROM pg_class AS c, pg_identify_object(c.tableoid, c.oid, 0) AS o
        WHERE c.oid >= 16384 AND (tables IS NULL OR c.oid = ANY (tables))
            AND relkind IN ('r', 'm') AND relispopulated
            AND NOT pg_is_other_temp_schema(relnamespace)
            AND (o.schema <> 'idemkey' OR relname = 'ledger' AND has_table_privilege(c.oid, 'SELECT'))
    LOOP
        IF listed.total_size > max_megabytes * 1024 * 1024 THEN
            RAISE 'tables to compare are larger than % MB', max_megabytes
                USING ERRCODE = 'program_limit_exceeded', HINT = 'Test on a sample of the rows.';
        END IF;
        EXECUTE format('SELECT jsonb_agg(to_jsonb(t.*)) FROM ONLY %s AS t', listed.identity)
        INTO contents;
        IF contents IS NOT NULL THEN
            image := image || jsonb_build_object(listed.identity, contents);
        END IF;
    END LOOP;
    RETURN image;
END
$$;
COMMENT ON FUNCTION idemkey.rows_image IS
    'internal: the rows of these tables, or of all';

-- A twin is an image made as "after" was, but later and from other sequence values.
-- A column in which those two differ holds clock, random or sequence values, and
-- is left out.  So is one whose new values are all this transaction's time, which
-- a twin would share.  A value that became null always counts as a change.
CREATE FUNCTION idemkey.changed_rows(before jsonb, after jsonb, twin jsonb DEFAULT NULL)
RETURNS TABLE (
    table_name text,
    rows_added bigint,
    rows_removed bigint,
    added jsonb,
    removed jsonb,
    summary text
)
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off SET work_mem = '64MB'
AS $$
    WITH suspect AS MATERIALIZED (
        SELECT DISTINCT name
        FROM (VALUES (before), (after)) AS v (image), jsonb_object_keys(image) AS name
        WHERE before -> name IS DISTINCT FROM after -> name
    ), counted AS (
        SELECT name, content, sum(gain) AS gain, sum(drift) AS drift
        FROM suspect, LATERAL (VALUES (before -> name, -1, 0), (after -> name, 1, 1),
                (coalesce(twin, after) -> name, 0, -1)) AS v (contents, gain, drift),
            jsonb_array_elements(contents) AS content
        GROUP BY name, content HAVING sum(gain) <> 0 OR sum(drift) <> 0
    ), clock AS MATERIALIZED (
        SELECT to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS') COLLATE "C" AS earliest,
            to_char(at + (clock_timestamp() - now()) + '0.5 s', 'YYYY-MM-DD"T"HH24:MI:SS') AS latest
        FROM unnest(ARRAY[now() AT TIME ZONE 'UTC', localtimestamp]) AS at
    ), noisy AS (
        SELECT name, key FROM counted, jsonb_each(content)
        WHERE twin IS NOT NULL GROUP BY name, key
        HAVING coalesce(sum(gain) FILTER (WHERE value = 'null'), 0) <= 0
            AND (sum(drift::numeric * jsonb_hash_extended(value, 0)) <> 0
                OR bool_and(jsonb_typeof(value) = 'string' AND EXISTS (
                    SELECT FROM clock WHERE left(value #>> '{}', 19) BETWEEN earliest AND latest
                )) FILTER (WHERE gain > 0))
    ), net AS (
        SELECT name, content - coalesce(keys, '{}') AS content, sum(gain) AS gain
        FROM counted
        LEFT JOIN (SELECT name, array_agg(key) AS keys FROM noisy GROUP BY name) AS n USING (name)
        GROUP BY 1, 2 HAVING sum(gain) <> 0
    ), total AS (
        SELECT name,
            coalesce(sum(gain) FILTER (WHERE gain > 0), 0)::bigint AS gained,
            coalesce(sum(-gain) FILTER (WHERE gain < 0), 0)::bigint AS lost,
            (array_agg(content ORDER BY content) FILTER (WHERE gain > 0))[1:10] AS new,
            (array_agg(content ORDER BY content) FILTER (WHERE gain < 0))[1:10] AS old
        FROM net GROUP BY name
    )
    SELECT name, gained, lost, coalesce(to_jsonb(new), '[]'), coalesce(to_jsonb(old), '[]'),
        concat(name, ': ', gained, CASE gained WHEN 1 THEN ' row' ELSE ' rows' END, ' added, ',
            lost, ' removed', E'\n  - ' || left(old[1]::text, 200), E'\n  + ' || left(new[1]::text, 200))
    FROM total
    WHERE name <> 'idemkey.ledger' OR (SELECT count(*) FROM total) = 1
    ORDER BY name COLLATE "C"
$$;
COMMENT ON FUNCTION idemkey.changed_rows IS
    'internal: the tables in which two images differ';

-- The image of the schema leaves out the order of columns and the values of sequences.
CREATE FUNCTION idemkey.schema_image() RETURNS jsonb
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH object (classid, objid, objsubid, definition, acl) AS (
        SELECT tableoid, oid, 0, concat_ws(' ', 'owned by', relowner::regrole,
                CASE relpersistence WHEN 'u' THEN 'UNLOGGED' END,
                CASE WHEN relrowsecurity THEN 'ROW LEVEL SECURITY' END,
                CASE WHEN relforcerowsecurity THEN 'FORCED' END,
                CASE WHEN relkind IN ('r', 'p', 'm')
                    THEN 'REPLICA IDENTITY ' || nullif(relreplident, 'd')::text END,
                'WITH ' || reloptions::text,
                (SELECT 'OF ' || string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno)
                 FROM pg_inherits WHERE inhrelid = oid),
                pg_get_expr(relpartbound, oid),
                CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
                CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END,
                (SELECT format('AS %s INCREMENT %s FROM %s TO %s CYCLE %s', seqtypid::regtype,
                    seqincrement, seqmin, seqmax, seqcycle) FROM pg_sequence WHERE seqrelid = oid)),
            coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
        FROM pg_class WHERE oid >= 16384 AND relkind NOT IN ('i', 'I', 't')
        UNION ALL
        SELECT c.tableoid, c.oid, attnum, concat_ws(' ', format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(nullif(attcollation, 0), 'default'::regcollation)::regcollation,
                CASE WHEN attnotnull THEN 'NOT NULL' END,
                CASE attidentity WHEN 'a' THEN 'ALWAYS AS IDENTITY' WHEN 'd' THEN 'IDENTITY' END,
                CASE attgenerated WHEN '' THEN 'DEFAULT ' ELSE 'GENERATED ' END
                    || pg_get_expr(adbin, adrelid)),
            attacl
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'f', 'c') AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT 'pg_class'::regclass, indexrelid, 0,
            CASE WHEN indisvalid THEN pg_get_indexdef(indexrelid) ELSE 'invalid' END, NULL
        FROM pg_index WHERE indexrelid >= 16384
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_constraintdef(oid), NULL
        FROM pg_constraint WHERE oid >= 16384 AND contype <> 'n'
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_triggerdef(oid) || ' ENABLED ' || tgenabled::text, NULL
        FROM pg_trigger WHERE oid >= 16384 AND NOT tgisinternal
        UNION ALL
        SELECT tableoid, oid, 0, pg_get_ruledef(oid), NULL
        FROM pg_rewrite WHERE oid >= 16384 AND rulename <> '_RETURN'
        UNION ALL
        SELECT tableoid, oid, 0, concat_ws(' ', polcmd, polpermissive, polroles::regrole[],
            pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), NULL
        FROM pg_policy
        UNION ALL
        SELECT tableoid, oid, 0, CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END,
            coalesce(proacl, acldefault('f', proowner))
        FROM pg_proc WHERE oid >= 16384
        UNION ALL
        SELECT tableoid, oid, 0, concat_ws(' ',
                (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
                 FROM pg_enum WHERE enumtypid = t.oid),
                format_type(nullif(typbasetype, 0), typtypmod),
                CASE WHEN typnotnull THEN 'NOT NULL' END, 'DEFAULT ' || typdefault), NULL
        FROM pg_type AS t WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
        UNION ALL
        SELECT tableoid, oid, 0, NULL, coalesce(nspacl, acldefault('n', nspowner))
        FROM pg_namespace WHERE nspname !~ '^pg_'
        UNION ALL SELECT tableoid, oid, 0, extversion, NULL FROM pg_extension
        UNION ALL SELECT tableoid, oid, 0, NULL, defaclacl FROM pg_default_acl
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_authid
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_cast
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_collation
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_event_trigger
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_foreign_server
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_operator
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_publication
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_publication_rel
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_statistic_ext
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_ts_config
        UNION ALL SELECT tableoid, oid, 0, NULL, NULL FROM pg_ts_dict
    ), own AS MATERIALIZED (
        SELECT * FROM object
        WHERE (objid >= 16384 OR classid = 'pg_namespace'::regclass)
            AND (classid, objid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
    )
    SELECT jsonb_object_agg(o.type || ' ' || o.identity, concat_ws(' ', definition,
        (SELECT 'granted ' || string_agg(item::text, ', ' ORDER BY item::text)
         FROM unnest(acl) AS item),
        'described as ' || quote_literal(description)))
    FROM own
    CROSS JOIN pg_identify_object(classid, objid, objsubid) AS o
    LEFT JOIN pg_description AS d ON (d.classoid, d.objoid, d.objsubid) = (classid, objid, own.objsubid)
    WHERE coalesce(o.schema, '') !~ '^pg_(temp|toast)'
$$;
COMMENT ON FUNCTION idemkey.schema_image IS
    'internal: the definition of every object that a migration may have made';

CREATE FUNCTION idemkey.changed_objects(before jsonb, after jsonb) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT key || CASE
        WHEN b.value IS NULL THEN ' is extra'
        WHEN a.value IS NULL THEN ' is missing'
        WHEN a.value = 'invalid' THEN ' is invalid'
        WHEN length(a.value || b.value) > 300 OR a.value || b.value ~ '\n' THEN ' is defined differently'
        ELSE format(E' differs\n  - %s\n  + %s', b.value, a.value) END
    FROM jsonb_each_text(before) AS b FULL JOIN jsonb_each_text(after) AS a USING (key)
    WHERE b.value IS DISTINCT FROM a.value
    ORDER BY key ~ '^(table|view|type|schema) (?!column|constraint)' DESC, key COLLATE "C"
$$;
COMMENT ON FUNCTION idemkey.changed_objects IS
    'internal: the objects in which two images of a schema differ';
