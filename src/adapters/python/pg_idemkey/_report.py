"""Telling the database what became of attempts, for as long as that takes."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from time import monotonic
from typing import Any, Literal

from ._coroutines import unless_cancelled
from ._database import Database, is_closed
from ._source import TRIES, Source, backoff, is_conflict, is_transient
from .attempt import Answer, Attempt, FollowUp, Lease, Steps, news_of
from .events import Event, emit, log
from .http import sqlstate

REPORT = "SELECT state FROM idemkey.exchange(%s::text::jsonb)"
REPORT_AND_FORBID_COMMIT = """
    SELECT is_first, state, idemkey.forbid_commit(%s::text)
    FROM idemkey.exchange(%s::text::jsonb)"""
ALLOW_COMMIT = "SELECT idemkey.allow_commit(%s::text)::text"

# A worker that is ending repeats a report for this long, even if its lease has ended.
GRACE_SECONDS = 3

# How far a transaction got: to its start, or to an error of the application's own
Stage = Literal["connecting", "begun", "refused"]


def tell(steps: Steps, attempt: Attempt, state: str, start: float) -> None:
    """Tells on_event()'s callbacks of an effect's state."""
    name, seconds = (attempt.key, attempt.scope), monotonic() - start
    emit(Event("effect", steps.operation, *name, seconds, None, state, attempt.number))


def follow_up_of(steps: Steps, outcome: str) -> FollowUp | None:
    return {"succeeded": steps.on_success, "failed": steps.on_failure}.get(outcome)


async def follow_up(
    connection: Database, step: FollowUp, attempt: Attempt, value: Any
) -> None:
    """Runs on_success or on_failure in the transaction that records the outcome."""
    result = step(connection.db, attempt, value)
    if connection.is_async:
        # A plain function could not have awaited its statements, so they never ran.
        if not inspect.isawaitable(result):
            raise TypeError("on an async connection, the follow-up must be async")
        result = await unless_cancelled(result)
    if (
        inspect.isawaitable(result)
        or inspect.isgenerator(result)
        or inspect.isasyncgen(result)
    ):
        raise TypeError(f"the follow-up returned {result!r}, which would never run")
    await connection.flush()


@dataclass
class Report:
    lease: Lease
    answer: Answer
    # When to send it, by monotonic()
    due: float = -inf
    # How often it has failed, and how often the database was there when it did
    failures: int = 0
    refusals: int = 0
    first_failure: float = inf
    # Has withdraw() returned it?
    was_withdrawn: bool = False


def as_json(reports: Sequence[Report]) -> str:
    """Returns the first argument of idemkey.exchange()."""

    def element(answer: Answer) -> str:
        attempt, seconds = answer.attempt, answer.seconds
        head = json.dumps([answer.outcome, attempt.key, attempt.scope, attempt.number])
        delay = json.dumps(None if seconds is None else str(seconds))
        return f"{head[:-1]},{answer.json},{delay}]"

    return f"[{','.join(element(report.answer) for report in reports)}]"


class Reporter:
    """The reports of one worker that have yet to commit"""

    def __init__(self, source: Source, steps: Steps) -> None:
        self.source, self.steps = source, steps
        self.reports: list[Report] = []
        # Did the last transaction fail to begin?
        self.is_cut_off = False

    @property
    def due(self) -> float:
        """When send() will next have something to do"""
        return min((report.due for report in self.reports), default=inf)

    def add(self, lease: Lease, answer: Answer) -> None:
        self.reports.append(Report(lease, answer))

    def withdraw(self) -> list[Report]:
        """Hands over all the reports, for a take, if each is new and has no follow-up.

        A follow-up might change the role or scope, on which the take depends.
        """
        reports = self.reports
        if any(r.was_withdrawn or r.failures or self._follow_up(r) for r in reports):
            return []
        self.reports = []
        return reports

    def restore(self, reports: list[Report]) -> None:
        """Takes back withdrawn reports, since the take has failed."""
        self.reports += [replace(report, was_withdrawn=True) for report in reports]

    def _follow_up(self, report: Report) -> FollowUp | None:
        return follow_up_of(self.steps, report.answer.outcome)

    def _goes_alone(self, report: Report) -> bool:
        """A hook that fails after a commit drops the rest of its hooks."""
        may_add_hooks = self.source.has_commit_hooks and self._follow_up(report)
        return report.refusals > 0 or bool(may_add_hooks)

    async def send(self, is_ending: bool) -> None:
        """Sends the reports that are due, in one transaction.

        If the database refuses that, each goes alone from then on.  A worker that
        `is_ending` waits for no outage past a lease.
        """
        now = monotonic()
        due = [report for report in self.reports if report.due <= now]
        self.reports = [report for report in self.reports if report.due > now]

        together = [report for report in due if not self._goes_alone(report)]
        alone = [[report] for report in due if self._goes_alone(report)]
        for batch in together, *alone:
            if batch:
                await self._send(batch, is_ending)

    async def finish(self) -> None:
        """Sends all the reports, and waits until that is done."""
        await self.send(True)
        while self.reports:
            await self.source.sleep(self.due - monotonic())
            await self.send(True)

    async def _send(self, batch: list[Report], is_ending: bool) -> None:
        stage: Stage = "connecting"
        try:
            async with self.source.connected() as connection, connection.transaction():
                stage, driver = "begun", await connection.driver()
                try:
                    states = await self._record(connection, batch)
                except Exception as error:
                    if not sqlstate(error) and not is_closed(driver):
                        stage = "refused"
                    raise
        except Exception as error:
            for report in batch:
                if self._keep(report, error, stage, len(batch) == 1, is_ending):
                    self.reports.append(report)
        else:
            for report, state in zip(batch, states):
                tell(self.steps, report.lease.attempt, state, report.lease.begin)
        self.is_cut_off = stage == "connecting" and bool(self.reports)

    async def _record(self, connection: Database, batch: list[Report]) -> list[str]:
        """Records the reports, and returns each effect's state.

        A follow-up comes straight after its own report, so that it runs under that key.
        """
        if not any(map(self._follow_up, batch)):
            return [state for state, in await connection.rows(REPORT, as_json(batch))]

        states, cursor = [], None
        for report in batch:
            [(is_first, state, cursor)] = await connection.rows(
                REPORT_AND_FORBID_COMMIT, cursor, as_json([report])
            )
            if is_first and (step := self._follow_up(report)):
                answer = report.answer
                await follow_up(connection, step, answer.attempt, answer.value)
            states.append(state)
        await connection.rows(ALLOW_COMMIT, cursor)
        return states

    def _keep(
        self,
        report: Report,
        error: Exception,
        stage: Stage,
        was_alone: bool,
        is_ending: bool,
    ) -> bool:
        """Decides what follows a failure.  Returns whether there is more to send."""
        lease, now = report.lease, monotonic()
        report.failures += 1
        report.refusals += stage != "connecting"
        report.first_failure = min(report.first_failure, now)

        must_split = stage != "connecting" and not was_alone
        may_pass = stage == "connecting" or stage == "begun" and is_transient(error)
        is_patient = now < lease.end or (
            now < report.first_failure + GRACE_SECONDS
            if is_ending
            else report.refusals < TRIES
        )
        if must_split or may_pass and is_patient and not self.source.is_lost:
            if report.failures == 1 and not is_conflict(error):
                news = news_of(report.answer)
                log.warning(
                    "will again report %s, which got %s", lease, news, exc_info=error
                )
            report.due = now + backoff(report.failures)
            return True
        if report.answer.outcome != "unknown":
            report.answer = lease.abandoned(error, report.answer)
            return True
        # IK006 means that another attempt, or an operator, has taken over.
        if sqlstate(error) != "IK006":
            log.error("could not abandon %s", lease, exc_info=error)
        return False
