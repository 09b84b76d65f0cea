"""Charges the carts in the queue, and is killed along the way.

    worker.py SEED PORT

It prints each mishap, and ends when the queue is empty.
"""

import http.client
import json
import os
import random
import signal
import sys
import time

import psycopg
from psycopg.types.json import Jsonb

MISHAPS = {
    None: 88,
    "killed before the call": 3,
    "killed after the call": 3,
    "killed before the commit": 3,
    "outlived the lease": 3,
}
TIMEOUT_SECONDS = 0.15
DAWDLE_SECONDS = 0.4


def note(mishap):
    """Writes a line in one piece, since the workers share their output."""
    os.write(sys.stdout.fileno(), f"{mishap}\n".encode())


def suffer(mishap, moment):
    if mishap == moment:
        note(mishap)
        if mishap.startswith("killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(DAWDLE_SECONDS)


def call_provider(port, call):
    """Gives the status and the body, or no status if there was no reply."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("POST", "/charges", json.dumps(call))
        reply = connection.getresponse()
        return reply.status, json.load(reply)
    except (OSError, http.client.HTTPException) as error:
        return None, type(error).__name__
    finally:
        connection.close()


def record(database, cart, key, attempt, status, body):
    arguments = [key, attempt, Jsonb(body)]
    if status == 200:
        database.execute(
            "INSERT INTO payments SELECT %s, %s WHERE idemkey.succeed(%s, %s, %s)",
            [cart, body, *arguments],
        )
    elif status == 402:
        database.execute("SELECT idemkey.fail(%s, %s, %s)", arguments)
    elif status == 503:
        database.execute(
            "SELECT idemkey.fail(%s, %s, %s, retry_after => '20 ms')", arguments
        )
    else:
        database.execute("SELECT idemkey.abandon(%s, %s, %s)", arguments)


def charge(database, seed, port, cart, operation):
    """Takes one delivery of a cart, and says whether the cart is settled."""
    order_key = f"cart-{cart}"
    key, action, attempt, downstream_key = database.execute(
        """
        SELECT key::text, action, attempt, downstream_key::text
        FROM idemkey.insert('orders', %(key)s, %(row)s) AS placed,
            idemkey.derive(%(key)s, 'charge') AS key,
            idemkey.start(%(operation)s, key, placed.result, context => %(cart)s)
        """,
        {
            "key": order_key,
            "row": Jsonb({"item": order_key}),
            "operation": operation,
            "cart": Jsonb(cart),
        },
    ).fetchone()
    if action != "run":
        return action == "replay"

    dice = random.Random(f"{seed} worker {cart} {attempt}")
    (mishap,) = dice.choices(list(MISHAPS), MISHAPS.values())
    call = {"cart": cart, "attempt": attempt, "key": None}
    if operation == "charge with key":
        call["key"] = downstream_key

    suffer(mishap, "killed before the call")
    status, body = call_provider(port, call)
    suffer(mishap, "killed after the call")
    suffer(mishap, "outlived the lease")
    try:
        with database.transaction():
            record(database, cart, key, attempt, status, body)
            suffer(mishap, "killed before the commit")
    except psycopg.Error as error:
        if error.sqlstate != "IK006":
            raise
        note("fenced off")
    return False


def work(seed, port):
    database = psycopg.connect(autocommit=True)
    while database.execute("SELECT FROM queue LIMIT 1").rowcount:
        message = database.execute(
            """
            UPDATE queue SET due = now() + '100 ms'
            WHERE id = (SELECT id FROM queue WHERE due <= now() ORDER BY id
                LIMIT 1 FOR UPDATE SKIP LOCKED)
            RETURNING id, cart, operation
            """
        ).fetchone()
        if message is None:
            time.sleep(0.01)
        elif charge(database, seed, port, *message[1:]):
            database.execute("DELETE FROM queue WHERE id = %s", message[:1])


def keep_alive(work, *arguments):
    """Starts a process to do the work, and another whenever that is killed."""
    while pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if code != -signal.SIGKILL:
            sys.exit(code)
    work(*arguments)


if __name__ == "__main__":
    keep_alive(work, sys.argv[1], int(sys.argv[2]))
