"""One interface to the connections of psycopg, SQLAlchemy and Django.

Each library is imported only when one of its connections is passed in.  Values
cross as text, so that no driver's own conversions matter.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID
from weakref import WeakSet

# The connections that are inside testing.rolled_back()
test_connections: WeakSet[Any] = WeakSet()


# Some SQL, and its values
Statement = tuple[str, Sequence[object]]
# The first statement's row, and a list for the statements that are to come last
Bracket = tuple[Sequence[Any], list[Statement]]


def can_pipeline(driver: Any) -> bool:
    """Is this a connection of psycopg 3 that is free to begin a transaction?"""
    if not hasattr(driver, "pipeline"):
        return False
    from psycopg import Pipeline, pq

    return (
        Pipeline.is_supported()
        and driver.info.transaction_status == pq.TransactionStatus.IDLE
        and driver.info.pipeline_status == pq.PipelineStatus.OFF
    )


@contextmanager
def pipeline_of(driver: Any) -> Iterator[Any]:
    """A pipeline that raises the error of the statement that failed.

    Depending on when the answers arrive, psycopg raises that of a skipped one.
    """
    from psycopg.errors import PipelineAborted

    try:
        with driver.pipeline() as pipeline:
            yield pipeline
    except PipelineAborted as skipped:
        raise skipped.__context__ or skipped from None


@contextmanager
def pipelined(
    driver: Any, cursor: Any, errors: AbstractContextManager[object], first: Statement
) -> Iterator[Bracket]:
    """Sends the first statement with BEGIN, and the last ones with COMMIT.

    Connection.transaction() would wait for the server after each of those two.
    """
    from psycopg import Transaction

    last: list[Statement] = []
    with cursor, ExitStack() as block:
        with errors, pipeline_of(driver) as pipeline:
            block.enter_context(Transaction(driver))
            # Until BEGIN has left the queue, psycopg would add one of its own.
            while pipeline.command_queue:
                pipeline.command_queue.popleft()()
            cursor.execute(*first)
        yield cursor.fetchone(), last
        try:
            with errors, pipeline_of(driver):
                for statement in last:
                    cursor.execute(*statement)
                block.close()
        except BaseException:
            # The server may have skipped the COMMIT, which ended the block.
            if not (driver.closed or driver._num_transactions):
                driver.rollback()
            raise


class Database(ABC):
    def __init__(self, db: Any) -> None:
        self.db = db

    @abstractmethod
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        """Runs a statement on the primary, and returns its rows as tuples."""

    @abstractmethod
    def in_test(self) -> bool:
        """Is everything inside a transaction that a test will roll back?"""

    @abstractmethod
    def is_nested(self) -> bool:
        """Is the application, rather than a test, in a transaction block?"""

    @abstractmethod
    def _begin(self) -> AbstractContextManager[object]:
        """Returns a block that commits at its end, unless it is nested."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        stands_for_commit = self.in_test() and not self.is_nested()
        with self._begin():
            yield
            if stands_for_commit:
                self.rows("SELECT idemkey.simulate_commit()")

    def bracketed(self, first: Statement) -> AbstractContextManager[Bracket]:
        """A transaction that opens with one statement, and may close with others."""
        return self._one_by_one(first)

    @contextmanager
    def _one_by_one(self, first: Statement) -> Iterator[Bracket]:
        last: list[Statement] = []
        with self.transaction():
            [row] = self.rows(first[0], *first[1])
            yield row, last
            for sql, values in last:
                self.rows(sql, *values)


class Psycopg(Database):
    def bracketed(self, first: Statement) -> AbstractContextManager[Bracket]:
        from psycopg.rows import tuple_row

        if not can_pipeline(self.db):
            return self._one_by_one(first)
        cursor = self.db.cursor(row_factory=tuple_row)
        return pipelined(self.db, cursor, nullcontext(), first)

    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        from psycopg.rows import tuple_row

        with self.db.cursor(row_factory=tuple_row) as cursor:
            cursor.execute(sql, values)
            return list(cursor) if cursor.description else []

    def in_test(self) -> bool:
        return self.db in test_connections

    def is_nested(self) -> bool:
        # psycopg has no public way to tell a block from an implicit transaction.
        return bool(self.db._num_transactions > self.in_test())

    @contextmanager
    def _begin(self) -> Iterator[None]:
        with self.db.transaction():
            yield
        # If an earlier query began a transaction, that block was only a savepoint.
        if not (self.is_nested() or self.in_test()):
            self.db.commit()


class SqlalchemyConnection(Database):
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        result = self.db.exec_driver_sql(sql, values)
        return list(result) if result.returns_rows else []

    def in_test(self) -> bool:
        return self.db in test_connections

    def is_nested(self) -> bool:
        if self.in_test():
            return bool(self.db.in_nested_transaction())
        return bool(self.db.in_transaction())

    def _begin(self) -> AbstractContextManager[object]:
        begin = self.db.begin_nested if self.db.in_transaction() else self.db.begin
        block: AbstractContextManager[object] = begin()
        return block


class SqlalchemySession(Database):
    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        from sqlalchemy import table, update

        self.db.flush()
        # A session that sends reads to a replica must take this for a write.
        connection = self.db.connection({"clause": update(table("ledger"))})
        return SqlalchemyConnection(connection).rows(sql, *values)

    def in_test(self) -> bool:
        return self.db.bind in test_connections

    def is_nested(self) -> bool:
        from sqlalchemy import Connection
        from sqlalchemy.orm import SessionTransactionOrigin

        if isinstance(self.db.bind, Connection) and not self.in_test():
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
    def bracketed(self, first: Statement) -> AbstractContextManager[Bracket]:
        if self.db.get_autocommit() and can_pipeline(self.db.connection):
            return self._pipelined(first)
        return self._one_by_one(first)

    @contextmanager
    def _pipelined(self, first: Statement) -> Iterator[Bracket]:
        # Django's block sends nothing, since it leaves BEGIN to the driver and finds
        # nothing left to commit.  It still runs the on_commit() callbacks.
        db = self.db
        with self._begin():
            cursor, errors = db.cursor(), db.wrap_database_errors
            with pipelined(db.connection, cursor, errors, first) as bracket:
                yield bracket

    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        with self.db.cursor() as cursor:
            cursor.execute(sql, values)
            return list(cursor) if cursor.description else []

    # TestCase marks its blocks, and atomic(durable=True) reads the same mark.
    def in_test(self) -> bool:
        return any(block._from_testcase for block in self.db.atomic_blocks)

    def is_nested(self) -> bool:
        if self.db.atomic_blocks:
            return not self.db.atomic_blocks[-1]._from_testcase
        return not self.db.get_autocommit()

    def _begin(self) -> AbstractContextManager[object]:
        from django.db import transaction

        block: AbstractContextManager[object] = transaction.atomic(self.db.alias)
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


def to_json(value: Any) -> str:
    """Writes amounts, ids, times and errors as strings."""

    def as_string(other: object) -> str:
        if isinstance(other, date):
            return other.isoformat()
        if isinstance(other, Decimal | UUID | BaseException):
            return str(other)
        raise TypeError(f"{type(other).__name__} cannot be saved as JSON")

    return json.dumps(value, default=as_string)


def from_json(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def sqlstate(error: BaseException) -> str:
    """Returns the server's code for an error, or "" if the error is not its."""
    cause = error.__cause__  # Django and SQLAlchemy wrap the driver's error.
    for each in error, cause:
        if code := getattr(each, "sqlstate", None) or getattr(each, "pgcode", None):
            return str(code)
    return ""
