"""The Node example, as an HTTP client sees it."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from shop import FIRST_ID

ORDER = {"cart_id": "c-7", "amount_cents": 1999}
ERRORS_PAGE = Path(__file__).parents[2] / "docs" / "errors.md"


def post(service, key, order=ORDER):
    """Returns the status, whether it is marked as a replay, and the body."""
    headers = {"Content-Type": "application/json"}
    if key is not None:
        headers["Idempotency-Key"] = key
    with closing(HTTPConnection("127.0.0.1", service.port)) as connection:
        connection.request("POST", "/orders", json.dumps(order), headers)
        reply = connection.getresponse()
        return reply.status, reply.headers["Idempotent-Replayed"], json.load(reply)


@pytest.mark.parametrize("key, orders, mark", [(None, 2, None), ("k-1", 1, "true")])
def test_connection_dropped_after_the_commit(shop, service, key, orders, mark):
    shop.lose_first_reply_after_commit(service)
    with pytest.raises(ConnectionError):
        post(service, key)
    assert post(service, key) == (201, mark, {"id": str(FIRST_ID + orders - 1)})
    assert len(shop.orders()) == orders


def test_quoted_header_is_the_same_key(service):
    assert post(service, "k-1") == (201, None, {"id": str(FIRST_ID)})
    assert post(service, '"k-1"') == (201, "true", {"id": str(FIRST_ID)})


def test_bad_requests(shop, service):
    for key in ["", "undefined", "é", "k" * 256]:
        assert post(service, key)[0] == 400, key
    for order in [[], {"cart_id": 7}, ORDER | {"amount_cents": 2**53 + 1}]:
        assert post(service, "k-1", order)[0] == 400, order
    shop.operator.execute("SELECT idemkey.protect('orders')")
    assert post(service, None)[0] == 400
    assert shop.orders() == []


def test_statuses_are_those_of_the_manual(shop, service):
    shop.operator.execute(
        """CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE USING errcode = NEW.cart_id; END';
        CREATE TRIGGER fail BEFORE INSERT ON orders FOR ROW EXECUTE FUNCTION fail()"""
    )
    rows = re.findall(r"^\| ([\w, ]+) \|.* (\d+) \|$", ERRORS_PAGE.read_text(), re.M)
    wanted = {code: int(status) for codes, status in rows for code in codes.split(", ")}
    assert "IK008" in wanted
    got = {code: post(service, "k", ORDER | {"cart_id": code})[0] for code in wanted}
    assert got == wanted
