"""What ../test_worker.py cannot see from outside a worker."""

import asyncio
import logging
import sys
import unittest
from threading import Event

import asyncpg
import psycopg
from psycopg.rows import dict_row
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session

from pg_idemkey import Effect, on_event
from pg_idemkey.testing import reset_ledger

CUT = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE application_name = 'worker'"""
NOTE = "INSERT INTO notes VALUES (current_setting('lock_timeout'))"


class Cases:
    def setUp(self):
        self.observer = self.enterContext(psycopg.connect(autocommit=True))
        self.observer.execute("TRUNCATE notes, idemkey.policy")
        reset_ledger(self.observer)
        logging.disable()
        self.addCleanup(logging.disable, logging.NOTSET)

    def expect(self, requests, count=None):
        """Enqueues the requests.  Gives options that stop after that many events."""
        stop = Event()
        states = self.states = []

        def note(event):
            states.append(event.state)
            if len(states) == (count or len(requests)):
                stop.set()

        self.addCleanup(on_event(note))
        for request in requests:
            Effect("mail", print).enqueue(self.observer, request, key=request)
        return {"stop": stop, "concurrency": 10}

    def notes(self):
        return [note for note, in self.observer.execute("TABLE notes ORDER BY 1")]

    def cut(self, _):
        self.observer.execute(CUT)


class Sync(Cases, unittest.TestCase):
    def test_a_late_result_still_counts(self):
        self.observer.execute("SELECT idemkey.set_policy('mail', lease => '0.5 s')")
        abandoned, timeouts = Event(), []
        self.addCleanup(on_event(lambda _: abandoned.set()))

        def perform(attempt):
            timeouts.append(attempt.timeout)
            abandoned.wait()

        with psycopg.connect() as db:
            Effect("mail", perform).work(db, **self.expect([1], 2))
        self.assertEqual(self.states, ["unknown", "succeeded"])
        self.assertTrue(0 < timeouts[0] < 0.5)

    def test_a_lost_connection_of_psycopg_is_replaced_by_its_like(self):
        def note(db, *_):
            self.assertEqual(db.execute("SELECT 1 AS one").fetchone(), {"one": 1})
            db.execute(NOTE)

        with psycopg.connect(application_name="worker", row_factory=dict_row) as db:
            db.execute("SET lock_timeout = '7s'")
            Effect("mail", self.cut, note).work(db, **self.expect([1]))
        self.assertEqual((self.states, self.notes()), (["succeeded"], ["7s"]))

    def test_a_connection_or_session_of_sqlalchemy_reconnects(self):
        engine = create_engine("postgresql+psycopg2:///?application_name=worker")
        self.addCleanup(engine.dispose)
        mail = Effect("mail", self.cut, lambda db, *_: db.execute(text(NOTE)))
        for number, connect in enumerate([engine.connect, lambda: Session(engine)]):
            with connect() as db:
                mail.work(db, **self.expect([number]))
        self.assertEqual(self.notes(), ["0", "0"])

    def test_a_follow_up_that_commits_saves_nothing(self):
        def note(db, attempt, _):
            db.execute(text(f"INSERT INTO notes VALUES ({attempt.request})"))
            if attempt.request == 2:
                db.commit()

        engine = create_engine("postgresql+psycopg2://")
        self.addCleanup(engine.dispose)
        mail = Effect("mail", repr, note)
        with Session(engine) as db:
            mail.work(db, **self.expect([1, 2, 3]))
            with self.assertRaisesRegex(Exception, "cannot commit"):
                mail.resolve(db, 2, 1, "succeeded", scope="", note="seen")
        self.assertEqual(sorted(self.states), ["succeeded", "succeeded", "unknown"])
        self.assertEqual(self.notes(), ["1", "3"])

    def test_a_call_that_exits_is_unknown(self):
        with psycopg.connect() as db:
            Effect("mail", sys.exit).work(db, **self.expect([1]))
        self.assertEqual(self.states, ["unknown"])

    def test_options_that_make_no_sense_are_refused(self):
        for options in {"concurrency": 0}, {"concurrency": "4"}, {"pause": -1}:
            self.assertRaises(
                ValueError, Effect("mail", print).work, self.observer, **options
            )


class Async(Cases, unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.db = await asyncpg.connect(server_settings={"application_name": "worker"})
        self.addAsyncCleanup(self.db.close)

    async def test_a_call_is_cancelled_at_its_deadline(self):
        self.observer.execute("SELECT idemkey.set_policy('mail', lease => '0.2 s')")
        cancelled = []

        async def hang(attempt):
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.append(attempt.request)

        mail = Effect("mail", hang)
        await mail.work(self.db, **self.expect([1]))
        self.expect([2])
        await mail.drain(self.db)
        self.assertEqual((self.states[-1], cancelled), ("unknown", [1, 2]))

    async def test_a_follow_up_that_rolls_back_costs_no_other_its_own(self):
        async def note(db, attempt, _):
            insert = f"INSERT INTO notes VALUES ({attempt.request})"
            await db.execute("ROLLBACK" if attempt.request == 2 else insert)

        await Effect("mail", repr, note).work(self.db, **self.expect([1, 2, 3]))
        self.assertEqual(sorted(self.states), ["succeeded", "succeeded", "unknown"])
        self.assertEqual(self.notes(), ["1", "3"])

    async def test_only_its_own_cancellation_ends_the_worker(self):
        async def wait(db, attempt, _):
            future = asyncio.Future()
            (future if attempt.request == 1 else worker).cancel()
            await future

        self.expect([1, 2])
        worker = asyncio.create_task(Effect("mail", repr, wait).work(self.db))
        await asyncio.wait([worker])
        self.assertEqual((self.states, worker.cancelled()), (["unknown"], True))

    async def test_a_lost_connection_of_asyncpg_ends_the_worker(self):
        with self.assertRaisesRegex(RuntimeError, "give work.. a pool"):
            await Effect("mail", self.cut).work(self.db, **self.expect([1]))
