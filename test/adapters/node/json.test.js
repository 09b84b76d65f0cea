// What requests and results become as JSON
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, beforeEach, test } from "node:test";
import pg from "pg";
import { Effect, once } from "pg-idemkey";
import { observe, raises } from "./client.js";

const pool = new pg.Pool();
const { column, reset } = observe();
const keyed = (request, result, key = "k") =>
  once(pool, { operation: "refund", key, request, scope: 7 }, () => result);

after(() => pool.end());
beforeEach(reset);

class Hidden {
  currency = "EUR";
  #cents = 5000;
  get cents() {
    return this.#cents;
  }
}
class Opaque {
  #cents = 5000;
  cents = () => this.#cents;
}
class Plain {
  cents = 5000;
  double() {}
}

test("a value whose content JSON would lose is a TypeError", async () => {
  const mail = new Effect("mail", {});
  for (const value of [
    ...[new Set([1]), new Map([[1, 2]]), new FormData(), Promise.resolve(1)],
    ...[new URLSearchParams("a=1"), new Blob(["a"]), new ArrayBuffer(1), /a/],
    ...[new Hidden(), new Opaque(), [1].values(), new Date(NaN), Object(1)],
    ...[NaN, Infinity, Symbol(), () => 1, { then() {} }],
  ]) {
    await assert.rejects(keyed(value), TypeError);
    await assert.rejects(keyed({ deep: [value] }), TypeError);
    await assert.rejects(keyed(1, { value }), TypeError);
    await assert.rejects(mail.enqueue(pool, [value], { key: 1 }), TypeError);
  }
  assert.deepEqual(await column("SELECT key FROM idemkey.records"), []);
});

test("other values are saved as JSON.stringify() writes them", async () => {
  const bare = Object.assign(Object.create(null), { a: 1 });
  const value = [
    new Plain(),
    new Date(0),
    Buffer.from("a"),
    bare,
    { a: undefined },
  ];
  const wanted = JSON.parse(JSON.stringify(value));
  assert.deepEqual((await keyed(value, value)).result, wanted);
  assert.deepEqual(await keyed(wanted), { result: wanted, replayed: true });
});

test("numbers come back exactly", async () => {
  const value = [
    2n ** 53n + 1n,
    -(10n ** 30n) - 1n,
    2 ** 53,
    1e21,
    0.1 + 0.2,
    5e-324,
    "9007199254740993",
  ];
  await keyed(1, value);
  assert.deepEqual((await keyed(1)).result, value);

  await column(
    "SELECT idemkey.enqueue('echo', 'e', '[12345678901234567.89, 19.90]')",
  );
  const seen = [];
  await new Effect("echo", {
    perform: ({ request }) => seen.push(request),
  }).drain(pool);
  assert.deepEqual(seen, [["12345678901234567.89", 19.9]]);
});

test("each string is compared and saved as itself", async () => {
  const strings = [
    "\0",
    "\ud800",
    "\udc00x",
    "\ufffd",
    "",
    "\\u0000",
    "%0000",
    "🛒\0%41",
  ];
  strings.push("idemkey-escaped:%0000", "idemkey-escaped:");
  for (const [index, text] of strings.entries()) {
    const [key, value] = [`k${index}`, { [text]: text, z: 1 }];
    await keyed(value, value, key);
    const reordered = { z: 1, [text]: text };
    assert.deepEqual(await keyed(reordered, 0, key), {
      result: value,
      replayed: true,
    });
    for (const other of strings.filter((each) => each !== text))
      await assert.rejects(
        keyed({ [other]: other, z: 1 }, 0, key),
        raises("IK001"),
      );
  }
});

test("a request with a password leaves no hash that is quick to test", async () => {
  const cases = JSON.parse(readFileSync("../passwords.json", "utf8"));
  for (const [index, [request, isSecret]] of cases.entries()) {
    await keyed(request, 1, `k${index}`);
    const guess = column(
      `SELECT replayed FROM idemkey.claim('refund', 'k${index}', ${pg.escapeLiteral(JSON.stringify(request))}, '7')`,
    );
    if (isSecret) await assert.rejects(guess, raises("IK001"), `${index}`);
    else assert.deepEqual(await guess, [true]);
  }
});
