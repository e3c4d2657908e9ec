"""A verb with its command line. Only the daemon knows the measurement options among its flags."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from flatd.commands import flags
from flatd.commands.daemon import Daemon
from flatd.commands.flags import CommandLine, Flag, Table, mistake
from flatd.commands.terminal import Outcome, Stop, cannot
from flatd.error import Error

COMMON = {
    "url": Flag(str, "The daemon: http://HOST:PORT; $FLATD_URL, else http://127.0.0.1:6328"),
    "json": Flag(bool, "Print each answer as one line of JSON", False),
    "token_file": Flag(str, "A file whose first line is the bearer token; else $FLATD_TOKEN is it"),
    "ca_file": Flag(str, "For HTTPS, the PEM certificate to trust; else the system's"),
    "timeout_s": Flag(float, "How long to wait for each answer", 120, 0.01, 86400),
    "retry_s": Flag(
        float,
        "How long to keep trying a daemon that is full or has gone; unless given, 30, once it has "
        "answered at all",
        most=1e9,
    ),
    "version": Flag(bool, "Print the version, and exit", False),
    "help": Flag(bool, "Print this, and exit", False),
}

# Measurement options that are known to take a value, which may well be a folder's name too.
TAKE_A_VALUE = ("source", "profile", "part", "frames")


class Verb(NamedTuple):
    arguments: str
    summary: str
    flags: Table
    run: Callable[[Invocation], Outcome]


def read_token(path: str | None) -> str:
    token = os.environ.get("FLATD_TOKEN", "").strip()
    if path:
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise mistake(cannot("read", path, error)) from None
        # PowerShell's > writes UTF-16.
        encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        lines = map(str.strip, content.decode(encoding, "replace").splitlines())
        token = next((line for line in lines if line and not line.startswith("#")), "")
    if " " in token or not (token.isascii() and token.isprintable()):
        raise mistake("the token holds a space or an odd character; give the token alone")
    return token


def connect(line: CommandLine) -> Daemon:
    common = flags.values_of(line, COMMON, once=False)
    try:
        return Daemon(
            common["json"],
            common["retry_s"],
            url=common["url"] or None,
            token=read_token(common["token_file"]),
            ca_file=common["ca_file"],
            timeout_s=common["timeout_s"],
        )
    except Error as error:
        raise Stop(Outcome.REFUSED, error.detail) from None
    except OSError as error:
        raise Stop(Outcome.REFUSED, cannot("read", common["ca_file"], error)) from None


class Invocation:
    """`words` and `options` are a guess until learn_options has succeeded.

    Only the daemon knows whether x is a value or a file in `--invert x`. `maybe_words` has each
    such x.
    """

    def __init__(self, arguments: Sequence[str], verb: Verb) -> None:
        self.arguments, self.own_table = arguments, {**COMMON, **verb.flags}
        table = {**dict.fromkeys(TAKE_A_VALUE, Flag(str, "")), **self.own_table}
        line = flags.split(arguments, table)
        takers = [(name, text) for name, text in line.flags if name not in table and text]
        takers = [(name, text) for name, text in takers if text in arguments]  # not --name=text
        self.maybe_words = [text for _, text in takers]
        of_files = [name for name, text in takers if os.path.exists(text)]
        if of_files and not line.words[1:]:
            line = flags.split(arguments, {**table, of_files[-1]: Flag(bool, "")})
        self.own = flags.values_of(line, verb.flags)
        self.words = line.words[1:]
        self.options = {name: text or "" for name, text in line.flags if name not in self.own_table}
        self.line = line
        self.daemon = connect(line)
        self.knows_options = False

    def check_unaided(self) -> None:
        """Raises Stop for a mistake that shows without the daemon's list of options."""
        flags.texts_of(self.line, TAKE_A_VALUE)
        flags.check_each_once(self.line, self.options)

    def learn_options(self) -> None:
        """Raises Error while the daemon is away, and Stop for a mistake on the command line."""
        if self.knows_options:
            return
        try:
            table = self.daemon.option_table()
        except Error:
            self.check_unaided()
            raise
        line = flags.split(self.arguments, {**table, **self.own_table})
        flags.check_names(line, {**table, **self.own_table})
        self.words, self.options = line.words[1:], flags.texts_of(line, table)
        for name, text in self.options.items():
            if text != text.encode(errors="replace").decode():
                raise mistake(f"{name} is not UTF-8 text")
        self.daemon.check_values(self.options)
        self.knows_options = True
