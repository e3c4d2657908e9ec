"""Writes files as the table of daemon/api/embedded.h: embed.py OUTPUT INPUT..."""

import sys
from pathlib import Path


def row(path: Path) -> str:
    data = path.read_bytes()
    values = ",".join(map(str, data + b"\0"))
    return f'{{"{path.name}", (const unsigned char[]){{{values}}}, {len(data)}}},\n'


def main() -> None:
    target, *sources = map(Path, sys.argv[1:])
    target.write_text(
        '#include "daemon/api/embedded.h"\n'
        f"const struct embedded embedded_files[] = {{\n{''.join(map(row, sources))}{{0}}}};\n"
    )


if __name__ == "__main__":
    main()
