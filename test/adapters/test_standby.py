"""A commit whose wait for a synchronous standby was cancelled is no success."""

import signal
import subprocess
from contextlib import contextmanager

import pytest

from cluster import BINDIR, wait_until
from shop import receive


@pytest.fixture
def admin(cluster):
    with cluster.connect() as session:
        yield session


@contextmanager
def synchronous(shop, admin):
    """Makes commits wait for a standby."""

    def require(name):
        admin.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        admin.execute("SELECT pg_reload_conf()")

    def commit_waits():
        shop.rival.pgconn.send_query(b"INSERT INTO keys VALUES (random(), '')")
        waits = wait_until(
            lambda: shop.rival.pgconn.consume_input()
            or ("no" if not shop.rival.pgconn.is_busy() else waiting(admin) and "yes"),
            "a commit ends or waits",
        )
        shop.rival.cancel()
        while shop.rival.pgconn.get_result():
            pass
        return waits == "yes"

    require("standby")
    try:
        wait_until(commit_waits, "the setting is in force")
        yield
    finally:
        require("")


def waiting(admin):
    return admin.row("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")


def cancel_the_wait(admin):
    [pid] = wait_until(lambda: waiting(admin), "a commit waits for the standby")
    admin.execute("SELECT pg_cancel_backend(%s)", [pid])


@contextmanager
def standby(cluster, admin, folder):
    command = [BINDIR / "pg_receivewal", "--synchronous", f"--directory={folder}"]
    environment = cluster.environment | {"PGAPPNAME": "standby"}
    with subprocess.Popen(command, env=environment) as process:
        try:
            state = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
            wait_until(lambda: admin.row(state) is not None, "the standby is in step")
            yield process
        finally:
            process.kill()


def test_a_request(shop, cluster, admin, tmp_path):
    with synchronous(shop, admin):
        # With no standby connected: the first request, and then its replay
        for _ in range(2):
            connection = shop.send()
            cancel_the_wait(admin)
            reply = receive(connection)
            assert reply.status == 500 and "location" not in reply.headers

        with standby(cluster, admin, tmp_path) as process:
            retry = shop.post()
            assert (retry.status, retry.replayed) == (201, True)
            assert shop.post(key="second").status == 201

            process.send_signal(signal.SIGSTOP)
            connection = shop.send(key="third")
            cancel_the_wait(admin)
            assert receive(connection).status == 500
    assert shop.items() == ["tea"] * 3


def test_a_lease(shop, admin):
    shop.post("charge")
    with synchronous(shop, admin):
        with shop.spawn([*shop.worker_command, "drain"]) as worker:
            cancel_the_wait(admin)
    assert (worker.returncode, shop.charges.read_text()) == (1, "")
