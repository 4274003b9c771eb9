// The timeline: what is in view, what is selected, and how the pointer and the keys change those.
// A slice is named by its `lane`, that lane's `row`, and its `index` in the lane.
/* global element, formatTime, formatCount, unpackRows, firstEndingAfter, extentOf */
/* global LABELS_WIDTH, ROW_HEIGHT, AXIS_HEIGHT, colorOfName, Painter */
/* exported Timeline */

const TALLEST_CANVAS = 440;
const MOST_LINKED_SLICES = 200;
const SHORTEST_VIEW_NS = 20;
// How many pixels a click may miss a slice by, and how many the pointer may move during one.
const CLICK_SLACK = 3;
const ZOOM_PER_WHEEL_PIXEL = 1.0025;
const ZOOM_BY_KEY = { w: 0.7, s: 1.4 };
// As a share of the view.
const MOVE_BY_KEY = { a: -0.15, d: 0.15 };

class Timeline {
  constructor({ names, lanes }) {
    this.names = names;
    this.colors = names.map(colorOfName);
    this.rows = unpackRows(lanes);
    this.wholeRun = extentOf(this.rows);
    this.linked = [];
    this.drag = null;

    this.canvas = element("canvas", { tabindex: 0, role: "img", "aria-label": "Timeline" });
    this.scroller = element("div", { class: "scroll" }, element("div", {}, this.canvas));
    this.status = element("p", { id: "selection", role: "status" });
    this.listen();

    const gpuWork = extentOf(this.rows.filter((row) => row.label.includes("GPU")));
    const button = (label, span) => element("button", { onclick: () => this.show(span) }, label);
    const buttons = [button("Whole run", this.wholeRun), gpuWork && button("GPU work", gpuWork)];
    this.tools = element("div", { class: "tools" }, buttons);
    this.show(gpuWork ?? this.wholeRun);
  }

  // Shows a time span with a margin around it.
  show({ start, end }) {
    const margin = Math.max((end - start) * 0.03, 50);
    this.setView(start - margin, end - start + 2 * margin);
  }

  // The view is `length` nanoseconds, starting at `from`. It cannot leave the run behind.
  setView(from, length) {
    const { start, end } = this.wholeRun;
    const longestView = 2 * (end - start) + 1000;
    const zoomsTooFarOut = length > longestView && length > this.length;
    if (length < SHORTEST_VIEW_NS || zoomsTooFarOut) return;

    this.from = Math.min(Math.max(from, start - length), end);
    this.length = length;
    this.requestDraw();
  }

  zoom(factor, fixedTime) {
    this.setView(fixedTime - (fixedTime - this.from) * factor, this.length * factor);
  }

  timeAt(x) {
    const share = (x - LABELS_WIDTH) / (this.canvas.clientWidth - LABELS_WIDTH);
    return this.from + share * this.length;
  }

  listen() {
    const { canvas } = this;
    // A passive listener could not keep the page from scrolling.
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.onpointerdown = (event) => this.onPointerDown(event);
    canvas.onpointermove = (event) => this.onPointerMove(event);
    canvas.onpointerup = (event) => this.onPointerUp(event);
    canvas.ondblclick = () => this.showLinked();
    canvas.onkeydown = (event) => this.onKey(event.key);
    this.scroller.onscroll = () => this.requestDraw();
    new ResizeObserver(() => this.requestDraw()).observe(this.scroller);
  }

  onWheel(event) {
    // Over the labels, the wheel scrolls the rows.
    if (event.offsetX < LABELS_WIDTH) return;
    event.preventDefault();
    this.zoom(ZOOM_PER_WHEEL_PIXEL ** event.deltaY, this.timeAt(event.offsetX));
  }

  onPointerDown(event) {
    this.drag = { x: event.offsetX, from: this.from, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  onPointerMove(event) {
    const { drag } = this;
    if (!drag) {
      this.canvas.title = this.describe(this.sliceUnder(event));
      return;
    }
    if (Math.abs(event.offsetX - drag.x) > CLICK_SLACK) drag.hasMoved = true;
    const draggedTime = this.timeAt(event.offsetX) - this.timeAt(drag.x);
    this.setView(drag.from - draggedTime, this.length);
  }

  onPointerUp(event) {
    if (this.drag && !this.drag.hasMoved) this.select(this.sliceUnder(event));
    this.drag = null;
  }

  onKey(key) {
    if (key in ZOOM_BY_KEY) {
      this.zoom(ZOOM_BY_KEY[key], this.from + this.length / 2);
    } else if (key in MOVE_BY_KEY) {
      this.setView(this.from + MOVE_BY_KEY[key] * this.length, this.length);
    }
  }

  showLinked() {
    if (this.linked.length === 0) return;
    this.show({
      start: Math.min(...this.linked.map(({ lane, index }) => lane.starts[index])),
      end: Math.max(...this.linked.map(({ lane, index }) => lane.ends[index])),
    });
  }

  // The slice under the pointer, or else one very near it, or null.
  sliceUnder({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.scroller.scrollTop - AXIS_HEIGHT) / ROW_HEIGHT);
    const lane = this.rows[row];
    if (!lane?.size || offsetX < LABELS_WIDTH) return null;

    for (const slack of [0, CLICK_SLACK]) {
      const index = firstEndingAfter(lane, this.timeAt(offsetX - slack));
      if (lane.starts[index] <= this.timeAt(offsetX + slack)) return { lane, row, index };
    }
    return null;
  }

  describe(slice) {
    if (!slice) return "";
    const { lane, index } = slice;
    const name = this.names[lane.names[index]];
    const count = lane.counts[index];
    const what = count > 1 ? `${formatCount(count)} merged events, the longest ${name}` : name;
    const duration = formatTime(lane.ends[index] - lane.starts[index]);
    return `${what}: ${duration} at ${(lane.starts[index] / 1e9).toFixed(6)} s`;
  }

  // A slice together with its call, or with the work that it submitted.
  slicesLinkedTo(slice) {
    const call = slice.lane.calls[slice.index];
    if (call === 0) return [slice];

    const linked = [];
    for (const [row, lane] of this.rows.entries()) {
      let index = lane.size > 0 ? lane.calls.indexOf(call) : -1;
      while (index >= 0 && linked.length < MOST_LINKED_SLICES) {
        linked.push({ lane, row, index });
        index = lane.calls.indexOf(call, index + 1);
      }
    }
    return linked;
  }

  select(slice) {
    this.linked = slice ? this.slicesLinkedTo(slice) : [];
    const otherSide = this.linked.filter((other) => other.lane.isHost !== slice.lane.isHost);

    let text = this.describe(slice);
    if (otherSide.length > 0) {
      const arrow = slice.lane.isHost ? "→" : "←";
      text += ` ${arrow} ${this.describe(otherSide[0])}`;
    }
    if (otherSide.length > 1) text += `, and ${otherSide.length - 1} more`;
    this.status.textContent = text;
    this.requestDraw();
  }

  requestDraw() {
    this.pendingFrame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas } = this;
    this.pendingFrame = null;
    const allRowsHeight = AXIS_HEIGHT + this.rows.length * ROW_HEIGHT + 4;
    const width = this.scroller.clientWidth;
    const height = Math.min(allRowsHeight, TALLEST_CANVAS);

    // The canvas holds only the rows in view. It stays put while its tall parent scrolls.
    canvas.parentNode.style.height = `${allRowsHeight}px`;
    Object.assign(canvas.style, { height: `${height}px`, position: "sticky", top: 0 });
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;

    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    new Painter(this, context, width, height).paint();
  }
}
