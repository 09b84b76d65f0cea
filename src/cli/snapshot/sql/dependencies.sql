-- Each object, with one that must be created before it.  An object is its catalog's OID
-- and its own in one number, as in definitions.sql.
--
-- A part such as a view's rule, a table's row type or a domain's check is created with its
-- owner.  So the owner also needs whatever the part needs.
SELECT edge.object, edge.needed
FROM pg_depend,
    LATERAL (SELECT classid::int8 << 32 | objid::int8, refclassid::int8 << 32 | refobjid::int8) AS pair (part, whole),
    LATERAL (SELECT part, whole UNION ALL SELECT whole, part
        WHERE deptype = 'i' OR (classid, refclassid, deptype) = ('pg_constraint'::regclass, 'pg_type'::regclass, 'a')) AS edge (object, needed)
WHERE objid >= 16384 AND refobjid >= 16384 AND deptype IN ('n', 'a', 'i') AND part <> whole
