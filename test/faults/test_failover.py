"""A first attempt dies while it waits for the standby, which is then promoted."""

import pytest

import ways
from checker import PEER_RECORDS, RECORDS, violations
from clients import Load
from cluster import wait_until

END_THE_WAITING = """
    SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity
    WHERE wait_event = 'SyncRep' AND application_name = 'client'
"""


def add_synchronous_standby(primary, start_cluster):
    standby = start_cluster(standby_of=primary, synchronous_standby_names="")
    primary.configure(synchronous_standby_names="*")
    primary.control("reload")
    with primary.connect() as session:
        in_step = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
        wait_until(lambda: session.row(in_step) is not None, "it is synchronous")

        # Sessions wait for a standby only once the checkpointer has read the setting.
        session.execute("CHECKPOINT")
    standby.wait_for_replay_of(primary)
    return standby


def fail_over(primary, standby):
    """The ended commits are visible, so their clients' retries meet them."""
    standby.stop()
    with primary.connect() as session:
        for _ in range(10):
            wait_until(lambda: session.value(END_THE_WAITING), "a commit waits")
    primary.crash()
    standby.start()
    standby.promote()


@pytest.mark.parametrize(
    "way, records",
    [(ways.keyed, RECORDS), (ways.plpgsql_ledger, PEER_RECORDS)],
    ids=["idemkey", "PL/pgSQL ledger"],
)
def test_failover(shop, start_cluster, size, way, records):
    primary, failovers = shop, max(2, size.faults // 20)
    with Load(primary, way, size.seed) as load:
        for _ in range(failovers):
            standby = add_synchronous_standby(primary, start_cluster)
            load.wait_for(size.calls // 10 // failovers)
            fail_over(primary, standby)
            primary = standby
            load.aim_at(primary)
        load.wait_for(200)

    found = violations(load.history, primary, records=records)
    print(f"calls: {load.calls.value}, failovers: {failovers}")
    print(f"orders lost: {len(found.get('lost', []))}")
    assert found == {} if way is ways.keyed else "lost" in found
