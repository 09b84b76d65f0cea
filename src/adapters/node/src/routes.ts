// Learning that a later handler has thrown.
//
// Express passes an error only to the layers after the one that threw, and those may
// turn it into an ordinary 4xx response.  So in each route that a keyed request reaches,
// we step in before its own error handlers, and append a layer for those of the app.

import type { ErrorRequestHandler, NextFunction, Request } from "express";

type Listener = (error: Error, next: NextFunction) => void;
type Route = Record<string, (handler: ErrorRequestHandler) => void> & {
  stack: { handle: ErrorRequestHandler }[];
};

const listeners = new WeakMap<Request, Listener>();
const watchedMethods = new WeakMap<Route, Set<string>>();

/** Returns an error handler that tells the request's listener, and then runs `handler`. */
function afterListener(handler: ErrorRequestHandler): ErrorRequestHandler {
  return (error: Error, request, response, next) => {
    const listener = listeners.get(request);
    if (!listener) return handler(error, request, response, next);
    listeners.delete(request);
    listener(error, (passed) => {
      Promise.resolve()
        .then(() => handler(passed, request, response, next))
        .catch(next);
    });
  };
}

/** Express knows an error handler by its four parameters. */
function watch(route: Route | undefined, method: string) {
  if (route === undefined) return;
  let methods = watchedMethods.get(route);
  if (methods === undefined) {
    watchedMethods.set(route, (methods = new Set()));
    for (const layer of route.stack)
      if (layer.handle.length === 4) layer.handle = afterListener(layer.handle);
  }
  if (!methods.has(method))
    route[method]?.(
      afterListener((error, _request, _response, next) => next(error)),
    );
  methods.add(method);
}

/** Calls `listener` in place of the error handlers, if the request's handler throws. */
export function onRouteError(request: Request, listener: Listener): void {
  const method = request.method.toLowerCase();
  let route = request.route as Route | undefined;

  listeners.set(request, listener);
  watch(route, method);
  Object.defineProperty(request, "route", {
    configurable: true,
    get: () => route,
    set: (reached: Route) => watch((route = reached), method),
  });
}
