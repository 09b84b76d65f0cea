"""--db: the catalog is the past."""

import signal
import subprocess

import pytest

from cluster import wait_until
from command import CREATE, IDEMKEY, NARROW, RENAME, WIDEN


def conninfo(cluster, user="postgres"):
    return f"--db=host={cluster.home} port=5432 dbname=postgres user={user}"


@pytest.fixture
def db(cluster):
    cluster.connect().execute(NARROW + CREATE)
    return conninfo(cluster)


def test_earlier_files_are_not_read(project, db):
    project.write({"1.sql": b"\xff", "2.sql": WIDEN + RENAME})
    assert project.findings(db, "2.sql") == [("2.sql", "rename-column")]


def test_the_files_are_one_deploy(project, db):
    project.write({"a/1.sql": "CREATE TABLE extra (id int);"})
    project.write({"b/2.sql": "CREATE INDEX by_id ON extra (id);"})
    assert project.rules(db, "a", "b") == []
    assert project.rules(db, "b") == ["blocking-index"]


def test_password_stays_out_of_the_servers_log(project, cluster, db):
    project.write({"1.sql": RENAME})
    logged = f"{db} password=s3cret options='-c log_statement=all'"
    assert project.rules(logged, "1.sql") == ["rename-column"]
    assert "RENAME name" in cluster.log.read_text()
    assert "s3cret" not in cluster.log.read_text()


def test_with_since(project, db):
    project.write({"1.sql": NARROW, "2.sql": CREATE})
    project.commit()
    project.write({"2.sql": "DROP TABLE tag;", "3.sql": WIDEN})
    assert project.findings(db, "--since=HEAD", ".") == [("2.sql", "edited-migration")]


def test_baseline_of_earlier_files_is_left_out(project, db):
    project.write({"V1__a.sql": NARROW + CREATE})
    project.commit()
    project.write({"B1__all.sql": NARROW + CREATE, "V2__b.sql": RENAME})
    assert project.findings(db, "--since=HEAD", ".") == [("V2__b.sql", "rename-column")]


def test_ctrl_c_stops_the_servers_work(project, cluster, db):
    holder, watcher = cluster.connect(), cluster.connect()
    running = """SELECT count(*) FROM pg_stat_activity
                 WHERE application_name = 'idemkey' AND wait_event = 'relation'"""
    project.write({"1.sql": RENAME})
    holder.execute("BEGIN; LOCK pg_catalog.pg_policy")
    with subprocess.Popen([IDEMKEY, "lint", db, project.root]) as command:
        try:
            wait_until(lambda: watcher.value(running) == 1, "lint is at work")
        finally:
            command.send_signal(signal.SIGINT)
    assert command.returncode == -signal.SIGINT
    wait_until(lambda: watcher.value(running) == 0, "the server has stopped")


def test_rows_are_those_of_the_function(project, cluster, db):
    project.write({"1.sql": RENAME})
    (expected,) = cluster.connect().row(
        "SELECT json_agg(f) FROM idemkey.lint(%s, '1.sql') f", RENAME
    )
    assert project.rows(db, "1.sql") == expected


def test_as_an_ordinary_role_who_cannot_write(project, cluster, db):
    cluster.connect().execute(
        "CREATE ROLE ci LOGIN; ALTER ROLE ci SET default_transaction_read_only = on"
    )
    project.environment["PGCLIENTENCODING"] = "LATIN1"
    output = project.lint(conninfo(cluster, "ci"), "-", stdin="DROP TABLE 注文;").stdout
    assert "注文" in output.splitlines()[0]


def test_a_name_alone_takes_the_rest_from_the_environment(project, cluster, db):
    project.environment = cluster.environment
    assert project.rules("--db=postgres", "-", stdin=WIDEN) == []


def test_out_of_order(project, db):
    project.write({"1_a.up.sql": NARROW, "3_c.up.sql": CREATE})
    project.commit()
    project.write({"2_b.up.sql": WIDEN})
    assert project.rules(db, "--since=HEAD", ".") == ["out-of-order"]


def test_unreachable(project, cluster):
    cluster.stop()
    message = project.error(conninfo(cluster) + " password=hush", "-", stdin=RENAME)
    assert "could not connect to the database" in message
    assert "hush" not in message
