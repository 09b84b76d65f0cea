"""What only running a migration shows, beside safe migrations that look alike."""

from operator import itemgetter

import pytest

from reported import judge, read_cases


@pytest.mark.parametrize("case", read_cases("verdicts.jsonl"), ids=itemgetter("id"))
def test_verdict(project, case):
    judge(project, case, project.check)
