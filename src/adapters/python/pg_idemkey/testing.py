"""Helpers for an application's own tests."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import TestCase

from ._database import Psycopg, database, test_connections

__all__ = ["DjangoTestMixin", "reset_ledger", "rolled_back", "simulate_commit"]


def reset_ledger(db: Any) -> None:
    """Forgets every key and effect.  Call it between tests that commit."""
    connection = database(db)
    with connection.transaction():
        connection.rows("TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox")


def simulate_commit(db: Any) -> None:
    """Raises IK007 if a claim is open, and puts guards back in force."""
    database(db).rows("SELECT idemkey.simulate_commit()")


@contextmanager
def rolled_back(connection: Any) -> Iterator[None]:
    """Runs a test in a transaction of a psycopg or SQLAlchemy connection.

    Inside it, claims and effects behave as if their own transactions committed.
    """
    with ExitStack() as cleanup:
        depth, wrapped = None, database(connection)
        if isinstance(wrapped, Psycopg):
            cleanup.enter_context(connection.transaction(force_rollback=True))
            depth = wrapped.depth()
        else:
            cleanup.callback(connection.begin().rollback)
        test_connections[connection] = depth
        cleanup.callback(test_connections.pop, connection)
        yield
        simulate_commit(connection)


class DjangoTestMixin(TestCase):
    """Mix this in before Django's TestCase or TransactionTestCase.

    In a TestCase, each request and each test ends with simulate_commit().  After a
    TransactionTestCase, whose flush spares idemkey's tables, the ledger is reset.
    """

    idemkey_database = "default"

    def run(self, result: Any = None) -> Any:
        from django.core.signals import request_finished
        from django.db import connections

        connection = connections[self.idemkey_database]

        def end_request(**_: Any) -> None:
            if connection.in_atomic_block and not connection.get_rollback():
                simulate_commit(connection)

        def end_test() -> None:
            request_finished.disconnect(end_request)
            end_request()
            if not connection.in_atomic_block:
                reset_ledger(connection)

        request_finished.connect(end_request)
        self.addCleanup(end_test)
        return super().run(result)
