import csv
import io
import json
import os
import shutil

import pytest
from conftest import TOOL, run

HOSTILE = '=cmd|"</script><img src=x onerror=document.title=1>\x1b[2J\x9b'


def event(name, duration, provenance="unknown", details=None, **more):
    return {"name": name, "duration": duration, "provenance": provenance, "details": details or {}, **more}


def stock(*events):
    return {"memory": {"default space": 2048}, "events": list(events)}


def report(document, *options, **more):
    text = document if isinstance(document, str) else json.dumps(document)
    return run(TOOL, "report", "-", *options, input=text, **more)


def summary(document):
    return json.loads(report(document, "--format=json").stdout)


def test_cost_centres_of_a_stock_report():
    document = stock(event("a", 10, "f.fut:1:1-2"), event("b", 60), event("a", 30, "f.fut:1:1-2"))
    b, a = summary(document)["cost_centres"]
    assert (a["count"], a["total_us"], a["share"], a["mean_us"], a["max_us"]) == (2, 40, 0.4, 20, 30)
    assert (a["source"], b["name"]) == ("f.fut:1:1-2", "b")
    table = report(document).stdout
    assert "laid end to end" in table
    assert "2.0 KiB" in table
    trace = json.loads(report(document, "--format=trace").stdout)["traceEvents"]
    assert [(e["ts"], e["dur"]) for e in trace if e["ph"] == "X"] == [(0, 10), (10, 60), (70, 30)]


def test_a_version_1_report_opens_and_counts_parallel_time_once():
    copy = {"kind": "transpose", "bytes": 80_000}
    document = {"format": "futhark-rt-report", "version": 1, "backend": "multicore", "device": "CPU"} | stock(
        event("main", 100, start=0, lane="thread 1", category="entry"),
        event("t", 40, "f.fut:3:1-9", copy, start=10, lane="thread 1", category="copy"),
        event("t", 40, "f.fut:3:1-9", copy, start=20, lane="thread 2", category="copy"),
    )
    result = summary(document)
    assert [(c["name"], c["share"], c["gb_per_s"]) for c in result["cost_centres"]] == [
        ("main", 1, None),
        ("t", 0.5, 2),
    ]
    assert [(f["kind"], f["source"]) for f in result["findings"]] == [("transposes", "f.fut:3:1-9")]


def test_each_finding_follows_from_the_data():
    document = stock(
        *[event("copy_scalar_from_dev", 5, "f.fut:1")] * 20,
        event("k", 100, "f.fut:2", {"grid": [2, 1, 1]}),
        event("map_transpose_4b", 100, "f.fut:3"),
        event("copy_host_to_dev", 100),
        event("compile program", 100, category="compile"),
    )
    assert {f["kind"]: f["source"] for f in summary(document)["findings"]} == {
        "scalar_reads": "f.fut:1",
        "small_launches": "f.fut:2",
        "transposes": "f.fut:3",
        "transfers": "",
        "compiling": "",
    }
    assert summary(stock(event("k", 100, details={"grid": [500, 1, 1]})))["findings"] == []


def test_a_bench_file_with_and_without_profiles():
    datasets = {"d1": {"runtimes": [4, 6]}, "d2": {"profiling": stock(event("k", 7)), "runtimes": [9]}, "d3": "Boom"}
    result = summary({"p.fut": {"datasets": datasets}})
    assert [(c["name"], c["total_us"]) for c in result["cost_centres"]] == [("p.fut d1", 10), ("p.fut d2: k", 7)]
    assert "p.fut d3 failed: Boom" in result["notes"]


def test_a_mark_crlf_and_unknown_keys_change_nothing():
    plain = stock(event("a", 1))
    odd = {"later": {"events": 3}, "extra": [1]} | stock(event("a", 1, new={"duration": "x"}))
    assert summary("\ufeff" + json.dumps(odd, indent=1).replace("\n", "\r\n")) == summary(plain)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "empty"),
        (" \n\n\n\n\n ", "empty"),
        ('{"events":[{"name":"a","dura', "cut short"),
        ("hello", "not valid JSON"),
        ("[1]", "not an object"),
        ('{"a":1}', 'no "events"'),
        ('{"events":{}}', "not a list"),
        ('{"events":[7]}', "event 1 is not an object"),
        ('{"events":[{"name":"a"}]}', 'event 1 has no "duration"'),
        ('{"events":[{"name":"a","duration":"1"}]}', "not a number"),
        ('{"events":[{"name":"a","duration":-1}]}', "outside 0 to"),
        ('{"format":"futhark-rt-report","version":2}', "later futhark-rt"),
        pytest.param('{"a":' + "[" * 100_000, "nested more than 64", id="deep"),
    ],
)
def test_a_bad_file_gets_one_line(text, cause, tmp_path):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    (line,) = run(TOOL, "report", "bad.json", "-o", "out", cwd=tmp_path, status=2).stderr.splitlines()
    assert "bad.json: " in line
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_an_oversized_file_and_overwriting_the_input_are_refused(tmp_path):
    path = tmp_path / "huge.json"
    path.touch()
    os.truncate(path, 2**30 + 1)
    assert "limit of 1 GiB" in run(TOOL, "report", path, status=2).stderr
    assert "overwrite" in run(TOOL, "report", path, "-o", path, status=2).stderr


def test_names_stay_text():
    document = stock(event(HOSTILE, 1, HOSTILE), event("é" * 300, 2, "/long" * 60))
    table = report(document, env={"COLUMNS": "72"}).stdout
    assert max(len(line) for line in table.splitlines()) <= 72
    assert not {"\x1b", "\x9b"} & set(report(document).stdout)
    assert list(csv.DictReader(io.StringIO(report(document, "--format=csv").stdout)))[1]["name"].startswith("'=cmd")
    assert "<img" not in report(document, "--format=html").stdout
    assert summary(document)["cost_centres"][1]["name"] == HOSTILE


def test_a_slowdown_fails_over_its_limit(tmp_path):
    (tmp_path / "old").write_text(json.dumps(stock(event("k", 100), event("same", 900), event("noise", 1))))
    new = stock(event("k", 130), event("same", 900), event("noise", 3))
    assert "+30.0%" in report(new, "--diff", tmp_path / "old", "--fail-over", "31").stdout
    assert "k is 30.0% slower" in report(new, "--diff", tmp_path / "old", "--fail-over", "29", status=1).stderr


# Runs in the page, after its own script, and leaves its observations in the title.
PROBE = """<script>
const canvas = byId("timeline"), box = canvas.getBoundingClientRect();
const at = {clientX: box.left + 400, clientY: box.top + 30, bubbles: true, cancelable: true};
const before = view.to - view.from;
for (let i = 0; i < 40; ++i) canvas.dispatchEvent(new WheelEvent("wheel", {...at, deltaY: -1}));
canvas.dispatchEvent(new PointerEvent("pointermove", at));
const first = () => byId("centres").rows[0].cells[0].textContent, largest = first();
byId("head").children[2].click();
scrollTo(0, 50);
document.title = [view.to - view.from < before / 1000, byId("tip").textContent.includes("f.fut"),
  largest, first().length,
  canvas.getContext("2d").getImageData(400, 30, 1, 1).data[3] > 0, document.images.length, scrollY].join();
</script>"""


@pytest.mark.full
def test_the_page_of_a_million_events_works_in_a_browser(tmp_path):
    events = [event(f"k{i % 50}", 2 + i % 50, "f.fut:1") for i in range(1_000_000)]
    (tmp_path / "p.json").write_text(json.dumps(stock(*events, event(HOSTILE, 1))))
    run(TOOL, "report", "p.json", "--format=html", "-o", "p.html", cwd=tmp_path)
    with (tmp_path / "p.html").open("a") as page:
        page.write(PROBE)
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/user", "--window-size=1200,800", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = run(shutil.which("chromium") or "chromium-browser", *options, *offline, (tmp_path / "p.html").as_uri()).stdout
    assert dom.split("<title>")[1].split("</title>")[0] == f"true,true,k49,{len(HOSTILE)},true,0,50"
