"""Running a transaction once for each key."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from inspect import CORO_CLOSED, getcoroutinestate
from time import perf_counter
from typing import Any
from uuid import UUID

from ._coroutines import Block
from ._database import Database
from ._json import from_json, to_json
from ._libraries import database
from ._password import has_password, slow_digest
from .events import Event, Kind, emit
from .http import attribute, problem, sqlstate

Name = str | int | UUID

HAS_STANDBY = "current_setting('synchronous_standby_names') <> ''"
CLAIM = f"""
    SELECT given.key::text, claim.result::text, claim.replayed, {HAS_STANDBY},
        CASE WHEN claim.replayed THEN {{on_replay}} END
    FROM (SELECT {{key}} AS key) AS given,
        idemkey.{{claim}}(%s::text, given.key, %s::text::jsonb, %s::text) AS claim"""
COMPLETE = "SELECT idemkey.complete(%s::text, %s::text::jsonb, %s::text) IS NULL"

# A call with no key gets a new one, from which its effects' keys are derived.
UNKEYED = f"SELECT idemkey.generate()::text, pg_current_xact_id()::text, {HAS_STANDBY}"


class Claim:
    """If `replayed`, `result` is the saved one.  Otherwise set it, to save it."""

    def __init__(
        self, key: str, scope: str | None, replayed: bool, result: Any
    ) -> None:
        self.key, self.scope, self.replayed, self._result = key, scope, replayed, result
        # The effects that have been given a key derived from this one
        self._derived: set[str] = set()
        # The async calls of enqueue(), each of which must end before the commit
        self._enqueues: list[Coroutine[Any, Any, object]] = []

    @property
    def result(self) -> Any:
        return self._result

    @result.setter
    def result(self, value: Any) -> None:
        if not self.replayed:
            self._result = value


# The open claims by the id() of each connection and its driver, with the innermost last
open_claims: dict[int, list[Claim]] = {}


@contextmanager
def opened(connection: object, claim: Claim) -> Iterator[None]:
    """Lets enqueue() find the claim from the connection, in any thread or context."""
    claims = open_claims.setdefault(id(connection), [])
    claims.append(claim)
    try:
        yield
    finally:
        claims.remove(claim)
        if not claims:
            del open_claims[id(connection)]


def claim_of(connection: object) -> Claim | None:
    claims = open_claims.get(id(connection))
    return claims[-1] if claims else None


class MissingScope(ValueError):
    sqlstate = "IK004"


def as_text(name: Name | None) -> str | None:
    """Refuses an object such as a user, whose str() may be the same for many."""
    if name is not None and (isinstance(name, bool) or not isinstance(name, Name)):
        raise TypeError(f"expected a str, int or UUID, not {type(name).__name__}")
    return None if name is None else str(name)


@dataclass
class Call:
    """The arguments of once(), and the steps that run it."""

    connection: Database
    operation: str
    key: str | None
    request: Any
    scope: str | None
    wait: bool
    from_header: bool
    required: bool
    # Does the request stand for one with a password?
    is_secret: bool = False
    # Does the application's code run on a replay too?
    runs_on_replay: bool = True
    # The error of our own claim or complete, which alone can be a refusal
    _refusal: Exception | None = None

    @asynccontextmanager
    async def run(self) -> AsyncIterator[Claim]:
        """Runs the block in its transaction, and tells the application the outcome."""
        start, is_keyed = perf_counter(), self.required or self.key is not None

        def tell(kind: Kind, code: str | None = None) -> None:
            seconds = perf_counter() - start
            emit(Event(kind, self.operation, self.key, self.scope, seconds, code))

        try:
            async with self._keyed() if is_keyed else self._unkeyed() as claim:
                yield claim
        except Exception as error:
            # IK005 means that a protected table needs the key which this call lacks.
            needs_key = not is_keyed and sqlstate(error) == "IK005"
            attribute(error, ours=needs_key or error is self._refusal)
            if document := problem(error):
                tell("refusal", document["code"])
            else:
                tell("failure")
            raise
        tell("replay" if claim.replayed else "first_run" if is_keyed else "unkeyed")

    @asynccontextmanager
    async def _keyed(self) -> AsyncIterator[Claim]:
        compared = await self._compared()
        sql = CLAIM.format(
            key="idemkey.from_header(%s::text)" if self.from_header else "%s::text",
            claim="claim" if self.wait else "claim_nowait",
            on_replay="idemkey.forbid_writes()" if self.runs_on_replay else "NULL",
        )
        async with self.connection.transaction():
            await self.connection.flush()
            key, saved, replayed, has_standby, _ = await self._send(
                sql, self.key, self.operation, compared, self.scope
            )
            if replayed:
                await self.connection.undo_earlier_writes()
            self.key, claim = key, Claim(key, self.scope, replayed, from_json(saved))
            async with self._lent(claim, has_standby):
                yield claim
            if not replayed:
                await self._send(COMPLETE, key, to_json(claim.result), self.scope)

    @asynccontextmanager
    async def _unkeyed(self) -> AsyncIterator[Claim]:
        async with self.connection.transaction():
            await self.connection.flush()
            key, xid, has_standby = await self._send(UNKEYED)
            claim = Claim(key, self.scope or None, False, None)
            async with self._lent(claim, has_standby):
                yield claim
            if await self.connection.xid() != xid:
                raise RuntimeError("a statement ended the transaction")

    @asynccontextmanager
    async def _lent(self, claim: Claim, has_standby: bool) -> AsyncIterator[None]:
        """The time in which the application's code has the transaction."""
        connection = self.connection
        with opened(await connection.driver(), claim), opened(connection.db, claim):
            yield
            await connection.flush()
        if any(getcoroutinestate(each) != CORO_CLOSED for each in claim._enqueues):
            raise RuntimeError("enqueue() was not awaited, so its effect would be lost")
        if has_standby:
            await connection.watch_outer_commit()

    async def _compared(self) -> str:
        """Checks the scope, and returns the JSON by which the request is compared."""
        if not self.scope:
            self._refusal = MissingScope("the scope must not be empty")
            raise self._refusal
        compared = to_json(self.request)
        if not (self.key and (self.is_secret or has_password(compared))):
            return compared
        if self.connection.is_async:
            return await asyncio.to_thread(slow_digest, compared, self.scope, self.key)
        return slow_digest(compared, self.scope, self.key)

    async def _send(self, sql: str, *values: object) -> Any:
        try:
            return (await self.connection.rows(sql, *values))[0]
        except Exception as error:
            self._refusal = error
            raise


def once(
    db: Any,
    operation: str,
    key: Name | None,
    request: Any,
    *,
    scope: Name | None,
    wait: bool = True,
    from_header: bool = False,
    required: bool = True,
) -> Block[Claim]:
    """Runs the block in a transaction that has claimed the key, and commits it.

    The block runs on a replay too, where the server refuses any write.  An exception
    rolls it back and leaves the key free.  Inside a transaction block of the caller's,
    this is a savepoint, and the caller commits.  If `db` is async, use `async with`.
    Unless a key is `required`, a call without one runs and is not recorded.
    """
    connection = database(db)
    call = Call(
        *(connection, operation, as_text(key), request, as_text(scope)),
        wait=wait,
        from_header=from_header,
        required=required,
    )
    return Block(call.run(), connection.is_async)
