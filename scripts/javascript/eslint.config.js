// scripts/check_javascript.py copies this beside the packages that it installs, and runs it from the repository's root.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".envs/", "build/", "dist/"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: { eqeqeq: "error", "no-nested-ternary": "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["npm/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  {
    files: ["src/agent_mail/person/page/files/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      complexity: ["error", 15],
      // Mail stays text.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
