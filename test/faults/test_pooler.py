"""Six clients share three server connections, a transaction at a time."""

import os
import subprocess

import pytest

import nemesis
import ways
from checker import violations
from clients import LOGINS, Load
from cluster import server_user

CONFIGURATION = """
[databases]
postgres = host={server} port=5432

[pgbouncer]
unix_socket_dir = {home}
listen_port = 5432
auth_type = trust
auth_file = {home}/users.txt
pool_mode = transaction
default_pool_size = 1
server_login_retry = 0
"""


class PgBouncer:
    def __init__(self, server):
        self.home = server.home / "pooler"
        self.home.mkdir()
        owner = server.home.stat()
        os.chown(self.home, owner.st_uid, owner.st_gid)
        (self.home / "users.txt").write_text("".join(f'"{n}" ""\n' for n in LOGINS))
        (self.home / "pgbouncer.ini").write_text(
            CONFIGURATION.format(server=server.home, home=self.home)
        )

    def start(self):
        self.process = subprocess.Popen(
            ["/usr/sbin/pgbouncer", "--quiet", "pgbouncer.ini"],
            cwd=self.home,
            **server_user(),
        )

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def pooler(shop):
    pooler = PgBouncer(shop)
    pooler.start()
    yield pooler
    pooler.kill()


def test_transaction_pooling(shop, pooler, size):
    def kill_pooler(cluster, chance):
        pooler.kill()
        pooler.start()

    faults = [nemesis.cancel, nemesis.terminate, nemesis.kill, kill_pooler]
    with Load(pooler, ways.erratic, size.seed, prepares=False) as load:
        count = max(len(faults), size.faults // 10)
        injected = nemesis.inject(load, shop, faults, count, size.calls // 10)

    print(f"calls: {load.calls.value}, faults: {dict(injected)}")
    assert violations(load.history, shop) == {}
    assert shop.connect().value("SELECT count(*) FROM orders") > size.calls // 100
