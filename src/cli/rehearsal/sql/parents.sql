-- For each foreign key whose OID is in $1: commands that give a parent a child and then
-- delete the parent, the child table's name, the key's, the start of a message, and the
-- checks that are on the key's columns alone.  The parent's other keys are turned off,
-- since one of them might refuse first.
SELECT format('SET LOCAL session_replication_role = replica;'
        ' UPDATE %1$s SET (%3$s) = (SELECT %4$s FROM %2$s WHERE (%4$s) IS NOT NULL LIMIT 1)'
        ' WHERE (tableoid, ctid) = (SELECT tableoid, ctid FROM %1$s LIMIT 1);'
        ' ALTER TABLE %2$s DISABLE TRIGGER ALL, ENABLE TRIGGER %5$I; RESET session_replication_role;'
        ' DELETE FROM %2$s WHERE (%4$s) IN (SELECT %3$s FROM %1$s)',
        conrelid::regclass, confrelid::regclass, own, theirs, tgname),
    (SELECT relname FROM pg_class WHERE oid = conrelid), conname,
    format('Deleting a row of %s that %s refers to always fails, in the action of foreign key %I',
        confrelid::regclass, conrelid::regclass, conname),
    (SELECT string_agg(conname, ' ') FROM pg_constraint WHERE conrelid = c.conrelid AND contype = 'c' AND conkey <@ c.conkey)
FROM pg_constraint AS c JOIN pg_trigger ON (tgconstraint, tgrelid) = (c.oid, confrelid) AND tgtype & 8 <> 0, LATERAL (
    SELECT string_agg(quote_ident(a.attname), ', ' ORDER BY n), string_agg(quote_ident(b.attname), ', ' ORDER BY n)
    FROM unnest(conkey, confkey) WITH ORDINALITY AS k (child, parent, n)
    JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (conrelid, child)
    JOIN pg_attribute AS b ON (b.attrelid, b.attnum) = (confrelid, parent)) AS columns (own, theirs)
WHERE c.oid = ANY ($1::oid[])
ORDER BY c.oid
