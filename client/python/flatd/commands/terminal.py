"""What the commands print, and how they end."""

from __future__ import annotations

import io
import os
import re
import sys
from enum import IntEnum
from typing import TextIO

CONTROLS = re.compile(r"(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Outcome(IntEnum):
    """In rising order of severity. A command exits with the worst that it met."""

    DONE = 0
    UNDECIDED = 1
    OUT_OF_TOLERANCE = 2
    REFUSED = 3
    USAGE = 4
    UNREACHABLE = 5


EXIT_STATUSES = {
    Outcome.DONE: 0,
    Outcome.REFUSED: 1,
    Outcome.USAGE: 2,
    Outcome.UNREACHABLE: 3,
    Outcome.OUT_OF_TOLERANCE: 4,
    Outcome.UNDECIDED: 5,
}


class Stop(Exception):
    """The command cannot go on."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


def discarding_stream() -> TextIO:
    return open(os.devnull, "w", encoding="utf-8", errors="ignore")


def prepare_streams() -> None:
    """Windows gives a file or a pipe a code page that may lack λ, and pythonw.exe no streams."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        else:
            setattr(sys, name, discarding_stream())


def escaped(text: str) -> str:
    """So that a name cannot drive the terminal."""
    return CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def show(text: str, *, is_data: bool = False) -> None:
    """Data goes unchanged to a file or a pipe."""
    try:
        print(text if is_data and not sys.stdout.isatty() else escaped(text), end="", flush=True)
    except OSError:
        sys.stdout = discarding_stream()  # or Python would try again as it exits
        raise Stop(Outcome.REFUSED, "the output could not be written") from None


def complain(outcome: Outcome, message: str) -> Outcome:
    print(f"flatd: {escaped(message)}", file=sys.stderr, flush=True)
    return outcome


def cannot(action: str, name: str, error: OSError) -> str:
    return f"cannot {action} {name}: {error.strerror or error}"
