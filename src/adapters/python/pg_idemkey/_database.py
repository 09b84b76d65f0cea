"""One interface to the connections of psycopg, SQLAlchemy and Django.

Each library is imported only when one of its connections is passed in.  Values
cross as text, so that no driver's own conversions matter.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from ._standby import watch

# The connections that are inside testing.rolled_back(), each with its depth() there
test_connections: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


class Database(ABC):
    def __init__(self, db: Any) -> None:
        self.db = db

    @abstractmethod
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        """Runs a statement on the primary, and returns its rows as tuples."""

    @abstractmethod
    def driver(self) -> Any:
        """Returns the driver's connection, on which rows() runs."""

    @abstractmethod
    def in_test(self) -> bool:
        """Is the innermost transaction block one that a test will roll back?"""

    @abstractmethod
    def is_nested(self) -> bool:
        """Is the application, rather than a test, in a transaction block?"""

    @abstractmethod
    def _begin(self) -> AbstractContextManager[object]:
        """Returns a block that commits at its end, unless it is nested."""

    def flush(self) -> None:
        """Sends the writes that an ORM is holding back."""

    def watch_outer_commit(self) -> None:
        """Makes an enclosing block fail if no standby confirms it, where we can."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction, or in the application's own transaction block a savepoint."""
        finished = False
        with self._simulated_commit(), self._begin():
            check_confirmed = watch(self.driver())
            yield
            finished = True
        # psycopg's block swallows its exception Rollback.
        if not finished:
            raise RuntimeError("the transaction was rolled back")
        check_confirmed()

    @contextmanager
    def _simulated_commit(self) -> Iterator[None]:
        """In a test, follows the block with simulate_commit(), which may write."""
        if not self.in_test():
            yield
            return
        with self._begin():
            yield
            self.rows("SELECT idemkey.simulate_commit()")

    def check_intact(self) -> None:
        """Raises if the application has ended the transaction, or caught its error."""
        [(xid,)] = self.rows("SELECT pg_current_xact_id_if_assigned()::text")
        if xid is None:
            raise RuntimeError("a statement ended the transaction")


class Psycopg(Database):
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        from psycopg import Cursor
        from psycopg.rows import tuple_row

        # The connection's own cursors may put values in the SQL text, and so in logs.
        with Cursor(self.db, row_factory=tuple_row) as cursor:
            cursor.execute(sql, values, prepare=False)
            return list(cursor) if cursor.description else []

    def driver(self) -> Any:
        return self.db

    def depth(self) -> object:
        """Returns a value that differs with the number of open transaction blocks."""
        with self.db.transaction() as block:
            return block.savepoint_name

    def in_test(self) -> bool:
        return self.db in test_connections and test_connections[self.db] == self.depth()

    def is_nested(self) -> bool:
        if self.db in test_connections:
            return not self.in_test()
        return not self._commit_unless_in_block()

    def _commit_unless_in_block(self) -> bool:
        """Commits a transaction that psycopg began itself, or in a block says no.

        psycopg's only public way to tell the two apart is that it refuses this commit.
        """
        from psycopg import ProgrammingError, pq

        if self.db.info.transaction_status == pq.TransactionStatus.IDLE:
            return True
        if self.db.autocommit:
            return False
        try:
            self.db.commit()
        except ProgrammingError as error:
            if error.sqlstate:
                raise
            return False
        return True

    @contextmanager
    def _begin(self) -> Iterator[None]:
        with self.db.transaction():
            yield
        # If an earlier query began a transaction, that block was only a savepoint.
        self._commit_unless_in_block()


class SqlalchemyConnection(Database):
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        result = self.db.exec_driver_sql(sql, values)
        return list(result) if result.returns_rows else []

    def driver(self) -> Any:
        return self.db.connection.driver_connection

    def in_test(self) -> bool:
        return self.db in test_connections and not self.db.in_nested_transaction()

    def is_nested(self) -> bool:
        return self.db.in_transaction() and not self.in_test()

    def _begin(self) -> AbstractContextManager[object]:
        begin = self.db.begin_nested if self.db.in_transaction() else self.db.begin
        block: AbstractContextManager[object] = begin()
        return block


class SqlalchemySession(Database):
    def _connection(self) -> SqlalchemyConnection:
        from sqlalchemy import table, update

        # A session that sends reads to a replica must take this for a write.
        clause = update(table("ledger"))
        return SqlalchemyConnection(self.db.connection({"clause": clause}))

    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        self.flush()
        return self._connection().rows(sql, *values)

    def driver(self) -> Any:
        return self._connection().driver()

    def flush(self) -> None:
        self.db.flush()

    def _is_bound_to_test(self) -> bool:
        return self.db.bind is not None and self.db.bind in test_connections

    def in_test(self) -> bool:
        return self._is_bound_to_test() and not self.is_nested()

    def is_nested(self) -> bool:
        from sqlalchemy import Connection
        from sqlalchemy.orm import SessionTransactionOrigin

        if isinstance(self.db.bind, Connection) and not self._is_bound_to_test():
            return self.db.bind.in_transaction() or self.db.in_transaction()
        block = self.db.get_nested_transaction() or self.db.get_transaction()
        return block is not None and block.origin != SessionTransactionOrigin.AUTOBEGIN

    @contextmanager
    def _begin(self) -> Iterator[None]:
        nested = self.is_nested()
        with self.db.begin_nested() if self.db.in_transaction() else self.db.begin():
            yield
        # If an earlier query began a transaction, that block was only a savepoint.
        if not nested:
            self.db.commit()


class Django(Database):
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        from django.db.transaction import TransactionManagementError, get_rollback

        if self.db.in_atomic_block and get_rollback(self.db.alias):
            raise TransactionManagementError("the transaction is to be rolled back")
        with self.db.cursor() as cursor, self.db.wrap_database_errors:
            if hasattr(cursor.connection, "add_notice_handler"):
                return Psycopg(cursor.connection).rows(sql, *values)
            cursor.execute(sql, values)
            return list(cursor) if cursor.description else []

    def driver(self) -> Any:
        with self.db.cursor() as cursor:
            return cursor.connection

    def in_test(self) -> bool:
        return self.db.in_atomic_block and not self.is_nested()

    def is_nested(self) -> bool:
        from django.db.transaction import atomic

        if not self.db.in_atomic_block:
            return not self.db.get_autocommit()
        # Django allows a durable block inside no block but a test's.
        try:
            with atomic(self.db.alias, savepoint=False, durable=True):
                return False
        except RuntimeError:
            return True

    def watch_outer_commit(self) -> None:
        from django.db.transaction import on_commit

        on_commit(watch(self.driver()), self.db.alias)

    def _begin(self) -> AbstractContextManager[object]:
        from django.db.transaction import atomic

        block: AbstractContextManager[object] = atomic(self.db.alias)
        return block


KINDS: dict[str, type[Database]] = {
    "psycopg.Connection": Psycopg,
    "sqlalchemy.engine.base.Connection": SqlalchemyConnection,
    "sqlalchemy.orm.session.Session": SqlalchemySession,
    "django.db.backends.base.base.BaseDatabaseWrapper": Django,
    "django.utils.connection.ConnectionProxy": Django,
}


def database(db: Any) -> Database:
    for kind in type(db).__mro__:
        name = f"{kind.__module__}.{kind.__name__}"
        if name == "sqlalchemy.orm.scoping.scoped_session":
            return database(db())
        if name in KINDS:
            return KINDS[name](db)
    raise TypeError(
        "expected a synchronous connection of psycopg 3, SQLAlchemy or Django,"
        f" or a SQLAlchemy session, not {type(db).__name__}"
    )
