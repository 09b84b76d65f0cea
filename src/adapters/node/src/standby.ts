// Commits that a synchronous standby has not confirmed.
//
// If a commit's wait for the standby is cancelled, the server reports success and adds a
// warning.  A failover can still lose that commit.

import { sql } from "./sql.js";

export class Unconfirmed extends Error {
  constructor(options?: ErrorOptions) {
    super(
      "the transaction committed, but no synchronous standby confirmed it: retry with the same key",
      options,
    );
  }
}

/** Will this transaction's commit wait for a standby? */
export const WAITS_FOR_STANDBY = sql`
  current_setting('synchronous_standby_names') <> ''
    AND current_setting('synchronous_commit') NOT IN ('off', 'local')`;

/**
 * For a library that hides the warning.  A commit after this statement ends only when the
 * standby has all earlier commits.  The statement gives no row if no standby is connected.
 */
export const AWAIT_STANDBY = sql`
  SELECT idemkey.await_standby()::text WHERE EXISTS (SELECT FROM pg_stat_replication)`;

/** How long that second commit may take.  A slower one might be cancelled in its turn. */
export const CONFIRM_MS = 2000;
