"""Neither many keys nor large results use up the backend's memory."""

import psycopg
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


MAX_SIZE = 16 * 1024 * 1024
PEAK = r"""SELECT 1024 * substring(pg_read_file('/proc/self/status')
                                   FROM 'VmPeak:\s*(\d+) kB')::bigint"""


def execute(statement):
    return f"idemkey.execute('op', 'k', $${statement}$$)"


def batch(count):
    return f"idemkey.insert_many('wide', items({count}))"


FITS = {
    "many rows": execute("SELECT generate_series(1, 500000) AS n"),
    "empty rows": execute("SELECT FROM generate_series(1, 2000000)"),
    "an array": execute("SELECT array_fill(true, '{4000000}')"),
    "a document": execute("TABLE document"),
    "a claim": """(SELECT replayed, CASE WHEN replayed THEN result
                       ELSE idemkey.complete('k', (TABLE document)) END AS result
                   FROM idemkey.claim('op', 'k', (TABLE document))) AS claim""",
    "a batch": batch(100),
}
TOO_LARGE = {
    "empty rows": execute("SELECT FROM generate_series(1, 3000000)"),
    "an array": execute("SELECT array_fill(true, '{9000000}')"),
    "a text": execute("TABLE long_text"),
    "a batch": batch(5000),
}


@pytest.fixture(scope="module")
def large_values(start_module_cluster):
    cluster = start_module_cluster(shared_preload_libraries="idemkey", jit="off")
    cluster.connect().execute(
        """
        CREATE EXTENSION idemkey;
        CREATE TABLE wide (note text DEFAULT repeat('x', 500000));
        CREATE FUNCTION items(count int) RETURNS jsonb RETURN (
            SELECT jsonb_agg(jsonb_build_object('key', n::text, 'request', '{}'::jsonb))
            FROM generate_series(1, count) AS n);
        CREATE TABLE document AS SELECT to_jsonb(array_fill('{}'::jsonb, '{1900000}'));
        CREATE TABLE long_text AS SELECT repeat('x', 200000000);
        """
    )
    return cluster


@pytest.mark.parametrize("call", FITS.values(), ids=FITS)
def test_a_large_result(large_values, call):
    large_values.connect().execute("TRUNCATE idemkey.ledger")
    query = f"SELECT bool_and(replayed), sum(pg_column_size(result)) FROM {call}"
    sizes = set()
    for replays in False, True:
        session = large_values.connect()
        before = session.value(PEAK)
        replayed, size = session.row(query)
        assert session.value(PEAK) - before < 8.5 * MAX_SIZE
        assert replayed == replays and size > 0.8 * MAX_SIZE
        sizes.add(size)
    assert len(sizes) == 1


@pytest.mark.parametrize("call", TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_result_past_the_limit(large_values, call):
    session = large_values.connect()
    session.execute("TRUNCATE idemkey.ledger")
    before = session.value(PEAK)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        session.execute(f"SELECT count(*) FROM {call}")
    assert session.value(PEAK) - before < 8.5 * MAX_SIZE


def test_many_statements_and_shapes_are_cached_within_a_bound(cluster):
    session = cluster.connect()
    cached = """SELECT count(*) FILTER (WHERE name = 'CachedPlanSource'),
        sum(total_bytes) FILTER (WHERE name ~ 'CachedPlan|idemkey shapes')
        FROM pg_backend_memory_contexts"""
    call = """SELECT count(*) FROM generate_series(%s::int, %s) AS n,
        idemkey.execute('op', n::text, format('SELECT 1 AS column_number_%%s', n))"""
    session.execute(call, [1, 600])
    assert session.row(cached)[0] >= 600
    session.execute(call, [601, 12_000])
    statements, size = session.row(cached)
    assert statements < 12_000 and size < 36 * 1024 * 1024
