"""Lots of parts whose PV is known, and published examples to fill them with."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from support.daemon import Client, Json
from support.files import flat, npy

STATISTICS = "/v1/statistics"
GAUGE = f"{STATISTICS}/gauge"
_SHAPE = flat(24, 28)

# The individuals chart in section 6.3.2.2 of the NIST/SEMATECH e-Handbook of Statistical Methods.
NIST_FLOW_RATES = [49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]

# The study in AIAG's Measurement Systems Analysis, 4th edition, as [part, operator, trial].
AIAG_STUDY = np.reshape(
    [
        [0.29, 0.41, 0.64, 0.08, 0.25, 0.07, 0.04, -0.11, -0.15],
        [-0.56, -0.68, -0.58, -0.47, -1.22, -0.68, -1.38, -1.13, -0.96],
        [1.34, 1.17, 1.27, 1.19, 0.94, 1.34, 0.88, 1.09, 0.67],
        [0.47, 0.50, 0.64, 0.01, 1.03, 0.20, 0.14, 0.20, 0.11],
        [-0.80, -0.92, -0.84, -0.56, -1.20, -1.28, -1.46, -1.07, -1.45],
        [0.02, -0.11, -0.21, -0.20, 0.22, 0.06, -0.29, -0.67, -0.49],
        [0.59, 0.75, 0.66, 0.47, 0.55, 0.83, 0.02, 0.01, 0.21],
        [-0.31, -0.20, -0.17, -0.63, 0.08, -0.34, -0.46, -0.56, -0.49],
        [2.26, 1.99, 2.01, 1.80, 2.12, 2.19, 1.77, 1.45, 1.87],
        [-1.36, -1.25, -1.31, -1.68, -1.62, -1.50, -1.49, -1.77, -2.16],
    ],
    (10, 3, 3),
)


def with_pv(pv_nm: float) -> bytes:
    """A frame that has this PV without its piston and tilt. A negative one turns it over."""
    inside = np.isfinite(_SHAPE)
    plane = np.stack([np.ones(inside.sum()), *np.nonzero(inside)], axis=1)
    heights = _SHAPE.astype(float)
    heights[inside] -= plane @ np.linalg.lstsq(plane, heights[inside], rcond=None)[0]
    return npy((heights * pv_nm / np.ptp(heights[inside])).astype(np.float32))


def measure_lot(client: Client, pvs_nm: Iterable[float], **options: Any) -> list[Json]:
    return [
        client.measure(with_pv(pv_nm), **{"part": f"P{number}"} | options)
        for number, pv_nm in enumerate(pvs_nm, 1)
    ]


def measure_study(client: Client, pvs_nm: Any, **options: Any) -> list[Json]:
    """Given as [part, operator, trial], and measured a round of trials at a time."""
    return [
        client.measure(with_pv(pv_nm), part=f"P{part + 1}", operator="ABCD"[by], **options)
        for (_, by, part), pv_nm in np.ndenumerate(np.transpose(pvs_nm))
    ]
