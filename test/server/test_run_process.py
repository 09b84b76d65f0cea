"""--run: the command's process, its port, and the ways in which it can fail."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from cluster import wait_until
from command import IDEMKEY, RENAME

MIGRATE = """psql -Xq -c 'CREATE TABLE done (name text)' -c 'CREATE TABLE t ()' \\
    -c "INSERT INTO done VALUES ('1_a')" """

# One process stays in the shell's group, and one leaves it as a daemon does.
LINGER = """sleep 600 & echo $! >> pids
    (setsid sh -c 'echo $$ >> pids; exec sleep 600' &)
    until [ $(wc -l < pids) = 2 ]; do sleep 0.01; done
    echo $PGPORT > port
"""


@pytest.fixture(autouse=True)
def migration(project):
    project.write({"m/1_a.py": ""})


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def anything_is_left(project):
    pids = (project.root / "pids").read_text().split()
    with socket.socket() as client:
        port = int((project.root / "port").read_text())
        return client.connect_ex(("127.0.0.1", port)) == 0 or any(map(is_alive, pids))


def test_each_variable_reaches_the_scratch_server_and_nothing_else(project):
    project.environment |= {"PGSERVICE": "live", "DATABASE_URL": "live", "OWN": "kept"}
    command = f"""set -e; env > env; id -u > user; {MIGRATE}
        for url in "$DATABASE_URL" "${{JDBC_DATABASE_URL#jdbc:}}"; do
            env -i PATH="$PATH" psql -XAtw "$url" -c 'TABLE done' >> seen
        done"""
    assert project.rows("--run", command, "m") == []
    variables = (project.root / "env").read_text().splitlines()
    assert "OWN=kept" in variables and "PGSERVICE=live" not in variables
    assert (project.root / "seen").read_text() == "1_a\n1_a\n"
    assert (project.root / "user").read_text() == f"{os.geteuid()}\n"


def test_the_port_is_on_loopback_and_needs_a_new_password(project):
    command = f"""{MIGRATE}; echo $PGPASSWORD >> passwords
        psql -XAtc 'SHOW listen_addresses' > address
        ! PGPASSWORD=wrong psql -Xw -c 'SELECT 1' 2> refusal"""
    for _ in range(2):
        assert project.rows("--run", command, "m") == []
    assert "password authentication failed" in (project.root / "refusal").read_text()
    assert (project.root / "address").read_text() == "127.0.0.1\n"
    assert len(set((project.root / "passwords").read_text().split())) == 2


def test_a_run_leaves_nothing_in_the_cached_cluster(project):
    for _ in range(2):
        assert project.rows("--run", f"createuser shop && {MIGRATE}", "m") == []


def test_a_failure_shows_the_end_of_the_output(project):
    command = f"{MIGRATE}; seq 100000; printf 'it \\033broke' >&2; exit 3"
    message = project.error("--run", command, "m")
    assert "failed with exit status 3\nIts output:\n..." in message
    assert message.endswith("100000\nit \\x1Bbroke\n")


@pytest.mark.parametrize("command", ["echo done", "echo done; false"])
def test_a_command_that_never_connects_may_have_its_own_database(project, command):
    message = project.error("--run", command, "m")
    assert "never connected" in message and "its own database setting" in message
    assert message.endswith("Its output:\ndone\n")


def test_nothing_outlives_a_command_that_succeeds(project):
    assert project.rows("--run", LINGER + MIGRATE, "m") == []
    assert not anything_is_left(project)


def test_nothing_outlives_the_time_limit(project):
    command = LINGER + "trap '' TERM; echo waiting; psql -c 'SELECT pg_sleep(600)'"
    message = project.error("--run", command, "--timeout=1", "m")
    assert "time limit of 1 s" in message and "waiting" in message
    assert not anything_is_left(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_a_signal(project, number):
    with subprocess.Popen(
        [IDEMKEY, "lint", "--run", LINGER + "touch ready; sleep 600", "m"],
        cwd=project.root,
    ) as process:
        wait_until((project.root / "ready").exists, "the command to start")
        assert anything_is_left(project)
        process.send_signal(number)
    wait_until(lambda: not anything_is_left(project), "the processes to end")


def test_standard_input_is_read_and_never_run(project):
    assert "not standard input" in project.error("--run=false", "-")
    project.write({".idemkey.json": {"run": "false"}})
    assert project.rules("-", stdin=RENAME) == ["rename-column"]


def test_a_folder_of_code_suggests_the_flag(project):
    assert "give --run the command" in project.error("m")
