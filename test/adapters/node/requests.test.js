// Requests that overlap or get stuck, with each library that has a pool
import assert from "node:assert/strict";
import { after, beforeEach, describe, test } from "node:test";
import PQueue from "p-queue";
import Cursor from "pg-cursor";
import { idempotent } from "pg-idemkey/fetch";
import { HEADERS, observe, signal } from "./client.js";
import { connect, LIBRARIES } from "./libraries.js";

const { column, items, notes, reset } = observe();
const never = new Promise(() => {});
const created = () => new Response(null, { status: 201 });

const request = (key, more) =>
  new Request("http://shop/orders", {
    method: "POST",
    headers: { ...HEADERS, "Idempotency-Key": key },
    ...more,
  });

const SERIES = "SELECT generate_series(1, 100000)";
const first = (rows) => rows[Symbol.asyncIterator]().next();
const postgresCursor = (tx) => first(tx.unsafe(SERIES).cursor());

/** How each library opens a cursor, and reads only its first row */
const CURSORS = {
  pg: (tx) => tx.query(new Cursor(SERIES)).read(1),
  postgres: postgresCursor,
  postgres3: postgresCursor,
  knex: (tx) => first(tx.raw(SERIES).stream()),
  kysely: (tx) => first(tx.selectFrom("pg_proc").select("oid").stream(1)),
};

for (const name of LIBRARIES.filter((name) => name !== "pglite")) {
  // With one connection, node-postgres must free it without the help of another.
  const size = name === "pg" ? 1 : 2;
  const [library, small] = [await connect(name), await connect(name, size)];
  const { raw, place } = library;
  const keyed = (db, handler) =>
    idempotent(db, { scope: () => 7, grace: 0.01 }, handler);

  async function assertFreed() {
    const all = signal();
    let count = 0;
    const retry = keyed(small.db, async (_, tx) => {
      if (++count === size) all.resolve();
      await all;
      await place(tx, "7", "tea");
      return created();
    });
    const keys = ["k", "other"].slice(0, size);
    for (const reply of await Promise.all(keys.map((k) => retry(request(k)))))
      assert.equal(reply.status, 201);
    assert.deepEqual(await items(), Array(size).fill("tea"));
  }

  await describe(name, () => {
    after(() => Promise.all([library.close(), small.close()]));
    beforeEach(reset);

    test("a shared queue keeps each write in its own request", async () => {
      const queue = new PQueue({ concurrency: 1, autoStart: false });
      const post = keyed(library.db, async ({ headers }, tx) => {
        const key = headers.get("Idempotency-Key");
        const placed = queue.add(() => place(tx, "7", key));
        if (queue.size === 2) queue.start();
        await placed;
        await queue.onIdle();
        return new Response(null, { status: key === "good" ? 201 : 500 });
      });
      await Promise.all([post(request("bad")), post(request("good"))]);
      assert.deepEqual(await items(), ["good"]);
    });

    test("requests that lock a row take turns", async () => {
      await column("INSERT INTO notes VALUES ('10')");
      const post = keyed(library.db, async (_, tx) => {
        await raw(
          tx,
          "CREATE TEMP TABLE seen ON COMMIT DROP AS SELECT note FROM notes FOR UPDATE",
        );
        await raw(
          tx,
          "UPDATE notes SET note = (SELECT note::int - 1 FROM seen)",
        );
        return created();
      });
      await Promise.all(["a", "b", "c"].map((key) => post(request(key))));
      assert.deepEqual(await notes(), ["7"]);
    });

    const obstacles = {
      nothing: () => {},
      "a slow statement": (tx) => {
        raw(tx, "SELECT pg_sleep(600)").catch(() => null);
      },
      ...(CURSORS[name] && { "an open cursor": CURSORS[name] }),
      ...(name.startsWith("postgres") && {
        "a cursor's callback": (tx) =>
          new Promise((begun) => {
            const onRows = () => begun() || never;
            tx.unsafe(SERIES)
              .cursor(onRows)
              .catch(() => null);
          }),
      }),
    };
    for (const [obstacle, begin] of Object.entries(obstacles))
      test(`grace frees the key and the connection behind ${obstacle}`, async () => {
        const client = new AbortController();
        const stuck = keyed(small.db, async (_, tx) => {
          await place(tx, "7", "undone");
          await begin(tx);
          client.abort();
          await never;
        });
        await assert.rejects(
          stuck(request("k", { signal: client.signal })),
          /did not finish/,
        );
        await assertFreed();
      });

    if (CURSORS[name])
      test("a throw does not wait for an open cursor", async () => {
        const failing = keyed(small.db, async (_, tx) => {
          await CURSORS[name](tx);
          throw new Error("a bug");
        });
        await assert.rejects(failing(request("k")), /a bug/);
        await assertFreed();
      });
  });
}
