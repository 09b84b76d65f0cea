// Running a transaction once for each key.

import { hasPassword, slowDigest } from "./digest.js";
import { fromJson, toJson } from "./json.js";
import type { Database, TransactionOf } from "./libraries.js";
import { attribute, sqlstate } from "./problem.js";
import { sql, type Statement } from "./sql.js";
import { type Options, type Transaction, transaction } from "./transaction.js";

export type Name = string | number | bigint;

export interface Call {
  operation: string;
  key: Name | null | undefined;
  /** What a retry must repeat, as JSON */
  request: unknown;
  /** The authenticated user or tenant */
  scope: Name | null | undefined;
  /** Wait for a duplicate in flight, instead of raising IK002?  By default, yes. */
  wait?: boolean;
  /** Is `key` the value of an Idempotency-Key header? */
  fromHeader?: boolean;
}

interface Claim {
  key: string;
  scope: string;
  /** The effects that have been given a key derived from this one */
  derived: Set<string>;
}

/** The claim of each transaction that the application has been lent */
export const claims = new WeakMap<Database, Claim>();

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

/** Returns the scope as text.  An empty one would let users replay each other's results. */
function requireScope(name: Name | null | undefined): string {
  const scope = asText(name);
  if (scope) return scope;
  throw Object.assign(new Error("the scope must not be empty"), {
    code: "IK004",
  });
}

/** Returns the claim's statement.  `isSecret` says that the request stands for a password. */
async function claimStatement(call: Call, scope: string, isSecret: boolean) {
  const given = asText(call.key);
  let request = toJson(call.request);
  if (given && (isSecret || hasPassword(request)))
    request = toJson(await slowDigest(call.request, scope, given));

  const key = call.fromHeader
    ? sql`idemkey.from_header(${given})`
    : sql`${given}`;
  const claim = call.wait === false ? sql`claim_nowait` : sql`claim`;
  return sql`
    SELECT given.key, claim.result::text AS saved, claim.replayed
    FROM (SELECT ${key} AS key) AS given,
      idemkey.${claim}(${call.operation}, given.key, ${request}::jsonb, ${scope}) AS claim`;
}

/** What the application did, if complete() fails with one of these codes */
const MISTAKES: Record<string, string | undefined> = {
  "25P02":
    "a statement failed and so aborted the transaction: to go on after an error, use a savepoint",
  IK007: "a COMMIT or ROLLBACK ended the transaction: to roll back, throw",
};

function explain(cause: unknown): never {
  const mistake = MISTAKES[sqlstate(cause) ?? ""];
  throw mistake ? new Error(mistake, { cause }) : cause;
}

/** once(), with the further options that HTTP needs */
export async function runOnce<Tx, Result>(
  db: Database,
  call: Call,
  work: (tx: Tx) => Result | Promise<Result>,
  options: Options & { isSecret?: boolean },
): Promise<{ result: Result; replayed: boolean }> {
  const scope = requireScope(call.scope);
  const claim = await claimStatement(call, scope, options.isSecret ?? false);

  let refusal: unknown;
  const send = <Row>(tx: Transaction, statement: Statement) =>
    tx.row<Row>(statement).catch((error: unknown) => {
      throw (refusal = error);
    });

  const keyed = async (tx: Transaction) => {
    type Claimed = { key: string; saved: string | null; replayed: boolean };
    const { key, saved, replayed } = await send<Claimed>(tx, claim);
    if (replayed) return { result: fromJson(saved) as Result, replayed };

    const open: Claim = { key, scope, derived: new Set() };
    const result = toJson(
      await tx.lend(work, (lent) => claims.set(lent, open)),
    );
    await send(
      tx,
      sql`SELECT idemkey.complete(${key}, ${result}::jsonb, ${scope}) IS NULL AS empty`,
    ).catch(explain);
    return { result: fromJson(result) as Result, replayed };
  };

  try {
    return await transaction(db, keyed, options);
  } catch (error) {
    attribute(error, error === refusal);
    throw error;
  }
}

/**
 * Runs `work` in a transaction that has claimed the key, saves what it returns as
 * JSON, and commits.  A retry gets that result instead.  An error rolls back, and
 * leaves the key free.  If `db` is a transaction, its owner commits.
 */
export function once<Db extends Database, Result>(
  db: Db,
  call: Call,
  work: (tx: TransactionOf<Db>) => Result | Promise<Result>,
): Promise<{ result: Result; replayed: boolean }> {
  return runOnce(db, call, work, {});
}
