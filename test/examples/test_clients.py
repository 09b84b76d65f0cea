"""Every example places an order once, whatever becomes of the reply."""

import subprocess
import sys

import pytest

from cluster import PATIENCE_SECONDS
from shop import EXAMPLES, FIRST_ID

COMMANDS = {
    "psycopg": [sys.executable, EXAMPLES / "python/with_psycopg.py"],
    "java": ["java", EXAMPLES / "java/Checkout.java"],
    "go": [EXAMPLES / "go/checkout"],
}

CART = 'it\'s "c-7" \\ $1 ? %s :a é 🛒'
ORDER = (FIRST_ID, CART, 1999)


class Client:
    def __init__(self, name, shop, relay):
        self.command, self.relay = COMMANDS[name], relay
        self.environment = shop.urls(relay.port)

    def run(self, status, *arguments):
        done = subprocess.run(
            [*self.command, CART, *arguments],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def order(self, *arguments):
        return self.run(0, *arguments).stdout.strip()

    def error(self, *arguments):
        return self.run(1, *arguments).stderr.strip()


@pytest.fixture(params=COMMANDS)
def client(request, shop, database):
    return Client(request.param, shop, database)


def test_one_order_for_each_key(shop, client):
    assert client.order("1999", "k-1") == f"order {FIRST_ID} placed"
    assert client.order("1999", "k-1") == f"order {FIRST_ID} replayed"
    assert shop.orders() == [ORDER]

    assert client.order("1999") == f"order {FIRST_ID + 1} placed"
    assert client.order("1999") == f"order {FIRST_ID + 2} placed"
    assert len(shop.orders()) == 3


def test_reply_lost_after_the_commit(shop, client):
    shop.lose_first_reply_after_commit(client.relay)
    assert client.order("1999") == f"order {FIRST_ID} replayed"
    assert shop.orders() == [ORDER]


def test_gives_up_and_names_its_key(shop, client):
    client.relay.loses_reply = shop.orders
    message, key = client.error("1999").splitlines()[-1].rsplit(" ", 1)
    assert message == "outcome unknown: try again with key"

    client.relay.loses_reply = lambda: False
    assert client.order("1999", key) == f"order {FIRST_ID} replayed"
    assert shop.orders() == [ORDER]


def test_refusals_are_final(shop, client):
    client.order("1999", "k-1")
    assert client.error("5", "k-1") == "this key was used for another order"

    shop.operator.execute("SELECT idemkey.forget('')")
    assert client.error("1999", "k-1") == "this order was placed, too long ago to show"

    shop.rival.execute("SELECT idemkey.cancel('k-2')")
    assert client.error("1999", "k-2") == "this order was cancelled"

    assert client.error("-5", "k-3").count("violates check constraint") == 1
    assert shop.orders() == [ORDER]


def test_busy_key_is_retried(shop, client):
    shop.operator.execute("SELECT idemkey.set_policy('*', on_busy => 'error')")
    shop.rival.execute("BEGIN")
    shop.rival.execute("SELECT idemkey.claim('x', 'k-1', '1')")
    *attempts, last = client.error("1999", "k-1").splitlines()
    assert sum("in flight" in line for line in attempts) == 4
    assert last == "outcome unknown: try again with key k-1"

    shop.rival.execute("ROLLBACK")
    assert client.order("1999", "k-1") == f"order {FIRST_ID} placed"
