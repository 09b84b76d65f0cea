import { once } from "node:events";

/** Serves one request to POST /orders. */
export async function post(app, headers = {}, more = {}) {
  const server = app.set("env", "test").listen(0, "127.0.0.1");
  await once(server, "listening");
  try {
    const response = await fetch(
      `http://127.0.0.1:${server.address().port}/orders`,
      {
        method: "POST",
        headers: { "Idempotency-Key": "k", "X-User": "7", ...headers },
        ...more,
      },
    );
    return Object.assign(response, { content: await response.text() });
  } finally {
    server.close().closeAllConnections();
  }
}
