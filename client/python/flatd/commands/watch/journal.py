"""Which files a watcher has had measured: a line of JSON for each, synced before it goes on.

Python lacks the hash that flatctl's journal uses, so neither watcher reads the other's.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from flatd.commands import system
from flatd.commands.terminal import Outcome, Stop, cannot
from flatd.commands.watch.folder import Folder, Watched

HEADING = b'["python -m flatd watch",1]\n'
FLATCTL_HEADING = b'["flatctl watch",'
BEGUN = b'["watching"]\n'


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def filling_of(file: bytes) -> tuple[int, str]:
    """Its size and hash, without the zeros at its end."""
    filled = file.rstrip(b"\0")
    return len(filled), digest(filled)


class Receipt(NamedTuple):
    """What is kept of a content."""

    id: str | None = None  # of its result, if that is known
    fillings: Sequence[Sequence[int | str]] = ()  # of the file, or of each frame
    columns: int = 0  # of a table
    rows: int = 0


class Entry(NamedTuple):
    stamp: str = ""
    content: str = ""  # its hash
    receipt: Receipt = Receipt()


def content_key(stamp: str, content: str) -> tuple[str, str]:
    """A rename keeps the time at which the file was written, and a copy need not."""
    return stamp.partition(" ")[0], content


class Journal:
    """It stays open, and locked against other watchers, until the process ends."""

    def __init__(self, path: str) -> None:
        self.by_name: dict[str, Entry] = {}
        self.by_content: dict[tuple[str, str], str] = {}  # the name that last had it
        self.usual_rows: dict[int, int] = {}  # of the longest table of each width
        try:
            self.file = open(path, "a+b", buffering=0)  # noqa: SIM115
            if not system.lock(self.file):
                raise Stop(Outcome.REFUSED, f"another watcher is using {path}")
            self.file.seek(0)
            text = self.file.read()
        except OSError as error:
            raise Stop(Outcome.REFUSED, cannot("open", path, error)) from None
        if text.startswith(FLATCTL_HEADING):
            raise Stop(
                Outcome.REFUSED,
                f"{path} is flatctl's journal; name another, and give --skip-existing so that the "
                "files which flatctl has measured are not measured again",
            )
        if text and not text.startswith(HEADING):
            raise Stop(Outcome.REFUSED, f"{path} is not a watcher's journal; name another")
        lines = text.splitlines(keepends=True)
        self.is_new = BEGUN not in lines  # no watch has begun with it
        for line in lines:
            # A crash may tear a line. Its file is then sent again, and the daemon knows its key.
            with suppress(ValueError, TypeError):
                name, stamp, content, receipt = json.loads(line)
                self.remember(name, Entry(stamp, content, Receipt(*receipt)))
        if not text.endswith(b"\n"):
            self.write(b"\n" if text else HEADING)

    def write(self, line: bytes) -> None:
        try:
            while line:
                line = line[self.file.write(line) :]
            os.fsync(self.file.fileno())
        except OSError as error:
            raise Stop(Outcome.REFUSED, cannot("write", "the journal", error)) from None

    def begin(self) -> None:
        if self.is_new:
            self.write(BEGUN)

    def remember(self, name: str, entry: Entry) -> None:
        self.by_name[name] = entry
        self.by_content[content_key(entry.stamp, entry.content)] = name
        columns = entry.receipt.columns
        self.usual_rows[columns] = max(self.usual_rows.get(columns, 0), entry.receipt.rows)

    def put(self, name: str, entry: Entry) -> None:
        self.write(json.dumps([name, *entry], separators=(",", ":")).encode() + b"\n")
        self.remember(name, entry)

    def add(self, file: Watched, content: str, receipt: Receipt) -> None:
        self.put(file.name, Entry(file.stamp, content, receipt))

    def forget(self, file: Watched) -> None:
        """From now on, it counts as never measured."""
        self.put(file.name, Entry())

    def entry(self, name: str) -> Entry:
        return self.by_name.get(name, Entry())

    def has_stamp(self, file: Watched) -> bool:
        """Whether it is as it was when it was recorded, so that it need not even be read."""
        return self.entry(file.name).stamp == file.stamp

    def receipt_for(self, folder: Folder, file: Watched, content: str) -> Receipt | None:
        """None unless it has only been touched, or renamed from a name that is gone."""
        if self.entry(file.name).content == content:
            return self.entry(file.name).receipt
        earlier = self.by_content.get(content_key(file.stamp, content))
        still = folder.files.get(earlier or "")
        if earlier is None or (still and still.written_ns == file.written_ns):
            return None
        # The earlier name may have had other content since.
        return self.entry(earlier).receipt if self.entry(earlier).content == content else Receipt()

    def outgrown(self, file: Watched, files: Sequence[bytes]) -> str | None:
        """The id of a result that was measured from only the first part of this content."""
        receipt, grown = self.entry(file.name).receipt, False
        for (size, before), now in zip(receipt.fillings, files):
            if digest(now[: int(size)]) != before:
                return None
            grown |= len(now.rstrip(b"\0")) > int(size)
        return receipt.id if grown else None

    def used_frame(self, group: Watched, files: Sequence[bytes]) -> Watched | None:
        """The first of its frames whose content was in its last stack too."""
        last = set(map(tuple, self.entry(group.name).receipt.fillings))
        used = (frame for frame, file in zip(group.frames, files) if filling_of(file) in last)
        return next(used, None)
