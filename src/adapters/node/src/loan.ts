// The time for which the application's code may use a transaction of ours.

import { setImmediate } from "node:timers/promises";

export class Loan {
  readonly #running = new Set<Promise<unknown>>();
  readonly #cleanUps = new Set<() => void>();

  /** Once the loan has ended, each use of the transaction must fail. */
  ended = false;
  /** Set if a write has been lost, so that the transaction must not commit */
  failure?: Error;

  /** `onNested` is told of each savepoint that the application gets as a transaction. */
  constructor(readonly onNested: (tx: object) => void) {}

  /** Returns the error for a use that comes too late. */
  refusal(): Error {
    return new Error(
      "this transaction has ended: use tx only until the function that received it has finished",
    );
  }

  /** Notes that a statement is running, and returns a promise of its result. */
  track<T>(statement: Promise<T>): Promise<T> {
    this.#running.add(statement);
    return statement.finally(() => this.#running.delete(statement));
  }

  /** Waits until no statement is running, and none follows at once from the last. */
  async idle(): Promise<void> {
    do {
      await Promise.allSettled(this.#running);
      await setImmediate();
    } while (this.#running.size > 0);
  }

  /** Has `cleanUp` called when the loan ends.  Returns a function that cancels that. */
  onEnd(cleanUp: () => void): () => void {
    this.#cleanUps.add(cleanUp);
    return () => this.#cleanUps.delete(cleanUp);
  }

  end(): void {
    this.ended = true;
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.#cleanUps.clear();
  }
}
