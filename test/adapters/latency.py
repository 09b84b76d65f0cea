"""Prints each application's round trips and latency, with 1 ms of delay to the server.

"make bench ARGS=trips" runs it.
"""

import time
from statistics import median, mode

from cluster import BINDIR, Cluster
from shop import VARIANTS, Shop

REQUESTS = 300


def measure(shop, relay):
    trips, seconds = [], []
    for number in range(REQUESTS):
        before, start = relay.trips, time.perf_counter()
        assert shop.post(key=f"key-{number}").status == 201
        seconds.append(time.perf_counter() - start)
        trips.append(relay.trips - before)
    return f"{mode(trips)} | {1000 * median(seconds):.1f} ms"


def main(cluster):
    cluster.initialize()
    cluster.configure(synchronous_commit="off")
    cluster.start()
    cluster.connect().execute("CREATE ROLE shop LOGIN CREATEDB")
    print("| application | trips | first request | trips | replay |")
    for framework, libraries in VARIANTS.items():
        for library in libraries:
            shop = Shop(cluster, framework, library)
            with shop.behind_relay(delay=0.001) as relay:
                first, replay = measure(shop, relay), measure(shop, relay)
            print(f"| {framework}, {library} | {first} | {replay} |", flush=True)


if __name__ == "__main__":
    server = Cluster(BINDIR)
    try:
        main(server)
    finally:
        server.destroy()
