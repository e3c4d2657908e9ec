"""python -m flatd measure: files in, results out."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from flatd import stacks, verdicts
from flatd.commands import system
from flatd.commands.daemon import ignoring_refusal, outcome_of_result, tell
from flatd.commands.flags import Flag, mistake
from flatd.commands.invocation import Invocation, Verb
from flatd.commands.names import name_as_part, name_escaped
from flatd.commands.summary import Summary
from flatd.commands.terminal import Outcome, Stop, cannot, complain, show
from flatd.error import Error
from flatd.results import Measurement

USAGE = "name a file to measure, or - for standard input"

FLAGS = {
    "csv": Flag(str, "Write a row for each file to this one, or to standard output for -"),
    "brief": Flag(bool, "Print one line for each file, as --csv does too", False),
    "as_given": Flag(
        bool,
        "Take a stack's files in the order given, whatever their names and times suggest",
        False,
    ),
}


def load(path: str) -> bytes:
    try:
        if path == "-":
            return sys.stdin.buffer.read()
        with system.open_to_read(path) as file:
            return file.read()
    except OSError as error:
        raise Stop(Outcome.REFUSED, cannot("read", path, error)) from None


def has_own_name(path: str) -> bool:
    """Standard input and pipes have none, and cannot be read twice."""
    return path not in ("-", "/dev/stdin") and os.path.isfile(system.long_form(path))


class Batch:
    def __init__(self, invocation: Invocation) -> None:
        self.invocation, self.daemon = invocation, invocation.daemon
        self.summary = Summary(invocation.own["csv"]) if invocation.own["csv"] else None
        self.brief = invocation.own["brief"] or bool(self.summary)
        self.prints = invocation.own["csv"] != "-"
        self.names_parts, self.is_stack = True, False

    def paths(self) -> list[str]:
        return [path for word in self.invocation.words for path in system.expand(word)]

    def profile(self) -> dict[str, Any]:
        """A refusal will come again with each file."""
        name = self.invocation.options.get("profile")
        with ignoring_refusal():
            return self.daemon.client.get_profile(name) if name else {}
        return {}

    def holds_lone_frame(self, path: str) -> bool:
        """If this is mistaken, the daemon refuses what it gets."""
        with suppress(Stop), ignoring_refusal():
            return has_own_name(path) and self.daemon.examine(load(path), {})["lone_frame"]
        return False

    def plan(self) -> None:
        """A `part` on the command line or in the profile wins over the files' names."""
        self.invocation.learn_options()
        if not self.invocation.words:
            raise mistake(USAGE)
        options = {name.lower(): value for name, value in self.profile().items()}
        options.update(self.invocation.options)
        paths = self.paths()
        self.names_parts = options.get("part") is None
        self.is_stack = (
            str(options.get("interferogram")).lower() == "stack"
            and len(paths) > 1
            and self.holds_lone_frame(paths[0])
        )

    def lacks_every_file(self) -> bool:
        """The daemon's absence is then not the first thing to mend."""
        words, maybe = self.invocation.words, self.invocation.maybe_words
        if not words and not maybe:
            raise mistake(USAGE)
        paths = [path for word in words + maybe for path in system.expand(word)]
        return bool(words) and not any(
            path == "-" or os.path.exists(system.long_form(path)) for path in paths
        )

    def check_stack(self, paths: Sequence[str]) -> None:
        if len(paths) > stacks.MOST_FRAMES:
            flaw = f"these are {len(paths)} files, and a stack takes {stacks.MOST_FRAMES} at most"
        elif not self.invocation.own["as_given"] and (cause := stacks.flaw_of(paths)):
            flaw = f"{cause}; if they are right as they are, add --as-given"
        else:
            return
        if self.summary:
            self.summary.add_cells(paths[0], status="refused", error="ambiguous")
            self.summary.save()
        raise mistake(flaw)

    def note_unmeasured(self, path: str, outcome: Outcome, code: str = "") -> Outcome:
        if self.summary:
            status = "refused" if outcome is Outcome.REFUSED else "unsent"
            self.summary.add_cells(path, status=status, error=code)
        return outcome

    def note_result(self, path: str, result: Measurement) -> None:
        if self.prints:
            self.daemon.show_result(path, result, self.brief)
        if not self.summary:
            return
        if result["status"] == "done" and (table := self.daemon.report(path, result, "csv")):
            self.summary.add_table(path, table)
        else:
            verdict = verdicts.outcome(result) or ""
            self.summary.add_cells(path, id=result["id"], status=result["status"], verdict=verdict)

    def measure(self, paths: Sequence[str]) -> Outcome:
        """One file, or one stack, which goes by the name of its first."""
        path, options = paths[0], dict(self.invocation.options)
        if self.names_parts and has_own_name(path):
            options["part"] = name_as_part(name_escaped(os.path.basename(path)))
        try:
            body = stacks.bundle([load(each) for each in paths]) if self.is_stack else load(path)
            result = self.daemon.measure(body, options)
        except Stop as stop:
            return self.note_unmeasured(path, complain(stop.outcome, str(stop)), "unreadable")
        except Error as error:
            outcome = self.daemon.show_error(path, error) if self.prints else tell(path, error)
            return self.note_unmeasured(path, outcome, error.code if error.problem else "")
        self.note_result(path, result)
        return outcome_of_result(result)

    def measure_all(self) -> Outcome:
        """Once the daemon is gone, the rest still get their rows, so that none is overlooked."""
        worst, outcomes = Outcome.DONE, []
        try:
            self.plan()
        except Error as error:
            if not self.lacks_every_file():
                worst = tell("the daemon", error)
        is_planned = worst is Outcome.DONE
        paths = self.paths()
        if self.is_stack:
            self.check_stack(paths)
        for each in [paths] if self.is_stack else [[path] for path in paths]:
            if worst is Outcome.UNREACHABLE or not is_planned:
                outcomes.append(self.note_unmeasured(each[0], worst))
                continue
            if outcomes and not self.brief and not self.daemon.as_json:
                show("\n")
            outcomes.append(self.measure(each))
            worst = max(worst, outcomes[-1])
        tell_counts(outcomes)
        return worst


def tell_counts(outcomes: Sequence[Outcome]) -> None:
    counts = {
        ("is", "are", "out of tolerance"): outcomes.count(Outcome.OUT_OF_TOLERANCE),
        ("is", "are", "undecided"): outcomes.count(Outcome.UNDECIDED),
        ("was", "were", "not measured"): sum(outcome >= Outcome.REFUSED for outcome in outcomes),
    }
    for (singular, plural, state), count in counts.items():
        if count and len(outcomes) > 1:
            verb = singular if count == 1 else plural
            complain(Outcome.DONE, f"{count} of the {len(outcomes)} files {verb} {state}")


def run(invocation: Invocation) -> Outcome:
    batch = Batch(invocation)
    worst = batch.measure_all()
    try:
        if batch.summary:
            batch.summary.save()
    except Stop as stop:
        return max(worst, complain(stop.outcome, str(stop)))
    return worst


VERB = Verb(
    "FILE... [--csv FILE] [--OPTION VALUE]...",
    "Measure phase maps or fringes, and print their terms, PV and RMS",
    FLAGS,
    run,
)
