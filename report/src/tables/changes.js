// The tables of `hsatap diff`.
import { histogramChart } from "page/charts/histogram.js";
import { data, extentOf } from "page/data.js";
import { copyable, element, hint, link } from "page/elements.js";
import { isSought } from "page/events/search.js";
import { formatChange, formatTime } from "page/format.js";
import { subheading } from "page/tables/notes.js";
import { number, table, text } from "page/tables/table.js";
import { toMatches } from "page/targets.js";

/** @typedef {Comparison["changes"][0] & {key: string}} Change */

/** @param {Change} change */
function describe({ row, label, histograms }) {
  // Both charts get one axis, so that a change can be seen.
  const axis = extentOf(histograms.flatMap((side) => (side ? [{ start: side.low, end: side.high }] : [])));
  const sides = ["a", "b"].map((side, index) =>
    element(
      "div",
      {},
      subheading(side.toUpperCase()),
      row.kind === "gemm" && hint(row[`kernel_${side}`]),
      row[`calls_${side}`] === null ? hint("It did not run.") : histogramChart(histograms[index], axis),
    ),
  );
  const search = row.kind === "gemm" ? `gemm ${label}` : (row.name ?? label);
  return [
    copyable(row.name ?? label),
    row.reasons.length > 0 && element("p", {}, `What else differs: ${row.reasons.join("; ")}.`),
    element("p", {}, link(toMatches(search), "Find it in both runs on the timeline")),
    element("div", { class: "pair" }, sides),
  ];
}

/** @type {Column<Change>[]} */
const CHANGE_COLUMNS = [
  text("Verdict", ({ row }) => row.verdict),
  text("Kernel or problem", ({ label }) => label),
  number("Median A", ({ row }) => row.median_a_ns, formatTime),
  number("Median B", ({ row }) => row.median_b_ns, formatTime),
  number("Median", ({ row }) => row.median_change_percent, formatChange),
  number("Mean", ({ row }) => row.mean_change_percent, formatChange),
  number("Calls A", ({ row }) => row.calls_a),
  number("Calls B", ({ row }) => row.calls_b),
  number("Total A", ({ row }) => row.total_a_ns, formatTime),
  number("Total B", ({ row }) => row.total_b_ns, formatTime),
];

/** @type {Column<Row>[]} */
const TOTAL_COLUMNS = [
  text("Verdict", (row) => row.verdict),
  text("Part", (row) => row.name),
  number("GPU time A", (row) => row.total_a_ns, formatTime),
  number("GPU time B", (row) => row.total_b_ns, formatTime),
  number("Change", (row) => row.change_percent, formatChange),
];

/** @type {Tab} */
export const changesTab = {
  id: "changes",
  title: "Changes",
  isShared: true,
  isUseful: () => data.comparison !== null,
  render({ range }) {
    const { changes = [], totals = [] } = data.comparison ?? {};
    const rows = changes.map((change, index) => ({ ...change, key: String(index) }));
    return [
      range && hint("The comparison is of the whole runs."),
      table("changes", rows, CHANGE_COLUMNS, {
        isSought: ({ row, label }) =>
          isSought(row.kind === "gemm" ? `gemm ${label}` : label, row.name, row.kernel_a, row.kernel_b),
        key: (change) => change.key,
        describe,
      }),
      subheading("The whole, ranks and GPUs"),
      table("totals", totals, TOTAL_COLUMNS),
    ];
  },
};
