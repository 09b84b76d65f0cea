"""Old keys still replay once the database has moved to another server."""

import os
from pathlib import Path

import psycopg
import pytest

import ways
from checker import violations
from clients import Client, Load
from cluster import BINDIR, wait_until

START = "SELECT * FROM idemkey.start('charge', 'unsettled', '1')"


def bindir_of(version):
    return Path(os.environ[f"IDEMKEY_BINDIR_{version}"])


@pytest.fixture
def used_shop(start_shop, request):
    """Has a policy and an outside effect, for the copy to keep as well."""
    shop = start_shop("schema.sql", bindir=getattr(request, "param", BINDIR))
    session = shop.connect()
    session.execute("SELECT idemkey.revoke_prefix('leaked-')")
    session.execute(START)
    session.execute("SELECT idemkey.abandon('unsettled', 1, '\"timed out\"')")
    return shop


@pytest.fixture
def history(used_shop, size):
    with Load(used_shop, ways.erratic, size.seed) as load:
        load.wait_for(size.calls // 10)
    return load.history


def assert_remembers(server, history):
    """Sends every order again, and one that is new."""
    client = Client(ways.keyed, server.connect(user="read_committed"))
    numbers = {answer.order.number for answer in history}
    for number in sorted(numbers):
        client.attempt(ways.order_numbered(number))
    assert client.attempt(ways.order_numbered(max(numbers) + 1000)) == ways.FIRST
    assert violations(history + client.history, server) == {}

    session = server.connect()
    assert session.row(START)[:2] == ("reconcile", "unknown")
    with pytest.raises(psycopg.Error, match="revoked"):
        session.execute("SELECT idemkey.insert('orders', 'leaked-1', '{}')")


def test_dump_and_restore(used_shop, history, start_shop):
    target, dump = start_shop(), used_shop.home / "dump"
    used_shop.run("pg_dump", "--format=directory", "--jobs=2", f"--file={dump}")
    target.run("pg_restore", "--exit-on-error", "--jobs=2", "--dbname=postgres", dump)
    assert_remembers(target, history)


@pytest.mark.parametrize("used_shop", [bindir_of(15)], ids=["15"], indirect=True)
def test_pg_upgrade(used_shop, history, start_cluster):
    new = start_cluster(bindir=bindir_of(18))
    old_version = used_shop.connect().info.server_version
    print(f"from {old_version} to {new.connect().info.server_version}")
    for cluster in used_shop, new:
        cluster.stop()
    new.run(
        "pg_upgrade",
        f"--old-bindir={used_shop.bindir}",
        f"--old-datadir={used_shop.data}",
        f"--new-datadir={new.data}",
        "--no-sync",
    )
    new.start()
    assert_remembers(new, history)


def test_logical_replication(used_shop, start_shop, size):
    """The copy begins under load, so records arrive both ways."""
    used_shop.configure(wal_level="logical")
    used_shop.restart()
    target = start_shop("schema.sql", wal_retrieve_retry_interval="100ms")
    source, copy = used_shop.connect(), target.connect()
    source.execute("CREATE PUBLICATION everything FOR ALL TABLES")

    with Load(used_shop, ways.erratic, size.seed) as load:
        load.wait_for(size.calls // 20)
        copy.execute(
            f"""CREATE SUBSCRIPTION everything
                CONNECTION 'host={used_shop.home} user=postgres'
                PUBLICATION everything"""
        )
        ready = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
        wait_until(lambda: copy.value(ready), "every table is copied")
        load.wait_for(size.calls // 20)

    # A fast shutdown first sends all that was committed, and has it confirmed.
    used_shop.stop()
    copy.execute("ALTER SUBSCRIPTION everything DISABLE")
    assert_remembers(target, load.history)
