// Running a transaction of any library, and lending it to the application.

import { type Database, type Library, libraryOf } from "./libraries.js";
import { Loan } from "./loan.js";
import { sqlstate } from "./problem.js";
import { viewOf } from "./proxy.js";
import { sql, type Statement } from "./sql.js";
import {
  AWAIT_STANDBY,
  CONFIRM_MS,
  Unconfirmed,
  WAITS_FOR_STANDBY,
} from "./standby.js";

/** How long a rollback may wait behind a statement before we interrupt that, and how often */
const ROLLBACK_MS = 500;
const INTERRUPTS = 6;

/** The SQLSTATEs for a schema, a function and a relation that do not exist */
const UNDEFINED = ["3F000", "42883", "42P01"];
const NOT_INSTALLED =
  'this database lacks idemkey 0.3.0: call install(db) from "pg-idemkey", or put the output of' +
  ' "npx pg-idemkey sql" in a migration.  If it has an older extension, run ALTER EXTENSION idemkey UPDATE.';

/** Throws an error of one of our statements, in other words if idemkey is not there. */
function explain(cause: unknown): never {
  const isMissing = UNDEFINED.includes(sqlstate(cause) ?? "");
  throw isMissing ? new Error(NOT_INSTALLED, { cause }) : cause;
}

export interface Options {
  /** Aborting it rolls back, whatever the work is waiting for. */
  signal?: AbortSignal;
  /** Lift the library's own time limit? */
  untimed?: boolean;
}

type Work<T> = (tx: Transaction) => Promise<T>;
type Runner = <T>(work: Work<T>, options: Options) => Promise<T>;

/** For each database that is inside rolledBack(), what runs in place of a transaction */
export const testRunners = new WeakMap<Database, Runner>();

/** The application's transactions in which a savepoint of ours is open */
const nesting = new WeakSet<Database>();

/** Our side of an open transaction or savepoint */
export class Transaction {
  /** The transaction's id, and whether its commit will wait, as of our last statement */
  xid: string | null = null;
  waitsForStandby = false;
  #loan?: Loan;
  #closed = false;

  constructor(
    private readonly library: Library,
    readonly original: Database,
  ) {}

  /** Runs a SELECT of ours.  Its rows come as JSON, which all libraries pass on alike. */
  async rows<Row>(statement: Statement): Promise<Row[]> {
    if (this.#closed) throw new Error("the transaction has been rolled back");
    const query = this.library.query(
      this.original,
      sql`SELECT json_build_array(answer, pg_current_xact_id_if_assigned(),
        ${WAITS_FOR_STANDBY})::text AS row FROM (${statement}) AS answer`,
    );
    const result = await query.then(undefined, explain);
    return Array.from(Array.isArray(result) ? result : result.rows, (each) => {
      const text = Object.values(each)[0] as string;
      const answer = JSON.parse(text) as [Row, string | null, boolean];
      [, this.xid, this.waitsForStandby] = answer;
      return answer[0];
    });
  }

  /** Runs a SELECT that always returns one row. */
  async row<Row>(statement: Statement): Promise<Row> {
    return (await this.rows<Row>(statement))[0] as Row;
  }

  /**
   * Lets `work` use the transaction until it, and each statement that it began, has
   * finished.  `onLent` is told of each object through which `work` can do so.
   */
  async lend<Tx, T>(
    work: (tx: Tx) => T | Promise<T>,
    onLent: (tx: object) => void = () => {},
  ): Promise<T> {
    const loan = (this.#loan = new Loan(onLent));
    const { library, original, xid } = this;
    const tx = library.lend?.(original, loan, xid) ?? viewOf(original, loan);
    onLent(tx);
    const result = await work(tx as Tx);
    await loan.idle();
    loan.end();
    if (loan.failure) throw loan.failure;
    return result;
  }

  /** Throws if the application has ended the transaction, or caught an error of it. */
  async checkIntact(): Promise<void> {
    const { xid } = this;
    await this.row(sql`SELECT`);
    if (this.xid !== xid) throw new Error("a statement ended the transaction");
  }

  /** Refuses further statements, and waits for those that are running. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#loan?.end();
    await this.#loan?.idle();
  }
}

/** Does the promise settle, one way or the other, in time? */
function settles(promise: PromiseLike<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const done = () => {
      clearTimeout(timer);
      resolve(true);
    };
    promise.then(done, done);
  });
}

/** Settles as the promise does, unless the signal is aborted first. */
function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal) {
  return new Promise<T>((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason as Error));
    promise.then(resolve, reject);
  });
}

/** Waits for a rollback, and interrupts any statement or cursor that holds it up. */
async function awaitRollback(
  db: Database,
  { original, xid }: Transaction,
  rollback: Promise<unknown>,
): Promise<void> {
  const library = libraryOf(db);

  for (let count = 0; count < INTERRUPTS; count++) {
    if (await settles(rollback, ROLLBACK_MS)) return;
    library.disconnect?.(original).catch(() => {});
    // A backend that is running a statement does not notice that its client has gone.
    // Ending the session comes last, since Kysely and postgres.js 3 can crash on that.
    const interrupt =
      count < INTERRUPTS / 2 && !library.disconnect
        ? sql`pg_cancel_backend(pid)`
        : sql`pg_terminate_backend(pid)`;
    const interrupted = run(db, library.begin.bind(library), (other) =>
      other.rows(
        sql`SELECT ${interrupt} FROM pg_stat_activity WHERE backend_xid = ${xid}::xid8::xid`,
      ),
    );
    await settles(interrupted, ROLLBACK_MS);
  }
}

/** Runs `work` under a savepoint, for a library that leaves savepoints to SQL. */
async function savepoint(tx: Database, work: (tx: Database) => Promise<void>) {
  const send = (statement: Statement) => libraryOf(tx).query(tx, statement);
  await send(sql`SAVEPOINT idemkey`);
  try {
    await work(tx);
  } catch (error) {
    await send(sql`ROLLBACK TO idemkey`);
    throw error;
  } finally {
    await send(sql`RELEASE idemkey`);
  }
}

/**
 * Runs `work` in the block that `begin` opens.  If `work` fails we throw its own error, in
 * place of any that the library or the rollback has.  Before that, `onFailure` waits for
 * the rollback.
 */
function run<T>(
  db: Database,
  begin: Library["begin"],
  work: Work<T>,
  { signal, untimed = false }: Options = {},
  onFailure = (_: Transaction, rollback: Promise<unknown>) => rollback,
): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    let finish = () => reject(new Error("a statement ended the transaction"));
    let tx: Transaction | undefined;
    let failed = false;

    const block = async (original: Database) => {
      tx = new Transaction(libraryOf(db), original);
      try {
        const result = await unlessAborted(work(tx), signal);
        finish = () => resolve(result);
      } catch (error) {
        failed = true;
        const rethrow = () => {
          throw error;
        };
        onFailure(tx, ended).then(rethrow, rethrow).catch(reject);
        await tx.close();
        throw error;
      }
    };
    const ended = Promise.resolve().then(() => begin(db, block, untimed));
    ended
      .finally(() => void tx?.close())
      .then(
        () => failed || finish(),
        (error: Error) => failed || reject(error),
      );
  });
}

/** Runs `work` under a savepoint of the application's transaction. */
export async function nested<T>(
  tx: Database,
  work: Work<T>,
  options?: Options,
): Promise<T> {
  // The rollback of one savepoint would undo the work of another that overlaps it.
  if (nesting.has(tx))
    throw new Error("calls that share a transaction must run one at a time");
  const library = libraryOf(tx);
  nesting.add(tx);
  try {
    return await run(
      tx,
      library.nest?.bind(library) ?? savepoint,
      work,
      options,
    );
  } finally {
    nesting.delete(tx);
  }
}

/** Throws unless a synchronous standby has all that has committed so far. */
async function confirm(db: Database, begin: Library["begin"]): Promise<void> {
  const second = run(db, begin, async (tx) => {
    if ((await tx.rows(AWAIT_STANDBY)).length === 0)
      throw new Error("no standby is connected");
  });
  if (!(await settles(second, CONFIRM_MS))) throw new Unconfirmed();
  await second.catch((cause: unknown) => {
    throw new Unconfirmed({ cause });
  });
}

/**
 * Runs `work` in a new transaction, or under a savepoint if `db` is a transaction.
 * Libraries that send reads to a replica send a transaction to the primary.
 */
export async function transaction<T>(
  db: Database,
  work: Work<T>,
  options: Options = {},
): Promise<T> {
  const library = libraryOf(db);
  const inTest = testRunners.get(db);
  if (inTest) return inTest(work, options);
  if (library.isTransaction(db)) return nested(db, work, options);

  const begin = library.begin.bind(library);
  const [result, { waitsForStandby }] = await run(
    db,
    begin,
    async (tx) => [await work(tx), tx] as const,
    options,
    (tx, rollback) => awaitRollback(db, tx, rollback),
  );
  if (waitsForStandby && !library.seesWarnings) await confirm(db, begin);
  return result;
}

/** Runs one SELECT in the application's transaction, or else in one of its own. */
export function row<Row>(db: Database, statement: Statement): Promise<Row> {
  const library = libraryOf(db);
  return library.isTransaction(db)
    ? new Transaction(library, db).row(statement)
    : transaction(db, (tx) => tx.row<Row>(statement));
}

/** Runs one SELECT in a transaction of its own.  Each of its columns must be text. */
export function committedRows<Row>(
  db: Database,
  statement: Statement,
): Promise<Row[]> {
  const library = libraryOf(db);
  return library.autocommit && !testRunners.has(db)
    ? (library.autocommit(db, statement).catch(explain) as Promise<Row[]>)
    : transaction(db, (tx) => tx.rows<Row>(statement));
}
