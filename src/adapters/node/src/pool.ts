// Making a pool lend out the transaction of the request or test that is running, so
// that code which knows nothing of that transaction still runs in it.

import { AsyncLocalStorage } from "node:async_hooks";
import { EventEmitter } from "node:events";
import {
  type Database,
  isKnex,
  isPgPool,
  type Knex,
  type PgClient,
  type PgPool,
} from "./database.js";
import type { SharedTransaction } from "./shared.js";

export type Pool = PgPool | Knex;

export interface Loan {
  pool: Pool;
  transaction: SharedTransaction;
  /** Has the handler given its response? */
  answered?: boolean;
  /** Resolves after the commit, and rejects after a rollback */
  committed?: Promise<unknown>;
}

export const currentRequest = new AsyncLocalStorage<Loan>();
export const testLoans = new WeakMap<Pool, Loan>();

type Callback = (error: unknown, ...results: unknown[]) => void;
type Connection = PgClient & { release(error?: unknown): void };

/** Answers through the callback if there is one, as node-postgres does. */
function promiseOrCall<T>(
  result: Promise<T>,
  callback: unknown,
  spread: (value: T) => unknown[] = (value) => [value],
) {
  if (typeof callback !== "function") return result;
  result.then(
    (value) => process.nextTick(callback, undefined, ...spread(value)),
    (error) => process.nextTick(callback, error),
  );
}

/** What a borrower gets in place of a connection */
class Borrowed extends EventEmitter {
  /** A connection of its own, if it is still in use after the commit */
  #own?: Promise<Connection>;

  constructor(
    private readonly loan: Loan,
    private readonly connect: () => Promise<Connection>,
  ) {
    super();
  }

  query(...args: unknown[]): Promise<unknown> {
    const callback = typeof args.at(-1) === "function" ? args.pop() : undefined;
    const result = this.loan.transaction.closed
      ? (this.#own ??= this.connect()).then((own) => own.query(...args))
      : this.loan.transaction.query(this, args);

    // A cursor or stream is returned at once, and reports errors by itself.
    const stream = args[0] as { handleError?: Callback };
    if (stream.handleError === undefined)
      return promiseOrCall(result, callback) as Promise<unknown>;
    result.catch((error) => stream.handleError?.(error));
    return stream as Promise<unknown>;
  }

  release = (error?: unknown): void => {
    this.loan.transaction.release(this);
    this.#own?.then(
      (own) => own.release(error),
      () => null,
    );
  };
}

/** Returns a stand-in if a transaction is on loan, and otherwise a real connection. */
async function borrow(
  pool: Pool,
  connect: () => Promise<Connection>,
): Promise<Connection> {
  const outsideRequest = async () => {
    const test = testLoans.get(pool);
    return test ? new Borrowed(test, connect) : connect();
  };
  const request = currentRequest.getStore();
  if (request?.pool !== pool) return outsideRequest();

  const afterCommit = () =>
    Promise.resolve(request.committed).then(outsideRequest);
  return request.transaction.closed
    ? afterCommit()
    : new Borrowed(request, afterCommit);
}

function patchPgPool(pool: PgPool) {
  const connect = pool.connect.bind(pool);
  Object.assign(pool, {
    connect: (callback?: Callback) =>
      promiseOrCall(borrow(pool, connect), callback, (client) => [
        client,
        client.release.bind(client),
      ]),
  });
}

function patchKnex(knex: Knex) {
  const { client } = knex;
  const acquire = client.acquireConnection.bind(client);
  const giveBack = client.releaseConnection.bind(client);
  const connect = async () => {
    const real = await acquire();
    return Object.assign(real, { release: () => void giveBack(real) });
  };
  client.acquireConnection = () => borrow(knex, connect);
  client.releaseConnection = async (connection) =>
    connection instanceof Borrowed
      ? connection.release()
      : giveBack(connection);
}

const patched = new WeakSet<Pool>();

/** Returns the pool behind `db`, changed so that it honours loans. */
export function lendingPool(db: Database): Pool {
  const pool = "$client" in db ? (db.$client as Database) : db;
  if (!isPgPool(pool) && !isKnex(pool))
    throw new TypeError(
      "expected a node-postgres pool, or Knex or Drizzle on node-postgres." +
        " For Prisma, pass the pool that you gave to PrismaPg.",
    );
  if (!patched.has(pool)) {
    patched.add(pool);
    if (isKnex(pool)) patchKnex(pool);
    else patchPgPool(pool);
  }
  return pool;
}

/** Gives a lending Knex the face of a pool, so that we send BEGIN and COMMIT ourselves. */
export function asPgPool(pool: Pool): PgPool {
  if (!isKnex(pool)) return pool;
  const connect = () => pool.client.acquireConnection();
  return { totalCount: 0, connect } as object as PgPool;
}
