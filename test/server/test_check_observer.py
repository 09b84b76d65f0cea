"""How what a trial sees adds to the linter's predictions, and overrules them."""

import pytest

SCHEMA = """
CREATE TABLE post (id int PRIMARY KEY, body text, n int NOT NULL, done bool NOT NULL);
CREATE FUNCTION widen(t regclass) RETURNS void LANGUAGE plpgsql
    AS $$BEGIN EXECUTE format('ALTER TABLE %s ALTER n TYPE bigint', t); END$$;
"""
MARKS = """
CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.done := true; RETURN NEW; END';
CREATE TRIGGER mark BEFORE UPDATE ON post FOR EACH ROW EXECUTE FUNCTION mark();
"""
TO_CENTS = "UPDATE post SET n = n * 100 WHERE NOT done;\n"


@pytest.fixture
def findings(project):
    """Gives the line, rule and severity of one hazard's findings in one file."""

    def run(command, hazard, migration, *flags, schema=""):
        project.write({"schema.sql": SCHEMA + schema, "m/1_a.sql": migration})
        rows = command("--schema=schema.sql", *flags, "m")
        run.messages = [row["message"] for row in rows if row["hazard"] == hazard]
        return [
            (row["line"], row["rule"], row["severity"])
            for row in rows
            if row["hazard"] == hazard
        ]

    return run


@pytest.fixture
def trials(project):
    """Gives the row of each trial of one migration."""

    def run(migration, schema=""):
        project.write({"schema.sql": SCHEMA + schema, "m/1_a.sql": migration})
        rows = project.outcomes("--schema=schema.sql", "m")
        return {row["trial"]: row for row in rows}

    return run


@pytest.mark.parametrize(
    "flags, severity", [([], "high"), (["--small-tables=post"], "low")]
)
def test_seen_rewrite_knows_small_tables(project, findings, flags, severity):
    migration = "SELECT 1;\nSELECT widen('post')"
    assert findings(project.check, "blocking", migration, *flags) == [
        (2, "table-rewrite", severity)
    ]


def test_predicted_rewrite_is_said_once(project, findings):
    migration = "ALTER TABLE post ALTER n TYPE bigint"
    assert len(findings(project.check, "blocking", migration)) == 1
    assert "was seen" not in findings.messages[0]


def test_table_of_an_earlier_file_blocks_nobody(project):
    project.write({"schema.sql": SCHEMA})
    project.commit()
    project.write(
        {"m/1_a.sql": "CREATE TABLE t (n int)", "m/2_a.sql": "SELECT widen('t')"}
    )
    assert project.check("--schema=schema.sql", "--since=HEAD", "m") == []


@pytest.mark.parametrize(
    "migration",
    [
        "-- idemkey: ignore table-rewrite\nSELECT widen('post')",
        "-- idemkey: ignore-file blocking\nSELECT widen('post')",
    ],
)
def test_ignore_of_what_only_a_run_shows_is_used(project, findings, migration):
    assert findings(project.check, "blocking", migration) == []
    for command in (project.check, project.rows):
        assert findings(command, "invalid", migration) == []


def test_each_loss_has_its_own_finding(project, findings):
    schema = MARKS + "CREATE UNIQUE INDEX ON post (body);"
    migration = (
        "-- idemkey: ignore drop-constraint\nDROP TABLE post;\n"
        "CREATE TABLE post (id int PRIMARY KEY, body text, n int, done boolean)"
    )
    assert findings(project.check, "integrity", migration, schema=schema) == [
        (2, "data-loss", "high"),
        (2, "silent-loss", "high"),
    ]


def test_second_run_overrules_a_prediction(project, findings):
    assert findings(project.rows, "rerun", TO_CENTS, schema=MARKS) == [
        (1, "repeated-update", "critical")
    ]
    assert findings(project.check, "rerun", TO_CENTS, schema=MARKS) == [
        (1, "repeated-update", "low")
    ]
    assert "the first run changed post.n and the second did not" in findings.messages[0]


def test_crash_keeps_a_prediction(project, findings):
    migration = f"-- idemkey: no-transaction\n{TO_CENTS}UPDATE post SET done = true"
    assert findings(project.check, "rerun", migration) == [
        (2, "repeated-update", "critical")
    ]


def test_another_column_does_not_overrule(project, findings):
    """Only n could compound, and the first run leaves it as it is."""
    migration = "UPDATE post SET n = n * 2, body = 'x'"
    schema = "ALTER TABLE post ADD CHECK (n = 0);"
    assert findings(project.check, "rerun", migration, schema=schema) == [
        (1, "repeated-update", "critical")
    ]


STAMPS = """
ALTER TABLE post ADD seen timestamptz;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.seen := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON post FOR EACH ROW EXECUTE FUNCTION stamp();
"""


@pytest.mark.parametrize(
    "migration, schema",
    [
        ("UPDATE post SET n = abs(n)", ""),
        ("UPDATE post SET n = abs(n)", STAMPS),
        ("UPDATE post SET n = 0", "ALTER TABLE post ADD CHECK (n = 0);"),
        ("UPDATE post SET body = 'x'; UPDATE post SET n = abs(n)", ""),
    ],
    ids=["equal values", "a trigger's stamp", "a constant", "a second statement"],
)
def test_first_run_that_changes_nothing_proves_nothing(trials, migration, schema):
    again = trials(migration, schema)["again"]
    assert again["verdict"] == "not-exercised" and "changes no value" in again["detail"]


def test_values_that_move_between_rows_are_a_change(trials):
    migration = "UPDATE post SET n = (SELECT min(n) + max(n) FROM post) - n"
    detail = trials(migration)["once"]["detail"]
    assert detail == "line 1: scans public.post (ROW EXCLUSIVE)"


def test_rehearse_prints_what_check_reports(project, findings, trials):
    migration = "ALTER TABLE post DROP body;\nALTER TABLE post ADD body text"
    assert findings(project.check, "integrity", migration) == [(1, "data-loss", "high")]
    once = trials(migration)["once"]
    assert once["verdict"] == "applies"
    assert f"line 1: {findings.messages[0].rstrip('.')}" in once["detail"].splitlines()


@pytest.mark.parametrize(
    "default, verdict", [("0", "fails"), ("1", "fails-on-some-rows")]
)
def test_failure_is_certain_if_our_values_have_no_part(trials, default, verdict):
    test = "m > 0" if verdict == "fails" else "m > n"
    migration = f"ALTER TABLE post ADD m int DEFAULT {default} CHECK ({test})"
    assert trials(migration)["rows"]["verdict"] == verdict


@pytest.mark.parametrize(
    "query",
    [
        "copy (select body from post where (n) > 0) to stdout with (format csv)",
        "/* job */ COPY public.post(body) TO STDOUT",
        "prepare p (int) as(select body from post where n = $1)",
    ],
)
def test_server_finds_the_query_in_a_statement(project, query):
    project.write({"q.sql": query})
    migration = "-- idemkey: phase contract\nALTER TABLE post DROP body"
    ((rule, _, message),) = project.observed(SCHEMA, migration, "--queries=q.sql")
    assert rule == "breaks-old-code" and 'column "body" does not exist' in message


@pytest.mark.parametrize(
    "migration, is_advised",
    [
        ("SELECT '{{1,2},{3,4}}'::int[] FORM post x", False),
        ("SELECT '{{a}}'::text[] FORM post x", False),
        ("SELECT 'é' FROM post LIMIT ${count}", True),
        ("DO $$BEGIN PERFORM FROM post_${year}; END$$", True),
    ],
)
def test_advice_on_a_placeholder(project, findings, migration, is_advised):
    findings(project.check, "invalid", migration)
    assert any("The server refuses this" in text for text in findings.messages)
    assert any("--var" in text for text in findings.messages) == is_advised


def test_statement_that_always_fails_is_not_called_idle(project):
    schema = SCHEMA + "ALTER TABLE post ADD CHECK (n >= 0);"
    project.write({"schema.sql": schema, "m/1_a.sql": "UPDATE post SET n = -1;"})
    rules = {row["rule"] for row in project.check("--schema=schema.sql", "m")}
    assert "fails-to-apply" in rules
    assert "not-exercised" not in rules


@pytest.mark.parametrize("sent", ["SELECT secure('post')", "CALL secure_post()"])
def test_setting_is_given_to_a_policy_of_dynamic_sql(project, sent):
    schema = """
    CREATE ROLE app;
    GRANT SELECT ON post TO app;
    CREATE FUNCTION secure(t regclass) RETURNS void LANGUAGE plpgsql AS $$BEGIN
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', t);
        EXECUTE format(
            'CREATE POLICY own ON %s USING (n <> -current_setting(%L)::int)',
            t, 'app.tenant');
    END$$;
    CREATE PROCEDURE secure_post() LANGUAGE sql AS $$SELECT secure('post')$$;
    """
    project.write({"schema.sql": SCHEMA + schema, "m/1_a.sql": sent})
    rules = {row["rule"] for row in project.check("--schema=schema.sql", "m")}
    assert not rules & {"fails-on-some-rows", "breaks-old-code"}
