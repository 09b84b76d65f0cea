"""The same few queries, as each library's users would write them."""

import re
from contextlib import asynccontextmanager
from inspect import isawaitable

import asyncpg
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import sessionmaker

FIVE = {"pool_size": 5, "max_overflow": 0}


async def resolved(result):
    return await result if isawaitable(result) else result


def finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value


class Sync:
    is_async = False

    def __init__(self):
        self.pool = sessionmaker(create_engine("postgresql+psycopg://", **FIVE))

    async def open(self):
        pass

    def get_db(self):
        with self.pool() as session:
            yield session

    async def value(self, db, sql, *values):
        result = await resolved(db.execute(text(sql), dict(zip("abc", values))))
        return result.scalar() if result.returns_rows else None

    async def commit(self, db):
        await resolved(db.commit())

    @asynccontextmanager
    async def block(self, db):
        try:
            yield
            await resolved(db.commit())
        except Exception:
            await resolved(db.rollback())
            raise


class Async(Sync):
    is_async, driver = True, "asyncpg"

    def __init__(self):
        engine = create_async_engine(f"postgresql+{self.driver}://", **FIVE)
        self.pool = async_sessionmaker(engine)

    async def get_db(self):
        async with self.pool() as session:
            yield session


class Begun(Async):
    """The session has a transaction before the adapter sees it."""

    driver = "psycopg"

    async def get_db(self):
        async with self.pool() as session:
            await session.connection()
            yield session


class Asyncpg:
    is_async = True

    async def open(self):
        self.pool = await asyncpg.create_pool(min_size=1, max_size=5)

    async def get_db(self):
        async with self.pool.acquire() as connection:
            yield connection

    async def value(self, db, sql, *values):
        sql = re.sub(r":([abc])\b", lambda name: f"${'_abc'.index(name[1])}", sql)
        return await db.fetchval(sql, *values)

    async def commit(self, db):
        pass

    def block(self, db):
        return db.transaction()


LIBRARIES = {"sync": Sync, "async": Async, "begun": Begun, "asyncpg": Asyncpg}
