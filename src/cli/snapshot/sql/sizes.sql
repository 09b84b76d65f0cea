-- The size of each table.  The count of rows errs on the large side, since a finding about
-- a small table does not stop a deploy.
--
-- The count of the last ANALYZE holds only if the table has not doubled since.  Many small
-- tables never have an ANALYZE.  For those we take the cumulative statistics, unless they
-- have been reset, and last of all the most rows that the table's pages can hold.
SELECT json_build_object('schema', nspname, 'table', relname,
    'pages', pages + coalesce(pg_relation_size(nullif(reltoastrelid, 0)) / block, 0), 'rows', CASE
        WHEN reltuples > 0 AND pages <= 2 * relpages::int8
            THEN round(reltuples::float8 * greatest(pages::float8 / nullif(relpages, 0), 1))
        WHEN live >= pages THEN live
        WHEN reltuples = 0 AND pages = relpages THEN live
        ELSE pages * (block / 28 - 1) END::int8)
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace,
    CAST(current_setting('block_size') AS int8) AS block,
    LATERAL (SELECT pg_relation_size(c.oid) / block, pg_stat_get_live_tuples(c.oid) OFFSET 0) AS now (pages, live)
WHERE c.oid = ANY (ARRAY(
        SELECT t.oid FROM pg_class AS t JOIN pg_am AS a ON a.oid = relam
        WHERE t.oid >= 16384 AND relkind IN ('r', 'm') AND amname = 'heap'
            AND (relpersistence = 'p' OR relpersistence = 'u' AND NOT pg_is_in_recovery())))
    -- Citus keeps the rows of an empty-looking table on other servers.
    AND (pages > 0 OR NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'))
ORDER BY nspname, relname
