"""What an HTTP client sees, whichever framework serves it.  See README.md."""

import json
import re
import select
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from shop import receive

ERRORS_PAGE = Path(__file__).parents[2] / "docs" / "errors.md"
MONITORING_PAGE = ERRORS_PAGE.with_name("monitoring.md")
# What each adapter of 0.2.0 passed to claim() and complete(), for three requests
RELEASED = Path(__file__).with_name("released-0.2.0.jsonl")
SAVED = "content-type", "location", "x-chosen"


def assert_replays(retry, first):
    assert (first.replayed, retry.replayed) == (False, True)
    assert (retry.status, retry.body) == (first.status, first.body)
    assert [retry.headers.get(h) for h in SAVED] == [
        first.headers.get(h) for h in SAVED
    ]
    assert "set-cookie" in first.headers and "set-cookie" not in retry.headers


def assert_key_is_free(shop):
    assert shop.items() == []
    retry = shop.post()
    assert (retry.status, retry.replayed, shop.items()) == (201, False, ["tea"])


def test_a_retry_gets_the_first_response(shop):
    item = 'it\'s "é" \\ $1 ? %s 🛒'
    first = shop.post(item=item)
    assert (first.status, json.loads(first.body)) == (201, {"id": 1, "item": item})
    assert (first.headers["location"], first.headers["x-chosen"]) == (
        "/orders/1",
        "yes",
    )
    assert_replays(shop.post(item=item, key='"k"'), first)
    assert shop.items() == [item]


@pytest.mark.parametrize("status", [204, 303, 402])
def test_any_answer_below_500_is_saved(shop, status):
    first = shop.post(f"status {status}")
    assert first.status == status
    assert_replays(shop.post(), first)


@pytest.mark.parametrize("then, copies", [("binary", 1), ("stream", 2)])
def test_a_binary_response(shop, then, copies):
    first = shop.post(then)
    assert (first.status, first.body) == (201, bytes(range(256)) * copies)
    assert_replays(shop.post(), first)


def test_a_binary_request(shop):
    def post(body):
        return shop.post(body=body, type="application/octet-stream")

    first = post(b"\0\xff\xfe")
    assert_replays(post(b"\0\xff\xfe"), first)
    assert post(b"\0\xff\xfd").refusal == (422, "IK001")


def test_a_lost_reply(shop):
    shop.send_until_held(1).close()
    shop.let_go()
    assert (shop.post().replayed, shop.items()) == (True, ["tea"])


def test_twenty_racing_duplicates(shop):
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: shop.post(), range(20)))
    answers = [reply for reply in replies if reply.status != 409]
    assert {(reply.status, reply.body) for reply in answers} == {
        (201, shop.post().body)
    }
    assert [reply.replayed for reply in answers].count(False) == 1
    assert shop.items() == ["tea"]

    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(lambda _: shop.post().replayed, range(20)))


def test_duplicates_in_flight_do_not_fill_the_pool(shop):
    first = shop.send_until_held(1)
    for reply in map(receive, [shop.send() for _ in range(12)]):
        assert (reply.refusal, reply.headers["retry-after"]) == ((409, "IK002"), "1")
    assert shop.post(key="other").status == 201
    shop.let_go()
    assert_replays(first=receive(first), retry=shop.post())


def test_a_changed_request(shop):
    first = shop.post(
        body='{"item": "tea", "a": {"b": 1, "c": [1, 2], "d": "\\u0000"}}'
    )
    same = '{ "a":{"d":"\\u0000","c":[1,2],"b":1},\n"item":"t\\u0065a"}'
    assert_replays(shop.post(body=same), first)
    for changed in same.replace("1,2", "2,1"), same.replace(":1", ':"1"'), "{}":
        assert shop.post(body=changed).refusal == (422, "IK001")
    assert shop.post(body=same, path="/orders?a=1").refusal == (422, "IK001")
    assert shop.items() == ["tea"]


def test_numbers_and_strings_that_jsonb_cannot_hold(shop):
    for key, value in {"number": "1e9999999999999", "half": '"\\udc00"'}.items():
        first = shop.post(key=key, body=f'{{"a": {value}}}')
        # Rails itself refuses a parameter that is not valid UTF-8.
        if (shop.framework, key, first.status) != ("rails", "half", 400):
            assert_replays(shop.post(key=key, body=f'{{"a":{value}}}'), first)
            assert shop.post(key=key, body='{"a": 1}').refusal == (422, "IK001")


def test_a_password_leaves_only_a_salted_hash(shop):
    def hashes(body, path="/orders", **more):
        shop.reset()
        for key in "one", "two":
            first = shop.post(key=key, body=body, path=path, **more)
        assert_replays(shop.post(key='"two"', body=body, path=path, **more), first)
        other = dict(body=body.replace("x", "y"), path=path.replace("x", "y"))
        assert shop.post(key="two", **other, **more).refusal == (422, "IK001")
        return shop.sql.value("SELECT count(DISTINCT fingerprint) FROM idemkey.ledger")

    assert hashes('{"passenger": "x"}') == 1
    assert hashes('{"user": {"newPassword": "x"}}') == 2
    assert hashes("user[password]=x", type="application/x-www-form-urlencoded") == 2
    assert hashes("<password>x</password>", type="application/octet-stream") == 2
    assert hashes("{}", "/orders?password=x") == 2


def test_keys_stored_by_the_last_release_replay(shop):
    stored = map(json.loads, RELEASED.read_text().splitlines())
    family = {"django_rest": "django_rest", "nestjs_typeorm": "express"}.get(
        shop.database, shop.framework.replace("django", "django_plain")
    )
    calls = [each for each in stored if each["application"].startswith(family)]
    if shop.framework in ("fastify", "hono", "fastapi"):
        pytest.skip("that release had no adapter for it")
    for number, call in enumerate(calls):
        key, request, result = f"k{number}", call["request"], call["result"]
        shop.sql.execute(
            """SELECT idemkey.complete(%(key)s, %(result)s::jsonb, '7')
            FROM idemkey.claim('http', %(key)s, %(request)s::jsonb, '7')""",
            dict(key=key, request=json.dumps(request), result=json.dumps(result)),
        )
        retry = shop.post(
            key=key,
            type=call["type"],
            body=call["body"].encode(),
            path="/orders?a=%C3%A9",
        )
        assert (retry.replayed, retry.body) == (True, b64decode(result["body"]))
    assert (len(calls), shop.items()) == (3, [])


def test_a_changed_form(shop):
    def post(body):
        return shop.post(body=body, type="application/x-www-form-urlencoded")

    first = post("item=tea&a[]=1&a[]=2")
    assert_replays(post("a[]=1&a[]=2&item=t%65a"), first)
    assert post("item=tea&a[]=3&a[]=2").refusal == (422, "IK001")


def test_an_upload(shop):
    def post(boundary, content):
        return shop.post(
            type=f"multipart/form-data; boundary={boundary}",
            body=f"--{boundary}\r\n"
            'Content-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
            f"{content}\r\n--{boundary}--\r\n",
        )

    first = post("one", "a")
    if shop.framework in ("express", "fastify", "nestjs"):
        assert (first.status, shop.items()) == (415, [])
    else:
        assert_replays(post("two", "a"), first)
        assert post("one", "b").refusal == (422, "IK001")


def test_two_users_with_one_key(shop):
    firsts = {user: shop.post(user=user) for user in ("7", "8")}
    for user, first in firsts.items():
        assert_replays(shop.post(user=user), first)
    assert firsts["7"].body != firsts["8"].body


@pytest.mark.parametrize(
    "then, status",
    [
        ("throw", 500),
        ("throw-404", 404),
        ("status 503", 503),
        ("status 408", 408),
        ("status 425", 425),
        ("status 429", 429),
        ("catch 409", 409),
        ("catch 200", 500),
        ("sql ROLLBACK /* note */", 500),
        ("sql COMMIT", 500),
    ],
)
def test_a_handler_that_fails_leaves_the_key_free(shop, then, status):
    assert shop.post(then).status == status
    assert_key_is_free(shop)


@pytest.mark.parametrize("code", ["22P02", "22004", "42501", "40P01", "IK001", "IK005"])
def test_an_error_of_the_application_is_no_refusal(shop, code):
    """It is raised once by the handler's SQL, and once by a trigger at the commit."""
    for reply in shop.post(f"sql SELECT fail('{code}')"), shop.post(
        item=f"fail {code}"
    ):
        assert reply.status == 500 and "location" not in reply.headers
        assert "problem" not in reply.headers.get("content-type", "")
    assert_key_is_free(shop)


def test_an_error_after_the_commit_is_no_refusal(shop):
    if shop.framework not in ("django", "rails"):
        pytest.skip("the framework has no callback for a commit")
    assert (shop.post("fail-later").status, shop.items()) == (500, ["tea"])
    retry = shop.post()
    assert (retry.status, retry.replayed) == (201, True)


def test_the_handler_waits_for_keys_as_usual(shop):
    is_on = "current_setting('idemkey.nowait', true) = 'on'"
    assert shop.post(f"sql SELECT fail('P0001') WHERE {is_on}").status == 201


def test_a_handler_with_transactions_of_its_own(shop):
    assert shop.post("inner").status == 201
    assert shop.items() == ["tea", "kept"]


def test_refused_keys_and_scopes(shop):
    assert shop.post(key=None).refusal == (400, "22004")
    for key in "undefined", "é", '"open', "a b\tc":
        assert shop.post(key=key).refusal == (400, "22P02")
    assert shop.post(key="k" * 256).refusal == (400, "22001")
    assert shop.post(user=None).refusal == (400, "IK004")
    assert shop.items() == []
    assert shop.post(method="GET", key=None, user=None).status == 200

    shop.post()
    shop.sql.execute("SELECT idemkey.forget('7'), idemkey.cancel('closed', '7')")
    assert shop.post().refusal == (410, "IK003")
    assert shop.post(key="closed").refusal == (410, "IK008")


def test_a_request_with_no_key_where_none_is_required(shop):
    def post(then="", key=None, **more):
        return shop.post(then, key, path="/optional", **more)

    assert post().refusal == (400, "IK005")
    shop.sql.execute("SELECT idemkey.protect('orders', 'off')")
    try:
        failing = "throw", "status 503", "catch 409", "catch 200", "sql ROLLBACK"
        assert [post(then).status for then in failing] == [500, 503, 409, 500, 500]
        assert post(item="fail 23514").status == 500
        assert (post(key="").refusal, shop.items()) == ((400, "22P02"), [])

        replies = [post(), post(), post(user=None)]
        assert {(reply.status, reply.replayed) for reply in replies} == {(201, False)}
        assert shop.sql.value("SELECT count(*) FROM idemkey.ledger") == 0
        assert [post(key="k").replayed for _ in range(2)] == [False, True]

        assert [post("charge").status for _ in range(2)] == [201, 201]
        owed = "SELECT array_agg(scope) FROM idemkey.records WHERE state = 'queued'"
        assert (shop.sql.value(owed), shop.items()) == (["7", "7"], ["tea"] * 6)
    finally:
        shop.sql.execute(
            "SELECT idemkey.protect('orders', commands => '{insert, update}')"
        )
    assert shop.events("kind", "key")[-1] == ("unkeyed", None)


def test_the_callback_hears_of_each_request(shop):
    """The callback of each application raises an error, which changes no answer."""
    replies = [shop.post("throw"), shop.post("status 503"), shop.post(key='"k"')]
    replies += [shop.post(), shop.post(item="other"), shop.post(user=None)]
    assert [reply.status for reply in replies] == [500, 503, 201, 201, 422, 400]
    assert shop.events("kind", "code", "scope") == [
        ("failure", None, "7"),
        ("failure", None, "7"),
        ("first_run", None, "7"),
        ("replay", None, "7"),
        ("refusal", "IK001", "7"),
        ("refusal", "IK004", None),
    ]
    assert set(shop.events("operation", "key")) == {("http", "k")}
    assert all(seconds >= 0 for seconds, in shop.events("seconds"))


def test_a_page_of_another_origin_may_read_our_headers(shop):
    def exposed(reply):
        return reply.headers["access-control-expose-headers"].lower().split(", ")

    first = shop.send_until_held(1)
    assert "retry-after" in exposed(shop.post())
    shop.let_go()
    assert "access-control-expose-headers" not in receive(first).headers
    assert "idempotent-replayed" in exposed(shop.post())


def test_the_recipe_shows_what_happened_to_a_key(shop):
    [recipe] = re.findall(r"^WITH asked.*?;$", MONITORING_PAGE.read_text(), re.M | re.S)
    key = "8e03978e-40d5-43e8-bc93-6894a57f9324"
    first = shop.post("charge", key=key, item="thé")
    shop.post("binary", key=key, user="8")
    shop.post(key=f"{key}0")
    rows = shop.sql.execute(recipe.replace("k-1", key.upper())).fetchall()
    assert [(row[0], row[2], row[3], row[5]) for row in rows] == [
        ("7", "http", "succeeded", "201"),
        ("7", "charge", "queued", None),
        ("8", "http", "succeeded", "201"),
    ]
    assert rows[0][6] == first.body.decode() and rows[2][6].startswith("\\000")


@contextmanager
def ledger_raises(shop, cluster, event, code):
    """Makes claim() fail, on INSERT, or complete(), on UPDATE."""
    with cluster.connect(shop.database) as admin:
        admin.execute(
            f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM public.fail('{code}'); END $$;
            CREATE TRIGGER refuse BEFORE {event} ON idemkey.ledger
            FOR EACH ROW EXECUTE FUNCTION refuse()"""
        )
        try:
            yield
        finally:
            admin.execute("DROP FUNCTION refuse CASCADE")


def test_statuses_are_those_of_the_manual(shop, cluster):
    rows = re.findall(r"^\| ([\w, ]+) \|.* (\d+) \|$", ERRORS_PAGE.read_text(), re.M)
    wanted = {code: int(status) for codes, status in rows for code in codes.split(", ")}
    assert "IK008" in wanted
    for code, status in wanted.items():
        with ledger_raises(shop, cluster, "INSERT", code):
            reply = shop.post()
        assert reply.status == status, code
        assert status == 500 or reply.refusal == (status, code)
    assert_key_is_free(shop)


def test_the_answer_waits_for_the_commit(shop):
    connection = shop.send_until_held(2)
    assert shop.post().refusal == (409, "IK002")
    assert select.select([connection.sock], [], [], 0)[0] == []
    shop.let_go()
    assert receive(connection).status == 201


def test_a_response_that_cannot_be_saved_commits_nothing(shop, cluster):
    with ledger_raises(shop, cluster, "UPDATE", "54000"):
        assert shop.post().refusal == (413, "54000")
    assert_key_is_free(shop)


def test_a_lost_database_connection(shop):
    connection = shop.send_until_held(1)
    shop.sql.execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
    assert receive(connection).status == 500
    shop.let_go()
    assert_key_is_free(shop)


@pytest.mark.parametrize("lock, committed", [(1, False), (2, True)])
def test_killed_before_and_after_the_commit(shop, lock, committed):
    connection = shop.send_until_held(lock)
    shop.kill()
    with pytest.raises(ConnectionError):
        receive(connection)
    shop.let_go()
    assert shop.items() == ["tea"] * committed

    shop.start()
    retry = shop.post()
    assert (retry.status, retry.replayed, shop.items()) == (201, committed, ["tea"])
