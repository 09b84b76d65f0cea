"""Many clients that send the same keys at once."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import orders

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
