// Making elements, and showing numbers in readable units.
/* exported element, section, hint, formatTime, formatSize, formatCount, formatReal, formatPercent */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = ["svg", "g", "rect", "line", "path", "circle", "text", "title"];

// Text from the trace reaches the page only through this, as text nodes and attribute values.
// A child may be a list of children, or `null` or `false` for none.
function element(tag, attributes, ...children) {
  const made = SVG_TAGS.includes(tag)
    ? document.createElementNS(SVG_NAMESPACE, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      made[name] = value;
    } else {
      made.setAttribute(name, value);
    }
  }
  for (const child of children.flat()) {
    if (child !== null && child !== false) made.append(child);
  }
  return made;
}

function section(id, title, ...children) {
  return element("section", { id }, element("h2", {}, title), ...children);
}

function hint(text) {
  return element("p", { class: "hint" }, text);
}

function formatReal(value) {
  const precision = value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", precision);
}

// Takes the first unit in which the value, once it is rounded, has at most three digits.
function formatScaled(value, step, units) {
  let unit = 0;
  while (Math.abs(value) >= 999.5 && unit + 1 < units.length) {
    value /= step;
    unit++;
  }
  return `${formatReal(value)} ${units[unit]}`;
}

function formatTime(nanoseconds) {
  return formatScaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
}

function formatSize(bytes) {
  return formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

function formatCount(count) {
  return count.toLocaleString("en");
}

function formatPercent(share) {
  return `${formatReal(100 * share)}%`;
}
