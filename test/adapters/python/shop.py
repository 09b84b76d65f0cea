"""The shop on FastAPI.  Its handler is written once, for each library of LIBRARIES."""

import asyncio
import hashlib
import json
import os
from contextlib import asynccontextmanager, suppress
from inspect import signature
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Depends, FastAPI, Header, HTTPException
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from libraries import LIBRARIES, finish, resolved
from outside import begin_call, call_provider, end_call, is_held, step
from pg_idemkey import Effect
from pg_idemkey.fastapi import idempotent

BYTES = bytes(range(256))
INSERT = "INSERT INTO orders (owner, item) VALUES (:a, :b) RETURNING id"

library = LIBRARIES[os.environ["LIBRARY"]]()
Db = Annotated[Any, Depends(library.get_db)]


def in_its_form(function):
    """Returns the async function as it is, or for a sync library as a plain one."""
    if library.is_async:
        return function

    def plain(*arguments, **keywords):
        return finish(function(*arguments, **keywords))

    plain.__signature__ = signature(function)
    return plain


@in_its_form
async def perform(attempt):
    if not library.is_async:
        return call_provider(attempt)
    begin_call(attempt)
    while is_held(attempt):
        await asyncio.sleep(0.01)
    return end_call(attempt)


@in_its_form
async def mark_paid(db, attempt, result):
    update = "UPDATE orders SET paid = paid + 1 WHERE id = :a"
    await library.value(db, update, attempt.request["order"])
    if attempt.request["item"] == "unsaved":
        raise RuntimeError("a bug")
    if attempt.request["item"] == "caught":
        with suppress(Exception):
            await library.value(db, "SELECT 1 / 0")
    step("before the report commits")


@in_its_form
async def mark_declined(db, attempt, error):
    update = "UPDATE orders SET paid = -1 WHERE id = :a"
    await library.value(db, update, attempt.request["order"])


charge = Effect("charge", perform, mark_paid, mark_declined)


@in_its_form
async def charge_now(owed):
    await resolved(charge.run(library.pool, owed))


async def item_of(request: Request):
    if "form" in request.headers["Content-Type"]:
        return (await request.form()).get("item", "none")
    with suppress(ValueError):
        return (await request.json()).get("item", "none")
    return "none"


class Order(BaseModel):
    id: int
    item: str


@in_its_form
async def place_order(
    db: Db,
    item: Annotated[str, Depends(item_of)],
    response: Response,
    tasks: BackgroundTasks,
    x_user: Annotated[str, Header()] = "",
    x_then: Annotated[str, Header()] = "",
) -> Order:
    then, _, argument = x_then.partition(" ")
    order = await library.value(db, INSERT, x_user, item)
    await library.commit(db)

    if then == "pause":
        await library.value(db, "SELECT pause(1)")
    if then == "throw":
        raise RuntimeError("a bug")
    if then == "throw-404":
        raise HTTPException(404)
    if then == "sql":
        await library.value(db, argument)
    if then == "catch":
        with suppress(Exception):
            await library.value(db, INSERT, x_user, "invalid")
    if then == "inner":
        async with library.block(db):
            await library.value(db, INSERT, x_user, "kept")
        with suppress(Exception):
            async with library.block(db):
                await library.value(db, INSERT, x_user, "undone")
                await library.value(db, INSERT, x_user, "invalid")
    if then.startswith("charge"):
        owed = await resolved(charge.enqueue(db, {"order": order, "item": item}))
    if then == "charge-now":
        tasks.add_task(charge_now, owed)
    step("before the commit")

    answer = {"id": order, "item": item, "left out": "by the response model"}
    if then == "binary":
        answer = response = Response(BYTES, media_type="image/png")
    elif then == "stream":
        answer = response = StreamingResponse([BYTES, BYTES], media_type="image/png")
    response.status_code = int(argument) if then in ("status", "catch") else 201
    response.headers.update({"Location": f"/orders/{order}", "X-Chosen": "yes"})
    response.set_cookie("session", "secret")
    return answer


async def body_of(request: Request):
    return await request.body()


@in_its_form
async def by_hand(
    db: Db,
    body: Annotated[bytes, Depends(body_of)],
    x_user: Annotated[str, Header()],
    idempotency_key: Annotated[str, Header()],
):
    """The usual hand-written code, as the benchmark's peer"""
    name, digest = (x_user, idempotency_key), hashlib.sha256(body).hexdigest()
    where = "WHERE (scope, key) = (:a, :b)"
    add = "INSERT INTO keys VALUES (:a, :b, :c) ON CONFLICT DO NOTHING RETURNING 1"
    async with library.block(db):
        if await library.value(db, add, *name, digest):
            item = json.loads(body)["item"]
            order = Order(id=await library.value(db, INSERT, x_user, item), item=item)
            saved = order.model_dump_json()
            await library.value(
                db, f"UPDATE keys SET response = :c {where}", *name, saved
            )
        else:
            find = f"SELECT response FROM keys {where} AND hash = :c"
            saved = await library.value(db, find, *name, digest)
    return Response(saved, 201 if saved else 422)


@asynccontextmanager
async def lifespan(app):
    await library.open()
    yield


app = FastAPI(lifespan=lifespan)
app.post("/by-hand")(by_hand)
for path, required in {"/orders": True, "/optional": False}.items():
    keyed = idempotent(
        Db,
        scope=lambda request: request.headers.get("X-User"),
        headers=["X-Chosen"],
        required=required,
    )
    router = APIRouter(route_class=keyed)
    router.get(path)(lambda: [])
    router.post(path)(place_order)
    app.include_router(router)
