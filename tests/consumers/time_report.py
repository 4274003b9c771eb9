"""usage: time_report.py FILE

Times a report in Chromium, and prints the figures as JSON.
"""

import json
import sys

from report_page import browser

# From the start of the navigation until the timeline is drawn with all that it wanted.
NOTE_OPENING = """new MutationObserver(() => {
  if (document.querySelector("canvas[aria-busy=false]")) {
    requestAnimationFrame(() => (window.opened ??= performance.now()));
  }
}).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });"""
# Turns the wheel sideways by 20 pixels in each frame, and gives the frames a second.
PAN = """async (frameCount) => {
  const canvas = document.querySelector("canvas");
  const start = await new Promise(requestAnimationFrame);
  let end = start;
  for (let frame = 0; frame < frameCount; frame++) {
    const deltaX = frame < frameCount / 2 ? 20 : -20;
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaX, cancelable: true }));
    end = await new Promise(requestAnimationFrame);
  }
  return (1000 * frameCount) / (end - start);
}"""
FRAME_COUNT = 60
# Each is 3.4 times as close as the one before, so the last is 200,000 times as close as the first.
ZOOM_COUNT = 11

with browser(spies=False, viewport={"width": 1440, "height": 900}) as report:
    page = report.page
    page.add_init_script(NOTE_OPENING)
    report.open(sys.argv[1])
    seconds = page.wait_for_function("() => window.opened").json_value() / 1000
    is_whole = page.locator("#timeline .banner").count() == 0

    report.press("t")
    rates = []
    for _ in range(ZOOM_COUNT):
        rates.append(page.evaluate(PAN, FRAME_COUNT))
        report.press("w", "w", "w")
    print(json.dumps({"seconds": seconds, "is_whole": is_whole, "slowest_rate": min(rates), "rates": rates}))
