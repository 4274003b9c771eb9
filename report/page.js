/* global element, section, sortableTable, formatTime, formatSize, formatCount, formatReal, histogramChart, rooflineChart, Timeline */

const [{ summary, kernels, gemms }, slices] = JSON.parse(document.getElementById("data").textContent);
const timeline = slices.lanes.length ? new Timeline(slices) : null;
const gpus = summary.processes.flatMap((process) => process.gpus.map((gpu) => ({ ...gpu, process })));
const sumOf = (rows, get) => rows.reduce((sum, row) => sum + get(row), 0);
const percent = (share) => `${formatReal(100 * share)}%`;
const hint = (text) => element("p", { class: "hint" }, text);

function overview() {
  const [busy, idle] = [sumOf(gpus, (gpu) => gpu.busy_ns), sumOf(gpus, (gpu) => gpu.idle_ns)];
  const cards = [
    ["calls", formatCount(summary.calls)],
    ["launches", formatCount(summary.launches)],
    ["copies", formatCount(summary.copies)],
    ["GPU busy", formatTime(busy)],
    ["GPU use, first to last kernel", busy ? percent(busy / (busy + idle)) : "–"],
    ["host blocked", summary.calls ? formatTime(sumOf(summary.processes, (process) => process.blocking_ns)) : "–"],
  ];
  const notes = [summary.virtual_gpu && "GPU times are virtual: this ran on a stand-in for the driver, not on hardware.", summary.alignment];
  return element(
    "header",
    {},
    element("h1", {}, summary.commands[0]?.join(" ") || "hsatap report"),
    element("p", { class: summary.complete ? "hint" : "banner missing" }, `The trace is ${summary.verdict}.`),
    notes.filter(Boolean).map((note) => element("p", { class: "banner" }, note)),
    element("div", { class: "cards" }, cards.map(([label, value]) => element("div", {}, element("b", {}, value), label))),
  );
}

function timelineSection() {
  const help = "Scroll or press W and S to zoom, and drag or press A and D to move. Click a kernel or a call to link the two, and double-click to zoom to them. Threads show the program's own calls.";
  const merged = `There are too many events to keep each: neighbours within ${formatTime(slices.resolution)} are merged, and have no links. The tables count them all.`;
  return section("timeline", "Timeline", timeline.tools, timeline.scroller, timeline.status, hint(help), slices.resolution > 0 && element("p", { class: "banner" }, merged));
}

// A table whose chosen row is shown in full under it.
function withDetail(columns, rows, describe) {
  const detail = element("div", { class: "detail" });
  const choose = (row) => detail.replaceChildren(...describe(row).filter(Boolean));
  choose(rows[0]);
  return { table: sortableTable(columns, rows, choose), detail, choose };
}

function kernelSection() {
  const rows = summary.kernels.map((row, place) => ({ ...row, short: kernels[place].name, histogram: kernels[place].histogram }));
  const all = sumOf(rows, (row) => row.total_ns) || 1;
  const columns = [
    ["Kernel", (row) => row.short, "text"],
    ["Calls", (row) => row.calls, formatCount],
    ["Total", (row) => row.total_ns, formatTime],
    ["Share", (row) => row.total_ns / all, percent],
    ["Median", (row) => row.median_ns, formatTime],
    ["Longest", (row) => row.max_ns, formatTime],
    ...[["VGPRs", "vgprs"], ["SGPRs", "sgprs"], ["LDS", "lds"], ["Scratch", "scratch"]].map(([title, key]) => [title, (row) => row[key], formatCount]),
  ];
  const { table, detail } = withDetail(columns, rows, (row) => [element("p", {}, element("code", {}, row.name)), row.object && hint(row.object), histogramChart(row.histogram)]);
  return section("kernels", "Kernels", table, detail);
}

function gemmSection() {
  const numbers = [
    ["Calls", "calls", formatCount], ["Total", "total_ns", formatTime], ["Median", "median_ns", formatTime], ["TFLOP/s", "tflops", formatReal],
    ["GB/s", "gb_per_s", formatReal], ["Edge waste", "edge_waste", percent], ["Workgroups", "workgroups", formatCount], ["Split-K", "split_k", formatCount],
  ];
  const columns = [
    ["Problem", (gemm) => gemm.problem ?? "unknown", "text"],
    ["Kernel", (gemm) => gemm.kernel, "text"],
    ...numbers.map(([title, key, format]) => [title, (gemm) => gemm.row[key], format]),
  ];
  const { table, detail, choose } = withDetail(columns, gemms, ({ problem, row, histogram }) => [
    element("p", {}, element("b", {}, problem ?? `Unknown: ${row.unknown}`), row.solutions && `, solution ${row.solutions.join(" or ")}`),
    row.hints.length > 0 && element("p", {}, `Why it may be slow: ${row.hints.join("; ")}.`),
    row.bench && element("p", {}, element("code", {}, row.bench)),
    histogramChart(histogram),
  ]);
  return section("gemms", "GEMMs", table, element("div", { class: "pair" }, element("div", {}, rooflineChart(gemms, choose)), detail));
}

function gapSection() {
  const gaps = gpus.flatMap((gpu) => gpu.gaps.map((gap) => ({ ...gap, gpu }))).sort((a, b) => b.length_ns - a.length_ns);
  const columns = [
    ["Gap", (gap) => gap.length_ns, formatTime],
    ["PID", (gap) => gap.gpu.process.pid, String],
    ["GPU", (gap) => gap.gpu.gpu, String],
    ["Waited on", (gap) => gap.waited_on, "text"],
  ];
  const show = ({ start_ns, length_ns }) => {
    timeline.show(start_ns - summary.start_ns - length_ns / 4, start_ns - summary.start_ns + 1.25 * length_ns);
    timeline.tools.scrollIntoView({ block: "center" });
  };
  return gaps.length > 0 && section("gaps", "Longest idle gaps", sortableTable(columns, gaps, show), hint("Click a gap to see it on the timeline."));
}

function plainSection(id, title, rows, columns) {
  const getter = (key) => (typeof key === "string" ? (row) => row[key] : key);
  return rows.length > 0 && section(id, title, sortableTable(columns.map(([heading, key, format]) => [heading, getter(key), format]), rows));
}

const inFlight = summary.processes.filter((process) => process.state !== "exited").flatMap(({ pid, open_calls, first_unfinished_kernels }) => [
  ...open_calls.map((call) => ({ level: "in flight", pid, text: `thread ${call.tid}: ${call.call}` })),
  ...first_unfinished_kernels.map((launch) => ({ level: "in flight", pid, text: `queue ${launch.queue}: ${launch.name}` })),
]);
const findings = plainSection("findings", "Findings", [...summary.items, ...inFlight], [["Level", "level", "text"], ["PID", "pid", String], ["What", "text", "wrap"]]);
const sections = [
  overview(),
  timeline && timelineSection(),
  gemms.length > 0 && gemmSection(),
  kernels.length > 0 && kernelSection(),
  findings || section("findings", "Findings", hint("None.")),
  gapSection(),
  plainSection("processes", "Processes", summary.processes, [
    ["Program", "program", "text"], ["Host", "host", "text"], ["Rank", "rank", String], ["PID", "pid", String], ["Launches", "launches", formatCount],
    ["GPU busy", (row) => sumOf(row.gpus, (gpu) => gpu.busy_ns), formatTime], ["Blocked", "blocking_ns", formatTime], ["Peak memory", "peak_memory", formatSize],
    ["Last kernel ends", (row) => (row.gpus.length ? Math.max(...row.gpus.map((gpu) => gpu.last_end_ns)) - summary.start_ns : null), formatTime],
  ]),
  plainSection("ranges", "Ranges", summary.ranges, [
    ["Range", "name", "text"], ["Count", "count", formatCount], ["Host time", "host_ns", formatTime], ["Launches", "launches", formatCount], ["Kernel time", "kernel_ns", formatTime],
  ]),
  plainSection("calls", "The program's calls", summary.functions, [
    ["Function", "name", "text"], ["Calls", "calls", formatCount], ["Total", "total_ns", formatTime], ["Longest", "max_ns", formatTime],
  ]),
];
document.querySelector("main").append(...sections.filter(Boolean));
