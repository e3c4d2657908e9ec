"""The programs that have the verbs measure and watch."""

import atexit
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from support.daemon import FLATCTL, ROOT

PACKAGE = ROOT / "client/python"
WINDOWS_PYTHON = shlex.split(os.environ.get("FLATD_WINDOWS_PYTHON", ""))
PATIENCE_S = 90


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
                out, errors = process.communicate(stdin, timeout=PATIENCE_S)
            finally:
                process.kill()
        return process.returncode, out.decode(), errors.decode()


class Preloaded(Program):
    """A plain run is forked from one interpreter. Any other starts its own."""

    @cached_property
    def interpreter(self) -> Any:
        program = Program(self.name, [sys.executable, "-S", ROOT / "tests/support/preloaded.py"])
        process = program.open(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        atexit.register(process.communicate)
        return process

    def run(self, *words: Any, stdin: bytes = b"", **more: Any) -> tuple[int, str, str]:
        if more:
            return super().run(*words, stdin=stdin, **more)
        with TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "errors")]
            for stream, content in zip(streams, (stdin, b"", b""), strict=True):
                stream.write_bytes(content)
            run = [words, Path.cwd(), dict(os.environ), streams, PATIENCE_S]
            print(json.dumps(run, default=str), file=self.interpreter.stdin, flush=True)
            status = int(self.interpreter.stdout.readline())
            return status, streams[1].read_bytes().decode(), streams[2].read_bytes().decode()


NATIVE = Program("flatctl", [FLATCTL])
# -S leaves it the standard library alone.
PYTHON = Preloaded("python", [sys.executable, "-S", "-m", "flatd"])
WINDOWS = Program("windows", [*WINDOWS_PYTHON, "-S", "-m", "flatd"])
AS_WINDOWS = Program("as_windows", [sys.executable, "-S", ROOT / "tests/support/as_windows.py"])

PYTHONS = [
    pytest.param(program, id=program.name, marks=pytest.mark.lengthy)
    for program in [PYTHON] + [WINDOWS] * bool(WINDOWS_PYTHON)
]
PROGRAMS = [pytest.param(NATIVE, id=NATIVE.name), *PYTHONS]
ON_LINUX = PROGRAMS[:2]  # Wine sees neither Linux's links to files nor its open files
