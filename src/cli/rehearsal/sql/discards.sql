-- A trigger that makes table $1 pass over every row of the command $2, whatever the row:
-- its function returns only NULL, or NEW, which is null in a DELETE.  The second column
-- is a query whose result changes if any of the table's rows does.  The third says whether
-- the trigger may be there to store new rows in another table.
SELECT format('trigger %I discards the row, since its function returns null%s', tgname,
        CASE WHEN prosrc ~* '\mreturn\s+new\s*;' THEN '. NEW is null in a DELETE' END),
    format('SELECT sum(hashtext(t.*::text)) FROM %s AS t', tgrelid::regclass),
    tgtype = 7 AND prosrc ~* '\m(insert\s+into|merge|execute|perform|call)\M'
FROM pg_trigger JOIN pg_proc AS p ON p.oid = tgfoid JOIN pg_language AS l ON l.oid = prolang,
    -- The bits of tgtype for a row trigger that fires before the command
    LATERAL (SELECT 3 | CASE $2 WHEN 'INSERT' THEN 4 WHEN 'DELETE' THEN 8 ELSE 16 END) AS v (bits)
WHERE tgrelid = $1 AND tgtype & bits = bits AND tgenabled IN ('O', 'A') AND tgqual IS NULL AND lanname = 'plpgsql'
    AND prosrc !~* format('\mreturn\M(?!\s+(null%s)\s*;)', CASE $2 WHEN 'DELETE' THEN '|new' END)
ORDER BY tgname LIMIT 1
