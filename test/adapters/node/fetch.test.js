// Ways of writing a handler that are particular to the Fetch API
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import pg from "pg";
import { idempotent } from "pg-idemkey/fetch";
import { HEADERS, NOTE, observe } from "./client.js";

const pool = new pg.Pool();
const { notes, reset } = observe();
const serve = (handler, options) =>
  idempotent(pool, { scope: () => 7, ...options }, handler);

const request = (body = "{}") =>
  new Request("http://shop/orders", {
    method: "POST",
    headers: { ...HEADERS, "Content-Type": "application/json" },
    body,
  });

after(() => pool.end());
beforeEach(reset);

test("further arguments reach the scope and the handler, which can read the body", async () => {
  const post = serve(
    async (incoming, _, ...rest) =>
      Response.json([await incoming.text(), rest]),
    { scope: (_, { user }) => user },
  );
  const response = await post(request("{bad"), { user: 7 }, 2);
  assert.deepEqual(await response.json(), ["{bad", [{ user: 7 }, 2]]);
});

test("bodies that differ only in a large id are different", async () => {
  const post = serve(() => new Response());
  assert.equal((await post(request("[9007199254740993]"))).status, 200);
  assert.equal((await post(request("[9007199254740992]"))).status, 422);
});

test("each cookie is sent, and is not replayed", async () => {
  const headers = ["a=1", "b=2"].map((cookie) => ["Set-Cookie", cookie]);
  const post = serve(() => new Response("", { headers }));
  for (const cookies of [["a=1", "b=2"], []])
    assert.deepEqual((await post(request())).headers.getSetCookie(), cookies);
});

test("a stream is read inside the transaction, and its error rolls back", async () => {
  const streaming = (last) =>
    serve((_, tx) => {
      async function* chunks() {
        await tx.query(NOTE);
        yield Buffer.from("a");
        await tx.query(last);
      }
      return new Response(ReadableStream.from(chunks()));
    });
  await assert.rejects(streaming("SELECT 1 / 0")(request()), /by zero/);
  assert.equal(await (await streaming("SELECT")(request())).text(), "a");
  assert.deepEqual(await notes(), ["tea"]);
});

test("mistakes are named, and commit nothing", async () => {
  const post = serve((_, tx) => tx.query(NOTE));
  await assert.rejects(post(request()), /must return a Response/);
  const read = request();
  await read.json();
  await assert.rejects(post(read), /was read before/);
  await assert.rejects(post({ req: {} }), /pass c.req.raw/);
  assert.deepEqual(await notes(), []);
});
