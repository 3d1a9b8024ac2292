import pytest
from profiles import entry, event, kernel, loop, on_gpu, ours, stock, summary

HERE = "p.fut:1:1-2"


def findings(document):
    return {finding["kind"]: finding for finding in summary(document)["findings"]}


def test_each_rule_follows_from_the_data():
    document = stock(
        *[event("copy_scalar_from_dev", 5, "f.fut:1")] * 20,
        event("k", 101, "f.fut:2", {"grid": [2, 1, 1]}),
        event("map_transpose_4b", 100, "f.fut:3"),
        event("copy_host_to_dev", 100),
        event("compile program", 100, category="compile"),
    )
    assert {kind: f["source"] for kind, f in findings(document).items()} == {
        "hottest": "f.fut:2",
        "scalar_reads": "f.fut:1",
        "small_launches": "f.fut:2",
        "transposes": "f.fut:3",
        "transfers": "",
        "compiling": "",
    }
    assert list(findings(stock(event("k", 100, details={"grid": [500, 1, 1]})))) == ["hottest"]


@pytest.mark.parametrize(
    ("details", "fact", "advice", "gain"),
    [
        ({}, "not launch-bound. Its longest launch has 1000 blocks of 256 threads for 100 units", "narrower", 100),
        ({"variant": "sized"}, "no spills, and 100% occupancy. It ran as the variant 'sized'", "narrower", 100),
        ({"grid": [25, 1, 1]}, "Some units have no block", "smaller blocks", 75),
        ({"spilled_bytes": 2048}, "2.0 KiB a thread spilled", "arrays private to a thread", 100),
        ({"registers": 128, "resident_blocks": 2}, "128 registers a thread, no spills, and 25%", "tile", 75),
        ({"grid": [200, 1, 1]}, "too small to hide", "inner loop parallel", 75),
    ],
)
def test_a_hot_kernel_is_judged_by_its_first_limit(details, fact, advice, gain):
    hottest = findings(on_gpu(kernel("main.segmap_1", 0, 100, **details)))["hottest"]
    assert fact in hottest["text"]
    assert advice in hottest["advice"]
    assert hottest["gain_us"] == gain


def test_a_full_device_is_a_finding():
    document = on_gpu(kernel("main.segmap_1", 0, 100))
    assert "device_full" not in findings(document)
    document["pools"] = {"space 'device'": {"hits": 0, "misses": 2, "spilled_bytes": 3 << 30}}
    assert "up to 3.0 GiB of its arrays lay in the host's memory" in findings(document)["device_full"]["text"]


def test_the_hottest_kernel_is_explained_even_when_uploads_take_longer():
    upload = event("copy_host_to_dev", 300, start=0, lane="queue", category="transfer")
    found = findings(on_gpu(upload, kernel("main.segmap_1", 300, 100, spilled_bytes=2048)))
    assert list(found) == ["transfers", "hottest_code"]
    assert "2.0 KiB a thread spilled" in found["hottest_code"]["text"]


def test_short_kernels_with_gaps_are_launch_bound():
    found = findings(on_gpu(entry(0, 100), *[kernel("main.segmap_1", 5 * i, 3) for i in range(20)]))
    assert found["launch_bound"]["gain_us"] == 38
    assert "so it is launch-bound" in found["hottest"]["text"]


@pytest.mark.parametrize(
    ("events", "kind", "fact", "gain"),
    [
        (loop(1, 0, [100, 100], HERE), "hottest", "2.0 of 2 threads are busy", 100),
        (loop(1, 0, [100, 20], HERE), "hottest", "imbalance between them costs 40% of its time, and 80% is serial", 40),
        ([e for i in range(10) for e in loop(1, 4 * i, [4], HERE)], "hottest", "too short to share", 20),
        ([entry(0, 100), *loop(1, 0, [40, 40], HERE)], "serial", "one of 2 threads is busy for 60.0 us (60%", 30),
        (loop(1, 0, [50, 50], HERE, "copy"), "transposes", "Transposes and other array copies take 50.0 us", 50),
    ],
)
def test_what_threads_did(events, kind, fact, gain):
    finding = findings(ours(*events))[kind]
    assert fact in finding["text"]
    assert finding["gain_us"] == pytest.approx(gain)


@pytest.mark.parametrize(
    ("cache", "advice"), [("on", "loads them"), ("off", "is off"), ("driver", "takes no programs")]
)
def test_the_cache_is_promised_only_where_it_works(cache, advice):
    compiling = event("compile program", 100, start=0, lane="thread 1", category="compile")
    assert advice in findings(on_gpu(compiling, kernel_cache=cache))["compiling"]["advice"]
