"""Each format, and users' text staying text in it."""

import json
import os
import pty
import re
import subprocess
from urllib.parse import unquote

import pytest

from command import CREATE, IDEMKEY, RENAME

MIXED = (
    "ALTER TABLE account ADD extra int;\n"
    + RENAME
    + "COMMIT;\n"
    + "ALTER TABLE tag DROP note;\n"
)
DOUBLING = "UPDATE wallet SET cents = cents + 1 WHERE id = 1;\n"

ODD_FILE = "1 a,b:c%0A`#é\n.sql"
ODD_COLUMN = "<b>*x*\x1b[2J\n::error::```\u202e%0A"
ODD_SCRIPT = f'ALTER TABLE account RENAME "{ODD_COLUMN}" TO title;\n'
RAW_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def mixed(project):
    """Findings of several severities and efforts, in no order of either."""
    project.write({"1.sql": MIXED, "2.sql": DOUBLING})
    assert {"low", "high", "critical"} <= {r["severity"] for r in project.rows(".")}
    return project


@pytest.fixture
def odd(project):
    project.write({ODD_FILE: ODD_SCRIPT})
    return project


def report(project, name, *flags):
    return project.lint(f"--format={name}", *flags, ".").stdout


@pytest.mark.parametrize(
    "name, output",
    [
        ("text", "No findings in 1 file.\n"),
        ("gcc", ""),
        ("github", ""),
        ("gitlab", "[]\n"),
        ("json", "[]\n"),
        ("markdown", "**Verdict: safe to deploy.** No findings in 1 file.\n"),
    ],
)
def test_no_findings(project, name, output):
    project.write({"1.sql": CREATE})
    assert report(project, name) == output


@pytest.mark.parametrize("name", "text gcc json sarif github gitlab markdown".split())
def test_no_control_character_gets_through(odd, name):
    output = report(odd, name)
    assert "rename-column" in output
    assert not RAW_CONTROLS.search(output)


def test_text(project):
    project.write({"1.sql": "\n  " + RENAME})
    (row,) = project.rows("--exclude=locking", ".")
    text = report(project, "text", "--exclude=locking")
    heading, source, harm, fix, counts = re.split(
        r"\n(?=    2 \||  Harm:|  Instead:|    1 rename)", text
    )
    assert heading.replace("\n  ", " ") == (
        f"1.sql:2:3: high: {row['message']} [rename-column]"
    )
    assert source == "    2 |   ALTER TABLE account RENAME name TO title;\n      |   ^"
    assert harm.startswith("  Harm: Old code needs the old name")
    assert fix.replace("--", "").split()[1:] == row["fix"].replace("--", "").split()
    assert counts == "    1 rename-column\n1 finding in 1 file: 1 high.\n"
    assert max(map(len, text.splitlines())) <= 100


def test_text_starts_with_the_worst_and_says_a_plan_once(project):
    renames = "".join(f"ALTER TABLE wide RENAME {c} TO new_{c};\n" for c in "abcde")
    wide = "CREATE TABLE wide (id int PRIMARY KEY, a int, b int, c int, d int, e int);"
    project.write({"0.sql": wide})
    project.write({"1.sql": renames + "TRUNCATE log;\n", "2.sql": RENAME + "SELEC;"})
    text = report(project, "text")
    rules = list(dict.fromkeys(re.findall(r"\[([a-z-]+)\]$", text, re.M)))
    assert rules[:3] == ["syntax-error", "data-loss", "rename-column"]
    assert rules[-1] == "lock-timeout"
    assert text.count("Harm: Old code needs the old name") == 1
    assert text.count("-- deploy 1:") == 1
    assert "    1 data-loss\n    6 rename-column\n" in text


@pytest.mark.parametrize("name", ["github", "gitlab", "sarif"])
@pytest.mark.parametrize("path", ["db", "../app/db/", "{}/app/db/1.sql"])
def test_paths_are_from_the_top_of_the_repository(project, name, path):
    project.write({"app/db/1.sql": RENAME})
    project.git("init")
    done = project.lint(f"--format={name}", path.format(project.root), cwd="app")
    assert re.search(r'[="]app/db/1.sql[,"]', done.stdout)


@pytest.mark.parametrize(
    "before, shown, width",
    [
        ("\t/*\t*/\t", "    /*  */  ", 12),
        ("/* 注文 */ ", "/* 注文 */ ", 11),
        ("/* e\u0301 */ ", "/* e\u0301 */ ", 8),
        ("/* \x1b */ ", "/* \\x1B */ ", 11),
        ("/* " + "é" * 5000 + " */ ", "..." + "é" * 36 + " */ ", 43),
    ],
    ids=["tabs", "wide", "combining", "control", "long"],
)
def test_caret(project, before, shown, width):
    lines = project.lint("-", stdin=before + "SELEC;").stdout.splitlines()
    assert lines[0].startswith(f"<stdin>:1:{len(before) + 1}: ")
    assert lines[1:3] == [f"    1 | {shown}SELEC;", f"      | {' ' * width}^"]


def test_long_line_is_clipped(project):
    line = project.lint("-", stdin="SELEC " + "x " * 5000).stdout.splitlines()[1]
    assert len(line) < 200 and line.endswith("...")


@pytest.mark.parametrize(
    "environment, coloured",
    [
        ({}, True),
        ({"NO_COLOR": "1"}, False),
        ({"NO_COLOR": ""}, True),
        ({"TERM": "dumb"}, False),
    ],
)
def test_colour_on_a_terminal(project, environment, coloured):
    ours, theirs = pty.openpty()
    subprocess.run(
        [IDEMKEY, "lint", "-"],
        env=project.environment | {"TERM": "xterm", "NO_COLOR": ""} | environment,
        input=b"SELEC;",
        stdout=theirs,
    )
    os.close(theirs)
    output = os.read(ours, 4096)
    os.close(ours)
    assert b"<stdin>:1:1:" in output
    assert (b"\x1b[" in output) == coloured


def test_gcc(mixed):
    levels = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
    assert report(mixed, "gcc").splitlines() == [
        "{file}:{line}:{col}: {0}: {message} [{rule}]".format(
            levels[r["severity"]], **r
        )
        for r in mixed.rows(".")
    ]


def test_gcc_keeps_to_one_line(odd):
    assert len(report(odd, "gcc").splitlines()) == len(odd.rows("."))


def test_json(odd):
    (row,) = odd.rows("--exclude=locking", ".")
    columns = "file line col rule hazard severity effort phase message fix"
    assert list(row) == columns.split()
    assert (row["file"], row["line"], row["col"]) == (ODD_FILE, 1, 1)
    assert ODD_COLUMN in row["message"]


def test_sarif(mixed, odd):
    log = json.loads(report(mixed, "sarif"))
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert log["version"] == "2.1.0"
    assert len(rules) == len(mixed.run("explain").stdout.splitlines())

    for result, row in zip(run["results"], mixed.rows("."), strict=True):
        place = result["locations"][0]["physicalLocation"]
        uri = place["artifactLocation"]["uri"]
        rule = rules[result["ruleIndex"]]
        assert result["ruleId"] == rule["id"] == row["rule"]
        assert result["level"] == rule["defaultConfiguration"]["level"]
        assert result["message"]["text"] == row["message"]
        assert result["properties"]["fix"] == row["fix"]
        assert place["region"] == {"startLine": row["line"], "startColumn": row["col"]}
        assert re.fullmatch(r"[\w%.]+", uri, re.ASCII) and unquote(uri) == row["file"]


def test_sarif_without_findings(project):
    project.write({"1.sql": CREATE})
    assert json.loads(report(project, "sarif"))["runs"][0]["results"] == []


def test_sarif_doubles_braces(project):
    project.write({"1.sql": 'DROP TABLE "{0}";'})
    (result,) = json.loads(report(project, "sarif", "--exclude=locking"))["runs"][0][
        "results"
    ]
    assert '"{{0}}"' in result["message"]["text"]


def test_gitlab(mixed, odd):
    levels = {"low": "info", "medium": "minor", "high": "major", "critical": "critical"}
    issues = json.loads(report(mixed, "gitlab"))
    fingerprints = [issue.pop("fingerprint") for issue in issues]
    assert issues == [
        {
            "description": row["message"],
            "check_name": row["rule"],
            "severity": levels[row["severity"]],
            "location": {"path": row["file"], "lines": {"begin": row["line"]}},
        }
        for row in mixed.rows(".")
    ]
    assert len(set(fingerprints)) == len(issues)

    # However the path is given, and whatever other files there are
    mixed.write({"0.sql": "DROP TABLE old;"})
    later = json.loads(mixed.lint("--format=gitlab", mixed.root).stdout)
    assert set(fingerprints) < {issue["fingerprint"] for issue in later}


def drops(count, name="t"):
    return "".join(f'DROP TABLE "{name}{n}";\n' for n in range(count))


def test_text_shortens_a_rule_that_repeats(project):
    project.write({"1.sql": drops(20), "2.sql": drops(1, "u")})
    output = report(project, "text", "--exclude=locking")
    assert (output.count("[drop-table]"), output.count("Instead:")) == (21, 4)


def test_github_keeps_the_ten_worst_of_a_level(project):
    project.write({"1.sql": drops(12, "##[error]"), "2.sql": DOUBLING})
    *lines, last = report(project, "github", "--exclude=locking").splitlines()
    annotations = [line for line in lines if line.startswith("::error ")]
    others = [line for line in lines if line not in annotations]
    assert len(annotations) == 10 and "repeated-update" in annotations[-1]
    assert sorted(line.split(":")[1] for line in others) == ["10", "11", "12"]
    assert "##[" not in "".join(others)
    assert last.startswith("3 more findings were left out")


def test_markdown_stays_within_a_job_summary(project):
    project.write({"1.sql": drops(3000), "2.sql": DOUBLING})
    output = report(project, "markdown", "--exclude=locking")
    left_out = int(re.search(r"\*\*(\d+) more findings were left out", output)[1])
    assert 0.95 < len(output.encode()) / 2**20 < 1
    assert output.count("\n### ") == 3001 - left_out
    assert "### critical: repeated-update" in output


def test_github(mixed, odd):
    command = r"::(\w+) file=([^,:]*),line=(\d+),col=(\d+),title=([\w-]+)::(.*)"
    levels = {"low": "notice", "medium": "warning"}
    lines = report(mixed, "github").splitlines()
    for line, row in zip(lines, mixed.rows("."), strict=True):
        level, file, number, column, title, text = re.fullmatch(command, line).groups()
        assert level == levels.get(row["severity"], "error")
        assert (unquote(file), title) == (row["file"], row["rule"])
        assert (int(number), int(column)) == (row["line"], row["col"])
        if row["file"] != ODD_FILE:
            assert unquote(text).startswith(row["message"])
            assert unquote(text).endswith(row["fix"] or "")


def test_markdown(mixed):
    output = report(mixed, "markdown")
    severities = ["critical", "high", "medium", "low"]
    rows = sorted(mixed.rows("."), key=lambda row: severities.index(row["severity"]))

    assert f"**Verdict: not safe to deploy.** {len(rows)} findings in 2 files" in output
    assert re.findall(r"^### (\w+): (.*)", output, re.M) == [
        (row["severity"], row["rule"]) for row in rows
    ]
    for label in ["Surface", "Place", "What the second run does", "Effort", "Fix"]:
        assert f"**{label}:**" in output

    rows.sort(key=lambda r: (severities.index(r["severity"]), "SML".index(r["effort"])))
    assert re.findall(r"^(\d+)\. Fix (\S+) at `(.*)`", output, re.M) == [
        (str(number), row["rule"], f"{row['file']}:{row['line']}")
        for number, row in enumerate(rows, 1)
    ]


def test_markdown_keeps_markup_out(odd):
    output = report(odd, "markdown", "--exclude=locking")
    outside, blocks = re.subn(r"^````sql\n.*?^````$", "", output, flags=re.M | re.S)
    prose = re.sub(r"(?<![\\`])(`+)[^`].*?(?<!`)\1(?!`)", "", outside)
    assert blocks == 1
    assert r"\<b\>\*x\*" in prose
    assert "<b>" not in prose and not re.search(r"(?<!\\)`", prose)
