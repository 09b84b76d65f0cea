"""What idemkey rehearse finds by running migrations."""

import pytest

SCHEMA = """
CREATE TABLE account (
    id serial PRIMARY KEY,
    balance int NOT NULL,
    in_cents boolean NOT NULL DEFAULT false,
    token text,
    seen timestamptz(0)
);
CREATE TABLE entry (id serial PRIMARY KEY, account int REFERENCES account, note text);
CREATE TABLE unused (n int);
"""
SEED = "INSERT INTO account (balance) VALUES (10), (20);"
LOOSE = "-- idemkey: no-transaction\n"

BUMP = """
CREATE OR REPLACE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN UPDATE account SET balance = balance + 1; RETURN NULL; END';
"""


@pytest.fixture
def rehearse(project):
    """Gives the row of each trial of one migration."""

    def run(migration, name="m/1_a.sql", others={}):
        project.write(
            {"schema.sql": SCHEMA, "seed.sql": SEED, name: migration} | others
        )
        rows = project.outcomes("--schema=schema.sql", "--seed=seed.sql", "m")
        return {row["trial"]: row for row in rows}

    return run


def verdicts(trials):
    return " ".join(row["verdict"] for row in trials.values())


SECOND_RUNS = {
    "an increment in a function": (
        "CREATE OR REPLACE FUNCTION pay(who int) RETURNS void LANGUAGE sql"
        " AS 'UPDATE account SET balance = balance + 5 WHERE id = who'; SELECT pay(1)",
        "double-applies",
    ),
    "an increment in a trigger": (
        BUMP + "CREATE OR REPLACE TRIGGER bump AFTER UPDATE OF token ON account"
        " EXECUTE FUNCTION bump(); UPDATE account SET token = 'x'",
        "double-applies",
    ),
    "an increment beside a stamp": (
        "UPDATE account SET balance = balance + 1, seen = now()",
        "double-applies",
    ),
    "a date that moves on": (
        "UPDATE account SET seen = coalesce(seen, now()) + '1 day'",
        "double-applies",
    ),
    "an insert": ("INSERT INTO entry (account) VALUES (1)", "double-applies"),
    "a conversion": (
        "ALTER TABLE account ALTER balance TYPE bigint USING balance * 100",
        "double-applies",
    ),
    "an unnamed index": ("CREATE INDEX ON account (token)", "double-applies"),
    "a loop that commits and then fails": (
        LOOSE + "DO $$BEGIN UPDATE account SET balance = balance + 1; COMMIT;"
        " CREATE TABLE t (); END$$",
        "double-applies",
    ),
    "equal values": ("UPDATE account SET balance = 7", "no-op"),
    "a stamp": ("UPDATE account SET seen = now()", "no-op"),
    "random values": ("UPDATE account SET token = gen_random_uuid()", "no-op"),
    "rows made anew": (
        "DELETE FROM entry; INSERT INTO entry (account) SELECT id FROM account",
        "no-op",
    ),
    "a write in WITH": (
        "WITH w AS (UPDATE account SET token = '' RETURNING 1) SELECT count(*) FROM w",
        "no-op",
    ),
    "a key's action on an empty table": ("DELETE FROM account WHERE id = 1", "no-op"),
    "a shielded increment": (
        "UPDATE account SET balance = balance + 1; ALTER TABLE account ADD x int",
        "aborts",
    ),
    "an empty table": ("UPDATE unused SET n = n + 1", "not-exercised"),
    "an empty loop": (
        "DO $$DECLARE r record; BEGIN FOR r IN TABLE unused LOOP"
        " UPDATE account SET balance = balance + 1; END LOOP; END$$",
        "not-exercised",
    ),
    "half of a block": (
        "DO $$BEGIN UPDATE account SET token = ''; UPDATE unused SET n = n + 1; END$$",
        "not-exercised",
    ),
    "a function of no rows": ("SELECT pg_sleep(n) FROM unused", "not-exercised"),
    "an empty conversion": (
        "ALTER TABLE unused ALTER n TYPE bigint USING n * 100",
        "not-exercised",
    ),
}


@pytest.mark.parametrize("case", SECOND_RUNS)
def test_second_run(rehearse, case):
    migration, verdict = SECOND_RUNS[case]
    assert rehearse(migration)["again"]["verdict"] == verdict


def test_double_apply_names_its_line_tables_and_rows(rehearse):
    again = rehearse(
        "SELECT 1;\nUPDATE account SET balance = balance * 2, seen = now()"
    )["again"]
    heading, removed, added = again["detail"].splitlines()

    assert again["line"] == 2
    assert heading == "public.account: 2 rows added, 2 removed"
    assert '"balance": 20' in removed and '"balance": 40' in added


TO_CENTS = "UPDATE account SET balance = balance * 100{} WHERE NOT in_cents;\n"
MARK = "UPDATE account SET in_cents = true;\n"

CRASHES = {
    "two steps": (LOOSE + TO_CENTS.format("") + MARK, "applies no-op diverges"),
    "two steps in a transaction": (
        TO_CENTS.format("") + MARK,
        "applies no-op recovers",
    ),
    "two steps with a commit": (
        TO_CENTS.format("") + "COMMIT; BEGIN;" + MARK,
        "applies no-op diverges",
    ),
    "two steps in a block": (
        f"{LOOSE} DO $$BEGIN {TO_CENTS.format('')} COMMIT; {MARK} END$$",
        "applies no-op diverges",
    ),
    "a step that marks its own rows": (
        LOOSE + TO_CENTS.format(", in_cents = true, seen = now()") + MARK,
        "applies no-op recovers",
    ),
    "a step that is then skipped": (
        LOOSE + "DO $$BEGIN IF NOT EXISTS (TABLE entry) THEN INSERT INTO entry DEFAULT"
        " VALUES; COMMIT; UPDATE account SET seen = now(); END IF; END$$",
        "applies no-op diverges",
    ),
    "a sequence value that the crash uses up": (
        LOOSE
        + MARK
        + "INSERT INTO entry (note) SELECT 'x' WHERE NOT EXISTS (TABLE entry)",
        "applies no-op recovers",
    ),
    "a role": (
        LOOSE + MARK + "CREATE ROLE reader",
        "applies aborts recovers",
    ),
    "a step that cannot be repeated": (
        LOOSE + "ALTER TABLE account ADD x int;" + MARK,
        "applies aborts stuck",
    ),
    "a concurrent index": (
        LOOSE + "CREATE INDEX CONCURRENTLY i ON account (token)",
        "applies aborts stuck",
    ),
    "one that is dropped first": (
        LOOSE + "DROP INDEX CONCURRENTLY IF EXISTS i;"
        "CREATE INDEX CONCURRENTLY i ON account (token)",
        "applies no-op recovers",
    ),
    "changesets, which are recorded one by one": (
        "--liquibase formatted sql\n--changeset a:1\nCREATE TABLE a ();\n"
        "--changeset a:2\nCREATE TABLE b ();\n",
        "applies aborts recovers",
    ),
    "steps with no rows": (
        LOOSE + MARK + "UPDATE unused SET n = n + 1;" + MARK,
        "applies not-exercised not-exercised",
    ),
}


@pytest.mark.parametrize("case", CRASHES)
def test_crash(rehearse, case):
    migration, expected = CRASHES[case]
    assert verdicts(rehearse(migration)) == expected


@pytest.mark.parametrize(
    "kind, verdict", [("UNIQUE", "diverges"), ("", "invalid-index-kept")]
)
def test_invalid_index_is_kept(rehearse, kind, verdict):
    trials = rehearse(
        LOOSE + f"CREATE {kind} INDEX CONCURRENTLY IF NOT EXISTS i ON entry (id)"
    )

    assert verdicts(trials) == f"applies no-op {verdict}"
    assert trials["crash"]["line"] == 2
    assert trials["crash"]["detail"].endswith("index public.i is invalid")


def test_long_loop_is_crashed_at_its_ends(rehearse):
    trials = rehearse(
        f"{LOOSE} DO $$BEGIN FOR i IN 1..500 LOOP {MARK} COMMIT; END LOOP; END$$"
    )
    assert trials["crash"]["detail"] == "6 crashes tried"


@pytest.mark.parametrize("marker", ["-- one transaction\n", LOOSE])
def test_locks_rewrites_and_scans(rehearse, marker):
    trials = rehearse(
        marker + "UPDATE account SET token = 'x' WHERE id = 1;\n"
        "UPDATE account SET token = 'y';\n"
        "ALTER TABLE entry ADD x int;\n"
        "CREATE TABLE fresh (id int); ALTER TABLE fresh ALTER id TYPE bigint;\n"
        "ALTER TABLE fresh ADD FOREIGN KEY (id) REFERENCES account;\n"
        "ALTER TABLE account ALTER token SET NOT NULL;\n"
        "ALTER TABLE account ALTER balance TYPE bigint;\n"
        "TRUNCATE unused;\n"
    )
    assert trials["once"]["detail"].splitlines() == [
        "line 2: locks public.account (ROW EXCLUSIVE)",
        "line 3: scans public.account (ROW EXCLUSIVE)",
        "line 4: locks public.entry (ACCESS EXCLUSIVE)",
        "line 6: locks public.account (SHARE ROW EXCLUSIVE)",
        "line 7: scans public.account (ACCESS EXCLUSIVE)",
        "line 8: rewrites public.account (ACCESS EXCLUSIVE)",
        "line 9: empties public.unused (ACCESS EXCLUSIVE)",
    ]


DOWNS = {
    "a column put back elsewhere": (
        "ALTER TABLE account DROP token",
        "ALTER TABLE account ADD token text",
        "restores",
        "",
    ),
    "a role and a grant": (
        "CREATE ROLE r; GRANT SELECT ON account TO r",
        "REVOKE ALL ON account FROM r; DROP ROLE r",
        "restores",
        "",
    ),
    "a lost constraint": (
        "ALTER TABLE account DROP in_cents",
        "ALTER TABLE account ADD in_cents boolean",
        "differs",
        "table column public.account.in_cents differs\n"
        "  - boolean NOT NULL DEFAULT false\n  + boolean",
    ),
    "a type left behind": (
        "CREATE TYPE mood AS ENUM ('a'); CREATE TABLE t (m mood)",
        "DROP TABLE t",
        "differs",
        "type public.mood is extra",
    ),
    "an error": (
        "CREATE TABLE t ()",
        "\nDROP TABLE u",
        "fails",
        'm/1_a.down.sql, line 2: table "u" does not exist',
    ),
}


@pytest.mark.parametrize("case", DOWNS)
def test_down_file(rehearse, case):
    up, down, *expected = DOWNS[case]
    row = rehearse(up, "m/1_a.up.sql", {"m/1_a.down.sql": down})["down"]
    assert [row["verdict"], row["detail"]] == expected


def test_down_file_that_leaves_a_replica_identity(rehearse):
    up = "ALTER TABLE account REPLICA IDENTITY NOTHING"
    row = rehearse(up, "m/1_a.up.sql", {"m/1_a.down.sql": "SELECT"})["down"]
    assert row["verdict"] == "differs" and "REPLICA IDENTITY n" in row["detail"]


@pytest.mark.parametrize(
    "migration",
    [
        "-- +goose Up\nCREATE TABLE t ();\n-- +goose Down\nDROP TABLE t;",
        "-- migrate:up transaction:false\n"
        "CREATE INDEX CONCURRENTLY i ON entry (note);\n"
        "-- migrate:down transaction:false\nDROP INDEX CONCURRENTLY i;",
        "--liquibase formatted sql\n--changeset a:1\nCREATE TABLE a (id int UNIQUE);\n"
        "--rollback DROP TABLE\n--rollback a;\n--changeset a:2\n"
        "CREATE TABLE b (id int REFERENCES a (id));\n"
        "/* liquibase rollback\nDROP TABLE b;\n*/\n",
    ],
    ids=["goose", "dbmate", "Liquibase"],
)
def test_down_section(rehearse, migration):
    assert rehearse(migration)["down"]["verdict"] == "restores"
