// The table of what `hsatap check` finds, and of what was in flight.
import { hint } from "page/elements.js";
import { number, table, text } from "page/tables/table.js";
import { rowKey, toMatches } from "page/targets.js";

/** @typedef {{level: string, pid: number | null, text: string, search?: string}} Finding */

const LEVELS = ["missing", "in flight", "finding", "note"];

/**
 * The calls and kernels that had not finished in processes that did not exit.
 * @param {Run} run
 */
function workInFlight({ summary }) {
  /** @type {Finding[]} */
  const rows = [];
  const level = "in flight";
  for (const { state, pid, open_calls: calls, first_unfinished_kernels: launches } of summary.processes) {
    if (state === "exited") continue;
    for (const { tid, call } of calls) rows.push({ level, pid, text: `thread ${tid}: ${call}`, search: "(in flight)" });
    for (const { queue, name } of launches)
      rows.push({ level, pid, text: `queue ${queue}: ${name}`, search: "(unfinished)" });
  }
  return rows;
}

/**
 * The gravest come first.
 * @param {Run} run
 * @returns {Finding[]}
 */
export function findingsOf(run) {
  const all = [...run.summary.items, ...workInFlight(run)];
  return all.sort((left, right) => LEVELS.indexOf(left.level) - LEVELS.indexOf(right.level));
}

/** @type {Tab} */
export const findingsTab = {
  id: "findings",
  title: "Findings",
  isUseful: () => true,
  render({ run, index, range }) {
    const rows = findingsOf(run).map((finding, place) => ({ ...finding, key: rowKey(index, place) }));
    /** @type {Column<typeof rows[0]>[]} */
    const columns = [
      text("Level", (row) => row.level, { target: (row) => (row.search ? toMatches(row.search) : null) }),
      number("PID", (row) => row.pid, String),
      text("What", (row) => row.text, { wraps: true }),
    ];
    return [
      range && hint("Findings are about the whole run."),
      table("findings", rows, columns, { key: (row) => row.key }),
    ];
  },
};
