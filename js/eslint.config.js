import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      // Only static imports of neighbours are linked: see link.js.
      "no-restricted-imports": ["error", { patterns: [{ regex: "^(?!\\./[\\w-]+\\.js$)" }] }],
      // Users' text must stay text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
];
