// Running a transaction once for each key.

import { hasPassword, slowDigest } from "./digest.js";
import { timed } from "./events.js";
import { fromJson, toJson } from "./json.js";
import type { Database, TransactionOf } from "./libraries.js";
import { attribute, problem, sqlstate } from "./problem.js";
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
  /** Refuse a call that has no key?  If not, it runs and is not recorded. */
  required?: boolean;
}

interface Claim {
  key: string;
  scope: string | null;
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

/** Returns the claim's statement.  `isSecret` says that the request stands for a password. */
async function claimStatement(call: Call, isSecret: boolean) {
  const [given, scope] = [asText(call.key), asText(call.scope)];
  // An empty scope would let users replay each other's results.
  if (!scope)
    throw Object.assign(new Error("the scope must not be empty"), {
      code: "IK004",
    });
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

/** A call with no key gets a new one.  The transaction's id shows later that it is intact. */
const UNKEYED = sql`
  SELECT idemkey.generate()::text AS key, pg_current_xact_id()::text AS xid`;

/** What the application did, if our last statement fails with one of these codes */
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
  const tell = timed();
  const scope = asText(call.scope) || null;
  const about = { operation: call.operation, key: asText(call.key), scope };
  const isKeyed = call.required !== false || about.key !== null;

  let refusal: unknown;
  const own = <T>(step: Promise<T>) =>
    step.catch((error: unknown) => {
      throw (refusal = error);
    });

  /** Runs `work`, whose effects' keys are derived from `key`, and returns its JSON. */
  const lend = async (tx: Transaction, key: string) => {
    const open: Claim = { key, scope, derived: new Set() };
    return toJson(await tx.lend(work, (lent) => claims.set(lent, open)));
  };

  const keyed = (claim: Statement) => async (tx: Transaction) => {
    type Claimed = { key: string; saved: string | null; replayed: boolean };
    const { key, saved, replayed } = await own(tx.row<Claimed>(claim));
    about.key = key;
    if (replayed) return { json: saved, replayed };

    const json = await lend(tx, key);
    const complete = sql`SELECT idemkey.complete(${key}, ${json}::jsonb, ${scope}) IS NULL AS empty`;
    await own(tx.row(complete)).catch(explain);
    return { json, replayed };
  };

  const unkeyed = async (tx: Transaction) => {
    const { key } = await tx.row<{ key: string }>(UNKEYED);
    const json = await lend(tx, key);
    await tx.checkIntact().catch(explain);
    return { json, replayed: false };
  };

  try {
    const steps = isKeyed
      ? keyed(await own(claimStatement(call, options.isSecret ?? false)))
      : unkeyed;
    const { json, replayed } = await transaction(db, steps, options);
    const first = isKeyed ? "first_run" : "unkeyed";
    tell({ kind: replayed ? "replay" : first, ...about });
    return { result: fromJson(json) as Result, replayed };
  } catch (error) {
    // IK005 means that a protected table needs the key which this call lacks.
    const needsKey = !isKeyed && sqlstate(error) === "IK005";
    attribute(error, needsKey || error === refusal);
    const code = problem(error)?.code;
    tell(
      code
        ? { kind: "refusal", ...about, code }
        : { kind: "failure", ...about },
    );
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
