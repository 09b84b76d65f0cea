"""Restoring a dump on Citus, which copies some of idemkey to the workers at once."""

import psycopg
import pytest

from citus import INSTALL, Citus, EmptyCitus, sqlstate
from cluster import PORTABLE
from test_citus_setup import EXECUTE, PRIVILEGES, SCOPES, refusal, replays

UNINSTALL = (PORTABLE / "uninstall.sql").read_text()


@pytest.fixture(scope="module")
def dumps(start_module_cluster):
    """The paths of a database's dumps, from before and after distribute()."""
    citus = Citus(start_module_cluster)
    assert replays(citus.coordinator, "k") == {False}
    source = citus.coordinator
    source.connect(user="shop").row("SELECT idemkey.enqueue('mail', 'owed', '7', 'a')")
    citus.owner.execute("CREATE VIEW mine AS SELECT records FROM idemkey.health")
    source.run("pg_dump", "--format=custom", "--file=plain", "postgres")
    citus.distribute()
    source.run("pg_dump", "--format=custom", "--file=distributed", "postgres")
    return {name: source.home / name for name in ("plain", "distributed")}


@pytest.fixture(params=["plain", "distributed"])
def dump(request, dumps):
    return dumps[request.param]


@pytest.fixture
def citus(start_cluster):
    return EmptyCitus(start_cluster)


def restore(citus, dump, *options):
    citus.coordinator.run(
        "pg_restore", "--exit-on-error", "--dbname=postgres", *options, dump
    )


def restore_with_psql(citus, dump):
    script = citus.coordinator.run("pg_restore", "--file=-", dump)
    citus.coordinator.run("psql", "-vON_ERROR_STOP=1", "--file=-", input=script)


def assert_can_be_distributed(citus):
    assert replays(citus.coordinator, "k") == {True}
    citus.owner.execute("SELECT create_distributed_table('orders', 'tenant')")
    citus.distribute()

    expected = citus.owner.execute(PRIVILEGES).fetchall()
    for node in citus.nodes:
        assert (replays(node, "k"), replays(node, str(node.home))) == ({True}, {False})
        assert node.connect().execute(PRIVILEGES).fetchall() == expected
        assert node.connect(user="monitor").value("SELECT records FROM idemkey.health")
    assert citus.owner.value("TABLE mine")
    shop = citus.nodes[-1].connect(user="shop")
    assert shop.value("SELECT key FROM idemkey.take('mail')") == "owed"


@pytest.mark.parametrize(
    "order", ["add-restore-install", "restore-add-install", "restore-install-add"]
)
def test_a_worker_can_be_added_at_any_step(citus, dump, order):
    steps = {
        "add": citus.add_node,
        "restore": lambda: restore_with_psql(citus, dump),
        "install": lambda: citus.owner.execute(INSTALL),
    }
    for step in order.split("-"):
        steps[step]()
    assert_can_be_distributed(citus)


@pytest.mark.parametrize("option", ["--single-transaction", "--no-privileges"])
def test_the_options_of_pg_restore(citus, dump, option):
    citus.add_node()
    restore(citus, dump, option)
    citus.owner.execute(INSTALL)
    assert_can_be_distributed(citus)


def test_nothing_is_keyed_wrongly_before_install(citus, dumps):
    worker = citus.add_node()
    restore(citus, dumps["distributed"])

    for node in citus.nodes:
        for key in "k", "new":
            with pytest.raises(psycopg.Error):
                node.connect(user="shop").execute(EXECUTE, [key, SCOPES[0]])
    assert "after a restore" in refusal(citus.owner, "SELECT idemkey.distribute(NULL)")
    assert sqlstate(worker.connect(user="installer"), INSTALL) == "0A000"

    citus.owner.execute(INSTALL)
    assert replays(citus.coordinator, "new") == {False}


@pytest.mark.parametrize("tried_to_distribute", [False, True])
def test_uninstall(citus, dump, tried_to_distribute):
    citus.add_node()
    restore(citus, dump)
    if tried_to_distribute:
        citus.owner.execute(INSTALL)
        with citus.owner.transaction(force_rollback=True):
            citus.owner.execute("SELECT idemkey.distribute(NULL)")

    citus.owner.execute('DROP VIEW mine; CREATE COLLATION idemkey.mine FROM "C"')
    assert sqlstate(citus.owner, UNINSTALL) == "2BP01"
    citus.owner.execute("DROP COLLATION idemkey.mine")
    citus.owner.execute(UNINSTALL)

    left = "SELECT to_regnamespace('idemkey'), to_regtype('idemkey')"
    for node in citus.nodes:
        assert node.connect().row(left) == (None, None)
