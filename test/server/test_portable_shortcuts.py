"""The portable edition's shortcuts change no answer, and no cost outgrows its input."""

import json

import psycopg
import pytest

import orders
from memory import measures_memory


@pytest.fixture
def server(start_cluster):
    cluster = start_cluster()
    with cluster.connect() as session:
        session.install(portable=True)
        orders.create_table(session)
    return cluster


@pytest.fixture
def session(server):
    return server.connect()


def error_of(session, statement, *parameters):
    with pytest.raises(psycopg.Error) as error, session.transaction():
        session.execute(statement, parameters or None)
    return error.value


def execute(session, key, statement, *args):
    return session.row(
        "SELECT * FROM idemkey.execute('op', %s, %s, %s)",
        key,
        statement,
        json.dumps(args),
    )


def calls(session, function):
    return session.value(
        "SELECT calls FROM pg_stat_xact_user_functions WHERE funcname = %s", function
    )


def batch(*keys):
    return json.dumps([{"key": key, "request": {"item": key}} for key in keys])


def use_every_function(session, prefix):
    """Leaves the session with a plan for each statement of the usual calls."""
    orders.place(session, f"{prefix}-insert")
    execute(session, f"{prefix}-execute", "SELECT 1 + $1 AS n, upper('a')", 1)
    items = batch(*(prefix + letter for letter in "abc"))
    session.execute(
        f"""SELECT idemkey.insert_many('orders', '{items}');
        SELECT idemkey.claim('op', '{prefix}', '1');
        SELECT idemkey.complete('{prefix}', '1');
        SELECT idemkey.enqueue('op', '{prefix}-owed', '1');
        SELECT idemkey.succeed(key, attempt) FROM idemkey.take('op', 1, NULL, true);
        SELECT idemkey.status('{prefix}'), idemkey.cancel('{prefix}-unused')"""
    )


REVOKE = "INSERT INTO idemkey.revoked_prefixes VALUES ('new')"
SETTINGS = {
    "a policy": "SELECT idemkey.set_policy('*', key_prefixes => '{old}')",
    "a revoked prefix": "SELECT idemkey.revoke_prefix('new')",
    "after a rollback": f"BEGIN; {REVOKE}; ROLLBACK; {REVOKE}",
    "as a replica": f"SET session_replication_role = replica; {REVOKE}",
    "with triggers disabled": f"""
        ALTER TABLE idemkey.revoked_prefixes DISABLE TRIGGER ALL; {REVOKE};
        ALTER TABLE idemkey.revoked_prefixes ENABLE TRIGGER ALL""",
}


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_the_first_setting_reaches_a_transaction_under_way(server, session, setting):
    claim = "SELECT idemkey.complete(%(k)s, '1') FROM idemkey.claim('op', %(k)s, '1')"
    with pytest.raises(psycopg.Error) as error, session.transaction():
        # With no scope, a claim would take a lock, and so hear of the change anyway.
        session.execute("SET LOCAL idemkey.scope = acme")
        session.execute(claim, {"k": "old"})
        server.connect().execute(setting)
        session.execute(claim, {"k": "new"})
    assert error.value.sqlstate == "IK004"


def test_the_first_setting_reaches_a_subscribers_session(
    start_cluster, server, session
):
    source = start_cluster(wal_level="logical")
    source.connect().install(portable=True)
    source.connect().execute("SELECT idemkey.revoke_prefix('new')")
    orders.place(session, "old")
    server.subscribe_to(source)
    server.wait_for_first_sync()
    with pytest.raises(psycopg.Error, match="revoked"):
        orders.place(session, "new")


def test_the_first_settings_reach_batches_and_effects(server, session):
    use_every_function(session, "old")
    downstream_key = "SELECT idemkey.downstream_key('k', '', 0)"
    before = session.value(downstream_key)
    session.execute("SELECT idemkey.enqueue('op', 'new-owed', '1')")
    session.execute("SELECT idemkey.enqueue('op', 'owed', '1')")

    server.connect().execute(
        """SELECT idemkey.revoke_prefix('new'), idemkey.set_namespace('shop'),
            idemkey.set_policy('op', lease => '3 days')"""
    )

    refusals = (
        "SELECT array_agg(error) FROM idemkey.insert_many('orders', %s, '', true)"
    )
    assert session.value(refusals, batch("a", "b", "new")) == [None, None, "IK004"]
    assert session.value(downstream_key) != before
    assert session.row("SELECT array_agg(key::text) FROM idemkey.take('op', 9)") == (
        ["owed"],
    )
    assert session.value(
        "SELECT deadline > now() + '2 days' FROM idemkey.progress WHERE key = 'owed'"
    )


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_new_schemas_reach_a_session(server, session, level):
    use_every_function(session, "old")
    claim = """SELECT idemkey.claim('op', '{0}', '1');
        SELECT idemkey.complete('{0}', '1');"""
    session.execute(f"BEGIN ISOLATION LEVEL {level}; {claim.format('a')}")
    server.connect().execute(
        "CREATE SCHEMA one CREATE TABLE t (); CREATE SCHEMA two CREATE TABLE t ()"
    )
    session.execute("LOCK pg_am IN ACCESS SHARE MODE; COMMIT")
    used = claim.format("b") + "INSERT INTO one.t DEFAULT VALUES"
    assert error_of(session, used).sqlstate == "IK004"


def test_a_new_foreign_table_reaches_a_session(server, session):
    session.execute("CREATE EXTENSION postgres_fdw")
    use_every_function(session, "old")
    server.connect().execute(
        f"""CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{server.home}', dbname 'postgres');
        CREATE USER MAPPING FOR postgres SERVER self;
        CREATE FOREIGN TABLE far (item text)
            SERVER self OPTIONS (table_name 'orders')"""
    )
    claim = """SELECT idemkey.complete('k', '1') FROM idemkey.claim('op', 'k', '1');
        INSERT INTO far VALUES ('tea')"""
    assert "foreign table" in str(error_of(session, claim))


def test_a_new_operator_reaches_a_session(server, session):
    statement = "SELECT 1 + $1 AS n"
    execute(session, "k", statement, 1)
    server.connect().execute(
        "CREATE OPERATOR + (LEFTARG = text, RIGHTARG = text, FUNCTION = textcat)"
    )
    execute(session, "later", statement, 1)
    assert execute(server.connect(), "later", statement, 1)[1]


def test_a_planted_statement_is_not_run(session):
    statement = "SELECT 'right' AS answer"
    execute(session, "a", statement)
    name = session.value("SELECT name FROM pg_prepared_statements WHERE from_sql")
    session.execute(
        f"""DEALLOCATE "{name}"; PREPARE idemkey AS SELECT 'left behind';
        PREPARE "{name}" AS SELECT idemkey.read_statement('SELECT 0') AS reading"""
    )
    assert execute(session, "b", statement)[0]["rows"] == [{"answer": "right"}]


def test_a_session_keeps_its_last_statements(session):
    session.prepare_threshold = None
    for number in range(60):
        assert execute(session, f"k{number}", f"SELECT {number} AS n")[0]["rows"] == [
            {"n": number}
        ]
    assert session.value("SELECT count(*) FROM pg_prepared_statements") == 50


def test_a_statement_is_not_read_again_under_another_search_path(session):
    session.execute("SET track_functions = pl")
    with session.transaction():
        for path in "public", "idemkey, public":
            session.execute(f"SET search_path = {path}")
            execute(session, path, "SELECT 1 AS n")
        assert calls(session, "read_statement") == 1


def test_a_long_string_or_comment_is_one_step(session):
    """The lengths put each kind of end on both sides of a window's edge."""
    texts = ["é" * (n // 2) + "x" * (n % 2) for n in range(118, 130)]
    texts.append('{"a/b": "2030-01-01; $1 * é"} ' * 10_000)
    forms = {
        "string": "'{}'''",
        "escape string": "'{}\\''",
        "dollar string": "$q${}$$q$",
        "quoted name": '"{}"""',
        "comment": "/*{}/**/*/",
        "line comment": "--{}",
    }
    for kind, form in forms.items():
        before = "E" if kind == "escape string" else " "
        for text in texts:
            segment = form.format(text.replace('"', "") if "name" in kind else text)
            assert session.execute(
                "SELECT * FROM idemkey.segments(%s)", [f"{before}{segment}\n$1"]
            ).fetchall() == [
                ("code", before),
                (kind, segment),
                ("code", "\n"),
                ("parameter", "$1"),
            ]

    session.execute("SET track_functions = pl")
    with session.transaction():
        result, _ = execute(session, "k", f"SELECT concat('{texts[-1]}') AS text")
        assert result["rows"] == [{"text": texts[-1]}]
        assert calls(session, "read_statement") == 1


@pytest.mark.parametrize("second", ["; SELECT nextval('s')", "; -- a\n TABLE s;"])
def test_a_second_statement_is_not_run(session, second):
    session.execute("CREATE SEQUENCE s")
    with pytest.raises(psycopg.errors.SyntaxError, match="expected one statement"):
        execute(session, "k", "SELECT 1" + second)
    assert not session.value("SELECT is_called FROM s")


def peak_megabytes(session):
    status = session.value("SELECT pg_read_file('/proc/self/status')")
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


@measures_memory
def test_no_call_is_compiled(session):
    session.execute("SELECT idemkey.set_policy('op', on_lapse => 'retry')")
    session.execute("SELECT idemkey.revoke_prefix('x'), idemkey.set_namespace('shop')")
    session.execute("SELECT idemkey.protect('orders'); ANALYZE")
    use_every_function(session, "k")
    session.execute("CALL idemkey.purge()")
    assert "llvmjit" not in session.value("SELECT pg_read_file('/proc/self/maps')")


@measures_memory
@pytest.mark.parametrize("name", ["plain", "é"])
def test_a_deep_request_is_not_copied_for_each_level(session, name):
    request = "x" * 1_000_000
    for _ in range(199):
        request = {name: request}
    before = peak_megabytes(session)
    session.execute(
        "SELECT idemkey.enqueue('op', 'k', %(r)s), idemkey.fingerprint(%(r)s)",
        {"r": json.dumps(request)},
    )
    assert peak_megabytes(session) - before < 50


@measures_memory
def test_a_take_planned_for_an_empty_outbox_does_not_read_a_backlog(session):
    take = "SELECT count(*) FROM idemkey.take('mail', in_transaction => true)"
    read = "SELECT pg_stat_get_xact_tuples_returned('idemkey.outbox_due'::regclass)"
    with session.transaction():
        assert session.value(take) == 0
        session.execute(
            """SELECT idemkey.enqueue('mail', n::text, '{}')
            FROM generate_series(1, 1000) AS n"""
        )
        session.execute("SET idemkey_state.bookmarks = ''")
        assert session.value(take) == 1
        assert session.value(read) < 10


def test_many_parameters(session):
    count = 10_000
    values = ", ".join(f"(${n} || ${count + 1})" for n in range(1, count + 1))
    statement = f"INSERT INTO orders (item) VALUES {values}"
    args = [f"card {n}" for n in range(count)]
    before = peak_megabytes(session)

    with session.transaction():
        for replayed in False, True:
            answer = execute(session, "k", statement, *args, "!")
            assert answer == ({"rows": [], "count": count}, replayed)
        assert not session.value("SELECT count(*) FROM pg_cursors WHERE name <> ''")

    assert peak_megabytes(session) - before < 200
    assert session.value("SELECT array_agg(item ORDER BY id) FROM orders") == [
        arg + "!" for arg in args
    ]


@pytest.mark.parametrize("count", [1, 100])
def test_an_error_does_not_show_the_arguments(session, count):
    listed = ", ".join(f"${n + 1}::text" for n in range(count))
    with pytest.raises(psycopg.errors.DivisionByZero) as error:
        execute(session, "k", f"SELECT ARRAY[{listed}], 1 / 0", *["secret"] * count)
    assert "secret" not in str(error.value)


def test_many_dollar_quotes_and_comments(session):
    """Reading the rest of the text again for each would take half an hour."""
    values = ", ".join(f"($q${n}; $1$q$ /* /* ' */ */)" for n in range(10_000))
    execute(session, "k", f"INSERT INTO orders (item) VALUES {values}")
    assert session.row("SELECT count(*), max(item) FROM orders") == (10_000, "9; $1")


def test_a_batch_that_does_not_wait_takes_few_transaction_ids(server, session):
    keys = [f"k{n:04}" for n in range(1000)]
    holder = server.connect()
    holder.execute("BEGIN")
    orders.place(holder, "k0700", "k0700")
    session.execute("SET idemkey.nowait = on")
    next_id = "SELECT pg_current_xact_id()::text::bigint"
    before = session.value(next_id)

    refused = session.execute(
        """SELECT key::text, error FROM idemkey.insert_many('orders', %s, '', true)
        WHERE error IS NOT NULL OR result ->> 'item' <> key""",
        [batch(*keys)],
    ).fetchall()

    assert session.value(next_id) - before < 50
    assert (refused, orders.count(session)) == ([("k0700", "IK002")], 999)


def test_a_batch_answers_each_item_as_a_single_insert_would(session):
    session.execute("CREATE TABLE twin (LIKE orders INCLUDING ALL)")
    requests = [{"item": f"{n % 7}"} for n in range(600)]
    requests[300:310] = [{"item": "a", "created_at": "2030-01-01Z"}] * 10
    items = [
        {"key": f"K{n * 37 % 580}", "request": request}
        for n, request in enumerate(requests)
    ]
    query = """SELECT key::text, result - 'created_at', replayed, error
        FROM idemkey.insert_many(%s, %s, %s, true)"""
    for table in "orders", "twin":
        session.execute(query, [table, json.dumps(items[50:60]), table])

    together = session.execute(query, ["orders", json.dumps(items), "orders"])
    alone = {
        number: session.row(query, "twin", json.dumps([item]), "twin")
        for number, item in sorted(enumerate(items), key=lambda pair: pair[1]["key"])
    }

    assert together.fetchall() == [alone[number] for number in range(len(items))]
    assert {row[2:] for row in alone.values()} == {
        (False, None),
        (True, None),
        (None, "IK001"),
    }


@pytest.mark.parametrize("item", ["null", '"k"', "1", "[]"])
def test_an_item_that_is_not_an_object(session, item):
    error = error_of(session, "SELECT idemkey.insert_many('orders', %s)", f"[{item}]")
    assert error.diag.message_primary == "item must be a JSON object"


FILL = "INSERT INTO orders (item) SELECT 'tea' FROM generate_series(1, 1000)"
SCANS = """SELECT sum(seq_scan + coalesce(idx_scan, 0)) FROM pg_stat_xact_user_tables
    WHERE schemaname = 'idemkey'"""


@pytest.mark.parametrize(
    "mode, first",
    [
        ("enforce", "SELECT idemkey.claim('op', 'k', '1')"),
        ("enforce", "SELECT idemkey.allow_unkeyed('orders')"),
        ("warn", "SELECT"),
    ],
)
def test_a_guard_looks_once_for_a_statement(session, mode, first):
    session.execute("SELECT idemkey.protect('orders', %s)", [mode])
    with session.transaction(force_rollback=True):
        session.execute(first)
        before = session.value(SCANS)
        session.execute(FILL)
        assert session.value(SCANS) - before <= 2
        assert orders.count(session) == 1000


def test_a_guard_notices_a_replay_within_a_statement(session):
    session.execute("SELECT idemkey.protect('orders')")
    fill = """INSERT INTO orders (item)
        SELECT idemkey.complete(k, '1') FROM unnest(%s::text[]) AS k,
            idemkey.claim('op', k, '1') WHERE NOT replayed"""
    session.execute(fill, [["a", "b"]])
    session.execute(fill, [["c", "a", "d"]])
    careless = """INSERT INTO orders (item)
        SELECT k FROM unnest('{e, a}'::text[]) AS k, idemkey.claim('op', k, '1')"""
    assert error_of(session, careless).sqlstate == "IK005"
    assert orders.count(session) == 4


def test_keys_replay_in_a_database_of_another_encoding(server, session):
    """In UTF-8 the first name is the longer, and in LATIN1 the shorter."""
    requests = ['{"éé": 1.50, "abc": 2}', '{"name": "é", "price": 1.50}']
    enqueue = "SELECT idemkey.enqueue('op', %s, %s)"
    for number, request in enumerate(requests):
        assert session.value(enqueue, f"k{number}", request)
    session.execute(
        "CREATE DATABASE latin ENCODING latin1 LOCALE 'C' TEMPLATE template0"
    )
    server.run("psql", "-vON_ERROR_STOP=1", "latin", input=server.run("pg_dump"))

    latin = server.connect("latin")
    for number, request in enumerate(requests):
        assert not latin.value(enqueue, f"k{number}", request.replace("1.50", "1.5"))
