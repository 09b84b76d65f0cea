// Middleware that runs an Express handler once for each Idempotency-Key.

import { createHash } from "node:crypto";
import type { OutgoingHttpHeaders } from "node:http";
import type { NextFunction, Request, RequestHandler, Response } from "express";
import { type Name, once } from "./claim.js";
import { type Database, type PgClient, sqlstate } from "./database.js";
import {
  asPgPool,
  currentRequest,
  lendingPool,
  type Loan,
  type Pool,
} from "./pool.js";
import { isOurs, type Problem, problem, problemOf } from "./problem.js";
import { holdBack, type Reply, send, setHeaders } from "./response.js";
import { onRouteError } from "./routes.js";
import { SharedTransaction } from "./shared.js";

export interface Options {
  /** Gives the authenticated user or tenant. */
  scope: (
    request: Request,
    response: Response,
  ) => Name | undefined | Promise<Name | undefined>;
  /** The name by which policies refer to these requests; by default "http" */
  operation?: string;
  /** Headers to save, besides the usual ones */
  headers?: string[];
  /** Gives what to compare in place of the request's body. */
  identity?: (request: Request) => unknown;
  /** Wait for a duplicate in flight, instead of answering 409? */
  wait?: boolean;
  /** Seconds for which the handler may go on after its client has left; by default 60 */
  grace?: number;
}

interface Saved {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string;
}

const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "TRACE"];
const SAVED_HEADERS = [
  "content-disposition",
  "content-encoding",
  "content-language",
  "content-type",
  "etag",
  "location",
];

/** The requests that have met this middleware, which may be mounted more than once */
const keyed = new WeakSet<Request>();

/** Rolls back the transaction of a handler that has answered with a 5xx. */
class ServerError extends Error {}

/** Is all of the request's content in `request.body`, where we can compare it? */
function isParsed(request: Request): boolean {
  const { "content-length": length, "transfer-encoding": chunked } =
    request.headers;
  if (!chunked && !(Number(length) > 0)) return true;
  if (!request.readableEnded || request.body === undefined) return false;
  return Buffer.isBuffer(request.body) || !request.is("multipart");
}

function digest(content: unknown): string {
  const sorted = (_: string, value: unknown) => {
    if (typeof value === "bigint") return ["bigint", String(value)];
    if (value === null || typeof value !== "object" || Array.isArray(value))
      return value;
    return Object.fromEntries(
      Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)),
    );
  };
  const bytes = Buffer.isBuffer(content)
    ? content
    : JSON.stringify([content], sorted);
  return createHash("sha256").update(bytes).digest("hex");
}

/** One request, from its claim to its response */
class Exchange {
  /** What earlier middleware has set, which every answer keeps */
  readonly #firstHeaders: OutgoingHttpHeaders;
  /** The handler's response, once it has given one */
  #reply?: Reply;
  /** If the handler has thrown, the way on to the error handlers */
  #passOn?: NextFunction;
  #cleanUps: (() => void)[] = [];

  constructor(
    private readonly pool: Pool,
    private readonly options: Options,
    private readonly request: Request,
    private readonly response: Response,
    private readonly next: NextFunction,
  ) {
    this.#firstHeaders = response.getHeaders();
  }

  async run(): Promise<void> {
    const { pool, options, request, response } = this;
    if (!options.identity && !isParsed(request))
      return this.#refuse(
        problemOf(415, "This type of content is not accepted here."),
      );

    const content: unknown = await (options.identity?.(request) ??
      request.body);
    const call = {
      operation: options.operation ?? "http",
      key: request.get("Idempotency-Key"),
      request: {
        method: request.method,
        path: request.originalUrl,
        body: digest(content),
      },
      scope: await options.scope(request, response),
      wait: options.wait ?? false,
      fromHeader: true,
    };
    const committed: Promise<{ result: Saved }> = once(
      asPgPool(pool) as Database,
      call,
      async (tx) => {
        const transaction = new SharedTransaction(tx as PgClient);
        try {
          return this.#savedForm(
            await this.#runHandler({ pool, transaction, committed }),
          );
        } catch (error) {
          transaction.abort();
          throw error;
        }
      },
    );

    await committed
      .finally(() => this.#cleanUps.forEach((cleanUp) => cleanUp()))
      .then(
        ({ result }) => send(response, this.#reply ?? this.#replayOf(result)),
        (error) => this.#answerError(error),
      );
  }

  /** Runs the later layers until they have answered, and have finished their queries. */
  #runHandler(loan: Loan): Promise<Reply> {
    const { request, response } = this;

    return new Promise((resolve, reject) => {
      // A handler that is piping to a closed socket would never end.
      const giveUpLater = () => {
        const error = new Error("the handler did not finish its transaction");
        const timer = setTimeout(
          reject,
          (this.options.grace ?? 60) * 1000,
          error,
        );
        this.#cleanUps.push(() => clearTimeout(timer));
      };
      if (response.closed) giveUpLater();
      response.once("close", giveUpLater);

      const letGo = holdBack(response, (reply) => {
        if (loan.answered) return;
        this.#reply = reply;
        loan.answered = true;
        giveUpLater();
        // An error that is thrown right after the answer should still roll back.
        setImmediate(() => {
          loan.transaction.close().then(() => resolve(reply), reject);
        });
      });
      this.#cleanUps.push(letGo, () => response.off("close", giveUpLater));

      onRouteError(request, (error, next) => {
        if (loan.transaction.closed) {
          const passOn = () => setImmediate(() => next(error));
          loan.committed?.then(passOn, passOn);
        } else {
          this.#passOn = next;
          reject(error);
        }
      });
      currentRequest.run(loan, this.next);
    });
  }

  #savedForm({ status, headers, body }: Reply): Saved {
    if (status >= 500) throw new ServerError("the handler answered with a 5xx");
    const names = [...SAVED_HEADERS, ...(this.options.headers ?? [])];
    const chosen = names.map((name) => name.toLowerCase());
    return {
      status,
      headers: Object.fromEntries(chosen.map((name) => [name, headers[name]])),
      body: body.toString("base64"),
    };
  }

  #replayOf({ status, headers, body }: Saved): Reply {
    return {
      status,
      headers: {
        ...this.#firstHeaders,
        ...headers,
        "idempotent-replayed": "true",
      },
      body: Buffer.from(body, "base64"),
    };
  }

  #answerError(error: unknown): void {
    const reply = this.#passOn ? undefined : this.#reply;
    // 25P02 means that the handler caught an error which aborted the transaction.
    const undone = error instanceof ServerError || sqlstate(error) === "25P02";
    if (reply && reply.status >= 400 && undone)
      return send(this.response, reply);

    const document =
      !this.#passOn || isOurs(error) ? problem(error) : undefined;
    if (document) return this.#refuse(document);

    if (this.#reply) {
      this.response.statusCode = 200;
      setHeaders(this.response, this.#firstHeaders);
    }
    (this.#passOn ?? this.next)(error);
  }

  #refuse(document: Problem): void {
    const retry = document.code === "IK002" || document.status === 503;
    send(this.response, {
      status: document.status,
      headers: {
        ...this.#firstHeaders,
        "content-type": "application/problem+json",
        "retry-after": retry ? "1" : undefined,
      },
      body: Buffer.from(JSON.stringify(document)),
    });
  }
}

/**
 * Runs the later handlers in one transaction with a claim of the request's key, or
 * replays their response.  While they run, whatever they send through `db`'s pool joins
 * that transaction.  Mount it after the body parser and after authentication.
 */
export function idempotent(db: Database, options: Options): RequestHandler {
  const pool = lendingPool(db);
  if (typeof options?.scope !== "function")
    throw new TypeError(
      "idempotent() needs a scope: a function that gives the user",
    );

  return (request, response, next) => {
    if (SAFE_METHODS.includes(request.method) || keyed.has(request))
      return next();
    keyed.add(request);
    new Exchange(pool, options, request, response, next).run().catch(next);
  };
}
