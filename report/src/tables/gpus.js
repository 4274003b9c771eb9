// The tables of idle time, of GPUs and of processes.
import { gaps, groupOf, overlaps } from "page/data.js";
import { formatMoment, formatPercent, formatSize, formatTime } from "page/format.js";
import { subheading, wholeRunNote } from "page/tables/notes.js";
import { number, table, text } from "page/tables/table.js";
import { toCause, toGap, toProcess } from "page/targets.js";

/** As `hsatap summary` words them. Any other cause is a function. */
const CAUSES = new Map([
  ["launch_overhead", "launch overhead"],
  ["copy", "a copy"],
  ["dependency", "a dependency"],
  ["host_code", "host code outside ROCm"],
  ["loading", "loading code"],
  ["not_recorded", "not recorded"],
]);

/**
 * The time between kernels by its cause, the largest first.
 * @param {Run} run
 */
export function causesOf({ summary }) {
  const causes = Object.entries(summary.idle_by_cause);
  const whole = causes.reduce((sum, [, time]) => sum + time, 0);
  return causes.map(([key, time]) => ({ key, time, name: CAUSES.get(key) ?? key, share: time / whole }));
}

/**
 * The share of the time in which a physical GPU ran a kernel of any process.
 * @param {Row} device
 */
export function useOf(device) {
  return device.busy_ns / Math.max(device.busy_ns + device.idle_ns, 1);
}

/** @param {Scope} scope */
function gapTable({ index, range }) {
  const rows = gaps
    .map((gap, place) => ({ ...gap, place, end: gap.start + gap.length }))
    .filter((gap) => gap.run === index && (!range || overlaps(gap, range)));
  return table("gaps", rows, [
    { ...number("Gap", (gap) => gap.length, formatTime), target: (gap) => toGap(gap.place) },
    number("From", (gap) => gap.start, formatMoment),
    number("PID", (gap) => gap.pid, String),
    text("GPU", (gap) => gap.device),
    text("Waited on", (gap) => gap.waited_on),
    text("Next kernel", (gap) => gap.next),
  ]);
}

/** @type {Tab} */
export const idleTab = {
  id: "idle",
  title: "Idle time",
  isUseful: (run) => causesOf(run).length > 0,
  render: (scope) => [
    subheading("Time between kernels, by cause"),
    wholeRunNote(scope, "summary"),
    table("causes", causesOf(scope.run), [
      text("Cause", (cause) => cause.name, { target: (cause) => toCause(scope.index, cause.key) }),
      number("Time", (cause) => cause.time, formatTime),
      number("Share", (cause) => cause.share, formatPercent),
    ]),
    subheading(scope.range ? "Those of the run's longest gaps that touch the range" : "Longest idle gaps"),
    gapTable(scope),
  ],
};

/** @param {Scope} scope */
function processTable({ run, index }) {
  /** @type {Row[]} */
  const rows = run.summary.processes.map((row, place) => ({
    ...row,
    group: groupOf(index, run.process_indices[place]),
  }));
  /** @param {Row[]} gpus */
  const busy = (gpus) => gpus.reduce((sum, gpu) => sum + gpu.busy_ns, 0);
  return table("processes", rows, [
    text("Program", (row) => row.program, { target: (row) => toProcess(row.group) }),
    text("Host", (row) => row.host),
    number("Rank", (row) => row.rank, String),
    number("PID", (row) => row.pid, String),
    text("State", (row) => row.state),
    number("Launches", (row) => row.launches),
    number("GPU busy", (row) => busy(row.gpus), formatTime),
    number("Blocked", (row) => row.blocking_ns, formatTime),
    number("Peak memory", (row) => row.peak_memory, formatSize),
  ]);
}

/** @type {Tab} */
export const gpusTab = {
  id: "gpus",
  title: "GPUs and processes",
  isUseful: () => true,
  render: (scope) => [
    wholeRunNote(scope, "summary"),
    subheading("GPUs, from the first kernel to the last"),
    table("gpus", scope.run.summary.devices, [
      text("GPU", (gpu) => gpu.device),
      text("Target", (gpu) => gpu.target),
      number("Processes", (gpu) => gpu.pids.length),
      number("Busy", (gpu) => gpu.busy_ns, formatTime),
      number("Idle", (gpu) => gpu.idle_ns, formatTime),
      number("Not recorded", (gpu) => gpu.not_recorded_ns || null, formatTime),
      number("Use", useOf, formatPercent),
    ]),
    subheading("Processes"),
    processTable(scope),
  ],
};
