// The tables of copies, ranges and calls. Their rows have the keys of the summary's.
import { sumBy } from "page/events/measuring.js";
import { isSought } from "page/events/search.js";
import { formatSize, formatTime } from "page/format.js";
import { number, table, text } from "page/tables/table.js";
import { toMatches } from "page/targets.js";

/** @param {Kind} kind */
function nameOf(kind) {
  return kind.name;
}

/**
 * A column of names that lead to their events.
 * @param {string} title
 * @param {string} key
 * @returns {Column<Row>}
 */
function nameColumn(title, key) {
  return text(title, (row) => row[key], { target: (row) => toMatches(row[key]) });
}

/** @type {Tab} */
export const copiesTab = {
  id: "copies",
  title: "Copies",
  isUseful: (run) => run.summary.directions.length > 0,
  render({ run, range, measured }) {
    /** @type {Row[]} */
    const rows = !range
      ? run.summary.directions
      : sumBy(measured, "copy", nameOf).map(({ kind, sums }) => ({
          direction: kind.name,
          count: sums.count,
          bytes: sums.amount,
          total_ns: sums.total,
        }));
    const columns = [
      nameColumn("Direction", "direction"),
      number("Count", (row) => row.count),
      number("Size", (row) => row.bytes, formatSize),
      number("Total", (row) => row.total_ns, formatTime),
    ];
    return table("copies", rows, columns, { isSought: (row) => isSought(row.direction) });
  },
};

/** @type {Tab} */
export const rangesTab = {
  id: "ranges",
  title: "Ranges",
  isUseful: (run) => run.summary.ranges.length > 0,
  render({ run, range, measured }) {
    /** @type {Row[]} */
    const rows = !range
      ? run.summary.ranges
      : sumBy(measured, "range", nameOf).map(({ kind, sums }) => ({
          name: kind.name,
          count: sums.count,
          host_ns: sums.total,
        }));
    const columns = [
      nameColumn("Range", "name"),
      number("Count", (row) => row.count),
      number("Host time", (row) => row.host_ns, formatTime),
      number("Launches", (row) => row.launches),
      number("Kernel time", (row) => row.kernel_ns, formatTime),
    ];
    return table("ranges", rows, columns, { isSought: (row) => isSought(row.name) });
  },
};

/** @type {Tab} */
export const callsTab = {
  id: "calls",
  title: "Calls",
  isUseful: (run) => run.summary.functions.length > 0,
  render({ run, range, measured }) {
    const returnedToProgram = measured.filter(({ kind }) => !kind.is_nested && !kind.state);
    /** @type {Row[]} */
    const rows = !range
      ? run.summary.functions
      : sumBy(returnedToProgram, "call", nameOf).map(({ kind, sums }) => ({
          name: kind.name,
          calls: sums.count,
          total_ns: sums.total,
          max_ns: sums.longest,
        }));
    const columns = [
      nameColumn("The program's call", "name"),
      number("Calls", (row) => row.calls),
      number("Total", (row) => row.total_ns, formatTime),
      number("Longest", (row) => row.max_ns, formatTime),
    ];
    return table("calls", rows, columns, { isSought: (row) => isSought(row.name) });
  },
};
