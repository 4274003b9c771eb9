"""The report in Chromium, as its tests and its benchmark use it."""

import contextlib
import os
import shutil
import urllib.parse

from playwright.sync_api import expect, sync_playwright

# A busy machine must not fail a test.
PATIENCE_MS = 120_000
LAPTOP = {"width": 1280, "height": 720}

# Each is run in the page, and reaches its modules as they reach each other.
ALL_EVENTS = """async () => {
  const { blocks, runs } = await import("page/data.js");
  const { eventAt, loadEach } = await import("page/events/blocks.js");
  const { callId } = await import("page/events/links.js");
  const events = [];
  for await (const { block, columns } of loadEach(blocks)) {
    for (let index = 0; index < block.count; index++) {
      const { kind, start, end, link, amount } = eventAt(block, columns, index);
      const absolute = (time) => String(BigInt(runs[kind.run].zero_ns) + BigInt(time));
      const times = [absolute(start), absolute(end)];
      events.push([kind.category, kind.name, kind.state, ...times, link && callId(link), amount].map((x) => x ?? null));
    }
  }
  return JSON.stringify(events);
}"""
SELECTED_POINT = """async () => {
  const { Frame } = await import("page/timeline/frame.js");
  const { rowOf } = await import("page/timeline/rows.js");
  const { selection: { event } } = await import("page/timeline/selection.js");
  const frame = new Frame(document.querySelector(".lanes"));
  return { x: frame.xOf((event.start + event.end) / 2), y: frame.topOf(rowOf(event.block.lane)) + 10 };
}"""
VISIBLE_ROWS = """async () => {
  const { Frame } = await import("page/timeline/frame.js");
  const rows = new Frame(document.querySelector(".lanes")).visibleRows();
  return rows.map(({ row }) => [row.group.pid, row.isHeading ? "heading" : row.lanes[0].category]);
}"""
# It keeps the texts of the latest frame, which are nowhere in the document.
CANVAS_SPY = """{
  const { fillText, setTransform } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.setTransform = function (...all) {
    window.drawnTexts = [];
    setTransform.apply(this, all);
  };
  CanvasRenderingContext2D.prototype.fillText = function (...all) {
    window.drawnTexts.push(all[0]);
    fillText.apply(this, all);
  };
}"""


class Report:
    def __init__(self, page):
        self.page = page
        self.errors = []
        self.requests = []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", lambda request: request.url.startswith("data:") or self.requests.append(request.url))

    def open(self, place):
        """Opens a file or a URL afresh."""
        self.page.goto("about:blank")
        self.page.goto(place if "://" in place else f"file://{os.path.abspath(place)}")
        self.settle()

    def settle(self):
        self.page.locator("canvas[aria-busy=false]").wait_for()
        self.page.locator("[role=tabpanel][aria-busy=false]").wait_for(state="attached")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def search(self, text):
        self.press("/")
        self.page.keyboard.insert_text(text)

    def collapse_all(self):
        """The key opens them all if they are collapsed already."""
        for _ in range(2):
            self.press("Shift+C")
            self.settle()
            if all(category == "heading" for _, category in self.page.evaluate(VISIBLE_ROWS)):
                return

    def state(self):
        return self.page.evaluate("async () => (await import('page/address.js')).state")

    def address(self):
        return dict(urllib.parse.parse_qsl(self.page.evaluate("() => location.hash.slice(1)")))

    def drawn_texts(self):
        self.settle()
        return self.page.evaluate("() => window.drawnTexts")

    def fact(self, term):
        """What the panel of the selection has under a term."""
        return self.page.locator(f"#selection dt:text-is('{term}') + dd")

    def tab(self, title):
        self.page.get_by_role("tab", name=title, exact=True).click()
        self.settle()

    def table(self, name, side=0):
        """Its rows, each by the titles of the columns."""
        table = self.page.locator(f".table[data-name={name}]").nth(side)
        titles = table.locator("th").all_text_contents()
        cells = table.locator("td").all_text_contents()
        return [dict(zip(titles, cells[first:])) for first in range(0, len(cells), len(titles))]

    def copied_by(self, act):
        """What an act puts on the clipboard."""
        self.page.evaluate("() => navigator.clipboard.writeText('')")
        act()
        while not (text := self.page.evaluate("() => navigator.clipboard.readText()")):
            self.page.wait_for_timeout(20)
        return text


@contextlib.contextmanager
def browser(spies=True, viewport=LAPTOP):
    """Gives a report that is yet to be opened. Any error of the page is a failure."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = chromium.new_context(viewport=viewport, permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(PATIENCE_MS)
        if spies:
            context.add_init_script(CANVAS_SPY)
        report = Report(context.new_page())
        yield report
        assert report.errors == [], report.errors
