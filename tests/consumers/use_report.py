"""usage: use_report.py HSATAP SCENE...

Uses `report.html`, of the trace `t`, as a reader would, and compares what it shows with what the commands print.
"""

import collections
import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import urllib.parse

from playwright.sync_api import expect
from report_page import ALL_EVENTS, LAPTOP, SELECTED_POINT, VISIBLE_ROWS, browser

HSATAP = sys.argv[1]
# The start of the name of a range in `markers.cpp`, and the name of a kernel of `noisy_kernels.py`.
HOSTILE_RANGE = "=cmd|'</script>"
NEEDLE = "needle<img src=x onerror=document.title=1></script><!--"


def hsatap(*words):
    return subprocess.run([HSATAP, *words], capture_output=True, text=True, check=True)


def rows(command, *flags):
    return [json.loads(line) for line in hsatap(command, "t", *flags, "--format", "json").stdout.split("\n") if line]


def scaled(value, step, units):
    if value is None:
        return "–"
    unit = 0
    while value >= 999.5 and unit + 1 < len(units):
        value /= step
        unit += 1
    decimals = 0 if unit == 0 or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {units[unit]}"


def time(nanoseconds):
    return scaled(nanoseconds, 1000, ["ns", "us", "ms", "s"])


def size(count):
    return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"])


def assert_same(found, expected):
    found = collections.Counter(map(tuple, found))
    expected = collections.Counter(map(tuple, expected))
    assert expected, "there is nothing to compare"
    assert found == expected, (list(found - expected)[:5], list(expected - found)[:5])


def assert_table(report, name, titles, expected):
    assert_same([[row[title] for title in titles] for row in report.table(name)], expected)


def assert_kernels(report, *flags):
    report.tab("Kernels")
    while (more := report.page.get_by_role("button", name="Show more")).count():
        more.click()
    kernels = rows("kernels", *flags)
    expected = [
        [f"{row['calls']:,}", *(time(row[key]) for key in ["total_ns", "median_ns", "max_ns"])] for row in kernels
    ]
    assert_table(report, "kernels", ["Calls", "Total", "Median", "Longest"], expected)
    expect(report.page.locator(".count")).to_contain_text(f"{len(kernels)} row")


def assert_copies(report, summary):
    report.tab("Copies")
    expected = [
        [row["direction"], f"{row['count']:,}", size(row["bytes"]), time(row["total_ns"])]
        for row in summary["directions"]
    ]
    assert_table(report, "copies", ["Direction", "Count", "Size", "Total"], expected)


def assert_calls(report, summary):
    report.tab("Calls")
    expected = [[row["name"], f"{row['calls']:,}", time(row["total_ns"])] for row in summary["functions"]]
    assert_table(report, "calls", ["The program's call", "Calls", "Total"], expected)


def events_of(report):
    """By their category: name, state, start, end, link and amount."""
    events = collections.defaultdict(list)
    for category, name, state, start, end, link, amount in json.loads(report.page.evaluate(ALL_EVENTS)):
        events[category].append((name, state, int(start), int(end), link and int(link), amount))
    return events


def assert_work(events):
    for category, listing in [("kernel", "launches"), ("copy", "copies")]:
        timed = [row for row in rows(listing) if row["state"] == "done"]
        expected = [(row["start_ns"], row["end_ns"], row["call"]) for row in timed]
        assert_same([event[2:5] for event in events[category] if not event[1]], expected)


def drag(report, left, right):
    """Measures a range, and returns the flags for it."""
    report.press("t")
    box = report.page.locator("canvas").bounding_box()
    mouse = report.page.mouse
    mouse.move(box["x"] + left, box["y"] + 50)
    mouse.down()
    mouse.move(box["x"] + right, box["y"] + 50, steps=3)
    mouse.up()
    report.settle()
    zero = rows("summary")[0]["start_ns"]
    start, end = (zero + int(text) for text in report.state()["range"].split("_"))
    assert time(end - start) in report.drawn_texts()
    return ["--from", f"@{start}", "--until", f"@{end}"]


def first_screen(report):
    page = report.page
    summary = rows("summary")[0]
    assert summary["processes"][0]["program"] in page.title()
    assert page.locator(".highlights a").all_text_contents() == [item["text"] for item in summary["highlights"]]
    overview = page.locator("#overview")
    expect(overview).to_contain_text(f"The trace is {summary['verdict']}.")
    expect(overview).to_contain_text(time(summary["kernels"][0]["total_ns"]))
    expect(overview).to_contain_text(time(max(summary["idle_by_cause"].values())))
    for gpu in summary["devices"]:
        expect(overview).to_contain_text(f"{100 * gpu['busy_ns'] / (gpu['busy_ns'] + gpu['idle_ns']):.1f}% busy")
    assert ("GPU times are virtual" in overview.inner_text()) == summary["virtual_gpu"]

    box = overview.bounding_box()
    assert box["y"] + box["height"] < LAPTOP["height"]
    assert page.evaluate("() => document.documentElement.scrollWidth") <= LAPTOP["width"]
    assert report.requests[-1:] == [page.url], "it needs more than its own file"

    page.locator(".card[data-name=kernels] .bar").nth(1).click()
    expect(page.locator(".detail code").first).to_have_text(summary["kernels"][1]["name"])
    expect(page.locator("tr[aria-selected=true]")).to_be_in_viewport()


def every_event(report):
    events = events_of(report)
    assert_work(events)
    expected = [(row["name"], row["start_ns"], row["end_ns"], row["id"]) for row in rows("calls")]
    calls = [(name, start, None if state else end, link) for name, state, start, end, link, _ in events["call"]]
    assert_same(calls, expected)
    assert_same(
        [event[:1] + event[2:3] for event in events["range"]],
        [(row["name"], row["start_ns"]) for row in rows("ranges")],
    )
    peak = max(process["peak_memory"] for process in rows("summary")[0]["processes"])
    assert max(event[5] for event in events["memory"]) == peak


def tables_and_ranges(report):
    summary = rows("summary")[0]
    assert_kernels(report)
    assert_copies(report, summary)
    assert_calls(report, summary)
    report.tab("Ranges")
    assert any(row["Range"].startswith(HOSTILE_RANGE) for row in report.table("ranges"))
    assert report.page.locator("script").count() == 4, "text from the trace became a script"

    hsatap("export", "t", "--to", "folded", "-o", "folded")
    with open("folded") as folded:
        stacks = [line.rsplit(" ", 1) for line in folded]
    in_main = sum(int(weight) for stack, weight in stacks if "main" in stack.split(";"))
    report.tab("Flame graph")
    expect(report.page.locator(".flame button").first).to_contain_text(time(sum(int(weight) for _, weight in stacks)))
    assert in_main > 0 and report.page.locator(".flame button", has_text=re.compile("^main: ")).count() > 0

    # The view is then of the decode loop alone, from its first kernel to its last.
    scales = rows("launches", "--name", "scale")
    span = "_".join(str(moment - summary["start_ns"]) for moment in [scales[0]["start_ns"], scales[-1]["end_ns"]])
    report.open(f"{report.page.url.split('#')[0]}#view={span}")
    flags = drag(report, 1200, 231)
    part = rows("summary", *flags)[0]
    assert 0 < part["launches"] < summary["launches"]
    assert_kernels(report, *flags)
    assert_copies(report, part)
    assert_calls(report, part)
    report.press("Escape")
    assert_kernels(report)


def keyboard(report):
    """Nothing is clicked until the end."""
    page = report.page
    launches = rows("launches", "--name", "scale")
    launch = launches[1]
    report.search(launch["symbol"])
    expect(page.locator("#matches")).to_have_text(f"{len(launches)} matches")
    report.press("Enter", "Enter", "Enter", "Shift+Enter", "Escape")
    zero = rows("summary")[0]["start_ns"]
    expect(report.fact("Start")).to_have_text(f"{(launch['start_ns'] - zero) / 1e9:.9f} s")
    expect(page.locator("#matches")).to_have_text(f"2 of {len(launches)} matches")
    expect(report.fact("Duration")).to_have_text(time(launch["duration_ns"]))
    expect(report.fact("Grid")).to_have_text(" × ".join(map(str, launch["grid"])) + " work-items")
    expect(report.fact("Workgroup")).to_have_text(" × ".join(map(str, launch["workgroup"])))
    expect(report.fact("Stream")).to_have_text(str(launch["stream_id"]))
    expect(report.fact("Arguments")).to_contain_text("=0.5, ")
    expect(report.fact("Launched by")).to_contain_text(f"hipLaunchKernel (call {launch['call']})")
    assert report.fact("Stack").locator("li").all_text_contents() == launch["stack"]
    assert report.copied_by(lambda: report.press("y")) == launch["name"]

    # Far enough in, the call is out of view, and is named at the edge.
    end = launch["end_ns"] - zero
    report.open(f"{page.url.split('#')[0]}#event={report.state()['event']}&view={end - 20}_{end}")
    expect(report.fact("Launched by")).to_be_visible()
    call = next(row for row in rows("calls", "--name", "hipLaunchKernel") if row["id"] == launch["call"])
    is_named = any(text.startswith("◂ hipLaunchKernel") for text in report.drawn_texts())
    assert is_named == (call["end_ns"] < launch["end_ns"] - 20)

    report.press("x")
    expect(report.fact("In full")).to_contain_text(f"--id {launch['call']}")
    expect(report.fact("Call")).to_contain_text("hipLaunchKernel(")
    page.go_back()
    expect(report.fact("Grid")).to_be_visible()
    report.press("l")
    expect(report.fact("Launched by")).to_contain_text(f"(call {launches[2]['call']})")

    # The address alone brings all of it back.
    report.search("scale")
    state = report.state()
    assert report.address() == {key: value for key, value in state.items() if value}
    report.open(page.url)
    assert report.state() == state
    expect(page.locator("#matches")).to_have_text(f"3 of {len(launches)} matches")

    report.press("f")
    page.wait_for_function("(view) => !location.hash.includes(view)", arg=f"view={state['view']}&")
    start, end = map(float, report.state()["view"].split("_"))
    assert start < launches[2]["submit_ns"] - zero and launches[2]["end_ns"] - zero < end

    start = launches[2]["start_ns"] - zero
    report.open(f"{page.url.split('#')[0]}#event={state['event']}&view={start - 200_000}_{start + 200_000}")
    expect(report.fact("Grid")).to_be_visible()
    point = page.evaluate(SELECTED_POINT)
    report.press("Escape")
    expect(page.locator("#selection")).to_be_empty()
    page.locator("canvas").click(position=point)
    expect(report.fact("Launched by")).to_contain_text(f"(call {launches[2]['call']})")


def gaps(report):
    summary = rows("summary")[0]
    found = [(gap, process) for process in summary["processes"] for gpu in process["gpus"] for gap in gpu["gaps"]]
    gap, process = max(found, key=lambda pair: pair[0]["length_ns"])
    report.press("t")
    report.page.locator(".lanes").evaluate("(lanes) => lanes.scrollTo(0, lanes.scrollHeight)")
    report.tab("Idle time")
    report.page.locator(".table[data-name=gaps] a").first.click()
    expect(report.page.locator("canvas")).to_be_in_viewport(ratio=0.95)
    assert f"idle for {time(gap['length_ns'])}: {gap['waited_on']}" in report.drawn_texts()
    assert [process["pid"], "kernel"] in report.page.evaluate(VISIBLE_ROWS)
    report.page.go_back()
    assert not any(text.startswith("idle for") for text in report.drawn_texts())

    report.collapse_all()
    assert report.page.evaluate(VISIBLE_ROWS) == [[own["pid"], "heading"] for own in summary["processes"]]

    corner = "(canvas) => canvas.getContext('2d').getImageData(2, 2, 1, 1).data[0]"
    assert report.page.locator("canvas").evaluate(corner) > 200
    report.page.emulate_media(color_scheme="dark")
    report.page.wait_for_function(f"() => ({corner})(document.querySelector('canvas')) < 50")


def gemms(report):
    page = report.page
    listed = rows("gemms")
    report.press("]")
    assert_table(report, "gemms", ["Calls", "Total"], [[str(row["calls"]), time(row["total_ns"])] for row in listed])

    shares = [[f"{100 * row['roofline_share']:.0f}%", time(row["roofline_saving_ns"])] for row in listed]
    assert_table(report, "gemms", ["Of roofline", "To save"], shares)
    expect(page.locator("#tables")).to_contain_text("mean nothing on the virtual GPU")

    def assert_copies_the_highlighted_row(act):
        problem = page.locator("tr[aria-selected=true] td").first.inner_text()
        (row,) = [row for row in listed if problem.endswith(f" {row['m']}x{row['n']}x{row['k']}")]
        assert report.copied_by(act) == row["bench"]
        return problem

    click = page.locator(".detail").get_by_role("button").first.click
    first = assert_copies_the_highlighted_row(click)
    report.press("b", "ArrowDown", "ArrowDown")
    second = assert_copies_the_highlighted_row(lambda: report.press("y"))
    assert second != first
    for _ in range(2):
        page.locator("th button", has_text="Problem").click()
        assert assert_copies_the_highlighted_row(click) == second
    page.locator("svg g:not(.chosen) circle").first.dispatch_event("click")
    assert assert_copies_the_highlighted_row(click) != second
    report.search(second)
    assert assert_copies_the_highlighted_row(click) == second
    expect(page.locator(".count")).to_have_text(f"1 of {len(listed)} rows match the search")

    report.press("n")
    expect(report.fact("GEMM")).to_have_text(second)
    report.press("m")
    expect(page.locator("#range")).to_contain_text("Only what starts in")
    assert [row["Problem"] for row in report.table("gemms")] == [second]


def job(report):
    page = report.page
    summary = rows("summary")[0]
    collectives = rows("collectives")
    timed = [row for row in collectives if row["start_ns"] is not None]
    found = [(name, start, end) for name, state, start, end, *_ in events_of(report)["collective"] if not state]
    assert_same(found, [(row["op"], row["start_ns"], row["end_ns"]) for row in timed])

    card = page.locator(".card[data-name=ranks] p a")
    expect(card).to_have_text(summary["job"]["text"])
    card.click()
    expect(page.locator("canvas")).to_be_in_viewport(ratio=0.95)
    if straggler := summary["straggler"]:
        pid = next(process["pid"] for process in summary["processes"] if process["rank"] == straggler["rank"])
        assert [pid, "heading"] in page.evaluate(VISIBLE_ROWS)

    report.tab("Ranks")
    ranks = subprocess.run([HSATAP, "ranks", "t", "--format", "json"], capture_output=True, text=True, check=False)
    expected = [[str(row["rank"]), time(row["wait_ns"])] for row in map(json.loads, ranks.stdout.splitlines())]
    assert_table(report, "ranks", ["Rank", "Wait"], expected)

    report.tab("Collectives")
    groups = collections.defaultdict(list)
    for row in collectives:
        groups[row["op"], row["comm"], row["bytes"]].append(row)
    expected = [
        [op, str(len(group)), time(sum(row["duration_ns"] for row in group))] for (op, *_), group in groups.items()
    ]
    assert_table(report, "collectives", ["Operation", "Count", "Total"], expected)

    report.collapse_all()
    report.search("all_reduce")
    report.press("Enter")
    reductions = [row for row in timed if row["op"] == "all_reduce"]
    first = min(reductions, key=lambda row: row["start_ns"])
    (other,) = [
        row for row in reductions if row is not first and (row["comm"], row["seq"]) == (first["comm"], first["seq"])
    ]
    expect(report.fact("Waited")).to_contain_text(time(first["wait_ns"]))
    expect(report.fact("Other ranks")).to_contain_text(f"rank {other['rank']}: {time(other['duration_ns'])}")


def in_flight(report):
    (process,) = rows("summary")[0]["processes"]
    assert process["open_calls"]
    report.search("(in flight)")
    expect(report.page.locator("#matches")).to_contain_text(f"{len(process['open_calls'])} match")
    report.press("Enter", "Escape")
    expect(report.fact("Duration")).to_contain_text("in flight")
    assert report.fact("Call").text_content() in [call["call"] for call in process["open_calls"]]


def real_gpu(report):
    assert_work(events_of(report))
    assert_kernels(report)
    flags = drag(report, 500, 1200)
    assert_kernels(report, *flags)
    assert_copies(report, rows("summary", *flags)[0])


def assert_needle_is_reached(report):
    (needle,) = rows("launches", "--name", "needle")
    report.search("NEEDLE<img")
    report.press("Enter", "Escape")
    expect(report.page.locator("#selection code").first).to_have_text(NEEDLE)
    expect(report.fact("Duration")).to_have_text(time(needle["duration_ns"]))
    expect(report.fact("Grid")).to_contain_text(f"{needle['grid'][0]} × 1 × 1")
    assert report.page.locator("img").count() == 0

    # From afar, its pixel has other events too, and the tip gives the longest one's own duration.
    report.press("g")
    report.page.wait_for_function("() => !location.hash.includes('view=')")
    report.page.locator("canvas").hover(position={"x": 700, "y": report.page.evaluate(SELECTED_POINT)["y"]})
    tip = report.page.locator(".tip")
    expect(tip).to_contain_text("events here")
    name, duration = re.search(r"longest is (\w+): (.*)", tip.inner_text()).groups()
    assert duration in {time(row["duration_ns"]) for row in rows("launches", "--name", f"*{name}")}


def large(report):
    assert os.path.getsize("report.html") < 30e6
    expect(report.page.locator("#timeline .banner")).to_have_count(0)
    assert_needle_is_reached(report)
    report.press("Escape", "Escape")
    assert_kernels(report, *drag(report, 300, 1100))


@contextlib.contextmanager
def served():
    with subprocess.Popen([HSATAP, "view", "t"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def too_large(report):
    page = report.page
    said = hsatap("report", "t", "-o", "small.html", "--max-size", "1").stderr
    assert os.path.getsize("small.html") <= 1e6
    lacking = re.search(r"lacks ([\d,]+) events from \S+ s on", said)
    report.open("small.html")
    expect(page.locator("#timeline .banner")).to_contain_text(lacking[0])
    expect(page.locator("#timeline .banner")).to_contain_text("hsatap view t")
    kept = len(events_of(report)["kernel"])
    assert kept + int(lacking[1].replace(",", "")) == rows("summary")[0]["launches"]
    drag(report, 300, 1200)
    expect(page.locator("#range")).to_contain_text("the tables are of the whole run")
    assert_kernels(report)
    report.search("needle")
    expect(page.locator("#matches")).to_have_text("0 matches, and 1 left out")

    with served() as url:
        address = urllib.parse.urlparse(url)
        assert address.hostname == "127.0.0.1" and len(address.path) == 34
        for path, status in [
            ("/", 403),
            ("/parts/0", 403),
            (f"/{'0' * 32}/", 403),
            (f"{address.path}parts/999999", 404),
        ]:
            connection = http.client.HTTPConnection(address.netloc)
            connection.request("GET", path)
            assert connection.getresponse().status == status, path
        with open("/proc/net/tcp") as sockets:
            assert f"0100007F:{address.port:04X} 00000000:0000 0A" in sockets.read(), "it listens on more than loopback"

        report.open(url)
        expect(page.locator("#timeline .banner")).to_have_count(0)
        assert_needle_is_reached(report)
        report.open("small.html")


def comparison(report):
    page = report.page
    hsatap("diff", "t", "u", "--html")
    report.open("diff.html")
    assert page.title().startswith("t and u")
    changes = rows("diff", "u")
    assert changes[0]["verdict"] == "slower"
    expected = [[row["verdict"], time(row["median_a_ns"]), time(row["median_b_ns"])] for row in changes]
    assert_table(report, "changes", ["Verdict", "Median A", "Median B"], expected)
    expect(page.locator("#overview")).to_contain_text(hsatap("diff", "t", "u").stdout.splitlines()[1])

    left, right = (heading.bounding_box() for heading in page.locator("h1").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    report.tab("Kernels")
    for side, key in enumerate(["total_a_ns", "total_b_ns"]):
        assert_same([[row["Total"]] for row in report.table("kernels", side)], [[time(row[key])] for row in changes])
    report.collapse_all()
    assert [text[:4] for text in report.drawn_texts() if text.startswith("▸")] == ["▸ A:", "▸ B:"]


if __name__ == "__main__":
    with browser() as opened:
        for scene in sys.argv[2:]:
            opened.open("report.html")
            globals()[scene](opened)
    print(json.dumps(sys.argv[2:]))
