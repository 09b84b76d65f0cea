#!/usr/bin/env node
// The command that prints the install script, for a migration.

import { SCRIPT } from "./script.js";

if (process.argv.slice(2).join(" ") === "sql") console.log(SCRIPT.trimEnd());
else {
  console.error(
    "usage: pg-idemkey sql    print the script that installs idemkey",
  );
  process.exitCode = 2;
}
