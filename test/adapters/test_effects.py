"""Charges through each adapter's outbox, with processes killed at each step."""

import signal
from collections import Counter
from contextlib import suppress

import pytest

from cluster import IS_PORTABLE, wait_until

KILLED = -signal.SIGKILL
EFFECT = ("effect", "charge", "7")
CHARGED_BY = {"before the call": 0, "after the call": 1, "before the report commits": 1}


def charges(shop):
    return shop.charges.read_text().split()


def paid(shop):
    return dict(shop.sql.execute("SELECT item, paid FROM orders"))


def attention(shop):
    return shop.sql.execute(
        """SELECT context ->> 'item', state, key::text, last_error
        FROM idemkey.needs_attention ORDER BY 1"""
    ).fetchall()


def follow_the_runbook(shop):
    """The effect is not run again, and resolving it leaves the order paid once."""
    [(_, state, key, _)] = wait_until(lambda: attention(shop), "the lease lapses")
    before = charges(shop)
    assert shop.worker("drain") == (0, "")
    assert (state, charges(shop), paid(shop)) == ("unknown", before, {"tea": 0})

    _, resolved = shop.worker("succeeded" if before else "not_applied", key, "7")
    assert resolved.lower() == "true"
    if before:
        assert shop.worker("succeeded", key, "7")[1].lower() == "false"
    else:
        shop.sql.execute("SELECT idemkey.reset_policy('charge')")
        shop.worker("drain")
    assert (len(charges(shop)), paid(shop), attention(shop)) == (1, {"tea": 1}, [])
    assert shop.events("kind", "state")[-1] == ("effect", "succeeded")


@pytest.fixture
def short_lease(shop):
    shop.sql.execute("SELECT idemkey.set_policy('charge', lease => '1 ms')")


def test_each_outcome(shop):
    for item in "tea", "declined", "busy", "timeout", "unsaved", "binary", "caught":
        assert shop.post("charge", key=item, item=item).status == 201
        assert shop.post("charge", key=item, item=item).replayed
    assert charges(shop) == []

    with shop.spawn([*shop.worker_command, "work"]) as worker:
        states = "SELECT array_agg(DISTINCT state) FROM idemkey.records"
        ends = ["failed", "succeeded", "unknown"]
        wait_until(lambda: shop.sql.value(states) == ends, "every attempt has ended")
        worker.terminate()
    assert worker.returncode == 0

    assert paid(shop) == dict(
        tea=1, declined=-1, busy=1, timeout=0, unsaved=0, binary=1, caught=0
    )
    assert len(charges(shop)) == len(set(charges(shop))) == 6
    caught, timeout, unsaved = attention(shop)
    assert timeout[:2] == ("timeout", "unknown") and "timed out" in timeout[3]
    assert unsaved[:2] == ("unsaved", "unknown") and "ch_1" in unsaved[3]
    assert caught[:2] == ("caught", "unknown") and "ch_1" in caught[3]

    events = shop.events("kind", "operation", "scope", "state", "attempt")
    assert Counter(each[3:] for each in events if each[:3] == EFFECT) == {
        ("succeeded", 1): 2,
        ("retryable", 1): 1,
        ("succeeded", 2): 1,
        ("failed", 1): 1,
        ("unknown", 1): 3,
    }

    # Each adapter stores what jsonb cannot hold in the same way.
    notes = "SELECT array_agg(result ->> 'note') FROM idemkey.records"
    assert "idemkey-escaped:%0000%d800" in shop.sql.value(notes)


@pytest.mark.parametrize("may_purge", [True, False])
def test_a_worker_purges_if_its_role_may(shop, cluster, may_purge):
    def states():
        return dict(shop.sql.execute("SELECT key::text, state FROM idemkey.records"))

    shop.post(key="old")
    shop.sql.execute("UPDATE idemkey.ledger SET expires_at = now() - interval '1 year'")
    shop.sql.execute("UPDATE idemkey.ledger SET created_at = expires_at")
    if not IS_PORTABLE:
        cluster.connect(shop.database).execute("TRUNCATE idemkey.schedule")
    for key in "one", "two":
        shop.post("charge", key=key, item=key)

    privilege = "EXECUTE ON PROCEDURE idemkey.purge"
    with cluster.connect(shop.database) as admin:
        if not may_purge:
            admin.execute(f"REVOKE {privilege} FROM shop")
        with shop.spawn([*shop.worker_command, "work"]) as worker:
            wait_until(lambda: paid(shop) == dict(tea=0, one=1, two=1), "both are paid")
            worker.terminate()
        admin.execute(f"GRANT {privilege} TO shop")
    assert (worker.returncode, "old" in states()) == (0, not may_purge)
    assert states()["one"] == "succeeded"


def test_two_users_with_one_key_are_both_charged(shop):
    for user in "7", "8":
        shop.post("charge-now", user=user, item=user)
    wait_until(lambda: paid(shop) == {"7": 1, "8": 1}, "the requests have charged")
    assert shop.worker("drain") == (0, "")
    assert len(charges(shop)) == len(set(charges(shop))) == 2


def test_a_request_killed_after_its_commit(shop):
    shop.send_until_held(2, "charge-now").close()
    shop.kill()
    shop.let_go()
    assert [row[:2] for row in attention(shop)] == [("tea", "queued")]
    shop.worker("drain")
    assert (len(charges(shop)), paid(shop)) == (1, {"tea": 1})


@pytest.mark.parametrize("step", ["before the commit", *CHARGED_BY])
def test_a_request_killed(shop, short_lease, step):
    shop.start(DIE_AT=step)
    with suppress(ConnectionError):
        shop.post("charge-now")
    assert shop.server.wait() == KILLED
    shop.kill()

    if step == "before the commit":
        assert shop.worker("drain") == (0, "")
        assert (charges(shop), paid(shop), attention(shop)) == ([], {}, [])
    else:
        assert len(charges(shop)) == CHARGED_BY[step]
        follow_the_runbook(shop)


@pytest.mark.parametrize("step", CHARGED_BY)
def test_a_worker_killed(shop, short_lease, step):
    shop.post("charge")
    assert shop.worker("drain", DIE_AT=step) == (KILLED, "")
    assert len(charges(shop)) == CHARGED_BY[step]
    follow_the_runbook(shop)
