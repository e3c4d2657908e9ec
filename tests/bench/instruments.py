"""The frames that instruments really send: their own integers, less a map, with a trim."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from statistics import median
from time import perf_counter

import numpy as np

from bench import peers
from bench.run import Run
from bench.table import COLUMNS
from support.daemon import Daemon, Json
from support.files import npy, zygo
from support.oracle import Array

SADDLE_NM, STEP_NM = 100, 632.8 / 2 / 32768
WARM_UP, ROUNDS = 12, 36
RECENT_MIB = 128  # so that the warm-up fills it, and no timed upload lands in new pages
REAL = "Zygo .dat less a map, with trim=5 and new dropouts"
NOTE = (
    "Through HTTP with keep=none. The GPU's time is the lane's, from the pinned upload to the "
    "result. The CPU's is the round trip, with one thread."
)


@cache
def counts(side: int) -> Array:
    """Astigmatism with noise, in steps of STEP_NM."""
    x = np.linspace(-1, 1, side, dtype="f4")
    noise = np.random.default_rng(0).standard_normal((side, side), "f4")
    saddle = np.rint((SADDLE_NM * (x**2 - x[:, None] ** 2) + noise) / STEP_NM)
    return np.where(x**2 + x[:, None] ** 2 <= 1, saddle, np.nan)


def zygo_file(heights: Array) -> tuple[bytes, Json]:
    return zygo(heights), {}


def int16(heights: Array) -> tuple[bytes, Json]:
    whole = np.nan_to_num(np.rint(STEP_NM * heights), nan=-32768).astype("i2")
    return npy(whole), {"invalid": -32768, "unit": "nm"}


def floats(dtype: str, order: str, heights: Array) -> tuple[bytes, Json]:
    array = (STEP_NM * heights).astype(dtype)
    return npy(np.asfortranarray(array) if order == "columns" else array), {"unit": "nm"}


FILES: dict[str, Callable[[Array], tuple[bytes, Json]]] = {
    "float32": partial(floats, "<f4", "rows"),
    "Zygo .dat": zygo_file,
    "int16": int16,
    "float64": partial(floats, "<f8", "rows"),
    "big-endian columns": partial(floats, ">f4", "columns"),
}


def with_dropouts(heights: Array, seed: int) -> Array:
    lost = np.random.default_rng(seed).integers(heights.size, size=heights.size // 1000)
    np.put(heights := heights.copy(), lost, np.nan)
    return heights


@cache
def timed_ms(backend: str, side: int, name: str) -> tuple[float, int]:
    """Also gives the frame's bytes."""
    planted_nm, times = float(SADDLE_NM), []
    with Daemon(
        backend=backend, threads=1 if backend == "cpu" else None, recent_mib=RECENT_MIB
    ) as daemon:
        if name == REAL:
            error = daemon.measure(zygo_file(np.rint(counts(side) / 4))[0], keep="frame")
            more = {"subtract": error["id"], "trim": 5}
            frames = (zygo_file(with_dropouts(counts(side), seed)) for seed in range(ROUNDS))
            planted_nm *= 0.75
        else:
            more, frames = {}, (each for each in [FILES[name](counts(side))] * ROUNDS)
        for body, options in frames:
            start = perf_counter()
            result = daemon.measure(body, keep="none", **options | more)
            trip_ms = 1e3 * (perf_counter() - start)
            times.append(result["timing"]["compute_ms"] if backend == "cuda" else trip_ms)
            wanted_nm = planted_nm * (2 * result["aperture"]["radius"] / (side - 1)) ** 2
            assert abs(result["fit"]["coefficients_nm"][4] / wanted_nm - 1) < 1e-3
    return median(times[WARM_UP:]), len(body)


def beside_copy(name: str) -> Iterable[float]:
    time_ms, size = timed_ms("cuda", 4096, name)
    return time_ms, peers.bare_copy_ms("cuda", 4096) * size / (4 * 4096**2)


def beside_float32(name: str) -> Iterable[float]:
    return timed_ms("cpu", 2048, name)[0], timed_ms("cpu", 2048, "float32")[0]


def measure(run: Run) -> None:
    run.report.table(COLUMNS, note=NOTE)
    for name in [*FILES, REAL]:
        if run.backend == "cuda":
            goal = 1.5 if name == REAL else 1.25
            run.report.compare(
                f"4096², {name}",
                "a bare copy of its bytes",
                partial(beside_copy, name),
                slower_by=goal,
            )
        elif name != "float32":
            run.report.compare(
                f"2048², {name}", "float32", partial(beside_float32, name), slower_by=1.3
            )
