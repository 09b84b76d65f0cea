"""The orders that clients place, and the ways of placing one.

A way is a function of a client and an order.  It makes one attempt, and gives
the answers that it got.  It calls client.before_commit() just before whatever
commits, which is where the connection may be cut.
"""

import uuid
from collections import namedtuple

import psycopg
from psycopg.types.json import Jsonb

TENANTS = 7

# An outcome is one of these, or the SQLSTATE of an error.
FIRST, REPLAY, CANCELLED, NO_REPLY = "first", "replay", "cancelled", "no reply"

Answer = namedtuple("Answer", "order outcome result", defaults=[None])

INSERT = "INSERT INTO orders (number, amount) VALUES ({}, {}) RETURNING {}"
INSERT_AS_JSON = INSERT.format("%s", "%s", "to_jsonb(orders)")


class Order(namedtuple("Order", "number amount")):
    """Tenants use the same keys, of which half are UUIDs."""

    @property
    def scope(self):
        return f"tenant-{self.number % TENANTS}"

    @property
    def key(self):
        serial = self.number // TENANTS
        return f"order-{serial}" if serial % 2 else str(uuid.UUID(int=serial))

    @property
    def request(self):
        return Jsonb(self._asdict())


def order_numbered(number):
    return Order(number, amount=100 + number % 900)


def answer(order, result, replayed):
    return Answer(order, REPLAY if replayed else FIRST, result)


def answers_to(way, client, order):
    """Makes one attempt, and turns an error into an answer with its SQLSTATE."""
    try:
        return way(client, order)
    except psycopg.Error as error:
        if error.sqlstate is None and not client.session.closed:
            raise
        return [Answer(order, error.sqlstate or NO_REPLY)]


def in_one_call(client, order, query, *parameters):
    client.before_commit()
    return [answer(order, *client.session.row(query, *parameters))]


def insert(client, order):
    query = "SELECT * FROM idemkey.insert('orders', %s, %s, %s)"
    return in_one_call(client, order, query, order.key, order.request, order.scope)


def execute(client, order):
    query = """SELECT result #> '{rows, 0}', replayed
               FROM idemkey.execute('by execute', %s, %s, %s, %s)"""
    statement = INSERT.format("$1", "$2", "*")
    arguments = Jsonb(list(order))
    return in_one_call(
        client, order, query, order.key, statement, arguments, order.scope
    )


def claim(client, order):
    """The scope is a setting here, as it would be behind an ORM."""
    session = client.session
    with session.transaction():
        session.row("SELECT set_config('idemkey.scope', %s, true)", order.scope)
        result, replayed = session.row(
            "SELECT * FROM idemkey.claim('by claim', %s, %s)", order.key, order.request
        )
        if not replayed:
            result = {
                "id": session.value(INSERT.format("%s", "%s", "id::text"), *order)
            }
            session.row("SELECT idemkey.complete(%s, %s)", order.key, Jsonb(result))
        client.before_commit()
    return [answer(order, result, replayed)]


def insert_many(client, order):
    """With the tenant's last few orders that go by insert"""
    step = TENANTS * len(KEYED_WAYS)
    earlier = range(order.number - step, -1, -step)[:3]
    batch = [order, *map(order_numbered, earlier)]
    items = [{"key": item.key, "request": item._asdict()} for item in batch]
    client.before_commit()
    rows = client.session.execute(
        """SELECT result, replayed, error
           FROM idemkey.insert_many('orders', %s, %s, true)""",
        [Jsonb(items), order.scope],
    )
    return [
        Answer(item, error) if error else answer(item, result, replayed)
        for item, (result, replayed, error) in zip(batch, rows, strict=True)
    ]


def cancel(client, order):
    client.before_commit()
    cancelled, result = client.session.row(
        """SELECT cancelled, coalesce(result #> '{rows, 0}', result)
           FROM idemkey.cancel(%s, %s)""",
        order.key,
        order.scope,
    )
    # cancel() sends no request, so its answer says nothing of the amount.
    asked = order._replace(amount=None)
    return [Answer(asked, CANCELLED if cancelled else REPLAY, result)]


KEYED_WAYS = [insert, execute, claim]


def keyed(client, order):
    """Each key has its one function, as each endpoint of a service would."""
    way = KEYED_WAYS[order.number // TENANTS % len(KEYED_WAYS)]
    if way is insert and client.random.random() < 0.2:
        way = insert_many
    return way(client, order)


def erratic(client, order):
    """As keyed, but now and then cancels, or sends the key with other input."""
    draw = client.random.random()
    if draw < 0.02:
        return cancel(client, order)
    return answers_to(keyed, client, order._replace(amount=1) if draw < 0.04 else order)


def plpgsql_ledger(client, order):
    query = "SELECT * FROM peer_insert(%s, %s, %s)"
    return in_one_call(client, order, query, order.scope, order.key, order.request)


def unkeyed(client, order):
    return in_one_call(client, order, f"{INSERT_AS_JSON}, false", *order)
