// Helpers for an application's own tests.

import { type Database, libraryOf, type TransactionOf } from "./libraries.js";
import { sql } from "./sql.js";
import { nested, row, testRunners, transaction } from "./transaction.js";

const SIMULATE_COMMIT = sql`SELECT idemkey.simulate_commit()::text`;

/** Forgets every key and effect.  Call it between tests that commit. */
export async function resetLedger(db: Database): Promise<void> {
  await libraryOf(db).query(
    db,
    sql`TRUNCATE idemkey.ledger, idemkey.progress, idemkey.outbox`,
  );
}

/** Throws IK007 if a claim is open, and puts guards back in force. */
export async function simulateCommit(tx: Database): Promise<void> {
  await row(tx, SIMULATE_COMMIT);
}

/**
 * Runs a test in a transaction, and rolls that back.  Meanwhile the requests and effects of
 * `db` take turns in it, each as if its own transaction committed.  The test's own queries
 * must go through `tx`.
 */
export async function rolledBack<Db extends Database>(
  db: Db,
  test: (tx: TransactionOf<Db>) => unknown,
): Promise<void> {
  const finished = new Error("the test has finished");
  if (testRunners.has(db)) throw new Error("another test is using this pool");

  const inTransaction = transaction(
    db,
    async (outer) => {
      if (testRunners.has(db))
        throw new Error("another test is using this pool");
      let last: Promise<unknown> = Promise.resolve();
      testRunners.set(db, (work, options) => {
        const turn = last.then(() =>
          nested(
            outer.original,
            async (tx) => {
              const result = await work(tx);
              await tx.row(SIMULATE_COMMIT);
              return result;
            },
            options,
          ),
        );
        last = turn.catch(() => {});
        return turn;
      });

      try {
        await outer.row(sql`SELECT pg_current_xact_id()`);
        await outer.lend(test);
        await simulateCommit(db);
      } finally {
        testRunners.delete(db);
        await last;
      }
      throw finished;
    },
    { untimed: true },
  );
  await inTransaction.catch((error: unknown) => {
    if (error !== finished) throw error;
  });
}
