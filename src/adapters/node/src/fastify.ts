// Runs a Fastify handler once for each Idempotency-Key.

import type {
  FastifyInstance,
  FastifyReply,
  FastifyRequest,
  RouteGenericInterface,
} from "fastify";
import {
  Endpoint,
  exposed,
  type Options as HttpOptions,
  type Reply,
} from "./http.js";
import type { Database, TransactionOf } from "./libraries.js";
import { contentOf, HeldResponse, send } from "./node-http.js";

export type Options<
  Route extends RouteGenericInterface = RouteGenericInterface,
> = HttpOptions<[request: FastifyRequest<Route>, reply: FastifyReply]>;

/**
 * Runs a handler as Fastify would.  The response is taken from below Fastify, so it has
 * been through the route's schema and hooks.
 */
async function handle(
  reply: FastifyReply,
  held: HeldResponse,
  handler: (reply: FastifyReply) => unknown,
  startGrace: () => void,
): Promise<Reply> {
  /** The status that the handler gave, once it has sent */
  let status: number | undefined;
  let fail: (error: Error) => void;
  const failure = new Promise<never>((_, reject) => (fail = reject));

  const overrides = {
    raw: held.view,
    send(payload?: unknown) {
      if (payload instanceof Error) fail(payload);
      else if (status === undefined && !reply.sent && !held.isReleased) {
        status =
          payload instanceof Response ? payload.status : reply.statusCode;
        reply.send(payload);
      }
      return view;
    },
    // The reply's own then() waits for the client to get the response.
    then: (resolve: () => void, reject: () => void) =>
      void held.ended.then(() => resolve(), reject),
  };
  const view: FastifyReply = new Proxy(reply, {
    get: (_, key, receiver): unknown =>
      Object.hasOwn(overrides, key)
        ? Reflect.get(overrides, key)
        : Reflect.get(reply, key, receiver),
  });

  const run = async () => {
    const result = handler(view);
    // A handler that is not async and returns nothing will call send() later.
    if (result !== undefined) view.send(await Promise.resolve(result));
  };
  const answer = await Promise.race([failure, held.run(run, startGrace)]);
  // If a hook or the serializer fails, the error handler answers in the handler's place.
  const isError =
    answer.status >= 400 && answer.status !== (status ?? answer.status);
  return { ...answer, isError };
}

/**
 * Returns a handler that runs `handler` in a transaction with a claim of the request's
 * key, or replays its response.
 */
export function idempotent<
  Db extends Database,
  Route extends RouteGenericInterface = RouteGenericInterface,
>(
  db: Db,
  options: Options<Route>,
  handler: (
    this: FastifyInstance,
    request: FastifyRequest<Route>,
    reply: FastifyReply,
    tx: TransactionOf<Db>,
  ) => unknown,
): (request: FastifyRequest<Route>, reply: FastifyReply) => Promise<never> {
  const endpoint = new Endpoint(db, options, handler);

  async function serve(request: FastifyRequest<Route>, reply: FastifyReply) {
    const firstHeaders = reply.getHeaders() as Reply["headers"];
    const held = new HeldResponse(reply.raw);

    const reset = (status: number, headers: Reply["headers"] = {}) => {
      for (const name of Object.keys(reply.getHeaders())) {
        reply.removeHeader(name);
        reply.raw.removeHeader(name);
      }
      return reply
        .code(status)
        .headers(exposed({ ...firstHeaders, ...headers }));
    };

    try {
      const answer = await endpoint
        .answer({
          args: [request, reply],
          method: request.method,
          path: request.originalUrl,
          key: request.headers["idempotency-key"] as string | undefined,
          content: () => contentOf(request.raw, request.body),
          handle: (tx, startGrace) =>
            handle(reply, held, (view) => run(request, view, tx), startGrace),
        })
        .finally(() => held.release());

      if (answer.kind === "refusal")
        await reset(answer.status, answer.headers).send(answer.body);
      else send(reply.raw, answer, answer.kind === "first" ? {} : firstHeaders);
    } catch (error) {
      if (held.isMisleading) reset(500);
      throw error;
    }
  }

  function run(
    request: FastifyRequest<Route>,
    reply: FastifyReply,
    tx: Database,
  ) {
    return handler.call(
      request.server,
      request,
      reply,
      tx as TransactionOf<Db>,
    );
  }

  return (request, reply) => {
    const bypass = endpoint.bypass(request, request.method);
    const result = bypass ? run(request, reply, bypass) : serve(request, reply);
    return result as Promise<never>;
  };
}
