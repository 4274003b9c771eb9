// Gets what is shown of an event only when it is selected, such as its arguments.
import { data } from "page/data.js";
import { load } from "page/events/blocks.js";
import { decodeDetailNumbers } from "page/events/coding.js";
import { hasPart, readPart } from "page/events/parts.js";

/**
 * An event's detail, which is empty if it has none. It is null if the file had no room for it.
 * @param {TraceEvent} event @returns {Promise<Row | null>}
 */
export async function detailOf({ block, index, kind }) {
  if (block.detail_part === null) return {};
  if (!hasPart(block.detail_part)) return null;
  const numbers = decodeDetailNumbers(await readPart(block.detail_part), await load(block));
  const number = numbers[index];
  if (number === 0) return {};

  const isOfHost = kind.category === "call" || kind.category === "range";
  const sheets = isOfHost ? data.timeline.host_sheets : data.timeline.work_sheets;
  const sheet = sheets.findLast(({ first }) => first <= number);
  if (!sheet || !hasPart(sheet.part)) return null;
  const lines = new TextDecoder().decode(await readPart(sheet.part)).split("\n");
  return JSON.parse(lines[number - sheet.first]);
}
