// The shop in each framework.  /by-hand is for the benchmark, and is keyed without idemkey.
import { Readable } from "node:stream";
import { byHand } from "./by-hand.js";
import { BYTES, shopWith } from "./shop.js";

const headers = ["X-Chosen"];
const optional = (options) => ({ ...options, required: false });

export async function express(library, version = "express") {
  const { default: express } = await import(version);
  const { idempotent } = await import("pg-idemkey/express");
  const placeOrder = shopWith(library);
  const options = { scope: (request) => request.get("X-User"), headers };
  const keyed = (handler) => idempotent(library.db, options, handler);

  async function handler(request, response, tx) {
    const order = await placeOrder(tx, request.get.bind(request), request.body);
    response.status(order.status).set(order.headers);
    response.once("finish", order.afterwards);
    if (order.then === "binary") response.send(BYTES);
    else if (order.then === "stream")
      Readable.from([BYTES, BYTES]).pipe(response);
    else response.json(order.json);
  }

  return express()
    .use(express.json({ limit: "10mb" }), express.raw())
    .use(express.urlencoded({ extended: false }))
    .get(
      "/orders",
      keyed((_, response) => response.json([])),
    )
    .post("/orders", keyed(keyed(handler)))
    .post("/optional", idempotent(library.db, optional(options), handler))
    .post("/by-hand", async (request, response) => {
      const header = request.get.bind(request);
      const json = await byHand(library, placeOrder, header, request.body);
      response.status(201).json(json);
    });
}

export async function fastify(library) {
  const { default: fastify } = await import("fastify");
  const { idempotent } = await import("pg-idemkey/fastify");
  const placeOrder = shopWith(library);
  const headerOf = (request) => (name) => request.headers[name.toLowerCase()];
  const options = { scope: (request) => request.headers["x-user"], headers };
  const keyed = (handler) => idempotent(library.db, options, handler);

  async function handler(request, reply, tx) {
    const order = await placeOrder(tx, headerOf(request), request.body);
    reply.code(order.status).headers(order.headers);
    reply.raw.once("finish", order.afterwards);
    if (order.then === "binary") return reply.send(BYTES);
    return order.then === "stream" ? Readable.from([BYTES, BYTES]) : order.json;
  }

  const app = fastify({ bodyLimit: 10e6 });
  await app.register(import("@fastify/formbody"));
  app.addContentTypeParser(
    "application/octet-stream",
    { parseAs: "buffer" },
    async (_, body) => body,
  );
  // As @fastify/multipart does, this leaves the parts for the handler to read.
  app.addContentTypeParser("multipart/form-data", async () => undefined);
  app.get(
    "/orders",
    keyed(() => []),
  );
  app.post("/orders", keyed(keyed(handler)));
  app.post("/optional", idempotent(library.db, optional(options), handler));
  app.post("/by-hand", (request, reply) => {
    reply.code(201);
    return byHand(library, placeOrder, headerOf(request), request.body);
  });
  return app;
}

export async function hono(library) {
  const { Hono } = await import("hono");
  const { idempotent } = await import("pg-idemkey/fetch");
  const placeOrder = shopWith(library);
  const headerOf = (c) => (name) => c.req.header(name);
  const options = { scope: (_, c) => c.req.header("X-User"), headers };
  const keyed = (handler) => idempotent(library.db, options, handler);

  const bodyOf = ({ req }) =>
    req.header("Content-Type") === "application/json"
      ? req.json()
      : req.parseBody();

  async function handler(_, tx, c) {
    const order = await placeOrder(tx, headerOf(c), await bodyOf(c));
    const { then, status, headers } = order;
    c.set("afterwards", order.afterwards);
    if (status === 204) return c.body(null, status, headers);
    if (then === "binary") return c.body(BYTES, status, headers);
    if (then !== "stream") return c.json(order.json, status, headers);
    return c.body(ReadableStream.from([BYTES, BYTES]), status, headers);
  }
  const post = keyed(keyed(handler));
  const postOptional = idempotent(library.db, optional(options), handler);
  const get = keyed(() => Response.json([]));

  return new Hono()
    .onError((error, c) => c.text(String(error), error.status ?? 500))
    .get("/orders", (c) => get(c.req.raw, c))
    .post("/orders", async (c) => {
      const response = await post(c.req.raw, c);
      c.get("afterwards")?.();
      return response;
    })
    .post("/optional", (c) => postOptional(c.req.raw, c))
    .post("/by-hand", async (c) => {
      const body = await c.req.json();
      return c.json(await byHand(library, placeOrder, headerOf(c), body), 201);
    });
}

export async function nestjs(library) {
  const nest = await import("@nestjs/common");
  const { idempotent, transactionOf } = await import("pg-idemkey/nestjs");
  const { applicationOf, route } = await import("./nest.js");
  const placeOrder = shopWith(library);
  const options = { scope: (request) => request.get("X-User"), headers };
  const keyed = (given) => nest.UseInterceptors(idempotent("database", given));
  const parameters = [nest.Req(), nest.Res({ passthrough: true })];

  async function handler(request, response) {
    const header = request.get.bind(request);
    const order = await placeOrder(
      transactionOf(request),
      header,
      request.body,
    ).catch((error) =>
      Promise.reject(error.status ? new nest.NotFoundException() : error),
    );
    response.status(order.status).set(order.headers);
    response.once("finish", order.afterwards);
    if (order.then === "binary") return new nest.StreamableFile(BYTES);
    if (order.then !== "stream") return order.json;
    return new nest.StreamableFile(Readable.from([BYTES, BYTES]));
  }

  class Orders {}
  route(Orders, [nest.Get("orders"), keyed(options)], [], () => []);
  route(
    Orders,
    [nest.Post("orders"), keyed(options), keyed(options)],
    parameters,
    handler,
  );
  route(
    Orders,
    [nest.Post("optional"), keyed(optional(options))],
    parameters,
    handler,
  );
  route(Orders, [nest.Post("by-hand")], parameters, (request) =>
    byHand(library, placeOrder, request.get.bind(request), request.body),
  );
  return applicationOf(Orders, library.db);
}
