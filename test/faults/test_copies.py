"""Old keys still replay once the database has moved, or its tables have."""

import os
from pathlib import Path

import psycopg
import pytest

import ways
from checker import violations
from clients import Client, Load
from cluster import BINDIR, wait_until

START = "SELECT * FROM idemkey.start('charge', 'unsettled', '1')"
EAGER_PURGE = {"shared_preload_libraries": "idemkey", "idemkey.purge_interval": "10ms"}


def bindir_of(version):
    return Path(os.environ[f"IDEMKEY_BINDIR_{version}"])


def leave_traces(session):
    """A revoked prefix and an outside effect, for the copy to keep as well"""
    session.execute("SELECT idemkey.revoke_prefix('leaked-')")
    session.execute(START)
    session.execute("SELECT idemkey.abandon('unsettled', 1, '\"timed out\"')")


def await_purge_passes(cluster):
    """Returns once the worker has begun and ended a pass."""

    def passes():
        return cluster.log.read_text().count("idemkey made")

    goal = passes() + 2
    wait_until(lambda: passes() >= goal, "the worker has purged")


@pytest.fixture
def used_shop(start_shop, request):
    shop = start_shop("schema.sql", bindir=getattr(request, "param", BINDIR))
    leave_traces(shop.connect())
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


def test_parallel_restore_beside_the_purge_worker(start_shop, size):
    """Every result is long overdue, and only its policy keeps its tombstone."""
    source = start_shop("schema.sql")
    session = source.connect()
    leave_traces(session)
    with Load(source, ways.keyed, size.seed) as load:
        load.wait_for(size.calls // 10)
    session.execute(
        """SELECT idemkey.set_policy('*', tombstone => '10 years');
           UPDATE idemkey.ledger SET created_at = created_at - interval '30 days',
               expires_at = expires_at - interval '30 days'"""
    )
    dump = source.home / "dump"
    source.run("pg_dump", "--format=directory", f"--file={dump}")

    # The policies come last, and purge has had its chance before they do.
    target = start_shop(**EAGER_PURGE, log_min_messages="debug1")
    entries = source.run("pg_restore", "--list", dump).splitlines(keepends=True)
    for is_policy in False, True:
        part = target.home / "part"
        part.write_text(
            "".join(e for e in entries if ("idemkey policy" in e) == is_policy)
        )
        target.run(
            "pg_restore", "--exit-on-error", "-j2", "-dpostgres", "-L", part, dump
        )
        await_purge_passes(target)

    copy = target.connect()
    assert copy.value("SELECT count(*) FROM idemkey.progress") == 1
    assert copy.value(
        """SELECT bool_and(state = 'expired' AND expires_at > now() + '9 years')
           FROM idemkey.records WHERE scope <> ''"""
    )
    assert_remembers(target, load.history)


def test_logical_replication(used_shop, start_shop, size):
    """The copy begins under load, so records arrive both ways."""
    used_shop.configure(wal_level="logical")
    used_shop.restart()
    target = start_shop(
        "schema.sql", wal_retrieve_retry_interval="100ms", **EAGER_PURGE
    )

    # The subscriber has used keys of its own, with the same columns and settings.
    own = Client(ways.keyed, target.connect(user="read_committed"))
    for number in range(10**6, 10**6 + 50):
        own.attempt(ways.order_numbered(number))
    for cluster in used_shop, target:
        cluster.connect().execute(
            """SELECT idemkey.set_policy('*', tombstone => '1 year'),
                   idemkey.revoke_prefix('leaked-'), idemkey.set_namespace('shop')"""
        )

    with Load(used_shop, ways.erratic, size.seed) as load:
        load.wait_for(size.calls // 20)
        target.subscribe_to(used_shop)
        target.wait_for_first_sync()
        load.wait_for(size.calls // 20)

    # A fast shutdown first sends all that was committed, and has it confirmed.
    used_shop.stop()
    assert "duplicate key" not in target.log.read_text()
    target.connect().execute("ALTER SUBSCRIPTION everything DISABLE")
    assert_remembers(target, load.history + own.history)


def test_pg_repack(used_shop, size):
    """It swaps in a copy of each table, which it keeps current by a trigger."""
    session, file = used_shop.connect(), "SELECT pg_relation_filenode('idemkey.ledger')"
    session.execute("CREATE EXTENSION pg_repack")
    first_file = session.value(file)
    with Load(used_shop, ways.erratic, size.seed) as load:
        for _ in range(size.faults // 4):
            load.wait_for(size.calls // 20)
            used_shop.run("pg_repack", "postgres")
    assert session.value(file) != first_file
    assert_remembers(used_shop, load.history)
