"""Compiles and runs the code in README.md and docs/*.md.

A fence of `c`, `cpp` or `python` is run. With `gpu` after the language it is only compiled, and with `fragment` it is
left out. C and C++ without a main() become the body of one. A page's Python runs as one program, in an empty folder.
Code that uses MPI runs alone, on two ranks. Python labelled `torch` or `jax` runs after the page's other Python, where
that framework is installed.
"""

import importlib.util
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["FUTHARK_RT_BIN"]).absolute().parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*) *(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)
FRAMEWORKS = ("torch", "jax")
ON_TWO_RANKS = [ROOT / "tests" / "mpi" / "launch", "2"]


@dataclass
class Snippet:
    page: Path
    line: int
    language: str
    label: str
    code: str

    @property
    def uses_mpi(self):
        return re.search(r"futhark_rt[./]mpi|mpi4py", self.code) is not None

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def snippets_of(page):
    text = page.read_text()
    for fence in FENCE.finditer(text):
        indent, language, label, code = fence.groups()
        line = text.count("\n", 0, fence.start(4)) + 1
        yield Snippet(page, line, language, label, re.sub(f"^{indent}", "", code, flags=re.MULTILINE))


SNIPPETS = [snippet for page in PAGES for snippet in snippets_of(page) if snippet.label != "fragment"]
COMPILED = [snippet for snippet in SNIPPETS if snippet.language in ("c", "cpp")]
PYTHON = [snippet for snippet in SNIPPETS if snippet.language == "python"]


def python_programs():
    for page in PAGES:
        runnable = [snippet for snippet in PYTHON if snippet.page == page and not snippet.label]
        yield from ([snippet] for snippet in runnable if snippet.uses_mpi)
        if together := [snippet for snippet in runnable if not snippet.uses_mpi]:
            yield together
        for framework in FRAMEWORKS:
            if own := [snippet for snippet in PYTHON if snippet.page == page and snippet.label == framework]:
                yield sorted([*together, *own], key=lambda snippet: snippet.line)


def framework_of(snippets):
    return max(snippet.label for snippet in snippets)


def run(command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def whole_program(snippet):
    origin = f'#line {snippet.line} "{snippet.page}"\n'
    if re.search(r"\bmain\(", snippet.code):
        return origin + snippet.code
    includes = re.compile(r"^#include.*$", re.MULTILINE)
    return "\n".join(
        [*includes.findall(snippet.code), "int main(void) {", origin + includes.sub("", snippet.code), "}"]
    )


def test_the_manual_has_code_in_each_language():
    assert {snippet.language for snippet in COMPILED + PYTHON} == {"c", "cpp", "python"}
    assert {snippet.label for snippet in COMPILED + PYTHON} <= {"", "gpu", *FRAMEWORKS}


@pytest.mark.parametrize("snippet", COMPILED, ids=str)
def test_c_and_cpp(snippet, tmp_path):
    source = tmp_path / f"snippet.{snippet.language}"
    source.write_text(whole_program(snippet))
    command = ["mpicc" if snippet.uses_mpi else "cc", "-std=c99" if snippet.language == "c" else "-std=c++17", source]
    command += ["-Wall", "-Wextra", "-Werror", "-Wno-unused", "-DOMPI_SKIP_MPICXX", f"-I{ROOT}/include"]
    if snippet.label == "gpu":
        run([*command, "-fsyntax-only"], tmp_path)
        return
    libraries = ["futhark_rt_mpi" if snippet.uses_mpi else "futhark_rt_p4a", "futhark_rt"]
    archives = [next(BUILD.glob(f"lib*/**/lib{name}.a")) for name in libraries]
    run([*command, *archives, "-lstdc++", "-lm", "-ldl", "-pthread", "-o", "snippet"], tmp_path)
    run([*(ON_TWO_RANKS if snippet.uses_mpi else []), "./snippet"], tmp_path)


@pytest.mark.parametrize("snippet", PYTHON, ids=str)
def test_python_compiles(snippet):
    assert compile(snippet.code, str(snippet), "exec")


@pytest.mark.parametrize(
    "snippets", list(python_programs()), ids=lambda snippets: f"{snippets[0]}{framework_of(snippets)}"
)
def test_python(snippets, tmp_path, monkeypatch):
    if (framework := framework_of(snippets)) and not importlib.util.find_spec(framework):
        pytest.skip(f"{framework} is not installed; tools/test --full {framework} runs this")
    monkeypatch.setenv("CFLAGS", "-O0 -std=c99")
    program = ""
    for snippet in snippets:  # on the lines that it has in the page
        program += "\n" * (snippet.line - 1 - program.count("\n")) + snippet.code
    (tmp_path / "snippet.py").write_text(program)
    launcher = [*ON_TWO_RANKS, sys.executable, "-m", "mpi4py"] if snippets[0].uses_mpi else [sys.executable]
    run([*launcher, "snippet.py"], tmp_path)
