"""--since: the files that a revision lacks are one deploy."""

import pytest

from command import CREATE, DROP, NARROW, RENAME, WIDEN

NEW_TABLE = "CREATE TABLE extra (id int);\n"
ITS_INDEX = "CREATE INDEX by_id ON extra (id);\n"


@pytest.fixture
def deployed(project):
    """A repository whose tag "live" has a migration with a finding."""
    project.write({"db/1_a.sql": CREATE + NARROW, "db/2_b.sql": DROP})
    project.commit()
    project.git("tag", "live")
    return project


def since(project, *paths, **keywords):
    return project.findings("--since=live", *(paths or ["db"]), **keywords)


def test_nothing_new(deployed):
    assert deployed.rules("db") == ["drop-column"]
    assert deployed.rows("--since=live", "db") == []


def test_committed_staged_and_untracked_files_are_one_deploy(deployed):
    deployed.write({"db/3_c.sql": NEW_TABLE})
    deployed.commit()
    deployed.write({"db/4_d.sql": ITS_INDEX})
    deployed.git("add", ".")
    deployed.write({"db/5_e.sql": WIDEN + RENAME})
    assert ("db/4_d.sql", "blocking-index") in deployed.findings("db")
    assert since(deployed) == [("db/5_e.sql", "rename-column")]
    assert since(deployed, ".", cwd="db") == [("5_e.sql", "rename-column")]


def test_one_file_is_seen_with_the_rest_of_its_deploy(deployed):
    deployed.write({"db/3_c.sql": NEW_TABLE + RENAME, "db/4_d.sql": ITS_INDEX})
    assert since(deployed, "db/4_d.sql") == []


def test_a_new_file_runs_after_deployed_ones_whatever_its_version(deployed):
    deployed.write({"db/0_late.sql": WIDEN})
    assert since(deployed) == []


def test_edited(deployed):
    deployed.write({"db/2_b.sql": DROP + RENAME})
    (deployed.root / "db/1_a.sql").chmod(0o755)
    assert since(deployed) == [("db/2_b.sql", "edited-migration")]
    assert since(deployed, "db/1_a.sql") == []


def test_a_changed_repeatable_file_is_linted(deployed):
    deployed.write({"db/R__fix.sql": "SELECT 1;", "db/R__same.sql": "DROP TABLE old;"})
    deployed.commit()
    deployed.write({"db/R__fix.sql": RENAME})
    assert deployed.findings("--since=HEAD", "db") == [
        ("db/R__fix.sql", "rename-column")
    ]


def test_moved_folder(deployed):
    (deployed.root / "db").rename(deployed.root / "schema")
    assert since(deployed, "schema") == []
    deployed.write({"schema/2_b.sql": RENAME})
    deployed.commit()
    assert since(deployed, "schema") == [("schema/2_b.sql", "edited-migration")]


def test_flyway_history_moves_whole_and_misses_a_file(project):
    files = {"B1__all.sql": CREATE, "2023/V2__b.sql": DROP, "R__c.sql": RENAME}
    project.write({f"a/migration/{name}": text for name, text in files.items()})
    project.commit()
    project.git("mv", "a", "b")
    assert project.rows("--since=HEAD", "b") == []

    project.commit()
    project.git("rm", "b/migration/2023/V2__b.sql")
    assert 'V2__b.sql" is in revision' in project.lint("--since=HEAD", "b").stderr


def test_a_new_title_is_the_same_migration(deployed):
    deployed.git("mv", "db/2_b.sql", "db/2_better.sql")
    assert since(deployed) == []


def test_a_new_version_is_run_again(deployed):
    deployed.git("mv", "db/2_b.sql", "db/3_b.sql")
    assert since(deployed) == [("db/3_b.sql", "drop-column")]
    warning = deployed.lint("--since=live", "db").stderr
    assert '"db/2_b.sql" is in revision "live" but not on disk' in warning


def test_odd_names_and_links(deployed):
    deployed.write({'db/3 "é" *\n.sql': RENAME})
    deployed.commit()
    (deployed.root / "link").symlink_to("db")
    assert deployed.findings("--since=HEAD", "link") == []
    assert deployed.rules("--since=live", "link") == ["rename-column"]


def test_unversioned_files_and_standard_input(deployed):
    deployed.write({"old.sql": "DROP TABLE old;"})
    deployed.commit()
    deployed.write({"new.sql": RENAME})
    rules = deployed.rules("--since=HEAD", "old.sql", "new.sql", "-", stdin=DROP)
    assert rules == ["rename-column", "drop-column"]


def test_in_a_hook(deployed):
    deployed.environment |= {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"}
    deployed.write({"db/3_c.sql": RENAME})
    assert since(deployed) == [("db/3_c.sql", "rename-column")]


def test_before_the_first_commit(project):
    project.git("init")
    project.write({"db/1_a.sql": NEW_TABLE, "db/2_b.sql": ITS_INDEX + RENAME})
    assert project.findings("--since=HEAD", "db") == [("db/2_b.sql", "rename-column")]


@pytest.mark.parametrize("revision", ["nope", "--output=made", "live; touch made"])
def test_bad_revision(deployed, revision):
    message = deployed.error(f"--since={revision}", "db")
    assert f'revision "{revision}" does not exist' in message
    assert not list(deployed.root.rglob("made*"))


def test_outside_a_repository(project):
    project.environment |= {"GIT_CEILING_DIRECTORIES": str(project.root), "LC_ALL": "C"}
    project.write({"db/1.sql": CREATE})
    assert "not a git repository" in project.error("--since=main", "db")


def test_without_git(deployed):
    deployed.environment["PATH"] = str(deployed.root)
    assert 'could not run "git"' in deployed.error("--since=live", "db")
