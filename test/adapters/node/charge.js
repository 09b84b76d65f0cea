import { appendFileSync } from "node:fs";
import { Effect, Failed, onEvent, RetryLater } from "pg-idemkey";

if (process.env.EVENTS)
  onEvent((event) => {
    appendFileSync(process.env.EVENTS, `${JSON.stringify(event)}\n`);
    throw new Error("a bug in the callback");
  });

export function step(name) {
  if (process.env.DIE_AT === name) process.kill(process.pid, "SIGKILL");
}

export const chargeWith = (library) =>
  new Effect("charge", {
    perform({ request, number, downstreamKey }) {
      step("before the call");
      if (request.item === "declined") throw new Failed("declined");
      if (request.item === "busy" && number === 1)
        throw new RetryLater("busy", 0);
      appendFileSync(process.env.CHARGES, `${downstreamKey}\n`);
      if (request.item === "timeout") throw new Error("timed out\0");
      step("after the call");
      return {
        charge: "ch_1",
        note: request.item === "binary" ? "\0\ud800" : "",
      };
    },
    async onSuccess(tx, { request }) {
      await library.raw(
        tx,
        `UPDATE orders SET paid = paid + 1 WHERE id = ${request.order}`,
      );
      if (request.item === "unsaved") throw new Error("a bug");
      if (request.item === "caught")
        await library.raw(tx, "SELECT 1 / 0").catch(() => null);
      step("before the report commits");
    },
    onFailure: (tx, { request }) =>
      library.raw(
        tx,
        `UPDATE orders SET paid = -1 WHERE id = ${request.order}`,
      ),
  });
