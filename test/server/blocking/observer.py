"""Runs statements on a real server, and records what each did to the old tables."""

from dataclasses import dataclass

# The modes that conflict with a writer's RowExclusiveLock, weakest first
STRONG_MODES = [
    "ShareLock",
    "ShareRowExclusiveLock",
    "ExclusiveLock",
    "AccessExclusiveLock",
]

TABLES = """
    SELECT oid FROM pg_class
    WHERE oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
      AND relnamespace <> 'idemkey'::regnamespace
"""

STATE = """
    SELECT c.oid, c.relname, c.relkind, c.relfilenode, pg_relation_size(c.oid) > 0,
        pg_stat_get_xact_tuples_returned(c.oid) + coalesce(i.returned, 0),
        coalesce(i.files, '{}'),
        ARRAY(SELECT mode FROM pg_locks
              WHERE relation = c.oid AND pid = pg_backend_pid())
    FROM pg_class AS c, LATERAL (
        SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) AS returned,
            array_agg(pg_relation_filenode(indexrelid)) AS files
        FROM pg_index WHERE indrelid = c.oid) AS i
    WHERE c.oid = ANY (%s::oid[])
"""

# Every table with rows has more than this, and a query by key reads fewer.
FEW_ROWS = 10


@dataclass
class TableState:
    name: str
    kind: str
    file: int
    has_rows: bool
    rows_read: int
    index_files: list
    modes: list

    @property
    def strong_mode(self):
        """The strongest lock held on the table, if that stops writers."""
        modes = set(self.modes) & set(STRONG_MODES)
        if self.kind == "m":
            # A concurrent refresh, the view's only kind of writer, takes this itself.
            modes.discard("ExclusiveLock")
        return max(modes, key=STRONG_MODES.index, default=None)


@dataclass
class Observation:
    """What one statement did.  Tables are given by name."""

    rewritten: set
    indexed: set
    read: set
    locks: dict

    @property
    def blocks(self):
        return bool(self.locks and (self.rewritten or self.read))


def table_states(session, tables):
    rows = session.execute(STATE, [tables]).fetchall()
    return {oid: TableState(*state) for oid, *state in rows}


def compare(before, after):
    seen = Observation(set(), set(), set(), {})
    for oid in before.keys() & after.keys():
        old, new = before[oid], after[oid]
        if new.strong_mode:
            seen.locks[new.name] = new.strong_mode
        if new.file != old.file and new.has_rows:
            seen.rewritten.add(new.name)
        if new.rows_read - old.rows_read > FEW_ROWS:
            seen.read.add(new.name)
            if set(new.index_files) - set(old.index_files):
                seen.indexed.add(new.name)
    return seen


def observe(session, statements, commit=False):
    """Runs the statements in one transaction, and gives an Observation of each."""
    tables = [oid for oid, in session.execute(TABLES)]
    observations = []
    with session.transaction(force_rollback=not commit):
        before = table_states(session, tables)
        for statement in statements:
            session.execute(statement)
            after = table_states(session, tables)
            observations.append(compare(before, after))
            before = after
    return observations
