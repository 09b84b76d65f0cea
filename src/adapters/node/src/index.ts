// Idempotent requests and an outbox, on the PostgreSQL extension idemkey.

export { type Call, once } from "./claim.js";
export { type Database, sqlstate } from "./database.js";
export {
  type Attempt,
  Effect,
  Failed,
  type Outcome,
  type Owed,
  RetryLater,
} from "./effect.js";
export { type Problem, problem } from "./problem.js";
