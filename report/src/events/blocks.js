// Unpacks blocks of events when they are needed, and keeps the latest.
import { blocks, kinds } from "page/data.js";
import { decodeEvents } from "page/events/coding.js";
import { hasPart, readPart } from "page/events/parts.js";

// An event takes 48 bytes.
const KEPT_EVENT_LIMIT = 6_000_000;
// How many blocks are unpacked at once in a pass over many.
const BATCH_SIZE = 8;

/** In the order of their last use. @type {Map<Block, Columns>} */
const kept = new Map();
let keptEventCount = 0;
/** @type {Map<Block, Promise<Columns>>} */
const pending = new Map();

/**
 * Whether its events are to be had.
 * @param {Block} block
 */
export function isPresent(block) {
  return hasPart(block.part);
}

/**
 * Its events, if they are unpacked.
 * @param {Block} block
 */
export function peek(block) {
  const columns = kept.get(block);
  if (columns) {
    kept.delete(block);
    kept.set(block, columns);
  }
  return columns;
}

/** @param {Block} block */
async function unpack(block) {
  const columns = decodeEvents(await readPart(block.part), block);
  pending.delete(block);
  kept.set(block, columns);
  keptEventCount += block.count;
  for (const oldest of kept.keys()) {
    if (keptEventCount <= KEPT_EVENT_LIMIT) break;
    kept.delete(oldest);
    keptEventCount -= oldest.count;
  }
  return columns;
}

/**
 * The events of a block that is present.
 * @param {Block} block
 */
export async function load(block) {
  const known = peek(block) ?? pending.get(block);
  if (known) return known;
  const coming = unpack(block);
  pending.set(block, coming);
  return coming;
}

/**
 * Yields those of some blocks that are present, each with its events.
 * @param {Block[]} wanted
 */
export async function* loadEach(wanted) {
  const present = wanted.filter(isPresent);
  for (let first = 0; first < present.length; first += BATCH_SIZE) {
    const batch = present.slice(first, first + BATCH_SIZE);
    const loaded = await Promise.all(batch.map(load));
    for (const [place, block] of batch.entries()) yield { block, columns: loaded[place] };
  }
}

/** @param {Block} block @param {Columns} columns @param {number} index @returns {TraceEvent} */
export function eventAt(block, columns, index) {
  /** @type {Link} */
  const link = [columns.linkHighs[index], columns.linkLows[index]];
  return {
    block,
    index,
    kind: kinds[columns.kinds[index]],
    start: columns.starts[index],
    end: columns.ends[index],
    link: link.some(Boolean) ? link : null,
    amount: columns.amounts[index],
  };
}

/**
 * What the address calls an event.
 * @param {TraceEvent} event
 */
export function eventKey({ block, index }) {
  return `${block.id}.${index}`;
}

/**
 * The event with a key, or null if the page has none.
 * @param {string} key
 */
export async function eventByKey(key) {
  if (!/^\d+\.\d+$/.test(key)) return null;
  const [id, index] = key.split(".").map(Number);
  const block = blocks[id];
  if (!block || !isPresent(block) || index >= block.count) return null;
  return eventAt(block, await load(block), index);
}
