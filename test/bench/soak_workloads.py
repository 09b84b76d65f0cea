"""What the soak runs, for the extension and for a ledger in PL/pgSQL.

In all of this SQL, {key} is an expression that makes a key of the number :n.
"""

from dataclasses import dataclass

from workloads import REQUEST

KEY_ORDERS = {
    "random": "md5(:n::text)::uuid::text",
    "ordered": "(lpad(to_hex(:n::bigint), 16, '0') || left(md5(:n::text), 16))"
    "::uuid::text",
}

# The clients' numbers come after those of the records that were loaded.
NEW = r"""
    \set written :written + 1
    \set n 1000000000 + :written * :clients + :client_id
"""
RECENT = r"""
    \set n 1000000000 + greatest(1, :written - random(0, 50000)) * :clients + :client_id
"""

# Record n of those that are loaded is this far through its life when the run begins.
END = "to_timestamp({begins}) + interval '40 min' * n / {records}"
NUMBERS = "generate_series(1, {records}) AS n"
INDEX = """
    SET maintenance_work_mem = '1GB';
    ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s) WITH (fillfactor = 70);
    ALTER INDEX %s RESET (fillfactor)
"""
MODEL = REQUEST.replace(":n", "10000000").replace("{", "{{").replace("}", "}}")


@dataclass(frozen=True)
class Ledger:
    table: str
    load: list[str]
    write: str
    enqueue: str  # after the write, in its transaction
    work: str  # takes what was enqueued, and settles it
    job: str = ""  # run once a minute

    @property
    def scripts(self) -> list[tuple[str, int]]:
        """pgbench's scripts, each with its share of the calls"""
        owing = f"{NEW}BEGIN;\n{self.write}\n{self.enqueue}\nCOMMIT;\n{self.work}"
        return [(NEW + self.write, 85), (RECENT + self.write, 10), (owing, 5)]


IDEMKEY = Ledger(
    "idemkey.ledger",
    [
        f"""
        SELECT idemkey.set_policy('*', '10 min', '30 min');
        SELECT idemkey.insert('orders', 'model', {MODEL});
        ALTER TABLE idemkey.ledger DROP CONSTRAINT ledger_pkey;
        INSERT INTO idemkey.ledger
        SELECT {END} - interval '40 min',
            {END} - CASE WHEN is_old THEN '0' ELSE interval '30 min' END,
            CASE WHEN is_old THEN 't' ELSE state END, ({{key}})::idemkey, scope,
            operation, role,
            CASE WHEN is_old THEN substr(fingerprint, 1, 17) ELSE fingerprint END,
            CASE WHEN is_old THEN '' ELSE result END, shared_with, in_shared_role
        FROM idemkey.ledger, {NUMBERS},
            LATERAL (SELECT n < 0.75 * {{records}}) AS o (is_old);
        """
        + INDEX % ("idemkey.ledger", "ledger_pkey", "key, scope", "idemkey.ledger_pkey")
    ],
    f"SELECT * FROM idemkey.insert('orders', {{key}}, {REQUEST});",
    """
    SELECT idemkey.enqueue('charge', idemkey.derive({key}, 'charge'),
        '{"cents": 4999}');
    """,
    r"""
    \set attempt 0
    SELECT key::text AS taken, attempt FROM idemkey.take('charge') \aset
    \if :attempt
        SELECT idemkey.succeed(:taken::text, :attempt, '{"charge": "ch_1"}');
    \endif
    """,
)

PLPGSQL = Ledger(
    "peer_ledger",
    [
        f"""
        CREATE TABLE peer_outbox (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            request jsonb, due_at timestamptz NOT NULL DEFAULT now());
        CREATE INDEX ON peer_outbox (due_at);
        ALTER TABLE peer_ledger ALTER expires_at SET DEFAULT now() + interval '40 min';
        SELECT create_order('model', {MODEL});
        ALTER TABLE peer_ledger DROP CONSTRAINT peer_ledger_pkey;
        DROP INDEX peer_ledger_expires_at_idx;
        INSERT INTO peer_ledger
        SELECT scope, {{key}}, fingerprint, result, {END} FROM peer_ledger, {NUMBERS};
        """
        + INDEX % ("peer_ledger", "peer_ledger_pkey", "scope, key", "peer_ledger_pkey"),
        "SET maintenance_work_mem = '1GB'; CREATE INDEX ON peer_ledger (expires_at)",
    ],
    f"SELECT create_order({{key}}, {REQUEST});",
    "INSERT INTO peer_outbox (request) VALUES ('{\"cents\": 4999}');",
    # A lease must be on disk before its effect begins, so idemkey.take() commits
    # synchronously when it grants one.  This statement does the same.
    r"""
    \set taken 0
    UPDATE peer_outbox SET due_at = now() + interval '1 min' WHERE id = (
        SELECT id FROM peer_outbox WHERE due_at <= now()
        ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id AS taken, set_config('synchronous_commit', 'on', true) \aset
    \if :taken
        DELETE FROM peer_outbox WHERE id = :taken;
    \endif
    """,
    job="DELETE FROM peer_ledger WHERE expires_at < now()",
)

LEDGERS = {"idemkey": IDEMKEY, "plpgsql": PLPGSQL}
