module.exports = {
  root: true,
  extends: "eslint:recommended",
  env: { browser: true, es6: true },
  parserOptions: { ecmaVersion: 2019 },
  rules: {
    // The scripts share one scope. tsc sees them all at once, and finds the names that none defines.
    "no-undef": "off",
    "no-unused-vars": ["error", { vars: "local", argsIgnorePattern: "^_" }],
    // Names from a program must stay text.
    "no-eval": "error",
    "no-implied-eval": "error",
    "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "outerHTML" },
      { property: "insertAdjacentHTML" }, { object: "document", property: "write" }],
    "eqeqeq": "error",
    "indent": ["error", 2],
    "max-len": ["error", 100],
    "no-shadow": "error",
    "no-var": "error",
    "prefer-const": "error",
    "quotes": ["error", "double"],
    "semi": "error",
  },
};
