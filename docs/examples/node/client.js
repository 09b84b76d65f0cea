// Places an order at the checkout service, however often it has to be retried.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const ATTEMPTS = 4;
const SERVICE = process.env.CHECKOUT_URL ?? "http://127.0.0.1:3000";

async function post(key, order) {
  const response = await fetch(`${SERVICE}/orders`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Idempotency-Key": key },
    body: JSON.stringify(order),
    signal: AbortSignal.timeout(5000),
  });
  if (response.status === 409 || response.status >= 500) {
    throw new Error(`status ${response.status}`);
  }
  const replayed = response.headers.has("Idempotent-Replayed");
  return { ...(await response.json()), replayed };
}

async function placeOrder(key, order) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    await sleep(100 * (2 ** attempt - 1));
    try {
      return await post(key, order);
    } catch (error) {
      console.error(error.message);
    }
  }
  return { error: `outcome unknown: try again with key ${key}` };
}

// The key is made once, before the first attempt.
const [cart_id, cents, key = randomUUID()] = process.argv.slice(2);
const answer = await placeOrder(key, { cart_id, amount_cents: Number(cents) });

if (answer.error) {
  console.error(answer.error);
  process.exitCode = 1;
} else {
  console.log("order", answer.id, answer.replayed ? "replayed" : "placed");
}
