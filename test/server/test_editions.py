"""The two editions give the same answers, and a database can move between them.

IDEMKEY_SEED chooses the calls, and IDEMKEY_CALLS how many there are.
"""

import json
import os
import random

import psycopg
import pytest

from cluster import PORTABLE

SEED = os.environ.get("IDEMKEY_SEED", "1")
CALLS = int(os.environ.get("IDEMKEY_CALLS", 2500))

SCHEMA = """
    CREATE TYPE mood AS ENUM ('calm');
    CREATE SEQUENCE invoice;
    CREATE OPERATOR ~~ (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq);
    CREATE FUNCTION twice(numeric) RETURNS numeric RETURN 2 * $1;
    CREATE TABLE things (id serial, n int CHECK (n < 9), price numeric(6, 2),
        doc jsonb, tags text[]);
    CREATE TABLE "Order" (id int, key idemkey UNIQUE);
    INSERT INTO "Order" VALUES (1, 'k');
    GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO PUBLIC;
    SELECT idemkey.protect('things'), idemkey.set_namespace('shöp');
"""
STATEMENTS = [
    "SELECT pg_catalog.nextval('invoice') > $1 AS a WHERE 'a' LIKE 'a'",
    "SELECT nextval(CAST('invoice' AS regclass)) > $1 AS a WHERE 'a' NOT LIKE 'b'",
    "SELECT nextval(E'invoic\\145') > $1 AS a",
    "SELECT nextval($q$invoice$q$) > $1 AS a",
    "VALUES ($1::int, 2), (3, 4)",
    'SELECT id AS a, key AS b FROM "Order" WHERE $1 > 0',
    "INSERT INTO things (n) VALUES ($1) RETURNING n, price",
    "UPDATE things t SET price = twice($1) FROM public.things u WHERE u.id = 1 AND"
    " t.id = u.id",
    "SELECT $1, 'calm'::mood, count(*) AS n FROM \"Order\" JOIN things USING (id),"
    ' "Order" o',
    "WITH x AS (DELETE FROM things WHERE n = $1 + 5 RETURNING id) SELECT count(*)"
    " FROM x -- things",
    "SELECT nextval('invoice') > $1 AS a, $$ FROM things $1 $$ AS b /* FROM /* a */"
    " things */",
    "SELECT extract(year FROM date '2030-01-01') + $1 AS y FROM ONLY things WHERE id"
    " = 1 FOR UPDATE OF things",
    'DELETE FROM things USING "Order" AS o WHERE n IS NOT DISTINCT FROM $1 + 100',
    "SELECT CAST('calm' AS mood), E'\\' FROM things' AS e FROM (SELECT $1::int FROM"
    " things LIMIT 1) AS s",
    "SELECT $1::int AS a$1, $a$ $b$ $1$a$ AS b, $$5$$ || 'it''s -- $1' AS \"$1\"\"\", 7"
    " % 4 AS c, e'\\\\' AS d /*/ FROM things */; -- $2",
    "SELECT t.*, 1. AS n, $1::int FROM public . things t WHERE(t).id=-1",
    "INSERT INTO things (n) VALUES ($1) RETURNING n, n, 1 AS price, 2 AS price",
]
# A backoff has jitter, and could end between the two editions' answers.
END_BACKOFFS = """
    RESET ROLE;
    UPDATE progress AS p SET deadline = now() FROM ledger AS l
    WHERE (l.key, l.scope, l.state) = (p.key, p.scope, 'u');
    UPDATE outbox SET due_at = created_at FROM ledger AS l
    WHERE (l.key, l.scope, l.state) = (outbox.key, outbox.scope, 'u')
"""
SCALARS = [None, True, 0, 1, 1.0, 9, -0.5, 1e40, "", "1", "é", "it's"]


def random_json(dice, depth=2):
    kind = dice.randrange(4 if depth else 2)
    values = [
        random_json(dice, depth - 1) for _ in range(dice.randrange(3) * (kind > 1))
    ]
    if kind > 1:
        return (
            values
            if kind == 2
            else dict(zip(dice.sample(["é", "ab", "b", ""], 2), values))
        )
    return dice.choice(SCALARS)


def random_call(dice, number):
    """A key is mostly sent with the same request, and so mostly replays."""
    slot = dice.randrange(number // 8, number // 8 + 6)
    own = random.Random(f"{SEED} {slot}") if dice.random() < 0.9 else dice
    uuid = f"{slot:08x}-abcd-4000-8000-00000000000a"
    key = dice.choice([uuid, uuid.upper()]) if slot % 2 else f"k-{slot}"
    row = {
        "n": own.choice([1, 2.0, 9, "x"]),
        "doc": random_json(own),
        "price": 1.255,
        "tags": ["a"],
    }
    row = json.dumps(dict(own.sample(sorted(row.items()), own.randrange(4))))
    values = {
        "key": key,
        "scope": own.choice(["", "acme", "é"]),
        "row": row,
        "items": f'[{{"key": "{key}", "request": {row}}},'
        f' {{"key": "b-{slot}", "request": {{}}}}]',
        "json": json.dumps(random_json(own)),
        "sql": own.choice(STATEMENTS),
        "args": json.dumps([own.choice([1, 2, 9])]),
        "attempt": dice.choice([1, 1, 1, 2]),
        "outcome": dice.choice(["succeeded", "failed", "not_applied"]),
        "flag": dice.random() < 0.5,
    }
    writes = [
        ["* FROM insert('things', {key}, {row}, {scope})"],
        [
            "key::text, result, replayed, error FROM insert_many('things', {items},"
            " {scope}, {flag})"
        ],
        ["* FROM execute('op', {key}, {sql}, {args}, {scope})"],
        [
            "*, CASE WHEN NOT replayed THEN complete({key}, {json}, {scope}) END"
            " FROM claim('op', {key}, {json}, {scope})"
        ],
        2
        * [
            "action, state, attempt, result, downstream_key FROM start('op', {key},"
            " {json}, {scope}, '1 day', in_transaction => true)"
        ]
        + [
            "enqueue('op', {key}, {json}, {scope})",
            "scope, key::text, request, attempt, downstream_key FROM take('op', 2,"
            " '1 day', in_transaction => true)",
            "succeed({key}, {attempt}, {json}, {scope})",
            "fail({key}, {attempt}, {json}, {scope}, CASE WHEN {flag} THEN interval"
            " '0' END)",
            "abandon({key}, {attempt}, {json}, {scope})",
            "resolve({key}, {attempt}, {outcome}, {json}, 'found', {scope})",
        ],
    ]
    others = [
        "state, operation, result, attempt FROM status({key}, {scope})",
        "* FROM cancel({key}, {scope})",
        "forget({scope}, {key})",
        "fingerprint({json}), derive({key}, {json})::text, from_header({key})::text",
        "set_policy('op', max_attempts => {attempt}, on_lapse => CASE WHEN {flag}"
        " THEN 'retry' ELSE 'reconcile' END)",
    ]
    call = dice.choice(
        others if dice.random() < 0.15 else own.choices(writes, [2, 1, 3, 1, 5])[0]
    )
    query = "SELECT " + call.format(**{name: f"%({name})s" for name in values})
    return dice.choices(["owner", "app"], [15, 1])[0], query, values


def answer(session, role, query, values):
    session.execute(f"SET ROLE {role}")
    try:
        return repr(session.execute(query, values).fetchall())
    except psycopg.Error as error:
        return error.sqlstate


def records(session):
    session.execute("RESET ROLE")
    return {
        repr(row)
        for query in [
            "key::text, scope, state, operation, role, unpack(result) FROM ledger",
            "key::text, scope, state, attempt, context, last_error, downstream_key"
            " FROM needs_attention",
            "* FROM policies",
            "target::text, mode, commands FROM protected_tables",
            'key::text, pg_typeof(key)::text FROM "Order"',
        ]
        for row in session.execute(f"SELECT {query}")
    }


@pytest.fixture
def server(start_cluster):
    cluster = start_cluster()
    cluster.connect().execute("CREATE ROLE app; CREATE ROLE owner LOGIN IN ROLE app")
    return cluster


def database(server, name, portable):
    server.connect().execute(f"CREATE DATABASE {name} OWNER owner")
    session = server.connect(name, "owner")
    session.prepare_threshold = None  # A prepared statement would not survive a move.
    session.install(portable)
    session.execute(SCHEMA)
    session.execute("SET search_path = public, idemkey")
    return session


def compare(dice, numbers, first, second):
    answers = []
    for number in numbers:
        call = random_call(dice, number)
        answers.append(answer(first, *call))
        assert answer(second, *call) == answers[-1], call
        for session in (first, second) if "abandon" in call[1] else ():
            session.execute(END_BACKOFFS)
    print(*sorted(records(first) ^ records(second)), sep="\n")
    assert records(first) == records(second)
    return answers


def test_random_calls(server):
    pair = database(server, "c", False), database(server, "portable", True)
    answers = compare(random.Random(SEED), range(CALLS), *pair)

    # The run has to have met what it is meant to test.
    assert set(answers) >= {"IK001", "IK003", "IK006", "IK008", "42501", "23514"}
    for word in "'run'", "'wait'", "'replay'", "'reconcile'", "}, True)", "'rows'":
        assert any(word in each for each in answers), word


def test_each_edition_knows_the_others_fingerprints(server):
    pair = database(server, "c", False), database(server, "portable", True)
    dice = random.Random(SEED)
    calls = [random_call(dice, number) for number in range(600)]

    def mismatches(session):
        found = []
        for call in calls:
            with session.transaction(force_rollback=True):
                found.append(answer(session, *call) == "IK001")
        return found

    compare(random.Random(SEED), range(len(calls)), *pair)
    before = mismatches(pair[0])
    stored = [
        session.execute("SELECT fingerprint, key::text, scope FROM ledger").fetchall()
        for session in pair
    ]
    versions = [{row[0][:1] for row in rows} - {b""} for rows in stored]
    assert versions == [{b"\x01"}, {b"\x01", b"\x02"}]

    for session, rows in zip(pair, reversed(stored)):
        session.cursor().executemany(
            "UPDATE ledger SET fingerprint = %s WHERE key::text = %s AND scope = %s",
            rows,
        )
        assert mismatches(session) == before
    assert 0 < sum(before) < len(calls) / 4


def test_moving_there_and_back(server):
    """A database that moves must go on answering as one that does not."""
    dice, scripts = random.Random(SEED), {
        p.stem: p.read_text() for p in PORTABLE.glob("*.sql")
    }
    still, moving = database(server, "still", False), database(server, "moving", False)
    for session in still, moving:
        session.execute(
            "SELECT set_access('public', 'none'), set_access('app', 'application')"
        )
    changes = [
        "DROP EXTENSION idemkey;" + scripts["install"],
        scripts["uninstall"] + "CREATE EXTENSION idemkey;",
    ]

    compare(dice, range(800), still, moving)
    for change in changes:
        with moving.transaction():
            moving.execute(scripts["export"] + change + scripts["import"])
        assert records(moving) == records(still)
        may_claim = (
            "SELECT has_function_privilege('public', 'claim'::regproc, 'EXECUTE')"
        )
        assert not moving.value(may_claim)
        compare(dice, range(800), still, moving)


@pytest.mark.parametrize("portable", [False, True])
def test_an_error_names_its_item(server, portable):
    session = database(server, "shop", portable)
    session.execute("SELECT cancel('cancelled')")
    deep = json.loads("[" * 201 + "]" * 201)
    for item, sqlstate in [
        (7, "22023"),
        ({"key": "b"}, "22004"),
        ({"request": {}}, "22004"),
        ({"key": 7, "request": {}}, "22023"),
        ({"key": "", "request": {}}, "22P02"),
        ({"key": "b" * 256, "request": {}}, "22001"),
        ({"key": "b", "request": []}, "22023"),
        ({"key": "b", "request": {}, "scope": "acme"}, "22023"),
        ({"key": "b", "request": {"doc": deep}}, "54000"),
        ({"key": "b", "request": {}, "identity": deep}, "54000"),
        ({"key": "a", "request": {"n": 1}}, "IK001"),
        ({"key": "cancelled", "request": {}}, "IK008"),
    ]:
        items = [{"key": "a", "request": {}}, item, {"key": "A", "request": {}}]
        with pytest.raises(psycopg.Error) as error:
            session.execute("SELECT insert_many('things', %s)", [json.dumps(items)])
        assert error.value.sqlstate == sqlstate, item
        assert "item 2 of 3" in error.value.diag.context, item
