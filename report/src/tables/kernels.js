// The table of kernels.
import { histogramChart } from "page/charts/histogram.js";
import { kernelRowOf } from "page/data.js";
import { code, copyable, element, hint, link } from "page/elements.js";
import { median, sumBy } from "page/events/measuring.js";
import { isSought } from "page/events/search.js";
import { formatPercent, formatTime } from "page/format.js";
import { number, table, text } from "page/tables/table.js";
import { rowKey, toMatches } from "page/targets.js";

/**
 * The rows of `hsatap kernels`, each with its `index` in the whole run's table.
 * @param {Scope} scope
 * @returns {Row[]}
 */
function kernelRows({ run, range, measured }) {
  const whole = run.summary.kernels.map((row, index) => ({ ...row, index, short: run.kernels[index].name }));
  if (!range) return whole;
  return sumBy(measured, "kernel", kernelRowOf).map(({ kind, sums, durations, timed }) => ({
    ...whole[kernelRowOf(kind) ?? 0],
    calls: sums.count,
    total_ns: timed > 0 ? sums.total : null,
    median_ns: median(durations),
    max_ns: timed > 0 ? sums.longest : null,
    // These are the most that any launch asked for, which need not be one in the range.
    lds: null,
    scratch: null,
  }));
}

/**
 * The time of all the kernels in a table.
 * @param {Row[]} rows
 */
export function grandTotal(rows) {
  return rows.reduce((sum, row) => sum + row.total_ns, 0) || 1;
}

/** @param {Row} row @param {Scope} scope */
function describe(row, { run, range }) {
  return [
    copyable(row.name ?? row.short),
    row.symbol && row.symbol !== row.name && hint("Mangled: ", code(row.symbol)),
    row.object && hint(row.object),
    element("p", {}, link(toMatches(row.symbol ?? row.name ?? row.short), "Find its launches on the timeline")),
    !range && histogramChart(run.kernels[row.index].histogram),
  ];
}

/** @type {Tab} */
export const kernelsTab = {
  id: "kernels",
  title: "Kernels",
  isUseful: (run) => run.kernels.length > 0,
  render(scope) {
    const rows = kernelRows(scope);
    const total = grandTotal(rows);
    /** @type {Column<Row>[]} */
    const columns = [
      text("Kernel", (row) => row.short),
      number("Calls", (row) => row.calls),
      number("Total", (row) => row.total_ns, formatTime),
      number("Share", (row) => row.total_ns && row.total_ns / total, formatPercent),
      number("Median", (row) => row.median_ns, formatTime),
      number("Longest", (row) => row.max_ns, formatTime),
      number("VGPRs", (row) => row.vgprs),
      number("SGPRs", (row) => row.sgprs),
      number("LDS", (row) => row.lds),
      number("Scratch", (row) => row.scratch),
    ];
    return table("kernels", rows, columns, {
      isSought: (row) => isSought(row.short, row.name, row.symbol),
      key: (row) => rowKey(scope.index, row.index),
      describe: (row) => describe(row, scope),
    });
  },
};
