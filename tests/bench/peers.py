"""What flatd's engine is measured against: warm dense bases, prysm, CGLS and a bare copy.

The fits keep their basis warm, take the mask as unchanged, and are spared flatd's second pair of
figures.
"""

import math
import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from statistics import median
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bench import host
from bench.inputs import LEAST_INPUTS, TERMS, Answer, check, disc_area, frames_of, terms_fitted
from support.flats import Setup
from support.oracle import Array, Term

Fit = Callable[[int], Answer]  # of the input with that number
GPU = "cuda"
TORCH_BLOCK = 2**29  # values of the basis; 36 terms at 4096² are one block
NUMPY_PIECE = 2**13  # pixels whose terms are worked out together, within the processor's cache


def median_ms(step: Callable[[int], object], rounds: int, warm_up: int = 3) -> float:
    times = []
    for i in range(warm_up + rounds):
        start = time.perf_counter()
        step(i)
        times.append(time.perf_counter() - start)
    return 1e3 * median(times[warm_up:])


def zernike_rows(library: Any, terms: list[Term], x: Any, y: Any) -> Any:
    """A row for each term at unit peak, in NumPy or PyTorch. The recurrence holds at order 40."""
    rho, theta = library.hypot(x, y), library.arctan2(y, x)
    radial = {(0, 0): library.ones_like(rho)}
    for n in range(1, max(terms)[0] + 1):
        radial[n, n] = rho * radial[n - 1, n - 1]
        for m in range(n % 2, n, 2):
            beside = radial[n - 1, abs(m - 1)] + radial[n - 1, m + 1]
            radial[n, m] = rho * beside - radial[n - 2, m]
    orders = {m for _, m in terms}
    around = {m: library.cos(m * theta) if m >= 0 else library.sin(-m * theta) for m in orders}
    return library.stack([radial[n, abs(m)] * around[m] for n, m in terms])


def disc_pixels(frame: Array) -> tuple[Array, Array, Array]:
    index = np.flatnonzero(~np.isnan(frame))
    row, column = np.divmod(index, len(frame))
    radius = (len(frame) - 1) / 2
    return index, column / radius - 1, 1 - row / radius


def numpy_dense(frames: list[Array], terms: list[Term]) -> Fit:
    """float64, with the basis and its Cholesky factor kept warm."""
    index, x, y = disc_pixels(frames[0])
    basis = np.empty((len(terms), len(index)))
    for first in range(0, len(index), NUMPY_PIECE):
        piece = slice(first, first + NUMPY_PIECE)
        basis[:, piece] = zernike_rows(np, terms, x[piece], y[piece])
    factor = cho_factor(basis @ basis.T)

    def fit(which: int) -> Answer:
        heights = frames[which].take(index).astype(np.float64)
        coefficients = cho_solve(factor, basis @ heights, check_finite=False)
        heights -= coefficients @ basis
        return coefficients, float(np.ptp(heights)), math.sqrt(heights @ heights / len(heights))

    return fit


def prysm_dense(frames: list[Array], terms: list[Term]) -> Fit:
    """Its own least squares, on a warm basis that is one array and has only the disc's pixels."""
    from prysm import polynomials, util

    index, x, y = disc_pixels(frames[0])
    rho, theta = np.hypot(x, y), np.arctan2(y, x)
    basis = np.array(list(polynomials.zernike_nm_sequence(terms, rho, theta, norm=False)))

    def fit(which: int) -> Answer:
        heights = frames[which].take(index)
        coefficients = polynomials.lstsq(basis, heights)
        residual = heights - polynomials.sum_of_2d_modes(basis, coefficients)
        return coefficients, util.pv(residual), util.rms(residual)

    return fit


def as_graphs(torch: Any, work: Callable[[int], Any], inputs: int) -> Callable[[int], Any]:
    """Records the work on each input as a CUDA graph, which then takes a single launch."""
    aside = torch.cuda.Stream()
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        work(0)
    torch.cuda.synchronize()
    graphs, outputs = [torch.cuda.CUDAGraph() for _ in range(inputs)], []
    for which, graph in enumerate(graphs):
        with torch.cuda.graph(graph):
            outputs.append(work(which))
        graph.replay()  # the first time is slower

    def replay(which: int) -> Any:
        graphs[which].replay()
        return outputs[which]

    return replay


def torch_dense(frames: list[Array], terms: list[Term], recorded: bool = False) -> Fit:
    """float32 on the GPU, with the basis and its inverse kept warm and one transfer back."""
    torch = host.torch()
    index, x, y = (torch.from_numpy(array).to(GPU) for array in disc_pixels(frames[0]))
    blocks, gram = [], 0
    for pixels, *place in zip(
        *(a.split(TORCH_BLOCK // len(terms)) for a in (index, x, y)), strict=True
    ):
        exact = zernike_rows(torch, terms, *place)
        gram += exact @ exact.T
        blocks.append((pixels, exact.float()))
        del exact
    inverse = torch.linalg.inv(gram).float()
    resident = [torch.from_numpy(frame).to(GPU).ravel() for frame in frames]

    def on_the_device(which: int) -> Any:
        parts = [(basis, resident[which][pixels]) for pixels, basis in blocks]
        coefficients = inverse @ reduce(operator.add, (basis @ heights for basis, heights in parts))
        figures = []
        for basis, heights in parts:
            residual = heights.addmv_(basis.T, coefficients, alpha=-1)
            figures += [*torch.aminmax(residual), torch.linalg.vector_norm(residual)]
        return torch.cat([coefficients, torch.stack(figures)])

    work = as_graphs(torch, on_the_device, len(frames)) if recorded else on_the_device

    def fit(which: int) -> Answer:
        found = work(which).tolist()
        lows, highs, norms = (found[len(terms) + i :: 3] for i in range(3))
        rms = math.hypot(*norms) / math.sqrt(len(index))
        return found[: len(terms)], max(highs) - min(lows), rms

    return fit


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    backend: str  # whose memory holds its basis
    bytes_a_value: int  # of the basis, with the copies that a fit makes of it
    prepare: Callable[[list[Array], list[Term]], Fit]
    rounds: int
    warm_up: int

    def need_room(self, side: int, terms: int) -> None:
        host.need_room(self.backend, self.bytes_a_value * terms * disc_area(side))


NUMPY = Peer("warm dense NumPy", "numpy", "cpu", 9, numpy_dense, 7, 1)
PRYSM = Peer("prysm, warm basis", "prysm.polynomials", "cpu", 26, prysm_dense, 3, 0)
TORCH = Peer("warm dense PyTorch", "torch", "cuda", 5, torch_dense, 100, 20)
TORCH_GRAPH = replace(
    TORCH, name="the same as a CUDA graph", prepare=partial(torch_dense, recorded=True)
)


@cache
def fit_ms(peer: Peer, side: int, terms: int = 36) -> float:
    """The median. A basis of gigabytes gets fewer rounds, each of which is long and steady."""
    host.need(peer.module)
    peer.need_room(side, terms)
    host.free_gpu()
    fewer = 10 if terms * disc_area(side) > 2 * TORCH_BLOCK else 1
    answers: list[Answer] = []
    frames = frames_of(side)[: None if terms == TERMS[0] else LEAST_INPUTS]  # as engine.c does
    fit = peer.prepare(frames, terms_fitted(terms))
    rounds, warm_up = max(peer.rounds // fewer, 3), peer.warm_up // fewer
    time_ms = median_ms(lambda i: answers.append(fit(i % len(frames))), rounds, warm_up)
    for i, answer in enumerate(answers):
        check(answer, i % len(frames), terms)
    return time_ms


def torch_cgls(maps: list[Array], setups: list[Setup]) -> Callable[[], Any]:
    """30 damped iterations in float32, with PyTorch's own bilinear kernel and its transpose.

    The grids are kept warm, unturned flats are not resampled, and nothing waits for the host.
    """
    import torch
    from torch.nn.functional import affine_grid, grid_sample

    stack = torch.from_numpy(np.array(maps, np.float32)).cuda()
    valid, data, side = (~stack.isnan()).float(), stack.nan_to_num(), len(maps[0])
    roles = [("ABC".index(setup.reference), "ABC".index(setup.test)) for setup in setups]
    grids = {}
    for i, setup in enumerate(setups):
        c, s = math.cos(math.radians(setup.angle_deg)), math.sin(math.radians(setup.angle_deg))
        if setup.angle_deg:
            turn = torch.tensor([[[c, -s, 0], [s, c, 0]]], device="cuda")
            grids[i] = affine_grid(turn, [1, 1, side, side], align_corners=False)

    def forward(flats: Any) -> Any:
        seen, mirrored = torch.empty_like(data), {r: flats[r].flip(-1) for r in dict(roles)}
        for i, (reference, test) in enumerate(roles):
            part = flats[test]
            if i in grids:
                part = grid_sample(part[None, None], grids[i], align_corners=False)[0, 0]
            torch.add(part, mirrored[reference], out=seen[i])
        return seen.mul_(valid)

    def transposed(residuals: Any, start: Any) -> Any:
        for i, (reference, test) in enumerate(roles):
            part = residuals[i]
            start[reference] += part.flip(-1)
            if i in grids:
                image = part[None, None]
                part = torch.ops.aten.grid_sampler_2d_backward(
                    image, image, grids[i], 0, 0, False, [True, False]
                )[0][0, 0]
            start[test] += part
        return start

    def square(images: Any) -> Any:
        return images.ravel() @ images.ravel()

    def solve() -> Any:
        x, r = torch.zeros_like(data[:3]), data.clone()
        p = transposed(r, torch.zeros_like(x))
        gradient = square(p)
        for _ in range(30):
            q = forward(p)
            length = gradient / (square(q) + 0.01 * square(p))
            x.addcmul_(p, length)
            s = transposed(r.addcmul_(q, length, value=-1), -0.01 * x)
            before, gradient = gradient, square(s)
            p = s.addcmul_(p, gradient / before)
        torch.cuda.synchronize()
        return x

    return solve


@cache
def bare_copy_ms(backend: str, side: int) -> float:
    """Back to back: from pinned memory to the GPU, or within the host's memory."""
    frames = frames_of(side)
    count = len(frames) * max(2**31 // (len(frames) * frames[0].nbytes), 1)
    sources: list[Any] = frames
    target: Any = np.zeros_like(frames[0])
    if backend == "cuda":
        torch = host.torch()
        sources = [torch.from_numpy(frame).pin_memory() for frame in frames]
        target = torch.zeros_like(sources[0], device=GPU)

    def copy_all(_: int) -> None:
        for i in range(count):
            if backend == "cuda":
                target.copy_(sources[i % len(frames)], non_blocking=True)
            else:
                np.copyto(target, sources[i % len(frames)])
        middle = side // 2, side // 2
        assert float(target[middle]) == frames[-1][middle]  # which waits for a GPU

    return median_ms(copy_all, rounds=3, warm_up=1) / count
