// The keys, which work wherever the focus is, and the help that lists them.
import { goTo, state, update } from "page/address.js";
import { button, element, factList } from "page/elements.js";
import { searchInput } from "page/search_box.js";
import { stepThroughTabs } from "page/tables/section.js";
import { toggleAll } from "page/timeline/rows.js";
import {
  followLink,
  measureSelection,
  selection,
  stepAcrossLanes,
  stepInLane,
  stepThroughMatches,
  toggleSelectedProcess,
  zoomToSelection,
} from "page/timeline/selection.js";
import { currentView, pan, showGpuWork, showWholeRun, zoom } from "page/timeline/view.js";

const ZOOM_FACTOR = 1.5;
// As a share of the view.
const PAN_STEP = 0.15;
// About how many pixels the panel of a selected kernel takes.
const PANEL_HEIGHT = 250;
/** They scroll the page unless the timeline has the focus. @type {Record<string, string>} */
const ARROWS = { ArrowLeft: "h", ArrowDown: "j", ArrowUp: "k", ArrowRight: "l" };

/** Keys act one after another, although some must wait for events to be unpacked. @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Acts, and scrolls to the timeline unless it is in view with room for the selection.
 * @param {() => unknown} act
 */
export function onTimeline(act) {
  const box = document.querySelector(".lanes")?.getBoundingClientRect();
  if (box && (box.top < 0 || box.bottom + PANEL_HEIGHT > innerHeight))
    document.getElementById("timeline")?.scrollIntoView();
  queue = queue.then(act).catch(reportError);
}

/**
 * Keeps the selection in place if it is in view, or else the middle.
 * @param {number} factor
 */
function zoomBy(factor) {
  const { start, end } = currentView();
  const { event } = selection;
  const time = event ? (event.start + event.end) / 2 : NaN;
  zoom(factor, time > start && time < end ? time : (start + end) / 2);
}

/** @param {1 | -1} direction */
function turnTab(direction) {
  stepThroughTabs(direction);
  goTo("tables");
}

function copyShown() {
  const scope = document.activeElement?.closest(".table") ?? document.activeElement?.closest("#tables");
  const copy = (scope ?? document).querySelector(".copyable button");
  if (copy instanceof HTMLElement) copy.click();
}

/** Clears one thing at a time. */
function clear() {
  if (state.event || state.gap || state.process) return update({ event: "", gap: "", process: "" });
  update(state.range ? { range: "" } : { search: "" });
}

/** @typedef {[keys: string, help: string, acts: Record<string, () => unknown>]} Binding */

/** @type {Binding[]} */
const TIMELINE_BINDINGS = [
  [
    "N, Shift-N",
    "The next and the previous match",
    { n: () => stepThroughMatches(1), N: () => stepThroughMatches(-1) },
  ],
  ["W, S", "Zoom in and out", { w: () => zoomBy(1 / ZOOM_FACTOR), s: () => zoomBy(ZOOM_FACTOR) }],
  ["A, D", "Move left and right", { a: () => pan(-PAN_STEP), d: () => pan(PAN_STEP) }],
  ["0, G", "Show the whole run, or the GPU's work", { 0: showWholeRun, g: showGpuWork }],
  ["H, L, or ← →", "Select the previous or the next event", { h: () => stepInLane(-1), l: () => stepInLane(1) }],
  ["K, J, or ↑ ↓", "Select in the row above or below", { k: () => stepAcrossLanes(-1), j: () => stepAcrossLanes(1) }],
  ["X", "Go from a kernel to its call, and back", { x: followLink }],
  ["F", "Zoom to the selection, or to the range", { f: zoomToSelection }],
  ["M", "Measure the selection, or the view", { m: measureSelection }],
  ["C, Shift-C", "Collapse or open the selected process, or all", { c: toggleSelectedProcess, C: toggleAll }],
];
/** @type {Binding[]} */
const PAGE_BINDINGS = [
  ["O, T", "Go to the overview, or the timeline", { o: () => goTo("overview"), t: () => goTo("timeline") }],
  ["B", "Go to the tables, where ↑ and ↓ choose a row", { b: () => goTo("tables") }],
  ["[, ]", "The previous or the next table", { "[": () => turnTab(-1), "]": () => turnTab(1) }],
  ["Y", "Copy the name or the command that is shown", { y: copyShown }],
  ["Esc", "Clear the selection, then the range, then the search", { Escape: clear }],
  ["?", "Show these keys", { "?": showHelp }],
  ["/", "Search", { "/": () => searchInput.select() }],
];

/** @param {Binding[]} bindings @param {string} key */
function actOf(bindings, key) {
  const binding = bindings.find(([, , acts]) => Object.hasOwn(acts, key));
  return binding?.[2][key];
}

/** @type {HTMLDialogElement} */
export const helpDialog = element(
  "dialog",
  { "aria-label": "Keys" },
  element("h2", {}, "Keys"),
  factList([...PAGE_BINDINGS, ...TIMELINE_BINDINGS].map(([keys, help]) => [keys, help])),
  button("Close", () => helpDialog.close()),
);

export function showHelp() {
  helpDialog.showModal();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  // Some layouts type brackets with AltGr, which counts as Ctrl and Alt.
  const isBrowsers = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isBrowsers || event.target === searchInput || helpDialog.open) return;
  const isOnCanvas = event.target instanceof HTMLCanvasElement;
  const key = (isOnCanvas && ARROWS[event.key]) || event.key;
  const timelineAct = actOf(TIMELINE_BINDINGS, key);
  const act = timelineAct ? () => onTimeline(timelineAct) : actOf(PAGE_BINDINGS, key);
  if (!act) return;
  event.preventDefault();
  act();
}
