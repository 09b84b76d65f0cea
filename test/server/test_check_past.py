"""A deployed file that does not apply hides nothing about the new ones."""

import pytest

from command import CREATE, DROP


def check(project, old, new, *flags):
    project.write({"db/1_a.sql": CREATE, "db/2_b.sql": old})
    project.commit()
    project.write({"db/3_c.sql": new})
    rows = project.check("--since=HEAD", "--exclude=locking", *flags, "db")
    return [(row["rule"], row["severity"]) for row in rows]


@pytest.mark.parametrize(
    "old",
    [
        "SELECT 1 / 0;",
        "SELEC;",
        "\\i other.sql",
        "CREATE INDEX CONCURRENTLY ON account (name);",
        "SELECT pg_terminate_backend(pg_backend_pid());",
        "SELECT pg_sleep(9);",
        "CREATE TABLE pin (id int REFERENCES account INITIALLY DEFERRED);"
        "INSERT INTO pin VALUES (1);",
    ],
)
def test_the_rest_of_the_file_applies(project, old):
    old += "\nALTER TABLE account ADD a int;"
    new = "ALTER TABLE account ADD a int;" + DROP
    assert set(check(project, old, new, "--timeout=1")) == {
        ("fails-to-apply", "high"),
        ("drop-column", "high"),
    }
    assert "db/2_b.sql:1: this " in project.warnings


@pytest.mark.parametrize(
    "old, new",
    [
        ("CREATE TABLE pin (LIKE lost);", "ALTER TABLE pin ADD a int;"),
        (
            "ALTER TABLE account DROP note, DROP lost;",
            "ALTER TABLE account ADD note int",
        ),
    ],
)
def test_what_builds_on_it_is_not_blamed(project, old, new):
    assert check(project, old, new) == [("not-exercised", "low")]


def test_a_column_of_another_table_is_no_excuse(project):
    old = "CREATE TABLE pin (n lost);"
    assert ("fails-to-apply", "high") in check(project, old, "UPDATE account SET n = 1")


def test_a_common_extension_is_provided(project):
    old = "CREATE TABLE pin (id bytea DEFAULT gen_random_bytes(4));"
    assert check(project, old, "ALTER TABLE pin ADD a int;") == []
    assert "extension pgcrypto" in project.warnings


def test_many_failures_are_one_warning(project):
    assert check(project, "SELECT 1 / 0;\n" * 24, "SELECT 1;") == []
    assert project.warnings.count("warning:") == 1
    assert "db/2_b.sql:9 and 15 more" in project.warnings
