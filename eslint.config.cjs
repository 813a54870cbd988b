// `cargo xtask lint` installs these, and points NODE_PATH at them.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { files: ["crates/st-web/assets/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
];
