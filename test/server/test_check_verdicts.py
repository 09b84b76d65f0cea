"""What only running a migration shows, each beside safe migrations that look like it."""

from operator import itemgetter

import pytest

from reported import judge, read_cases


@pytest.mark.parametrize("case", read_cases("verdicts.jsonl"), ids=itemgetter("id"))
def test_verdict(project, case):
    judge(project, case, project.check)
