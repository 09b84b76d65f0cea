"""Making one attempt at an effect, and telling the database what became of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from ._coroutines import resolved
from ._database import Database
from ._json import to_json
from .events import Event, emit, log
from .http import sqlstate

REPORT = "SELECT idemkey.{}(%s::text, %s::int, %s::text::jsonb, %s::text{})"
SUCCEED = REPORT.format("succeed", "")
FAIL = REPORT.format("fail", "")
RETRY = REPORT.format("fail", ", make_interval(secs => %s::float8)")
ABANDON = REPORT.format("abandon", "")
SETTLED = {SUCCEED: "succeeded", FAIL: "failed"}

STATUS = "SELECT state, result::text FROM idemkey.status(%s::text, %s::text)"


class Failed(Exception):
    """The provider refused for good, and no attempt has applied the effect."""

    def __init__(self, error: Any) -> None:
        self.error = error


class RetryLater(Exception):
    """No attempt has applied the effect, and another may be made in a while."""

    def __init__(self, error: Any, seconds: float) -> None:
        self.error, self.seconds = error, seconds


@dataclass(frozen=True)
class Attempt:
    """One try at an effect.  Send `downstream_key` to the provider."""

    key: str
    scope: str
    request: Any
    number: int
    downstream_key: str


FollowUp = Callable[[Any, Attempt, Any], object]


async def follow_up(
    connection: Database, step: FollowUp | None, attempt: Attempt, value: Any
) -> None:
    """Runs on_success or on_failure in the transaction that records the outcome."""
    if step is None:
        return
    result = step(connection.db, attempt, value)
    if connection.is_async:
        # A plain function could not have awaited its statements, so they never ran.
        if not inspect.isawaitable(result):
            raise TypeError("on an async connection, the follow-up must be async")
        result = await result
    if (
        inspect.isawaitable(result)
        or inspect.isgenerator(result)
        or inspect.isasyncgen(result)
    ):
        raise TypeError(f"the follow-up returned {result!r}, which would never run")
    await connection.flush()
    if await connection.xid() is None:
        raise RuntimeError("a statement ended the transaction")


@dataclass(frozen=True)
class Steps:
    """The application's functions for one kind of effect.  Effect describes them."""

    operation: str
    perform: Callable[[Attempt], Any]
    on_success: FollowUp | None = None
    on_failure: FollowUp | None = None

    def _tell(self, attempt: Attempt, state: str, start: float) -> None:
        name, seconds = (attempt.key, attempt.scope), perf_counter() - start
        emit(
            Event("effect", self.operation, *name, seconds, None, state, attempt.number)
        )

    async def _attempt(self, connection: Database, attempt: Attempt) -> bool:
        """Performs the effect and reports it.  Returns whether the outcome is known."""
        start = perf_counter()

        async def report(sql: str, value: Any, *more: object) -> None:
            step = {SUCCEED: self.on_success, FAIL: self.on_failure}.get(sql)
            async with connection.transaction():
                [(is_first,)] = await connection.rows(
                    sql,
                    *(attempt.key, attempt.number, to_json(value), attempt.scope),
                    *more,
                )
                if is_first:
                    await follow_up(connection, step, attempt, value)
                # Only the server knows whether an unsettled effect has attempts left.
                if not (state := SETTLED.get(sql)):
                    [(state, _)] = await connection.rows(
                        STATUS, attempt.key, attempt.scope
                    )
            self._tell(attempt, state, start)

        name = f"attempt {attempt.number} of {self.operation} {attempt.key}"
        news = "no answer"
        try:
            try:
                result = self.perform(attempt)
                if connection.is_async:
                    result = await resolved(result)
            except Failed as failure:
                await report(FAIL, failure.error)
            except RetryLater as failure:
                await report(RETRY, failure.error, failure.seconds)
            else:
                news = f"the result {result!r}"
                await report(SUCCEED, result)
            return True
        except Exception as error:
            # The log may be the only trace of a result that could not be saved.
            log.exception("abandoning %s, which got %s", name, news)
            reason = f"{error!r}, after {news}"

        try:
            await report(ABANDON, reason)
        except Exception as error:
            # IK006 means that another attempt, or an operator, has taken over.
            if sqlstate(error) != "IK006":
                raise
        return False
