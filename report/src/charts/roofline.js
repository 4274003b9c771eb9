// The speed of each GEMM against its arithmetic intensity, under the GPU's roofline.
import { update } from "page/address.js";
import { PLOT_LEFT, PLOT_MIDDLE, PLOT_RIGHT, Y_LABELS_END, chart, chartLabel } from "page/charts/plot.js";
import { hint, shape } from "page/elements.js";
import { formatRate, formatReal } from "page/format.js";

/** @typedef {{at: (value: number) => number, marks: number[]}} Axis */

const TOP = 20;
const BOTTOM = 220;
const MOST_DOTS = 2000;
const GIGA_PER_TERA = 1000;

/**
 * It runs between two powers of ten.
 * @param {number[]} values
 * @param {number} firstPosition
 * @param {number} lastPosition
 * @returns {Axis}
 */
function logarithmicAxis(values, firstPosition, lastPosition) {
  const lowPower = Math.floor(Math.log10(Math.min(...values)) - 0.05);
  const highPower = Math.ceil(Math.log10(Math.max(...values)) + 0.05);
  const marks = [];
  for (let power = lowPower; power <= highPower; power++) marks.push(10 ** power);

  /** @param {number} value */
  function at(value) {
    const share = (Math.log10(value) - lowPower) / (highPower - lowPower);
    return firstPosition + share * (lastPosition - firstPosition);
  }
  return { at, marks };
}

/** @param {Axis} xAxis @param {Axis} yAxis */
function gridLines(xAxis, yAxis) {
  const parts = [];
  for (const mark of xAxis.marks) {
    const x = xAxis.at(mark);
    parts.push(shape("line", { x1: x, x2: x, y1: TOP, y2: BOTTOM }));
    parts.push(chartLabel(x, BOTTOM + 15, "middle", formatReal(mark)));
  }
  for (const mark of yAxis.marks) {
    const y = yAxis.at(mark);
    parts.push(shape("line", { x1: PLOT_LEFT, x2: PLOT_RIGHT, y1: y, y2: y }));
    parts.push(chartLabel(Y_LABELS_END, y + 4, "end", formatReal(mark)));
  }
  return parts;
}

/**
 * How many operations a GEMM does for each byte that it moves.
 * @param {Row} row
 */
function intensityOf(row) {
  return (GIGA_PER_TERA * row.tflops) / row.gb_per_s;
}

/**
 * The speed that the GPU's peaks allow a GEMM, if they are known. It depends on its types.
 * @param {Row} row
 */
function roofOf(row) {
  return row.roofline_share > 0 ? row.tflops / row.roofline_share : null;
}

/** @param {(Gemm & {key: string})[]} gemms @param {Gemm} chosen */
export function rooflineChart(gemms, chosen) {
  const timed = gemms.filter(({ row }) => row.tflops > 0 && row.gb_per_s > 0);
  const shown = timed.filter((gemm, index) => index < MOST_DOTS || gemm === chosen);
  if (shown.length === 0) return hint("No GEMM has both its sizes and GPU times.");

  const roofs = shown.flatMap(({ row }) => roofOf(row) ?? []);
  const xAxis = logarithmicAxis(
    shown.map(({ row }) => intensityOf(row)),
    PLOT_LEFT,
    PLOT_RIGHT,
  );
  const yAxis = logarithmicAxis([...shown.map(({ row }) => row.tflops), ...roofs], BOTTOM, TOP);
  const longestTotal = Math.max(...shown.map(({ row }) => row.total_ns));

  const dots = shown.map((gemm) => {
    const { row } = gemm;
    const cx = xAxis.at(intensityOf(row));
    const cy = yAxis.at(row.tflops);
    const roof = roofOf(row);
    const r = 3 + 7 * Math.sqrt(row.total_ns / longestTotal);
    const tip = shape("title", {}, `${gemm.problem}: ${formatRate(row.tflops)} TFLOP/s`);
    return shape(
      "g",
      { class: gemm === chosen ? "chosen" : "", onclick: () => update({ row: gemm.key }) },
      roof !== null && shape("path", { d: `M${cx} ${cy}V${yAxis.at(roof)}m-7 0h14` }),
      shape("circle", { cx, cy, r }, tip),
    );
  });
  const roofNote = roofs.length > 0 ? "Bar: the GPU's roofline for it." : "The GPU's peak is not known.";
  return chart(
    260,
    "Speed of each GEMM against its arithmetic intensity",
    gridLines(xAxis, yAxis),
    dots,
    chartLabel(PLOT_LEFT, 11, "start", `TFLOP/s. Size: total time. ${roofNote}`),
    chartLabel(PLOT_MIDDLE, BOTTOM + 34, "middle", "operations for each byte"),
  );
}
