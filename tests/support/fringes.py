"""Parts whose phase is known, in fringes, and what an interferometer would make of them."""

import numpy as np

from support.oracle import Array

WAVELENGTH_NM = 632.8
FRINGE_NM = WAVELENGTH_NM / 2


def places(rows: int, columns: int) -> tuple[Array, Array]:
    """x and y in units of the part's radius, with y up. The part is a little off centre."""
    radius = 0.45 * min(rows, columns)
    row, column = np.mgrid[:rows, :columns]
    return (column - 0.51 * columns) / radius, (0.49 * rows - row) / radius


def mirror(rows: int = 192, columns: int = 200, fringes: float = 6, figure: float = 1) -> Array:
    """So many fringes of tilt, with astigmatism, coma, spherical and a bump. NaN outside."""
    x, y = places(rows, columns)
    rr = x * x + y * y
    form = 0.12 * (x * x - y * y) + 0.07 * (3 * rr - 2) * x - 0.6 * rr * (rr - 1)
    form += 0.1 * np.exp(-((x + 0.3) ** 2 + (y - 0.25) ** 2) / 0.025)
    return np.where(rr <= 1, fringes * (0.4 * x - 0.3 * y) + figure * form + 0.2, np.nan)


def with_spider(phase: Array, width: float = 0.06) -> Array:
    """Four vanes and a central obscuration, which leave four islands."""
    x, y = places(*phase.shape)
    return np.where(
        (np.minimum(abs(x), abs(y)) < width / 2) | (x * x + y * y < 0.06), np.nan, phase
    )


def wrap(phase: Array, noise: float | Array = 0.0, seed: int = 0) -> Array:
    """From -1/2 to 1/2. The noise is in each quadrature, for a modulation of 1."""
    real, imaginary = noise * np.random.default_rng(seed).normal(size=(2, *phase.shape))
    return np.asarray(np.angle(np.exp(2j * np.pi * phase) + real + 1j * imaginary) / (2 * np.pi))


def wrong_pixels(found: Array, truth: Array) -> int:
    """Those over half a fringe from the truth, once the commonest whole number is taken off."""
    turns = np.rint(found - truth)[np.isfinite(found)]
    return int((turns != np.median(turns)).sum())
