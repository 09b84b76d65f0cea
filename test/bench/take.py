"""Times take() behind an old snapshot, and past another role's effects."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import psycopg

INSTALL = {
    "extension": "CREATE EXTENSION idemkey",
    "portable": (Path(__file__).parents[2] / "sql/portable/install.sql").read_text(),
}
TAKE = "SELECT FROM idemkey.take('charge', in_transaction => true)"
POLL = "SELECT FROM idemkey.poll('charge', 1, false)"
CALLS = 1000
SETTLED = 80_000
FOREIGN = 19_000

Connection = psycopg.Connection[Any]


def enqueue(session: Connection, count: int) -> None:
    session.execute(
        """SELECT count(idemkey.enqueue('charge', idemkey.generate(), '1', 'acme'))
        FROM generate_series(1, %s)""",
        [count],
    )


def milliseconds(session: Connection, query: str) -> str:
    """The median and the mean of many calls"""
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        session.execute(query)
        times.append(1000 * (time.perf_counter() - start))
    return f"{median(times):.2f}, {mean(times):.2f}"


def cells(session: Connection) -> str:
    idle = [milliseconds(session, query) for query in (TAKE, POLL)]
    enqueue(session, CALLS)
    return " | ".join([milliseconds(session, TAKE), *idle])


def rows(session: Connection, other: Connection) -> Iterator[tuple[str, str]]:
    empty = "TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox"
    yield "nothing", cells(session)

    other.execute(empty)
    enqueue(other, FOREIGN)
    yield f"{FOREIGN:,} effects of another role", cells(session)

    other.execute(empty)
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    for _ in range(SETTLED // 1000):
        enqueue(session, 1000)
        session.execute(
            """SELECT count(idemkey.succeed(key, attempt, NULL, scope))
            FROM idemkey.take('charge', 1000, '1 ms', true)"""
        )
    yield f"{SETTLED:,} settled since an old snapshot", cells(session)


def main() -> None:
    admin = psycopg.connect(dbname="postgres", autocommit=True)
    admin.execute("CREATE ROLE worker LOGIN")
    # The disk would hide the scan, and the client's time for each warning is not ours.
    admin.execute("ALTER SYSTEM SET fsync = off")
    admin.execute("SELECT pg_reload_conf()")
    admin.execute("ALTER ROLE worker SET client_min_messages = error")
    print("| edition | in the way | one is due | none is due | a worker's look |")
    for edition, script in INSTALL.items():
        admin.execute(f"CREATE DATABASE {edition}")
        with (
            psycopg.connect(dbname=edition, autocommit=True) as other,
            psycopg.connect(dbname=edition, user="worker", autocommit=True) as session,
        ):
            other.execute(script)
            for obstacle, times in rows(session, other):
                print(f"| {edition} | {obstacle} | {times} |", flush=True)


if __name__ == "__main__":
    main()
