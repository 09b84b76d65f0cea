"""Serves requests and works off the outbox, and is killed along the way.

    shop.py SEED PORT

It uses the Python adapter.  It prints each mishap, and ends when no request or effect
is left for it.
"""

import random
import sys
import time
from contextlib import suppress

import psycopg
from worker import call_provider, keep_alive, note, suffer

from pg_idemkey import Effect, Failed, RetryLater, once

REQUEST_MISHAPS = {
    None: 80,
    "killed before enqueue": 5,
    "killed after enqueue": 5,
    "rolled back": 5,
    "killed after the order's commit": 5,
}
ATTEMPT_MISHAPS = {
    None: 88,
    "killed before the call": 3,
    "killed after the call": 3,
    "killed before the report's commit": 3,
    "outlived the lease": 3,
}


def draw(mishaps, *seeds):
    return random.Random(str(seeds)).choices(list(mishaps), mishaps.values())[0]


def make_effects(seed, port, delay=0.02):
    """Only the first of the two sends its downstream key, and so may be retried."""

    def mishap_of(attempt):
        return draw(ATTEMPT_MISHAPS, seed, attempt.request["cart"], attempt.number)

    def perform(attempt):
        cart, mishap = attempt.request["cart"], mishap_of(attempt)
        key = None if cart % 2 else attempt.downstream_key
        suffer(mishap, "killed before the call")
        call = {"cart": cart, "attempt": attempt.number, "key": key}
        status, body = call_provider(port, call)
        suffer(mishap, "killed after the call")
        suffer(mishap, "outlived the lease")
        if status == 402:
            raise Failed(body)
        if status == 503:
            raise RetryLater(body, delay)
        if status != 200:
            raise ConnectionError(body)
        return body

    def on_success(database, attempt, charge):
        mark_paid(database, attempt, charge)
        suffer(mishap_of(attempt), "killed before the report's commit")

    return [Effect(name, perform, on_success) for name in ("charge with key", "charge")]


def mark_paid(database, attempt, charge):
    cart = attempt.request["cart"]
    database.execute("INSERT INTO payments VALUES (%s, %s)", [cart, charge])


def serve(database, charge, cart, mishap):
    with suppress(psycopg.errors.DivisionByZero):
        with once(database, "checkout", f"cart-{cart}", cart, scope=cart % 7) as claim:
            if claim.replayed:
                return
            database.execute("INSERT INTO orders (item) VALUES (%s)", [cart])
            suffer(mishap, "killed before enqueue")
            owed = charge.enqueue(database, {"cart": cart})
            suffer(mishap, "killed after enqueue")
            if mishap == "rolled back":
                note(mishap)
                database.execute("SELECT 1 / 0")
        suffer(mishap, "killed after the order's commit")
        if cart % 3 == 0:
            charge.run(database, owed)


def work(seed, port):
    database, effects = psycopg.connect(autocommit=True), make_effects(seed, port)
    next_request = """DELETE FROM requests WHERE id = (
        SELECT id FROM requests ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING id, cart"""
    while request := database.execute(next_request).fetchone():
        number, cart = request
        serve(database, effects[cart % 2], cart, draw(REQUEST_MISHAPS, seed, number))
        if number % 5 == 0:
            effects[number % 2].drain(database)

    is_left = """SELECT FROM idemkey.records
        WHERE state IN ('queued', 'pending', 'retryable')
        OR (state, operation) = ('unknown', 'charge with key')"""
    while database.execute(is_left).rowcount:
        if not sum(effect.drain(database) for effect in effects):
            time.sleep(0.02)


if __name__ == "__main__":
    keep_alive(work, sys.argv[1], int(sys.argv[2]))
