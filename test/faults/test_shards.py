"""The example in docs/examples/shards, with shards killed and tenants moved."""

import random
import subprocess
from pathlib import Path

import pytest

import ways
from checker import violations
from clients import TRANSIENT, Client, Load
from cluster import PATIENCE_SECONDS

EXAMPLE = Path(__file__).parents[2] / "docs/examples/shards"
SHARDS = 3

# PL/Proxy has no SQLSTATE of its own for a shard that it cannot reach.
SHARD_IS_DOWN = "XX000"


def through_proxy(client, order):
    query = "SELECT * FROM place_order(%s, %s, %s)"
    return ways.in_one_call(client, order, query, order.scope, order.key, order.request)


class Fleet:
    def __init__(self, start_shop):
        self.shards = [start_shop(EXAMPLE / "shard.sql") for _ in range(SHARDS)]
        self.proxy = start_shop()
        variables = [
            f"--set=shard{n}=host={shard.home} dbname=postgres"
            for n, shard in enumerate(self.shards)
        ]
        script = (EXAMPLE / "proxy.sql").read_text()
        self.proxy.run("psql", "-X", "--set=ON_ERROR_STOP=1", *variables, input=script)

        self.directory = self.proxy.connect()
        self.directory.execute("GRANT USAGE ON FOREIGN SERVER shards TO shop")
        for shard in self.shards:
            shard.connect().execute(
                "ALTER ROLE shop LOGIN; GRANT EXECUTE ON FUNCTION place_order TO shop"
            )
        for number in range(ways.TENANTS):
            self.add(ways.order_numbered(number).scope, number % SHARDS)

    def add(self, tenant, shard):
        self.shards[shard].connect().execute(
            "INSERT INTO tenants VALUES (%s)", [tenant]
        )
        self.directory.execute("INSERT INTO directory VALUES (%s, %s)", [tenant, shard])

    def shard_of(self, tenant):
        return self.directory.value("SELECT shard_of(%s)", tenant)

    def move(self, tenant, source, target):
        """Returns what it printed if it failed."""
        done = subprocess.run(
            [EXAMPLE / "move-tenant", "postgres", tenant, str(source), str(target)],
            env=self.proxy.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        return done.stderr if done.returncode != 0 else None


@pytest.fixture
def fleet(start_shop):
    return Fleet(start_shop)


def test_kills_and_moves_under_load(fleet, size):
    chance, rounds = random.Random(size.seed), max(4, size.faults // 10)
    transient = (*TRANSIENT, SHARD_IS_DOWN)

    with Load(fleet.proxy, through_proxy, size.seed, transient=transient) as load:
        for _ in range(rounds):
            load.wait_for(size.calls // 10 // rounds)
            tenant = ways.order_numbered(chance.randrange(ways.TENANTS)).scope
            source = fleet.shard_of(tenant)
            target = (source + chance.randrange(1, SHARDS)) % SHARDS
            assert fleet.move(tenant, source, target) is None

            victim = chance.choice(fleet.shards)
            victim.crash()
            load.wait_for(50)
            victim.start()
        load.wait_for(200)

    print(f"calls: {load.calls.value}, moves and shards killed: {rounds} each")
    assert violations(load.history, *fleet.shards, transient=transient) == {}
    assert sum(a.outcome == ways.REPLAY for a in load.history) > size.calls // 50


@pytest.mark.parametrize("step", ["copy", "direct", "remove"])
def test_interrupted_move_is_finished_by_the_same_command(fleet, step):
    server, table = {
        "copy": (fleet.shards[1], "idemkey.ledger"),
        "direct": (fleet.proxy, "directory"),
        "remove": (fleet.shards[0], "idemkey.ledger"),
    }[step]
    client = Client(through_proxy, fleet.proxy.connect(user="read_committed"))
    order = ways.order_numbered(0)
    assert client.attempt(order) == ways.FIRST

    session = server.connect()
    session.execute(
        f"""CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql
                AS $$BEGIN RAISE 'interrupted'; END$$;
            CREATE TRIGGER stop BEFORE INSERT OR UPDATE OR DELETE ON {table}
                EXECUTE FUNCTION stop()"""
    )
    assert "interrupted" in fleet.move(order.scope, 0, 1)
    assert client.attempt(order) == (ways.REPLAY if step == "remove" else "40001")
    assert "on its way to another shard" in fleet.move(order.scope, 0, 2)

    session.execute("DROP FUNCTION stop CASCADE")
    for _ in range(2):
        assert fleet.move(order.scope, 0, 1) is None
        assert client.attempt(order) == ways.REPLAY
    assert client.attempt(order._replace(amount=1)) == "IK001"
    assert violations(client.history, *fleet.shards) == {}
    assert fleet.shards[0].connect().value("SELECT count(*) FROM orders") == 0


def test_move_takes_outside_effects_and_any_name(fleet):
    tenant = 'O\'Brien & \\ "sons" :to é'
    start = "SELECT action FROM idemkey.start('charge', 'k', '1', %s, '1 day')"
    fleet.add(tenant, 0)
    assert fleet.shards[0].connect().value(start, tenant) == "run"

    assert "is not on shard 1" in fleet.move(tenant, 1, 2)
    assert "no shard 3" in fleet.move(tenant, 0, 3)
    assert fleet.move(tenant, 0, 2) is None
    assert fleet.shards[2].connect().value(start, tenant) == "wait"
