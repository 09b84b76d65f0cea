"""What a folder tells of its runner, and runners whose unit is not the file."""

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, NARROW, RENAME, WIDEN

TWO_STATEMENTS = "SELECT 1;\n" + CONCURRENT_INDEX


@pytest.mark.parametrize(
    "runner, beside",
    [
        ("Drizzle", {"meta/_journal.json": {}}),
        ("Drizzle", {"0_a.sql": "SELECT 1;--> statement-breakpoint\nSELECT 2;"}),
        ("Atlas", {"atlas.sum": ""}),
        ("tern", {"tern.conf": ""}),
        ("sqlx", {"0_a.sql": "-- Add migration script here\n"}),
    ],
)
def test_folder_shows_the_runner(project, runner, beside):
    project.write(beside | {"1_b.sql": CONCURRENT_INDEX})
    (row,) = project.rows("1_b.sql")
    assert f"{runner} runs this file in one" in row["message"]


def test_runner_flag(project):
    project.write({"1_b.sql": CONCURRENT_INDEX, "atlas.sum": ""})
    assert project.rules("--runner=sqitch", ".") == []
    assert "must be one of diesel, " in project.error("--runner=make", ".")


def test_dbmate_sorts_names_as_text(project):
    project.write({"10_a.sql": f"-- migrate:up\n{NARROW}-- migrate:down"})
    project.write({"9_b.sql": f"-- migrate:up\n{WIDEN}-- migrate:down"})
    assert project.rules(".") == []
    assert "table-rewrite" in project.rules("--runner=sqlx", ".")


def test_rehearsal_sends_one_query_as_the_runner_does(project):
    project.write({"1_a.up.sql": CREATE, "2_b.up.sql": TWO_STATEMENTS})
    (failure,) = [row for row in project.outcomes(".") if row["verdict"] == "fails"]
    assert "cannot run inside a transaction block" in failure["detail"]


def test_code_among_sql(project):
    project.write({"db/1_a.sql": CREATE, "db/2_b.go": "package db"})
    project.write({"db/2_b_test.go": "", "db/main.go": "", "pages/404.js": ""})
    assert [(row["file"], row["rule"]) for row in project.rows(".")] == [
        ("db/2_b.go", "not-analysed")
    ]
    assert '"db/2_b.go" is not SQL' in project.run("rehearse", "db").stderr
    assert "found no SQL file" in project.error("pages")


def plan(*lines):
    stamp = " 2024-01-01T00:00:00Z team <team@example.com> # note\n"
    return "%syntax-version=1.0.0\n%project=shop\n\n" + stamp.join([*lines, ""])


def test_sqitch_follows_its_plan(project):
    project.write({"sqitch.plan": plan("tables/tag", "@v1", "a_widen [tables/tag]")})
    project.write({"deploy/tables/tag.sql": NARROW, "deploy/a_widen.sql": WIDEN})
    project.write(
        {"revert/tables/tag.sql": "DROP TABLE tag;", "verify/a_widen.sql": DROP}
    )
    project.write({"deploy/stray.sql": RENAME})
    assert project.findings(".") == [("deploy/stray.sql", "will-not-run")]
    assert project.rules("deploy/a_widen.sql") == []
    assert ("deploy/tables/tag.sql", "down", "restores") in [
        (row["file"], row["trial"], row["verdict"]) for row in project.outcomes(".")
    ]


@pytest.mark.parametrize("folder", [".", "db"])
def test_sqitch_rework(project, folder):
    def write(files):
        project.write({f"{folder}/{name}": text for name, text in files.items()})

    write({"sqitch.plan": plan("account", "@v1"), "deploy/account.sql": CREATE})
    project.commit()
    write({"sqitch.plan": plan("account", "@v1", "account [account@v1]")})
    write({"deploy/account@v1.sql": CREATE, "deploy/account.sql": RENAME})
    expected = [("deploy/account.sql", "rename-column")]
    assert project.findings("--since=HEAD", ".", cwd=folder) == expected

    project.commit()
    assert project.findings("--since=HEAD", ".", cwd=folder) == []
    write({"deploy/account.sql": DROP})
    assert project.rules("--since=HEAD", folder) == ["edited-migration"]
    assert project.rules("--start-after=account", folder) == ["drop-column"]


def changelog(**changesets):
    return "--liquibase formatted sql\n" + "".join(
        f"\n--changeset team:{name}{body}" for name, body in changesets.items()
    )


@pytest.mark.parametrize("name", ["changelog.sql", "001_accounts.sql"])
@pytest.mark.parametrize(
    "changesets, expected",
    [
        ({"a": "\n" + CREATE, "b": "\n" + DROP}, [(7, "drop-column")]),
        ({"b": "\n" + DROP, "a": "\n" + CREATE}, [(4, "drop-column")]),
        ({"a": "\n  " + CREATE + "--rollback DROP TABLE account;\n"}, []),
        ({"a": "\n" + NARROW}, [(1, "edited-migration")]),
        ({"a": " runOnChange:true\n" + DROP}, [(4, "drop-column")]),
    ],
    ids=["appended", "inserted", "reformatted", "edited", "run-on-change"],
)
def test_liquibase_deploys_changesets(project, name, changesets, expected):
    project.write({name: changelog(a="\n" + CREATE)})
    project.commit()
    project.write({name: changelog(**changesets)})
    rows = project.rows("--since=HEAD", "--exclude=locking", ".")
    assert [(row["line"], row["rule"]) for row in rows] == expected
