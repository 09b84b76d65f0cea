"""once(), effects and the test helpers, with psycopg and SQLAlchemy"""

import json
import unittest
from contextlib import contextmanager, suppress
from contextvars import Context
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from threading import Event

import psycopg
from fastapi import Depends, FastAPI
from fastapi.testclient import TestClient
from psycopg.rows import dict_row
from sqlalchemy import Update, create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.orm import scoped_session, sessionmaker
from sqlalchemy.pool import NullPool

from pg_idemkey import Effect, Failed, Outcome, once, problem
from pg_idemkey.testing import reset_ledger, rolled_back

INSERT = "INSERT INTO orders (owner, item) VALUES ('7', '{}') RETURNING id"


def engine(driver="psycopg", **arguments):
    url = f"postgresql+{driver}://"
    return create_engine(url, poolclass=NullPool, connect_args=arguments)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]
    item: Mapped[str]


class Cases:
    def setUp(self):
        self.observer = self.enterContext(psycopg.connect(autocommit=True))
        self.observer.execute("TRUNCATE orders, notes")
        reset_ledger(self.observer)
        self.db = self.enterContext(self.connect())
        self.attempts = []
        self.mail = Effect("mail", lambda attempt: self.attempts.append(attempt) or 1)

    def items(self):
        return [item for item, in self.observer.execute("SELECT item FROM orders")]

    def order(self, item="tea", request=("%s", ":a"), scope=7):
        with once(self.db, "checkout", "k", request, scope=scope) as claim:
            if not claim.replayed:
                self.execute(INSERT.format(item))
                claim.result = [item]
        return claim.result, claim.replayed

    def test_a_retry_gets_the_first_result(self):
        self.assertEqual(self.order(), (["tea"], False))
        self.assertEqual(self.order("coffee"), (["tea"], True))
        with self.assertRaises(Exception) as refusal:
            self.order(request=[])
        self.assertEqual(problem(refusal.exception)["status"], 422)
        self.assertEqual(self.items(), ["tea"])

    def test_an_error_leaves_the_key_free(self):
        self.assertRaisesRegex(Exception, "check constraint", self.order, "invalid")
        with self.block():
            self.assertRaisesRegex(Exception, "check constraint", self.order, "invalid")
            self.assertEqual(self.order(), (["tea"], False))
            self.assertEqual(self.items(), [])
        self.assertEqual(self.items(), ["tea"])

    def test_the_block_of_a_replay_cannot_write(self):
        def careless():
            with once(self.db, "checkout", "k", 1, scope=7):
                self.execute("INSERT INTO notes VALUES ('tea')")

        careless()
        self.assertRaisesRegex(Exception, "read-only", careless)
        with self.block():
            self.assertRaisesRegex(Exception, "read-only", careless)
            with once(self.db, "checkout", "k", 1, scope=7) as claim:
                claim.result = "new"
            self.execute("INSERT INTO notes VALUES ('after')")
        self.assertIsNone(claim.result)
        notes = self.observer.execute("TABLE notes").fetchall()
        self.assertEqual(notes, [("tea",), ("after",)])

    def test_the_block_may_end_in_another_context(self):
        block = once(self.db, "checkout", "k", 1, scope=7)
        Context().run(block.__enter__)
        self.execute(INSERT.format("tea"))
        self.assertEqual(Context().run(self.mail.enqueue, self.db, 1).scope, "7")
        Context().run(block.__exit__, None, None, None)
        self.assertEqual(self.items(), ["tea"])

    def test_an_error_of_the_block_or_the_commit_is_no_refusal(self):
        for code in "22P02", "IK001":
            for sql in f"SELECT fail('{code}')", INSERT.format(f"fail {code}"):
                with self.assertRaisesRegex(Exception, "a secret") as failure:
                    with once(self.db, "checkout", "k", 1, scope=7):
                        self.execute(sql)
                self.assertIsNone(problem(failure.exception))

    def test_an_effect_that_was_rolled_back_does_not_run(self):
        with suppress(KeyError), once(self.db, "checkout", "k", 1, scope=7):
            owed = self.mail.enqueue(self.db, 1)
            raise KeyError
        self.assertRaisesRegex(RuntimeError, "not owed", self.mail.run, self.db, owed)
        self.assertEqual(self.attempts, [])

    def test_a_scope_is_required(self):
        self.assertRaises(ValueError, self.order, scope=None)
        self.assertRaises(TypeError, self.order, scope=object())

    def test_an_effect_runs_only_after_its_transaction(self):
        self.assertRaises(ValueError, self.mail.enqueue, self.db, 1)
        with suppress(KeyError), once(self.db, "checkout", "undone", 1, scope=7):
            self.mail.enqueue(self.db, "undone")
            raise KeyError
        with once(self.db, "checkout", "k", 1, scope=7):
            owed = self.mail.enqueue(self.db, {"to": "é"})
            self.assertRaisesRegex(ValueError, "second", self.mail.enqueue, self.db, 1)
            self.assertRaises(RuntimeError, self.mail.run, self.db, owed)

        self.assertEqual(self.mail.run(self.db, owed), Outcome("succeeded", 1))
        self.assertEqual(self.mail.run(self.db, owed), Outcome("succeeded", 1))
        self.assertEqual(self.mail.drain(self.db), 0)
        made = [(each.scope, each.request, each.number) for each in self.attempts]
        self.assertEqual(made, [("7", {"to": "é"}, 1)])

    def test_a_lease_is_committed_before_the_call(self):
        state = "SELECT state FROM idemkey.status('5')"
        look = Effect("look", lambda _: self.observer.execute(state).fetchone())
        tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
        with self.block():
            now = look.enqueue(self.db, 1, key=5)
            later = look.enqueue(self.db, 1, key=6, run_at=tomorrow)
            self.assertFalse(look.enqueue(self.db, 1, key=6).is_new)
        self.assertEqual(look.run(self.db, now), Outcome("succeeded", ["pending"]))
        self.assertEqual(look.run(self.db, later), Outcome("queued", None))

    def test_amounts_and_errors_are_saved_as_strings(self):
        def decline(attempt):
            raise Failed(ValueError(attempt.request))

        pay = Effect("pay", decline)
        with self.block():
            owed = pay.enqueue(self.db, Decimal("19.90"), key=1)
        self.assertEqual(pay.run(self.db, owed), Outcome("failed", "19.90"))

    def test_a_worker_leaves_the_connection_as_it_was(self):
        stop = Event()
        with self.block():
            self.mail.enqueue(self.db, 1, key="mail")
        with self.assertNoLogs("pg_idemkey"):
            Effect("mail", lambda _: stop.set()).work(self.db, stop=stop)
        self.assertRaisesRegex(Exception, "a secret", self.order, "fail 22P02")
        self.assertEqual((self.order(), self.items()), ((["tea"], False), ["tea"]))

    def test_rolled_back(self):
        with self.in_test():
            self.assertEqual([self.order()[1], self.order()[1]], [False, True])
            self.mail.enqueue(self.db, 1, key="mail")
            self.assertEqual(self.mail.drain(self.db), 1)
            with self.assertRaisesRegex(Exception, "protected"), self.block():
                self.execute(INSERT.format("unkeyed"))
        self.assertEqual(self.items(), [])

        with self.assertRaisesRegex(Exception, "was not completed"), self.in_test():
            self.execute("SELECT idemkey.claim('a', 'k', '1')")

    def in_test(self):
        return rolled_back(self.db)


class ImplicitTransactions:
    def test_it_commits_after_an_earlier_query(self):
        self.execute("SELECT 1")
        self.order()
        self.assertEqual(self.items(), ["tea"])


class Psycopg(Cases, ImplicitTransactions, unittest.TestCase):
    def connect(self):
        return psycopg.connect(row_factory=dict_row)

    def execute(self, sql):
        self.db.execute(sql)

    def block(self):
        return self.db.transaction()

    def test_a_rollback_is_not_swallowed(self):
        with self.assertRaisesRegex(RuntimeError, "rolled back"):
            with once(self.db, "checkout", "k", 1, scope=7):
                raise psycopg.Rollback

    def test_an_effect_refuses_the_applications_block_in_a_test_too(self):
        with self.in_test(), self.block():
            self.assertRaises(RuntimeError, self.mail.drain, self.db)


class PsycopgInAutocommit(Psycopg):
    def connect(self):
        return psycopg.connect(autocommit=True)


class Sqlalchemy(Cases):
    def execute(self, sql):
        self.db.execute(text(sql))

    def block(self):
        return self.db.begin_nested() if self.db.in_transaction() else self.db.begin()


class SqlalchemyConnection(Sqlalchemy, unittest.TestCase):
    def connect(self):
        return engine("psycopg2").connect()

    def test_psycopg2_notices_the_warning_of_a_cancelled_wait(self):
        """test_standby.py cancels real waits, but only with psycopg 3."""
        warning = "canceling wait for synchronous replication due to user request"
        with self.assertRaisesRegex(RuntimeError, "no synchronous standby"):
            with once(self.db, "checkout", "warned", 1, scope=7):
                self.execute(INSERT.format(f"warn {warning}"))
        self.assertEqual(self.order(), (["tea"], False))


class SqlalchemySession(Sqlalchemy, ImplicitTransactions, unittest.TestCase):
    def connect(self):
        return Session(engine())

    @contextmanager
    def in_test(self):
        with engine().connect() as connection, rolled_back(connection):
            self.db = Session(connection, join_transaction_mode="create_savepoint")
            yield
            self.db.commit()

    def test_objects_are_flushed_under_the_claim(self):
        session = scoped_session(sessionmaker(engine()))
        with once(session, "checkout", "k", 1, scope=7):
            session.add(Order(owner="7", item="tea"))
        self.assertEqual(self.items(), ["tea"])

    def test_a_routing_session_uses_the_primary(self):
        primary, replica = engine(), engine(
            options="-c default_transaction_read_only=1"
        )

        class Routing(Session):
            def get_bind(self, mapper=None, clause=None):
                writes = self._flushing or isinstance(clause, Update)
                return primary if writes else replica

        with Routing() as session, once(session, "checkout", "k", 1, scope=7):
            session.add(Order(owner="7", item="tea"))
        self.assertEqual(self.items(), ["tea"])

    def test_a_flush_that_fails_is_no_refusal(self):
        with self.assertRaisesRegex(Exception, "invalid input syntax") as failure:
            with once(self.db, "checkout", "k", 1, scope=7):
                self.db.add(Order(owner="7", item=text("'x'::uuid")))
        self.assertIsNone(problem(failure.exception))

    def test_in_a_dependency_of_fastapi(self):
        def keyed(item: str):
            with Session(engine()) as session:
                with once(session, "checkout", item, 1, scope=7):
                    yield session

        app = FastAPI()

        @app.post("/", status_code=201)
        def place(item: str, session=Depends(keyed, scope="function")):
            session.add(Order(owner="7", item=item))

        client = TestClient(app, raise_server_exceptions=False)
        for item, status in {"tea": 201, "fail 23514": 500}.items():
            self.assertEqual(
                client.post("/", params={"item": item}).status_code, status
            )
        self.assertEqual(self.items(), ["tea"])


class Values(unittest.TestCase):
    """What does not depend on the library"""

    def setUp(self):
        self.db = self.enterContext(psycopg.connect(autocommit=True))
        reset_ledger(self.db)

    def keyed(self, key, request, result=None):
        with once(self.db, "refund", key, request, scope=7) as claim:
            claim.result = result
        return claim.result

    def test_each_string_is_compared_and_saved_as_itself(self):
        texts = ["\0", "\ud800", "\udc00x", "\ufffd", "", "\\u0000", "%0000", "🛒\0%41"]
        texts += ["idemkey-escaped:%0000", "idemkey-escaped:"]
        for key, each in enumerate(texts):
            value = {each: each, "z": 1}
            self.keyed(key, value, value)
            self.assertEqual(self.keyed(key, {"z": 1, each: each}), value)
            for other in set(texts) - {each}:
                with self.assertRaisesRegex(psycopg.Error, "another request"):
                    self.keyed(key, {other: other, "z": 1})

    def test_numbers_come_back_exactly(self):
        numbers = "[9007199254740993, 12345678901234567.89, 19.90]"
        self.db.execute("SELECT idemkey.enqueue('echo', 'k', %s)", [numbers])
        seen = []
        Effect("echo", lambda attempt: seen.extend(attempt.request)).drain(self.db)
        self.assertEqual(seen, [2**53 + 1, Decimal("12345678901234567.89"), 19.9])

    def test_a_password_leaves_no_hash_that_is_quick_to_test(self):
        guess = "SELECT replayed FROM idemkey.claim('refund', %s, %s, '7')"
        cases = json.loads(Path("../passwords.json").read_text())
        for key, (request, is_secret) in enumerate(cases):
            self.keyed(key, request)
            try:
                self.db.execute(guess, [str(key), json.dumps(request)])
                self.assertFalse(is_secret, request)
            except psycopg.Error as error:
                self.assertEqual((error.sqlstate, is_secret), ("IK001", True), request)

    def test_a_step_that_would_never_run_is_refused(self):
        async def coroutine(*_):
            pass

        def generator(*_):
            yield

        for step in coroutine, generator:
            for steps in [step], [id, step], [id, id, step]:
                with self.assertRaises(TypeError):
                    Effect("pay", *steps).drain(self.db)

            pay = Effect("pay", lambda _: 1, on_success=lambda *_: step())
            with self.assertLogs("pg_idemkey"):
                outcome = pay.run(self.db, pay.enqueue(self.db, 1, key=step.__name__))
            self.assertEqual(outcome.state, "unknown")
