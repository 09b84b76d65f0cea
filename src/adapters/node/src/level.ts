// Keeping a transaction's savepoints apart from each other and from its own statements.
//
// They all share one connection.  So row locks do not separate savepoints that overlap, and
// the rollback of one undoes whatever else was sent while it was open.

import type { Loan } from "./loan.js";

/** The lent transaction, or one savepoint of it */
export class Level {
  readonly #running = new Set<Promise<unknown>>();
  #statementCount = 0;
  #lastSavepoint: Promise<unknown> = Promise.resolve();

  constructor(
    readonly loan: Loan,
    private readonly parent?: Level,
  ) {}

  /** Notes that a statement of this level is running, and returns a promise of its result. */
  track<T>(statement: Promise<T>): Promise<T> {
    this.#statementCount++;
    this.#running.add(statement);
    return this.loan.track(
      statement.finally(() => this.#running.delete(statement)),
    );
  }

  /** Runs a savepoint, once this level's earlier savepoints and statements have finished. */
  nest(savepoint: () => unknown): Promise<unknown> {
    const turn = this.#lastSavepoint.then(async () => {
      while (this.#running.size > 0) await Promise.allSettled(this.#running);
      if (this.loan.ended) throw this.loan.refusal();

      const before = this.#countWithParents();
      try {
        return await savepoint();
      } catch (cause) {
        if (this.#countWithParents() !== before)
          this.loan.failure ??= new Error(
            "a savepoint's rollback undid a statement from outside it: while a savepoint is open, use only the transaction that its function received",
            { cause },
          );
        throw cause;
      }
    });
    this.#lastSavepoint = turn.catch(() => {});
    return this.loan.track(turn);
  }

  #countWithParents(): number {
    const { parent } = this;
    return this.#statementCount + (parent ? parent.#countWithParents() : 0);
  }
}
