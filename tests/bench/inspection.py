"""The whole inspection of one frame, and the filters, beside NumPy and SciPy or PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import fft, ndimage

from bench import peers
from bench.inputs import frames_of, terms_fitted
from bench.links import measure_on_lane
from bench.table import Row
from support import inspection, oracle
from support.daemon import Daemon, Json
from support.oracle import Array

PIXEL_MM, WINDOW_PX, BAND_MM = 0.1, 256, (2.5, 33)
ALL = {"metrics": "all", "window_mm": WINDOW_PX * PIXEL_MM, "bands_mm": "{}-{}".format(*BAND_MM)}


@dataclass
class Kit:
    """What NumPy and PyTorch spell differently."""

    library: Any
    put: Callable[[Array], Any]
    get: Callable[[Any], Array]
    double: Callable[[Any], Any]
    rfft2: Callable[[Any], Any]
    tails: Callable[[Any, int], tuple[Any, Any]]  # so many of the least and greatest, rising


def numpy_kit() -> Kit:
    def tails(values: Array, count: int) -> tuple[Array, Array]:
        parted = np.partition(values, [count - 1, -count])
        return np.sort(parted[:count]), np.sort(parted[-count:])

    return Kit(np, np.asarray, np.asarray, lambda a: a.astype(float), fft.rfft2, tails)


def torch_kit() -> Kit:
    import torch

    return Kit(
        torch,
        lambda a: torch.as_tensor(a).cuda(),
        lambda a: a.cpu().numpy(),
        lambda a: a.double(),
        torch.fft.rfft2,
        lambda a, count: (a.topk(count, largest=False).values, a.topk(count).values.flip(0)),
    )


def window_sums(values: Any) -> Any:
    down = values.cumsum(0)
    across = (down[WINDOW_PX:] - down[:-WINDOW_PX]).cumsum(1)
    return across[:, WINDOW_PX:] - across[:, :-WINDOW_PX]


def peer_inspection(kit: Kit, first: Array) -> Callable[[Any], Json]:
    """All that depends on the mask alone is kept warm, and the basis and the FFT are float32."""
    side, put, library = len(first), kit.put, kit.library
    index, x, y = peers.disc_pixels(first)
    basis = put(np.empty((37, len(index)), np.float32))
    gram = np.zeros((37, 37))
    for start in range(0, len(index), 1 << 18):
        piece = np.s_[start : start + (1 << 18)]
        last = put(oracle.zernike((12, 0), x[piece], y[piece]))
        rows = peers.zernike_rows(library, terms_fitted(36), put(x[piece]), put(y[piece]))
        exact = library.vstack([rows, last])
        basis[:, piece] = exact
        gram += kit.get(exact @ exact.T)
    radial = [i for i, (_, m) in enumerate(inspection.FRINGE) if m == 0]
    rings = basis[radial]
    frequency = np.hypot(fft.rfftfreq(side, PIXEL_MM), fft.fftfreq(side, PIXEL_MM)[:, None])
    in_band = (frequency >= 1 / BAND_MM[1]) & (frequency < 1 / BAND_MM[0])
    band = np.flatnonzero(in_band)
    weights = np.where(band % in_band.shape[1], 2, 1) / (side**2 * len(index))
    whole = np.flatnonzero(window_sums(np.isfinite(first).astype(float)) == WINDOW_PX**2)
    axis = np.arange(side, dtype=float)
    centres = axis[WINDOW_PX:] - (WINDOW_PX - 1) / 2
    index, band, weights, whole, axis, centres = map(
        put, (index, band, weights, whole, axis, centres)
    )

    def rms(values: Any) -> Any:
        return (values * values).mean() ** 0.5

    def pv(values: Any) -> Any:
        return values.max() - values.min()

    def combined(amounts: Array, terms: Any) -> Any:
        return put(amounts.astype(np.float32)) @ terms[: len(amounts)]

    def worst_window(image: Any) -> Any:
        count, z = WINDOW_PX**2, kit.double(image)
        sums = window_sums(z)
        across = window_sums(z * axis) - centres * sums
        down = window_sums(z * axis[:, None]) - centres[:, None] * sums
        plane = sums**2 / count + (across**2 + down**2) / (count * (count - 1) / 12)
        return ((window_sums(z * z) - plane).take(whole).max() / count) ** 0.5

    def inspect(frame: Any) -> Json:
        frame = put(frame)
        heights = frame.take(index)
        moments = kit.get(basis @ heights).astype(float)
        plane, sphere, full = (np.linalg.solve(gram[:n, :n], moments[:n]) for n in (3, 4, 36))
        rest = np.linalg.solve(
            gram[np.ix_(radial, radial)], (moments - gram[:, :4] @ sphere)[radial]
        )
        surface, irregular, residual = (heights - combined(a, basis) for a in (plane, sphere, full))
        symmetric = combined(rest, rings)
        lows, highs = kit.tails(surface, len(index) // 500 + 1)
        image = library.full_like(frame, np.nan)
        image.ravel()[index] = surface
        squares = (image[1:-1, 2:] - image[1:-1, :-2]) ** 2 + (
            image[2:, 1:-1] - image[:-2, 1:-1]
        ) ** 2
        squares = squares[~library.isnan(squares)] / (2 * PIXEL_MM) ** 2
        image[library.isnan(image)] = 0
        worst = worst_window(image)
        image.ravel()[index] = residual  # all 36 terms are longer than the band
        waves = kit.rfft2(image).take(band)
        pvr = pv(surface - residual) + 3 * rms(residual)
        found = {
            "pvr_nm": min(pv(surface), max(pvr, 6 * rms(residual))),
            "pvq_nm": (highs - lows).min(),
            "sa_nm": abs(surface).mean(),
            "power_nm": 2 * sphere[3],
            "seidel.coma_nm": 3 * np.hypot(full[6], full[7]),
            "iso.b_nm": pv(irregular),
            "iso.c_nm": pv(symmetric),
            "iso.rmst_nm": rms(surface),
            "iso.rmsi_nm": rms(irregular),
            "iso.rmsa_nm": rms(irregular - symmetric),
            "slope.rms_urad": squares.mean() ** 0.5,
            "slope.max_urad": squares.max() ** 0.5,
            "subaperture.rms_nm": worst,
            "band.rms_nm": (abs(waves) ** 2 * weights).sum() ** 0.5,
        }
        return {name: float(value) for name, value in found.items()}

    return inspect


def checked_peer(kit: Kit, first: Array, found: Json) -> Callable[[Any], Json]:
    peer = peer_inspection(kit, first)
    for path, wanted in peer(first).items():
        group, _, name = path.rpartition(".")
        within = found["bands"][0] if group == "band" else found.get(group, found)
        np.testing.assert_allclose(within[name], wanted, rtol=2e-3, err_msg=path)
    return peer


def options_for(frame: Array) -> Json:
    return {"width": len(frame), "unit": "nm", "pixel_mm": PIXEL_MM, "keep": "none"}


def measure(daemon: Daemon, frame: Array, **options: object) -> Json:
    return daemon.measure(frame.data.cast("B"), **options_for(frame) | options)  # type: ignore[arg-type]


def on_lane(daemon: Daemon, frame: Array, **options: object) -> Json:
    return measure_on_lane(daemon, frame.data.cast("B"), **options_for(frame) | options)


def compute_ms(daemon: Daemon, frames: list[Array], **options: object) -> float:
    times = [on_lane(daemon, frame, **options)["timing"]["compute_ms"] for frame in frames * 3]
    return float(np.median(times[2:]))


def spotted_ms(daemon: Daemon, frame: Array) -> float:
    """With 0.1% new dropouts in every frame, once the lane has stopped caching their masks."""
    times, whole = [], measure(daemon, frame, **ALL)["metrics"]
    for seed in range(20):
        spotted = frame.copy()
        spotted.flat[np.random.default_rng(seed).integers(frame.size, size=frame.size // 1000)] = (
            np.nan
        )
        result = on_lane(daemon, spotted, **ALL)
        times.append(result["timing"]["compute_ms"])
        for group, name in ("iso", "rmsi_nm"), ("slope", "rms_urad"), ("subaperture", "rms_nm"):
            np.testing.assert_allclose(
                result["metrics"][group][name], whole[group][name], rtol=2e-3
            )
    return float(np.median(times[11:]))


def window_row(daemon: Daemon, backend: str, frames: list[Array]) -> Row:
    narrow, wide = (
        compute_ms(daemon, frames, metrics="subaperture", window_mm=side * PIXEL_MM)
        for side in (8, 1024)
    )
    return Row(f"{backend}, subaperture of 1024 pixels", wide, "of 8", narrow, slower_by=1.25)


def cpu_rows(frames: list[Array]) -> Iterator[Row]:
    with Daemon(backend="cpu", threads=1, recent_mib=0) as daemon:
        idle_mib = daemon.memory_mib()
        ours = peers.median_ms(lambda i: measure(daemon, frames[i % len(frames)], **ALL), 8)
        held = (daemon.memory_mib("VmHWM") - idle_mib) * 2**20 / frames[0].nbytes
        found = measure(daemon, frames[0], **ALL)["metrics"]
        windows = window_row(daemon, "cpu", frames)
        steady, spotted = compute_ms(daemon, frames[:2], **ALL), spotted_ms(daemon, frames[0])
    peer = checked_peer(numpy_kit(), frames[0], found)
    theirs = peers.median_ms(lambda i: peer(frames[i % len(frames)]), 4, 0)
    case = f"cpu, {len(frames[0])}², metrics=all over HTTP, in {held:.1f} frames of memory"
    yield Row(case, ours, "warm NumPy and SciPy", theirs, faster_by=5)
    yield Row("cpu, the same with new dropouts each time", spotted, "a steady mask", steady)
    yield windows


def cuda_rows(frames: list[Array]) -> Iterator[Row]:
    """Both start from a frame in pinned memory, and end with the figures on the host."""
    with Daemon(backend="cuda", threads=1, recent_mib=0) as daemon:
        ours, usual = (
            compute_ms(daemon, frames * 2, **ALL),
            compute_ms(daemon, frames, metrics="all"),
        )
        spotted = spotted_ms(daemon, frames[0])
        found = measure(daemon, frames[0], **ALL)["metrics"]
        yield window_row(daemon, "cuda", frames)
    case = f"cuda, {len(frames[0])}², metrics=all"
    yield Row(case, ours, "the limit", 15, slower_by=1)
    yield Row(f"{case}, default window and band", usual, "the limit", 15, slower_by=1)
    yield Row(f"{case}, new dropouts each time", spotted, "a steady mask", ours, slower_by=1.3)
    if find_spec("torch"):
        import torch

        peer = checked_peer(torch_kit(), frames[0], found)
        pinned = [torch.from_numpy(frame).pin_memory() for frame in frames]
        theirs = peers.median_ms(lambda i: peer(pinned[i % len(pinned)]), 20)
        yield Row(case, ours, "warm PyTorch", theirs, faster_by=3)


def filter_rows(backend: str, frames: list[Array]) -> Iterator[Row]:
    """flatd's times include the fit before the filter and the one after it."""

    def scipy_filter(kind: str, cutoff_px: int, _: int) -> object:
        if kind == "median":
            return ndimage.median_filter(frames[0], cutoff_px)
        return inspection.smoothed(frames[0], kind, cutoff_px)

    with Daemon(backend=backend, threads=1, recent_mib=0) as daemon:
        for kind, cutoff_px in [
            ("box", 5),
            ("box", 501),
            ("gaussian", 21),
            ("gaussian", 501),
            ("median", 7),
        ]:
            yield Row(
                f"{backend}, {len(frames[0])}², {kind} low-pass of {cutoff_px} pixels",
                compute_ms(daemon, frames, filter=kind, lowpass_px=cutoff_px),
                "scipy.ndimage",
                peers.median_ms(partial(scipy_filter, kind, cutoff_px), 1, 0),
            )


def rows(backend: str) -> Iterator[Row]:
    yield from (cuda_rows if backend == "cuda" else cpu_rows)(frames_of(4096))
    yield from filter_rows(backend, frames_of(2048))
