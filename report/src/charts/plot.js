// What the charts share. Sizes are in SVG's units.
import { shape } from "page/elements.js";

export const PLOT_LEFT = 60;
export const PLOT_RIGHT = 620;
export const PLOT_MIDDLE = (PLOT_LEFT + PLOT_RIGHT) / 2;
export const Y_LABELS_END = PLOT_LEFT - 6;

/** @param {number} height @param {string} description @param {Child[]} children */
export function chart(height, description, ...children) {
  return shape("svg", { viewBox: `0 0 650 ${height}`, role: "img", "aria-label": description }, children);
}

/** @param {number} x @param {number} y @param {string} anchor @param {string} text */
export function chartLabel(x, y, anchor, text) {
  return shape("text", { x, y, "text-anchor": anchor }, text);
}
