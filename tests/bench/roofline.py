"""The measured ceilings, and each kernel of the fit by its counted bytes and operations."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import host, peers
from bench.inputs import TERMS, terms_fitted
from bench.run import Run
from bench.timings import Case
from support.daemon import Json

# Where a timing has each kernel's time, and the stage whose precision it works in.
FIGURES = {
    "valid mask": ("valid_mask_ms", None),
    "row sums": ("sums_ms", "solve"),
    "rebuild": ("rebuild_ms", "surface"),
    "dense pass": ("surface_ms", "surface"),
}
CEILING_COLUMNS = {"ceiling": "Ceiling", "rate": "Measured", "unit": "Unit"}
CEILING_NOTE = (
    "In PyTorch on a GPU, and in NumPy on one thread of a CPU. A copy counts the bytes read and "
    "written, and the roof takes the greater bandwidth. Arithmetic is that of a large matrix "
    "product, without TF32; in float64 a GPU may use tensor cores for it, which these kernels "
    "do not."
)
KERNEL_COLUMNS = {
    "kernel": "Kernel",
    "variant": "Case",
    "side": "Side",
    "bits": "Bits",
    "ms": "ms",
    "bytes_a_pixel": "Bytes a pixel",
    "operations_a_pixel": "Operations a pixel",
    "gb_per_s": "GB/s",
    "gflop_per_s": "GFLOP/s",
    "bound": "Roof",
    "percent_of_roof": "% of it",
}
KERNEL_NOTE = (
    "Times run from a pass's start to its result on the host, so they include the launch and the "
    "wait. The valid mask is a new one, and covers the frame. The rest cover the disc, but "
    "a GPU's row sums also check a steady mask over the whole frame, in place of that pass. "
    "A third of the counted operations are plain additions, so the "
    "arithmetic roof, which is that of fused ones, is out of reach. "
    "Up to 1024², the inputs may stay in a cache and pass the memory's roof."
)


def counts(kernel: str, case: Case, bits: int) -> tuple[float, float]:
    """Bytes and operations for each pixel, counted from the sources.

    A fused multiply-add is two operations, and a comparison one. Work for each row is left out.
    """
    degree, read = max(terms_fitted(case.terms))[0], 4 + 1 / 8  # the height and its bit of the mask
    place = 1 + 4 + 1  # height - pivot; t, in two parts; 2t
    tally = 1 + 2 + 2  # what is left; its extremes; its square, summed
    if (
        kernel == "valid mask"
    ):  # gpu/fit/valid_mask.cu, optics/cpu/cpu.c: is it finite, and is it the marker?
        return read, 2
    if kernel == "row sums":  # gpu/fit/moments.cu, optics/cpu/simd_typed.h
        extremes, recurrence, sums = 2, 1 + 2 * (degree - 1), degree + 1
        operations = place + extremes + recurrence + sums
        if case.backend == "cpu":
            return read, operations
        frame = 4 / math.pi  # its pixels for each of the disc's
        return frame * read, operations + frame * 2
    if (
        kernel == "rebuild"
    ):  # gpu/fit/deviations.cu, simd_typed.h: Clenshaw for the fit and for a plane
        return read, place + (3 * degree + 3) + 3 + 2 * tally
    # gpu/dense/residuals.cu, optics/cpu/dense.c: both fits are rebuilt and projected, with a
    # multiply-add an image each time. The CPU rebuilds the plane from its three images alone.
    images = 3 * case.terms + (3 if case.backend == "cpu" else case.terms)
    return read + case.terms * bits / 8, 2 * images + 2 * tally


def kernels(backend: str, sides: list[int]) -> Iterator[tuple[str, str, Case]]:
    """At the largest size, or for the dense pass the largest whose images fit."""
    yield "valid mask", "any terms", Case(backend, max(sides), "changing")
    for kernel in ("row sums", "rebuild"):
        for terms in TERMS:
            yield kernel, f"{terms} terms", Case(backend, max(sides), terms=terms)
    for method in ("mixed", "direct"):
        each = [Case(backend, side, method=method) for side in sorted(sides)]
        yield "dense pass", method, next((c for c in reversed(each) if c.fits()), each[0])


def cases(backend: str, sides: list[int]) -> list[Case]:
    return [case for _, _, case in kernels(backend, sides)]


def giga_rate(amount: float, work: Any, answer: float) -> float:
    """`work` returns one value of its result. Fetching that waits for a GPU."""

    def checked(_: int) -> None:
        assert float(work()) == answer

    return amount / peers.median_ms(checked, 5, 2) / 1e6


def ceilings(backend: str) -> dict[str, float]:
    host.free_gpu()
    library: Any
    library, place, count, side = np, {}, 2**26, 1536
    if backend == "cuda":
        library, place, count, side = host.torch(), {"device": peers.GPU}, 2**29, 8192
    source = library.ones(count, dtype=library.float64, **place)
    target = library.zeros_like(source)

    def copy() -> Any:
        target[:] = source
        return target[-1]

    def products(kind: str) -> float:
        left, right = (
            library.ones((side, side), dtype=getattr(library, kind), **place) for _ in "lr"
        )
        return giga_rate(2 * side**3, lambda: (left @ right)[-1, -1], side)

    return {
        "copy": giga_rate(16 * count, copy, 1),
        "read": giga_rate(16 * count, lambda: source @ target, count),
        "float32": products("float32"),
        "float64": products("float64"),
    }


def placed(run: Run, roofs: dict[str, float], kernel: str, case: Case) -> Json:
    timing, (time, stage) = run.timings[case], FIGURES[kernel]
    pixels, bits = (timing["pixels"], timing[f"{stage}_bits"]) if stage else (case.side**2, 32)
    size, operations = counts(kernel, case, bits)
    pace = pixels / timing[time] / 1e6
    shares = {
        "memory": size * pace / max(roofs["copy"], roofs["read"]),
        "arithmetic": operations * pace / roofs[f"float{bits}"],
    }
    bound = max(shares, key=shares.__getitem__)
    return {
        "bits": bits,
        "ms": timing[time],
        "pixels": pixels,
        "bytes_a_pixel": size,
        "operations_a_pixel": operations,
        "gb_per_s": size * pace,
        "gflop_per_s": operations * pace,
        "bound": bound,
        "percent_of_roof": 100 * shares[bound],
    }


def measure(run: Run) -> None:
    roofs = ceilings(run.backend)
    run.report.table(CEILING_COLUMNS, "Ceilings", CEILING_NOTE)
    for name, rate in roofs.items():
        unit = "GFLOP/s" if name.startswith("float") else "GB/s"
        run.report.add({"ceiling": name, "rate": rate, "unit": unit})
    run.report.table(KERNEL_COLUMNS, "Kernels", KERNEL_NOTE)
    for kernel, variant, case in kernels(run.backend, run.sides):
        labels = {"kernel": kernel, "variant": variant, "side": case.side}
        run.report.attempt(labels, partial(placed, run, roofs, kernel, case))
