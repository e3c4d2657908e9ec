"""Holds the C and CUDA sources to the structure in docs/architecture.md. ./dev lint runs it."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_MODULES = 25

# Each top folder: the others that it may include, and its own folders from the lowest up. A file
# may include its own folder and those before it. Files in the top folder itself come last.
LAYERS = {
    "optics": (
        "",
        "base map basis backend cpu pupil fit phase screen steps metrics combine absolute",
    ),
    "gpu": ("optics", "device fit mask image phase dense cgls"),
    "proto": ("optics", "base options formats picture measurement statistics calibration"),
    "daemon": ("optics gpu proto", "base decoder compute store maps jobs api http zmq local"),
    "client": ("optics proto", "lib flatctl examples"),
}


def rank(path: Path) -> int:
    folders = LAYERS[path.parts[0]][1].split()
    return folders.index(path.parts[1]) if path.parts[2:] else len(folders)


def may_include(source: Path, header: Path) -> bool:
    top, other = source.parts[0], header.parts[0]
    return rank(header) <= rank(source) if other == top else other in LAYERS[top][0].split()


def faults(sources: dict[Path, str]) -> Iterator[str]:
    headers_of, modules_in = defaultdict(list), defaultdict(set)
    for path, text in sources.items():
        modules_in[path.parent].add(path.stem)
        for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
            if not may_include(path, Path(header)):
                yield f"{path} includes {header}, which is of a higher layer"
        if path.suffix in (".h", ".cuh"):
            for tag in re.findall(r"^ *struct (\w+) \{", text, re.MULTILINE):
                headers_of[tag].append(str(path))
        if re.search(r"\bservice(->|\.)\w", text) and path.parts[2:] and path.parts[1] != "api":
            yield f"{path} reaches into the service; give it the part that it uses"
    for tag, headers in headers_of.items():
        if headers[1:]:
            yield f"struct {tag} is defined in {' and '.join(headers)}"
    for folder, modules in modules_in.items():
        if len(modules) > MOST_MODULES:
            yield f"{folder} holds {len(modules)} modules, and may hold {MOST_MODULES}"


def main() -> str | None:
    paths = (path for top in LAYERS for path in sorted((ROOT / top).rglob("*")))
    wanted = (path for path in paths if path.suffix in (".c", ".h", ".cu", ".cuh"))
    return "\n".join(faults({path.relative_to(ROOT): path.read_text() for path in wanted})) or None


if __name__ == "__main__":
    sys.exit(main())
