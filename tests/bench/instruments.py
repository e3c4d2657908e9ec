"""The frames that instruments really send: their own integers, less a reference, with a trim."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from statistics import median
from time import perf_counter
from urllib.parse import urlencode

import numpy as np

from bench import links, peers
from bench.load import Load, heard
from bench.run import Run
from bench.table import COLUMNS
from support import flats
from support.daemon import Daemon, Json
from support.files import npy, zygo
from support.oracle import Array

SADDLE_NM, STEP_NM = 100, 632.8 / 2 / 32768
REFERENCE_NM = 25  # of the same astigmatism
WARM_UP, ROUNDS = 12, 30
RECENT_MIB = 128  # so that the warm-up fills it, and no timed upload lands in new pages
REAL = "Zygo .dat with reference, trim=5 and new dropouts"
LESS_A_MAP = "Zygo .dat less a map, with trim=5"
NOTE = (
    "The GPU's time is the lane's, from the pinned upload to the result, but for the last row. "
    "That and the CPU's are round trips through HTTP. The CPU has one thread and keep=none."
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


def against_reference(daemon: Daemon, side: int) -> Json:
    """The options for a calibrated flat that falls a little short of the part's rim."""
    bench = flats.Bench(size=256)
    bench.flats["A"] = flats.Flat({(2, 2): REFERENCE_NM / 6**0.5})
    name = flats.calibrate(daemon, bench.frames(flats.USUAL), flats.USUAL, method="zernike")["name"]
    centre = (side - 1) / 2
    return {
        "reference": f"{name}/A",
        "reference_circle": f"{centre},{centre},{centre - 1}",
        "trim": 5,
    }


def timed_frames(daemon: Daemon, side: int, name: str) -> Iterator[tuple[bytes, Json]]:
    if name == REAL:
        options = against_reference(daemon, side)
        for seed in range(ROUNDS):
            yield zygo(with_dropouts(counts(side), seed), x=0, y=0), options
    elif name == LESS_A_MAP:
        system = daemon.measure(
            zygo(np.rint(counts(side) * REFERENCE_NM / SADDLE_NM)), keep="frame"
        )
        yield from [(zygo(counts(side)), {"subtract": system["id"], "trim": 5})] * ROUNDS
    else:
        yield from [FILES[name](counts(side))] * ROUNDS


def check(result: Json, side: int, name: str) -> None:
    scale = 2 * result["aperture"]["radius"] / (side - 1)
    wanted_nm = (SADDLE_NM - REFERENCE_NM * (name not in FILES)) * scale**2
    assert abs(result["fit"]["coefficients_nm"][4] / wanted_nm - 1) < 2e-3


def beside_copy(name: str, side: int = 4096) -> Iterable[float]:
    times = []
    with Daemon(backend="cuda", recent_mib=RECENT_MIB) as daemon:
        for body, options in timed_frames(daemon, side, name):
            result = links.measure_on_lane(daemon, body, keep="none", **options)
            check(result, side, name)
            times.append(result["timing"]["compute_ms"])
    return median(times[WARM_UP:]), bare_copy_ms(side) * len(body) / (4 * side**2)


@cache
def bare_copy_ms(side: int) -> float:
    return peers.bare_copy_ms("cuda", side)


def round_trip_ms(
    client: links.LeanHttp, side: int, name: str, body: bytes, options: Json
) -> float:
    query, start = urlencode({"default_unit": "nm"} | options), perf_counter()
    reply = client.measure(body, query)
    trip_ms = 1e3 * (perf_counter() - start)
    check(json.loads(reply), side, name)
    return trip_ms


def beside_sink(side: int = 4096) -> Iterable[float]:
    """Each frame goes to the sink before and after."""
    pairs = []
    with Load(side) as load:
        daemon, size = load.daemon("cuda", recent_mib=RECENT_MIB), len(zygo(counts(side)))
        port = heard(load.start(lambda pipe: links.run_tcp_sink(size, pipe.send)))
        client, sink = links.LeanHttp(daemon.port), links.connected(port)

        def sink_ms(body: bytes) -> float:
            start = perf_counter()
            sink.sendall(body)
            assert int(sink.recv(32)) == size
            return 1e3 * (perf_counter() - start)

        for body, options in timed_frames(daemon, side, REAL):
            before = sink_ms(body)
            ours = round_trip_ms(client, side, REAL, body, options | {"keep": "result"})
            pairs.append((ours, (before + sink_ms(body)) / 2))
    return [median(times) for times in zip(*pairs[WARM_UP:], strict=True)]


def beside_float32(name: str, side: int = 2048) -> Iterable[float]:
    """The two take turns, each on a daemon of its own."""
    names, times = (name, "float32"), defaultdict(list)
    with ExitStack() as stack:
        daemons = [
            stack.enter_context(Daemon(backend="cpu", threads=1, recent_mib=RECENT_MIB))
            for _ in names
        ]
        clients = [links.LeanHttp(daemon.port) for daemon in daemons]
        for pair in zip(*map(timed_frames, daemons, [side] * 2, names), strict=True):
            for client, own, (body, options) in zip(clients, names, pair, strict=True):
                times[own].append(
                    round_trip_ms(client, side, own, body, options | {"keep": "none"})
                )
    return [median(times[own][WARM_UP:]) for own in names]


def measure(run: Run) -> None:
    run.report.table(COLUMNS, note=NOTE)
    for name in [*FILES, LESS_A_MAP, REAL]:
        if run.backend == "cuda":
            goal = 1.25 if name in FILES else 1.5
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
    if run.backend == "cuda":
        run.report.compare(
            "4096², the same through HTTP with keep=result",
            "a bare TCP sink",
            beside_sink,
            slower_by=1.15,
        )
