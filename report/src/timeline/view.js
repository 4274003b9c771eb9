// Which time the timeline shows.
import { parseSpan, spanText, state, update } from "page/address.js";
import { blocks, extentOf } from "page/data.js";
import { viewAround } from "page/targets.js";

const SHORTEST_VIEW_NS = 20;
const MARGIN = 0.02;

const wholeRun = extentOf(blocks) ?? { start: 0, end: 0 };
const kernels = extentOf(blocks.filter(({ lane }) => lane.category === "kernel"));
const firstView = parseSpan(viewAround(kernels ?? wholeRun, MARGIN)) ?? wholeRun;

export function currentView() {
  const view = parseSpan(state.view);
  return view && view.end > view.start ? view : firstView;
}

export function showWholeRun() {
  update({ view: viewAround(wholeRun, MARGIN) });
}

export function showGpuWork() {
  update({ view: "" });
}

/**
 * Shows so many nanoseconds, as far as that leaves some of the run in view.
 * @param {number} from
 * @param {number} length
 */
function moveTo(from, length) {
  const start = Math.min(Math.max(from, wholeRun.start - length / 2), wholeRun.end - length / 2);
  update({ view: spanText({ start, end: start + length }) }, "move");
}

/** @param {number} share Of the view's length. */
export function pan(share) {
  const { start, end } = currentView();
  moveTo(start + share * (end - start), end - start);
}

/**
 * @param {number} factor What the length is multiplied by.
 * @param {number} fixedTime It stays where it is.
 */
export function zoom(factor, fixedTime) {
  const { start, end } = currentView();
  const longest = 2 * (wholeRun.end - wholeRun.start) + 1000;
  const length = Math.min(Math.max((end - start) * factor, SHORTEST_VIEW_NS), longest);
  const share = (fixedTime - start) / (end - start);
  moveTo(fixedTime - share * length, length);
}

/**
 * The view, or if a span cannot be made out in it, one in which it can.
 * @param {Span} span
 */
export function viewShowing(span) {
  const view = currentView();
  const length = view.end - view.start;
  const duration = span.end - span.start;
  if (duration > 0 && duration < length / 300) return viewAround(span, 20);
  if (span.end > view.start && span.start < view.end) return state.view;
  const start = span.start - Math.max(length - duration, length / 5) / 2;
  return spanText({ start, end: start + length });
}
