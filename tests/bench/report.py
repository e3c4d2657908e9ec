"""The record of a run: printed and saved row by row, so that a run that is cut off keeps it."""

import json
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from bench import chart, host, markdown
from bench.table import COLUMNS, Row
from support.daemon import Json


def redraw(source: Path, folder: Path) -> str:
    """Writes the Markdown and the chart from the JSON alone, and returns the Markdown."""
    report = json.loads(source.read_text(encoding="utf-8"))
    drawing = chart.render(report)
    text = markdown.render(report, drawing is not None)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text(text, encoding="utf-8")
    if drawing:
        (folder / markdown.CHART).write_text(drawing, encoding="utf-8")
    else:
        (folder / markdown.CHART).unlink(missing_ok=True)
    return text


class Report:
    def __init__(self, command: str, backends: dict[str, str], folder: Path | None) -> None:
        self.folder = folder
        self.sections: list[Json] = []
        self.failures: list[Json] = []
        self.document = {
            "command": command,
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "hardware": host.hardware(),
            "backends": backends,
            "versions": host.versions(),
            "sections": self.sections,
            "failures": self.failures,
        }
        self.publish(markdown.preamble(self.document))

    def publish(self, text: str) -> None:
        print(text, flush=True)
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = self.folder / "report.json.new"
            draft.write_text(json.dumps(self.document, indent=1) + "\n")
            redraw(draft.replace(self.folder / "report.json"), self.folder)

    def fail(self, what: str) -> None:
        """Records the exception that is being handled."""
        self.failures.append({"what": what, "traceback": traceback.format_exc()})
        print(markdown.failure(self.failures[-1]), file=sys.stderr, flush=True)

    @contextmanager
    def section(self, group: str, backend: str | None) -> Iterator[None]:
        """A failure within it ends this group alone."""
        start = time.monotonic()
        section: Json = {"group": group, "backend": backend, "seconds": None, "tables": []}
        self.sections.append(section)
        self.publish(markdown.heading(section))
        try:
            yield
        except Exception:
            self.fail(f"{group} on {backend}" if backend else group)
        section["seconds"] = time.monotonic() - start
        self.publish(markdown.ending(section))

    def table(self, columns: dict[str, str], title: str = "", note: str = "") -> None:
        """Starts a table. `columns` labels the keys that are shown; the JSON keeps every key."""
        table = {"title": title, "note": note, "columns": columns, "rows": []}
        self.sections[-1]["tables"].append(table)
        self.publish(markdown.table_head(table))

    def add(self, row: Json) -> None:
        table = self.sections[-1]["tables"][-1]
        table["rows"].append(row)
        self.publish(markdown.table_row(table, row))

    def attempt(self, labels: Json, measure: Callable[[], Json]) -> None:
        """Adds a row with its figures, or else with the reason for having none."""
        try:
            figures = measure()
        except host.LeftOut as reason:
            figures = {"left_out": str(reason)}
        except Exception:
            self.fail(", ".join(map(str, [self.sections[-1]["group"], *labels.values()])))
            figures = {"left_out": "FAILED"}
        self.add(labels | figures)

    def compare(
        self, case: str, peer: str, times: Callable[[], Iterable[float]], **target: float
    ) -> None:
        """`times` gives flatd's and then the peer's."""

        def measure() -> Json:
            ours_ms, peer_ms = times()
            return Row(case, ours_ms, peer, peer_ms, **target).figures()

        self.attempt({"case": case, "peer": peer}, measure)

    def comparisons(self, rows: Iterable[Row]) -> None:
        self.table(COLUMNS)
        for row in rows:
            self.add(row.figures())
