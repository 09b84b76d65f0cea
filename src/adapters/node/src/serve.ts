// Serving one request of Express, for its own handlers and for those of NestJS.

import type { Request, Response } from "express";
import type { Endpoint } from "./http.js";
import type { Database } from "./libraries.js";
import { contentOf, HeldResponse, send, setHeaders } from "./node-http.js";

export type Args = [request: Request, response: Response];

/** Runs `handler` or replays its response, and sends that.  After an error, sends nothing. */
export async function serve(
  endpoint: Endpoint<Args>,
  [request, response]: Args,
  handler: (held: HeldResponse<Response>, tx: Database) => unknown,
): Promise<void> {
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
          held.run(() => handler(held, tx), startGrace),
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
