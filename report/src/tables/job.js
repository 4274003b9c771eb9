// The tables of collectives and of ranks.
import { groupOf, kinds, runs } from "page/data.js";
import { element, hint } from "page/elements.js";
import { sumBy } from "page/events/measuring.js";
import { isSought } from "page/events/search.js";
import { formatPercent, formatSize, formatTime } from "page/format.js";
import { wholeRunNote } from "page/tables/notes.js";
import { number, table, text } from "page/tables/table.js";
import { toMatches, toProcess } from "page/targets.js";

/**
 * The amount of a collective is one more than its wait, or 0 if that is unknown.
 * @param {Sums} sums
 */
function totalWait({ amount, amount_count: count }) {
  return count > 0 ? amount - count : null;
}

/** @type {Tab} */
export const collectivesTab = {
  id: "collectives",
  title: "Collectives",
  isUseful: (run) => kinds.some((kind) => kind.category === "collective" && runs[kind.run] === run),
  render({ measured }) {
    const rows = sumBy(measured, "collective", (kind) => `${kind.name} ${kind.comm} ${kind.bytes}`);
    /** @type {Column<typeof rows[0]>[]} */
    const columns = [
      text("Operation", ({ kind }) => kind.name, { target: ({ kind }) => toMatches(kind.name) }),
      text("Communicator", ({ kind }) => kind.comm),
      number("Size", ({ kind }) => kind.bytes, formatSize),
      number("Count", ({ sums }) => sums.count),
      number("Total", ({ sums, timed }) => (timed > 0 ? sums.total : null), formatTime),
      number("Wait", ({ sums }) => totalWait(sums), formatTime),
      number("Longest", ({ sums, timed }) => (timed > 0 ? sums.longest : null), formatTime),
    ];
    return [
      hint(
        "Each rank's part counts once. On the timeline, the pale part of a collective is its wait for the last rank.",
      ),
      table("collectives", rows, columns, { isSought: ({ kind }) => isSought(kind.name) }),
    ];
  },
};

/** @type {Tab} */
export const ranksTab = {
  id: "ranks",
  title: "Ranks",
  isUseful: (run) => run.ranks.length > 0,
  render(scope) {
    const { job, stalls } = scope.run.summary;
    const sentences = [...stalls.map((stall) => stall.text), job?.text, ...(job?.caveats ?? [])];
    /** @type {Column<Row>[]} */
    const columns = [
      { ...number("Rank", (row) => row.rank, String), target: (row) => toProcess(groupOf(scope.index, row.process)) },
      text("Host", (row) => row.host),
      number("Collectives", (row) => row.collectives),
      number("In RCCL", (row) => row.comm_ns, formatTime),
      number("Hidden", (row) => row.hidden_share, formatPercent),
      number("Wait", (row) => row.wait_ns, formatTime),
      number("Came last", (row) => row.last_share, formatPercent),
      number("Other kernels", (row) => row.kernel_ns, formatTime),
      number("Costs the others", (row) => row.cost_ns, formatTime),
      text("Cause", (row) => row.cause ?? row.stall),
    ];
    return [
      wholeRunNote(scope, "ranks"),
      sentences.map((sentence) => sentence && element("p", {}, sentence)),
      table("ranks", scope.run.ranks, columns),
    ];
  },
};
