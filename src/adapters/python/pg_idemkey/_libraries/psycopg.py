"""The connections of psycopg 3."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from psycopg import AsyncCursor, Cursor, ProgrammingError, pq
from psycopg.rows import tuple_row

from .._coroutines import entered, resolved
from .._database import Database, test_connections, testing


class Psycopg(Database):
    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        # The connection's own cursors may put values in the SQL text, and so in logs.
        kind = AsyncCursor if self.is_async else Cursor
        async with entered(kind(self.db, row_factory=tuple_row)) as cursor:
            await resolved(cursor.execute(sql, values or None, prepare=False))
            return list(await resolved(cursor.fetchall())) if cursor.description else []

    async def call(self, sql: str) -> None:
        before = self.db.autocommit
        await self._set_autocommit(True)
        try:
            await self.send(sql, ())
        finally:
            await self._set_autocommit(before)

    async def _set_autocommit(self, value: bool) -> None:
        if self.is_async:
            await self.db.set_autocommit(value)
        else:
            self.db.autocommit = value

    async def driver(self) -> Any:
        return self.db

    async def depth(self) -> object:
        """Returns a value that differs with the number of open transaction blocks."""
        async with entered(self.db.transaction()) as block:
            return block.savepoint_name

    async def in_test(self) -> bool:
        if self.db not in test_connections:
            return False
        return test_connections[self.db] == await self.depth()

    async def is_nested(self) -> bool:
        if self.db in test_connections:
            return not await self.in_test()
        return not await self._commit_unless_in_block()

    async def _commit_unless_in_block(self) -> bool:
        """Commits a transaction that psycopg began itself, or in a block says no.

        psycopg's only public way to tell the two apart is that it refuses this commit.
        """
        if self.db.info.transaction_status == pq.TransactionStatus.IDLE:
            return True
        if self.db.autocommit:
            return False
        try:
            await resolved(self.db.commit())
        except ProgrammingError as error:
            if error.sqlstate:
                raise
            return False
        return True

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[None]:
        async with entered(self.db.transaction()):
            yield
        # If an earlier query began a transaction, that block was only a savepoint.
        await self._commit_unless_in_block()

    @asynccontextmanager
    async def rolled_back(self) -> AsyncIterator[None]:
        async with entered(self.db.transaction(force_rollback=True)):
            async with testing(self.db, await self.depth()):
                yield
