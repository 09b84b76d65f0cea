// Builds dist/cjs, which Node loads for both require and import, and dist/esm, for bundlers
// and browsers.  One copy for Node keeps a claim that is made under one form visible to the other.

import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";

const tsc = (...options) =>
  execFileSync(
    process.execPath,
    ["node_modules/typescript/bin/tsc", ...options],
    { stdio: "inherit" },
  );

rmSync("dist", { recursive: true, force: true });
tsc("--outDir", "dist/esm");
tsc("--outDir", "dist/cjs", "--module", "commonjs", "--noCheck");
writeFileSync("dist/cjs/package.json", '{"type": "commonjs"}\n');

const script = JSON.stringify(readFileSync("sql/install.sql", "utf8"));
writeFileSync("dist/esm/script.js", `export const SCRIPT = ${script};\n`);
writeFileSync("dist/cjs/script.js", `exports.SCRIPT = ${script};\n`);
