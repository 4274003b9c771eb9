/* global element, formatTime, formatCount */
/* exported Timeline */

const GUTTER = 230;
const ROW = 20;
const AXIS = 22;
const MOST_ARROWS = 200;

function unpackLane([process, label, isHost, numbers]) {
  const size = numbers.length / 5;
  const [starts, ends, names, counts, calls] = Array.from({ length: 5 }, () => new Float64Array(size));
  for (let i = 0, start = 0, call = 0; i < size; i++) {
    starts[i] = start += numbers[5 * i];
    ends[i] = start + numbers[5 * i + 1];
    names[i] = numbers[5 * i + 2];
    counts[i] = numbers[5 * i + 3];
    calls[i] = call += numbers[5 * i + 4];
  }
  return { process, label, isHost, size, starts, ends, names, counts, calls };
}

// The first slice of a lane, from `low` on, that ends at or after a time.
function firstEnding(lane, time, low = 0) {
  for (let high = lane.size; low < high; ) {
    const middle = (low + high) >> 1;
    if (lane.ends[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Timeline {
  constructor({ names, lanes }) {
    this.names = names;
    this.colors = names.map((name) => `hsl(${[...name].reduce((hue, c) => (hue * 31 + c.codePointAt(0)) % 3593, 7) % 360} 55% 72%)`);
    this.rows = [];
    for (const lane of lanes.map(unpackLane)) {
      if (lane.process !== this.rows.at(-1)?.process) this.rows.push({ process: lane.process, label: lane.process, size: 0 });
      this.rows.push(lane);
    }
    this.whole = this.extent(() => true);
    this.linked = [];
    this.canvas = element("canvas", { tabindex: 0, role: "img", "aria-label": "Timeline" });
    this.scroller = element("div", { class: "scroll" }, element("div", {}, this.canvas));
    this.status = element("p", { id: "selection", role: "status" });
    this.listen();
    const button = (label, span) => element("button", { onclick: () => this.show(...span) }, label);
    const work = this.extent((row) => row.label.includes("GPU"));
    this.tools = element("div", { class: "tools" }, button("Whole run", this.whole), work && button("GPU work", work));
    this.show(...(work ?? this.whole));
  }

  extent(wanted) {
    const rows = this.rows.filter((row) => row.size && wanted(row));
    if (!rows.length) return null;
    return [rows.reduce((low, row) => Math.min(low, row.starts[0]), Infinity), rows.reduce((high, row) => Math.max(high, row.ends.at(-1)), 0)];
  }

  // Shows a time span with a margin around it.
  show(from, to) {
    const margin = Math.max((to - from) * 0.03, 50);
    this.setView(from - margin, to - from + 2 * margin);
  }

  setView(from, length) {
    const most = 2 * (this.whole[1] - this.whole[0]) + 1000;
    if (length < 20 || (length > most && length > this.length)) return;
    this.from = Math.min(Math.max(from, this.whole[0] - length), this.whole[1]);
    this.length = length;
    this.pending ??= requestAnimationFrame(() => this.draw());
  }

  timeAt(x) {
    return this.from + ((x - GUTTER) / (this.canvas.clientWidth - GUTTER)) * this.length;
  }

  xOf(time) {
    return GUTTER + ((time - this.from) / this.length) * (this.canvas.clientWidth - GUTTER);
  }

  zoom(factor, around) {
    this.setView(around - (around - this.from) * factor, this.length * factor);
  }

  listen() {
    const { canvas } = this;
    let drag = null;
    canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < GUTTER) return;
      event.preventDefault();
      this.zoom(1.0025 ** event.deltaY, this.timeAt(event.offsetX));
    }, { passive: false });
    canvas.onpointerdown = (event) => {
      drag = { x: event.offsetX, from: this.from, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!drag) return void (canvas.title = this.describe(this.hit(event)));
      drag.moved ||= Math.abs(event.offsetX - drag.x) > 3;
      this.setView(drag.from - (this.timeAt(event.offsetX) - this.timeAt(drag.x)), this.length);
    };
    canvas.onpointerup = (event) => {
      if (drag && !drag.moved) this.select(this.hit(event));
      drag = null;
    };
    canvas.ondblclick = () => this.linked.length && this.show(
      Math.min(...this.linked.map(({ lane, place }) => lane.starts[place])),
      Math.max(...this.linked.map(({ lane, place }) => lane.ends[place])),
    );
    canvas.onkeydown = ({ key }) => {
      if ("ws".includes(key)) this.zoom(key === "w" ? 0.7 : 1.4, this.from + this.length / 2);
      if ("ad".includes(key)) this.setView(this.from + (key === "a" ? -0.15 : 0.15) * this.length, this.length);
    };
    this.scroller.onscroll = () => this.setView(this.from, this.length);
    new ResizeObserver(this.scroller.onscroll).observe(this.scroller);
  }

  hit({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.scroller.scrollTop - AXIS) / ROW);
    const lane = this.rows[row];
    if (!lane?.size || offsetX < GUTTER) return null;
    const within = (slack) => {
      const place = firstEnding(lane, this.timeAt(offsetX - slack));
      return lane.starts[place] <= this.timeAt(offsetX + slack) ? { lane, row, place } : null;
    };
    return within(0) ?? within(3);
  }

  describe(slice) {
    if (!slice) return "";
    const { lane, place } = slice;
    const name = this.names[lane.names[place]];
    const what = lane.counts[place] > 1 ? `${formatCount(lane.counts[place])} merged events, the longest ${name}` : name;
    return `${what}: ${formatTime(lane.ends[place] - lane.starts[place])} at ${(lane.starts[place] / 1e9).toFixed(6)} s`;
  }

  // Selects a slice, with its call or with the work that it submitted.
  select(slice) {
    const call = slice?.lane.calls[slice.place];
    this.linked = slice && !call ? [slice] : [];
    this.rows.forEach((lane, row) => {
      for (let place = call && lane.size ? lane.calls.indexOf(call) : -1; place >= 0 && this.linked.length < MOST_ARROWS; place = lane.calls.indexOf(call, place + 1)) {
        this.linked.push({ lane, row, place });
      }
    });
    const others = this.linked.filter((other) => other.lane.isHost !== slice.lane.isHost);
    const link = others.length ? ` ${slice.lane.isHost ? "→" : "←"} ${this.describe(others[0])}` : "";
    this.status.textContent = this.describe(slice) + link + (others.length > 1 ? `, and ${others.length - 1} more` : "");
    this.setView(this.from, this.length);
  }

  draw() {
    const { canvas, scroller } = this;
    const whole = AXIS + this.rows.length * ROW + 4;
    const [width, height, scale] = [scroller.clientWidth, Math.min(whole, 440), devicePixelRatio];
    this.pending = null;
    Object.assign(canvas.parentNode.style, { height: `${whole}px` });
    Object.assign(canvas.style, { height: `${height}px`, position: "sticky", top: 0 });
    Object.assign(canvas, { width: width * scale, height: height * scale });
    const pen = canvas.getContext("2d");
    const top = (row) => AXIS + row * ROW - scroller.scrollTop;
    pen.scale(scale, scale);
    pen.font = "12px system-ui, sans-serif";
    this.rows.forEach((lane, row) => top(row) > 0 && top(row) < height && this.drawLane(pen, lane, top(row), width));
    this.drawLinks(pen, top);
    this.drawAxis(pen, width);
  }

  // The cost is that of the pixels and not of the slices: what a drawn slice covers is skipped.
  drawLane(pen, lane, y, width) {
    const perPixel = this.length / (width - GUTTER);
    const xOf = (time) => GUTTER + (time - this.from) / perPixel;
    for (let place = firstEnding(lane, this.from); place < lane.size && lane.starts[place] < this.from + this.length; ) {
      const left = Math.max(xOf(lane.starts[place]), GUTTER);
      const right = Math.max(Math.min(xOf(lane.ends[place]), width), left + 1);
      pen.fillStyle = this.colors[lane.names[place]];
      pen.fillRect(left, y + 1, right - left - (right - left > 4), ROW - 2);
      if (right - left > 30) {
        const label = (lane.counts[place] > 1 ? `${lane.counts[place]}× ` : "") + this.names[lane.names[place]];
        pen.fillStyle = "#1c232b";
        pen.fillText(label.slice(0, (right - left - 6) / 6.6), left + 3, y + 14, right - left - 5);
      }
      place = firstEnding(lane, this.from + (right - GUTTER) * perPixel, place + 1);
    }
    pen.fillStyle = lane.size ? "#5d6975" : "#eef1f4";
    if (!lane.size) pen.fillRect(0, y, width, ROW);
    if (!lane.size) pen.fillStyle = "#1c232b";
    pen.fillText(lane.label, lane.size ? 12 : 4, y + 14, lane.size ? GUTTER - 16 : width);
  }

  drawLinks(pen, top) {
    const call = this.linked.find(({ lane }) => lane.isHost);
    const start = ({ lane, row, place }) => [Math.max(this.xOf(lane.starts[place]), GUTTER), top(row) + ROW / 2];
    pen.strokeStyle = "#1c232b";
    pen.beginPath();
    for (const slice of this.linked) {
      const [x, y] = start(slice);
      pen.rect(x, y - ROW / 2 + 1, Math.max(this.xOf(slice.lane.ends[slice.place]) - x, 1), ROW - 2);
      if (call) pen.moveTo(...start(call));
      if (call) pen.lineTo(x, y);
    }
    pen.stroke();
  }

  drawAxis(pen, width) {
    const rough = (this.length * 130) / (width - GUTTER);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const decimals = Math.min(Math.max(0, 9 - Math.floor(Math.log10(step))), 9);
    pen.clearRect(0, 0, width, AXIS);
    pen.fillStyle = "#5d6975";
    pen.fillText(`${formatTime(this.length)} in view`, 4, 14);
    for (let time = Math.ceil(this.from / step) * step; time < this.from + this.length; time += step) {
      pen.fillRect(this.xOf(time), 4, 1, AXIS - 6);
      pen.fillText(`${(time / 1e9).toFixed(decimals)} s`, this.xOf(time) + 4, 14);
    }
  }
}
