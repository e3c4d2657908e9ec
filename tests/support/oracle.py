"""The right answers, by the slow and obvious route: a dense float64 least-squares solve.

Nothing here shares code or method with the engine.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import eval_jacobi

Array = NDArray[Any]
Term = tuple[int, int]
Circle = tuple[float, float, float]

# How near to these answers the engine must come, as shares of the height range.
PROMISE, PROMISE_IN_DOUBLE = 2e-6, 1e-9

REMOVABLE: dict[str, list[Term]] = {
    "piston": [(0, 0)],
    "tilt": [(1, 1), (1, -1)],
    "power": [(2, 0)],
    "astigmatism": [(2, 2), (2, -2)],
    "coma": [(3, 1), (3, -1)],
    "spherical": [(4, 0)],
}


def fringe_index(n: int, m: int) -> int:
    return (1 + (n + abs(m)) // 2) ** 2 - 2 * abs(m) + (m < 0)


def noll_index(n: int, m: int) -> int:
    first = n * (n + 1) // 2 + abs(m)
    return first + 1 if m == 0 or (first % 2 == 0) != (m > 0) else first


def terms_of(basis: str) -> list[Term]:
    """Every term that the basis has, in its order, from the published index formulas."""
    ansi = [(n, m) for n in range(41) for m in range(-n, n + 1, 2)]
    fringe = [
        term
        for i, term in enumerate(sorted(ansi, key=lambda term: fringe_index(*term)), 1)
        if fringe_index(*term) == i
    ]
    return {
        "ansi": ansi,
        "noll": sorted(ansi, key=lambda term: noll_index(*term)),
        "fringe": [*fringe[:36], (12, 0)],
        "fringe-extended": fringe,
    }[basis]


def peak_of_unit_rms(term: Term) -> float:
    return float(np.sqrt((term[0] + 1) * (2 if term[1] else 1)))


def zernike(term: Term, x: Array, y: Array) -> Array:
    """At unit peak."""
    n, m = term
    rho, theta = np.hypot(x, y), np.arctan2(y, x)
    radial = rho ** abs(m) * eval_jacobi((n - abs(m)) // 2, 0, abs(m), 2 * rho**2 - 1)
    return np.asarray(radial * (np.cos(m * theta) if m >= 0 else np.sin(-m * theta)))


def design(terms: list[Term], x: Array, y: Array) -> Array:
    """One column a term, at unit RMS."""
    return np.stack([zernike(term, x, y) * peak_of_unit_rms(term) for term in terms], axis=1)


def coordinates(shape: tuple[int, ...], circle: Circle, aspect: float = 1) -> tuple[Array, Array]:
    row, column = np.indices(shape)
    cx, cy, radius = circle
    return (column - cx) / radius, (cy - row) * aspect / radius


def within(shape: tuple[int, ...], circle: Circle, aspect: float = 1) -> Array:
    return np.asarray(np.hypot(*coordinates(shape, circle, aspect)) <= 1 + 1e-6 / circle[2])


def part(
    shape: tuple[int, ...], circle: Circle, amounts: dict[Term, float], aspect: float = 1
) -> Array:
    """A disc of these unit-peak terms, NaN outside."""
    x, y = coordinates(shape, circle, aspect)
    inside = within(shape, circle, aspect)
    heights = np.where(inside, 0.0, np.nan)
    for term, amount in amounts.items():
        heights[inside] += amount * zernike(term, x[inside], y[inside])
    return heights


def is_smallest_circle(mask: Array, circle: Circle, aspect: float = 1) -> bool:
    """It is, exactly when it holds every pixel and its centre lies amid those on its rim."""
    x, y = (axis[mask] for axis in coordinates(mask.shape, circle, aspect))
    rho = np.hypot(x, y)
    rim = rho > 1 - 1e-9
    if rho.max() > 1 + 1e-9 or not rim.any():
        return False
    _, miss = nnls(np.stack([x[rim], y[rim], np.ones(rim.sum())]), np.array([0.0, 0, 1]))
    return bool(miss < 1e-7)


@dataclass
class Fit:
    coefficients: Array  # at unit RMS
    condition: float
    fitted: Array  # these three are over the pixels that take part
    residual: Array
    surface: Array


def dense_fit(heights: Array, x: Array, y: Array, terms: list[Term], remove: list[str]) -> Fit:
    heights = heights.astype(float)
    matrix = design(terms, x, y)
    level = heights.mean()
    coefficients, _, _, singular = np.linalg.lstsq(matrix, heights - level, rcond=None)
    fitted = matrix @ coefficients + level
    coefficients[0] += level
    surface = heights
    if remove:
        removed = design([term for name in remove for term in REMOVABLE[name]], x, y)
        surface = heights - removed @ np.linalg.lstsq(removed, heights, rcond=None)[0]
    return Fit(coefficients, singular[0] / singular[-1], fitted, heights - fitted, surface)


def figures(values: Array) -> dict[str, float]:
    return {
        "pv_nm": float(np.ptp(values)),
        "rms_nm": float(np.sqrt(np.mean(values**2))),
        "peak_nm": float(values.max()),
        "valley_nm": float(values.min()),
    }
