"""Times "idemkey lint" with its cluster cached, and measures its memory."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from main import positive

LINT = ["idemkey", "lint"]
MEGABYTE = 1024 * 1024

# Each table is made, changed and written to, and one statement has a finding.
SCHEMA_CHANGES = """\
CREATE TABLE t{0} (id bigint PRIMARY KEY, name text NOT NULL, total numeric(12, 2));
ALTER TABLE t{0} ADD COLUMN created_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX t{0}_name ON t{0} (name) WHERE total > 0;
INSERT INTO t{0} (id, name) VALUES (1, 'first'), (2, 'second') ON CONFLICT DO NOTHING;
ALTER TABLE old{0} DROP COLUMN note;
"""
DATA = "INSERT INTO t (id, name) VALUES ({0}, 'one of many') ON CONFLICT DO NOTHING;\n"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bin/bench lint", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="histories to time")
    parser.add_argument(
        "--against", help="a command to time too, given each folder's SQL files"
    )
    parser.add_argument("--rounds", type=positive, default=7, help="default: 7")
    parser.add_argument(
        "--statements", type=positive, default=5000, help="default: 5000"
    )
    parser.add_argument("--megabytes", type=positive, default=50, help="default: 50")
    return parser.parse_args()


def check_status(command: list[str], status: int) -> None:
    """Linters exit with 1 for findings, and with more when they could not run."""
    if status not in (0, 1):
        sys.exit(f"error: {command[0]} exited with status {status}")


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    check_status(command, subprocess.call(command, stdout=subprocess.DEVNULL))
    return time.perf_counter() - start


def paired_medians(commands: list[list[str]], rounds: int) -> list[float]:
    """Every command runs once in each round, so drift slows them all alike."""
    samples = [[seconds(command) for command in commands] for _ in range(rounds)]
    return [median(column) for column in zip(*samples)]


def lint_of(path: Path, template: str, count: int) -> list[str]:
    with open(path, "w") as file:
        for number in range(max(1, count // template.count(";"))):
            file.write(template.format(number))
    return [*LINT, str(path)]


def fields_of(path: Path) -> dict[str, str]:
    """Gives an empty dict if the process has exited."""
    with suppress(OSError):
        return dict(line.split(":", 1) for line in path.read_text().splitlines())
    return {}


def family_memory(root: int) -> int:
    """The bytes resident for a process and those below it, shared ones once."""
    parents = {
        int(path.parent.name): int(fields_of(path).get("PPid", 0))
        for path in Path("/proc").glob("[0-9]*/status")
    }
    sizes = [
        fields_of(Path(f"/proc/{pid}/smaps_rollup")).get("Pss", "0")
        for pid, parent in parents.items()
        if root in (pid, parent, parents.get(parent))
    ]
    return sum(int(size.split()[0]) for size in sizes) * 1024


def peak_memory(command: list[str]) -> int:
    """The peak memory of the command and its server together."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, family_memory(process.pid))
            time.sleep(0.02)
    check_status(command, process.returncode)
    return peak


def memory_for(path: Path, template: str, megabytes: int) -> int:
    statement_size = len(template.format(100_000)) / template.count(";")
    count = int(megabytes * MEGABYTE / statement_size)
    return peak_memory(lint_of(path, template, count)) // MEGABYTE


def time_folder(folder: Path, against: str | None, rounds: int) -> str:
    files = sorted(str(path) for path in folder.rglob("*.sql"))
    commands = [[*LINT, str(folder)]]
    if against:
        commands.append([*shlex.split(against), *files])
    ours, *others = paired_medians(commands, rounds)
    comparison = "".join(
        f", {ours / t:.1f} times the other's {t:.3f} s" for t in others
    )
    return f"| {folder.name}, {len(files)} SQL files | {ours:.3f} s{comparison} |"


def main(scratch: Path) -> None:
    arguments = parse_arguments()
    count = arguments.statements
    commands = [
        lint_of(scratch / f"of_{n}.sql", SCHEMA_CHANGES, n)
        for n in (5, count, 10 * count)
    ]
    seconds(commands[0])
    small, once, tenfold = paired_medians(commands, arguments.rounds)

    print(f"{os.cpu_count()} CPUs, the median of {arguments.rounds} rounds\n")
    print("| input | cost |\n|---|---|")
    print(f"| one file of 5 statements | {small:.3f} s |")
    print(f"| {count} statements | {once:.3f} s |")
    print(f"| {10 * count} statements | {tenfold:.3f} s, {tenfold / once:.1f} times |")
    for folder in arguments.folders:
        print(time_folder(folder, arguments.against, arguments.rounds), flush=True)
    for kind, template in [("data", DATA), ("schema changes", SCHEMA_CHANGES)]:
        peak = memory_for(scratch / "large.sql", template, arguments.megabytes)
        print(f"| {arguments.megabytes} MB of {kind} | {peak} MB in all processes |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
