// One interface to node-postgres, Knex, Drizzle and Prisma.  Values cross as text, so
// that no library's own conversions matter.

import { canPipeline, sendTogether, type Statement } from "./pipeline.js";

/** A node-postgres pool, a Knex, Drizzle or Prisma client, or a transaction of one */
export type Database = object;

export type Value = string | number | null;
type Work<T> = (transaction: Database) => Promise<T>;

export interface PgClient {
  query(...args: unknown[]): Promise<unknown>;
}
export interface PgPool {
  connect(): Promise<
    PgClient & NodeJS.EventEmitter & { release(broken?: unknown): void }
  >;
}
export interface Knex {
  client: {
    acquireConnection(): Promise<PgClient>;
    releaseConnection(connection: PgClient): Promise<unknown>;
  };
  isTransaction?: boolean;
  raw(sql: string, values: Value[]): Promise<unknown>;
  transaction<T>(work: Work<T>): Promise<T>;
}
interface Drizzle {
  execute(sql: unknown): Promise<unknown>;
  transaction<T>(work: Work<T>): Promise<T>;
}
interface Prisma {
  $queryRawUnsafe(sql: string, ...values: Value[]): Promise<unknown>;
  $transaction<T>(work: Work<T>): Promise<T>;
}

const has = (db: Database, method: string) =>
  typeof (db as Record<string, unknown>)[method] === "function";

const isPrisma = (db: Database): db is Prisma => has(db, "$queryRawUnsafe");
const isDrizzle = (db: Database): db is Drizzle => has(db, "execute");
export const isKnex = (db: Database): db is Knex => has(db, "raw");
export const isPgPool = (db: Database): db is PgPool => "totalCount" in db;

/** A node-postgres client counts as one, since its caller must have sent BEGIN. */
export function isTransaction(db: Database): boolean {
  if (isPrisma(db)) return !has(db, "$connect");
  if (isKnex(db)) return db.isTransaction === true;
  return isDrizzle(db) ? has(db, "rollback") : !isPgPool(db);
}

async function send(db: Database, sql: string, values: Value[]) {
  if (isPrisma(db)) return db.$queryRawUnsafe(sql, ...values);

  const texts = sql.split(/\$\d+/);
  const inOrder = [...sql.matchAll(/\$(\d+)/g)].map(
    ([, number]) => values[Number(number) - 1] ?? null,
  );
  if (isKnex(db)) return db.raw(texts.join("?"), inOrder);
  if (isDrizzle(db)) {
    const { sql: tag } = await import("drizzle-orm");
    return db.execute(tag(Object.assign(texts, { raw: texts }), ...inOrder));
  }
  return (db as PgClient).query(sql, values);
}

export async function rows<Row>(
  db: Database,
  sql: string,
  ...values: Value[]
): Promise<Row[]> {
  const result = (await send(db, sql, values)) as Row[] | { rows: Row[] };
  return Array.isArray(result) ? result : result.rows;
}

/** Runs a statement that always returns one row. */
export async function row<Row>(
  db: Database,
  sql: string,
  ...values: Value[]
): Promise<Row> {
  return (await rows<Row>(db, sql, ...values))[0] as Row;
}

/** Runs `work` on a client of the pool, and rolls back if it fails. */
async function withClient<T>(
  pool: PgPool,
  work: (client: PgClient) => Promise<T>,
): Promise<T> {
  const client = await pool.connect();
  let broken: unknown;
  const noteBroken = (error: unknown) => (broken = error);

  // A client that loses its connection emits an error, which must have a listener.
  client.on("error", noteBroken);
  try {
    return await work(client);
  } catch (error) {
    await client.query("ROLLBACK").catch(noteBroken);
    throw error;
  } finally {
    client.off("error", noteBroken);
    client.release(broken);
  }
}

async function clientTransaction<T>(client: PgClient, work: Work<T>) {
  await client.query("BEGIN");
  const result = await work(client);
  await client.query("COMMIT");
  return result;
}

async function savepoint<T>(db: Database, work: Work<T>): Promise<T> {
  await rows(db, "SAVEPOINT idemkey");
  try {
    const result = await work(db);
    await rows(db, "RELEASE idemkey");
    return result;
  } catch (error) {
    await rows(db, "ROLLBACK TO idemkey");
    await rows(db, "RELEASE idemkey");
    throw error;
  }
}

/**
 * Runs `work` in a new transaction, or under a savepoint if `db` is a transaction.
 * Libraries that send reads to a replica send a transaction to the primary.
 */
export function transaction<T>(db: Database, work: Work<T>): Promise<T> {
  if (isTransaction(db)) return savepoint(db, work);
  if (isPrisma(db)) return db.$transaction(work);
  if (isKnex(db) || isDrizzle(db)) return db.transaction(work);
  return withClient(db as PgPool, (client) => clientTransaction(client, work));
}

/**
 * Runs a transaction that opens with `first`, whose row is all text.  `work` gets that
 * row, and may add statements with which the transaction is to close.  On a pool of
 * node-postgres, these go in the same round trips as BEGIN and COMMIT.
 */
export function bracketed<T>(
  db: Database,
  first: Statement,
  work: (tx: Database, row: (string | null)[], last: Statement[]) => Promise<T>,
): Promise<T> {
  const last: Statement[] = [];
  const oneByOne = async (tx: Database) => {
    const opened = await row<Record<string, string | null>>(
      tx,
      first.text,
      ...(first.values ?? []),
    );
    const result = await work(tx, Object.values(opened), last);
    for (const { text, values = [] } of last) await rows(tx, text, ...values);
    return result;
  };
  if (isPrisma(db) || !isPgPool(db)) return transaction(db, oneByOne);

  return withClient(db, async (client) => {
    if (!canPipeline(client)) return clientTransaction(client, oneByOne);
    const [opened = []] = await sendTogether(client, [
      { text: "BEGIN" },
      first,
    ]);
    const result = await work(client, opened, last);
    await sendTogether(client, [...last, { text: "COMMIT" }]);
    return result;
  });
}

interface WrappedError {
  code?: unknown;
  originalCode?: unknown;
  cause?: WrappedError;
  meta?: { code?: unknown; driverAdapterError?: WrappedError };
}

/** Returns the server's code for an error, however the library has wrapped it. */
export function sqlstate(error: unknown): string | undefined {
  const { code, cause, meta } = (error ?? {}) as WrappedError;
  return [
    meta?.driverAdapterError?.cause?.originalCode,
    meta?.code,
    cause?.originalCode,
    cause?.code,
    code,
  ].find(
    (each): each is string =>
      typeof each === "string" && /^(\d\w|IK|P0|XX)\w{3}$/.test(each),
  );
}

/** An Error has no members that JSON would keep, so it becomes its message. */
export const toJson = (value: unknown) =>
  JSON.stringify(value instanceof Error ? value.message : (value ?? null));
export const fromJson = (text: string | null): unknown =>
  JSON.parse(text ?? "null");
