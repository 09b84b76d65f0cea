"""Small migrations of kinds that linters get wrong, and the manual's coverage.

cases/cases.jsonl is model-labelled, against cases/cases-schema.sql.  "expect" lists
[rule, line] pairs that must appear.  "forbid" lists rules or hazards that must not,
and "*" forbids anything above low.
"""

import json
import re
from pathlib import Path

import pytest
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from command import OBSERVED_RULES

ROOT = Path(__file__).parents[2]
FOLDER = Path(__file__).with_name("cases")
SCHEMA = (FOLDER / "cases-schema.sql").read_text()
CASES = [json.loads(line) for line in (FOLDER / "cases.jsonl").read_text().splitlines()]


@pytest.fixture
def session(start_cluster):
    session = start_cluster().connect()
    session.execute("CREATE EXTENSION idemkey")
    session.row_factory = namedtuple_row
    return session


def lint_cases(session, history):
    """The findings of each case, by its name."""
    query = "SELECT * FROM idemkey.lint_files(%s)"
    return {
        case["name"]: session.execute(
            query, [Jsonb([*history, {"script": case["migration"]}])]
        ).fetchall()
        for case in CASES
    }


def faults(case, findings):
    found = [[finding.rule, finding.line] for finding in findings]
    yield from (f"no {pair}" for pair in case["expect"] if pair not in found)
    for finding in findings:
        names = {finding.rule, finding.hazard, finding.severity != "low" and "*"}
        if names & set(case["forbid"]):
            yield f"{finding.rule} at line {finding.line}"


def test_cases_hold_wherever_the_schema_comes_from(session):
    from_file = lint_cases(session, [{"script": SCHEMA, "role": "history"}])
    session.execute(SCHEMA)
    from_catalog = lint_cases(session, [])

    for case in CASES:
        name = case["name"]
        assert list(faults(case, from_file[name])) == [], name
        # Only the catalog can add a table's size to a message.
        assert [finding[:8] for finding in from_catalog[name]] == [
            finding[:8] for finding in from_file[name]
        ], name


def test_every_rule_is_documented_and_tested(session):
    rules = session.execute("SELECT * FROM idemkey.lint_rules").fetchall()
    outputs = "".join(path.read_text() for path in ROOT.glob("expected/lint_*.out"))
    assert not re.search("^!!!", outputs, re.M)

    for rule in rules:
        page = (ROOT / f"docs/rules/{rule.hazard}.md").read_text()
        assert re.search(rf"^## `?{rule.rule}`?$", page, re.M), rule.rule
        # A line that lint() prints, or a row that cases() has checked
        fired = rf"^\d+(:\d+)? {rule.rule}\b|^[\w:, -]*\b{rule.rule}\b[\w:, -]*\|"
        assert rule.rule in OBSERVED_RULES or re.search(fired, outputs, re.M), rule.rule


def test_a_sequence_may_be_widened_in_another_file(session):
    session.execute("CREATE TABLE hit (id serial PRIMARY KEY)")
    column = {"deploy": "a", "script": "ALTER TABLE hit ALTER id TYPE bigint"}
    sequence = {"deploy": "a", "script": "ALTER SEQUENCE hit_id_seq AS bigint"}
    query = "SELECT FROM idemkey.lint_files(%s) WHERE rule = 'narrow-sequence'"

    def count(*files):
        return session.execute(query, [Jsonb(files)]).rowcount

    assert (count(column), count(column, sequence)) == (1, 0)


SYNTAX_OF_18 = {
    "ALTER TABLE t ALTER CONSTRAINT k NOT ENFORCED": ["drop-constraint"],
    "ALTER TABLE t ADD CHECK (v > 0) NOT ENFORCED": [],
    "ALTER TABLE t ADD c int GENERATED ALWAYS AS (v) VIRTUAL": [],
    "ALTER TABLE t ADD c int GENERATED ALWAYS AS (v) VIRTUAL NOT NULL": [
        "constraint-scan"
    ],
}


def test_newest_syntax(session):
    major = session.info.server_version // 10000
    session.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v int CONSTRAINT k REFERENCES t)"
    )
    query = "SELECT rule, message FROM idemkey.lint(%s) WHERE severity <> 'low'"
    for statement, rules in SYNTAX_OF_18.items():
        found = session.execute(query, [statement]).fetchall()
        if major >= 18:
            assert [finding.rule for finding in found] == rules, statement
        else:
            assert found[0].message.endswith(f"as parsed by PostgreSQL {major}.")
