"""From a file's bytes to a float32 frame, at a usual size and at ten times its pixels."""

import io
import subprocess
import tempfile
from collections.abc import Callable, Iterator

import numpy as np

from bench import peers
from bench.table import Row
from support import writers
from support.daemon import BUILD
from support.files import flat, npy
from support.oracle import Array

SIDES = (1024, 3238)
TEXT_SIDES = (512, 1619)
BINARY = ("zygo-dat", "wyko-opd", "wyko-opd i16", "zygo-datx", "4d-h5", "4d", "fits", "fits i16")
OTHER = ("4d-h5 gzip", "zygo-asc", "zygo-xyz", "codev-int", "zemax-sag", "dftfringe-wft", "json")
Writer = Callable[[Array], bytes]
TABLES: dict[str, Writer] = {
    "csv, 9 digits": lambda heights: writers.table(heights).encode(),
    "csv, 19 digits": lambda heights: writers.table(heights, style="%.18e").encode(),
    "csv, whole numbers": lambda heights: writers.table(heights * 1e3, style="%.0f").encode(),
    "csv, spaces, 3 decimals": lambda heights: writers.table(heights, " ", style="%.3f").encode(),
}


def decode_ms(file: bytes, heights: Array) -> tuple[float, float]:
    """Its own time, and a memcpy's of the file or of the frame, whichever is larger."""
    with tempfile.NamedTemporaryFile() as saved:
        saved.write(file)
        saved.flush()
        printed = subprocess.check_output([BUILD / "tests/decode", saved.name, "13"])
    ours, copy, mean_square = np.loadtxt(io.BytesIO(printed))[4:].T
    np.testing.assert_allclose(mean_square, np.nanmean(heights.astype(float) ** 2), rtol=1e-4)
    return float(np.median(ours)), float(np.median(copy))


def loadtxt_ms(file: bytes) -> float:
    separator = "," if b"," in file[:99] else None
    with tempfile.NamedTemporaryFile() as saved:
        saved.write(file)
        saved.flush()
        return peers.median_ms(lambda _: np.loadtxt(saved.name, delimiter=separator), 3, 1)


def rows() -> Iterator[Row]:
    for names, sides in ((("npy f64", *BINARY), SIDES), ((*TABLES, *OTHER), TEXT_SIDES)):
        maps = {side: flat(side, side) for side in sides}
        for name in names:
            times = []
            for side, heights in maps.items():
                every = writers.every_format((side * 0.53, side * 0.48, side * 0.45)) | TABLES
                file = npy(heights.astype(float)) if name == "npy f64" else every[name](heights)
                ours, copy = decode_ms(file, heights * (1e3 if "whole" in name else 1))
                times.append(ours)
                if name in TABLES:
                    yield Row(
                        f"{name}, {side}²", ours, "numpy.loadtxt", loadtxt_ms(file), faster_by=1
                    )
                elif sides is SIDES:
                    yield Row(f"{name}, {side}²", ours, "memcpy", copy, slower_by=8)
            if sides is TEXT_SIDES:
                yield Row(
                    f"{name}, {sides[1]}²",
                    times[1],
                    f"ten of {sides[0]}²",
                    10 * times[0],
                    slower_by=1.5,
                )
