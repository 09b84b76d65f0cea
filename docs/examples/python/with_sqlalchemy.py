"""Places an order once through the ORM, by claiming a key for the transaction."""

import os
import sys
import time
import uuid

from sqlalchemy import BigInteger, create_engine, func, literal, make_url, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

ATTEMPTS = 4
TRANSIENT = ("IK002", "08", "40", "53", "55P03", "57")  # SQLSTATEs and classes
REFUSALS = {
    "IK001": "this key was used for another order",
    "IK003": "this order was placed, too long ago to show",
    "IK008": "this order was cancelled",
}

url = make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")
engine = create_engine(url, connect_args={"connect_timeout": 5})


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    cart_id: Mapped[str]
    amount_cents: Mapped[int] = mapped_column(BigInteger)


def checkout(key: str, cart_id: str, amount_cents: int) -> tuple[int, bool]:
    request = literal({"cart_id": cart_id, "amount_cents": amount_cents}, JSONB)
    claim = func.idemkey.claim("checkout", key, request)
    with Session(engine) as session, session.begin():
        saved = session.execute(select(claim.table_valued("result", "replayed"))).one()
        if saved.replayed:
            return saved.result["id"], True

        # Whatever the transaction does from here on, it does once.
        order = Order(cart_id=cart_id, amount_cents=amount_cents)
        session.add(order)
        session.flush()
        session.execute(func.idemkey.complete(key, literal({"id": order.id}, JSONB)))
        return order.id, False


def sqlstate(error: DBAPIError) -> str:
    """Empty if the connection was lost."""
    return getattr(error.orig, "sqlstate", None) or ""


def place_order(key: str, cart_id: str, amount_cents: int) -> tuple[int, bool]:
    for attempt in range(ATTEMPTS):
        time.sleep(0.1 * (2**attempt - 1))
        try:
            return checkout(key, cart_id, amount_cents)
        except DBAPIError as error:
            if sqlstate(error) and not sqlstate(error).startswith(TRANSIENT):
                raise
            print(error.orig, file=sys.stderr)
    raise TimeoutError(f"outcome unknown: try again with key {key}")


def main(cart_id: str, amount_cents: str, key: str | None = None) -> None:
    key = key or str(uuid.uuid4())  # once, before the first attempt
    try:
        order_id, replayed = place_order(key, cart_id, int(amount_cents))
    except DBAPIError as error:
        sys.exit(REFUSALS.get(sqlstate(error), str(error.orig)))
    except TimeoutError as error:
        sys.exit(str(error))
    print(f"order {order_id}", "replayed" if replayed else "placed")


if __name__ == "__main__":
    main(*sys.argv[1:])
