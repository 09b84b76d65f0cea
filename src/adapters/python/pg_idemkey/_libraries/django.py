"""The connections of Django, which are always sync."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing
from typing import Any

from django.db import close_old_connections, connections, transaction

from .._coroutines import entered
from .._database import Database
from .._standby import watch
from . import database


class Django(Database):
    aborted = (transaction.TransactionManagementError,)
    is_per_thread = True
    has_commit_hooks = True

    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        if self.db.in_atomic_block and transaction.get_rollback(self.db.alias):
            raise transaction.TransactionManagementError(
                "the transaction is to be rolled back"
            )
        with self.db.cursor() as cursor, self.db.wrap_database_errors:
            if hasattr(cursor.connection, "add_notice_handler"):
                return await database(cursor.connection).send(sql, values)
            cursor.execute(sql, values or None)
            return list(cursor) if cursor.description else []

    async def driver(self) -> Any:
        with self.db.cursor() as cursor:
            return cursor.connection

    async def in_test(self) -> bool:
        return self.db.in_atomic_block and not await self.is_nested()

    async def is_nested(self) -> bool:
        if not self.db.in_atomic_block:
            return not self.db.get_autocommit()
        # Django allows a durable block inside no block but a test's.
        try:
            with transaction.atomic(self.db.alias, savepoint=False, durable=True):
                return False
        except RuntimeError:
            return True

    async def watch_outer_commit(self) -> None:
        transaction.on_commit(watch(await self.driver()), self.db.alias)

    def begin(self) -> AbstractAsyncContextManager[object]:
        return entered(transaction.atomic(self.db.alias))

    async def recover(self) -> bool:
        if (
            not self.db.in_atomic_block
            and self.db.connection
            and not self.db.is_usable()
        ):
            self.db.close()
        return True

    def for_this_thread(self) -> AbstractContextManager[Any]:
        return closing(connections[self.db.alias])

    def tidy_thread(self) -> None:
        close_old_connections()
