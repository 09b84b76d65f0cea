"""Times "idemkey check" on whole histories, and on the newest file of each."""

import argparse
import shlex
from pathlib import Path

from lint import paired_medians, seconds
from main import positive

CHECK = ["idemkey", "check"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bin/bench check", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="histories to time")
    parser.add_argument("--against", help="a command to time too, on the same paths")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    return parser.parse_args()


def time_path(path: Path, against: str | None, rounds: int) -> str:
    commands = [[*CHECK, str(path)]]
    if against:
        commands.append([*shlex.split(against), str(path)])
    ours, *others = paired_medians(commands, rounds)
    return f"{ours:.2f} s" + "".join(
        f", {ours / t:.2f} times the other's {t:.2f} s" for t in others
    )


def main() -> None:
    arguments = parse_arguments()
    print("| history | whole | newest file |\n|---|---|---|")
    for folder in arguments.folders:
        newest = max(folder.rglob("*.sql"))
        seconds([*CHECK, str(newest)])
        times = [
            time_path(path, arguments.against, arguments.rounds)
            for path in (folder, newest)
        ]
        print(f"| {folder} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
