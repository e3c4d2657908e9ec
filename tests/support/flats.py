"""Three-flat sets with a known truth. Flats are functions, so nothing is interpolated."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import eval_jacobi

from support import oracle
from support.daemon import Client, Json, Reply
from support.files import from_npy, npy
from support.oracle import Array, Circle, Term

CALIBRATIONS = "/v1/calibrations"
Surface = Callable[[Array, Array], Array]
_serials = itertools.count()


def figure_terms(order: int) -> list[Term]:
    return [(n, m) for n in range(2, order + 1) for m in range(-n, n + 1, 2)]


@dataclass
class Flat:
    amounts: Mapping[Term, float]  # at unit RMS
    extras: Sequence[Surface] = ()

    def __call__(self, x: Array, y: Array) -> Array:
        heights = sum((extra(x, y) for extra in self.extras), np.zeros_like(x))
        place, u = x + 1j * y, 2 * (x * x + y * y) - 1
        for m in {abs(m) for _, m in self.amounts}:
            # Terms of one |m| are one series in u, which is quicker than each by itself.
            series = np.polynomial.Chebyshev.interpolate(partial(self._radial, m=m), 20)
            heights += (series.trim(1e-11)(u) * place**m).real
        return heights

    def _radial(self, u: Array, m: int) -> Any:
        return sum(
            (
                (amount if k >= 0 else -1j * amount)
                * oracle.peak_of_unit_rms((n, k))
                * eval_jacobi((n - m) // 2, 0, m, u)
                for (n, k), amount in self.amounts.items()
                if abs(k) == m
            ),
            np.zeros_like(u, complex),
        )


def smooth_flat(rng: np.random.Generator, order: int = 10) -> Flat:
    """About 5 nm RMS."""
    return Flat({(n, m): rng.normal() * 6 * n**-1.5 for n, m in figure_terms(order)})


def polished_flat(rng: np.random.Generator) -> Flat:
    """The same with six pits or bumps and four ripples, about 0.5 nm RMS of them."""

    def spot() -> Surface:
        at = 0.85 * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        width, height = rng.uniform(0.02, 0.08), rng.uniform(-3, 3)
        return lambda x, y: height * np.exp(-0.5 * (abs(x + 1j * y - at) / width) ** 2)

    def ripple() -> Surface:
        wave = np.pi * rng.uniform(6, 30) * np.exp(1j * np.pi * rng.random())
        phase, height = 2 * np.pi * rng.random(), rng.uniform(0.2, 0.4)
        return lambda x, y: height * np.cos(wave.real * x + wave.imag * y + phase)

    extras = [spot() for _ in range(6)] + [ripple() for _ in range(4)]
    return Flat(smooth_flat(rng).amounts, extras)


@dataclass(frozen=True)
class Setup:
    reference: str
    test: str
    angle_deg: float = 0
    shift_px: tuple[float, float] = (0, 0)  # of the test flat, in columns and rows


def standard(*angles: float) -> list[Setup]:
    pairs = [Setup("A", "B"), Setup("A", "C"), Setup("B", "C")]
    return pairs + [Setup("A", "B", angle) for angle in angles]


USUAL = standard(132, 153)


class Bench:
    """Flats A to D under one camera."""

    def __init__(
        self,
        size: int = 64,
        seed: int = 1,
        make: Callable[[np.random.Generator], Flat] = smooth_flat,
        circle: Circle | None = None,
        shape: tuple[int, int] | None = None,
        aspect: float = 1,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.flats: dict[str, Any] = {name: make(self.rng) for name in "ABCD"}
        self.shape = shape or (size, size)
        self.circle = circle or ((size - 1) / 2, (size - 1) / 2, size / 2)
        self.aperture = ",".join(map(str, self.circle))
        self.aspect = aspect
        self.inside = oracle.within(self.shape, self.circle, aspect)
        self.x, self.y = (
            a[self.inside] for a in oracle.coordinates(self.shape, self.circle, aspect)
        )

    def spread(self, heights: Array) -> Array:
        frame = np.full(self.shape, np.nan)
        frame[self.inside] = heights
        return frame

    def truth(self, name: str) -> Array:
        return self.spread(self.flats[name](self.x, self.y))

    def cavity(self, setup: Setup) -> Array:
        """Without noise or alignment."""
        columns, rows = setup.shift_px
        moved = self.x + 1j * self.y - (columns - 1j * rows * self.aspect) / self.circle[2]
        own = moved * np.exp(-1j * np.radians(setup.angle_deg))
        reference = self.flats[setup.reference](-self.x, self.y)
        return self.spread(self.flats[setup.test](own.real, own.imag) + reference)

    def observe(self, cavity: Array, noise_nm: float = 0, dropouts: float = 0) -> Array:
        piston, tip, tilt = self.rng.normal(0, 50, 3)
        extra = piston + tip * self.x + tilt * self.y + self.rng.normal(0, noise_nm, self.x.shape)
        extra[self.rng.random(self.x.shape) < dropouts] = np.nan
        return (cavity + self.spread(extra)).astype(np.float32)

    def frames(
        self, setups: Iterable[Setup], noise_nm: float = 0, dropouts: float = 0
    ) -> list[Array]:
        return [self.observe(self.cavity(setup), noise_nm, dropouts) for setup in setups]


def levelled(frame: Array) -> Array:
    """Less its least-squares plane."""
    has_data = ~np.isnan(frame)
    terms = np.stack([np.ones(frame.shape), *np.indices(frame.shape)], axis=-1)
    plane = np.linalg.lstsq(terms[has_data], frame[has_data].astype(float), rcond=None)[0]
    return np.asarray(frame - terms @ plane)


def rms(frame: Array) -> float:
    return float(np.sqrt(np.nanmean(np.square(frame))))


def measure_all(client: Client, frames: Iterable[Array], **options: Any) -> list[str]:
    return [client.measure(npy(frame), **{"unit": "nm"} | options)["id"] for frame in frames]


def set_body(ids: Iterable[str], setups: Iterable[Setup], **options: Any) -> bytes:
    rows = [
        {"id": id, "reference": setup.reference, "test": setup.test, "angle_deg": setup.angle_deg}
        for id, setup in zip(ids, setups, strict=True)
    ]
    return json.dumps({"name": f"set{next(_serials)}", "measurements": rows} | options).encode()


def post_set(client: Client, ids: Iterable[str], setups: Iterable[Setup], **options: Any) -> Reply:
    return client.request("POST", CALIBRATIONS, set_body(ids, setups, **options))


def calibrate(
    client: Client, frames: Iterable[Array], setups: Iterable[Setup], **options: Any
) -> Json:
    return post_set(client, measure_all(client, frames), setups, **options).ok()


def post_average(client: Client, ids: Sequence[str], **members: Any) -> Reply:
    return client.request("POST", "/v1/averages", json.dumps({"ids": ids} | members).encode())


def fetch_map(client: Client, path: str, **options: Any) -> Array:
    reply = client.get(f"{path}/map", format="npy", **options)
    assert reply.status == 200, reply.body
    return from_npy(reply.body)


def flat_map(client: Client, calibration: Json, flat: str) -> Array:
    return fetch_map(client, f"{CALIBRATIONS}/{calibration['name']}/flats/{flat}")


def result_map(client: Client, result: Json, view: str = "surface") -> Array:
    return fetch_map(client, f"/v1/measurements/{result['id']}", view=view)


def coefficients(calibration: Json, flat: str, field: str = "coefficients_nm") -> dict[Term, Any]:
    found = calibration["flats"][flat]
    return {(n, m): value for (n, m), value in zip(found["terms"], found[field], strict=True)}
