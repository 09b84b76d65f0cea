// What ../test_worker.py cannot see from outside a worker
import assert from "node:assert/strict";
import { once as next } from "node:events";
import { beforeEach, test } from "node:test";
import pg from "pg";
import { Effect, onEvent } from "pg-idemkey";
import { resetLedger } from "pg-idemkey/testing";

const pool = new pg.Pool({ max: 3, allowExitOnIdle: true });
const column = async (text) =>
  (await pool.query({ text, rowMode: "array" })).rows.flat();
const log = () => {};

beforeEach(async () => {
  await resetLedger(pool);
  await pool.query("TRUNCATE notes, idemkey.policy");
});

/** Enqueues the requests, and works until there have been that many events. */
async function work(steps, requests, count = requests.length, db = pool) {
  const mail = new Effect("mail", { log, ...steps });
  for (const request of requests)
    await mail.enqueue(pool, request, { key: request });
  const stop = new AbortController();
  const states = [];
  const unsubscribe = onEvent(
    ({ state }) => states.push(state) === count && stop.abort(),
  );
  await mail.work(db, { signal: stop.signal, concurrency: 10 });
  unsubscribe();
  return states;
}

test("the signal is aborted within the lease, and a late result still counts", async () => {
  await pool.query("SELECT idemkey.set_policy('mail', lease => '0.5 s')");
  async function perform({ signal }) {
    await next(signal, "abort");
    await new Promise((resolve) => onEvent(resolve));
    return signal.reason.name;
  }
  const onSuccess = (tx, _, result) =>
    tx.query("INSERT INTO notes VALUES ($1)", [result]);
  assert.deepEqual(await work({ perform, onSuccess }, [1], 2), [
    "unknown",
    "succeeded",
  ]);
  assert.deepEqual(await column("TABLE notes"), ["TimeoutError"]);
});

test("results that are ready together commit together", async () => {
  for (const onSuccess of [undefined, () => {}]) {
    await resetLedger(pool);
    await work({ perform() {}, onSuccess }, [1, 2, 3, 4, 5]);
    assert.deepEqual(
      await column(
        "SELECT count(DISTINCT xmin::text)::int FROM idemkey.ledger",
      ),
      [1],
    );
  }
});

for (const ending of ["COMMIT", "ROLLBACK"])
  test(`a follow-up that sends ${ending} saves nothing, and costs no other its own`, async () => {
    async function onSuccess(tx, { request }) {
      await tx.query(`INSERT INTO notes VALUES (${request})`);
      if (request === 2) await tx.query(ending);
    }
    const steps = { perform() {}, onSuccess };
    const states = await work(steps, [1, 2, 3]);
    assert.deepEqual(states.sort(), ["succeeded", "succeeded", "unknown"]);

    const found = { key: 2, scope: "", attempt: 1, outcome: "succeeded" };
    await assert.rejects(
      new Effect("mail", steps).resolve(pool, { ...found, note: "seen" }),
      /cannot commit|ended the transaction/,
    );
    assert.deepEqual(await column("TABLE notes ORDER BY 1"), ["1", "3"]);
  });

test("a lease is committed on a client that came back in a transaction", async () => {
  const single = new pg.Pool({ max: 1 });
  await single.query("BEGIN");
  const seen = [];
  const mail = new Effect("mail", {
    perform: async () =>
      seen.push(...(await column("SELECT state FROM idemkey.records"))),
  });
  await mail.enqueue(pool, 1, { key: 1 });
  await mail.drain(single);
  await single.end();
  assert.deepEqual(seen, ["pending"]);
});

test("a session may lack a prepared statement or have it already, as behind a pooler", async () => {
  const [first, second] = [1, 2].map(() => new pg.Pool({ max: 1 }));
  const mail = new Effect("mail", { perform() {} });
  await mail.drain(first);
  const { rows } = await first.query("SELECT name FROM pg_prepared_statements");
  await first.query("DEALLOCATE ALL");
  await second.query(`PREPARE "${rows[0].name}" AS SELECT`);

  for (const [key, db] of [first, second].entries()) {
    await mail.enqueue(pool, 1, { key });
    assert.equal(await mail.drain(db), 1);
  }
  await Promise.all([first.end(), second.end()]);
});

test("a pool with no listener of its own outlasts the loss of an idle client", async () => {
  const own = new pg.Pool({ application_name: "idle" });
  const cut =
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'idle'";
  const states = await work({ perform: () => column(cut) }, [1], 1, own);
  await own.end();
  assert.deepEqual(states, ["succeeded"]);
});

test("options that make no sense are refused", async () => {
  const mail = new Effect("mail", { perform: assert.fail });
  for (const options of [
    { concurrency: 0 },
    { concurrency: "4" },
    { concurrency: 1.5 },
    { pause: NaN },
  ])
    await assert.rejects(mail.work(pool, options), RangeError);
  await assert.rejects(mail.work(pool, { stop: 1 }), /no option "stop"/);
  await assert.rejects(mail.enqueue(pool, 1, { key: 1, run_at: 1 }), /runAt/);
  const signal = new AbortController();
  await assert.rejects(mail.work(pool, { signal }), /must be an AbortSignal/);
  await assert.rejects(mail.resolve(pool, { error: 1 }), /no option "error"/);
  assert.throws(() => new Effect("mail", { on_success() {} }), /onSuccess/);
});
