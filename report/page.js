// The page's sections. `summary` is what `hsatap summary --format json` prints.
/* global element, section, hint, textColumn, numberColumn, sortableTable */
/* global formatTime, formatSize, formatCount, formatReal, formatPercent */
/* global histogramChart, rooflineChart, Timeline */

const [{ summary, kernels, gemms }, slices] = JSON.parse(
  document.getElementById("data").textContent,
);
const timeline = slices.lanes.length > 0 ? new Timeline(slices) : null;
const gpus = summary.processes.flatMap((process) =>
  process.gpus.map((gpu) => ({ ...gpu, process })),
);

function sumOf(rows, key) {
  let sum = 0;
  for (const row of rows) sum += row[key];
  return sum;
}

function banner(text) {
  return element("p", { class: "banner" }, text);
}

function card(label, value) {
  return element("div", {}, element("b", {}, value), label);
}

function codeParagraph(text) {
  return element("p", {}, element("code", {}, text));
}

function overview() {
  const busy = sumOf(summary.devices, "busy_ns");
  const idle = sumOf(summary.devices, "idle_ns");
  const blocked = sumOf(summary.processes, "blocking_ns");
  const cards = [
    card("calls", formatCount(summary.calls)),
    card("launches", formatCount(summary.launches)),
    card("copies", formatCount(summary.copies)),
    card("GPU busy", formatTime(busy)),
    card("GPU use, first to last kernel", busy ? formatPercent(busy / (busy + idle)) : "–"),
    card("host blocked", summary.calls ? formatTime(blocked) : "–"),
  ];

  const notes = [];
  if (summary.virtual_gpu) {
    notes.push("GPU times are virtual: this ran on a stand-in for the driver, not on hardware.");
  }
  if (summary.alignment) notes.push(summary.alignment);

  const verdictClass = summary.complete ? "hint" : "banner missing";
  return element(
    "header",
    {},
    element("h1", {}, summary.commands[0]?.join(" ") || "hsatap report"),
    element("p", { class: verdictClass }, `The trace is ${summary.verdict}.`),
    notes.map(banner),
    element(
      "ol",
      {},
      summary.highlights.map(({ text }) => element("li", {}, text)),
    ),
    element("div", { class: "cards" }, cards),
  );
}

function timelineSection() {
  if (!timeline) return null;
  const help =
    "Scroll or press W and S to zoom, and drag or press A and D to move. " +
    "Click a kernel or a call to link the two, and double-click to zoom to them. " +
    "Threads show the program's own calls.";
  const merging =
    "There are too many events to keep each: " +
    `neighbours within ${formatTime(slices.resolution)} are merged, and have no links. ` +
    "The tables count them all.";
  return section(
    "timeline",
    "Timeline",
    timeline.tools,
    timeline.scroller,
    timeline.status,
    hint(help),
    slices.resolution > 0 && banner(merging),
  );
}

// A table whose chosen row is shown in full. `describe` makes the elements that do that.
function tableWithDetail(columns, rows, describe) {
  const detail = element("div", { class: "detail" });
  const choose = (row) => detail.replaceChildren(...describe(row).filter(Boolean));
  choose(rows[0]);
  return { table: sortableTable(columns, rows, choose), detail, choose };
}

function describeKernel(row) {
  return [codeParagraph(row.name), row.object && hint(row.object), histogramChart(row.histogram)];
}

function kernelSection() {
  if (kernels.length === 0) return null;
  const rows = summary.kernels.map((row, index) => ({
    ...row,
    shortName: kernels[index].name,
    histogram: kernels[index].histogram,
  }));
  const grandTotal = sumOf(rows, "total_ns") || 1;
  const columns = [
    textColumn("Kernel", "shortName"),
    numberColumn("Calls", "calls", formatCount),
    numberColumn("Total", "total_ns", formatTime),
    numberColumn("Share", (row) => row.total_ns / grandTotal, formatPercent),
    numberColumn("Median", "median_ns", formatTime),
    numberColumn("Longest", "max_ns", formatTime),
    numberColumn("VGPRs", "vgprs", formatCount),
    numberColumn("SGPRs", "sgprs", formatCount),
    numberColumn("LDS", "lds", formatCount),
    numberColumn("Scratch", "scratch", formatCount),
  ];
  const { table, detail } = tableWithDetail(columns, rows, describeKernel);
  return section("kernels", "Kernels", table, detail);
}

function describeGemm({ problem, row, histogram }) {
  const title = element("b", {}, problem ?? `Unknown: ${row.unknown}`);
  const solutions = row.solutions && `, solution ${row.solutions.join(" or ")}`;
  return [
    element("p", {}, title, solutions),
    row.hints.length > 0 && element("p", {}, `Why it may be slow: ${row.hints.join("; ")}.`),
    row.bench && codeParagraph(row.bench),
    histogramChart(histogram),
  ];
}

function gemmSection() {
  if (gemms.length === 0) return null;
  const columns = [
    textColumn("Problem", (gemm) => gemm.problem ?? "unknown"),
    textColumn("Kernel", "kernel"),
    numberColumn("Calls", ({ row }) => row.calls, formatCount),
    numberColumn("Total", ({ row }) => row.total_ns, formatTime),
    numberColumn("Median", ({ row }) => row.median_ns, formatTime),
    numberColumn("TFLOP/s", ({ row }) => row.tflops, formatReal),
    numberColumn("GB/s", ({ row }) => row.gb_per_s, formatReal),
    numberColumn("Edge waste", ({ row }) => row.edge_waste, formatPercent),
    numberColumn("Workgroups", ({ row }) => row.workgroups, formatCount),
    numberColumn("Split-K", ({ row }) => row.split_k, formatCount),
  ];
  const { table, detail, choose } = tableWithDetail(columns, gemms, describeGemm);
  const roofline = element("div", {}, rooflineChart(gemms, choose));
  return section("gemms", "GEMMs", table, element("div", { class: "pair" }, roofline, detail));
}

// The calls and kernels that had not finished in processes that did not exit.
function workInFlight() {
  const rows = [];
  for (const process of summary.processes) {
    if (process.state === "exited") continue;
    const add = (text) => rows.push({ level: "in flight", pid: process.pid, text });
    for (const call of process.open_calls) add(`thread ${call.tid}: ${call.call}`);
    for (const launch of process.first_unfinished_kernels) {
      add(`queue ${launch.queue}: ${launch.name}`);
    }
  }
  return rows;
}

function findingSection() {
  const rows = [...summary.items, ...workInFlight()];
  const columns = [
    textColumn("Level", "level"),
    numberColumn("PID", "pid", String),
    textColumn("What", "text", "wrap"),
  ];
  const content = rows.length > 0 ? sortableTable(columns, rows) : hint("None.");
  return section("findings", "Findings", content);
}

function showGap(gap) {
  const start = gap.start_ns - summary.start_ns;
  const margin = gap.length_ns / 4;
  timeline.show({ start: start - margin, end: start + gap.length_ns + margin });
  timeline.tools.scrollIntoView({ block: "center" });
}

function gapSection() {
  const gaps = gpus.flatMap((gpu) =>
    gpu.gaps.map((gap) => ({ ...gap, pid: gpu.process.pid, device: gpu.device })),
  );
  if (gaps.length === 0) return null;
  gaps.sort((left, right) => right.length_ns - left.length_ns);
  const columns = [
    numberColumn("Gap", "length_ns", formatTime),
    numberColumn("PID", "pid", String),
    textColumn("GPU", "device"),
    textColumn("Waited on", "waited_on"),
  ];
  const table = sortableTable(columns, gaps, showGap);
  return section("gaps", "Longest idle gaps", table, hint("Click a gap to see it on the timeline."));
}

function tableSection(id, title, rows, columns) {
  return rows.length > 0 ? section(id, title, sortableTable(columns, rows)) : null;
}

function causeSection() {
  const causes = Object.entries(summary.idle_by_cause).map(([cause, time]) => ({ cause, time }));
  return tableSection("causes", "Time between kernels, by cause", causes, [
    textColumn("Cause", ({ cause }) => cause.replace(/^(launch|host|not)_/, "$1 ")),
    numberColumn("Time", "time", formatTime),
  ]);
}

function deviceSection() {
  return tableSection("gpus", "GPUs", summary.devices, [
    textColumn("GPU", "device"),
    textColumn("Target", "target"),
    numberColumn("Processes", (gpu) => gpu.pids.length, formatCount),
    numberColumn("Busy", "busy_ns", formatTime),
    numberColumn("Idle", "idle_ns", formatTime),
    numberColumn("Not recorded", "not_recorded_ns", formatTime),
  ]);
}

function lastKernelEnd(process) {
  if (process.gpus.length === 0) return null;
  return Math.max(...process.gpus.map((gpu) => gpu.last_end_ns)) - summary.start_ns;
}

function processSection() {
  return tableSection("processes", "Processes", summary.processes, [
    textColumn("Program", "program"),
    textColumn("Host", "host"),
    numberColumn("Rank", "rank", String),
    numberColumn("PID", "pid", String),
    numberColumn("Launches", "launches", formatCount),
    numberColumn("GPU busy", (process) => sumOf(process.gpus, "busy_ns"), formatTime),
    numberColumn("Blocked", "blocking_ns", formatTime),
    numberColumn("Peak memory", "peak_memory", formatSize),
    numberColumn("Last kernel ends", lastKernelEnd, formatTime),
  ]);
}

function rangeSection() {
  return tableSection("ranges", "Ranges", summary.ranges, [
    textColumn("Range", "name"),
    numberColumn("Count", "count", formatCount),
    numberColumn("Host time", "host_ns", formatTime),
    numberColumn("Launches", "launches", formatCount),
    numberColumn("Kernel time", "kernel_ns", formatTime),
  ]);
}

function callSection() {
  return tableSection("calls", "The program's calls", summary.functions, [
    textColumn("Function", "name"),
    numberColumn("Calls", "calls", formatCount),
    numberColumn("Total", "total_ns", formatTime),
    numberColumn("Longest", "max_ns", formatTime),
  ]);
}

// A section with nothing to show is null.
const sections = [
  overview(),
  timelineSection(),
  gemmSection(),
  kernelSection(),
  findingSection(),
  deviceSection(),
  causeSection(),
  gapSection(),
  processSection(),
  rangeSection(),
  callSection(),
];
document.querySelector("main").append(...sections.filter(Boolean));
