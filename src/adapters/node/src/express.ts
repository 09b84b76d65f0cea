// Runs an Express handler once for each Idempotency-Key.

import type { Request, RequestHandler, Response } from "express";
import { Endpoint, type Options as HttpOptions } from "./http.js";
import type { Database, TransactionOf } from "./libraries.js";
import { type Args, serve } from "./serve.js";

export type Options = HttpOptions<Args>;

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

  return (request, response, next) => {
    const run = (given: Response, tx: Database) =>
      handler(request, given, tx as TransactionOf<Db>);
    const bypass = endpoint.bypass(request, request.method);
    const served = bypass
      ? new Promise((resolve) => resolve(run(response, bypass)))
      : serve(endpoint, [request, response], (held, tx) => run(held.view, tx));
    // Inside another idempotent(), `next` is that one's transaction, and it awaits us.
    if (bypass === next) return served;
    served.catch((error) => next(error || new Error("the handler failed")));
  };
}
