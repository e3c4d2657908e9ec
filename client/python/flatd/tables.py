"""Results as a pandas table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, cast

from flatd.report import LABELS, flattened, log, verdict_word
from flatd.results import Measurement
from flatd.verdicts import doubts, passed, within_uncertainty

OUTCOMES = ["pass", "fail", "undecided", "no limits", "not measured"]
FIGURES = ["surface.pv_nm", "surface.rms_nm", "residual.pv_nm", "residual.rms_nm"]
FIRST = ["outcome", "passed", "part", *FIGURES, "doubts", "within_uncertainty", "received_at"]


def table(results: Iterable[Measurement], /) -> Any:
    """A pandas.DataFrame with a row for each result, or with parts="each", for each of its parts.

    `passed` is True only for a pass. `outcome` is a category and never missing, so that counts and
    groups leave no row out, and `.all()` on it raises where on strings it would be True.
    """
    import pandas

    rows = [
        row(cast(Measurement, {**result, **part}))
        for result in results
        for part in result.get("parts", [result])
    ]
    columns = dict.fromkeys([*FIRST, *LABELS, "id", *(name for each in rows for name in each)])
    frame = pandas.DataFrame(rows, columns=list(columns))
    frame["outcome"] = pandas.Categorical(frame["outcome"], categories=OUTCOMES)
    frame["passed"] = frame["passed"].astype(bool)
    frame["received_at"] = pandas.to_datetime(frame["received_at"], utc=True)
    # pandas shows only the ends of a long table, and finds all of no rows true.
    if undecided := (frame["outcome"] == "undecided").sum():
        log.warning("flatd: %d of the table's %d rows are undecided", undecided, len(rows))
    if not rows:
        log.warning("flatd: the table has no rows, so no part in it has passed")
    return frame


def row(result: Measurement) -> dict[str, Any]:
    cells = {
        "outcome": verdict_word(result).lower(),
        "passed": passed(result),
        "doubts": " ".join(doubt["code"] for doubt in doubts(result)),
        "within_uncertainty": " ".join(line["figure"] for line in within_uncertainty(result)),
        "error": result["error"]["code"] if "error" in result else None,
    }
    names = (*LABELS, "received_at", "id", "seq", "number", "reanalysis_of")
    cells |= {name: result.get(name) for name in names}
    if "surface" in result:
        surface, fit = result["surface"], result["fit"]
        cells |= {
            "input.quantity": result["input"].get("quantity", "surface"),
            **dict(flattened({**surface, "removed": ",".join(surface["removed"])}, "surface")),
            **dict(flattened(result["residual"], "residual")),
            **dict(flattened(result.get("metrics", {}), "metrics")),
            "fit.basis": fit["basis"],
            "fit.normalization": fit["normalization"],
            **dict(flattened(fit["coefficients_nm"], "fit.coefficients_nm")),
        }
    return cells
