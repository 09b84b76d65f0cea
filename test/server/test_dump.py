"""Keys still replay in a database restored from a dump."""

import psycopg
import pytest

import orders

# key, item, scope
CALLS = [
    ("plain-key", "lamp", None),
    ("0190c5a4-7b1e-7c3d-9f2a-5e8d4b6a1c07", "desk", None),
    ("plain-key", "crème brûlée", "café"),
]


@pytest.fixture
def first_answers(cluster):
    session = cluster.connect()
    return [orders.place(session, *call) for call in CALLS]


def dump_and_restore(source, target, form, *dump_options, encoding="UTF8"):
    """Returns a session in the restored database."""
    dump = source.home / "dump"
    source.run("pg_dump", f"--format={form}", f"--file={dump}", *dump_options)
    target.connect().execute(
        f"CREATE DATABASE restored TEMPLATE template0 ENCODING '{encoding}'"
    )
    if form == "plain":
        target.run("psql", "-X", "--set=ON_ERROR_STOP=1", f"--file={dump}", "restored")
    else:
        target.run("pg_restore", "--exit-on-error", "--dbname=restored", dump)
    return target.connect("restored")


def assert_keys_are_remembered(session, first_answers):
    for (key, item, scope), first in zip(CALLS, first_answers):
        assert orders.place(session, key, item, scope) == orders.replay_of(first)
        with pytest.raises(psycopg.Error) as refusal:
            orders.place(session, key, "another item", scope)
        assert refusal.value.sqlstate == "IK001"
    assert not orders.place(session, "new-key").replayed


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_whole_database(cluster, start_cluster, first_answers, form):
    session = dump_and_restore(cluster, start_cluster(), form)

    assert_keys_are_remembered(session, first_answers)
    assert orders.count(session) == len(CALLS) + 1


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_without_the_target_table(cluster, start_cluster, first_answers, form):
    session = dump_and_restore(
        cluster, start_cluster(), form, "--exclude-table=orders*"
    )
    orders.create_table(session)

    assert_keys_are_remembered(session, first_answers)
    assert orders.count(session) == 1


def test_one_table_with_the_extension(cluster, start_cluster, first_answers):
    session = dump_and_restore(
        cluster, start_cluster(), "custom", "--table=orders*", "--extension=idemkey"
    )

    assert_keys_are_remembered(session, first_answers)
    assert orders.count(session) == len(CALLS) + 1


def test_into_another_encoding(cluster, start_cluster, first_answers):
    session = dump_and_restore(cluster, start_cluster(), "custom", encoding="LATIN1")

    assert session.value("SHOW server_encoding") == "LATIN1"
    assert_keys_are_remembered(session, first_answers)
    assert orders.count(session) == len(CALLS) + 1


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_guards_and_policies(cluster, start_cluster, first_answers, form):
    source, target = cluster.connect(), start_cluster()
    for session in source, target.connect():
        session.execute("CREATE ROLE loader")
    source.execute(
        """
        CREATE TABLE events (day int) PARTITION BY LIST (day);
        CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
        SELECT idemkey.protect('events');
        SELECT idemkey.protect('orders', 'enforce', '{insert, delete}', '{loader}');
        SELECT idemkey.set_policy('public.orders', '3 days', frozen => true);
        SELECT idemkey.revoke_prefix('leaked-');
        """
    )
    session = dump_and_restore(cluster, target, form)

    for name in "protected_tables", "policies", "audit":
        query = f"SELECT t::text FROM idemkey.{name} AS t ORDER BY 1"
        assert (
            session.execute(query).fetchall() == source.execute(query).fetchall() != []
        )
    for statement, sqlstate in [
        ("DELETE FROM orders", "IK005"),
        ("INSERT INTO events_1 VALUES (1)", "IK005"),
        ("SELECT idemkey.reset_policy('public.orders')", "IK004"),
        ("SELECT idemkey.insert('orders', 'leaked-1', '{}')", "IK004"),
    ]:
        with pytest.raises(psycopg.Error) as refusal:
            session.execute(statement)
        assert refusal.value.sqlstate == sqlstate
    assert_keys_are_remembered(session, first_answers)


def test_outside_effects(cluster, start_cluster):
    start = "SELECT * FROM idemkey.start('charge', %s, '1', context => '[7]')"
    source = cluster.connect()
    for key, ending in [("lost", "abandon"), ("paid", "succeed")]:
        source.row(start, key)
        source.row(f"SELECT idemkey.{ending}(%s, 1, '8')", key)
    source.row("SELECT idemkey.enqueue('mail', 'owed', '[9]')")

    session = dump_and_restore(cluster, start_cluster(), "custom")

    for key in "lost", "paid":
        assert session.row(start, key) == source.row(start, key)
    take = "SELECT * FROM idemkey.take('mail')"
    assert session.row(take) == source.row(take) is not None
    assert session.row(
        "SELECT key::text, context, last_error FROM idemkey.needs_attention"
    ) == ("lost", [7], 8)
