// Holding back a handler's response until its transaction has ended.

import type { OutgoingHttpHeaders, ServerResponse } from "node:http";

export interface Reply {
  status: number;
  headers: OutgoingHttpHeaders;
  body: Buffer;
}

/**
 * Collects what is written to the response, and passes it to `onEnd` instead of sending
 * it.  Returns a function that makes the response writable again.
 */
export function holdBack(
  response: ServerResponse,
  onEnd: (reply: Reply) => void,
): () => void {
  /* eslint-disable-next-line @typescript-eslint/unbound-method -- only put back */
  const { write, end, writeHead, flushHeaders } = response;
  const chunks: Buffer[] = [];

  const collect = (args: unknown[]) => {
    const [chunk, encoding] = args.filter((each) => typeof each !== "function");
    if (typeof chunk === "string")
      chunks.push(Buffer.from(chunk, encoding as BufferEncoding | undefined));
    else if (chunk instanceof Uint8Array) chunks.push(Buffer.from(chunk));

    const callback = args.at(-1);
    if (typeof callback === "function") process.nextTick(callback);
  };

  Object.assign(response, {
    flushHeaders() {},
    writeHead(status: number, ...rest: unknown[]) {
      const given = rest.find((each) => typeof each === "object") ?? {};
      const list = (
        Array.isArray(given) ? given : Object.entries(given).flat()
      ) as string[];
      for (let i = 0; i < list.length; i += 2)
        response.setHeader(list[i] as string, list[i + 1] as string);
      response.statusCode = status;
      return response;
    },
    write(...args: unknown[]) {
      collect(args);
      return true;
    },
    end(...args: unknown[]) {
      collect(args);
      const { statusCode: status } = response;
      onEnd({
        status,
        headers: response.getHeaders(),
        body: Buffer.concat(chunks),
      });
      return response;
    },
  });
  return () => Object.assign(response, { write, end, writeHead, flushHeaders });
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

export function send(response: ServerResponse, reply: Reply): void {
  response.statusCode = reply.status;
  setHeaders(response, reply.headers);
  response.end(reply.body);
}
