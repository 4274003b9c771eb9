// Finds the events whose names hold some text. Matches are in the order of their starts.
import { state } from "page/address.js";
import { blocks, kernelOf, kinds, labelOf } from "page/data.js";
import { eventAt, isPresent, load, loadEach } from "page/events/blocks.js";

/** @typedef {{start: number, block: Block, index: number}} Place */

/**
 * Whether the search is empty, or is in one of some texts.
 * @param {unknown[]} texts
 */
export function isSought(...texts) {
  const sought = state.search.trim().toLowerCase();
  return sought === "" || texts.some((text) => typeof text === "string" && text.toLowerCase().includes(sought));
}

/** @param {Kind} kind */
export function isKindSought(kind) {
  const kernel = kernelOf(kind);
  return isSought(labelOf(kind), kind.name, kernel?.name, kernel?.symbol);
}

/** @param {Place} left @param {Place} right */
function compare(left, right) {
  return left.start - right.start || left.block.id - right.block.id || left.index - right.index;
}

export class Search {
  constructor() {
    this.text = state.search;
    /** By the number of the kind. */
    this.isMatch = kinds.map(isKindSought);
    /** How many matches each block has that has any. @type {Map<Block, number>} */
    this.counts = new Map();
    this.count = 0;
    this.leftOutCount = 0;
    /** Which cells of a block's outline have a match. @type {Map<Block, Uint8Array>} */
    this.cells = new Map();

    for (const block of blocks) {
      let count = 0;
      for (const [kind, events] of block.kinds) count += this.isMatch[kind] ? events : 0;
      if (!isPresent(block)) {
        this.leftOutCount += count;
      } else if (count > 0) {
        this.counts.set(block, count);
        this.count += count;
      }
    }
  }

  /**
   * The first match after a place, or the last before it.
   * @param {Place} from
   * @param {1 | -1} direction
   */
  async next(from, direction) {
    /**
     * No match of a block is nearer than this.
     * @param {Block} block
     */
    const nearEdge = (block) => (direction > 0 ? block.start : -block.end);
    const candidates = [...this.counts.keys()]
      .filter((block) => (direction > 0 ? block.end >= from.start : block.start <= from.start))
      .sort((left, right) => nearEdge(left) - nearEdge(right));

    let best = null;
    for (const block of candidates) {
      if (best && nearEdge(block) > direction * best.start) break;
      const columns = await load(block);
      for (let index = 0; index < block.count; index++) {
        if (!this.isMatch[columns.kinds[index]]) continue;
        const place = { start: columns.starts[index], block, index };
        const isAhead = direction * compare(place, from) > 0;
        if (isAhead && (!best || direction * compare(place, best) < 0)) best = eventAt(block, columns, index);
      }
    }
    return best;
  }

  /**
   * The number of a match, from 1.
   * @param {TraceEvent} match
   */
  async numberOf(match) {
    let number = 0;
    const around = [];
    for (const [block, count] of this.counts) {
      if (block.end < match.start) number += count;
      else if (block.start <= match.start) around.push(block);
    }
    for await (const { block, columns } of loadEach(around)) {
      for (let index = 0; index < block.count; index++) {
        const place = { start: columns.starts[index], block, index };
        if (this.isMatch[columns.kinds[index]] && compare(place, match) <= 0) number++;
      }
    }
    return number;
  }

  /**
   * For each cell of a block's outline, whether a match starts in it.
   * @param {Block} block @param {Columns} columns @param {number} cellCount
   */
  findCells(block, columns, cellCount) {
    const cells = new Uint8Array(cellCount);
    const cellLength = (block.end - block.start) / cellCount;
    for (let index = 0; index < block.count; index++) {
      const cell = Math.floor((columns.starts[index] - block.start) / cellLength);
      if (this.isMatch[columns.kinds[index]]) cells[Math.min(cell, cellCount - 1)] = 1;
    }
    this.cells.set(block, cells);
    return cells;
  }
}

/** @type {Search | null} */
let latest = null;

/** The search for the text in the box, or null if that is empty. */
export function currentSearch() {
  if (state.search.trim() === "") return null;
  if (latest?.text !== state.search) latest = new Search();
  return latest;
}
