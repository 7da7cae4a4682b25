// Packs the last build, installs it outside the checkout as a user would, and compiles and runs the
// tests there. RUNMESH names the server's binary. Arguments name test files, like `watch`.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";

const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const folder = mkdtempSync(join(tmpdir(), "runmesh-typescript-"));
const env = { ...process.env, RUNMESH: resolve(process.env.RUNMESH ?? "../../bin/runmesh") };
const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, env, stdio: "inherit" });

try {
  run(".", "npm", "pack", "--ignore-scripts", "--loglevel", "error", "--pack-destination", folder);
  const [tarball] = readdirSync(folder);
  const pinned = ["zod", "@types/node"].map((name) => `${name}@${devDependencies[name]}`);
  writeFileSync(join(folder, "package.json"), '{"type": "module", "private": true}');
  const quietly = ["--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"];
  run(folder, "npm", "install", ...quietly, `./${tarball}`, ...pinned);

  for (const path of ["test", "tsconfig.base.json", "../scenario.yaml", "../../schema/workflow.schema.json"]) {
    cpSync(path, join(folder, path.replace(/.*\//, "")), { recursive: true });
  }
  run(folder, process.execPath, resolve("node_modules/typescript/bin/tsc"), "-p", "test", "--noEmit", "false");

  const chosen = process.argv.slice(2).map((name) => `${name}.test.js`);
  const all = readdirSync(join(folder, "test")).filter((name) => name.endsWith(".test.js"));
  const files = (chosen.length > 0 ? chosen : all).map((name) => join("test", name));
  const flags = ["--experimental-websocket", "--test", "--test-reporter=spec", "--test-timeout=60000"];
  run(folder, process.execPath, ...flags, ...files);
} catch (error) {
  process.stderr.write(`${error.message}\n`);
  process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
