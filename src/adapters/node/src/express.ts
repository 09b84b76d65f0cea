// Runs an Express handler once for each Idempotency-Key.

import type { Request, RequestHandler, Response } from "express";
import { Endpoint, type Options as HttpOptions } from "./http.js";
import type { Database, TransactionOf } from "./libraries.js";
import { contentOf, HeldResponse, send, setHeaders } from "./node-http.js";

export type Options = HttpOptions<[request: Request, response: Response]>;

/**
 * Returns a handler that runs `handler` in a transaction with a claim of the request's
 * key, or replays its response.  Mount it after the body parser and after authentication.
 */
export function idempotent<Db extends Database>(
  db: Db,
  options: Options,
  handler: (
    request: Request,
    response: Response,
    tx: TransactionOf<Db>,
  ) => unknown,
): RequestHandler {
  const endpoint = new Endpoint(db, options, handler);

  async function serve(request: Request, response: Response) {
    const run = (given: Response, tx: Database) =>
      handler(request, given, tx as TransactionOf<Db>);
    const bypass = endpoint.bypass(request, request.method);
    if (bypass) return run(response, bypass);

    const firstHeaders = response.getHeaders();
    const held = new HeldResponse(response);
    try {
      const answer = await endpoint
        .answer({
          args: [request, response],
          method: request.method,
          path: request.originalUrl,
          key: request.get("Idempotency-Key"),
          content: () => contentOf(request, request.body),
          handle: (tx, startGrace) =>
            held.run(() => run(held.view, tx), startGrace),
        })
        .finally(() => held.release());
      send(response, answer, answer.kind === "first" ? {} : firstHeaders);
    } catch (error) {
      if (held.isMisleading) {
        response.statusCode = 500;
        setHeaders(response, firstHeaders);
      }
      throw error;
    }
  }

  return (request, response, next) => {
    const served = serve(request, response);
    // Inside another idempotent(), `next` is that one's transaction, and it awaits us.
    if (endpoint.bypass(request, request.method) === next) return served;
    served.catch((error) => next(error || new Error("the handler failed")));
  };
}
