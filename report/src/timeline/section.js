// The timeline's section: its tools, its canvas and the panel of the selection.
import { itemAt, state, watch } from "page/address.js";
import { data, gaps, groups, runs } from "page/data.js";
import { banner, button, code, element, hint } from "page/elements.js";
import { load } from "page/events/blocks.js";
import { commandOn, counted, formatMoment, timeFlag } from "page/format.js";
import { Frame } from "page/timeline/frame.js";
import { lanesOfGap } from "page/timeline/marks.js";
import { paint } from "page/timeline/painter.js";
import { selectionPanel } from "page/timeline/panel.js";
import { Pointer } from "page/timeline/pointer.js";
import { AXIS_HEIGHT, ROW_HEIGHT, currentRows, headingOf, rowOf, toggleAll } from "page/timeline/rows.js";
import { loadSelection, onSelection, selection } from "page/timeline/selection.js";
import { showGpuWork, showWholeRun } from "page/timeline/view.js";

// Few are asked for at once, so that those which the view has left behind never are.
const MOST_LOADS = 6;

const canvas = element("canvas", {
  tabindex: 0,
  role: "application",
  "aria-label": "Timeline. The arrow keys select events.",
  "aria-busy": true,
  "data-first-focus": true,
});
// The canvas holds only the rows in view. It stays put while its tall parent scrolls.
const allRows = element("div", {}, canvas);
const scroller = element("div", { class: "lanes", tabindex: -1 }, allRows);
/** @type {Set<Block>} */
const loading = new Set();
let pendingFrame = 0;

function requestDraw() {
  canvas.ariaBusy = "true";
  pendingFrame ||= requestAnimationFrame(draw);
}

/** @param {Block} block */
async function loadAndDraw(block) {
  loading.add(block);
  await load(block);
  loading.delete(block);
  requestDraw();
}

function fitRows() {
  allRows.style.height = `${AXIS_HEIGHT + currentRows().length * ROW_HEIGHT + 4}px`;
}

function draw() {
  pendingFrame = 0;
  const context = canvas.getContext("2d", { alpha: false });
  if (!context) return;
  const frame = new Frame(scroller);
  const width = Math.round(frame.width * devicePixelRatio);
  const height = Math.round(frame.height * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) {
    Object.assign(canvas, { width, height });
    canvas.style.height = `${frame.height}px`;
  }
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);

  const wanted = paint(context, frame);
  canvas.ariaBusy = String(wanted.length > 0);
  for (const block of wanted) {
    if (loading.size < MOST_LOADS && !loading.has(block)) loadAndDraw(block);
  }
}

/** @param {number} row */
function scrollToRow(row) {
  const frame = new Frame(scroller);
  const top = frame.topOf(row);
  const isInView = top >= AXIS_HEIGHT && top + ROW_HEIGHT <= frame.height;
  if (!isInView) scroller.scrollTop = (row - 1) * ROW_HEIGHT;
}

function scrollToMark() {
  const gap = itemAt(gaps, state.gap);
  const [lane] = gap ? lanesOfGap(gap) : [];
  const group = itemAt(groups, state.process);
  if (lane) scroller.scrollTop = (rowOf(lane) - 1) * ROW_HEIGHT;
  if (group) scroller.scrollTop = headingOf(group) * ROW_HEIGHT;
}

function leftOutBanner() {
  if (data.left_out.length === 0) return null;
  const phrases = data.left_out.map(({ content, from, event_count: count }) => {
    const what = {
      events: counted(count, "event"),
      work_details: "the arguments of kernels and copies",
      host_details: "the arguments of calls",
    };
    return `${what[content]} from ${formatMoment(from)} on`;
  });
  const lack = `To keep the file small, the timeline lacks ${phrases.join(", and ")}. The tables count everything. `;
  if (runs.length > 1) return banner(lack, code("hsatap view"), " shows all of one run.");
  const [run] = runs;
  const rest = commandOn("report", run, `--from ${timeFlag(run, data.left_out[0].from)} -o rest.html`);
  return banner(lack, code(commandOn("view", run)), " shows it all, and ", code(rest), " the next part.");
}

export function timelineSection() {
  const tip = element("div", { class: "tip", hidden: true });
  const heading = element(
    "div",
    { class: "heading" },
    element("h2", {}, "Timeline"),
    button("Whole run", showWholeRun, "0"),
    button("GPU work", showGpuWork, "G"),
    groups.length > 1 && button("Collapse or open all", toggleAll, "Shift-C"),
    hint("Ctrl-wheel or W, S zooms. Shift-drag or A, D moves. Drag measures."),
  );
  const zero = runs.length > 1 && hint("Each run's time counts from the start of its first kernel.");
  new Pointer(canvas, scroller, tip).listen();
  return element("section", { id: "timeline" }, heading, leftOutBanner(), zero, scroller, tip, selectionPanel());
}

/** Call this once the section is in the document. */
export function startTimeline() {
  watch(["toggled"], fitRows);
  watch(["gap", "process"], scrollToMark);
  watch(["view", "range", "gap", "process", "toggled", "search"], requestDraw);
  onSelection(() => {
    if (selection.event) scrollToRow(rowOf(selection.event.block.lane));
    requestDraw();
  });
  scroller.addEventListener("scroll", requestDraw);
  new ResizeObserver(requestDraw).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", requestDraw);

  fitRows();
  scrollToMark();
  loadSelection();
}
