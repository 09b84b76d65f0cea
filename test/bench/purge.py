"""Compares the rate at which purge removes records with that of writing them.

A record is purged twice, to a tombstone and then away, and both are timed.
"""

import time
from statistics import median

from measure import choose_order, execute, new_database, pgbench, template_for
from report import spread, table
from workloads import BATCH, KEYED_INSERT, Scenario, Way

ROUNDS = 5
SECONDS = 3
WRITING = Scenario("purge", (KEYED_INSERT, BATCH), ())


def timed_purge(database: str) -> float:
    start = time.perf_counter()
    execute(database, "CALL idemkey.purge()")
    return time.perf_counter() - start


def rates(way: Way, template: str) -> tuple[float, float, float]:
    """Returns the records written, made tombstones, and removed in a second."""
    with new_database(template) as database:
        execute(database, f"ALTER DATABASE {database} SET synchronous_commit = off")
        execute(database, "SELECT idemkey.set_policy('*', retention => '0')")
        calls, rate = pgbench(
            database,
            f"{choose_order(way, WRITING)}\n{way.script}",
            f"--client={WRITING.clients}",
            "--jobs=2",
            f"--time={SECONDS}",
        )
        burying = timed_purge(database)
        execute(database, "UPDATE idemkey.ledger SET expires_at = now()")
        execute(database, "VACUUM idemkey.ledger")
        removing = timed_purge(database)
        assert execute(database, "SELECT count(*) FROM idemkey.ledger") == (0,)
    records = calls * way.orders
    return rate * way.orders, records / burying, records / removing


def row(way: Way) -> list[str]:
    with template_for(way, WRITING) as template:
        rounds = [rates(way, template) for _ in range(ROUNDS)]
    return [
        way.name,
        f"{median(written for written, _, _ in rounds):,.0f}",
        spread([buried / written for written, buried, _ in rounds]),
        spread([removed / written for written, _, removed in rounds]),
    ]


if __name__ == "__main__":
    header = ["written by", "written/s", "x for making tombstones", "x for removing"]
    print(table(header, [row(way) for way in WRITING.ways]))
