import * as apps from "./apps.js";
import { connect } from "./libraries.js";

const { FRAMEWORK, LIBRARY, SOCKET } = process.env;

// One of the libraries also covers Express 4.
const version = LIBRARY === "knex" ? "express4" : "express";
const app = await apps[FRAMEWORK](await connect(LIBRARY), version);

if (FRAMEWORK === "hono")
  (await import("@hono/node-server")).createAdaptorServer(app).listen(SOCKET);
else app.listen(FRAMEWORK === "fastify" ? { path: SOCKET } : SOCKET);
