// The same few queries, as each library's users would write them.
import { readFileSync } from "node:fs";
import pg from "pg";
import { install } from "pg-idemkey";

const INSERT = "INSERT INTO orders (owner, item) VALUES ($1, $2) RETURNING id";

const newPool = (max = 5) => new pg.Pool({ max }).on("error", () => {});

/** Returns a function that runs a savepoint, for a library that has none. */
const savepointBy = (raw) => async (tx, work) => {
  await raw(tx, "SAVEPOINT own");
  try {
    return await work(tx);
  } catch (error) {
    await raw(tx, "ROLLBACK TO own");
    throw error;
  }
};

const byQuery = {
  raw: async (db, sql) => (await db.query(sql)).rows,
  bound: async (db, sql, values) => (await db.query(sql, values)).rows,
  place: async (db, owner, item) =>
    (await db.query(INSERT, [owner, item])).rows[0].id,
};

function withPostgresJs({ default: postgres }, max = 5) {
  const db = postgres({ max, onnotice() {} });
  return {
    db,
    close: () => db.end({ timeout: 0 }),
    raw: async (db, sql) => [...(await db.unsafe(sql))],
    bound: (db, sql, values) => db.unsafe(sql, values, { prepare: true }),
    build: (db, owner, item) =>
      db`INSERT INTO orders ${db({ owner, item })} RETURNING id`,
    transaction: (work) => db.begin(work),
    savepoint: (tx, work) => tx.savepoint(work),
  };
}

async function withDrizzle(db, close, version = "drizzle-orm") {
  const { pgTable, serial, text } = await import(`${version}/pg-core`);
  const orders = pgTable("orders", {
    id: serial(),
    owner: text(),
    item: text(),
  });
  return {
    db: db({ schema: { orders } }),
    close,
    raw: async (db, sql) => db.execute(sql).then((got) => got.rows ?? [...got]),
    build: (db, owner, item) =>
      db.insert(orders).values({ owner, item }).returning(),
  };
}

/** `build` makes an INSERT that runs only when it is awaited, or passed to `execute`. */
const connectors = {
  async pg(max) {
    const db = newPool(max);
    return {
      db,
      close: () => db.end(),
      ...byQuery,
      savepoint: savepointBy(byQuery.raw),
      async transaction(work) {
        const client = await db.connect();
        try {
          await client.query("BEGIN");
          const result = await work(client);
          await client.query("COMMIT");
          return result;
        } catch (error) {
          await client.query("ROLLBACK");
          throw error;
        } finally {
          client.release();
        }
      },
    };
  },

  postgres: async (max) => withPostgresJs(await import("postgres"), max),
  postgres3: async (max) => withPostgresJs(await import("postgres3"), max),

  async knex(max = 5) {
    const { default: connect } = await import("knex");
    const db = connect({ client: "pg", connection: {}, pool: { min: 0, max } });
    return {
      db,
      close: () => db.destroy(),
      raw: async (db, sql) => (await db.raw(sql)).rows,
      build: (db, owner, item) => db("orders").insert({ owner, item }, "id"),
    };
  },

  async kysely(max) {
    const { CompiledQuery, Kysely, PostgresDialect, sql } =
      await import("kysely");
    const { default: cursor } = await import("pg-cursor");
    // Kysely itself does not listen for the errors of a client that it is using.
    const pool = newPool(max).on("connect", (client) =>
      client.on("error", () => {}),
    );
    const db = new Kysely({ dialect: new PostgresDialect({ pool, cursor }) });
    const raw = async (db, text) => (await sql.raw(text).execute(db)).rows;
    return {
      db,
      close: () => db.destroy(),
      raw,
      bound: async (db, text, values) =>
        (await db.executeQuery(CompiledQuery.raw(text, values))).rows,
      build: (db, owner, item) =>
        db.insertInto("orders").values({ owner, item }).returning("id"),
      execute: (query) => query.execute(),
      transaction: (work) => db.transaction().execute(work),
      savepoint: savepointBy(raw),
    };
  },

  async drizzle(max) {
    const { drizzle } = await import("drizzle-orm/node-postgres");
    const pool = newPool(max);
    return withDrizzle(
      (config) => drizzle(pool, config),
      () => pool.end(),
    );
  },

  async drizzle1(max) {
    const { drizzle } = await import("drizzle1/node-postgres");
    const client = newPool(max);
    return withDrizzle(
      () => drizzle({ client }),
      () => client.end(),
      "drizzle1",
    );
  },

  async drizzlePostgres(max) {
    const { drizzle } = await import("drizzle-orm/postgres-js");
    const { db: sql, close } = await connectors.postgres3(max);
    return withDrizzle((config) => drizzle(sql, config), close);
  },

  async prisma(max) {
    const { PrismaPg } = await import("@prisma/adapter-pg");
    const { PrismaClient } = await import("@prisma/client");
    const pool = newPool(max);
    const db = new PrismaClient({ adapter: new PrismaPg(pool) });
    return {
      db,
      close: () => db.$disconnect().then(() => pool.end()),
      raw: (db, sql) => db.$queryRawUnsafe(sql),
      bound: (db, sql, values) => db.$queryRawUnsafe(sql, ...values),
      build: (db, owner, item) =>
        db.orders.createManyAndReturn({ data: [{ owner, item }] }),
      transaction: (work) => db.$transaction(work),
      savepoint: (tx, work) => tx.$transaction(work),
    };
  },

  async prisma8(max) {
    const { default: postgres } = await import("@prisma/orm-postgres/runtime");
    const builder = await import("@prisma/orm-postgres/contract-builder");
    const contract = builder.defineContract(
      {
        requiredCapabilities: [
          ...builder.postgres15,
          ...builder.postgresDriver,
        ],
      },
      ({ field, model, type }) => {
        const id = field.column(type.Int()).default(builder.autoincrement());
        const text = () => field.column(type.String());
        const fields = { id: id.id(), owner: text(), item: text() };
        const Order = model("Order", { fields }).sql({ table: "orders" });
        return { models: { Order } };
      },
    );
    const pool = newPool(max);
    const db = postgres({ contract, pg: pool });
    return {
      db,
      close: () => db.close().then(() => pool.end()),
      raw: (db, sql) =>
        db.execute(
          db.raw
            .sql(Object.assign([sql], { raw: [sql] }))
            .affectedCount()
            .build(),
        ),
      place: async (db, owner, item) =>
        (await db.orm.public.Order.create({ owner, item })).id,
    };
  },

  async typeorm(max = 5) {
    const { DataSource, EntitySchema } = await import("typeorm");
    const Order = new EntitySchema({
      name: "orders",
      columns: {
        id: { type: "int", primary: true, generated: true },
        owner: { type: "text" },
        item: { type: "text" },
      },
    });
    const db = new DataSource({
      type: "postgres",
      entities: [Order],
      poolSize: max,
    });
    await db.initialize();
    return {
      db,
      close: () => db.destroy(),
      raw: (db, sql) => db.query(sql),
      bound: (db, sql, values) => db.query(sql, values),
      place: async (db, owner, item) =>
        (await db.getRepository(Order).save({ owner, item })).id,
    };
  },

  // PGlite is a server of its own, and can load only the portable edition.
  async pglite() {
    const { PGlite } = await import("@electric-sql/pglite");
    const db = new PGlite();
    await install(db);
    await db.exec(readFileSync("../schema.sql", "utf8"));
    return {
      db,
      close: () => db.close(),
      ...byQuery,
      savepoint: savepointBy(byQuery.raw),
      observer: db,
    };
  },
};

export const LIBRARIES = Object.keys(connectors);

/** Connects with a library, through a pool of `max` connections. */
export async function connect(name, max) {
  const library = {
    execute: (query) => query,
    place: async (...order) =>
      (await library.execute(library.build(...order)))[0].id,
    transaction: (work) => library.db.transaction(work),
    savepoint: (tx, work) => tx.transaction(work),
    ...(await connectors[name](max)),
  };
  return library;
}
