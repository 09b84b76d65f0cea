import { chargeWith } from "./charge.js";
import { connect } from "./libraries.js";

const library = await connect(process.env.LIBRARY);
const charge = chargeWith(library);
const [command, key, scope] = process.argv.slice(2);

if (command === "drain") await charge.drain(library.db);
else if (command === "work") {
  const stop = new AbortController();
  process.on("SIGTERM", () => stop.abort());
  await charge.work(library.db, {
    signal: stop.signal,
    concurrency: Number(key ?? 1),
  });
} else {
  const found = { key, scope, attempt: 1, outcome: command, note: "looked up" };
  console.log(await charge.resolve(library.db, found));
}
await library.close();
