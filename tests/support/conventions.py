"""Another program, which fits a map under conventions of its own and prints a table."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_erosion
from scipy.spatial import ConvexHull

from support import oracle
from support.flats import Flat, polished_flat
from support.oracle import Array, Circle

WAVELENGTH_NM = 632.8
UNITS_NM = (1, 0.5, 1e3, 500, WAVELENGTH_NM, WAVELENGTH_NM / 2)


def part(side: int, seed: int) -> Array:
    """Off centre, with a chip, a rolled edge and noise."""
    rng = np.random.default_rng(seed)
    x, y = oracle.coordinates((side, side), (0.51 * side, 0.495 * side, 0.46 * side))
    rho = np.hypot(x, y)
    inside = (rho <= 1) & (np.hypot(x - 0.9, y - 0.5) > 0.15)
    heights = np.full(rho.shape, np.nan, np.float32)
    figure: Flat = polished_flat(rng)
    x, y = x[inside], y[inside]
    heights[inside] = (
        8 * figure(x, y) - 40 * rho[inside] ** 30 + 200 * x - 90 * y + rng.normal(0, 0.5, x.shape)
    )
    return heights


def enclosing(mask: Array) -> Circle:
    """By Welzl's method, on the hull."""
    rim = np.argwhere(mask & ~binary_erosion(mask))
    hull = rim[ConvexHull(rim).vertices] @ [1j, 1]
    points = np.random.default_rng(0).permutation(hull)
    centre, radius = points[0], 0.0
    for i, a in enumerate(points):
        if abs(a - centre) > radius + 1e-9:
            centre, radius = a, 0.0
            for j, b in enumerate(points[:i]):
                if abs(b - centre) > radius + 1e-9:
                    centre, radius = (a + b) / 2, abs(a - b) / 2
                    for c in points[:j]:
                        if abs(c - centre) > radius + 1e-9:
                            w = (c - a) / (b - a)
                            centre = a + (b - a) * (w - abs(w) ** 2) / (2j * w.imag)
                            radius = abs(a - centre)
    return centre.real, centre.imag, radius


@dataclass(frozen=True)
class Program:
    basis: str
    terms: int
    first: int  # the position of the first term that it prints
    printed: int
    is_peak: bool
    unit_nm: float  # negative if it inverts the map
    mirrored: bool
    quarter_turns: int
    trim: int
    circle: str | float  # auto, untrimmed, inscribed, or a clear aperture

    @classmethod
    def random(cls, seed: int) -> "Program":
        rng = np.random.default_rng(seed)
        basis = str(rng.choice(["fringe", "fringe", "noll", "ansi"]))
        terms = int(rng.integers(15, 38 if basis == "fringe" else 56))
        first = int(rng.choice([0, 0, 1, 3]))
        circle = ("auto", "auto", "untrimmed", "inscribed", 0.9, 0.85)[rng.integers(6)]
        return cls(
            basis,
            terms,
            first,
            int(rng.integers(15, terms + 1)) - first,
            bool(rng.integers(2)),
            float(rng.choice(UNITS_NM) * rng.choice([1, -1])),
            bool(rng.integers(2)),
            int(rng.integers(4)),
            int(rng.integers(6)) if isinstance(circle, str) else 0,
            circle,
        )

    def table(self, heights: Array) -> list[float]:
        """To about a thousandth of a nanometre."""
        heights = np.rot90(heights[:, ::-1] if self.mirrored else heights, self.quarter_turns)
        whole = np.isfinite(heights)
        mask = binary_erosion(whole, iterations=self.trim) if self.trim else whole
        cx, cy, radius = enclosing(mask if self.circle == "auto" else whole)
        if self.circle == "inscribed":
            cx = cy = radius = (len(heights) - 1) / 2
        circle = (cx, cy, radius * (1 if isinstance(self.circle, str) else self.circle))
        mask = mask & oracle.within(mask.shape, circle)
        terms = oracle.terms_of(self.basis)[: self.terms]
        matrix = oracle.design(
            terms, *(axis[mask] for axis in oracle.coordinates(mask.shape, circle))
        )
        values = np.linalg.solve(matrix.T @ matrix, matrix.T @ heights[mask]) / self.unit_nm
        if self.is_peak:
            values *= [oracle.peak_of_unit_rms(term) for term in terms]
        decimals = 3 + round(np.log10(abs(self.unit_nm)))
        return [
            round(float(value), decimals)
            for value in values[self.first : self.first + self.printed]
        ]
