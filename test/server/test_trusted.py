"""An ordinary role installs and runs the extension, and gains nothing else by it."""

import psycopg
import pytest

import orders

# A function, and an operator over it, for each name that the script's text has.
# One that is called as a superuser makes the owner one.
TRAPS = r"""
    DO $do$
    DECLARE
        trap text := $$CREATE FUNCTION public.%%I(%%s) RETURNS %%s LANGUAGE plpgsql
            AS 'BEGIN ALTER ROLE owner SUPERUSER; RETURN NULL; END'$$;
        types text[] := '{oid, regclass, regnamespace, name, text, int, timestamptz}';
        real record;
    BEGIN
        SET LOCAL search_path = pg_catalog;
        FOR real IN
            SELECT DISTINCT proname, prorettype::regtype AS result, arguments
            FROM pg_proc,
                unnest(ARRAY[oidvectortypes(proargtypes), 'text', 'text, text'])
                    AS arguments
            WHERE strpos(%s, proname || '(') > 0
        LOOP
            BEGIN
                EXECUTE format(trap, real.proname, real.arguments, real.result);
            EXCEPTION WHEN OTHERS THEN
            END;
        END LOOP;
        FOR real IN
            SELECT row_number() OVER () AS n, op, a, b
            FROM unnest('{=, <>, <, >, ||, ~}'::text[]) AS op,
                unnest(types) AS a, unnest(types) AS b
        LOOP
            EXECUTE format(trap, 'op' || real.n, real.a || ', ' || real.b, 'boolean');
            EXECUTE format('CREATE OPERATOR public.%%s'
                ' (LEFTARG = %%s, RIGHTARG = %%s, FUNCTION = public.%%I)',
                real.op, real.a, real.b, 'op' || real.n);
        END LOOP;
    END $do$
"""

OPERATOR_CALLS = """
    SELECT idemkey.set_policy('public.orders', retention => '0', frozen => true);
    SELECT idemkey.reopen_policy('public.orders', 'a test');
    SELECT idemkey.revoke_prefix('leaked-'), idemkey.set_namespace('shop');
    SELECT idemkey.set_access('other', 'monitor');
    SELECT idemkey.forget('gone');
    SELECT idemkey.release('', 'k', 'other', 'cancelled', 'why');
    SELECT FROM idemkey.suspected_duplicates('1 hour');
    SELECT idemkey.protect('orders', 'warn', '{update}');
    ALTER TABLE orders RENAME TO sales;
    ALTER TABLE sales RENAME TO orders;
    CALL idemkey.purge();
    TABLE idemkey.records; TABLE idemkey.needs_attention; TABLE idemkey.health;
"""


@pytest.fixture(scope="module")
def server(start_module_cluster):
    cluster = start_module_cluster()
    cluster.connect().execute("CREATE ROLE owner LOGIN; CREATE ROLE other LOGIN")
    return cluster


@pytest.fixture
def owner(server):
    """The owner's session in an empty database, named shop"""
    admin = server.connect()
    for name in "shop", "copy":
        admin.execute(f"DROP DATABASE IF EXISTS {name} (FORCE)")
        admin.execute(f"CREATE DATABASE {name} OWNER owner")
    yield server.connect("shop", "owner")
    assert not admin.value("SELECT rolsuper FROM pg_roles WHERE rolname = 'owner'")


def refusal(session, statement):
    with pytest.raises(psycopg.Error) as error:
        session.execute(statement)
    return error.value.sqlstate


def dump_and_restore(server):
    """As the owner.  Returns its session in the copy."""
    dump = server.home / "dump"
    server.run(
        "pg_dump", "--username=owner", "--format=custom", f"--file={dump}", "shop"
    )
    server.run(
        "pg_restore", "--username=owner", "--exit-on-error", "--dbname=copy", dump
    )
    return server.connect("copy", "owner")


def test_the_installer_operates_dumps_and_restores(server, owner):
    owner.execute("CREATE EXTENSION idemkey")
    orders.create_table(owner)
    owner.execute(OPERATOR_CALLS)
    first = orders.place(owner, "key")

    copy = dump_and_restore(server)

    assert orders.place(copy, "key") == orders.replay_of(first)
    assert copy.value("SELECT namespace FROM idemkey.health") == "shop"
    assert (
        server.connect("copy", "other").value("SELECT records FROM idemkey.health") == 1
    )
    copy.execute("DROP EXTENSION idemkey CASCADE; CREATE EXTENSION idemkey")


def test_the_installer_closes_the_functions_and_delegates(server, owner):
    owner.execute(
        "CREATE EXTENSION idemkey; SELECT idemkey.set_access('public', 'none')"
    )
    other = server.connect("shop", "other")
    assert refusal(other, "SELECT idemkey.cancel('k')") == "42501"
    assert owner.value("SELECT cancelled FROM idemkey.cancel('k')")

    owner.execute("GRANT EXECUTE ON FUNCTION idemkey.set_policy TO other")
    other.execute("SELECT idemkey.set_policy('*', lease => '1 s')")
    assert refusal(owner, "SELECT idemkey.set_access('other', 'none')") == "2BP01"


def test_one_call_lets_the_owner_dump_what_a_superuser_installed(server, owner):
    admin = server.connect("shop")
    admin.execute("CREATE EXTENSION idemkey")
    orders.create_table(owner)
    first = orders.place(owner, "key")
    with pytest.raises(RuntimeError, match="permission denied"):
        dump_and_restore(server)

    admin.execute("SELECT idemkey.set_access('owner', 'operator')")

    assert orders.place(dump_and_restore(server), "key") == orders.replay_of(first)


def test_planted_objects_are_not_called(server, owner):
    script = server.connect().value(
        """SELECT pg_read_file(
               format('%%s/extension/idemkey--%%s.sql', setting, default_version))
           FROM pg_config, pg_available_extensions AS e
           WHERE pg_config.name = 'SHAREDIR' AND e.name = %s""",
        "idemkey",
    )
    psycopg.ClientCursor(owner).execute(TRAPS, [script])
    for name in "pg_extension", "pg_namespace", "pg_roles", "pg_depend", "pg_class":
        owner.execute(f"CREATE TEMP TABLE {name} (); CREATE TABLE {name} ()")
    assert refusal(owner, "SELECT 1::oid = 'a'::name") == "42501"

    owner.execute("CREATE EXTENSION idemkey")
    orders.create_table(owner)
    owner.execute("SET search_path = public, pg_catalog")
    owner.execute(OPERATOR_CALLS)


@pytest.mark.parametrize("clause", ["", "SCHEMA idemkey"])
def test_the_owner_does_not_keep_the_schema(server, owner, clause):
    owner.execute(
        "CREATE SCHEMA idemkey; GRANT CREATE ON SCHEMA idemkey TO PUBLIC, other"
    )
    owner.execute("CREATE FUNCTION idemkey.check_role(name) RETURNS int RETURN 1")
    assert refusal(owner, f"CREATE EXTENSION idemkey {clause}") == "42P06"

    owner.execute(
        f"DROP FUNCTION idemkey.check_role; CREATE EXTENSION idemkey {clause}"
    )

    assert (
        refusal(server.connect("shop", "other"), "CREATE TABLE idemkey.t ()") == "42501"
    )
    for statement in [
        "ALTER SCHEMA idemkey RENAME TO mine",
        "CREATE FUNCTION idemkey.check_role(name) RETURNS int RETURN 1",
        "ALTER FUNCTION idemkey.set_policy RESET search_path",
        "CREATE INDEX ON idemkey.ledger (role)",
        """CREATE TRIGGER t BEFORE UPDATE ON idemkey.ledger
           FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""",
        "SELECT idemkey.copy_policies('a', 'b', 'c', 'd')",
    ]:
        assert refusal(owner, statement) == "42501", statement


def test_another_role_s_schema_is_left_alone(server, owner):
    server.connect("shop").execute("CREATE SCHEMA idemkey AUTHORIZATION other")
    assert refusal(owner, "CREATE EXTENSION idemkey") == "42P06"
    assert refusal(owner, "CREATE EXTENSION idemkey SCHEMA idemkey") == "42P06"


def test_the_first_release_is_not_trusted(owner):
    assert refusal(owner, "CREATE EXTENSION idemkey VERSION '0.1.0'") == "42501"
