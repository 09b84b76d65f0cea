"""Measures purge: what a pass reads, and WAL and space over the life of a key.

Time passes by the policy: results expire as they are saved, and tombstones when
they are old enough.  So nothing but purge and vacuum touches the ledger.
"""

import argparse
import time
from typing import Any, Callable

import psycopg

from main import positive
from measure import template_for
from report import table
from workloads import BATCH, Scenario

Session = psycopg.Connection[Any]

WRITING = Scenario("purge", (BATCH,), ())
COUNTERS = """
    SELECT pg_current_wal_insert_lsn() - '0/0', pg_relation_size('idemkey.ledger'),
        pg_indexes_size('idemkey.ledger')
"""

# In a transaction block, purge's reads are still in this backend's own counters.
SEEN = "SELECT pg_stat_get_xact_tuples_returned('idemkey.ledger'::regclass)"


def row_of(session: Session, query: str) -> Any:
    return session.execute(query).fetchone()


def write(session: Session, first: int, count: int) -> None:
    for start in range(first, first + count, BATCH.orders):
        session.execute(BATCH.script.replace(":n::", f"{start}::"))


def set_policy(session: Session, retention: str, tombstone: str) -> None:
    session.execute("SELECT idemkey.set_policy('*', %s, %s)", [retention, tombstone])


def reads_of_a_pass(session: Session, records: int) -> str:
    set_policy(session, "1 day", "7 days")
    write(session, 0, records)
    rows, first = [], records
    for due in 0, BATCH.orders, 10 * BATCH.orders, 100 * BATCH.orders:
        set_policy(session, "0", "7 days")
        write(session, first, due)
        first += due
        with session.transaction():
            (before,) = row_of(session, SEEN)
            start = time.perf_counter()
            session.execute("CALL idemkey.purge()")
            seconds = time.perf_counter() - start
            seen = row_of(session, SEEN)[0] - before
        rows.append([f"{due:,}", f"{seen:,}", f"{seen / first:.2%}", f"{seconds:.3f}"])
    return table(["records due", "rows read", "of the ledger", "seconds"], rows)


def life_of_a_key(session: Session, records: int, checkpoints: bool) -> str:
    def purge() -> None:
        session.execute("CALL idemkey.purge()")

    def vacuum() -> None:
        session.execute("VACUUM idemkey.ledger")

    def await_the_end() -> None:
        (left,) = row_of(session, "SELECT max(expires_at) - now() FROM idemkey.ledger")
        time.sleep(max(0, left.total_seconds()))

    rows = []

    def step(name: str, action: Callable[[], None]) -> float:
        if checkpoints:
            session.execute("CHECKPOINT")
        before, start = row_of(session, COUNTERS), time.perf_counter()
        action()
        seconds = time.perf_counter() - start
        wal, heap, index = row_of(session, COUNTERS)
        sizes = (f"{size / records:.0f}" for size in (wal - before[0], heap, index))
        rows.append([name, *sizes, f"{records / seconds:,.0f}"])
        return seconds

    set_policy(session, "0", "7 days")
    seconds = step("write", lambda: write(session, 0, records))
    vacuum()
    set_policy(session, "0", f"{2 * seconds + 1} s")
    step("tombstone", purge)
    assert row_of(session, "SELECT count(*) FROM idemkey.ledger") == (records,)
    step("vacuum", vacuum)
    await_the_end()
    step("delete", purge)
    assert row_of(session, "SELECT count(*) FROM idemkey.ledger") == (0,)
    step("vacuum", vacuum)
    return table(["bytes a key", "WAL", "heap", "index", "keys/s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/bin/bench purge", description=__doc__)
    parser.add_argument(
        "--records",
        type=positive,
        default=2_000_000,
        help="in whole thousands; default: 2000000",
    )
    records = parser.parse_args().records
    parts: dict[str, Callable[[Session], str]] = {
        "One pass": lambda s: reads_of_a_pass(s, records),
        "A key's life": lambda s: life_of_a_key(s, records, False),
        "With a checkpoint before each step": lambda s: life_of_a_key(s, records, True),
    }
    for title, measure in parts.items():
        with template_for(BATCH, WRITING) as database:
            with psycopg.connect(dbname=database, autocommit=True) as session:
                session.execute("SET synchronous_commit = off")
                session.execute(
                    "ALTER TABLE idemkey.ledger SET (autovacuum_enabled = off)"
                )
                print(f"\n{title}\n\n{measure(session)}", flush=True)


if __name__ == "__main__":
    main()
