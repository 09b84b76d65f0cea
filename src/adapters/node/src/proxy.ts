// A view of a library's transaction that works only during a loan.
//
// The libraries' own transactions are not enough.  After the commit, Drizzle and
// postgres.js 3 send a late statement to whichever request has the connection next.  And
// if a statement fails between our last one and the COMMIT, Knex, Drizzle and Prisma 7
// report a commit although the server has rolled back.
//
// The view is a Proxy, so the library's objects stay as they are.  It also covers the query
// builders that come from the transaction, since those may be run later.

import { Stream } from "node:stream";
import { types } from "node:util";
import { Level } from "./level.js";
import type { Loan } from "./loan.js";

type Method = (...args: unknown[]) => unknown;
type Key = string | symbol;

/** The methods that run a lazy query */
const AWAITS: Key[] = ["then", "catch", "finally"];
/** The methods that call back with a savepoint, as a transaction */
const NESTS: Key[] = ["transaction", "$transaction", "savepoint", "begin"];

const isObject = (value: unknown): value is object =>
  Object(value) === value && !Array.isArray(value);

/** Is this a promise and nothing more?  A query may be one with further methods. */
const isPromise = (value: object): value is Promise<unknown> =>
  Object.getPrototypeOf(value) === Promise.prototype &&
  Object.keys(value).length === 0;

/** Might this result of a call run a statement later?  Mere data cannot. */
const isQuery = (value: object) =>
  "then" in value ||
  Symbol.asyncIterator in value ||
  (Object.prototype.toString.call(value) === "[object Object]" &&
    Object.getPrototypeOf(value) !== Object.prototype);

/**
 * Each loan's rejection, for the rest of the current tick.  One late query may take several
 * calls, as in tx`INSERT INTO t ${tx(row)}`, and only the last one's result is awaited.
 */
const rejections = new WeakMap<Loan, Promise<never>>();

/** Returns a rejected promise on which any builder's methods can still be chained. */
function refused(loan: Loan): object {
  const rejection = rejections.get(loan) ?? Promise.reject(loan.refusal());
  rejections.set(loan, rejection);
  queueMicrotask(() => rejections.delete(loan));

  const chain: object = new Proxy(rejection, {
    get: (_, key) =>
      AWAITS.includes(key)
        ? (Reflect.get(rejection, key) as Method).bind(rejection)
        : () => chain,
  });
  return chain;
}

/** Closes a cursor when the loan ends, or else the COMMIT or ROLLBACK would wait for it. */
function closeAtEnd(loan: Loan, cursor: object): void {
  const { destroy, return: finish } = cursor as Record<string, Method>;
  const close = async () => await (destroy ?? finish)?.call(cursor);
  loan.onEnd(() => void close().catch(() => {}));
}

/** Runs a callback that the library waits for, but lets it wait only until the loan ends. */
function untilEnd(loan: Loan, callback: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const forget = loan.onEnd(() => reject(loan.refusal()));
    const result = callback();
    // postgres.js awaits each query of an array.
    Promise.resolve(Array.isArray(result) ? Promise.all(result) : result)
      .finally(forget)
      .then(resolve, reject);
  });
}

/** Returns what to pass to a method of the library in place of the application's argument. */
function argument(level: Level, key: Key, given: unknown): unknown {
  const { loan } = level;
  if (key === "$transaction" && Array.isArray(given))
    throw new TypeError(
      "Prisma would run an array of queries outside this transaction: pass tx.$transaction() a function",
    );
  if (typeof given !== "function") return given;
  const callback = given as Method;
  if (key === "cursor")
    return (rows: unknown) => untilEnd(loan, () => callback(rows));
  if (!NESTS.includes(key)) return callback;
  return (savepoint: object) => {
    const view = proxy(new Level(loan, level), savepoint, true);
    loan.onNested(view);
    return untilEnd(loan, () => callback(view));
  };
}

/** Calls a method of the library on behalf of the application. */
function call(
  level: Level,
  owner: unknown,
  key: Key,
  method: Method,
  args: unknown[],
): unknown {
  const { loan } = level;
  if (AWAITS.includes(key)) {
    const result = loan.ended
      ? Promise.reject(loan.refusal())
      : level.track(
          new Promise((resolve, reject) => {
            (owner as PromiseLike<unknown>).then(resolve, reject);
          }),
        );
    return Reflect.apply(Reflect.get(result, key) as Method, result, args);
  }
  if (loan.ended) return refused(loan);

  const given = args.map((each) => argument(level, key, each));
  const run = (): unknown => Reflect.apply(method, owner, given);
  if (NESTS.includes(key) && args.some((each) => typeof each === "function"))
    return level.nest(run);

  const result = run();
  if (!isObject(result)) return result;
  if (
    key === Symbol.asyncIterator ||
    result instanceof Stream ||
    types.isGeneratorObject(result)
  ) {
    closeAtEnd(loan, result);
    return result;
  }
  if (isPromise(result)) return level.track(result);
  return isQuery(result) ? proxy(level, result, false) : result;
}

/**
 * `deep` is true for the transaction and for what is reached from it by properties alone,
 * such as tx.query.orders.  The properties of a query are data, and need no view.
 */
function proxy(
  level: Level,
  target: object,
  deep: boolean,
  owner?: object,
  name: Key = "",
): object {
  return new Proxy(target, {
    apply: (_, __, args: unknown[]) =>
      call(level, owner, name, target as Method, args),

    get(_, key) {
      const member: unknown = Reflect.get(target, key);
      const isMethod = typeof member === "function";
      if (!isObject(member) || key === "constructor" || key === "prototype")
        return member;
      if (!isMethod && (!deep || isPromise(member))) return member;
      // A Proxy must return a frozen property as it is.
      const { configurable, writable } =
        Object.getOwnPropertyDescriptor(target, key) ?? {};
      if (configurable === false && writable === false) return member;
      return proxy(level, member, deep, target, key);
    },
  });
}

export const viewOf = (tx: object, loan: Loan): object =>
  proxy(new Level(loan), tx, true);
