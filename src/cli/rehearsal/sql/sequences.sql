-- For each column that takes its default from an ascending sequence, a query
-- that gives a row if the sequence's next value is not above all that the column
-- has.  Empty tables are left out.
WITH numbered (seqid, relid, number) AS (
    SELECT refobjid, adrelid, adnum
    FROM pg_attrdef AS d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
    WHERE refobjid IN (SELECT seqrelid FROM pg_sequence)
    UNION ALL
    SELECT objid, refobjid, refobjsubid
    FROM pg_sequence JOIN pg_depend ON (classid, objid) = ('pg_class'::regclass, seqrelid)
    WHERE deptype = 'i'
)
SELECT format('SELECT %s, %L, %L, %L, _next, nearest, least(high, %s), %L::boolean'
        ' FROM (SELECT last_value + is_called::int::numeric * %s FROM %s) AS s (_next),'
        ' LATERAL (SELECT min(%9$I), max(%9$I) FROM %10$s WHERE %9$I >= _next) AS t (nearest, high)'
        ' WHERE high IS NOT NULL',
    seqid, s.relname, t.relname, attname, seqmax,
    EXISTS (SELECT FROM pg_index WHERE indrelid = relid AND indisunique AND indnkeyatts = 1
        AND indkey[0] = number),
    seqincrement, seqid::regclass, attname, relid::regclass)
FROM numbered
JOIN pg_sequence ON seqrelid = seqid
JOIN pg_class AS s ON s.oid = seqid
JOIN pg_class AS t ON t.oid = relid
JOIN pg_attribute ON (attrelid, attnum) = (relid, number)
WHERE seqincrement > 0 AND atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
    AND NOT t.relispartition AND (t.relkind = 'p' OR t.relkind = 'r' AND pg_relation_size(relid) > 0)
ORDER BY relid
