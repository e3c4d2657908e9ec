"""What the commands ask of the daemon."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flatd import verdicts
from flatd.client import MEASUREMENTS, Client, parse
from flatd.commands.flags import Flag, Table, mistake
from flatd.commands.terminal import Outcome, complain, show
from flatd.encoding import route
from flatd.error import Error
from flatd.results import Measurement
from flatd.transport import RETRIED

USUAL_RETRY_S = 30
VERDICT_OUTCOMES = {"fail": Outcome.OUT_OF_TOLERANCE, "undecided": Outcome.UNDECIDED}


def outcome_of_error(error: Error) -> Outcome:
    may_pass = error.code in ("no_answer", "bad_reply", "tls_failure")
    return Outcome.UNREACHABLE if may_pass or error.status in RETRIED else Outcome.REFUSED


@contextmanager
def ignoring_refusal() -> Iterator[None]:
    try:
        yield
    except Error as error:
        if outcome_of_error(error) is Outcome.UNREACHABLE:
            raise


def outcome_of_result(result: Measurement) -> Outcome:
    return VERDICT_OUTCOMES.get(verdicts.outcome(result) or "", Outcome.DONE)


def tell(label: str, error: Error) -> Outcome:
    message = f"{label}: {error.detail} ({error.code})" if error.problem else error.detail
    return complain(outcome_of_error(error), message)


def expect(member: str, answer: Any) -> Any:
    if not isinstance(answer, dict) or member not in answer:
        raise Error("bad_reply", "the daemon's URL answered, but not as flatd would")
    return answer


def show_json(document: Mapping[str, Any]) -> None:
    show(json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n")


class Daemon:
    """Requests raise Error. Unless `retry_s` is given, one that never answered gets no retry."""

    def __init__(self, as_json: bool, retry_s: float | None, **settings: Any) -> None:
        self.as_json = as_json
        self.client = Client(**settings, retry_s=retry_s or 0)
        self.patient = Client(**settings, retry_s=USUAL_RETRY_S if retry_s is None else retry_s)

    def option_table(self) -> Table:
        document = expect("paths", parse(self.client.request("GET", "/openapi.json")))
        self.client.close()
        self.client = self.patient
        operation = expect(MEASUREMENTS, document["paths"])[MEASUREMENTS]["post"]
        return {
            each["name"]: Flag(
                bool if each["schema"]["type"] == "boolean" else str, each["description"]
            )
            for each in operation["parameters"]
            if each.get("in") == "query"
        }

    def check_values(self, options: Mapping[str, str]) -> None:
        """The daemon reads a request's options before it misses the file."""
        try:
            self.examine(b"", options)
        except Error as error:
            if error.code == "bad_option":
                raise mistake(error.detail) from None
            if outcome_of_error(error) is Outcome.UNREACHABLE:
                raise

    def examine(self, body: bytes, options: Mapping[str, str]) -> Any:
        answer = self.client.request("POST", route("examine"), body, **options)
        return expect("files", parse(answer))

    def measure(self, body: bytes, options: Mapping[str, str]) -> Measurement:
        result: Measurement = expect("received_at", self.client.measure(body, **options))
        return result

    def report(self, label: str, result: Measurement, form: str) -> str | None:
        """None, having said so, if it cannot be had. The measurement still stands."""
        try:
            path = route("measurements", result["id"], "report")
            return self.client.request("GET", path, format=form).decode(errors="replace")
        except Error as error:
            complain(Outcome.DONE, f"{label} was measured, but has no report: {error.detail}")
            return None

    def show_result(self, label: str, result: Measurement, brief: bool) -> None:
        if self.as_json:
            show_json(result)
        elif result["status"] != "done":
            show(f"{label}: accepted as {result['id']}\n")
        elif report := self.report(label, result, "brief" if brief else "full"):
            show(label + report.removeprefix(result["part"] or result["id"]))
        else:
            verdict = (verdicts.outcome(result) or "").upper()
            show(f"{label}  {result['id']}  {verdict}".rstrip() + "\n")

    def show_error(self, label: str, error: Error) -> Outcome:
        if self.as_json and error.problem:
            show_json(error.problem)
        return tell(label, error)
