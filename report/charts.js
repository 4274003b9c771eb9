// The histogram of a kernel's durations, and the roofline of the GEMMs. Sizes are in SVG's units.
/* global element, hint, formatTime, formatCount, formatReal */
/* exported histogramChart, rooflineChart */

const PLOT_LEFT = 60;
const PLOT_RIGHT = 620;
const PLOT_MIDDLE = (PLOT_LEFT + PLOT_RIGHT) / 2;
const Y_LABELS_END = PLOT_LEFT - 6;

const BARS_BOTTOM = 140;
const TALLEST_BAR = 130;
const SHORTEST_BAR = 2;
const WIDEST_BAR = 60;
const MARKED_BINS = [0, 10, 20, 30, 40];

const ROOFLINE_TOP = 15;
const ROOFLINE_BOTTOM = 260;
const MOST_DOTS = 5000;
const GIGA_PER_TERA = 1000;

function chart(height, description, ...children) {
  const attributes = { viewBox: `0 0 650 ${height}`, role: "img", "aria-label": description };
  return element("svg", attributes, ...children);
}

function chartLabel(x, y, anchor, text) {
  return element("text", { x, y, "text-anchor": anchor }, text);
}

function histogramChart(histogram) {
  if (!histogram) return hint("No launch has GPU times.");
  const { low, high, bins } = histogram;
  const shortest = Math.max(low, 1);
  const ratio = Math.max(high, 1) / shortest;
  const binStart = (bin) => formatTime(shortest * ratio ** (bin / bins.length));
  const largestCount = Math.max(...bins);
  const barWidth = Math.min((PLOT_RIGHT - PLOT_LEFT) / bins.length, WIDEST_BAR);
  const xOfBin = (bin) => PLOT_LEFT + bin * barWidth;

  const bars = bins.map((count, bin) => {
    const height = count === 0 ? 0 : Math.max(SHORTEST_BAR, (TALLEST_BAR * count) / largestCount);
    const tip = `${formatCount(count)} from ${binStart(bin)} to ${binStart(bin + 1)}`;
    const shape = { x: xOfBin(bin), y: BARS_BOTTOM - height, width: barWidth - 1, height };
    return element("rect", shape, element("title", {}, tip));
  });
  // A single bar gets one mark, under its middle.
  const markedBins = low === high ? [0.5] : MARKED_BINS;
  return chart(
    175,
    "Histogram of durations",
    bars,
    element("line", { x1: PLOT_LEFT, x2: PLOT_RIGHT, y1: BARS_BOTTOM, y2: BARS_BOTTOM }),
    chartLabel(Y_LABELS_END, 18, "end", formatCount(largestCount)),
    markedBins.map((bin) => chartLabel(xOfBin(bin), BARS_BOTTOM + 14, "middle", binStart(bin))),
    chartLabel(PLOT_MIDDLE, BARS_BOTTOM + 31, "middle", "duration, on a logarithmic scale"),
  );
}

// An axis that runs between two powers of ten, with a little room beyond the values.
function logarithmicAxis(values, firstPosition, lastPosition) {
  const lowPower = Math.floor(Math.log10(Math.min(...values)) - 0.05);
  const highPower = Math.ceil(Math.log10(Math.max(...values)) + 0.05);
  const marks = [];
  for (let power = lowPower; power <= highPower; power++) marks.push(10 ** power);

  function at(value) {
    const share = (Math.log10(value) - lowPower) / (highPower - lowPower);
    return firstPosition + share * (lastPosition - firstPosition);
  }
  return { at, marks };
}

function gridLines(xAxis, yAxis) {
  const parts = [];
  for (const mark of xAxis.marks) {
    const x = xAxis.at(mark);
    parts.push(element("line", { x1: x, x2: x, y1: ROOFLINE_TOP, y2: ROOFLINE_BOTTOM }));
    parts.push(chartLabel(x, ROOFLINE_BOTTOM + 15, "middle", formatReal(mark)));
  }
  for (const mark of yAxis.marks) {
    const y = yAxis.at(mark);
    parts.push(element("line", { x1: PLOT_LEFT, x2: PLOT_RIGHT, y1: y, y2: y }));
    parts.push(chartLabel(Y_LABELS_END, y + 4, "end", formatReal(mark)));
  }
  return parts;
}

// How many operations a GEMM does for each byte that it moves.
function intensity(tflops, gbPerSecond) {
  return (GIGA_PER_TERA * tflops) / gbPerSecond;
}

// A slope where the bandwidth limits the speed, and from the ridge on a level line.
function roofPath(xAxis, yAxis, bestTflops, bestBandwidth) {
  const leftmost = Math.max(xAxis.marks[0], intensity(yAxis.marks[0], bestBandwidth));
  const start = `${xAxis.at(leftmost)} ${yAxis.at((leftmost * bestBandwidth) / GIGA_PER_TERA)}`;
  const ridge = `${xAxis.at(intensity(bestTflops, bestBandwidth))} ${yAxis.at(bestTflops)}`;
  return element("path", { d: `M${start}L${ridge}H${PLOT_RIGHT}` });
}

// The roofs are the best bandwidth and the best speed in this run, not the hardware's limits.
function rooflineChart(gemms, onChoose) {
  const shown = gemms.filter(({ row }) => row.tflops > 0 && row.gb_per_s > 0).slice(0, MOST_DOTS);
  if (shown.length === 0) return hint("No GEMM has both its sizes and GPU times.");

  const speeds = shown.map(({ row }) => row.tflops);
  const intensities = shown.map(({ row }) => intensity(row.tflops, row.gb_per_s));
  const xAxis = logarithmicAxis(intensities, PLOT_LEFT, PLOT_RIGHT);
  const yAxis = logarithmicAxis(speeds, ROOFLINE_BOTTOM, ROOFLINE_TOP);
  const bestTflops = Math.max(...speeds);
  const bestBandwidth = Math.max(...shown.map(({ row }) => row.gb_per_s));
  const longestTotal = Math.max(...shown.map(({ row }) => row.total_ns));

  const dots = shown.map((gemm, index) => {
    const attributes = {
      cx: xAxis.at(intensities[index]),
      cy: yAxis.at(speeds[index]),
      r: 3 + 7 * Math.sqrt(gemm.row.total_ns / longestTotal),
      onclick: () => onChoose(gemm),
    };
    const tip = `${gemm.problem}: ${formatReal(gemm.row.tflops)} TFLOP/s`;
    return element("circle", attributes, element("title", {}, tip));
  });
  const best = `${formatReal(bestBandwidth)} GB/s and ${formatReal(bestTflops)} TFLOP/s`;
  const legend = `TFLOP/s. Dashes: this run's best, ${best}. Size: total time.`;
  return chart(
    300,
    "Speed of each GEMM against its arithmetic intensity",
    gridLines(xAxis, yAxis),
    roofPath(xAxis, yAxis, bestTflops, bestBandwidth),
    dots,
    chartLabel(PLOT_LEFT, 10, "start", legend),
    chartLabel(PLOT_MIDDLE, ROOFLINE_BOTTOM + 34, "middle", "operations for each byte"),
  );
}
