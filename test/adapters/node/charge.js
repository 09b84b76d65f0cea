import { appendFileSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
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
    async perform({ request, number, downstreamKey }) {
      step("before the call");
      if (request.item === "declined") throw new Failed("declined");
      if (request.item === "busy" && number === 1)
        throw new RetryLater("busy", 0);
      if (request.item === "down") throw new RetryLater("down", request.delay);
      appendFileSync(process.env.CHARGES, `${downstreamKey}\n`);
      while (request.held && !existsSync(`${process.env.CHARGES}.open`))
        await setTimeout(10, null, { ref: false });
      if (request.item === "timeout")
        throw new Error("timed out\0", { cause: new Error("no route") });
      if (request.item === "returned") return new Failed("declined");
      step("after the call");
      const result = { charge: "ch_1", note: request.note };
      if (request.item === "binary") result.note = "\0\ud800";
      if (request.item === "huge") result.note = "x".repeat(17e6);
      if (request.item === "cyclic") result.note = result;
      return result;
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
