"""A replay is as durable as a first write, even if the first write was not."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import orders
from cluster import wait_until
from wal import crash_afterwards, wait_event


def do_nothing(session):
    pass


def retry(session):
    assert orders.place(session, "key").replayed


def cancel(session):
    assert session.value("SELECT NOT cancelled FROM idemkey.cancel('key')")


# The first case is the control: it shows that the crash does lose the commit.
@pytest.mark.parametrize("follow_up, rows", [(do_nothing, 0), (retry, 1), (cancel, 1)])
def test_asynchronous_commit_then_crash(cluster, follow_up, rows):
    with crash_afterwards(cluster) as hasty:
        orders.place(hasty, "key")
        follow_up(cluster.connect(synchronous_commit="on"))

    session = cluster.connect()
    assert orders.count(session) == rows
    assert session.value("SELECT count(*) FROM idemkey.status('key')") == rows


@pytest.mark.parametrize("repeated, state", [(False, "pending"), (True, "succeeded")])
def test_start_is_never_lost_nor_a_repeated_outcome(cluster, repeated, state):
    with crash_afterwards(cluster) as hasty:
        hasty.execute("SELECT idemkey.start('charge', 'key', '1', lease => '1 day')")
        hasty.execute("SELECT idemkey.succeed('key', 1)")
        if repeated:
            assert not cluster.connect().value("SELECT idemkey.succeed('key', 1)")

    assert cluster.connect().row("SELECT state FROM idemkey.status('key')") == (state,)


def test_replay_waits_for_synchronous_standby(cluster, start_cluster):
    standby = start_cluster(standby_of=cluster)
    standby.stop()
    cluster.configure(synchronous_standby_names="*")
    cluster.restart()
    observer = cluster.connect(synchronous_commit="local")
    first = orders.place(observer, "key")
    retrier = cluster.connect(synchronous_commit="on")
    pid = retrier.info.backend_pid

    with ThreadPoolExecutor() as pool:
        replay = pool.submit(orders.place, retrier, "key")
        try:
            wait_until(
                lambda: replay.done() or wait_event(observer, pid) == "SyncRep",
                "the replay returns or waits",
            )
            assert not replay.done(), "replayed a write that the standby lacks"
        finally:
            standby.start()
        assert replay.result() == orders.replay_of(first)

    cluster.crash()
    standby.promote()
    session = standby.connect()
    assert orders.place(session, "key") == orders.replay_of(first)
    assert orders.count(session) == 1
