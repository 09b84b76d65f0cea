// Effects outside the database: enqueueing them, and the worker that runs them.

import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";
import { asText, claims, type Name } from "./claim.js";
import { timed } from "./events.js";
import { fromJson, toJson } from "./json.js";
import {
  type Database,
  isTransaction,
  type TransactionOf,
} from "./libraries.js";
import { sqlstate } from "./problem.js";
import { purger } from "./purge.js";
import { sql, type Statement } from "./sql.js";
import { row, type Transaction, transaction } from "./transaction.js";

/** The columns of an Attempt, after its key, scope and request */
const LEASE = sql`attempt AS number, downstream_key AS "downstreamKey"`;

/** The provider refused for good, and no attempt has applied the effect. */
export class Failed extends Error {
  constructor(readonly error: unknown) {
    super("the effect failed");
  }
}

/** No attempt has applied the effect, and another may be made in a while. */
export class RetryLater extends Error {
  constructor(
    readonly error: unknown,
    readonly seconds: number,
  ) {
    super("the effect failed for now");
    if (!(seconds >= 0)) throw new RangeError("seconds must not be negative");
  }
}

/** An enqueued effect.  `isNew` is false if it had been enqueued before. */
export interface Owed<Request> {
  key: string;
  scope: string;
  request: Request;
  isNew: boolean;
}

/** One try at an effect.  Send `downstreamKey` to the provider. */
export interface Attempt<Request> {
  key: string;
  scope: string;
  request: Request;
  number: number;
  downstreamKey: string;
}

/** An effect's state, as idemkey.status() names it, and any result or error */
export interface Outcome {
  state: string;
  result: unknown;
}

type FollowUp<Db, Request, T> = (
  transaction: TransactionOf<Db>,
  attempt: Attempt<Request>,
  value: T,
) => unknown;

export interface Steps<Db, Request, Result> {
  /**
   * Calls the provider, and returns the result or throws Failed or RetryLater.  After
   * any other error the outcome is unknown.
   */
  perform: (attempt: Attempt<Request>) => Result | Promise<Result>;
  /** These run once, in the transaction that records the outcome. */
  onSuccess?: FollowUp<Db, Request, Result>;
  onFailure?: FollowUp<Db, Request, unknown>;
  /** Gets each error after which an attempt is abandoned, or of purge.  By default, console.error. */
  log?: (message: string, error: unknown) => void;
}

async function status(tx: Transaction, key: string, scope: string) {
  const [found] = await tx.rows<{ state: string; result: string | null }>(
    sql`SELECT state, result::text FROM idemkey.status(${key}, ${scope})`,
  );
  return found;
}

/** One kind of effect, such as a card charge */
export class Effect<
  Request = unknown,
  Result = unknown,
  Db extends Database = Database,
> {
  constructor(
    readonly operation: string,
    private readonly steps: Steps<Db, Request, Result>,
  ) {}

  /**
   * Records in the transaction that the effect is owed.  If that is a keyed request's, the
   * scope is by default the request's, and the key is derived from the request's key and
   * this operation.
   */
  async enqueue(
    tx: Database,
    request: Request,
    options: { key?: Name; scope?: Name; runAt?: Date } = {},
  ): Promise<Owed<Request>> {
    const { operation } = this;
    const claim = claims.get(tx);
    const json = toJson(request);
    let key = sql`${asText(options.key)}`;
    if (options.key === undefined) {
      if (claim === undefined)
        throw new TypeError(
          "enqueue() needs a key, unless you pass it the transaction of a keyed request",
        );
      if (claim.derived.has(operation))
        throw new TypeError(`a second ${operation} of one request needs a key`);
      claim.derived.add(operation);
      key = sql`idemkey.derive(${claim.key}, ${operation})::text`;
    }

    const owed = await row<Omit<Owed<Request>, "request">>(
      tx,
      sql`SELECT key, scope, idemkey.enqueue(${operation}, key, ${json}::jsonb, scope,
            ${options.runAt?.toISOString() ?? null}::timestamptz) AS "isNew"
          FROM (SELECT ${key} AS key, coalesce(${asText(options.scope ?? claim?.scope)},
            current_setting('idemkey.scope', true), '') AS scope) AS given`,
    );
    return { ...owed, request };
  }

  /** After the commit, makes an attempt at once if the effect is due. */
  async run(db: Db, { key, scope, request }: Owed<Request>): Promise<Outcome> {
    // start() alone would begin an effect whose enqueue() was rolled back.
    const attempt = await this.#lease(
      db,
      sql`SELECT key, scope, request, ${LEASE}
          FROM (SELECT ${key} AS key, ${scope} AS scope, ${toJson(request)} AS request) AS owed,
            LATERAL (SELECT operation FROM idemkey.status(key, scope)) AS enqueued,
            idemkey.start(operation, key, request::jsonb, scope, in_transaction => true)
          WHERE operation = ${this.operation} AND action = 'run'`,
    );
    if (attempt) await this.#attempt(db, attempt);

    const found = await transaction(db, (tx) => status(tx, key, scope));
    if (found) return { state: found.state, result: fromJson(found.result) };
    throw new Error(
      `this ${this.operation} is not owed: the transaction that enqueued it has not committed`,
    );
  }

  /**
   * Runs effects as they fall due, and purges the ledger, until `signal` is aborted.  It
   * also pauses after an unknown outcome, so that an outage at the provider does not use
   * up every effect's attempts at once.
   */
  async work(
    db: Db,
    { signal, pause = 1 }: { signal?: AbortSignal; pause?: number } = {},
  ): Promise<void> {
    const purgeIfDue = purger(db, this.steps.log ?? console.error);
    while (!signal?.aborted) {
      const attempt = await this.#take(db);
      const isBusy = attempt && (await this.#attempt(db, attempt));
      await purgeIfDue();
      if (!isBusy)
        await setTimeout(pause * 1000, null, { signal }).catch(() => null);
    }
  }

  /** Runs effects until none is due, and returns the number of attempts. */
  async drain(db: Db): Promise<number> {
    for (let count = 0; ; count++) {
      const attempt = await this.#take(db);
      if (!attempt) return count;
      await this.#attempt(db, attempt);
    }
  }

  /**
   * Settles an unknown or dead effect, and follows it up as a worker would.  Returns
   * false if the effect does not need attention.  For operators.
   */
  async resolve(
    db: Db,
    found: {
      key: Name;
      scope: Name;
      attempt: number;
      outcome: "succeeded" | "failed" | "not_applied";
      result?: unknown;
      note: string;
    },
  ): Promise<boolean> {
    const { onSuccess, onFailure } = this.steps;
    const followUps = { succeeded: onSuccess, failed: onFailure };

    const tell = timed();
    const event = await transaction(db, async (tx) => {
      const [settled] = await tx.rows<Attempt<string> & { first: boolean }>(
        sql`SELECT key, scope, context::text AS request, ${LEASE},
              idemkey.resolve(key, ${found.attempt}::int, ${found.outcome},
                ${toJson(found.result)}::jsonb, ${found.note}, scope) AS first
            FROM idemkey.needs_attention
            WHERE (operation, key::text, scope)
              = (${this.operation}, ${asText(found.key)}, ${asText(found.scope)})`,
      );
      if (!settled?.first) return undefined;
      if (found.outcome !== "not_applied")
        await this.#followUp(
          tx,
          followUps[found.outcome],
          { ...settled, request: fromJson(settled.request) as Request },
          found.result as Result,
        );
      return this.#event(tx, settled);
    });
    if (event) tell(event);
    return event !== undefined;
  }

  /** Describes an attempt's end.  Only the server knows the state of an unsettled effect. */
  async #event(
    tx: Transaction,
    { key, scope, number }: Attempt<unknown>,
    state?: string,
  ) {
    state ??= (await status(tx, key, scope))?.state;
    const { operation } = this;
    return {
      kind: "effect",
      operation,
      key,
      scope,
      state,
      attempt: number,
    } as const;
  }

  #take(db: Db) {
    return this.#lease(
      db,
      sql`SELECT key, scope, request::text, ${LEASE}
          FROM idemkey.take(${this.operation}, in_transaction => true)`,
    );
  }

  /** Runs start() or take(), and commits the lease before anyone acts on it. */
  async #lease(db: Db, statement: Statement) {
    if (isTransaction(db))
      throw new Error(
        "an effect cannot run inside a transaction, since a rollback would leave no" +
          " trace of it: enqueue it, and run it after the commit",
      );
    const [leased] = await transaction(db, (tx) =>
      tx.rows<Attempt<string>>(statement),
    );
    return (
      leased && { ...leased, request: fromJson(leased.request) as Request }
    );
  }

  /** Runs onSuccess or onFailure in the transaction that records the outcome. */
  async #followUp<T>(
    tx: Transaction,
    step: FollowUp<Db, Request, T> | undefined,
    attempt: Attempt<Request>,
    value: T,
  ): Promise<void> {
    if (!step) return;
    await tx.lend((lent: TransactionOf<Db>) => step(lent, attempt, value));
    await tx.checkIntact();
  }

  /** Performs the effect and reports it.  Returns whether the outcome is known. */
  async #attempt(db: Db, attempt: Attempt<Request>): Promise<boolean> {
    const { key, number, scope } = attempt;
    const { perform, onSuccess, onFailure, log = console.error } = this.steps;

    const tell = timed();
    const report = <T>(
      verb: Statement,
      value: T,
      settles?: { state: string; followUp?: FollowUp<Db, Request, T> },
      more = sql``,
    ) =>
      transaction(db, async (tx) => {
        const { first } = await tx.row<{ first: boolean }>(
          sql`SELECT idemkey.${verb}(${key}, ${number}::int, ${toJson(value)}::jsonb,
            ${scope}${more}) AS first`,
        );
        if (first) await this.#followUp(tx, settles?.followUp, attempt, value);
        return this.#event(tx, attempt, settles?.state);
      }).then(tell);

    let news = "no answer";
    try {
      await (async () => perform(attempt))().then(
        (result) => {
          news = `the result ${inspect(result)}`;
          return report(sql`succeed`, result, {
            state: "succeeded",
            followUp: onSuccess,
          });
        },
        (error: unknown) => {
          if (error instanceof Failed)
            return report(sql`fail`, error.error, {
              state: "failed",
              followUp: onFailure,
            });
          if (error instanceof RetryLater)
            return report(
              sql`fail`,
              error.error,
              undefined,
              sql`, make_interval(secs => ${error.seconds}::float8)`,
            );
          throw error;
        },
      );
      return true;
    } catch (error) {
      // The log may be the only trace of a result that could not be saved.
      const name = `attempt ${number} of ${this.operation} ${key}`;
      log(`abandoning ${name}, which got ${news}`, error);

      const reason = `${inspect(String(error))}, after ${news}`;
      await report(sql`abandon`, reason).catch((refusal: unknown) => {
        // IK006 means that another attempt, or an operator, has taken over.
        if (sqlstate(refusal) !== "IK006") throw refusal;
      });
      return false;
    }
  }
}
