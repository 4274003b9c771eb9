// The report's scripts share one page. Each names what it takes from the others and from the browser.
const rules = ["no-undef", "no-unused-vars", "no-redeclare", "no-unreachable", "no-dupe-keys",
  "no-const-assign", "no-fallthrough", "no-implied-eval", "no-eval", "prefer-const"];
const browser = ["document", "window", "devicePixelRatio", "requestAnimationFrame", "getComputedStyle",
  "atob", "Path2D", "ResizeObserver", "matchMedia"];

export default [{
  languageOptions: { sourceType: "script", globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
  rules: Object.fromEntries(rules.map((name) => [name, "error"])),
  files: ["**/*.js"],
}];
