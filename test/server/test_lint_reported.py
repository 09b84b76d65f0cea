"""Whole projects of kinds that a linter can misjudge.

cases/reported.jsonl is model-labelled.  A case's "schema" adds to
cases/reported-schema.sql.  Its "deployed" files are committed before its "files" are
written.  "must" and "must_not" list rules or hazards with a finding above low, and
"any" is any such finding.
"""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("cases")
SCHEMA = (FOLDER / "reported-schema.sql").read_text()
CASES = list(map(json.loads, (FOLDER / "reported.jsonl").read_text().splitlines()))


def in_folder(files):
    return {f"db/{name}": text for name, text in files.items()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(project, case):
    flags = ["--schema=schema.sql"]
    project.write({"schema.sql": SCHEMA + case.get("schema", "")})
    if "deployed" in case:
        project.write(in_folder(case["deployed"]))
        project.commit()
        flags.append("--since=HEAD")
    project.write(in_folder(case["files"]))

    rows = [row for row in project.rows(*flags, "db") if row["severity"] != "low"]
    found = {name for row in rows for name in (row["rule"], row["hazard"], "any")}
    assert found >= set(case["must"]), case["why"]
    assert not found & set(case["must_not"]), case["why"]
