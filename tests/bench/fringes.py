"""From a camera's frames to 36 terms with PV and RMS, beside the usual open tools."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench import host, peers
from bench.run import Run
from bench.table import COLUMNS
from support import oracle
from support.daemon import BUILD, Daemon, Json
from support.files import npy
from support.fringes import FRINGE_NM, WAVELENGTH_NM, camera, error_mf, mirror, mosaic, places
from support.oracle import Array

SIDE = 2048
STEPS_DEG = 45.0 * np.arange(8)
SHAKEN: Json = {"step_error": 0.05, "piston": 0.1, "tilt": 0.05, "flicker": 0.01}
TERMS = oracle.terms_of("fringe")[:36]
DEFAULT_LANES = 3
MOSAIC_MS = 1.0
NOTE = (
    "Eight shaken 8-bit frames of 2048² with 30 fringes, or one such frame, and default options. "
    "No mask comes twice. The blemished stack has 300 specks of dust, and rough patches that "
    "leave breaks. Medians, but a mean for several lanes. The peers only demodulate at the "
    "nominal steps and unwrap."
)
MEMORY_COLUMNS = {"case": "Case", "where": "Where", "mib": "MiB"}
MEMORY_COLUMNS |= {"frames": "Float32 frames beside the upload", "verdict": "Target"}
MEMORY_NOTE = "What one measurement adds to the peak of a daemon that has measured a small one."
MOST_FRAMES = 6


@dataclass
class Scene:
    frames: Array
    truth: Array  # in fringes
    options: Json
    is_rough: bool = False


def blemish(truth: Array) -> tuple[Array, Array]:
    """The phase with rough patches, and the light that the dust lets through."""
    random = np.random.default_rng(1)
    x, y = places(*truth.shape)
    rough = sum(np.hypot(x - a, y - b) < 0.04 for a, b in random.uniform(-0.6, 0.6, (5, 2)))
    clear = np.ones(truth.shape, np.uint8)
    for row, column, size in random.integers([0, 0, 2], [SIDE, SIDE, 12], (300, 3)):
        clear[row : row + size, column : column + size] = 0
    return truth + (rough > 0) * random.normal(0, 0.13, truth.shape), clear


@cache
def scene(name: str) -> Scene:
    truth = mirror(SIDE, SIDE, 30)
    options: Json = {"interferogram": name, "wavelength_nm": WAVELENGTH_NM}
    if name == "mosaic":
        return Scene(mosaic(truth), truth, options | {"mosaic_deg": "180,90,270,0"})
    if name == "single":
        return Scene(camera(truth, np.zeros(1))[0], truth, options | {"sign": "positive-tilt-x"})
    options |= {"interferogram": "stack", "step_deg": 45}
    if name == "clean":
        return Scene(camera(truth, STEPS_DEG, **SHAKEN), truth, options)
    truth, clear = blemish(truth)
    return Scene(camera(truth, STEPS_DEG, **SHAKEN) * clear, truth, options, is_rough=True)


@cache
def planted(name: str, circle: tuple[float, float, float]) -> oracle.Fit:
    truth = scene(name).truth
    some = (slice(1, None, 4),) * 2
    x, y = (each[some] for each in oracle.coordinates(truth.shape, circle))
    inside = np.isfinite(truth[some]) & (x * x + y * y <= 1)
    heights = FRINGE_NM * truth[some][inside]
    return oracle.dense_fit(heights, x[inside], y[inside], TERMS, ["piston", "tilt"])


def check(name: str, answer: Json) -> None:
    """To a thousandth of a fringe. Noise adds to the PV, and the bench's own tilt is unknown."""
    wanted = planted(name, tuple(round(each, 2) for each in answer["circle"]))
    figures, is_rough = oracle.figures(wanted.surface), scene(name).is_rough
    assert answer["pixels"] > 0.98 * np.isfinite(scene(name).truth).sum()
    at_peak = wanted.coefficients * list(map(oracle.peak_of_unit_rms, TERMS))
    assert max(abs(answer["coefficients_nm"] - at_peak)[3:]) < 1e-3 * FRINGE_NM
    assert abs(answer["rms_nm"] - figures["rms_nm"]) < 1e-3 * FRINGE_NM
    assert abs(answer["pv_nm"] - figures["pv_nm"]) < (0.5 if is_rough else 0.03) * FRINGE_NM
    assert answer["doubted"] == is_rough


@cache
def flatd_ms(backend: str, name: str, lanes: int = 1) -> float:
    """On one lane, from the upload to the figures; on several, from each answer to the next."""
    host.free_gpu()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npy")
        path.write_bytes(npy(scene(name).frames))
        rounds, options = 200 if backend == "cuda" else 9, json.dumps(scene(name).options)
        words = [BUILD / "tests/fringes", backend, lanes, rounds, options, path, path]
        timed = json.loads(subprocess.check_output(list(map(str, words))))
    for answer in timed["answers"]:
        check(name, answer)
    return float(timed["each_ms"] if lanes > 1 else median(a["ms"] for a in timed["answers"]))


def demodulator(backend: str, frames: Array) -> Callable[[], tuple[Array, Array]]:
    """Gives the pixels without fringes and the phase, in the host's memory."""
    weights = np.array([np.cos(np.radians(STEPS_DEG)), -np.sin(np.radians(STEPS_DEG))], np.float32)

    def solve(library: Any, x: Any, y: Any) -> tuple[Any, Any]:
        modulation = library.hypot(x, y)
        return modulation < 0.25 * modulation.max(), library.arctan2(y, x)

    if backend == "cpu":
        return lambda: solve(np, *np.tensordot(weights, frames, 1))
    torch = host.torch()
    pinned, resident = torch.from_numpy(frames).pin_memory(), torch.from_numpy(weights).cuda()

    def on_gpu() -> tuple[Array, Array]:
        counts = pinned.cuda(non_blocking=True).float()
        hidden, phase = solve(torch, *torch.tensordot(resident, counts, 1))
        return hidden.cpu().numpy(), phase.cpu().numpy()

    return on_gpu


def peer_ms(backend: str, name: str) -> float:
    unwrap = host.need("skimage.restoration").unwrap_phase
    demodulate, maps = demodulator(backend, scene(name).frames), []
    masked = host.need("numpy.ma").masked_where
    demodulate()
    time_ms = peers.median_ms(lambda _: maps.append(unwrap(masked(*demodulate()))), 3, 0)
    for found in maps:
        assert error_mf(found.filled(np.nan) / (2 * np.pi), scene(name).truth) < 30
    return time_ms


def beside_peer(backend: str, name: str) -> Iterable[float]:
    return flatd_ms(backend, name), peer_ms(backend, name)


def beside_copy(lanes: int) -> Iterable[float]:
    """A stack has the bytes of two float32 frames."""
    return flatd_ms("cuda", "clean", lanes), 2 * peers.bare_copy_ms("cuda", SIDE)


def beside_stack(backend: str, name: str) -> Iterable[float]:
    return flatd_ms(backend, name), flatd_ms(backend, "clean")


def mosaic_rate(lanes: int) -> Iterable[float]:
    return flatd_ms("cuda", "mosaic", lanes), MOSAIC_MS


def used_bytes(daemon: Daemon, backend: str) -> int:
    """The GPU's pool gives nothing back, so what is in use there is its peak."""
    if backend == "cpu":
        return 1024 * int(host.field_of(f"/proc/{daemon.process.pid}/status", "VmHWM").split()[0])
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]
    return int(subprocess.check_output(query)) << 20


def memory_figures(backend: str, side: int) -> Json:
    blemished = scene("blemished")
    frames, small = (
        blemished.frames[:, nearest[:, None], nearest]
        for nearest in (np.arange(each) * SIDE // each for each in (side, 256))
    )
    host.need_room(backend, 5 * frames.nbytes)
    with Daemon(backend=backend, lanes=1) as daemon:
        daemon.measure(npy(small), keep="none", **blemished.options)
        before = used_bytes(daemon, backend)
        result = daemon.measure(npy(frames), keep="none", **blemished.options)
        added = used_bytes(daemon, backend) - before
    assert result["phase"]["breaks"] > 0
    beside = (added - frames.nbytes) / (4 * side * side)
    verdict = f"{MOST_FRAMES}: {'met' if beside <= MOST_FRAMES else 'MISSED'}"
    return {"mib": added / 2**20, "frames": beside, "verdict": verdict}


def measure(run: Run) -> None:
    backend, compare = run.backend, run.report.compare
    on_gpu = backend == "cuda"
    run.report.table(COLUMNS, note=NOTE)
    start = "from pinned memory" if on_gpu else "one thread"
    peer = f"{'PyTorch' if on_gpu else 'NumPy'}, then scikit-image"
    for name, factor in (("clean", 200 if on_gpu else 15), ("blemished", 100 if on_gpu else 6)):
        compare(
            f"a {name} stack, {start}", peer, partial(beside_peer, backend, name), faster_by=factor
        )
    for case, name in (("a mosaic", "mosaic"), ("a single frame", "single")):
        compare(f"{case}, {start}", "a clean stack", partial(beside_stack, backend, name))
    for lanes in (DEFAULT_LANES, 2 * DEFAULT_LANES) if on_gpu else ():
        pipelined = f"pipelined over {lanes} lanes"
        compare(
            f"a clean stack, {pipelined}", "bare copy", partial(beside_copy, lanes), slower_by=2
        )
        compare(
            f"a mosaic, {pipelined}", "1,000 a second", partial(mosaic_rate, lanes), slower_by=1
        )
    run.report.table(MEMORY_COLUMNS, "Memory", MEMORY_NOTE)
    for side in [SIDE] + [round(SIDE * 10**0.5)] * (not run.quick):
        labels = {"case": f"a blemished stack of {side}²", "where": "GPU" if on_gpu else "host"}
        run.report.attempt(labels, partial(memory_figures, backend, side))
