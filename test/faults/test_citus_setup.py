"""Distributing idemkey, upgrading and removing it, and its privileges on each node."""

import re
from pathlib import Path

import psycopg
import pytest

from citus import INSTALL, Citus, EmptyCitus, is_installed, sqlstate, start_node
from cluster import PORTABLE

RELEASED = Path(__file__).parents[1] / "server" / "released" / "portable-0.2.0.sql"
EXECUTE = "SELECT replayed FROM idemkey.execute('op', %s, 'SELECT 1', scope => %s)"
SCOPES = [f"tenant-{n}" for n in range(12)]

PRIVILEGES = """
    SELECT object, ARRAY(SELECT (grantee::regrole, privilege_type)::text
        FROM aclexplode(coalesce(acl,
            CASE privileges WHEN 'EXECUTE' THEN acldefault('f', owner) END))
        WHERE grantee <> owner ORDER BY 1)
    FROM idemkey.list_members() WHERE object !~ 'allowance|reliance' ORDER BY 1
"""


@pytest.fixture
def citus(start_cluster):
    return Citus(start_cluster)


def replays(node, key, user="shop"):
    """Uses the key in each scope, and tells which answers there were."""
    with node.connect(user=user) as session:
        return {session.value(EXECUTE, key, scope) for scope in SCOPES}


def refusal(session, statement):
    with pytest.raises(psycopg.errors.FeatureNotSupported) as error:
        session.execute(statement)
    return error.value.diag.message_detail


def definitions(node, database="postgres"):
    dump = node.run("pg_dump", "--schema-only", "--schema=idemkey", database)
    return re.sub(r"restrict \w+", "", dump)


@pytest.mark.parametrize("collation", ['"default"', '"C"'])
def test_keys_and_effects_are_kept(start_cluster, collation):
    citus = Citus(start_cluster, f"text COLLATE {collation}")
    shop = citus.coordinator.connect(user="shop")
    assert replays(citus.coordinator, "old") == {False}
    assert shop.value(EXECUTE, "unscoped", "") is False
    for scope in "", *SCOPES:
        shop.row("SELECT idemkey.enqueue('mail', 'owed', '1', %s)", scope)
    citus.owner.execute(
        """SELECT idemkey.revoke_prefix('leaked');
           CREATE VIEW mine AS SELECT scope, key FROM idemkey.records"""
    )

    citus.distribute()

    for node in citus.nodes:
        assert replays(node, "old") == {True}
    assert shop.value(EXECUTE, "unscoped", "") is True
    assert sqlstate(shop, EXECUTE, "leaked", "a") == "IK004"
    taken = shop.execute("SELECT scope FROM idemkey.take('mail', 99)").fetchall()
    assert taken == [(scope,) for scope in ("", *SCOPES)]
    assert citus.owner.value("SELECT count(*) FROM mine") == 2 * len(taken)
    assert citus.owner.value("SELECT count(*) FROM idemkey.audit") == 3
    assert citus.owner.value("SELECT pg_relation_size('idemkey.ledger')") == 0


def test_distribute_can_be_undone_by_rollback_and_repeated(citus):
    with citus.owner.transaction(force_rollback=True):
        citus.owner.execute("SELECT idemkey.distribute('orders')")
    assert replays(citus.coordinator, "k") == {False}
    citus.distribute()
    before = definitions(citus.coordinator)

    citus.administer("SELECT idemkey.distribute('orders')")
    citus.owner.execute("SELECT idemkey.distribute(NULL)")
    for node in citus.nodes:
        node.connect(user="installer").execute(INSTALL)
        assert replays(node, "k") == {True}
    assert definitions(citus.coordinator) == before


def test_install_and_distribute_in_one_migration(start_cluster):
    script = f"""ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
                 SET citus.enable_schema_based_sharding = on;
                 {INSTALL}; SELECT idemkey.distribute('orders')"""
    citus = Citus(start_cluster, script=script)
    assert [replays(node, "k") for node in citus.nodes] == [{False}, {True}, {True}]


def test_a_later_script_upgrades_every_node(citus):
    citus.distribute()
    assert replays(citus.coordinator, "k") == {False}
    before = [definitions(node) for node in citus.nodes]
    version = citus.owner.value("SELECT idemkey.portable_version()")

    citus.owner.execute(
        INSTALL.replace(f"'{version}'", "'99.0.0'").replace("retry must", "retry has")
    )

    for node, old in zip(citus.nodes, before):
        after = definitions(node).replace("'99.0.0'", f"'{version}'")
        assert after == old.replace("retry must", "retry has") != old
        assert (replays(node, "k"), replays(node, str(node.home))) == ({True}, {False})


def test_an_upgrade_once_a_distributed_table_has_a_key_column(citus):
    citus.owner.execute(
        """CREATE TABLE seen (tenant text, key idemkey);
           SELECT create_distributed_table('seen', 'tenant')"""
    )
    assert replays(citus.coordinator, "k") == {False}
    version = citus.owner.value("SELECT idemkey.portable_version()")
    citus.owner.execute(INSTALL.replace(f"'{version}'", "'99.0.0'"))
    assert replays(citus.distribute().workers[0], "k") == {True}


def test_the_last_release_is_upgraded_and_then_distributed(start_cluster):
    script = f"SET LOCAL citus.enable_ddl_propagation = off; {RELEASED.read_text()}"
    citus = Citus(start_cluster, script=script)
    assert replays(citus.coordinator, "k") == {False}
    citus.owner.execute(INSTALL)
    assert replays(citus.distribute().workers[0], "k") == {True}


def test_shards_are_split_and_their_number_is_changed(citus):
    assert replays(citus.distribute().coordinator, "k") == {False}
    citus.administer(
        """SELECT isolate_tenant_to_new_shard('orders', %s::text, 'CASCADE',
               'block_writes')""",
        SCOPES[0],
    )
    assert replays(citus.workers[0], "k") == {True}

    citus.owner.execute(
        """SET LOCAL citus.enable_unsafe_triggers = on;
           SELECT alter_distributed_table('orders', shard_count => 4,
               cascade_to_colocated => true)"""
    )
    citus.owner.execute(INSTALL)
    for node in citus.nodes:
        assert (replays(node, "k"), replays(node, str(node.home))) == ({True}, {False})


def test_uninstall(citus):
    citus.distribute().owner.execute((PORTABLE / "uninstall.sql").read_text())
    for node in citus.nodes:
        assert node.connect().value("SELECT to_regnamespace('idemkey')") is None


def test_what_cannot_work_is_refused(citus):
    owner, distribute = citus.owner, "SELECT idemkey.distribute('{}')".format
    owner.execute(
        """CREATE TABLE local (tenant text);
           CREATE TABLE by_uuid (tenant uuid);
           CREATE TABLE apart (tenant text);
           SELECT create_distributed_table('by_uuid', 'tenant');
           SELECT create_distributed_table('apart', 'tenant',
               colocate_with => 'none')"""
    )
    with owner.transaction():
        owner.execute(
            """SET LOCAL citus.enable_schema_based_sharding = on;
               CREATE SCHEMA acme; CREATE TABLE acme.orders (tenant text)"""
        )
    assert "not distributed by a column" in refusal(owner, distribute("local"))
    assert "not distributed by a column" in refusal(owner, distribute("acme.orders"))
    assert "of type uuid" in refusal(owner, distribute("by_uuid"))
    shop = citus.coordinator.connect(user="shop")
    assert sqlstate(shop, distribute("orders")) == "42501"
    owner.execute("SELECT idemkey.protect('local')")
    assert "guards do not work" in refusal(owner, distribute("orders"))
    owner.execute("SELECT idemkey.unprotect('local')")
    for node in citus.coordinator, citus.workers[1]:
        session = node.connect(user="installer")
        session.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO shop")
        assert "open its objects to shop" in refusal(owner, distribute("orders"))
        session.execute("ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM shop")

    citus.distribute()

    assert "already distributed" in refusal(owner, distribute("apart"))
    assert "guards do not work" in refusal(owner, "SELECT idemkey.protect('local')")
    on_worker = citus.workers[0].connect(user="installer")
    assert "not the coordinator" in refusal(on_worker, distribute("orders"))


def test_install_on_a_worker_is_refused(citus):
    def is_refused(script):
        with pytest.raises(psycopg.errors.FeatureNotSupported) as error:
            citus.workers[0].connect(user="installer").execute(script)
        return "on the coordinator" in error.value.diag.message_hint

    assert is_refused(INSTALL)
    assert replays(citus.distribute().workers[0], "k") == {False}
    version = citus.owner.value("SELECT idemkey.portable_version()")
    assert is_refused(INSTALL.replace(f"'{version}'", "'99.0.0'"))


def test_an_extension_of_pg_tle_is_refused(start_cluster):
    if not is_installed("pg_tle"):
        pytest.skip("this PostgreSQL does not have pg_tle: set IDEMKEY_EXTRAS")
    node = EmptyCitus(start_cluster).coordinator
    node.configure(shared_preload_libraries="citus, pg_tle")
    node.restart()
    session = node.connect()
    session.execute("CREATE EXTENSION pg_tle")
    session.row("SELECT pgtle.install_extension('keys', '1', '', %s)", INSTALL)
    session.execute("CREATE EXTENSION keys")
    assert "as an extension" in refusal(session, "SELECT idemkey.distribute(NULL)")


def test_a_server_without_citus_is_refused_in_either_edition(start_cluster):
    session = start_cluster().connect()
    session.install()
    assert "Citus" in refusal(session, "SELECT idemkey.distribute(NULL)")


def test_a_coordinator_that_citus_does_not_list_is_refused(start_cluster):
    owner = start_node(start_cluster).connect(user="installer")
    owner.execute(INSTALL)
    assert "pg_dist_node" in refusal(owner, "SELECT idemkey.distribute(NULL)")


def test_privileges_hold_on_every_node_and_on_one_added_later(citus):
    citus.owner.execute(
        """SELECT idemkey.set_access('public', 'none');
           SELECT idemkey.set_access('shop', 'application')"""
    )
    citus.distribute()
    assert replays(citus.coordinator, "k") == {False}
    new = citus.add_node()
    citus.administer("SELECT replicate_reference_tables('block_writes')")
    citus.move(SCOPES[0], new)

    # The server's own check is open on the new node, until its first keyed call.
    stranger = new.connect(user="stranger")
    assert sqlstate(stranger, "SELECT idemkey.revoke_prefix('k')") == "42501"
    assert sqlstate(stranger, EXECUTE, "new", SCOPES[0]) == "42501"

    expected = citus.owner.execute(PRIVILEGES).fetchall()
    shards = """SELECT shard_name FROM citus_shards
                WHERE table_name::text ^@ 'idemkey.' AND nodename = %s"""
    for node in citus.nodes:
        assert node.connect().execute(PRIVILEGES).fetchall() == expected
        stranger = node.connect(user="stranger")
        assert sqlstate(stranger, "CREATE TEMP TABLE t (c idemkey.caller)") == "42501"
        forged = "SELECT idemkey.status_as('shop', 'k', 'a', '{}')"
        assert sqlstate(stranger, forged) == "23514"
        names = citus.owner.execute(shards, [str(node.home)]).fetchall()
        assert len(names) >= 4
        for (shard,) in [("idemkey.ledger",), *names]:
            for command in "TABLE", "DELETE FROM":
                assert sqlstate(stranger, f"{command} {shard}") == "42501"
        assert replays(node, "k") == {True}
        assert node.connect(user="monitor").value("SELECT records FROM idemkey.health")

    citus.owner.execute("SELECT idemkey.set_access('monitor', 'none')")
    for view in "health", "policies", "policy":
        assert sqlstate(new.connect(user="monitor"), f"TABLE idemkey.{view}") == "42501"


def test_purge_waits_for_a_restore(citus):
    citus.distribute()
    paused = "SELECT purge_paused FROM idemkey.health"
    operator = citus.workers[0].connect(user="operator")
    citus.owner.execute(
        """INSERT INTO idemkey.ledger
               (created_at, expires_at, state, key, scope, operation, role, fingerprint)
           VALUES ('2000-01-01', '2000-01-02', 's', 'old', 'a', 'op', 'shop', '')"""
    )

    def is_purged():
        operator.execute("CALL idemkey.purge()")
        return operator.row("SELECT FROM idemkey.records WHERE key = 'old'") is None

    assert "was restored" in operator.value(paused) and not is_purged()
    replays(citus.workers[1], "own")
    assert operator.value(paused) is None
    with citus.coordinator.connect(application_name="pg_restore"):
        assert "being restored" in operator.value(paused) and not is_purged()
    assert is_purged()
