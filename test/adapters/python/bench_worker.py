"""A worker for ../throughput.py, on a pool of psycopg or of asyncpg."""

import asyncio
import json
import os
import sys
import threading
import time
from pathlib import Path

import asyncpg
from psycopg_pool import ConnectionPool

from pg_idemkey import Effect

count, delay, writes = map(float, sys.argv[1:])
stop, times = threading.Event(), []


def note(attempt):
    times.append([attempt.request["id"], time.time()])
    if len(times) >= count:
        stop.set()


def work():
    def perform(attempt):
        note(attempt)
        if delay:
            time.sleep(delay)

    def pay(db, attempt, _):
        db.execute("UPDATE orders SET paid = 1 WHERE id = %s", [attempt.request["id"]])

    with ConnectionPool(min_size=2) as pool:
        charge = Effect("charge", perform, pay if writes else None)
        charge.work(pool, stop=stop, concurrency=10)


async def work_async():
    async def perform(attempt):
        note(attempt)
        if delay:
            await asyncio.sleep(delay)

    async def pay(db, attempt, _):
        await db.execute(
            "UPDATE orders SET paid = 1 WHERE id = $1", attempt.request["id"]
        )

    async with asyncpg.create_pool(min_size=2) as pool:
        charge = Effect("charge", perform, pay if writes else None)
        await charge.work(pool, stop=stop, concurrency=10)


asyncio.run(work_async()) if os.environ["LIBRARY"] == "asyncpg" else work()
Path(os.environ["CHARGES"]).write_text(json.dumps(times))
