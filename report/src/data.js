// The page's data, with what is derived from it once.

/** @type {PageData} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { runs } = data;
export const { kinds, groups } = data.timeline;

/** @type {Block[]} */
export const blocks = [];
for (const [id, group] of groups.entries()) {
  group.id = id;
  for (const lane of group.lanes) {
    lane.group = group;
    for (const block of lane.blocks) {
      block.id = blocks.length;
      block.lane = lane;
      blocks.push(block);
    }
  }
}

// Several processes with more lanes than this start with one row each, so that they can be compared.
const MOST_OPEN_LANES = 24;
export const startsCollapsed = groups.length > 1 && groups.flatMap(({ lanes }) => lanes).length > MOST_OPEN_LANES;

/** The longest gaps of all runs. */
export const gaps = runs.flatMap((run, index) => run.gaps.map((gap) => ({ ...gap, run: index })));
gaps.sort((left, right) => right.length - left.length);

/** @param {number} run @param {number} process */
export function groupOf(run, process) {
  return groups.find((group) => group.run === run && group.process === process);
}

/**
 * What tells a run from the other in a comparison, to put before a text.
 * @param {number} run
 */
export function runPrefix(run) {
  return runs.length > 1 ? `${"AB"[run]}: ` : "";
}

/**
 * The index in its run's table of a kind's kernel.
 * @param {Kind} kind
 */
export function kernelRowOf(kind) {
  return kind.kernel === undefined ? null : runs[kind.run].kernel_rows[kind.kernel];
}

/**
 * The row of `hsatap kernels` for a kind's kernel.
 * @param {Kind} kind
 */
export function kernelOf(kind) {
  const row = kernelRowOf(kind);
  return row === null ? null : runs[kind.run].summary.kernels[row];
}

/** @param {Kind} kind */
export function problemOf(kind) {
  return kind.problem === undefined ? null : runs[kind.run].problems[kind.problem];
}

/**
 * What the timeline calls an event.
 * @param {Kind} kind
 */
export function labelOf(kind) {
  const problem = problemOf(kind);
  const name = problem ? `gemm ${problem.label}` : kind.name;
  return kind.state ? `${name} (${kind.state})` : name;
}

/**
 * The frames of a stack, innermost first.
 * @param {number | null | undefined} stack
 */
export function framesOf(stack) {
  const { frames, stacks } = data.timeline;
  return typeof stack === "number" ? stacks[stack].map((number) => frames[number]) : [];
}

/**
 * The time that some things cover, or null if there are none.
 * @param {Span[]} spans
 */
export function extentOf(spans) {
  if (spans.length === 0) return null;
  const extent = { start: Infinity, end: -Infinity };
  for (const { start, end } of spans) {
    extent.start = Math.min(extent.start, start);
    extent.end = Math.max(extent.end, end);
  }
  return extent;
}

/** @param {Span} one @param {Span} other */
export function overlaps(one, other) {
  return one.start <= other.end && other.start <= one.end;
}
