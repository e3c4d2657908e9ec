"""Stitching, averaging, matching another program's table, and the PSF."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np

from bench import host, peers
from bench.run import Run
from bench.table import COLUMNS
from bench.torch_stitch import Stitch
from support import conventions
from support.daemon import BUILD, MEASUREMENTS, Daemon, Json
from support.files import npy
from support.flats import levelled, measure_all
from support.oracle import Array
from support.shop import places, post, stitch_rows, with_plane

SIDE, APART_PX, NOISE_NM, PIXEL_MM = 1024, 600, 0.2, 0.1
# The part's figure: each wave's height in nanometres, and its radians to a pixel along x and y.
WAVES = [(40, 0.0011 + 0.0007j), (9, 0.004 - 0.009j), (2, 0.031 + 0.012j), (1, -0.02 + 0.07j)]
MATCH_MS = 2000
REPEATS, REPEAT_SIDE = 16, 2048
NOTE = (
    "A square array of round maps of 1024², 600 pixels apart, with stage errors of 2 pixels and "
    "0.2 nm of noise. The solve runs from maps on the back end to the blended map there, with one "
    "thread. A round trip is through HTTP, with default settings and keep=none."
)


def figure(x: Array, y: Array) -> Array:
    """On the grid of these columns and rows."""
    heights = np.zeros((len(y), len(x)))
    for size, wave in WAVES:
        heights += size * np.outer(np.exp(1j * wave.imag * y), np.exp(1j * wave.real * x)).real
    return heights


@cache
def scene(across: int) -> tuple[Array, Array, Array]:
    """The maps, with their stated and their true centres as x + iy."""
    rng, own = np.random.default_rng(0), places(SIDE)
    stated = APART_PX * (np.arange(across) - 1j * np.arange(across)[:, None]).ravel()
    true = stated + np.append(0, rng.normal(0, 2, (len(stated) - 1, 2)) @ [1, 1j])
    outside = np.where(abs(own) <= SIDE / 2 - 2, 0, np.nan)
    seen = (figure(own[0].real + at.real, own[:, 0].imag + at.imag) + outside for at in true)
    return np.stack([with_plane(each, rng, NOISE_NM) for each in seen]), stated, true


def as_pixels(centres: Array) -> Array:
    return np.stack([centres.real, -centres.imag], 1)


@cache
def solved(backend: str, across: int) -> Json:
    maps, stated, true = scene(across)
    host.free_gpu()
    with tempfile.TemporaryDirectory() as folder:
        maps.tofile(Path(folder, "maps"))
        words = [
            BUILD / "tests/stitch",
            backend,
            9 if backend == "cuda" else 3,
            Path(folder, "maps"),
            SIDE,
        ]
        words += [f"{column},{row}" for column, row in as_pixels(stated)]
        answer: Json = json.loads(subprocess.check_output(list(map(str, words))))
    assert abs(answer["moves"] - as_pixels(true - stated)).max() < 0.1
    assert answer["mismatch_nm"] < 1.5 * NOISE_NM
    return answer


def solve_ms(backend: str, across: int) -> float:
    return float(median(solved(backend, across)["ms"]))


def beside_torch(across: int) -> Iterable[float]:
    maps, stated, true = scene(across)
    rounds, answers = solved("cuda", across)["rounds"], []
    peer = Stitch(host.torch().from_numpy(maps).cuda(), as_pixels(stated))
    time_ms = peers.median_ms(lambda _: answers.append(peer.run(rounds)), 3, 1)
    for found, whole in answers:
        assert abs(found - as_pixels(true)).max() < 0.1
        assert float(whole.isfinite().float().mean()) > 0.9
    return solve_ms("cuda", across), time_ms


def timed_ms(ask: Callable[[], Json], check: Callable[[Json], None], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = ask()
        times.append(1e3 * (time.perf_counter() - start))
        check(answer)
    return times


@cache
def round_trip(backend: str, across: int) -> tuple[float, float]:
    """Its time, and the daemon's peak memory in MiB."""
    maps, stated, true = scene(across)
    x = np.arange(-SIDE / 2, APART_PX * (across - 1) + SIDE / 2, 8)
    is_seen = sum(abs(x - 1j * x[:, None] - centre) <= SIDE / 2 - 2 for centre in true) > 0
    planted_nm = np.nanstd(levelled(np.where(is_seen, figure(x, -x), np.nan)))

    def check(result: Json) -> None:
        found = [complex(row["x_mm"], row["y_mm"]) / PIXEL_MM for row in result["stitch"]["maps"]]
        assert abs(found - true).max() < 0.1
        assert abs(result["surface"]["rms_nm"] - planted_nm) < NOISE_NM

    with Daemon(backend=backend) as daemon:
        rows = stitch_rows(
            measure_all(daemon, maps, pixel_mm=PIXEL_MM, keep="frame"), stated, PIXEL_MM
        )
        times = timed_ms(
            lambda: post(daemon, "stitches", maps=rows, refine="position", keep="none").ok(),
            check,
            3,
        )
        return median(times), daemon.memory_mib("VmHWM")


def in_proportion(time_ms: Callable[[int], float]) -> Iterable[float]:
    return time_ms(10), 4 * time_ms(5)


def average_beside_fits(backend: str) -> Iterable[float]:
    """The fits are of the stored frames, as the average's are, so neither time has an upload."""
    rng, own = np.random.default_rng(0), places(REPEAT_SIDE)
    part = figure(own[0].real, own[:, 0].imag)
    part[abs(own) > REPEAT_SIDE / 2 - 2] = np.nan
    planted_nm = np.nanstd(levelled(part))

    def check_fit(result: Json) -> None:
        assert abs(result["surface"]["rms_nm"] - np.hypot(planted_nm, NOISE_NM)) < 0.01

    def check(result: Json) -> None:
        assert abs(result["surface"]["rms_nm"] - planted_nm) < 0.01
        assert abs(result["average"]["repeatability_nm"] / NOISE_NM - 1) < 0.01
        assert abs(result["average"]["noise_nm"] * np.sqrt(REPEATS) / NOISE_NM - 1) < 0.01

    with Daemon(backend=backend) as daemon:
        ids = [
            daemon.measure(npy(with_plane(part, rng, NOISE_NM)), keep="frame")["id"]
            for _ in range(REPEATS)
        ]

        def fit_ms(id: str) -> float:
            path = f"{MEASUREMENTS}/{id}/reanalyze"
            return timed_ms(lambda: daemon.request("POST", path, keep="none").ok(), check_fit, 1)[0]

        fits = [sum(map(fit_ms, ids)) for _ in range(5)]
        times = timed_ms(lambda: post(daemon, "averages", ids=ids, keep="none").ok(), check, 5)
    return median(times), median(fits)


def slowest_match(backend: str, count: int) -> Iterable[float]:
    heights, times = conventions.part(SIDE, 0), []

    def check(program: conventions.Program, answer: Json) -> None:
        (found,) = answer["matches"]
        assert (found["options"]["basis"], found["unit_nm"]) == (
            program.basis,
            abs(program.unit_nm),
        )
        assert found["options"]["invert"] == (program.unit_nm < 0)
        assert found["rms_error_nm"] < 1e-3

    with Daemon(backend=backend, threads=1) as daemon:
        id = daemon.measure(npy(heights), wavelength_nm=conventions.WAVELENGTH_NM)["id"]
        for program in map(conventions.Program.random, range(count)):
            asked = partial(
                post, daemon, f"measurements/{id}/match", coefficients=program.table(heights)
            )
            times += timed_ms(lambda asked=asked: asked().ok(), partial(check, program), 1)  # type: ignore[misc]
    return max(times), MATCH_MS


def psf_beside_numpy(backend: str) -> Iterable[float]:
    heights = conventions.part(SIDE, 0)
    light = {"wavelength_nm": 2e4, "metrics": "psf", "keep": "none"}
    field = np.nan_to_num(np.exp(4j * np.pi * levelled(heights) / 2e4))
    strehl = abs(field.sum() / np.count_nonzero(field)) ** 2
    with Daemon(backend=backend, threads=1) as daemon:
        results = [daemon.measure(npy(heights), **light) for _ in range(7)]
    assert all(abs(each["metrics"]["psf"]["strehl"] - strehl) < 1e-4 for each in results)
    peer_ms = peers.median_ms(
        lambda _: np.fft.rfft2(abs(np.fft.fft2(field, (2 * SIDE,) * 2)) ** 2), 3, 0
    )
    return median(each["timing"]["compute_ms"] for each in results), peer_ms


def measure(run: Run) -> None:
    backend, compare = run.backend, run.report.compare
    run.report.table(COLUMNS, note=NOTE)
    if backend == "cuda":
        compare(
            "100 maps, the solve", "the same in PyTorch", partial(beside_torch, 10), faster_by=5
        )
    solve, trip = partial(solve_ms, backend), lambda across: round_trip(backend, across)[0]
    compare("100 maps, the solve", "four times 25 maps", partial(in_proportion, solve))
    compare("100 maps, a round trip", "four times 25 maps", partial(in_proportion, trip))
    compare(
        "an average of 16 maps of 2048², a round trip",
        "their 16 fits",
        partial(average_beside_fits, backend),
    )
    count = 5 if run.quick else 100
    compare(
        f"match, the slowest of {count} conventions",
        "2 s",
        partial(slowest_match, backend, count),
        slower_by=1,
    )
    compare("a fit with metrics=psf", "NumPy's two transforms", partial(psf_beside_numpy, backend))
    run.report.table({"case": "Case", "mib": "MiB"}, "Memory")
    run.report.attempt(
        {"case": "the daemon's peak, with 100 maps"}, lambda: {"mib": round_trip(backend, 10)[1]}
    )
