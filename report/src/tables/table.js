// A table that can be sorted, and whose chosen row is shown in full below it.
import { state, update } from "page/address.js";
import { button, element, fill, hint, link } from "page/elements.js";
import { counted, formatCount } from "page/format.js";

const ROWS_AT_A_TIME = 200;

/**
 * @template T
 * @typedef {object} Options
 * @property {(row: T) => boolean} [isSought] Whether a row matches the search.
 * @property {(row: T) => string} [key] What the address calls a row. With it, rows can be chosen.
 * @property {(row: T) => Child} [describe] Shows the chosen row in full.
 */

/** The order that each table was last given, by its name. @type {Map<string, {title: string, sign: number}>} */
const orders = new Map();

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => any} value
 * @param {Partial<Column<T>>} more
 * @returns {Column<T>}
 */
export function text(title, value, more = {}) {
  return { title, value, ...more };
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => any} value
 * @param {(value: number) => string} format
 * @returns {Column<T>}
 */
export function number(title, value, format = formatCount) {
  return { title, value, format };
}

/** @param {unknown} value */
function isMissing(value) {
  return value === null || value === undefined;
}

/** @template T @param {Column<T>} column */
function classOf(column) {
  if (column.format) return "number";
  return column.wraps ? "wrap" : "text";
}

/** @template T @param {Column<T>} column @param {T} row */
function cell(column, row) {
  const value = column.value(row);
  const shown = isMissing(value) ? "–" : (column.format ?? String)(value);
  const target = column.target?.(row);
  const title = classOf(column) === "text" ? shown : "";
  return element("td", { class: classOf(column), title }, target ? link(target, shown) : shown);
}

/** @template T */
class Table {
  /** @param {string} name @param {T[]} rows @param {Column<T>[]} columns @param {Options<T>} options */
  constructor(name, rows, columns, options) {
    this.name = name;
    this.options = options;
    this.allCount = rows.length;
    this.rows = rows.filter(options.isSought ?? (() => true));
    this.columns = columns.filter((column) => rows.some((row) => !isMissing(column.value(row))));
    this.limit = ROWS_AT_A_TIME;
    this.body = element("tbody", { onkeydown: (event) => this.onKey(event) });
    this.footer = element("div", { class: "count" });
    this.detail = element("div", { class: "detail" });
    this.headings = this.columns.map((column) => {
      const sort = button(column.title, () => this.sortBy(column));
      return element("th", { class: classOf(column), scope: "col" }, sort);
    });
    const head = element("thead", {}, element("tr", {}, this.headings));
    this.scroller = element("div", { class: "scroll" }, element("table", {}, head, this.body));
    this.root = element("div", { class: "table", "data-name": name, onchoose: () => this.followState() });
    this.root.append(this.scroller, this.footer, this.detail);

    this.sort();
    /** Both the highlight and the detail are drawn from this alone, so they cannot disagree. @type {T | undefined} */
    this.chosen = undefined;
    this.showRows();
    this.followState();
  }

  /** @param {Column<T>} column */
  sortBy({ title, format }) {
    const before = orders.get(this.name);
    const firstSign = format ? -1 : 1;
    orders.set(this.name, { title, sign: before?.title === title ? -before.sign : firstSign });
    this.sort();
    this.showRows();
    this.showChosen();
  }

  sort() {
    const order = orders.get(this.name);
    const column = this.columns.find(({ title }) => title === order?.title);
    if (!order || !column) return;
    this.rows.sort((leftRow, rightRow) => {
      const left = column.value(leftRow);
      const right = column.value(rightRow);
      if (isMissing(left) || isMissing(right)) return Number(isMissing(left)) - Number(isMissing(right));
      return order.sign * (column.format ? left - right : String(left).localeCompare(right));
    });
    const direction = order.sign > 0 ? "ascending" : "descending";
    for (const [index, heading] of this.headings.entries()) {
      heading.ariaSort = this.columns[index] === column ? direction : null;
    }
  }

  showRows() {
    const shown = this.rows.slice(0, this.limit);
    const lines = shown.map((row) => {
      const cells = this.columns.map((column) => cell(column, row));
      return element("tr", this.options.key ? { class: "choosable", onclick: () => this.choose(row) } : {}, cells);
    });
    fill(this.body, lines);

    const all = counted(this.allCount, "row");
    const count =
      this.rows.length < this.allCount ? `${formatCount(this.rows.length)} of ${all} match the search` : all;
    const more = button("Show more", () => {
      this.limit += ROWS_AT_A_TIME;
      this.showRows();
      this.highlight();
    });
    const isCut = shown.length < this.rows.length;
    fill(this.footer, hint(count, isCut && [`; the first ${formatCount(shown.length)} are shown `, more]));
  }

  /** @param {T | undefined} row */
  choose(row) {
    if (row && this.options.key) update({ row: this.options.key(row) }, "row");
  }

  followState() {
    const { key } = this.options;
    if (!key) return;
    this.chosen = this.rows.find((row) => key(row) === state.row) ?? this.rows[0];
    this.showChosen();
  }

  showChosen() {
    const { chosen } = this;
    if (!chosen) return;
    const index = this.rows.indexOf(chosen);
    if (index >= this.limit) {
      this.limit = index + 1;
      this.showRows();
    }
    const hadFocus = this.body.contains(document.activeElement);
    const line = this.highlight();
    fill(this.detail, this.options.describe?.(chosen));
    if (hadFocus) line?.focus({ preventScroll: true });
    // A new table is not in the document yet.
    requestAnimationFrame(() => line && this.scrollTo(line));
  }

  /** Returns the line of the chosen row. */
  highlight() {
    if (!this.chosen) return undefined;
    const chosenIndex = this.rows.indexOf(this.chosen);
    for (const [index, line] of [...this.body.rows].entries()) {
      line.ariaSelected = String(index === chosenIndex);
      line.tabIndex = index === chosenIndex ? 0 : -1;
    }
    return this.body.rows[chosenIndex];
  }

  /**
   * Scrolls the table alone, and not the page.
   * @param {HTMLElement} line
   */
  scrollTo({ offsetTop, offsetHeight }) {
    const { scroller } = this;
    const least = offsetTop + offsetHeight - scroller.clientHeight;
    const most = offsetTop - this.body.offsetTop;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), most);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !this.chosen) return;
    event.preventDefault();
    this.choose(this.rows[this.rows.indexOf(this.chosen) + step]);
  }
}

/**
 * Columns in which no row has a value are left out.
 * @template T @param {string} name @param {T[]} rows @param {Column<T>[]} columns @param {Options<T>} options
 */
export function table(name, rows, columns, options = {}) {
  return rows.length > 0 ? new Table(name, rows, columns, options).root : hint("None.");
}

/**
 * Has the tables within an element choose the row that the state names.
 * @param {Element} parent
 */
export function followChosenRow(parent) {
  for (const root of parent.querySelectorAll(".table")) root.dispatchEvent(new Event("choose"));
}
