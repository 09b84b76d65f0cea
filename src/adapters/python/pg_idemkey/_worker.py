"""The loop that takes effects, calls the provider for several at once, and reports."""

import asyncio
import threading
from collections.abc import Sequence
from math import inf
from time import monotonic

from ._calls import Tasks, Threads
from ._libraries import database
from ._purge import Purger
from ._report import Report, Reporter, as_json, tell
from ._source import Source, is_transient
from .attempt import Answer, Lease, Steps
from .events import log

TAKE = """
    SELECT state, key, scope, request, attempt, downstream_key, lease_seconds
    FROM idemkey.exchange(%s::text::jsonb, %s::text, %s::int, %s::boolean)"""

# The pause grows to this while takes fail, or calls end with no known outcome.
SETBACK_SECONDS = 1
# How often a take is thorough, and so warns of effects that are another role's
THOROUGH_SECONDS = 60
# How often we look at `stop`
GLANCE_SECONDS = 0.1

Stop = threading.Event | asyncio.Event


async def take(
    source: Source,
    steps: Steps,
    count: int,
    is_thorough: bool,
    reports: Sequence[Report] = (),
) -> list[Lease]:
    """Leases up to `count` effects, and in the same transaction records the reports.

    Tells of those, and of the effects that it has found dead or unknown.
    """
    leases = []
    rows = await source.rows(
        TAKE, as_json(reports), steps.operation, count, is_thorough
    )
    for report, (state, *_) in zip(reports, rows):
        tell(steps, report.lease.attempt, state, report.lease.begin)
    for state, *row in rows[len(reports) :]:
        leased = Lease(steps, row)
        if state == "pending":
            leases.append(leased)
        else:
            tell(steps, leased.attempt, state, leased.begin)
    return leases


async def attempt(source: Source, leased: Lease) -> None:
    """Makes one attempt in the caller's thread, and reports it."""
    asked = leased.ask(source.is_async)
    try:
        answer = await (
            asyncio.wait_for(asked, leased.attempt.timeout)
            if source.is_async
            else asked
        )
    except asyncio.TimeoutError:
        answer = leased.timed_out()
    reporter = Reporter(source, leased.steps)
    reporter.add(leased, answer)
    await reporter.finish()


class Worker:
    """An attempt has one of the slots from its lease until its report commits."""

    def __init__(
        self,
        source: Source,
        steps: Steps,
        stop: Stop | None,
        concurrency: int,
        pause: float,
    ) -> None:
        if not isinstance(concurrency, int) or not 1 <= concurrency < 2**31:
            raise ValueError("concurrency must be a whole number, and at least 1")
        if not pause >= 0:
            raise ValueError("pause must not be negative")
        self.source, self.steps, self.stop = source, steps, stop
        self.concurrency, self.pause = concurrency, pause
        self.reporter, self.purger = Reporter(source, steps), Purger(source)
        tidy = (lambda: None) if source.is_pool else database(source.db).tidy_thread
        self.calls = Tasks() if source.is_async else Threads(tidy)
        self.awaited: set[Lease] = set()

        # When the next take is due, and the next thorough one
        self.take_at = self.thorough_at = -inf
        self.setbacks = 0

    async def run(self) -> None:
        source = self.source
        if not source.is_pool:
            source.connect = await database(source.db).connector()
        try:
            await self._loop()
        finally:
            self.calls.close()
            await self.purger.join()
            await source.close()
        if source.is_lost:
            raise RuntimeError("the connection was lost: give work() a pool")

    @property
    def _is_ending(self) -> bool:
        return self.source.is_lost or self.stop is not None and self.stop.is_set()

    @property
    def _free_slots(self) -> int:
        """After an outage we report first, or a take could repeat our own call."""
        if self._is_ending or self.reporter.is_cut_off:
            return 0
        return self.concurrency - len(self.awaited) - len(self.reporter.reports)

    async def _loop(self) -> None:
        while True:
            is_take_due = not self._is_ending and self.take_at <= monotonic()
            if is_take_due and (reports := self.reporter.withdraw()):
                await self._take(reports)
            else:
                await self.reporter.send(self._is_ending)
                if is_take_due and self._free_slots > 0:
                    await self._take([])
            if self._is_ending and not self.awaited and not self.reporter.reports:
                return
            take_at = self.take_at if self._free_slots > 0 else inf
            deadlines = (leased.deadline for leased in self.awaited)
            until = min(take_at, self.reporter.due, *deadlines)
            await self._collect(max(min(until - monotonic(), GLANCE_SECONDS), 0))

    async def _take(self, reports: list[Report]) -> None:
        wanted, is_thorough = self._free_slots, self.thorough_at <= monotonic()
        try:
            await self.purger.start_if_due()
            leases = await take(self.source, self.steps, wanted, is_thorough, reports)
        except Exception as error:
            if reports:
                return self.reporter.restore(reports)
            # A worker that has never worked is set up wrongly.
            if self.thorough_at == -inf and not is_transient(error):
                raise
            log.error("could not take effects of %s: %r", self.steps.operation, error)
            return self._set_back()
        if is_thorough:
            self.thorough_at = monotonic() + THOROUGH_SECONDS
        if not leases:
            self.setbacks = 0
        if len(leases) < wanted:
            self.take_at = monotonic() + self.pause

        for leased in leases:
            self.awaited.add(leased)
            self.calls.start(leased)

    async def _collect(self, seconds: float) -> None:
        """Waits that long for a call to end, and notes each that has or is overdue."""
        for leased, end in await self.calls.wait(seconds):
            if leased in self.awaited:
                self._note(
                    leased, end if isinstance(end, Answer) else leased.abandoned(end)
                )
            elif isinstance(end, Answer) and end.outcome != "unknown":
                self.reporter.add(leased, end)

        now = monotonic()
        for leased in [each for each in self.awaited if each.deadline <= now]:
            self.calls.interrupt(leased)
            self._note(leased, leased.timed_out())

    def _note(self, leased: Lease, answer: Answer) -> None:
        self.awaited.remove(leased)
        self.reporter.add(leased, answer)
        if answer.outcome == "unknown":
            self._set_back()
        else:
            self.setbacks = 0

    def _set_back(self) -> None:
        """Slows down, so that an outage at the provider leaves few effects unknown."""
        self.setbacks = min(self.setbacks + 1, 10)
        seconds = min(0.025 * 2.0**self.setbacks, SETBACK_SECONDS)
        self.take_at = monotonic() + max(seconds, self.pause)
