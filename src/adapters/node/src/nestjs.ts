// An interceptor that runs a NestJS handler once for each Idempotency-Key.
//
// Nest writes the response only after every interceptor has had the handler's result.  So we
// pass the result on with the transaction still open, and commit when Nest has written it.

import type { Request, Response } from "express";
import { lastValueFrom, Observable, type Subscriber } from "rxjs";
import { Endpoint, type Options as HttpOptions, transactions } from "./http.js";
import type { Database } from "./libraries.js";
import { ignoreWrites } from "./node-http.js";
import { type Args, serve } from "./serve.js";

/** Authentication adds to a request what only the application's own types know. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyRequest = any;

export type Options = HttpOptions<[request: AnyRequest, response: Response]>;

// The members that we use of Nest's ExecutionContext, CallHandler and NestInterceptor
interface Context {
  getType(): string;
  getArgs(): unknown[];
  getClass(): object;
  getHandler(): object;
}
interface Next {
  handle(): object;
}
interface Interceptor {
  intercept(context: Context, next: Next): object;
}

/** The members that Nest's polyfill adds to Reflect */
const reflect = Reflect as unknown as {
  defineMetadata(key: string, value: unknown, target: object): void;
  getMetadata(key: string, target: object): object[] | undefined;
};

/** The classes that idempotent() has made */
const ours = new WeakSet<object>();

/**
 * An interceptor between us and the handler could hide its error, run it twice, or answer
 * while it is still writing.  We would then commit what we should not.
 */
function checkIsLast(interceptor: object, context: Context): void {
  const all = [context.getClass(), context.getHandler()].flatMap(
    (target) => reflect.getMetadata("__interceptors__", target) ?? [],
  );
  const index = all.indexOf(interceptor);
  if (index < 0 || !all.slice(index).every((each) => ours.has(each)))
    throw new TypeError(
      "idempotent() must be a handler's last interceptor: put it at the end of the method's @UseInterceptors(…)",
    );
}

/** The database of each request that an interceptor has seen */
const databases = new WeakMap<object, Database>();

/**
 * Returns the transaction in which the request's handler must run its queries.  For GET and
 * the other safe methods, that is the database itself.
 */
export function transactionOf<Tx = Database>(request: object): Tx {
  const tx = transactions.get(request) ?? databases.get(request);
  if (tx) return tx as Tx;
  throw new Error(
    "this request has no open transaction: its handler needs @UseInterceptors(idempotent(…))",
  );
}

/** Runs the handler, or replays it, and tells Nest of the outcome through `subscriber`. */
async function intercept(
  endpoint: Endpoint<Args>,
  [request, response]: Args,
  handling: Observable<unknown>,
  subscriber: Subscriber<unknown>,
): Promise<void> {
  const firstStatus = response.statusCode;
  let hasResult = false;
  const pass = (result?: unknown) => {
    hasResult = true;
    subscriber.next(result);
    subscriber.complete();
  };

  try {
    await serve(endpoint, [request, response], async (held) => {
      const result = await lastValueFrom(handling, { defaultValue: undefined });
      const { statusCode } = response;
      if (!held.isReleased) pass(result);
      // If an outer interceptor fails, an exception filter answers in the handler's place.
      const reply = await held.ended;
      reply.isError = reply.status >= 400 && reply.status !== statusCode;
    });
  } catch (error) {
    // An outer interceptor may yet recover, or try again.
    if (!hasResult) response.statusCode = firstStatus;
    // Once Nest has the result, only Express can still bring an error to its filters.
    return hasResult ? request.next?.(error) : subscriber.error(error);
  }

  // We have sent a replay or a refusal, but the outer interceptors still await a result.
  if (hasResult) return;
  response.once("close", () => {
    ignoreWrites(response);
    pass();
  });
}

/**
 * Returns an interceptor class.  `token` is what Nest injects the database by, such as
 * TypeORM's DataSource or a PrismaService.
 */
export function idempotent(
  token: unknown,
  options: Options,
): new (db: Database) => Interceptor {
  class Idempotent implements Interceptor {
    readonly #endpoint: Endpoint<Args>;

    constructor(private readonly db: Database) {
      this.#endpoint = new Endpoint(db, options, intercept);
    }

    intercept(context: Context, next: Next): object {
      const [request, response] = context.getArgs() as [Request, Response];
      if (context.getType() !== "http" || typeof request.get !== "function")
        throw new TypeError("idempotent() needs Nest's platform-express");

      const handling = next.handle() as Observable<unknown>;
      const bypass = this.#endpoint.bypass(request, request.method);
      if (bypass === this.db) databases.set(request, bypass);
      if (bypass) return handling;
      checkIsLast(Idempotent, context);
      return new Observable(
        (subscriber) =>
          void intercept(
            this.#endpoint,
            [request, response],
            handling,
            subscriber,
          ),
      );
    }
  }

  // This is what TypeScript emits for a constructor's parameters, and what Nest reads.
  reflect.defineMetadata("design:paramtypes", [token], Idempotent);
  ours.add(Idempotent);
  return Idempotent;
}
