// What POST /orders does, in any framework.  See ../README.md.
import { chargeWith, step } from "./charge.js";

export const BYTES = Buffer.from(Array.from({ length: 256 }, (_, i) => i));

/** Returns a function that places an order, and describes the response. */
export function shopWith(library) {
  const { db, raw, place, savepoint } = library;
  const charge = chargeWith(library);

  return async (tx, header, body) => {
    const [then, ...words] = (header("X-Then") ?? "").split(" ");
    const argument = words.join(" ");
    const [owner, item] = [header("X-User") ?? "", body?.item ?? "none"];
    const id = await place(tx, owner, item);

    if (then === "pause") await raw(tx, "SELECT pause(1)");
    if (then === "throw") throw new Error("a bug");
    if (then === "throw-404")
      throw Object.assign(new Error("no"), { status: 404 });
    if (then === "sql") await raw(tx, argument);
    if (then === "catch") await place(tx, owner, "invalid").catch(() => null);
    if (then === "inner") {
      await savepoint(tx, (inner) => place(inner, owner, "kept"));
      await savepoint(tx, async (inner) => {
        await place(inner, owner, "undone");
        await place(inner, owner, "invalid");
      }).catch(() => null);
    }
    const owed =
      then.startsWith("charge") &&
      (await charge.enqueue(tx, { order: id, item }));
    step("before the commit");

    const isBytes = then === "binary" || then === "stream";
    return {
      then,
      status: ["status", "catch"].includes(then) ? Number(argument) : 201,
      headers: {
        Location: `/orders/${id}`,
        "Set-Cookie": "session=secret",
        "X-Chosen": "yes",
        ...(isBytes && { "Content-Type": "image/png" }),
      },
      json: { id, item },
      afterwards() {
        if (then === "charge-now") charge.run(db, owed).catch(console.error);
      },
    };
  };
}
