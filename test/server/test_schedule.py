"""Purge reads only what is due, finds all of that, and keeps tombstones in place."""

import random

import pytest

from cluster import wait_until

RECORDS = 20_000
OVERDUE = "SELECT count(*) FROM idemkey.ledger WHERE expires_at < %s"
READ = "SELECT pg_stat_get_xact_tuples_returned('idemkey.ledger'::regclass)"


@pytest.fixture(scope="module")
def shared(start_module_cluster):
    return start_module_cluster(
        autovacuum="off", fsync="off", max_prepared_transactions=1
    )


@pytest.fixture
def session(shared):
    session = shared.connect()
    session.execute(
        """SET client_min_messages = error;
        DROP EXTENSION IF EXISTS idemkey; CREATE EXTENSION idemkey;
        SELECT idemkey.set_policy('brief', retention => '0')"""
    )
    return session


def write(session, operation, count=1):
    session.execute(
        """SELECT count(*) FROM generate_series(1, %s) AS n, idemkey.execute(%s,
            gen_random_uuid()::text || n, 'SELECT md5($1) AS item', '["a"]')""",
        [count, operation],
    )


def purge(session):
    """Makes a pass in one transaction, and gives the number of rows that it read."""
    began = session.value("SELECT clock_timestamp()")
    with session.transaction():
        before = session.value(READ)
        session.execute("CALL idemkey.purge()")
        read = session.value(READ) - before
    assert session.value(OVERDUE, began) == 0
    return read


def test_a_pass_reads_what_is_due_and_little_else(session):
    write(session, "long", RECORDS)
    assert purge(session) == 0
    for due in 10, 2000:
        write(session, "brief", due)
        write(session, "long", 2000)
        assert due <= purge(session) <= 2 * due + 1500
        assert purge(session) == 0


EXPIRE = "UPDATE idemkey.ledger SET expires_at = now() WHERE ctid = '(20,1)'"
COPY = """INSERT INTO idemkey.ledger
    SELECT created_at, now(), state, 'copy', scope, operation, role, fingerprint, result
    FROM idemkey.ledger LIMIT 1"""
TRIGGER = "ALTER TABLE idemkey.ledger {} TRIGGER schedule"

CHANGES = {
    "an update": [EXPIRE],
    "as a subscription": ["SET session_replication_role = replica", COPY],
    "without the trigger": [TRIGGER.format("DISABLE"), COPY]
    + [TRIGGER.format("ENABLE ALWAYS")],
    "then a rewrite": [EXPIRE, "CLUSTER idemkey.ledger USING ledger_pkey"],
    "then a lost schedule": [EXPIRE, "DELETE FROM idemkey.schedule"],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_record_is_found_however_it_was_written(session, change):
    write(session, "long", 5000)
    for statement in CHANGES[change]:
        session.execute(statement)
    assert purge(session) > 0
    assert purge(session) == 0


def test_every_pass_sweeps_while_the_trigger_is_off(session):
    write(session, "long", 1000)
    session.execute(TRIGGER.format("DISABLE"))
    reminders = session.value("SELECT count(*) FROM idemkey.schedule")
    assert [purge(session), purge(session)] == [1000, 1000]
    assert session.value("SELECT count(*) FROM idemkey.schedule") == reminders


def test_a_crash_costs_one_sweep(shared, session):
    write(session, "long", 3000)
    write(session, "brief")
    shared.crash()
    shared.start()
    session = shared.connect()
    assert purge(session) >= 3001
    assert purge(session) == 0


def await_expiry(session):
    latest = "SELECT bool_and(expires_at < clock_timestamp()) FROM idemkey.ledger"
    wait_until(lambda: session.value(latest), "the records to expire")


@pytest.mark.parametrize(
    "begin, undo",
    [
        ("BEGIN", ["ROLLBACK"]),
        ("BEGIN; SAVEPOINT s", ["ROLLBACK TO s", "COMMIT"]),
        ("BEGIN", ["PREPARE TRANSACTION 'p'", "ROLLBACK PREPARED 'p'"]),
    ],
    ids=["a transaction", "a savepoint", "a prepared transaction"],
)
def test_a_reminder_that_was_rolled_back_is_not_relied_on(session, begin, undo):
    session.execute("SELECT idemkey.set_policy('brief', retention => '300 ms')")
    session.execute(begin)
    write(session, "brief")
    for statement in undo:
        session.execute(statement)
    write(session, "brief")
    await_expiry(session)
    assert purge(session) > 0


def test_a_reminder_that_purge_has_used_is_not_relied_on(shared, session):
    session.execute("SELECT idemkey.set_policy('brief', tombstone => '0')")
    other = shared.connect()
    for _ in range(2):
        write(session, "brief")
        assert purge(other) > 0
    with session.transaction():
        for _ in range(2):
            write(session, "brief")
            assert purge(session) > 0


def test_a_record_that_is_in_flight_is_left_for_a_later_pass(shared, session):
    session.execute("SELECT idemkey.set_policy('brief', '300 ms', '0')")
    write(session, "brief")
    other = shared.connect()
    with session.transaction():
        write(session, "brief")
        await_expiry(session)
        other.execute("CALL idemkey.purge()")
    assert purge(other) > 0


@pytest.mark.parametrize("seed", range(3))
def test_no_mixture_of_writes_and_passes_loses_a_record(shared, session, seed):
    generator = random.Random(seed)
    session.execute("SELECT idemkey.set_policy('brief', tombstone => '20 ms')")
    session.execute("SELECT idemkey.set_policy('soon', '50 ms', '0')")
    sessions = [session, shared.connect(), shared.connect()]
    for _ in range(120):
        each = generator.choice(sessions)
        step = generator.choice(["brief", "soon", "long", "CALL", "VACUUM", "undo"])
        if step == "CALL":
            began = each.value("SELECT clock_timestamp()")
            each.execute("CALL idemkey.purge()")
            assert each.value(OVERDUE, began) == 0
        elif step == "VACUUM":
            each.execute("VACUUM idemkey.ledger")
        elif step == "undo":
            with each.transaction(force_rollback=True):
                write(each, "soon", 100)
                each.execute("CALL idemkey.purge()")
        else:
            write(each, step, generator.choice([1, 50, 600]))


def growth_by_purge(session):
    sizes = """SELECT pg_relation_size('idemkey.ledger'),
        pg_current_wal_insert_lsn() - '0/0'"""
    heap, wal = session.row(sizes)
    session.execute("CALL idemkey.purge()")
    heap_after, wal_after = session.row(sizes)
    assert session.value("SELECT count(*) FROM idemkey.ledger WHERE state <> 't'") == 0
    return heap_after / heap, (wal_after - wal) / RECORDS


def test_most_tombstones_stay_on_their_pages(session):
    write(session, "brief", RECORDS)
    heap, wal_bytes = growth_by_purge(session)
    assert heap < 1.15 and wal_bytes < 200
    assert purge(session) == 0


def test_an_old_snapshot_does_not_hold_purge_up(shared, session):
    write(session, "brief", RECORDS)
    reader = shared.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    heap, _ = growth_by_purge(session)
    reader.execute("COMMIT")
    assert heap > 1.5
