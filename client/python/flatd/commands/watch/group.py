"""Whether a group of files is one whole acquisition, as far as its names and times can show."""

from __future__ import annotations

from collections.abc import Sequence

from flatd.commands.watch.folder import Watched
from flatd.stacks import long_pause

TIME_GRAIN_S = 2  # of the coarsest file times


def wrong_numbers(frames: Sequence[Watched], count: int) -> str | None:
    """A camera that counts on from one acquisition to the next cannot show where each begins."""
    for due, frame in enumerate(frames, min(frames[0].number, 1)):
        if frame.number > due:
            return f"frame {due} is missing"
        if frame.number < due:
            return f"two files have the number {frame.number}"
    return None if len(frames) == count else f"--frames is {count}, and it has {len(frames)}"


def wrong_times(frames: Sequence[Watched], settle_s: float) -> str | None:
    for before, frame in zip(frames, frames[1:]):
        if frame.written_ns < before.written_ns:
            return f"{frame.name} is older than {before.name}, so they may be of two acquisitions"
    written_s = {frame.name: frame.written_ns / 1e9 for frame in frames}
    pause = long_pause(written_s, max(settle_s, TIME_GRAIN_S))
    return pause and f"{pause}; if the camera pauses so long, raise --settle-s"


def flaw_of(group: Watched, count: int, used: Watched | None, settle_s: float) -> str | None:
    """`used` is a frame that has been in a stack before."""
    return (
        wrong_numbers(group.frames, count)
        or (f"{used.name} is left from the stack before" if used else None)
        or wrong_times(group.frames, settle_s)
    )
