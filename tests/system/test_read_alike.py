"""Maps that meet must have been mirrored, transposed and signed alike."""

import io
import json

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon
from support.files import doubts, npy, warnings
from support.flats import (
    CALIBRATIONS,
    USUAL,
    Bench,
    Setup,
    levelled,
    post_average,
    post_set,
    result_map,
    rms,
)
from support.fringes import WAVELENGTH_NM, camera, mirror

BENCH = Bench(64)
FRAMES = BENCH.frames(USUAL)
(PART,) = BENCH.frames([Setup("A", "D")])
DOUBT = "treated_differently"


def table(heights):
    text = io.BytesIO()
    np.savetxt(text, heights, "%.5f", ",")
    return text.getvalue()


def npz(heights):
    file = io.BytesIO()
    np.savez(file, heights=heights)
    return file.getvalue()


def raw(heights):
    return heights.astype("<f4").tobytes()


# How the instrument saves a map, what all its files need, and the option that puts them right.
READINGS = {
    "invert=true": (lambda heights: npy(-heights), {}),
    "origin=bottom": (lambda heights: npy(heights[::-1]), {}),
    "axes=mirrored": (lambda heights: table(heights[:, ::-1]), {}),
    "axes=swapped": (lambda heights: npz(heights.T), {}),
    "layout=columns": (lambda heights: raw(heights.T), {"width": len(PART)}),
}


@pytest.mark.parametrize("setting", READINGS)
def test_an_option_that_only_some_maps_had_is_a_doubt_wherever_they_meet(daemon, setting):
    save, always = READINGS[setting]
    option = dict([setting.split("=")])

    def measure(heights, **options):
        return daemon.measure(save(heights), unit="nm", **always, **options)

    ids = [measure(frame, **option)["id"] for frame in FRAMES]
    reference = post_set(daemon, ids, USUAL).ok()["name"] + "/A"
    right = measure(PART, reference=reference, **option)
    assert rms(result_map(daemon, right) - levelled(BENCH.truth("D"))) < 0.01
    assert DOUBT not in warnings(right)

    average = post_average(daemon, ids[:1]).ok()["id"]
    for correction in ({"reference": reference}, {"subtract": ids[0]}, {"subtract": average}):
        assert DOUBT not in warnings(measure(PART, **correction, **option))
        wrong = measure(PART, limits="surface.pv_nm<1e4", **correction)
        assert wrong["verdict"]["outcome"] == "undecided"
        assert f"was read with {setting}," in warnings(wrong)[DOUBT]

    odd = measure(FRAMES[4])["id"]
    assert DOUBT in warnings(post_average(daemon, [ids[4], odd]).ok())
    maps = [{"id": ids[0], "weight": 1}, {"id": odd, "weight": -1}]
    body = json.dumps({"maps": maps}).encode()
    assert DOUBT in warnings(daemon.request("POST", "/v1/combinations", body).ok())
    mixed = post_set(daemon, [*ids[:4], odd], USUAL, closure_limit_nm=1e3).ok()
    assert odd in warnings(mixed)[DOUBT]
    assert DOUBT in warnings(measure(PART, reference=mixed["name"] + "/A", **option))
    assert "the maps, and not" in post_average(daemon, [odd], **option).body.decode()


def test_a_calibration_that_does_not_record_its_axes_has_its_first_maps(daemon):
    def measure(client, heights, **options):
        return client.measure(table(heights[:, ::-1]), unit="nm", **options)

    ids = [measure(daemon, frame, axes="mirrored")["id"] for frame in FRAMES]
    name = post_set(daemon, ids, USUAL).ok()["name"]
    path = f"{CALIBRATIONS}/{name}/bundle"
    before, field, after = daemon.get(path).body.rpartition(b'"axes":"mirrored",')
    assert b'"treatment"' in before
    with Daemon() as other:
        other.request("PUT", path, before + b" " * len(field) + after).ok()
        assert DOUBT in warnings(measure(other, PART, reference=f"{name}/A"))
        assert DOUBT not in warnings(measure(other, PART, reference=f"{name}/A", axes="mirrored"))


def test_a_flip_comes_after_the_correction(daemon):
    system = daemon.measure(npy(FRAMES[0]), unit="nm")["id"]
    result = daemon.measure(npy(PART), unit="nm", subtract=system, flip="left-right")
    assert rms(result_map(daemon, result) - levelled(PART - FRAMES[0])[:, ::-1]) < 1e-3
    flipped = daemon.measure(npy(PART), unit="nm", flip="left-right")["id"]
    assert "flip" in post_average(daemon, [flipped]).problem(422, "grid_mismatch")


def test_steps_that_run_the_other_way_are_a_doubt(daemon):
    frames = npy(camera(mirror(128, 128, 3), 45.0 * np.arange(8)))

    def measure(**options):
        options |= {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM}
        return daemon.request("POST", MEASUREMENTS, frames, **options).ok()

    first = measure(step_deg=45)
    rising = ",".join(str(45 * i) for i in range(8))
    for system in (first["id"], post_average(daemon, [first["id"]]).ok()["id"]):
        same = measure(steps_deg=rising, subtract=system, limits="surface.rms_nm<1")
        assert same["surface"]["rms_nm"] < 0.01
        assert DOUBT not in doubts(same)
        assert "rising steps" in warnings(measure(step_deg=-45, subtract=system))[DOUBT]
