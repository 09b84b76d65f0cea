"""The checker finds each kind of broken promise."""

import pytest

import ways
from checker import violations
from clients import Client, Load
from ways import Answer, order_numbered

ORDER = order_numbered(0)
OTHER = ORDER._replace(amount=1)


def test_unkeyed_writes_are_doubled(shop, size):
    with Load(shop, ways.unkeyed, size.seed) as load:
        load.wait_for(500)
    assert {"doubled", "first twice"} <= violations(load.history, shop).keys()


@pytest.mark.parametrize(
    "damage, expected",
    [
        ("SELECT", set()),
        ("DELETE FROM orders", {"lost", "record without row"}),
        ("DELETE FROM idemkey.ledger", {"row without record"}),
        ("DELETE FROM orders; DELETE FROM idemkey.ledger", {"lost"}),
        ("UPDATE orders SET id = DEFAULT", {"lost"}),
        ("UPDATE orders SET amount = 1", {"other input"}),
        ("INSERT INTO orders (number, amount) VALUES (0, 1)", {"doubled"}),
        (
            "SELECT idemkey.execute('a', 'b', 'SELECT', '[]', 'tenant-1')",
            {"record without row"},
        ),
    ],
)
def test_damaged_tables(shop, damage, expected):
    client = Client(ways.insert, shop.connect())
    client.attempt(ORDER)
    client.session.execute(damage)
    assert violations(client.history, shop).keys() == expected


def test_wrong_answers(shop):
    client = Client(ways.insert, shop.connect())
    client.attempt(ORDER)
    (first,) = client.history
    replay = first._replace(outcome=ways.REPLAY)

    for second, expected in [
        (replay, set()),
        (Answer(OTHER, "IK001"), set()),
        (first, {"first twice"}),
        (replay._replace(result=first.result | {"note": 1}), {"results differ"}),
        (replay._replace(order=OTHER), {"other input"}),
        (Answer(ORDER, "IK001"), {"refused the same input"}),
        (Answer(ORDER, "IK008"), {"applied and cancelled", "cancel lost"}),
        (Answer(ORDER, "23505"), {"unexpected 23505"}),
    ]:
        assert violations([first, second], shop).keys() == expected
