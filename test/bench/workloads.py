"""What the benchmark runs: each way of placing an order, under each scenario."""

from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).parents[2]
PORTABLE = ROOT / "sql/portable/install.sql"
RELEASED_PORTABLE = ROOT / "test/server/released/portable-0.2.0.sql"


@dataclass(frozen=True)
class Way:
    """A pgbench script that places the order numbered :n."""

    name: str
    script: str
    table: str = "orders"  # a FROM clause with a row for each order
    keyed: bool = True
    orders: int = 1  # placed by each run of the script
    setup: str = ""  # SQL to run once the tables exist
    retry_percent: int | None = None  # instead of the scenario's
    install: Path | None = None  # a portable edition, instead of the extension


@dataclass(frozen=True)
class Scenario:
    """The conditions under which the ways are compared."""

    name: str
    ways: tuple[Way, ...]
    baselines: tuple[Way, ...]  # every throughput is given as a multiple of these
    preloaded: int = 0  # orders placed beforehand
    retry_percent: int = 0  # share of calls that repeat one of those
    clients: int = 2
    synchronous_commit: str = "off"
    standby: bool = False  # a synchronous one

    def retries_of(self, way: Way) -> int:
        return self.retry_percent if way.retry_percent is None else way.retry_percent


# pgbench has only numbers, so the server makes the key and the request from :n.
# The request is parsed on every call, as one that a client sent would be.
KEY = "md5(:n)::uuid::text"
COLUMNS = "cart_id, amount_cents, currency, note"
VALUES = "'cart-' || :n, 4999, 'USD', 'gift wrap'"
REQUEST = """('{"cart_id": "cart-' || :n ||
    '", "amount_cents": 4999, "currency": "USD", "note": "gift wrap"}')::jsonb"""

INSERT = f"INSERT INTO orders ({COLUMNS}) VALUES ({VALUES})"

PLAIN = Way("plain INSERT", f"{INSERT} RETURNING *;", keyed=False)

UNIQUE_COLUMN = Way(
    "unique column",
    rf"""
    \set id 0
    INSERT INTO orders_with_key ({COLUMNS}, idempotency_key) VALUES ({VALUES}, {KEY})
        ON CONFLICT (idempotency_key) DO NOTHING RETURNING * \aset
    \if :id = 0
        SELECT * FROM orders_with_key WHERE idempotency_key = {KEY};
    \endif
    """,
    table="orders_with_key",
)

PLPGSQL_LEDGER = Way("PL/pgSQL ledger", f"SELECT create_order({KEY}, {REQUEST});")

# The application would compute the fingerprint, so here it is a constant.
APPLICATION_LEDGER = Way(
    "application ledger",
    rf"""
    \set fresh 0
    BEGIN;
    INSERT INTO peer_ledger (scope, key, fingerprint) VALUES ('', {KEY}, '{"f" * 32}')
        ON CONFLICT DO NOTHING RETURNING 1 AS fresh \aset
    \if :fresh
        {INSERT} RETURNING to_jsonb(orders) AS answer \gset
        UPDATE peer_ledger SET result = :answer WHERE scope = '' AND key = {KEY};
    \else
        SELECT fingerprint, result FROM peer_ledger WHERE scope = '' AND key = {KEY};
    \endif
    COMMIT;
    """,
)

KEYED_INSERT = Way(
    "idemkey.insert", f"SELECT * FROM idemkey.insert('orders', {KEY}, {REQUEST});"
)

PROTECTED = replace(
    KEYED_INSERT,
    name="idemkey.insert, protected",
    setup="SELECT idemkey.protect('orders')",
)

REPLAY = replace(KEYED_INSERT, name="idemkey.insert, replayed", retry_percent=100)

EXECUTE = Way(
    "idemkey.execute",
    f"""
    SELECT * FROM idemkey.execute('order', {KEY},
        'INSERT INTO orders ({COLUMNS}) VALUES ($1, $2, $3, $4) RETURNING *',
        ('["cart-' || :n || '", 4999, "USD", "gift wrap"]')::jsonb);
    """,
)

CLAIM = Way(
    "idemkey.claim",
    rf"""
    BEGIN;
    SELECT replayed FROM idemkey.claim('order', {KEY}, {REQUEST}) \gset
    \if not :replayed
        {INSERT} RETURNING to_jsonb(orders) AS answer \gset
        SELECT idemkey.complete({KEY}, :answer);
    \endif
    COMMIT;
    """,
)

PORTABLE_INSERT = replace(KEYED_INSERT, name="portable insert", install=PORTABLE)
PORTABLE_CLAIM = replace(CLAIM, name="portable claim", install=PORTABLE)

# Each tenant's table has a column name of its own, and so its own shape.
TENANTS = """
    DO $$ BEGIN FOR n IN 1 .. {} LOOP
        EXECUTE format('CREATE SCHEMA t%s CREATE TABLE orders
            (LIKE public.orders INCLUDING ALL, extra_%1$s int)', n);
        EXECUTE format('ALTER TABLE t%s.orders INHERIT public.orders', n);
    END LOOP; END $$
"""

TABLE_COUNTS = tuple(
    Way(
        f"{count} tables",
        f"\\set tenant random(1, {count})\n"
        + KEYED_INSERT.script.replace(
            "'orders'", "('t' || :tenant || '.orders')::regclass"
        ),
        setup=TENANTS.format(count),
    )
    for count in (50, 500)
)

# Half of the prefixes sort among the keys, and begin as they do.
REVOKED = """
    SELECT idemkey.revoke_prefix(CASE mod(n, 2) WHEN 0 THEN 'tenant-' || n || ':'
        ELSE left(md5(n::text), 8) || ':' END)
    FROM generate_series(1, 3000) AS n; ANALYZE
"""
WITH_REVOKED = replace(KEYED_INSERT, name="3,000 revoked prefixes", setup=REVOKED)
PORTABLE_REVOKED = replace(WITH_REVOKED, name="the same, portable", install=PORTABLE)


def batch(name: str, call: str, size: int) -> Way:
    """Places several orders by a call that has {items} for their JSON array."""
    items = f"""(
        SELECT ('[' || string_agg('{{"key": "' || md5(n::text)::uuid ||
            '", "request": {{"cart_id": "cart-' || n ||
            '", "amount_cents": 4999, "currency": "USD", "note": "gift wrap"}}}}',
            ',') || ']')
        FROM generate_series(:n::bigint, :n::bigint + {size - 1}) AS n)::jsonb"""
    return Way(name, call.format(items=items), orders=size)


INSERT_MANY = "SELECT * FROM idemkey.insert_many('orders', {items});"
INSERT_SELECT = f"""
    INSERT INTO orders ({COLUMNS})
    SELECT request ->> 'cart_id', (request -> 'amount_cents')::bigint,
        request ->> 'currency', request ->> 'note'
    FROM (SELECT jsonb_array_elements({{items}}) -> 'request') AS given (request)
    RETURNING to_jsonb(orders);
"""

PLAIN_BATCH = replace(batch("multi-row INSERT", INSERT_SELECT, 1000), keyed=False)
SET_LEDGER = batch("set-based ledger", "SELECT * FROM create_orders({items});", 1000)
BATCH = batch("idemkey.insert_many", INSERT_MANY, 1000)
BATCHES = (KEYED_INSERT, PLAIN_BATCH, SET_LEDGER, BATCH)

# This needs a single client, since two could take each other's effects.
OUTBOX = Way(
    "enqueue, take, succeed",
    rf"""
    SELECT idemkey.enqueue('order', {KEY}, {REQUEST});
    SELECT key::text AS taken, attempt
        FROM idemkey.take('order', in_transaction => true) \gset
    SELECT idemkey.succeed(:taken::text, :attempt, '{{"charge": "ch_1"}}');
    """,
    table="idemkey.records WHERE state = 'succeeded'",
)


def against_release(name: str, way: Way, clients: int = 2) -> Scenario:
    """Compares a way in the portable edition with the same in its last release."""
    released = replace(way, name="0.2.0", install=RELEASED_PORTABLE)
    ways = (released, replace(way, install=PORTABLE))
    return Scenario(f"portable/{name}", ways, (released,), clients=clients)


PEERS = (PLAIN, UNIQUE_COLUMN, PLPGSQL_LEDGER, APPLICATION_LEDGER, KEYED_INSERT)
BASELINES = (PLAIN, PLPGSQL_LEDGER)

SCENARIOS = [
    Scenario("first-writes", PEERS, BASELINES),
    Scenario("replays", PEERS, BASELINES, preloaded=10_000, retry_percent=100),
    Scenario("retry-mix", PEERS, BASELINES, preloaded=10_000, retry_percent=5),
    Scenario("synchronous", PEERS, BASELINES, synchronous_commit="on"),
    Scenario("32-clients", PEERS, BASELINES, clients=32),
    Scenario("32-synchronous", PEERS, BASELINES, clients=32, synchronous_commit="on"),
    Scenario(
        "functions", (PLAIN, KEYED_INSERT, PROTECTED, EXECUTE, CLAIM), (KEYED_INSERT,)
    ),
    Scenario(
        "editions",
        (PLPGSQL_LEDGER, KEYED_INSERT, PORTABLE_INSERT)
        + (APPLICATION_LEDGER, CLAIM, PORTABLE_CLAIM),
        (PLPGSQL_LEDGER, APPLICATION_LEDGER),
    ),
    Scenario(
        "standby",
        (KEYED_INSERT, REPLAY),
        (KEYED_INSERT,),
        preloaded=10_000,
        synchronous_commit="on",
        standby=True,
    ),
    Scenario("tables", TABLE_COUNTS, TABLE_COUNTS[:1]),
    Scenario(
        "prefixes",
        (KEYED_INSERT, WITH_REVOKED, PORTABLE_INSERT, PORTABLE_REVOKED),
        (KEYED_INSERT, PORTABLE_INSERT),
    ),
    Scenario("batches", BATCHES, (KEYED_INSERT, SET_LEDGER), clients=1),
    Scenario(
        "batches-synchronous",
        BATCHES,
        (KEYED_INSERT, SET_LEDGER),
        clients=1,
        synchronous_commit="on",
    ),
    against_release("claim", CLAIM),
    against_release("insert", KEYED_INSERT),
    against_release("execute", EXECUTE),
    against_release("insert_many", batch(BATCH.name, INSERT_MANY, 500), clients=1),
    against_release("outbox", OUTBOX, clients=1),
]
