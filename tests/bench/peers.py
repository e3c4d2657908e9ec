"""What flatd is measured against: a warm dense basis, CGLS in PyTorch, a bare copy, a TCP sink."""

import math
import socket
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from support.flats import Setup
from support.oracle import Array, terms_of

# Coefficients, and the residual's PV and RMS. The peers are spared flatd's second pair of figures.
Answer = tuple[Sequence[float], float, float]


def median_ms(step: Callable[[int], object], rounds: int, warm_up: int = 3) -> float:
    times = []
    for i in range(warm_up + rounds):
        start = time.perf_counter()
        step(i)
        times.append(time.perf_counter() - start)
    return 1e3 * median(times[warm_up:])


def fringe_rows(library: Any, x: Any, y: Any) -> Any:
    """One row for each of the 36 Fringe terms at unit peak, in NumPy or PyTorch."""
    rho, theta, factorial = library.hypot(x, y), library.arctan2(y, x), math.factorial
    rows = []
    for n, m in terms_of("fringe")[:36]:
        up, down = (n + abs(m)) // 2, (n - abs(m)) // 2
        radial = sum(
            (-1) ** k
            * factorial(n - k)
            / (factorial(k) * factorial(up - k) * factorial(down - k))
            * rho ** (n - 2 * k)
            for k in range(down + 1)
        )
        rows.append(radial * (library.cos(m * theta) if m >= 0 else library.sin(-m * theta)))
    return library.stack(rows)


def disc_pixels(frame: Array) -> tuple[Array, Array, Array]:
    index = np.flatnonzero(~np.isnan(frame))
    row, column = np.unravel_index(index, frame.shape)
    radius = (len(frame) - 1) / 2
    return index, column / radius - 1, 1 - row / radius


def numpy_dense(frames: list[Array]) -> Callable[[int], Answer]:
    """float64, with the basis and its Cholesky factor kept warm."""
    index, x, y = disc_pixels(frames[0])
    basis = fringe_rows(np, x, y)
    factor = cho_factor(basis @ basis.T)

    def fit(which: int) -> Answer:
        heights = frames[which].take(index).astype(np.float64)
        coefficients = cho_solve(factor, basis @ heights, check_finite=False)
        heights -= coefficients @ basis
        return coefficients, float(np.ptp(heights)), math.sqrt(heights @ heights / len(heights))

    return fit


def torch_dense(frames: list[Array]) -> Callable[[int], Answer]:
    """float32 on the GPU, with the basis and its inverse kept warm and one transfer back."""
    import torch

    index, x, y = (torch.from_numpy(array).cuda() for array in disc_pixels(frames[0]))
    exact = fringe_rows(torch, x, y)
    basis, inverse = exact.float(), torch.linalg.inv(exact @ exact.T).float()
    del exact
    resident = [torch.from_numpy(frame).cuda().ravel() for frame in frames]

    def fit(which: int) -> Answer:
        heights = resident[which][index]
        coefficients = inverse @ (basis @ heights)
        residual = torch.addmv(heights, basis.T, coefficients, alpha=-1)
        low, high = torch.aminmax(residual)
        figures = torch.stack([high - low, torch.linalg.vector_norm(residual)])
        *found, pv, norm = torch.cat([coefficients, figures]).tolist()
        return found, pv, norm / math.sqrt(len(index))

    return fit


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


def bare_copy_ms(frames: list[Array], rounds: int = 200) -> float:
    """From pinned memory to the GPU, back to back."""
    import torch

    pinned = [torch.from_numpy(frame).pin_memory() for frame in frames]
    target = pinned[0].cuda()

    def copy_all(_: int) -> None:
        for i in range(rounds):
            target.copy_(pinned[i % len(pinned)], non_blocking=True)
        torch.cuda.synchronize()

    return median_ms(copy_all, rounds=3, warm_up=1) / rounds


def run_sink(listener: socket.socket, size: int) -> None:
    """Receives each frame into one reused buffer, and answers with a byte."""
    connection, _ = listener.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    buffer = np.zeros(size, np.uint8).data
    while connection.recv_into(buffer, size, socket.MSG_WAITALL) == size:
        connection.sendall(b".")
