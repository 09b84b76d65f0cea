"""A transaction's keys use up neither the backend's memory nor the lock table."""

import pytest

import orders
from memory import SAMPLER, assert_flat, measures_memory

pytestmark = measures_memory

KEYS = 100_000
SAMPLE_EVERY = 10_000

# What the server itself keeps of a row that one transaction inserts and updates
COMBO_CID_BYTES = 100

CALL = "idemkey.insert('orders', 'key-' || n, jsonb_build_object('item', n::text))"

ONE_STATEMENT = f"""
    SELECT count(*) FILTER (WHERE replayed),
           jsonb_agg(memory()) FILTER (WHERE mod(n, {SAMPLE_EVERY}) = 0)
    FROM generate_series(1, {KEYS}) AS n, {CALL}
"""

LOOP = f"""
    CREATE FUNCTION place_each(OUT replays bigint, OUT samples jsonb)
    LANGUAGE plpgsql AS $$
    BEGIN
        replays := 0;
        samples := '[]';
        FOR n IN 1..{KEYS} LOOP
            replays := replays + (SELECT replayed::int FROM {CALL});
            IF mod(n, {SAMPLE_EVERY}) = 0 THEN
                samples := samples || memory();
            END IF;
        END LOOP;
    END
    $$
"""


@pytest.mark.parametrize(
    "query",
    [ONE_STATEMENT, "SELECT * FROM place_each()"],
    ids=["one statement", "a statement for each"],
)
def test_many_keys_in_one_transaction(cluster, query):
    session = cluster.connect()
    session.execute(SAMPLER)
    session.execute(LOOP)

    for expected_replays in 0, KEYS:
        replays, samples = session.row(query)
        assert replays == expected_replays
        assert_flat(samples)
    assert orders.count(session) == KEYS


@pytest.mark.parametrize("all_open", [False, True], ids=["in turn", "all open at once"])
def test_many_claims_in_one_transaction(cluster, all_open):
    session = cluster.connect()
    session.execute(SAMPLER)
    claim = "idemkey.claim('import', 'key-' || n, to_jsonb(n))"
    complete = (
        "idemkey.complete('key-' || n, CASE WHEN NOT replayed THEN '1'::jsonb END)"
    )
    steps = [f"{claim}, {complete}"]
    if all_open:
        steps = [claim, "idemkey.complete('key-' || n, to_jsonb(n))"]

    with session.transaction():
        for step in steps:
            assert_flat(
                session.value(
                    "SELECT jsonb_agg(memory())"
                    f" FILTER (WHERE mod(n, {SAMPLE_EVERY}) = 0)"
                    f" FROM generate_series(1, {KEYS}) AS n, {step}"
                ),
                allowance=COMBO_CID_BYTES * KEYS,
            )
    saved = "SELECT count(*) FROM idemkey.records WHERE state = 'succeeded'"
    assert session.value(saved) == KEYS
