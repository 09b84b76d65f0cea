"""Effects outside the database: what an application can do with one kind of them."""

import inspect
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import datetime
from time import monotonic
from typing import Any, Literal

from ._database import Database
from ._json import from_json, to_json
from ._libraries import database, either
from ._report import ALLOW_COMMIT, follow_up, follow_up_of, tell
from ._source import Source
from ._standby import confirmed
from ._worker import Stop, Worker, attempt, take
from .attempt import Attempt, Lease, Steps
from .claim import Name, as_text, claim_of

ENQUEUE = """
    SELECT key, scope,
        idemkey.enqueue(%s::text, key, %s::text::jsonb, scope, %s::timestamptz)
    FROM coalesce(%s::text, idemkey.derive(%s::text, %s::text)::text) AS key,
        coalesce(%s::text, current_setting('idemkey.scope', true), '') AS scope"""

# start() alone would begin an effect whose enqueue() was rolled back.
START = """
    SELECT key, scope, request, attempt, downstream_key::text,
        idemkey.lease_seconds(name)
    FROM (SELECT %s::text, %s::text, %s::text, %s::text)
            AS owed (name, key, scope, request),
        LATERAL (SELECT operation FROM idemkey.status(key, scope)) AS enqueued,
        idemkey.start(operation, key, request::jsonb, scope, in_transaction => true)
    WHERE operation = name AND action = 'run'"""
STATUS = "SELECT state, result::text FROM idemkey.status(%s::text, %s::text)"

RESOLVE = """
    SELECT context::text, downstream_key::text,
        idemkey.resolve(key, %s::int, %s::text, %s::text::jsonb, %s::text, scope)
    FROM idemkey.needs_attention
    WHERE (operation, key::text, scope) = (%s::text, %s::text, %s::text)"""
FORBID_COMMIT = "SELECT idemkey.forbid_commit(NULL)"
FIND = """
    SELECT 1 FROM idemkey.records
    WHERE (operation, key::text, scope) = (%s::text, %s::text, %s::text)"""


@dataclass(frozen=True)
class Owed:
    """An enqueued effect.  `is_new` is false if it had been enqueued before."""

    key: str
    scope: str
    request: Any
    is_new: bool


@dataclass(frozen=True)
class Outcome:
    """An effect's state, as idemkey.status() names it, and any result or error."""

    state: str
    result: Any


STEPS = ("perform", "on_success", "on_failure")


def is_generator(step: object) -> bool:
    return inspect.isgeneratorfunction(step) or inspect.isasyncgenfunction(step)


@dataclass(frozen=True)
class Effect(Steps):
    """One kind of effect, such as a card charge.

    `perform` calls the provider, and returns the result or raises Failed or
    RetryLater.  After any other exception the outcome is unknown.  `on_success` and
    `on_failure` commit once, with the outcome, and run again if that transaction is
    repeated.

    Given an async connection, each method is to be awaited, and awaits those three.
    """

    def __post_init__(self) -> None:
        for name in STEPS:
            if is_generator(getattr(self, name)):
                raise TypeError(f"{name} must not be a generator")

    @either
    def enqueue(
        self,
        db: Any,
        request: Any,
        *,
        key: Name | None = None,
        scope: Name | None = None,
        run_at: datetime | None = None,
    ) -> Coroutine[Any, Any, Owed]:
        """Records in the current transaction that the effect is owed.

        Under a claim, the scope is by default the claim's, and the key is derived
        from the claim's key and this operation.
        """
        connection = database(db)
        call = self._enqueue(connection, request, key, scope, run_at)
        if connection.is_async and (claim := claim_of(connection.db)):
            claim._enqueues.append(call)
        return call

    async def _enqueue(
        self,
        connection: Database,
        request: Any,
        key: Name | None,
        scope: Name | None,
        run_at: datetime | None,
    ) -> Owed:
        if run_at is not None and run_at.utcoffset() is None:
            raise ValueError("run_at must have a time zone")
        text, driver = to_json(request), await connection.driver()
        claim = claim_of(driver)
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

        await connection.flush()
        # In autocommit mode, this statement commits.
        with confirmed(driver):
            [(owed_key, owed_scope, is_new)] = await connection.rows(
                ENQUEUE,
                *(self.operation, text, run_at),
                *(as_text(key), claim and claim.key, self.operation),
                as_text(scope),
            )
        return Owed(owed_key, owed_scope, request, is_new)

    @either
    async def run(self, db: Any, owed: Owed) -> Outcome:
        """After the commit, makes an attempt at once if the effect is due."""
        key, scope, text = owed.key, owed.scope, to_json(owed.request)
        source = self._source(db)
        for row in await source.rows(START, self.operation, key, scope, text):
            await attempt(source, Lease(self, row))
        found = await source.rows(STATUS, key, scope)
        if not found:
            raise RuntimeError(
                f"this {self.operation} is not owed:"
                " the transaction that enqueued it has not committed"
            )
        [(state, result)] = found
        return Outcome(state, from_json(result))

    @either
    async def work(
        self,
        db: Any,
        *,
        stop: Stop | None = None,
        concurrency: int = 1,
        pause: float = 0.05,
    ) -> None:
        """Runs effects as they fall due, and purges the ledger, until `stop` is set.

        Up to `concurrency` attempts are under way at once, in threads or tasks.  While
        none is due, it looks every `pause` seconds.
        """
        await Worker(self._source(db), self, stop, concurrency, pause).run()

    @either
    async def drain(self, db: Any) -> int:
        """Runs effects until none is due, and returns the number of attempts."""
        count, source = 0, self._source(db)
        while leases := await take(source, self, 1, True):
            await attempt(source, *leases)
            count += 1
        return count

    @either
    async def resolve(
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
        start, name = monotonic(), (as_text(key), as_text(scope))
        async with self._source(db).connected() as connection, connection.transaction():
            found = await connection.rows(
                RESOLVE, attempt, outcome, to_json(result), note, self.operation, *name
            )
            if not found and not await connection.rows(FIND, self.operation, *name):
                raise LookupError(
                    f"no {self.operation} has that key and scope:"
                    " give both as idemkey.needs_attention shows them"
                )
            if not any(is_first for *_, is_first in found):
                return False
            [(request, downstream_key, _)] = found
            settled = Attempt(
                str(key), str(scope), from_json(request), attempt, downstream_key
            )
            if step := follow_up_of(self, outcome):
                [(cursor,)] = await connection.rows(FORBID_COMMIT)
                await follow_up(connection, step, settled, result)
                await connection.rows(ALLOW_COMMIT, cursor)
        tell(self, settled, "retryable" if outcome == "not_applied" else outcome, start)
        return True

    def _source(self, db: Any) -> Source:
        """Refuses a sync connection for an async step, before anything is leased."""
        source = Source(db)
        for name in () if source.is_async else STEPS:
            if inspect.iscoroutinefunction(getattr(self, name)):
                raise TypeError(f"{name} is async, so it needs an async connection")
        return source
