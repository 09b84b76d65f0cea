"""Reading and judging the model-labelled cases in the folder "cases".

A case's "deployed" files are committed before its "files" are written.  "must" and
"must_not" list rules or hazards with a finding above low, and "any" is any such
finding.  A file whose text is null is deleted.
"""

import json
from pathlib import Path

FOLDER = Path(__file__).with_name("cases")


def read_cases(name):
    return list(map(json.loads, (FOLDER / name).read_text().splitlines()))


def in_folder(files):
    return {f"db/{name}": text for name, text in files.items()}


def judge(project, case, command, common_schema=""):
    schema = common_schema + case.get("schema", "")
    flags = ["--schema=schema.sql"] if schema else []
    project.write({"schema.sql": schema})
    if "deployed" in case:
        project.write(in_folder(case["deployed"]))
        project.commit()
        flags.append("--since=HEAD")
    project.write(in_folder(case["files"]))

    rows = [row for row in command(*flags, "db") if row["severity"] != "low"]
    found = {name for row in rows for name in (row["rule"], row["hazard"], "any")}
    assert found >= set(case["must"]), case["why"]
    assert not found & set(case["must_not"]), case["why"]
