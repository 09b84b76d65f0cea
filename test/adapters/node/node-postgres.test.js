// The transaction that node-postgres's users are given
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import pg from "pg";
import Cursor from "pg-cursor";
import { once } from "pg-idemkey";
import QueryStream from "pg-query-stream";
import { NOTE, observe } from "./client.js";

const pool = new pg.Pool();
const { notes, reset } = observe();
const keyed = (work) =>
  once(pool, { operation: "note", key: "k", request: 1, scope: 7 }, work);

after(() => pool.end());
beforeEach(reset);

for (const statement of [
  "ROLLBACK /* note */",
  "abort",
  "ROLLBACK AND CHAIN",
  "COMMIT",
  "END",
  "PREPARE TRANSACTION 'p'",
  `ROLLBACK; ${NOTE}`,
  `SELECT 1; COMMIT; ${NOTE}`,
])
  test(`nothing runs after ${statement}`, async () => {
    const work = async (tx) => {
      await tx.query(NOTE);
      const later = [statement, NOTE, "COMMIT", NOTE].map((sql) =>
        tx.query(sql),
      );
      await Promise.allSettled(later);
    };
    await assert.rejects(keyed(work));
    assert.deepEqual(await notes(), []);
  });

test("query() takes each of its forms", async () => {
  const { result } = await keyed(async (tx) => {
    const one = { text: "SELECT $1::int AS n", values: [1] };
    const answers = [
      await tx.query(one),
      await tx.query({ ...one, name: "prepared" }, [2]),
      (await tx.query("SELECT 0; SELECT 3 AS n"))[1],
      await new Promise((done) =>
        tx.query(one.text, [4], (_, got) => done(got)),
      ),
      await new Promise((done) =>
        tx.query({ ...one, callback: (_, got) => done(got) }),
      ),
    ];
    const cursor = tx.query(new Cursor("SELECT 5 AS n"));
    const read = await cursor.read(10);
    await cursor.close();
    return [
      ...answers.map(({ rows }) => rows[0]),
      ...read,
      ...(await tx.query(new QueryStream("SELECT 6 AS n")).toArray()),
      (await tx.query({ ...one, rowMode: "array" })).rows[0],
      tx.escapeIdentifier("a"),
    ];
  });
  const rows = [1, 2, 3, 4, 1, 5, 6].map((n) => ({ n }));
  assert.deepEqual(result, [...rows, [1], '"a"']);
});

test("a late cursor fails, and tx cannot be released", async () => {
  let kept;
  await keyed((tx) => assert.throws((kept = tx).release, /is released when/));
  await assert.rejects(kept.query(new Cursor(NOTE)).read(1), /has ended/);
  assert.deepEqual(await notes(), []);
});

test("a client that has not sent BEGIN is refused", async () => {
  const client = await pool.connect();
  const call = { operation: "note", key: "k", request: 1, scope: 7 };
  await assert.rejects(once(client, call, assert.fail), { code: "25P01" });
  client.release();
});
