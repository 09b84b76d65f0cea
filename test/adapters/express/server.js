import { makeApp } from "./app.js";
import { libraries } from "./libraries.js";

// One of the libraries also covers Express 4, and mounting with app.use().
const isKnex = process.env.LIBRARY === "knex";
const { default: express } = await import(isKnex ? "express4" : "express");

makeApp(express, await libraries[process.env.LIBRARY](), isKnex).listen(
  process.env.SOCKET,
);
