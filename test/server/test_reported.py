"""Whole projects of kinds that a linter can misjudge.

cases/reported.jsonl is for "lint", and cases/observed.jsonl is for "check".  Both are
model-labelled.  A case's "schema" adds to cases/reported-schema.sql.
Its "deployed" files are committed before its "files" are
written.  "must" and "must_not" list rules or hazards with a finding above low, and
"any" is any such finding.
"""

import json
from operator import itemgetter
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("cases")
SCHEMA = (FOLDER / "reported-schema.sql").read_text()


def read_cases(name):
    return list(map(json.loads, (FOLDER / name).read_text().splitlines()))


def in_folder(files):
    return {f"db/{name}": text for name, text in files.items()}


def judge(project, case, command):
    flags = ["--schema=schema.sql"]
    project.write({"schema.sql": SCHEMA + case.get("schema", "")})
    if "deployed" in case:
        project.write(in_folder(case["deployed"]))
        project.commit()
        flags.append("--since=HEAD")
    project.write(in_folder(case["files"]))

    rows = [row for row in command(*flags, "db") if row["severity"] != "low"]
    found = {name for row in rows for name in (row["rule"], row["hazard"], "any")}
    assert found >= set(case["must"]), case["why"]
    assert not found & set(case["must_not"]), case["why"]


@pytest.mark.parametrize("case", read_cases("reported.jsonl"), ids=itemgetter("id"))
def test_lint(project, case):
    judge(project, case, project.rows)


@pytest.mark.parametrize("case", read_cases("observed.jsonl"), ids=itemgetter("id"))
def test_check(project, case):
    judge(project, case, project.check)
