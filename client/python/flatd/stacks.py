"""A list of a camera's frames as one body."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from flatd.encoding import Frame, frame_bytes
from flatd.error import Error

SIGNATURE = b"FLATDST1"
ALIGNMENT = 64
MOST_FRAMES = 64

# A pause parts two acquisitions if it exceeds so many usual ones by so many seconds.
LONG_PAUSE, GRACE_S = 5, 10


def measurement_bytes(frames: Frame | Sequence[Frame]) -> bytes:
    if not (isinstance(frames, (list, tuple)) and frames and all(map(is_frame, frames))):
        return frame_bytes(frames)  # type: ignore[arg-type]
    if len(frames) == 1:
        return frame_bytes(frames[0])
    if all(isinstance(frame, (str, os.PathLike)) for frame in frames):
        flaw = flaw_of([os.fspath(frame) for frame in frames])
        if flaw:
            raise Error(
                "bad_order", f"{flaw}; if they are right as they are, give each file's bytes"
            )
    return bundle([frame_bytes(frame) for frame in frames])


def is_frame(item: Any) -> bool:
    """As against one row of a frame."""
    return isinstance(item, (str, os.PathLike, bytes)) or getattr(item, "ndim", 0) == 2


def wrong_order(names: Sequence[str]) -> str | None:
    """glob() has no order, and sorted() puts 10.png before 2.png."""
    texts = {tuple(re.split(r"[0-9]+", name)) for name in names}
    places = zip(*(map(int, re.findall(r"[0-9]+", name)) for name in names))
    varying = [numbers for numbers in places if len(set(numbers)) > 1]
    if len(texts) > 1 or len(varying) != 1:
        cause = "do not differ in just one number, as the frames of one stack do"
    else:
        rises = {b - a for a, b in zip(varying[0], varying[0][1:])}
        if len(rises) == 1 and min(rises) > 0:
            return None
        cause = f"are numbered {list(varying[0])}, which do not rise in equal steps"
    return f"the files' names {cause}; a wrong order spoils or inverts the part"


def long_pause(written_s: Mapping[str, float], grace_s: float) -> str | None:
    """A shorter or broken acquisition leaves some of the last one's frames under their names."""
    dated = sorted((time_s, name) for name, time_s in written_s.items())
    pauses = sorted((b[0] - a[0], a[1], b[1]) for a, b in zip(dated, dated[1:]))
    if len(pauses) < 2:
        return None
    *others, (pause_s, earlier, later) = pauses
    if pause_s <= LONG_PAUSE * others[(len(others) - 1) // 2][0] + grace_s:
        return None
    return f"{later} came {pause_s:.0f} s after {earlier}, so they may be of two acquisitions"


def flaw_of(paths: Sequence[str]) -> str | None:
    """Why these files, in this order, may not be one stack."""
    return wrong_order(paths) or long_pause(
        {path: os.path.getmtime(path) for path in paths if os.path.exists(path)}, GRACE_S
    )


def bundle(files: Sequence[bytes]) -> bytes:
    body = bytearray(SIGNATURE + struct.pack(f"<{1 + len(files)}Q", len(files), *map(len, files)))
    for file in files:
        body += bytes(-len(body) % ALIGNMENT)
        body += file
    return bytes(body)
