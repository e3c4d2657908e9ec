"""What the manual's pages tell a reader to do, for the tests and the pictures that follow them."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.daemon import FLATCTL, PATIENCE_S, ROOT, Daemon

DOCS = ROOT / "docs"


@dataclass
class Step:
    commands: str
    shown: str  # the output as the page has it, with a line of ... for any that it leaves out
    printed: str
    status: int


def follow(commands: str, shown: str, daemon: Daemon, folder: Path) -> Step:
    done = subprocess.run(
        ["sh", "-ec", commands.replace("localhost:6328", daemon.url)],
        cwd=folder,
        env=os.environ
        | {"FLATD_URL": daemon.url, "PATH": f"{FLATCTL.parent.resolve()}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
    )
    return Step(commands, shown, done.stdout, done.returncode)


@contextmanager
def tutorial(folder: Path) -> Iterator[tuple[Daemon, list[Step]]]:
    """Starts the tutorial's daemon, on ports that are free, and runs its other blocks in turn."""
    (start, _), *blocks = re.findall(
        r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (DOCS / "tutorial.md").read_text(), re.S
    )
    _, *flags = shlex.split(start)
    keys = {
        flag.removeprefix("--").replace("-", "_"): value
        for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    keys["state_dir"] = str(folder / keys["state_dir"])
    with Daemon((), None, node="lab1", **keys) as daemon:
        yield daemon, [follow(commands, shown, daemon, folder) for commands, shown in blocks]


def term_rows() -> list[dict[str, str]]:
    """The table of docs/terms.md, with each cell under its heading."""
    table = re.findall(r"^\| (.*) \|$", (DOCS / "terms.md").read_text(), re.M)
    headings, *rows = (line.split(" | ") for line in table)
    return [dict(zip(headings, row, strict=True)) for row in rows]
