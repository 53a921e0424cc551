import js from "@eslint/js";
import reactHooks from "eslint-plugin-react-hooks";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

const FLOATS = "Amounts are decimal strings: use src/format/decimal.ts.";

export default defineConfig(
  globalIgnores(["dist", "src/generated"]),
  js.configs.recommended,
  typescript.configs.strict,
  reactHooks.configs.flat.recommended,
  {
    files: ["src/**/*.{ts,tsx}"],
    rules: {
      "no-restricted-globals": ["error", { name: "parseFloat", message: FLOATS }],
      "no-restricted-syntax": [
        "error",
        { selector: "CallExpression[callee.name='Number']", message: FLOATS },
        { selector: "MemberExpression[property.name='parseFloat']", message: FLOATS },
        { selector: "UnaryExpression[operator='+']", message: FLOATS },
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: "Users' text stays text." },
      ],
    },
  },
);
