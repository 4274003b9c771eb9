/* exported element, section, sortableTable, formatTime, formatSize, formatCount, formatReal */

// Text from the trace reaches the page only through this, as text nodes and attribute values.
function element(tag, attributes, ...children) {
  const isShape = ["svg", "g", "rect", "line", "path", "circle", "text", "title"].includes(tag);
  const made = isShape ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else made.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child !== null && child !== false) made.append(child);
  return made;
}

function section(id, title, ...children) {
  return element("section", { id }, element("h2", {}, title), ...children);
}

function formatReal(value) {
  return value.toLocaleString("en", value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

function formatScaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return `${formatReal(value)} ${units[unit]}`;
}

const formatTime = (nanoseconds) => formatScaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
const formatSize = (bytes) => formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const formatCount = (count) => count.toLocaleString("en");

// Each column is a heading, a function from a row to its value, and a formatter or a class for text.
function sortableTable(columns, rows, onChoose) {
  const pageSize = 200;
  const body = element("tbody", {});
  let sorted = rows;
  let shown = pageSize;
  let wanted = "";
  const cell = ([, get, format], row) => {
    const value = get(row) ?? null;
    if (typeof format === "string") return element("td", { class: format, title: value ?? "" }, value ?? "–");
    return element("td", {}, value === null ? "–" : format(value));
  };
  const line = (row) => {
    const made = element("tr", onChoose ? { class: "clickable" } : {}, columns.map((column) => cell(column, row)));
    made.onclick = () => {
      body.querySelector(".chosen")?.classList.remove("chosen");
      made.classList.toggle("chosen", Boolean(onChoose));
      onChoose?.(row);
    };
    return made;
  };
  const more = element("button", { class: "more", onclick: () => draw(shown + 5 * pageSize) });
  function draw(count) {
    const matches = (row) => columns.some(([, get, format]) => typeof format === "string" && get(row)?.toLowerCase().includes(wanted));
    const kept = wanted ? sorted.filter(matches) : sorted;
    shown = count;
    body.replaceChildren(...kept.slice(0, shown).map(line));
    more.hidden = kept.length <= shown;
    more.textContent = `Show more of ${formatCount(kept.length)} rows`;
  }
  const headings = columns.map(([title, get, format]) => {
    const heading = element("th", typeof format === "string" ? { class: "text" } : {}, element("button", {}, title));
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const order = (a, b) => (a === null || b === null ? (a === null) - (b === null) : sign * ((a > b) - (a < b)));
      sorted = [...rows].sort((a, b) => order(get(a) ?? null, get(b) ?? null));
      draw(pageSize);
    };
    return heading;
  });
  const search = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows" });
  search.oninput = () => {
    wanted = search.value.toLowerCase();
    draw(pageSize);
  };
  draw(pageSize);
  const table = element("table", {}, element("thead", {}, element("tr", {}, headings)), body);
  return element("div", {}, rows.length > 12 && search, element("div", { class: "scroll" }, table, more));
}
