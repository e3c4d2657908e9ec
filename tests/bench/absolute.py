"""Calibrations of five maps, through HTTP and to the disk, every answer checked."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from statistics import median

import numpy as np

from bench import peers
from bench.table import Row
from support.daemon import MEASUREMENTS, Daemon, Json
from support.flats import CALIBRATIONS, USUAL, Bench, Flat, flat_map, measure_all, post_set, rms
from support.oracle import Array, zernike

SIDES = {"cpu": (512, 1024, 2048), "cuda": (1024, 2048, 4096)}
NOISE_NM = 0.1


def quick_flat(rng: np.random.Generator) -> Flat:
    """Few features, since the time does not depend on them. The ripple is beyond order 10."""
    across, down = rng.uniform(30, 60, 2)
    return Flat({(2, 2): rng.normal(0, 3)}, [lambda x, y: 0.7 * np.cos(across * x + down * y)])


@cache
def set_of(side: int) -> tuple[Bench, list[Array]]:
    bench = Bench(side, make=quick_flat)
    return bench, bench.frames(USUAL, NOISE_NM)


def check_terms(found: Json, bench: Bench) -> None:
    for name, flat in found["flats"].items():
        assert abs(flat["coefficients_nm"][2] - bench.flats[name].amounts[2, 2]) < 0.05


def timed_set(daemon: Daemon, ids: list[str], method: str) -> tuple[float, Json]:
    start = time.perf_counter()
    reply = post_set(daemon, ids, USUAL, method=method)
    return 1e3 * (time.perf_counter() - start), reply.ok()


def zernike_rows(backend: str, side: int, rounds: int = 30) -> Iterator[Row]:
    """The five fits are re-analyses of the same kept frames to the same 66 terms: no upload."""
    bench, frames = set_of(side)
    with Daemon(backend=backend) as daemon:
        ids, turns = measure_all(daemon, frames, keep="frame"), []
        for _ in range(rounds):
            paths, start = [f"{MEASUREMENTS}/{id}/reanalyze" for id in ids], time.perf_counter()
            replies = [daemon.request("POST", path, basis="ansi", terms=66) for path in paths]
            fits_ms = 1e3 * (time.perf_counter() - start)
            fits_alone = sum(reply.ok()["timing"]["compute_ms"] for reply in replies)
            ours_ms, found = timed_set(daemon, ids, "zernike")
            check_terms(found, bench)
            turns.append((ours_ms, fits_ms, found["timing"]["compute_ms"], fits_alone))
    ours, fits, ours_alone, fits_alone = (median(times) for times in zip(*turns, strict=True))
    case = f"{backend}, {side}², zernike calibration"
    yield Row(f"{case}, round trip", ours, "its five fits", fits, slower_by=1.5)
    yield Row(f"{case}, compute_ms", ours_alone, "its five fits", fits_alone, slower_by=1.5)


@dataclass
class Solve:
    round_trip_ms: float
    compute_ms: float
    iterate_ms: float
    added_mib: float  # of the host's memory
    flat_b: Array


def time_pixel_solve(backend: str, side: int) -> Solve:
    bench, frames = set_of(side)
    with Daemon(backend=backend) as daemon:
        ids, turns = measure_all(daemon, frames, keep="frame"), []
        before = daemon.memory_mib()
        for _ in range(5 if backend == "cuda" else 3):
            ours_ms, found = timed_set(daemon, ids, "pixel")
            turns.append((ours_ms, found["timing"]["compute_ms"], found["timing"]["iterate_ms"]))
            drawn, added = flat_map(daemon, found, "B"), daemon.memory_mib("VmHWM") - before
            daemon.request("DELETE", f"{CALIBRATIONS}/{found['name']}")
    assert np.nanstd(drawn - bench.truth("B")) < 0.12
    round_trip, compute, iterate = (median(times) for times in zip(*turns, strict=True))
    return Solve(round_trip, compute, iterate, added, drawn)


def torch_ms(side: int, ours: Array) -> float:
    """The iteration alone, on maps that are on the device and have lost their low orders."""
    bench, frames = set_of(side)
    terms = np.stack(
        [zernike(t, bench.x, bench.y) for t in [(0, 0), (1, 1), (1, -1), (2, 2), (2, -2)]], 1
    )

    def detail(frame: Array) -> Array:
        heights = frame[bench.inside].astype(float)
        return bench.spread(heights - terms @ np.linalg.solve(terms.T @ terms, terms.T @ heights))

    solve, answers = peers.torch_cgls([detail(frame) for frame in frames], USUAL), []
    time_ms = peers.median_ms(lambda _: answers.append(solve()), 3, 1)
    assert rms(answers[-1][1].cpu().numpy() - detail(ours)) < 0.03
    return time_ms


def rows(backend: str) -> Iterator[Row]:
    for side in SIDES[backend][1:]:
        yield from zernike_rows(backend, side)
    last = None
    for side in SIDES[backend]:
        ours, case = time_pixel_solve(backend, side), f"{backend}, {side}², pixel calibration"
        if last:
            memory = f"{ours.added_mib:.0f} MiB of the host against {last.added_mib:.0f}"
            four = "four of half the side", 4 * last.round_trip_ms
            yield Row(f"{case}, round trip; {memory}", ours.round_trip_ms, *four, slower_by=1.25)
        last = ours
        if (backend, side) == ("cuda", 2048) and find_spec("torch"):
            peer = "30 iterations in PyTorch", torch_ms(side, ours.flat_b)
            yield Row(f"{case}, iterate_ms", ours.iterate_ms, *peer, faster_by=5)
            yield Row(f"{case}, compute_ms", ours.compute_ms, *peer)
        if side == 4096:
            yield Row(f"{case}, round trip", ours.round_trip_ms, "a second", 1000, slower_by=1)
