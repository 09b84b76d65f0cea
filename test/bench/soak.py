"""Runs writes, replays, outbox work and purge together on a large ledger.

A key lives for 40 minutes, of which a result is kept for 10.  The ledger starts
with records that expire evenly over that time, so that purge has about as much
to remove as the clients write.  Autovacuum and checkpoints run as they would.
"""

import argparse
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

from main import positive
from measure import SCHEMA, BenchmarkError, execute, new_database
from report import table
from soak_workloads import KEY_ORDERS, LEDGERS, Ledger

CLIENTS = 4
WINDOWS = 6
SAMPLING = 0.05

# Loading must be over before the first record expires.
LOAD_SECONDS_A_RECORD = 12e-6

STATE = """
    SELECT pg_current_wal_insert_lsn() - '0/0', pg_relation_size(relid),
        pg_indexes_size(relid), n_live_tup, autovacuum_count
    FROM pg_stat_user_tables WHERE relid = '{}'::regclass
"""
HEADER = ["minute", "calls/s", "p99 ms", "WAL bytes/call"]
HEADER += ["heap MB", "index MB", "records", "vacuums"]


def load(database: str, ledger: Ledger, key: str, records: int) -> None:
    execute(database, "CREATE EXTENSION idemkey;" + SCHEMA.read_text())
    begins = time.time() + records * LOAD_SECONDS_A_RECORD
    values = {"key": key.replace(":n:", "n:"), "records": records, "begins": begins}
    for statement in ledger.load:
        execute(database, statement.format(**values))
    execute(database, f"VACUUM ANALYZE {ledger.table}")
    execute(database, "CHECKPOINT")
    time.sleep(max(0, begins - time.time()))


def start_clients(
    database: str, ledger: Ledger, key: str, seconds: int, folder: Path
) -> "subprocess.Popen[str]":
    options = [f"--client={CLIENTS}", "--jobs=2", f"--time={seconds}"]
    options += ["--log", f"--log-prefix={folder}/log", f"--sampling-rate={SAMPLING}"]
    options += ["--define=written=0", f"--define=clients={CLIENTS}"]
    for number, (script, weight) in enumerate(ledger.scripts):
        (folder / f"{number}.sql").write_text(script.replace("{key}", key))
        options.append(f"--file={folder}/{number}.sql@{weight}")
    return subprocess.Popen(
        ["pgbench", "--no-vacuum", "--protocol=prepared", *options, database],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_job(database: str, statement: str, until: float) -> None:
    """Rests for a minute after each run, as the extension's worker does."""
    while statement and time.time() < until:
        execute(database, statement)
        time.sleep(max(0, min(60, until - time.time())))


def latencies_by_window(folder: Path, start: float, width: float) -> list[list[int]]:
    windows: list[list[int]] = [[] for _ in range(WINDOWS)]
    for log in folder.glob("log.*"):
        for line in log.read_text().splitlines():
            _, _, latency, _, second, micros = line.split()
            ended = int(second) + int(micros) / 1e6 - start
            windows[min(int(ended / width), WINDOWS - 1)].append(int(latency))
    return windows


def soak(database: str, ledger: Ledger, key: str, seconds: int) -> str:
    width = seconds / WINDOWS
    with TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        states = [execute(database, STATE.format(ledger.table))]
        start = time.time()
        with start_clients(database, ledger, key, seconds, Path(folder)) as clients:
            job = pool.submit(run_job, database, ledger.job, start + seconds)
            while len(states) <= WINDOWS and not clients.poll():
                time.sleep(max(0, start + len(states) * width - time.time()))
                states.append(execute(database, STATE.format(ledger.table)))
            _, errors = clients.communicate()
        if clients.returncode != 0:
            raise BenchmarkError(f"pgbench failed:\n{errors}")
        job.result()
        windows = latencies_by_window(Path(folder), start, width)

    rows = []
    for number, latencies in enumerate(windows):
        wal, heap, index, records, vacuums = states[number + 1]
        calls = len(latencies) / SAMPLING
        rows.append(
            [f"{(number + 1) * width / 60:.3g}", f"{calls / width:,.0f}"]
            + [f"{quantiles(latencies, n=100)[-1] / 1000:.1f}"]
            + [f"{int(wal - states[number][0]) / calls:,.0f}"]
            + [
                f"{heap / 1e6:,.0f}",
                f"{index / 1e6:,.0f}",
                f"{records:,}",
                str(vacuums),
            ]
        )
    return table(HEADER, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/bin/bench soak", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=30, help="default: 30")
    parser.add_argument(
        "--records", type=positive, default=20_000_000, help="default: 20000000"
    )
    parser.add_argument("--ledger", action="append", choices=LEDGERS)
    parser.add_argument("--keys", action="append", choices=KEY_ORDERS)
    arguments = parser.parse_args()

    for order in arguments.keys or KEY_ORDERS:
        for name in arguments.ledger or LEDGERS:
            ledger, key = LEDGERS[name], KEY_ORDERS[order]
            with new_database("template0") as database:
                load(database, ledger, key, arguments.records)
                report = soak(database, ledger, key, 60 * arguments.minutes)
            print(f"\n{name}, {order} keys\n\n{report}", flush=True)


if __name__ == "__main__":
    main()
