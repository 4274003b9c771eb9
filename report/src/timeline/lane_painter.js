// Draws lanes by level of detail.
//
// A block that is narrow on the screen is drawn from its outline, and is never unpacked. Of the
// others, wide events are bars with names. Narrow ones are merged into columns of one pixel, which
// have the colour of their longest event and are as high as they are full.
import { kinds, labelOf, overlaps } from "page/data.js";
import { colorOf } from "page/elements.js";
import { isPresent, peek } from "page/events/blocks.js";
import { currentSearch } from "page/events/search.js";
import { formatSize } from "page/format.js";
import { LABELS_WIDTH, ROW_HEIGHT } from "page/timeline/rows.js";

/** @import { Frame } from "page/timeline/frame.js" */

const WIDEST_OUTLINE_CELL = 2;
const NARROWEST_BAR = 3;
const NARROWEST_NAMED_BAR = 28;
const LETTER_WIDTH = 6.4;
const BAR_HEIGHT = ROW_HEIGHT - 3;
// The heights of a merged column, from nearly empty to full.
const COLUMN_HEIGHTS = [8, 11, 14, BAR_HEIGHT];
const BAR_INK = "#10151b";
const WAITING_VEIL = "rgb(255 255 255 / 55%)";
// In a column, a match outweighs any other event, and a narrow event outweighs nothing.
const MATCH_WEIGHT = 1e6;
const NO_KIND = -1;
const SOME_MATCH = -2;

const labels = kinds.map(labelOf);
const colors = labels.map(colorOf);
/** @type {WeakMap<Lane, number>} */
const peaks = new WeakMap();

export class LanePainter {
  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Record<string, string>} theme */
  constructor(context, frame, theme) {
    this.context = context;
    this.frame = frame;
    this.theme = theme;
    this.search = currentSearch();
    /** The blocks that would be drawn better if they were unpacked. @type {Block[]} */
    this.wanted = [];
    this.top = 0;
    // For each column: how full it is or how many bytes it stands for, and its heaviest event.
    const width = Math.ceil(frame.plotWidth);
    this.levels = new Float64Array(width);
    this.weights = new Float64Array(width);
    this.kinds = new Int32Array(width);
    this.isMemory = false;
  }

  /**
   * Draws lanes of one category in one row.
   * @param {Lane[]} lanes
   * @param {number} top
   */
  paint(lanes, top) {
    if (lanes.length === 0) return;
    this.top = top + 2;
    this.isMemory = lanes[0].category === "memory";
    this.levels.fill(0);
    this.weights.fill(-1);
    this.kinds.fill(NO_KIND);
    for (const block of lanes.flatMap((lane) => lane.blocks)) {
      if (overlaps(block, this.frame.view)) this.addBlock(block);
    }
    if (this.isMemory) {
      this.paintHeights(lanes[0]);
    } else {
      this.paintColumns();
    }
  }

  /** @param {Block} block */
  addBlock(block) {
    const width = (block.end - block.start) / this.frame.timePerPixel;
    const isNarrow = block.outline && width <= WIDEST_OUTLINE_CELL * block.outline.levels.length;
    const columns = isNarrow ? undefined : this.unpacked(block);
    if (columns) {
      this.addEvents(block, columns);
    } else if (block.outline) {
      this.addOutline(block, block.outline);
    } else if (!isPresent(block)) {
      this.merge(block.start, block.end, block.kinds[0][0], 0);
    }
  }

  /** @param {Block} block */
  unpacked(block) {
    const columns = peek(block);
    if (!columns && isPresent(block)) this.wanted.push(block);
    return columns;
  }

  /** @param {Block} block @param {{levels: number[], kinds: number[]}} outline */
  addOutline(block, { levels, kinds: longest }) {
    const matches = this.matchingCells(block, levels.length);
    const cellLength = (block.end - block.start) / levels.length;
    for (let cell = 0; cell < levels.length; cell++) {
      if (levels[cell] === 0) continue;
      const start = block.start + cell * cellLength;
      const hidesMatch = matches?.[cell] && !this.search?.isMatch[longest[cell]];
      const level = this.isMemory ? levels[cell] : levels[cell] / 100;
      this.merge(start, start + cellLength, hidesMatch ? SOME_MATCH : longest[cell], level);
    }
  }

  /**
   * An outline has only the longest events, so a block is unpacked once to find its other matches.
   * @param {Block} block
   * @param {number} cellCount
   */
  matchingCells(block, cellCount) {
    const { search } = this;
    const count = search?.counts.get(block);
    if (!search || !count || count === block.count) return undefined;
    const known = search.cells.get(block);
    if (known) return known;
    const columns = this.unpacked(block);
    return columns && search.findCells(block, columns, cellCount);
  }

  /** @param {Block} block @param {Columns} columns */
  addEvents(block, { starts, ends, kinds: kindNumbers, amounts }) {
    const { view, timePerPixel } = this.frame;
    const shortestBar = NARROWEST_BAR * timePerPixel;
    const isCollective = block.lane.category === "collective";
    for (let index = 0; index < block.count && starts[index] <= view.end; index++) {
      const start = starts[index];
      const end = ends[index];
      if (end < view.start) continue;
      if (this.isMemory) {
        this.merge(start, end, kindNumbers[index], amounts[index]);
      } else if (end - start < shortestBar) {
        this.merge(start, end, kindNumbers[index], 1);
      } else {
        const wait = isCollective ? amounts[index] - 1 : 0;
        this.paintBar({ start, end }, kindNumbers[index], wait);
      }
    }
  }

  /**
   * Adds a span to the columns that it touches.
   * @param {number} start
   * @param {number} end
   * @param {number} kind
   * @param {number} level
   */
  merge(start, end, kind, level) {
    const { levels, weights } = this;
    const { view, timePerPixel } = this.frame;
    const left = (start - view.start) / timePerPixel;
    const right = (end - view.start) / timePerPixel;
    const isMatch = kind === SOME_MATCH || this.search?.isMatch[kind];
    const weight = right - left + (isMatch ? MATCH_WEIGHT : 0);
    const last = Math.min(Math.floor(right), levels.length - 1);
    for (let column = Math.max(Math.floor(left), 0); column <= last; column++) {
      if (this.isMemory) {
        levels[column] = Math.max(levels[column], level);
      } else {
        levels[column] += level * (Math.min(right, column + 1) - Math.max(left, column));
      }
      if (weight > weights[column]) {
        weights[column] = weight;
        this.kinds[column] = kind;
      }
    }
  }

  /** @param {number} kind */
  colorOfKind(kind) {
    if (kind === SOME_MATCH) return this.theme.accent;
    if (this.search && !this.search.isMatch[kind]) return this.theme.line;
    return kinds[kind].state ? this.theme.trouble : colors[kind];
  }

  /** @param {Span} span @param {number} kind @param {number} wait How long it waited for other ranks. */
  paintBar({ start, end }, kind, wait) {
    const { context, frame, top } = this;
    const left = frame.nearX(start);
    const width = frame.nearX(end) - left;
    const color = this.colorOfKind(kind);
    context.fillStyle = color;
    context.fillRect(left, top, Math.max(width - 0.7, 1), BAR_HEIGHT);
    if (wait > 0) {
      context.fillStyle = WAITING_VEIL;
      context.fillRect(left, top, frame.nearX(start + wait) - left, BAR_HEIGHT);
    }
    if (width < NARROWEST_NAMED_BAR) return;

    const room = Math.floor((width - 8) / LETTER_WIDTH);
    const label = labels[kind];
    const text = label.length > room ? `${label.slice(0, room - 1)}…` : label;
    context.fillStyle = color === this.theme.line ? this.theme.soft : BAR_INK;
    context.fillText(text, Math.max(left, LABELS_WIDTH) + 3, top + 13, width - 6);
  }

  /**
   * Draws each run of columns that look alike as one rectangle.
   * @param {(column: number) => number} heightOf
   * @param {(column: number) => string} colorAt
   */
  paintRuns(heightOf, colorAt) {
    const { context, kinds: heaviest } = this;
    let column = 0;
    while (column < heaviest.length) {
      const first = column++;
      if (heaviest[first] === NO_KIND) continue;
      const height = heightOf(first);
      while (heaviest[column] === heaviest[first] && heightOf(column) === height) column++;
      context.fillStyle = colorAt(first);
      context.fillRect(LABELS_WIDTH + first, this.top + BAR_HEIGHT - height, column - first, height);
    }
  }

  paintColumns() {
    const fullest = COLUMN_HEIGHTS.length - 1;
    this.paintRuns(
      (column) => {
        const isMatch = this.weights[column] >= MATCH_WEIGHT;
        return COLUMN_HEIGHTS[isMatch ? fullest : Math.min(Math.round(this.levels[column] * fullest), fullest)];
      },
      (column) => this.colorOfKind(this.kinds[column]),
    );
  }

  /**
   * The scale is the most that has been in view, so that it does not jump while the view moves.
   * @param {Lane} lane
   */
  paintHeights(lane) {
    const most = Math.max(...this.levels);
    const peak = Math.max(peaks.get(lane) ?? 1, most);
    peaks.set(lane, peak);
    this.paintRuns(
      (column) => Math.ceil((BAR_HEIGHT * this.levels[column]) / peak),
      () => this.theme.memory,
    );
    if (most === 0) return;
    this.context.fillStyle = this.theme.ink;
    this.context.fillText(`up to ${formatSize(most)}`, LABELS_WIDTH + 4, this.top + 13);
  }
}
