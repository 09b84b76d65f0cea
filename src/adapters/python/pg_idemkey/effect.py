"""Effects outside the database: enqueueing them, and the worker that runs them."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from threading import Event
from typing import Any, Literal

from ._database import Database, database
from ._json import from_json, to_json
from ._standby import watch
from .claim import Name, as_text, claim_of
from .http import sqlstate

log = logging.getLogger("pg_idemkey")

ENQUEUE = """
    SELECT key, scope,
        idemkey.enqueue(%s::text, key, %s::text::jsonb, scope, %s::timestamptz)
    FROM coalesce(%s::text, idemkey.derive(%s::text, %s::text)::text) AS key,
        coalesce(%s::text, current_setting('idemkey.scope', true), '') AS scope"""

# These two run in a transaction, which we commit before acting on their answer.
# start() alone would begin an effect whose enqueue() was rolled back.
START = """
    SELECT attempt, downstream_key::text
    FROM (SELECT %s::text AS name, %s::text AS key, %s::text AS scope) AS owed,
        LATERAL (SELECT operation FROM idemkey.status(key, scope)) AS enqueued,
        idemkey.start(operation, key, %s::text::jsonb, scope, in_transaction => true)
    WHERE operation = name AND action = 'run'"""
TAKE = """
    SELECT key::text, scope, request::text, attempt, downstream_key::text
    FROM idemkey.take(%s::text, in_transaction => true)"""

REPORT = "SELECT idemkey.{}(%s::text, %s::int, %s::text::jsonb, %s::text{})"
SUCCEED = REPORT.format("succeed", "")
FAIL = REPORT.format("fail", "")
RETRY = REPORT.format("fail", ", make_interval(secs => %s::float8)")
ABANDON = REPORT.format("abandon", "")

STATUS = "SELECT state, result::text FROM idemkey.status(%s::text, %s::text)"
RESOLVE = """
    SELECT context::text, downstream_key::text,
        idemkey.resolve(key, %s::int, %s::text, %s::text::jsonb, %s::text, scope)
    FROM idemkey.needs_attention
    WHERE (operation, key::text, scope) = (%s::text, %s::text, %s::text)"""


class Failed(Exception):
    """The provider refused for good, and no attempt has applied the effect."""

    def __init__(self, error: Any) -> None:
        self.error = error


class RetryLater(Exception):
    """No attempt has applied the effect, and another may be made in a while."""

    def __init__(self, error: Any, seconds: float) -> None:
        self.error, self.seconds = error, seconds


@dataclass(frozen=True)
class Owed:
    """An enqueued effect.  `is_new` is false if it had been enqueued before."""

    key: str
    scope: str
    request: Any
    is_new: bool


@dataclass(frozen=True)
class Attempt:
    """One try at an effect.  Send `downstream_key` to the provider."""

    key: str
    scope: str
    request: Any
    number: int
    downstream_key: str


@dataclass(frozen=True)
class Outcome:
    """An effect's state, as idemkey.status() names it, and any result or error."""

    state: str
    result: Any


FollowUp = Callable[[Any, Attempt, Any], object]


def is_deferred(step: object) -> bool:
    """Would a call of this function return before its body has run?"""
    return (
        inspect.iscoroutinefunction(step)
        or inspect.isgeneratorfunction(step)
        or inspect.isasyncgenfunction(step)
    )


def follow_up(
    connection: Database, step: FollowUp | None, attempt: Attempt, value: Any
) -> None:
    """Runs on_success or on_failure in the transaction that records the outcome."""
    if step is None:
        return
    result = step(connection.db, attempt, value)
    if (
        inspect.isawaitable(result)
        or inspect.isgenerator(result)
        or inspect.isasyncgen(result)
    ):
        raise TypeError(f"the follow-up returned {result!r}, which would never run")
    connection.check_intact()


@dataclass(frozen=True)
class Effect:
    """One kind of effect, such as a card charge.

    `perform` calls the provider, and returns the result or raises Failed or
    RetryLater.  After any other exception the outcome is unknown.  `on_success` and
    `on_failure` run once, in the transaction that records the outcome.
    """

    operation: str
    perform: Callable[[Attempt], Any]
    on_success: FollowUp | None = None
    on_failure: FollowUp | None = None

    def __post_init__(self) -> None:
        for name in "perform", "on_success", "on_failure":
            if is_deferred(getattr(self, name)):
                raise TypeError(f"{name} must not be async or a generator")

    def enqueue(
        self,
        db: Any,
        request: Any,
        *,
        key: Name | None = None,
        scope: Name | None = None,
        run_at: datetime | None = None,
    ) -> Owed:
        """Records in the current transaction that the effect is owed.

        Under a claim, the scope is by default the claim's, and the key is derived
        from the claim's key and this operation.
        """
        if run_at is not None and run_at.utcoffset() is None:
            raise ValueError("run_at must have a time zone")
        connection, text = database(db), to_json(request)
        driver = connection.driver()
        claim, check_confirmed = claim_of(driver), watch(driver)
        if key is None:
            if claim is None:
                raise ValueError(
                    "enqueue() needs a key, unless it is called on the connection"
                    " of a keyed request, before that commits"
                )
            if self.operation in claim._derived:
                raise ValueError(
                    f"a second {self.operation} of one request needs a key"
                )
            claim._derived.add(self.operation)
        if claim is not None and scope is None:
            scope = claim.scope

        [(owed_key, owed_scope, is_new)] = connection.rows(
            ENQUEUE,
            *(self.operation, text, run_at),
            *(as_text(key), claim and claim.key, self.operation),
            as_text(scope),
        )
        # In autocommit mode, that statement has committed.
        check_confirmed()
        return Owed(owed_key, owed_scope, request, is_new)

    def run(self, db: Any, owed: Owed) -> Outcome:
        """After the commit, makes an attempt at once if the effect is due."""
        connection, key, scope = database(db), owed.key, owed.scope
        for lease in self._lease(connection, START, key, scope, to_json(owed.request)):
            self._attempt(connection, Attempt(key, scope, owed.request, *lease))
        with connection.transaction():
            found = connection.rows(STATUS, key, scope)
        if not found:
            raise RuntimeError(
                f"this {self.operation} is not owed:"
                " the transaction that enqueued it has not committed"
            )
        [(state, result)] = found
        return Outcome(state, from_json(result))

    def work(self, db: Any, *, stop: Event | None = None, pause: float = 1) -> None:
        """Runs effects as they fall due, until `stop` is set.

        It also pauses after an unknown outcome, so that an outage at the provider
        does not use up every effect's attempts at once.
        """
        connection, stop = database(db), stop or Event()
        while not stop.is_set():
            attempt = self._take(connection)
            if attempt is None or not self._attempt(connection, attempt):
                stop.wait(pause)

    def drain(self, db: Any) -> int:
        """Runs effects until none is due, and returns the number of attempts."""
        connection, count = database(db), 0
        while attempt := self._take(connection):
            self._attempt(connection, attempt)
            count += 1
        return count

    def resolve(
        self,
        db: Any,
        key: Name,
        attempt: int,
        outcome: Literal["succeeded", "failed", "not_applied"],
        result: Any = None,
        *,
        scope: Name,
        note: str,
    ) -> bool:
        """Settles an unknown or dead effect, and follows it up as a worker would.

        Returns false if the effect does not need attention.  For operators.
        """
        connection = database(db)
        follow_ups = {"succeeded": self.on_success, "failed": self.on_failure}
        with connection.transaction():
            for request, downstream_key, is_first in connection.rows(
                RESOLVE,
                *(attempt, outcome, to_json(result), note),
                *(self.operation, as_text(key), as_text(scope)),
            ):
                if is_first:
                    settled = Attempt(
                        str(key),
                        str(scope),
                        from_json(request),
                        attempt,
                        downstream_key,
                    )
                    follow_up(connection, follow_ups.get(outcome), settled, result)
                return bool(is_first)
        return False

    def _lease(self, connection: Database, sql: str, *values: object) -> list[Any]:
        if connection.is_nested():
            raise RuntimeError(
                "an effect cannot run inside a transaction block, since a rollback"
                " would leave no trace of it: enqueue it, and run it after the commit"
            )
        with connection.transaction():
            return list(connection.rows(sql, self.operation, *values))

    def _take(self, connection: Database) -> Attempt | None:
        for key, scope, request, *lease in self._lease(connection, TAKE):
            return Attempt(key, scope, from_json(request), *lease)
        return None

    def _attempt(self, connection: Database, attempt: Attempt) -> bool:
        """Performs the effect and reports it.  Returns whether the outcome is known."""

        def report(
            sql: str, value: Any, step: FollowUp | None = None, *more: object
        ) -> None:
            with connection.transaction():
                [(is_first,)] = connection.rows(
                    sql,
                    *(attempt.key, attempt.number, to_json(value), attempt.scope),
                    *more,
                )
                if is_first:
                    follow_up(connection, step, attempt, value)

        name = f"attempt {attempt.number} of {self.operation} {attempt.key}"
        news = "no answer"
        try:
            try:
                result = self.perform(attempt)
            except Failed as failure:
                report(FAIL, failure.error, self.on_failure)
            except RetryLater as failure:
                report(RETRY, failure.error, None, failure.seconds)
            else:
                news = f"the result {result!r}"
                report(SUCCEED, result, self.on_success)
            return True
        except Exception as error:
            # The log may be the only trace of a result that could not be saved.
            log.exception("abandoning %s, which got %s", name, news)
            reason = f"{error!r}, after {news}"

        try:
            report(ABANDON, reason)
        except Exception as error:
            # IK006 means that another attempt, or an operator, has taken over.
            if sqlstate(error) != "IK006":
                raise
        return False
