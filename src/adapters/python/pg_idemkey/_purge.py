"""The purge that a worker runs between effects, so that the ledger stays bounded."""

from time import monotonic

from ._database import Database
from .events import log

MAY_PURGE = "SELECT has_function_privilege('idemkey.purge()', 'EXECUTE')"
# A pass reads only what is due, so frequent passes keep each one short.
INTERVAL_SECONDS = 60


class Purger:
    def __init__(self, connection: Database) -> None:
        self.connection, self.due = connection, monotonic()

    async def purge_if_due(self) -> None:
        """Purges if the role may.  A failure is logged, since effects matter more."""
        connection = self.connection
        if monotonic() < self.due or await connection.in_test():
            return
        try:
            async with connection.transaction():
                [(may_purge,)] = await connection.rows(MAY_PURGE)
            if may_purge:
                await connection.call("CALL idemkey.purge()")
        except Exception:
            log.exception("could not purge the ledger")
        self.due = monotonic() + INTERVAL_SECONDS
