import { Readable } from "node:stream";
import { idempotent } from "pg-idemkey/express";
import { chargeWith, step } from "./charge.js";

const BYTES = Buffer.from(Array.from({ length: 256 }, (_, i) => i));

/** With `everywhere`, the middleware is mounted by app.use() rather than on the route. */
export function makeApp(express, library, everywhere = false) {
  const { db, raw, place, transaction } = library;
  const charge = chargeWith(library);

  async function placeOrder(request, response) {
    const [then, argument] = (request.get("X-Then") ?? "").split(" ");
    const [owner, item] = [request.get("X-User"), request.body?.item ?? "none"];
    const id = await place(db, owner, item);
    let status = 201;

    if (then === "pause") await raw(db, "SELECT pause(1)");
    if (then === "throw") throw new Error("a bug");
    if (then === "throw-404")
      throw Object.assign(new Error("no"), { status: 404 });
    if (then === "fail") await raw(db, `SELECT fail('${argument}')`);
    if (then === "catch") await place(db, owner, "invalid").catch(() => null);
    if (then === "status" || then === "catch") status = Number(argument);
    if (then === "inner") {
      await transaction((tx) => place(tx, owner, "kept"));
      await transaction(async (tx) => {
        await place(tx, owner, "undone");
        await place(tx, owner, "invalid");
      }).catch(() => null);
    }
    const owed =
      then.startsWith("charge") &&
      (await charge.enqueue(db, { order: id, item }));
    step("before the commit");

    response
      .status(status)
      .location(`/orders/${id}`)
      .cookie("session", "secret");
    response.set("X-Chosen", "yes");
    if (then === "binary") response.type("png").send(BYTES);
    else if (then === "stream")
      Readable.from([BYTES, BYTES]).pipe(response.type("png"));
    else response.json({ id, item });

    if (then === "charge-now") await charge.run(db, owed);
  }

  const keyed = idempotent(library.pool, {
    scope: (request) => request.get("X-User"),
    headers: ["X-Chosen"],
  });
  const handler = (request, response, next) =>
    placeOrder(request, response).catch(next);

  const app = express().use(
    express.json(),
    express.urlencoded({ extended: false }),
  );
  app.use(express.raw());
  if (everywhere) app.use(keyed);
  app.get("/orders", everywhere ? [] : keyed, (_, response) =>
    response.json([]),
  );
  app.post("/orders", keyed, keyed, handler);
  return app;
}
