"""Where the linter runs, and how much it can take."""

import re
from pathlib import Path

import psycopg
import pytest
from psycopg.types.json import Jsonb

from memory import measures_memory

RULES = "SELECT array_agg(rule) FROM idemkey.lint(%s) WHERE severity <> 'low'"


def test_ordinary_role_lints_on_a_standby(cluster, start_cluster):
    primary = cluster.connect()
    primary.execute("CREATE ROLE visitor LOGIN; CREATE TABLE tag (name varchar(10))")
    standby = start_cluster(standby_of=cluster)
    standby.wait_for_replay_of(cluster)

    session = standby.connect(user="visitor", work_mem="64kB")
    assert session.value("SELECT pg_is_in_recovery()")
    assert session.value("SELECT count(*) FROM idemkey.lint_rules") > 0
    assert session.value(RULES, "ALTER TABLE tag ALTER name TYPE varchar(20)") is None
    assert "table-rewrite" in session.value(
        RULES, "ALTER TABLE tag ALTER name TYPE varchar(5)"
    )

    # So many findings spill to disk.
    lines = "SELECT array_agg(line) FROM idemkey.lint(repeat(%s, 5000))"
    assert session.value(lines, "oops;\n") == list(range(1, 5001))


def test_script_over_the_limit_is_named(cluster):
    session = cluster.connect()
    query = "SELECT count(*) FROM idemkey.lint(repeat(' ', %s), 'big.sql')"
    assert session.value(query, 64 << 20) == 0
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match='"big.sql".*64 MB'):
        session.execute(query, [(64 << 20) + 1])


def peak_megabytes(session):
    status = Path(f"/proc/{session.info.backend_pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) // 1024


@measures_memory
def test_many_tables_take_little_memory(cluster):
    session = cluster.connect()
    script = "".join(
        f"CREATE TABLE t{n} (id bigint PRIMARY KEY, name text, total numeric);"
        for n in range(50000)
    )
    assert session.value(RULES, script) is None
    assert peak_megabytes(session) < 140


@measures_memory
def test_variables_of_many_files_take_little_memory(cluster):
    session = cluster.connect()
    script = "\\set a 1\nSELECT :a, :b;"
    files = [{"name": f"{n}.sql", "script": script, "deploy": 1} for n in range(20000)]
    session.execute("SELECT FROM idemkey.lint_files(%s)", [Jsonb(files)])
    assert peak_megabytes(session) < 200


@measures_memory
def test_too_many_objects_are_refused(cluster):
    session = cluster.connect()
    script = """(SELECT
        string_agg('CREATE TABLE t' || n || ' (a serial UNIQUE);', '')
        FROM generate_series(1, %s) AS n)"""
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="700 MB"):
        session.execute(f"SELECT FROM idemkey.lint({script})", [1_300_000])
    assert peak_megabytes(session) < 1000
    assert session.value(RULES, "DROP TABLE account") is not None


def test_parts_of_a_wide_table_are_all_found(cluster):
    """The model finds a table's first few columns by a scan, and the rest by a map."""
    columns = [f"c{n}" for n in range(70)]
    made = ", ".join(f"{column} varchar(5)" for column in columns)
    changes = "".join(
        f"ALTER TABLE wide ALTER {column} TYPE varchar(9);"
        f"ALTER TABLE wide RENAME {column} TO x{column};"
        f"ALTER TABLE wide ALTER x{column} TYPE varchar(10);"
        f"ALTER TABLE wide ALTER x{column} TYPE varchar(7);"
        for column in columns
    )
    files = [{"script": f"CREATE TABLE wide ({made})"}, {"script": changes}]
    rewrites = (
        "SELECT count(*) FROM idemkey.lint_files(%s) WHERE rule = 'table-rewrite'"
    )
    assert cluster.connect().value(rewrites, Jsonb(files)) == len(columns)


@measures_memory
def test_many_findings_take_little_memory(cluster):
    session = cluster.connect()
    count = session.value(
        """SELECT count(*) FROM idemkey.lint(repeat(%s, 100000))
           WHERE rule = 'concurrently-in-transaction'""",
        f"VACUUM /* {'x' * 200} */ orders;\n",
    )
    assert count == 100000
    assert peak_megabytes(session) < 150
