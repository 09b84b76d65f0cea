// The purge that a worker runs between effects, so that the ledger stays bounded.

import { type Database, libraryOf } from "./libraries.js";
import { sql } from "./sql.js";
import { row, testRunners } from "./transaction.js";

/** A pass reads only what is due, so frequent passes keep each one short. */
const INTERVAL_MS = 60_000;

/**
 * Returns a function that purges if a pass is due and the role may.  A failure is only
 * logged, since effects matter more.
 */
export function purger(
  db: Database,
  log: (message: string, error: unknown) => void,
): () => Promise<void> {
  let due = 0;
  return async () => {
    if (performance.now() < due || testRunners.has(db)) return;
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
    due = performance.now() + INTERVAL_MS;
  };
}
