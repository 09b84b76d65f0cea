// Learning that a later handler has thrown.
//
// Express passes an error only to the layers after the one that threw, and those may
// turn it into an ordinary 4xx response.  So we append a layer of our own to each route
// that a keyed request reaches.

import type { ErrorRequestHandler, NextFunction, Request } from "express";

type Listener = (error: Error, next: NextFunction) => void;
type Route = Record<string, (handler: ErrorRequestHandler) => void>;

const listeners = new WeakMap<Request, Listener>();
const watchedMethods = new WeakMap<Route, Set<string>>();

const tellListener: ErrorRequestHandler = (error, request, _response, next) => {
  const listener = listeners.get(request);
  listeners.delete(request);
  if (listener) listener(error as Error, next);
  else next(error);
};

function watch(route: Route | undefined, method: string) {
  if (route === undefined) return;
  const methods = watchedMethods.get(route) ?? new Set();
  if (!methods.has(method)) route[method]?.(tellListener);
  watchedMethods.set(route, methods.add(method));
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
