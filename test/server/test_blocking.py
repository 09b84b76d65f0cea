"""Compares the "blocking" rules with what the server does.  See blocking/README.md."""

import json
import os
import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from blocking import columns, tables
from blocking.generator import generate, script
from blocking.observer import observe

LABELLED = Path(__file__).parent / "blocking" / "labelled.jsonl"
COUNT = int(os.environ.get("IDEMKEY_BLOCKING_CASES", 400))
SEED = os.environ.get("IDEMKEY_BLOCKING_SEED", "1")

NAMED_LOCK = re.compile(r"the ([A-Z ]+) lock on .*?(\w+)(?:,| stops)")
STATEMENT = re.compile(r"(?s)\S(?:(\$\w*\$).*?\1|'[^']*'|[^;])*;")

OWN_BACKFILL = "give it a value in every old row"

RESET = """
    DROP SCHEMA IF EXISTS public, x, y CASCADE;
    DROP ACCESS METHOD IF EXISTS other;
    CREATE SCHEMA public;
    RESET ALL;
    DISCARD TEMP
"""


@pytest.fixture
def session(start_cluster):
    # The tables are small, so the planner is told to act as on large ones.  The
    # time zone is the worse case, which the linter assumes.
    cluster = start_cluster(
        enable_seqscan="off",
        jit="off",
        timezone="Europe/Paris",
        wal_level="minimal",
        max_wal_senders=0,
    )
    session = cluster.connect()
    session.prepare_threshold = None
    session.execute("CREATE SCHEMA home; CREATE EXTENSION idemkey SCHEMA home")
    spare = cluster.home / "spare"
    spare.mkdir()
    os.chown(spare, cluster.home.stat().st_uid, -1)
    session.execute(f"CREATE TABLESPACE spare LOCATION '{spare}'")
    return session


def lint(session, *deploys, history=""):
    files = [{"name": "schema.sql", "script": history, "role": "history"}]
    files += [{"name": f"{n}.sql", "script": text} for n, text in enumerate(deploys)]
    cursor = session.cursor(row_factory=namedtuple_row)
    query = "SELECT * FROM idemkey.lint_files(%s)"
    return cursor.execute(query, [json.dumps(files)]).fetchall()


def blocking(findings):
    return [finding for finding in findings if finding.hazard == "blocking"]


def install_and_lint(session, schema, migration):
    """Makes the schema, and gives the findings for each way of learning of it."""
    session.execute(RESET)
    from_file = blocking(lint(session, migration, history=schema))
    session.execute(schema)
    return {"file": from_file, "catalog": blocking(lint(session, migration))}


def generated_cases(count):
    families = columns.FAMILIES | tables.FAMILIES
    return (generate(families, f"{SEED}/{number}") for number in range(count))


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
        for line, seen in enumerate(observations, 1):
            finding = by_line.get(line)
            if fault := disagreement(finding, seen):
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


def run_deploy(session, deploy):
    """Runs one deploy of a fix, and gives the statements that stopped writers."""
    sql = re.sub(r"(?m)^--.*\n", "", deploy)
    statements = [match[0] for match in STATEMENT.finditer(sql)]
    if "-- idemkey: no-transaction" in deploy:
        for statement in statements:
            session.execute(statement)
        return []
    observations = observe(session, statements, commit=True)
    return [text for text, seen in zip(statements, observations) if seen.blocks]


def fix_faults(session, fix):
    deploys = re.split(r"(?m)^(?=-- deploy (?!1:)\d+:)", fix)
    for finding in lint(session, *deploys):
        if finding.severity != "low":
            yield f"{finding.file}:{finding.line} {finding.rule}: {finding.message}"
    try:
        # What follows a backfill that is left to the user cannot run without it.
        for deploy in takewhile(lambda text: OWN_BACKFILL not in text, deploys):
            yield from (f"blocks: {text}" for text in run_deploy(session, deploy))
    except psycopg.DatabaseError as error:
        yield f"fails: {error}"


def test_fixes_run_without_blocking(session):
    tried = 0
    wrong = []
    for case in generated_cases(COUNT):
        session.execute(RESET)
        try:
            session.execute(script(case.schema))
            observe(session, case.migration[:1])
        except psycopg.DatabaseError:
            continue
        for finding in blocking(lint(session, script(case.migration[:1]))):
            tried += 1
            if faults := list(fix_faults(session, finding.fix)):
                wrong.append("\n".join([f"{case}-- fix", finding.fix, *faults, ""]))
    assert not wrong, f"{len(wrong)} of {tried} fixes\n" + "\n".join(wrong)
    assert tried > COUNT / 10
