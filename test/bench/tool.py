"""Times what "idemkey lint --run" adds to a migration tool's own time.

Each round runs the tool once by itself, in a new database of a running server,
and once under idemkey.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from statistics import median

from lint import LINT, seconds
from main import positive
from measure import execute


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bin/bench tool", description=__doc__)
    parser.add_argument("project", type=Path, help="the folder to run the tool in")
    parser.add_argument("command", help="as for --run")
    parser.add_argument("folders", nargs="+", help="the migrations, from the project")
    parser.add_argument("--rounds", type=positive, default=7, help="default: 7")
    return parser.parse_args()


def seconds_alone(command: str) -> float:
    execute("postgres", "DROP DATABASE IF EXISTS tool")
    execute("postgres", "CREATE DATABASE tool")
    variables = {"PGDATABASE": "tool", "DATABASE_URL": "postgresql:///tool"}
    start = time.perf_counter()
    subprocess.run(
        command, shell=True, check=True, capture_output=True, env=os.environ | variables
    )
    return time.perf_counter() - start


def main() -> None:
    arguments = parse_arguments()
    os.chdir(arguments.project)
    watched = [*LINT, "--run", arguments.command, *arguments.folders]
    seconds(watched)
    rounds = [
        (seconds_alone(arguments.command), seconds(watched))
        for _ in range(arguments.rounds)
    ]
    added = [under - alone for alone, under in rounds]
    print(
        f"The tool takes {median(alone for alone, _ in rounds):.2f} s, and --run adds"
        f" {median(added):.2f} s ({min(added):.2f} to {max(added):.2f})."
    )


if __name__ == "__main__":
    main()
