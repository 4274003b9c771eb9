// The histogram of some durations, on a logarithmic axis.
import { PLOT_LEFT, PLOT_MIDDLE, PLOT_RIGHT, Y_LABELS_END, chart, chartLabel } from "page/charts/plot.js";
import { hint, shape } from "page/elements.js";
import { formatCount, formatTime } from "page/format.js";

const BARS_BOTTOM = 140;
const TALLEST_BAR = 130;
const SMALLEST_SIDE = 2;
const MARKED_SHARES = [0, 0.25, 0.5, 0.75, 1];

/**
 * The duration so far along a logarithmic scale.
 * @param {number} low
 * @param {number} high
 * @param {number} share
 */
function between(low, high, share) {
  return Math.max(low, 1) * (Math.max(high, 1) / Math.max(low, 1)) ** share;
}

/**
 * @param {Histogram | null} histogram
 * @param {Span | null} axis The durations that it spans, if not just its own.
 */
export function histogramChart(histogram, axis = null) {
  if (!histogram) return hint("No launch has GPU times.");
  const { low, high, bins } = histogram;
  const { start, end } = axis ?? { start: low, end: high };
  const logRange = Math.log(Math.max(end, 1) / Math.max(start, 1));
  /** @param {number} duration */
  function xOf(duration) {
    if (logRange === 0) return PLOT_MIDDLE;
    return PLOT_LEFT + ((PLOT_RIGHT - PLOT_LEFT) * Math.log(duration / Math.max(start, 1))) / logRange;
  }

  const largestCount = Math.max(...bins);
  const bars = bins.map((count, bin) => {
    if (count === 0) return null;
    const from = between(low, high, bin / bins.length);
    const to = between(low, high, (bin + 1) / bins.length);
    const width = Math.max(xOf(to) - xOf(from) - 1, 2 * SMALLEST_SIDE);
    const height = Math.max((TALLEST_BAR * count) / largestCount, SMALLEST_SIDE);
    const tip = shape("title", {}, `${formatCount(count)} from ${formatTime(from)} to ${formatTime(to)}`);
    return shape("rect", { x: xOf(from), y: BARS_BOTTOM - height, width, height }, tip);
  });
  const marks = (logRange === 0 ? [0] : MARKED_SHARES).map((share) => between(start, end, share));
  return chart(
    175,
    "Histogram of durations",
    bars,
    shape("line", { x1: PLOT_LEFT, x2: PLOT_RIGHT, y1: BARS_BOTTOM, y2: BARS_BOTTOM }),
    chartLabel(Y_LABELS_END, 18, "end", formatCount(largestCount)),
    marks.map((duration) => chartLabel(xOf(duration), BARS_BOTTOM + 14, "middle", formatTime(duration))),
    chartLabel(PLOT_MIDDLE, BARS_BOTTOM + 31, "middle", "duration, on a logarithmic scale"),
  );
}
