// The selected event with those that belong with it, and the ways to move the selection.
import { itemAt, parseSpan, spanText, state, update, watch } from "page/address.js";
import { blocks, extentOf, groups } from "page/data.js";
import { eventByKey, eventKey } from "page/events/blocks.js";
import { nearestIn, neighbourOf } from "page/events/finding.js";
import { partnersOf } from "page/events/links.js";
import { currentSearch } from "page/events/search.js";
import { viewAround } from "page/targets.js";
import { currentRows, rowOf, toggle, toggledToShow } from "page/timeline/rows.js";
import { currentView, viewShowing } from "page/timeline/view.js";

/** It follows the state once the events are unpacked. @type {{event: TraceEvent | null, partners: TraceEvent[]}} */
export const selection = { event: null, partners: [] };
/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export function onSelection(listener) {
  listeners.push(listener);
}

export async function loadSelection() {
  const key = state.event;
  const event = await eventByKey(key);
  const partners = event ? await partnersOf(event) : [];
  if (state.event !== key) return;
  Object.assign(selection, { event, partners });
  for (const listener of listeners) listener();
}
watch(["event"], loadSelection);

/**
 * The state in which an event is selected and can be seen.
 * @param {TraceEvent} event
 * @returns {Partial<State>}
 */
export function toEvent(event) {
  const toggled = toggledToShow(event.block.lane);
  return { event: eventKey(event), view: viewShowing(event), toggled, gap: "", process: "" };
}

/** @param {TraceEvent | null | undefined} event */
export function select(event, gesture = "") {
  if (event) update(toEvent(event), gesture);
}

/** The selected event, even if `selection` has yet to follow. */
function selected() {
  return eventByKey(state.event);
}

/** Selects the event nearest the middle of the view, in the first row that has any. */
async function selectAny() {
  const { start, end } = currentView();
  const lane = currentRows().find((row) => row.lanes.length > 0)?.lanes[0];
  select(lane && (await nearestIn(lane, (start + end) / 2)));
}

/** @param {1 | -1} direction */
export async function stepInLane(direction) {
  const event = await selected();
  if (!event) return selectAny();
  select(await neighbourOf(event, direction), "step");
}

/** @param {1 | -1} direction */
export async function stepAcrossLanes(direction) {
  const event = await selected();
  if (!event) return selectAny();
  const rows = currentRows();
  for (let row = rowOf(event.block.lane) + direction; rows[row]; row += direction) {
    const lane = rows[row].lanes.find(({ category }) => category === "collective") ?? rows[row].lanes[0];
    const nearest = lane && (await nearestIn(lane, (event.start + event.end) / 2));
    if (nearest) return select(nearest, "step");
  }
}

/**
 * Goes on from the selection, or else from the view, and starts over at the end.
 * @param {1 | -1} direction
 */
export async function stepThroughMatches(direction) {
  const search = currentSearch();
  if (!search?.count) return;
  /** @param {number} start */
  const placeAt = (start) => ({ start, block: blocks[0], index: -1 });
  const view = currentView();
  const from = (await selected()) ?? placeAt(direction > 0 ? view.start : view.end);
  const next = await search.next(from, direction);
  select(next ?? (await search.next(placeAt(-direction * Infinity), direction)), "step");
}

export async function followLink() {
  const event = await selected();
  if (event) select((await partnersOf(event))[0]);
}

/** Zooms to the selected event and what belongs with it, or else to the range. */
export async function zoomToSelection() {
  const event = await selected();
  const span = event ? extentOf([event, ...(await partnersOf(event))]) : parseSpan(state.range);
  if (span) update({ view: viewAround(span, 0.1) });
}

/** Makes the selected event the range, or else the view. */
export async function measureSelection() {
  const { start, end } = (await selected()) ?? currentView();
  update({ range: spanText({ start: Math.round(start), end: Math.round(end) }) });
}

export async function toggleSelectedProcess() {
  const group = (await selected())?.block.lane.group ?? itemAt(groups, state.process) ?? groups[0];
  if (group) toggle(group);
}
