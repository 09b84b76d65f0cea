"""The library is loaded by the first call, whatever the session is then doing."""

import psycopg
import pytest

import orders


def is_loaded(session):
    return session.value(
        "SELECT count(*) > 0 FROM pg_settings WHERE name = 'idemkey.max_size'"
    )


@pytest.fixture
def session(cluster):
    """A session two savepoints deep in a transaction, yet to load the library."""
    session = cluster.connect()
    session.execute("BEGIN; SAVEPOINT outermost; SAVEPOINT innermost")
    assert not is_loaded(session)
    return session


def test_then_committed(cluster, session):
    first = orders.place(session, "key")
    assert is_loaded(session)
    session.execute("RELEASE outermost; COMMIT")

    assert orders.place(cluster.connect(), "key") == orders.replay_of(first)


@pytest.mark.parametrize("undo", ["ROLLBACK TO outermost", "ROLLBACK AND CHAIN"])
def test_then_rolled_back(session, undo):
    orders.place(session, "key", item="desk")
    session.execute(undo)

    assert not orders.place(session, "key", item="lamp").replayed
    session.execute("COMMIT")
    assert session.execute("SELECT item FROM orders").fetchall() == [("lamp",)]


def test_by_a_call_that_fails(cluster, session):
    with pytest.raises(psycopg.errors.NotNullViolation):
        orders.place(session, "key", item=None)
    session.execute("ROLLBACK TO innermost")

    # The transaction is still open, and must not be holding the key.
    first = orders.place(cluster.connect(lock_timeout="1min"), "key")
    assert not first.replayed
    assert orders.place(session, "key") == orders.replay_of(first)


def test_after_the_scope_was_set(cluster, session):
    session.execute("SET LOCAL idemkey.scope = 'tenant'")
    first = orders.place(session, "key")
    session.execute("COMMIT")

    assert orders.place(session, "key", scope="tenant") == orders.replay_of(first)
    assert not orders.place(session, "key").replayed


def test_preloaded(cluster):
    cluster.configure(shared_preload_libraries="idemkey")
    cluster.restart()
    session = cluster.connect()

    assert is_loaded(session)
    first = orders.place(session, "key")
    assert orders.place(session, "key") == orders.replay_of(first)


def test_the_linter_is_loaded_only_when_called(cluster):
    session = cluster.connect()
    has_linter = "SELECT pg_read_file('/proc/self/maps') ~ 'idemkey_lint'"
    orders.place(session, "key")
    assert not session.value(has_linter)
    assert session.value("SELECT count(*) FROM idemkey.lint('DROP TABLE orders')")
    assert session.value(has_linter)
