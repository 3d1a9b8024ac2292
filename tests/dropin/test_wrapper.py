import ctypes
import os
import shutil
from pathlib import Path

import pytest
from conftest import BIN, FUTHARK, TOOL, WRAPPER, copy_program, run

USER = """#include "basics.h"
int main(void) {
  struct futhark_context_config* config = futhark_context_config_new();
  struct futhark_context* context = futhark_context_new(config);
  int32_t steps = 0;
  futhark_entry_collatz(context, &steps, 10);
  printf("%d %s", steps, futhark_context_report(context));
}
"""


@pytest.fixture
def library(built, tmp_path):
    folder = tmp_path / "a folder; with $trange 'names\""
    return Path(shutil.copytree(built("basics", "multicore", "--library").parent, folder)) / "basics.c"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_separate_compiling_and_linking(library, compiler):
    before = library.read_bytes()
    (library.parent / "user.c").write_text(USER)
    options = {"cwd": library.parent, "env": {"FUTHARK_RT_CC": compiler, "TMPDIR": str(library.parent)}}
    flags = ["-std=c99", "-O1", "-Wall", "-Wextra", "-pedantic"]
    assert "futhark_rt/" not in run(WRAPPER, *flags, "-MMD", "-c", "basics.c", "user.c", **options).stderr
    run(WRAPPER, "basics.o", "user.o", "-o", "user", **options)
    assert run(library.parent / "user").stdout.startswith('19 {"format":"futhark-rt-report"')
    assert library.read_bytes() == before
    assert not list(library.parent.glob("futhark-rt-*"))


def test_dependency_files_name_the_original(built, tmp_path):
    shutil.copy(built("basics", "c", "--library"), tmp_path / "the program.c")
    run(WRAPPER, "-MMD", "-c", "the program.c", "-o", "out.o", cwd=tmp_path)
    assert (tmp_path / "out.d").read_text().replace("\\\n", "").split(":")[1].strip() == "the\\ program.c"


def test_cflags_are_passed_through(tmp_path):
    source = copy_program("basics", tmp_path)
    run(FUTHARK, "c", source, env={"CFLAGS": "-O0 -g -std=gnu11"})
    assert ".debug_info" in run("readelf", "-S", source.with_suffix("")).stdout


def test_two_libraries_share_a_process_and_export_only_their_api(library, tmp_path):
    loaded = []
    for name in ("one.so", "two.so"):
        run(WRAPPER, "-shared", "-fPIC", library, "-o", tmp_path / name)
        shared = ctypes.CDLL(str(tmp_path / name), os.RTLD_LOCAL)
        for function in (shared.futhark_context_config_new, shared.futhark_context_new):
            function.restype = ctypes.c_void_p
        context = shared.futhark_context_new(ctypes.c_void_p(shared.futhark_context_config_new()))
        loaded.append((shared, ctypes.c_void_p(context)))
    for shared, context in loaded:
        steps = ctypes.c_int32()
        assert shared.futhark_entry_collatz(context, ctypes.byref(steps), ctypes.c_int64(10000)) == 0
        assert steps.value == 261
        shared.futhark_context_free(context)
    exported = run("nm", "-D", "--defined-only", tmp_path / "one.so").stdout
    assert "futhark_rt" not in exported
    assert " _Z" not in exported


def test_rewriting_alone_takes_a_file_with_crlf(library, tmp_path):
    run(WRAPPER, "--rewrite", library, "-o", tmp_path / "clean.c")
    library.write_bytes(b"\xef\xbb\xbf" + library.read_bytes().replace(b"\n", b" \r\n"))
    run(WRAPPER, "--rewrite", library, "-o", tmp_path / "crlf.c")
    assert (tmp_path / "crlf.c").read_text() == (tmp_path / "clean.c").read_text()
    run("cc", "-std=c99", "-fsyntax-only", f"-I{BIN.parent}/include", tmp_path / "crlf.c")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("of cache.h", "of teleport.h", "unknown section 'teleport.h'"),
        ("// Start of copy.h", "", "section 'copy.h' is missing"),
        ("// End of copy.h", "", "never ends"),
        ("// Start of", "//", "is missing"),
        ("int memblock_alloc(", "int renamed(", "memblock_alloc is missing"),
        ("// Start of util.h", "void post_opencl_setup()\n{\n// Start of util.h", "does not end before"),
    ],
)
def test_an_unexpected_file_is_refused_and_never_left_on_stock(library, old, new, cause):
    library.write_text(library.read_text().replace(old, new))
    message = run(WRAPPER, "-c", library, cwd=library.parent, status=1).stderr
    assert cause in message
    assert "0.25.27 to 0.27.1" in message


def test_other_backends_and_included_programs_are_refused(library):
    (library.parent / "all.c").write_text('#include "basics.c"\n')
    assert "includes the generated file" in run(WRAPPER, "-c", "all.c", cwd=library.parent, status=1).stderr
    run(FUTHARK, "hip", "--library", "basics.fut", cwd=library.parent)
    assert "backends/hip.h" in run(WRAPPER, "-c", library, status=1).stderr


def test_ordinary_files_and_errors_pass_through(tmp_path):
    (tmp_path / "x.c").write_text("// Start of util.h.\nint main(void) { return oops; }\n")
    assert "x.c:2" in run(WRAPPER, "x.c", cwd=tmp_path, status=1).stderr
    assert run(WRAPPER, "--version").stdout == run("cc", "--version").stdout
    assert "FUTHARK_RT_CC" in run(WRAPPER, "x.c", cwd=tmp_path, env={"FUTHARK_RT_CC": "nothing"}, status=1).stderr


def test_a_cuda_program_builds_without_the_driver(built):
    if "left out" in run(TOOL, "devices").stdout:
        pytest.skip("this build has no CUDA toolkit")
    program = built("basics", "cuda")
    assert "cuda" not in run("ldd", program).stdout


def test_an_installation_works_after_being_moved(tmp_path):
    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved here")
    source = copy_program("basics", tmp_path)
    run(FUTHARK, "c", source, env={"CC": str(moved / "bin/futhark-rt-cc")})
    assert run(source.with_suffix(""), input="[[1,2]]").stdout == "[[1i32], [2i32]]\n"
