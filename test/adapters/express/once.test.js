// once(), effects and the test helpers, with each library
import assert from "node:assert/strict";
import { after, beforeEach, describe, test } from "node:test";
import express from "express";
import { Effect, Failed, once, sqlstate } from "pg-idemkey";
import { resetLedger, rolledBack } from "pg-idemkey/testing";
import { makeApp } from "./app.js";
import { chargeWith } from "./charge.js";
import { post } from "./client.js";
import { libraries } from "./libraries.js";

const call = {
  operation: "checkout",
  key: "k",
  request: ["?", "$1"],
  scope: 7,
};
const raises = (code) => (error) => sqlstate(error) === code;

for (const [name, connect] of Object.entries(libraries)) {
  const library = await connect();
  const { db, pool, raw, place, transaction } = library;
  const items = async () =>
    (await raw(db, "SELECT * FROM orders ORDER BY id")).map((row) => row.item);
  const order = (on, item = "tea", more = {}) =>
    once(on, { ...call, ...more }, async (tx) => [await place(tx, "7", item)]);

  await describe(name, () => {
    after(library.close);
    beforeEach(async () => {
      await raw(db, "TRUNCATE orders RESTART IDENTITY");
      await resetLedger(db);
    });

    test("a retry gets the first result", async () => {
      assert.deepEqual(await order(db), { result: [1], replayed: false });
      assert.deepEqual(await order(db), { result: [1], replayed: true });
      await assert.rejects(order(db, "tea", { request: [] }), raises("IK001"));
      assert.deepEqual(await items(), ["tea"]);
    });

    test("racing duplicates wait, and replay", async () => {
      const answers = await Promise.all([order(db), order(db), order(db)]);
      assert.equal(answers.filter((answer) => answer.replayed).length, 2);
      assert.deepEqual(await items(), ["tea"]);
    });

    test("an error leaves the key free, even in the caller's transaction", async () => {
      await assert.rejects(order(db, "invalid"), raises("23514"));
      await transaction(async (tx) => {
        await assert.rejects(order(tx, "invalid"), raises("23514"));
        assert.equal((await order(tx)).replayed, false);
      });
      assert.deepEqual(await items(), ["tea"]);
    });

    test("the caller's rollback undoes the claim", async () => {
      const undone = transaction((tx) =>
        order(tx).then(() => assert.fail("undo")),
      );
      await assert.rejects(undone, /undo/);
      assert.equal((await order(db)).replayed, false);
    });

    test("a scope is required, and an object is none", async () => {
      await assert.rejects(order(db, "tea", { scope: "" }), raises("IK004"));
      await assert.rejects(order(db, "tea", { scope: { id: 7 } }), TypeError);
    });

    test("an effect is owed with its transaction, and runs only after it", async () => {
      const attempts = [];
      const mail = new Effect("mail", {
        perform: (attempt) => attempts.push(attempt),
      });
      await assert.rejects(mail.enqueue(db, 1), /needs a key/);

      const { result: owed } = await once(db, call, async (tx) => {
        await assert.rejects(mail.enqueue(db, 1), /pass its transaction/);
        await assert.rejects(mail.drain(tx), /inside a transaction/);
        await assert.rejects(mail.drain(db), /inside a transaction/);
        const first = await mail.enqueue(tx, { to: "é" });
        await assert.rejects(mail.enqueue(tx, { to: "é" }), /second mail/);
        return first;
      });
      assert.deepEqual(await mail.run(db, owed), {
        state: "succeeded",
        result: 1,
      });
      assert.deepEqual(await mail.run(db, owed), {
        state: "succeeded",
        result: 1,
      });
      assert.deepEqual(
        attempts.map(({ scope, request, number }) => [scope, request, number]),
        [["7", { to: "é" }, 1]],
      );

      const runAt = new Date(Date.now() + 3600e3);
      const later = await mail.enqueue(db, 1, { key: 5, runAt });
      assert.deepEqual(await mail.run(db, later), {
        state: "queued",
        result: null,
      });
      assert.equal((await mail.enqueue(db, 1, { key: 5 })).isNew, false);
    });

    test("a failure can be given as an Error", async () => {
      const perform = () => Promise.reject(new Failed(new Error("declined")));
      const pay = new Effect("pay", { perform });
      const outcome = await pay.run(db, await pay.enqueue(db, 1, { key: 1 }));
      assert.deepEqual(outcome, { state: "failed", result: "declined" });
    });

    test("rolledBack() runs requests and effects, and keeps nothing", async () => {
      const app = makeApp(express, library);
      await rolledBack(pool, async () => {
        assert.equal((await post(app, { "X-Then": "throw" })).status, 500);
        assert.equal((await post(app, { "X-Then": "charge" })).status, 201);
        assert.equal(
          (await post(app)).headers.get("Idempotent-Replayed"),
          "true",
        );
        await assert.rejects(
          transaction((tx) => place(tx, "7", "unkeyed")),
          raises("IK005"),
        );
        assert.equal(await chargeWith(library).drain(db), 1);
        assert.deepEqual(await raw(db, "SELECT paid FROM orders"), [
          { paid: 1 },
        ]);
      });
      assert.deepEqual(await items(), []);
      assert.equal((await post(app)).headers.get("Idempotent-Replayed"), null);
    });

    test("rolledBack() notices a forgotten complete", async () => {
      const claim = (on) =>
        raw(on, "SELECT replayed FROM idemkey.claim('a', 'k', '1')");
      await rolledBack(pool, () =>
        assert.rejects(transaction(claim), raises("IK007")),
      );
      await assert.rejects(
        rolledBack(pool, () => claim(db)),
        raises("IK007"),
      );
    });
  });
}
