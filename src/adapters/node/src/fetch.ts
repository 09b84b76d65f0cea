// Runs a handler of the Fetch API, as in Next.js or Hono, once for each Idempotency-Key.

import { sha256 } from "./digest.js";
import {
  Endpoint,
  exposed,
  type Options as HttpOptions,
  type Reply,
} from "./http.js";
import { parse } from "./json.js";
import type { Database, TransactionOf } from "./libraries.js";

/** Whatever a framework passes after the request */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyRest = any[];

export type Options<Incoming extends Request = Request> = HttpOptions<
  [request: Incoming, ...rest: AnyRest]
>;

/** A Response with one of these statuses cannot be given a body. */
const BODILESS = [204, 205, 304];

/** Returns the values of each field, with a file as its name and digest. */
async function fieldsOf(form: FormData): Promise<object> {
  const fields = new Map<string, unknown[]>();
  for (const [name, value] of form) {
    if (!fields.has(name)) fields.set(name, []);
    fields
      .get(name)
      ?.push(
        typeof value === "string"
          ? value
          : [value.name, sha256(new Uint8Array(await value.arrayBuffer()))],
      );
  }
  return Object.fromEntries(fields);
}

/** Returns the body, without what a client may change when it encodes it again. */
async function contentOf(request: Request): Promise<unknown> {
  if (request.bodyUsed)
    throw new TypeError(
      "the request's body was read before idempotent() could compare it: read a clone, or pass identity",
    );
  const bytes = Buffer.from(await request.clone().arrayBuffer());
  const type = request.headers.get("Content-Type") ?? "";
  try {
    if (/^[^;]*json/i.test(type))
      return parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    const headers = { "Content-Type": type };
    if (/^[^;]*form/i.test(type))
      return await fieldsOf(await new Response(bytes, { headers }).formData());
  } catch {
    // A malformed body is compared as it is, and left for the handler to refuse.
  }
  return bytes;
}

/** Reads the whole response, since a stream may still be using the transaction. */
async function replyOf(response: Response): Promise<Reply> {
  if (typeof response?.arrayBuffer !== "function")
    throw new TypeError("the handler must return a Response");
  return {
    status: response.status,
    headers: {
      ...Object.fromEntries(response.headers),
      "set-cookie": response.headers.getSetCookie(),
    },
    body: Buffer.from(await response.arrayBuffer()),
  };
}

function responseOf({ status, headers, body }: Reply): Response {
  const pairs = Object.entries(exposed(headers)).flatMap(([name, values]) =>
    [values ?? []].flat().map((value): [string, string] => [name, `${value}`]),
  );
  const isEmpty = BODILESS.includes(status) || body.length === 0;
  return new Response(isEmpty ? null : new Uint8Array(body), {
    status,
    headers: pairs,
  });
}

/**
 * Returns a handler that runs `handler` in a transaction with a claim of the request's
 * key, or replays its response.  Any further arguments are passed on after `tx`.
 */
export function idempotent<
  Db extends Database,
  Incoming extends Request = Request,
  Rest extends unknown[] = AnyRest,
  Scoped extends Request = Request,
>(
  db: Db,
  options: Options<Scoped>,
  handler: (
    request: Incoming,
    tx: TransactionOf<Db>,
    ...rest: Rest
  ) => Response | Promise<Response>,
): (request: Incoming, ...rest: Rest) => Promise<Response> {
  const endpoint = new Endpoint(db, options as Options, handler);

  return async (request, ...rest) => {
    if (typeof request.url !== "string")
      throw new TypeError("expected a Request: in Hono, pass c.req.raw");
    const run = (tx: Database) => {
      // Inside another idempotent(), the first of the rest is that one's transaction.
      if (rest[0] === tx) rest.shift();
      return handler(request, tx as TransactionOf<Db>, ...rest);
    };
    const bypass = endpoint.bypass(request, request.method);
    if (bypass) return run(bypass);

    const { pathname, search } = new URL(request.url);
    const answer = await endpoint.answer({
      args: [request, ...rest],
      method: request.method,
      path: pathname + search,
      key: request.headers.get("Idempotency-Key"),
      content: () => contentOf(request),
      async handle(tx, startGrace) {
        if (request.signal.aborted) startGrace();
        request.signal.addEventListener("abort", startGrace);
        const response = await run(tx);
        startGrace();
        return replyOf(response);
      },
    });
    return responseOf(answer);
  };
}
