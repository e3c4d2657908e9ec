"""What a measurement says of its part."""

from __future__ import annotations

from flatd.error import Error
from flatd.results import Limit, Measurement, Notice, Outcome
from flatd.transport import RETRIED


def outcome(result: Measurement) -> Outcome | None:
    """None if there were no limits, or the measurement failed or has not finished."""
    verdict = result.get("verdict")
    if not verdict:
        return None
    # One that was stored before there were three outcomes has only `pass`.
    return verdict.get("outcome", "pass" if verdict["pass"] else "fail")


def passed(result: Measurement) -> bool:
    """True only if there were limits, and the part meets them beyond any uncertainty or doubt."""
    return outcome(result) == "pass"


def doubts(result: Measurement) -> list[Notice]:
    """The doubts that have not been accepted, each with its `message` and its `cure`."""
    warnings = result.get("warnings", [])
    return [w for w in warnings if w.get("kind") == "doubt" and not w.get("accepted")]


def within_uncertainty(result: Measurement) -> list[Limit]:
    """The verdict's lines that are undecided because the value is too near the limit."""
    verdict = result.get("verdict")
    return [line for line in verdict["limits"] if line.get("within_uncertainty")] if verdict else []


def exit_status(ending: Measurement | Error) -> int:
    """What flatctl would exit with, after this result or this error."""
    if isinstance(ending, Error):
        return 3 if ending.code == "no_answer" or ending.status in RETRIED else 1
    if ending["status"] != "done":
        return 1
    return {None: 0, "pass": 0, "fail": 4, "undecided": 5}[outcome(ending)]
