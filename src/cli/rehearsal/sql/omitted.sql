-- Did table $1 refuse a row only for columns that are not in the JSON array $4, and how
-- many of those have a default?  $2 is the constraint's name, or else $3 is the column's.
--
-- A check does not count if a trigger may compute its columns from the others.
SELECT bool_and(NOT $4::jsonb ? attname AND attgenerated = '' AND (c.oid IS NULL OR contype = 'c' AND NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = attrelid AND tgtype & 7 = 7))),
    count(*) FILTER (WHERE atthasdef AND c.oid IS NOT NULL)
FROM pg_attribute LEFT JOIN pg_constraint AS c ON conrelid = attrelid AND conname = $2 AND attnum = ANY (conkey)
WHERE attrelid = $1::oid AND (c.oid IS NOT NULL OR $2 = '' AND attname = $3)
