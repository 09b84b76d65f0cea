"""Which files a path stands for, and what is read before them."""

import os

import pytest

from command import CONCURRENT_INDEX, CREATE, DROP, NARROW, RENAME, WIDEN

UNDO = "DROP TABLE tag;\n"

# The names of two versions, the name of a down file, and a file's template.
LAYOUTS = {
    "golang-migrate": ("9_a.up.sql", "10_b.up.sql", "9_a.down.sql", "{}"),
    "Flyway": ("V1.9__a.sql", "V1.10__b.sql", "U1.9__a.sql", "{}"),
    "goose": ("9_a.sql", "10_b.sql", None, "-- +goose Up\n{}-- +goose Down\n" + UNDO),
    "dbmate": (
        "09_a.sql",
        "10_b.sql",
        None,
        "-- migrate:up\n{}-- migrate:down\n" + UNDO,
    ),
    "sql-migrate": (
        "9-a.sql",
        "10-b.sql",
        None,
        "-- +migrate Up\n{}-- +migrate Down\n" + UNDO,
    ),
    "sqlx": ("9_a.sql", "10_b.sql", None, "-- Add migration script here\n{}"),
    "diesel": (
        "2024-01-09-120000_a/up.sql",
        "2024-01-10-090000_b/up.sql",
        "2024-01-09-120000_a/down.sql",
        "{}",
    ),
    "Prisma": ("20240109_a/migration.sql", "20240110_b/migration.sql", None, "{}"),
    "Drizzle": ("0009_a.sql", "0010_b.sql", None, "{}--> statement-breakpoint\n"),
    "Liquibase": (
        "9-a.sql",
        "10-b.sql",
        None,
        "--liquibase formatted sql\n--changeset me:1\n{}--rollback " + UNDO,
    ),
    "plain": ("9.sql", "10.SQL", "9_down.sql", "{}"),
    "plain with a v": ("v9_a.sql", "v10_b.sql", "v9_a_down.sql", "{}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(project, layout):
    first, second, down, template = LAYOUTS[layout]
    project.write({f"db/{first}": template.format(NARROW + CREATE)})
    project.write({f"db/{second}": template.format(WIDEN + RENAME)})
    project.write({"db/README.md": "# Not SQL", "db/meta/_snapshot.json": "{}"})
    if down:
        project.write({f"db/{down}": UNDO})

    expected = [(f"db/{second}", "rename-column")]
    everything = [f"db/{name}" for name in os.listdir(project.root / "db")]
    assert project.findings("db") == expected
    assert project.findings("db/") == expected
    assert project.findings(f"db/{second}") == expected
    assert project.findings(*everything) == expected
    assert project.findings(f"db/{first}") == []


def test_without_its_past_a_widening_is_a_rewrite(project):
    project.write({"2.sql": WIDEN})
    assert "table-rewrite" in project.rules("2.sql")


def test_from_inside_a_migrations_own_folder(project):
    project.write({"1_a/up.sql": NARROW, "2_b/up.sql": WIDEN + RENAME})
    assert project.findings("up.sql", cwd="2_b") == [("up.sql", "rename-column")]


def test_only_the_files_given_are_reported(project):
    project.write({"1.sql": DROP, "2.sql": NARROW, "3.sql": RENAME})
    project.write({"4.sql": WIDEN + UNDO, "5.sql": b"\xff is never read"})
    assert project.findings("4.sql", "./1.sql", "4.sql") == [
        ("./1.sql", "drop-column"),
        ("4.sql", "drop-table"),
    ]


def test_a_down_file_is_a_recovery_path(project):
    contract = "-- idemkey: phase contract\n"
    project.write({"1_a.up.sql": contract + DROP, "1_a.down.sql": "SELECT 1;"})
    project.write({"2_b.up.sql": contract + UNDO, "3_orphan.down.sql": "SELECT 1;"})
    assert project.findings(".") == [("2_b.up.sql", "no-recovery-path")]
    assert project.findings("1_a.up.sql") == []


@pytest.mark.parametrize("name", ["1_a.down.sql", "a.down.sql", "a/down.sql"])
def test_a_down_file_is_not_linted(project, name):
    project.write({name: UNDO})
    assert project.rows(name) == []


@pytest.mark.parametrize(
    "name, sidecar, setting",
    [
        ("1_a/up.sql", "1_a/metadata.toml", "run_in_transaction = {} # why\r\n"),
        ("V1__a.sql", "V1__a.sql.conf", "# why\nexecuteInTransaction={}"),
    ],
)
def test_sidecar(project, name, sidecar, setting):
    project.write({name: CONCURRENT_INDEX, sidecar: setting.format("false")})
    assert project.rules(".") == []
    project.write({sidecar: setting.format("true")})
    assert project.rules(".") == ["concurrently-in-transaction"]
    assert project.rules(".", "--transaction=off") == []
    project.write({sidecar: setting.format("never")})
    assert 'must be true or false, not "never"' in project.error(".")


def test_repeatable_files_come_last(project):
    project.write({"R__widen.sql": WIDEN, "V1__a.sql": NARROW})
    assert project.rules(".") == []
    assert project.rules("R__widen.sql") == []


def test_flyway_reads_subfolders(project):
    project.write({"db/migration/old/V1__a.sql": NARROW})
    project.write({"db/migration/new/V2__b.sql": WIDEN})
    assert project.rules("db") == []
    assert project.rules("db/migration/new/V2__b.sql") == []


BASELINED = {
    "V1__a.sql": NARROW,
    "V2__b.sql": WIDEN + CREATE,
    "B2__all.sql": NARROW + WIDEN + CREATE,
    "V3__c.sql": RENAME,
}


@pytest.mark.parametrize("deleted", [[], ["V1__a.sql", "V2__b.sql"]])
def test_baseline_stands_for_the_files_up_to_it(project, deleted):
    project.write({k: v for k, v in BASELINED.items() if k not in deleted})
    assert project.findings(".") == [("V3__c.sql", "rename-column")]
    assert "warning" not in project.lint(".").stderr
    tried = [row for row in project.outcomes(".") if row["trial"] == "once"]
    assert [row["verdict"] for row in tried] == ["applies"] * (4 - len(deleted))


def test_new_baseline_does_not_make_its_tables_new(project):
    project.write({name: BASELINED[name] for name in ["V1__a.sql", "V2__b.sql"]})
    project.commit()
    project.write(BASELINED)
    assert project.findings("--since=HEAD", ".") == [("V3__c.sql", "rename-column")]


def test_folders_are_separate_histories(project):
    project.write({"a/1.sql": NARROW, "b/2.sql": WIDEN})
    assert ("b/2.sql", "table-rewrite") in project.findings("a", "b")
    assert project.findings(".") == project.findings("a", "b")


def test_unversioned_files_are_read_in_the_order_given(project):
    project.write({"z.sql": NARROW, "a.sql": WIDEN})
    assert project.rules("z.sql", "a.sql") == []
    assert "table-rewrite" in project.rules("a.sql")


def test_schema(project):
    project.write({"schema.sql": NARROW + DROP, "1.sql": WIDEN})
    assert project.rules("--schema=schema.sql", "1.sql") == []
    assert project.rules("--schema=schema.sql", ".") == []
    assert project.rules("--schema=-", "1.sql", stdin=NARROW) == []


def test_shared_version(project):
    project.write({"01_a.sql": NARROW, "1_b.sql": WIDEN})
    done = project.lint(".")
    assert done.returncode == 0
    assert '"01_a.sql" and "1_b.sql" have the same version' in done.stderr


def test_what_is_not_a_migration(project):
    project.write({"notes.txt": "x", ".#1.sql": "x", "1.sql~": "x", ".old/1.sql": "x"})
    project.write({"node_modules/x/1.sql": "x"})
    os.mkfifo(project.root / "2.sql")
    assert "found no SQL file" in project.error(".")
    assert project.rules("notes.txt") == ["syntax-error"]


def test_symbolic_links(project):
    project.write({"shared/tag.txt": NARROW, "real/2.sql": WIDEN + RENAME})
    (project.root / "real/1.sql").symlink_to("../shared/tag.txt")
    (project.root / "real/loop").symlink_to(".")
    (project.root / "link").symlink_to("real")
    assert project.findings("link") == [("link/2.sql", "rename-column")]

    (project.root / "real/3.sql").symlink_to("nowhere")
    assert '"link/3.sql": No such file' in project.error("link")


@pytest.mark.parametrize(
    "name, shown",
    [
        ("-1.sql", "-1.sql"),
        ("1 'é\" $(x) %s\\\n.sql", "1 'é\" $(x) %s\\\n.sql"),
        (os.fsdecode(b"1_caf\xe9.sql"), "1_caf\\xE9.sql"),
    ],
    ids=["dash", "punctuation", "latin-1"],
)
def test_odd_names(project, name, shown):
    project.write({name: RENAME})
    assert project.findings(".") == [(shown, "rename-column")]
    assert project.findings("--", name) == [(shown, "rename-column")]
