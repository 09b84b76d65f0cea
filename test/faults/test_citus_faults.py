"""A distributed ledger under races through every node, shard moves and crashes."""

import random
import threading
from collections import Counter
from contextlib import suppress

import psycopg
import pytest

import nemesis
import ways
from checker import violations
from citus import Citus, sqlstate
from clients import TRANSIENT, Client, Load
from cluster import wait_until
from wal import crash_afterwards

# Citus gives this for any failure of a node's COMMIT, even a serialization failure.
COMMIT_FAILED = "XX000"
RETRIED = (*TRANSIENT, COMMIT_FAILED)

SCOPES = [ways.order_numbered(n).scope for n in range(ways.TENANTS)]


def tenants_way(way, tenant_type="text"):
    """Tells the table's default whose order it is."""

    def with_tenant(client, order):
        tenant = order.scope if tenant_type == "text" else order.number % ways.TENANTS
        client.session.row("SELECT set_config('shop.tenant', %s, false)", str(tenant))
        return way(client, order)

    return with_tenant


@pytest.fixture
def citus(start_cluster):
    return Citus(start_cluster).distribute()


@pytest.fixture(params=["text", "bigint"])
def tenant_type(request):
    """With bigint the ledger is apart from the orders, so commits have two phases."""
    return request.param


@pytest.fixture
def either(start_cluster, tenant_type):
    table = "orders" if tenant_type == "text" else None
    return Citus(start_cluster, tenant_type).distribute(table)


def load_on(citus, way, seed):
    load = Load(citus.coordinator, way, seed, transient=RETRIED)
    load.aim_at(*citus.nodes)
    return load


def check(citus, load, **figures):
    citus.recover()
    outcomes = Counter(answer.outcome for answer in load.history)
    (keys,) = citus.administer("SELECT count(*) FROM idemkey.records")
    print(f"calls: {load.calls.value}, keys: {keys}, {figures}")
    print(f"answers: {dict(outcomes.most_common())}")
    assert violations(load.history, citus.coordinator, transient=RETRIED) == {}
    assert {ways.FIRST, ways.REPLAY, "IK001", "40001"} <= outcomes.keys()
    assert outcomes[COMMIT_FAILED] < load.calls.value / 100


def move_a_shard(citus, chance, mode):
    scope = chance.choice(SCOPES)
    others = [node for node in citus.nodes if node is not citus.node_of(scope)]
    target = chance.choice(others)

    def has_moved():
        """A call gives way at once, but Citus may still see a deadlock first."""
        with citus.coordinator.connect() as session:
            session.execute("CALL citus_cleanup_orphaned_resources()")
        with suppress(psycopg.errors.DeadlockDetected):
            citus.move(scope, target, mode)
            return True

    wait_until(has_moved, "the shard is moved")


def test_races_and_shard_moves(either, tenant_type, size):
    chance, moves = random.Random(size.seed), max(4, size.faults // 3)
    with either.coordinator.connect() as session:
        session.execute("ALTER TABLE orders REPLICA IDENTITY FULL")
    with load_on(either, tenants_way(ways.erratic, tenant_type), size.seed) as load:
        for n in range(moves):
            load.wait_for(size.calls // 10 // moves)
            move_a_shard(either, chance, ["block_writes", "force_logical"][n % 2])
            either.owner.execute("CALL idemkey.purge()")
        load.wait_for(200)
    check(either, load, moves=moves)


def test_crashes_of_every_node(either, tenant_type, size):
    chance, crashes = random.Random(size.seed), max(6, size.faults // 3)
    way = tenants_way(ways.erratic, tenant_type)
    with load_on(either, way, size.seed) as load:
        for n in range(crashes):
            load.wait_for(size.calls // 10 // crashes)
            nemesis.shut_down(either.nodes[n % len(either.nodes)], chance)
        load.wait_for(200)
    check(either, load, crashes=crashes)


class Worker(threading.Thread):
    """Leases effects through one node, and notes each lease that was committed."""

    def __init__(self, node, leases, stopping):
        super().__init__()
        self.node, self.leases, self.stopping = node, leases, stopping

    def work(self, session):
        reports = []
        while not self.stopping.wait(0.01):
            rows = session.execute(
                """SELECT key, scope, attempt FROM idemkey.exchange(%s, 'mail', 5)
                   WHERE key IS NOT NULL""",
                [ways.Jsonb(reports)],
            ).fetchall()
            self.leases += rows
            reports = [["succeeded", *row, None, None] for row in rows]

    def run(self):
        while not self.stopping.wait(0.05):
            with suppress(psycopg.OperationalError, psycopg.InternalError):
                with self.node.connect(user="shop") as session:
                    self.work(session)


def claim_and_enqueue(client, order):
    with client.session.transaction():
        answers = ways.claim(client, order)
        if answers[0].outcome == ways.FIRST:
            client.session.row(
                "SELECT idemkey.enqueue('mail', %s, '1', %s)",
                f"mail {order.number}",
                order.scope.replace("tenant", "outbox"),
            )
    return answers


def test_each_order_has_its_effect_and_no_attempt_is_leased_twice(citus, size):
    chance, rounds = random.Random(size.seed), max(3, size.faults // 6)
    citus.owner.execute(
        "SELECT idemkey.set_policy('mail', lease => '3 s', on_lapse => 'retry')"
    )
    leases, stopping = [], threading.Event()
    workers = [Worker(node, leases, stopping) for node in citus.nodes]
    for worker in workers:
        worker.start()
    try:
        with load_on(citus, tenants_way(claim_and_enqueue), size.seed) as load:
            for n in range(rounds):
                load.wait_for(size.calls // 80 // rounds)
                move_a_shard(citus, chance, "block_writes")
                load.wait_for(size.calls // 80 // rounds)
                nemesis.shut_down(citus.nodes[n % len(citus.nodes)], chance)
                citus.recover()
        citus.recover()
        unsettled = "SELECT unsettled FROM idemkey.health"
        wait_until(lambda: citus.administer(unsettled) == (0,), "the outbox is empty")
    finally:
        stopping.set()
        for worker in workers:
            worker.join()

    (numbers,) = citus.administer("SELECT array_agg(number) FROM orders")
    print(f"effects: {len(numbers)}, leases: {len(leases)}, rounds: {rounds}")
    assert violations(load.history, citus.coordinator, transient=RETRIED) == {}
    assert len(set(leases)) == len(leases)
    assert {key for key, _, _ in leases} == {f"mail {number}" for number in numbers}


@pytest.mark.parametrize(
    "calls",
    [
        "SELECT idemkey.enqueue('mail', 'k', '1')",
        "SELECT idemkey.start('mail', 'k', '1', in_transaction => true)",
        "SELECT idemkey.cancel('k')",
        "SELECT idemkey.claim('op', 'k', '1'); SELECT idemkey.complete('k', '1')",
    ],
    ids=["enqueue", "start", "cancel", "claim"],
)
def test_a_commit_that_a_worker_loses_is_an_error(citus, calls):
    worker = citus.workers[0]
    settings = {"idemkey.scope": citus.scope_on(worker)}
    session = citus.coordinator.connect(user="shop", **settings)
    session.execute(f"BEGIN; {calls}")
    nemesis.shut_down(worker, None)
    assert sqlstate(session, "COMMIT") == COMMIT_FAILED
    assert session.row("SELECT * FROM idemkey.status('k')") is None


def test_asynchronous_commit_then_replay_then_crash(citus):
    worker, way = citus.workers[0], tenants_way(ways.claim)
    orders = map(ways.order_numbered, range(70))
    orders = [order for order in orders if citus.node_of(order.scope) is worker]
    careful = Client(way, citus.coordinator.connect(user="shop"))

    with crash_afterwards(worker) as session:
        session.execute("SET ROLE shop")
        hasty = Client(way, session)
        hasty.before_commit = lambda: session.execute("SET synchronous_commit = off")
        for order in orders:
            assert hasty.attempt(order) == ways.FIRST
            assert careful.attempt(order) == ways.REPLAY

    assert orders and violations(careful.history, citus.coordinator) == {}


def test_a_shard_stays_while_a_call_has_read_its_record(citus):
    """Otherwise the call could go on to write what it decided from the old copy."""
    source, target = citus.workers
    scope = citus.scope_on(source)
    session = source.connect(user="shop", **{"idemkey.scope": scope})
    session.execute("SELECT idemkey.enqueue('mail', 'k', '1')")
    mover = threading.Thread(target=citus.move, args=[scope, target])
    waits = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    with session.transaction():
        assert session.value("SELECT idemkey.enqueue('mail', 'k', '1')") is False
        mover.start()
        wait_until(lambda: session.value(waits) or not mover.is_alive(), "it waits")
        assert mover.is_alive()
    mover.join()
    assert citus.node_of(scope) is target


def test_a_call_gives_way_to_a_move(citus):
    """If it waited on the shard's node, the move would wait for it on its own."""
    scope, (through, target) = citus.scope_on(citus.coordinator), citus.workers
    settings = {"idemkey.scope": scope, "statement_timeout": "10s"}
    slow = citus.coordinator.connect(user="shop", **settings)
    mover = threading.Thread(target=citus.move, args=[scope, target])
    cancel = "SELECT idemkey.cancel(%s)"

    with slow.transaction():
        slow.row(cancel, "slow")
        mover.start()
        waits = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: slow.value(waits), "the move waits")
        assert (
            sqlstate(through.connect(user="shop", **settings), cancel, "k") == "40001"
        )
    mover.join()
    assert citus.node_of(scope) is target


def test_a_snapshot_from_before_a_move(citus):
    source, target = citus.workers
    scope = citus.scope_on(source)
    settings = {"idemkey.scope": scope, "shop.tenant": scope}
    left, reached = (
        node.connect(user="repeatable_read", **settings) for node in citus.workers
    )
    for session in left, reached:
        session.execute("BEGIN; SELECT count(*) FROM pg_dist_placement")
    citus.move(scope, target)

    insert = "SELECT replayed FROM idemkey.insert('orders', 'k', '{\"number\": 1}')"
    assert left.value(insert) is False
    left.execute("COMMIT")
    assert sqlstate(reached, insert) == "40001"
    assert reached.value(insert) is True
