"""Neither a migration nor the tool of --run reaches any server but the scratch one.

The server that they aim at is a cluster of the test's own.
"""

import os
import socket
import sys

import pytest

from command import IDEMKEY

MIGRATE = """psql -Xq -c 'CREATE TABLE done (name text)' -c 'CREATE TABLE t ()' \\
    -c "INSERT INTO done VALUES ('1_a')" """
HIT = "INSERT INTO hit VALUES (1)"

# Runs the command with some system calls denied, as a container may deny them.
DENY = """#!{python}
import ctypes, os, sys
lib = ctypes.CDLL("libseccomp.so.2")
lib.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(lib.seccomp_init(0x7FFF0000))
for name in {calls}:
    assert not lib.seccomp_rule_add(
        rules, 0x50001, lib.seccomp_syscall_resolve_name(name.encode()), 0)
assert not lib.seccomp_load(rules)
ctypes.CDLL(None).prctl(24, 19)  # As root, give up CAP_SYS_PTRACE.
os.execv("{idemkey}", ["idemkey", *sys.argv[1:]])
"""
CONTAINER = "unshare setns mount pidfd_getfd process_vm_readv ptrace".split()


@pytest.fixture(scope="module")
def live(start_module_cluster):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    cluster = start_module_cluster()
    cluster.connect().execute("CREATE TABLE hit (n int)")
    cluster.configure(listen_addresses="127.0.0.1", port=port, log_connections="on")
    cluster.restart()
    cluster.port = port
    return cluster


@pytest.fixture(params=["tcp", "socket"])
def aim(live, request):
    """A connection string for the live server, and our name for its address."""
    if request.param == "tcp":
        host, name = "127.0.0.1", f"127.0.0.1:{live.port}"
    else:
        host, name = live.home, f'socket "{live.home}/.s.PGSQL.{live.port}"'
    return f"host={host} port={live.port} user=postgres dbname=postgres", name


@pytest.fixture
def connections(live):
    """Counts the connections that the live server has had during the test."""
    before = live.log.read_text().count("connection received")
    return lambda: live.log.read_text().count("connection received") - before


def denied(project, calls):
    program = project.root / "denied"
    program.write_text(DENY.format(python=sys.executable, calls=calls, idemkey=IDEMKEY))
    program.chmod(0o755)
    return program


def reaching(live, where):
    """A migration that goes to the live server in each way, one to a line."""
    options = ", ".join(
        "{} '{}'".format(*each.split("=")) for each in where.split()[:2]
    )
    return f"""CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options});
        CREATE USER MAPPING FOR postgres SERVER far;
        CREATE FOREIGN TABLE far (n int) SERVER far OPTIONS (table_name 'hit');
        SELECT dblink_exec('{where}', '{HIT}');
        INSERT INTO far VALUES (1);
        SELECT dblink_connect('named', '{where}');
        SELECT dblink_exec('named', '{HIT}');
        IMPORT FOREIGN SCHEMA public FROM SERVER far INTO public;
        CREATE VIEW hits AS TABLE hit;
        COPY (SELECT) TO PROGRAM '{live.bindir}/psql "{where}" -c "{HIT}"';
        CREATE TABLE kept (n int);"""


def left_out(rows):
    return [row["line"] for row in rows if "left out" in row["message"]]


def test_a_migration_is_kept_from_other_servers(project, live, aim, connections):
    where, name = aim
    project.write({"m/1_a.sql": reaching(live, where), "m/2_b.sql": "TABLE kept;"})
    rows = project.check("m")
    assert left_out(rows) == [5, 6, 7, 8, 9, 10, 11]
    assert {row["rule"] for row in rows if "left" in row["message"]} == {
        "not-exercised"
    }
    assert "fails-to-apply" not in [row["rule"] for row in rows]
    assert (
        f"m/1_a.sql:5: the statement was left out, since it tried to connect to {name};"
        in project.warnings
    )
    assert connections() == 0


@pytest.mark.parametrize(
    "migration",
    [
        "DO $$ BEGIN PERFORM reach(); EXCEPTION WHEN OTHERS THEN END $$;",
        "BEGIN;\nINSERT INTO deferred VALUES (1);\nCOMMIT;",
        "CREATE SUBSCRIPTION s CONNECTION '{where}' PUBLICATION p"
        " WITH (create_slot = false);",
        "-- migrate:up\nSELECT;\n-- migrate:down\nSELECT reach();",
    ],
)
def test_a_hidden_connection_is_not_exercised(project, aim, connections, migration):
    where, name = aim
    schema = f"""CREATE EXTENSION dblink; CREATE TABLE deferred (n int);
        CREATE FUNCTION reach() RETURNS text RETURN dblink_exec('{where}', '{HIT}');
        CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM reach(); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER t AFTER INSERT ON deferred INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION fire();
        SELECT reach();"""
    ((rule, _, message),) = project.observed(schema, migration.format(where=where))
    assert rule == "not-exercised" and name in message
    assert connections() == 0


def test_a_migration_may_connect_to_the_scratch_server(project):
    own = """SELECT dblink_exec(format('host=%s dbname=%s user=postgres',
        current_setting('data_directory'), current_database()), 'SET jit = off');"""
    assert project.observed("CREATE EXTENSION dblink;", own) == []


def test_the_tool_is_kept_from_other_servers(project, aim, connections):
    where, name = aim
    project.write({"m/1_a.py": ""})
    error = project.error("--run", f"psql -Xw '{where}' -c '{HIT}'", "m")
    assert f"not allowed to connect to {name};" in error and "never connected" in error

    through_the_server = f"""psql -X -c 'CREATE EXTENSION dblink' \\
        -c "SELECT dblink_exec('{where}', '{HIT}')" """
    assert name in project.error("--run", through_the_server, "m")

    done = project.lint(
        "--run", f"(psql -Xw '{where}' -c '{HIT}' &) | cat; {MIGRATE}", "m"
    )
    assert done.returncode == 0 and name in done.stderr
    assert connections() == 0


def test_other_ways_to_connect_are_refused(project, live, connections):
    script = f"""import socket
hosts = {{socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::ffff:127.0.0.1"}}
for family, host in hosts.items():
    for way in "connect", "sendto":
        try:
            with socket.socket(family) as client:
                extra = [b"x", socket.MSG_FASTOPEN] if way == "sendto" else []
                getattr(client, way)(*extra, (host, {live.port}))
        except OSError:
            print("refused")"""
    project.write({"m/1_a.py": "", "ways.py": script})
    assert (
        project.rows("--run", f"{sys.executable} ways.py > seen; {MIGRATE}", "m") == []
    )
    assert (project.root / "seen").read_text() == "refused\n" * 4
    assert connections() == 0


@pytest.mark.parametrize("by", ["flag", "configuration"])
def test_allow_network_lifts_the_fence(project, live, connections, by):
    where = f"host=127.0.0.1 port={live.port} user=postgres"
    flags = ["--allow-network"] if by == "flag" else []
    project.write({"m/1_a.py": "", ".idemkey.json": {"allow_network": not flags}})
    command = f"psql -Xw '{where}' -c '{HIT}'; {MIGRATE}"
    assert project.rows(*flags, "--run", command, "m") == []
    assert connections() == 1

    os.remove(project.root / "m/1_a.py")
    migration = f"SELECT dblink_exec('{where}', '{HIT}');"
    assert project.observed("CREATE EXTENSION dblink;", migration, *flags) == []
    assert connections() > 1


def test_allow_network_is_true_or_false(project):
    project.write({"m/1_a.sql": "", ".idemkey.json": {"allow_network": "false"}})
    assert "must be true or false" in project.error("m")
    assert "takes no value" in project.error("--allow-network=false", "m")


def test_the_fence_works_in_a_container(project, live, aim, connections):
    where, name = aim
    program = denied(project, CONTAINER)
    project.write({"m/1_a.py": "", "s/1_a.sql": reaching(live, where)})
    command = f"psql -Xw '{where}' -c '{HIT}'; {MIGRATE}"
    done = project.lint("--run", command, "m", program=program)
    assert done.returncode == 0 and name in done.stderr
    assert name in project.run("rehearse", "s", program=program).stderr
    assert connections() == 0


def test_without_a_fence(project, live, aim, connections):
    where, _ = aim
    program = denied(project, ["seccomp"])
    project.write({"m/1_a.py": "", "s/1_a.sql": reaching(live, where)})
    error = project.error("--run", f"touch ran; {MIGRATE}", "m", program=program)
    assert "--allow-network" in error and not (project.root / "ran").exists()
    assert project.rows("--allow-network", "--run", MIGRATE, "m", program=program) == []

    done = project.run("rehearse", "s", program=program)
    assert done.returncode == 0 and "not-exercised" in done.stdout, done.stdout
    assert connections() == 0
