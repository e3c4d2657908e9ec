"""The table of verbs, and --help."""

from __future__ import annotations

import logging
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from flatd import __version__
from flatd.commands import flags, measure
from flatd.commands.invocation import COMMON, Invocation, Verb, connect
from flatd.commands.terminal import (
    EXIT_STATUSES,
    Outcome,
    Stop,
    complain,
    prepare_streams,
    show,
)
from flatd.commands.watch import watcher
from flatd.error import Error

VERBS = {"measure": measure.VERB, "watch": watcher.VERB}


def general_help() -> str:
    verbs = "".join(f"  {name:15} {verb.summary}\n" for name, verb in VERBS.items())
    return (
        f"Usage: python -m flatd [--url URL] [--json] VERB ...\n\n{verbs}\n"
        f"python -m flatd VERB --help says more.\n\n{flags.help_of(COMMON)}"
    )


def show_help(name: str, verb: Verb, line: flags.CommandLine) -> None:
    show(f"Usage: python -m flatd {name} {verb.arguments}\n\n{verb.summary}.\n\n")
    show(flags.help_of({**verb.flags, **COMMON}) + "\nMeasurement options:\n")
    try:
        show(flags.help_of(connect(line).option_table()))
    except Error as error:
        show(f"  The daemon lists these, but it did not answer: {error.detail}\n")


def run(arguments: Sequence[str]) -> Outcome:
    line = flags.split(arguments, COMMON)
    common = flags.values_of(line, COMMON, once=False)
    name = next(iter(line.words), "")
    if name and name not in VERBS:
        raise flags.mistake(f'there is no verb "{name}"; use measure or watch, or else flatctl')
    if common["version"]:
        show(f"flatd {__version__}\n")
    elif common["help"] and name:
        show_help(name, VERBS[name], line)
    elif common["help"]:
        show(general_help())
    elif name:
        return VERBS[name].run(Invocation(arguments, VERBS[name]))
    else:
        print(general_help(), end="", file=sys.stderr)
        return Outcome.USAGE
    return Outcome.DONE


def main() -> NoReturn:
    # Ctrl-C ends it at once, even where Windows would not interrupt a wait for the network.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.disable()  # the commands say for themselves what the client would warn of
    prepare_streams()
    try:
        outcome = run(sys.argv[1:])
    except Stop as stop:
        outcome = complain(stop.outcome, str(stop))
    sys.exit(EXIT_STATUSES[outcome])
