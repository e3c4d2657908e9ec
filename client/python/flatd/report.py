"""A result as people read it, in a terminal or a notebook."""

from __future__ import annotations

import html
import json
import logging
from collections.abc import Iterator
from typing import Any, cast

from flatd.results import Input, Inspected, Limit, Measurement
from flatd.verdicts import doubts, outcome, within_uncertainty

LABELS = ("part", "lot", "drawing", "operator", "source")
# White letters on these can be read in a light notebook and in a dark one.
COLOURS = {"PASS": "#1a7f37", "FAIL": "#cf222e", "UNDECIDED": "#9a6700", "NOT MEASURED": "#cf222e"}

Line = tuple[str, str]

log = logging.getLogger("flatd")


class Result(dict[str, Any]):
    """A measurement's JSON, which differs from a plain dict only in how it is shown.

    Its `verdict` is a plain dict, and so is true whatever the outcome. One that was false for a bad
    part would let that part through `if result.get("verdict") and not result["verdict"]["pass"]`.
    """

    def __repr__(self) -> str:
        return f"<{printable(headline(cast(Measurement, self)))}>"

    def __str__(self) -> str:
        result = cast(Measurement, self)
        rows = (f"  {label:<12} {text}" for label, text in lines(result))
        return "\n".join(map(printable, [f"measurement {self.get('id')}", *rows]))

    def _repr_html_(self) -> str:
        result = cast(Measurement, self)
        rows = [("measurement", str(self.get("id"))), *lines(result)]
        return f"<table>{''.join(html_row(*row) for row in rows)}</table>"


def as_result(document: Any) -> Measurement:
    return cast(Measurement, Result(document))


def announced(document: Any) -> Measurement:
    """A new result. One that is undecided is logged, in case its caller looks only for a fail."""
    result = as_result(document)
    if outcome(result) == "undecided":
        log.warning("flatd: %s; %s", printable(headline(result)), reservations(result))
    return result


def printable(text: str) -> str:
    """A control character in a name is shown as JSON writes it, so it cannot drive a terminal."""
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def html_row(label: str, text: str) -> str:
    def cell(tag: str, words: str, coloured: bool) -> str:
        style = "text-align:left;padding:2px 8px"
        if coloured:
            style += f";font-weight:bold;color:white;background:{COLOURS[words]}"
        return f'<{tag} style="{style}">{html.escape(printable(words))}</{tag}>'

    is_verdict = label == "verdict" and text in COLOURS
    return f"<tr>{cell('th', label, label in COLOURS)}{cell('td', text, is_verdict)}</tr>"


def verdict_word(result: Measurement) -> str:
    if result.get("status") != "done":
        return "NOT MEASURED"
    return (outcome(result) or "no limits").upper()


def headline(result: Measurement) -> str:
    """The verdict, the part and its figures, on one line."""
    name = " ".join(filter(None, [result.get("part"), result.get("id")]))
    about = pv_rms(result["surface"]) if "surface" in result else result.get("status")
    return f"{verdict_word(result)}: {name}, {about}"


def reservations(result: Measurement) -> str:
    """What may withhold a verdict, in a few words."""
    near = [f"within uncertainty: {line['figure']}" for line in within_uncertainty(result)]
    return "; ".join([*(f"doubt: {doubt['code']}" for doubt in doubts(result)), *near])


def pv_rms(figures: Any) -> str:
    return f"PV {figures['pv_nm']:.3f} nm, RMS {figures['rms_nm']:.3f} nm"


def flattened(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each number or word within a value, under the name that a limit would give it."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from flattened(member, f"{name}.{key}")
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from flattened(item, f"{name}[{i}]")
    else:
        yield name, value


def lines(result: Measurement) -> Iterator[Line]:
    """The verdict comes last, where a terminal leaves it in sight."""
    yield from ((label, str(result.get(label))) for label in LABELS if result.get(label))
    if "error" in result:
        yield "error", f"{result['error']['detail']} ({result['error']['code']})"
    elif result.get("status") != "done":
        yield "status", str(result.get("status"))
    if "input" in result:
        yield "input", input_text(result["input"])
    quantity = result["input"].get("quantity", "surface") if "input" in result else "surface"
    for part in result.get("parts", []):
        yield f"part {part['number']}", verdict_word(cast(Measurement, {**result, **part}))
        yield from findings(part, quantity)
    if "parts" not in result:
        yield from findings(result, quantity)
    yield "verdict", verdict_word(result)


def input_text(source: Input) -> str:
    if source.get("scattered"):
        return f"{source['format']}, {source['valid_pixels']} scattered points"
    return f"{source['format']}, {source['width']} x {source['height']} pixels"


def findings(part: Inspected, quantity: str) -> Iterator[Line]:
    if "surface" in part:
        removed = ", ".join(part["surface"]["removed"]) or "nothing"
        yield quantity, f"{pv_rms(part['surface'])}, with {removed} removed"
    if "residual" in part:
        fit = part["fit"]
        yield (
            "residual",
            f"{pv_rms(part['residual'])}, after {len(fit['terms'])} {fit['basis']} terms",
        )
    for metric, values in part.get("metrics", {}).items():
        named = (f"{name.lstrip('.')} {number(value)}" for name, value in flattened(values, ""))
        yield "metric", f"{metric}: {', '.join(map(str.strip, named))}"
    for warning in part.get("warnings", []):
        kind = "accepted" if warning.get("accepted") else warning.get("kind", "warning")
        yield kind, f"{warning['message']} ({warning['code']})"
        if kind == "doubt":
            yield "cure", warning["cure"]
    if "verdict" in part:
        yield from map(limit_line, part["verdict"]["limits"])


def number(value: Any) -> str:
    return (
        "unknown" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    )


def limit_line(limit: Limit) -> Line:
    text = f"{limit['figure']} is {number(limit['value'])}"
    text += f", and must be {limit['relation']} {number(limit['limit'])}"
    if limit.get("within_uncertainty"):
        text += f"; within its uncertainty of {number(limit['uncertainty'])}"
    return limit.get("outcome", "pass" if limit["pass"] else "fail").upper(), text
