// The client, against a server that follows a script
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { fetchOnce, OutcomeUnknown } from "pg-idemkey/client";

const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
const POST = { method: "POST", body: "tea" };

const answer =
  (status, body = "", headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(body);
const created = answer(201, "order");

/** Serves each request by the next step, and the rest by the last. */
async function serve(t, ...steps) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { "idempotency-key": key, "content-type": type } = request.headers;
    seen.push({ key, type, body: await text(request) });
    (steps[seen.length - 1] ?? steps.at(-1))(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, seen };
}

const RETRIED = {
  "a lost connection": (response) => response.destroy(),
  "a body that is cut off": (response) =>
    response.writeHead(201).write("or", () => response.destroy()),
  "a body that stalls": (response) => response.writeHead(201).write("or"),
  "no answer": () => {},
  "our 409": answer(409, '{"code": "IK002"}'),
  ...Object.fromEntries([408, 425, 429, 500, 503].map((n) => [n, answer(n)])),
};

const BODIES = {
  form() {
    const form = new FormData();
    form.append("file", new Blob(["tea"]), "a.txt");
    return form;
  },
  stream: () => new Blob(["tea"]).stream(),
  parameters: () => new URLSearchParams({ item: "tea" }),
};

describe("fetchOnce", { concurrency: true }, () => {
  for (const [name, step] of Object.entries(RETRIED))
    test(`it sends the same request again after ${name}`, async (t) => {
      const { url, seen } = await serve(t, step, created);
      const response = await fetchOnce(url, { ...POST, timeoutMs: 2000 });
      assert.deepEqual(
        [response.status, await response.text()],
        [201, "order"],
      );
      assert.match(seen[0].key, UUID);
      assert.deepEqual(seen[1], seen[0]);
    });

  for (const [name, make] of Object.entries(BODIES))
    test(`the bytes of a ${name} stay the same, in a Request too`, async (t) => {
      const { url, seen } = await serve(
        t,
        ...[503, 201, 503, 201].map((n) => answer(n)),
      );
      await fetchOnce(url, { method: "POST", body: make() });
      await fetchOnce(
        new Request(url, { method: "PUT", body: make(), duplex: "half" }),
      );
      assert.deepEqual([seen[1], seen[3]], [seen[0], seen[2]]);
      assert.ok(seen.every(({ body }) => body.includes("tea")));
      assert.notEqual(seen[0].key, seen[2].key);
    });

  test("any other answer is returned", async (t) => {
    for (const [status, body] of [
      [409, "taken"],
      [409, '{"code": "IK006"}'],
      [409, "null"],
      [422, ""],
    ]) {
      const { url, seen } = await serve(t, answer(status, body));
      const response = await fetchOnce(url, POST);
      assert.deepEqual(
        [response.status, await response.text(), seen.length],
        [status, body, 1],
      );
    }
  });

  test("it waits at least as long as Retry-After and the backoff ask", async (t) => {
    const times = [];
    const timed = (step) => (response) => {
      times.push(performance.now());
      step(response);
    };
    const steps = [
      answer(429, "", { "Retry-After": "1" }),
      answer(500),
      created,
    ];
    const { url } = await serve(t, ...steps.map(timed));
    await fetchOnce(url, POST);
    assert.ok(times[1] - times[0] > 1100 && times[2] - times[1] > 240);
  });

  test("a wait that would pass the budget ends it, and the key resumes it", async (t) => {
    const tomorrow = new Date(Date.now() + 864e5).toUTCString();
    for (const wait of ["3600", tomorrow]) {
      const busy = answer(503, "", { "Retry-After": wait });
      const { url, seen } = await serve(t, busy, created);
      const error = await fetchOnce(url, POST).catch((error) => error);
      assert.ok(error instanceof OutcomeUnknown);
      assert.match(error.message, /outcome .* is unknown/);
      assert.deepEqual(
        [error.key, error.response.status, seen.length],
        [seen[0].key, 503, 1],
      );

      await fetchOnce(url, {
        ...POST,
        headers: { "idempotency-key": error.key },
      });
      assert.deepEqual(seen[1], seen[0]);
    }
  });

  test("the budget also bounds an attempt", async (t) => {
    const { url } = await serve(t, () => {});
    const init = { ...POST, timeoutMs: Infinity, budgetMs: 50 };
    await assert.rejects(
      fetchOnce(url, init),
      (error) => error.cause.name === "TimeoutError",
    );
  });

  test("an abort leaves the outcome unknown, unless nothing was sent", async (t) => {
    const controller = new AbortController();
    const { url, seen } = await serve(t, () => controller.abort("left"));
    const init = { ...POST, signal: controller.signal };
    await assert.rejects(fetchOnce(url, init), {
      name: "OutcomeUnknown",
      cause: "left",
    });
    await assert.rejects(fetchOnce(url, init), (error) => error === "left");
    assert.equal(seen.length, 1);
  });

  test("a body that never ends is not sent", async (t) => {
    const { url, seen } = await serve(t, created);
    const init = { method: "POST", body: new ReadableStream(), budgetMs: 50 };
    await assert.rejects(fetchOnce(url, init), { name: "TimeoutError" });
    assert.deepEqual(seen, []);
  });

  test("a mistake is refused, and not retried", async (t) => {
    const { url } = await serve(t, created);
    await assert.rejects(fetchOnce(url, { ...POST, mode: "no-cors" }), /drop/);
    await assert.rejects(fetchOnce("/orders", POST), TypeError);
    await assert.rejects(fetchOnce(url, { body: "" }), TypeError);
    await assert.rejects(fetchOnce(url, { budgetMs: 0 }), RangeError);
  });
});
