-- The notes in the transcript at the path $1: the values that the tool wrote to
-- its version table, each with the file of $2 that it names, if any.
--
-- We compare every value that was written to any table with every way of naming
-- each file.  The column that names the most files, most surely, is the tool's.
-- If a snapshot knows version tables, $3 has their names, and it is one of those.
-- Sureness runs from 8, for a file's name or checksum, through its version and
-- its title, down to 2, for a string that is quoted in its text.
-- Entries are numbered as in entries.sql, and both they and the files from 0.
WITH file AS MATERIALIZED (
    SELECT ordinality - 1 AS file, text, folders,
        -- Of a file and its compiled copy, the source has the lower number.
        2 * (folders && '{build,dist,out,target}')::int + (path !~ '(?<![.]d)[.][cm]?ts$')::int AS derivation,
        lower(substring(app FROM '\mlabel\s*=\s*["''](\w+)')) AS label,
        -- Some tools give each migration a folder, with a file of a fixed name.
        CASE WHEN stem IN ('up', 'migration', 'index') THEN folders[cardinality(folders)] ELSE stem END AS stem
    FROM ROWS FROM (json_to_recordset($2) AS (path text, text text, app text)) WITH ORDINALITY,
        string_to_array(lower(path), '/') AS parts,
        trim_array(parts, 1) AS folders,
        regexp_replace(parts[cardinality(parts)], '(\.up)?\.[a-z]+$', '') AS stem
), any_name AS (
    SELECT file, name, sureness, count(*) OVER (PARTITION BY name, sureness) AS sharers
    FROM file, substring(stem FROM '^[vm]?(\d+(?:[._-]\d+(?![a-z\d]))*)') AS version,
        LATERAL (
            VALUES (stem, 8),
                (regexp_replace(translate(version, '_-', '..'), '\m0+(?=\d)', '', 'g'), 6),
                (regexp_replace(translate(version, '._-', ''), '^0+(?=\d)', ''), 5),
                (substring(version FROM '^0*(\d+)'), 5),
                (substring(stem FROM '^[vm]?\d[\d._-]*[._-](.+)'), 4)
            UNION ALL
            SELECT word[1], 4 FROM regexp_matches(stem, '[a-z\d]{6,}', 'g') AS word WHERE word[1] ~ '\d'
            UNION ALL
            SELECT DISTINCT lower(quoted[1]), 2 FROM regexp_matches(text, '["'']([\w.-]+)["'']', 'g') AS quoted
        ) AS way (name, sureness)
), name AS MATERIALIZED (
    -- A word that many files share names none of them.
    SELECT file, name, sureness, NULL::bigint AS occurrence FROM any_name WHERE sureness = 8 OR sharers <= 20
    UNION ALL
    -- Files with the same checksum take its notes in turn.
    SELECT file, checksum, 8, row_number() OVER (PARTITION BY checksum ORDER BY file)
    FROM file, LATERAL (VALUES (encode(sha256(convert_to(text, 'UTF8')), 'hex')), (md5(text))) AS c (checksum)
), written AS MATERIALIZED (
    SELECT row_number() OVER (ORDER BY entry, r.ordinality) AS id, entry, oid, "table", key AS "column",
        value #>> '{}' AS value, jsonb_typeof(value) = 'number' AS is_number,
        row_number() OVER (PARTITION BY "table", key, value ORDER BY entry, r.ordinality) AS occurrence,
        -- The row's other strings, such as the name of a Django app
        jsonb_path_query_array("values" - key, '$.* ? (@.type() == "string")') AS context
    FROM (
        SELECT row_number() OVER (ORDER BY (parsed -> 'time')::numeric, number) - 1 AS entry, parsed -> 'rows' AS rows
        FROM string_to_table(pg_read_file($1), E'\n', '') WITH ORDINALITY AS l (line, number),
            CAST(line AS jsonb) AS parsed
        WHERE line IS NOT NULL
    ) AS e,
        ROWS FROM (jsonb_to_recordset(rows) AS (oid oid, "table" text, "values" jsonb)) WITH ORDINALITY AS r,
        jsonb_each("values")
), match AS MATERIALIZED (
    -- A small number is as likely to be the key of a row that a migration inserts.
    SELECT id, entry, oid, "table", "column", value, context, file,
        max(sureness) AS sureness, max(CASE WHEN is_number AND length(value) < 6 THEN 2 ELSE sureness END) AS weight
    FROM written AS w,
        regexp_replace(lower(value), '^.*[/\\](?!(up|migration|index)\.)|(/(up|migration|index)|\.up)?\.[a-z]+$', '', 'g') AS stem,
        LATERAL (VALUES (lower(value)), (stem), (CASE WHEN stem ~ '^v?\d[\d._-]*$'
            THEN regexp_replace(translate(stem, '_-v', '..'), '\m0+(?=\d)', '', 'g') END)) AS form (name)
        JOIN name AS n USING (name)
    WHERE n.occurrence IS NULL OR n.occurrence = w.occurrence
    GROUP BY id, entry, oid, "table", "column", value, context, file
), version_column AS (
    SELECT "table", "column" FROM match
    WHERE $3::jsonb = '[]' OR substring("table" FROM '([^."]+)"?$') IN (
        SELECT substring(known FROM '([^."]+)"?$') FROM jsonb_array_elements_text($3) AS known)
    GROUP BY "table", "column"
    ORDER BY least(count(DISTINCT file), count(DISTINCT (value, context))) * max(weight) DESC,
        count(DISTINCT entry) DESC, min(oid), "column"
    LIMIT 1
), note AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY id) AS position FROM written JOIN version_column USING ("table", "column")
), candidate AS MATERIALIZED (
    -- Several folders may have a 0001_initial.  A note is a folder's if its context
    -- names that folder or its app's label, or else if more notes of that context are.
    SELECT id, position, note.context, file, sureness, text IS NOT NULL AS is_readable, derivation,
        sureness = max(sureness) OVER (PARTITION BY id) AS is_surest,
        (SELECT coalesce(max(CASE WHEN label = lower(word) THEN 0
                WHEN label IS NULL THEN array_position(folders, lower(word)) - cardinality(folders) END), -1000)
            FROM jsonb_array_elements_text(note.context) AS word) AS nearness,
        count(*) FILTER (WHERE sureness > 2) OVER (PARTITION BY note.context, folders) AS company
    FROM note JOIN match USING (id) JOIN file USING (file)
), claim AS (
    -- A file also quotes the migrations that it depends on, but they ran before it.
    SELECT *, rank() OVER (PARTITION BY file ORDER BY sureness DESC, nearness DESC, company DESC,
        CASE WHEN sureness = 2 THEN id END DESC)
    FROM candidate WHERE is_surest
), unambiguous AS (
    SELECT file FROM claim WHERE rank = 1
    GROUP BY file
    HAVING count(DISTINCT context) = 1 OR max(position) - min(position) + 1 = count(*)
), owner AS (
    SELECT DISTINCT ON (id) id, file
    FROM claim JOIN unambiguous USING (file) WHERE rank = 1
    ORDER BY id, nearness DESC, is_readable DESC, derivation, company DESC, file
)
SELECT entry, file, value, "table" FROM note LEFT JOIN owner USING (id) ORDER BY id
