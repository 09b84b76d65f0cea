"""The command's flags, its exit status, and files that it cannot read."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, IDEMKEY, RENAME

MEGABYTE = 1024 * 1024


def test_version_is_the_extensions(project):
    control = Path(os.environ["IDEMKEY_TREE"], "idemkey.control").read_text()
    version = re.search("default_version = '(.*)'", control)[1]
    assert project.run("--version").stdout == f"idemkey {version}\n"


@pytest.mark.parametrize("words", ["--help", "lint --help", "explain --help"])
def test_help(project, words):
    done = project.run(*words.split())
    assert done.returncode == 0
    assert "--fail-on SEVERITY" in done.stdout


def test_explain_agrees_with_the_view(project, cluster):
    rules = (
        cluster.connect()
        .execute("SELECT rule, hazard, severity, harm, advice FROM idemkey.lint_rules")
        .fetchall()
    )
    listed = project.run("explain").stdout.splitlines()
    assert [tuple(line.split()[:3]) for line in listed] == [r[:3] for r in rules]
    for rule in rules:
        page = " ".join(project.run("explain", rule[0]).stdout.split())
        assert all(text in page for text in rule)


def test_explain_lists_a_hazard(project):
    listed = project.run("explain", "locking").stdout.splitlines()
    assert {line.split()[1] for line in listed} == {"locking"}


@pytest.mark.parametrize(
    "words, cause",
    [
        ("", "no command"),
        ("lnit", 'command "lnit"'),
        ("explain nonsense", 'rule "nonsense"'),
        ("explain a b", "one rule"),
        ("lint", "no path"),
        ("lint missing.sql", '"missing.sql": No such file'),
        ("lint --colour a.sql", 'option "--colour"'),
        ("lint -xy a.sql", 'option "-x"'),
        ("lint a.sql --since", '"--since" needs a value'),
        ("lint --since= a.sql", "--since must not be empty"),
        ("lint --format xml a.sql", "--format must be text,"),
        ("lint --fail-on severe a.sql", "--fail-on must be low,"),
        ("lint --transaction yes a.sql", "--transaction must be auto,"),
        ("lint --exclude lock-timeout,typo a.sql", 'rule "typo"'),
        ("lint --var name a.sql", "NAME=VALUE"),
        ("lint --schema missing.sql a.sql", '"missing.sql": No such file'),
        ("lint --pg-config ./missing a.sql", '"./missing": No such file'),
        ("lint --pg-config true a.sql", "did not answer as pg_config does"),
    ],
)
def test_misuse(project, words, cause):
    project.write({"a.sql": CREATE})
    done = project.run(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    "script, flags, status",
    [
        (CREATE, "", 0),
        ("", "", 0),
        (RENAME, "", 1),
        (RENAME, "--fail-on high", 1),
        (RENAME, "--fail-on critical", 0),
        (RENAME, "--fail-on CRITICAL --format JSON", 0),
        (RENAME, "--exclude rename-column", 0),
        (RENAME, "--exclude compatibility", 0),
        (RENAME + DROP, "--exclude rename-column", 1),
        (RENAME + DROP, "--exclude rename-column --exclude drop-column", 0),
        ("ALTER TABLE account ADD extra int;", "", 0),
        ("ALTER TABLE account ADD extra int;", "--fail-on low", 1),
        ("SELEC 1;", "--fail-on critical", 1),
        (CONCURRENT_INDEX + "SELECT 1;", "--transaction on", 1),
        (CONCURRENT_INDEX, "--transaction off", 0),
    ],
)
def test_exit_status(project, script, flags, status):
    project.write({"a.sql": script})
    assert project.lint("a.sql", *flags.split()).returncode == status


def test_variables(project):
    project.write({"a.sql": "ALTER TABLE ${table} DROP ${column};"})
    rows = project.rows("--var", "table=orders", "--var=column=total", "a.sql")
    (message,) = [row["message"] for row in rows if row["rule"] == "drop-column"]
    assert "orders" in message and "total" in message


def test_standard_input(project):
    assert project.findings("-", stdin=RENAME) == [("<stdin>", "rename-column")]
    assert project.rules("/dev/stdin", stdin=RENAME) == ["rename-column"]


@pytest.mark.parametrize(
    "content, cause",
    [
        (RENAME.encode("utf-16"), "a.sql: file is UTF-16"),
        (RENAME.encode("utf-16-le"), "a.sql: file is UTF-16"),
        (RENAME.encode("utf-16-be"), "a.sql: file is UTF-16"),
        ("\n-- café\n".encode("latin-1"), "a.sql:2: byte 0xE9 is not valid UTF-8"),
        (b"SELECT '\xed\xa0\x80';", "a.sql:1: byte 0xED is not valid UTF-8"),
        (b"SELECT 1;\n\n\0", "a.sql:3: file has a NUL byte"),
    ],
)
def test_not_text(project, content, cause):
    project.write({"good.sql": RENAME, "a.sql": content})
    assert cause in project.error("good.sql", "a.sql")


def test_size_limit(project):
    padding = b"-- " + b"x" * 1020 + b"\n"
    largest = (RENAME.encode() + padding * 64 * 1024)[: 64 * MEGABYTE]
    project.write({"a.sql": largest})
    assert project.rules("a.sql") == ["rename-column"]

    for number in range(4):
        os.link(project.root / "a.sql", project.root / f"{number}.sql")
    assert "3.sql: this file and those before it are larger" in project.error("3.sql")

    project.write({"a.sql": largest + b"\n"})
    assert "a.sql: file is larger than 64 MB" in project.error("a.sql")


def test_nesting_past_the_stack(project):
    project.write({"deep.sql": "UPDATE account SET id = id" + " + 1" * 500_000})
    (row,) = project.rows("deep.sql")
    assert row["file"] == "deep.sql" and "nested too deeply" in row["message"]


@pytest.mark.parametrize("start, end", [("\ufeff", "\n"), ("", "\r\n"), ("", "\r")])
def test_saved_another_way(project, start, end):
    script = f"{DROP}-- naïve\n  {RENAME}"
    project.write({"a.sql": script})
    clean = project.lint("a.sql").stdout
    project.write({"a.sql": start + script.replace("\n", end)})
    assert "a.sql:3:3:" in clean
    assert project.lint("a.sql").stdout == clean


def test_output_that_cannot_be_written(project):
    project.write({"a.sql": CREATE})
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [IDEMKEY, "lint", project.root], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 2
    assert b"could not write to standard output" in done.stderr
