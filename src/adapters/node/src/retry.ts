// Which errors of the database a worker outlasts, and how long it waits after one.

import { setTimeout } from "node:timers/promises";
import { sqlstate } from "./problem.js";

/** A lost connection, a conflict, a lack of resources, a shutdown, a standby or a timeout */
const TRANSIENT = /^(08|40|53|57|25006|25P0[34]|55P03)/;

/** How often a transaction is tried, at least, before its error counts */
export const TRIES = 10;

/** An error with no SQLSTATE is the driver's, which has lost or cannot get a connection. */
export const isTransient = (error: unknown): boolean =>
  TRANSIENT.test(sqlstate(error) ?? "08");

/** Is it a serialization failure or a deadlock? */
export const isConflict = (error: unknown): boolean =>
  sqlstate(error)?.startsWith("40") ?? false;

/** Returns how long to wait after that many failures in a row. */
export const backoffMs = (failures: number): number =>
  (Math.min(5 * 2 ** failures, 1000) * (1 + Math.random())) / 2;

/** Runs a transaction again after a conflict. */
export async function despiteConflicts<T>(run: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await run();
    } catch (error) {
      if (tries === TRIES || !isConflict(error)) throw error;
    }
    await setTimeout(backoffMs(tries));
  }
}
