"""The blocks that take() reads do not grow with the effects that it may not take."""

import pytest

from cluster import wait_until

MANY = 3000
FEW_BLOCKS = 100


def enqueue(session, name, count=MANY, operation="charge", run_at="NULL"):
    session.execute(
        f"""SELECT count(idemkey.enqueue(%s, %s || n, '1', 'acme', {run_at}))
        FROM generate_series(1, %s) AS n""",
        [operation, f"{name}-", count],
    )


def report_all(session, verb):
    session.execute(
        f"""SELECT count(idemkey.{verb}(key, attempt, NULL, scope))
        FROM idemkey.take('charge', 1000000)"""
    )


def take(session, count=1):
    query = f"SELECT key::text FROM idemkey.take('charge', {count})"
    return [key for key, in session.execute(query)]


def blocks_of(session, call="take('charge')", rows=1):
    """The least of several calls, since a first one fills caches and marks dead rows"""
    explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM idemkey.{call}"
    plans = [session.value(explain)[0]["Plan"] for _ in range(5)]
    assert {plan["Actual Rows"] for plan in plans} == {rows}
    return min(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"] for plan in plans)


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(autovacuum="off")


@pytest.fixture(params=["extension", "portable"])
def admin(cluster, request):
    session = cluster.connect()
    session.install(request.param == "portable")
    session.execute(
        """CREATE ROLE team; CREATE ROLE app LOGIN IN ROLE team;
        CREATE ROLE colleague LOGIN IN ROLE team; CREATE ROLE stranger LOGIN"""
    )
    return session


def test_past_effects_that_are_not_due(admin):
    enqueue(admin, "unknown")
    report_all(admin, "abandon")
    enqueue(admin, "lapsed")
    admin.execute("SELECT FROM idemkey.take('charge', 1000000, '1 us')")
    enqueue(admin, "done")
    report_all(admin, "succeed")
    enqueue(admin, "later", run_at="now() + '1 day'")
    enqueue(admin, "other", operation="mail")
    admin.execute("VACUUM FULL idemkey.outbox")
    enqueue(admin, "due")
    assert blocks_of(admin) < FEW_BLOCKS


@pytest.mark.parametrize("shared_with", ["", "team"])
def test_past_another_roles_effects(cluster, admin, shared_with):
    admin.execute(
        "SELECT idemkey.set_policy('charge', shared_with => %s)", [shared_with]
    )
    app, warnings = cluster.connect(user="app"), []
    app.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    enqueue(cluster.connect(user="stranger"), "stranger")
    assert blocks_of(app, rows=0) < FEW_BLOCKS

    enqueue(app, "own", 5)
    assert blocks_of(app) < 2 * FEW_BLOCKS
    assert "another role enqueued" in warnings[0]

    enqueue(app, "first", 1)
    enqueue(cluster.connect(user="colleague"), "second", 1)
    enqueue(app, "third", 1)
    wanted = ["first-1", *["second-1"] * bool(shared_with), "third-1"]
    assert take(app, 9) == wanted


@pytest.mark.parametrize("admin", ["extension"], indirect=True)
def test_past_settled_effects_that_await_vacuum(admin):
    enqueue(admin, "done", 5 * MANY)
    report_all(admin, "succeed")
    assert blocks_of(admin, rows=0) > FEW_BLOCKS / 2
    assert blocks_of(admin, "poll('charge', 1, false)", rows=0) < FEW_BLOCKS / 4


def test_behind_an_old_snapshot(cluster, admin):
    old, late = cluster.connect(), cluster.connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    late.execute("BEGIN")
    enqueue(late, "late", 1)
    enqueue(admin, "done", 5 * MANY)
    report_all(admin, "succeed")

    assert blocks_of(admin, rows=0) > 2 * FEW_BLOCKS
    assert blocks_of(admin, "poll('charge', 1, false)", rows=0) < FEW_BLOCKS
    enqueue(admin, "due", 5)
    assert blocks_of(admin) < FEW_BLOCKS

    # These two appear behind the bookmark.  take() finds one at once, poll() in time.
    late.execute("COMMIT")
    assert take(admin) == ["late-1"]
    take(admin)
    enqueue(admin, "backdated", 1, run_at="now() - interval '1 day'")
    poll = "SELECT max(key::text) FROM idemkey.poll('charge', 1, false)"
    assert wait_until(lambda: admin.value(poll), "it is taken") == "backdated-1"
