"""How idemkey check joins what it predicts and what it observes into one list."""

import json

import pytest

from command import OBSERVED_RULES

SCHEMA = """
CREATE TABLE account (
    id serial PRIMARY KEY, balance int NOT NULL, in_cents boolean NOT NULL, note text
);
"""
LOOSE = "-- idemkey: no-transaction\n"

# The linter does not follow a value through WITH.
HIDDEN_INCREMENT = (
    "WITH n AS (SELECT id, balance + 5 AS b FROM account)"
    " UPDATE account SET balance = b FROM n WHERE n.id = account.id;\n"
)


@pytest.fixture
def check(project):
    """Gives the findings of one hazard in a deploy of these files."""

    def run(hazard, *texts, flags=()):
        project.write({"schema.sql": SCHEMA})
        project.commit()
        project.write({f"m/{n}_a.sql": text for n, text in enumerate(texts, 1)})
        rows = project.check("--schema=schema.sql", "--since=HEAD", *flags, "m")
        return [row for row in rows if row["hazard"] == hazard]

    return run


def places(rows):
    return [(row["rule"], row["severity"], row["line"]) for row in rows]


def test_observation_has_its_line_and_evidence(check):
    (row,) = check("rerun", "UPDATE account SET note = 'x';\n" + HIDDEN_INCREMENT)

    assert places([row]) == [("applies-twice", "high", 2)]
    assert row["message"] == (
        "A second run changed 7 rows of public.account, such as"
        ' {"id": 1, "balance": 7} to {"id": 1, "balance": 12}.'
    )


@pytest.mark.parametrize(
    "hazard, migration, rule, evidence",
    [
        (
            "rerun",
            "DO $$BEGIN\nUPDATE account SET balance = balance * 2; END$$",
            "repeated-update",
            "A second run changed",
        ),
        (
            "rerun",
            LOOSE + "CREATE INDEX CONCURRENTLY IF NOT EXISTS i ON account (note)",
            "invalid-index-kept",
            "index public.i is invalid",
        ),
        (
            "rerun",
            LOOSE + "ALTER TABLE account ADD a int;\nALTER TABLE account ADD b int",
            "partial-rerun",
            'column "a" of relation "account" already exists',
        ),
        (
            "compatibility",
            "ALTER TABLE account RENAME balance TO total",
            "rename-column",
            'column "balance" does not exist',
        ),
        (
            "compatibility",
            "ALTER TABLE account ADD owner int NOT NULL",
            "required-column",
            "contains null values",
        ),
        (
            "compatibility",
            "ALTER TABLE account ADD n int DEFAULT 0 NOT NULL;\n"
            "ALTER TABLE account ALTER n DROP DEFAULT",
            "required-column",
            'null value in column "n"',
        ),
        ("invalid", "SELECT 1 +\n\nFROM", "syntax-error", "The server refuses this"),
        (
            "invalid",
            "CREATE INDEX CONCURRENTLY i ON account (note)",
            "concurrently-in-transaction",
            "cannot run inside a transaction block",
        ),
    ],
    ids=[
        "update",
        "index",
        "crash",
        "rename",
        "required",
        "default",
        "syntax",
        "transaction",
    ],
)
def test_nothing_is_said_twice(check, hazard, migration, rule, evidence):
    (row,) = check(hazard, migration)
    assert row["rule"] == rule and evidence in row["message"]


def test_ignoring_one_update_leaves_another_of_its_table(check):
    ignored = "-- idemkey: ignore rerun\nUPDATE account SET note = note || 'x';\n"
    assert places(check("rerun", ignored + HIDDEN_INCREMENT)) == [
        ("applies-twice", "high", 3)
    ]


def test_crash_between_two_safe_steps(check):
    rows = check(
        "rerun",
        LOOSE + "WITH n AS (SELECT id, balance * 100 AS b FROM account"
        " WHERE NOT in_cents)"
        " UPDATE account SET balance = b FROM n WHERE n.id = account.id;\n"
        "UPDATE account SET in_cents = true;",
    )
    assert places(rows) == [("crash-unsafe", "high", 2)]
    assert "ends unlike a clean run" in rows[0]["message"]


def test_concurrent_index_is_not_blamed_for_a_crash_within_it(check):
    assert check("rerun", LOOSE + "CREATE INDEX CONCURRENTLY i ON account (note)") == []


def test_comments_apply(project):
    ignored = "-- idemkey: ignore applies-twice\n"
    project.write({"m/1_a.sql": ignored + HIDDEN_INCREMENT, "schema.sql": SCHEMA})
    for command in (project.check, project.rows):
        rules = {row["rule"] for row in command("--schema=schema.sql", "m")}
        assert not rules & {"applies-twice", "unused-ignore"}

    project.write({"m/1_a.sql": ignored + "SELECT 1"})
    assert places(project.check("m")) == [("unused-ignore", "low", 1)]


@pytest.mark.parametrize(
    "flag, expected",
    [
        ("--exclude=rerun", []),
        ("--severity=applies-twice=low", [("applies-twice", "low", 1)]),
    ],
)
def test_flags_apply(check, flag, expected):
    assert places(check("rerun", HIDDEN_INCREMENT, flags=[flag])) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE UNIQUE INDEX ON account (in_cents)",
        "ALTER TABLE account ALTER note TYPE int USING note::int",
        "ALTER TABLE account ADD CHECK (balance > 1000000)",
        "INSERT INTO account VALUES (1, 0, true)",
    ],
)
def test_made_up_values_are_no_failure(project, check, statement):
    rows = check("invalid", statement, "SELECT no_such_function()")
    assert [(row["file"], row["rule"], row["severity"]) for row in rows] == [
        ("m/1_a.sql", "fails-on-some-rows", "low"),
        ("m/2_a.sql", "fails-to-apply", "high"),
    ]


def test_other_rows_stay_when_some_fail(check):
    rows = check(
        "rerun",
        "CREATE UNIQUE INDEX IF NOT EXISTS i ON account (in_cents);\n"
        + HIDDEN_INCREMENT,
    )
    assert places(rows) == [("applies-twice", "high", 2)]


def test_failure_on_any_rows_is_high(check):
    assert places(check("invalid", "SELECT 1;\nSELECT 1 / 0")) == [
        ("fails-to-apply", "high", 2)
    ]


def test_table_of_the_same_deploy_is_empty(check):
    files = "CREATE TABLE fresh (n int)", "ALTER TABLE fresh ADD m int NOT NULL"
    assert check("invalid", *files) == []


def test_history_must_apply_to_a_new_database(project):
    child = "CREATE TABLE entry (account int REFERENCES account);"
    insert = "INSERT INTO entry (account) VALUES (42)"
    project.write({"n/1_a.sql": SCHEMA + child, "n/2_a.sql": insert})
    (row,) = [row for row in project.check("n") if row["hazard"] == "invalid"]
    assert row["rule"] == "fails-to-apply" and "in a new database" in row["message"]

    # A dump has no rows, but the database that it came from does.
    assert project.observed(SCHEMA + child, insert) == []


def test_down_file_that_fails(project):
    down = "SELECT 1;\n\nDROP TABLE acount"
    project.write({"m/1_a.up.sql": SCHEMA, "m/1_a.down.sql": down})
    (row,) = project.check("m")
    assert (row["file"], row["line"]) == ("m/1_a.down.sql", 3)
    assert row["rule"] == "fails-to-apply"
    assert 'table "acount" does not exist' in row["message"]
    assert "m/1_a.down.sql:3:1: " in project.run("rehearse", "--format=gcc", "m").stdout

    project.write({"m/1_a.up.sql": "-- idemkey: ignore-file fails-to-apply\n" + SCHEMA})
    assert project.check("m") == []


def test_seed_takes_the_place_of_made_up_rows(project):
    project.write({"seed.sql": "INSERT INTO account VALUES (77, 1000, true)"})
    ((rule, _, message),) = project.observed(
        SCHEMA, HIDDEN_INCREMENT, "--seed=seed.sql"
    )
    assert rule == "applies-twice"
    assert '1 row of public.account, such as {"id": 77, "balance": 1005}' in message


def test_roles_and_settings_are_changed_once(project):
    project.write(
        {
            "m/1_a.sql": SCHEMA + "CREATE ROLE app; GRANT SELECT ON account TO app;",
            "m/2_a.sql": "CREATE SCHEMA s; CREATE TABLE s.t (n int);"
            "ALTER DATABASE shop SET search_path = s, public",
            "m/3_a.sql": "UPDATE t SET n = 1 WHERE n IS NULL",
            "m/4_a.sql": "-- idemkey: phase contract\nDROP OWNED BY app; DROP ROLE app",
        }
    )
    assert not OBSERVED_RULES & {row["rule"] for row in project.check("m")}


def test_formats_and_refusals(project, cluster):
    project.write({"schema.sql": SCHEMA, "a.sql": HIDDEN_INCREMENT})
    done = project.run("check", "--schema=schema.sql", "--format=sarif", "a.sql")
    (run,) = json.loads(done.stdout)["runs"]
    assert "applies-twice" in [result["ruleId"] for result in run["results"]]

    done = project.run("check", f"--db=host={cluster.home}", "a.sql")
    assert done.returncode == 2 and "never takes a database" in done.stderr
    assert 'no option "--queries"' in project.error("--queries=a.sql", "a.sql")
