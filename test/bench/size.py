"""What a ledger ten times as large costs, while it fits in shared buffers.

Such ledgers take too long to copy for each round, so the rounds share them.
"""

from contextlib import ExitStack
from dataclasses import replace
from typing import Iterator

from measure import (
    Sample,
    execute,
    measure_in,
    paired_rounds,
    set_synchronous_commit,
    template_for,
)
from report import summary
from workloads import KEY, Scenario, Way

# Every record is of this request, so that one can be copied for them all.
CALL = """SELECT * FROM idemkey.insert('orders', {}, '{{"cart_id": "cart-1",
    "amount_cents": 4999, "currency": "USD", "note": "gift wrap"}}');"""

# Random keys leave a btree's pages about 70% full.
FILL = """
    ALTER TABLE idemkey.ledger DROP CONSTRAINT ledger_pkey;
    INSERT INTO idemkey.ledger
    SELECT created_at, expires_at, state, md5(n::text)::uuid::idemkey, scope,
        operation, role, fingerprint, result
    FROM idemkey.ledger, generate_series(1, {}) AS n;
    SET maintenance_work_mem = '1GB';
    ALTER TABLE idemkey.ledger ADD PRIMARY KEY (key, scope) WITH (fillfactor = 70);
    ALTER INDEX idemkey.ledger_pkey RESET (fillfactor);
    CREATE EXTENSION pg_prewarm;
    SELECT pg_prewarm('idemkey.ledger'), pg_prewarm('idemkey.ledger_pkey');
"""

RECORDS = {
    Way(
        f"{records:,} records",
        CALL.format(KEY),
        setup=CALL.format("'model'") + FILL.format(records),
    ): records
    for records in (1_000_000, 10_000_000)
}

WAYS = tuple(RECORDS)
FIRST_WRITES = Scenario("ledger-size, first writes", WAYS, WAYS[:1])
REPLAYS = replace(FIRST_WRITES, name="ledger-size, replays", retry_percent=100)

# The first change to each page of the index then logs the whole page.
CHECKPOINTED = replace(FIRST_WRITES, name="ledger-size, right after a checkpoint")


def compare_sizes(count: int, seconds: int) -> Iterator[str]:
    with ExitStack() as stack:
        databases = {
            way: stack.enter_context(template_for(way, FIRST_WRITES)) for way in WAYS
        }
        for database in databases.values():
            set_synchronous_commit(database, "off")
            execute(database, "VACUUM idemkey.ledger")

        for scenario in FIRST_WRITES, REPLAYS, CHECKPOINTED:

            def run(way: Way) -> Sample:
                if scenario is CHECKPOINTED:
                    execute("postgres", "CHECKPOINT")
                filled = replace(scenario, preloaded=RECORDS[way])
                return measure_in(databases[way], way, filled, seconds)

            yield summary(scenario, paired_rounds(scenario, count, run))
