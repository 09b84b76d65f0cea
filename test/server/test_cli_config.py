"""The configuration file."""

import json
import os

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, NARROW, RENAME, WIDEN

CONFIG = ".idemkey.json"


def test_is_found_above_the_files(project):
    project.write({f"app/{CONFIG}": {"exclude": ["rename-column"]}})
    project.write({"app/db/1.sql": RENAME + DROP})
    assert project.rules("app/db") == ["drop-column"]
    assert project.rules("1.sql", cwd="app/db") == ["drop-column"]
    assert project.rules("-", cwd="app/db", stdin=RENAME) == []


def test_each_path_has_its_own(project):
    project.write({f"a/{CONFIG}": {"exclude": ["rename-column"]}})
    project.write({f"b/{CONFIG}": {"exclude": ["drop-column"]}})
    project.write({"a/1.sql": RENAME + DROP, "b/1.sql": RENAME + DROP})
    assert project.findings("a", "b") == [
        ("a/1.sql", "drop-column"),
        ("b/1.sql", "rename-column"),
    ]


@pytest.mark.parametrize("key", ["fail_on", "fail-on"])
def test_flags_win(project, key):
    project.write({CONFIG: {key: "critical", "format": "json"}, "1.sql": RENAME})
    done = project.lint(".")
    assert done.returncode == 0 and json.loads(done.stdout)
    done = project.lint(".", "--fail-on=high", "--format=gcc")
    assert done.returncode == 1 and done.stdout.startswith("1.sql:1:1: ")


@pytest.mark.parametrize("key", ["var", "vars"])
def test_variables_are_replaced_one_by_one(project, key):
    project.write({CONFIG: {key: {"t": "orders", "c": "total"}}})
    output = project.lint("--var=c=tax", "-", stdin="ALTER TABLE ${t} DROP ${c}").stdout
    assert "orders" in output and "tax" in output and "total" not in output


def test_transaction_flag_wins_over_a_files_setting(project):
    project.write({CONFIG: {"files": {"1.sql": {"transaction": "on"}}}})
    project.write({"1.sql": CONCURRENT_INDEX})
    assert project.rules(".") == ["concurrently-in-transaction"]
    assert project.rules(".", "--transaction=off") == []


def test_paths_are_relative_to_it(project):
    project.write({CONFIG: {"schema": "dump/schema.sql"}, "dump/schema.sql": NARROW})
    project.write({"db/1.sql": WIDEN})
    assert project.rules("1.sql", cwd="db") == []


@pytest.mark.parametrize("cwd, path", [(".", "db"), ("db", "."), ("db", "../db")])
def test_options_by_file(project, cwd, path):
    files = {
        "db/1_*.sql": {"ignore": ["rename-column"]},
        "./db/2_drop.sql": {"phase": "contract", "recovery": "From the backup."},
    }
    project.write({CONFIG: {"files": files}})
    project.write({"db/1_rename.sql": RENAME, "db/2_drop.sql": DROP})
    project.write({"db/3_drop.sql": "DROP TABLE tag;"})
    assert project.rules(path, cwd=cwd) == ["drop-table"]


def test_saved_on_windows(project):
    project.write({CONFIG: '\ufeff{\r\n  "exclude": ["rename-column"]\r\n}\r\n'})
    assert project.rules("-", stdin=RENAME) == []


@pytest.mark.parametrize(
    "text, line, cause",
    [
        ("", 1, "ends too early"),
        ("[]", 1, "must be a JSON object"),
        ('{\n"since": "main",\n}', 3, "trailing commas"),
        ("{\n// why\n}", 2, "no comments"),
        ('{\r\n"a": 1\r\n"b": 2}', 3, 'near ""b": 2}"'),
        ('{"db": "a",\n"db": "b"}', 2, '"db" is given twice'),
        ('{"fail-on": "low",\n"fail_on": "low"}', 2, "same option"),
        ("[" * 100_000, 1, "nested too deeply"),
        ('{\n"format": "xml"}', 2, '"format" must be text,'),
        ('{\n"since": 5}', 2, '"since" must be a string'),
        ('{"format": "gcc",\n"exlude": [],\n"fail_on": "low"}', 2, "exlude"),
        ('{"exclude": [\n"drop-table",\n"typo",\n"drop-column"]}', 3, '"typo"'),
        ('{"files": {"a": {},\n"b": {\n"phase": "late"},\n"c": {}}}', 3, '"late"'),
        ('{\n"files": [\n"a.sql"]}', 3, "must be an object"),
        ('{\n"db": "\xe9"}'.encode("latin-1"), 2, "not valid UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad(project, text, line, cause):
    project.write({CONFIG: text, "1.sql": CREATE})
    message = project.error(".")
    assert f"{CONFIG}:{line}: " in message
    assert cause in message


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to make another user's file")
def test_a_strangers_in_a_shared_folder_is_ignored(project):
    project.write({CONFIG: {"exclude": ["rename-column"]}, "mine/1.sql": RENAME})
    os.chown(project.root / CONFIG, 12345, 12345)
    assert project.rules("mine") == []
    project.root.chmod(0o1777)
    assert project.rules("mine") == ["rename-column"]
    assert "another user" in project.lint("mine").stderr
