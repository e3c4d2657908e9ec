#!/usr/bin/env python3
"""For meson install: fills the templates beside this file from the programs' --help.

Usage: install.py FLATD FLATCTL CONFDIR MANDIR
"""

import os
import re
import subprocess
import sys
from pathlib import Path

Entries = dict[str, str]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def sections(help_text: str) -> dict[str, Entries]:
    """The indented entries under each heading. Those before any heading are under ""."""
    found: dict[str, Entries] = {"": {}}
    entries = found[""]
    for line in re.sub(r"\n {3,}", " ", help_text).splitlines():
        if heading := re.fullmatch(r"(\w[\w ]*):", line):
            entries = found.setdefault(heading[1], {})
        elif entry := re.fullmatch(r"  ([a-z]+ [a-z]+(?=  )|\S+) +(.+)", line):
            entries[entry[1]] = entry[2]
    return found


def escape(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def tagged(entries: Entries) -> str:
    return "\n".join(f".TP\n.B {escape(name)}\n{escape(text)}." for name, text in entries.items())


def flatd_lists(flatd: str) -> Entries:
    found = sections(output_of(flatd, "--help"))
    keys = {flag[2:].replace("-", "_"): text for flag, text in found["Configuration keys"].items()}
    return {"flatd_flags": tagged(found[""]), "keys": tagged(keys)}


def flatctl_lists(flatctl: str) -> Entries:
    top = sections(output_of(flatctl, "--help"))[""]
    common = {name: text for name, text in top.items() if name.startswith("--")}
    verbs, shared = [], {}
    for verb in (name for name in top if name not in common):
        help_text = output_of(flatctl, *verb.split(), "--help")
        usage = help_text.splitlines()[0].removeprefix("Usage: ")
        found = sections(help_text)
        own = {name: text for name, text in found.pop("").items() if name not in common}
        verbs.append(f'.SS "{escape(usage)}"\n{escape(top[verb])}.\n{tagged(own)}'.rstrip())
        for heading, entries in found.items():
            shared.setdefault(heading, {}).update(entries)
    return {
        "flatctl_flags": tagged(common),
        "verbs": "\n".join(verbs),
        "verb_options": "\n".join(
            f".SH {heading.upper()}\n{tagged(entries)}" for heading, entries in shared.items()
        ),
    }


def main(flatd: str, flatctl: str, confdir: str, mandir: str) -> None:
    values = flatd_lists(flatd) | flatctl_lists(flatctl)
    values |= {"confdir": escape(confdir), "version": output_of(flatd, "--version").strip()}
    os.umask(0o022)
    for template in sorted(Path(__file__).parent.glob("*.in")):
        page = Path(
            os.environ.get("DESTDIR", "") + mandir, f"man{template.stem[-1]}", template.stem
        )
        print(f"Installing {page}")
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(re.sub(r"@(\w+)@", lambda name: values[name[1]], template.read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
