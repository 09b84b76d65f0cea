"""A keyed write may not reach a server that would commit it apart from its record."""

import psycopg
import pytest

SCHEMA = """
    CREATE EXTENSION postgres_fdw;
    CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '{host}', dbname 'far');
    CREATE USER MAPPING FOR CURRENT_USER SERVER far;
    CREATE TABLE parted (n int) PARTITION BY LIST (n);
    CREATE TABLE near PARTITION OF parted FOR VALUES IN (0);
    CREATE FOREIGN TABLE far PARTITION OF parted FOR VALUES IN (1, 2) SERVER far;
    CREATE VIEW shown AS TABLE far;
    CREATE FUNCTION reach() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO far VALUES (2); RETURN NULL; END';
    CREATE TABLE relayed (n int);
    CREATE TRIGGER reach AFTER INSERT ON relayed EXECUTE FUNCTION reach();
    CREATE TABLE deferred (n int);
    CREATE CONSTRAINT TRIGGER reach AFTER INSERT ON deferred INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION reach();
    CREATE FUNCTION write() RETURNS void LANGUAGE sql AS 'INSERT INTO far VALUES (2)';
    SELECT idemkey.enqueue('op', 'owed', '1');
"""

CLAIM = "SELECT idemkey.claim('op', 'k', '1', 'acme')"
COMPLETE = "SELECT idemkey.complete('k', '1', 'acme')"
SUCCEED = "SELECT idemkey.succeed('owed', 1)"
IMMEDIATE = "SET CONSTRAINTS ALL IMMEDIATE"

WRITES = [
    "INSERT INTO far VALUES (2)",
    "INSERT INTO parted VALUES (2)",
    "WITH w AS (INSERT INTO parted VALUES (2)) SELECT",
    "UPDATE parted SET n = 2",
    "DELETE FROM shown",
    "TRUNCATE parted",
    "COPY parted FROM PROGRAM 'echo 2'",
    "INSERT INTO relayed VALUES (1)",
    "INSERT INTO deferred VALUES (1)",
    "SELECT write()",
]
TRANSACTIONS = [
    *([CLAIM, write, COMPLETE] for write in WRITES),
    [CLAIM, COMPLETE, WRITES[0]],
    [CLAIM, COMPLETE, IMMEDIATE, WRITES[0]],
    [SUCCEED, WRITES[0]],
    [IMMEDIATE, SUCCEED, IMMEDIATE, WRITES[0]],
    ["SELECT idemkey.insert('relayed', 'k', '{}')"],
    ["SELECT idemkey.execute('op', 'k', 'SELECT write()')"],
]


@pytest.fixture(scope="module", params=["extension", "portable"])
def session(start_module_cluster, request):
    cluster = start_module_cluster()
    session = cluster.connect()
    session.install(portable=request.param == "portable")
    session.execute("CREATE DATABASE far")
    cluster.connect("far").execute("CREATE TABLE far AS SELECT 1 AS n")
    session.execute(SCHEMA.format(host=cluster.home))
    session.execute("SELECT idemkey.take('op', lease => '1 hour')")
    return session


def commit(session, statements):
    with session.transaction():
        for statement in statements:
            session.execute(statement)


@pytest.mark.parametrize("statements", TRANSACTIONS, ids="; ".join)
def test_a_foreign_write_is_refused(session, statements):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='foreign table "far"'):
        commit(session, statements)
    assert session.execute("TABLE far").fetchall() == [(1,)]
    assert session.value("SELECT count(*) FROM idemkey.records WHERE key = 'k'") == 0


def test_reads_and_unkeyed_writes_pass(session):
    claim, complete = (each.replace("'k'", "'read'") for each in (CLAIM, COMPLETE))
    commit(session, [claim, "INSERT INTO parted SELECT n - 1 FROM far", complete])
    assert session.execute("TABLE near").fetchall() == [(0,)]
    assert session.execute("UPDATE far SET n = n").rowcount == 1
