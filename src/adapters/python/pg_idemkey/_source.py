"""Where a worker gets its connections, and which of their errors it outlasts."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from random import uniform
from typing import Any

from ._coroutines import resolved
from ._database import Database
from ._libraries import connected, database, is_async_class, lender
from .http import sqlstate

# A lost connection, a conflict, a lack of resources, a shutdown, a standby or a timeout
TRANSIENT = re.compile("08|40|53|57|25006|25P0[34]|55P03")

# How often a transaction is tried, at least, before its error counts
TRIES = 10


class InsideTransaction(RuntimeError):
    def __str__(self) -> str:
        return (
            "an effect cannot run inside a transaction block, since a rollback"
            " would leave no trace of it: enqueue it, and run it after the commit"
        )


def is_transient(error: BaseException) -> bool:
    """An error with no SQLSTATE is the driver's, which has no connection."""
    if isinstance(error, InsideTransaction):
        return False
    return TRANSIENT.match(sqlstate(error) or "08") is not None


def is_conflict(error: BaseException) -> bool:
    """Is it a serialization failure or a deadlock?"""
    return sqlstate(error).startswith("40")


def backoff(failures: int) -> float:
    """Returns how many seconds to wait after that many failures in a row."""
    return min(0.005 * 2.0 ** min(failures, 10), 1) * uniform(0.5, 1)


class Source:
    """A pool, or a single connection, which we mend or replace when it is lost."""

    def __init__(self, db: Any) -> None:
        self.given = self.db = db
        self.is_async = is_async_class(db.__class__)
        self.is_pool = lender(db) is not None
        self.has_commit_hooks = not self.is_pool and database(db).has_commit_hooks
        self.connect: Callable[[], Awaitable[Any]] | None = None
        self.is_closed = False

    @property
    def is_lost(self) -> bool:
        """Has the connection closed for good?"""
        return self.is_closed and self.connect is None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Database]:
        if self.is_closed and self.connect:
            self.db, self.is_closed = await self.connect(), False
        try:
            async with connected(self.db) as connection:
                yield connection
        except InsideTransaction:
            raise
        except Exception:
            self.is_closed = not self.is_pool and not await database(self.db).recover()
            raise

    async def close(self) -> None:
        """Closes a connection that we have opened."""
        if self.db is not self.given:
            await resolved(self.db.close())

    async def sleep(self, seconds: float) -> None:
        if self.is_async:
            await asyncio.sleep(seconds)
        else:
            time.sleep(max(seconds, 0))

    async def rows(self, sql: str, *values: object) -> list[Any]:
        """Runs a statement in a transaction of its own, and again after a conflict."""
        tries = 0
        while True:
            try:
                async with self.connected() as connection:
                    if await connection.is_nested():
                        raise InsideTransaction
                    async with connection.transaction():
                        return list(await connection.rows(sql, *values))
            except Exception as error:
                if (tries := tries + 1) == TRIES or not is_conflict(error):
                    raise
            await self.sleep(backoff(tries))
