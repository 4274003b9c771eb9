// Draws one frame of the timeline: its rows, their labels and the axis.
import { runPrefix } from "page/data.js";
import { formatMoment } from "page/format.js";
import { LanePainter } from "page/timeline/lane_painter.js";
import { paintMarks } from "page/timeline/marks.js";
import { AXIS_HEIGHT, LABELS_WIDTH, ROW_HEIGHT, isCollapsed } from "page/timeline/rows.js";

/** @import { Frame } from "page/timeline/frame.js" */

const THEME_COLORS = ["ink", "soft", "line", "paper", "ground", "accent", "trouble", "memory", "marked", "measured"];
const FONT = "12px system-ui, sans-serif";
const LEAST_TICK_DISTANCE = 130;
const LONGEST_LABEL = 36;

/** @param {HTMLElement} canvas */
function themeOf(canvas) {
  const style = getComputedStyle(canvas);
  return Object.fromEntries(THEME_COLORS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/**
 * Round times, far enough apart for their labels.
 * @param {Frame} frame
 */
function ticksOf({ view, timePerPixel }) {
  const least = Math.max(LEAST_TICK_DISTANCE * timePerPixel, 1);
  const power = Math.floor(Math.log10(least));
  const step = 10 ** power * ([1, 2, 5].find((factor) => factor * 10 ** power >= least) ?? 10);
  const decimals = Math.max(9 - Math.floor(Math.log10(step)), 0);
  const first = Math.ceil(view.start / step);
  const length = Math.min(Math.floor(view.end / step) - first + 1, 100);
  const times = Array.from({ length }, (_, index) => (first + index) * step);
  return times.map((time) => ({ time, label: formatMoment(time, decimals) }));
}

/** @param {TimelineRow} row */
function labelOfRow({ group, lanes, isHeading }) {
  if (!isHeading) return lanes[0].depth === 0 ? lanes[0].label : "";
  return `${isCollapsed(group) ? "▸" : "▾"} ${runPrefix(group.run)}${group.label}`;
}

/**
 * The ends of a label tell most.
 * @param {string} label
 */
function shortened(label) {
  if (label.length <= LONGEST_LABEL) return label;
  return `${label.slice(0, 12)}…${label.slice(13 - LONGEST_LABEL)}`;
}

/**
 * Returns the blocks that would be drawn better if they were unpacked.
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 */
export function paint(context, frame) {
  const theme = themeOf(context.canvas);
  const rows = frame.visibleRows();
  const ticks = ticksOf(frame);
  /** @param {string} color @param {[number, number, number, number]} box */
  function fillBox(color, ...box) {
    context.fillStyle = color;
    context.fillRect(...box);
  }

  context.font = FONT;
  fillBox(theme.paper, 0, 0, frame.width, frame.height);
  for (const { time } of ticks) fillBox(theme.ground, Math.round(frame.xOf(time)), 0, 1, frame.height);
  const lanePainter = new LanePainter(context, frame, theme);
  for (const { row, top } of rows) {
    if (row.isHeading) fillBox(theme.ground, 0, top, frame.width, ROW_HEIGHT);
    // In a collapsed process, collectives are drawn over their kernels.
    const collectives = row.lanes.filter(({ category }) => category === "collective");
    const others = row.lanes.filter(({ category }) => category !== "collective");
    lanePainter.paint(others, top);
    lanePainter.paint(collectives, top);
  }
  paintMarks(context, frame, theme);

  for (const { row, top } of rows) {
    fillBox(row.isHeading ? theme.ground : theme.paper, 0, top, LABELS_WIDTH, ROW_HEIGHT);
    const indent = row.isHeading ? 4 : 16;
    context.font = row.isHeading ? `600 ${FONT}` : FONT;
    context.fillStyle = row.isHeading ? theme.ink : theme.soft;
    context.fillText(shortened(labelOfRow(row)), indent, top + 15, LABELS_WIDTH - indent - 6);
  }

  context.font = FONT;
  fillBox(theme.paper, 0, 0, frame.width, AXIS_HEIGHT);
  fillBox(theme.line, 0, AXIS_HEIGHT - 1, frame.width, 1);
  // This stands in for a heading that has been scrolled away.
  const group = rows[0]?.row.isHeading ? null : rows[0]?.row.group;
  context.fillStyle = theme.ink;
  if (group) context.fillText(shortened(runPrefix(group.run) + group.label), 4, 14, LABELS_WIDTH - 10);
  for (const { time, label } of ticks) {
    const x = Math.round(frame.xOf(time));
    fillBox(theme.soft, x, AXIS_HEIGHT - 7, 1, 6);
    context.fillText(label, x + 4, 14);
  }
  return lanePainter.wanted;
}
