"""The inputs and reports of idemkey rehearse, and what it must leave alone."""

import json
import os
import pty
import subprocess

import pytest

from cluster import PATIENCE_SECONDS
from command import IDEMKEY

CREATE = "CREATE TABLE t (id serial PRIMARY KEY, n int, note text);\n"
SEED = "INSERT INTO t (n) VALUES (1);\n"
INCREMENT = "UPDATE t SET n = n + 1;\n"
HISTORY = {"m/1_create.sql": CREATE + SEED, "m/2_add.sql": "\n" + INCREMENT}


def trial(rows, name):
    return {row["file"]: row["verdict"] for row in rows if row["trial"] == name}


def error(project, *arguments):
    done = project.run("rehearse", *arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def check(condition):
    return f"DO $$BEGIN ASSERT {condition}; END$$;"


def test_each_file_sees_one_clean_run_of_those_before(project):
    project.write(
        {
            "m/1_a.sql": CREATE,
            "m/2_b.sql": SEED + INCREMENT,
            "m/3_c.sql": check("(SELECT array_agg(n) = '{2}' FROM t)")
            + check("(SELECT last_value = 1 FROM t_id_seq)"),
        }
    )
    assert set(trial(project.outcomes("m"), "once").values()) == {"applies"}


def test_tables_past_the_limit_are_refused(project):
    project.write(
        {
            "m/1_a.sql": "CREATE TABLE t (n int, pad name) WITH (fillfactor = 10);\n"
            "INSERT INTO t SELECT 1, '' FROM generate_series(1, 80000);",
            "m/2_b.sql": "INSERT INTO t VALUES (2);",
        }
    )
    assert "tables to compare are larger than 64 MB" in error(project, "m")


def test_failure_ends_the_history(project):
    project.write({"m/1_a.sql": "SELECT 1;\nSELECT nowhere();", "m/2_b.sql": ""})
    done = project.run("rehearse", "--format=json", "m")
    (row,) = json.loads(done.stdout)

    assert (done.returncode, row["verdict"], row["line"]) == (1, "fails", 2)
    assert "nowhere" in row["detail"]
    assert "1 later file was not rehearsed" in done.stderr


@pytest.mark.parametrize(
    "migration, cause",
    [
        ("SELEC 1", 'syntax error at or near "SELEC"'),
        ("CREATE TABLE ${name} ()", 'syntax error at or near "$"'),
        ("\\i other.sql", "\\i needs psql"),
        ("-- idemkey: no-transaction\nBEGIN; CREATE TABLE t ();", "a transaction open"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "terminating connection"),
        ("DROP ROLE gone; SET ROLE gone", 'role "gone" does not exist'),
        ("GRANT pg_nothing TO postgres", 'role "pg_nothing" does not exist'),
    ],
)
def test_failure_names_its_cause(project, migration, cause):
    project.write({"a.sql": migration})
    (row,) = project.outcomes("a.sql")
    assert row["verdict"] == "fails" and cause in row["detail"]


def test_since_tries_only_what_is_new(project):
    project.write(HISTORY)
    project.commit()
    project.write({"m/3_more.sql": check("(SELECT n = 2 FROM t)")})

    assert trial(project.outcomes("--since=HEAD", "m"), "again") == {
        "m/3_more.sql": "no-op"
    }


def test_deployed_files_each_get_a_session_as_new(project):
    project.write(
        {
            "m/1_a.sql": "CREATE SCHEMA s; CREATE TEMP TABLE t ();",
            "m/2_a.sql": "CREATE TEMP TABLE t ();",
            "m/3_a.sql": "ALTER DATABASE postgres SET search_path = s;",
            "m/4_a.sql": "CREATE TABLE u ();",
            "m/5_a.sql": "ALTER TABLE s.u ADD n int;",
        }
    )
    rows = project.outcomes("--start-after=4", "m")
    assert trial(rows, "once") == {"m/5_a.sql": "applies"}


def test_seed_waits_for_its_tables(project):
    project.write(
        {
            "m/1_a.sql": CREATE,
            "m/2_b.sql": "CREATE TABLE u (id int REFERENCES t);",
            "m/3_c.sql": INCREMENT,
            "m/seed.sql": SEED + "INSERT INTO u VALUES (1);",
            ".idemkey.json": {"seed": "m/seed.sql"},
        }
    )
    again = trial(project.outcomes("m"), "again")
    assert list(again.values()) == ["aborts", "aborts", "double-applies"]


def test_seed_is_for_one_history_of_several(project):
    project.write(
        {
            "db/a/1.sql": "CREATE TABLE other ();",
            "db/b/1.sql": "CREATE ROLE app SUPERUSER;" + CREATE,
            "db/b/2.sql": INCREMENT,
            "db/seed.sql": "SET ROLE app;" + SEED,
        }
    )
    assert trial(project.outcomes("--seed=db/seed.sql", "db"), "again") == {
        "db/a/1.sql": "aborts",
        "db/b/1.sql": "aborts",
        "db/b/2.sql": "double-applies",
    }


def test_reserved_role_is_not_provided(project):
    project.write({"m/1.sql": CREATE + "ALTER TABLE t OWNER TO public;"})
    assert trial(project.outcomes("m"), "once") == {"m/1.sql": "fails"}


def test_down_file_of_a_plain_version(project):
    project.write({"m/v1_a.up.sql": CREATE, "m/v1_a.down.sql": "DROP TABLE t;"})
    assert trial(project.outcomes("m"), "down") == {"m/v1_a.up.sql": "restores"}


def test_what_cannot_be_loaded_is_an_error(project):
    project.write(HISTORY | {"bad.sql": SEED + "INSERT INTO gone VALUES (1);"})

    assert 'bad.sql:2: relation "gone" does' in error(project, "--seed=bad.sql", "m")
    assert 'bad.sql:1: relation "t" does' in error(project, "--schema=bad.sql", "m")
    assert "none.sql" in error(project, "--seed=none.sql", "m")
    assert "whole number of seconds" in error(project, "--timeout=soon", "m")
    assert 'no option "--fail-on"' in error(project, "--fail-on=low", "m")


def test_real_dump_with_its_rows_and_roles(project, cluster):
    cluster.connect().execute(
        CREATE
        + """INSERT INTO t (n, note) VALUES (1, E'é\\t${x} {{y}}\\n\\\\.');
        CREATE ROLE "Odd ""one"; CREATE ROLE reader;
        ALTER TABLE t OWNER TO "Odd ""one"; GRANT SELECT ON t TO reader;
        SELECT idemkey.insert('orders', 'k', '{"item": "tea"}');"""
    )
    project.write(
        {
            "dump.sql": "\ufeff" + cluster.run("pg_dump").replace("\n", "\r\n"),
            "a.sql": "GRANT CONNECT ON DATABASE shop TO auditor; SET ROLE migrator;"
            + check("E'é\\t${x} {{y}}\\n\\\\.' IN (SELECT note FROM t)")
            + "SELECT idemkey.execute('op', 'once', 'UPDATE t SET n = n + 1');",
        }
    )
    rows = project.outcomes("--schema=dump.sql", "a.sql")
    assert [row["verdict"] for row in rows] == ["applies", "no-op", "recovers"]


def test_variables_and_inline_data(project):
    project.write(
        {
            "a.sql": "\\set column n\nCREATE TABLE ${table} (:column int);\n"
            "\\copy t FROM stdin CSV HEADER\nn\n5\n\\.\n"
            "COPY t TO STDOUT;" + check("(SELECT n = 5 FROM t)")
        }
    )
    assert trial(project.outcomes("--var=table=t", "a.sql"), "once") == {
        "a.sql": "applies"
    }


def test_never_reaches_a_real_database(project, cluster):
    conninfo = f"host={cluster.home} user=postgres"
    project.environment |= cluster.environment
    project.write({"a.sql": "\\connect postgres\n" + CREATE})
    assert "never takes a database" in error(project, f"--db={conninfo}", "a.sql")

    project.write({".idemkey.json": {"db": conninfo}})
    assert trial(project.outcomes("a.sql"), "once") == {"a.sql": "applies"}
    assert cluster.connect().value("SELECT to_regclass('t')") is None


def test_hang_meets_the_time_limit(project):
    project.write(
        {
            "a.sql": "SET statement_timeout = 0;\nDO $$BEGIN LOOP BEGIN"
            " PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END;"
            " END LOOP; END$$"
        }
    )
    (row,) = project.outcomes("--timeout=1", "a.sql")
    assert (row["verdict"], row["line"]) == ("fails", 2)
    assert "time limit of 1 s" in row["detail"]


def test_cache_is_clean_whatever_was_done(project):
    project.write(
        {
            "vandal.sql": """-- idemkey: no-transaction
                CREATE ROLE vandal; CREATE DATABASE extra; CREATE TABLE t ();
                ALTER SYSTEM SET shared_preload_libraries = 'nowhere';
                ALTER ROLE postgres SET default_transaction_read_only = on;""",
            "witness.sql": check("to_regrole('vandal') IS NULL")
            + check("NOT EXISTS (SELECT FROM pg_database WHERE datname = 'extra')")
            + CREATE,
        }
    )
    assert trial(project.outcomes("vandal.sql"), "once") == {"vandal.sql": "applies"}
    assert trial(project.outcomes("witness.sql"), "once") == {"witness.sql": "applies"}
    assert project.rules("witness.sql") == []


def test_text_report(project):
    project.write(HISTORY)
    done = project.run("rehearse", "m")

    assert done.returncode == 1 and "warning" not in done.stderr
    assert done.stdout.splitlines() == [
        "m/1_create.sql",
        "  once   applies",
        "  again  aborts",
        '           line 1: relation "t" already exists',
        "  crash  recovers",
        "",
        "m/2_add.sql",
        "  once   applies",
        "           line 2: scans public.t (ROW EXCLUSIVE)",
        "  again  double-applies",
        "           public.t: 5 rows added, 5 removed",
        '             - {"n": 2, "id": 1, "note": null}',
        '             + {"n": 3, "id": 1, "note": null}',
        "  crash  recovers",
        "",
        "2 files rehearsed: 1 double-applies.",
    ]
    assert project.run("rehearse", "m/1_create.sql").returncode == 0


def test_other_reports(project):
    project.write(HISTORY)
    gcc, github, sarif, markdown = (
        project.run("rehearse", f"--format={name}", "m").stdout
        for name in ("gcc", "github", "sarif", "markdown")
    )
    (run,) = json.loads(sarif)["runs"]
    (result,) = run["results"]

    assert gcc.startswith("m/2_add.sql:2:1: error: again: public.t: 5 rows added")
    assert github.startswith("::error file=m/2_add.sql,line=2,col=1,title=double-app")
    assert len(gcc.splitlines()) == len(github.splitlines()) == 1
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "double-applies"
    assert "**Verdict: not safe to deploy.**" in markdown
    assert "## double-applies: `m/2_add.sql`" in markdown
    assert "- `m/1_create.sql`: once applies, again aborts, crash recovers" in markdown


def test_progress_is_shown_on_a_terminal(project):
    project.write({"a.sql": CREATE})
    ours, theirs = pty.openpty()
    subprocess.run(
        [IDEMKEY, "rehearse", "a.sql"],
        cwd=project.root,
        env=project.environment | {"TERM": "xterm"},
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        timeout=PATIENCE_SECONDS,
        check=True,
    )
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)

    assert "[1/1] again a.sql" in shown
    assert shown.endswith("\r\033[K")
