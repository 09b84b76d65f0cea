"""Files that their runner will skip, refuse or run again, and settings that leak."""

from operator import itemgetter

import pytest

from command import CREATE
from reported import judge, read_cases

ADD = "ALTER TABLE account ADD a int;\n"
MORE = "ALTER TABLE account ADD b int;\n"
BODY = "DO $$\nDECLARE n int;\nBEGIN\n  n := 1;\nEND $$;\n"
EMPTY_PATH = "SELECT pg_catalog.set_config('search_path', '', false);\n"
INDEX = "CREATE INDEX CONCURRENTLY i ON account (name);\n"

# Each runner's name for a version and a title, and its text around some SQL
LAYOUTS = {
    "Flyway": ("V{}__{}.sql", "{}"),
    "golang-migrate": ("{}_{}.up.sql", "{}"),
    "goose": ("{}_{}.sql", "-- +goose Up\n{}"),
    "dbmate": ("{}_{}.sql", "-- migrate:up\n{}\n-- migrate:down\n"),
    "sql-migrate": ("{}_{}.sql", "-- +migrate Up\n{}"),
    "sqlx": ("{}_{}.sql", "-- Add migration script here\n{}"),
    "diesel": ("{}_{}/up.sql", "{}"),
    "Prisma": ("{}_{}/migration.sql", "{}"),
    "Drizzle-1.0": ("{}_{}/migration.sql", "SELECT 1;--> statement-breakpoint\n{}"),
    "Atlas": ("{}_{}.sql", "-- atlas:nolint\n{}"),
    "tern": ("{}_{}.sql", "{}\n---- create above / drop below ----\n"),
    "Supabase": ("supabase/migrations/{}_{}.sql", "{}"),
    "node-pg-migrate": ("{}_{}.sql", "-- Up Migration\n{}"),
    "Liquibase": ("{}_{}.sql", "--liquibase formatted sql\n--changeset a:1\n{}"),
}
KNOWS_NAMES = {"sql-migrate", "Prisma", "Drizzle-1.0", "node-pg-migrate", "Liquibase"}


class History:
    """A committed history of three files, under one runner."""

    def __init__(self, project, runner):
        self.project, self.runner = project, runner
        self.name, self.text = LAYOUTS[runner]
        for version, sql in enumerate([CREATE, ADD, "SELECT 3;"], 1):
            self.add(version, "a", sql)
        project.commit()

    def path(self, version, title):
        return "db/" + self.name.format(version, title)

    def add(self, version, title, sql):
        self.project.write({self.path(version, title): self.text.format(sql)})
        return self.path(version, title)

    def delete(self, version):
        self.project.git("rm", self.path(version, "a"))
        return self.path(version, "a")

    def faults(self, *flags):
        rows = self.project.rows("--since=HEAD", *flags, "db")
        return [
            (row["file"], row["rule"])
            for row in rows
            if row["hazard"] == "invalid" and row["severity"] != "low"
        ]


@pytest.fixture(params=LAYOUTS)
def history(request, project):
    return History(project, request.param)


@pytest.mark.parametrize("case", read_cases("histories.jsonl"), ids=itemgetter("id"))
def test_reported(project, case):
    judge(project, case, project.check)


def test_a_sound_file_passes_and_the_runner_is_named(history):
    history.add(4, "b", MORE)
    done = history.project.lint("--since=HEAD", "--exclude=locking", "db")
    assert done.stdout == "No findings in 1 file.\n"
    assert f" is {history.runner}, because " in done.stderr


def test_a_version_that_is_taken(history):
    path = history.add(3, "b", MORE)
    runs_both = history.runner in KNOWS_NAMES
    assert history.faults() == ([] if runs_both else [(path, "will-not-run")])


def test_a_new_title(history):
    history.delete(2)
    path = history.add(2, "b", ADD)
    notices = history.runner in KNOWS_NAMES | {"Flyway"}
    assert ((path, "edited-migration") in history.faults()) == notices
    assert notices or history.faults() == []


def test_a_new_version_runs_again(history):
    history.delete(3)
    assert (history.add(4, "a", "SELECT 3;"), "edited-migration") in history.faults()


ALWAYS_MISS = {"sql-migrate", "sqlx", "tern", "Supabase"}


@pytest.mark.parametrize(
    "version, refusers",
    [(2, {"Flyway", "node-pg-migrate"}), (3, {"golang-migrate"})],
    ids=["inner", "last"],
)
def test_a_deleted_file(history, version, refusers):
    path = history.delete(version)
    refuses = history.runner in refusers | ALWAYS_MISS
    assert history.faults() == ([(path, "edited-migration")] if refuses else [])


def test_an_empty_search_path(history):
    first = history.add(4, "b", EMPTY_PATH)
    second = history.add(5, "c", "CREATE TABLE pin (id int);")
    writes_unqualified = {"goose", "sql-migrate", "sqlx", "diesel", "Prisma"}
    resets = {"Flyway", "tern", "Supabase", "Liquibase"}
    assert history.faults() == [
        (path, "leaked-setting")
        for path, fails in [
            (first, history.runner in writes_unqualified),
            (second, history.runner not in resets),
        ]
        if fails
    ]


def test_an_insert_blocks_only_if_the_runner_could_repeat_it(history):
    history.add(4, "b", "INSERT INTO log VALUES (1);")
    notes_apart = {"Flyway", "golang-migrate", "Prisma", "Liquibase"}
    found = history.project.rules("--since=HEAD", "db")
    assert found == (["repeated-insert"] if history.runner in notes_apart else [])


@pytest.mark.parametrize(
    "sql, severity",
    [("SELECT fill();", "low"), ("SELECT fill();\nCOMMIT;", "high")],
)
def test_rows_that_a_second_run_is_seen_to_add(project, sql, severity):
    schema = "CREATE TABLE log (n int); CREATE FUNCTION fill() RETURNS void"
    schema += " LANGUAGE sql AS 'INSERT INTO log VALUES (1)';"
    project.write({"schema.sql": schema, "db/1_a.sql": "-- +goose Up\n" + sql})
    (row,) = project.check("--schema=schema.sql", "db")
    assert (row["rule"], row["severity"]) == ("applies-twice", severity)


def test_an_edited_file_is_replayed_as_it_was_deployed(project):
    history = History(project, "golang-migrate")
    history.add(2, "a", ADD + MORE)
    history.add(4, "b", "COMMENT ON COLUMN account.b IS 'new';")
    rules = [row["rule"] for row in project.check("--since=HEAD", "db")]
    assert rules == ["edited-migration", "fails-to-apply"]


def test_an_edit_to_a_comment_matters_only_to_a_checksum(history):
    path = history.add(2, "a", "-- Licence\n\n" + ADD)
    minds = history.runner in {"Flyway", "sqlx"}
    assert history.faults() == ([(path, "edited-migration")] if minds else [])
    history.add(2, "a", MORE)
    assert history.faults() == [(path, "edited-migration")]


@pytest.mark.parametrize("runner, blocks", [("Prisma-7.4", False), ("Sqitch", True)])
def test_a_crash_between_steps(project, runner, blocks):
    project.write({"1_a/migration.sql": CREATE + ADD + MORE})
    found = {
        (r["rule"], r["severity"]) for r in project.check(f"--runner={runner}", ".")
    }
    assert found == {("partial-rerun", "medium" if blocks else "low")}


def test_our_comment_does_not_overrule_the_runner(history):
    history.add(4, "b", "-- idemkey: no-transaction\nSELECT 1;\n" + INDEX)
    rows = history.project.rows("--since=HEAD", "db")
    wraps = "concurrently-in-transaction" in [row["rule"] for row in rows]
    assert wraps == (history.runner != "Supabase")
    assert not any("idemkey: no-transaction" in row["fix"] for row in rows)


@pytest.mark.parametrize(
    "runner, name",
    [
        ("Flyway", "v4__b.sql"),
        ("Flyway", "2027/V4_b.sql"),
        ("Flyway", "R_views.sql"),
        ("golang-migrate", "4_b.sql"),
        ("golang-migrate", "4.up.sql"),
        ("goose", "4-b.sql"),
        ("goose", "add_b.sql"),
        ("dbmate", "4_b.SQL"),
        ("sqlx", "4.sql"),
        ("diesel", "4_b/migration.sql"),
        ("Prisma", "4_b.sql"),
        ("Prisma", "4_b/migrate.sql"),
        ("Supabase", "supabase/migrations/4-b.sql"),
        ("tern", "5_gap.sql"),
    ],
)
def test_a_name_that_the_runner_passes_over(project, runner, name):
    history = History(project, runner)
    folder = "db"
    if runner == "Flyway":
        project.git("mv", "db", folder := "migration")
    project.write({f"{folder}/{name}": history.text.format(MORE)})
    found = project.findings("--since=HEAD", folder)
    assert found == [(f"{folder}/{name}", "will-not-run")]


@pytest.mark.parametrize(
    "runner, name",
    [
        ("Flyway", "afterMigrate.sql"),
        ("dbmate", "seed.sql"),
        ("Prisma", "2_a/undo.sql"),
    ],
)
def test_a_helper_file_does_not_block(project, runner, name):
    History(project, runner)
    sql = "DROP TABLE account;" if runner == "Prisma" else "SELECT 1;"
    project.write({f"db/{name}": sql})
    assert {row["severity"] for row in project.check("--since=HEAD", "db")} <= {"low"}


def test_a_version_for_each_vendor(project):
    project.write({f"migration/{db}/V1__a.sql": "SELECT 1;" for db in ["h2", "pg"]})
    assert [row["severity"] for row in project.rows(".")] == ["low"]


def test_one_wrong_file_does_not_change_the_runner(project):
    history = History(project, "goose")
    project.write({"db/4_b.sql": "-- +migrate Up\n" + MORE})
    assert history.faults() == [("db/4_b.sql", "will-not-run")]


def test_a_runner_that_is_set_to_take_other_names(project):
    project.write({"1_a.sql": CREATE})
    assert project.findings("--runner=Flyway", ".") == []


WRAPPED = "-- +goose StatementBegin\n" + BODY + "-- +goose StatementEnd\n"
CHANGESET = "--liquibase formatted sql\n--changeset a:1{}\n{}"


@pytest.mark.parametrize(
    "runner, text, line",
    [
        ("goose", MORE, 1),
        ("goose", "SELECT 1;\n-- +goose Up\n" + MORE, 1),
        ("goose", "-- +goose Up\nSELECT 1;\nSELECT 2\n-- +goose Down\n", 3),
        ("goose", "-- +goose Up\n" + BODY, 2),
        ("goose", "-- +goose Up\n" + BODY.replace("\n", "\r\n"), 2),
        ("goose", "-- +goose Up\n-- +goose StatementBegin\n" + BODY, 2),
        ("goose", "-- +goose Down\n-- +goose Up\n" + MORE, 1),
        ("goose", "-- +goose Up\n-- +goose Up\n" + MORE, 2),
        ("goose", "  -- +goose Up\n" + MORE, 1),
        ("goose", "-- +goose Up\n" + MORE + "-- +goose Dwon\n", 3),
        ("goose", "-- +goose ENVSUB ON\n-- +goose Up\n" + WRAPPED, None),
        ("goose", "-- +goose Up\nDO $$ BEGIN PERFORM 1; END $$; -- one line\n", None),
        ("goose", "-- +goose Up\nSELECT 1 -- not this;\n+ 1;\n", None),
        ("dbmate", "-- migrate:up\n" + MORE, 1),
        ("dbmate", "-- migrate:up\n" + BODY + "SELECT 1\n-- migrate:down\n", None),
        ("sql-migrate", "-- +migrate Down\n" + MORE, 1),
        ("sql-migrate", "-- +migrate Up\n" + BODY, 2),
        ("node-pg-migrate", MORE + "-- Down Migration\nSELECT 1;", 1),
        ("node-pg-migrate", MORE, None),
        ("Liquibase", "--liquibase formatted sql\nSELECT 1;\n--changeset a:1\n", 2),
        ("Liquibase", CHANGESET.format("", BODY), 3),
        ("Liquibase", CHANGESET.format(" splitStatements:false", BODY), None),
    ],
)
def test_text_that_the_runner_refuses(project, runner, text, line):
    project.write({"1_a.sql": text})
    rows = project.rows(f"--runner={runner}", ".")
    found = [row["line"] for row in rows if row["rule"] == "will-not-run"]
    assert found == ([line] if line else [])


@pytest.mark.parametrize(
    "first, second, blamed",
    [
        ("SET search_path = app, public;", ADD, 5),
        ("SET search_path = app, public;", "ALTER TABLE public.account ADD b text;", 0),
        ("SET search_path = app;", "SET search_path = public;" + MORE, 0),
        ("SET search_path = public, app;", MORE, 0),
        ("SET LOCAL search_path = app;", MORE, 0),
        ("SET search_path = app; RESET ALL;", MORE, 0),
        ("SET ROLE owner; RESET ALL;", "CREATE TABLE pin ();", 5),
        ("SET ROLE owner; RESET ROLE;", "CREATE TABLE pin ();", 0),
        ("SET session_replication_role = replica;", "DELETE FROM t WHERE a = 1;", 5),
        ("SET lock_timeout = '1s';", MORE, 0),
    ],
)
def test_a_setting_reaches_the_next_file(project, first, second, blamed):
    history = History(project, "golang-migrate")
    history.add(4, "b", first)
    project.commit()
    path = history.add(5, "b", second)
    assert history.faults() == ([(path, "leaked-setting")] if blamed else [])


def test_a_comment_silences_a_leak(project):
    comment = "-- idemkey: ignore leaked-setting\n"
    project.write({"1_a.sql": "-- +goose Up\n" + comment + EMPTY_PATH})
    assert project.rows(".") == []


def test_a_path_that_worked_before_is_only_low(project):
    history = History(project, "goose")
    path = history.add(4, "b", "SET search_path = app;")
    assert history.faults() == [(path, "leaked-setting")]
    project.commit()
    history.add(5, "b", "SET search_path = app;")
    assert history.faults() == []


def test_a_branch_behind_main_is_blamed_only_for_its_own_files(project):
    history = History(project, "Flyway")
    project.git("branch", "work")
    history.add(1, "a", CREATE + "-- edited\n")
    history.add(4, "theirs", "CREATE TABLE pin (id int);")
    history.add(6, "theirs", "SELECT 6;")
    project.commit()
    project.git("tag", "tip")
    project.git("checkout", "work")

    def found(version):
        path = history.add(version, "ours", "ALTER TABLE pin ADD a int;")
        rows = project.check("--since=tip", "--exclude=locking", "db")
        (project.root / path).unlink()
        return [(row["file"] == path, row["rule"]) for row in rows]

    assert found(7) == []
    assert found(5) == [(True, "out-of-order")]
    assert found(6) == [(True, "will-not-run")]


def test_a_setting_of_the_project_lifts_a_refusal(project):
    history = History(project, "Flyway")
    late = history.add("2.5", "b", MORE)
    gone = history.delete(2)
    project.write({"app/application.yml": "# out-of-order: true\n"})
    assert history.faults() == [(gone, "edited-migration"), (late, "out-of-order")]
    settings = 'out-of-order: true\nignore-migration-patterns: "*:missing"\n'
    project.write({"app/application.yml": settings})
    assert history.faults() == []


@pytest.mark.parametrize(
    "files, severity",
    [
        ({}, "low"),
        ({"flyway.conf": "flyway.url=x\n"}, "high"),
        ({"flyway.conf": "flyway.postgresql.transactional.lock=false\n"}, None),
        ({"flyway.toml": "", "Main.kt": "it.setTransactionalLock(false)\n"}, None),
    ],
)
def test_flyway_waits_for_its_own_lock(project, files, severity):
    History(project, "Flyway").add(4, "b", INDEX)
    project.write(files)
    rows = project.rows("--since=HEAD", "db")
    found = [row["severity"] for row in rows if row["rule"] == "will-not-run"]
    assert found == ([severity] if severity else [])


@pytest.mark.parametrize("runner", ["Flyway", "Prisma-7.4", "plain"])
def test_the_index_fix_suits_the_runner(project, runner):
    sql = INDEX.replace("CONCURRENTLY ", "")
    rows = project.rows(f"--runner={runner}", "-", stdin=sql)
    (fix,) = [row["fix"] for row in rows if row["rule"] == "blocking-index"]
    assert "idemkey: no-transaction" not in fix
    assert ("postgresql.transactional.lock=false" in fix) == (runner == "Flyway")
    assert ("\nDROP INDEX" in fix) == (runner != "Prisma-7.4")


def journal(*entries):
    listed = [{"when": when, "tag": tag} for tag, when in entries]
    return {"db/meta/_journal.json": {"entries": listed}}


@pytest.mark.parametrize(
    "entries, found",
    [
        ([("0000_a", 5), ("0001_b", 6)], []),
        ([("0000_a", 5), ("0001_b", 5)], ["out-of-order"]),
        ([("0000_a", 3), ("0001_b", 4)], ["out-of-order"]),
        ([("0000_a", 7), ("0001_b", 8)], ["edited-migration"]),
        ([("0000_a", 5)], ["will-not-run"]),
        ([("0000_a", 5), ("0001_b", 6), ("0002_lost", 7)], ["will-not-run"]),
    ],
)
def test_drizzles_journal(project, entries, found):
    project.write({"db/0000_a.sql": CREATE} | journal(("0000_a", 5)))
    project.commit()
    project.write({"db/0001_b.sql": ADD} | journal(*entries))
    assert project.rules("--since=HEAD", "db") == found


def test_drizzle_knows_a_renamed_file_by_its_date(project):
    project.write({"db/0000_a.sql": CREATE} | journal(("0000_a", 5)))
    project.commit()
    project.git("mv", "db/0000_a.sql", "db/0000_b.sql")
    project.write(journal(("0000_b", 5)))
    assert project.check("--since=HEAD", "db") == []


@pytest.mark.parametrize(
    "runner, listing, line",
    [
        ("Atlas", "db/atlas.sum", "{}_a.sql h1:x\n"),
        ("Liquibase", "changelog.xml", '<include file="db/{}_a.sql"/>\n'),
    ],
)
def test_a_file_that_is_not_listed(project, runner, listing, line):
    history = History(project, runner)
    path = history.add(4, "a", MORE)
    project.write({listing: "".join(map(line.format, [1, 2, 3, 14]))})
    assert history.faults() == [(path, "will-not-run")]
    project.write({listing: "".join(map(line.format, [1, 2, 3, 4]))})
    assert history.faults() == []


@pytest.mark.parametrize(
    "plan, found",
    [
        ("a b c", []),
        ("a b", ["will-not-run"]),
        ("a c b", ["out-of-order"]),
        ("a c", ["will-not-run"]),
    ],
)
def test_sqitchs_plan(project, plan, found):
    project.write({"sqitch.plan": "a\nb\n", "deploy/a.sql": "", "deploy/b.sql": ""})
    project.commit()
    project.write({"sqitch.plan": plan.replace(" ", "\n"), "deploy/c.sql": "SELECT 1;"})
    assert project.rules("--since=HEAD", ".") == found


NPM = '{"packages": {"node_modules/prisma": {\n  "version": "%s"}}}'


@pytest.mark.parametrize(
    "wanted, files, splits",
    [
        ("^7.0.0", {}, True),
        ("latest", {}, True),
        ("~7.2.0", {}, False),
        ("^6.0.0", {}, False),
        ("^7.0.0", {"package-lock.json": NPM % "7.1.0"}, False),
        ("latest", {"package-lock.json": NPM % "7.10.0"}, True),
        ("catalog:", {"pnpm-workspace.yaml": "catalog:\n  prisma: ^7.5.0\n"}, True),
        ("catalog:", {"pnpm-lock.yaml": "packages:\n  prisma@6.1.0:\n"}, False),
        ("^7", {"pnpm-lock.yaml": "p:\n  prisma@6.1.0:\n  prisma@7.4.0:\n"}, True),
        ("*", {"yarn.lock": '"prisma@npm:*":\n  version: 7.3.0\n'}, False),
        ("*", {"bun.lock": '"prisma": ["prisma@6.0.0", ""]'}, False),
    ],
)
def test_prismas_version(project, wanted, files, splits):
    package = {"scripts": {"prisma": "prisma"}, "devDependencies": {"prisma": wanted}}
    project.write({"app/package.json": package} | files)
    project.write({"app/db/1_a/migration.sql": "SELECT 1;\n" + INDEX})
    wraps = "concurrently-in-transaction" in project.rules("app/db")
    assert wraps != splits


@pytest.mark.parametrize(
    ("partitioning", "severity", "asks_for_an_index"),
    [("RANGE (created_at)", "low", False), ("HASH (tenant)", "high", True)],
)
def test_a_key_in_a_partitioned_table(
    project, partitioning, severity, asks_for_an_index
):
    columns = "tenant int, idempotency_key text NOT NULL, created_at timestamptz"
    sql = f"CREATE TABLE charge ({columns}) PARTITION BY {partitioning};"
    project.write({"db/1_a.sql": sql})
    (row,) = project.rows("db")
    assert (row["rule"], row["severity"]) == ("key-without-unique", severity)
    assert ("unique" in row["fix"].lower()) == asks_for_an_index
