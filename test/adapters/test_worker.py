"""Each adapter's worker, through what ends, stalls or misleads a simple loop."""

import json
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from cluster import IS_PORTABLE, PATIENCE_SECONDS, wait_until

# An order's first three updates fail as its item says, at once or at the commit.
MISHAPS = """
    CREATE OR REPLACE FUNCTION mishap() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        kind text := substring(NEW.item FROM '^' || TG_ARGV[0] || ' (.*)');
    BEGIN
        IF kind IS NOT NULL AND nextval('mishap_' || NEW.id) <= 3 THEN
            PERFORM CASE kind
                WHEN 'lost' THEN pg_terminate_backend(pg_backend_pid())::int
                ELSE fail(kind) END;
        END IF;
        RETURN NULL;
    END $$;
    DROP TRIGGER IF EXISTS early ON orders;
    DROP TRIGGER IF EXISTS late ON orders;
    CREATE TRIGGER early AFTER UPDATE ON orders
        FOR EACH ROW EXECUTE FUNCTION mishap('early');
    CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON orders INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION mishap('late')
"""

SLOW_PURGE = """
    UPDATE idemkey.ledger SET created_at = '2000-01-01', expires_at = '2000-01-01'
    WHERE key = 'order old';
    CREATE FUNCTION hold_purge() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM public.pause(1); RETURN OLD; END';
    CREATE TRIGGER hold BEFORE DELETE ON idemkey.ledger
        FOR EACH ROW EXECUTE FUNCTION hold_purge()
"""


def only_on(shop, *libraries):
    """For what does not depend on the database library"""
    if shop.environment["LIBRARY"] not in libraries:
        pytest.skip("another application covers it")


@pytest.fixture
def shop(application):
    """These tests need no web server."""
    application.reset()
    application.gate = Path(f"{application.charges}.open")
    application.gate.unlink(missing_ok=True)
    return application


@contextmanager
def working(shop, concurrency, **environment):
    with shop.spawn(
        [*shop.worker_command, "work", str(concurrency)], **environment
    ) as worker:

        def until(condition, what):
            def check():
                assert worker.poll() is None, "the worker has ended"
                return condition()

            return wait_until(check, what)

        try:
            yield until
            worker.terminate()
            assert worker.wait(PATIENCE_SECONDS) == 0
        finally:
            worker.kill()


def order(shop, *items, **more):
    with shop.sql.transaction():
        for item in items:
            row = json.dumps({"owner": "7", "item": item})
            shop.sql.execute(
                """SELECT idemkey.enqueue('charge', %(item)s,
                    %(request)s::jsonb
                        || jsonb_build_object('order', result -> 'id'), '7')
                FROM idemkey.insert('orders', 'order ' || %(item)s, %(row)s, '7')""",
                {
                    "item": item,
                    "row": row,
                    "request": json.dumps({"item": item} | more),
                },
            )


def charges(shop):
    return shop.charges.read_text().split()


def paid(shop):
    return dict(shop.sql.execute("SELECT item, paid FROM orders"))


def states(shop):
    query = "SELECT key::text, state FROM idemkey.records WHERE operation = 'charge'"
    return dict(shop.sql.execute(query))


def errors(shop):
    return dict(shop.sql.execute("SELECT key::text, last_error FROM idemkey.progress"))


def test_results_outlast_a_restart(shop, cluster):
    """Three slots hold a result each, and a fourth order must wait for one."""
    order(shop, "a", "b", "c", "d", held=True)
    with working(shop, 3) as until:
        until(lambda: len(charges(shop)) == 3, "three calls are under way")
        assert Counter(states(shop).values()) == {"pending": 3, "queued": 1}

        cluster.stop()
        shop.gate.touch()
        cluster.start()
        shop.connect(cluster)
        until(lambda: paid(shop) == dict(a=1, b=1, c=1, d=1), "all are paid")

        cluster.crash()
        cluster.start()
        shop.connect(cluster)
        order(shop, "e")
        until(lambda: paid(shop)["e"], "an idle worker has reconnected too")
    assert len(charges(shop)) == len(set(charges(shop))) == 5
    assert shop.events("state", "attempt") == [("succeeded", 1)] * 5


def test_a_report_is_repeated_and_the_call_is_not(shop):
    """Under SERIALIZABLE, and in one batch with two follow-ups that cannot succeed"""
    items = [
        f"{when} {kind}"
        for when in ("early", "late")
        for kind in ("40001", "40P01", "lost")
    ]
    shop.sql.execute(MISHAPS)
    order(shop, *items, "unsaved", "tea", "caught", "declined", held=True)
    for number in range(1, len(items) + 1):
        shop.sql.execute(f"DROP SEQUENCE IF EXISTS mishap_{number}")
        shop.sql.execute(f"CREATE SEQUENCE mishap_{number}")

    setting = f"ALTER DATABASE {shop.database} {{}} default_transaction_isolation"
    shop.sql.execute(setting.format("SET") + " = serializable")
    try:
        with working(shop, 10) as until:
            until(lambda: len(charges(shop)) == 9, "all calls are under way")
            shop.gate.touch()
            until(lambda: len(shop.events()) == 10, "all are reported")
    finally:
        shop.sql.execute(setting.format("RESET"))

    assert paid(shop) == dict.fromkeys(items, 1) | dict(
        unsaved=0, tea=1, caught=0, declined=-1
    )
    assert len(charges(shop)) == 9
    assert Counter(states(shop).values()) == {"succeeded": 7, "unknown": 2, "failed": 1}
    assert "a bug" in errors(shop)["unsaved"]


def test_nothing_stops_the_loop(shop):
    only_on(shop, "pg", "postgres", "sync", "asyncpg", "plain", "new")
    deep = json.loads("[" * 150 + "]" * 150)
    order(shop, "deep", note=deep)
    order(shop, "huge", "cyclic", "timeout")
    with working(shop, 4) as until:
        until(lambda: len(shop.events()) == 4, "each is reported")
        assert states(shop) == dict(
            deep="succeeded", huge="unknown", cyclic="unknown", timeout="unknown"
        )

        # The next retry would be too late.  Then another worker is killed in its call.
        shop.sql.execute("SELECT idemkey.set_policy('charge', retry_for => '0.1 s')")
        order(shop, "down")
        with shop.sql.transaction():
            order(shop, "killed")
            shop.sql.execute(
                """SELECT idemkey.start('charge', key, request, scope, '1 us',
                    in_transaction => true)
                FROM idemkey.outbox WHERE key = 'killed'"""
            )
        until(lambda: len(shop.events()) == 6, "the callback hears of both")
        assert set(shop.events("key", "state")[4:]) == {
            ("down", "dead"),
            ("killed", "unknown"),
        }

        # The worker is told to stop while this call hangs.
        shop.sql.execute("SELECT idemkey.set_policy('charge', lease => '1 s')")
        order(shop, "hung", held=True)
        until(lambda: len(charges(shop)) == 5, "the call is under way")

    saved = shop.sql.value("SELECT result -> 'note' FROM idemkey.status('deep', '7')")
    assert (saved, shop.events("key", "state")[6:]) == (deep, [("hung", "unknown")])
    for key, words in {
        "huge": ["too large", "ch_1"],
        "cyclic": ["ch_1"],
        "timeout": ["timed out", "no route"],
        "hung": ["deadline"],
    }.items():
        error = errors(shop)[key]
        assert all(word in error for word in words) and len(error) < 10_000, key


def test_a_slip_in_the_call_is_no_success_and_no_doubt(shop):
    only_on(shop, "pg", "sync", "new")
    order(shop, "returned")
    delays = [-1, "soon", {"seconds": 5}, "600"]
    for number, delay in enumerate(delays):
        request = json.dumps({"item": "down", "delay": delay})
        shop.sql.execute(
            "SELECT idemkey.enqueue('charge', %s::text, %s)", [number, request]
        )
    assert shop.worker("drain")[0] == 0

    minutes = """SELECT array_agg((extract(epoch FROM deadline - now()) / 60)::int
        ORDER BY key) FROM idemkey.progress WHERE scope = ''"""
    assert states(shop) == dict.fromkeys("0123", "retryable") | {"returned": "failed"}
    assert (paid(shop), shop.sql.value(minutes)) == ({"returned": -1}, [0, 0, 0, 10])
    assert shop.worker("succeeded", "mistyped", "7")[0] != 0


def test_a_hook_that_fails_after_the_commit_drops_no_other(shop):
    only_on(shop, "plain", "new", "system")
    order(shop, "a", "b", "c", "d", held=True, hook=True)
    with working(shop, 4) as until:
        until(lambda: len(charges(shop)) == 4, "all calls are under way")
        shop.gate.touch()
    notes = [note for note, in shop.sql.execute("TABLE notes ORDER BY 1")]
    assert (paid(shop), notes) == (dict.fromkeys("abcd", 1), list("abcd"))


def test_a_slow_purge_holds_up_no_effect(shop, cluster):
    only_on(shop, "pg", "plain", "sync", "asyncpg", "new")
    order(shop, "old")
    with cluster.connect(shop.database) as admin:
        admin.execute(SLOW_PURGE)
        if not IS_PORTABLE:
            admin.execute("TRUNCATE idemkey.schedule")
        shop.rival.execute("SELECT pg_advisory_lock(1)")
        with working(shop, 1) as until:
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND objid = 1"
            until(lambda: shop.sql.value(waiting), "purge is held up")
            order(shop, "tea")
            until(lambda: paid(shop)["tea"], "the order is paid")
            shop.rival.execute("SELECT pg_advisory_unlock(1)")
        admin.execute("DROP FUNCTION hold_purge CASCADE")
    assert shop.sql.value("SELECT count(*) FROM idemkey.status('order old', '7')") == 0
