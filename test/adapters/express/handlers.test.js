// Ways of writing a handler that are particular to Express and node-postgres
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import express from "express";
import { Effect } from "pg-idemkey";
import { idempotent } from "pg-idemkey/express";
import { resetLedger } from "pg-idemkey/testing";
import { post } from "./client.js";
import { libraries } from "./libraries.js";

const { pool, raw, place, transaction, close } = await libraries.pg();
const items = async () =>
  (await raw(pool, "TABLE orders ORDER BY item")).map((row) => row.item);
const INSERT = "INSERT INTO orders (owner, item) VALUES ('7', 'tea')";

const serve = (handler, options = {}) =>
  express().post(
    "/orders",
    idempotent(pool, { scope: () => 7, ...options }),
    handler,
  );

after(close);
beforeEach(() => pool.query("TRUNCATE orders").then(() => resetLedger(pool)));

test("a scope and a pool are required", () => {
  assert.throws(() => idempotent(pool, {}), /needs a scope/);
  assert.throws(
    () => idempotent({}, { scope: () => 7 }),
    /expected a node-postgres pool/,
  );
});

test("callbacks stay in the transaction", async () => {
  const app = serve((_, response) =>
    pool.query(INSERT, () =>
      pool.connect((_, client, done) =>
        client.query(INSERT, (error) => {
          done();
          response
            .writeHead(error ? 500 : 202, { Location: "/1" })
            .end("6f6b", "hex");
        }),
      ),
    ),
  );
  for (const { status, headers, content } of [await post(app), await post(app)])
    assert.deepEqual(
      [status, headers.get("Location"), content],
      [202, "/1", "ok"],
    );
  assert.deepEqual(await items(), ["tea", "tea"]);
});

test("a body that was not parsed cannot be compared", async () => {
  const handler = (request, response) => request.pipe(response);
  assert.equal((await post(serve(handler), {}, { body: "a" })).status, 415);
  const identity = (request) => request.get("Content-Digest");
  assert.equal(
    (await post(serve(handler, { identity }), {}, { body: "a" })).content,
    "a",
  );
});

test("a rollback after the answer is honoured", async () => {
  const app = serve((_, response) =>
    transaction(async (tx) => {
      await place(tx, "7", "undone");
      response.sendStatus(409);
      await setTimeout(20);
      throw new Error("undo");
    }).catch(() => null),
  );
  assert.equal((await post(app)).status, 409);
  assert.deepEqual(await items(), []);
});

test("an error right after the answer rolls back", async () => {
  const app = serve(async (_, response) => {
    await pool.query(INSERT);
    response.status(201).location("/1").end();
    throw new Error("a bug");
  });
  const { status, headers } = await post(app);
  assert.deepEqual(
    [status, headers.get("Location"), await items()],
    [500, null, []],
  );
});

test("later queries run after a commit, and fail after a rollback", async () => {
  for (const [status, outcome] of [
    [500, "refused"],
    [200, 1],
  ]) {
    let later;
    const app = serve(async (_, response) => {
      const client = await pool.connect();
      await client.query(INSERT);
      response.sendStatus(status);
      const count = (db) =>
        db.query("TABLE orders").then(
          ({ rowCount }) => rowCount,
          () => "refused",
        );
      later = setTimeout(20)
        .then(() => Promise.all([count(pool), count(client)]))
        .finally(client.release);
    });
    await post(app);
    assert.deepEqual(await later, [outcome, outcome]);
  }
  assert.equal(pool.idleCount, pool.totalCount);
});

test("concurrent transactions commit, but one may not undo the other", async () => {
  const both = (second) =>
    serve(async (_, response) => {
      await Promise.allSettled([
        transaction((tx) => setTimeout(20).then(() => place(tx, "7", second))),
        transaction((tx) => place(tx, "7", "a")),
      ]);
      response.end();
    });
  assert.equal((await post(both("invalid"))).status, 500);
  assert.deepEqual(await items(), []);
  assert.equal((await post(both("b"))).status, 200);
  assert.deepEqual(await items(), ["a", "b"]);
});

test("a stricter isolation level is refused, and not ignored", async () => {
  const app = serve(async (_, response) => {
    const client = await pool.connect();
    await client
      .query("BEGIN ISOLATION LEVEL SERIALIZABLE")
      .finally(client.release);
    response.end();
  });
  assert.match((await post(app)).content, /ISOLATION LEVEL/);
});

test("nothing is written after a COMMIT among other statements", async () => {
  const app = serve(async (_, response) => {
    await pool.query("SELECT 1; COMMIT").catch(() => null);
    await pool.query("CREATE TABLE escaped ()").catch(() => null);
    response.end();
  });
  assert.equal((await post(app)).status, 500);
  assert.deepEqual(await raw(pool, "SELECT to_regclass('escaped') AS t"), [
    { t: null },
  ]);
});

test("a handler that never answers gives its key back once the client has left", async () => {
  const leave = new AbortController();
  const stuck = serve(() => pool.query(INSERT).then(() => leave.abort()), {
    grace: 0.01,
  });
  await assert.rejects(post(stuck, {}, { signal: leave.signal }));

  const retry = serve((_, response) => response.sendStatus(201), {
    wait: true,
  });
  assert.equal((await post(retry)).status, 201);
  assert.deepEqual(await items(), []);
});

test("the route's own error handler runs after the rollback", async () => {
  const fail = () => pool.query(INSERT).then(() => pool.query("SELECT 1 / 0"));
  const explain = (error, _, response, next) =>
    items().then((rows) => response.status(422).json([error.code, rows]), next);
  for (const app of Array(2).fill(serve([fail, explain]))) {
    const { status, content, headers } = await post(app);
    assert.deepEqual(
      [status, content, headers.get("Idempotent-Replayed")],
      [422, '["22012",[]]', null],
    );
  }
});

test("an effect cannot be enqueued after the answer", async () => {
  const app = serve(async (_, response) => {
    await pool.query(INSERT);
    response.end();
    await new Effect("mail", {}).enqueue(pool, 1);
  });
  assert.match((await post(app)).content, /before the response/);
  assert.deepEqual(await items(), []);
});
