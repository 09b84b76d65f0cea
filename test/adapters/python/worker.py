import asyncio
import signal
import sys
import threading

from libraries import finish, resolved
from shop import charge, library


async def main(command, key=1, scope=None):
    await library.open()
    if command == "drain":
        await resolved(charge.drain(library.pool))
    elif command == "work":
        stop = (asyncio if library.is_async else threading).Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        await resolved(charge.work(library.pool, stop=stop, concurrency=int(key)))
    else:
        found = charge.resolve(library.pool, key, 1, command, scope=scope, note="found")
        print(await resolved(found))


(asyncio.run if library.is_async else finish)(main(*sys.argv[1:]))
