// Telling the application what happens, for its metrics and logs.

import { channel } from "node:diagnostics_channel";

/** The end of a request, or of an attempt at an effect */
export interface Event {
  kind: "first_run" | "replay" | "unkeyed" | "refusal" | "failure" | "effect";
  operation: string;
  key: string | null;
  scope: string | null;
  seconds: number;
  /** The SQLSTATE of a refusal */
  code?: string;
  /** The state of an effect, as idemkey.status() names it, and the attempt's number */
  state?: string;
  attempt?: number;
}

// A channel belongs to the process, so it also reaches a copy of us in another bundle.
const events = channel("pg-idemkey");

/** Has each event of this process passed to `callback`.  Returns what stops that. */
export function onEvent(callback: (event: Event) => unknown): () => void {
  if (typeof callback !== "function")
    throw new TypeError("onEvent() needs a function");
  // The event has happened, so an error of the callback must not change the answer.
  const listener = (event: unknown) =>
    void new Promise((resolve) => resolve(callback(event as Event))).catch(
      (error) => console.error("the callback of onEvent() failed", error),
    );
  events.subscribe(listener);
  return () => void events.unsubscribe(listener);
}

/** Starts timing some work, and returns the function that tells of its end. */
export function timed(
  start = performance.now(),
): (event: Omit<Event, "seconds">) => void {
  return (event) => {
    if (events.hasSubscribers)
      events.publish({ ...event, seconds: (performance.now() - start) / 1000 });
  };
}
