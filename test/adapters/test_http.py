"""What an HTTP client sees, whichever framework serves it.  See README.md."""

import json
import re
import select
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shop import receive

ERRORS_PAGE = Path(__file__).parents[2] / "docs" / "errors.md"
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
    if shop.framework == "express":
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
        ("fail 22P02", 500),
        ("fail IK005", 500),
        ("catch 409", 409),
        ("catch 200", 500),
    ],
)
def test_a_handler_that_fails_leaves_the_key_free(shop, then, status):
    assert shop.post(then).status == status
    assert_key_is_free(shop)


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


def test_statuses_are_those_of_the_manual(shop):
    if shop.database == "django_rest":
        pytest.skip("under ATOMIC_REQUESTS, the commit is Django's own")
    rows = re.findall(r"^\| ([\w, ]+) \|.* (\d+) \|$", ERRORS_PAGE.read_text(), re.M)
    wanted = {code: int(status) for codes, status in rows for code in codes.split(", ")}
    assert "IK008" in wanted
    for code, status in wanted.items():
        reply = shop.post(item=f"fail {code}")
        assert reply.status == status and "location" not in reply.headers, code
        assert status == 500 or reply.refusal == (status, code)
    assert_key_is_free(shop)


@pytest.mark.parametrize("code, status", [("IK001", 422), ("40P01", 503)])
def test_a_refusal_inside_the_handler(shop, code, status):
    assert shop.post(f"fail {code}").refusal == (status, code)
    assert_key_is_free(shop)


def test_the_answer_waits_for_the_commit(shop):
    connection = shop.send_until_held(2)
    assert shop.post().refusal == (409, "IK002")
    assert select.select([connection.sock], [], [], 0)[0] == []
    shop.let_go()
    assert receive(connection).status == 201


def test_a_response_that_cannot_be_saved_commits_nothing(shop, cluster):
    """The COMMIT is already on its way when complete() fails."""
    with cluster.connect(shop.database) as admin:
        admin.execute(
            """CREATE FUNCTION too_large() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE program_limit_exceeded; END $$;
            CREATE TRIGGER too_large BEFORE UPDATE ON idemkey.ledger
            FOR EACH ROW EXECUTE FUNCTION too_large()"""
        )
        replies = [shop.post() for _ in range(6)]
        admin.execute("DROP FUNCTION too_large CASCADE")
    assert [reply.refusal for reply in replies] == [(413, "54000")] * 6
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
