// Telling the database what became of attempts, for as long as that takes.

import { setTimeout } from "node:timers/promises";
import {
  abandoned,
  type Answer,
  type Attempt,
  type Job,
  type Lease,
  nameOf,
  newsOf,
} from "./attempt.js";
import { timed } from "./events.js";
import type { Database } from "./libraries.js";
import { sqlstate } from "./problem.js";
import { backoffMs, isConflict, isTransient, TRIES } from "./retry.js";
import { sql } from "./sql.js";
import { type Transaction, transaction } from "./transaction.js";

export interface Report {
  lease: Lease;
  answer: Answer;
  /** When to send it, by performance.now() */
  due: number;
  /** How often it has failed, and how often the database was there when it did */
  failures: number;
  refusals: number;
  firstFailure?: number;
  /** Has withdraw() returned it? */
  wasWithdrawn?: boolean;
}

/** A worker that is ending repeats a report for this long, even if its lease has ended. */
const GRACE_MS = 3000;

/** How far a transaction got: to its start, or to an error of the application's own */
type Stage = "connecting" | "begun" | "refused";

/** Tells onEvent()'s callbacks of an effect's state, after work that began at `start`. */
export function tell(
  { operation }: Job,
  { key, scope, number }: Attempt<unknown>,
  state: string,
  start?: number,
): void {
  timed(start)({
    kind: "effect",
    operation,
    key,
    scope,
    state,
    attempt: number,
  });
}

export const followUpOf = ({ onSuccess, onFailure }: Job, outcome: string) =>
  outcome === "succeeded"
    ? onSuccess
    : outcome === "failed"
      ? onFailure
      : undefined;

/** Returns the first argument of idemkey.exchange(). */
export function asJson(reports: Report[]): string {
  const elements = reports.map(({ answer }) => {
    const { attempt, outcome, json, seconds } = answer;
    const head = JSON.stringify([
      outcome,
      attempt.key,
      attempt.scope,
      attempt.number,
    ]);
    const delay = JSON.stringify(seconds?.toString() ?? null);
    return `${head.slice(0, -1)},${json},${delay}]`;
  });
  return `[${elements.join()}]`;
}

const exchange = (reports: Report[]) =>
  sql`idemkey.exchange(${asJson(reports)}::jsonb)`;

type Recorded = { is_first: boolean; state: string; cursor: string };

export const allowCommit = (tx: Transaction, cursor: string | null) =>
  tx.row(sql`SELECT FROM idemkey.allow_commit(${cursor})`);

/** Does the transaction still have its connection? */
const isConnected = (tx: Transaction) =>
  tx.row(sql`SELECT`).then(
    () => true,
    (error: unknown) => sqlstate(error) === "25P02",
  );

/** The reports of one worker that have yet to commit */
export class Reporter {
  #reports: Report[] = [];
  /** Did the last transaction fail to begin? */
  isCutOff = false;

  constructor(
    private readonly db: Database,
    private readonly job: Job,
  ) {}

  get size(): number {
    return this.#reports.length;
  }

  /** When send() will next have something to do */
  get due(): number {
    return this.#reports.reduce(
      (first, { due }) => Math.min(first, due),
      Infinity,
    );
  }

  add(lease: Lease, answer: Answer): this {
    this.#reports.push({ lease, answer, due: 0, failures: 0, refusals: 0 });
    return this;
  }

  /**
   * Hands over all the reports, to be sent with a take, if each is new and has no follow-up.
   * A follow-up might change the transaction's role or scope, on which the take depends.
   */
  withdraw(): Report[] {
    const isPlain = (each: Report) =>
      !each.wasWithdrawn && each.failures === 0 && !this.#followUp(each);
    return this.#reports.every(isPlain) ? this.#reports.splice(0) : [];
  }

  /** Takes back withdrawn reports, since the take has failed. */
  restore(reports: Report[]): void {
    for (const each of reports)
      this.#reports.push({ ...each, wasWithdrawn: true });
  }

  #followUp({ answer }: Report) {
    return followUpOf(this.job, answer.outcome);
  }

  /**
   * Sends the reports that are due, in one transaction.  If the database refuses that, each
   * goes alone from then on.  A worker that `isEnding` waits for no outage past a lease.
   */
  async send(isEnding: boolean): Promise<void> {
    const now = performance.now();
    const due = this.#reports.filter((each) => each.due <= now);
    this.#reports = this.#reports.filter((each) => each.due > now);

    const together = due.filter((each) => each.refusals === 0);
    const alone = due.filter((each) => each.refusals > 0).map((each) => [each]);
    for (const batch of together.length > 0 ? [together, ...alone] : alone)
      await this.#send(batch, isEnding);
  }

  /** Sends all the reports, and waits until that is done. */
  async finish(): Promise<void> {
    for (await this.send(true); this.size > 0; await this.send(true))
      await setTimeout(Math.max(this.due - performance.now(), 0));
  }

  async #send(batch: Report[], isEnding: boolean): Promise<void> {
    let stage = "connecting" as Stage;
    try {
      const states = await transaction(this.db, (tx) => {
        stage = "begun";
        return this.#record(tx, batch, () => (stage = "refused"));
      });
      batch.forEach(({ lease }, index) =>
        tell(this.job, lease, states[index]!, lease.begin),
      );
    } catch (error) {
      for (const report of batch)
        if (this.#keep(report, error, stage, batch.length === 1, isEnding))
          this.#reports.push(report);
    }
    this.isCutOff = stage === "connecting" && this.size > 0;
  }

  /**
   * Records the reports, and returns each effect's state.  A follow-up comes straight after
   * its own report, so that it runs under that key.
   */
  async #record(tx: Transaction, batch: Report[], onRefusal: () => void) {
    if (!batch.some((each) => this.#followUp(each))) {
      const query = sql`SELECT state FROM ${exchange(batch)}`;
      return (await tx.rows<{ state: string }>(query)).map(
        ({ state }) => state,
      );
    }

    const states = [];
    let cursor: string | null = null;
    for (const report of batch) {
      const row: Recorded = await tx.row(
        sql`SELECT is_first, state, idemkey.forbid_commit(${cursor}) AS cursor
            FROM ${exchange([report])}`,
      );
      cursor = row.cursor;
      const { answer } = report;
      const step = row.is_first && this.#followUp(report);
      try {
        if (step)
          await tx.lend((lent: object) =>
            step(lent, answer.attempt, answer.value),
          );
      } catch (error) {
        if (!sqlstate(error) && (await isConnected(tx))) onRefusal();
        throw error;
      }
      states.push(row.state);
    }
    await allowCommit(tx, cursor);
    return states;
  }

  /** Decides what follows a report's failure.  Returns whether there is more to send. */
  #keep(
    report: Report,
    error: unknown,
    stage: Stage,
    wasAlone: boolean,
    isEnding: boolean,
  ): boolean {
    const { job } = this;
    const { lease, answer } = report;
    const now = performance.now();
    const since = (report.firstFailure ??= now);
    report.failures++;
    if (stage !== "connecting") report.refusals++;

    const mustSplit = stage !== "connecting" && !wasAlone;
    const mayPass =
      stage === "connecting" || (stage === "begun" && isTransient(error));
    const isPatient =
      now < lease.end ||
      (isEnding ? now < since + GRACE_MS : report.refusals < TRIES);
    if (mustSplit || (mayPass && isPatient)) {
      if (report.failures === 1 && !isConflict(error))
        job.log(
          `will again report ${nameOf(job, lease)}, which got ${newsOf(answer)}`,
          error,
        );
      report.due = now + backoffMs(report.failures);
      return true;
    }
    if (answer.outcome !== "unknown") {
      report.answer = abandoned(job, lease, error, answer);
      return true;
    }
    // IK006 means that another attempt, or an operator, has taken over.
    if (sqlstate(error) !== "IK006")
      job.log(`could not abandon ${nameOf(job, lease)}`, error);
    return false;
  }
}
