-- The policies that the events in $1 have created or altered, and that compare a column
-- with itself.  The columns are the event's number and a message.
SELECT max(n), format('Policy %I on %s compares %s with itself, so that condition does not tell one row from another. '
    'In a subquery, qualify a column of the outer table with that table''s name', polname, polrelid::regclass, operand[2])
FROM jsonb_to_recordset($1) AS event (n int, kind text, oid oid) JOIN pg_policy USING (oid),
    regexp_match(concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)),
        '\((\(?([a-z_"][\w."]*)(?:\)::[\w ]+)?) = \1\)') AS operand
WHERE kind IN ('created', 'altered') AND operand[2] NOT IN ('true', 'false')
GROUP BY polname, polrelid, operand
ORDER BY 1
