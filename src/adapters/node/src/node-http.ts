// The request and response of node:http, which Express and Fastify share.

import type {
  IncomingMessage,
  OutgoingHttpHeaders,
  ServerResponse,
} from "node:http";
import { setImmediate } from "node:timers/promises";
import { isUint8Array } from "node:util/types";
import { exposed, type Reply, UNREAD } from "./http.js";

type Listener = () => void;

/** The methods through which all others change a response */
const WRITERS: unknown[] = [
  ...["write", "end", "writeHead", "flushHeaders"],
  ...["setHeader", "appendHeader", "removeHeader"],
];

/** Returns the parsed body if it has all of the request's content, and otherwise UNREAD. */
export function contentOf(request: IncomingMessage, body: unknown): unknown {
  const { headers, httpVersionMajor } = request;
  const length = headers["content-length"];
  const type = headers["content-type"];
  const isEmpty =
    length === undefined
      ? !headers["transfer-encoding"] && (httpVersionMajor < 2 || !type)
      : Number(length) === 0;
  if (isEmpty) return body;
  if (!request.readableEnded || body === undefined) return UNREAD;
  // A multipart parser puts the files somewhere else.
  return Buffer.isBuffer(body) || !/^multipart/i.test(type ?? "")
    ? body
    : UNREAD;
}

/** Keeps what a handler writes to a response from the client, until release(). */
export class HeldResponse<Response extends ServerResponse = ServerResponse> {
  /**
   * The response as the handler gets it, which ignores changes after release().  A handler
   * may still be running after a rollback, and must not answer before the error handler does.
   */
  readonly view: Response;
  isReleased = false;
  /** The handler's answer, once it has ended the response */
  reply?: Reply;
  readonly ended: Promise<Reply>;
  #end!: (reply: Reply | Promise<never>) => void;
  readonly #chunks: Buffer[] = [];
  #isStreamed = false;
  /** The response's own properties that ours hide */
  readonly #hidden = new Map<string, PropertyDescriptor | undefined>();

  constructor(private readonly response: Response) {
    this.ended = new Promise((resolve) => (this.#end = resolve));
    this.view = new Proxy(response, {
      get: (_, key): unknown =>
        this.isReleased && WRITERS.includes(key)
          ? () => this.view
          : Reflect.get(response, key),
      set: (_, key, value) =>
        (this.isReleased && key === "statusCode") ||
        Reflect.set(response, key, value),
    });
  }

  /** Runs the handler until it has both returned and ended the response. */
  async run(handler: () => unknown, startGrace: Listener): Promise<Reply> {
    const { response } = this;
    this.#hold();
    if (response.closed) startGrace();
    response.once("close", startGrace);
    response.once("pipe", () => (this.#isStreamed = true));

    const earlier = new Set(this.#endListeners());
    let isRunning = true;
    const onEnd = async () => {
      startGrace();
      if (!this.#isStreamed) return;
      await setImmediate();
      // A handler that awaits pipeline() would wait for us, while we wait for it.
      for (const listener of this.#endListeners())
        if (isRunning && !earlier.has(listener)) listener.call(response);
    };
    this.ended.then(onEnd, startGrace);

    try {
      await handler();
    } finally {
      isRunning = false;
    }
    return this.ended;
  }

  /**
   * After an error, might the response have the status or Location of what was rolled back?
   * A 4xx that the handler set before it threw is meant for the error handler.
   */
  get isMisleading(): boolean {
    return this.reply !== undefined || this.response.statusCode < 400;
  }

  /** Makes the response writable again. */
  release(): void {
    this.isReleased = true;
    for (const [name, original] of this.#hidden)
      if (original) Object.defineProperty(this.response, name, original);
      else Reflect.deleteProperty(this.response, name);
    this.#hidden.clear();
  }

  #endListeners(): Listener[] {
    return ["finish", "close"].flatMap(
      (event) => this.response.rawListeners(event) as Listener[],
    );
  }

  #override(members: Record<string, unknown>): void {
    for (const [name, value] of Object.entries(members)) {
      const { response } = this;
      this.#hidden.set(name, Object.getOwnPropertyDescriptor(response, name));
      const descriptor = { value, configurable: true, writable: true };
      Object.defineProperty(response, name, descriptor);
    }
  }

  /** Takes the arguments of write() or end(). */
  #collect(args: unknown[]): void {
    const [chunk, encoding] = args.filter((each) => typeof each !== "function");
    if (typeof chunk === "string")
      this.#chunks.push(Buffer.from(chunk, (encoding ?? "") as BufferEncoding));
    else if (isUint8Array(chunk)) this.#chunks.push(Buffer.from(chunk));

    const callback = args.at(-1);
    if (typeof callback === "function") process.nextTick(callback);
  }

  #hold(): void {
    const { response } = this;
    this.#override({
      flushHeaders: () => {},
      writeHead: (status: number, ...rest: unknown[]) => {
        const given = rest.find((each) => typeof each === "object") ?? {};
        const list = (
          Array.isArray(given) ? given : Object.entries(given).flat()
        ) as string[];
        for (let i = 0; i < list.length; i += 2)
          response.setHeader(list[i] as string, list[i + 1] as string);
        response.statusCode = status;
        // Only an error's response begins after the first part of a stream.
        if (this.#chunks.length > 0 && !this.reply)
          this.#end(Promise.reject(new Error("the response's stream failed")));
        return this.view;
      },
      write: (...args: unknown[]) => {
        this.#isStreamed = true;
        this.#collect(args);
        return true;
      },
      end: (...args: unknown[]) => {
        this.#collect(args);
        if (this.reply) return response;
        this.reply = {
          status: response.statusCode,
          headers: response.getHeaders(),
          body: Buffer.concat(this.#chunks),
        };
        this.#override({ headersSent: true, writableEnded: true });
        this.#end(this.reply);
        return response;
      },
    });
  }
}

/** Lets a framework write to a response that has been sent, to no effect. */
export function ignoreWrites(response: ServerResponse): void {
  for (const name of WRITERS)
    Reflect.set(response, name as string, () => response);
}

/** Replaces all of the response's headers. */
export function setHeaders(
  response: ServerResponse,
  headers: OutgoingHttpHeaders,
): void {
  for (const name of response.getHeaderNames())
    if (headers[name] === undefined) response.removeHeader(name);
  for (const [name, value] of Object.entries(headers))
    if (value !== undefined && value !== response.getHeader(name))
      response.setHeader(name, value);
}

/** Sends the reply, with the headers of `base` where it has none of its own. */
export function send(
  response: ServerResponse,
  reply: Reply,
  base: OutgoingHttpHeaders,
): void {
  response.statusCode = reply.status;
  setHeaders(response, exposed({ ...base, ...reply.headers }));
  response.end(reply.body);
}
