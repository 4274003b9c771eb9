// The table of GEMMs.
import { histogramChart } from "page/charts/histogram.js";
import { rooflineChart } from "page/charts/roofline.js";
import { kernelOf, problemOf } from "page/data.js";
import { copyable, element, hint, link } from "page/elements.js";
import { median, sumBy } from "page/events/measuring.js";
import { isSought } from "page/events/search.js";
import { formatPercent, formatRate, formatTime } from "page/format.js";
import { number, table, text } from "page/tables/table.js";
import { rowKey, toMatches } from "page/targets.js";

/** @typedef {Gemm & {key: string}} KeyedGemm */

// The columns of `hsatap gemms` that hold for any part of a run.
const TIMELESS = ["edge_waste", "workgroups", "split_k", "solutions", "bench", "unknown"];

/**
 * The timeline knows the problem of each main kernel, but not of its helpers.
 * @param {Scope} scope
 * @returns {KeyedGemm[]}
 */
function gemmsInRange({ run, index, measured }) {
  const mains = measured.filter(({ kind }) => kind.problem !== undefined);
  /** @param {Kind} kind */
  const keyOf = (kind) => rowKey(index, problemOf(kind)?.row ?? `p${kind.problem}`);
  return sumBy(mains, "kernel", keyOf).map(({ kind, sums, durations, timed }) => {
    const problem = problemOf(kind);
    const whole = run.gemms[problem?.row ?? -1]?.row ?? {};
    const row = {
      ...Object.fromEntries(TIMELESS.map((column) => [column, whole[column]])),
      symbol: kernelOf(kind)?.symbol,
      calls: sums.count,
      total_ns: timed > 0 ? sums.total : null,
      median_ns: median(durations),
    };
    return { row, key: keyOf(kind), problem: problem?.label ?? null, kernel: kind.name, histogram: null };
  });
}

/** @param {KeyedGemm} gemm @param {KeyedGemm[]} all @param {Scope} scope */
function describe(gemm, all, { range }) {
  const { problem, row, histogram } = gemm;
  const title = element("b", {}, problem ?? `Unknown: ${row.unknown}`);
  const solutions = row.solutions && `, solution ${row.solutions.join(" or ")}`;
  const launches = link(toMatches(problem ? `gemm ${problem}` : row.symbol), "Find it on the timeline");
  return [
    element("p", {}, title, solutions, ". ", launches),
    row.hints?.length > 0 && element("p", {}, `Why it may be slow: ${row.hints.join("; ")}.`),
    row.bench && copyable(row.bench),
    !range && element("div", { class: "pair" }, rooflineChart(all, gemm), histogramChart(histogram)),
  ];
}

/** @param {number} share */
function wholePercent(share) {
  return formatPercent(share, 0);
}

/**
 * What to keep in mind about the shares of the roofline.
 * @param {Gemm[]} gemms
 */
function rooflineNote(gemms) {
  const judged = gemms.filter(({ row }) => typeof row.roofline_share === "number");
  if (judged.some(({ row }) => row.virtual_gpu)) {
    return hint("The share of the roofline, and the time to save, mean nothing on the virtual GPU.");
  }
  const products = [...new Set(judged.map(({ product }) => product))].join(" and ");
  const lacksPeak = gemms.some(({ row }) => row.tflops && row.roofline_share === null);
  return [
    products && hint(`The roofline is by the published peaks of the ${products}, which no kernel reaches.`),
    lacksPeak && hint("Rows with no roofline lack a peak for their GPU or type. hsatap gemms --peak takes one."),
  ];
}

/** @type {Column<KeyedGemm>[]} */
const COLUMNS = [
  text("Problem", (gemm) => gemm.problem ?? "unknown"),
  text("Kernel", (gemm) => gemm.kernel),
  number("Calls", ({ row }) => row.calls),
  number("Total", ({ row }) => row.total_ns, formatTime),
  number("Median", ({ row }) => row.median_ns, formatTime),
  number("TFLOP/s", ({ row }) => row.tflops, formatRate),
  number("GB/s", ({ row }) => row.gb_per_s, formatRate),
  number("Of roofline", ({ row }) => row.roofline_share, wholePercent),
  number("To save", ({ row }) => row.roofline_saving_ns, formatTime),
  number("Edge waste", ({ row }) => row.edge_waste, wholePercent),
  number("Workgroups", ({ row }) => row.workgroups),
  number("Split-K", ({ row }) => row.split_k),
];

/** @type {Tab} */
export const gemmsTab = {
  id: "gemms",
  title: "GEMMs",
  isUseful: (run) => run.gemms.length > 0,
  render(scope) {
    const { run, index, range } = scope;
    const gemms = range ? gemmsInRange(scope) : run.gemms.map((gemm, row) => ({ ...gemm, key: rowKey(index, row) }));
    return [
      range &&
        hint("In a range, only GEMMs with known sizes are listed, and times are those of their main kernels alone."),
      rooflineNote(gemms),
      table("gemms", gemms, COLUMNS, {
        isSought: (gemm) => isSought(`gemm ${gemm.problem}`, gemm.kernel, gemm.row.symbol),
        key: (gemm) => gemm.key,
        describe: (gemm) => describe(gemm, gemms, scope),
      }),
    ];
  },
};
