"""What idemkey check finds by trying old code, and the statements of --queries."""

import pytest

from command import OBSERVED_RULES

SCHEMA = """
CREATE TABLE team (id serial PRIMARY KEY, code text UNIQUE, "Odd ""name" text);
CREATE TABLE member (
    id serial PRIMARY KEY, team int NOT NULL REFERENCES team, nick varchar(9), age int
);
CREATE VIEW card AS SELECT id, nick FROM member;
GRANT SELECT, INSERT (team, nick) ON member TO app;
GRANT USAGE ON SEQUENCE member_id_seq TO app;
GRANT SELECT ON card TO app;
"""
CONTRACT = "-- idemkey: phase contract\n-- idemkey: recovery the backup\n"


def trigger(event, body):
    return (
        "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql"
        f" AS 'BEGIN {body}; RETURN NULL; END';"
        f"CREATE TRIGGER hook AFTER {event} ON member FOR EACH ROW"
        " EXECUTE FUNCTION hook();"
    )


# More schema, a migration, and part of the message about it
BREAKS = {
    "a revoked sequence": (
        "",
        "REVOKE ALL ON SEQUENCE member_id_seq FROM app",
        "INSERT on public.member, as role app,",
    ),
    "a grant lost in a contract file": (
        "",
        CONTRACT + "DROP VIEW card; CREATE VIEW card AS SELECT id, nick FROM member",
        "as role app, worked before the deploy, and now fails: permission denied",
    ),
    "row security with no policy": (
        "",
        "ALTER TABLE member ENABLE ROW LEVEL SECURITY",
        "hides every row",
    ),
    "a trigger that the role may not run": (
        "",
        trigger("INSERT", "UPDATE team SET code = code"),
        "fails in function hook: permission denied for table team",
    ),
    "a trigger on delete": (
        "",
        trigger("DELETE", "PERFORM OLD.name"),
        "DELETE on public.member",
    ),
    "a column that is now required": (
        "",
        "ALTER TABLE team ADD size int NOT NULL DEFAULT 0;"
        "CREATE DOMAIN d AS int; ALTER TABLE team ADD rank int;"
        "UPDATE team SET rank = 1; ALTER TABLE team ALTER rank SET NOT NULL",
        'null value in column "rank"',
    ),
    "a function two calls away": (
        "CREATE FUNCTION ages() RETURNS bigint LANGUAGE sql"
        " AS 'SELECT sum(age) FROM member'; CREATE VIEW total AS SELECT ages();",
        CONTRACT + "ALTER TABLE member DROP age",
        "SELECT on public.total",
    ),
    "a label in a function": (
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE FUNCTION f() RETURNS mood"
        " LANGUAGE plpgsql AS $$BEGIN RETURN 'ok'::mood; END$$;",
        CONTRACT + "ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'",
        'invalid input value for enum mood: "ok"',
    ),
    "a result column": (
        "CREATE FUNCTION f(day date) RETURNS TABLE (a int, b int)"
        " LANGUAGE sql AS 'SELECT 1, 2';",
        "DROP FUNCTION f; CREATE FUNCTION f(day date) RETURNS TABLE (a int, c int)"
        " LANGUAGE sql AS 'SELECT 1, 2'",
        'column "b" does not exist',
    ),
}


@pytest.mark.parametrize("case", BREAKS)
def test_break(project, case):
    schema, migration, words = BREAKS[case]
    ((rule, _, message),) = project.observed(SCHEMA + schema, migration)
    assert rule == "breaks-old-code" and words in message


SAFE = {
    "a contract's own removals": (
        "CREATE FUNCTION f() RETURNS int LANGUAGE sql RETURN 1;",
        CONTRACT + 'ALTER TABLE team DROP "Odd ""name"; DROP FUNCTION f;'
        "DROP VIEW card; REVOKE INSERT (nick) ON member FROM app",
    ),
    "a rename behind a view": (
        "",
        "ALTER TABLE team RENAME TO club; CREATE VIEW team AS TABLE club",
    ),
    "a function that was already broken": (
        "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM gone FROM member; END';",
        "ALTER TABLE member ADD more int",
    ),
    "a variable whose type follows its column": (
        "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS"
        " 'DECLARE a member.age%TYPE; BEGIN UPDATE member SET age = a; END';",
        "ALTER TABLE member ALTER age TYPE interval USING NULL",
    ),
    "a view that gets its owner's default privileges": (
        "ALTER TABLE member OWNER TO boss; ALTER VIEW card OWNER TO boss;"
        "ALTER DEFAULT PRIVILEGES FOR ROLE boss GRANT SELECT ON TABLES TO app;",
        "DROP VIEW card; CREATE VIEW card AS SELECT id, nick FROM member",
    ),
    "a dump's materialized view": (
        "CREATE MATERIALIZED VIEW m AS SELECT id FROM team WITH NO DATA;"
        "CREATE UNIQUE INDEX ON m (id);",
        "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
    ),
    "a column that takes the name of a dropped one": (
        "",
        CONTRACT + "ALTER TABLE member DROP age; ALTER TABLE member RENAME team TO age",
    ),
    "a key that makes way for another": (
        "CREATE TABLE tag (id int PRIMARY KEY, name text NOT NULL UNIQUE);",
        CONTRACT + "ALTER TABLE tag DROP id, ADD PRIMARY KEY (name)",
    ),
    "rows that are deleted": ("", "DELETE FROM member; DELETE FROM team"),
    "a seed that looks up its parent": (
        "",
        "INSERT INTO member VALUES (0, (SELECT id FROM team WHERE code = 'x'))"
        " ON CONFLICT DO NOTHING",
    ),
    "an id far above the sequence": (
        "",
        "INSERT INTO team (id) VALUES (999999999) ON CONFLICT DO NOTHING",
    ),
    "copied ids with setval": (
        "",
        "CREATE TABLE club (id serial PRIMARY KEY);"
        "INSERT INTO club SELECT id FROM team;"
        "SELECT setval('club_id_seq', max(id)) FROM club",
    ),
}


@pytest.mark.parametrize("case", SAFE)
def test_safe(project, case):
    schema, migration = SAFE[case]
    assert project.observed(SCHEMA + schema, migration) == []


def test_rule_that_made_up_values_break_is_low(project):
    migration = "ALTER TABLE member ADD CONSTRAINT adult CHECK (age > 99) NOT VALID"
    ((rule, _, message),) = project.observed(SCHEMA, migration)
    assert rule == "fails-on-some-rows" and "for some values" in message


READER = (
    "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT max(age) FROM member';"
)


def test_break_is_put_on_the_statement_that_made_it(project):
    schema = SCHEMA + READER + "CREATE TABLE pet (age int);"
    migration = CONTRACT + "ALTER TABLE member DROP age;\nALTER TABLE pet DROP age"
    assert [line for _, line, _ in project.observed(schema, migration)] == [3]


def test_silencing_a_break_keeps_what_lint_finds(project):
    migration = "-- idemkey: ignore breaks-old-code\nALTER TABLE member DROP age"
    project.write({"schema.sql": SCHEMA + READER, "a.sql": migration})
    rows = project.check("--schema=schema.sql", "a.sql")
    assert [row["rule"] for row in rows if row["severity"] != "low"] == ["drop-column"]


def test_flyway_runs_its_callback_after_each_deploy(project):
    grant = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO app"
    project.write({"m/V1__a.sql": SCHEMA, "m/afterMigrate.sql": grant})
    project.commit()
    project.write(
        {"m/V2__a.sql": "DROP VIEW card; CREATE VIEW card AS SELECT * FROM member"}
    )
    assert not OBSERVED_RULES & {r["rule"] for r in project.check("--since=HEAD", "m")}


def test_deploy_is_judged_as_a_whole(project):
    project.write({"schema.sql": SCHEMA})
    project.commit()
    project.write(
        {
            "m/1_a.sql": "DROP VIEW card",
            "m/2_a.sql": "SELECT 1;\nCREATE VIEW card AS SELECT id, nick FROM member",
            "m/3_a.sql": "CREATE TABLE other ()",
        }
    )

    def observed():
        rows = project.check("--schema=schema.sql", "--since=HEAD", "m")
        return [(r["file"], r["line"]) for r in rows if r["rule"] in OBSERVED_RULES]

    assert observed() == [("m/2_a.sql", 2)]
    project.write({"m/4_a.sql": "GRANT SELECT ON card TO app"})
    assert observed() == []


def test_made_up_statements_stay_on_the_scratch_server(project, cluster):
    session = cluster.connect()
    session.execute("CREATE TABLE hit (n int)")
    where = f"host={cluster.home} port=5432 dbname=postgres user=postgres"
    options = f"host '{cluster.home}', port '5432', dbname 'postgres'"
    schema = f"""{SCHEMA}
        CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options});
        CREATE USER MAPPING FOR postgres SERVER far;
        CREATE FOREIGN TABLE hit (n int) SERVER far;
        CREATE VIEW far AS SELECT n FROM hit, member;
        CREATE FUNCTION tell() RETURNS text LANGUAGE sql AS $$ SELECT FROM member;
            SELECT dblink_exec('{where}', 'INSERT INTO hit VALUES (1)') $$;"""
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'fdw'"

    cluster.configure(log_connections="on")
    session.execute("SELECT pg_reload_conf()")
    assert project.observed(schema, "ALTER TABLE member ADD more int") == []
    assert session.value("SELECT count(*) FROM hit") == session.value(sessions) == 0
    assert "postgres_fdw" not in cluster.log.read_text()


QUERIES = {
    "a dropped column": (
        "SELECT id FROM member WHERE age > $1",
        "ALTER TABLE member DROP age",
        'now fails: column "age" does not exist',
    ),
    "a result's type": (
        "SELECT age FROM member WHERE $1 IS NULL",
        "ALTER TABLE member ALTER age TYPE bigint",
        'now returns "age" as bigint, not integer',
    ),
    "a column behind a star": (
        "SELECT * FROM member",
        "ALTER TABLE member DROP age",
        'no longer returns "age"',
    ),
    "a COPY": (
        "COPY member (nick, age) FROM STDIN (FORMAT csv);\n\\.\nSELECT",
        "ALTER TABLE member DROP age",
        'column "age" does not exist',
    ),
    "a query that has lost the types of its constants": (
        "PREPARE p AS SELECT age FROM member WHERE id = ANY (ARRAY[$1, $2])",
        "ALTER TABLE member DROP age",
        'column "age" does not exist',
    ),
    "the key of an upsert": (
        "INSERT INTO team (code) VALUES ($1) ON CONFLICT (code) DO NOTHING",
        "ALTER TABLE team DROP CONSTRAINT team_code_key",
        "no unique or exclusion constraint",
    ),
}


@pytest.mark.parametrize("case", QUERIES)
def test_query_is_reported_in_a_contract_file(project, case):
    query, migration, words = QUERIES[case]
    project.write({"q.sql": f"SELECT id FROM team;\n-- a comment\n{query};"})
    ((rule, line, message),) = project.observed(
        SCHEMA, f"{CONTRACT}SELECT 1;\n{migration}", "--queries=q.sql"
    )
    assert (rule, line) == ("breaks-old-code", 4)
    assert "The query at q.sql:3" in message and words in message


def test_queries_prove_a_drop_safe(project):
    project.write(
        {"m/q.sql": "TABLE team; DELETE FROM member WHERE id = $1; SELECT nope"}
    )
    migration = (
        CONTRACT + "ALTER TABLE member DROP age;"
        "ALTER TABLE team ADD more int, ALTER code TYPE varchar"
    )
    assert project.observed(SCHEMA, migration, "--queries=m/q.sql") == []
    assert "m/q.sql:1 was not checked" in project.warnings


def test_real_export_of_pg_stat_statements(project, start_cluster):
    cluster = start_cluster(shared_preload_libraries="pg_stat_statements")
    session = cluster.connect()
    session.execute("CREATE EXTENSION pg_stat_statements; CREATE ROLE app;" + SCHEMA)
    session.execute(
        "SELECT \"nick\", extract(year FROM now()), 'a,b'\nFROM member"
        " WHERE now() - interval '1 day' * age < now()"
    )
    export = cluster.run("psql", "--csv", "--command=TABLE pg_stat_statements")
    project.write({"export.csv": "\ufeff" + export.replace("\n", "\r\n") + "\r\n"})

    migration = CONTRACT + "ALTER TABLE member DROP age"
    ((_, _, message),) = project.observed(SCHEMA, migration, "--queries=export.csv")
    assert 'of export.csv now fails: column "age" does not exist' in message


@pytest.mark.parametrize(
    "text",
    [
        'calls;query\n1;"SELECT age, 1\nFROM member;"\n',
        'calls\tQuery\n\n\t\n1\tSELECT "age"\\nFROM member\n',
        ',query,calls\r\n0,"SELECT ""age"" FROM member",1\r\n,,\r\n\r\n1,SELECT 1',
        "\ufeffsep=;\rtotal time;query\r1,5;SELECT age, 1 FROM member\r",
        "\nquery\nSELECT age, 1 FROM member\n\n",
        "SELECT 1, query, 2 FROM (SELECT age AS query FROM member) AS m;",
    ],
    ids=["semicolons", "tabs", "unnamed", "excel", "one column", "sql"],
)
def test_export_as_people_save_it(project, text):
    project.write({"export.txt": text})
    migration = CONTRACT + "ALTER TABLE member DROP age"
    ((_, _, message),) = project.observed(SCHEMA, migration, "--queries=export.txt")
    assert 'now fails: column "age" does not exist' in message


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("q.csv", "calls;text\n1;SELECT 1\n", 'has a column "query"'),
        ("q.csv", 'query\n"SELECT 1\n', "row 1 has a quote that is never closed"),
        ("q.csv", "n,query\n1,SELECT 1, 2\n", "more fields than the header"),
        ("q.csv", "query\n<insufficient privilege>\n", "pg_read_all_stats"),
        ("q.sql", "-- nothing\n", "has no query"),
    ],
)
def test_bad_file_of_queries(project, name, text, cause):
    project.write({name: text, "a.sql": "SELECT 1"})
    done = project.run("check", f"--queries={name}", "a.sql")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
