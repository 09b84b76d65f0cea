"""The purge that runs beside a worker, so that the ledger stays bounded."""

import asyncio
from threading import Thread
from time import monotonic

from ._coroutines import finish
from ._libraries import database
from ._source import Source
from .events import log

MAY_PURGE = "SELECT has_function_privilege('idemkey.purge()', 'EXECUTE')"
# A pass reads only what is due, so frequent passes keep each one short.
INTERVAL_SECONDS = 60


async def purge(source: Source) -> None:
    """Purges if the role may.  A failure is logged, since effects matter more."""
    try:
        async with source.connected() as connection:
            async with connection.transaction():
                [(may_purge,)] = await connection.rows(MAY_PURGE)
            if may_purge:
                await connection.call("CALL idemkey.purge()")
    except Exception:
        log.exception("could not purge the ledger")


class Purger:
    """Purges on a second connection.  With only one, it takes turns with effects."""

    def __init__(self, source: Source) -> None:
        self.source, self.due = source, monotonic()
        self.running: Thread | asyncio.Task[None] | None = None

    async def start_if_due(self) -> None:
        source = self.source
        if monotonic() < self.due or self._is_running():
            return
        self.due = monotonic() + INTERVAL_SECONDS
        if source.is_pool and source.is_async:
            self.running = asyncio.create_task(purge(source))
        elif not source.is_pool and await database(source.db).in_test():
            return
        elif source.is_pool or database(source.db).is_per_thread:
            self.running = Thread(target=self._purge_in_thread, daemon=True)
            self.running.start()
        else:
            await purge(source)

    def _purge_in_thread(self) -> None:
        if self.source.is_pool:
            return finish(purge(self.source))
        with database(self.source.db).for_this_thread() as db:
            finish(purge(Source(db)))

    def _is_running(self) -> bool:
        if isinstance(self.running, Thread):
            return self.running.is_alive()
        return self.running is not None and not self.running.done()

    async def join(self) -> None:
        if isinstance(self.running, Thread):
            self.running.join()
        elif self.running:
            await self.running
