// Effects outside the database: enqueueing them, and the worker that runs them.

import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";
import {
  asText,
  currentClaim,
  type Name,
  type TransactionOf,
} from "./claim.js";
import {
  type Database,
  fromJson,
  isTransaction,
  row,
  rows,
  sqlstate,
  toJson,
  transaction,
  type Value,
} from "./database.js";
import { currentRequest } from "./pool.js";

const ENQUEUE = `
  SELECT key, scope,
    idemkey.enqueue($1::text, key, $2::text::jsonb, scope, $3::text::timestamptz) AS "isNew"
  FROM coalesce($4::text, idemkey.derive($5::text, $1::text)::text) AS key,
    coalesce($6::text, current_setting('idemkey.scope', true), '') AS scope`;

// These two run in a transaction, which we commit before acting on their answer.
const START = `
  SELECT $2::text AS key, $4::text AS scope, $3::text AS request, attempt AS number,
    downstream_key::text AS "downstreamKey"
  FROM idemkey.start($1::text, $2::text, $3::text::jsonb, $4::text, in_transaction => true)
  WHERE action = 'run'`;
const TAKE = `
  SELECT key::text, scope, request::text, attempt AS number,
    downstream_key::text AS "downstreamKey"
  FROM idemkey.take($1::text, in_transaction => true)`;

const reportSql = (name: string, more = "") =>
  `SELECT idemkey.${name}($1::text, $2::int, $3::text::jsonb, $4::text${more}) AS first`;
const SUCCEED = reportSql("succeed");
const FAIL = reportSql("fail");
const RETRY = reportSql("fail", ", make_interval(secs => $5::float8)");
const ABANDON = reportSql("abandon");

const STATUS =
  "SELECT state, result::text FROM idemkey.status($1::text, $2::text)";
const RESOLVE = `
  SELECT key::text, scope, context::text AS request, attempt AS number,
    downstream_key::text AS "downstreamKey",
    idemkey.resolve(key, $4::int, $5::text, $6::text::jsonb, $7::text, scope) AS first
  FROM idemkey.needs_attention
  WHERE (operation, key::text, scope) = ($1::text, $2::text, $3::text)`;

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
  /** Gets each error after which an attempt is abandoned.  By default, console.error. */
  log?: (message: string, error: unknown) => void;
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
   * Records in the current transaction that the effect is owed.  Under a claim, the
   * scope is by default the claim's, and the key is derived from the claim's key and
   * this operation.
   */
  async enqueue(
    db: Database,
    request: Request,
    options: { key?: Name; scope?: Name; runAt?: Date } = {},
  ): Promise<Owed<Request>> {
    const claim = currentClaim.getStore();
    const http = currentRequest.getStore();
    if (http?.answered)
      throw new Error(
        "enqueue() must come before the response, to commit with the request",
      );
    if (claim && !http && !isTransaction(db))
      throw new TypeError("inside once(), pass its transaction to enqueue()");
    if (options.key === undefined) {
      if (claim === undefined)
        throw new TypeError("outside a keyed request, enqueue() needs a key");
      if (claim.derived.has(this.operation))
        throw new TypeError(
          `a second ${this.operation} of one request needs a key`,
        );
      claim.derived.add(this.operation);
    }

    const send = (tx: Database) =>
      row<Omit<Owed<Request>, "request">>(
        tx,
        ENQUEUE,
        this.operation,
        toJson(request),
        options.runAt?.toISOString() ?? null,
        asText(options.key),
        claim?.key ?? null,
        asText(options.scope ?? claim?.scope),
      );
    const owed = await (isTransaction(db) ? send(db) : transaction(db, send));
    return { ...owed, request };
  }

  /** After the commit, makes an attempt at once if the effect is due. */
  async run(db: Db, { key, scope, request }: Owed<Request>): Promise<Outcome> {
    const attempt = await this.#lease(db, START, key, toJson(request), scope);
    if (attempt) await this.#attempt(db, attempt);

    const { state, result } = await transaction(db, (tx) =>
      row<{ state: string; result: string | null }>(tx, STATUS, key, scope),
    );
    return { state, result: fromJson(result) };
  }

  /**
   * Runs effects as they fall due, until `signal` is aborted.  It also pauses after an
   * unknown outcome, so that an outage at the provider does not use up every effect's
   * attempts at once.
   */
  async work(
    db: Db,
    { signal, pause = 1 }: { signal?: AbortSignal; pause?: number } = {},
  ): Promise<void> {
    while (!signal?.aborted) {
      const attempt = await this.#lease(db, TAKE);
      if (!attempt || !(await this.#attempt(db, attempt)))
        await setTimeout(pause * 1000, null, { signal }).catch(() => null);
    }
  }

  /** Runs effects until none is due, and returns the number of attempts. */
  async drain(db: Db): Promise<number> {
    for (let count = 0; ; count++) {
      const attempt = await this.#lease(db, TAKE);
      if (!attempt) return count;
      await this.#attempt(db, attempt);
    }
  }

  /**
   * Settles an unknown or dead effect, and follows it up as a worker would.  Returns
   * false if the effect does not need attention.  For operators.
   */
  resolve(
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

    return transaction(db, async (tx) => {
      const [settled] = await rows<Attempt<string> & { first: boolean }>(
        tx,
        RESOLVE,
        ...[this.operation, asText(found.key), asText(found.scope)],
        ...[found.attempt, found.outcome, toJson(found.result), found.note],
      );
      if (settled?.first && found.outcome !== "not_applied")
        await followUps[found.outcome]?.(
          tx as TransactionOf<Db>,
          { ...settled, request: fromJson(settled.request) as Request },
          found.result as Result,
        );
      return settled?.first ?? false;
    });
  }

  async #lease(db: Db, sql: string, ...values: Value[]) {
    const request = currentRequest.getStore();
    if (
      isTransaction(db) ||
      (request ? !request.answered : currentClaim.getStore())
    )
      throw new Error(
        "an effect cannot run inside a transaction, since a rollback would leave no" +
          " trace of it: enqueue it, and run it after the commit",
      );
    await request?.committed;

    const [leased] = await transaction(db, (tx) =>
      rows<Attempt<string>>(tx, sql, this.operation, ...values),
    );
    return (
      leased && { ...leased, request: fromJson(leased.request) as Request }
    );
  }

  /** Performs the effect and reports it.  Returns whether the outcome is known. */
  async #attempt(db: Db, attempt: Attempt<Request>): Promise<boolean> {
    const { key, number, scope } = attempt;
    const { perform, onSuccess, onFailure, log = console.error } = this.steps;

    const report = <T>(
      sql: string,
      value: T,
      followUp?: FollowUp<Db, Request, T>,
      ...more: Value[]
    ) =>
      transaction(db, async (tx) => {
        const values = [key, number, toJson(value), scope, ...more];
        const { first } = await row<{ first: boolean }>(tx, sql, ...values);
        if (first) await followUp?.(tx as TransactionOf<Db>, attempt, value);
      });

    let news = "no answer";
    try {
      await (async () => perform(attempt))().then(
        (result) => {
          news = `the result ${inspect(result)}`;
          return report(SUCCEED, result, onSuccess);
        },
        (error: unknown) => {
          if (error instanceof Failed)
            return report(FAIL, error.error, onFailure);
          if (error instanceof RetryLater)
            return report(RETRY, error.error, undefined, error.seconds);
          throw error;
        },
      );
      return true;
    } catch (error) {
      // The log may be the only trace of a result that could not be saved.
      const name = `attempt ${number} of ${this.operation} ${key}`;
      log(`abandoning ${name}, which got ${news}`, error);

      const reason = `${inspect(String(error))}, after ${news}`;
      await report(ABANDON, reason).catch((refusal: unknown) => {
        // IK006 means that another attempt, or an operator, has taken over.
        if (sqlstate(refusal) !== "IK006") throw refusal;
      });
      return false;
    }
  }
}
