"""The files of a watched folder. It polls, since a network folder sends no events."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from flatd.commands import system
from flatd.commands.names import name_escaped
from flatd.commands.terminal import cannot
from flatd.stacks import MOST_FRAMES

# What programs call a file while they write it, and what Windows leaves in folders.
PASSED_OVER = "~*,*~,*.tmp,*.part,*.partial,*.filepart,*.crdownload,Thumbs.db,desktop.ini"
LARGEST_FILE_MIB = 4096

# The digits before the ending, or at the end of a name with none. Those of a %XX do not count.
NUMBERED = re.compile(r"((?:%..|[^%])*?)([0-9]+)(\.(?![0-9])[^./]*)?")


class Unreadable(Exception):
    def __init__(self, message: str, *, is_busy: bool = False) -> None:
        super().__init__(message)
        self.is_busy = is_busy  # its writer is still at work


@dataclass
class Watched:
    """A file, or a group of numbered files, which counts as one."""

    name: str  # below the folder, with / on any system: see name_escaped
    stamp: str  # when it was written, then what changes if anything does
    written_ns: int
    path: str = ""
    number: int = 0  # of a frame
    frames: list[Watched] = field(default_factory=list)  # by number

    # The watcher's, which last until the stamp changes. The folder's clock need not be this host's.
    steady_since_s: float = field(default_factory=time.monotonic)
    not_before_s: float = 0
    complained: bool = False
    maybe_unfinished: bool = False

    def read(self) -> list[bytes]:
        """The file, or each frame. Raises Unreadable, also if it is not as it was seen."""
        if len(self.frames) > MOST_FRAMES:
            raise Unreadable(
                f"{self.name} is {len(self.frames)} files, and a stack has {MOST_FRAMES} at most"
            )
        return [read_file(file) for file in self.frames or [self]]


def stamp_of(path: str, status: os.stat_result) -> str:
    """It has no inode number, since on a share that may be 0, or change."""
    return f"{status.st_mtime_ns} {status.st_size} {system.changed_ns(path, status)}"


def read_file(file: Watched) -> bytes:
    busy = Unreadable(f"{file.name} is still being written", is_busy=True)
    try:
        with system.open_to_read(file.path) as stream:
            status = os.lstat(file.path)
            if stamp_of(file.path, status) != file.stamp or system.is_open_for_writing(
                file.path, stream
            ):
                raise busy
            if status.st_size > LARGEST_FILE_MIB << 20:
                raise Unreadable(f"{file.name} is over {LARGEST_FILE_MIB} MiB, and is passed over")
            content = stream.read()
        if len(content) != status.st_size or stamp_of(file.path, os.lstat(file.path)) != file.stamp:
            raise busy
    except OSError as error:
        raise Unreadable(
            cannot("read", file.name, error), is_busy=system.is_passing(error)
        ) from None
    return content


def matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name.lower(), each.strip()) for each in patterns.lower().split(","))


def grouped(files: Sequence[Watched]) -> Iterator[Watched]:
    """a_1.png and a_2.png become a_%d.png, which no file can be called."""
    groups: dict[str, list[Watched]] = {}
    for file in files:
        if parts := NUMBERED.fullmatch(file.name):
            file.number = int(parts[2])
            groups.setdefault(f"{parts[1]}%d{parts[3] or ''}", []).append(file)
        else:
            yield file
    for name, frames in groups.items():
        frames.sort(key=lambda frame: (frame.number, frame.name))
        written_ns = max(frame.written_ns for frame in frames)
        stamps = hashlib.sha256("\n".join(frame.stamp for frame in frames).encode())
        yield Watched(name, f"{written_ns} {stamps.hexdigest()[:32]}", written_ns, frames=frames)


@dataclass
class Folder:
    path: str
    patterns: str
    recursive: bool
    groups_frames: bool
    files: dict[str, Watched] = field(default_factory=dict)  # by name
    passed_over: dict[str, str] = field(default_factory=dict)  # the reason for each name

    def scan(self) -> None:
        """Raises OSError, and the files then stay as they were."""
        self.passed_over.clear()
        found = list(self.files_below(self.path, ""))
        before, self.files = self.files, {}
        for file in grouped(found) if self.groups_frames else found:
            known = before.get(file.name)
            self.files[file.name] = known if known and known.stamp == file.stamp else file

    def reason_to_pass(self, name: str, status: os.stat_result) -> str | None:
        """None for a file to measure, or a folder to look in."""
        if name.startswith(".") or system.is_hidden(status):
            return "it is hidden"
        if matches(name, PASSED_OVER):
            return "its name is a temporary or a system file's"
        if system.is_link(status):
            return "it is a link"
        if stat.S_ISDIR(status.st_mode):
            return None if self.recursive else "it is a folder; --recursive looks in it"
        if not stat.S_ISREG(status.st_mode):
            return "it is not a file"
        return None if status.st_size else "it is empty"

    def files_below(self, path: str, prefix: str) -> Iterator[Watched]:
        """Links are not followed, and a folder below that cannot be read is left for later."""
        with os.scandir(path) as listing:
            entries = list(listing)
        for entry in entries:
            name = name_escaped(prefix + entry.name)
            try:
                if not (entry.is_dir(follow_symlinks=False) or matches(entry.name, self.patterns)):
                    continue
                status = os.lstat(entry.path)  # Windows' listing can lag behind the file
                if reason := self.reason_to_pass(entry.name, status):
                    self.passed_over[name] = reason
                elif stat.S_ISDIR(status.st_mode):
                    yield from self.files_below(entry.path, f"{prefix}{entry.name}/")
                else:
                    yield Watched(
                        name, stamp_of(entry.path, status), status.st_mtime_ns, entry.path
                    )
            except FileNotFoundError:
                continue
            except OSError:
                self.passed_over[name] = "it cannot be read"
