"""Many clients that send the same keys at once."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from psycopg.types.json import Jsonb

import orders
from cluster import PATIENCE_SECONDS

CLIENTS = 64
KEYS = [f"key-{number}" for number in range(1000)]

# Clients shuffle only this many keys at a time, so that they keep colliding.
WINDOW = 8


def keys_in_order_of(client):
    generator = random.Random(client)
    for start in range(0, len(KEYS), WINDOW):
        window = KEYS[start : start + WINDOW]
        yield generator.sample(window, len(window))


def test_racing_clients_write_each_key_once(cluster):
    sessions = [cluster.connect() for _ in range(CLIENTS)]
    together = Barrier(CLIENTS)

    def race(client):
        answers = {}
        try:
            for window in keys_in_order_of(client):
                together.wait()
                for key in window:
                    answers[key] = orders.place(sessions[client], key, item=key)
        except Exception as error:
            print(f"client {client}: {error!r}")
            together.abort()
            raise
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(pool.map(race, range(CLIENTS)))

    rows = dict(sessions[0].execute("SELECT item, id FROM orders"))
    assert orders.count(sessions[0]) == len(KEYS)
    for key in KEYS:
        (first,) = [client[key] for client in answers if not client[key].replayed]
        assert (first.result["item"], first.result["id"]) == (key, rows[key])
        assert all(client[key].result == first.result for client in answers)


def test_redelivered_increments_apply_once(cluster):
    clients, admin = 8, cluster.connect()
    admin.execute("CREATE TABLE account AS SELECT 0 AS balance")

    def deliver(client):
        session = cluster.connect()
        return {
            key: session.value(
                "SELECT result #> '{rows, 0, balance}'"
                " FROM idemkey.execute('credit', %s, %s, '[1]')",
                key,
                "UPDATE account SET balance = balance + $1 RETURNING balance",
            )
            for window in keys_in_order_of(client)
            for key in window
        }

    with ThreadPoolExecutor(clients) as pool:
        first, *others = pool.map(deliver, range(clients))

    assert admin.value("SELECT balance FROM account") == len(KEYS)
    assert sorted(first.values()) == list(range(1, len(KEYS) + 1))
    assert all(answers == first for answers in others)


def test_overlapping_batches_never_deadlock(cluster):
    clients, size = 8, 100
    together = Barrier(clients, timeout=PATIENCE_SECONDS)

    def consume(client):
        session, generator, written = cluster.connect(), random.Random(client), 0
        for start in range(0, len(KEYS), size):
            keys = generator.sample(KEYS[start : start + size], size)
            items = [{"key": key, "request": {"item": key}} for key in keys]
            together.wait()
            answers = session.execute(
                "SELECT result ->> 'item', replayed"
                " FROM idemkey.insert_many('orders', %s)",
                [Jsonb(items)],
            ).fetchall()
            assert [item for item, _ in answers] == keys
            written += sum(not replayed for _, replayed in answers)
        return written

    with ThreadPoolExecutor(clients) as pool:
        assert sum(pool.map(consume, range(clients))) == len(KEYS)
    assert orders.count(cluster.connect()) == len(KEYS)


SKIP_BACKOFF = "UPDATE idemkey.progress SET deadline = now() WHERE isfinite(deadline)"


def test_one_of_many_callers_is_told_to_run(cluster):
    sessions = [cluster.connect() for _ in range(32)]
    together = Barrier(len(sessions), timeout=PATIENCE_SECONDS)
    sessions[0].execute(
        "SELECT idemkey.set_policy('charge', lease => '1 day', on_lapse => 'retry')"
    )

    def start(session, key):
        together.wait()
        return session.row(
            "SELECT action, attempt FROM idemkey.start('charge', %s, '1')", key
        )

    # The race is for a new key, then for a retry, then for an unknown outcome.
    endings = ["fail(%s, 1, retry_after => '0')", "abandon(%s, 2)", "succeed(%s, 3)"]
    with ThreadPoolExecutor(len(sessions)) as pool:
        for key in KEYS[:30]:
            for attempt, ending in enumerate(endings, 1):
                answers = sorted(pool.map(start, sessions, [key] * len(sessions)))
                assert answers == [("run", attempt)] + [("wait", attempt)] * 31
                assert sessions[0].value(f"SELECT idemkey.{ending}", key)
                sessions[0].execute(SKIP_BACKOFF)
