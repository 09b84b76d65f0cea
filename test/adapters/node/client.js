// What the tests in this folder share
import { once } from "node:events";
import pg from "pg";
import { sqlstate } from "pg-idemkey";
import { resetLedger } from "pg-idemkey/testing";

export const NOTE = "INSERT INTO notes VALUES ('tea')";
export const HEADERS = { "Idempotency-Key": "k", "X-User": "7" };

export const raises = (code) => (error) => sqlstate(error) === code;

/** Looks at the database from outside the code under test. */
export function observe(db = new pg.Pool({ allowExitOnIdle: true })) {
  const column = async (sql) =>
    (await db.query(sql)).rows.map((row) => Object.values(row)[0]);
  return {
    column,
    items: () => column("SELECT item FROM orders ORDER BY id"),
    notes: () => column("SELECT note FROM notes ORDER BY note"),
    async reset() {
      await db.query("TRUNCATE orders, notes RESTART IDENTITY");
      await resetLedger(db);
    },
  };
}

/** A promise, with its `resolve` */
export function signal() {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  return Object.assign(promise, { resolve });
}

/** Serves one request to POST /orders of an Express application. */
export async function post(app, headers = {}, more = {}) {
  const server = app.set("env", "test").listen(0, "127.0.0.1");
  await once(server, "listening");
  try {
    const response = await fetch(
      `http://127.0.0.1:${server.address().port}/orders`,
      { method: "POST", headers: { ...HEADERS, ...headers }, ...more },
    );
    return Object.assign(response, {
      content: await response.text(),
      replayed: response.headers.has("Idempotent-Replayed"),
    });
  } finally {
    server.close().closeAllConnections();
  }
}
