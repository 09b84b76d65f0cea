"""once(), effects, install() and the test helpers, on each async library"""

import asyncio
import unittest
import uuid
from contextlib import asynccontextmanager, suppress

import asyncpg
import psycopg
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from pg_idemkey import Effect, Outcome, RetryLater, install, on_event, once, problem
from pg_idemkey.testing import reset_ledger, rolled_back

INSERT = "INSERT INTO orders (owner, item) VALUES ('7', '{}')"


def engine(driver, database=""):
    return create_async_engine(f"postgresql+{driver}:///{database}", poolclass=NullPool)


class Cases:
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.observer = self.enterContext(psycopg.connect(autocommit=True))
        self.observer.execute("TRUNCATE orders, notes, idemkey.policy")
        reset_ledger(self.observer)
        self.db, self.attempts = await self.connect(), []
        self.mail = Effect("mail", self.send_mail, self.note_mail)

    async def send_mail(self, attempt):
        self.attempts.append(attempt)
        return 1

    async def note_mail(self, db, attempt, result):
        await self.execute("INSERT INTO notes VALUES ('sent')", db)

    async def execute(self, sql, db=None):
        await (db or self.db).execute(sql)

    def column(self, sql):
        return [value for value, in self.observer.execute(sql)]

    def items(self):
        return self.column("SELECT item FROM orders")

    async def order(self, item="tea", request=("%s", "$1"), db=None):
        async with once(db or self.db, "checkout", "k", request, scope=7) as claim:
            if not claim.replayed:
                await self.execute(INSERT.format(item), db)
                claim.result = [item]
        return claim.result, claim.replayed

    async def test_a_retry_gets_the_first_result(self):
        self.assertEqual(await self.order(), (["tea"], False))
        self.assertEqual(await self.order("coffee"), (["tea"], True))
        with self.assertRaises(Exception) as refusal:
            await self.order(request={"password": "x"})
        self.assertEqual(problem(refusal.exception)["status"], 422)
        self.assertEqual(self.items(), ["tea"])

    async def test_racing_duplicates_wait_and_replay(self):
        others = [await self.connect() for _ in range(4)]
        answers = await asyncio.gather(*(self.order(db=db) for db in others))
        self.assertEqual(sorted(replayed for _, replayed in answers), [0, 1, 1, 1])
        self.assertEqual(self.items(), ["tea"])

    async def test_an_error_leaves_the_key_free(self):
        for item in "invalid", "fail 22P02":
            with self.assertRaisesRegex(Exception, "constraint|a secret") as failure:
                await self.order(item)
            self.assertIsNone(problem(failure.exception))
        async with self.block():
            with self.assertRaisesRegex(Exception, "check constraint"):
                await self.order("invalid")
            self.assertEqual((await self.order(), self.items()), ((["tea"], False), []))
        self.assertEqual(self.items(), ["tea"])

    async def test_a_cancelled_task_leaves_the_key_free(self):
        async def cancelled():
            async with once(self.db, "checkout", "k", 1, scope=7):
                await self.execute(INSERT.format("undone"))
                asyncio.current_task().cancel()
                await asyncio.Event().wait()

        await asyncio.wait([asyncio.create_task(cancelled())])
        self.assertEqual(
            (await self.order(), self.items()), ((["tea"], False), ["tea"])
        )

    async def test_the_block_of_a_replay_cannot_write(self):
        await self.order()
        with self.assertRaisesRegex(Exception, "read-only"):
            async with once(self.db, "checkout", "k", ["%s", "$1"], scope=7):
                await self.execute("INSERT INTO notes VALUES ('tea')")

    async def test_with_no_key_a_caught_error_is_no_success(self):
        with self.assertRaisesRegex(Exception, "aborted"):
            async with once(self.db, "note", None, 1, scope=None, required=False):
                await self.execute("INSERT INTO notes VALUES ('tea')")
                with suppress(Exception):
                    await self.execute("SELECT 1 / 0")

    async def test_an_effect_runs_only_after_its_transaction(self):
        async with once(self.db, "checkout", "k", 1, scope=7):
            owed = await self.mail.enqueue(self.db, {"to": "é"})
            with self.assertRaisesRegex(RuntimeError, "inside a transaction"):
                await self.mail.run(self.db, owed)
        self.assertEqual(await self.mail.run(self.db, owed), Outcome("succeeded", 1))
        self.assertEqual(await self.mail.drain(self.db), 0)
        made = [(each.scope, each.request) for each in self.attempts]
        self.assertEqual(
            (made, self.column("TABLE notes")), ([("7", owed.request)], ["sent"])
        )

    async def test_a_forgotten_await_loses_nothing(self):
        with self.assertRaisesRegex(TypeError, "async with"):
            with once(self.db, "checkout", "k", 1, scope=7):
                pass
        with self.assertRaisesRegex(RuntimeError, "not awaited"):
            async with once(self.db, "checkout", "k", 1, scope=7):
                await self.execute(INSERT.format("tea"))
                forgotten = self.mail.enqueue(self.db, 1)
        forgotten.close()
        self.assertEqual(self.items(), [])

        plain = Effect("pay", lambda _: 1, lambda db, *_: self.execute("", db).close())
        async with self.block():
            owed = await plain.enqueue(self.db, 1, key="pay")
        with self.assertLogs("pg_idemkey"):
            self.assertEqual((await plain.run(self.db, owed)).state, "unknown")

    async def test_the_last_attempt_is_reported_as_dead(self):
        async def busy(attempt):
            raise RetryLater("busy", 0)

        events, pay = [], Effect("pay", busy)
        self.addCleanup(on_event(events.append))
        self.observer.execute("SELECT idemkey.set_policy('pay', max_attempts => 2)")
        async with self.block():
            await pay.enqueue(self.db, 1, key="pay")
        self.assertEqual(await pay.drain(self.db), 2)
        self.assertEqual([event.state for event in events], ["retryable", "dead"])

    async def test_a_worker_purges_and_leaves_the_connection_as_it_was(self):
        await self.order()
        self.observer.execute("SELECT idemkey.set_policy('old', retention => '1 ms')")
        async with once(self.db, "old", "old", 1, scope=7):
            await self.mail.enqueue(self.db, 1)
        self.observer.execute(
            "SELECT pg_sleep_until(expires_at) FROM idemkey.records WHERE key = 'old'"
        )
        stop = asyncio.Event()
        self.addCleanup(on_event(lambda event: stop.set()))
        with self.assertNoLogs("pg_idemkey"):
            await self.mail.work(self.db, stop=stop)
        old = "SELECT state::text FROM idemkey.ledger WHERE key = 'old'"
        self.assertEqual(self.column(old), ["t"])
        async with once(self.db, "checkout", "after", 1, scope=7):
            await self.execute(INSERT.format("after"))
            self.assertEqual(self.items(), ["tea"])

    async def test_rolled_back(self):
        async with self.in_test():
            self.assertEqual([(await self.order())[1] for _ in range(2)], [False, True])
            await self.mail.enqueue(self.db, 1, key="mail")
            self.assertEqual(await self.mail.drain(self.db), 1)
            with self.assertRaisesRegex(Exception, "protected"):
                async with self.block():
                    await self.execute(INSERT.format("unkeyed"))
        self.assertEqual(self.items(), [])

    def in_test(self):
        return rolled_back(self.db)

    def block(self):
        return self.db.transaction()

    async def test_install(self):
        name = f"empty_{uuid.uuid4().hex}"
        self.observer.execute(f"CREATE DATABASE {name}")
        pool = await self.pool(name)
        with self.assertRaisesRegex(RuntimeError, r"lacks idemkey .*install\(db\)"):
            await self.mail.drain(pool)
        await asyncio.gather(install(pool), install(pool))
        self.assertEqual(await self.mail.drain(pool), 0)
        self.assertRaisesRegex(
            TypeError, "a connection", once, pool, "a", 1, 1, scope=7
        )


class Asyncpg(Cases, unittest.IsolatedAsyncioTestCase):
    async def connect(self):
        return await self.enterAsyncContext((await self.pool(None)).acquire())

    async def pool(self, name):
        return await self.enterAsyncContext(
            asyncpg.create_pool(database=name, min_size=1)
        )


class Psycopg(Cases, unittest.IsolatedAsyncioTestCase):
    async def connect(self):
        return await self.enterAsyncContext(await psycopg.AsyncConnection.connect())

    async def pool(self, name):
        pool = AsyncConnectionPool(f"dbname={name}", min_size=2, open=False)
        return await self.enterAsyncContext(pool)


class Sqlalchemy(Cases):
    async def execute(self, sql, db=None):
        await (db or self.db).execute(text(sql))

    def block(self):
        return self.db.begin_nested() if self.db.in_transaction() else self.db.begin()


class SqlalchemyConnection(Sqlalchemy, unittest.IsolatedAsyncioTestCase):
    async def connect(self):
        return await self.enterAsyncContext(engine("psycopg").connect())

    async def pool(self, name):
        return engine("psycopg", name)


class SqlalchemySession(Sqlalchemy, unittest.IsolatedAsyncioTestCase):
    async def connect(self):
        return await self.enterAsyncContext(AsyncSession(engine("asyncpg")))

    async def pool(self, name):
        return async_sessionmaker(engine("asyncpg", name))

    @asynccontextmanager
    async def in_test(self):
        async with engine("asyncpg").connect() as connection, rolled_back(connection):
            self.db = AsyncSession(connection, join_transaction_mode="create_savepoint")
            yield
            await self.db.commit()
