"""The whole inspection of one frame, and the filters, beside NumPy and SciPy."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import fft, ndimage

from bench import peers
from bench.table import Row
from support import inspection, oracle
from support.daemon import MEASUREMENTS, Daemon, Json
from support.oracle import Array

PIXEL_MM, WINDOW_PX, BAND_MM = 0.1, 256, (2.5, 33)
ALL = {"metrics": "all", "window_mm": WINDOW_PX * PIXEL_MM, "bands_mm": "{}-{}".format(*BAND_MM)}


def window_sums(values: Array) -> Array:
    down = values.cumsum(axis=0)
    across = (down[WINDOW_PX:] - down[:-WINDOW_PX]).cumsum(axis=1)
    return np.asarray(across[:, WINDOW_PX:] - across[:, :-WINDOW_PX])


def numpy_inspection(first: Array) -> Callable[[Array], Json]:
    """All that depends on the mask alone is kept warm, and the basis and the FFT are float32."""
    side = len(first)
    index, x, y = peers.disc_pixels(first)
    basis = np.empty((37, len(index)), np.float32)
    gram = np.zeros((37, 37))
    for start in range(0, len(index), 1 << 18):
        piece = np.s_[start : start + (1 << 18)]
        exact = np.vstack(
            [peers.fringe_rows(np, x[piece], y[piece]), oracle.zernike((12, 0), x[piece], y[piece])]
        )
        basis[:, piece] = exact
        gram += exact @ exact.T
    radial = [i for i, (_, m) in enumerate(inspection.FRINGE) if m == 0]
    rings = basis[radial]
    hann = np.zeros(first.shape, np.float32)
    hann.flat[index] = np.cos(np.pi * np.hypot(x, y) / 2) ** 2
    frequency = np.hypot(fft.rfftfreq(side, PIXEL_MM), fft.fftfreq(side, PIXEL_MM)[:, None])
    in_band = (frequency >= 1 / BAND_MM[1]) & (frequency < 1 / BAND_MM[0])
    band = np.flatnonzero(in_band)
    weights = np.where(band % in_band.shape[1], 2, 1) / (side**2 * np.sum(hann**2, dtype=float))
    whole = window_sums(np.isfinite(first).astype(float)) == WINDOW_PX**2
    axis = np.arange(side, dtype=float)
    centres = axis[WINDOW_PX:] - (WINDOW_PX - 1) / 2

    def rms(values: Array) -> float:
        return float(np.sqrt(np.square(values).mean()))

    def worst_window(image: Array) -> float:
        count, z = WINDOW_PX**2, image.astype(float)
        sums = window_sums(z)
        across = window_sums(z * axis) - centres * sums
        down = window_sums(z * axis[:, None]) - centres[:, None] * sums
        plane = sums**2 / count + (across**2 + down**2) / (count * (count - 1) / 12)
        return float(np.sqrt((window_sums(z * z) - plane)[whole].max() / count))

    def inspect(frame: Array) -> Json:
        heights = frame.take(index)
        moments = (basis @ heights).astype(float)
        plane, sphere, full = (np.linalg.solve(gram[:n, :n], moments[:n]) for n in (3, 4, 36))
        rest = np.linalg.solve(
            gram[np.ix_(radial, radial)], (moments - gram[:, :4] @ sphere)[radial]
        )
        surface = heights - plane.astype(np.float32) @ basis[:3]
        irregular = heights - sphere.astype(np.float32) @ basis[:4]
        residual = heights - full.astype(np.float32) @ basis[:36]
        symmetric = rest.astype(np.float32) @ rings
        spare = len(index) // 500
        parted = np.partition(surface, [spare, -spare - 1])
        image = np.full(frame.shape, np.nan, np.float32)
        image.ravel()[index] = surface
        squares = (image[1:-1, 2:] - image[1:-1, :-2]) ** 2 + (
            image[2:, 1:-1] - image[:-2, 1:-1]
        ) ** 2
        squares = squares[~np.isnan(squares)] / (2 * PIXEL_MM) ** 2
        image[np.isnan(image)] = 0
        waves = fft.rfft2(image * hann).take(band)
        return {
            "pvr_nm": np.ptp(surface - residual) + 3 * rms(residual),
            "pvq_nm": (np.sort(parted[-spare - 1 :]) - np.sort(parted[: spare + 1])).min(),
            "sa_nm": np.abs(surface).mean(),
            "power_nm": 2 * sphere[3],
            "seidel.coma_nm": 3 * np.hypot(full[6], full[7]),
            "iso.b_nm": np.ptp(irregular),
            "iso.c_nm": np.ptp(symmetric),
            "iso.rmst_nm": rms(surface),
            "iso.rmsi_nm": rms(irregular),
            "iso.rmsa_nm": rms(irregular - symmetric),
            "slope.rms_urad": np.sqrt(squares.mean()),
            "slope.max_urad": np.sqrt(squares.max()),
            "subaperture.rms_nm": worst_window(image),
            "band.rms_nm": np.sqrt(np.abs(waves) ** 2 @ weights),
        }

    return inspect


def measure(daemon: Daemon, frame: Array, **options: object) -> Json:
    body = frame.data.cast("B")
    given = {"width": len(frame), "unit": "nm", "pixel_mm": PIXEL_MM, "keep": "none"} | options
    return daemon.request("POST", MEASUREMENTS, body, **given).ok()  # type: ignore[arg-type]


def compute_ms(daemon: Daemon, frames: list[Array], **options: object) -> float:
    times = [measure(daemon, frame, **options)["timing"]["compute_ms"] for frame in frames * 2]
    return float(np.median(times[2:]))


def inspection_rows(frames: list[Array]) -> Iterator[Row]:
    with Daemon(threads=1, recent_mib=0) as daemon:
        idle_mib = daemon.memory_mib()
        ours = peers.median_ms(lambda i: measure(daemon, frames[i % len(frames)], **ALL), 8)
        held = (daemon.memory_mib("VmHWM") - idle_mib) * 2**20 / frames[0].nbytes
        found = measure(daemon, frames[0], **ALL)["metrics"]
        narrow, wide = (
            compute_ms(daemon, frames, metrics="subaperture", window_mm=side * PIXEL_MM)
            for side in (8, 1024)
        )
    peer = numpy_inspection(frames[0])
    for path, wanted in peer(frames[0]).items():
        group, _, name = path.rpartition(".")
        within = found["bands"][0] if group == "band" else found.get(group, found)
        np.testing.assert_allclose(within[name], wanted, rtol=2e-3, err_msg=path)
    theirs = peers.median_ms(lambda i: peer(frames[i % len(frames)]), 4, 0)
    case = f"cpu, {len(frames[0])}², metrics=all over HTTP, in {held:.1f} frames of memory"
    yield Row(case, ours, "warm NumPy and SciPy", theirs, faster_by=5)
    yield Row("cpu, subaperture of 1024 pixels", wide, "of 8", narrow, slower_by=1.25)


def filter_rows(frames: list[Array]) -> Iterator[Row]:
    """flatd's times include the fit before the filter and the one after it."""

    def scipy_filter(kind: str, cutoff_px: int, _: int) -> object:
        if kind == "median":
            return ndimage.median_filter(frames[0], cutoff_px)
        return inspection.smoothed(frames[0], kind, cutoff_px)

    with Daemon(threads=1, recent_mib=0) as daemon:
        for kind, cutoff_px in [
            ("box", 5),
            ("box", 501),
            ("gaussian", 21),
            ("gaussian", 501),
            ("median", 7),
        ]:
            yield Row(
                f"cpu, {len(frames[0])}², {kind} low-pass of {cutoff_px} pixels",
                compute_ms(daemon, frames, filter=kind, lowpass_px=cutoff_px),
                "scipy.ndimage",
                peers.median_ms(partial(scipy_filter, kind, cutoff_px), 3, 0),
            )


def rows(frames_of: Callable[[int], list[Array]]) -> Iterator[Row]:
    yield from inspection_rows(frames_of(4096))
    yield from filter_rows(frames_of(2048))
