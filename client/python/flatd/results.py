"""The main fields of the daemon's JSON. Its /openapi.json describes them all.

A result is served as it was stored, so an old one may lack those that are not required here.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Status = Literal["queued", "running", "done", "failed"]
Outcome = Literal["pass", "fail", "undecided"]


class Problem(TypedDict):
    code: str
    detail: str
    status: int


class NoticeKind(TypedDict, total=False):
    kind: Literal["note", "doubt"]
    cure: str
    accepted: bool
    bears_on: list[str]


class Notice(NoticeKind):
    code: str
    message: str


class Resource(TypedDict):
    name: str
    sha256: str


class Scattered(TypedDict):
    x: float
    y: float
    pitch: float


class InputExtras(TypedDict, total=False):
    quantity: Literal["surface", "wavefront"]
    wedge: float | None
    measured_at: str | None
    scattered: Scattered


class Input(InputExtras):
    format: str
    width: int
    height: int
    offset_px: list[int]
    valid_pixels: int
    wavelength_nm: float | None
    pixel_mm: float | None


class Diameter(TypedDict, total=False):
    diameter_mm: float | None


class Aperture(Diameter):
    cx: float
    cy: float
    radius: float
    pixels: int
    coverage: float


class Refinement(TypedDict, total=False):
    iterations: int  # with solver="dense"


class Fit(Refinement):
    basis: str
    normalization: Literal["peak", "rms"]
    condition: float
    terms: list[list[int]]  # [n, m], after [k] for each mode of a stored basis
    coefficients_nm: list[float]


class Figures(TypedDict):
    pv_nm: float
    rms_nm: float


class Surface(Figures):
    removed: list[str]
    peak_nm: float
    valley_nm: float


class PhaseShift(TypedDict):
    step_deg: float
    tilt_x_deg: float
    tilt_y_deg: float
    gain: float


class Fringes(TypedDict, total=False):
    """Only an interferogram has these."""

    frames: list[PhaseShift]
    calibrated: bool
    flipped: bool
    contrast: float
    misfit: float
    ripple_rad: float
    diversity: float
    spread: float


class Phase(Fringes):
    breaks: int
    islands: int
    unjoined_islands: int


class Average(TypedDict):
    ids: list[str]
    rejected_ids: list[str]
    rejected_pixels: int
    repeatability_nm: float | None
    noise_nm: float | None


class DrawnAmounts(TypedDict):
    unit: str
    limit: float
    value: float | None


class Drawing(DrawnAmounts, total=False):
    wavelength_nm: float  # a callout's is the verdict's `callout_wavelength_nm`


Comparison = TypedDict(
    "Comparison",
    {
        "figure": str,
        "relation": str,
        "limit": float,
        "value": "float | None",
        "margin": "float | None",
        "pass": bool,
    },
)
Judgement = TypedDict(
    "Judgement", {"pass": bool, "limits": "list[Limit]", "callout_wavelength_nm": "float | None"}
)


class Limit(Comparison, total=False):
    outcome: Outcome
    drawing: Drawing  # a limit in fringes or waves, in that unit
    uncertainty: float
    within_uncertainty: bool


class Verdict(Judgement, total=False):
    outcome: Outcome
    doubts: list[str]
    accepted: list[str]


class Receipt(TypedDict):
    """What a measurement has from the start."""

    id: str
    seq: int | None
    status: Status
    frame: Literal["memory", "disk", "gone"]
    source: str | None
    part: str | None
    received_at: str
    reanalysis_of: str | None
    resources: dict[str, Resource]
    options: dict[str, Any]


class Inspected(TypedDict, total=False):
    """What each part in a frame has of its own."""

    aperture: Aperture
    fit: Fit
    surface: Surface
    residual: Figures
    metrics: dict[str, Any]
    verdict: Verdict
    warnings: list[Notice]


class Part(Inspected):
    number: int


class Measurement(Receipt, Inspected, total=False):
    """One that is done has the figures, and one that failed has `error`."""

    lot: str | None
    operator: str | None
    drawing: str | None
    original: str
    progress: dict[str, int]
    input: Input
    phase: Phase
    conditioning: dict[str, Any]
    parts: list[Part]
    worst_part: int
    null: dict[str, float]
    average: Average
    combination: dict[str, Any]
    stitch: dict[str, Any]
    homogeneity: dict[str, Any]
    timing: dict[str, Any]
    error: Problem


class Match(TypedDict):
    options: dict[str, Any]
    unit: str
    quantity: Literal["surface", "wavefront"]
    unit_nm: float
    first_term: int
    rms_error_nm: float
    exact: bool
    tilt_agrees: bool
    not_compared: list[str]
    undetermined: list[str]


class Matches(TypedDict):
    outcome: Literal["one", "several", "none"]
    message: str
    coefficients: list[float | None]
    matches: list[Match]


class Flat(Figures):
    terms: list[list[int]]
    coefficients_nm: list[float | None]
    uncertainty_nm: list[float | None]


class Closure(TypedDict):
    verdict: Literal["pass", "fail", "unchecked"]
    rms_nm: float | None
    limit_nm: float
    likely_causes: list[dict[str, Any]]


class Calibration(TypedDict, total=False):
    """Only `name` and `status` are always there."""

    name: str
    status: Status
    progress: dict[str, int]
    sha256: str
    flats: dict[str, Flat]
    closure: Closure
    unobservable: list[list[int]]
    weak: list[list[int]]
    warnings: list[Notice]
    error: Problem
