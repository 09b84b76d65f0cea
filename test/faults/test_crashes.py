"""Sessions and the server die in every way, while purge and DDL go on."""

from collections import Counter

import pytest

import nemesis
import ways
from checker import PEER_RECORDS, RECORDS, violations
from clients import Client, Load
from wal import crash_afterwards

FAULTS = [nemesis.cancel, nemesis.terminate, nemesis.kill, nemesis.shut_down]


def test_main_run(shop, size):
    with Load(shop, ways.erratic, size.seed) as load:
        with nemesis.Operator(shop) as operator:
            faults = nemesis.inject(load, shop, FAULTS, size.faults, size.calls)
            while operator.done < len(nemesis.CHORES) and operator.is_alive():
                load.wait_for(100)

    session = shop.connect()
    outcomes = Counter(answer.outcome for answer in load.history)
    print(f"calls: {load.calls.value}, replies cut off: {load.cuts.value}")
    print(f"faults: {dict(faults)}, chores: {operator.done}")
    print(f"orders: {session.value('SELECT count(*) FROM orders')}")
    print(f"answers: {dict(outcomes.most_common())}")

    assert violations(load.history, shop) == {}
    session.execute("CREATE EXTENSION amcheck")
    session.execute("SELECT bt_index_parent_check('idemkey.ledger_pkey', true)")

    # Check that the run did meet the faults that it is meant to test.
    assert {"IK001", "IK003", "IK008", "40001", ways.NO_REPLY} <= outcomes.keys()


@pytest.mark.parametrize(
    "way, records, expected",
    [(ways.keyed, RECORDS, set()), (ways.plpgsql_ledger, PEER_RECORDS, {"lost"})],
    ids=["idemkey", "PL/pgSQL ledger"],
)
def test_asynchronous_commit_then_replay_then_crash(shop, way, records, expected):
    with crash_afterwards(shop) as session:
        hasty, careful = Client(way, session), Client(way, shop.connect())
        for order in map(ways.order_numbered, range(50)):
            assert hasty.attempt(order) == ways.FIRST
            assert careful.attempt(order) == ways.REPLAY

    # Only the careful client was promised anything.
    assert violations(careful.history, shop, records=records).keys() == expected
