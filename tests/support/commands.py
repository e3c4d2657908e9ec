"""The programs that have the verbs measure and watch."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from support.daemon import FLATCTL, ROOT

PACKAGE = ROOT / "client/python"
WINDOWS_PYTHON = shlex.split(os.environ.get("FLATD_WINDOWS_PYTHON", ""))


@dataclass
class Program:
    name: str
    start: list[str | Path]

    def open(self, *words: Any, env: dict[str, str] | None = None, **more: Any) -> Any:
        env = os.environ | {"PYTHONPATH": str(PACKAGE), "PYTHONDONTWRITEBYTECODE": ""} | (env or {})
        return subprocess.Popen([*self.start, *words], env=env, **more)

    def run(self, *words: Any, stdin: bytes = b"", **more: Any) -> tuple[int, str, str]:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.open(*words, **pipes, **more) as process:
            try:
                out, errors = process.communicate(stdin, timeout=90)
            finally:
                process.kill()
        return process.returncode, out.decode(), errors.decode()


NATIVE = Program("flatctl", [FLATCTL])
# -S leaves it the standard library alone.
PYTHON = Program("python", [sys.executable, "-S", "-m", "flatd"])
WINDOWS = Program("windows", [*WINDOWS_PYTHON, "-S", "-m", "flatd"])
AS_WINDOWS = Program("as_windows", [sys.executable, "-S", ROOT / "tests/support/as_windows.py"])

PYTHONS = [
    pytest.param(program, id=program.name, marks=pytest.mark.lengthy)
    for program in [PYTHON] + [WINDOWS] * bool(WINDOWS_PYTHON)
]
PROGRAMS = [pytest.param(NATIVE, id=NATIVE.name), *PYTHONS]
ON_LINUX = PROGRAMS[:2]  # Wine sees neither Linux's links to files nor its open files
