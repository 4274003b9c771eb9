// Puts the page together.
//
// | Module | Its job |
// |---|---|
// | `keys`, `search_box`, `overview` | The keyboard, the search box, and the first screen |
// | `tables/`, `charts/` | The tables, and the charts in them |
// | `timeline/` | The timeline: its view, rows, drawing, pointer and selection |
// | `events/` | Unpacks, finds and sums events |
// | `targets`, `address` | Where links lead, and the state |
// | `elements`, `format`, `data` | Elements, numbers as text, and the data, whose types are in `types.d.ts` |
import { goTo, state } from "page/address.js";
import { runs } from "page/data.js";
import { button, element, link } from "page/elements.js";
import { helpDialog, onKey, onTimeline, showHelp } from "page/keys.js";
import { nameOfRun, overviewSection } from "page/overview.js";
import { searchBox } from "page/search_box.js";
import { tablesSection } from "page/tables/section.js";
import { startTimeline, timelineSection } from "page/timeline/section.js";
import { stepThroughMatches } from "page/timeline/selection.js";

const failure = element("p", { class: "banner missing failure", role: "alert", hidden: true });

/** @param {any} error */
function showFailure(error) {
  failure.textContent = String(error?.message ?? error);
  failure.hidden = false;
}

function title() {
  if (runs.length > 1) return `${runs[0].path} and ${runs[1].path} – hsatap diff`;
  const [run] = runs;
  const program = run.summary.processes[0]?.program || nameOfRun(run);
  return `${program} (${run.path}) – hsatap`;
}

function navigation() {
  return element(
    "nav",
    {},
    element("b", {}, "hsatap"),
    link({ at: "overview" }, "Overview"),
    link({ at: "timeline" }, "Timeline"),
    link({ at: "tables" }, "Tables"),
    searchBox((direction) => onTimeline(() => stepThroughMatches(direction))),
    button("Keys (?)", showHelp),
  );
}

addEventListener("error", (event) => showFailure(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => showFailure(event.reason));
addEventListener("keydown", onKey);

document.title = title();
document.body.append(failure);
const main = element("main", {}, overviewSection(), timelineSection(), tablesSection());
document.body.append(navigation(), main, helpDialog);
startTimeline();
if (state.at) {
  goTo(state.at);
} else if (state.event || state.view) {
  goTo("timeline");
}
