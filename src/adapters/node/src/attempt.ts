// One attempt at an effect: calling the provider, and putting its answer in words.

import { inspect } from "node:util";
import { fromJson, toJson } from "./json.js";
import type { TransactionOf } from "./libraries.js";

/** The provider refused for good, and no attempt has applied the effect. */
export class Failed extends Error {
  constructor(readonly error: unknown) {
    super("the effect failed");
  }
}

/**
 * This attempt did nothing.  The next one follows after `seconds`, or after a backoff if that is
 * not a number of seconds, as when a Retry-After header is missing.
 */
export class RetryLater extends Error {
  constructor(
    readonly error: unknown,
    readonly seconds?: number,
  ) {
    super("the effect failed for now");
  }
}

/** One try at an effect.  Send `downstreamKey` to the provider. */
export interface Attempt<Request> {
  key: string;
  scope: string;
  request: Request;
  number: number;
  downstreamKey: string;
}

export type FollowUp<Db, Request, T> = (
  transaction: TransactionOf<Db>,
  attempt: Attempt<Request>,
  value: T,
) => unknown;

export type Log = (message: string, error: unknown) => void;

export interface Steps<Db, Request, Result> {
  /**
   * Calls the provider, and returns the result or throws Failed or RetryLater.  After
   * any other error the outcome is unknown.  `signal` is aborted shortly before the lease ends.
   */
  perform: (
    attempt: Attempt<Request> & { signal: AbortSignal },
  ) => Result | Promise<Result>;
  /** These commit once, with the outcome.  They run again if that transaction is repeated. */
  onSuccess?: FollowUp<Db, Request, Result>;
  onFailure?: FollowUp<Db, Request, unknown>;
  /** Gets each error that a worker outlives.  By default, console.error. */
  log?: Log;
}

/** An effect as its worker sees it */
export interface Job extends Steps<object, unknown, unknown> {
  operation: string;
  log: Log;
}

/** An attempt that the database has granted.  The times are of performance.now(). */
export interface Lease extends Attempt<string> {
  begin: number;
  end: number;
}

/** What there is to report of an attempt */
export interface Answer {
  attempt: Attempt<unknown>;
  outcome: "succeeded" | "failed" | "retryable" | "unknown";
  value: unknown;
  json: string;
  seconds?: number;
}

/** A call may take this share of its lease, which leaves time for two commits. */
const SHARE = 0.9;
/** It gets at least this long, and at most what a timer can count. */
const SHORTEST_MS = 100;
const LONGEST_MS = 2 ** 31 - 1;

/** How much of each message, and how many causes, last_error keeps */
const CHARACTERS = 2000;
const CAUSES = 5;

const cut = (text: string) =>
  text.length > CHARACTERS ? `${text.slice(0, CHARACTERS)}...` : text;

/** Names an error and its causes.  Their other members may hold credentials. */
function describe(error: unknown, causes = CAUSES): string {
  const { name, message, code, cause } = Object(error) as Error & {
    code?: unknown;
  };
  if (typeof message !== "string")
    return cut(inspect(error, { customInspect: false }));
  const words = [name, code, message].filter(
    (each) => typeof each === "string" && each,
  );
  const rest =
    cause && causes ? `, caused by ${describe(cause, causes - 1)}` : "";
  return cut(words.join(": ")) + rest;
}

function asDelay(seconds: unknown): number | undefined {
  const delay =
    typeof seconds === "string" && seconds.trim() ? Number(seconds) : seconds;
  return typeof delay === "number" && Number.isFinite(delay) && delay >= 0
    ? delay
    : undefined;
}

/** Describes an answer for the log, which may be the only trace of a result that is not saved. */
export const newsOf = (answer?: Pick<Answer, "outcome" | "json">): string =>
  !answer || answer.outcome === "unknown"
    ? "no answer"
    : `the ${answer.outcome === "succeeded" ? "result" : "error"} ${cut(answer.json)}`;

export const nameOf = ({ operation }: Job, { number, key }: Attempt<unknown>) =>
  `attempt ${number} of ${operation} ${key}`;

/** Logs why an attempt's outcome is unknown, and returns the answer that says so. */
export function abandoned(
  job: Job,
  attempt: Attempt<unknown>,
  error: unknown,
  unsaved?: Pick<Answer, "outcome" | "json">,
): Answer {
  const news = newsOf(unsaved);
  job.log(`abandoning ${nameOf(job, attempt)}, which got ${news}`, error);
  const value = `${describe(error)}, after ${news}`;
  return { attempt, outcome: "unknown", value, json: toJson(value) };
}

/** Calls the provider.  Whatever that does, we return an answer. */
async function ask(
  job: Job,
  lease: Lease,
  timeout: AbortController,
): Promise<Answer> {
  const { key, scope, number, downstreamKey } = lease;
  const attempt: Attempt<unknown> = {
    key,
    scope,
    request: null,
    number,
    downstreamKey,
  };
  let told: Omit<Answer, "attempt" | "json">;
  try {
    attempt.request = fromJson(lease.request);
    // Node makes a signal only when it is read, which takes longer than all else here.
    const timed = {
      ...attempt,
      get signal() {
        return timeout.signal;
      },
    };
    const value = await job.perform(timed);
    // An error that is returned, as by a catch(), is no success.
    if (value instanceof Error) throw value;
    told = { outcome: "succeeded", value };
  } catch (thrown) {
    if (thrown instanceof Failed)
      told = { outcome: "failed", value: thrown.error };
    else if (thrown instanceof RetryLater) {
      const { error, seconds } = thrown;
      const value =
        error instanceof Error && error.cause ? describe(error) : error;
      told = { outcome: "retryable", value, seconds: asDelay(seconds) };
    } else return abandoned(job, attempt, thrown);
  }

  try {
    return { ...told, attempt, json: toJson(told.value) };
  } catch (error) {
    const json = inspect(told.value, { customInspect: false });
    return abandoned(job, attempt, error, { ...told, json });
  }
}

/**
 * Calls the provider, and returns an answer by the deadline.  If the call ends later with a
 * known outcome, that goes to `onLate`.
 */
export function call(
  job: Job,
  lease: Lease,
  onLate: (answer: Answer) => void,
): Promise<Answer> {
  const ms = Math.min(
    Math.max(SHARE * (lease.end - lease.begin), SHORTEST_MS),
    LONGEST_MS,
  );
  const timeout = new AbortController();
  let isLate = false;

  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      const reason = new DOMException(
        "the call passed its deadline",
        "TimeoutError",
      );
      isLate = true;
      resolve(abandoned(job, lease, reason));
      timeout.abort(reason);
    }, ms);
    void ask(job, lease, timeout).then((answer) => {
      clearTimeout(timer);
      if (!isLate) resolve(answer);
      else if (answer.outcome !== "unknown") onLate(answer);
    });
  });
}
