"""Each new file of a folder, measured once.

Its retry key comes from its path, time and content, so the daemon knows it again if a crash comes
between the answer and the journal.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from flatd.commands import flags, system
from flatd.commands.daemon import outcome_of_error, outcome_of_result
from flatd.commands.flags import Flag, mistake
from flatd.commands.invocation import Invocation, Verb
from flatd.commands.names import by_numbers, name_as_part
from flatd.commands.terminal import Outcome, Stop, cannot, complain
from flatd.commands.watch import group
from flatd.commands.watch.folder import Folder, Unreadable, Watched
from flatd.commands.watch.journal import Journal, Receipt, digest, filling_of
from flatd.error import Error
from flatd.stacks import bundle

AGAIN_S = 10  # the wait before a file is tried again, after trouble that is not its own
PATIENCE = 15  # a file that may be unfinished must stay unchanged for this many times settle_s
LOOKS = ("whole", "unsure", "cut")
USAGE = "name one folder, and no --key, --wait or --draft: the watcher sets those"

FLAGS = {
    "pattern": Flag(
        str, 'Only files whose names match, in any letter case, such as "*.dat,*.datx"', "*"
    ),
    "recursive": Flag(bool, "Look in the folders below it too", False),
    "settle_s": Flag(
        float,
        f"How long a file must stay unchanged before it counts as complete; {PATIENCE} times this "
        "where its content cannot show that it is",
        2,
        most=86400,
    ),
    "accept_cut": Flag(
        bool,
        "Measure a file that looks cut short after that longer wait, for parts that run off the "
        "edge of the frame",
        False,
    ),
    "interval_s": Flag(float, "The pause between looks", 0.5, 0.01, 3600),
    "skip_existing": Flag(
        bool, "At the very first start, pass over the files that are there", False
    ),
    "once": Flag(
        bool,
        "Exit with the worst verdict when each file that is there has been tried, and name those "
        "passed over",
        False,
    ),
    "journal": Flag(
        str,
        "The record of what has been measured; unless given, a file in %LOCALAPPDATA%\\flatd or "
        "~/.local/state/flatd",
    ),
}


class Appearance(NamedTuple):
    """What a file's content says of whether its writer has finished."""

    columns: int
    rows: int
    looks: str
    why: str = ""


def tell_passed_over(name: str, reason: str) -> None:
    complain(Outcome.DONE, f"{name} is passed over: {reason}")


def content_of(files: Sequence[bytes]) -> str:
    return digest("".join(map(digest, files)).encode())


def frames_in_group(options: dict[str, str]) -> int:
    """Raw pixels have all of their frames in one file."""
    frames = flags.number(options.get("frames", ""))
    return int(frames) if math.isfinite(frames) and "width" not in options else 0


def journal_place(identity: str) -> str:
    """One for each folder and source. The daemon's address may change and leave it the same."""
    folder = system.state_folder()
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise Stop(Outcome.REFUSED, f"{cannot('make', folder, error)}; give --journal") from None
    return os.path.join(folder, f"watch-{identity[:16]}.jsonl")


class Watcher:
    def __init__(self, invocation: Invocation) -> None:
        self.invocation, self.daemon, own = invocation, invocation.daemon, invocation.own
        self.once, self.settle_s = own["once"], own["settle_s"]
        self.folder_lost = self.daemon_lost = False  # each has been reported already
        self.waiting = False  # in this round, a file is not yet complete
        self.worst = Outcome.DONE
        self.reach_daemon()
        if len(invocation.words) != 1 or invocation.options.keys() & {"key", "wait", "draft"}:
            raise mistake(USAGE)
        (self.given,) = invocation.words
        self.frames = frames_in_group(invocation.options)
        try:
            path = system.long_form(os.path.realpath(self.given))
            self.folder = Folder(
                path, system.unquoted(own["pattern"]), own["recursive"], self.frames > 1
            )
            self.folder.scan()
        except OSError as error:
            raise Stop(Outcome.REFUSED, cannot("read", self.given, error)) from None
        source = invocation.options.get("source", "")
        self.identity = digest(os.fsencode(f"{os.path.normcase(path)}\0{source}"))
        self.journal = Journal(own["journal"] or journal_place(self.identity))

    def lose_daemon(self, label: str, error: Error) -> None:
        if not self.daemon_lost:
            self.daemon.show_error(label, error)
        self.daemon_lost = True

    def reach_daemon(self) -> bool:
        """Nothing is sent until the daemon has said what the command line means."""
        try:
            self.invocation.learn_options()
        except Error as error:
            self.lose_daemon("the daemon", error)
        return self.invocation.knows_options

    def put_off(self, file: Watched, *, for_good: bool) -> None:
        """A refusal of the file itself stands until it changes. Any other may pass."""
        self.worst = max(self.worst, Outcome.REFUSED)
        file.not_before_s = math.inf if for_good or self.once else time.monotonic() + AGAIN_S
        file.complained = True

    def pass_over(self, file: Watched, flaw: str) -> None:
        complain(Outcome.REFUSED, f"{file.name} is passed over until it changes: {flaw}")
        self.put_off(file, for_good=True)

    def patience_ends_s(self, file: Watched) -> float:
        return float(file.steady_since_s + PATIENCE * self.settle_s)

    def may_be_finished_yet(self, file: Watched) -> bool:
        """Whether the longer wait is still on. The file is then looked at again after it."""
        if time.monotonic() >= self.patience_ends_s(file):
            return False
        file.not_before_s = self.patience_ends_s(file)
        file.maybe_unfinished = self.waiting = True
        return True

    def withdraw(self, file: Watched, id: str) -> None:
        """Deletes the result for a part of the file. After a crash this is done again."""
        try:
            self.daemon.client.delete(id)
        except Error as error:
            if outcome_of_error(error) is Outcome.UNREACHABLE:
                raise
            if error.status != 404:
                trouble = f"{id} is for only a part of {file.name}, but cannot be withdrawn"
                self.worst = max(
                    self.worst, complain(Outcome.REFUSED, f"{trouble}: {error.detail}")
                )
                return
        complain(Outcome.DONE, f"{file.name} has grown since it was measured, so {id} is withdrawn")

    def examine(self, body: bytes) -> Appearance:
        """Of a stack, that of the frame which looks least whole."""
        seen = []
        for each in self.daemon.examine(body, self.invocation.options)["files"]:
            rows, usual = each["rows"], self.journal.usual_rows.get(each["columns"], 0)
            case = "if_longest" if rows > usual else "if_usual" if rows == usual else "if_shorter"
            seen.append(
                Appearance(each["columns"], rows, each[case]["looks"], each[case].get("why"))
            )
        return max(seen, key=lambda appearance: LOOKS.index(appearance.looks))

    def send(self, file: Watched, body: bytes, content: str) -> str | None:
        """The result's id; or None if the daemon has measured the file with other options."""
        place = digest(f"{self.identity}{file.name}".encode())
        options = {
            "part": name_as_part((file.frames or [file])[0].name),
            **self.invocation.options,
            "key": f"watch-{place}-{content}-{file.written_ns}",
            "wait": "true",
            "draft": "false",
        }
        try:
            result = self.daemon.measure(body, options)
        except Error as error:
            if error.code != "key_reused":
                raise
            complain(Outcome.DONE, f"{file.name} was measured before, with other options")
            return None
        self.daemon.show_result(file.name, result, brief=True)
        self.worst = max(self.worst, outcome_of_result(result))
        return result["id"]

    def take_content(self, file: Watched, files: Sequence[bytes]) -> None:
        content = content_of(files)
        if receipt := self.journal.receipt_for(self.folder, file, content):
            return self.journal.add(file, content, receipt)
        if partial := self.journal.outgrown(file, files):
            self.withdraw(file, partial)
            self.journal.forget(file)
        if file.frames:
            used = self.journal.used_frame(file, files)
            if flaw := group.flaw_of(file, self.frames, used, self.settle_s):
                return None if self.may_be_finished_yet(file) else self.pass_over(file, flaw)
        body = bundle(files) if file.frames else files[0]
        seen = self.examine(body)
        if seen.looks != "whole" and self.may_be_finished_yet(file):
            return None
        if seen.looks == "cut" and not self.invocation.own["accept_cut"]:
            return self.pass_over(file, f"{seen.why}; if it is whole, give --accept-cut")
        id = self.send(file, body, content)
        self.daemon_lost = False
        fillings = [filling_of(each) for each in files]
        return self.journal.add(file, content, Receipt(id, fillings, seen.columns, seen.rows))

    def note_unreadable(self, file: Watched, trouble: Unreadable) -> None:
        """--once must end, even if a writer never closes its file."""
        give_up_s = max(self.patience_ends_s(file), file.steady_since_s + AGAIN_S)
        if trouble.is_busy and (not self.once or time.monotonic() < give_up_s):
            self.waiting = True
            return
        if not file.complained:
            complain(
                Outcome.REFUSED, f"{trouble}{', and is passed over' if trouble.is_busy else ''}"
            )
        self.put_off(file, for_good=False)

    def take_file(self, file: Watched) -> bool:
        """False if the daemon did not answer, which ends the round."""
        file.maybe_unfinished = False
        try:
            self.take_content(file, file.read())
        except Unreadable as trouble:
            self.note_unreadable(file, trouble)
        except Error as error:
            if outcome_of_error(error) is Outcome.UNREACHABLE:
                self.lose_daemon(file.name, error)
                if error.status:  # it may be this file that the daemon has no room for
                    file.not_before_s = time.monotonic() + AGAIN_S
                return False
            self.daemon_lost = False
            if not file.complained:
                self.daemon.show_error(file.name, error)
            self.put_off(file, for_good=error.status in (413, 415, 422))
        return True

    def take_complete_files(self, seen_s: float) -> None:
        self.waiting, due = False, []
        for file in self.folder.files.values():
            if seen_s < file.not_before_s:
                self.waiting |= file.maybe_unfinished
            elif self.journal.has_stamp(file):
                continue
            elif seen_s >= file.steady_since_s + self.settle_s:
                due.append(file)
            else:
                self.waiting = True
        for file in sorted(due, key=lambda file: (file.written_ns, by_numbers(file.name))):
            if not self.take_file(file):
                return

    def skip_existing(self) -> None:
        for file in self.folder.files.values():
            try:
                files = file.read()
            except Unreadable as trouble:
                if trouble.is_busy:
                    continue
                files = []
            if self.once:
                tell_passed_over(file.name, "it was there before --skip-existing")
            receipt = Receipt(fillings=[filling_of(each) for each in files])
            self.journal.add(file, content_of(files), receipt)

    def look(self) -> None:
        seen_s = time.monotonic()
        try:
            self.folder.scan()
        except OSError as error:
            if self.once:
                raise Stop(Outcome.REFUSED, cannot("read", self.given, error)) from None
            if not self.folder_lost:
                complain(Outcome.REFUSED, f"{cannot('read', self.given, error)}; waiting for it")
            self.folder_lost = True
            return
        self.folder_lost = False
        self.take_complete_files(seen_s)

    def keep_watch(self) -> None:
        while not (self.once and self.daemon_lost):
            if self.reach_daemon():
                if self.invocation.words != [self.given]:
                    raise mistake(USAGE)
                self.look()
            if self.once and not self.waiting:
                return
            time.sleep(self.invocation.own["interval_s"])

    def tell_all_passed_over(self) -> None:
        """Those that have not been named already."""
        for name, reason in self.folder.passed_over.items():
            tell_passed_over(name, reason)
        for file in self.folder.files.values():
            if self.daemon_lost and not file.complained and not self.journal.has_stamp(file):
                tell_passed_over(file.name, "the daemon did not answer")


def run(invocation: Invocation) -> Outcome:
    watcher = Watcher(invocation)
    if invocation.own["skip_existing"] and watcher.journal.is_new:
        watcher.skip_existing()
    watcher.journal.begin()
    watcher.keep_watch()
    watcher.tell_all_passed_over()
    return Outcome.UNREACHABLE if watcher.daemon_lost else watcher.worst


VERB = Verb(
    "FOLDER [--pattern GLOB] [--frames N] [--OPTION VALUE]...",
    "Measure each new file of a folder, or each stack of N files, exactly once",
    FLAGS,
    run,
)
