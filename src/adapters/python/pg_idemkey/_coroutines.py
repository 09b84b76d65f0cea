"""Serving sync and async callers from one copy of the logic.

The logic is written as coroutines.  On a sync connection nothing in them ever suspends,
so finish() runs one to its end with no event loop.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from inspect import isawaitable
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")


def finish(awaitable: Awaitable[T]) -> T:
    """Runs a coroutine that never suspends, and returns its result."""
    try:
        next(awaitable.__await__())
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a call on a sync connection waited for an event loop")


async def resolved(result: Any) -> Any:
    """Gives the result of a method that a library has in both forms."""
    return await result if isawaitable(result) else result


async def unless_cancelled(awaitable: Awaitable[T]) -> T:
    """Awaits the application's code.  Another task's cancellation becomes an error."""
    try:
        return await awaitable
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if sys.version_info >= (3, 11) and task and not task.cancelling():
            raise RuntimeError("awaited a task that was cancelled") from error
        raise


class Entered:
    """A sync context manager as an async one"""

    def __init__(self, block: Any) -> None:
        self.block = block

    async def __aenter__(self) -> Any:
        return self.block.__enter__()

    async def __aexit__(self, *failure: Any) -> Any:
        return self.block.__exit__(*failure)


def entered(block: Any) -> AbstractAsyncContextManager[Any]:
    """Returns a library's context manager, sync or async, as an async one."""
    return block if hasattr(block, "__aenter__") else Entered(block)


class Block(Generic[T]):
    """For `with` on a sync connection, and for `async with` on an async one"""

    def __init__(self, block: AbstractAsyncContextManager[T], is_async: bool) -> None:
        self._block, self._is_async = block, is_async

    def __enter__(self) -> T:
        if self._is_async:
            raise TypeError('this connection is async, so use "async with"')
        return finish(self._block.__aenter__())

    def __exit__(self, *failure: Any) -> None:
        finish(self._block.__aexit__(*failure))

    async def __aenter__(self) -> T:
        if not self._is_async:
            raise TypeError('this connection is not async, so use "with"')
        return await self._block.__aenter__()

    async def __aexit__(self, *failure: Any) -> None:
        await self._block.__aexit__(*failure)


class AsyncConnection(Protocol):
    @property
    def close(self) -> Callable[[], Coroutine[Any, Any, Any]]:
        ...


class AsyncEngine(Protocol):
    @property
    def dispose(self) -> Callable[[], Coroutine[Any, Any, Any]]:
        ...


# How a type checker knows an async connection, session, pool, engine or sessionmaker
Asynchronous = AsyncConnection | AsyncEngine | Callable[[], AsyncConnection]
