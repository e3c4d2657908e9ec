"""Sends two builds the same seeded requests, and lists every answer that differs by a bit.

    tests/compare.py OTHER_BUILD [cpu|cuda] [ROUNDS]

It is for changes that should alter no result. Ids, times and timings are not compared.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from support import oracle
from support.daemon import BUILD, MEASUREMENTS, Daemon, Json, Reply
from support.files import npy
from support.flats import CALIBRATIONS, USUAL, Bench, polished_flat, post_average, post_set
from support.inspection import rough_part
from support.oracle import Array
from support.parts import bad_part

# Each request takes a few of these.
CHOICES: dict[str, list[Any]] = {
    "threshold_nm": ["-90,120", "-1e4,1e4", "1e8,2e8"],
    "mask": ["notch"],
    "close": [1],
    "open": [2],
    "islands": ["all", "largest"],
    "dilate": [1],
    "trim": [1, 4],
    "transform": ["1,0.1,0,0,1.1,0"],
    "flip": ["left-right", "top-bottom"],
    "rotate_deg": [90, 17.5],
    "clear_rectangle": [0.6],
    "clear_rectangle_mm": ["30,20"],
    "aperture": ["inscribed", "70,60,45"],
    "clear_aperture": [0.9, 0.98],
    "clear_aperture_mm": [40],
    "obscuration": [0.3],
    "parts": ["each"],
    "incidence_deg": [45],
    "clip_sigma": [2.5, 4],
    "fill_px": [20],
    "lowpass_px": [7],
    "highpass_mm": [12],
    "filter": ["box", "median"],
    "filter_border": ["trim"],
    "bin": [2],
    "resize": [0.7, 1.5],
    "basis": ["noll", "annular", "legendre", "modes"],
    "terms": [3, 15],
    "target_rms_nm": [3, "auto"],
    "remove": ["none", "piston", "piston,tilt,power"],
    "precision": ["double", "mixed"],
    "solver": ["dense"],
    "metrics": ["all", "all", "all", "slope,psd", "pvr,iso", "psf"],
    "slope_lowpass_mm": [4],
    "limits": ["surface.pv_nm<400", "surface.pv_nm<1e5"],
    "callout": ["3/5(4)", "3/5 all Ø 25"],
    "origin": ["bottom"],
    "invert": ["true"],
    "pixel_aspect": [1.2],
    "part": ["one"],
}
VIEWS = [
    "surface",
    "removal",
    "fit",
    "residual",
    "slope",
    "curvature",
    "subaperture",
    "psd",
    "input",
]
ID = re.compile(r"compared-[0-9a-z]+")
UNSTABLE = {"timing", "received_at", "created_at", "sha256", "xxh128", "files"}


def stable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: stable(item) for name, item in value.items() if name not in UNSTABLE}
    return [stable(item) for item in value] if isinstance(value, list) else value


def text_of(reply: Reply) -> str:
    if "json" not in reply.content_type:
        return f"{reply.status} {hashlib.sha256(reply.body).hexdigest()}"
    return ID.sub("ID", json.dumps(stable(reply.json()), indent=0))


def some_options(random: np.random.Generator, most: int) -> Json:
    names = random.choice(list(CHOICES), random.integers(most + 1), replace=False)
    return {str(name): CHOICES[name][random.integers(len(CHOICES[name]))] for name in names}


def frames() -> list[bytes]:
    """Clean, spiky, on a pedestal, padded with zeros, padded on a pedestal, and scattered."""
    clean = rough_part()
    spiky = clean + 300 * (np.random.default_rng(1).random(clean.shape) < 0.003)
    raised = clean.astype(float) + 3e9
    kinds: list[Array] = [clean, spiky.astype(np.float32), raised, np.nan_to_num(clean)]
    kinds += [np.nan_to_num(raised, nan=-9999), np.nan_to_num(10 * clean).astype(np.int16)]
    x, y = np.random.default_rng(2).uniform(-20, 20, (2, 900))
    points = "".join(f"{a:.5f},{b:.5f},{a * b / 9:.4f}\n" for a, b in zip(x, y, strict=True))
    return [*map(npy, kinds), b"x (mm),y (mm),z (nm)\n" + points.encode()]


def with_views(daemon: Daemon, label: object, reply: Reply) -> Iterator[tuple[str, Reply]]:
    yield str(label), reply
    if reply.status == 200:
        path = f"{MEASUREMENTS}/{reply.json()['id']}"
        for view in [*VIEWS, "scatter"]:
            yield f"{label} {view}", daemon.get(f"{path}/map", view=view)
        yield f"{label} png", daemon.get(f"{path}/map", format="png")
        for curve in ("profile", "histogram", "psd"):
            yield f"{label} {curve}", daemon.get(f"{path}/{curve}")


def single_maps(daemon: Daemon, rounds: int) -> Iterator[tuple[str, Reply]]:
    random, bodies = np.random.default_rng(3), frames()
    for number in range(rounds):
        kind = number % len(bodies)
        options = {"pixel_mm": 0.5} if number % 5 and kind < len(bodies) - 1 else {}
        options |= some_options(random, 6) | {"wavelength_nm": 632.8}
        yield from with_views(daemon, (kind, options), daemon.post(bodies[kind], **options))
    for seed in range(rounds // 8):
        name, part = bad_part(seed)
        yield name, daemon.post(part.body, **part.options)


def corrected_maps(daemon: Daemon, rounds: int) -> Iterator[tuple[str, Reply]]:
    random = np.random.default_rng(4)
    bench = Bench(make=polished_flat, shape=(120, 140), circle=(70.2, 59.5, 56))

    def measured(frame: Array, **options: Any) -> str:
        return str(daemon.measure(npy(frame), pixel_mm=0.5, keep="frame", **options)["id"])

    ids = [measured(frame, trim=1) for frame in bench.frames(USUAL, 0.2, 0.002)]
    for method in ("zernike", "pixel"):
        for name, count, more in (("all", 5, {"refine": "angle"}), ("three", 3, {})):
            name = f"{method}-{name}"
            yield (
                name,
                post_set(daemon, ids[:count], USUAL[:count], name=name, method=method, **more),
            )
            for flat in "ABC":
                yield name + flat, daemon.get(f"{CALIBRATIONS}/{name}/flats/{flat}/map")
    cavity = measured(bench.frames(USUAL[:1])[0][5:, 3:], offset_px="3,5")
    corrections = [{"reference": "pixel-all/A"}, {"subtract": cavity}]
    corrections += [{"reference": "zernike-all/A", "subtract": ids[1], "wedge": 1}, {}]
    bodies = frames()
    for number in range(rounds // 4):
        options = some_options(random, 4) | corrections[number % 3] | {"pixel_mm": 0.5}
        reply = daemon.post(bodies[number % len(bodies)], accept="closure_failed", **options)
        yield from with_views(daemon, ID.sub("ID", str(options)), reply)
    for number in range(rounds // 12):
        options = some_options(random, 2) | corrections[number % 4]
        maps = bench.frames(USUAL[:1] * 5, 0.5, 0.01)
        maps[number % 5] += number % 3 * 9 * bench.spread(oracle.zernike((2, 2), bench.x, bench.y))
        replies = [
            daemon.post(npy(each), pixel_mm=0.5, accept="closure_failed", **options)
            for each in maps
        ]
        made = [reply.json().get("id", "none") for reply in replies]
        again = some_options(random, 3) | ({"reject_sigma": 3} if number % 2 else {})
        label = ID.sub("ID", f"average of {options} with {again}")
        yield from with_views(daemon, label, post_average(daemon, made, **again))


def real_files(daemon: Daemon) -> Iterator[tuple[str, Reply]]:
    folder = Path(os.environ.get("FLATD_CORPUS", "/nonexistent"))
    for file in sorted([*folder.glob("*.*"), *folder.glob("more/*.*")]):
        yield file.name, daemon.post(file.read_bytes(), metrics="all")


def record(build: Path, backend: str, rounds: int) -> list[tuple[str, str]]:
    Daemon.program = build / "daemon/flatd"
    with Daemon(backend=backend, node="compared") as daemon:
        modes = np.random.default_rng(5).normal(size=(20, 120, 140)).astype(np.float32)
        daemon.request("PUT", "/v1/bases/modes", npy(modes)).ok()
        daemon.request("PUT", "/v1/masks/notch", npy(np.indices((120, 140)).sum(axis=0) > 70)).ok()
        groups = single_maps(daemon, rounds), corrected_maps(daemon, rounds), real_files(daemon)
        return [(label, text_of(reply)) for group in groups for label, reply in group]


def main(other: str, backend: str = "cpu", rounds: str = "700") -> int:
    with ProcessPoolExecutor() as pool:
        before, after = pool.map(record, [Path(other), BUILD], [backend] * 2, [int(rounds)] * 2)
    changed = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
    for (label, old), (_, new) in changed[:20]:
        lines = zip(old.splitlines(), new.splitlines(), strict=False)
        print(label, *next((pair for pair in lines if pair[0] != pair[1]), ()), sep="\n    ")
    refused = sum("urn:flatd:problem" in text for _, text in before)
    print(f"{len(changed)} of {len(before)} answers differ; {refused} of them all are refusals")
    return int(before != after)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
