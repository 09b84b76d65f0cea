// Transactions of node-postgres, which has none of its own.

import { createHash } from "node:crypto";
import type { EventEmitter } from "node:events";
import type { Loan } from "./loan.js";
import { sqlstate } from "./problem.js";
import { Unconfirmed } from "./standby.js";

interface Result {
  command: string;
  rows: Record<string, unknown>[];
}
export interface Client extends EventEmitter {
  query(...args: unknown[]): Promise<Result>;
  /** Newer versions have this.  "I" means that no transaction is open. */
  getTransactionStatus?(): string | null;
  release(broken?: unknown): void;
  end(): Promise<void>;
}
export interface Pool extends EventEmitter {
  connect(): Promise<Client>;
}

type Callback = (error: unknown, result?: Result) => void;

/** The first argument of query().  A cursor or stream has `submit` and `handleError`. */
interface Query {
  text?: string;
  values?: unknown;
  callback?: Callback;
  submit?: unknown;
  handleError?(error: unknown): void;
}

type Work<T> = (client: Client) => Promise<T>;

/** Runs `work` on a client of the pool.  If that fails, it leaves no transaction open. */
async function borrow<T>(pool: Pool, work: Work<T>): Promise<T> {
  const client = await pool.connect();
  let result: T;
  let broken: unknown;
  let cancelled = false;
  const onError = (error: unknown) => (broken = error);
  const onNotice = ({ routine }: { routine?: string }) =>
    (cancelled ||= routine === "SyncRepWaitForLSN");

  // A client that loses its connection emits an error, which must have a listener.
  client.on("error", onError).on("notice", onNotice);
  try {
    result = await work(client);
  } catch (error) {
    await client.query("ROLLBACK").catch(onError);
    throw error;
  } finally {
    client.off("error", onError).off("notice", onNotice);
    client.release(broken);
  }
  if (cancelled) throw new Unconfirmed();
  return result;
}

async function inBlock<T>(client: Client, work: Work<T>): Promise<T> {
  await client.query("BEGIN");
  const result = await work(client);
  await client.query("COMMIT");
  return result;
}

/** Runs `work` between BEGIN and COMMIT. */
export const begin = (pool: Pool, work: Work<void>): Promise<void> =>
  borrow(pool, (client) => inBlock(client, work));

/** The name under which each of our statements is prepared, which only its text decides */
const names = new Map<string, string>();

function nameFor(text: string): string {
  if (!names.has(text))
    names.set(
      text,
      `idemkey ${createHash("sha256").update(text).digest("base64")}`,
    );
  return names.get(text)!;
}

/**
 * A pooler may send a prepared statement to a session that lacks it, or that has it already.
 * The server then runs nothing, and we prepare no more on that pool.
 */
const WRONG_SESSION = ["26000", "42P05"];
const behindPooler = new WeakSet<Pool>();

/**
 * Runs one statement, and commits it even if the client came back to the pool in a transaction.
 * Preparing it saves a busy worker a tenth of its time.
 */
export async function autocommit(
  pool: Pool,
  text: string,
  values: string[],
): Promise<object[]> {
  const name = behindPooler.has(pool) ? undefined : nameFor(text);
  const send = (client: Client) => client.query({ name, text, values });
  try {
    const { rows } = await borrow(pool, (client) =>
      client.getTransactionStatus?.() === "I"
        ? send(client)
        : inBlock(client, send),
    );
    return rows;
  } catch (error) {
    if (!name || !WRONG_SESSION.includes(sqlstate(error) ?? "")) throw error;
    behindPooler.add(pool);
    return autocommit(pool, text, values);
  }
}

/** Sends the application's statements one at a time, and none after the transaction ends. */
class Queue {
  #last: Promise<unknown> = Promise.resolve();
  /** Might the last statement have ended the transaction? */
  #inDoubt = false;

  constructor(
    private readonly client: Client,
    private readonly loan: Loan,
    private readonly xid: string | null,
  ) {}

  /** Takes the arguments of the client's own query(). */
  query = (first: string | Query, ...rest: unknown[]): unknown => {
    const query = typeof first === "string" ? { text: first } : first;
    if (query.submit) {
      this.#enqueue(() => void this.client.query(query, ...rest)).catch(
        (error) => query.handleError?.(error),
      );
      return query;
    }

    const values = rest.find((each) => typeof each !== "function");
    const callback = (rest.find((each) => typeof each === "function") ??
      query.callback) as Callback | undefined;
    const result = this.#enqueue(() => this.#send(query, values));
    if (!callback) return result;
    result.then(
      (answer) => process.nextTick(callback, null, answer),
      (error) => process.nextTick(callback, error),
    );
  };

  #enqueue<T>(send: () => T | Promise<T>): Promise<T> {
    const result = this.#last.then(async () => {
      if (this.#inDoubt && !this.loan.ended) await this.#checkTransaction();
      if (this.loan.ended) throw this.loan.refusal();
      this.#inDoubt = true;
      return send();
    });
    this.#last = result.catch(() => {});
    return this.loan.track(result);
  }

  /**
   * The statements that follow a ROLLBACK in one string would commit by themselves.  So a
   * string that might hold one goes by the extended protocol, where the server refuses a
   * second statement.  A COMMIT needs no such care: it fails while the claim is open.
   */
  async #send(query: Query, values: unknown): Promise<Result> {
    const text = query.text?.toLowerCase() ?? "";
    const mayRollBack = text.includes("rollback") || text.includes("abort");
    // A template tag's query may have these members as getters.
    const config = {
      ...query,
      text: query.text,
      values: query.values,
      callback: undefined,
      ...(mayRollBack && { queryMode: "extended" }),
    };

    const result = await this.client.query(config, values);
    this.#inDoubt = [result]
      .flat()
      .some(({ command }) => ["ROLLBACK", "COMMIT"].includes(command));
    return result;
  }

  /** Asks the server, since ROLLBACK TO and ROLLBACK AND CHAIN report ROLLBACK too. */
  async #checkTransaction(): Promise<void> {
    try {
      const { rows } = await this.client.query(
        "SELECT pg_current_xact_id_if_assigned()::text AS xid",
      );
      if (rows[0]?.xid === this.xid) return;
    } catch (error) {
      // In a transaction that has failed, the server itself refuses all but a rollback.
      if (sqlstate(error) === "25P02") return;
      throw error;
    }
    throw new Error(
      "a statement has ended the transaction: send no COMMIT or ROLLBACK, and throw to roll back",
    );
  }
}

/** Returns the client as the application sees it during the loan. */
export function lend(client: Client, loan: Loan, xid: string | null): object {
  const refuse = () => {
    throw new Error("tx is released when its transaction ends");
  };
  const { query } = new Queue(client, loan, xid);
  const overrides = { query, release: refuse, end: refuse };

  return new Proxy(client, {
    get: (_, key): unknown =>
      Reflect.get(Object.hasOwn(overrides, key) ? overrides : client, key),
  });
}
