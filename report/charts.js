/* global element, formatTime, formatCount, formatReal */
/* exported histogramChart, rooflineChart */

function chartLabel(x, y, anchor, text) {
  return element("text", { x, y, "text-anchor": anchor }, text);
}

function histogramChart(histogram) {
  if (!histogram) return element("p", { class: "hint" }, "No launch has GPU times.");
  const { low, high, bins } = histogram;
  const edge = (place) => Math.max(low, 1) * (Math.max(high, 1) / Math.max(low, 1)) ** (place / bins.length);
  const most = Math.max(...bins);
  const width = Math.min(560 / bins.length, 60);
  const bars = bins.map((count, place) => {
    const height = count && Math.max(2, (130 * count) / most);
    const tip = element("title", {}, `${formatCount(count)} from ${formatTime(edge(place))} to ${formatTime(edge(place + 1))}`);
    return element("rect", { x: 60 + place * width, y: 140 - height, width: width - 1, height }, tip);
  });
  const marks = low === high ? [0.5] : [0, 10, 20, 30, 40];
  return element(
    "svg",
    { viewBox: "0 0 650 175", role: "img", "aria-label": "Histogram of durations" },
    bars,
    element("line", { x1: 60, x2: 620, y1: 140, y2: 140 }),
    chartLabel(54, 18, "end", formatCount(most)),
    marks.map((place) => chartLabel(60 + place * width, 154, "middle", formatTime(edge(place)))),
    chartLabel(340, 171, "middle", "duration, on a logarithmic scale"),
  );
}

// The roofs are the best bandwidth and the best speed in this run, not the hardware's limits.
function rooflineChart(gemms, onChoose) {
  const points = gemms.filter(({ row }) => row.tflops > 0 && row.gb_per_s > 0).slice(0, 5000);
  if (!points.length) return element("p", { class: "hint" }, "No GEMM has both its sizes and GPU times.");
  const intensity = ({ row }) => (1000 * row.tflops) / row.gb_per_s;
  const axis = (values, from, to) => {
    const low = Math.floor(Math.log10(Math.min(...values)) - 0.05);
    const high = Math.ceil(Math.log10(Math.max(...values)) + 0.05);
    const at = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
    return { at, marks: Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)) };
  };
  const x = axis(points.map(intensity), 60, 620);
  const y = axis(points.map(({ row }) => row.tflops), 260, 15);
  const [speed, bandwidth, time] = ["tflops", "gb_per_s", "total_ns"].map((key) => Math.max(...points.map(({ row }) => row[key])));
  const left = Math.max(x.marks[0], (1000 * y.marks[0]) / bandwidth);
  const roof = `M${x.at(left)} ${y.at((left * bandwidth) / 1000)}L${x.at((1000 * speed) / bandwidth)} ${y.at(speed)}H620`;
  const dots = points.map((gemm) => {
    const place = { cx: x.at(intensity(gemm)), cy: y.at(gemm.row.tflops), r: 3 + 7 * Math.sqrt(gemm.row.total_ns / time) };
    return element("circle", { ...place, onclick: () => onChoose(gemm) }, element("title", {}, `${gemm.problem}: ${formatReal(gemm.row.tflops)} TFLOP/s`));
  });
  return element(
    "svg",
    { viewBox: "0 0 650 300", role: "img", "aria-label": "Speed of each GEMM against its arithmetic intensity" },
    x.marks.flatMap((mark) => [element("line", { x1: x.at(mark), x2: x.at(mark), y1: 15, y2: 260 }), chartLabel(x.at(mark), 275, "middle", formatReal(mark))]),
    y.marks.flatMap((mark) => [element("line", { x1: 60, x2: 620, y1: y.at(mark), y2: y.at(mark) }), chartLabel(54, y.at(mark) + 4, "end", formatReal(mark))]),
    element("path", { d: roof }),
    dots,
    chartLabel(60, 10, "start", `TFLOP/s. Dashes: this run's best, ${formatReal(bandwidth)} GB/s and ${formatReal(speed)} TFLOP/s. Size: total time.`),
    chartLabel(340, 294, "middle", "operations for each byte"),
  );
}
