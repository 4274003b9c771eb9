// Draws what lies over the lanes: the marked gap, the measured range, and the selection with its links.
import { itemAt, parseSpan, state } from "page/address.js";
import { data, gaps, groupOf, groups, labelOf } from "page/data.js";
import { formatTime } from "page/format.js";
import { AXIS_HEIGHT, LABELS_WIDTH, ROW_HEIGHT, headingOf, rowOf } from "page/timeline/rows.js";
import { selection } from "page/timeline/selection.js";

/** @import { Frame } from "page/timeline/frame.js" */

const MOST_LINKS = 300;

/**
 * The lanes in which a gap is one.
 * @param {Gap & {run: number}} gap
 */
export function lanesOfGap(gap) {
  return groupOf(gap.run, gap.process)?.lanes.filter((lane) => lane.gpu === gap.gpu) ?? [];
}

class MarkPainter {
  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Record<string, string>} theme */
  constructor(context, frame, theme) {
    this.context = context;
    this.frame = frame;
    this.theme = theme;
  }

  /**
   * Text on a plate, as near to being centred on `x` as keeps it in view.
   * @param {string} text
   * @param {number} x
   * @param {number} top
   */
  plate(text, x, top) {
    const { context, frame, theme } = this;
    const width = context.measureText(text).width + 10;
    const left = Math.max(Math.min(x - width / 2, frame.width - width), LABELS_WIDTH);
    context.fillStyle = theme.ink;
    context.fillRect(left, top + 2, width, ROW_HEIGHT - 3);
    context.fillStyle = theme.paper;
    context.fillText(text, left + 5, top + 15);
  }

  /**
   * Tints a span in all rows.
   * @param {Span} span
   * @param {string} color
   * @param {string} text
   * @param {number} top That of the text.
   */
  band({ start, end }, color, text, top) {
    const { context, frame } = this;
    if (end < frame.view.start || start > frame.view.end) return;
    const left = frame.nearX(start);
    const right = frame.nearX(end);
    context.fillStyle = color;
    context.fillRect(left, 0, Math.max(right - left, 1), frame.height);
    this.plate(text, (left + right) / 2, top);
  }

  /** @param {Span} span @param {number} row */
  outline({ start, end }, row) {
    const { context, frame } = this;
    const left = frame.nearX(start);
    const width = Math.max(frame.nearX(end) - left, 1);
    context.strokeRect(left, frame.topOf(row) + 1.5, width, ROW_HEIGHT - 2);
  }

  /**
   * A line between two moments, cut where it leaves the view.
   * @param {[number, number][]} ends Each a time and a row.
   */
  line(...ends) {
    const { context, frame } = this;
    const [from, to] = ends.map(([time, row]) => ({
      x: frame.xOf(time),
      near: frame.nearX(time),
      y: frame.topOf(row) + ROW_HEIGHT / 2,
    }));
    const slope = from.x === to.x ? 0 : (to.y - from.y) / (to.x - from.x);
    context.beginPath();
    for (const { x, near, y } of [from, to]) context.lineTo(near, y + slope * (near - x));
    context.stroke();
  }

  gap() {
    const gap = itemAt(gaps, state.gap);
    const [lane] = gap ? lanesOfGap(gap) : [];
    if (!gap || !lane) return;
    const span = { start: gap.start, end: gap.start + gap.length };
    const text = `idle for ${formatTime(gap.length)}: ${gap.waited_on}`;
    this.band(span, this.theme.marked, text, this.frame.topOf(rowOf(lane)));
    this.outline(span, rowOf(lane));
  }

  process() {
    const group = itemAt(groups, state.process);
    if (group) this.outline({ start: -Infinity, end: Infinity }, headingOf(group));
  }

  range() {
    const range = parseSpan(state.range);
    if (range) this.band(range, this.theme.measured, formatTime(range.end - range.start), AXIS_HEIGHT);
  }

  leftOut() {
    const omission = data.left_out.find(({ content }) => content === "events");
    if (!omission) return;
    const span = { start: omission.from, end: Infinity };
    this.band(span, this.theme.marked, "some events are only outlined here", AXIS_HEIGHT);
  }

  selection() {
    const { event, partners } = selection;
    if (!event) return;
    const row = rowOf(event.block.lane);
    this.outline(event, row);
    this.context.lineWidth = 1;

    // The ranks of a collective end together, and work follows the start of its call.
    const edge = event.kind.category === "collective" ? "end" : "start";
    for (const partner of partners.slice(0, MOST_LINKS)) {
      const partnerRow = rowOf(partner.block.lane);
      this.outline(partner, partnerRow);
      this.line([event[edge], row], [partner[edge], partnerRow]);
    }
    if (partners.length === 1) this.signpost(event, partners[0]);
  }

  /**
   * Names a partner that is out of view, so that no event at the edge is taken for it.
   * @param {TraceEvent} event
   * @param {TraceEvent} partner
   */
  signpost(event, partner) {
    const { frame } = this;
    const top = frame.topOf(rowOf(partner.block.lane));
    const name = labelOf(partner.kind);
    const lead = partner.start - event.start;
    const when = `${formatTime(Math.abs(lead))} ${lead < 0 ? "earlier" : "later"}`;
    if (partner.end < frame.view.start) this.plate(`◂ ${name}, ${when}`, 0, top);
    if (partner.start > frame.view.end) this.plate(`${name}, ${when} ▸`, frame.width, top);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Record<string, string>} theme */
export function paintMarks(context, frame, theme) {
  const painter = new MarkPainter(context, frame, theme);
  context.strokeStyle = theme.ink;
  context.lineWidth = 2;
  painter.leftOut();
  painter.gap();
  painter.process();
  painter.range();
  painter.selection();
}
