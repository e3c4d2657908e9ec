"""Writes a file as a C array that ends in a NUL: embed.py NAME INPUT OUTPUT."""

import sys
from pathlib import Path


def main() -> None:
    name, source, target = sys.argv[1:]
    values = ",".join(map(str, Path(source).read_bytes() + b"\0"))
    Path(target).write_text(f"const unsigned char {name}[] = {{{values}}};\n")


if __name__ == "__main__":
    main()
