"""Each release's script stays as it was, and updates to what a fresh install is."""

import hashlib
import re
from pathlib import Path

import psycopg
import pytest

import orders

SCRIPTS = Path(__file__).parents[2] / "sql"
INSTALL = SCRIPTS / "portable/install.sql"
DUMPS = Path(__file__).with_name("released")

# The start of each script's SHA-256
RELEASES = {"0.1.0": "72ae0afecb23f65e", "0.2.0": "ed655cdc15108177"}

# A retry of each call in released/calls.sql, and its answer
ANSWERS = {
    """SELECT result::text, replayed FROM idemkey.insert('things', 'k-1',
        '{"name": "crème", "price": 19.9, "tags": ["a"]}')""": (
        '{"id": 1, "name": "crème", "tags": ["a"], "price": 19.90}',
        True,
    ),
    """SELECT * FROM idemkey.insert('things', '0190c5a4-7b1e-7c3d-9f2a-5e8d4b6a1c07',
        '{"name": null}', 'café')""": (
        {"id": 2, "name": None, "tags": None, "price": None},
        True,
    ),
    """SELECT * FROM idemkey.execute('count', 'k-2',
        'SELECT $1::bigint AS n, true AS b FROM things LIMIT 1',
        '[-9007199254740993]')""": (
        {"count": 1, "rows": [{"n": -9007199254740993, "b": True}]},
        True,
    ),
    "SELECT * FROM idemkey.execute('credit', 'k-8', 'SELECT credit($1)', '[5]')": (
        {"count": 1, "rows": [{"credit": 5}]},
        True,
    ),
    """SELECT * FROM idemkey.claim('checkout', 'k-3', '[1, {"a": false}]')""": (
        {"at": "2026-01-02T03:04:05", "more": [10**40, None, {}]},
        True,
    ),
    "SELECT rule FROM idemkey.lint('SELEC')": ("syntax-error",),
    "SELECT action, result FROM idemkey.start('charge', 'k-6', '1')": (
        "replay",
        "ch_1",
    ),
    "SELECT key::text, owner, context, last_error FROM idemkey.needs_attention": (
        "k-7",
        "billing",
        {"order": 7},
        "timeout",
    ),
}
REFUSALS = {"k-1": "IK001", "k-4": "IK008", "k-5": "IK003", "leaked-1": "IK004"}


def install(cluster, database, version=None):
    cluster.connect().execute(f"CREATE DATABASE {database}")
    session = cluster.connect(database)
    clause = f"VERSION '{version}'" if version else ""
    session.execute(f"CREATE EXTENSION idemkey {clause}")
    return session


def definitions(cluster, database):
    """Only a dump for pg_upgrade spells out an extension's members."""
    dump = cluster.run("pg_dump", "--schema-only", "--binary-upgrade", database)
    accidents = r".*binary_upgrade_set_.*\n|(?<=['{,])\d{3,}(?=['},])|restrict \w+"
    return re.sub(accidents, "", dump)


@pytest.mark.parametrize("version", RELEASES)
def test_script_is_unchanged(version):
    script = (SCRIPTS / f"idemkey--{version}.sql").read_bytes()
    assert hashlib.sha256(script).hexdigest()[:16] == RELEASES[version]


@pytest.mark.parametrize("version", RELEASES)
def test_update_equals_a_fresh_install(start_cluster, version):
    cluster = start_cluster()
    install(cluster, "fresh")
    updated = install(cluster, "updated", version)
    updated.execute("ALTER EXTENSION idemkey UPDATE")
    fresh = definitions(cluster, "fresh")
    assert definitions(cluster, "updated") == fresh

    # Check that the comparison would notice a difference in a member.
    updated.execute("ALTER FUNCTION idemkey.derive STRICT")
    assert definitions(cluster, "updated") != fresh


@pytest.mark.parametrize("way", ["not updated", "updated", "restored"])
@pytest.mark.parametrize("version", RELEASES)
def test_stored_data_opens(start_cluster, version, way):
    session = install(start_cluster(), "shop", None if way == "restored" else version)
    session.execute("CREATE TABLE things (name text)")
    session.execute("CREATE FUNCTION credit(int) RETURNS int RETURN -$1")
    session.execute((DUMPS / f"{version}.sql").read_text())
    if way == "updated":
        session.execute("ALTER EXTENSION idemkey UPDATE")

    assert {query: session.row(query) for query in ANSWERS} == ANSWERS
    for key, sqlstate in REFUSALS.items():
        scope = "gone" if key == "k-5" else ""
        with pytest.raises(psycopg.Error) as refusal:
            session.row("SELECT idemkey.insert('things', %s, '{}', %s)", key, scope)
        assert refusal.value.sqlstate == sqlstate
    assert session.value("SELECT count(*) FROM things") == 0
    if version != "0.1.0":
        assert not session.value(
            """SELECT idemkey.enqueue('mail', 'k-9', '{"to": 7}')"""
        )
        assert session.row("SELECT request FROM idemkey.outbox") == ({"to": 7},)


def test_a_session_works_before_and_after_the_update(start_cluster):
    cluster = start_cluster()
    admin, session = install(cluster, "shop", "0.1.0"), cluster.connect("shop")
    orders.create_table(admin)
    admin.execute("SELECT idemkey.set_policy('charge', retention => '0')")
    first = orders.place(session, "before")
    session.execute("SELECT idemkey.start('charge', 'paid', '1')")
    session.execute("SELECT idemkey.succeed('paid', 1)")
    session.execute("CALL idemkey.purge()")

    admin.execute("ALTER EXTENSION idemkey UPDATE")

    assert orders.place(session, "before") == orders.replay_of(first)
    second = orders.place(session, "after")
    assert orders.place(admin, "after") == orders.replay_of(second)
    assert session.value("SELECT state FROM idemkey.status('paid')") == "expired"


def test_the_update_keeps_what_was_set(start_cluster):
    cluster = start_cluster()
    session = install(cluster, "shop", "0.1.0")
    session.execute(
        """
        CREATE ROLE operator LOGIN;
        GRANT EXECUTE ON FUNCTION idemkey.set_policy TO operator;
        GRANT SELECT ON ALL TABLES IN SCHEMA idemkey TO operator;
        REVOKE ALL ON FUNCTION idemkey.cancel FROM PUBLIC;
        ALTER DATABASE shop SET idemkey.namespace = 'shop=eu';
        CREATE TABLE parent (n int);
        CREATE TABLE child () INHERITS (parent);
        INSERT INTO child VALUES (1);
        SELECT idemkey.protect('parent', commands => '{update}');
        """
    )

    def dumped_grants():
        dump = cluster.run(
            "pg_dump", "--username=operator", "-Tparent", "-Tchild", "shop"
        )
        return sorted(re.findall("^(?:GRANT|REVOKE) .*", dump, re.M))

    grants = dumped_grants()
    session.execute("ALTER EXTENSION idemkey UPDATE")

    grants.append("GRANT SELECT ON TABLE idemkey.outbox TO operator;")
    grants = [
        each.replace("frozen boolean", "frozen boolean, retry_for interval")
        for each in grants
    ]
    assert dumped_grants() == sorted(grants) and len(grants) > 4
    assert session.value("SELECT namespace FROM idemkey.health") == "shop=eu"
    with pytest.raises(psycopg.Error, match="protected table"):
        session.execute("UPDATE parent SET n = 2")


def test_the_outbox_is_as_closed_as_start_was(start_cluster):
    cluster = start_cluster()
    session = install(cluster, "shop", "0.1.0")
    session.execute(
        """
        CREATE ROLE app;
        CREATE ROLE stranger;
        REVOKE ALL ON FUNCTION idemkey.start FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION idemkey.start TO app;
        ALTER EXTENSION idemkey UPDATE;
        """
    )
    session.execute("CREATE DATABASE restored")
    cluster.run("psql", "restored", input=cluster.run("pg_dump", "shop"))

    for database in "shop", "restored":
        callers = cluster.connect(database).execute(
            """SELECT role, name FROM unnest('{app, stranger}'::name[]) AS role,
                unnest('{idemkey.enqueue, idemkey.take}'::regproc[]) AS name
            WHERE has_function_privilege(role, name, 'EXECUTE')"""
        )
        assert sorted(callers) == [("app", "idemkey.enqueue"), ("app", "idemkey.take")]


@pytest.mark.parametrize("portable", [False, True])
def test_effects_and_their_policies_survive_the_update(start_cluster, portable):
    cluster = start_cluster()
    session = cluster.connect()
    old, update = (
        [(DUMPS / "portable-0.2.0.sql").read_text(), INSTALL.read_text()]
        if portable
        else [
            "CREATE EXTENSION idemkey VERSION '0.2.0'",
            "ALTER EXTENSION idemkey UPDATE",
        ]
    )
    session.execute(old)
    session.execute(
        """CREATE ROLE operator LOGIN;
        SELECT idemkey.set_access('operator', 'operator'),
            idemkey.set_policy('charge', on_lapse => 'retry', frozen => true),
            idemkey.enqueue('charge', 'lapsed', '1'),
            idemkey.enqueue('charge', 'owed', '2')"""
    )
    sent = session.value("SELECT downstream_key FROM idemkey.take('charge', 1, '1 us')")

    session.execute(update)

    operator = cluster.connect(user="operator")
    operator.execute("SELECT idemkey.set_policy('*', retry_for => '1 hour')")
    policy = "SELECT retry_for::text FROM idemkey.policies WHERE frozen"
    assert session.value(policy) == "23:00:00"
    assert session.value("SELECT array_agg(DISTINCT writer) FROM idemkey.outbox") == [
        "postgres"
    ]
    taken = session.execute(
        "SELECT key::text, attempt, downstream_key FROM idemkey.take('charge', 9)"
    ).fetchall()
    assert (taken[0][:2], taken[1]) == (("owed", 1), ("lapsed", 2, sent))
