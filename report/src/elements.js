// Makes elements. Text from a trace reaches the page only through here, as text nodes and attribute values.
import { addressOf, navigate } from "page/address.js";

/** @typedef {Record<string, string | number | boolean | ((event: any) => unknown)>} Attributes */

const COPIED_MS = 1500;

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) {
    for (const item of child) append(parent, item);
  } else if (child) {
    parent.append(child);
  }
}

/** @param {Element} made @param {Attributes} attributes @param {Child} children */
function furnish(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      made.addEventListener(name.replace(/^on/, ""), value);
    } else {
      made.setAttribute(name, String(value));
    }
  }
  append(made, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  furnish(made, attributes, children);
  return made;
}

/**
 * An element of SVG.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  furnish(made, attributes, children);
  return made;
}

/**
 * Replaces what an element holds.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, children);
}

/** @param {Child[]} children */
export function hint(...children) {
  return element("p", { class: "hint" }, children);
}

/** @param {Child[]} children */
export function banner(...children) {
  return element("p", { class: "banner" }, children);
}

/** @param {string} text */
export function code(text) {
  return element("code", {}, text);
}

/** @param {string} label @param {() => unknown} onclick */
export function button(label, onclick, title = "") {
  return element("button", { type: "button", title, onclick }, label);
}

/**
 * A link to another state of the page.
 * @param {Partial<State>} target
 * @param {Child[]} children
 */
export function link(target, ...children) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    event.stopPropagation();
    const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
    if (wantsNewTab) return;
    event.preventDefault();
    navigate(target);
  }
  return element("a", { href: addressOf(target), onclick }, children);
}

/**
 * Some text with a button that copies it.
 * @param {string} text
 */
export function copyable(text) {
  const shown = code(text);
  const copy = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      // Browsers give no clipboard to a page that came over plain HTTP from another machine.
      getSelection()?.selectAllChildren(shown);
      copy.textContent = "Press Ctrl-C";
    }
    setTimeout(() => (copy.textContent = "Copy"), COPIED_MS);
  });
  return element("div", { class: "copyable" }, copy, shown);
}

/**
 * Terms and their values, without those that have none.
 * @param {[string, Child][]} pairs
 */
export function factList(pairs) {
  const known = pairs.filter(([, value]) => value);
  const items = known.map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
  return element("dl", {}, items);
}

/**
 * The hue is a hash, so a name has the same colour in every report.
 * @param {string} name
 */
export function colorOf(name) {
  let hash = 7;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) % 3593;
  return `hsl(${hash % 360} 48% 71%)`;
}
