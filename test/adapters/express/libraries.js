// The same few queries, as each library's users would write them.
import pg from "pg";

const newPool = () => new pg.Pool({ max: 5 }).on("error", () => {});

export const libraries = {
  async pg() {
    const pool = newPool();
    return {
      db: pool,
      pool,
      close: () => pool.end(),
      raw: async (db, sql) => (await db.query(sql)).rows,
      async place(db, owner, item) {
        const sql =
          "INSERT INTO orders (owner, item) VALUES ($1, $2) RETURNING id";
        return (await db.query(sql, [owner, item])).rows[0].id;
      },
      async transaction(work) {
        const client = await pool.connect();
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

  async knex() {
    const { default: connect } = await import("knex");
    const knex = connect({ client: "pg", connection: {}, pool: { max: 5 } });
    return {
      db: knex,
      pool: knex,
      close: () => knex.destroy(),
      raw: async (db, sql) => (await db.raw(sql)).rows,
      place: async (db, owner, item) =>
        (await db("orders").insert({ owner, item }, "id"))[0].id,
      transaction: (work) => knex.transaction(work),
    };
  },

  async drizzle() {
    const { drizzle } = await import("drizzle-orm/node-postgres");
    const { pgTable, serial, text } = await import("drizzle-orm/pg-core");
    const orders = pgTable("orders", {
      id: serial(),
      owner: text(),
      item: text(),
    });
    const db = drizzle(newPool());
    return {
      db,
      pool: db,
      close: () => db.$client.end(),
      raw: async (db, sql) => (await db.execute(sql)).rows,
      place: async (db, owner, item) =>
        (await db.insert(orders).values({ owner, item }).returning())[0].id,
      transaction: (work) => db.transaction(work),
    };
  },

  async prisma() {
    const { PrismaPg } = await import("@prisma/adapter-pg");
    const { PrismaClient } = await import("@prisma/client");
    const pool = newPool();
    const prisma = new PrismaClient({ adapter: new PrismaPg(pool) });
    return {
      db: prisma,
      pool,
      close: () => prisma.$disconnect().then(() => pool.end()),
      raw: (db, sql) => db.$queryRawUnsafe(sql),
      place: async (db, owner, item) =>
        (await db.orders.create({ data: { owner, item } })).id,
      transaction: (work) => prisma.$transaction(work),
    };
  },
};
