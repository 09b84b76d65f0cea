// The loop that takes effects, calls the provider for several at once, and reports.

import { type Answer, call, type Job, type Lease } from "./attempt.js";
import { type Database, isTransaction, libraryOf } from "./libraries.js";
import { purgeUntil } from "./purge.js";
import { asJson, type Report, Reporter, tell } from "./report.js";
import { despiteConflicts, isTransient } from "./retry.js";
import { sql, type Statement } from "./sql.js";
import { committedRows } from "./transaction.js";

export interface WorkOptions {
  /** Once it is aborted, the worker finishes the attempts that it has begun, and returns. */
  signal?: AbortSignal;
  /** How many attempts may be under way at once */
  concurrency?: number;
  /** The seconds between looks for effects, while none is due */
  pause?: number;
}

/** The pause grows to this while takes fail, or calls end with no known outcome. */
const SETBACK_MS = 1000;
/** How often a take is thorough, and so warns of effects that are another role's */
const THOROUGH_MS = 60_000;

function refuseTransaction(db: Database) {
  if (isTransaction(db))
    throw new Error(
      "an effect cannot run inside a transaction, since a rollback would leave no" +
        " trace of it: enqueue it, and run it after the commit",
    );
}

type Row = Record<
  | "state"
  | "key"
  | "scope"
  | "request"
  | "number"
  | "downstreamKey"
  | "seconds",
  string
>;

/**
 * Runs a query that has the rows of idemkey.exchange(), and commits its leases before
 * anyone acts on them.  Tells of the reports that it has recorded, and of the effects that
 * it has found dead or unknown.
 */
export async function lease(
  db: Database,
  job: Job,
  query: Statement,
  reports: Report[] = [],
): Promise<Lease[]> {
  refuseTransaction(db);
  const rows = await despiteConflicts(() =>
    committedRows<Row>(
      db,
      sql`SELECT state, key, scope, request, attempt::text AS number,
            downstream_key::text AS "downstreamKey",
            lease_seconds::text AS seconds FROM ${query} AS leased`,
    ),
  );

  const begin = performance.now();
  const leases: Lease[] = [];
  rows.forEach(
    ({ state, key, scope, request, number, downstreamKey, seconds }, index) => {
      const reported = reports[index]?.lease;
      if (reported) return tell(job, reported, state, reported.begin);
      const end = begin + 1000 * Number(seconds);
      const leased = {
        key,
        scope,
        request,
        number: Number(number),
        downstreamKey,
        begin,
        end,
      };
      if (state === "pending") leases.push(leased);
      else tell(job, leased, state);
    },
  );
  return leases;
}

/** Leases up to `count` effects, and in the same transaction records the reports. */
export function take(
  db: Database,
  job: Job,
  count: number,
  isThorough: boolean,
  reports: Report[] = [],
): Promise<Lease[]> {
  const query = sql`idemkey.exchange(${asJson(reports)}::jsonb, ${job.operation},
    ${count}::int, ${String(isThorough)}::boolean)`;
  return lease(db, job, query, reports);
}

/** As call().  A late answer is reported by itself, since its worker may have returned. */
const answerTo = (db: Database, job: Job, leased: Lease) =>
  call(
    job,
    leased,
    (late) => void new Reporter(db, job).add(leased, late).finish(),
  );

/** Makes one attempt, and reports it. */
export async function attempt(
  db: Database,
  job: Job,
  leased: Lease,
): Promise<void> {
  await new Reporter(db, job)
    .add(leased, await answerTo(db, job, leased))
    .finish();
}

/** An attempt has one of the worker's slots from its lease until its report commits. */
export class Worker {
  readonly #reporter: Reporter;
  readonly #concurrency: number;
  readonly #pauseMs: number;
  readonly #signal?: AbortSignal;
  #calls = 0;
  #wake = () => {};

  /** When the next take is due, and the next thorough one, which is 0 until one has worked */
  #takeAt = 0;
  #thoroughAt = 0;
  #setbacks = 0;

  constructor(
    private readonly db: Database,
    private readonly job: Job,
    { signal, concurrency = 1, pause = 0.05 }: WorkOptions,
  ) {
    if (
      !Number.isInteger(concurrency) ||
      concurrency < 1 ||
      concurrency >= 2 ** 31
    )
      throw new RangeError(
        "concurrency must be a whole number, and at least 1",
      );
    if (!(pause >= 0)) throw new RangeError("pause must not be negative");
    if (signal && !("aborted" in signal))
      throw new TypeError("signal must be an AbortSignal");
    refuseTransaction(db);
    this.#reporter = new Reporter(db, job);
    this.#concurrency = concurrency;
    this.#pauseMs = 1000 * pause;
    this.#signal = signal;
  }

  async run(): Promise<void> {
    // With no listener, a pool of node-postgres ends the process when an idle client is cut off.
    const pool = libraryOf(this.db).pool?.(this.db);
    const onError = (error: unknown) =>
      this.job.log("lost an idle connection", error);
    const wake = () => this.#wake();
    const ended = new AbortController();
    const purging = purgeUntil(ended.signal, this.db, this.job.log);
    pool?.on("error", onError);
    this.#signal?.addEventListener("abort", wake);
    try {
      await this.#loop();
    } finally {
      ended.abort();
      await purging;
      this.#signal?.removeEventListener("abort", wake);
      pool?.off("error", onError);
    }
  }

  get #isEnding(): boolean {
    return this.#signal?.aborted ?? false;
  }

  /** After an outage we report first, or our own take could repeat a call that has ended. */
  get #freeSlots(): number {
    if (this.#isEnding || this.#reporter.isCutOff) return 0;
    return this.#concurrency - this.#calls - this.#reporter.size;
  }

  async #loop(): Promise<void> {
    const reporter = this.#reporter;
    for (;;) {
      const isTakeDue = !this.#isEnding && this.#takeAt <= performance.now();
      const reports = isTakeDue ? reporter.withdraw() : [];
      if (reports.length > 0) await this.#take(reports);
      else {
        await reporter.send(this.#isEnding);
        if (isTakeDue && this.#freeSlots > 0) await this.#take([]);
      }
      if (this.#isEnding && this.#calls + reporter.size === 0) return;
      await this.#rest(
        Math.min(reporter.due, this.#freeSlots > 0 ? this.#takeAt : Infinity),
      );
    }
  }

  /**
   * Waits until that time, or until a call ends.  The calls that end in the same turn of the
   * event loop are then reported together.
   */
  #rest(until: number): Promise<void> {
    return new Promise((resolve) => {
      const ms = Math.min(until - performance.now(), THOROUGH_MS);
      const timer =
        ms > 0 ? setTimeout(resolve, ms) : void setImmediate(resolve);
      this.#wake = () => {
        clearTimeout(timer);
        if (timer) setImmediate(resolve);
      };
    });
  }

  async #take(reports: Report[]): Promise<void> {
    const wanted = this.#freeSlots;
    const isThorough = this.#thoroughAt <= performance.now();
    let leases;
    try {
      leases = await take(this.db, this.job, wanted, isThorough, reports);
    } catch (error) {
      if (reports.length > 0) return this.#reporter.restore(reports);
      // A worker that has never worked is set up wrongly.
      if (this.#thoroughAt === 0 && !isTransient(error)) throw error;
      this.job.log(`could not take effects of ${this.job.operation}`, error);
      return this.#setBack();
    }
    if (isThorough) this.#thoroughAt = performance.now() + THOROUGH_MS;
    if (leases.length === 0) this.#setbacks = 0;
    if (leases.length < wanted)
      this.#takeAt = Math.max(this.#takeAt, performance.now() + this.#pauseMs);

    this.#calls += leases.length;
    for (const leased of leases)
      void answerTo(this.db, this.job, leased).then((answer) =>
        this.#onAnswer(leased, answer),
      );
  }

  #onAnswer(leased: Lease, answer: Answer): void {
    this.#calls--;
    this.#reporter.add(leased, answer);
    if (answer.outcome === "unknown") this.#setBack();
    else this.#setbacks = 0;
    this.#wake();
  }

  /** Slows down, so that an outage at the provider leaves few effects unknown. */
  #setBack(): void {
    const ms = Math.min(25 * 2 ** ++this.#setbacks, SETBACK_MS);
    this.#takeAt = performance.now() + Math.max(ms, this.#pauseMs);
  }
}
