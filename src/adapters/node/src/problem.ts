// Refusals as HTTP problem documents (RFC 9457).

import { STATUS_CODES } from "node:http";

export interface Problem {
  title: string;
  status: number;
  detail: string;
  /** The SQLSTATE */
  code?: string;
}

// By SQLSTATE, as in the manual's table of errors.  The server's own message is not
// passed on, since it may name operations, tables and roles.
const REFUSALS: Record<string, [number, string] | undefined> = {
  22004: [400, "The Idempotency-Key header is missing."],
  "22P02": [400, "The Idempotency-Key header is malformed."],
  22001: [400, "The key or its scope is too long."],
  22023: [400, "The request is not valid."],
  IK001: [422, "This key was already used for another request."],
  IK002: [
    409,
    "A request with this key is in progress. Retry with the same key.",
  ],
  IK003: [410, "This key was used, and its response is no longer kept."],
  IK004: [400, "This key is not allowed, or the request has no scope."],
  IK005: [400, "This write needs an idempotency key."],
  IK006: [409, "The state of this key does not allow the request."],
  IK008: [410, "This key was cancelled, and its request was never applied."],
  54000: [413, "The request or its response is too large to be saved."],
  42501: [403, "This key may not be used."],
  21000: [409, "The write did not change the expected rows."],
  40001: [503, "The request met another one. Retry with the same key."],
  "40P01": [503, "The request met another one. Retry with the same key."],
  "55P03": [503, "The request met another one. Retry with the same key."],
};

export function problemOf(status: number, detail: string): Problem {
  return { title: STATUS_CODES[status] ?? "", status, detail };
}

interface WrappedError {
  code?: unknown;
  originalCode?: unknown;
  cause?: WrappedError;
  meta?: { code?: unknown; driverAdapterError?: WrappedError };
}

/** Returns the server's code for an error, however the library has wrapped it. */
export function sqlstate(error: unknown): string | undefined {
  const seen = new Set<WrappedError>();
  let each = error as WrappedError | undefined;
  while (each && !seen.has(each)) {
    seen.add(each);
    for (const code of [each.originalCode, each.meta?.code, each.code])
      if (typeof code === "string" && /^(\d\w|IK|P0|XX)\w{3}$/.test(code))
        return code;
    each = each.meta?.driverAdapterError ?? each.cause;
  }
  return undefined;
}

/** For each error that has left once(), whether it came from our own claim or complete */
const isOurs = new WeakMap<object, boolean>();

/** Notes whose error this is, for problem(). */
export function attribute(error: unknown, ours: boolean): void {
  if (Object(error) === error) isOurs.set(error as object, ours);
}

/**
 * Returns the problem document for a refusal, or undefined for any other error.  An error
 * of the application's own SQL is no refusal, whatever its code.  Of the errors that did
 * not come through once(), only those with idemkey's own codes are.
 */
export function problem(error: unknown): Problem | undefined {
  const code = sqlstate(error) ?? "";
  const refusal = REFUSALS[code];
  if (!refusal || !(isOurs.get(error as object) ?? code.startsWith("IK")))
    return undefined;
  return { ...problemOf(...refusal), code };
}
