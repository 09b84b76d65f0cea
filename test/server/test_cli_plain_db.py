"""--db on a database where the role cannot run the linter."""

import pytest

from blocking.generator import script
from blocking.server import COUNT, RESET, generated_cases, open_session
from command import CREATE, NARROW, WIDEN

INDEX = "CREATE INDEX by_name ON account (name);"

# One of each kind of object, under names that need quotes and a schema
SCHEMA = """
    CREATE SCHEMA "Shop";
    SET search_path = "Shop";
    CREATE TYPE state AS ENUM ('new', 'it''s');
    CREATE TYPE pair AS (a int, b int);
    CREATE DOMAIN cents AS int DEFAULT 0 NOT NULL CHECK (VALUE >= 0);
    CREATE FUNCTION steady() RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN 1; END';
    CREATE AGGREGATE total (int) (SFUNC = int4pl, STYPE = int);
    CREATE TABLE "Order" (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, number serial, state state,
        price cents, code varchar(9) COLLATE "C" UNIQUE, both_ pair, note text,
        twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE line (order_id int REFERENCES "Order" ON DELETE CASCADE, n int);
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.note := 1; RETURN NEW; END';
    CREATE TRIGGER touch BEFORE UPDATE ON "Order" FOR EACH ROW EXECUTE FUNCTION touch();
    CREATE POLICY own ON line USING (n > 0);
    CREATE RULE keep AS ON DELETE TO line DO INSTEAD NOTHING;
    CREATE VIEW outer_view AS SELECT 1 AS id;
    CREATE VIEW inner_view AS SELECT id FROM "Order";
    CREATE OR REPLACE VIEW outer_view AS SELECT id FROM inner_view;
    CREATE MATERIALIZED VIEW sums AS SELECT total(n) FROM line;
    RESET search_path;
    ALTER DATABASE postgres SET search_path = "Shop", public;
    GRANT USAGE ON SCHEMA "Shop" TO ci
"""

MIGRATIONS = [
    'ALTER TABLE "Order" ALTER code TYPE varchar(20) COLLATE "C"',
    'ALTER TABLE "Order" ADD c int DEFAULT steady(), ADD d cents',
    'ALTER TABLE "Order" DROP note',
    'ALTER TABLE "Order" DROP id CASCADE',
    'ALTER TABLE "Order" DROP CONSTRAINT "Order_code_key"',
    "ALTER TABLE line DROP n CASCADE",
    "ALTER TABLE line DROP CONSTRAINT line_order_id_fkey, "
    'ADD FOREIGN KEY (order_id) REFERENCES "Order" NOT VALID',
    "ALTER TYPE state ADD VALUE IF NOT EXISTS 'it''s'; SELECT 'it''s'::state",
    "DROP TYPE pair CASCADE",
    "DROP FUNCTION touch CASCADE",
    'ALTER TABLE "Order" ALTER number TYPE bigint',
    'ALTER TABLE "Order" ADD c bigint DEFAULT nextval(\'"Order_number_seq"\')',
    'ALTER SEQUENCE "Order_number_seq" RESTART',
    'ALTER SEQUENCE "Order_id_seq" RESTART',
    "REFRESH MATERIALIZED VIEW sums",
    "INSERT INTO \"Order\" (code) VALUES ('a') ON CONFLICT DO NOTHING",
    "UPDATE line SET n = 1",
]


def db(session, user="ci"):
    return f"--db=host={session.info.host} port=5432 dbname=postgres user={user}"


def add_role(session):
    session.execute(
        "CREATE ROLE ci LOGIN; ALTER ROLE ci SET default_transaction_read_only = on"
    )


@pytest.fixture
def plain(start_cluster):
    """A session of a database that lacks the extension."""
    session = start_cluster(autovacuum="off").connect()
    session.execute(NARROW + CREATE)
    add_role(session)
    return session


@pytest.fixture
def both(start_cluster):
    """A session of a database whose linter only the superuser may run."""
    session = open_session(start_cluster)
    session.execute("REVOKE EXECUTE ON FUNCTION idemkey.lint_files FROM PUBLIC")
    add_role(session)
    return session


def disagreement(project, session, migration):
    """Says how the role's findings differ from those of the linter in the database."""
    by_role, by_superuser = (
        [
            f"{row['line']} {row['rule']} {row['message']}"
            for row in project.rows(db(session, user), "-", stdin=migration)
        ]
        for user in ("ci", "postgres")
    )
    # The objects that a message lists may come in another order.
    same = list(map(sorted, by_role)) == list(map(sorted, by_superuser))
    return "" if same else "\n".join([migration, *by_role, "--", *by_superuser, "\n"])


def test_schema_is_read_by_a_role_with_no_grants(project, plain):
    assert "table-rewrite" in project.rules("-", stdin=WIDEN)
    done = project.lint(db(plain), "-", stdin=WIDEN)
    assert (done.returncode, done.stderr) == (0, "")


def test_sizes(project, plain):
    def finding(*flags):
        (row,) = project.rows(db(plain), "--exclude=locking", *flags, "-", stdin=INDEX)
        return row

    plain.execute("INSERT INTO account SELECT generate_series(1, 500)")
    assert finding("--small-rows=1000")["severity"] == "high"
    plain.execute("ANALYZE account")
    assert "table account (about 500 rows, 24 kB)" in finding()["message"]
    assert finding()["severity"] == finding("--small-rows=500")["severity"] == "high"
    assert finding("--small-rows=501")["severity"] == "low"


def test_a_locked_table_is_an_error_and_no_endless_wait(project, plain):
    plain.execute("CREATE VIEW names AS SELECT name FROM account")
    plain.execute("BEGIN; LOCK account")
    assert "a table was locked" in project.error(db(plain), "-", stdin=WIDEN)


def test_each_kind_of_object(project, both):
    both.execute(SCHEMA)
    wrong = "".join(disagreement(project, both, each) for each in MIGRATIONS)
    assert not wrong, wrong


def test_generated_without_the_extension(project, both):
    tried = 0
    wrong = ""
    for case in generated_cases(COUNT // 8):
        both.execute(RESET + "; GRANT USAGE ON SCHEMA public TO ci")
        try:
            both.execute(script(case.schema))
        except both.DatabaseError:
            continue
        tried += 1
        if fault := disagreement(project, both, script(case.migration)):
            wrong += script(case.schema) + fault
    assert not wrong, wrong
    assert tried > COUNT / 16
