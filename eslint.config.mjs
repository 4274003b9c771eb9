// The report's modules. `tsc` checks their names and their types.
const rules = ["no-unused-vars", "no-redeclare", "no-unreachable", "no-dupe-keys", "no-const-assign",
  "no-fallthrough", "no-implied-eval", "no-eval", "no-var", "prefer-const", "eqeqeq"];
// Text from a trace must stay text.
const parsersOfMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [{
  rules: {
    ...Object.fromEntries(rules.map((name) => [name, "error"])),
    "no-restricted-properties": ["error", ...parsersOfMarkup.map((property) => ({ property }))],
  },
  files: ["**/*.js"],
}];
