"""Compares keyed writes with their hand-written peers, in paired rounds.

Every way runs once in each round, so a machine whose speed drifts slows them
all alike, and the ratios hold steadier than the rates.
"""

import argparse
import os
import sys
from contextlib import ExitStack

from measure import BenchmarkError, execute, measure, paired_rounds, template_for
from report import LEGEND, summary
from size import compare_sizes
from standby import synchronous_standby
from workloads import SCENARIOS, Scenario

LEDGER_SIZE = "ledger-size"
NAMES = [*(scenario.name for scenario in SCENARIOS), LEDGER_SIZE]
GROUPS = sorted({name.split("/")[0] for name in NAMES if "/" in name})


def positive(text: str) -> int:
    number = int(text)
    if number < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bin/bench", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=7, help="default: 7")
    parser.add_argument(
        "--seconds", type=positive, default=3, help="for each run; default: 3"
    )
    parser.add_argument(
        "--scenario",
        action="append",
        choices=NAMES + GROUPS,
        help="may be repeated; a name before a slash chooses a group; default: all",
    )
    return parser.parse_args()


def run_scenario(scenario: Scenario, count: int, seconds: int) -> str:
    with ExitStack() as stack:
        templates = {
            way: stack.enter_context(template_for(way, scenario))
            for way in scenario.ways
        }
        if scenario.standby:
            stack.enter_context(synchronous_standby())
        rounds = paired_rounds(
            scenario, count, lambda way: measure(way, scenario, templates[way], seconds)
        )
    return summary(scenario, rounds)


def main() -> None:
    arguments = parse_arguments()
    (version,) = execute("postgres", "SHOW server_version")
    print(
        f"PostgreSQL {version}, {os.cpu_count()} CPUs,"
        f" {arguments.rounds} rounds of {arguments.seconds} s"
    )
    chosen = arguments.scenario or NAMES
    for scenario in SCENARIOS:
        if scenario.name in chosen or scenario.name.split("/")[0] in chosen:
            report = run_scenario(scenario, arguments.rounds, arguments.seconds)
            print(f"\n{report}", flush=True)
    if LEDGER_SIZE in chosen:
        for report in compare_sizes(arguments.rounds, arguments.seconds):
            print(f"\n{report}", flush=True)
    print(f"\n{LEGEND}")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
