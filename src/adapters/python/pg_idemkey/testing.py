"""Helpers for an application's own tests.  On an async connection, each is async."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from unittest import TestCase

from ._coroutines import Block
from ._libraries import connected, database, result_for

__all__ = ["DjangoTestMixin", "reset_ledger", "rolled_back", "simulate_commit"]


def reset_ledger(db: Any) -> Any:
    """Forgets every key and effect.  Call it between tests that commit."""

    async def run() -> None:
        async with connected(db) as connection, connection.transaction():
            await connection.rows(
                "TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox"
            )

    return result_for(db, run())


def simulate_commit(db: Any) -> Any:
    """Raises IK007 if a claim is open, and puts guards back in force."""
    return result_for(db, database(db).simulate_commit())


def rolled_back(connection: Any) -> Block[None]:
    """Runs a test in a transaction of a psycopg, asyncpg or SQLAlchemy connection.

    Inside it, claims and effects behave as if their own transactions committed.
    """
    wrapped = database(connection)

    @asynccontextmanager
    async def block() -> AsyncIterator[None]:
        async with wrapped.rolled_back():
            yield
            await wrapped.simulate_commit()

    return Block(block(), wrapped.is_async)


class DjangoTestMixin(TestCase):
    """Mix this in before Django's TestCase or TransactionTestCase.

    In a TestCase, each request and each test ends with simulate_commit().  After a
    TransactionTestCase, whose flush spares idemkey's tables, the ledger is reset.
    """

    idemkey_database = "default"

    def run(self, result: Any = None) -> Any:
        from django.core.signals import request_finished
        from django.db import connections

        # The async client ends a request in another thread, which has no transaction.
        def end_request(**_: Any) -> None:
            connection = connections[self.idemkey_database]
            if connection.in_atomic_block and not connection.get_rollback():
                simulate_commit(connection)

        def end_test() -> None:
            request_finished.disconnect(end_request)
            end_request()
            connection = connections[self.idemkey_database]
            if not connection.in_atomic_block:
                reset_ledger(connection)

        request_finished.connect(end_request)
        self.addCleanup(end_test)
        return super().run(result)
