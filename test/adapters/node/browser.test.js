// The client in Chromium, on a page whose origin is not the API's
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import express from "express";
import pg from "pg";
import { idempotent } from "pg-idemkey/express";
import { chromium } from "playwright-core";
import { NOTE, observe, signal } from "./client.js";

const pool = new pg.Pool();
const { notes, reset } = observe();
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"])
    .toString()
    .trim(),
});
after(() => Promise.all([pool.end(), browser.close()]));

async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a request that times out meets itself in flight, and then replays", async () => {
  await reset();
  const statuses = [];
  const refused = signal();
  const cors = (request, response, next) => {
    response.set({
      "Access-Control-Allow-Origin": "*",
      "Access-Control-Allow-Headers": "Idempotency-Key",
      "Access-Control-Expose-Headers": "Location",
    });
    if (request.method === "OPTIONS") return response.end();
    response.once(
      "finish",
      () => response.statusCode === 409 && refused.resolve(),
    );
    next();
  };
  const handler = async (_, response, tx) => {
    await tx.query(NOTE);
    await refused;
    response.status(201).location("/orders/1").send("order");
  };
  const api = await listen(
    express()
      .use(cors, express.raw({ type: "*/*" }))
      .post("/orders", idempotent(pool, { scope: () => 7 }, handler)),
  );
  const site = await listen(
    express()
      .use(express.static("node_modules/pg-idemkey/dist/esm"))
      .get("/", (_, response) => response.send("<p>")),
  );

  const page = await browser.newPage();
  await page.exposeFunction("note", (...seen) => statuses.push(seen));
  await page.goto(site);
  const got = await page.evaluate(async (api) => {
    const { fetchOnce } = await import("/client.js");
    const { fetch, note } = globalThis;
    globalThis.fetch = async (...given) => {
      const response = await fetch(...given);
      await note(response.status, response.headers.get("Retry-After"));
      return response;
    };
    const body = new FormData();
    body.append("item", "tea");
    const response = await fetchOnce(`${api}/orders`, {
      method: "POST",
      body,
      timeoutMs: 2000,
    });
    const read = (name) => response.headers.get(name);
    return [
      await response.text(),
      read("Idempotent-Replayed"),
      read("Location"),
    ];
  }, api);

  assert.deepEqual(got, ["order", "true", "/orders/1"]);
  assert.deepEqual(
    [statuses[0], statuses.at(-1)],
    [
      [409, "1"],
      [201, null],
    ],
  );
  assert.deepEqual(await notes(), ["tea"]);
});
