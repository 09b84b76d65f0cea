"""A claim with no scope may use no tenant's schema that its search_path lacked.

The portable edition judges that by the transaction's locks, so each case must commit.
"""

import psycopg
import pytest

SCHEMA = """
    CREATE TABLE items (n int);
    CREATE SCHEMA acme CREATE TABLE orders (n int);
    CREATE SCHEMA globex CREATE TABLE orders (n int);
    CREATE SCHEMA shop CREATE TABLE carts (n int);
    CREATE SCHEMA audit CREATE TABLE carts (n int, changed_at date);
    CREATE SCHEMA archive CREATE TABLE items (n int);
"""


@pytest.fixture(scope="module", params=["extension", "portable"])
def session(start_module_cluster, request):
    session = start_module_cluster().connect()
    session.install(portable=request.param == "portable")
    session.execute(SCHEMA)
    return session


def claim(session, work, scope="", path="public"):
    key = session.value("SELECT gen_random_uuid()::text")
    with session.transaction():
        session.execute(f"SET LOCAL search_path = {path}")
        session.row("SELECT idemkey.claim('op', %s, '1', %s)", key, scope)
        session.execute(work)
        session.row("SELECT idemkey.complete(%s, '1', %s)", key, scope)
    return session.value("SELECT state FROM idemkey.records WHERE key = %s", key)


@pytest.mark.parametrize(
    "work",
    [
        "INSERT INTO acme.orders VALUES (1)",
        "TABLE acme.orders",
        "SET LOCAL search_path = acme, public; INSERT INTO orders VALUES (1)",
        "SET search_path = acme; INSERT INTO orders VALUES (1); RESET search_path",
    ],
)
def test_a_tenants_schema_needs_a_scope(session, work):
    assert claim(session, work, scope="acme") == "succeeded"
    assert claim(session, work, path="acme, public") == "succeeded"
    with pytest.raises(psycopg.Error, match='needs a scope\n.*Schema "acme"'):
        claim(session, work)


@pytest.mark.parametrize("table", ["shop.carts", "audit.carts", "archive.items"])
def test_a_single_tenant_may_have_several_schemas(session, table):
    assert claim(session, f"INSERT INTO {table} VALUES (1)") == "succeeded"
