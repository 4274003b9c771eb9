// The rows of the timeline, and which processes are collapsed. Sizes are in CSS pixels.
import { state, update } from "page/address.js";
import { groups, startsCollapsed } from "page/data.js";

export const LABELS_WIDTH = 230;
export const ROW_HEIGHT = 20;
export const AXIS_HEIGHT = 22;

/** @type {{toggled: string | null, ids: Set<string>, rows: TimelineRow[]}} */
let layout = { toggled: null, ids: new Set(), rows: [] };

function currentLayout() {
  if (layout.toggled !== state.toggled) {
    layout = { toggled: state.toggled, ids: new Set(state.toggled.split(".")), rows: [] };
    layout.rows = groups.flatMap(rowsOf);
  }
  return layout;
}

/**
 * The address lists the processes that are not as they start, or `all` and then the exceptions.
 * @param {Group} group
 */
export function isCollapsed(group) {
  const { ids } = currentLayout();
  const isToggled = ids.has("all") !== ids.has(String(group.id));
  return isToggled !== startsCollapsed;
}

/** @param {Group} group @returns {TimelineRow[]} */
function rowsOf(group) {
  if (isCollapsed(group)) {
    const lanes = group.lanes.filter(({ category }) => category === "kernel" || category === "collective");
    return [{ group, lanes, isHeading: true }];
  }
  const rows = group.lanes.map((lane) => ({ group, lanes: [lane], isHeading: false }));
  return [{ group, lanes: [], isHeading: true }, ...rows];
}

export function currentRows() {
  return currentLayout().rows;
}

/**
 * The index of a lane's row, or of its process's heading if it has none.
 * @param {Lane} lane
 */
export function rowOf(lane) {
  const index = currentRows().findIndex((row) => row.lanes.includes(lane));
  return index < 0 ? headingOf(lane.group) : index;
}

/** @param {Group} group */
export function headingOf(group) {
  return currentRows().findIndex((row) => row.group === group);
}

/**
 * The state's `toggled` with one process the other way.
 * @param {Group} group
 */
function toggledWith(group) {
  const ids = new Set(currentLayout().ids);
  if (!ids.delete(String(group.id))) ids.add(String(group.id));
  return [...ids].filter(Boolean).join(".");
}

/**
 * The state's `toggled` in which a lane can be seen.
 * @param {Lane} lane
 */
export function toggledToShow(lane) {
  const isShown = currentRows().some((row) => row.lanes.includes(lane));
  return isShown ? state.toggled : toggledWith(lane.group);
}

/** @param {Group} group */
export function toggle(group) {
  update({ toggled: toggledWith(group) });
}

/** Collapses every process, or opens them if all are collapsed. */
export function toggleAll() {
  const wantsCollapsed = !groups.every(isCollapsed);
  update({ toggled: wantsCollapsed === startsCollapsed ? "" : "all" });
}
