// Notes that several tables have.
import { code, element, hint } from "page/elements.js";
import { commandOn, timeFlag } from "page/format.js";

/**
 * Says that a table does not follow the range, and which command does.
 * @param {Scope} scope
 * @param {string} command
 */
export function wholeRunNote({ run, range }, command) {
  if (!range) return null;
  const flags = `--from ${timeFlag(run, range.start)} --until ${timeFlag(run, range.end)}`;
  return hint("These figures are of the whole run. For the range: ", code(commandOn(command, run, flags)));
}

/** @param {string} title */
export function subheading(title) {
  return element("h3", {}, title);
}
