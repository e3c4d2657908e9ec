"""Benches for the tests that derive a map from several. Every surface is a function."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from support.daemon import Client, Json, Reply
from support.flats import Surface
from support.oracle import Array


def post(client: Client, route: str, **members: Any) -> Reply:
    return client.request("POST", f"/v1/{route}", json.dumps(members).encode())


def doubts(result: Json) -> set[str]:
    return {each["code"] for each in result["warnings"] if each["kind"] == "doubt"}


def places(side: int) -> Array:
    """x + iy of each pixel, in pixels from the frame's centre."""
    row, column = np.indices((side, side)) - (side - 1) / 2
    return np.asarray(column - 1j * row)


def with_plane(heights: Array, rng: np.random.Generator, noise_nm: float = 0) -> Array:
    """As it is measured: with some 50 nm of piston and tilts."""
    row, column = np.indices(heights.shape) / len(heights) * 2 - 1
    piston, tip, tilt = rng.normal(0, 50, 3)
    noise = noise_nm * rng.standard_normal(heights.shape, np.float32)
    return np.asarray(heights + piston + tip * column + tilt * row + noise, np.float32)


@dataclass
class LargePart:
    """A round part on a stage, under a smaller round aperture. Lengths are in pixels."""

    figure: Surface
    radius: float
    side: int

    def seen_from(self, centre: complex, angle_deg: float = 0) -> Array:
        own = places(self.side)
        at = (centre + own * np.exp(1j * np.radians(angle_deg))) / self.radius
        inside = (abs(own) <= self.side / 2 - 1) & (abs(at) <= 1)
        heights = np.full(own.shape, np.nan)
        heights[inside] = self.figure(at.real[inside], at.imag[inside])
        return heights

    def under(self, result: Json, pixel_mm: float) -> Array:
        """The truth on a stitch's own pixels."""
        row, column = np.indices((result["input"]["height"], result["input"]["width"]))
        at = (complex(*result["stitch"]["origin_mm"]) / pixel_mm + column - 1j * row) / self.radius
        return self.figure(at.real, at.imag)


def stitch_rows(ids: Iterable[str], centres: Iterable[complex], pixel_mm: float) -> list[Json]:
    return [
        {"id": id, "x_mm": at.real * pixel_mm, "y_mm": at.imag * pixel_mm}
        for id, at in zip(ids, centres, strict=True)
    ]
