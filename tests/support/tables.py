"""Made tables of text, and checks of how they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from support import oracle
from support.daemon import Daemon, Json
from support.files import FIGURE, flat
from support.flats import result_map
from support.oracle import Array
from support.writers import table

DISC = flat(24, 30).astype(float).round(4)
FIELD = oracle.part((20, 26), (12, 9, 30), FIGURE).round(4)
MAPS = pytest.mark.parametrize("heights", [DISC, FIELD], ids=["disc", "field"])


def read(daemon: Daemon, text: str | bytes, **options: Any) -> tuple[Array, Json]:
    result = daemon.measure(
        text if isinstance(text, bytes) else text.encode(), keep="none", **options
    )
    return result_map(daemon, result, "input"), result


def check(daemon: Daemon, text: str | bytes, wanted: Array, **options: Any) -> Json:
    found, result = read(daemon, text, **options)
    np.testing.assert_allclose(found, wanted, rtol=1e-6, err_msg=repr(text[:300]))
    return result


def each_line(change: Callable[[int, str], str], text: str) -> str:
    return "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


def framed(heights: Array, columns: Any = None, rows: Any = None, corner: str = "") -> str:
    text = table(heights)
    if rows is not None:
        text = each_line(lambda i, line: f"{rows[i]:g},{line}", text)
    if columns is not None:
        text = ",".join([corner] * (rows is not None) + [f"{x:g}" for x in columns]) + "\n" + text
    return text


def points(
    heights: Array,
    order: str = "xyz",
    pitch: tuple[float, float] = (0.117924, 0.117924),
    gaps: bool = True,
) -> Array:
    rows = [
        {"x": column * pitch[0] - 1, "y": 3 - row * pitch[1], "z": z, "c": column, "r": row, "i": 7}
        for (row, column), z in np.ndenumerate(heights)
        if gaps or not np.isnan(z)
    ]
    return np.array(
        [[round(row[name], 3 if name in "xy" else 9) for name in order] for row in rows]
    )


def refusal(daemon: Daemon, text: str, code: str, **options: Any) -> str:
    return daemon.post(text.encode(), **options).problem(422, code)
