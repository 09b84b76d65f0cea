// once(), effects and the test helpers, with each library
import assert from "node:assert/strict";
import { after, beforeEach, describe, test } from "node:test";
import { Effect, Failed, once, problem } from "pg-idemkey";
import { rolledBack } from "pg-idemkey/testing";
import * as apps from "./apps.js";
import { chargeWith } from "./charge.js";
import { NOTE, observe, post, raises, signal } from "./client.js";
import { connect, LIBRARIES } from "./libraries.js";

const call = {
  operation: "checkout",
  key: "k",
  request: ["?", "$1"],
  scope: 7,
};

for (const name of LIBRARIES) {
  const library = await connect(name);
  const { db, raw, place, build, execute, transaction, savepoint } = library;
  const { column, items, notes, reset } = observe(library.observer);
  const order = (on, item = "tea", more = {}) =>
    once(on, { ...call, ...more }, async (tx) => [await place(tx, "7", item)]);

  await describe(name, () => {
    after(library.close);
    beforeEach(reset);

    test("a retry gets the first result", async () => {
      assert.deepEqual(await order(db), { result: [1], replayed: false });
      assert.deepEqual(await order(db), { result: [1], replayed: true });
      await assert.rejects(
        order(db, "tea", { request: [] }),
        (error) => problem(error).code === "IK001",
      );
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

    test("an error of the work, or of the commit, is no refusal", async () => {
      for (const code of ["22P02", "IK001"])
        for (const failed of [
          () => once(db, call, (tx) => raw(tx, `SELECT fail('${code}')`)),
          () => order(db, `fail ${code}`),
        ])
          await assert.rejects(
            failed,
            (error) => raises(code)(error) && problem(error) === undefined,
          );
    });

    test("the caller's rollback undoes the claim", async () => {
      const undone = transaction((tx) =>
        order(tx).then(() => assert.fail("undo")),
      );
      await assert.rejects(undone, /undo/);
      assert.equal((await order(db)).replayed, false);
    });

    test("calls nest, but may not overlap in one transaction", async () => {
      await once(db, call, async (tx) => {
        const first = order(tx, "a", { key: "a" });
        await assert.rejects(order(tx, "b", { key: "b" }), /one at a time/);
        await first;
        await assert.rejects(order(tx, "invalid", { key: "c" }));
      });
      assert.deepEqual(await items(), ["a"]);
    });

    test("a scope is required, and an object is none", async () => {
      await assert.rejects(order(db, "tea", { scope: "" }), raises("IK004"));
      await assert.rejects(order(db, "tea", { scope: { id: 7 } }), TypeError);
    });

    test("tx fails after a commit and after a rollback", async () => {
      for (const fails of [true, false]) {
        const late = [];
        await once(db, call, async (tx) => {
          const built = build?.(tx, "7", "late");
          if (built) late.push(() => execute(built));
          late.push(
            () => raw(tx, NOTE),
            () => place(tx, "7", "late"),
            () => savepoint(tx, (inner) => raw(inner, NOTE)),
          );
          await savepoint(tx, async (inner) => {
            late.push(() => raw(inner, NOTE));
          });
          if (fails) throw new Error("undo");
        }).catch(() => assert.ok(fails));

        // The connection now serves another key, whose transaction a late write would join.
        await once(db, { ...call, key: `next ${fails}` }, async () => {
          for (const use of late)
            await assert.rejects(async () => use(), /transaction has ended/);
        });
      }
      assert.deepEqual([await items(), await notes()], [[], []]);
    });

    test("a statement that was not awaited commits with the rest, or fails the call", async () => {
      const stray = (item) =>
        once(db, call, (tx) => {
          place(tx, "7", "first")
            .then(() => place(tx, "7", item))
            .catch(() => null);
        });
      await assert.rejects(stray("invalid"));
      assert.deepEqual(await items(), []);
      await stray("second");
      assert.deepEqual(await items(), ["first", "second"]);
    });

    // With the other libraries, a savepoint is the application's own SQL.
    if (!["pg", "kysely", "pglite"].includes(name)) {
      test("savepoints that are begun together take turns", async () => {
        await column("INSERT INTO notes VALUES ('10')");
        const decrement = async (inner, fails) => {
          await raw(
            inner,
            "SELECT set_config('shop.seen', note, true) FROM notes FOR UPDATE",
          );
          await raw(
            inner,
            "UPDATE notes SET note = current_setting('shop.seen')::int - 1",
          );
          if (fails) throw new Error("undo");
        };
        await once(db, call, async (tx) => {
          await Promise.allSettled(
            [false, true, false, false].map((fails) =>
              savepoint(tx, (inner) => decrement(inner, fails)),
            ),
          );
        });
        assert.deepEqual(await notes(), ["7"]);
      });

      test("a savepoint's rollback does not undo another write in silence", async () => {
        const [opened, written] = [signal(), signal()];
        const work = async (tx) => {
          const undone = savepoint(tx, async () => {
            opened.resolve();
            await written;
            throw new Error("undo");
          }).catch(() => null);
          await opened;
          await place(tx, "7", "tea").finally(written.resolve);
          await undone;
        };
        await assert.rejects(once(db, call, work));
        assert.equal((await order(db)).replayed, false);
      });
    }

    test("a throw ends a savepoint that is still open", async () => {
      const [opened, rolledBack, refused] = [signal(), signal(), signal()];
      const failed = once(db, call, async (tx) => {
        savepoint(tx, async (inner) => {
          opened.resolve();
          await rolledBack;
          refused.resolve(await raw(inner, NOTE).catch(String));
        }).catch(() => null);
        await opened;
        throw new Error("undo");
      });
      await assert.rejects(failed, /undo/);
      await once(db, call, async (tx) => {
        rolledBack.resolve();
        assert.match(await refused, /transaction has ended/);
        await place(tx, "7", "tea");
      });
      assert.deepEqual([await items(), await notes()], [["tea"], []]);
    });

    test("a caught error is explained, and the result stays out of the message", async () => {
      const work = (tx) => place(tx, "7", "invalid").catch(() => "the secret");
      await assert.rejects(once(db, call, work), (error) => {
        assert.match(error.message, /use a savepoint/);
        assert.doesNotMatch(error.cause.message, /the secret/);
        return raises("25P02")(error);
      });
    });

    if (name === "prisma")
      test("an array of queries, which would escape, is refused", async () => {
        const work = (tx) => tx.$transaction([raw(tx, NOTE)]);
        await assert.rejects(once(db, call, work), /pass .* a function/);
        assert.deepEqual(await notes(), []);
      });

    if (name === "knex")
      test("a promise keeps its further methods", async () => {
        const rows = [{ owner: "7", item: "tea" }];
        const work = (tx) => tx.batchInsert("orders", rows).returning("id");
        assert.deepEqual((await once(db, call, work)).result, [{ id: 1 }]);
      });

    test("work that ends the transaction fails", async () => {
      for (const statement of ["ROLLBACK /* note */", "COMMIT"])
        await assert.rejects(
          once(db, call, async (tx) => {
            await place(tx, "7", "undone");
            await raw(tx, statement).catch(() => null);
          }),
        );
      assert.equal((await order(db)).replayed, false);
      assert.deepEqual(await items(), ["tea"]);
    });

    test("an effect is owed with its transaction, and runs only after it", async () => {
      const attempts = [];
      const mail = new Effect("mail", {
        perform: (attempt) => attempts.push(attempt),
      });
      await assert.rejects(mail.enqueue(db, 1), /needs a key/);

      const { result: owed } = await once(db, call, async (tx) => {
        await assert.rejects(mail.enqueue(db, 1), /pass it the transaction/);
        await assert.rejects(mail.drain(tx), /inside a transaction/);
        const first = await savepoint(tx, (inner) =>
          mail.enqueue(inner, { to: "é" }),
        );
        await assert.rejects(mail.enqueue(tx, { to: "é" }), /second mail/);
        return first;
      });
      const succeeded = { state: "succeeded", result: 1 };
      assert.deepEqual(await mail.run(db, owed), succeeded);
      assert.deepEqual(await mail.run(db, owed), succeeded);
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

    test("an effect that was rolled back does not run", async () => {
      const mail = new Effect("mail", { perform: assert.fail });
      let owed;
      const undone = once(db, call, async (tx) => {
        owed = await mail.enqueue(tx, 1);
        throw new Error("undo");
      });
      await assert.rejects(undone, /undo/);
      await assert.rejects(mail.run(db, owed), /not owed/);
      assert.deepEqual(await column("SELECT key FROM idemkey.records"), []);
    });

    test("a failure can be given as an Error", async () => {
      const perform = () => Promise.reject(new Failed(new Error("declined")));
      const pay = new Effect("pay", { perform });
      const outcome = await pay.run(db, await pay.enqueue(db, 1, { key: 1 }));
      assert.deepEqual(outcome, { state: "failed", result: "declined" });
    });

    test("a worker reads a large id exactly", async () => {
      await column(
        `SELECT idemkey.enqueue('echo', 'k', '{"id": 9007199254740993}')`,
      );
      const echo = new Effect("echo", { perform: ({ request }) => request });
      assert.equal(await echo.drain(db), 1);
      assert.deepEqual(
        await column("SELECT result ->> 'id' FROM idemkey.status('k')"),
        ["9007199254740993"],
      );
    });

    test("rolledBack() runs requests and effects, and keeps nothing", async () => {
      const app = await apps.express(library);
      await rolledBack(db, async (tx) => {
        assert.equal((await post(app, { "X-Then": "throw" })).status, 500);
        assert.equal((await post(app, { "X-Then": "charge" })).status, 201);
        const retries = await Promise.all([post(app), post(app)]);
        assert.ok(retries.every(({ replayed }) => replayed));
        await assert.rejects(
          savepoint(tx, (inner) => place(inner, "7", "unkeyed")),
          raises("IK005"),
        );
        assert.equal(await chargeWith(library).drain(db), 1);
        await raw(tx, "SELECT 1 / count(*) FROM orders WHERE paid = 1");
      });
      assert.deepEqual(await items(), []);
      assert.equal((await post(app)).replayed, false);
    });

    test("rolledBack() notices a forgotten complete", async () => {
      const claim = (tx) =>
        raw(tx, "SELECT replayed FROM idemkey.claim('a', 'k', '1')");
      await assert.rejects(rolledBack(db, claim), raises("IK007"));
    });
  });
}
