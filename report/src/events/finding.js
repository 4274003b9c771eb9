// Finds events by their place: at a time, or next to another.
import { overlaps } from "page/data.js";
import { eventAt, isPresent, load, loadEach } from "page/events/blocks.js";

/**
 * The longest of the events of some lanes that touch a span, and how many those are.
 * @param {Lane[]} lanes @param {Span} span
 */
export async function longestIn(lanes, span) {
  const candidates = lanes.flatMap((lane) => lane.blocks).filter((block) => overlaps(block, span));
  let longest = null;
  let count = 0;
  for await (const { block, columns } of loadEach(candidates)) {
    const { starts, ends } = columns;
    for (let index = 0; index < block.count && starts[index] <= span.end; index++) {
      if (ends[index] < span.start) continue;
      count++;
      if (!longest || ends[index] - starts[index] > longest.end - longest.start) {
        longest = eventAt(block, columns, index);
      }
    }
  }
  return longest && { event: longest, count };
}

/** @param {Span} span @param {number} time */
function distance({ start, end }, time) {
  return Math.max(start - time, time - end, 0);
}

/** @param {Lane} lane @param {number} time */
export async function nearestIn(lane, time) {
  const present = lane.blocks.filter(isPresent);
  const [block] = present.sort((left, right) => distance(left, time) - distance(right, time));
  if (!block) return null;

  const columns = await load(block);
  let nearest = eventAt(block, columns, 0);
  for (let index = 1; index < block.count; index++) {
    const span = { start: columns.starts[index], end: columns.ends[index] };
    if (distance(span, time) < distance(nearest, time)) nearest = eventAt(block, columns, index);
  }
  return nearest;
}

/**
 * The next or the previous event of the same lane.
 * @param {TraceEvent} event
 * @param {1 | -1} direction
 */
export async function neighbourOf({ block, index }, direction) {
  const next = index + direction;
  if (next >= 0 && next < block.count) return eventAt(block, await load(block), next);

  const { blocks } = block.lane;
  const other = blocks[blocks.indexOf(block) + direction];
  if (!other || !isPresent(other)) return null;
  return eventAt(other, await load(other), direction > 0 ? 0 : other.count - 1);
}
