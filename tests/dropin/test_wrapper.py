import ctypes
import os
import re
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
    assert re.findall(r"futhark_rt\w*", exported) == ["futhark_rt_binding_2", "futhark_rt_context_of"]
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
        ("// Start of util.h", "void post_opencl_setup()\n{\n// Start of util.h", "a bracket never ends"),
    ],
)
def test_an_unexpected_file_is_refused_and_never_left_on_stock(library, old, new, cause):
    library.write_text(library.read_text().replace(old, new))
    message = run(WRAPPER, "-c", library, cwd=library.parent, status=1).stderr
    assert cause in message
    assert "0.25.27 to 0.27.1" in message


def test_other_backends_and_included_programs_are_refused(library):
    (library.parent / "all.c").write_text('#include "basics.c"\n')
    assert "file that is included" in run(WRAPPER, "-c", "all.c", cwd=library.parent, status=1).stderr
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


@pytest.fixture
def project(built, tmp_path):
    """A folder with the generated basics.c and basics.h, and a user.c that prints their report."""
    shutil.copytree(built("basics", "c", "--library").parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "user.c").write_text(USER)
    return tmp_path


def assert_runs_on_our_runtime(folder):
    assert run(folder / "user").stdout.startswith('19 {"format":"futhark-rt-report"')


def test_response_files_are_followed(project):
    (project / "basics.c").rename(project / "the program.c")
    (project / "outer").write_bytes(b"user.c\r\n\r\n @inner \r\n")
    (project / "inner").write_text("'the program.c' -o user")
    run(WRAPPER, "@outer", cwd=project)
    assert_runs_on_our_runtime(project)
    (project / "inner").write_text("@outer")
    assert "name itself" in run(WRAPPER, "@outer", cwd=project, status=1).stderr


def test_standard_input_is_rewritten(project):
    run(WRAPPER, "user.c", "-o", "user", "-x", "c", "-", input=(project / "basics.c").read_text(), cwd=project)
    assert_runs_on_our_runtime(project)


def test_a_program_that_is_included_from_elsewhere_is_refused(project, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    (other / "all.c").write_text("#define NAME <basics.c>\n#include NAME\n")
    assert "file that is included" in run(WRAPPER, "-c", "all.c", "-I", project, cwd=other, status=1).stderr


@pytest.mark.parametrize(
    "flags", ["-MM -o d", "-M -MF d", "-c -MMD -MFd", "-c -Wp,-MMD,d", "-E -o d"], ids=lambda flags: flags
)
def test_no_output_names_the_temporary_file(project, flags):
    run(WRAPPER, *flags.split(), "basics.c", cwd=project)
    names = re.findall(r'[^\s"]*basics\.c\b', (project / "d").read_text())
    assert set(names) == {"basics.c"}


def test_debug_builds_are_reproducible(project):
    for name in ("one.o", "two.o"):
        run(WRAPPER, "-g", "-c", "basics.c", "-o", name, cwd=project)
    assert (project / "one.o").read_bytes() == (project / "two.o").read_bytes()


@pytest.mark.parametrize("inside", [False, True])
def test_ccache_hits_on_either_side_of_the_wrapper(project, inside):
    if not shutil.which("ccache"):
        pytest.skip("needs ccache")
    variables = {"CCACHE_DIR": str(project / "cache"), "FUTHARK_RT_CC": "ccache gcc" if inside else "gcc"}
    for _ in range(2):
        run(*([] if inside else ["ccache"]), WRAPPER, "-c", "basics.c", cwd=project, env=variables)
    assert re.search(r"cache_hit\t1", run("ccache", "--print-stats", env=variables).stdout)


def test_the_cpp_library_can_be_linked_statically(project):
    run(WRAPPER, "-static-libstdc++", "basics.c", "user.c", "-o", "user", cwd=project)
    assert_runs_on_our_runtime(project)
    assert "libstdc++" not in run("ldd", project / "user").stdout


def test_cmake_optimises_at_link_time_through_the_wrapper(project):
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nadd_library(m STATIC basics.c)\n"
        "add_executable(user user.c)\ntarget_link_libraries(user m)\n"
    )
    run("cmake", "-S.", "-Bbuild", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", cwd=project)
    run("cmake", "--build", "build", cwd=project)
    assert_runs_on_our_runtime(project / "build")
