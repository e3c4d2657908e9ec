"""Frames as bytes, and results as things to compare."""

import io
import struct
from typing import Any

import numpy as np

from support.daemon import Json
from support.oracle import Array, part

ZYGO_NO_DATA = 2147483640
FIGURE = {(0, 0): -30, (1, 1): 40, (1, -1): -25, (2, 0): 60, (2, -2): 15, (3, 1): -9, (4, 0): 5.0}


def flat(rows: int = 60, columns: int = 70) -> Array:
    """A lopsided part, off centre, so that any flip or transposition shows."""
    circle = (columns * 0.53, rows * 0.48, min(rows, columns) * 0.45)
    heights = part((rows, columns), circle, FIGURE)
    return (heights + np.random.default_rng(0).normal(size=heights.shape)).astype(np.float32)


def npy(array: Array, version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    writer: Any = np.lib.format
    writer.write_array(file, array, version)
    return file.getvalue()


def from_npy(data: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(data)))


def zygo(counts: Array, version: int = 1, **fields: Any) -> bytes:
    """A Zygo binary file with a 6 x 5 intensity block. `fields` override the header's."""
    rows, columns = counts.shape
    header = bytearray(4096 if version == 3 else 834)
    layout: dict[str, tuple[int, str, Any]] = {
        "magic": (0, "I", 0x881B036E + version),
        "format": (4, "H", version),
        "header_size": (6, "I", len(header)),
        "intensity_width": (52, "H", 6),
        "intensity_height": (54, "H", 5),
        "intensity_frames": (56, "H", 1),
        "intensity_size": (60, "I", 60),
        "x": (64, "H", 90),
        "y": (66, "H", 13),
        "width": (68, "H", columns),
        "height": (70, "H", rows),
        "phase_size": (72, "I", 4 * counts.size),
        "scale": (164, "f", 0.5),
        "wavelength_m": (168, "f", 632.8e-9),
        "obliquity": (176, "f", 1),
        "pixel_m": (184, "f", 0),
        "resolution": (218, "H", 1),
        "camera_rows": (236, "H", 0),
    }
    for name, (offset, kind, value) in layout.items():
        struct.pack_into(">" + kind, header, offset, fields.pop(name, value))
    assert not fields, fields
    phase = np.where(np.isnan(counts), ZYGO_NO_DATA, counts.astype(float)).astype(">i4")
    return bytes(header) + b"\x55" * 60 + phase.tobytes()


def numbers(result: Json) -> list[float]:
    """Every measured figure of a result."""
    figures = [value for value in result["surface"].values() if isinstance(value, float | int)]
    return [
        *result["fit"]["coefficients_nm"],
        *figures,
        *result["residual"].values(),
        *(value for name, value in result["aperture"].items() if name != "diameter_mm"),
    ]


def warnings(result: Json) -> dict[str, str]:
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


CORPUS_FILES = [
    "4sight-mirror-pounding.h5",
    "4sight-roughness.h5",
    "4sight-round.h5",
    "bath-203mm.wft",
    "codev-grid.int",
    "gpi-flat-70a.dat",
    "metropro-pco2.asc",
    "metropro-round-50mm.dat",
    "mx-flat01.asc",
    "mx-flat01.dat",
    "mx-flat04-format3.dat",
    "mx-strip-mirror.datx",
    "vision-float.opd",
    "vision-int16.opd",
    "wfs-no-units.fits",
]


def doubts(result: Json) -> list[str]:
    """Those that withheld the verdict, which must then be undecided."""
    verdict = result["verdict"]
    assert (verdict["outcome"] == "undecided") == bool(verdict["doubts"])
    assert verdict["pass"] == (verdict["outcome"] == "pass")
    return list(verdict["doubts"])


def bundle(signature: bytes, *parts: bytes) -> bytes:
    whole = signature + struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    for each in parts:
        whole += bytes(-len(whole) % 64) + each
    return whole
