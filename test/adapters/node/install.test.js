// install(), with each library, in a database of its own
import assert from "node:assert/strict";
import { test } from "node:test";
import { Effect, install, once } from "pg-idemkey";
import { observe } from "./client.js";
import { connect, LIBRARIES } from "./libraries.js";

const call = { operation: "checkout", key: "k", request: 1, scope: 7 };
const { column } = observe();
const names = LIBRARIES.filter((name) => name !== "pglite");
for (const name of names) await column(`CREATE DATABASE "empty_${name}"`);

for (const name of names)
  test(name, async (t) => {
    process.env.PGDATABASE = `empty_${name}`;
    const { db, close, transaction } = await connect(name);
    t.after(close);
    const mail = new Effect("mail", { perform() {} });
    for (const use of [() => once(db, call, () => 1), () => mail.work(db)])
      await assert.rejects(use, /lacks idemkey .* install\(db\)/);

    await Promise.all([install(db), install(db), transaction(install)]);
    await once(db, call, () => 1);
    await install(db);
    assert.deepEqual(await once(db, call, () => 2), {
      result: 1,
      replayed: true,
    });
  });
