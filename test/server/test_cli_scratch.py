"""The scratch server, which never outlives the command or spoils its cache."""

import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from cluster import BINDIR, CLUSTERS, PATIENCE_SECONDS, server_user, wait_until
from command import IDEMKEY, RENAME

only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")


@pytest.fixture
def place():
    """A directory that the server's user can reach, unlike pytest's own."""
    path = Path(tempfile.mkdtemp(dir=CLUSTERS.parent))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def cache(project, place):
    project.environment["IDEMKEY_CACHE_DIR"] = str(place / "cache")
    project.write({"a.sql": RENAME})
    return place / "cache"


def processes(cache):
    """The process ID of each program that was started on the cache, by name."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = os.fsdecode(path.read_bytes()).split("\0")
            if any(word.startswith(f"{cache}/") for word in words):
                found[Path(words[0]).name] = int(path.parent.name)
    return found


def is_idle(cache):
    """Every process of a server has its slot's lock, so this sees them all."""
    for path in cache.glob("*/lock"):
        with open(path) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
    return not processes(cache)


def clusters(cache):
    """Tells each cached cluster from any that is made in its place."""
    return {p: p.stat().st_mtime_ns for p in cache.glob("*/data/PG_VERSION")}


def check_lint(project, *flags, **keywords):
    assert project.rules("a.sql", *flags, **keywords) == ["rename-column"]


def start(project, path="a.sql", command="lint", flags=(), **keywords):
    return subprocess.Popen(
        [IDEMKEY, command, *flags, path],
        cwd=project.root,
        env=project.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **keywords,
    )


def start_stalled(project):
    """Starts a run that cannot end, since its output is more than a pipe holds."""
    project.write({"many.sql": "SELEC;\n" * 20_000})
    run = start(project, "many.sql", flags=["--format=gcc"])
    assert run.stdout.read(1)
    return run


def test_cluster_is_kept_and_server_is_not(project, cache):
    check_lint(project)
    assert is_idle(cache)
    before = clusters(cache)
    check_lint(project)
    assert len(before) == 1 and clusters(cache) == before


def test_is_private(project, cache):
    with start_stalled(project) as run:
        (data,) = cache.glob("*/data")
        status = Path(f"/proc/{processes(cache)['postgres']}/status").read_text()
        address = (data / "postmaster.pid").read_text().splitlines()[5]
        run.terminate()
    user = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    assert f"Uid:\t{user}\t{user}\t{user}" in status
    assert address == ""
    assert (data.stat().st_uid, data.stat().st_mode & 0o777) == (user, 0o700)
    assert cache.stat().st_mode & 0o066 == 0


def test_eight_at_once(project, cache):
    runs = [start(project) for _ in range(8)]
    outputs = {run.communicate(timeout=PATIENCE_SECONDS) for run in runs}
    assert [run.returncode for run in runs] == [1] * 8
    assert outputs == {(project.lint("a.sql").stdout.encode(), b"")}
    assert is_idle(cache)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_command_is_stopped_while_linting(project, cache, number):
    with start_stalled(project) as run:
        before = clusters(cache)
        run.send_signal(number)
        assert run.wait() == -number
    assert number == signal.SIGKILL or is_idle(cache)
    wait_until(lambda: is_idle(cache), "the server has gone")
    check_lint(project)
    assert clusters(cache) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_command_is_stopped_while_rehearsing(project, cache, number):
    project.write({"slow.sql": "COPY (SELECT) TO PROGRAM 'touch begun; sleep 600'"})
    with start(project, "slow.sql", "rehearse") as run:
        wait_until(lambda: list(cache.glob("*/copies/live/begun")), "it has begun")
        before = clusters(cache)
        run.send_signal(number)
        assert run.wait() == -number
    wait_until(lambda: is_idle(cache), "the server has gone")
    check_lint(project)
    assert clusters(cache) == before
    assert list(cache.glob("*/copies")) == []


@pytest.mark.parametrize("program", ["initdb", "postgres"])
@pytest.mark.parametrize("victim", ["interrupt", "command", "child"])
def test_stopped_while_making_the_cluster(project, cache, program, victim):
    project.write({"many.sql": "SELEC;\n" * 20_000})
    seen = {}
    with start(project, "many.sql") as run:
        wait_until(
            lambda: seen.update(processes(cache)) or program in seen,
            f"{program} has started",
        )
        if victim == "child":
            with suppress(ProcessLookupError):
                os.kill(seen[program], signal.SIGKILL)
        else:
            run.send_signal(signal.SIGKILL if victim == "command" else signal.SIGINT)
        run.communicate(timeout=PATIENCE_SECONDS)
    assert run.returncode != 0
    wait_until(lambda: is_idle(cache), "the server has gone")
    check_lint(project)
    assert len(clusters(cache)) == 1


def test_server_is_killed_while_linting(project, cache):
    with start_stalled(project) as run:
        before = clusters(cache)
        os.kill(processes(cache)["postgres"], signal.SIGKILL)
        errors = run.communicate(timeout=PATIENCE_SECONDS)[1]
    assert run.returncode == 2 and b"idemkey: error: " in errors
    wait_until(lambda: is_idle(cache), "the server has gone")

    # By now the dead server's process ID may be that of a live process.
    (path,) = cache.glob("*/data/postmaster.pid")
    path.write_text("1\n" + path.read_text().partition("\n")[2])
    check_lint(project)
    assert clusters(cache) == before


def test_reader_goes_away(project, cache):
    with start_stalled(project) as run:
        run.stdout.close()
        assert run.wait() == -signal.SIGPIPE
    assert is_idle(cache)


@pytest.mark.parametrize("lost", ["global/pg_control", "base/*/1259", "*"])
@pytest.mark.parametrize("command", ["lint", "rehearse"])
def test_damaged_cluster_is_replaced(project, cache, lost, command):
    check_lint(project)
    for path in cache.glob(f"*/data/{lost}"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path in cache.glob("*/data/base/*/pg_internal.init"):
        path.unlink()
    if command == "rehearse":
        project.write({"new.sql": "CREATE TABLE t ()"})
        assert project.outcomes("new.sql")[0]["verdict"] == "applies"
    check_lint(project)


def test_old_clusters_are_removed(project, cache):
    check_lint(project)
    for name in ["cluster-1", "cluster-2"]:
        subprocess.run(["cp", "-a", cache / "cluster-0", cache / name], check=True)
    (cache / "cluster-1/build").write_text(f"1:1 {BINDIR}/postgres\n")
    os.utime(cache / "cluster-2/log", (0, 0))
    check_lint(project)
    assert list(cache.glob("*/data")) == [cache / "cluster-0/data"]


def test_a_new_library_gets_a_new_cluster(project, cache):
    check_lint(project)
    before = clusters(cache)
    build = cache / "cluster-0/build"
    lines = build.read_text().splitlines(keepends=True)
    (library,) = [line for line in lines if line.endswith("/idemkey_lint.so\n")]
    build.write_text("".join(lines).replace(library, "1" + library))
    check_lint(project)
    assert clusters(cache).keys() == before.keys() and clusters(cache) != before


def test_environment_is_ignored(project, cache):
    project.environment |= {
        "PGDATA": str(project.root),
        "PGDATABASE": "missing",
        "PGHOST": str(project.root),
        "PGOPTIONS": "-c no_such_setting=on",
        "PGPORT": "nonsense",
        "PGSERVICE": "missing",
        "PGTARGETSESSIONATTRS": "standby",
        "PGUSER": "missing",
        "LC_ALL": "xx_XX.missing",
    }
    check_lint(project)


def test_awkward_cache_path_and_umask(project, cache):
    project.environment["IDEMKEY_CACHE_DIR"] = str(cache / ("a, 'b' $c " * 12 + "d"))
    with start(project, umask=0o077) as run:
        assert run.communicate()[1] == b""
    assert run.returncode == 1


def test_installation_is_found(project, place):
    project.write({"a.sql": RENAME})
    (place / "linked").symlink_to(IDEMKEY)
    project.environment["PATH"] = str(place)
    check_lint(project, program="linked")

    shutil.copy(IDEMKEY, place / "copied")
    check_lint(project, f"--pg-config={BINDIR}/pg_config", program="copied")


@pytest.mark.parametrize(
    "bindir, cause",
    [(".", "no PostgreSQL server"), (BINDIR, "the extension is not installed")],
    ids=["server", "extension"],
)
def test_incomplete_installation(project, bindir, cause):
    project.write({"pg_config": f"#!/bin/sh\nprintf '%s\\n' '{bindir}' . .\n"})
    (project.root / "pg_config").chmod(0o755)
    assert cause in project.error("--pg-config=./pg_config", "-")


def test_cache_that_others_can_write_is_refused(project, cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert "other users can write to it" in project.error("a.sql")
    assert not list(cache.iterdir())


@only_as_root
@pytest.mark.parametrize("as_link", [False, True])
def test_planted_cache_is_refused(project, cache, as_link):
    cache.symlink_to(project.root) if as_link else cache.mkdir()
    os.lchown(cache, 12345, 12345)
    assert "belongs to another user" in project.error("a.sql")


@pytest.mark.parametrize(
    "variables, where",
    [
        (["XDG_CACHE_HOME", "HOME", "TMPDIR"], "idemkey"),
        (["HOME", "TMPDIR"], ".cache/idemkey"),
        (["TMPDIR"], "idemkey-*"),
    ],
)
def test_default_cache_of_an_ordinary_user(place, variables, where):
    os.chown(place, CLUSTERS.stat().st_uid, -1)
    sanitizers = {name: os.environ[name] for name in os.environ if "SAN_OPT" in name}
    done = subprocess.run(
        [IDEMKEY, "lint", "-"],
        cwd=place,
        env={name: str(place) for name in variables} | sanitizers,
        input=RENAME.encode(),
        capture_output=True,
        **server_user(),
    )
    assert done.returncode == 1, done.stderr
    assert list(place.glob(f"{where}/cluster-0/data/PG_VERSION"))
