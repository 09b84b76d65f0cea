"""What works on a hot standby, and what is refused there."""

import psycopg
import pytest

import orders


@pytest.fixture
def standby(cluster, start_cluster):
    return start_cluster(standby_of=cluster)


def test_status_reads_replicated_record(cluster, standby):
    first = orders.place(cluster.connect(), "key")
    standby.wait_for_replay_of(cluster)

    session = standby.connect()
    status = "SELECT state, operation, result FROM idemkey.status(%s)"
    assert session.value("SELECT pg_is_in_recovery()")
    assert session.row(status, "key") == ("succeeded", "public.orders", first.result)
    assert session.row(status, "unused") is None


def test_keys_are_written_only_after_promotion(cluster, standby):
    first = orders.place(cluster.connect(), "key")
    standby.wait_for_replay_of(cluster)
    session = standby.connect()

    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        orders.place(session, "new-key")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        session.execute("SELECT * FROM idemkey.cancel('new-key')")

    standby.promote()
    assert orders.place(session, "key") == orders.replay_of(first)
    assert not orders.place(session, "new-key").replayed
    assert orders.count(session) == 2
