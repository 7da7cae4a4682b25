// The rules for all TypeScript in this repository. Another package calls `shared(import.meta.dirname)`.

import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import hooks from "eslint-plugin-react-hooks";
import ts from "typescript-eslint";

export function shared(root) {
  return defineConfig(
    globalIgnores(["dist", "src/gen"]),
    js.configs.recommended,
    {
      files: ["**/*.ts", "**/*.tsx"],
      extends: [ts.configs.strictTypeChecked, ts.configs.stylisticTypeChecked],
      languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: root } },
      rules: {
        "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
        "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      },
    },
    {
      files: ["**/*.tsx", "src/**/*.ts"],
      plugins: { "react-hooks": hooks },
      rules: { "react-hooks/rules-of-hooks": "error", "react-hooks/exhaustive-deps": "error" },
    },
    {
      files: ["test/**/*.ts"],
      rules: {
        // The runner awaits what `test` returns.
        "@typescript-eslint/no-floating-promises": [
          "error",
          { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "describe"] }] },
        ],
      },
    },
  );
}
