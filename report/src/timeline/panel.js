// Says all that is known of the selected event.
import { framesOf, kernelOf, kernelRowOf, labelOf, problemOf, runPrefix, runs } from "page/data.js";
import { button, code, copyable, element, factList, fill, hint, link } from "page/elements.js";
import { detailOf } from "page/events/details.js";
import { callId } from "page/events/links.js";
import { commandOn, counted, formatCount, formatMoment, formatReal, formatSize, formatTime } from "page/format.js";
import { rowKey, toTable } from "page/targets.js";
import { onSelection, select, selection } from "page/timeline/selection.js";

/** @typedef {[string, Child][]} Facts */

const MOST_LISTED_PARTNERS = 8;

/** @param {any} value @param {(value: any) => Child} format */
function shown(value, format = String) {
  return value === null || value === undefined ? null : format(value);
}

/** @param {TraceEvent} event @param {Row} detail @returns {Facts} */
function kernelFacts({ kind }, detail) {
  const kernel = kernelOf(kind);
  const problem = problemOf(kind);
  // Where several rows could be its own, the search narrows the table to them.
  const gemmRow = problem?.row ?? null;
  const gemmTarget = toTable("gemms", gemmRow === null ? "" : rowKey(kind.run, gemmRow));
  if (problem && gemmRow === null) gemmTarget.search = problem.label;
  const kernelTarget = toTable("kernels", rowKey(kind.run, kernelRowOf(kind) ?? ""));
  const args = detail.args === null ? "not recorded; record --kernel-args all keeps them" : detail.args;
  return [
    ["GEMM", problem && link(gemmTarget, problem.label)],
    ["Grid", shown(detail.grid, (grid) => `${grid.join(" × ")} work-items`)],
    ["Workgroup", shown(detail.workgroup, (sizes) => sizes.join(" × "))],
    ["Stream", shown(detail.stream_id)],
    ["Queue", shown(detail.queue)],
    ["LDS", detail.lds > 0 && formatSize(detail.lds)],
    ["Scratch", detail.scratch > 0 && formatSize(detail.scratch)],
    ["Graph", shown(detail.graph, (graph) => `${graph}, node ${detail.graph_node ?? "unknown"}`)],
    ["Range", detail.range],
    ["Arguments", detail.args ? code(args) : args],
    ["Mangled", kernel?.symbol && kernel.symbol !== kernel.name && code(kernel.symbol)],
    ["All launches", link(kernelTarget, formatCount(kernel?.calls ?? 0))],
  ];
}

/** @param {TraceEvent} event @param {Row} detail @returns {Facts} */
function copyFacts(event, detail) {
  const duration = event.end - event.start;
  return [
    ["Size", shown(detail.bytes, formatSize)],
    ["Speed", event.amount > 0 && duration > 0 && `${formatReal(event.amount / duration)} GB/s`],
    ["Engine", detail.engine],
    ["Stream", shown(detail.stream_id)],
    ["From", detail.source],
    ["To", detail.destination],
    ["Range", detail.range],
  ];
}

/** @param {TraceEvent} event @param {Row} detail @returns {Facts} */
function collectiveFacts({ kind, amount }, detail) {
  return [
    ["Waited", amount > 0 && `${formatTime(amount - 1)} for the last rank`],
    ["Communicator", [kind.comm, shown(detail.comm_size, (size) => `, of ${counted(size, "rank")}`)]],
    ["Number", shown(detail.seq)],
    ["Size", shown(detail.bytes, (bytes) => `${formatSize(bytes)} of ${detail.dtype}`)],
    ["Reduction", detail.reduction],
    ["Peer", shown(detail.peer)],
    ["Replay", shown(detail.replay)],
    ["Bus", shown(detail.busbw_gb_per_s, (speed) => `${speed.toFixed(2)} GB/s`)],
    ["Call", shown(detail.call, (id) => copyable(commandOn("calls", runs[kind.run], `--id ${id}`)))],
  ];
}

/** @param {TraceEvent} event @param {Row} detail @returns {Facts} */
function callFacts({ kind, link: id }, detail) {
  return [
    ["Call", shown(detail.signature, code)],
    ["Result", detail.result],
    ["In full", id && copyable(commandOn("calls", runs[kind.run], `--id ${callId(id)}`))],
  ];
}

/** @type {Record<Category, (event: TraceEvent, detail: Row) => Facts>} */
const FACTS = {
  kernel: kernelFacts,
  copy: copyFacts,
  collective: collectiveFacts,
  call: callFacts,
  memory: ({ amount }) => [["Held", `${formatSize(amount)} (${counted(amount, "byte")})`]],
  range: () => [],
};

/** @param {TraceEvent} event */
export function durationText({ start, end, kind }) {
  if (!kind.state) return formatTime(end - start);
  return end > start ? `${kind.state} for at least ${formatTime(end - start)}` : kind.state;
}

/** @param {TraceEvent} partner */
function partnerButton(partner) {
  const { kind, block, link: id, start } = partner;
  let name = labelOf(kind);
  if (kind.category === "collective") name = block.lane.label.replace("collectives of ", "");
  if (kind.category === "call" && id) name += ` (call ${callId(id)})`;
  return button(`${name}: ${durationText(partner)} at ${formatMoment(start)}`, () => select(partner));
}

/** @param {TraceEvent} event @param {TraceEvent[]} partners @returns {Facts} */
function partnerFacts({ kind, link: id }, partners) {
  const more = partners.length - MOST_LISTED_PARTNERS;
  const list = partners.length > 0 && [
    partners.slice(0, MOST_LISTED_PARTNERS).map(partnerButton),
    more > 0 && `and ${formatCount(more)} more`,
  ];
  if (kind.category === "collective") return [["Other ranks", list]];
  if (kind.category === "call") return [["Submitted", list]];
  return [["Launched by", list || (id && `call ${callId(id)}, which is not on this page`)]];
}

/** @param {TraceEvent} event @param {TraceEvent[]} partners @param {Row | null} detail */
function describe(event, partners, detail) {
  const { kind, block } = event;
  const frames = framesOf(kind.stack ?? detail?.stack);
  const stack =
    frames.length > 0 &&
    element(
      "ol",
      { class: "stack" },
      frames.map(({ text }) => element("li", {}, text)),
    );
  /** @type {Facts} */
  const common = [
    ["Duration", durationText(event)],
    ["Start", formatMoment(event.start, 9)],
    ["Where", `${runPrefix(kind.run)}${block.lane.group.label}, ${block.lane.label}`],
  ];
  const own = FACTS[kind.category](event, detail ?? {});
  return [
    copyable(detail?.name ?? kernelOf(kind)?.name ?? kind.name),
    element(
      "div",
      { class: "pair" },
      factList([...common, ...own]),
      factList([...partnerFacts(event, partners), ["Stack", stack]]),
    ),
    !detail &&
      hint("This file had no room for its arguments. ", code(commandOn("view", runs[kind.run])), " shows them."),
  ];
}

export function selectionPanel() {
  const panel = element("div", { id: "selection", role: "status" });
  onSelection(async () => {
    const { event, partners } = selection;
    const detail = event && (await detailOf(event));
    if (selection.event !== event) return;
    fill(panel, event && describe(event, partners, detail));
  });
  return panel;
}
