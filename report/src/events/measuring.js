// Sums up the events that start in a range, by the same rules as `--from` and `--until`.
import { blocks, kinds, overlaps } from "page/data.js";
import { isPresent, loadEach } from "page/events/blocks.js";

// `analysis/src/answers/statistics.rs` keeps this many values, and past that only their leading bits.
const EXACT_LIMIT = 4096;
const LEADING_BITS = 9;

/** @returns {Sums} */
function noSums() {
  return { count: 0, total: 0, longest: 0, amount: 0, amount_count: 0 };
}

/**
 * The whole run needs no event to be unpacked, and has no durations.
 * @returns {Measured[]}
 */
export function measureWhole() {
  return kinds.map((kind) => ({ kind, sums: kind.sums, durations: [] }));
}

/**
 * Whether the page has all the events of a range.
 * @param {Span} range
 */
export function canMeasure(range) {
  return blocks.every((block) => isPresent(block) || !overlaps(block, range));
}

/** @param {Span} range @param {() => boolean} isWanted It is asked between blocks. */
export async function measureRange(range, isWanted) {
  /** @type {Measured[]} */
  const measured = kinds.map((kind) => ({ kind, sums: noSums(), durations: [] }));
  for await (const { block, columns } of loadEach(blocks.filter((block) => overlaps(block, range)))) {
    if (!isWanted()) break;
    const { starts, ends, amounts } = columns;
    for (let index = 0; index < block.count && starts[index] <= range.end; index++) {
      if (starts[index] < range.start) continue;
      const { kind, sums, durations } = measured[columns.kinds[index]];
      const duration = ends[index] - starts[index];
      sums.count++;
      sums.total += duration;
      sums.longest = Math.max(sums.longest, duration);
      sums.amount += amounts[index];
      if (amounts[index] !== 0) sums.amount_count++;
      if (kind.category === "kernel") durations.push(duration);
    }
  }
  return measured.filter(({ sums }) => sums.count > 0);
}

/**
 * The middle of the bucket that the commands count a value in.
 * @param {number} value
 */
function bucketMiddle(value) {
  const width = 2 ** Math.max(value.toString(2).length - LEADING_BITS, 0);
  return value - (value % width) + Math.floor(width / 2);
}

/**
 * As the commands take it.
 * @param {number[]} durations
 */
export function median(durations) {
  const { length } = durations;
  if (length === 0) return null;
  const sorted = Float64Array.from(durations).sort();
  let middles = [sorted[(length - 1) >> 1], sorted[length >> 1]];
  if (length > EXACT_LIMIT) {
    middles = middles.map((value) => Math.min(Math.max(bucketMiddle(value), sorted[0]), sorted[length - 1]));
  }
  return Math.floor((middles[0] + middles[1]) / 2);
}

/**
 * Adds up the kinds of one category that have the same key. Those with no duration count as events,
 * but not in the times.
 * @param {Measured[]} measured @param {Category} category @param {(kind: Kind) => unknown} keyOf
 */
export function sumBy(measured, category, keyOf) {
  /** @type {Map<unknown, Measured & {timed: number}>} */
  const groups = new Map();
  for (const { kind, sums, durations } of measured) {
    if (kind.category !== category) continue;
    const key = keyOf(kind);
    const group = groups.get(key) ?? { kind, sums: noSums(), durations: [], timed: 0 };
    groups.set(key, group);
    group.sums.count += sums.count;
    group.sums.amount += sums.amount;
    group.sums.amount_count += sums.amount_count;
    if (kind.state) continue;
    group.timed += sums.count;
    group.sums.total += sums.total;
    group.sums.longest = Math.max(group.sums.longest, sums.longest);
    for (const duration of durations) group.durations.push(duration);
  }
  return [...groups.values()].sort((left, right) => right.sums.total - left.sums.total);
}
