// What the pointer does on the timeline.
import { endGesture, spanText, update } from "page/address.js";
import { labelOf } from "page/data.js";
import { eventKey } from "page/events/blocks.js";
import { longestIn } from "page/events/finding.js";
import { counted, formatSize } from "page/format.js";
import { Frame } from "page/timeline/frame.js";
import { durationText } from "page/timeline/panel.js";
import { AXIS_HEIGHT, LABELS_WIDTH, toggle } from "page/timeline/rows.js";
import { zoomToSelection } from "page/timeline/selection.js";
import { pan, zoom } from "page/timeline/view.js";

// How many pixels the pointer may miss an event by, and how many it may move during a click.
const SLACK = 3;
const ZOOM_PER_WHEEL_PIXEL = 1.004;
const DOUBLE_CLICK_MS = 450;
const MIDDLE_BUTTON = 1;
const SECONDARY_BUTTON = 2;

/**
 * The event in the pixel under the pointer, or else one very near.
 * @param {Frame} frame
 * @param {MouseEvent} pointer
 */
async function eventUnder(frame, { offsetX, offsetY }) {
  const lanes = frame.rowAt(offsetY)?.lanes ?? [];
  if (offsetX < LABELS_WIDTH) return null;
  for (const reach of [0.5, SLACK]) {
    const span = { start: frame.timeAt(offsetX - reach), end: frame.timeAt(offsetX + reach) };
    // In a collapsed process, collectives are drawn over their kernels.
    const collectives = lanes.filter(({ category }) => category === "collective");
    const found = (await longestIn(collectives, span)) ?? (await longestIn(lanes, span));
    if (found) return found;
  }
  return null;
}

/** @param {Frame} frame @param {MouseEvent} pointer */
async function tipText(frame, pointer) {
  const row = frame.rowAt(pointer.offsetY);
  if (row && pointer.offsetX < LABELS_WIDTH) return row.isHeading ? row.group.label : row.lanes[0].label;
  const found = await eventUnder(frame, pointer);
  if (!found) return "";
  const { event, count } = found;
  if (event.kind.category === "memory") return `${formatSize(event.amount)} held for ${durationText(event)}`;
  const text = `${labelOf(event.kind)}: ${durationText(event)}`;
  return count === 1 ? text : `${counted(count, "event")} here. The longest is ${text}`;
}

export class Pointer {
  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} scroller @param {HTMLElement} tip */
  constructor(canvas, scroller, tip) {
    this.canvas = canvas;
    this.scroller = scroller;
    this.tip = tip;
    /** @type {{firstX: number, lastX: number, time: number, pans: boolean, hasMoved: boolean} | null} */
    this.drag = null;
    /** The position that the tip is wanted for. @type {MouseEvent | null} */
    this.hovering = null;
    this.pendingScroll = 0;
  }

  listen() {
    const { canvas } = this;
    for (const type of ["pointerdown", "keydown", "wheel"]) {
      addEventListener(type, () => clearTimeout(this.pendingScroll));
    }
    // A passive listener could not keep the browser from zooming the page.
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.onpointerdown = (event) => this.onDown(event);
    canvas.onpointermove = (event) => (this.drag ? this.onDrag(event, this.drag) : this.onHover(event));
    canvas.onpointerup = (event) => this.onUp(event);
    canvas.onpointercancel = () => (this.drag = null);
    canvas.onpointerleave = () => this.hideTip();
    canvas.ondblclick = zoomToSelection;
  }

  hideTip() {
    this.hovering = null;
    this.tip.hidden = true;
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    const frame = new Frame(this.scroller);
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    this.hideTip();
    if (event.ctrlKey || event.metaKey) {
      zoom(ZOOM_PER_WHEEL_PIXEL ** event.deltaY, frame.timeAt(Math.max(event.offsetX, LABELS_WIDTH)));
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      pan(sideways / frame.plotWidth);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {PointerEvent} event */
  onDown(event) {
    if (event.button === SECONDARY_BUTTON) return;
    const x = event.offsetX;
    const time = new Frame(this.scroller).timeAt(Math.max(x, LABELS_WIDTH));
    const pans = event.shiftKey || event.button === MIDDLE_BUTTON || event.offsetY < AXIS_HEIGHT;
    this.drag = { firstX: x, lastX: x, time, pans, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
    this.hideTip();
    endGesture();
  }

  /** @param {PointerEvent} event @param {NonNullable<Pointer["drag"]>} drag */
  onDrag({ offsetX }, drag) {
    drag.hasMoved ||= Math.abs(offsetX - drag.firstX) > SLACK;
    if (!drag.hasMoved) return;
    const frame = new Frame(this.scroller);
    if (drag.pans) {
      pan((drag.lastX - offsetX) / frame.plotWidth);
    } else {
      const times = [drag.time, frame.timeAt(Math.max(offsetX, LABELS_WIDTH))].map(Math.round);
      update({ range: spanText({ start: Math.min(...times), end: Math.max(...times) }) }, "measure");
    }
    drag.lastX = offsetX;
  }

  /** @param {PointerEvent} pointer */
  async onUp(pointer) {
    const isClick = this.drag?.hasMoved === false;
    this.drag = null;
    if (!isClick) return;
    const frame = new Frame(this.scroller);
    const row = frame.rowAt(pointer.offsetY);
    if (row?.isHeading && pointer.offsetX < LABELS_WIDTH) return toggle(row.group);
    const found = await eventUnder(frame, pointer);
    update({ event: found ? eventKey(found.event) : "" });
    // The panel can be below the window. To scroll at once would move the event from under a double click.
    const showPanel = () => this.scroller.parentElement?.scrollIntoView({ block: "nearest", behavior: "smooth" });
    if (found) this.pendingScroll = setTimeout(showPanel, DOUBLE_CLICK_MS);
  }

  /** @param {PointerEvent} pointer */
  async onHover(pointer) {
    this.hovering = pointer;
    const text = await tipText(new Frame(this.scroller), pointer);
    if (this.hovering !== pointer) return;
    const { tip } = this;
    tip.textContent = text;
    tip.hidden = text === "";
    const left = Math.min(pointer.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 8);
    tip.style.translate = `${left}px ${pointer.clientY + 16}px`;
  }
}
