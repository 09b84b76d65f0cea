// One interface to the database libraries, through their public APIs.

import type { Loan } from "./loan.js";
import * as pg from "./node-postgres.js";
import { numbered, type Statement, tagged } from "./sql.js";

/** A pool or client of one of the libraries below, or a transaction of one */
export type Database = object;

type Callback<Tx> = (tx: Tx) => never;

/** The type of a transaction of the database `Db` */
export type TransactionOf<Db> = Db extends {
  totalCount: number;
  connect(callback: (error: never, client: infer Client) => never): unknown;
}
  ? NonNullable<Client>
  : Db extends { $connect: unknown }
    ? Omit<Db, "$connect" | "$disconnect" | "$on" | "$extends">
    : Db extends { begin(mode: string, work: Callback<infer Tx>): unknown }
      ? Tx
      : Db extends {
            transaction(): { execute(work: Callback<infer Tx>): unknown };
          }
        ? Tx
        : Db extends { createEntityManager(): infer Manager }
          ? Manager
          : Db extends { transaction(work: Callback<infer Tx>): unknown }
            ? Tx
            : Db;

type Work<Db> = (tx: Db) => Promise<void>;
type Rows = object[] | { rows: object[] };

/** `Db` has the members of both the library's client and its transaction. */
export interface Library<Db = Database> {
  /** Methods that identify the library's client, and its transaction */
  methods: string[];
  isTransaction(db: Db): boolean;
  /** Runs a statement that returns one column of text, named "row", or no column. */
  query(db: Db, statement: Statement): PromiseLike<Rows>;
  /** Runs a transaction.  If `untimed`, the library must not end it after a while. */
  begin(db: Db, work: Work<Db>, untimed: boolean): PromiseLike<unknown>;
  /** Runs and commits one statement of any columns, if that is safe without begin(). */
  autocommit?(db: Db, statement: Statement): Promise<object[]>;
  /** Runs a savepoint, if that takes more than SQL. */
  nest?(tx: Db, work: Work<Db>): PromiseLike<unknown>;
  /** Returns the transaction as the application sees it, if viewOf() will not do. */
  lend?(tx: Db, loan: Loan, xid: string | null): object;
  /** Returns the pool of node-postgres that the client uses, if its errors are left to us. */
  pool?(db: Db): pg.Pool | undefined;
  /** Closes the transaction's connection. */
  disconnect?(tx: Db): Promise<void>;
  /** Would all of this client's transactions run on one connection, mixed together? */
  mixesTransactions?(db: Db): boolean;
  /** Does begin() notice a commit that no standby has confirmed? */
  seesWarnings?: boolean;
}

const has = (db: object, method: string) =>
  typeof Reflect.get(db, method) === "function";

interface Transacts<Db> {
  transaction(work: Work<Db>): Promise<unknown>;
}
const transact = <Db extends Transacts<Db>>(db: Db, work: Work<Db>) =>
  db.transaction(work);

interface Prisma7 {
  $queryRawUnsafe(text: string, ...values: string[]): Promise<Rows>;
  $transaction(work: Work<Prisma7>, options: object): Promise<unknown>;
}
const prisma7: Library<Prisma7> = {
  methods: ["$queryRawUnsafe"],
  isTransaction: (db) => !has(db, "$connect"),
  query: (db, statement) =>
    db.$queryRawUnsafe(numbered(statement), ...statement.values),
  begin: (db, work, untimed) =>
    db.$transaction(work, untimed ? { timeout: 2 ** 31 - 1 } : {}),
};

interface Prisma8 extends Transacts<Prisma8> {
  query(plan: unknown): PromiseLike<Rows>;
  raw: {
    sql(...args: unknown[]): { returnsRow(row: object): { build(): unknown } };
  };
}
const prisma8: Library<Prisma8> = {
  methods: ["toSql", "query", "transaction"],
  isTransaction: (db) => !has(db, "close"),
  query: (db, statement) =>
    db.query(
      db.raw
        .sql(...tagged(statement))
        .returnsRow({ row: "pg/text@1" })
        .build(),
    ),
  begin: transact,
  nest: transact,
};

interface Kysely {
  isTransaction: boolean;
  executeQuery(compiled: object): Promise<Rows>;
  transaction(): { execute(work: Work<Kysely>): Promise<unknown> };
}
const kysely: Library<Kysely> = {
  methods: ["selectFrom", "executeQuery"],
  isTransaction: (db) => db.isTransaction,
  query(db, statement) {
    const sql = numbered(statement);
    return db.executeQuery({
      sql,
      parameters: statement.values,
      query: { kind: "RawNode", sqlFragments: [sql], parameters: [] },
      queryId: { queryId: "idemkey" },
    });
  },
  begin: (db, work) => db.transaction().execute(work),
};

interface Knex extends Transacts<Knex> {
  isTransaction?: boolean;
  raw(text: string, values: string[]): Promise<Rows>;
}
const knex: Library<Knex> = {
  methods: ["raw", "queryBuilder"],
  isTransaction: (db) => db.isTransaction === true,
  query: (db, { texts, values }) => db.raw(texts.join("?"), values),
  begin: transact,
};

interface TypeOrm extends Transacts<TypeOrm> {
  queryRunner?: { isTransactionActive: boolean };
  query(text: string, values: string[]): Promise<Rows | undefined>;
}
const typeOrm: Library<TypeOrm> = {
  methods: ["getRepository", "createQueryBuilder", "query"],
  isTransaction: (db) => db.queryRunner?.isTransactionActive === true,
  query: async (db, statement) =>
    (await db.query(numbered(statement), statement.values)) ?? [],
  begin: transact,
  nest: transact,
};

/** The pools of node-postgres whose clients we listen to */
const watched = new WeakSet<object>();
const ignore = () => {};

/** Drizzle leaves a client without a listener, so a lost connection would be a crash. */
function listenForErrors(pool: pg.Pool) {
  if (watched.has(pool)) return;
  watched.add(pool);
  pool.on("acquire", (client: pg.Client) =>
    client.off("error", ignore).on("error", ignore),
  );
}

interface Drizzle extends Transacts<Drizzle> {
  $client?: object;
  execute(query: unknown): Promise<Rows> & {
    getSQL(): { queryChunks: unknown[] };
  };
}

/**
 * Returns the statement as Drizzle's SQL, in which a string is a bound value.  We get that
 * class from queries that are never run, since CommonJS cannot always import Drizzle 1.0.
 */
function drizzleSql(db: Drizzle, { texts, values }: Statement): object {
  const query = db.execute(texts[0]).getSQL();
  values.forEach((value, index) => {
    const { queryChunks } = db.execute(texts[index + 1]).getSQL();
    query.queryChunks.push(value, ...queryChunks);
  });
  return query;
}

const drizzle: Library<Drizzle> = {
  methods: ["selectDistinctOn", "execute"],
  isTransaction: (db) => has(db, "rollback"),
  // Drizzle's own error has the values in its message, from where they would reach logs.
  query: (db, statement) =>
    db.execute(drizzleSql(db, statement)).catch((error: Error) => {
      throw (error.cause as Error | undefined) ?? error;
    }),
  begin(db, work) {
    const pool = drizzle.pool?.(db);
    if (pool) listenForErrors(pool);
    return db.transaction(work);
  },
  nest: transact,
  pool: ({ $client }) =>
    $client && "totalCount" in $client
      ? ($client as object as pg.Pool)
      : undefined,
  mixesTransactions: (db) => has(db.$client ?? {}, "escapeLiteral"),
};

interface PostgresJs {
  (...args: unknown[]): Promise<Rows>;
  begin(work: Work<PostgresJs>): Promise<unknown>;
  savepoint(work: Work<PostgresJs>): Promise<unknown>;
}
const postgresJs: Library<PostgresJs> = {
  methods: ["unsafe", "typed"],
  isTransaction: (db) => has(db, "savepoint"),
  query: (db, statement) => db(...tagged(statement)),
  begin: (db, work) => db.begin(work),
  nest: (tx, work) => tx.savepoint(work),
};

interface Queries {
  query(text: string, values: string[]): Promise<Rows>;
}
const query = (db: Queries, statement: Statement) =>
  db.query(numbered(statement), statement.values);

interface PGlite extends Queries, Transacts<PGlite> {}
const pglite: Library<PGlite> = {
  methods: ["exec", "query", "sql"],
  isTransaction: (db) => has(db, "rollback"),
  query,
  begin: transact,
};

const nodePostgres: Library<pg.Pool & pg.Client> = {
  methods: ["connect", "query", "on"],
  // A client counts as a transaction, since its caller must have sent BEGIN.
  isTransaction: (db) => !("totalCount" in db),
  query,
  begin: (pool, work) => pg.begin(pool, work as Work<pg.Client>),
  autocommit: (pool, statement) =>
    pg.autocommit(pool, numbered(statement), statement.values),
  lend: pg.lend,
  pool: (pool) => pool,
  disconnect: (client) => client.end(),
  seesWarnings: true,
};

const LIBRARIES = [
  prisma7,
  prisma8,
  kysely,
  knex,
  typeOrm,
  drizzle,
  postgresJs,
  pglite,
  nodePostgres,
] as Library[];

export function libraryOf(db: Database): Library {
  const library = LIBRARIES.find(({ methods }) =>
    methods.every((method) => has(Object(db) as object, method)),
  );
  if (library) return library;
  throw new TypeError(
    "expected a node-postgres pool, or postgres.js, Knex, Kysely, Drizzle, Prisma, TypeORM or PGlite",
  );
}

export const isTransaction = (db: Database): boolean =>
  libraryOf(db).isTransaction(db);
