// Idempotent requests and an outbox, on the PostgreSQL extension idemkey.

export { type Attempt, Failed, RetryLater } from "./attempt.js";
export { type Call, once } from "./claim.js";
export { Effect, type Outcome, type Owed } from "./effect.js";
export { type Event, onEvent } from "./events.js";
export { install } from "./install.js";
export type { Database, TransactionOf } from "./libraries.js";
export { type Problem, problem, sqlstate } from "./problem.js";
