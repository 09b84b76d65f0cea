"""Describes a database's schema and rows, so that two can be compared."""

OURS = """
    (SELECT oid FROM pg_namespace
     WHERE nspname !~ '^(pg_|information_schema$|idemkey$|home$)')
"""

# The fix for a repeated write keeps its marks here.
RELATIONS = f"""
    (SELECT oid FROM pg_class
     WHERE relnamespace IN {OURS} AND relname !~ '^applied_change')
"""

# The order of columns is left out, since a new column can only go last.  So are
# the names of NOT NULL constraints, which PostgreSQL 18 takes from the column, and
# a foreign key's copies for partitions, which VALIDATE does not always mark.
SCHEMA = f"""
    SELECT concat_ws(' ', oid::regclass, relkind, relpersistence, reltablespace,
        reloptions, relrowsecurity, pg_get_expr(relpartbound, oid), pg_get_viewdef(oid))
    FROM pg_class WHERE oid IN {RELATIONS}
    UNION ALL
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod),
        attnotnull, attidentity, attgenerated, attcollation::regcollation,
        pg_get_expr(adbin, adrelid))
    FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid AND relkind IN ('r', 'p')
        LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid IN {RELATIONS} AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint
    WHERE (conrelid IN {RELATIONS} OR contypid <> 0 AND connamespace IN {OURS})
        AND contype <> 'n' AND NOT (contype = 'f' AND conparentid <> 0)
    UNION ALL
    SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid, indisclustered)
    FROM pg_index WHERE indrelid IN {RELATIONS}
    UNION ALL
    SELECT concat_ws(' ', inhrelid::regclass, inhparent::regclass) FROM pg_inherits
    UNION ALL
    SELECT concat_ws(' ', seqrelid::regclass, seqtypid::regtype, seqincrement)
    FROM pg_sequence
    UNION ALL
    SELECT pg_get_triggerdef(oid) FROM pg_trigger
    WHERE tgrelid IN {RELATIONS} AND NOT tgisinternal
    UNION ALL
    SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace IN {OURS}
    UNION ALL
    SELECT concat_ws(' ', enumtypid::regtype, enumlabel) FROM pg_enum
"""

TABLES = f"""
    SELECT oid::regclass::text FROM pg_class
    WHERE oid IN {RELATIONS} AND relkind IN ('r', 'm') AND relispopulated
"""

# A row is known by its id, or else by its place in the order of its values.
COLUMNS = """
    SELECT key, jsonb_agg(value ORDER BY row -> 'id', row)::text
    FROM (SELECT to_jsonb(x.*) AS row FROM ONLY {} AS x) AS rows, jsonb_each(row)
    GROUP BY key
"""


def snapshot(session):
    """Maps each object's definition to None, and each column to its values."""
    described = {text: None for (text,) in session.execute(SCHEMA)}
    for (table,) in session.execute(TABLES).fetchall():
        for column, values in session.execute(COLUMNS.format(table)):
            described[f"the values of {table}.{column}"] = values
    return described


def differences(wanted, twin, got):
    """What "got" has wrong.  Values that differ in the twin are random, and pass."""
    return sorted(
        ("lacks " if key not in got else "changes " if key in wanted else "has ") + key
        for key in wanted.keys() | got.keys()
        if key not in wanted or key not in got or wanted[key] == twin[key] != got[key]
    )
