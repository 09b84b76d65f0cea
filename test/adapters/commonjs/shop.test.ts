// tsc compiles this to CommonJS, and Jest runs it.
import { once as nextEvent } from "node:events";
import { readFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import express from "express";
import { Pool } from "pg";
import { Effect, Failed, install, once } from "pg-idemkey";
import { fetchOnce } from "pg-idemkey/client";
import { idempotent } from "pg-idemkey/express";
import { rolledBack } from "pg-idemkey/testing";

const db = new Pool();
const call = { operation: "checkout", key: "k", request: [1], scope: 7 };

beforeAll(() => install(db), 120_000);
afterAll(() => db.end());

test("a request replays", async () => {
  const handler = idempotent(
    db,
    { scope: () => 7 },
    async (_, response, tx) => {
      response.json((await tx.query("SELECT random()")).rows);
    },
  );
  const server = express()
    .use(express.json())
    .post("/", handler)
    .listen(0, "127.0.0.1");
  await nextEvent(server, "listening");
  const post = () =>
    fetchOnce(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, {
      method: "POST",
      headers: {
        "Idempotency-Key": "request",
        "Content-Type": "application/json",
      },
      body: '{"item": "tea"}',
    });
  const [first, retry] = [await post(), await post()];
  server.close().closeAllConnections();
  expect(await retry.text()).toBe(await first.text());
  expect(retry.headers.get("Idempotent-Replayed")).toBe("true");
}, 120_000);

test(
  "an error from outside Jest's realm is saved as its message",
  () =>
    rolledBack(db, async () => {
      const perform = () =>
        readFile("absent").catch((error) => Promise.reject(new Failed(error)));
      const pay = new Effect("pay", { perform });
      const { result: owed } = await once(db, call, (tx) => pay.enqueue(tx, 1));
      expect(await pay.run(db, owed)).toEqual({
        state: "failed",
        result: expect.stringContaining("ENOENT"),
      });
    }),
  120_000,
);

test("the types are not any", () => {
  // @ts-expect-error A scope is required.
  expect(() => idempotent(db, {}, () => {})).toThrow("needs a scope");
});
