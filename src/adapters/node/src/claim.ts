// Running a transaction once for each key.

import { AsyncLocalStorage } from "node:async_hooks";
import { bracketed, type Database, fromJson, toJson } from "./database.js";

export type Name = string | number | bigint;

export interface Call {
  operation: string;
  key: Name | undefined;
  /** What a retry must repeat, as JSON */
  request: unknown;
  /** The authenticated user or tenant */
  scope: Name | undefined;
  /** Wait for a duplicate in flight, instead of raising IK002?  By default, yes. */
  wait?: boolean;
  /** Is `key` the value of an Idempotency-Key header? */
  fromHeader?: boolean;
}

/** The type of a transaction of the database `Db` */
export type TransactionOf<Db> = Db extends {
  totalCount: number;
  query: infer Q;
}
  ? { query: Q }
  : Db extends { $connect: unknown }
    ? Omit<Db, "$connect" | "$disconnect" | "$on" | "$extends">
    : Db;

export const currentClaim = new AsyncLocalStorage<{
  key: string;
  scope: string;
  /** The effects that have been given a key derived from this one */
  derived: Set<string>;
}>();

// The call reads its key from the subquery, so the setting is made first.
const claimSql = (key: string) => `
  SELECT given.key::text AS key, claim.result::text AS saved, claim.replayed::text
  FROM (SELECT ${key} AS key, set_config('idemkey.nowait', $2::text, true)) AS given,
    idemkey.claim($3::text, given.key, $4::text::jsonb, $5::text) AS claim`;

const COMPLETE =
  "SELECT idemkey.complete($1::text, $2::text::jsonb, $3::text) IS NULL AS empty";

/** Refuses an object such as a user, whose string is the same for every user. */
export function asText(name: Name | null | undefined): string | null {
  if (name === undefined || name === null) return null;
  if (
    !["string", "bigint"].includes(typeof name) &&
    !Number.isSafeInteger(name)
  )
    throw new TypeError("a key or scope must be a string or an integer");
  return String(name);
}

/**
 * Runs `work` in a transaction that has claimed the key, saves what it returns as
 * JSON, and commits.  A retry gets that result instead.  An error rolls back, and
 * leaves the key free.  If `db` is a transaction, its owner commits.
 */
export async function once<Db extends Database, Result>(
  db: Db,
  call: Call,
  work: (transaction: TransactionOf<Db>) => Result | Promise<Result>,
): Promise<{ result: Result; replayed: boolean }> {
  const scope = asText(call.scope);
  if (!scope) {
    const error = new Error("the scope must not be empty");
    throw Object.assign(error, { code: "IK004" });
  }

  const claim = {
    text: claimSql(
      call.fromHeader ? "idemkey.from_header($1::text)" : "$1::text",
    ),
    values: [
      asText(call.key),
      call.wait === false ? "on" : "off",
      call.operation,
      toJson(call.request),
      scope,
    ],
  };
  return bracketed(db, claim, async (tx, claimed, last) => {
    const [key, saved, replayed] = claimed as [string, string | null, string];
    if (replayed === "true")
      return { result: fromJson(saved) as Result, replayed: true };

    const result = toJson(
      await currentClaim.run({ key, scope, derived: new Set() }, async () =>
        work(tx as TransactionOf<Db>),
      ),
    );
    last.push({ text: COMPLETE, values: [key, result, scope] });
    return { result: fromJson(result) as Result, replayed: false };
  });
}
