"""The connections of psycopg 3."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from psycopg import AsyncCursor, Cursor, ProgrammingError, pq
from psycopg.rows import tuple_row

from .._coroutines import entered, resolved
from .._database import Database, test_connections, testing

# What a session has SET.  pg_settings does not show the role, or a custom setting.
SETTINGS = """
    SELECT name, current_setting(name) FROM pg_settings
    WHERE source = 'session' AND name !~ '^transaction_'
    UNION ALL
    SELECT name, current_setting(name)
    FROM unnest('{idemkey.scope, idemkey.namespace, role}'::text[]) AS name
    WHERE current_setting(name, true) <> ''"""


class Psycopg(Database):
    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        # The connection's own cursors may put values in the SQL text, and so in logs.
        kind = AsyncCursor if self.is_async else Cursor
        async with entered(kind(self.db, row_factory=tuple_row)) as cursor:
            await resolved(cursor.execute(sql, values or None, prepare=False))
            return list(await resolved(cursor.fetchall())) if cursor.description else []

    async def call(self, sql: str) -> None:
        before = self.db.autocommit
        await self._set("autocommit", True)
        try:
            await self.send(sql, ())
        finally:
            await self._set("autocommit", before)

    async def _set(self, name: str, value: object) -> None:
        if self.is_async:
            await getattr(self.db, f"set_{name}")(value)
        else:
            setattr(self.db, name, value)

    async def driver(self) -> Any:
        return self.db

    async def connector(self) -> Callable[[], Awaitable[Any]]:
        old = self.db
        async with self.transaction():
            settings = await self.send(SETTINGS, ())
        options = old.info.get_parameters() | {
            name: getattr(old, name)
            for name in (
                "autocommit",
                "prepare_threshold",
                "row_factory",
                "cursor_factory",
            )
        }
        options |= {"password": old.info.password or None, "context": old}

        async def connect() -> Any:
            new = Psycopg(await resolved(type(old).connect(**options)), self.is_async)
            async with new.transaction():
                for setting in settings:
                    await new.send("SELECT set_config(%s, %s, false)", setting)
            await new._set("isolation_level", old.isolation_level)
            return new.db

        return connect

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
