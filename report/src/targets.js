// The states that the page's links lead to.
import { spanText } from "page/address.js";
import { gaps, groupOf, startsCollapsed } from "page/data.js";

/** @param {string} tab @returns {Partial<State>} */
export function toTable(tab, row = "") {
  return { at: "tables", tab, row, range: "", search: "" };
}

/**
 * What the address calls a row of one run's table.
 * @param {number} run
 * @param {number | string} row
 */
export function rowKey(run, row) {
  return `${run}.${row}`;
}

/**
 * A view of a span with room on either side.
 * @param {Span} span
 * @param {number} margin Its share of the span.
 */
export function viewAround({ start, end }, margin) {
  const room = Math.max((end - start) * margin, 50);
  return spanText({ start: start - room, end: end + room });
}

/** @param {number} index @returns {Partial<State>} */
export function toGap(index) {
  const { start, length, run, process } = gaps[index];
  const view = viewAround({ start, end: start + length }, 0.25);
  // Its process is open, so that the calls in the gap can be seen.
  const toggled = startsCollapsed ? String(groupOf(run, process)?.id) : "";
  return { at: "timeline", gap: String(index), event: "", process: "", search: "", toggled, view };
}

/**
 * The longest gap with a cause, or else the table of causes.
 * @param {number} run
 * @param {string} cause
 */
export function toCause(run, cause) {
  const index = gaps.findIndex((gap) => gap.run === run && gap.cause === cause);
  return index < 0 ? toTable("idle") : toGap(index);
}

/** @param {Group | undefined} group @returns {Partial<State> | null} */
export function toProcess(group) {
  return group ? { at: "timeline", process: String(group.id), event: "", gap: "" } : null;
}

/** @param {string} search @returns {Partial<State>} */
export function toMatches(search) {
  return { at: "timeline", search, view: "" };
}
