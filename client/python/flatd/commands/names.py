"""Files' names as labels, and their order."""

from __future__ import annotations

import os
import re

LONGEST_LABEL = 255  # bytes


def name_escaped(raw: str) -> str:
    """One line of UTF-8: controls, % and the bytes of any other encoding become %XX."""
    content = os.fsencode(raw)
    is_utf8 = content.decode(errors="ignore").encode() == content
    odd = rb"[\x00-\x1f%\x7f]" if is_utf8 else rb"[\x00-\x1f%\x7f-\xff]"
    return re.sub(odd, lambda byte: b"%%%02X" % byte[0][0], content).decode()


def name_as_part(escaped: str) -> str:
    """A long name keeps its end."""
    return escaped.encode()[-LONGEST_LABEL:].decode(errors="ignore")


def by_numbers(name: str) -> list[str | int]:
    """A key that sorts 2.png before 10.png."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", name))]
