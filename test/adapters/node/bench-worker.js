// A worker for ../throughput.py: ours, or graphile-worker if PEER is "default" or "quiet".
import { writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import pg from "pg";
import { Effect } from "pg-idemkey";

const [count, delay, writes] = process.argv.slice(2).map(Number);
const PAY = "UPDATE orders SET paid = 1 WHERE id = $1";
const stop = new AbortController();
const times = [];

async function perform(id) {
  if (
    times.push([id, (performance.timeOrigin + performance.now()) / 1000]) ===
    count
  )
    stop.abort();
  if (delay) await setTimeout(1000 * delay);
}

if (process.env.PEER) {
  const { Logger, run } = await import("graphile-worker");
  const charge = async ({ id }, { query }) => {
    await perform(id);
    if (writes) await query(PAY, [id]);
  };
  const quiet = process.env.PEER === "quiet" && {
    logger: new Logger(() => () => {}),
  };
  const runner = await run({ concurrency: 10, taskList: { charge }, ...quiet });
  stop.signal.addEventListener("abort", () => runner.stop());
  await runner.promise;
} else {
  const pool = new pg.Pool();
  await new Effect("charge", {
    perform: ({ request }) => perform(request.id),
    onSuccess: writes
      ? (tx, { request }) => tx.query(PAY, [request.id])
      : undefined,
  }).work(pool, { concurrency: 10, signal: stop.signal });
  await pool.end();
}
writeFileSync(process.env.CHARGES, JSON.stringify(times));
