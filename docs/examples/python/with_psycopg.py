"""Places an order once, however often the call has to be retried."""

import os
import sys
import time
import uuid

import psycopg
from psycopg.types.json import Jsonb

ATTEMPTS = 4
TRANSIENT = ("IK002", "08", "40", "53", "55P03", "57")  # SQLSTATEs and classes
REFUSALS = {
    "IK001": "this key was used for another order",
    "IK003": "this order was placed, too long ago to show",
    "IK008": "this order was cancelled",
}


def insert_order(key: str, cart_id: str, amount_cents: int) -> tuple[int, bool]:
    with psycopg.connect(os.environ["DATABASE_URL"], connect_timeout=5) as connection:
        [(order, replayed)] = connection.execute(
            "SELECT result, replayed FROM idemkey.insert('orders', %s, %s)",
            [key, Jsonb({"cart_id": cart_id, "amount_cents": amount_cents})],
        )
    return order["id"], replayed


def place_order(key: str, cart_id: str, amount_cents: int) -> tuple[int, bool]:
    for attempt in range(ATTEMPTS):
        time.sleep(0.1 * (2**attempt - 1))
        try:
            return insert_order(key, cart_id, amount_cents)
        except psycopg.DatabaseError as error:
            # A lost connection has no SQLSTATE.
            if error.sqlstate and not error.sqlstate.startswith(TRANSIENT):
                raise
            print(error, file=sys.stderr)
    raise TimeoutError(f"outcome unknown: try again with key {key}")


def main(cart_id: str, amount_cents: str, key: str | None = None) -> None:
    key = key or str(uuid.uuid4())  # once, before the first attempt
    try:
        order_id, replayed = place_order(key, cart_id, int(amount_cents))
    except psycopg.Error as error:
        sys.exit(REFUSALS.get(error.sqlstate or "", str(error)))
    except TimeoutError as error:
        sys.exit(str(error))
    print(f"order {order_id}", "replayed" if replayed else "placed")


if __name__ == "__main__":
    main(*sys.argv[1:])
