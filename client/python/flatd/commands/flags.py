"""Command lines as flatctl reads them: --name VALUE or --name=VALUE, among other words."""

from __future__ import annotations

import difflib
import math
import textwrap
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from flatd.commands.terminal import Outcome, Stop

TRUE, FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class Flag(NamedTuple):
    kind: type  # bool, float or str
    help: str
    default: Any = None
    least: float = 0
    most: float = math.inf


Table = Mapping[str, Flag]


class CommandLine(NamedTuple):
    words: list[str]
    flags: list[tuple[str, str | None]]  # each name, and its value if it has one


def mistake(message: str) -> Stop:
    return Stop(Outcome.USAGE, message)


def split(arguments: Sequence[str], table: Table) -> CommandLine:
    """A flag that is not in the table takes the next word, unless that is a flag too."""
    line, rest = CommandLine([], []), list(arguments)[::-1]
    while rest and (word := rest.pop()) != "--":
        word = "--help" if word == "-h" else word
        if not word.startswith("--"):
            line.words.append(word)
            continue
        typed, equals, value = word[2:].partition("=")
        name = typed.lower().replace("-", "_")
        if equals:
            line.flags.append((name, value))
        elif name in table and table[name].kind is bool:
            has_value = rest and rest[-1].lower() in TRUE + FALSE
            line.flags.append((name, rest.pop() if has_value else "true"))
        else:
            has_value = rest and not rest[-1].startswith("--")
            line.flags.append((name, rest.pop() if has_value else None))
    line.words.extend(reversed(rest))
    return line


def check_names(line: CommandLine, table: Table) -> None:
    for name, _ in line.flags:
        if name not in table:
            longer = [known for known in table if len(name) > 2 and known.startswith(name)]
            nearest = (longer or difflib.get_close_matches(name, table, 1, 0))[0]
            raise mistake(f'there is no option "{name}"; the nearest is "{nearest}"')


def check_each_once(line: CommandLine, names: Container[str]) -> None:
    for name, count in Counter(name for name, _ in line.flags).items():
        if count > 1 and name in names:
            raise mistake(f"{name} is given twice; give it once")


def texts_of(line: CommandLine, names: Container[str], *, once: bool = True) -> dict[str, str]:
    """Without `once`, a repeated flag replaces the earlier one."""
    if once:
        check_each_once(line, names)
    texts = {}
    for name, text in line.flags:
        if name not in names:
            continue
        if text is None:
            raise mistake(f"--{name.replace('_', '-')} needs a value")
        texts[name] = text
    return texts


def number(text: str) -> float:
    """NaN unless it is one."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def value_of(name: str, text: str, flag: Flag) -> Any:
    if flag.kind is str:
        return text
    if flag.kind is bool and text.lower() in TRUE + FALSE:
        return text.lower() in TRUE
    if flag.kind is float and flag.least <= number(text) <= flag.most:
        return number(text)
    takes = "true or false" if flag.kind is bool else f"a number from {flag.least} to {flag.most:g}"
    raise mistake(f'{name} cannot be "{text}"; it takes {takes}')


def values_of(line: CommandLine, table: Table, *, once: bool = True) -> dict[str, Any]:
    texts = texts_of(line, table, once=once)
    return {
        name: value_of(name, texts[name], flag) if name in texts else flag.default
        for name, flag in table.items()
    }


def help_of(table: Table) -> str:
    return "".join(
        textwrap.fill(
            f"{flag.help} (default {flag.default})" if flag.default else flag.help,
            80,
            initial_indent=f"  --{name.replace('_', '-')} ".ljust(24),
            subsequent_indent=" " * 24,
        )
        + "\n"
        for name, flag in table.items()
    )
