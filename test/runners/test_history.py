"""The command predicts which files each real runner skips, refuses or runs again."""

import pytest

from frameworks import FRAMEWORKS
from runners import TOOLS

FIRST = 1700000000010
EMPTY_PATH = "SELECT pg_catalog.set_config('search_path', '', false);"


def note(word):
    return f"INSERT INTO public.ran SELECT '{word}';"


def name(offset, title="a"):
    return f"{FIRST + offset}_{title}"


DEPLOYED = {name(0): note("a"), name(2): note("b"), name(4): note("c")}


def without(offset):
    return {key: sql for key, sql in DEPLOYED.items() if key != name(offset)}


# The files of the next deploy.  Each should leave a, b, c and d in the table.
DEPLOYS = {
    "sound": DEPLOYED | {name(6): note("d")},
    "late": DEPLOYED | {name(3): note("d")},
    "version taken": DEPLOYED | {name(4, "z"): note("d")},
    "new title": without(4) | {name(4, "z"): note("c"), name(6): note("d")},
    "new version": without(4) | {name(5): note("c"), name(6): note("d")},
    "inner deleted": without(2) | {name(6): note("d")},
    "last deleted": without(4) | {name(6): note("d")},
    "no underscore": DEPLOYED | {f"{FIRST + 6}-a": note("d")},
    "empty path": DEPLOYED | {name(6): note("d") + EMPTY_PATH},
    "other path": DEPLOYED | {name(6): note("d") + "SET search_path = app;"},
    "path for the next": DEPLOYED
    | {name(6): EMPTY_PATH, name(7): note("d").replace("public.", "")},
}


def write(shop, files):
    for path in (shop.root / shop.runner.folder).glob("*.sql"):
        path.unlink()
    texts = {key: shop.runner.file(files[key]) for key in sorted(files)}
    shop.write(shop.runner.project(texts))


@pytest.fixture
def deployed(shop):
    shop.session.execute("CREATE TABLE ran (word text); CREATE SCHEMA app")
    write(shop, DEPLOYED)
    done, _ = shop.migrate()
    assert done.returncode == 0, done.stdout
    shop.commit()
    return shop


@pytest.mark.parametrize("files", DEPLOYS.values(), ids=DEPLOYS)
def test_blocked_if_the_deploy_goes_wrong(deployed, files):
    write(deployed, files)
    rows = deployed.rows("--since=HEAD", deployed.runner.folder)
    faults = [r for r in rows if r["hazard"] == "invalid" and r["severity"] != "low"]
    done, _ = deployed.migrate()
    words = deployed.session.value("SELECT string_agg(word, '' ORDER BY word) FROM ran")
    goes_wrong = done.returncode != 0 or words != "abcd"
    assert bool(faults) == goes_wrong, (faults, words, done.stdout)


def test_snapshot_has_what_the_runner_applied(deployed):
    deployed.write({"snapshot.sql": deployed.run("snapshot", deployed.db).stdout})
    write(deployed, DEPLOYED | {name(6): "DROP TABLE spare;"})
    rows = deployed.check("--schema=snapshot.sql", deployed.runner.folder)
    assert {row["file"] for row in rows} == {f"{deployed.runner.folder}/{name(6)}.sql"}
    assert "drop-table" in [row["rule"] for row in rows]
    assert "warning" not in deployed.warnings


@pytest.mark.parametrize("shop", ["dbmate"], indirect=True)
@pytest.mark.parametrize("framework", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_a_tool_runs_only_what_the_snapshot_lacks(shop, framework):
    (shop.root / "node_modules").symlink_to(TOOLS / "node_modules")
    shop.write(framework.files(2))
    done, _ = shop.migrate(["sh", "-c", framework.command])
    assert done.returncode == 0, done.stdout
    shop.write({"snapshot.sql": shop.run("snapshot", shop.db).stdout})

    flags = ["--schema=snapshot.sql", "--run", framework.command, framework.folder]
    assert shop.check(*flags) == []
    shop.write(framework.files(3))
    rows = shop.check("--exclude=locking", "--small-rows=10", *flags)
    assert [(row["file"], row["rule"], row["severity"]) for row in rows] == [
        (framework.paths[2], "blocking-index", "low")
    ]
