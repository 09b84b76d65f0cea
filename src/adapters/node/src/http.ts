// Running an HTTP handler once for each Idempotency-Key, in any framework.

import type { OutgoingHttpHeaders } from "node:http";
import { asText, type Name, runOnce } from "./claim.js";
import { canonical, hasPassword, sha256 } from "./digest.js";
import { timed } from "./events.js";
import { type Database, libraryOf } from "./libraries.js";
import { type Problem, problem, problemOf, sqlstate } from "./problem.js";

/** `Args` are the request and whatever else the framework gives a handler. */
export interface Options<Args extends unknown[]> {
  /** Gives the authenticated user or tenant. */
  scope: (
    ...args: Args
  ) => Name | null | undefined | Promise<Name | null | undefined>;
  /** The name by which policies refer to these requests; by default "http" */
  operation?: string;
  /** Headers to save, besides the usual ones */
  headers?: string[];
  /** Gives what to compare in place of the request's body. */
  identity?: (...args: Args) => unknown;
  /** Wait for a duplicate in flight, instead of answering 409? */
  wait?: boolean;
  /** Refuse a request that has no key?  If not, it runs and is not recorded. */
  required?: boolean;
  /** Seconds that a handler may go on after it has answered or its client has left; 60 by default */
  grace?: number;
}

/** A response, with the names of its headers in lower case */
export interface Reply {
  status: number;
  headers: OutgoingHttpHeaders;
  body: Buffer;
  /** Is it the framework's 4xx for an error, in place of the handler's answer? */
  isError?: boolean;
}

/** What a framework's wrapper knows of one request */
export interface Exchange<Args> {
  args: Args;
  method: string;
  /** With the query string */
  path: string;
  key: string | null | undefined;
  /** Gives the parsed body, or UNREAD. */
  content(): unknown;
  /** Runs the handler until it has finished and has answered. */
  handle(tx: Database, startGrace: () => void): Promise<Reply>;
}

/** A first run's reply has all of its headers, and the other kinds only what they add. */
export type Answer = Reply & { kind: "first" | "replay" | "refusal" };

/** Stands for a body that cannot be compared. */
export const UNREAD = Symbol("unread");

interface Saved {
  status: number;
  headers: OutgoingHttpHeaders;
  body: string;
}

const OPTIONS = [
  "scope",
  "operation",
  "headers",
  "identity",
  "wait",
  "required",
  "grace",
];
const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "TRACE"];
/** These ask the client to try again, as a 5xx does, so they must not use up its key. */
const TRY_AGAIN = [408, 425, 429];
const SAVED_HEADERS = [
  "content-disposition",
  "content-encoding",
  "content-language",
  "content-type",
  "etag",
  "location",
];

/** A browser hides these from a page of another origin, unless the response names them. */
const EXPOSED_HEADERS = ["idempotent-replayed", "retry-after"];
const EXPOSE = "access-control-expose-headers";

/** Lets a page of another origin read our headers, if it may read the response. */
export function exposed(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  const names = EXPOSED_HEADERS.filter((name) => headers[name] !== undefined);
  if (names.length === 0) return headers;
  const all = [headers[EXPOSE] || [], names].flat();
  return { ...headers, [EXPOSE]: all.join(", ") };
}

/** Rolls back the transaction of a handler whose answer is not to be saved. */
class Unsaved extends Error {}

/** The least time that saving a response gets, however short the grace */
const SAVE_MS = 1000;

/** Aborts its signal some time after it is started. */
class Deadline {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #timer?: NodeJS.Timeout;
  #isCancelled = false;

  start(ms: number): void {
    if (!this.#timer) this.restart(ms);
  }

  restart(ms: number): void {
    clearTimeout(this.#timer);
    if (this.#isCancelled) return;
    this.#timer = setTimeout(() => {
      this.#controller.abort(
        new Error(
          "the handler, or a statement or cursor of it, did not finish in time",
        ),
      );
    }, ms);
  }

  cancel(): void {
    this.#isCancelled = true;
    clearTimeout(this.#timer);
  }
}

function refusal(document: Problem): Answer {
  const retry = document.code === "IK002" || document.status === 503;
  return {
    kind: "refusal",
    status: document.status,
    headers: {
      "content-type": "application/problem+json",
      ...(retry && { "retry-after": "1" }),
    },
    body: Buffer.from(JSON.stringify(document)),
  };
}

function replay({ status, headers, body }: Saved): Answer {
  return {
    kind: "replay",
    status,
    headers: { ...headers, "idempotent-replayed": "true" },
    body: Buffer.from(body, "base64"),
  };
}

/** The transaction of each request that is in a handler */
export const transactions = new WeakMap<object, Database>();

/** One wrapped handler's database and options.  Args[0] is the request. */
export class Endpoint<Args extends [object, ...unknown[]]> {
  readonly #savedHeaders: string[];
  readonly #graceMs: number;

  constructor(
    private readonly db: Database,
    private readonly options: Options<Args>,
    handler: unknown,
  ) {
    if (typeof handler !== "function")
      throw new TypeError(
        "since pg-idemkey 0.3.0, idempotent() takes the handler as its third argument, as in" +
          " idempotent(db, { scope }, async (req, res, tx) => …)." +
          " Send the handler's queries through tx, and not through the pool.",
      );
    const library = libraryOf(db);
    if (library.isTransaction(db) || library.mixesTransactions?.(db))
      throw new TypeError(
        "idempotent() needs a pool, since requests cannot share one connection or transaction",
      );
    if (typeof options?.scope !== "function")
      throw new TypeError(
        "idempotent() needs a scope: a function that gives the user",
      );

    const unknown = Object.keys(options).find(
      (name) => !OPTIONS.includes(name),
    );
    if (unknown) throw new TypeError(`idempotent() has no option "${unknown}"`);

    const { headers = [], grace = 60 } = options;
    if (!["undefined", "boolean"].includes(typeof options.required))
      throw new TypeError("required must be true or false");
    if (!(grace >= 0)) throw new RangeError("grace must not be negative");
    this.#graceMs = Math.min(grace * 1000, 2 ** 31 - 1);
    this.#savedHeaders = [...SAVED_HEADERS, ...headers].map((name) =>
      name.toLowerCase(),
    );
  }

  /** If the request needs no claim, returns what its handler gets as `tx`. */
  bypass(request: Args[0], method: string): Database | undefined {
    return SAFE_METHODS.includes(method) ? this.db : transactions.get(request);
  }

  /** Returns what to send, once that is safe.  Throws any error that is no refusal. */
  async answer(exchange: Exchange<Args>): Promise<Answer> {
    const { options } = this;
    const { args, method, path, key } = exchange;
    const { operation = "http", wait = false, required } = options;
    const scope = await options.scope(...args);
    const hasKey = typeof key === "string";
    const content: unknown =
      hasKey &&
      ((await options.identity?.(...args)) ?? (await exchange.content()));
    if (hasKey && content === UNREAD) {
      timed()({ kind: "refusal", operation, key, scope: asText(scope) });
      return refusal(
        problemOf(415, "This type of content is not accepted here."),
      );
    }

    const body = canonical(content);
    const request = { method, path, body: sha256(body) };
    const call = {
      operation,
      key,
      request,
      scope,
      wait,
      required,
      fromHeader: true,
    };

    const deadline = new Deadline();
    let reply: Reply | undefined;
    const work = async (tx: Database) => {
      transactions.set(args[0], tx);
      reply = await exchange.handle(tx, () => deadline.start(this.#graceMs));
      // Saving the response may have to wait for a statement or cursor of the handler's.
      deadline.restart(Math.max(this.#graceMs, SAVE_MS));
      return this.#savedForm(reply);
    };

    try {
      const { result, replayed } = await runOnce(this.db, call, work, {
        isSecret: hasPassword(body),
        signal: deadline.signal,
        untimed: true,
      });
      return replayed ? replay(result) : { ...(reply as Reply), kind: "first" };
    } catch (error) {
      // 25P02 means that the handler caught an error which aborted the transaction.
      const isAborted = sqlstate(error) === "25P02";
      if (
        reply &&
        (error instanceof Unsaved || (isAborted && reply.status >= 400))
      )
        return { ...reply, kind: "first" };

      const document = problem(error);
      if (document) return refusal(document);
      throw error;
    } finally {
      deadline.cancel();
      transactions.delete(args[0]);
    }
  }

  #savedForm({ status, headers, body, isError }: Reply): Saved {
    if (status >= 500 || TRY_AGAIN.includes(status) || isError)
      throw new Unsaved();
    return {
      status,
      headers: Object.fromEntries(
        this.#savedHeaders.map((name) => [name, headers[name]]),
      ),
      body: body.toString("base64"),
    };
  }
}
