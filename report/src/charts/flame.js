// A flame graph of GPU time by call stack. Its figures are those of `hsatap export --to folded`.
import { state } from "page/address.js";
import { framesOf } from "page/data.js";
import { colorOf, element, fill, hint, link } from "page/elements.js";
import { isKindSought, isSought } from "page/events/search.js";
import { formatPercent, formatTime } from "page/format.js";
import { toMatches } from "page/targets.js";

/**
 * One frame of the graph.
 * @typedef {object} Flame
 * @property {string} name
 * @property {number} time
 * @property {Flame | null} parent
 * @property {Map<string, Flame>} children
 * @property {boolean} isSought
 */

// A frame narrower than this share of the graph is drawn only after a zoom.
const LEAST_SHARE = 0.003;

/** @param {string} name @param {Flame | null} parent @returns {Flame} */
function newFlame(name, parent) {
  return { name, time: 0, parent, children: new Map(), isSought: isSought(name) };
}

/** @param {Measured[]} measured */
function treeOf(measured) {
  const root = newFlame("all GPU work", null);
  for (const { kind, sums } of measured) {
    const isWork = kind.category === "kernel" || (kind.category === "copy" && !kind.is_nested);
    if (!isWork || sums.total === 0) continue;
    const callers = framesOf(kind.stack)
      .map(({ label }) => label)
      .reverse();
    let flame = root;
    root.time += sums.total;
    for (const name of [...(callers.length > 0 ? callers : ["[no stack]"]), kind.name]) {
      const child = flame.children.get(name) ?? newFlame(name, flame);
      flame.children.set(name, child);
      child.time += sums.total;
      flame = child;
    }
    flame.isSought ||= isKindSought(kind);
  }
  return root;
}

/** @param {Flame} root */
function flameGraph(root) {
  const graph = element("div", { class: "flame" });

  /**
   * A caller zooms in, and a kernel leads to its launches.
   * @param {Flame} flame
   */
  function bar(flame) {
    const text = `${flame.name}: ${formatTime(flame.time)} (${formatPercent(flame.time / root.time)})`;
    const made =
      flame.children.size > 0
        ? element("button", { type: "button", onclick: () => zoomTo(flame) }, text)
        : link(toMatches(flame.name), text);
    made.title = text;
    made.style.background = colorOf(flame.name);
    made.classList.toggle("dimmed", state.search !== "" && !flame.isSought);
    return made;
  }

  /** @param {Flame} flame @param {Flame} top @returns {HTMLElement} */
  function branch(flame, top) {
    const wide = [...flame.children.values()].filter(({ time }) => time >= LEAST_SHARE * top.time);
    wide.sort((left, right) => right.time - left.time);
    const children = element(
      "div",
      { class: "callees" },
      wide.map((child) => branch(child, top)),
    );
    const made = element("div", {}, bar(flame), children);
    if (flame !== top && flame.parent) made.style.width = `${(100 * flame.time) / flame.parent.time}%`;
    return made;
  }

  /** @param {Flame} top */
  function show(top) {
    const callers = [];
    for (let caller = top.parent; caller; caller = caller.parent) callers.unshift(bar(caller));
    const shown = branch(top, top);
    fill(graph, callers, shown);
    return shown;
  }

  /** @param {Flame} top */
  function zoomTo(top) {
    show(top).querySelector("button")?.focus();
  }

  show(root);
  return graph;
}

/** @type {Tab} */
export const flameTab = {
  id: "flame",
  title: "Flame graph",
  isUseful: (run) => run.kernels.length > 0,
  render({ measured }) {
    const root = treeOf(measured);
    if (root.time === 0) return hint("No work has GPU times.");
    const hasStacks = measured.some(({ kind }) => kind.stack !== undefined);
    const advice = hasStacks
      ? "GPU time by the stack that launched it, outermost first. A frame zooms in, and a kernel leads to its launches."
      : "The trace has no stacks. Record with --stacks or --stacks=python to see which lines the time goes to.";
    return [hint(advice), flameGraph(root)];
  },
};
