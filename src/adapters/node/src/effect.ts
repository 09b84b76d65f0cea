// Effects outside the database: what an application can do with one kind of them.

import type { Attempt, Job, Steps } from "./attempt.js";
import { asText, claims, type Name } from "./claim.js";
import { fromJson, toJson } from "./json.js";
import type { Database } from "./libraries.js";
import { checkNames } from "./options.js";
import { allowCommit, followUpOf, tell } from "./report.js";
import { despiteConflicts } from "./retry.js";
import { sql } from "./sql.js";
import { committedRows, row, transaction } from "./transaction.js";
import { attempt, lease, take, Worker, type WorkOptions } from "./worker.js";

/** An enqueued effect.  `isNew` is false if it had been enqueued before. */
export interface Owed<Request> {
  key: string;
  scope: string;
  request: Request;
  isNew: boolean;
}

/** An effect's state, as idemkey.status() names it, and any result or error */
export interface Outcome {
  state: string;
  result: unknown;
}

/** One kind of effect, such as a card charge */
export class Effect<
  Request = unknown,
  Result = unknown,
  Db extends Database = Database,
> {
  readonly #job: Job;

  constructor(
    readonly operation: string,
    steps: Steps<Db, Request, Result>,
  ) {
    checkNames(steps, ["perform", "onSuccess", "onFailure", "log"]);
    const { perform, onSuccess, onFailure, log = console.error } = steps;
    this.#job = { operation, perform, onSuccess, onFailure, log } as Job;
  }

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
    checkNames(options, ["key", "scope", "runAt"]);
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
    const [leased] = await lease(
      db,
      this.#job,
      sql`(SELECT key, scope, request, attempt, downstream_key, state,
            idemkey.lease_seconds(operation) AS lease_seconds
          FROM (SELECT ${key} AS key, ${scope} AS scope, ${toJson(request)} AS request) AS owed,
            LATERAL (SELECT operation FROM idemkey.status(key, scope)) AS enqueued,
            idemkey.start(operation, key, request::jsonb, scope, in_transaction => true)
          WHERE operation = ${this.operation} AND action = 'run')`,
    );
    if (leased) await attempt(db, this.#job, leased);

    const [found] = await despiteConflicts(() =>
      committedRows<{ state: string; result: string | null }>(
        db,
        sql`SELECT state, result::text FROM idemkey.status(${key}, ${scope})`,
      ),
    );
    if (found) return { state: found.state, result: fromJson(found.result) };
    throw new Error(
      `this ${this.operation} is not owed: the transaction that enqueued it has not committed`,
    );
  }

  /** Runs effects as they fall due, and purges the ledger, until `signal` is aborted. */
  async work(db: Db, options: WorkOptions = {}): Promise<void> {
    checkNames(options, ["signal", "concurrency", "pause"]);
    await new Worker(db, this.#job, options).run();
  }

  /** Runs effects until none is due, and returns the number of attempts. */
  async drain(db: Db): Promise<number> {
    for (let count = 0; ; count++) {
      const [leased] = await take(db, this.#job, 1, true);
      if (!leased) return count;
      await attempt(db, this.#job, leased);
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
    checkNames(found, ["key", "scope", "attempt", "outcome", "result", "note"]);
    const start = performance.now();
    const step = followUpOf(this.#job, found.outcome);
    const isIt = sql`(operation, key::text, scope)
      = (${this.operation}, ${asText(found.key)}, ${asText(found.scope)})`;
    const resolved = await transaction(db, async (tx) => {
      const [settled] = await tx.rows<Attempt<string> & { first: boolean }>(
        sql`SELECT key, scope, context::text AS request, attempt AS number,
              downstream_key AS "downstreamKey",
              idemkey.resolve(key, ${found.attempt}::int, ${found.outcome},
                ${toJson(found.result)}::jsonb, ${found.note}, scope) AS first
            FROM idemkey.needs_attention
            WHERE ${isIt}`,
      );
      if (
        !settled &&
        (await tx.rows(sql`SELECT FROM idemkey.records WHERE ${isIt}`))
          .length === 0
      )
        throw new Error(
          `no ${this.operation} has that key and scope: give both as idemkey.needs_attention shows them`,
        );
      if (!settled?.first) return undefined;
      if (step) {
        const made = { ...settled, request: fromJson(settled.request) };
        const { cursor } = await tx.row<{ cursor: string }>(
          sql`SELECT idemkey.forbid_commit(NULL) AS cursor`,
        );
        await tx.lend((lent: object) => step(lent, made, found.result));
        await allowCommit(tx, cursor);
      }
      return settled;
    });
    const state = found.outcome === "not_applied" ? "retryable" : found.outcome;
    if (resolved) tell(this.#job, resolved, state, start);
    return resolved !== undefined;
  }
}
