"""The daemon's statistics of many results. A number that it withholds is None, with a note."""

from __future__ import annotations

from typing import Any, TypedDict

# "yield" is a keyword, so this one cannot be written as a class.
Yield = TypedDict("Yield", {"yield": "float | None"})


class Note(TypedDict):
    code: str
    message: str


class Summary(TypedDict):
    figure: str
    count: int
    mean: float | None
    limits: dict[str, float | None]
    left_out: dict[str, int]
    notes: list[Note]


class Listed(TypedDict, total=False):
    points: list[dict[str, Any]]


class Statistics(Summary, Yield, Listed):
    outcomes: dict[str, int]
    unjudged: int
    sd: float | None
    min: float | None
    max: float | None
    cpk: float | None
    ppk: float | None
    chart: dict[str, Any]
    histogram: dict[str, list[float]]


class Gauge(Summary):
    unnamed: int
    parts: int
    operators: int
    trials: int
    repeatability_sd: float
    reproducibility_sd: float
    operator_sd: float
    interaction_sd: float
    part_sd: float
    gauge_sd: float | None
    total_sd: float | None
    tolerance: float | None
    tolerance_share: float | None
    variation_share: float | None
    anova: list[dict[str, Any]]


class Lot(TypedDict):
    lot: str
    drawing: str | None
    measurements: int
    received_at: str
