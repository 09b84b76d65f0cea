"""Summarising a scenario's rounds as a Markdown table."""

from statistics import median

from measure import Round
from workloads import PLAIN, Scenario, Way

LEGEND = """\
Each figure is the median over the rounds. A ratio compares runs of the same round,
and its lowest and highest values follow it. Stored bytes are what a key adds to a
plain row, indexes included. A plain INSERT cannot replay: it always writes a row."""


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def ratio(rounds: list[Round], way: Way, baseline: Way) -> str:
    if way == baseline:
        return "1"
    ratios = [r[way].calls_per_second / r[baseline].calls_per_second for r in rounds]
    return spread(ratios)


def stored_bytes_per_record(rounds: list[Round], way: Way) -> str:
    added = [
        r[way].stored_bytes / r[way].rows - r[PLAIN].stored_bytes / r[PLAIN].rows
        for r in rounds
        if way.keyed and r[way].rows and PLAIN in r
    ]
    return f"{median(added):.0f}" if added else "-"


def row(scenario: Scenario, rounds: list[Round], way: Way) -> list[str]:
    return [
        way.name,
        f"{median(r[way].calls_per_second for r in rounds):,.0f}",
        *(ratio(rounds, way, baseline) for baseline in scenario.baselines),
        f"{median(r[way].p99_microseconds for r in rounds) / 1000:.2f}",
        f"{median(r[way].wal_bytes / r[way].calls for r in rounds):.0f}",
        stored_bytes_per_record(rounds, way),
    ]


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, cells, widths)) + " |"
        for cells in [header, rule, *rows]
    )


def summary(scenario: Scenario, rounds: list[Round]) -> str:
    title = (
        f"{scenario.name}: {scenario.clients} clients, prepared statements,"
        f" synchronous_commit = {scenario.synchronous_commit}"
    )
    header = [
        "way",
        "calls/s",
        *(f"x {baseline.name}" for baseline in scenario.baselines),
        "p99 ms",
        "WAL bytes/call",
        "stored bytes/record",
    ]
    rows = [row(scenario, rounds, way) for way in scenario.ways]
    return f"{title}\n\n{table(header, rows)}"
