// The first screen: what matters most about a run. Each line is a link to more.
import { data, groupOf, runPrefix, runs } from "page/data.js";
import { banner, element, hint, link } from "page/elements.js";
import { counted, formatChange, formatCount, formatPercent, formatTime } from "page/format.js";
import { findingsOf } from "page/tables/findings.js";
import { causesOf, useOf } from "page/tables/gpus.js";
import { grandTotal } from "page/tables/kernels.js";
import { rowKey, toCause, toProcess, toTable } from "page/targets.js";

const LINES_IN_A_CARD = 5;
const FINDINGS_IN_A_CARD = 3;
/** The table that says more on a highlight's topic. The other topics are causes of idle time. */
const TAB_OF_TOPIC = new Map(
  Object.entries({
    kernels: "kernels",
    copies: "copies",
    calls: "calls",
    blocked: "calls",
    shared_gpu: "gpus",
    stall: "ranks",
    straggler: "ranks",
    changing: "ranks",
    incomplete: "findings",
    unfinished: "findings",
    out_of_memory: "findings",
    findings: "findings",
    no_kernels: "findings",
  }),
);

/**
 * The command that was traced, or else the trace.
 * @param {Run} run
 */
export function nameOfRun({ summary, path }) {
  return summary.commands[0]?.join(" ") || path;
}

/** @param {string} title @param {string} tab @param {Child[]} children */
function card(title, tab, ...children) {
  return element("div", { class: "card", "data-name": tab }, element("h2", {}, link(toTable(tab), title)), children);
}

/**
 * A line over a bar.
 * @param {Partial<State>} target
 * @param {string} name
 * @param {string} figure
 * @param {number} share
 */
function barLine(target, name, figure, share) {
  const line = link(target, element("span", { title: name }, name), element("b", {}, figure));
  line.className = "bar";
  line.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
  return line;
}

/** @param {number} count @param {number} shown @param {string} tab */
function moreLine(count, shown, tab) {
  return count > shown && hint(link(toTable(tab), `and ${formatCount(count - shown)} more`));
}

/** @param {Run} run @param {number} index */
function kernelCard({ summary, kernels }, index) {
  if (kernels.length === 0) return null;
  const total = grandTotal(summary.kernels);
  const lines = summary.kernels.slice(0, LINES_IN_A_CARD).map(({ total_ns: time }, row) => {
    const figure = time === null ? "no times" : `${formatTime(time)} · ${formatPercent(time / total)}`;
    return barLine(toTable("kernels", rowKey(index, row)), kernels[row].name, figure, time / total);
  });
  return card("Costliest kernels", "kernels", lines, moreLine(kernels.length, LINES_IN_A_CARD, "kernels"));
}

/** @param {Run} run @param {number} index */
function idleCard(run, index) {
  const causes = causesOf(run);
  if (causes.length === 0) return null;
  const lines = causes
    .slice(0, LINES_IN_A_CARD)
    .map(({ key, name, time, share }) =>
      barLine(toCause(index, key), name, `${formatTime(time)} · ${formatPercent(share)}`, share),
    );
  return card("Idle time by cause", "idle", lines, moreLine(causes.length, LINES_IN_A_CARD, "idle"));
}

/** @param {Run} run */
function gpuCard({ summary: { devices } }) {
  if (devices.length === 0) return null;
  const hosts = new Set(devices.map((gpu) => gpu.device.split("/")[0]));
  const lines = devices.slice(0, LINES_IN_A_CARD).map((gpu) => {
    const name = hosts.size === 1 ? gpu.device.replace(/^.*\/(0000:)?/, "") : gpu.device;
    return barLine(toTable("gpus"), name, `${formatPercent(useOf(gpu))} busy`, useOf(gpu));
  });
  return card("GPU use", "gpus", lines, moreLine(devices.length, LINES_IN_A_CARD, "gpus"));
}

/** @param {Run} run @param {number} index */
function rankCard({ summary: { job, stalls, straggler }, ranks }, index) {
  if (!job || ranks.length < 2) return null;
  const culprit = ranks.find((row) => (stalls.length > 0 ? row.stall : row.rank === straggler?.rank));
  const target = toProcess(groupOf(index, culprit?.process)) ?? toTable("ranks");
  const sentence = element("p", { class: "clamped" }, link(target, stalls[0]?.text ?? job.text));
  return card(
    "Which rank the job waits for",
    "ranks",
    sentence,
    job.caveats.map((caveat) => hint(caveat)),
  );
}

/** @param {Run} run @param {number} index */
function findingCard(run, index) {
  const findings = findingsOf(run);
  const lines = findings.slice(0, FINDINGS_IN_A_CARD).map(({ level, text }, row) => {
    const target = toTable("findings", rowKey(index, row));
    return element("p", { class: "clamped finding" }, link(target, element("b", {}, `${level} `), text));
  });
  const more = moreLine(findings.length, FINDINGS_IN_A_CARD, "findings");
  return card("Findings", "findings", lines.length > 0 ? lines : hint("None."), more);
}

/** @param {string} topic @param {number} index @returns {Partial<State>} */
function toTopic(topic, index) {
  if (topic === "streams") return { at: "timeline", view: "" };
  const tab = TAB_OF_TOPIC.get(topic);
  return tab ? toTable(tab) : toCause(index, topic);
}

/** @param {Run} run @param {number} index */
function runOverview(run, index) {
  const { summary } = run;
  const counts = [
    counted(summary.calls, "call"),
    counted(summary.launches, "launch", "launches"),
    counted(summary.copies, "copy", "copies"),
  ];
  const heading = runs.length > 1 ? `${runPrefix(index)}${run.path} · ${nameOfRun(run)}` : nameOfRun(run);
  const verdict = link(toTable("findings"), `The trace is ${summary.verdict}.`);
  const recorded = ` It has ${counts.join(", ")} in ${counted(summary.processes.length, "process", "processes")}.`;
  const highlights = summary.highlights.map(({ topic, text }) => element("li", {}, link(toTopic(topic, index), text)));
  const cards = [kernelCard, idleCard, rankCard, gpuCard, findingCard].map((make) => make(run, index));
  return element(
    "div",
    {},
    element("h1", { title: heading }, heading),
    element("p", { class: summary.complete ? "hint" : "banner missing" }, verdict, recorded),
    summary.virtual_gpu && banner("GPU times are virtual: this ran on a stand-in for the driver, not on hardware."),
    summary.alignment && banner(summary.alignment),
    element("ol", { class: "highlights" }, highlights),
    element("div", { class: "cards" }, cards),
  );
}

/** @param {Comparison} comparison */
function comparisonOverview({ remarks, changes }) {
  const [verdicts, ...others] = remarks;
  const news = changes
    .map((change, index) => ({ ...change, index }))
    .filter(({ row }) => ["slower", "faster", "new", "gone"].includes(row.verdict));
  /** @param {Row} row */
  const stake = (row) => Math.abs(row.total_b_ns - row.total_a_ns);
  news.sort((left, right) => stake(right.row) - stake(left.row));
  const lines = news.slice(0, LINES_IN_A_CARD).map(({ row, label, index }) => {
    const change = row.median_change_percent === null ? "" : ` · median ${formatChange(row.median_change_percent)}`;
    return barLine(toTable("changes", String(index)), label, row.verdict + change, stake(row) / stake(news[0].row));
  });
  return element(
    "div",
    { class: "cards" },
    card(
      verdicts,
      "changes",
      others.map((remark) => element("p", {}, remark)),
    ),
    card("Largest changes from A to B", "changes", lines.length > 0 ? lines : hint("None stands out from the noise.")),
  );
}

export function overviewSection() {
  return element(
    "header",
    { id: "overview", tabindex: -1 },
    data.comparison && comparisonOverview(data.comparison),
    element("div", { class: "pair" }, runs.map(runOverview)),
  );
}
