// The client's half: one key for a request, and retries until its outcome is known.
//
// This module imports nothing, so that a browser can load it as it is.

export interface Init extends RequestInit {
  /** How long one attempt may take, with the response's body; 15 s by default */
  timeoutMs?: number;
  /** How long all attempts and the waits between them may take; 60 s by default */
  budgetMs?: number;
}

/** No attempt got a final answer, so the request may or may not have been applied. */
export class OutcomeUnknown extends Error {
  override name = "OutcomeUnknown";

  constructor(
    /** Send the same request with this Idempotency-Key to learn the outcome. */
    readonly key: string,
    /** The last answer, such as a 503, if any came */
    readonly response: Response | undefined,
    cause: unknown,
  ) {
    super(
      `the outcome of the request is unknown: send it again with the Idempotency-Key ${key}`,
      { cause },
    );
  }
}

const HEADER = "Idempotency-Key";
/** Like a 5xx, these do not use up the key. */
const TRY_AGAIN = [408, 425, 429];
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 8000;
/** setTimeout() takes any longer time for none. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Returns a version 4 UUID.  A page that is not on HTTPS has no crypto.randomUUID(). */
function newKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(32)).values();
  const digit = (mark: string) => {
    const random = (bytes.next().value ?? 0) % 16;
    return (mark === "x" ? random : 8 + (random % 4)).toString(16);
  };
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit);
}

/** Does the response ask for the same request again?  Of the 409s, only idemkey's does. */
function asksForRetry({ status }: Response, body: ArrayBuffer): boolean {
  if (status !== 409) return status >= 500 || TRY_AGAIN.includes(status);
  try {
    const text = new TextDecoder().decode(body);
    return (JSON.parse(text) as { code?: unknown }).code === "IK002";
  } catch {
    return false;
  }
}

/** Returns the wait that Retry-After asks for, in seconds or as a date, or else 0. */
function retryAfterMs(response: Response): number {
  const value = response.headers.get("Retry-After") ?? "";
  const ms = /^[\d.]+$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - Date.now();
  return ms > 0 ? ms : 0;
}

/** Runs `work` with a signal that is aborted after a time, or when `outer` is. */
async function within<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const follow = () => controller.abort(outer.reason);
  const timer = setTimeout(
    () =>
      controller.abort(new DOMException("the time ran out", "TimeoutError")),
    Math.min(ms, LONGEST_TIMER_MS),
  );
  outer.addEventListener("abort", follow);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", follow);
  }
}

/** Rejects once the signal is aborted. */
const aborted = (signal: AbortSignal) =>
  new Promise<never>((_, reject) =>
    signal.addEventListener("abort", () => reject(signal.reason as Error)),
  );

/**
 * As fetch(), but with one Idempotency-Key, which is new unless the headers have one.  The
 * same bytes are sent again after a lost connection, a timeout, or an answer that asks for
 * that.  If the budget runs out, or `signal` is aborted, it throws OutcomeUnknown.
 */
export async function fetchOnce(
  url: string | URL | Request,
  { timeoutMs = 15_000, budgetMs = 60_000, ...init }: Init = {},
): Promise<Response> {
  if (!(timeoutMs > 0 && budgetMs > 0))
    throw new RangeError("timeoutMs and budgetMs must be above zero");

  // A Request refuses a mistake at once.  It also fixes the bytes of a form or a stream.
  const request = new Request(url, { duplex: "half", ...init } as RequestInit);
  const { method, signal: outer } = request;
  if (request.mode === "no-cors")
    throw new TypeError(`the mode "no-cors" would drop the header ${HEADER}`);
  const headers = new Headers(request.headers);
  const key = headers.get(HEADER) ?? newKey();
  headers.set(HEADER, key);

  const end = performance.now() + budgetMs;
  const left = () => end - performance.now();
  const read = (signal: AbortSignal) =>
    Promise.race([request.arrayBuffer(), aborted(signal)]);
  outer.throwIfAborted();
  const hasBody = method !== "GET" && method !== "HEAD";
  const body = hasBody ? await within(left(), outer, read) : null;
  outer.throwIfAborted();

  // A page may move between attempts, which would change what a relative URL means.
  const target = url instanceof Request ? url : request.url;

  /** Reads the body too, since the connection can be lost in the middle of it. */
  const attempt = async (signal: AbortSignal) => {
    const response = await fetch(target, { ...init, headers, body, signal });
    const content = await response.clone().arrayBuffer();
    return { response, isFinal: !asksForRetry(response, content) };
  };

  let last: Response | undefined;
  let cause: unknown;
  for (let backoff = FIRST_WAIT_MS; !outer.aborted; backoff *= 2) {
    // Half of each wait is random, so that clients do not all return together.
    let wait = (Math.min(backoff, LONGEST_WAIT_MS) * (1 + Math.random())) / 2;
    try {
      const limit = Math.min(timeoutMs, left());
      const { response, isFinal } = await within(limit, outer, attempt);
      if (isFinal) return response;
      [last, cause] = [response, undefined];
      wait += retryAfterMs(response);
    } catch (error) {
      cause = error;
    }
    if (outer.aborted || wait >= left()) break;
    await within(wait, outer, aborted).catch(() => {});
  }
  // We read the request last, so that Node keeps it, and with it the link to `init.signal`.
  throw new OutcomeUnknown(key, last, request.signal.reason ?? cause);
}
