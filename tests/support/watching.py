"""A folder for either watcher."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.commands import NATIVE, PROGRAMS, Program
from support.daemon import Daemon, wait_until
from support.files import flat, npy

POLL_S = 0.04
FRAME = npy(flat())
TRANSPORTS = [  # only flatctl speaks ZeroMQ
    *(pytest.param(*each.values, "http", id=each.id, marks=each.marks) for each in PROGRAMS),
    pytest.param(NATIVE, "zmq", id="zmq"),
]


class Bench:
    """A folder, and watchers of it that share one journal and one source."""

    def __init__(self, daemon: Daemon, tmp_path: Path, program: Program) -> None:
        self.daemon, self.source, self.program = daemon, tmp_path.name, program
        self.folder, self.journal, self.log = (tmp_path / name for name in ("in", "journal", "log"))
        self.folder.mkdir()

    def words(self, *more: str, url: str | None = None) -> list[str | Path]:
        own: list[str | Path] = [
            "--journal",
            self.journal,
            "--source",
            self.source,
            "--interval-s",
            str(POLL_S),
        ]
        own += ["--default-unit", "nm"]
        settle = [] if "--settle-s" in more else ["--settle-s", "0"]
        return ["--url", url or self.daemon.url, "watch", self.folder, *own, *settle, *more]

    def once(self, *more: str, url: str | None = None) -> tuple[int, str, str]:
        return self.program.run(*self.words("--once", *more, url=url))

    @contextmanager
    def running(self, *more: str, url: str | None = None) -> Iterator[None]:
        with self.log.open("ab") as log:  # through a pipe, since Wine cannot hand on a file
            copier = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)
        with copier:
            process = self.program.open(
                *self.words(*more, url=url), stdout=copier.stdin, stderr=copier.stdin
            )
            try:
                yield
                assert process.poll() is None, self.log.read_text()
            except TimeoutError as error:
                error.add_note(f"The watcher said:\n{self.log.read_text()}")
                raise
            finally:
                process.kill()
                process.wait()

    def first_told(self, *more: str) -> str:
        """The first word from a new watcher. It takes the oldest file first, unless that waits."""
        self.log.unlink(missing_ok=True)
        with self.running(*more):
            wait_until(lambda: "\n" in self.log.read_text(), "it speaks")
        return self.log.read_text().split()[0].rstrip(":")

    def put(self, name: str, content: bytes = FRAME) -> None:
        (self.folder / ".new").write_bytes(content)
        (self.folder / ".new").rename(self.folder / name)

    def append(self, name: str, lines: Iterable[bytes]) -> None:
        with (self.folder / name).open("ab") as file:
            file.writelines(lines)

    def sizes(self) -> list[int]:
        return [r["input"]["valid_pixels"] for r in self.daemon.history(source=self.source)]

    def parts(self) -> list[str]:
        return [result["part"] for result in self.daemon.history(source=self.source)]

    def wait_for(self, part: str) -> None:
        wait_until(lambda: part in self.parts(), f"{part} is measured", POLL_S)
