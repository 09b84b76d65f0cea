"""A session makes call after call, many of them failing, and does not grow."""

from memory import SAMPLER, assert_flat, measures_memory

SAMPLES = 10

# Each statement is a call, with the SQLSTATE that it must end in.
CALLS = [
    (None, "idemkey.insert('orders', 'a' || n, request)"),
    (None, "idemkey.insert('orders', 'a' || n, request)"),
    (None, "idemkey.insert_many('orders', jsonb_build_array(item, item))"),
    (None, "idemkey.execute('op', 'c' || n, 'SELECT $1::int, now() - now()', '[1]')"),
    (None, "idemkey.execute('op', 'd' || n, 'SELECT ' || n)"),
    (
        None,
        "idemkey.claim('op', 'e' || n, request),"
        " idemkey.complete('e' || n, to_jsonb(replayed))",
    ),
    (None, "idemkey.start('op', 'f' || n, request, in_transaction => true)"),
    (None, "idemkey.succeed('f' || n, 1, request)"),
    (None, "idemkey.status('a' || n)"),
    (None, "idemkey.cancel('g' || n)"),
    ("IK001", "idemkey.insert('orders', 'a' || n, '{\"amount\": 0}')"),
    ("IK006", "idemkey.fail('f' || n, 2, request)"),
    ("IK007", "idemkey.complete('h' || n, request)"),
    ("IK008", "idemkey.insert('orders', 'g' || n, request)"),
    ("22P02", "idemkey.insert('orders', 'h' || n, '{\"amount\": \"x\"}')"),
    ("22P02", "idemkey.from_header('\"' || n)"),
    ("22012", "idemkey.execute('op', 'h' || n, 'SELECT 1 / $1', '[0]')"),
    ("23502", "idemkey.insert('orders', 'h' || n, '{}')"),
    ("42601", "idemkey.execute('op', 'h' || n, 'SELECT FROM FROM')"),
    ("42703", "idemkey.insert('orders', 'h' || n, jsonb_build_object('c' || n, 1))"),
]

PROCEDURE = """
    CREATE PROCEDURE call_each(first int, last int) LANGUAGE plpgsql AS $$
    DECLARE
        request jsonb;
        item jsonb;
    BEGIN
        FOR n IN first..last LOOP
            request := jsonb_build_object('number', n, 'amount', 1);
            item := jsonb_build_object('key', 'b' || n, 'request', request);
            {}
            COMMIT;
        END LOOP;
    END
    $$
"""

# The cache of statements grows until it holds about 8,000 such small ones.
FILL_THE_CACHE = """
    SELECT count(*) FROM generate_series(1, 10000) AS n,
        idemkey.execute('op', 'filler' || n, 'SELECT ' || -n)
"""


def statement(sqlstate, call):
    if sqlstate is None:
        return f"PERFORM * FROM {call};"
    return f"""BEGIN PERFORM * FROM {call}; RAISE 'no {sqlstate}';
               EXCEPTION WHEN SQLSTATE '{sqlstate}' THEN END;"""


@measures_memory
def test_one_session(shop, size):
    session = shop.connect()
    session.execute(SAMPLER)
    session.execute(PROCEDURE.format("\n".join(statement(*call) for call in CALLS)))
    session.execute(FILL_THE_CACHE)

    rounds = max(size.calls, 100_000) // len(CALLS) // SAMPLES
    samples = []
    for first in range(0, (SAMPLES + 1) * rounds, rounds):
        session.execute(f"CALL call_each({first}, {first + rounds - 1})")
        samples.append(session.value("SELECT memory()"))

    print(f"calls: {len(samples) * rounds * len(CALLS)}")
    print(f"bytes: from {samples[1]} to {samples[-1]}")
    assert_flat(samples)
