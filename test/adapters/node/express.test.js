// Ways of writing a handler that are particular to Express
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { after, beforeEach, test } from "node:test";
import { drizzle } from "drizzle-orm/node-postgres";
import express from "express";
import pg from "pg";
import { Effect } from "pg-idemkey";
import { idempotent } from "pg-idemkey/express";
import { NOTE, observe, post, signal } from "./client.js";

const pool = new pg.Pool();
const { items, notes, reset } = observe();
const scope = () => 7;

const serve = (handler, options = {}) =>
  express().post("/orders", idempotent(pool, { scope, ...options }, handler));

after(() => pool.end());
beforeEach(reset);

test("mistakes are refused at start-up", () => {
  const handler = () => {};
  assert.throws(
    () => idempotent(pool, { scope }),
    /third argument.* through tx/,
  );
  assert.throws(() => idempotent(pool, {}, handler), /needs a scope/);
  assert.throws(
    () => idempotent(pool, { scope, header: [] }, handler),
    /no option "header"/,
  );
  for (const db of [{}, undefined])
    assert.throws(
      () => idempotent(db, { scope }, handler),
      /expected a node-postgres pool/,
    );
  for (const db of [new pg.Client(), drizzle(new pg.Client())])
    assert.throws(() => idempotent(db, { scope }, handler), /needs a pool/);
});

test("the pool is left as it is, so a protected table refuses its write", async () => {
  const { status, content } = await post(
    serve(async (_, response) => {
      await pool.query("INSERT INTO orders (owner, item) VALUES ('7', 'tea')");
      response.sendStatus(201);
    }),
  );
  assert.deepEqual([status, await items()], [500, []]);
  assert.match(content, /protected table/);
  assert.equal(pool.connect, pg.Pool.prototype.connect);
});

test("a handler may answer from a callback", async () => {
  const app = serve((_, response, tx) => {
    tx.query(NOTE, () =>
      tx.query(NOTE, (error) =>
        response
          .writeHead(error ? 500 : 202, { Location: "/1" })
          .end("6f6b", "hex"),
      ),
    );
  });
  for (const { status, headers, content } of [await post(app), await post(app)])
    assert.deepEqual(
      [status, headers.get("Location"), content],
      [202, "/1", "ok"],
    );
  assert.deepEqual(await notes(), ["tea", "tea"]);
});

test("a handler may await a pipeline to the response", async () => {
  const app = serve(async (_, response, tx) => {
    await pipeline(Readable.from(["o", "k"]), response);
    await tx.query(NOTE);
  });
  for (const replayed of [false, true]) {
    const reply = await post(app);
    assert.deepEqual([reply.content, reply.replayed], ["ok", replayed]);
  }
  assert.deepEqual(await notes(), ["tea"]);
});

test("a body that was not parsed cannot be compared", async () => {
  const handler = (request, response) => request.pipe(response);
  assert.equal((await post(serve(handler), {}, { body: "a" })).status, 415);
  const identity = (request) => request.get("Content-Digest");
  const digest = { "Content-Digest": "sha-256=:a:" };
  const app = serve(handler, { identity });
  assert.equal((await post(app, {}, { body: "a" })).status, 415);
  assert.equal((await post(app, digest, { body: "a" })).content, "a");
});

test("an identity that JSON cannot hold is an error", async () => {
  const app = serve(assert.fail, { identity: () => new Map([["cents", 5]]) });
  assert.match((await post(app)).content, /TypeError: JSON would lose/);
});

test("a throw after the answer rolls back, and the error handler runs after that", async () => {
  const app = serve(async (_, response, tx) => {
    await tx.query(NOTE);
    response.status(201).location("/1").end();
    await tx.query("SELECT pg_sleep(0.05)");
    throw new Error("a bug");
  }).use((error, _, response, next) =>
    notes().then(
      (rows) => response.status(422).json([error.message, rows]),
      next,
    ),
  );
  for (const { status, headers, content } of [await post(app), await post(app)])
    assert.deepEqual(
      [status, headers.get("Location"), content],
      [422, null, '["a bug",[]]'],
    );
});

test("a throw of nothing is still an error", async () => {
  assert.equal((await post(serve(() => Promise.reject()))).status, 500);
});

test("a handler that never answers gives its key back once the client has left", async () => {
  const leave = new AbortController();
  const stuck = serve((_, __, tx) => tx.query(NOTE).then(() => leave.abort()), {
    grace: 0.01,
  });
  await assert.rejects(post(stuck, {}, { signal: leave.signal }));

  const retry = serve((_, response) => response.sendStatus(201), {
    wait: true,
  });
  assert.equal((await post(retry)).status, 201);
  assert.deepEqual(await notes(), []);
});

test("a handler that answers and never returns is rolled back", async () => {
  const stuck = async (_, response, tx) => {
    await tx.query(NOTE);
    response.sendStatus(201);
    await new Promise(() => {});
  };
  assert.equal((await post(serve(stuck, { grace: 0.01 }))).status, 500);
  assert.deepEqual(await notes(), []);
});

test("an effect runs once the response is sent, and not before", async () => {
  const mail = new Effect("mail", { perform: () => "sent" });
  const outcome = signal();
  const app = serve(async (_, response, tx) => {
    const owed = await mail.enqueue(tx, 1);
    response.once("finish", () => outcome.resolve(mail.run(pool, owed)));
    response.end();
    await assert.rejects(mail.run(pool, owed), /has not committed/);
  });
  assert.equal((await post(app)).status, 200);
  assert.deepEqual(await outcome, { state: "succeeded", result: "sent" });
});

test("a handler that outlives its rollback cannot answer", async () => {
  const [failed, answered] = [signal(), signal()];
  const app = serve(async (_, response) => {
    failed.then(() => answered.resolve(response.status(201).json("placed")));
    throw new Error("a bug");
  }).use((error, _, response, next) => {
    failed.resolve();
    answered.then(() => response.status(500).json(error.message), next);
  });
  const { status, content } = await post(app);
  assert.deepEqual([status, content], [500, '"a bug"']);
});

test("an error handler that sets no status keeps a 4xx, but never a success", async () => {
  for (const [given, sent] of [
    [404, 404],
    [201, 500],
  ]) {
    const app = serve((_, response) => {
      response.status(given);
      throw new Error("a bug");
    }).use((error, _, response, next) =>
      error ? response.json("no") : next(),
    );
    assert.equal((await post(app)).status, sent);
  }
});
