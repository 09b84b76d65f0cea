"""Purge keeps the ledger bounded, and never lets a key apply twice."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg

import orders

PERIODS = 12

# One result in twenty is too large and too random to stay in the table.
WRITE = """
    SELECT count(*)
    FROM generate_series(1, 3000) AS n,
        idemkey.insert('orders', gen_random_uuid()::text, jsonb_build_object('item',
            (SELECT string_agg(md5(random()::text), '')
             FROM generate_series(1, CASE mod(n, 20) WHEN 0 THEN 200 ELSE 1 END))))
"""

SIZES = """
    SELECT pg_relation_size(oid), pg_indexes_size(oid),
        pg_total_relation_size(reltoastrelid)
    FROM pg_class WHERE oid = 'idemkey.ledger'::regclass
"""


def test_sizes_level_off(cluster):
    """A period is a day, which passes by moving every record's times back."""
    session = cluster.connect()
    session.execute("ALTER TABLE idemkey.ledger SET (autovacuum_enabled = off)")
    session.execute("SELECT idemkey.set_policy('*', '36 hours', '24 hours')")

    sizes = []
    for _ in range(2 * PERIODS):
        session.execute(WRITE)
        session.execute(
            """UPDATE idemkey.ledger SET created_at = created_at - interval '1 day',
                expires_at = expires_at - interval '1 day'"""
        )
        session.execute("CALL idemkey.purge()")
        sizes.append(session.row(SIZES))
        session.execute("VACUUM idemkey.ledger")

    states = "SELECT state, count(*) FROM idemkey.records GROUP BY state"
    assert dict(session.execute(states)) == {"succeeded": 3000, "expired": 3000}
    for part in zip(*sizes):
        assert 0 < max(part[PERIODS:]) <= 1.15 * max(part[:PERIODS]), part


def test_purge_racing_retries_causes_no_second_effect(cluster):
    """Each key is retried until its tombstone has been met several times."""
    clients, keys = 6, [f"key-{number}" for number in range(400)]
    admin = cluster.connect()
    admin.execute("SELECT idemkey.set_policy('*', retention => '0')")
    done = Event()

    def purge(session):
        try:
            while not done.is_set():
                session.execute("CALL idemkey.purge()")
        finally:
            done.set()

    def retry(seed):
        session, generator = cluster.connect(), random.Random(seed)
        for key in keys:
            refusals = generator.randint(1, 3)
            while refusals > 0 and not done.is_set():
                try:
                    assert orders.place(session, key, key).result["item"] == key
                except psycopg.Error as error:
                    assert error.sqlstate == "IK003"
                    refusals -= 1

    with ThreadPoolExecutor(clients + 2) as pool:
        purges = [pool.submit(purge, cluster.connect()) for _ in range(2)]
        try:
            list(pool.map(retry, range(clients)))
        finally:
            done.set()
        for each in purges:
            each.result()

    items = [item for item, in admin.execute("SELECT item FROM orders ORDER BY id")]
    assert items == keys
