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


def test_into_another_encoding(cluster, start_cluster, first_answers):
    session = dump_and_restore(cluster, start_cluster(), "custom", encoding="LATIN1")

    assert session.value("SHOW server_encoding") == "LATIN1"
    assert_keys_are_remembered(session, first_answers)
    assert orders.count(session) == len(CALLS) + 1
