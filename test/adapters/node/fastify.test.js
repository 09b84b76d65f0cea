// Ways of writing a handler that are particular to Fastify
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { after, beforeEach, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import fastify from "fastify";
import pg from "pg";
import { idempotent } from "pg-idemkey/fastify";
import { HEADERS, NOTE, observe, signal } from "./client.js";

const pool = new pg.Pool();
const { notes, reset } = observe();

/** Returns a function that posts to a route whose handler first writes a note. */
function serve(handler, route = {}, app = fastify()) {
  const keyed = idempotent(
    pool,
    { scope: () => 7 },
    function (request, reply, tx) {
      tx.query(NOTE);
      return handler.call(this, request, reply, tx);
    },
  );
  app.post("/orders", route, keyed);
  return () =>
    app.inject({
      method: "POST",
      url: "/orders",
      headers: HEADERS,
      body: { a: 1 },
    });
}

after(() => pool.end());
beforeEach(reset);

const json = { id: 1 };
for (const [style, handler] of Object.entries({
  "returns a value": () => json,
  "resolves to a value": async () => json,
  "returns the reply": async (_, reply) => reply.send(json),
  "awaits the reply": async (_, reply) => void (await reply.send(json)),
  "sends, and resolves to nothing": async (_, reply) => void reply.send(json),
  "sends later": (_, reply) => void setTimeout(() => reply.send(json), 5),
  "returns the reply, and sends later": async (_, reply) => {
    setTimeout(() => reply.send(json), 5);
    return reply;
  },
  "sends twice": async (_, reply) => reply.send(json).send({ id: 2 }),
  "returns a Response": async () => Response.json(json),
  "uses its instance": async function () {
    return this.hasRoute({ method: "POST", url: "/orders" }) && json;
  },
}))
  test(`a handler that ${style}`, async () => {
    const onSend = async (_, __, payload) => payload;
    const post = serve(handler, { onSend });
    for (const replayed of [undefined, "true"]) {
      const { statusCode, body, headers } = await post();
      assert.deepEqual(
        [statusCode, body, headers["idempotent-replayed"]],
        [200, '{"id":1}', replayed],
      );
    }
    assert.deepEqual(await notes(), ["tea"]);
  });

test("what is saved has been through the schema and the hooks, once", async () => {
  const data = { type: "object", properties: { id: { type: "integer" } } };
  const post = serve(async () => ({ id: 1, hash: "secret" }), {
    schema: { response: { 200: { type: "object", properties: { data } } } },
    onRequest: async (_, reply) => void reply.header("Vary", "Origin"),
    preSerialization: async (_, __, payload) => ({ data: payload }),
    onSend: async (_, __, payload) => `[${payload}]`,
  });
  for (const { body, headers } of [await post(), await post()])
    assert.deepEqual([body, headers.vary], ['[{"data":{"id":1}}]', "Origin"]);
});

const error = () => Object.assign(new Error("no"), { statusCode: 404 });
for (const [style, [handler, route]] of Object.entries({
  "is sent": [(_, reply) => reply.send(error())],
  "is returned": [async () => error()],
  "follows the answer": [
    async (_, reply) => {
      await reply.code(201).header("Location", "/1").send(json);
      throw error();
    },
  ],
  "comes from a hook": [
    async () => json,
    { preSerialization: () => Promise.reject(error()) },
  ],
}))
  test(`an error that ${style} rolls back, although it becomes a 404`, async () => {
    const app = fastify().setErrorHandler((_, __, reply) => {
      reply.code(404).send("gone");
    });
    const post = serve(handler, route, app);
    for (const { statusCode, headers } of [await post(), await post()])
      assert.deepEqual(
        [statusCode, headers.location, headers["idempotent-replayed"]],
        [404, undefined, undefined],
      );
    assert.deepEqual(await notes(), []);
  });

test("a handler that outlives its rollback cannot answer", async () => {
  const [failed, answered] = [signal(), signal()];
  const app = fastify().setErrorHandler(async (_, __, reply) => {
    reply.code(500);
    failed.resolve();
    await answered;
    return "failed";
  });
  const handler = async (_, reply) => {
    failed.then(() => {
      reply.code(201).send("placed");
      answered.resolve();
    });
    throw new Error("a bug");
  };
  const { statusCode, body } = await serve(handler, {}, app)();
  assert.deepEqual([statusCode, body], [500, "failed"]);
});

test("a stream that fails midway leaves nothing of its response", async () => {
  async function* chunks() {
    yield "part";
    await setImmediate();
    throw new Error("a bug");
  }
  const post = serve((_, reply) =>
    reply.header("Content-Encoding", "gzip").send(Readable.from(chunks())),
  );
  const reply = await post();
  assert.deepEqual(
    [reply.json().statusCode, reply.headers["content-encoding"], await notes()],
    [500, undefined, []],
  );
});
