"""Calling the provider beside a worker's loop: in tasks, or else in threads."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread

from ._coroutines import finish
from .attempt import Answer, Lease

# A call's end.  The exception is one such as SystemExit, which Lease.ask() lets pass.
End = tuple[Lease, Answer | BaseException]


async def end_of(lease: Lease, is_async: bool) -> End:
    try:
        return lease, await lease.ask(is_async)
    except BaseException as error:
        return lease, error


class Tasks:
    def __init__(self) -> None:
        self.tasks: dict[Lease, asyncio.Task[End]] = {}

    def start(self, lease: Lease) -> None:
        self.tasks[lease] = asyncio.create_task(end_of(lease, True))

    def interrupt(self, lease: Lease) -> None:
        self.tasks[lease].cancel()

    async def wait(self, seconds: float) -> list[End]:
        """Returns the calls that have ended, and waits that long for the first."""
        if not self.tasks:
            await asyncio.sleep(seconds)
            return []
        await asyncio.wait(
            self.tasks.values(), timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        done = [lease for lease, task in self.tasks.items() if task.done()]
        return [self.tasks.pop(lease).result() for lease in done]

    def close(self) -> None:
        for task in self.tasks.values():
            task.cancel()


class Threads:
    """A hung call would keep a ThreadPoolExecutor's process from ending."""

    def __init__(self, tidy: Callable[[], None]) -> None:
        self.tidy = tidy
        self.leases: SimpleQueue[Lease | None] = SimpleQueue()
        self.ends: SimpleQueue[End] = SimpleQueue()
        self.count = self.busy = 0

    def start(self, lease: Lease) -> None:
        if self.busy == self.count:
            Thread(target=copy_context().run, args=[self._serve], daemon=True).start()
            self.count += 1
        self.busy += 1
        self.leases.put(lease)

    def _serve(self) -> None:
        while lease := self.leases.get():
            self.tidy()
            self.ends.put(finish(end_of(lease, False)))
            self.tidy()

    def interrupt(self, lease: Lease) -> None:
        """A thread cannot be interrupted, so the call keeps it until it ends."""

    async def wait(self, seconds: float) -> list[End]:
        """Returns the calls that have ended, and waits that long for the first."""
        ends = []
        with suppress(Empty):
            ends.append(self.ends.get(timeout=seconds))
            while True:
                ends.append(self.ends.get_nowait())
        self.busy -= len(ends)
        return ends

    def close(self) -> None:
        for _ in range(self.count):
            self.leases.put(None)
