// The search box, with the count of its matches.
import { state, update, watch } from "page/address.js";
import { button, element } from "page/elements.js";
import { currentSearch, isKindSought } from "page/events/search.js";
import { counted, formatCount } from "page/format.js";
import { onSelection, selection } from "page/timeline/selection.js";

/** @type {HTMLInputElement} */
export const searchInput = element("input", {
  type: "search",
  placeholder: "Search names (/)",
  "aria-label": "Search the timeline and the tables",
  spellcheck: false,
  oninput: () => update({ search: searchInput.value }, "type"),
});
const count = element("span", { id: "matches", class: "hint", role: "status" });

async function showCount() {
  const search = currentSearch();
  const { event } = selection;
  if (!search) {
    count.textContent = "";
    return;
  }
  const place = event && isKindSought(event.kind) ? `${formatCount(await search.numberOf(event))} of ` : "";
  if (search !== currentSearch() || event !== selection.event) return;
  const leftOut = search.leftOutCount > 0 ? `, and ${formatCount(search.leftOutCount)} left out` : "";
  count.textContent = place + counted(search.count, "match", "matches") + leftOut;
}

function followState() {
  if (searchInput.value !== state.search) searchInput.value = state.search;
  showCount();
}

/** @param {(direction: 1 | -1) => void} step Goes to the next match, or the previous. */
export function searchBox(step) {
  searchInput.addEventListener("keydown", (event) => {
    if (event.key === "Enter") step(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") {
      // This keeps the search, which the browser would clear.
      event.preventDefault();
      searchInput.blur();
    }
  });
  watch(["search"], followState);
  onSelection(showCount);
  followState();
  const previous = button("‹", () => step(-1), "The previous match (Shift-Enter)");
  const next = button("›", () => step(1), "The next match (Enter)");
  return element("div", { class: "search", role: "search" }, count, searchInput, previous, next);
}
