"""Records outlive the server's processes."""

import psycopg
import pytest

import orders
from cluster import Cluster


@pytest.mark.parametrize("shut_down", [Cluster.stop, Cluster.crash])
def test_key_is_remembered(cluster, shut_down):
    first = orders.place(cluster.connect(), "key")

    shut_down(cluster)
    cluster.start()

    session = cluster.connect()
    assert orders.place(session, "key") == orders.replay_of(first)
    with pytest.raises(psycopg.Error) as refusal:
        orders.place(session, "key", item="desk")
    assert refusal.value.sqlstate == "IK001"
    assert orders.count(session) == 1


def test_crash_before_commit_leaves_key_free(cluster):
    writer = cluster.connect()
    writer.execute("BEGIN")
    orders.place(writer, "key", item="desk")
    cluster.connect().execute("CHECKPOINT")

    cluster.crash()
    cluster.start()

    session = cluster.connect()
    assert not orders.place(session, "key", item="lamp").replayed
    assert session.execute("SELECT item FROM orders").fetchall() == [("lamp",)]
