// The purge that runs beside a worker, so that the ledger stays bounded.

import { setTimeout } from "node:timers/promises";
import type { Log } from "./attempt.js";
import { type Database, libraryOf } from "./libraries.js";
import { sql } from "./sql.js";
import { row, testRunners } from "./transaction.js";

/** A pass reads only what is due, so frequent passes keep each one short. */
const INTERVAL_MS = 60_000;

/** Purges if the role may.  A failure is only logged, since effects matter more. */
export async function purgeUntil(
  signal: AbortSignal,
  db: Database,
  log: Log,
): Promise<void> {
  while (!signal.aborted && !testRunners.has(db)) {
    try {
      const { may } = await row<{ may: boolean }>(
        db,
        sql`SELECT has_function_privilege('idemkey.purge()', 'EXECUTE') AS may`,
      );
      // Outside a transaction, purge commits as it goes.
      if (may) await libraryOf(db).query(db, sql`CALL idemkey.purge()`);
    } catch (error) {
      log("could not purge the ledger", error);
    }
    await setTimeout(INTERVAL_MS, null, { signal }).catch(() => null);
  }
}
