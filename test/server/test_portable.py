"""Installing, upgrading and removing the portable edition, and attacks on it.

What its functions do is tested by the suites that both editions share.
"""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

import orders
from cluster import PORTABLE, wait_until

INSTALL = (PORTABLE / "install.sql").read_text()
UNINSTALL = (PORTABLE / "uninstall.sql").read_text()
RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def server(start_cluster):
    cluster = start_cluster()
    admin = cluster.connect()
    admin.execute("CREATE ROLE owner LOGIN; CREATE ROLE anon; CREATE ROLE service")
    admin.execute("CREATE ROLE authenticator LOGIN NOINHERIT IN ROLE anon, service")
    admin.execute("CREATE DATABASE shop OWNER owner")
    return cluster


@pytest.fixture
def owner(server):
    session = server.connect("shop", "owner")
    session.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon")
    session.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO anon")
    session.execute(INSTALL)
    orders.create_table(session)
    return session


def dump(server, database="shop", *options):
    return re.sub(r"restrict \w+", "", server.run("pg_dump", *options, database))


def sqlstate(session, statement, *parameters):
    with pytest.raises(psycopg.Error) as error:
        session.execute(statement, parameters or None)
    return error.value.sqlstate


@pytest.mark.parametrize("script", PORTABLE.glob("*.sql"), ids=lambda path: path.name)
def test_no_runner_sees_a_parameter(script):
    assert re.findall(r"\?|(?<![:\w\\]):\w|^\\|\$\{", script.read_text(), re.M) == []


def test_the_script_passes_our_own_check(project):
    project.write({"migrations/001_idemkey.sql": INSTALL})
    assert project.check("migrations") == []


def test_a_second_run_changes_nothing(server, owner):
    owner.execute("SET search_path = public, pg_catalog")
    with owner.transaction():
        owner.execute(INSTALL, prepare=True)
        assert owner.value("SELECT pg_current_xact_id_if_assigned()") is None
        assert owner.value("SHOW search_path") == "public, pg_catalog"


def test_a_later_script_upgrades_in_place(server, owner):
    first = orders.place(owner, "k")
    owner.execute("SELECT idemkey.set_access('public', 'none')")
    owner.execute("SELECT idemkey.protect('orders'); CREATE TABLE seen (key idemkey)")
    before, version = dump(server), owner.value("SELECT idemkey.portable_version()")
    later = INSTALL.replace(f"'{version}'", "'99.0.0'").replace(
        "retry must", "retry has"
    )

    server.connect("shop").execute(later)
    owner.execute(INSTALL)

    after = dump(server).replace("'99.0.0'", f"'{version}'")
    assert after == before.replace("retry must", "retry has") != before
    assert orders.place(owner, "k") == orders.replay_of(first)


def test_a_release_upgrades_to_a_fresh_install(server):
    def definitions(database):
        return dump(server, database, "--schema-only")

    server.connect().execute("CREATE DATABASE fresh OWNER owner")
    fresh, session = server.connect("fresh", "owner"), server.connect("shop", "owner")
    fresh.execute(INSTALL)
    session.execute((RELEASED / "portable-0.2.0.sql").read_text())
    orders.create_table(fresh)
    orders.create_table(session)
    first = orders.place(session, "k")
    session.execute("SELECT idemkey.enqueue('mail', 'owed', '7')")
    session.execute("CREATE FUNCTION one() RETURNS int RETURN 1")
    fresh.execute("CREATE FUNCTION one() RETURNS int RETURN 1")
    statement = "SELECT o.*, one() + $1 AS n FROM orders o"
    replayed = "SELECT replayed FROM idemkey.execute('op', 'run', %s, '[1.0]')"
    assert not session.value(replayed, statement)
    assert definitions("shop") != definitions("fresh")

    session.execute(INSTALL)

    assert definitions("shop") == definitions("fresh")
    assert orders.place(session, "k") == orders.replay_of(first)
    assert session.value(replayed, statement)
    assert not session.value("SELECT idemkey.enqueue('mail', 'owed', '7.0')")
    assert session.value("SELECT request FROM idemkey.take('mail')") == 7


def test_a_database_has_one_edition(server, owner):
    assert sqlstate(owner, "CREATE EXTENSION idemkey") == "42P06"
    other = server.connect()
    other.install(portable=False)
    members = "SELECT count(*) FROM pg_depend"
    before = other.value(members)
    other.execute(INSTALL)
    assert (other.value(members), sqlstate(other, UNINSTALL)) == (before, "42809")


def test_the_script_names_the_update_of_an_old_extension(server):
    session, hints = server.connect(), []
    session.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    session.execute("CREATE EXTENSION idemkey VERSION '0.2.0'")
    session.execute(INSTALL)
    assert hints == ["Run ALTER EXTENSION idemkey UPDATE."]


def test_a_planted_schema_is_refused(server):
    server.connect("shop").execute("CREATE SCHEMA idemkey AUTHORIZATION anon")
    assert sqlstate(server.connect("shop", "owner"), INSTALL) == "42501"
    assert sqlstate(server.connect("shop"), INSTALL) == "42P06"


def test_uninstall(server):
    empty, session = dump(server), server.connect("shop", "owner")
    session.execute(INSTALL)
    for user in "(key idemkey)", "(); SELECT idemkey.protect('mine')":
        session.execute(f"CREATE TABLE mine {user}")
        assert sqlstate(session, UNINSTALL) == "2BP01"
        session.execute("DROP TABLE mine")
    session.execute(UNINSTALL)
    session.execute(UNINSTALL)
    assert dump(server) == empty


def restore(server, *options, first="SELECT"):
    """Copies the database "shop" to "copy", and connects to that as its owner."""
    server.connect().execute("CREATE DATABASE copy OWNER owner")
    copy = server.connect("copy", "owner")
    copy.execute(first)
    script = server.run("pg_dump", *options, "--username=owner", "shop")
    server.run("psql", "-vON_ERROR_STOP=1", "--username=owner", "copy", input=script)
    return copy


def operators_calls(session):
    """A call of each operator's function, with '1' for each text argument."""
    calls = session.execute(
        """SELECT format('%s idemkey.%s(%s)',
            CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, proname,
            (SELECT string_agg(CASE t WHEN 'text'::regtype THEN $$'1'$$ ELSE 'NULL' END,
                ', ') FROM unnest(proargtypes) AS t))
        FROM pg_proc AS p, pg_identify_object(p.tableoid, p.oid, 0)
        JOIN idemkey.list_members() ON object = 'ROUTINE ' || identity
        WHERE audience = 'operator'"""
    ).fetchall()
    assert len(calls) == 12
    return [call for call, in calls]


@pytest.mark.parametrize(
    "before, after",
    [
        ("SELECT", "SELECT"),
        ("SELECT", "GRANT EXECUTE ON ALL ROUTINES IN SCHEMA idemkey TO anon"),
        ("SELECT", "REVOKE ALL ON ALL ROUTINES IN SCHEMA idemkey FROM service"),
        ("ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO anon", "SELECT"),
    ],
)
def test_a_restore_without_privileges(server, owner, before, after):
    first = orders.place(owner, "k")
    copy = restore(server, "--no-privileges", first=before)
    copy.execute(f"GRANT USAGE ON SCHEMA idemkey TO anon, service; {after}")
    copy.execute("GRANT EXECUTE ON FUNCTION idemkey.revoke_prefix TO service")
    stranger = server.connect("copy", "authenticator", role="anon")
    operator = server.connect("copy", "authenticator", role="service")

    operator.execute("SELECT idemkey.revoke_prefix('leaked')")
    copy.execute("SELECT idemkey.reset_policy('op')")
    for key in "lost", "mended":
        assert {sqlstate(stranger, call) for call in operators_calls(copy)} == {"42501"}
        assert stranger.value("SELECT cancelled FROM idemkey.cancel(%s)", key)
        copy.execute(INSTALL)

    assert orders.place(copy, "k") == orders.replay_of(first)
    grants = "^(?:GRANT|REVOKE) .*idemkey.*"
    assert re.findall(grants, dump(server, "copy"), re.M) == re.findall(
        grants, dump(server), re.M
    )


@pytest.mark.parametrize("renamed", ["before the dump", "after the restore"])
def test_a_policy_follows_its_table_through_a_restore(server, owner, renamed):
    owner.execute("SELECT idemkey.set_policy('public.orders', retention => '90 days')")
    if renamed == "before the dump":
        owner.execute("ALTER TABLE orders RENAME TO sales")
        owner.execute("CALL idemkey.purge()")
    copy = restore(server)
    copy.execute("ALTER TABLE IF EXISTS orders RENAME TO sales")

    copy.execute("""SELECT idemkey.insert('sales', 'k', '{"item": "tea"}')""")
    kept = copy.value("SELECT expires_at - created_at FROM idemkey.records")
    assert kept.days == 90


LEASES = [
    "SELECT attempt FROM idemkey.start('op', 'k', {})",
    "SELECT attempt FROM idemkey.take('op') WHERE request = {}",
]


@pytest.mark.parametrize("lease", LEASES)
@pytest.mark.parametrize("prepare", [False, True])
def test_no_lease_in_a_drivers_transaction(owner, lease, prepare):
    owner.execute("SELECT idemkey.enqueue('op', 'k', '1')")
    owner.autocommit = False
    for _ in range(2):
        with pytest.raises(psycopg.errors.ActiveSqlTransaction, match="in_transaction"):
            owner.execute(lease.format("%s"), ["1"], prepare=prepare)
        owner.rollback()


@pytest.mark.parametrize("lease", LEASES)
def test_a_lease_needs_proof_of_autocommit(owner, lease):
    owner.execute("""SELECT idemkey.enqueue('op', 'k', '"a;b"')""")
    literal = lease.format("""'"a;b"'""")
    for doubtful in (
        f"/**/ BEGIN; {literal}",
        f"SELECT; {literal}",
        f"{literal}; TABLE x",
    ):
        assert sqlstate(owner, doubtful) == "25001"
        owner.rollback()
    assert sqlstate(owner, lease.format("%s"), '"a;b"') == "25001"

    def attempt(*arguments, **options):
        (number,) = owner.execute(*arguments, **options).fetchone()
        owner.execute(f"SELECT idemkey.fail('k', {number}, retry_after => '0')")
        return number

    assert attempt(f"{literal}; -- one; statement") == 1
    assert attempt(lease.format("%s"), ['"a;b"'], prepare=True) == 2
    with owner.pipeline():
        assert attempt(lease.format("%s") + " ", ['"a;b"'], prepare=True) == 3


def test_purge_reads_only_what_is_due(owner):
    write = """SELECT count(*) FROM generate_series(1, %s) AS n,
        idemkey.execute(%s, gen_random_uuid()::text || n, 'SELECT 1')"""
    counts = """SELECT seq_tup_read + idx_tup_fetch, n_tup_hot_upd
        FROM pg_stat_xact_user_tables WHERE relid = 'idemkey.ledger'::regclass"""
    owner.execute("SELECT idemkey.set_policy('brief', retention => '0')")
    with owner.transaction():
        owner.execute(write, [1000, "long"])
        assert owner.row(counts)[1] > 800
        for due in 0, 20:
            owner.execute(write, [due, "brief"])
            before, _ = owner.row(counts)
            owner.execute("CALL idemkey.purge()")
            assert due <= owner.row(counts)[0] - before <= 3 * due + 10
    assert owner.value("SELECT count(*) FROM idemkey.ledger WHERE state = 't'") == 20


def test_duplicates_race_while_the_ledger_is_reindexed(server, owner):
    """REINDEX CONCURRENTLY maintains a second unique index that is not yet valid."""
    owner.execute(
        """CREATE FUNCTION pause(text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
            SELECT pg_advisory_xact_lock_shared(1)::text
            WHERE current_setting('application_name') = 'slow' $$;
        CREATE INDEX filled_first ON idemkey.ledger (public.pause(scope))"""
    )
    owner.execute("REINDEX INDEX CONCURRENTLY idemkey.ledger_pkey")
    reader = server.connect(
        "shop", "owner", default_transaction_isolation="serializable"
    )
    with reader.transaction(), pytest.raises(psycopg.errors.LockNotAvailable):
        reader.execute("SELECT 1")
        reindexer = server.connect("shop", "owner", lock_timeout="100ms")
        reindexer.execute("REINDEX INDEX CONCURRENTLY idemkey.ledger_pkey")

    owner.execute("SELECT pg_advisory_lock(1)")
    slow = server.connect("shop", "owner", application_name="slow")
    is_paused = "SELECT bool_or(NOT granted) FROM pg_locks WHERE locktype = 'advisory'"
    with ThreadPoolExecutor() as pool:
        duplicate = pool.submit(orders.place, slow, "k")
        wait_until(lambda: owner.value(is_paused), "the duplicate is inserting")
        first = orders.place(owner, "k")
        owner.execute("SELECT pg_advisory_unlock(1)")
        assert duplicate.result() == orders.replay_of(first)


def test_constraints_can_be_checked_during_a_claim(owner):
    with owner.transaction():
        owner.execute(
            "SELECT idemkey.claim('op', 'a', '1'), idemkey.claim('op', 'b', '1')"
        )
        for _ in range(2):
            owner.execute("SET CONSTRAINTS ALL IMMEDIATE")
        owner.execute("SELECT idemkey.complete('a', '1'), idemkey.complete('b', '1')")
    immediate = "SET CONSTRAINTS ALL IMMEDIATE; SELECT idemkey.claim('op', 'c', '1')"
    assert sqlstate(owner, immediate) == "IK007"


def test_settings_do_not_lift_a_guard(server, owner):
    owner.execute("SELECT idemkey.protect('orders')")
    stranger = server.connect("shop", "authenticator", role="anon")
    with stranger.transaction():
        stranger.execute(
            "SELECT idemkey.complete('k', '1') FROM idemkey.claim('op', 'k', '1')"
        )
        keyed = stranger.value("SHOW idemkey_state.keyed")
    stranger.execute("SELECT set_config('idemkey_state.keyed', %s, false)", [keyed])
    assert sqlstate(stranger, "INSERT INTO orders (item) VALUES ('tea')") == "IK005"


def test_a_caller_cannot_be_forged_or_kept(server, owner):
    owner.execute("CREATE SCHEMA open; GRANT ALL ON SCHEMA open TO anon")
    stranger = server.connect("shop", "authenticator", role="anon")
    for attempt in [
        "SELECT idemkey.status_as('service', 'k', '', '{}')",
        "SELECT idemkey.status_as(('{service}'::idemkey.caller[])[1], 'k', '', '{}')",
        """SELECT * FROM jsonb_to_record('{"c": "service"}') AS r (c idemkey.caller)""",
    ]:
        assert sqlstate(stranger, attempt) == "23514"
    assert (
        sqlstate(stranger, "SELECT idemkey.status_as(NULL, 'k', '', '{}')") == "42501"
    )
    for kept in (
        "TABLE open.t AS SELECT 'anon'::idemkey.caller",
        "DOMAIN open.d idemkey.caller",
    ):
        assert sqlstate(stranger, f"CREATE {kept}") == "42501"


# For each type of argument, values that aim at the other role's records
GUESSES = {
    "idemkey.caller": ["'anon'", "NULL"],
    "idemkey": ["'done'", "'owed'"],
    "text": ["''", "'op'", "'done'"],
    "name[]": ["'{public}'"],
    "integer": ["1"],
    "bigint": ["0"],
    "boolean": ["true", "false"],
    "jsonb": ["'1'"],
    "bytea": ["'r'"],
    "text[]": ["'{done, owed}'"],
    "idemkey.item[]": ["ARRAY[(1, 'done', '1', NULL, '1')]::idemkey.item[]"],
    "timestamp with time zone": ["'infinity'"],
    "regclass": ["'orders'"],
}
ENTRIES = "claim start enqueue succeed fail abandon extend resolve insert".split()


def calls_of_every_function(session):
    for name, types, names in session.execute(
        """SELECT oid::regproc::text, proargtypes::regtype[]::text[], proargnames
        FROM pg_proc WHERE pronamespace = 'idemkey'::regnamespace AND prokind = 'f'"""
    ).fetchall():
        choices = []
        for kind, argument in zip(types, names or itertools.repeat("")):
            values = {
                "entry": [
                    f"'idemkey.{entry}'" if kind == "regproc" else f"'{entry}'"
                    for entry in ENTRIES
                ],
                "spelled": ["'1'"],
                "scope": ["''"],
                "operation": ["'op'"],
                "outcome": ["'failed'"],
                "note": ["'mine'"],
            }.get(argument, GUESSES.get(kind, ["NULL"]))
            choices.append([f"({value})::{kind}" for value in values])
        for arguments in itertools.product(*choices):
            yield f"SELECT {name}({', '.join(arguments)})::text"


def test_no_function_or_table_opens_another_roles_record(server, owner):
    service = server.connect("shop", "authenticator", role="service")
    service.execute(
        """SELECT idemkey.complete('done', '"secret"')
        FROM idemkey.claim('op', 'done', '1');
        SELECT idemkey.enqueue('op', 'owed', '"secret"')"""
    )
    service.execute(
        "SELECT idemkey.start('op', 'owed', '\"secret\"', context => '\"secret\"')"
    )
    service.execute("SELECT idemkey.fail('owed', 1, '\"secret\"', retry_after => '0')")
    tables = "ledger", "progress", "outbox", "policy", "revoked_prefixes", "audit"
    before = [
        owner.execute(f"SELECT t::text FROM idemkey.{name} t").fetchall()
        for name in tables
    ]

    stranger, answered = server.connect("shop", "authenticator", role="anon"), 0
    for call in calls_of_every_function(owner):
        with suppress(psycopg.Error):
            answer = stranger.execute(call).fetchall()
            answered += 1
            assert "secret" not in str(answer), call

    assert answered > 50
    assert [
        owner.execute(f"SELECT t::text FROM idemkey.{name} t").fetchall()
        for name in tables
    ] == before
    assert not owner.value(
        """SELECT bool_or(
            has_table_privilege('anon', oid, 'SELECT, INSERT, UPDATE, DELETE'))
        FROM pg_class WHERE relnamespace = 'idemkey'::regnamespace
            AND relkind IN ('r', 'v', 'S')"""
    )


def test_closed_functions_have_no_back_door(server, owner):
    owner.execute("SELECT idemkey.set_access('public', 'none')")
    stranger = server.connect("shop", "authenticator", role="anon")
    for call in calls_of_every_function(owner):
        with suppress(psycopg.Error):
            stranger.execute(call)
    assert owner.value("SELECT count(*) FROM idemkey.ledger") == 0


# The PL/pgSQL functions that the manual's section on Supabase's advisor covers
UNDER_THE_CALLERS_PATH = """
    allow_commit cancel check_replay_privileges claim claim_nowait commit_error complete
    exchange execute fetch_input forbid_commit guard has_row_policies held_key insert
    insert_item insert_many poll prepare_statement purge start take was_lifted"""
HELPERS_OF_A_USUAL_CALL = """
    acts_as add_progress admit_effect advance check_trust delete_progress downstream_key
    find_record find_relation is_revoked list_writers may_believe may_read
    normalize_and_digest policy_for progress_after read_policy read_progress replay
    retire shared_role_of take_from take_one transition try_add_record"""


def test_which_functions_do_not_set_their_search_path(owner):
    functions = owner.execute(
        """SELECT proname, lanname, prosecdef, proconfig IS NOT NULL
        FROM pg_proc JOIN pg_language AS l ON l.oid = prolang
        WHERE pronamespace = 'idemkey'::regnamespace
            AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE"""
    ).fetchall()
    assert {name for name, language, *_ in functions if language != "sql"} == set(
        (UNDER_THE_CALLERS_PATH + HELPERS_OF_A_USUAL_CALL).split()
    )
    assert [row for row in functions if row[2] or row[3]] == []
