// The usual hand-written middleware, as the benchmark's peer
import { createHash } from "node:crypto";

export function byHand(library, placeOrder, header, body) {
  const name = [header("X-User"), header("Idempotency-Key")];
  const hash = createHash("sha256").update(JSON.stringify(body)).digest("hex");

  return library.transaction(async (tx) => {
    const query = (text, ...more) =>
      library.bound(tx, text, [...name, ...more]);
    const added = await query(
      "INSERT INTO keys VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING key",
      hash,
    );
    if (added.length === 0) {
      const [saved] = await query(
        "SELECT hash, response FROM keys WHERE (scope, key) = ($1, $2)",
      );
      if (saved.hash !== hash) throw new Error("the key was reused");
      return JSON.parse(saved.response);
    }
    const { json } = await placeOrder(tx, header, body);
    await query(
      "UPDATE keys SET response = $3 WHERE (scope, key) = ($1, $2)",
      JSON.stringify(json),
    );
    return json;
  });
}
