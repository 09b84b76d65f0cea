"""The makefile's standard goals work as they do for any extension."""

import os
import subprocess
from pathlib import Path

import pytest

PG_CONFIG = os.environ["PG_CONFIG"]
TREE = Path(os.environ["IDEMKEY_TREE"])


def pg_config(option):
    return subprocess.check_output([PG_CONFIG, option], text=True).strip()


def files_under(directory):
    return {
        Path("/", path.relative_to(directory))
        for path in directory.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def make(tmp_path):
    """Runs make in the built tree, where only PG_CONFIG= names the right server."""
    decoy = tmp_path / "pg_config"
    decoy.symlink_to("/bin/false")

    def run(*arguments, environment=os.environ):
        environment = {**environment, "PATH": f"{tmp_path}:{environment['PATH']}"}
        del environment["PG_CONFIG"]
        done = subprocess.run(
            ["make", *arguments, f"PG_CONFIG={PG_CONFIG}"],
            cwd=TREE,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def test_install_and_uninstall(make, tmp_path):
    destination = tmp_path / "package root"
    extensions = Path(pg_config("--sharedir"), "extension")

    make("install", f"DESTDIR={destination}")
    assert files_under(destination) == {
        Path(pg_config("--bindir"), "idemkey"),
        *(Path(pg_config("--pkglibdir"), f"idemkey{x}.so") for x in ["", "_lint"]),
        extensions / "idemkey.control",
        *(extensions / script.name for script in TREE.glob("sql/idemkey--*")),
    }

    make("uninstall", f"DESTDIR={destination}")
    assert files_under(destination) == set()


def test_installcheck_on_default_settings(make, start_cluster):
    tests = [*TREE.glob("test/sql/*.sql"), *TREE.glob("test/specs/*.spec")]
    assert tests
    for result in TREE.glob("results/*.out"):
        result.unlink()

    output = make("installcheck", environment=start_cluster().environment)

    assert "leaving out the prepared* specs" in output
    assert {result.stem for result in TREE.glob("results/*.out")} == {
        test.stem for test in tests if not test.match("prepared*.spec")
    }
