// The section of tables. It shows one tab at a time, for each run, and follows the range and the search.
import { parseSpan, state, update, watch } from "page/address.js";
import { flameTab } from "page/charts/flame.js";
import { runPrefix, runs } from "page/data.js";
import { banner, button, element, fill, hint } from "page/elements.js";
import { canMeasure, measureRange, measureWhole } from "page/events/measuring.js";
import { formatMoment, formatTime } from "page/format.js";
import { callsTab, copiesTab, rangesTab } from "page/tables/activity.js";
import { changesTab } from "page/tables/changes.js";
import { findingsTab } from "page/tables/findings.js";
import { gemmsTab } from "page/tables/gemms.js";
import { gpusTab, idleTab } from "page/tables/gpus.js";
import { collectivesTab, ranksTab } from "page/tables/job.js";
import { kernelsTab } from "page/tables/kernels.js";
import { subheading } from "page/tables/notes.js";
import { followChosenRow } from "page/tables/table.js";

// A range is summed once it has stopped changing for this long.
const SETTLING_MS = 120;

const tabs = [
  changesTab,
  kernelsTab,
  gemmsTab,
  flameTab,
  idleTab,
  copiesTab,
  collectivesTab,
  ranksTab,
  rangesTab,
  callsTab,
  gpusTab,
  findingsTab,
].filter((tab) => runs.some(tab.isUseful));

const tabButtons = tabs.map(({ id, title }) =>
  element("button", { type: "button", role: "tab", onclick: () => update({ tab: id, row: "" }) }, title),
);
const rangeNote = element("div", { id: "range" });
const panel = element("div", { role: "tabpanel", tabindex: -1, "data-first-focus": true });
/** What the tables are about. @type {{range: Span | null, measured: Measured[]}} */
let subject = { range: null, measured: measureWhole() };

function currentTab() {
  return tabs.find(({ id }) => id === state.tab) ?? tabs[0];
}

/** @param {1 | -1} direction */
export function stepThroughTabs(direction) {
  const index = (tabs.indexOf(currentTab()) + direction + tabs.length) % tabs.length;
  update({ tab: tabs[index].id, row: "" }, "tab");
}

/** @param {Tab} tab @param {number} index */
function renderRun(tab, index) {
  const measured = subject.measured.filter(({ kind }) => kind.run === index);
  return tab.render({ run: runs[index], index, range: subject.range, measured });
}

function render() {
  const tab = currentTab();
  for (const [index, tabButton] of tabButtons.entries()) tabButton.ariaSelected = String(tabs[index] === tab);
  if (runs.length === 1 || tab.isShared) return fill(panel, renderRun(tab, 0));
  const sides = runs.map((run, index) =>
    element("div", {}, subheading(runPrefix(index) + run.path), renderRun(tab, index)),
  );
  fill(panel, element("div", { class: "pair" }, sides));
}

/** @param {Span} range @param {string} what */
function noteRange({ start, end }, what) {
  const span = `the ${formatTime(end - start)} from ${formatMoment(start)} to ${formatMoment(end)}`;
  const clear = button("Whole run", () => update({ range: "" }), "Esc");
  fill(rangeNote, element("p", { class: "note" }, `${what} ${span}. `, clear));
}

async function followRange() {
  const text = state.range;
  const range = parseSpan(text);
  const isWanted = () => state.range === text;
  if (range && canMeasure(range)) {
    panel.ariaBusy = "true";
    noteRange(range, "Summing");
    await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
    const measured = isWanted() ? await measureRange(range, isWanted) : [];
    if (!isWanted()) return;
    subject = { range, measured };
    noteRange(range, "Only what starts in");
  } else {
    subject = { range: null, measured: measureWhole() };
    fill(rangeNote, range && banner("This file lacks some events of the range, so the tables are of the whole run."));
  }
  panel.ariaBusy = "false";
  render();
}

/**
 * Down from the section's start leads into its table.
 * @param {KeyboardEvent} event
 */
function enterTable(event) {
  const row = panel.querySelector("tr[aria-selected=true]");
  if (event.target !== panel || event.key !== "ArrowDown" || !(row instanceof HTMLElement)) return;
  event.preventDefault();
  row.focus();
}

export function tablesSection() {
  watch(["range"], followRange);
  watch(["tab", "search"], render);
  watch(["row"], () => followChosenRow(panel));
  panel.addEventListener("keydown", enterTable);
  followRange();
  const heading = element("div", { class: "heading", role: "tablist" }, tabButtons, hint("[ and ]"));
  return element("section", { id: "tables" }, heading, rangeNote, panel);
}
