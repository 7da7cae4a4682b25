// Clears the last build, and copies gen/ts into the package, where its imports resolve.

import { cpSync, rmSync } from "node:fs";

for (const folder of ["dist", "src/gen"]) rmSync(folder, { recursive: true, force: true });
cpSync("../../gen/ts", "src/gen", { recursive: true });
