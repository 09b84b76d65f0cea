"""The charge simulation on a bad day: the provider is down, and the database restarts.

IDEMKEY_CHARGES sets how many orders there are, and IDEMKEY_SEED the mishaps.
"""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from cluster import PATIENCE_SECONDS
from test_charges import ADAPTER, CARTS, SEED, doubled

WORKER = Path(__file__).with_name("charges") / "lasting.py"
OPERATION = "charge with key"

# A tick is three minutes for each effect that is waiting for its next attempt.
TICK_SECONDS = 0.1
TICK = """
    BEGIN;
    LOCK idemkey.ledger IN EXCLUSIVE MODE;
    CREATE TEMP TABLE waiting ON COMMIT DROP AS
        SELECT key FROM idemkey.ledger WHERE state IN ('r', 'u');
    UPDATE idemkey.ledger SET created_at = created_at - interval '3 min'
    WHERE key IN (TABLE waiting);
    UPDATE idemkey.outbox SET due_at = due_at - interval '3 min'
    WHERE key IN (TABLE waiting);
    UPDATE idemkey.progress SET deadline = deadline - interval '3 min',
        first_attempt_at = first_attempt_at - interval '3 min'
    WHERE key IN (TABLE waiting);
    COMMIT"""
ORDERS_IN_A_TICK = 4
# In each 40 ticks, the provider is down for an hour, and the database stops twice.
CYCLE, OUTAGE, STOPS = 40, range(10, 30), {7: "stop", 33: "crash"}


def place(session, cart):
    """One order in ten rolls back.  The workers send a key for an even cart."""
    with session.transaction(force_rollback=cart % 20 == 0):
        session.execute("INSERT INTO orders VALUES (%s)", [cart])
        session.execute(
            "SELECT idemkey.enqueue(%s, %s::text, jsonb_build_object('cart', %s))",
            [OPERATION, cart, cart],
        )


def live_through(cluster, provider):
    """Places the orders, and lets time pass until all are settled."""
    session, carts = cluster.connect(), list(range(0, CARTS, 2))
    deadline = time.monotonic() + PATIENCE_SECONDS + CARTS / 10
    left = """SELECT count(*) FROM idemkey.records
        WHERE state NOT IN ('succeeded', 'failed', 'dead')"""
    tick = 0
    while carts or session.value(left):
        assert time.monotonic() < deadline, "some orders never settle"
        provider.is_down = bool(carts) and tick % CYCLE in OUTAGE
        if carts and tick % CYCLE in STOPS:
            getattr(cluster, STOPS[tick % CYCLE])()
            cluster.start()
            session = cluster.connect()
        session.execute(TICK)
        for cart in carts[:ORDERS_IN_A_TICK]:
            place(session, cart)
        del carts[:ORDERS_IN_A_TICK]
        time.sleep(TICK_SECONDS)
        tick += 1
    return session


@pytest.mark.parametrize("edition", ["extension", "portable"])
def test_every_order_ends_paid_or_declined(start_cluster, payments, tmp_path, edition):
    cluster, payments.saves_busy = start_cluster(), False
    session = cluster.connect()
    session.install(edition == "portable")
    session.execute(
        f"""CREATE TABLE orders (cart int);
        CREATE TABLE payments (cart int, charge text);
        SELECT idemkey.protect('payments'),
            idemkey.set_policy('{OPERATION}', on_lapse => 'retry', lease => '300 ms')"""
    )
    with open(tmp_path / "mishaps", "a") as output:
        workers = [
            subprocess.Popen(
                [sys.executable, WORKER, SEED, str(payments.server_port)],
                env=cluster.environment | {"PYTHONPATH": str(ADAPTER)},
                stdout=output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            for _ in range(3)
        ]
    try:
        session = live_through(cluster, payments)
        assert [process.poll() for process in workers] == [None] * 3
    finally:
        for process in workers:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    ordered = sorted(cart for cart, in session.execute("TABLE orders"))
    paid = session.execute("TABLE payments").fetchall()
    failed = "SELECT key::text::int FROM idemkey.records WHERE state = 'failed'"
    declined = [cart for cart, in session.execute(failed)]
    mishaps = Counter((tmp_path / "mishaps").read_text().splitlines())
    print(mishaps, payments.fates, *map(len, [ordered, paid, declined]))

    assert doubled(payments) == []
    assert sorted([cart for cart, _ in paid] + declined) == ordered
    assert set(payments.attempts) == set(ordered) and len(ordered) < CARTS / 2
    assert all(payments.charges[cart] == [charge] for cart, charge in paid)
    assert not any(payments.charges[cart] for cart in declined)
    assert session.value("SELECT count(*) FROM idemkey.audit") == 0

    # The run has to have met what it is meant to test.
    assert len(mishaps) == 4 and declined and payments.fates["down"] > len(ordered)
