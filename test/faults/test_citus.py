"""Before distribute(), a keyed write on Citus commits with its record or is refused."""

import psycopg
import pytest

import citus
from cluster import IS_PORTABLE

SCHEMA = """
    SET LOCAL citus.multi_shard_modify_mode = sequential;
    CREATE TABLE near (n int);
    CREATE TABLE spread (n int);
    CREATE TABLE copied (n int);
    SELECT create_distributed_table('spread', 'n', shard_count => 2);
    SELECT create_reference_table('copied');
    CREATE FUNCTION write(n int) RETURNS void LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO spread VALUES (n); END';
"""
DELEGATE = "SELECT create_distributed_function('write(int)', 'n', 'spread', true)"

CALLS = [
    "SELECT idemkey.insert('{}', 'a', '{{\"n\": 1}}')",
    "SELECT idemkey.execute('op', 'b', 'INSERT INTO {} VALUES (1)')",
    """SELECT idemkey.claim('op', 'c', '1'); INSERT INTO {} VALUES (1);
       SELECT idemkey.complete('c', '1')""",
    """SELECT idemkey.claim('op', 'd', '1'); SELECT idemkey.complete('d', '1');
       COPY {} FROM PROGRAM 'echo 1'""",
]


@pytest.fixture
def start_node(start_cluster):
    return lambda: citus.start_node(start_cluster)


def coordinate(coordinator, *workers):
    session = coordinator.connect()
    if IS_PORTABLE:
        coordinator.connect(user="installer").install()
    else:
        session.install()
    session.row("SELECT citus_set_coordinator_host(%s, 5432)", str(coordinator.home))
    for worker in workers:
        session.row("SELECT citus_add_node(%s, 5432)", str(worker.home))
    if not workers:
        session.execute("UPDATE pg_dist_node SET shouldhaveshards = true")
    session.execute(SCHEMA)
    return session


def test_a_write_to_a_worker_is_refused(start_node):
    session = coordinate(start_node(), start_node())
    for call in CALLS:
        with pytest.raises(
            psycopg.errors.FeatureNotSupported, match="distributed"
        ) as e:
            session.execute(call.format("spread"))
        assert ("idemkey.distribute" in str(e.value)) == IS_PORTABLE
    session.execute(DELEGATE)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="another node"):
        with session.transaction():
            session.execute("SELECT idemkey.claim('op', 'e', '1')")
            session.execute("SELECT write(1)")
            session.execute("SELECT idemkey.complete('e', '1')")
    assert session.value("SELECT count(*) FROM spread") == 0
    assert session.value("SELECT count(*) FROM idemkey.records") == 0


@pytest.mark.parametrize("workers, table", [(1, "near"), (1, "copied"), (0, "spread")])
def test_a_write_that_commits_with_its_record_passes(start_node, workers, table):
    session = coordinate(start_node(), *(start_node() for _ in range(workers)))
    for call in CALLS:
        with session.transaction():
            session.execute("SELECT count(*) FROM spread WHERE n = 1")
            session.execute(call.format(table))
    assert session.value(f"SELECT count(*) FROM {table}") == len(CALLS)
