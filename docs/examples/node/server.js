// POST /orders places an order, once for each Idempotency-Key.
import express from "express";
import pg from "pg";

// By SQLSTATE, or else by its class
const STATUSES = {
  IK001: 422,
  IK002: 409,
  IK003: 410,
  IK004: 400,
  IK005: 400,
  IK006: 409,
  IK008: 410,
  21000: 409,
  22: 400, // a bad key or value
  23: 422, // a violated constraint
  40: 503,
  42501: 403,
  54000: 413,
  "55P03": 503,
};

const REFUSALS = {
  IK001: "this key was used for another order",
  IK003: "this order was placed, too long ago to show",
  IK008: "this order was cancelled",
};

// JSON.parse would round an id above 2^53.  From a typed row it comes as a string.
const KEYED = `
  SELECT placed.id, replayed
  FROM idemkey.insert('orders', idemkey.from_header($1), $2, scope => $3),
    jsonb_populate_record(NULL::orders, result) AS placed`;

const UNKEYED = `
  INSERT INTO orders (cart_id, amount_cents) VALUES ($1, $2) RETURNING id`;

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", console.error);

const app = express();

app.post("/orders", express.json(), async (request, response) => {
  const { cart_id, amount_cents } = request.body ?? {};
  if (typeof cart_id !== "string" || !Number.isSafeInteger(amount_cents)) {
    response.status(400).json({ error: "expected cart_id and amount_cents" });
    return;
  }

  // Take this from your authentication: whoever can name a scope can replay it.
  const customer = "demo";
  const key = request.get("Idempotency-Key");
  const order = JSON.stringify({ cart_id, amount_cents });
  const { rows } = await (key === undefined
    ? pool.query(UNKEYED, [cart_id, amount_cents])
    : pool.query(KEYED, [key, order, customer]));

  if (rows[0].replayed) response.set("Idempotent-Replayed", "true");
  response.status(201).json({ id: rows[0].id });
});

app.use((error, request, response, next) => {
  if (!(error instanceof pg.DatabaseError)) return next(error);
  const { code, message } = error;
  const status = STATUSES[code] ?? STATUSES[code.slice(0, 2)] ?? 500;
  if (status >= 500) console.error(error);
  response.status(status).json({
    code,
    error: status >= 500 ? "try again" : (REFUSALS[code] ?? message),
  });
});

const server = app.listen(process.env.PORT ?? 3000, "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`http://127.0.0.1:${server.address().port}`);
});
