// Gets the compressed parts of the data, from the page itself or from `hsatap view`.
import { data } from "page/data.js";

/** A line of Base64 for each part, which is empty if the part was left out. */
const lines = (document.getElementById("parts")?.textContent ?? "").split("\n");

/** @param {number} number */
export function hasPart(number) {
  return data.is_served || Boolean(lines[number]);
}

/** @param {number} number */
function embeddedPart(number) {
  const text = atob(lines[number]);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(bytes);
}

/** @param {number} number */
async function servedPart(number) {
  const response = await fetch(`parts/${number}`).catch(() => null);
  if (!response?.ok) throw new Error("hsatap view does not answer. Start it again, and open its new address.");
  return response;
}

/**
 * The bytes that a part unpacks to.
 * @param {number} number
 */
export async function readPart(number) {
  const packed = data.is_served ? await servedPart(number) : embeddedPart(number);
  const unpacked = packed.body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(unpacked).arrayBuffer());
}
