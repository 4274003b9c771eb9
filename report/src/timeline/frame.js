// Where times and rows are on the canvas at one moment. Sizes are in CSS pixels.
import { AXIS_HEIGHT, LABELS_WIDTH, ROW_HEIGHT, currentRows } from "page/timeline/rows.js";
import { currentView } from "page/timeline/view.js";

export class Frame {
  /** @param {HTMLElement} scroller */
  constructor(scroller) {
    this.width = scroller.clientWidth;
    this.height = scroller.clientHeight;
    this.scrollTop = scroller.scrollTop;
    this.view = currentView();
    this.plotWidth = Math.max(this.width - LABELS_WIDTH, 1);
    this.timePerPixel = (this.view.end - this.view.start) / this.plotWidth;
  }

  /** @param {number} time */
  xOf(time) {
    return LABELS_WIDTH + (time - this.view.start) / this.timePerPixel;
  }

  /**
   * The same, but never far off the canvas, which is inexact there.
   * @param {number} time
   */
  nearX(time) {
    return Math.min(Math.max(this.xOf(time), LABELS_WIDTH - 4), this.width + 4);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.start + (x - LABELS_WIDTH) * this.timePerPixel;
  }

  /** @param {number} row */
  topOf(row) {
    return AXIS_HEIGHT + row * ROW_HEIGHT - this.scrollTop;
  }

  /** @param {number} y @returns {TimelineRow | undefined} */
  rowAt(y) {
    if (y < AXIS_HEIGHT) return undefined;
    return currentRows()[Math.floor((y + this.scrollTop - AXIS_HEIGHT) / ROW_HEIGHT)];
  }

  visibleRows() {
    const first = Math.max(Math.floor(this.scrollTop / ROW_HEIGHT), 0);
    const rows = currentRows().slice(first, first + Math.ceil(this.height / ROW_HEIGHT) + 1);
    return rows.map((row, place) => ({ row, top: this.topOf(first + place) }));
  }
}
