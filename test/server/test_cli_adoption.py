"""Making the linter a gate: what it passes over, and what it must not."""

import pytest

from command import CREATE, DROP, NARROW, RENAME, WIDEN

INDEX = "CREATE INDEX by_name ON account (name);\n"


@pytest.mark.parametrize("version", [9, "9", "009", "V9", "V9__b.sql"])
def test_start_after(project, version):
    project.write({"V1__a.sql": NARROW + CREATE, "V9__b.sql": RENAME})
    project.write({"V10__c.sql": WIDEN + DROP})
    assert project.rules(".") == ["rename-column", "drop-column"]
    assert project.rules(f"--start-after={version}", ".") == ["drop-column"]
    project.write({".idemkey.json": {"start_after": version}})
    assert project.rules(".") == ["drop-column"]


def test_start_after_with_since(project):
    project.write({"1.sql": CREATE})
    project.commit()
    project.write({"2.sql": RENAME, "3.sql": DROP})
    assert project.rules("--since=HEAD", "--start-after=2", ".") == ["drop-column"]
    assert "must be a version" in project.error("--start-after=latest", ".")


def test_start_after_hides_no_late_file(project):
    project.write({"1_a.up.sql": CREATE, "3_c.up.sql": RENAME})
    project.commit()
    project.write({"2_b.up.sql": DROP})
    found = project.rules("--since=HEAD", "--start-after=3", ".")
    assert found == ["drop-column", "out-of-order"]
    assert "past the last version" in project.lint("--start-after=30", ".").stderr


def test_severity_of_a_rule(project):
    def severities(*flags):
        rows = project.rows("--exclude=locking", *flags, "2.sql")
        return [row["severity"] for row in rows]

    project.write({"1.sql": CREATE, "2.sql": RENAME + DROP})
    assert project.lint("--severity=compatibility=low", ".").returncode == 0
    project.write(
        {
            ".idemkey.json": {
                "severity": {"drop-column": "critical", "compatibility": "low"}
            }
        }
    )
    assert severities() == ["low", "critical"]
    assert severities("--severity=rename-column=medium") == ["medium", "critical"]
    assert "unrecognized rule" in project.error("--severity=drop=low", ".")
    assert 'not "mild"' in project.error("--severity=drop-column=mild", ".")


def test_small_tables_lower_only_findings_about_locks(project):
    project.write({"1.sql": CREATE, "2.sql": INDEX + DROP})
    assert project.rules("--small-tables=tag", ".") == ["blocking-index", "drop-column"]
    assert project.rules("--small-tables=tag,public.account", ".") == ["drop-column"]
    project.write({".idemkey.json": {"small_tables": ["account"]}})
    assert project.rules(".") == ["drop-column"]


def test_small_table_does_not_excuse_work_on_a_large_one(project):
    project.write({"1.sql": CREATE + NARROW})
    project.write({"2.sql": INDEX + "SELECT count(*) FROM tag;"})
    assert project.rules("--small-tables=account", ".") == ["work-under-lock"]


@pytest.mark.parametrize("name", ["001_init.sql", "B5__all.sql"])
def test_first_file_has_no_old_code(project, name):
    tidy = "DROP TABLE IF EXISTS account CASCADE;\nDROP VIEW IF EXISTS names;\n"
    project.write({name: tidy + CREATE + RENAME + DROP})
    assert project.rules(".") == []


def test_one_lock_is_one_finding(project):
    reads = "SELECT count(*) FROM account;\n" * 33
    project.write(
        {"1.sql": CREATE, "2.sql": "ALTER TABLE account ADD c int;\n" + reads}
    )
    (row,) = project.rows("--exclude=locking", ".")
    assert row["message"].endswith("lines 3, 4, 5, 6, 7, 8, 9, 10 and 24 more.")


@pytest.mark.parametrize(
    "dump",
    [
        "",
        "\ufeff\r\n",
        "--\n-- PostgreSQL database dump\n--\n\n\\restrict key\n",
        "pg_dump: error: connection failed\n",
    ],
)
def test_failed_dump(project, dump):
    project.write({"schema.sql": dump, "db/1.sql": WIDEN})
    assert "the schema is" in project.error("--schema=schema.sql", "db")
    assert "the schema is" in project.error("--schema=-", "db", stdin=dump)
    assert project.run("rehearse", "--schema=schema.sql", "db").returncode == 2


def test_dump_that_is_cut_short(project):
    project.write({"schema.sql": "-- PostgreSQL database dump\n" + NARROW})
    done = project.lint("--schema=schema.sql", "-", stdin=WIDEN)
    assert "may be cut short" in done.stderr


def test_dump_that_does_not_parse(project):
    project.write({"schema.sql": NARROW + "CREATE TABLE t (a int"})
    done = project.lint("--schema=schema.sql", "-", stdin=WIDEN)
    assert done.returncode == 0 and "in 1 file" in done.stdout
    assert "schema.sql:2: part of the schema could not be read" in done.stderr


def test_syntax_error_names_the_version(project):
    (row,) = project.rows("-", stdin="SELEC;")
    assert row["message"].split()[-2] == "PostgreSQL"
    assert 14 <= int(row["message"].split()[-1].rstrip(".")) <= 18


@pytest.mark.parametrize("saved", [{}, {"db/2.sql": DROP}])
@pytest.mark.parametrize("dash", [[], ["-"]])
def test_buffer_keeps_its_history(project, saved, dash):
    project.write({"db/1.sql": NARROW + CREATE, "db/3.sql": DROP} | saved)
    project.write({"db/.idemkey.json": {"exclude": ["blocking-index"]}})
    found = project.findings(
        "--stdin-filepath=db/2.sql", *dash, stdin=WIDEN + INDEX + RENAME
    )
    assert found == [("db/2.sql", "rename-column")]


def test_buffer_with_since(project):
    def rules(path, text):
        return project.rules("--since=HEAD", f"--stdin-filepath={path}", stdin=text)

    project.write({"db/1.sql": CREATE})
    project.commit()
    assert rules("db/1.sql", CREATE) == []
    assert rules("db/1.sql", CREATE + DROP) == ["edited-migration"]
    assert rules("db/2.sql", DROP) == rules("new/1.sql", DROP) == ["drop-column"]
