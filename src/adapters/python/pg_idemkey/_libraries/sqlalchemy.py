"""The connections and sessions of SQLAlchemy.

An async one wraps a sync one, which answers the questions that need no I/O.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from sqlalchemy import Connection, table, update
from sqlalchemy.exc import PendingRollbackError
from sqlalchemy.orm import SessionTransactionOrigin

from .._coroutines import entered, resolved
from .._database import Database, test_connections, testing
from .asyncpg import numbered

# A session that sends reads to a replica must take our statements for writes.
WRITE = update(table("ledger"))


class SqlalchemyConnection(Database):
    aborted = (PendingRollbackError,)

    @property
    def sync(self) -> Any:
        return self.db.sync_connection if self.is_async else self.db

    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        if self.db.dialect.driver == "asyncpg":
            sql = numbered(sql, values)
        options = {"no_parameters": not values}
        result = await resolved(self.db.exec_driver_sql(sql, tuple(values), options))
        return list(result) if result.returns_rows else []

    async def call(self, sql: str) -> None:
        default = self.db.default_isolation_level
        before = self.sync.get_execution_options().get("isolation_level", default)
        await resolved(self.db.execution_options(isolation_level="AUTOCOMMIT"))
        try:
            async with self.begin():
                await self.send(sql, ())
        finally:
            await resolved(self.db.execution_options(isolation_level=before))

    async def driver(self) -> Any:
        return self.sync.connection.driver_connection

    async def in_test(self) -> bool:
        return self.sync in test_connections and not self.db.in_nested_transaction()

    async def is_nested(self) -> bool:
        return self.db.in_transaction() and not await self.in_test()

    def begin(self) -> AbstractAsyncContextManager[object]:
        begin = self.db.begin_nested if self.db.in_transaction() else self.db.begin
        return entered(begin())

    async def recover(self) -> bool:
        if self.db.invalidated:
            await resolved(self.db.rollback())
        return not self.db.closed

    @asynccontextmanager
    async def rolled_back(self) -> AsyncIterator[None]:
        transaction = await resolved(self.db.begin())
        try:
            async with testing(self.sync):
                yield
        finally:
            await resolved(transaction.rollback())


class SqlalchemySession(Database):
    aborted = (PendingRollbackError,)

    @property
    def sync(self) -> Any:
        return self.db.sync_session if self.is_async else self.db

    async def _connection(self, **options: str) -> Database:
        connection = await resolved(self.db.connection({"clause": WRITE}, options))
        return SqlalchemyConnection(connection, self.is_async)

    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        return await (await self._connection()).send(sql, values)

    async def call(self, sql: str) -> None:
        # Only a connection that goes back to a pool has its level restored for us.
        if isinstance(self.sync.bind, Connection):
            return await SqlalchemyConnection(self.db.bind, self.is_async).call(sql)
        async with self.begin():
            await (await self._connection(isolation_level="AUTOCOMMIT")).send(sql, ())

    async def driver(self) -> Any:
        return await (await self._connection()).driver()

    async def recover(self) -> bool:
        if not self.db.is_active:
            await resolved(self.db.rollback())
        bind = self.sync.bind
        return (
            not isinstance(bind, Connection)
            or await SqlalchemyConnection(self.db.bind, self.is_async).recover()
        )

    async def flush(self) -> None:
        await resolved(self.db.flush())

    async def in_test(self) -> bool:
        return self.sync.bind in test_connections and not await self.is_nested()

    async def is_nested(self) -> bool:
        session, bind = self.sync, self.sync.bind
        if isinstance(bind, Connection) and bind not in test_connections:
            return bind.in_transaction() or session.in_transaction()
        block = session.get_nested_transaction() or session.get_transaction()
        return block is not None and block.origin != SessionTransactionOrigin.AUTOBEGIN

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[None]:
        nested = await self.is_nested()
        begin = self.db.begin_nested if self.db.in_transaction() else self.db.begin
        async with entered(begin()):
            yield
        # If an earlier query began a transaction, that block was only a savepoint.
        if not nested:
            await resolved(self.db.commit())
