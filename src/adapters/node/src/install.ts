// Installing the portable edition, whose script this package carries.

import { type Database, libraryOf } from "./libraries.js";
import { SCRIPT } from "./script.js";
import { transaction } from "./transaction.js";

/**
 * Installs or upgrades the portable edition, unless the extension is there.  Several
 * processes may call it at once.
 */
export async function install(db: Database): Promise<void> {
  const library = libraryOf(db);
  const run = async (tx: Database) =>
    await library.query(tx, { texts: [SCRIPT], values: [] });
  // The script is one statement.  It needs a transaction only to reach the primary.
  await (library.isTransaction(db)
    ? run(db)
    : transaction(db, (tx) => run(tx.original), { untimed: true }));
}
