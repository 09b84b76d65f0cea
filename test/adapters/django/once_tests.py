"""once(), effects and the test helpers, with psycopg and SQLAlchemy"""

import unittest
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import psycopg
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
        self.observer.execute("TRUNCATE orders")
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

    def test_the_error_of_complete_is_not_hidden_by_the_skipped_commit(self):
        """Which of the two psycopg raises depends on timing, so we try often."""
        for _ in range(500):
            with self.assertRaises(psycopg.errors.UntranslatableCharacter):
                with once(self.db, "checkout", "k", 1, scope=7) as claim:
                    claim.result = "\0"
        self.assertEqual(self.order(), (["tea"], False))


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
