"""The table that the tests write to, and the keyed insert into it."""

from collections import namedtuple

from psycopg.types.json import Jsonb

Answer = namedtuple("Answer", "result replayed")


def create_table(session):
    session.execute(
        """
        CREATE TABLE orders (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            item text NOT NULL,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        )
        """
    )


def place(session, key, item="lamp", scope=None):
    return Answer(
        *session.row(
            "SELECT result, replayed FROM idemkey.insert('orders', %s, %s, %s)",
            key,
            Jsonb({"item": item}),
            scope,
        )
    )


def replay_of(answer):
    return Answer(answer.result, replayed=True)


def count(session):
    return session.value("SELECT count(*) FROM orders")
