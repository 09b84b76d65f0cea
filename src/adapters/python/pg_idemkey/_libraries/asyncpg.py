"""The connections of asyncpg."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from .._database import Database, test_connections, testing


def numbered(sql: str, values: Sequence[object]) -> str:
    """Returns the statement with $1, $2 and so on for its values."""
    return sql % tuple(f"${n + 1}" for n in range(len(values))) if values else sql


class Asyncpg(Database):
    """asyncpg does not show its depth, so a test knows only of the blocks we open."""

    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        return list(await self.db.fetch(numbered(sql, values), *values))

    async def driver(self) -> Any:
        return self.db

    async def in_test(self) -> bool:
        return test_connections.get(self.db) == "outermost"

    async def is_nested(self) -> bool:
        return self.db.is_in_transaction() and not await self.in_test()

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[None]:
        async with self.db.transaction():
            if not await self.in_test():
                yield
                return
            test_connections[self.db] = "nested"
            try:
                yield
            finally:
                test_connections[self.db] = "outermost"

    @asynccontextmanager
    async def rolled_back(self) -> AsyncIterator[None]:
        transaction = self.db.transaction()
        await transaction.start()
        try:
            async with testing(self.db, "outermost"):
                yield
        finally:
            await transaction.rollback()
