"""What idemkey needs from a connection of any library, sync or async.

Values cross as text, so that no driver's own conversions matter.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from ._standby import confirmed
from .http import sqlstate

# The connections that are inside testing.rolled_back(), each with its depth() there
test_connections: dict[Any, object] = {}

SIMULATE_COMMIT = "SELECT idemkey.simulate_commit()"

# The SQLSTATEs for a schema, a function and a relation that do not exist
UNDEFINED = ("3F000", "42883", "42P01")
NOT_INSTALLED = (
    "this database lacks idemkey 0.3.0: call pg_idemkey.install(db), or put the output"
    ' of "python -m pg_idemkey sql" in a migration, or in Django add "pg_idemkey" to'
    " INSTALLED_APPS and migrate."
    " If it has an older extension, run ALTER EXTENSION idemkey UPDATE."
)


def is_closed(driver: Any) -> bool:
    """Has the driver's connection been closed or lost?"""
    try:
        return bool(driver.closed if hasattr(driver, "closed") else driver.is_closed())
    except Exception:
        # A pool of asyncpg has already taken back a connection that was lost.
        return True


class Database(ABC):
    # What the library raises, in place of 25P02, in a transaction that has failed
    aborted: tuple[type[Exception], ...] = ()
    # Does the library give each thread a connection of its own?
    is_per_thread = False
    # Can the application's code ask to be called after the commit?
    has_commit_hooks = False

    def __init__(self, db: Any, is_async: bool = False) -> None:
        self.db, self.is_async = db, is_async

    @abstractmethod
    async def send(self, sql: str, values: Sequence[object]) -> Sequence[Any]:
        """Runs a statement on the primary, and returns its rows as tuples.

        Each value has a %s.  With no values, the text is sent as it is.
        """

    @abstractmethod
    async def driver(self) -> Any:
        """Returns the driver's connection, on which send() runs."""

    @abstractmethod
    async def in_test(self) -> bool:
        """Is the innermost transaction block one that a test will roll back?"""

    @abstractmethod
    async def is_nested(self) -> bool:
        """Is the application, rather than a test, in a transaction block?"""

    @abstractmethod
    def begin(self) -> AbstractAsyncContextManager[object]:
        """Returns a block that commits at its end, unless it is nested."""

    def rolled_back(self) -> AbstractAsyncContextManager[object]:
        """Returns a block that rolls back at its end, and in which in_test() holds."""
        raise TypeError("expected a connection of psycopg, asyncpg or SQLAlchemy")

    def lent(self) -> AbstractAsyncContextManager[object]:
        """Returns the block in which a request's dependencies and handler run."""
        return nullcontext()

    async def call(self, sql: str) -> None:
        """Runs a procedure in autocommit mode, where it may commit."""
        await self.send(sql, ())

    async def flush(self) -> None:
        """Sends the writes that an ORM is holding back."""

    async def undo_earlier_writes(self) -> None:
        """On a replay, undoes what the request has written before its claim."""

    async def watch_outer_commit(self) -> None:
        """Makes an enclosing block fail if no standby confirms it, where we can."""

    async def recover(self) -> bool:
        """After an error, readies the connection.  Returns false if it stays closed."""
        return not is_closed(self.db)

    async def connector(self) -> Callable[[], Awaitable[Any]] | None:
        """Returns what opens a like connection, if this one cannot reopen itself."""
        return None

    def for_this_thread(self) -> AbstractContextManager[Any]:
        """In Django, lends the calling thread's connection."""
        return nullcontext(self.db)

    def tidy_thread(self) -> None:
        """In Django, closes the calling thread's stale connections."""

    async def rows(self, sql: str, *values: object) -> Sequence[Any]:
        """As send(), for a statement that needs idemkey in the database."""
        try:
            return await self.send(sql, values)
        except Exception as error:
            if sqlstate(error) in UNDEFINED:
                raise RuntimeError(NOT_INSTALLED) from error
            raise

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """A transaction, or in the application's own transaction block a savepoint."""
        finished = False
        with ExitStack() as after_commit:
            async with self._simulated() if await self.in_test() else self.begin():
                after_commit.enter_context(confirmed(await self.driver()))
                yield
                finished = True
        # psycopg's block swallows its exception Rollback.
        if not finished:
            raise RuntimeError("the transaction was rolled back")

    @asynccontextmanager
    async def _simulated(self) -> AsyncIterator[None]:
        """A savepoint of a test.  simulate_commit() may write, so it comes after."""
        async with self.begin():
            async with self.begin():
                yield
            await self.simulate_commit()

    async def simulate_commit(self) -> None:
        await self.flush()
        await self.rows(SIMULATE_COMMIT)

    async def xid(self) -> str | None:
        """Returns the transaction's id.  Raises if a statement of it has failed."""
        [(xid,)] = await self.rows("SELECT pg_current_xact_id_if_assigned()::text")
        return None if xid is None else str(xid)


@asynccontextmanager
async def testing(connection: Any, depth: object = None) -> AsyncIterator[None]:
    """Notes that the connection's transaction is a test's."""
    test_connections[connection] = depth
    try:
        yield
    finally:
        del test_connections[connection]
