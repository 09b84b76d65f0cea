"""What goes wrong while the clients work, and what operators do meanwhile."""

import os
import random
import signal
import threading
from collections import Counter
from contextlib import suppress

import psycopg

from cluster import wait_until

# Prefer a backend that is running a statement.
VICTIM = """
    SELECT pid FROM pg_stat_activity WHERE application_name IN ('client', 'operator')
    ORDER BY state = 'idle', md5(pid || %s) LIMIT 1
"""


def choose_victim(session, chance):
    salt = str(chance.random())
    return wait_until(lambda: session.row(VICTIM, salt), "a client connects")[0]


def cancel(cluster, chance):
    with cluster.connect() as session:
        session.row("SELECT pg_cancel_backend(%s)", choose_victim(session, chance))


def terminate(cluster, chance):
    with cluster.connect() as session:
        session.row("SELECT pg_terminate_backend(%s)", choose_victim(session, chance))


def fails(action):
    try:
        action()
    except psycopg.OperationalError:
        return True
    return False


def kill(cluster, chance):
    """The server then ends every session, and recovers."""
    witness = cluster.connect()

    def has_crashed():
        with suppress(ProcessLookupError):
            os.kill(choose_victim(witness, chance), signal.SIGKILL)

    wait_until(lambda: fails(has_crashed), "the server notices")
    wait_until(lambda: not fails(lambda: cluster.connect().close()), "it is back")


def shut_down(cluster, chance):
    cluster.crash()
    cluster.start()


def inject(load, cluster, faults, count, calls):
    """Spreads so many faults over so many calls, and counts them by kind."""
    chance = random.Random(load.seed)
    schedule = [faults[n % len(faults)] for n in range(count)]
    chance.shuffle(schedule)
    for fault in schedule:
        load.wait_for(calls // count)
        fault(cluster, chance)
    load.wait_for(calls // count)
    return Counter(fault.__name__ for fault in schedule)


# Keys of the operation "churn" expire at once, so that purge also frees space.
CHORES = [
    "CALL idemkey.purge()",
    "ALTER TABLE orders ADD IF NOT EXISTS note text DEFAULT 'none'",
    """SELECT count(*) FROM generate_series(1, 500) AS n,
           idemkey.execute('churn', idemkey.generate(n::text), 'SELECT 1')""",
    "ALTER TABLE orders ALTER amount TYPE bigint",
    "CALL idemkey.purge()",
    "VACUUM idemkey.ledger",
    "CREATE INDEX CONCURRENTLY IF NOT EXISTS by_number ON orders (number)",
    "SELECT idemkey.protect('orders')",
    "CALL idemkey.purge()",
    "REINDEX INDEX CONCURRENTLY idemkey.ledger_pkey",
    "ALTER TABLE orders DROP IF EXISTS note",
    "ALTER TABLE orders ALTER amount TYPE integer",
    "CALL idemkey.purge()",
    "DROP INDEX IF EXISTS by_number",
    "VACUUM FULL idemkey.ledger",
    "SELECT idemkey.unprotect('orders')",
]

# What an interrupted REINDEX CONCURRENTLY leaves
LEFTOVERS = r"""SELECT oid::regclass::text FROM pg_class
                WHERE relname ~ '^ledger_pkey_cc(new|old)'"""


class Operator(threading.Thread):
    """Purges and changes the schema for as long as a "with" block lasts."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.stopping = threading.Event()
        self.done = 0

    def __enter__(self):
        self.cluster.connect().execute(
            """SELECT idemkey.set_policy('public.orders', '1 second', '1 year');
               SELECT idemkey.set_policy('churn', '0', '0')"""
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.join()

    def do_chore(self):
        with self.cluster.connect(application_name="operator") as session:
            for (index,) in session.execute(LEFTOVERS).fetchall():
                session.execute(f"DROP INDEX {index}")
            session.execute(CHORES[self.done % len(CHORES)])
        self.done += 1

    def run(self):
        while not self.stopping.wait(0.2):
            fails(self.do_chore)
