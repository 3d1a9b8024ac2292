import json
import re

import pytest
from conftest import FUTHARK, TOOL, copy_program, futhark_version, require, run

MATRIX = "[[1,2,3],[4,5,6]]"
TRANSPOSED = "[[1i32, 4i32], [2i32, 5i32], [3i32, 6i32]]\n"


def futhark_tool(command, backend, *arguments, cwd):
    # Only `futhark test` looks at results, so the other tools can do with a quick build.
    env = {} if command == "test" else {"CFLAGS": "-O0 -std=c99"}
    return run(FUTHARK, command, f"--backend={backend}", f"--futhark={FUTHARK}", *arguments, cwd=cwd, env=env)


def test_programs_give_their_expected_results(backend, tmp_path):
    names = [copy_program(name, tmp_path).name for name in ("basics", "copies")]
    assert "2/2 passed" in futhark_tool("test", backend, "-c", "--no-terminal", *names, cwd=tmp_path).stdout


def test_a_program_is_silent_and_needs_none_of_our_dependencies(backend, built):
    program = built("basics", backend)
    run(program, input=MATRIX)  # a driver's compiler may talk, the first time
    on_gpu = backend in ("cuda", "opencl")  # in a container, only the path may lead to the driver
    result = run(program, input=MATRIX, env={} if on_gpu else {"LD_LIBRARY_PATH": ""})
    assert result.stdout == TRANSPOSED
    assert re.fullmatch(r"(\d+ errors generated\.\n)?", result.stderr)  # PoCL, before the retry on 0.27
    assert not re.search("futhark|fmt|hwy|xxhash|cuda|nvrtc|OpenCL", run("ldd", program).stdout)


def test_one_variable_profiles_a_program(backend, built, tmp_path):
    path = tmp_path / "p.json"
    variables = {"FUTHARK_RT_PROFILE": str(path), "FUTHARK_RT_LOG": "1"}
    result = run(built("basics", backend), input=MATRIX, env=variables)
    assert result.stdout == TRANSPOSED
    assert f"futhark-rt: backend {backend} on" in result.stderr
    report = json.loads(path.read_text())
    categories = {event["category"]: event for event in report["events"]}
    assert categories["entry"]["name"] == "main"
    assert "startup" in categories
    if backend == "multicore":
        assert categories["task"]["lane"].startswith("thread ")
    else:
        assert categories["copy"]["details"]["bytes"] == 24
    assert "main" in run(TOOL, "report", path).stdout


def test_futhark_bench_and_profile_read_our_reports(backend, tmp_path):
    source = copy_program("versions", tmp_path).name
    options = ["--profile", "--json=out.json", "-r", "2", "--no-convergence-phase"]
    futhark_tool("bench", backend, *options, source, cwd=tmp_path)
    assert "rror" not in run(FUTHARK, "profile", "out.json", cwd=tmp_path).stderr
    assert "main" in next(tmp_path.rglob("*.summary")).read_text()
    summary = json.loads(run(TOOL, "report", "--format=json", tmp_path / "out.json").stdout)
    assert "main" in [centre["name"] for centre in summary["cost_centres"]]


def test_futhark_literate(backend, tmp_path):
    (tmp_path / "page.fut").write_text("entry total (n: i64) = i64.sum (iota n)\n\n-- > total 100i64\n")
    futhark_tool("literate", backend, "page.fut", cwd=tmp_path)
    assert "4950" in (tmp_path / "page.md").read_text()


def test_the_common_flags(backend, built, tmp_path):
    program = built("basics", backend)
    flags = [["-D"], ["-L"], ["-P"], ["--cache-file", tmp_path / "cache"], ["-r", "3", "-t", tmp_path / "times"]]
    for words in flags + ([["--num-threads", "3"]] if backend == "multicore" else []):
        assert run(program, *words, input=MATRIX).stdout == TRANSPOSED
    assert len((tmp_path / "times").read_text().split()) == 3
    assert "FUTHARK_RT_THREADS" in run(program, input=MATRIX, env={"FUTHARK_RT_THREADS": "x"}, status=1).stderr


@pytest.fixture(params=["opencl", "cuda"])
def gpu(request):
    require(request.param)
    return request.param


def test_kernels_can_be_dumped_and_loaded(gpu, built, tmp_path):
    program = built("basics", gpu)
    for what in (gpu, "opencl-binary" if gpu == "opencl" else "ptx"):
        run(program, f"--dump-{what}", tmp_path / what, input="")
        assert run(program, f"--load-{what}", tmp_path / what, input=MATRIX).stdout == TRANSPOSED
    assert "map_transpose" not in (tmp_path / gpu).read_text()
    (tmp_path / "broken").write_text("not_a_kernel")
    assert "not_a_kernel" in run(program, f"--load-{gpu}", tmp_path / "broken", input=MATRIX, status=1).stderr


@pytest.mark.parametrize("stamps", ["0", "1"])
def test_a_long_loop_has_every_launch_in_its_profile(gpu, stamps, built, tmp_path):
    program, path = built("basics", gpu), tmp_path / "p.json"
    variables = {"FUTHARK_RT_PROFILE": str(path), "FUTHARK_RT_PROFILE_STAMPS": stamps, "FUTHARK_RT_LOG": "1"}
    # More than twice the launches that wait for their times at once.
    result = run(program, "-e", "turn", input="9000i64 [1, 2, 3]", env=variables)
    assert result.stdout == "[9001i32, 9002i32, 9003i32]\n"
    report = json.loads(path.read_text())
    queue = [event for event in report["events"] if event["lane"] == "queue"]
    assert sum(event["name"].startswith("turn.") for event in queue) == 9000
    assert (queue[-1]["category"], queue[-2]["name"][:5]) == ("transfer", "turn.")
    assert all(event["duration"] >= 0 for event in queue)

    run(program, f"--dump-{gpu}", tmp_path / "source", input="")
    kernels = (tmp_path / "source").read_text().count("\nFUTHARK_KERNEL")
    stamped = stamps == "1" and (gpu == "cuda" or "NVIDIA" in report["device"])
    assert (f": {kernels} kernels will stamp their own times" in result.stderr) == stamped
    assert "adding stamps failed" not in result.stderr


def test_the_device_flags(gpu, built):
    program = built("basics", gpu)
    sizes = ["thread-block-size=64", "grid-size=3", "tile-size=4", "reg-tile-size=2", "threshold=9", "cache=65536"]
    option = "--build-option" if gpu == "opencl" else "--nvrtc-option"
    flags = [f"--default-{size}" for size in sizes] + [f"{option}=-DUNUSED", "--device=#0", "--unified-memory=1"]
    assert run(program, *flags, "-e", "histogram", input="30i64").stdout == "[10i32, 10i32, 10i32]\n"
    assert "The devices are" in run(program, "--device=no such card", input=MATRIX, status=1).stderr
    if gpu == "opencl":
        assert "[0] " in run(program, "--list-devices", input="").stdout


def test_a_damaged_cache_file_costs_a_recompile(gpu, built, tmp_path):
    cache = tmp_path / "cache"
    command = [built("basics", gpu), "--cache-file", cache, "-L"]
    assert "compile program" in run(*command, input=MATRIX).stderr
    assert "compile program" not in run(*command, input=MATRIX).stderr
    cache.write_bytes(cache.read_bytes()[:-9] + b"corrupted")
    result = run(*command, input=MATRIX)
    assert "compile program" in result.stderr
    assert result.stdout == TRANSPOSED


def test_a_program_is_cached_by_default_except_on_pocl(gpu, built, tmp_path):
    def compiles_twice(variables):
        logs = [run(built("versions", gpu), "-L", input=MATRIX, env=variables).stderr for _ in range(2)]
        assert "compile program" in logs[0]
        return "compile program" in logs[1]

    first_device = next(line for line in run(TOOL, "devices").stdout.splitlines() if line.startswith(gpu))
    on_pocl = "Portable Computing Language" in first_device
    assert compiles_twice({"XDG_CACHE_HOME": str(tmp_path)}) == on_pocl
    assert not compiles_twice({"FUTHARK_RT_CACHE_DIR": str(tmp_path / "chosen")})


def test_parameters_keep_64_bits_from_any_source(gpu, built, tmp_path):
    program = built("versions", gpu)
    name = re.search(r"(\S+) \(threshold", run(program, "--print-params").stdout)[1]
    # Cut to 32 bits this value would be 1, which any size passes.
    (tmp_path / "t").write_bytes(f"\r\n {name} = 4294967297 \r\n".encode())
    for words in (["--tuning", tmp_path / "t"], ["--param", f"{name}=4294967297"]):
        assert re.search(f"Compared {name} <= \\d+: false", run(program, *words, "-L", input=MATRIX).stderr)
    (tmp_path / "t").write_text(f"{name}=1\n{name}=one\n")
    assert "line 2" in run(program, "--tuning", tmp_path / "t", input=MATRIX, status=1).stderr


def test_thresholds_change_on_a_live_server(gpu, built, tmp_path):
    name = re.search(r"(\S+) \(threshold", run(built("versions", gpu), "--print-params").stdout)[1]
    (tmp_path / "in").write_text(MATRIX)
    script = "restore in xs [][]i32\n"
    script += "".join(f"set_tuning_param {name} {n}\ncall main out{n} xs\n" for n in (1, 1000))
    output = run(built("versions", gpu, "--server"), "-L", input=script, cwd=tmp_path).stdout
    assert re.findall(f"Compared {name} <= 2: (\\w+)", output) == ["true", "false"]


def test_futhark_autotune(gpu, tmp_path):
    source = copy_program("versions", tmp_path)
    futhark_tool("autotune", gpu, "--runs=1", source.name, cwd=tmp_path)
    assert re.search(r"^main\.\w+=\d+$", (tmp_path / "versions.fut.tuning").read_text(), re.MULTILINE)


def test_a_missing_driver_is_an_error_that_says_what_to_install(built, tmp_path):
    require("opencl")
    nothing = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    assert "install" in run(built("basics", "opencl"), input=MATRIX, env=nothing, status=1).stderr


def test_custom_parameters_and_recursion(backend, tmp_path):
    if futhark_version() < (0, 27, 1):
        pytest.skip("needs Futhark 0.27.1")
    source = copy_program("recent", tmp_path)
    on_cpu = backend in ("c", "multicore")
    if not on_cpu:
        source.write_text("".join(line for line in source.read_text().splitlines(True) if "depth" not in line))
    run(FUTHARK, backend, source)
    program = source.with_suffix("")
    assert run(program, input="[1i64]").stdout == "[8i64]\n"
    assert run(program, "--param", "size=0", input="[1i64]").stdout == "[1i64]\n"
    if on_cpu:
        assert run(program, "-e", "deep", input="[20000i64, 20000]").stdout == "[20000i64, 20000i64]\n"
