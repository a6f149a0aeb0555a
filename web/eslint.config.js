// Run from the repository's root, since ESLint looks no higher than where it starts.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["web/**", "editors/**"], languageOptions: { globals: globals.node } },
];
