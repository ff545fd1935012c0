import js from "@eslint/js";
import globals from "globals";

const dashboard = ["server/web/ui/**"];

export default [
  js.configs.recommended,
  { ignores: dashboard, languageOptions: { globals: globals.node } },
  {
    files: dashboard.map((folder) => `${folder}/*.js`),
    languageOptions: { globals: globals.browser },
    rules: {
      // Keys and payloads must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
