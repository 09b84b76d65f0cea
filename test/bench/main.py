"""Compares keyed writes with their hand-written peers, in paired rounds.

Every way runs once in each round, so a machine whose speed drifts slows them
all alike, and the ratios hold steadier than the rates.
"""

import argparse
import os
import sys
from contextlib import ExitStack

from measure import BenchmarkError, execute, measure, template_for
from report import LEGEND, Round, summary
from workloads import SCENARIOS, Scenario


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
        choices=[scenario.name for scenario in SCENARIOS],
        help="may be repeated; default: all",
    )
    return parser.parse_args()


def run_rounds(scenario: Scenario, count: int, seconds: int) -> list[Round]:
    rounds, ways = [], scenario.ways
    with ExitStack() as stack:
        templates = {w: stack.enter_context(template_for(w, scenario)) for w in ways}
        for number in range(count):
            print(f"{scenario.name}: round {number + 1} of {count}", file=sys.stderr)
            # Take turns at going first.
            first = number % len(ways)
            order = ways[first:] + ways[:first]
            rounds.append(
                {way: measure(way, scenario, templates[way], seconds) for way in order}
            )
    return rounds


def main() -> None:
    arguments = parse_arguments()
    (version,) = execute("postgres", "SHOW server_version")
    print(
        f"PostgreSQL {version}, {os.cpu_count()} CPUs,"
        f" {arguments.rounds} rounds of {arguments.seconds} s"
    )
    for scenario in SCENARIOS:
        if not arguments.scenario or scenario.name in arguments.scenario:
            rounds = run_rounds(scenario, arguments.rounds, arguments.seconds)
            print(f"\n{summary(scenario, rounds)}\n", flush=True)
    print(LEGEND)


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
