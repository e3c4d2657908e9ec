"""Parts whose phase is known, in fringes, and what an interferometer would make of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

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


def camera(
    phase: Array,
    steps_deg: Array,
    seed: int = 0,
    noise: float = 1,
    exposure: float = 1,
    step_error: float = 0,
    piston: float = 0,
    tilt: float = 0,
    flicker: float = 0,
    gamma: float = 1,
    speckle: float = 0.03,
) -> Array:
    """Frames of 8 bits under uneven light. Piston and tilt are radians RMS, and noise is counts.

    The modulation is 90 counts at the brightest, and an exposure over 1.2 saturates. A step may
    be a whole map.
    """
    random = np.random.default_rng(seed)
    x, y = (0.9 * each for each in places(*phase.shape))
    grain = ndimage.gaussian_filter(random.normal(size=phase.shape), 2)
    light = np.exp(-0.7 * (x * x + (y + 0.1) ** 2)) * (1 + speckle * grain / grain.std())
    frames = []
    for step in np.radians(steps_deg):
        shake = random.normal(size=4) * [piston, tilt, tilt, flicker]
        angle = 2 * np.pi * phase + step * (1 + step_error) + shake[0] + shake[1] * x + shake[2] * y
        level = np.nan_to_num(115 + 90 * np.cos(angle), nan=30) * light * exposure * (1 + shake[3])
        frames.append(255 * (level / 255) ** (1 / gamma) + noise * random.normal(size=phase.shape))
    return np.asarray(np.clip(np.rint(frames), 0, 255), np.uint8)


def mosaic(phase: Array, cell_deg: Sequence[float] = (180, 90, 270, 0), **keys: Any) -> Array:
    rows, columns = np.indices(phase.shape)
    return np.asarray(
        camera(phase, np.reshape(cell_deg, (2, 2))[None, rows % 2, columns % 2], **keys)[0]
    )


def error_mf(found: Array, truth: Array) -> float:
    """The RMS of the difference less its plane, in thousandths of a fringe."""
    both = np.isfinite(found + truth)
    plane = np.column_stack([np.ones(both.sum()), *np.nonzero(both)])
    left = (found - truth)[both]
    return 1e3 * float(np.std(left - plane @ np.linalg.lstsq(plane, left, rcond=None)[0]))
