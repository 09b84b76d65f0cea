// Helpers for an application's own tests.

import { type Database, type PgClient, rows, transaction } from "./database.js";
import { asPgPool, lendingPool, testLoans } from "./pool.js";
import { SharedTransaction } from "./shared.js";

const SIMULATE_COMMIT = "SELECT idemkey.simulate_commit()::text";

/** Forgets every key and effect.  Call it between tests that commit. */
export async function resetLedger(db: Database): Promise<void> {
  await rows(db, "TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox");
}

/** Throws IK007 if a claim is open, and puts guards back in force. */
export async function simulateCommit(db: Database): Promise<void> {
  await rows(db, SIMULATE_COMMIT);
}

/**
 * Runs a test with all use of `db`'s pool in one transaction, and rolls that back.
 * Inside it, requests and effects behave as if their own transactions committed.
 */
export async function rolledBack(
  db: Database,
  test: () => unknown,
): Promise<void> {
  const pool = lendingPool(db);
  if (testLoans.has(pool)) throw new Error("another test is using this pool");

  const finished = new Error("the test has finished");
  await transaction(asPgPool(pool), async (tx) => {
    const shared = new SharedTransaction(tx as PgClient, SIMULATE_COMMIT);
    testLoans.set(pool, { pool, transaction: shared });
    try {
      await test();
      await simulateCommit(pool);
    } finally {
      testLoans.delete(pool);
      shared.abort();
    }
    throw finished;
  }).catch((error: unknown) => {
    if (error !== finished) throw error;
  });
}
