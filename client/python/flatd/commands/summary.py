"""measure --csv: a row for every file, with the columns of the daemon's own table."""

from __future__ import annotations

import os
import re
import uuid
from contextlib import suppress

from flatd.commands.terminal import Outcome, Stop, cannot, show

START = b"file,seq,"
BARE_HEADING = "seq,id,status,error,verdict"  # for when the daemon has given none


def text_cell(text: str) -> str:
    """A spreadsheet would run text that begins like a formula, so an apostrophe goes before it."""
    guarded = re.sub(r'(^|;)(?=[ "]*[-=+@])', r"\1'", text)
    return '"' + guarded.replace('"', '""') + '"'


class Summary:
    """It replaces no file but an empty one or an earlier summary, and it appears whole."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.heading = BARE_HEADING
        self.rows: list[tuple[str, str | dict[str, str]]] = []
        self.is_stream = path == "-" or (os.path.exists(path) and not os.path.isfile(path))
        try:
            self.check()
        except OSError as error:
            raise Stop(Outcome.REFUSED, cannot("write", path, error)) from None

    def draft(self) -> str:
        """A hidden file beside it, which a watcher passes over."""
        folder = os.path.dirname(os.path.realpath(self.path))
        return os.path.join(folder, f".flatd-{uuid.uuid4().hex[:8]}")

    def check(self) -> None:
        """Before anything is measured. On Windows, a spreadsheet locks the file that it shows."""
        if self.is_stream and not os.path.isdir(self.path):
            return
        with suppress(FileNotFoundError), open(self.path, "r+b") as file:
            if file.read(len(START)) not in (b"", START):
                raise Stop(
                    Outcome.REFUSED,
                    f"{self.path} exists, and is not an earlier summary; name another file, or "
                    "delete this one first",
                )
        with open(draft := self.draft(), "xb"):
            pass
        os.remove(draft)

    def add_table(self, file: str, table: str) -> None:
        """The daemon's heading, and its one row."""
        self.heading, _, row = table.partition("\r\n")
        self.rows.append((file, row))

    def add_cells(self, file: str, **cells: str) -> None:
        self.rows.append((file, cells))

    def line(self, file: str, row: str | dict[str, str]) -> str:
        if isinstance(row, dict):
            cells = [row.get(column) for column in self.heading.split(",")]
            row = ",".join(text_cell(cell) if cell else "" for cell in cells) + "\r\n"
        return f"{text_cell(file)},{row}"

    def save(self) -> None:
        text = f"file,{self.heading}\r\n" + "".join(self.line(*row) for row in self.rows)
        if self.path == "-":
            return show(text, is_data=True)
        place = self.path if self.is_stream else self.draft()
        try:
            with open(place, "wb") as file:
                file.write(text.encode(errors="backslashreplace"))
                if not self.is_stream:
                    file.flush()
                    os.fsync(file.fileno())
            if not self.is_stream:
                self.check()
                os.replace(place, os.path.realpath(self.path))
        except OSError as error:
            raise Stop(Outcome.REFUSED, cannot("write", self.path, error)) from None
        finally:
            if not self.is_stream:
                with suppress(OSError):
                    os.remove(place)
