"""The HTML page, in a real browser."""

import json
import shutil
from urllib.parse import unquote

import pytest
from conftest import TOOL, run
from profiles import HOSTILE, entry, event, loop, ours, stock

pytestmark = pytest.mark.full

# Runs in the page, after its own scripts, and leaves its observations in the title. The block keeps its names its own.
PROBE = """<script>{
const canvas = byId("timeline"), box = canvas.getBoundingClientRect(), seen = {};
const at = (x, y) => ({clientX: box.left + x, clientY: box.top + y, bubbles: true, cancelable: true});
const texts = selector => [...document.querySelectorAll(selector)].map(element => element.textContent);
const opacity = (x, y) => canvas.getContext("2d").getImageData(x, y, 1, 1).data[3];
%s
seen.images = document.images.length;
document.title = encodeURIComponent(JSON.stringify(seen));
}</script>"""


def observe(folder, document, script):
    (folder / "p.json").write_text(json.dumps(document))
    run(TOOL, "report", "p.json", "--format=html", "-o", "p.html", cwd=folder)
    with (folder / "p.html").open("a") as page:
        page.write(PROBE % script)
    options = ["--headless", "--no-sandbox", f"--user-data-dir={folder}/user", "--window-size=1200,800", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = run(shutil.which("chromium") or "chromium-browser", *options, *offline, (folder / "p.html").as_uri()).stdout
    return json.loads(unquote(dom.split("<title>")[1].split("</title>")[0]))


def test_a_million_events_can_be_zoomed_and_sorted(tmp_path):
    events = [event(f"k{i % 50}", 2 + i % 50, "f.fut:1") for i in range(1_000_000)]
    script = """
        const before = view.to - view.from;
        for (let i = 0; i < 40; ++i) canvas.dispatchEvent(new WheelEvent("wheel", {...at(400, 30), deltaY: -1}));
        canvas.dispatchEvent(new PointerEvent("pointermove", at(400, 30)));
        seen.zoomed = view.to - view.from < before / 1000 && opacity(400, 30) > 0;
        seen.tip = byId("tip").textContent.includes("f.fut");
        seen.largest = texts("#centres td")[0];
        byId("head").children[2].click();
        seen.smallest = texts("#centres td")[0];"""
    assert observe(tmp_path, stock(*events, event(HOSTILE, 1)), script) == {
        "zoomed": True,
        "tip": True,
        "largest": "k49 f.fut:1",
        "smallest": HOSTILE,
        "images": 0,
    }


def test_source_lines_the_timeline_and_the_peak_are_linked(tmp_path):
    lines = ["def f = map g", f"def h = map f -- {HOSTILE}", "def main = h"]
    (tmp_path / "p.fut").write_text("\n".join(lines))
    first, second = "p.fut:3:12-13->p.fut:1:9-14", "p.fut:3:12-13->p.fut:2:9-14"
    samples = [{"time": 55, "space": "s", "bytes": 4096, "change": 4096, "block": 1}]
    document = ours(entry(0, 100), *loop(1, 0, [50], first), *loop(5, 60, [30], second), memory_samples=samples)
    script = """
        const y = AXIS + 1.8 * ROW;
        const rows = [...document.querySelectorAll("#files tr")];
        seen.source = rows.map(row => [...row.cells].map(cell => cell.textContent));
        canvas.dispatchEvent(new MouseEvent("click", at(xOf(75), y)));
        seen.lines_of_event = texts("#files .selected td:nth-child(3)");
        seen.block_of_event = texts("#blocks .selected td");
        show(60, 10);
        document.querySelector("#files tr").click();
        seen.centres_of_line = texts("#centres .selected td:first-child");
        seen.bright = [opacity(xOf(25), y) === 255, opacity(xOf(75), y) === 255];"""
    assert observe(tmp_path, document, script) == {
        "source": [["50 µs", "50 µs", "1", lines[0]], ["30 µs", "30 µs", "2", lines[1]], ["", "80 µs", "3", lines[2]]],
        "lines_of_event": ["2", "3"],
        "block_of_event": ["s", "4 KiB", "55 µs", "map p.fut:2:9"],
        "centres_of_line": ["map p.fut:1:9"],
        "bright": [True, False],
        "images": 0,
    }
