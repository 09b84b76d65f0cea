// One transaction that several borrowers use as if each had a connection to itself.
// A borrower's own BEGIN, COMMIT and ROLLBACK become a savepoint.

import { type PgClient, sqlstate } from "./database.js";

const BEGIN =
  /^\s*(?:BEGIN|START)(?:\s+(?:WORK|TRANSACTION))?\b([\w\s,]*)[;\s]*$/i;
const COMMIT = /^\s*(?:COMMIT|END)(?:\s+(?:WORK|TRANSACTION))?[;\s]*$/i;
const ROLLBACK = /^\s*(?:ROLLBACK|ABORT)(?:\s+(?:WORK|TRANSACTION))?[;\s]*$/i;

let savepoints = 0;

interface Savepoint {
  name: string;
  /** Who began it; undefined once they have committed */
  borrower?: object;
  /** Has anybody else run a statement under it? */
  mixed: boolean;
}

export class SharedTransaction {
  #stack: Savepoint[] = [];
  #last: Promise<unknown> = Promise.resolve();
  #waiting = 0;
  #failure?: Error;
  #whenIdle?: () => void;

  /** Set once the owner has taken the transaction back */
  closed = false;

  /** `onCommit` is a statement to run when a borrower commits. */
  constructor(
    private readonly client: PgClient,
    private readonly onCommit?: string,
  ) {}

  /** Runs one of a borrower's statements, after those that were sent before it. */
  query(borrower: object, args: unknown[]): Promise<unknown> {
    const result = this.#last.then(() => this.#run(borrower, args));
    this.#waiting++;
    this.#last = result
      .catch(() => null)
      .then(() => {
        this.#waiting--;
        this.#closeIfIdle();
      });
    return result;
  }

  /** Rolls back any transaction that the borrower has left open. */
  release(borrower: object): void {
    if (!this.closed) this.query(borrower, ["ROLLBACK"]).catch(() => null);
  }

  /** Takes the transaction back, once no borrower is in the middle of its work. */
  async close(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#whenIdle = resolve;
      this.#closeIfIdle();
    });
    if (this.#failure) throw this.#failure;
  }

  /** Takes the transaction back at once, in order to roll it back. */
  abort(): void {
    this.#fail("the request's transaction has been rolled back");
    this.closed = true;
  }

  #fail(message: string) {
    this.#failure ??= Object.assign(new Error(message), { code: "25P02" });
  }

  #closeIfIdle() {
    const busy = this.#waiting > 0 || this.#stack.some((each) => each.borrower);
    if (this.#whenIdle && (!busy || this.#failure)) {
      this.closed = true;
      this.#whenIdle();
    }
  }

  async #run(borrower: object, args: unknown[]): Promise<unknown> {
    if (this.#failure) throw this.#failure;
    const [config] = args as [string | { text?: string }];
    const sql = typeof config === "string" ? config : (config.text ?? "");
    const own = this.#stack.find((each) => each.borrower === borrower);
    const nothing = { command: sql, rows: [], fields: [], rowCount: null };

    if (COMMIT.test(sql) || ROLLBACK.test(sql)) {
      if (own)
        await (COMMIT.test(sql) ? this.#commit(own) : this.#rollBack(own));
      return nothing;
    }
    for (const each of this.#stack) each.mixed ||= each !== own;

    const begin = BEGIN.exec(sql);
    if (begin) {
      if (!own) await this.#begin(borrower, begin[1]?.trim());
      return nothing;
    }
    try {
      return await this.client.query(...args);
    } catch (error) {
      // A COMMIT among other statements has failed, and so ended the transaction.
      if (sqlstate(error) === "IK007")
        this.#fail("a COMMIT ended the transaction");
      throw error;
    }
  }

  /** The server refuses an isolation level that differs from the transaction's. */
  async #begin(borrower: object, modes?: string) {
    const name = `idemkey_${++savepoints}`;
    await this.client.query(`SAVEPOINT ${name}`);
    this.#stack.push({ name, borrower, mixed: false });
    if (modes) await this.client.query(`SET TRANSACTION ${modes}`);
  }

  async #commit(own: Savepoint) {
    try {
      if (this.onCommit && this.#stack.length === 1)
        await this.client.query(this.onCommit);
      if (own === this.#stack.at(-1)) await this.#release(own);
    } catch (error) {
      await this.#rollBack(own);
      throw error;
    }
    own.borrower = undefined;
  }

  /** Work that others did under the savepoint must not vanish without their knowing. */
  async #rollBack(own: Savepoint) {
    if (own.mixed)
      this.#fail(
        "a rollback undid another statement of the request: run its transactions one at a time",
      );
    await this.client.query(`ROLLBACK TO ${own.name}`);
    await this.#release(own);
  }

  /** Releases the savepoint, and those just below it whose borrowers have committed. */
  async #release(own: Savepoint) {
    const below = this.#stack.slice(0, this.#stack.indexOf(own));
    const kept = below.findLastIndex((each) => each.borrower) + 1;
    await this.client.query(`RELEASE ${(below[kept] ?? own).name}`);
    this.#stack.length = kept;
  }
}
