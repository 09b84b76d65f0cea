"""Finding the Database for a library's connection, and taking one from a pool.

Each library is imported only when one of its objects is passed in.
"""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import cache, wraps
from importlib import import_module
from operator import methodcaller
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from .._coroutines import Asynchronous, entered, finish
from .._database import Database

# By the library and name of a class: our module and class for it, or for a pool the
# method that lends a connection.
CONNECTIONS = {
    "psycopg.BaseConnection": "psycopg.Psycopg",
    "asyncpg.Connection": "asyncpg.Asyncpg",
    "asyncpg.PoolConnectionProxy": "asyncpg.Asyncpg",
    "sqlalchemy.Connection": "sqlalchemy.SqlalchemyConnection",
    "sqlalchemy.AsyncConnection": "sqlalchemy.SqlalchemyConnection",
    "sqlalchemy.Session": "sqlalchemy.SqlalchemySession",
    "sqlalchemy.AsyncSession": "sqlalchemy.SqlalchemySession",
    "django.BaseDatabaseWrapper": "django.Django",
    "django.ConnectionProxy": "django.Django",
}
POOLS = {
    "psycopg_pool.BasePool": "connection",
    "asyncpg.Pool": "acquire",
    "sqlalchemy.Engine": "connect",
    "sqlalchemy.AsyncEngine": "connect",
    "sqlalchemy.sessionmaker": "__call__",
    "sqlalchemy.async_sessionmaker": "__call__",
}
SCOPED = {"sqlalchemy.scoped_session", "sqlalchemy.async_scoped_session"}
# How the names of the async classes start
ASYNC = ("asyncpg.", "psycopg.async", "psycopg_pool.async", "sqlalchemy.async")


@cache
def names_of(kind: type) -> list[str]:
    """Returns the library and name of the class, and of each class that it extends."""
    return [f"{c.__module__.partition('.')[0]}.{c.__name__}" for c in kind.__mro__]


@cache
def is_async_class(kind: type) -> bool:
    return any(name.lower().startswith(ASYNC) for name in names_of(kind))


@cache
def wrapper_of(kind: type) -> type[Database]:
    for name in names_of(kind):
        if name in CONNECTIONS:
            module, _, wrapper = CONNECTIONS[name].partition(".")
            found = getattr(import_module(f"{__name__}.{module}"), wrapper)
            return cast(type[Database], found)
    raise TypeError(
        "expected a connection of psycopg 3, asyncpg, SQLAlchemy or Django,"
        f" or a SQLAlchemy session, not {names_of(kind)[0]}"
    )


def is_scoped(db: Any) -> bool:
    return not SCOPED.isdisjoint(names_of(db.__class__))


def lender(db: Any) -> Callable[[Any], Any] | None:
    """For a pool, engine or sessionmaker, returns what takes a connection from it."""
    methods = [POOLS[name] for name in names_of(db.__class__) if name in POOLS]
    return methodcaller(methods[0]) if methods else None


def database(db: Any) -> Database:
    if is_scoped(db):
        db = db()
    return wrapper_of(db.__class__)(db, is_async_class(db.__class__))


def loan(db: Any) -> Database:
    """As database(), for a handler that may call its session's commit()."""
    if is_scoped(db):
        raise TypeError(
            "a scoped session changes with the thread or task, as a request does:"
            " have the dependency yield a new session from a sessionmaker"
        )
    connection = database(db)
    if not hasattr(connection.db, "expunge_all"):
        return connection
    from .lent_session import LentSession

    return LentSession(connection.db, connection.is_async)


@asynccontextmanager
async def connected(db: Any) -> AsyncIterator[Database]:
    """As database(), but from a pool it borrows a connection for the block."""
    if borrow := lender(db):
        async with entered(borrow(db)) as connection:
            yield database(connection)
    else:
        yield database(db)


def result_for(db: Any, coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Returns the coroutine if `db` is async, and otherwise runs it for its result."""
    return coroutine if is_async_class(db.__class__) else finish(coroutine)


P = ParamSpec("P")
T = TypeVar("T")
Result = TypeVar("Result", covariant=True)


class Either(Protocol[P, Result]):
    """A method that returns its result, or for an async connection a coroutine"""

    @overload
    def __call__(
        self, db: Asynchronous, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, Result]:
        ...

    @overload
    def __call__(self, db: Any, *args: P.args, **kwargs: P.kwargs) -> Result:
        ...


def either(
    method: Callable[Concatenate[Any, Any, P], Coroutine[Any, Any, T]],
) -> Either[P, T]:
    """Makes an async method run at once when it is given a sync connection."""

    @wraps(method)
    def call(self: object, db: Any, *args: Any, **kwargs: Any) -> Any:
        return result_for(db, method(self, db, *args, **kwargs))

    return cast(Either[P, T], call)
