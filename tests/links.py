"""Finds links to pages and headings of the manual that do not exist. ./dev lint runs it."""

import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file: Path) -> Iterator[tuple[Path, str]]:
    """A page's links, or the pages that a source names, each with the folder it starts from."""
    if file.suffix == ".md":
        text = re.sub(r"`[^`\n]*`", "", prose(file))
        yield from ((file.parent, link) for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text))
    else:
        text = file.read_text(errors="replace")
        yield from ((ROOT, link) for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text))


def faults() -> Iterator[str]:
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        for folder, link in links(ROOT / name) if (ROOT / name).exists() else ():
            path, _, anchor = link.partition("#")
            target = folder / path if path else ROOT / name
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{name}: there is no {link}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
