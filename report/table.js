// A table that can be sorted and filtered, and that shows its rows a page at a time.
/* global element, formatCount */
/* exported textColumn, numberColumn, sortableTable */

const FIRST_PAGE_ROWS = 200;
const LATER_PAGE_ROWS = 1000;
const MOST_ROWS_WITHOUT_FILTER = 12;

// A column's `source` is a key of its rows, or a function from a row to the value.
function valueReader(source) {
  const read = typeof source === "string" ? (row) => row[source] : source;
  return (row) => read(row) ?? null;
}

function textColumn(title, source, cellClass = "text") {
  return { title, valueIn: valueReader(source), isText: true, cellClass };
}

function numberColumn(title, source, format) {
  return { title, valueIn: valueReader(source), isText: false, format };
}

function tableCell(column, row) {
  const value = column.valueIn(row);
  if (column.isText) {
    return element("td", { class: column.cellClass, title: value ?? "" }, value ?? "–");
  }
  return element("td", {}, value === null ? "–" : column.format(value));
}

// `direction` is 1 or -1. What is unknown comes last in either direction.
function compareValues(left, right, direction) {
  if (left === right) return 0;
  if (left === null) return 1;
  if (right === null) return -1;
  return left > right ? direction : -direction;
}

class SortableTable {
  constructor(columns, rows, onChoose) {
    this.columns = columns;
    this.rows = rows;
    this.onChoose = onChoose;
    this.sortedRows = rows;
    this.filterText = "";
    this.body = element("tbody", {});
    this.headings = columns.map((column) => this.makeHeading(column));
    this.moreButton = element("button", { class: "more" });
    this.moreButton.onclick = () => this.showRows(this.shownCount + LATER_PAGE_ROWS);
    this.showRows(FIRST_PAGE_ROWS);

    const head = element("thead", {}, element("tr", {}, this.headings));
    const table = element("table", {}, head, this.body);
    const scroller = element("div", { class: "scroll" }, table, this.moreButton);
    const filterBox = rows.length > MOST_ROWS_WITHOUT_FILTER && this.makeFilterBox();
    this.root = element("div", {}, filterBox, scroller);
  }

  makeHeading(column) {
    const attributes = column.isText ? { class: "text" } : {};
    const heading = element("th", attributes, element("button", {}, column.title));
    heading.onclick = () => this.sortBy(column, heading);
    return heading;
  }

  makeFilterBox() {
    const box = element("input", {
      type: "search",
      placeholder: "Filter",
      "aria-label": "Filter the rows",
    });
    box.oninput = () => {
      this.filterText = box.value.toLowerCase();
      this.showRows(FIRST_PAGE_ROWS);
    };
    return box;
  }

  makeRow(row) {
    const cells = this.columns.map((column) => tableCell(column, row));
    if (!this.onChoose) return element("tr", {}, cells);

    const line = element("tr", { class: "clickable" }, cells);
    line.onclick = () => {
      this.body.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      this.onChoose(row);
    };
    return line;
  }

  // The first click on a heading puts the largest first, and the next turns the order round.
  sortBy(column, heading) {
    const isAscending = heading.getAttribute("aria-sort") === "descending";
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");

    const direction = isAscending ? 1 : -1;
    this.sortedRows = [...this.rows].sort((left, right) =>
      compareValues(column.valueIn(left), column.valueIn(right), direction),
    );
    this.showRows(FIRST_PAGE_ROWS);
  }

  passesFilter(row) {
    if (!this.filterText) return true;
    return this.columns.some(
      (column) => column.isText && column.valueIn(row)?.toLowerCase().includes(this.filterText),
    );
  }

  showRows(count) {
    const passing = this.sortedRows.filter((row) => this.passesFilter(row));
    this.shownCount = count;
    this.body.replaceChildren(...passing.slice(0, count).map((row) => this.makeRow(row)));
    this.moreButton.hidden = passing.length <= count;
    this.moreButton.textContent = `Show more of ${formatCount(passing.length)} rows`;
  }
}

// With `onChoose`, rows can be clicked, and it is called with the row that was.
function sortableTable(columns, rows, onChoose) {
  return new SortableTable(columns, rows, onChoose).root;
}
