// For examples/, which has no package of its own. Run it from the repository's root.

import { shared } from "./eslint.shared.js";

export default [
  ...shared(import.meta.dirname),
  {
    files: ["**/*.ts"],
    languageOptions: { parserOptions: { projectService: false, project: "tsconfig.examples.json" } },
    // A program's `ctx.log` need not be awaited.
    rules: { "@typescript-eslint/no-floating-promises": ["error", { allowForKnownSafeCalls: ["log"] }] },
  },
];
