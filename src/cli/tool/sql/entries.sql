-- The entries of the transcript at the path $1, in the order in which they ran.
SELECT sql, transaction, begun, kind, array_to_string(tables, E'\n'), does_more,
    search_path, lock_timeout, database, is_conditional
FROM string_to_table(pg_read_file($1), E'\n', '') WITH ORDINALITY AS l (line, number),
    jsonb_to_record(line::jsonb) AS e (time numeric, sql text, transaction text, begun boolean,
        kind text, tables text[], does_more boolean, search_path text, lock_timeout int, database text,
        is_conditional boolean)
WHERE line IS NOT NULL
ORDER BY time, number
