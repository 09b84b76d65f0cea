"""The background worker, and the statistics that also come with preloading."""

import psycopg
import pytest

import orders
from cluster import wait_until

PRELOADED = {"shared_preload_libraries": "idemkey", "idemkey.purge_interval": "20ms"}


def install(cluster, database):
    """Returns a session in a new database whose records expire as they are saved."""
    cluster.connect().execute(f'CREATE DATABASE "{database}"')
    session = cluster.connect(database)
    session.execute("CREATE EXTENSION idemkey")
    session.execute("SELECT idemkey.set_policy('*', retention => '0')")
    orders.create_table(session)
    return session


def state(session, key):
    return session.value("SELECT (SELECT state FROM idemkey.status(%s))", key)


def await_purge(session, key):
    orders.place(session, key)
    wait_until(lambda: state(session, key) == "expired", f"{key} is purged")


def launchers(session):
    return session.value(
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'idemkey launcher'"
    )


def assert_no_crash(cluster):
    log = cluster.log.read_text()
    assert "terminated by signal" not in log and "deadlock" not in log


def test_purges_every_database_that_has_the_extension(start_cluster):
    cluster = start_cluster(**PRELOADED)
    cluster.connect().execute("CREATE DATABASE closed ALLOW_CONNECTIONS false")

    for database in "shop", "Other Shop":
        session = install(cluster, database)
        await_purge(session, "late")
        with pytest.raises(psycopg.Error) as refusal:
            orders.place(session, "late")
        assert refusal.value.sqlstate == "IK003"
    assert "FATAL" not in cluster.log.read_text()


def test_overrides_defaults_that_would_stop_it(start_cluster):
    cluster = start_cluster(**PRELOADED)
    session = install(cluster, "shop")
    session.execute(
        "ALTER DATABASE shop SET default_transaction_isolation = serializable"
    )

    await_purge(session, "first")
    await_purge(session, "second")


def test_can_be_turned_on_by_a_reload(start_cluster):
    cluster = start_cluster(**PRELOADED | {"idemkey.purge_interval": 0})
    session = install(cluster, "shop")
    orders.place(session, "kept")
    wait_until(lambda: launchers(session) == 1, "the launcher is there")
    assert state(session, "kept") == "succeeded"

    session.execute("ALTER SYSTEM SET idemkey.purge_interval = '20ms'")
    session.execute("SELECT pg_reload_conf()")
    wait_until(lambda: state(session, "kept") == "expired", "it is purged")


def test_idles_on_a_standby_until_promotion(start_cluster):
    primary = start_cluster()
    orders.place(install(primary, "shop"), "old")
    standby = start_cluster(standby_of=primary, **PRELOADED)
    standby.wait_for_replay_of(primary)
    session = standby.connect("shop")
    assert (launchers(session), state(session, "old")) == (0, "succeeded")

    standby.promote()
    wait_until(lambda: state(session, "old") == "expired", "it is purged")
    assert "ERROR" not in standby.log.read_text()


def test_gives_way_to_drop_extension(start_cluster):
    cluster = start_cluster(**PRELOADED | {"idemkey.purge_interval": "1ms"})
    session = install(cluster, "shop")

    for _ in range(20):
        session.execute(
            "SELECT count(*) FROM generate_series(1, 500) AS n,"
            """ idemkey.insert('orders', n::text, '{"item": "lamp"}')"""
        )
        session.execute("DROP EXTENSION idemkey")
        session.execute("CREATE EXTENSION idemkey")
        session.execute("SELECT idemkey.set_policy('*', retention => '0')")
    await_purge(session, "after")
    assert "ERROR" not in cluster.log.read_text()
    assert_no_crash(cluster)


def test_gives_way_to_commands_on_its_database(start_cluster):
    cluster = start_cluster(**PRELOADED | {"idemkey.purge_interval": "1ms"})
    admin = cluster.connect()

    for _ in range(5):
        with install(cluster, "doomed") as session:
            await_purge(session, "key")
        admin.execute("CREATE DATABASE copy TEMPLATE doomed")
        admin.execute("ALTER DATABASE copy RENAME TO renamed")
        admin.execute("DROP DATABASE doomed")
        admin.execute("DROP DATABASE renamed")
    await_purge(install(cluster, "shop"), "after")
    assert_no_crash(cluster)


def test_says_when_it_has_no_room(start_cluster):
    # The logical replication launcher and ours take both.
    cluster = start_cluster(**PRELOADED, max_worker_processes=2)

    wait_until(
        lambda: "Raise max_worker_processes" in cluster.log.read_text(), "it warns"
    )


def test_stats_count_by_operation_and_database(start_cluster):
    cluster = start_cluster(**PRELOADED | {"idemkey.purge_interval": 0})
    session, other = install(cluster, "shop"), install(cluster, "other")
    impatient = cluster.connect("shop", lock_timeout="1ms")
    session.execute("SELECT idemkey.protect('orders', 'warn')")
    orders.place(other, "a")

    for key in "aaab":
        orders.place(session, key)
    with pytest.raises(psycopg.Error):
        orders.place(session, "a", "another item")
    with session.transaction(), pytest.raises(psycopg.errors.LockNotAvailable):
        orders.place(session, "c")
        orders.place(impatient, "c")
    for _ in range(4):
        session.execute("INSERT INTO orders (item) VALUES ('one'), ('statement')")
    session.execute("SELECT idemkey.execute('ping', 'd', 'SELECT 1')")

    stats = "SELECT * FROM idemkey.stats ORDER BY operation"
    assert session.execute(stats).fetchall() == [
        ("ping", 1, 0, 0, 0, 0),
        ("public.orders", 3, 2, 1, 1, 4),
    ]
    session.execute("SELECT idemkey.reset_stats()")
    assert session.execute(stats).fetchall() == []
    assert other.execute(stats).fetchall() == [("public.orders", 1, 0, 0, 0, 0)]


def test_stats_name_what_they_need(cluster):
    with pytest.raises(psycopg.Error, match="shared_preload_libraries"):
        cluster.connect().execute("SELECT * FROM idemkey.stats")
