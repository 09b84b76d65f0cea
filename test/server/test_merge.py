"""Loading one database's records into another loses no key, and meets no conflict."""

import subprocess

import pytest

import orders
from cluster import server_user, wait_until

DOWNSTREAM_KEY = "SELECT downstream_key FROM idemkey.start('charge', %s, '1')"
STATES = "SELECT array_agg(state ORDER BY key) FROM idemkey.records WHERE key < 'own'"
PAUSED = "SELECT purge_paused FROM idemkey.health"
HAS_TEN_YEARS = """SELECT bool_and(expires_at > now() + interval '9 years')
                   FROM idemkey.records WHERE key < 'own'"""


@pytest.fixture
def source(cluster):
    """Has two results that are long overdue, under a tombstone of ten years."""
    session = cluster.connect()
    orders.place(session, "a")
    session.row(DOWNSTREAM_KEY, "b")
    session.execute(
        """SELECT idemkey.succeed('b', 1), idemkey.set_namespace('shop'),
               idemkey.revoke_prefix('leaked-');
           SELECT idemkey.set_policy('*', tombstone => '10 years', lease => '5 s');
           UPDATE idemkey.ledger SET created_at = created_at - interval '30 days',
               expires_at = expires_at - interval '30 days'"""
    )
    return cluster


@pytest.fixture
def target(start_cluster):
    cluster = start_cluster(wal_retrieve_retry_interval="100ms")
    cluster.connect().execute("CREATE EXTENSION idemkey")
    orders.create_table(cluster.connect())
    cluster.connect().execute("ALTER TABLE orders ALTER id RESTART 1000")
    return cluster


def data_of(source, *options):
    return source.run("pg_dump", "--data-only", *options)


def load(target, script):
    target.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=script)


def load_table(source, target, name):
    rows = source.run("psql", "-Xc", f"COPY idemkey.{name} TO STDOUT")
    target.run("psql", "-Xc", f"COPY idemkey.{name} FROM STDIN", input=rows)


def purge(session):
    """Returns the states of the source's records after it."""
    session.execute("CALL idemkey.purge()")
    return session.value(STATES)


def test_purge_waits_for_the_policies_and_the_progress(source, target):
    session = target.connect()
    for name in "ledger", "shape":
        load_table(source, target, name)
    assert purge(session) == ["succeeded", "succeeded"]
    assert "restored" in session.value(PAUSED)

    load_table(source, target, "policy")
    wait_until(lambda: purge(session) == ["expired", "succeeded"], "one is purged")
    load_table(source, target, "progress")
    wait_until(lambda: purge(session) == ["expired", "expired"], "both are")
    assert session.value(HAS_TEN_YEARS)
    assert session.value("SELECT count(*) FROM idemkey.progress") == 0


def test_purge_resumes_at_a_keyed_write_if_no_policy_comes(source, target):
    session = target.connect()
    for name in "ledger", "progress", "shape":
        load_table(source, target, name)
    orders.place(session, "own")
    wait_until(lambda: purge(session) is None, "the defaults have removed both")


@pytest.mark.parametrize("tool", ["pg_restore", "psql"])
def test_purge_waits_for_a_restore_into_a_database_in_use(source, target, tool):
    session = target.connect()
    orders.place(session, "own")
    dump = source.home / "dump"
    source.run("pg_dump", "-a", f"-F{'c' if tool == 'pg_restore' else 'p'}", "-f", dump)

    # Purge can read the policies, but the restore cannot load them.
    with target.connect().transaction() as blocker:
        blocker.connection.execute("LOCK idemkey.policy IN SHARE MODE")
        restore = subprocess.Popen(
            [target.bindir / tool, "-dpostgres", *["-f"][: tool == "psql"], dump],
            env=target.environment,
            cwd=target.home,
            **server_user(),
        )
        wait_until(
            lambda: session.value("SELECT count(*) FROM idemkey.ledger") == 3,
            "it has records",
        )
        session.execute("CALL idemkey.purge()")
        assert (
            session.value("SELECT count(*) FROM idemkey.ledger WHERE state <> 't'") == 3
        )
    assert restore.wait() == 0

    wait_until(lambda: purge(session) == ["expired", "expired"], "both are purged")
    assert session.value(HAS_TEN_YEARS)


def test_purge_waits_for_a_first_sync(source, target):
    source.configure(wal_level="logical")
    source.restart()
    session = target.connect()
    orders.place(session, "own")

    # A lock would stall the sync of every table, so this one's is made to fail.
    session.execute("ALTER TABLE idemkey.policy ADD CONSTRAINT not_yet CHECK (false)")
    target.subscribe_to(source)
    copied = """SELECT count(*) = 3 FROM pg_subscription_rel WHERE srsubstate = 'r'
                AND srrelid::regclass::text ~ 'ledger|progress|shape'"""
    wait_until(lambda: session.value(copied), "the records are copied")
    assert purge(session) == ["succeeded", "succeeded"]

    session.execute("ALTER TABLE idemkey.policy DROP CONSTRAINT not_yet")
    target.wait_for_first_sync()
    assert purge(session) == ["expired", "expired"]
    assert session.value(HAS_TEN_YEARS)


def test_a_data_only_restore_merges(source, target):
    session = target.connect()
    own = orders.place(session, "own")
    session.execute(
        """SELECT idemkey.set_namespace('trial'), idemkey.revoke_prefix('leaked-'),
           idemkey.set_policy('*', '3 days', '1 day', lease => '9 s', owner => 'us')"""
    )

    load(target, data_of(source))

    assert orders.place(session, "a") == orders.place(source.connect(), "a")
    assert orders.place(target.connect(), "own") == orders.replay_of(own)
    assert session.value(DOWNSTREAM_KEY, "c") == source.connect().value(
        DOWNSTREAM_KEY, "c"
    )
    policy = """SELECT concat_ws(', ', retention, tombstone, lease, owner)
                FROM idemkey.policies"""
    assert session.value(policy) == "3 days, 10 years, 00:00:05, us"


def test_a_merge_counts_what_is_inherited(source, target):
    session = target.connect()
    orders.place(session, "own")
    session.execute(
        """SELECT idemkey.set_policy('*', '2 days', '20 years'),
               idemkey.set_policy('ours', tombstone => '1 s')"""
    )
    source.connect().execute("SELECT idemkey.set_policy('public.orders', '1 s', '1 s')")

    load(target, data_of(source))

    lengths = "SELECT operation, retention::text, tombstone::text FROM idemkey.policies"
    assert sorted(session.execute(lengths)) == [
        ("*", "2 days", "20 years"),
        ("ours", "2 days", "20 years"),
        ("public.orders", "2 days", "20 years"),
    ]


def test_records_merge_with_triggers_disabled(source, target):
    orders.place(target.connect(), "own")
    load(target, data_of(source, "--disable-triggers"))
    assert orders.place(target.connect(), "a").replayed


def test_the_namespace_goes_with_the_data(source):
    session = source.connect()
    session.execute("CREATE DATABASE restored")
    source.run("psql", "-X", "restored", input=source.run("pg_dump"))
    session.execute("CREATE DATABASE copied TEMPLATE restored")

    keys = {
        source.connect(name).value(DOWNSTREAM_KEY, "c")
        for name in ["postgres", "restored", "copied"]
    }
    assert len(keys) == 1

    # The setting overrides it, and both are used alike.
    overridden = source.connect(**{"idemkey.namespace": "staging"}).value(
        DOWNSTREAM_KEY, "d"
    )
    assert source.connect("restored").value(DOWNSTREAM_KEY, "d") != overridden
    copied = source.connect("copied")
    copied.execute("SELECT idemkey.set_namespace('staging')")
    assert copied.value(DOWNSTREAM_KEY, "d") == overridden
