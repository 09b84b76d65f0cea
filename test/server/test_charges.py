"""A simulation: unreliable workers charge carts at an unreliable provider.

IDEMKEY_CHARGES sets how many carts there are, and IDEMKEY_SEED the mishaps.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psycopg
from psycopg.types.json import Jsonb

import orders
from charges import provider, worker
from cluster import PATIENCE_SECONDS

CARTS = int(os.environ.get("IDEMKEY_CHARGES", 400))
SEED = os.environ.get("IDEMKEY_SEED", "1")
WORKERS = 8
BUDGET = 3
ADAPTER = Path(__file__).parents[2] / "src/adapters/python"


def set_up_shop(session, carts):
    """Half of the calls carry a downstream key.  Every cart is queued twice."""
    session.execute(
        f"""
        CREATE TABLE payments (cart int, charge text);
        SELECT idemkey.protect('payments');
        SELECT idemkey.set_policy('*', lease => '250 ms', max_attempts => {BUDGET});
        SELECT idemkey.set_policy('charge with key', on_lapse => 'retry');
        CREATE TABLE queue (
            id serial PRIMARY KEY, cart int, operation text,
            due timestamptz DEFAULT now()
        );
        INSERT INTO queue (cart, operation)
        SELECT n / 2, CASE WHEN n % 4 < 2 THEN 'charge with key' ELSE 'charge' END
        FROM generate_series(0, {2 * carts - 1}) AS n;
        """
    )


def reconcile(session, payments):
    """Follows the manual's runbook, and never goes past the budget."""
    for key, attempt, cart in session.execute(
        """
        SELECT key::text, attempt, context FROM idemkey.needs_attention
        WHERE state = 'dead' OR (state, operation) = ('unknown', 'charge')
        """
    ).fetchall():
        charge = payments.void_and_look_up(cart, attempt)
        outcome = "not_applied" if attempt < BUDGET else "failed"
        try:
            with session.transaction():
                changed = session.value(
                    "SELECT idemkey.resolve(%s, %s, %s, %s, 'looked up')",
                    key,
                    attempt,
                    "succeeded" if charge else outcome,
                    Jsonb(charge),
                )
                if changed and charge:
                    session.execute(
                        "INSERT INTO payments VALUES (%s, %s)", [cart, charge]
                    )
        except psycopg.Error as error:
            # The attempt's own worker has reported an outcome meanwhile.
            assert error.sqlstate == "IK006"


def simulate(cluster, payments, log):
    """Runs until every cart is settled, and counts the workers' mishaps."""
    session = cluster.connect()
    command = [sys.executable, Path(worker.__file__), SEED, str(payments.server_port)]
    with open(log, "a") as output:
        workers = [
            subprocess.Popen(command, env=cluster.environment, stdout=output)
            for _ in range(WORKERS)
        ]
    deadline = time.monotonic() + PATIENCE_SECONDS + CARTS / 10
    try:
        while any(process.poll() is None for process in workers):
            assert time.monotonic() < deadline, "some carts never settle"
            reconcile(session, payments)
            time.sleep(0.05)
    finally:
        session.execute("TRUNCATE queue")
        codes = [process.wait() for process in workers]
    assert codes == [0] * WORKERS
    return Counter(log.read_text().splitlines())


def doubled(payments):
    return [cart for cart, charges in payments.charges.items() if len(charges) > 1]


def test_every_cart_is_charged_once_or_known_not_to_be(cluster, payments, tmp_path):
    session = cluster.connect()
    set_up_shop(session, CARTS)

    mishaps = simulate(cluster, payments, tmp_path / "mishaps")

    records = session.execute(
        """
        SELECT cart, state, attempt, result FROM generate_series(0, %s - 1) AS cart,
            idemkey.status(idemkey.derive('cart-' || cart, 'charge'))
        """,
        [CARTS],
    ).fetchall()
    resolutions = dict(
        session.execute("SELECT outcome, count(*) FROM idemkey.audit GROUP BY 1")
    )
    print(mishaps, payments.fates, resolutions, Counter(row[1] for row in records))

    charged = sorted((cart, ids[0]) for cart, ids in payments.charges.items() if ids)
    assert doubled(payments) == []
    assert len(records) == orders.count(session) == CARTS
    assert {state for _, state, _, _ in records} == {"succeeded", "failed"}
    assert [(r[0], r[3]) for r in records if r[1] == "succeeded"] == charged
    assert sorted(session.execute("TABLE payments")) == charged
    assert session.value("SELECT count(*) FROM idemkey.needs_attention") == 0
    for cart, _, attempt, _ in records:
        calls = payments.attempts[cart]
        assert len(calls) == len(set(calls))
        assert max(calls, default=0) <= attempt <= BUDGET

    # The run has to have met what it is meant to test.
    assert set(mishaps) >= set(worker.MISHAPS) - {None}
    assert set(payments.fates) >= set(provider.FATES)
    assert set(resolutions) == {"succeeded", "failed", "not_applied"}


def test_retrying_blindly_does_charge_twice(cluster, payments, tmp_path):
    session = cluster.connect()
    set_up_shop(session, 100)
    session.execute("UPDATE queue SET operation = 'blind charge'")
    session.execute("SELECT idemkey.set_policy('blind charge', on_lapse => 'retry')")

    simulate(cluster, payments, tmp_path / "mishaps")

    assert doubled(payments) != []


def test_through_the_outbox(cluster, payments, tmp_path):
    """A third of the carts are sent twice.  Nobody reconciles until the end."""
    session = cluster.connect()
    set_up_shop(session, 0)
    session.execute(
        f"""CREATE TABLE requests AS SELECT n AS id, n * 3 / 4 AS cart
            FROM generate_series(0, {CARTS * 4 // 3}) AS n;
        ALTER TABLE requests ADD PRIMARY KEY (id)"""
    )
    script = Path(worker.__file__).with_name("shop.py")
    with open(tmp_path / "mishaps", "a") as output:
        shops = [
            subprocess.Popen(
                [sys.executable, script, SEED, str(payments.server_port)],
                env=cluster.environment | {"PYTHONPATH": str(ADAPTER)},
                stdout=output,
            )
            for _ in range(WORKERS)
        ]
    codes = [process.wait(PATIENCE_SECONDS + CARTS / 10) for process in shops]
    assert codes == [0] * WORKERS

    ordered = [int(item) for item, in session.execute("SELECT item FROM orders")]
    paid = session.execute("TABLE payments").fetchall()
    declined = session.execute(
        """SELECT cart FROM generate_series(0, %s) AS cart, unnest(%s::text[]) AS name,
            idemkey.status(idemkey.derive('cart-' || cart, name), (cart %% 7)::text)
        WHERE state = 'failed'""",
        [CARTS, ["charge", "charge with key"]],
    ).fetchall()
    unsettled = session.execute(
        "SELECT (context -> 'cart')::int FROM idemkey.needs_attention"
    ).fetchall()
    mishaps = Counter((tmp_path / "mishaps").read_text().splitlines())
    print(mishaps, *map(len, [ordered, paid, declined, unsettled]))

    # Each committed order is in exactly one of the three, and no other cart is.
    assert sorted(row[0] for row in paid + declined + unsettled) == sorted(set(ordered))
    assert len(set(ordered)) == len(ordered) < CARTS
    assert set(payments.attempts) <= set(ordered) and doubled(payments) == []
    assert all(payments.charges[cart] == [charge] for cart, charge in paid)
    assert not any(payments.charges[cart] for cart, in declined)

    # The run has to have met what it is meant to test.
    assert len(mishaps) == 8 and paid and declined and unsettled
