-- What is worth trying of the objects that the events in $1 have created: an array of the
-- functions and tables to send statements to, and one of foreign keys.  Each is null if empty.
WITH event AS MATERIALIZED (
    SELECT * FROM jsonb_to_recordset($1) AS (kind text, oid oid, number int)
), new (oids) AS MATERIALIZED (
    SELECT array_agg(oid) FROM event WHERE kind = 'created' AND number = 0
)
SELECT nullif(ARRAY(
        SELECT oid FROM pg_proc WHERE oid = ANY (oids) AND prokind IN ('f', 'p')
            AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
            AND prolang IN (SELECT oid FROM pg_language WHERE lanpltrusted) AND pronamespace <> pg_my_temp_schema()
        UNION SELECT tgrelid FROM pg_trigger WHERE oid = ANY (oids) AND NOT tgisinternal
        UNION SELECT polrelid FROM pg_policy WHERE oid = ANY (oids)
        UNION SELECT conrelid FROM pg_constraint WHERE oid = ANY (oids) AND contype = 'c' AND conrelid = ANY (oids)
        UNION SELECT oid FROM pg_class WHERE oid = ANY (oids) AND relkind = 'r' AND EXISTS (SELECT FROM pg_publication)
    ), '{}'), nullif(ARRAY(
        -- Only a key that sets a column can make its own child refuse a row.
        SELECT oid FROM pg_constraint AS k
        WHERE confdeltype IN ('n', 'd') AND conparentid = 0
            AND (EXISTS (SELECT FROM event WHERE (kind, oid) = ('altered', conrelid) AND number = ANY (conkey))
                OR EXISTS (SELECT FROM pg_constraint WHERE oid = ANY (oids) AND conrelid = k.conrelid AND conkey <@ k.conkey))
            AND (EXISTS (SELECT FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attnotnull)
                OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = k.conrelid AND contype = 'c' AND conkey <@ k.conkey))
    ), '{}')
FROM new
