"""Each function of a distributed ledger, through each node, as a plain role.

The tests share one cluster.  Each has a scope of its own, on the first worker.
"""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import psycopg
import pytest
from psycopg.types.json import Jsonb

from citus import Citus, sqlstate
from cluster import wait_until

NAMES = (f"name{n}" for n in count())
INSERT = "SELECT * FROM idemkey.insert('orders', 'k', '{\"number\": 1}')"
CLAIM = "SELECT * FROM idemkey.claim('op', 'k', '1')"
COMPLETE = "SELECT idemkey.complete('k', '2')"
WRITE = "INSERT INTO orders (number) VALUES (1)"
STATE = "SELECT (SELECT state FROM idemkey.status(%s))"


@pytest.fixture(scope="module")
def citus(start_module_cluster):
    citus = Citus(start_module_cluster).distribute()
    citus.owner.execute(
        """CREATE TABLE local_log (n int);
           CREATE TABLE managed_log (n int);
           CREATE TABLE copied_log (n int);
           SELECT citus_add_local_table_to_metadata('managed_log');
           SELECT create_reference_table('copied_log');
           GRANT ALL ON local_log, managed_log, copied_log TO shop"""
    )
    return citus


@pytest.fixture
def name():
    return next(NAMES)


@pytest.fixture
def scope(citus, name):
    return citus.scope_on(citus.workers[0], name)


@pytest.fixture(params=["coordinator", "shard's worker", "other worker"])
def node(citus, request):
    return citus.nodes[request.param_index]


@pytest.fixture
def connect(node, scope):
    sessions = []

    def connect(user="shop", through=node, **settings):
        tenant = {"idemkey.scope": scope, "shop.tenant": scope}
        sessions.append(through.connect(user=user, **tenant | settings))
        return sessions[-1]

    yield connect
    for session in sessions:
        session.close()


@pytest.fixture
def shop(connect):
    return connect()


def count_orders(session):
    return session.value(
        "SELECT count(*) FROM orders WHERE tenant = %s",
        session.value("SHOW shop.tenant"),
    )


def nodes_written(citus, session, statements):
    """Runs a transaction.  Returns the nodes that it wrote, and if it was prepared."""
    commands = []
    session.add_notice_handler(lambda notice: commands.append(notice.message_primary))
    session.execute("SET citus.log_remote_commands = on")
    with session.transaction():
        session.execute(statements)
        writers = """SELECT count(*) FROM pg_stat_activity
                     WHERE backend_xid IS NOT NULL
                         AND backend_type = 'client backend'"""
        nodes = []
        for node in citus.nodes:
            with node.connect() as admin:
                nodes += [node] * admin.value(writers)
    return nodes, any("PREPARE TRANSACTION" in command for command in commands)


WRITES = {
    "insert": INSERT,
    "insert_many": """SELECT * FROM idemkey.insert_many('orders',
        '[{"key": "k", "request": {"number": 1}}, {"key": "l", "request": {}}]')""",
    "execute": """SELECT * FROM idemkey.execute('op', 'k',
        'INSERT INTO orders (tenant, number) VALUES ($1, $2) RETURNING *',
        jsonb_build_array(current_setting('shop.tenant'), 1))""",
    "update": """SELECT * FROM idemkey.execute('op', 'k',
        'UPDATE orders SET number = $2 WHERE tenant = $1 RETURNING $1',
        jsonb_build_array(current_setting('shop.tenant'), 1))""",
    "claim": f"{CLAIM}; {WRITE}; {COMPLETE}",
    "enqueue": f"{WRITE}; SELECT idemkey.enqueue('unserved', 'k', '1')",
}


@pytest.mark.parametrize("write", WRITES)
def test_a_keyed_write_is_a_transaction_on_one_node(citus, connect, write):
    connect().execute("SELECT idemkey.cancel('the first write of all is noted')")
    assert nodes_written(citus, connect(), WRITES[write]) == ([citus.workers[0]], False)


@pytest.mark.parametrize("write", ["insert", "insert_many", "execute"])
def test_every_node_replays(citus, connect, shop, write):
    first = shop.execute(WRITES[write]).fetchall()
    replays = [tuple(True if v is False else v for v in row) for row in first]
    for node in citus.nodes:
        assert connect(through=node).execute(WRITES[write]).fetchall() == replays
    assert replays != first and count_orders(shop) == len(first)
    assert sqlstate(shop, CLAIM) == "IK001"
    assert sqlstate(connect("stranger"), "SELECT idemkey.status('k')") == "42501"


def test_a_batch_over_several_shards_keeps_its_results_in_order(citus, shop, name):
    tenants = [citus.scope_on(node, name) for node in citus.nodes] * 3
    items = [
        {"key": str(n), "request": {"tenant": tenant, "number": n}}
        for n, tenant in enumerate(tenants)
    ]
    batch = "SELECT result -> 'number', replayed FROM idemkey.insert_many('orders', %s)"
    rows = shop.execute(batch, [Jsonb(items + items[-1:])]).fetchall()
    assert rows == [(n, False) for n in range(9)] + [(8, True)]


def test_a_statement_with_many_parameters(shop, scope):
    numbers = ", ".join(f"${n}" for n in range(2, 50))
    statement = (
        f"UPDATE orders SET amount = 1 WHERE tenant = $1 AND number IN ({numbers})"
    )
    shop.execute(WRITE)
    execute = "SELECT result -> 'count' FROM idemkey.execute('op', 'k', %s, %s)"
    assert shop.value(execute, statement, Jsonb([scope, *range(48)])) == 1


def test_an_open_claim_does_not_commit(shop):
    for ending in "", f"SAVEPOINT s; {COMPLETE}; ROLLBACK TO s":
        shop.execute(f"BEGIN; {CLAIM}; {WRITE}; {ending}")
        assert sqlstate(shop, "COMMIT") == "IK007"
    assert sqlstate(shop, CLAIM) == "IK007"
    assert sqlstate(shop, f"{CLAIM}; SELECT idemkey.simulate_commit()") == "IK007"
    assert sqlstate(shop, COMPLETE) == "IK007"

    # Without its cursor, the ledger's trigger still stops the commit.
    shop.execute(f"BEGIN; {CLAIM}; {WRITE}; CLOSE ALL")
    assert sqlstate(shop, "COMMIT") in ("IK007", "XX000")
    assert (count_orders(shop), shop.value(STATE, "k")) == (0, None)

    shop.execute(f"BEGIN; SAVEPOINT s; {CLAIM}; ROLLBACK TO s; COMMIT")
    shop.execute(f"{CLAIM}; SET CONSTRAINTS ALL IMMEDIATE; {WRITE}; {COMPLETE}")
    assert (count_orders(shop), shop.row(CLAIM)) == (1, (2, True))


def test_a_duplicate_waits_or_is_refused(citus, connect, shop):
    first = connect(through=citus.coordinator)
    first.execute(f"BEGIN; {CLAIM}; {COMPLETE}")
    assert sqlstate(shop, CLAIM.replace("claim", "claim_nowait")) == "IK002"
    assert sqlstate(connect(**{"idemkey.nowait": "on"}), CLAIM) == "IK002"
    assert sqlstate(connect(lock_timeout="10ms"), CLAIM) == "55P03"

    with ThreadPoolExecutor() as pool, citus.workers[0].connect() as admin:
        waiting = pool.submit(shop.row, CLAIM)
        waits = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: admin.value(waits), "the duplicate waits")
        first.execute("COMMIT")
        assert waiting.result() == (2, True)


def test_cancel(shop):
    assert shop.row("SELECT * FROM idemkey.cancel('k')") == (True, None)
    assert sqlstate(shop, INSERT) == "IK008"
    shop.execute("SELECT idemkey.enqueue('unserved', 'owed', '1')")
    assert shop.row("SELECT * FROM idemkey.cancel('owed')") == (True, None)
    assert shop.value(STATE, "owed") == "cancelled"


def test_an_effect_and_its_reports(citus, connect, shop, name):
    start = f"SELECT action, attempt FROM idemkey.start('{name}', 'k', '1')"
    assert sqlstate(shop, f"BEGIN; {start}") == "25001"
    assert [shop.row(start), shop.row(start)] == [("run", 1), ("wait", 1)]
    extend = "SELECT idemkey.extend('k', 1, '1 day') - clock_timestamp()"
    assert timedelta(hours=23) < connect(DateStyle="German").value(extend)
    assert shop.value("SELECT idemkey.fail('k', 1, retry_after => '0')")
    assert shop.row(start) == ("run", 2)
    assert sqlstate(shop, "SELECT idemkey.succeed('k', 1)") == "IK006"
    assert shop.value("SELECT idemkey.abandon('k', 2)")

    operator = connect("operator")
    attention = "SELECT state FROM idemkey.needs_attention WHERE operation = %s"
    assert operator.value(attention, name) == "unknown"
    resolve = f"SELECT idemkey.resolve('k', 2, 'succeeded', '7', '{name}')"
    assert sqlstate(shop, resolve) == "42501"
    operator.execute(f"{resolve}; {WRITE}")
    audit = "SELECT role, action FROM idemkey.audit WHERE note = %s"
    assert operator.row(audit, name) == ("operator", "resolve")
    assert shop.value("SELECT result FROM idemkey.status('k')") == 7


def test_the_settings_of_the_session_reach_the_shard(connect, name):
    start = f"SELECT downstream_key FROM idemkey.start('{name}', 'k', '1')"
    expected = "SELECT idemkey.downstream_key('k', current_setting('idemkey.scope'), 0)"
    settings = {"idemkey.namespace": name}
    assert connect(**settings).value(start) == connect("installer", **settings).value(
        expected
    )
    small = connect(**{"idemkey.max_size": "1kB"})
    large = "SELECT idemkey.succeed('k', 1, to_jsonb(repeat('x', 2000)))"
    assert sqlstate(small, large) == "54000"


def test_the_outbox_serves_every_node_in_order(citus, connect, name):
    worker = connect(**{"idemkey.scope": ""})
    scopes = [citus.scope_on(node, name) for node in citus.nodes] * 2
    for n, scope in enumerate(scopes):
        worker.row("SELECT idemkey.enqueue(%s, %s, '1', %s)", name, f"k{n}", scope)
    take = f"SELECT key, scope, attempt FROM idemkey.take('{name}', 2)"
    exchange = f"SELECT is_first, key FROM idemkey.exchange(%s, '{name}', 2)"

    assert connect("stranger", **{"idemkey.scope": ""}).row(take) is None
    assert sqlstate(worker, f"BEGIN; {take}") == "25001"
    taken = worker.execute(take).fetchall()
    assert taken == [("k0", scopes[0], 1), ("k1", scopes[1], 1)]
    reports = Jsonb([["succeeded", *row, None, None] for row in taken])
    rows = worker.execute(exchange, [reports]).fetchall()
    assert rows == [(True, None), (True, None), (None, "k2"), (None, "k3")]

    # After a write, and in one scope
    with worker.transaction():
        worker.row("SELECT idemkey.succeed('k2', 1, NULL, %s)", scopes[2])
        worker.row("SELECT set_config('idemkey.scope', %s, true)", scopes[2])
        rows = worker.execute(f"SELECT key FROM idemkey.poll('{name}', 9, true)")
        assert rows.fetchall() == [("k5",)]


def test_take_passes_over_any_number_of_locked_effects(connect, shop, name):
    shop.execute(
        f"SELECT idemkey.enqueue('{name}', n::text, '1') FROM generate_series(1, 211) n"
    )
    take = f"SELECT count(*) FROM idemkey.take('{name}', %s, NULL, true)"
    with shop.transaction():
        assert shop.value(take, 210) == 210
        assert connect().value(take, 5) == 1


def test_forget_and_release(connect, shop, scope, name):
    operator = connect("operator")
    shop.execute(WRITES["insert_many"])
    assert sqlstate(shop, "SELECT idemkey.forget(%s)", scope) == "42501"
    assert sqlstate(operator, "SELECT idemkey.forget(NULL)") == "22004"
    assert operator.value("SELECT idemkey.forget(%s, 'l')", scope) == 1
    with operator.transaction():
        operator.execute("DELETE FROM orders WHERE tenant = %s", [scope])
        assert operator.value("SELECT idemkey.forget(%s)", scope) == 1
    assert sqlstate(shop, INSERT) == "IK003"

    release = "SELECT idemkey.release(%s, 'k', 'shop', 'expired', 'why')"
    assert sqlstate(shop, release, scope) == "42501"
    assert operator.value(release, scope)
    assert shop.row(INSERT)[1] is False


def test_purge(connect, shop, name):
    operator = connect("operator")
    operator.execute(
        f"""SELECT idemkey.set_policy('{name} gone', '0', '0');
            SELECT idemkey.set_policy('{name} closed', '0', '1 day')"""
    )
    for kind in "gone", "closed", "kept":
        shop.execute(f"SELECT idemkey.execute('{name} {kind}', '{kind}', 'SELECT 1')")
    shop.execute(f"SELECT idemkey.start('{name} gone', 'effect', '1')")
    shop.execute("SELECT idemkey.succeed('effect', 1)")
    assert sqlstate(shop, "CALL idemkey.purge()") == "42501"

    operator.execute("CALL idemkey.purge()")

    records = "SELECT key, state FROM idemkey.records WHERE operation ^@ %s ORDER BY 1"
    left = operator.execute(records, [f"{name} "]).fetchall()
    assert left == [("closed", "expired"), ("kept", "succeeded")]


def test_policies(connect, shop, name):
    operator = connect("operator")
    claim = f"SELECT idemkey.execute('{name}', %s, 'SELECT 1')"
    operator.execute(
        f"""SELECT idemkey.set_policy('{name}', key_prefixes => '{{a}}',
                frozen => true);
            SELECT idemkey.revoke_prefix('a {name}')"""
    )
    assert sqlstate(shop, claim, "b") == sqlstate(shop, claim, f"a {name}") == "IK004"
    assert sqlstate(operator, "SELECT idemkey.reset_policy(%s)", name) == "IK004"
    assert sqlstate(shop, "SELECT idemkey.reopen_policy(%s, 'why')", name) == "42501"
    operator.row("SELECT idemkey.reopen_policy(%s, 'why')", name)
    operator.row("SELECT idemkey.reset_policy(%s)", name)
    shop.row(claim, "b")


def test_a_policy_follows_its_table(citus, connect, shop, name):
    citus.owner.execute(
        f"""CREATE TABLE {name} (tenant text DEFAULT current_setting('shop.tenant'));
            SELECT create_distributed_table('{name}', 'tenant');
            GRANT ALL ON {name} TO shop"""
    )
    citus.owner.execute(f"SELECT idemkey.set_policy('public.{name}', '90 days')")
    citus.owner.execute(f"ALTER TABLE {name} RENAME TO new_{name}")
    shop.execute(f"SELECT idemkey.insert('new_{name}', 'k', '{{}}')")
    kept = shop.value("SELECT expires_at - created_at FROM idemkey.status('k')")
    assert kept.days == 90


def test_a_shared_record_is_checked_against_the_right_table(citus, connect, name):
    """The table has another OID on each node."""
    citus.owner.execute(
        f"""CREATE TABLE {name} (tenant text DEFAULT current_setting('shop.tenant'));
            SELECT create_distributed_table('{name}', 'tenant');
            GRANT ALL ON {name} TO shop, member"""
    )
    insert = f"SELECT replayed FROM idemkey.insert('{name}', 'k', '{{}}')"
    member = connect("member")
    assert (connect().value(insert), member.value(insert)) == (False, True)
    citus.owner.execute(f"REVOKE INSERT ON {name} FROM shop")
    assert sqlstate(member, insert) == "42501"


def test_views(connect, shop, scope):
    for key in "kl":
        shop.row("SELECT idemkey.insert('orders', %s, '{}')", key)
    operator, monitor = connect("operator"), connect("monitor")
    duplicates = (
        "SELECT keys::text FROM idemkey.suspected_duplicates('1 hour') WHERE scope = %s"
    )
    assert operator.value(duplicates, scope) == "{k,l}"
    records = operator.value("SELECT count(*) FROM idemkey.records")
    assert monitor.row("SELECT records, purge_paused FROM idemkey.health") == (
        records,
        None,
    )
    assert monitor.value("SELECT count(*) FROM idemkey.policies") > 0
    assert monitor.row("TABLE idemkey.protected_tables") is None
    for view in "records", "needs_attention":
        assert sqlstate(monitor, f"TABLE idemkey.{view}") == "42501"
    for view in "health", "policies", "health_as(CURRENT_USER)":
        assert sqlstate(shop, f"SELECT * FROM idemkey.{view}") == "42501"


def test_a_new_key_needs_a_scope(connect):
    unscoped = connect(**{"idemkey.scope": ""})
    for call in INSERT, CLAIM, "SELECT idemkey.cancel('k')", WRITES["enqueue"]:
        assert sqlstate(unscoped, call) == "IK004"


@pytest.mark.parametrize("table", ["managed_log", "copied_log"])
def test_a_write_that_commits_with_its_record_passes(shop, table):
    before = shop.value(f"SELECT count(*) FROM {table}")
    shop.execute(f"{CLAIM}; INSERT INTO {table} VALUES (1); {COMPLETE}")
    assert shop.value(f"SELECT count(*) FROM {table}") == before + 1


@pytest.mark.parametrize(
    "calls",
    [
        "SELECT idemkey.insert('local_log', 'k', '{}')",
        "SELECT idemkey.execute('op', 'k', 'INSERT INTO local_log VALUES (1)')",
        f"{CLAIM}; {COMPLETE}; INSERT INTO local_log VALUES (1)",
        "INSERT INTO local_log VALUES (1); SELECT idemkey.enqueue('op', 'k', '1')",
    ],
)
def test_a_write_to_a_local_table_is_refused(citus, scope, calls):
    with citus.coordinator.connect(user="shop", **{"idemkey.scope": scope}) as shop:
        with pytest.raises(psycopg.errors.FeatureNotSupported, match="local table"):
            shop.execute(calls)
        assert shop.value("SELECT count(*) FROM local_log") == 0
        assert shop.value(STATE, "k") is None


def test_a_call_that_would_not_be_part_of_the_transaction_is_refused(connect, shop):
    hasty = connect(**{"citus.function_opens_transaction_block": "off"})
    assert sqlstate(hasty, INSERT) == "0A000"

    # Citus takes this for a read, and would not report a failure of its commit.
    shop.execute(WRITE)
    with pytest.raises(psycopg.Error, match="from a query on a shard"):
        shop.row(
            """SELECT idemkey.enqueue('op', 'k', '1', tenant)
               FROM orders WHERE tenant = %s""",
            shop.value("SHOW shop.tenant"),
        )
    assert shop.value(STATE, "k") is None


def test_a_function_that_citus_delegates(citus, shop, scope, name):
    citus.owner.execute(
        f"""CREATE FUNCTION {name}(tenant text, scope text) RETURNS boolean
            LANGUAGE plpgsql AS $$
            BEGIN
                INSERT INTO orders (tenant) VALUES ($1);
                RETURN idemkey.enqueue('unserved', 'k', '1', scope);
            END $$;
            SELECT create_distributed_function('{name}(text, text)', '$1', 'orders')"""
    )
    assert shop.value(f"SELECT {name}('{scope}', '{scope}')") is True
    assert (count_orders(shop), shop.value(STATE, "k")) == (1, "queued")

    elsewhere = citus.scope_on(citus.workers[1], name)
    with citus.coordinator.connect(user="shop") as session:
        assert sqlstate(session, f"SELECT {name}('{scope}', '{elsewhere}')") == "0A000"
