"""Prints how fast each adapter's worker is, beside graphile-worker, in paired rounds.

"make bench ARGS=outbox" runs it.  Further arguments pick workers by part of a name.
Every worker runs ten effects at a time, and every commit waits for the disk.
"""

import json
import random
import subprocess
import sys
import time
from statistics import median

from cluster import BINDIR, Cluster
from shop import NODE, PYTHON, Shop

PEER = "graphile-worker"
PEERS = {PEER: "default", "graphile-worker, with no log": "quiet"}
IN_NODE = ("express", "pg", [NODE, "bench-worker.js"])
# The framework, library and command of each
WORKERS = dict.fromkeys([*PEERS, "Node", "Node, portable"], IN_NODE) | {
    "Python, psycopg": ("fastapi", "sync", [PYTHON, "bench_worker.py"]),
    "Python, asyncpg": ("fastapi", "asyncpg", [PYTHON, "bench_worker.py"]),
    "Ruby": ("rails", "new", ["ruby", "bench_worker.rb"]),
}
# The seconds that a call takes, and whether success updates a row
LOADS = {
    "no work": (0, 0),
    "an UPDATE": (0, 1),
    "a call of 20 ms, and an UPDATE": (0.02, 1),
}
ROUNDS = 9
SECONDS = 4
ONE_BY_ONE = 100


class Worker:
    def __init__(self, cluster, name):
        framework, library, self.command = WORKERS[name]
        number = list(WORKERS).index(name)
        self.shop = Shop(cluster, framework, library, f"_{number}", "portable" in name)
        self.shop.environment |= {"EVENTS": "", "PEER": PEERS.get(name, "")}
        self.admin, self.counts = cluster.connect(), {}
        self.shop.sql.execute("SELECT idemkey.unprotect('orders')")
        self.add = """idemkey.enqueue('charge', gen_random_uuid()::text,
            jsonb_build_object('id', id), '7')"""
        if name in PEERS:
            self.shop.run([NODE, "node_modules/.bin/graphile-worker", "--schema-only"])
            self.add = "graphile_worker.add_job('charge', json_build_object('id', id))"

    def start(self, count, delay=0, writes=0):
        command = [*self.command, *map(str, [count, delay, writes])]
        return self.shop.spawn(command, subprocess.DEVNULL)

    def times(self, worker):
        """When each effect's call began"""
        assert worker.wait() == 0
        return json.loads(self.shop.charges.read_text())

    def rate(self, load):
        """Effects per second from a backlog of SECONDS, after its first quarter"""
        if load not in self.counts:
            self.counts[load] = int(
                SECONDS * self.run(3000 if load[0] == 0 else 300, *load)
            )
        rate = self.run(self.counts[load], *load)
        self.counts[load] = int(SECONDS * rate)
        return rate

    def run(self, count, delay, writes):
        sql = self.shop.sql
        self.shop.reset()
        # A server that has run for a while reuses its WAL files.
        self.admin.execute("CHECKPOINT")
        sql.execute(
            """INSERT INTO orders (owner, item)
            SELECT 7, 'tea' FROM generate_series(1, %s)""",
            [count],
        )
        sql.execute(f"SELECT count({self.add}) FROM orders")
        sql.execute("SET client_min_messages = error")
        sql.execute("VACUUM ANALYZE")
        times = self.times(self.start(count, delay, writes))
        assert len(times) == len(dict(times)) == count
        warm = times[count // 4 :]
        return len(warm) / (warm[-1][1] - warm[0][1])

    def promptness(self):
        """The median milliseconds from a commit to its call, at an idle worker"""
        worker, commits, dice = self.start(ONE_BY_ONE), {}, random.Random(1)
        time.sleep(5)
        for number in range(ONE_BY_ONE):
            time.sleep(dice.uniform(0.05, 0.1))
            self.shop.sql.execute(
                f"SELECT {self.add} FROM (SELECT {number}) AS given (id)"
            )
            commits[number] = time.time()
        return 1000 * median(at - commits[number] for number, at in self.times(worker))


def cell(rounds, name):
    ratios = [each[name] / each[PEER] for each in rounds]
    rate = f"{median(each[name] for each in rounds):,.0f}"
    spread = f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
    return rate if name == PEER else f"{rate} = {spread}"


def main(cluster, wanted):
    cluster.initialize()
    cluster.configure(
        fsync="on", shared_buffers="1GB", min_wal_size="2GB", max_wal_size="16GB"
    )
    cluster.start()
    cluster.connect().execute("CREATE ROLE shop LOGIN CREATEDB")
    workers = {
        name: Worker(cluster, name)
        for name in WORKERS
        if name == PEER or not wanted or any(part in name for part in wanted)
    }
    loads = [
        [
            {name: each.rate(load) for name, each in workers.items()}
            for _ in range(ROUNDS)
        ]
        for load in LOADS.values()
    ]
    print("| worker |", " | ".join(LOADS), "| ms from commit to call |")
    for name, worker in workers.items():
        cells = [cell(rounds, name) for rounds in loads]
        print(
            f"| {name} |",
            " | ".join(cells),
            f"| {worker.promptness():.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    server = Cluster(BINDIR)
    try:
        main(server, sys.argv[1:])
    finally:
        server.destroy()
