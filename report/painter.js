// Draws one frame of the timeline. Sizes are in CSS pixels.
/* global firstEndingAfter, formatTime */
/* exported LABELS_WIDTH, ROW_HEIGHT, AXIS_HEIGHT, colorOfName, Painter */

const LABELS_WIDTH = 230;
const ROW_HEIGHT = 20;
const AXIS_HEIGHT = 22;
const TEXT_BASELINE = 14;
const LETTER_WIDTH = 6.6;
const NARROWEST_NAMED_SLICE = 30;
const NARROWEST_SPACED_SLICE = 4;
const LEAST_MARK_DISTANCE = 130;

const DARK_INK = "#1c232b";
const LIGHT_INK = "#5d6975";
const HEADING_BACKGROUND = "#eef1f4";

// The hue is a hash, so a name has the same colour in every report.
function colorOfName(name) {
  let hash = 7;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 3593;
  return `hsl(${hash % 360} 55% 72%)`;
}

class Painter {
  constructor(timeline, context, width, height) {
    this.timeline = timeline;
    this.context = context;
    this.width = width;
    this.height = height;
    this.viewStart = timeline.from;
    this.viewEnd = timeline.from + timeline.length;
    this.timePerPixel = timeline.length / (width - LABELS_WIDTH);
    this.scrollTop = timeline.scroller.scrollTop;
  }

  xOf(time) {
    return LABELS_WIDTH + (time - this.viewStart) / this.timePerPixel;
  }

  topOf(row) {
    return AXIS_HEIGHT + row * ROW_HEIGHT - this.scrollTop;
  }

  paint() {
    this.context.font = "12px system-ui, sans-serif";
    for (const [row, lane] of this.timeline.rows.entries()) {
      const top = this.topOf(row);
      if (top <= 0 || top >= this.height) continue;
      if (lane.size === 0) {
        this.paintHeading(lane.label, top);
      } else {
        this.paintLane(lane, top);
      }
    }
    this.paintLinks();
    this.paintAxis();
  }

  paintHeading(label, top) {
    const { context } = this;
    context.fillStyle = HEADING_BACKGROUND;
    context.fillRect(0, top, this.width, ROW_HEIGHT);
    context.fillStyle = DARK_INK;
    context.fillText(label, 4, top + TEXT_BASELINE, this.width);
  }

  // The cost is that of the pixels and not of the slices: what a drawn slice covers is skipped.
  paintLane(lane, top) {
    let index = firstEndingAfter(lane, this.viewStart);
    while (index < lane.size && lane.starts[index] < this.viewEnd) {
      const left = Math.max(this.xOf(lane.starts[index]), LABELS_WIDTH);
      const right = Math.max(Math.min(this.xOf(lane.ends[index]), this.width), left + 1);
      this.paintSlice(lane, index, left, right - left, top);

      const coveredUntil = this.viewStart + (right - LABELS_WIDTH) * this.timePerPixel;
      index = firstEndingAfter(lane, coveredUntil, index + 1);
    }
    this.context.fillStyle = LIGHT_INK;
    this.context.fillText(lane.label, 12, top + TEXT_BASELINE, LABELS_WIDTH - 16);
  }

  paintSlice(lane, index, left, width, top) {
    const { context } = this;
    const nameNumber = lane.names[index];
    const gap = width > NARROWEST_SPACED_SLICE ? 1 : 0;
    context.fillStyle = this.timeline.colors[nameNumber];
    context.fillRect(left, top + 1, width - gap, ROW_HEIGHT - 2);
    if (width <= NARROWEST_NAMED_SLICE) return;

    const count = lane.counts[index] > 1 ? `${lane.counts[index]}× ` : "";
    const label = count + this.timeline.names[nameNumber];
    const fitting = label.slice(0, (width - 6) / LETTER_WIDTH);
    context.fillStyle = DARK_INK;
    context.fillText(fitting, left + 3, top + TEXT_BASELINE, width - 5);
  }

  // The middle of a slice's left edge, or of what is in view of it.
  anchorOf({ lane, row, index }) {
    return {
      x: Math.max(this.xOf(lane.starts[index]), LABELS_WIDTH),
      y: this.topOf(row) + ROW_HEIGHT / 2,
    };
  }

  // Frames the selected slices, and joins each to the call among them.
  paintLinks() {
    const { context } = this;
    const call = this.timeline.linked.find(({ lane }) => lane.isHost);
    context.strokeStyle = DARK_INK;
    context.beginPath();
    for (const slice of this.timeline.linked) {
      const { x, y } = this.anchorOf(slice);
      const width = Math.max(this.xOf(slice.lane.ends[slice.index]) - x, 1);
      context.rect(x, this.topOf(slice.row) + 1, width, ROW_HEIGHT - 2);
      if (call) {
        const callAnchor = this.anchorOf(call);
        context.moveTo(callAnchor.x, callAnchor.y);
        context.lineTo(x, y);
      }
    }
    context.stroke();
  }

  // The marks are 1, 2 or 5 times a power of ten apart.
  paintAxis() {
    const { context } = this;
    const leastStep = this.timePerPixel * LEAST_MARK_DISTANCE;
    const power = 10 ** Math.floor(Math.log10(leastStep));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= leastStep);
    const decimals = Math.min(Math.max(0, 9 - Math.floor(Math.log10(step))), 9);

    context.clearRect(0, 0, this.width, AXIS_HEIGHT);
    context.fillStyle = LIGHT_INK;
    context.fillText(`${formatTime(this.timeline.length)} in view`, 4, TEXT_BASELINE);
    for (let time = Math.ceil(this.viewStart / step) * step; time < this.viewEnd; time += step) {
      const x = this.xOf(time);
      context.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
      context.fillText(`${(time / 1e9).toFixed(decimals)} s`, x + 4, TEXT_BASELINE);
    }
  }
}
