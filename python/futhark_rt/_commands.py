"""The package's two commands, which are native programs beside it."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).absolute().parent / "bin"


def _become(name: str) -> NoReturn:
    # Python ignores these, and an ignored signal stays so across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(FOLDER / name, [name, *sys.argv[1:]])


def tool() -> NoReturn:
    if sys.argv[1:2] == ["package"]:
        os.environ["PYTHON"] = sys.executable
    _become("futhark-rt")


def wrapper() -> NoReturn:
    _become("futhark-rt-cc")
