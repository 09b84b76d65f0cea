// Digests by which a request is compared with its retry.  The ledger keeps a hash of them,
// so a change here makes the retry of a stored request fail with IK001.

import { createHash, scrypt } from "node:crypto";
import { checked } from "./json.js";

/** The name of a password, as a JSON member, a form field, an argument or an XML tag */
const PASSWORD = new RegExp(
  String.raw`(?:(?:passw|passphrase|passcode|pwd)[\w-]{0,30}` +
    String.raw`|(?:pass(?<![a-z_-]pass)|pw(?<![a-z]pw)|pin(?<![a-z]pin)|secret` +
    String.raw`|(?:new|old|current|confirm|user)[_-]?(?:pass|pw|pin))\d?)` +
    String.raw`(?:\]|%5d)?(?:\\{0,7}["'])? ?[:=>\r]`,
  "i",
);

/** Does the text of a request seem to have a password in it? */
export const hasPassword = (text: string | Buffer): boolean =>
  PASSWORD.test(typeof text === "string" ? text : text.toString("latin1"));

/** Returns the content as JSON with its members in order, or as it is if it is bytes. */
export function canonical(content: unknown): string | Buffer {
  if (Buffer.isBuffer(content)) return content;
  return JSON.stringify([content], function (name, member: unknown) {
    if (typeof member === "bigint") return ["bigint", String(member)];
    // A body parser reads 1e999 as Infinity.
    if (typeof member === "number" && !Number.isFinite(member))
      return ["number", String(member)];
    const value = checked.call(this, name, member);
    if (value === null || typeof value !== "object" || Array.isArray(value))
      return value;
    const names = Object.keys(value).sort();
    // Assignment is quicker than fromEntries(), but would drop a member named __proto__.
    if (names.includes("__proto__"))
      return Object.fromEntries(
        names.map((each) => [each, Reflect.get(value, each)]),
      );
    const sorted: Record<string, unknown> = {};
    for (const each of names) sorted[each] = Reflect.get(value, each);
    return sorted;
  });
}

export const sha256 = (content: string | Uint8Array): string =>
  createHash("sha256").update(content).digest("hex");

/**
 * Returns what to compare in place of a request that has a password.  A reader of the
 * ledger could test guesses against a fast hash.  The salt has only the key's letters and
 * digits, which are the same however a header spells the key.
 */
export function slowDigest(
  request: unknown,
  scope: string,
  key: string,
): Promise<object> {
  const letters = key.toLowerCase().replace(/;.*|[^a-z\d]/gs, "");
  const cost = { N: 2 ** 14, r: 8, p: 2 };
  return new Promise((resolve, reject) =>
    scrypt(
      canonical(request),
      `${letters}:${scope}`,
      32,
      cost,
      (error, hash) =>
        error ? reject(error) : resolve({ scrypt: hash.toString("hex") }),
    ),
  );
}
