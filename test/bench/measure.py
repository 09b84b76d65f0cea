"""Running one way under one scenario, on the server that libpq is pointed at."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator
from uuid import uuid4

import psycopg

from workloads import Scenario, Way

SCHEMA = Path(__file__).with_name("peers.sql")

COUNTERS = """
    SELECT (SELECT count(*) FROM {table}),
           pg_current_wal_insert_lsn() - '0/0',
           sum(pg_total_relation_size(relid))
    FROM pg_stat_user_tables
"""


class BenchmarkError(Exception):
    """A run failed, or did other work than it was meant to measure."""


@dataclass(frozen=True)
class Sample:
    """What one timed run did."""

    calls: int
    calls_per_second: float
    rows: int
    wal_bytes: int
    stored_bytes: int


def execute(database: str, statement: str) -> Any:
    with psycopg.connect(dbname=database, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone() if cursor.description else None


@contextmanager
def new_database(template: str) -> Iterator[str]:
    name = f"bench_{uuid4().hex}"
    execute("postgres", f"CREATE DATABASE {name} TEMPLATE {template}")
    yield name
    execute("postgres", f"DROP DATABASE {name}")


def pgbench(database: str, script: str, *options: str) -> tuple[int, float]:
    """Returns the number of calls made, and their rate."""
    run = subprocess.run(
        ["pgbench", "--no-vacuum", "--protocol=prepared", "--file=-"]
        + [*options, database],
        input=script,
        capture_output=True,
        text=True,
    )
    calls = re.search(r"actually processed: (\d+)", run.stdout)
    rate = re.search(r"^tps = ([\d.]+)", run.stdout, re.MULTILINE)
    if run.returncode != 0 or not calls or not rate:
        raise BenchmarkError(f"pgbench failed:\n{run.stderr}")
    return int(calls[1]), float(rate[1])


def set_synchronous_commit(database: str, value: str) -> None:
    execute(database, f"ALTER DATABASE {database} SET synchronous_commit = {value}")


@contextmanager
def template_for(way: Way, scenario: Scenario) -> Iterator[str]:
    """Yields a database in the state that every round starts from."""
    with new_database("template0") as database:
        execute(database, "CREATE EXTENSION idemkey;" + SCHEMA.read_text())
        if scenario.preloaded:
            set_synchronous_commit(database, "off")
            pgbench(
                database,
                f"\\set n :n + 1\n{way.script}",
                "--define=n=0",
                f"--transactions={scenario.preloaded}",
            )
            execute(database, "VACUUM ANALYZE")
        yield database


def choose_order(scenario: Scenario) -> str:
    """The pgbench command that sets :n to a preloaded order or a new one."""
    return (
        f"\\set n CASE WHEN random(1, 100) <= {scenario.retry_percent}"
        f" THEN random(1, {scenario.preloaded})"
        f" ELSE random({10**17}, {10**18 - 1}) END"
    )


def check_rows(way: Way, scenario: Scenario, sample: Sample) -> None:
    retry_percent = scenario.retry_percent if way.keyed else 0
    fewest = sample.calls if retry_percent == 0 else 0
    most = 0 if retry_percent == 100 else sample.calls
    if not fewest <= sample.rows <= most:
        raise BenchmarkError(
            f"{scenario.name}: {way.name} wrote {sample.rows} rows"
            f" in {sample.calls} calls"
        )


def measure(way: Way, scenario: Scenario, template: str, seconds: int) -> Sample:
    counters = COUNTERS.format(table=way.table)
    with new_database(template) as database:
        set_synchronous_commit(database, scenario.synchronous_commit)
        execute(database, "CHECKPOINT")
        before = execute(database, counters)
        calls, rate = pgbench(
            database,
            f"{choose_order(scenario)}\n{way.script}",
            f"--client={scenario.clients}",
            "--jobs=2",
            f"--time={seconds}",
        )
        after = execute(database, counters)
    rows, wal_bytes, stored_bytes = (int(a - b) for a, b in zip(after, before))
    sample = Sample(
        calls * way.orders, rate * way.orders, rows, wal_bytes, stored_bytes
    )
    check_rows(way, scenario, sample)
    return sample
