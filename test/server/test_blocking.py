"""Compares the "blocking" rules with what the server does.  See blocking/README.md."""

import json
import re
from collections import Counter
from pathlib import Path

import psycopg
import pytest

from blocking.generator import script
from blocking.observer import observe
from blocking.server import COUNT, RESET, blocking, generated_cases, lint, open_session

LABELLED = Path(__file__).parent / "blocking" / "labelled.jsonl"

NAMED_LOCK = re.compile(r"the ([A-Z ]+) lock on .*?(\w+)(?:,| stops)")

MORE_LINES = re.compile(r"The same goes for lines? (.*)")


@pytest.fixture
def session(start_cluster):
    return open_session(start_cluster)


def install_and_lint(session, schema, migration):
    """Makes the schema, and gives the findings for each way of learning of it."""
    session.execute(RESET)
    from_file = blocking(lint(session, migration, history=schema))
    session.execute(schema)
    return {"file": from_file, "catalog": blocking(lint(session, migration))}


def disagreement(finding, seen):
    """Says how a statement's finding, or its lack of one, differs from what it did."""
    if not finding:
        return "missed" if seen.blocks else None
    if not seen.blocks:
        return "false alarm"
    if finding.rule != "work-under-lock":
        rule = "blocking-index" if seen.indexed else "constraint-scan"
        if finding.rule != ("table-rewrite" if seen.rewritten else rule):
            return "wrong rule"
    mode, table = NAMED_LOCK.search(finding.message).groups()
    if seen.locks.get(table) != mode.title().replace(" ", "") + "Lock":
        return "wrong lock"
    return None


def disagreements(findings, observations):
    for source, found in findings.items():
        by_line = {finding.line: finding for finding in found}
        more = "".join(MORE_LINES.findall(" ".join(f.message for f in found)))
        for line, seen in enumerate(observations, 1):
            finding = by_line.get(line)
            if str(line) in re.findall(r"\d+", more):
                fault = None if seen.blocks else "false alarm"
            else:
                fault = disagreement(finding, seen)
            if fault:
                said = finding and f"{finding.rule}: {finding.message}"
                yield f"{fault} at line {line}, by {source}: {seen}\n{said}"


def test_labelled_migrations(session):
    cases = [json.loads(line) for line in LABELLED.read_text().splitlines()]
    wrong = []
    for case in cases:
        findings = install_and_lint(session, case["schema"], case["migration"])
        for source, found in findings.items():
            if bool(found) != case["blocks"]:
                wrong.append(f"by {source}: {case}")
    assert len(cases) == 112
    assert not wrong, "\n".join(wrong)


def test_observer_agrees_with_labels(session):
    for case in map(json.loads, LABELLED.read_text().splitlines()):
        session.execute(RESET)
        session.execute(case["schema"])
        seen = observe(session, re.split(r"(?<=;)\n", case["migration"]))
        assert any(each.blocks for each in seen) == case["blocks"], case


def test_generated_migrations(session, capsys):
    counts = Counter()
    wrong = []
    for case in generated_cases(COUNT):
        schema, migration = script(case.schema), script(case.migration)
        session.execute(RESET)
        findings = {"file": blocking(lint(session, migration, history=schema))}
        try:
            session.execute(schema)
        except psycopg.DatabaseError:
            continue
        findings["catalog"] = blocking(lint(session, migration))
        try:
            observations = observe(session, case.migration)
        except psycopg.DatabaseError:
            continue
        counts["ran"] += 1
        counts["blocked"] += any(seen.blocks for seen in observations[:-1])
        if faults := list(disagreements(findings, observations)):
            wrong.append("\n".join([str(case), *faults, ""]))

    with capsys.disabled():
        print(f"[{counts['ran']} ran, {counts['blocked']} blocked]", end=" ")
    assert not wrong, f"{len(wrong)} disagreements\n" + "\n".join(wrong)
    assert counts["ran"] > COUNT / 2
    assert 0.2 < counts["blocked"] / counts["ran"] < 0.8
