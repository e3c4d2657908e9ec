"""flatctl forward, and what it should leave in the database."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from support.daemon import FLATCTL, PATIENCE_S, Daemon, Json, wait_until
from support.files import flat, npy

if TYPE_CHECKING:  # a host without psycopg2 skips these tests, but must still collect them
    from support.postgres import Database

HEIGHTS = flat(24, 30)
FRAME = npy(HEIGHTS)


def measure(daemon: Daemon, count: int) -> list[Json]:
    return [daemon.measure(FRAME) for _ in range(count)]


def environment(**more: Any) -> dict[str, Any]:
    """Without the developer's own settings for libpq."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return own | {"PGPASSFILE": "/nonexistent"} | more


def forward(*words: Any, **env: Any) -> tuple[int, str, str]:
    done = subprocess.run(
        [FLATCTL, "forward", *words],
        env=environment(**env),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    return done.returncode, done.stdout, done.stderr


def once(daemon: Daemon, address: str, *flags: Any, **env: Any) -> tuple[int, str, str]:
    return forward("--once", "--url", daemon.url, "--database", address, *flags, **env)


def wait_for_rows(site: "Database", count: int) -> None:
    query = "SELECT count(*) FROM flatd.results"
    wait_until(lambda: site.column(query)[0] >= count, f"{count} results have arrived")


def catch_up(daemon: Daemon, site: "Database") -> str:
    """Returns what it said on standard error."""
    status, _, said = once(daemon, site.address())
    assert status == 0, said
    return said


class Forwarder:
    """One that keeps running. On leaving, SIGTERM must end it."""

    def __init__(self, url: str, address: str, *flags: str, **env: Any) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="flatd-forward-")
        self.log_path = Path(self.folder.name, "log")
        self.command: list[Any] = [FLATCTL, "forward", "--url", url, "--database", address]
        self.command += ["--interval-s", "0.03", "--retry-s", "0", *flags]
        self.env = environment(**env)
        self.start()

    def start(self) -> None:
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.env)

    def kill(self) -> None:
        self.process.kill()
        assert self.process.wait(PATIENCE_S) == -signal.SIGKILL, self.log

    @property
    def log(self) -> str:
        return self.log_path.read_text()

    def says(self, words: str, times: int = 1) -> None:
        wait_until(
            lambda: self.log.count(words) >= times or self.process.poll() is not None,
            f"the forwarder says {words}",
        )
        assert self.log.count(words) >= times, self.log

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(30) == -signal.SIGTERM, self.log
        finally:
            self.process.kill()
            self.folder.cleanup()


def lasting(results: list[Json]) -> list[Json]:
    """In the order of their ids, and without `frame`, which changes as frames are dropped."""
    return sorted((result | {"frame": None} for result in results), key=lambda each: each["id"])


def check_holds(site: "Database", results: list[Json]) -> None:
    """It has each of these, whole and once, and no other."""
    assert lasting(site.column("SELECT result FROM flatd.results")) == lasting(results)
