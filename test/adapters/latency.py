"""Prints each adapter's latency beside that of a hand-written middleware.

"make bench ARGS=trips" runs it.  Further arguments pick frameworks.
"""

import json
import sys
import time
from statistics import median
from uuid import uuid4

from cluster import BINDIR, Cluster
from shop import Shop

APPLICATIONS = [
    ("express", "pg"),
    ("express", "prisma"),
    ("fastify", "kysely"),
    ("hono", "postgres"),
    ("nestjs", "typeorm"),
    ("django", "plain"),
    ("fastapi", "sync"),
    ("fastapi", "async"),
    ("fastapi", "asyncpg"),
    ("rails", "new"),
]
PAIRS = 400
SMALL = json.dumps({"item": "tea"})
LINES = [{"sku": f"sku-{n}", "count": n, "price": 19.9} for n in range(2000)]
LARGE = json.dumps({"item": "tea " * 5000, "lines": LINES})


def seconds(shop, path, key, body):
    start = time.perf_counter()
    assert shop.post(path=path, key=key, body=body).status == 201
    return time.perf_counter() - start


def compare(shop, keys, body):
    """Sends each key to both in turn.  Gives the two medians, and the median ratio."""
    pairs = [
        [seconds(shop, path, key, body) for path in ("/orders", "/by-hand")]
        for key in keys
    ]
    ours, theirs = (1000 * median(times) for times in zip(*pairs))
    return f"{ours:.1f} / {theirs:.1f} = {median(a / b for a, b in pairs):.2f}"


def measure(shop):
    def new_keys(count=PAIRS):
        return [str(uuid4()) for _ in range(count)]

    shop.sql.execute("SELECT idemkey.unprotect('orders')")
    shop.environment["EVENTS"] = ""
    shop.start(CONN_MAX_AGE="600")
    compare(shop, new_keys(1000), SMALL)
    keys = new_keys()
    cells = [compare(shop, keys, SMALL), compare(shop, keys, SMALL)]
    cells.append(compare(shop, new_keys(100), LARGE))
    with shop.behind_relay(delay=0.001):
        cells.append(compare(shop, new_keys(), SMALL))
    return cells


def main(cluster, frameworks):
    cluster.initialize()
    cluster.configure(synchronous_commit="off")
    cluster.start()
    cluster.connect().execute("CREATE ROLE shop LOGIN CREATEDB")
    print("| application | first request | replay | 110 kB request | 1 ms away |")
    for framework, library in APPLICATIONS:
        if framework in frameworks or not frameworks:
            shop = Shop(cluster, framework, library)
            try:
                cells = measure(shop)
            finally:
                shop.kill()
            print(f"| {framework}, {library} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    server = Cluster(BINDIR)
    try:
        main(server, sys.argv[1:])
    finally:
        server.destroy()
