// For examples/, which has no package of its own. Run it from the repository's root.

import { shared } from "./eslint.shared.js";

export default [
  ...shared(import.meta.dirname),
  {
    files: ["**/*.ts"],
    languageOptions: { parserOptions: { projectService: false, project: "tsconfig.examples.json" } },
  },
];
