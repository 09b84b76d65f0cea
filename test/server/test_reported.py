"""Whole projects of kinds that a linter can misjudge.

cases/reported.jsonl is for "lint", and cases/observed.jsonl is for "check".  A case's
"schema" adds to cases/reported-schema.sql.
"""

from operator import itemgetter

import pytest

from reported import FOLDER, judge, read_cases

SCHEMA = (FOLDER / "reported-schema.sql").read_text()


@pytest.mark.parametrize("case", read_cases("reported.jsonl"), ids=itemgetter("id"))
def test_lint(project, case):
    judge(project, case, project.rows, SCHEMA)


@pytest.mark.parametrize("case", read_cases("observed.jsonl"), ids=itemgetter("id"))
def test_check(project, case):
    judge(project, case, project.check, SCHEMA)
