"""Effects outside the database: enqueueing them, and the worker that runs them."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from time import perf_counter
from typing import Any, Literal

from ._database import Database
from ._json import from_json, to_json
from ._libraries import connected, database, either
from ._purge import Purger
from ._standby import confirmed
from .attempt import STATUS, Attempt, Steps, follow_up
from .claim import Name, as_text, claim_of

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

RESOLVE = """
    SELECT context::text, downstream_key::text,
        idemkey.resolve(key, %s::int, %s::text, %s::text::jsonb, %s::text, scope)
    FROM idemkey.needs_attention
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


Stop = threading.Event | asyncio.Event
STEPS = ("perform", "on_success", "on_failure")


def is_generator(step: object) -> bool:
    return inspect.isgeneratorfunction(step) or inspect.isasyncgenfunction(step)


async def rest(connection: Database, stop: Stop, seconds: float) -> None:
    """Waits for that long, or until `stop` is set."""
    if isinstance(stop, asyncio.Event):
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(stop.wait(), seconds)
    elif connection.is_async:
        await asyncio.to_thread(stop.wait, seconds)
    else:
        stop.wait(seconds)


@dataclass(frozen=True)
class Effect(Steps):
    """One kind of effect, such as a card charge.

    `perform` calls the provider, and returns the result or raises Failed or
    RetryLater.  After any other exception the outcome is unknown.  `on_success` and
    `on_failure` run once, in the transaction that records the outcome.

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
        async with self._connected(db) as connection:
            for lease in await self._lease(connection, START, key, scope, text):
                await self._attempt(
                    connection, Attempt(key, scope, owed.request, *lease)
                )
            async with connection.transaction():
                found = await connection.rows(STATUS, key, scope)
        if not found:
            raise RuntimeError(
                f"this {self.operation} is not owed:"
                " the transaction that enqueued it has not committed"
            )
        [(state, result)] = found
        return Outcome(state, from_json(result))

    @either
    async def work(
        self, db: Any, *, stop: Stop | None = None, pause: float = 1
    ) -> None:
        """Runs effects as they fall due, and purges the ledger, until `stop` is set.

        It also pauses after an unknown outcome, so that an outage at the provider
        does not use up every effect's attempts at once.
        """
        async with self._connected(db) as connection:
            stop = stop or (asyncio if connection.is_async else threading).Event()
            purger = Purger(connection)
            while not stop.is_set():
                attempt = await self._take(connection)
                is_busy = attempt and await self._attempt(connection, attempt)
                await purger.purge_if_due()
                if not is_busy:
                    await rest(connection, stop, pause)

    @either
    async def drain(self, db: Any) -> int:
        """Runs effects until none is due, and returns the number of attempts."""
        count = 0
        async with self._connected(db) as connection:
            while attempt := await self._take(connection):
                await self._attempt(connection, attempt)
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
        start, name = perf_counter(), (as_text(key), as_text(scope))
        step = {"succeeded": self.on_success, "failed": self.on_failure}.get(outcome)
        async with self._connected(db) as connection, connection.transaction():
            found = await connection.rows(
                RESOLVE, attempt, outcome, to_json(result), note, self.operation, *name
            )
            if not any(is_first for *_, is_first in found):
                return False
            [(request, downstream_key, _)] = found
            settled = Attempt(
                str(key), str(scope), from_json(request), attempt, downstream_key
            )
            await follow_up(connection, step, settled, result)
            [(state, _)] = await connection.rows(STATUS, *name)
        self._tell(settled, state, start)
        return True

    @asynccontextmanager
    async def _connected(self, db: Any) -> AsyncIterator[Database]:
        """Refuses a sync connection for an async step, before anything is leased."""
        async with connected(db) as connection:
            for name in () if connection.is_async else STEPS:
                if inspect.iscoroutinefunction(getattr(self, name)):
                    raise TypeError(f"{name} is async, so it needs an async connection")
            yield connection

    async def _lease(
        self, connection: Database, sql: str, *values: object
    ) -> list[Any]:
        if await connection.is_nested():
            raise RuntimeError(
                "an effect cannot run inside a transaction block, since a rollback"
                " would leave no trace of it: enqueue it, and run it after the commit"
            )
        async with connection.transaction():
            return list(await connection.rows(sql, self.operation, *values))

    async def _take(self, connection: Database) -> Attempt | None:
        for key, scope, request, *lease in await self._lease(connection, TAKE):
            return Attempt(key, scope, from_json(request), *lease)
        return None
