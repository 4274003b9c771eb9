// The page's state, which lives in the address, so that a link can be shared and Back works.

/** @type {State} */
const EMPTY = {
  view: "",
  range: "",
  event: "",
  gap: "",
  process: "",
  toggled: "",
  search: "",
  tab: "",
  row: "",
  at: "",
};
const KEYS = /** @type {(keyof State)[]} */ (Object.keys(EMPTY));
// Browsers refuse a page that rewrites its address for every frame.
const WRITE_DELAY_MS = 350;

export const state = readAddress();
/** @type {{keys: (keyof State)[], react: () => void}[]} */
const watchers = [];
/** The gesture that made the current entry of the history. More of it rewrites that entry. */
let currentGesture = "";
let pendingWrite = 0;

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const found = { ...EMPTY };
  for (const key of KEYS) found[key] = parameters.get(key) ?? "";
  return found;
}

/** @param {Partial<State>} values */
export function addressOf(values) {
  const pairs = Object.entries(values).filter(([, value]) => value !== "");
  return `#${new URLSearchParams(pairs)}`;
}

/**
 * Calls a function whenever one of some keys changes.
 * @param {(keyof State)[]} keys
 * @param {() => void} react
 */
export function watch(keys, react) {
  watchers.push({ keys, react });
}

/** @param {State} next */
function apply(next) {
  const changed = KEYS.filter((key) => next[key] !== state[key]);
  Object.assign(state, next);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}

function cancelWrite() {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
}

function rewriteAddress() {
  cancelWrite();
  history.replaceState(null, "", addressOf(state));
}

/**
 * Changes the state. Changes in a row of one `gesture`, such as zooming, are one step of the history.
 * @param {Partial<State>} change
 */
export function update(change, gesture = "") {
  const next = { ...state, ...change };
  if (KEYS.every((key) => next[key] === state[key])) return;

  if (gesture !== "" && gesture === currentGesture) {
    pendingWrite ||= setTimeout(rewriteAddress, WRITE_DELAY_MS);
  } else {
    if (pendingWrite) rewriteAddress();
    history.pushState(null, "", addressOf(next));
  }
  currentGesture = gesture;
  apply(next);
}

/** Makes the next change a new step of the history. */
export function endGesture() {
  currentGesture = "";
}

/**
 * Scrolls to a section, and gives it the keyboard.
 * @param {string} id
 */
export function goTo(id) {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  const target = section?.querySelector("[data-first-focus]");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * Follows a link within the page.
 * @param {Partial<State>} change
 */
export function navigate(change) {
  update(change);
  if (change.at) goTo(change.at);
}

/** @param {Span} span */
export function spanText({ start, end }) {
  return [start, end].map((time) => Math.round(time * 100) / 100).join("_");
}

/** @param {string} text @returns {Span | null} */
export function parseSpan(text) {
  const [start, end] = text.split("_").map(Number);
  return Number.isFinite(end - start) && start <= end ? { start, end } : null;
}

/**
 * The item whose index a value of the state is.
 * @template T
 * @param {T[]} items
 * @param {string} text
 */
export function itemAt(items, text) {
  return text === "" ? undefined : items[Number(text)];
}

addEventListener("popstate", () => {
  cancelWrite();
  endGesture();
  apply(readAddress());
});
