"""Times one way of writing under one scenario, on the server that PGHOST names."""

import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from typing import Any, Callable, Iterator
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
    p99_microseconds: float
    rows: int
    wal_bytes: int
    stored_bytes: int


Round = dict[Way, Sample]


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
        install = (
            way.install.read_text() if way.install else "CREATE EXTENSION idemkey;"
        )
        execute(database, install + SCHEMA.read_text() + way.setup)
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


def choose_order(way: Way, scenario: Scenario) -> str:
    """The pgbench command that sets :n to a preloaded order or a new one."""
    return (
        f"\\set n CASE WHEN random(1, 100) <= {scenario.retries_of(way)}"
        f" THEN random(1, {scenario.preloaded})"
        f" ELSE random({10**17}, {10**18 - 1}) END"
    )


def check_rows(way: Way, scenario: Scenario, sample: Sample) -> None:
    retry_percent = scenario.retries_of(way) if way.keyed else 0
    fewest = sample.calls if retry_percent == 0 else 0
    most = 0 if retry_percent == 100 else sample.calls
    if not fewest <= sample.rows <= most:
        raise BenchmarkError(
            f"{scenario.name}: {way.name} wrote {sample.rows} rows"
            f" in {sample.calls} calls"
        )


def latencies(logs: Path) -> list[int]:
    lines = (line for log in logs.iterdir() for line in log.read_text().splitlines())
    return [int(line.split()[2]) for line in lines]


def measure_in(database: str, way: Way, scenario: Scenario, seconds: int) -> Sample:
    counters = COUNTERS.format(table=way.table)
    before = execute(database, counters)
    with TemporaryDirectory() as logs:
        calls, rate = pgbench(
            database,
            f"{choose_order(way, scenario)}\n{way.script}",
            f"--client={scenario.clients}",
            "--jobs=2",
            f"--time={seconds}",
            "--log",
            f"--log-prefix={logs}/latency",
            f"--sampling-rate={1 if way.orders > 1 else 0.2}",
        )
        p99 = quantiles(latencies(Path(logs)), n=100, method="inclusive")[-1]
    after = execute(database, counters)

    rows, wal_bytes, stored_bytes = (int(a - b) for a, b in zip(after, before))
    sample = Sample(
        calls * way.orders, rate * way.orders, p99, rows, wal_bytes, stored_bytes
    )
    check_rows(way, scenario, sample)
    return sample


def measure(way: Way, scenario: Scenario, template: str, seconds: int) -> Sample:
    with new_database(template) as database:
        set_synchronous_commit(database, scenario.synchronous_commit)
        execute(database, "CHECKPOINT")
        return measure_in(database, way, scenario, seconds)


def paired_rounds(
    scenario: Scenario, count: int, run: Callable[[Way], Sample]
) -> list[Round]:
    """Runs every way once in each round.  A different way goes first each time."""
    rounds, ways = [], scenario.ways
    for number in range(count):
        print(f"{scenario.name}: round {number + 1} of {count}", file=sys.stderr)
        first = number % len(ways)
        rounds.append({way: run(way) for way in ways[first:] + ways[:first]})
    return rounds
