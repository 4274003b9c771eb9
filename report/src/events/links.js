// Finds the events that belong with one: a kernel's call, a call's work, a collective's other ranks.
import { groups } from "page/data.js";
import { eventAt, loadEach } from "page/events/blocks.js";

const CALLS_PER_THREAD = 1_000_000_000_000n;

/**
 * The ID that `hsatap calls` shows.
 * @param {Link} link
 */
export function callId([high, low]) {
  return String(BigInt(high) * CALLS_PER_THREAD + BigInt(low));
}

/** @param {Link} left @param {Link} right */
function compare(left, right) {
  return left[0] - right[0] || left[1] - right[1];
}

/** @param {TraceEvent} event */
function lanesOfPartners({ block, kind }) {
  const { group } = block.lane;
  if (kind.category === "collective") {
    const lanes = groups.filter(({ run }) => run === group.run).flatMap((other) => other.lanes);
    return lanes.filter(({ category }) => category === "collective");
  }
  const wanted = kind.category === "call" ? ["kernel", "copy"] : ["call"];
  return group.lanes.filter(({ category }) => wanted.includes(category));
}

/**
 * Those events, in the order of their starts.
 * @param {TraceEvent} event
 */
export async function partnersOf(event) {
  const { link } = event;
  if (!link) return [];
  const candidates = lanesOfPartners(event)
    .flatMap((lane) => lane.blocks)
    .filter(({ links }) => links && compare(links[0], link) <= 0 && compare(link, links[1]) <= 0);

  const partners = [];
  for await (const { block, columns } of loadEach(candidates)) {
    for (let index = 0; index < block.count; index++) {
      const isLinked = columns.linkLows[index] === link[1] && columns.linkHighs[index] === link[0];
      const isItself = block === event.block && index === event.index;
      if (isLinked && !isItself) partners.push(eventAt(block, columns, index));
    }
  }
  return partners.sort((left, right) => left.start - right.start);
}
