"""Weighted sums of stored maps, against the analytic flats that the maps were drawn from."""

import json

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon
from support.files import bundle, npy
from support.flats import (
    USUAL,
    Bench,
    Setup,
    calibrate,
    levelled,
    measure_all,
    post_average,
    post_set,
    result_map,
    rms,
)

BENCH = Bench(shape=(120, 140), circle=(72.5, 58, 55))
A, B = BENCH.truth("A"), BENCH.truth("B")
LIMIT = "surface.pv_nm<1e4"


def combine(client, *maps, **members):
    rows = [{"id": row} if isinstance(row, str) else row for row in maps]
    return client.request("POST", "/v1/combinations", json.dumps({"maps": rows} | members).encode())


def doubts(result):
    return {each["code"] for each in result["warnings"] if each["kind"] == "doubt"}


def test_the_longest_sum_of_tilted_maps_keeps_the_promised_precision(engine):
    tilted = A + 700 * np.arange(A.shape[1])
    (id,) = measure_all(engine, [tilted])
    result = combine(engine, *[{"id": id, "weight": 1 / 63}] * 64).ok()
    promise = 2e-6 * (np.nanmax(tilted) - np.nanmin(tilted))
    found = result_map(engine, result, "input")
    np.testing.assert_allclose(found, tilted * 64 / 63, rtol=0, atol=promise)


def test_a_sum_keeps_its_weights_its_pistons_and_its_holes(engine):
    holed = B + 7e8
    holed[50:53, 60:62] = np.nan
    a, b = measure_all(engine, [A - 2e8, holed])
    result = combine(engine, {"id": a, "weight": 2}, {"id": b, "weight": -0.5}, limits=LIMIT).ok()
    wanted = 2 * (A - 2e8) - 0.5 * holed
    np.testing.assert_allclose(result_map(engine, result, "input"), wanted, rtol=0, atol=1e-4)
    assert result["surface"]["rms_nm"] == pytest.approx(rms(levelled(wanted + 7.5e8)), abs=1e-4)
    assert (result["verdict"]["outcome"], result["input"]["format"]) == ("pass", "derived")
    assert result["combination"]["maps"] == [
        {"id": a, "weight": 2, "rotate_deg": 0},
        {"id": b, "weight": -0.5, "rotate_deg": 0},
    ]
    assert (result["combination"]["align"], result["combination"]["residual_px"]) == (
        "camera",
        None,
    )


@pytest.mark.parametrize("aspect", [1, 1.25])
@pytest.mark.parametrize("flip", [None, "left-right", "top-bottom"])
@pytest.mark.parametrize("degrees", [0, 90, -37.5])
def test_a_map_is_flipped_then_turned_counter_clockwise_about_its_centre(
    engine, aspect, flip, degrees
):
    bench = Bench(shape=(250, 300), circle=(160.3, 120.6, 115), aspect=aspect)

    def figure(x, y):
        return 30 * x + 20 * x * y + 10 * y**3

    options = {"aperture": bench.aperture, "pixel_aspect": aspect}
    (id,) = measure_all(engine, [bench.spread(figure(bench.x, bench.y))], **options)
    result = combine(engine, {"id": id, "rotate_deg": degrees, "flip": flip}, limits=LIMIT).ok()
    own = (bench.x + 1j * bench.y) * np.exp(-1j * np.radians(degrees))
    x, y = (
        own.real * (-1 if flip == "left-right" else 1),
        own.imag * (-1 if flip == "top-bottom" else 1),
    )
    got = result_map(engine, result, "input")
    assert np.nanmax(abs(got - bench.spread(figure(x, y)))) < 2e-3
    assert np.count_nonzero(~np.isnan(got)) > 0.97 * bench.inside.sum()
    assert doubts(result) == set()


def test_crops_line_up_on_the_camera_and_the_sum_lies_on_the_first(engine):
    (first,) = measure_all(engine, [A[2:, 9:]], offset_px="9,2")
    (second,) = measure_all(engine, [B[:116, 14:]], offset_px="14,0")
    result = combine(engine, first, {"id": second, "weight": -1}).ok()
    assert result["input"]["offset_px"] == [9, 2]
    np.testing.assert_allclose(result_map(engine, result, "input"), (A - B)[2:, 9:], atol=1e-4)


def test_turning_maps_back_cancels_the_benchs_astigmatism(engine):
    bench = Bench(201)
    bench.flats["A"] = lambda x, y: 40 * (x * x - y * y)
    angles = [0, 90, 180, 270]
    ids = measure_all(engine, bench.frames([Setup("A", "B", angle) for angle in angles]))
    rows = [{"id": id, "weight": 0.25, "rotate_deg": -a} for id, a in zip(ids, angles, strict=True)]
    result = combine(engine, *rows).ok()
    assert rms(result_map(engine, result) - levelled(bench.truth("B"))) < 1e-4


def test_it_is_an_ordinary_measurement_that_outlasts_its_maps_and_a_restart(state, backend):
    with Daemon(state_dir=state, backend=backend) as daemon:
        a, b = measure_all(daemon, [A, B], pixel_mm=0.5)
        asked = {"key": "once", "keep": "frame", "metrics": "all"}
        reply = combine(daemon, a, b, wait=False, **asked)
        result = daemon.finished(reply.headers["Location"])
        assert (reply.status, combine(daemon, a, b, **asked).ok()) == (202, result)
        combine(daemon, a, {"id": b, "weight": 2}, **asked).problem(422, "key_reused")
        assert daemon.request("DELETE", f"{MEASUREMENTS}/{a}").status == 204
    with Daemon(state_dir=state, backend=backend) as daemon:
        assert combine(daemon, a, b, **asked).ok() == result
        combine(daemon, a, {"id": b, "weight": 2}, **asked).problem(404, "not_found")
        again = daemon.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", trim=3).ok()
        assert again["combination"] == result["combination"]
        assert again["aperture"]["pixels"] < result["aperture"]["pixels"]
        assert rms(result_map(daemon, result) - levelled(A + B)) < 1e-4
        nested = combine(daemon, {"id": result["id"], "weight": 0.5}).ok()
        assert rms(result_map(daemon, nested) - levelled(A + B) / 2) < 1e-4


@pytest.mark.parametrize("lost", ["a smaller circle", "a thin crescent", "a quarter"])
def test_a_sum_that_loses_some_of_the_first_part_is_doubted(daemon, lost):
    other = B.copy()
    if lost == "a smaller circle":
        other[~oracle.within(B.shape, (72.5, 58, 52))] = np.nan
    elif lost == "a thin crescent":
        other = np.roll(other, 3, axis=1)
    else:
        other[:58, :72] = np.nan
    result = combine(daemon, *measure_all(daemon, [A, other]), limits=LIMIT).ok()
    assert (result["verdict"]["outcome"], doubts(result)) == ("undecided", {"part_left_out"})


def test_a_wider_maps_trim_counts_only_as_far_as_it_reaches_into_the_part(daemon):
    def disc(radius):
        return np.where(oracle.within(A.shape, (72.5, 58, radius)), A, np.nan)

    part, smaller, whole = measure_all(daemon, [disc(30), disc(25), A])
    (cavity,) = measure_all(daemon, [B], trim=10)
    (alone,) = measure_all(daemon, [disc(30)], trim=4)
    alone = daemon.get(f"{MEASUREMENTS}/{alone}").ok()
    result = combine(daemon, part, cavity, trim=4).ok()
    assert (result["aperture"], result["outline"]) == (alone["aperture"], alone["outline"])
    assert doubts(combine(daemon, part, cavity, smaller).ok()) == {"part_left_out"}
    result = combine(daemon, whole, cavity).ok()
    assert (result["combination"]["treatment"]["trim"], doubts(result)) == (10, set())


def test_the_maps_doubts_and_differences_withhold_the_verdict(daemon):
    (plain,) = measure_all(daemon, [A])
    (stepped,) = measure_all(daemon, [B + 316.4 * (np.arange(140) > 90)], wavelength_nm=632.8)
    (inverted,) = measure_all(daemon, [B], invert=True)
    for other, doubt in ((stepped, "fringe_step"), (inverted, "treated_differently")):
        result = combine(daemon, plain, {"id": other, "weight": 1e-3}, limits=LIMIT).ok()
        assert (result["verdict"]["outcome"], doubts(result)) == ("undecided", {doubt})


def test_a_reference_comes_off_only_a_sum_that_holds_its_error_once(daemon):
    frames = BENCH.frames(USUAL)
    reference = calibrate(daemon, frames, USUAL)["name"] + "/A"
    ids = measure_all(daemon, frames)
    halves = [{"id": id, "weight": 0.5} for id in ids[:2]]
    mean = combine(daemon, *halves, reference=reference).ok()
    assert rms(levelled(result_map(daemon, mean) - (B + BENCH.truth("C")) / 2)) < 1e-3
    for rows in ([ids[0], {"id": ids[1], "weight": -1}], [{"id": ids[0], "rotate_deg": 90}]):
        refusal = combine(daemon, *rows, reference=reference).problem(400, "bad_option")
        assert "weighted or turned sum" in refusal
        assert "weighted or turned" in combine(daemon, *rows, subtract=ids[2]).problem(
            400, "bad_option"
        )
        id = combine(daemon, *rows).ok()["id"]
        assert "weighted or turned" in post_average(daemon, [id], reference=reference).problem(
            400, "bad_option"
        )
        assert "weighted or turned" in post_set(daemon, [id, *ids[1:]], USUAL).problem(
            400, "bad_request"
        )
    (corrected,) = measure_all(daemon, frames[:1], reference=reference)
    assert "corrected already" in combine(daemon, corrected, reference=reference).problem(
        400, "bad_option"
    )
    assert "treated_differently" in doubts(combine(daemon, corrected, ids[1]).ok())


def test_a_reference_on_what_is_made_from_differences_is_doubted(daemon):
    frames = BENCH.frames(USUAL)
    asked = {"reference": calibrate(daemon, frames, USUAL)["name"] + "/A", "limits": LIMIT}
    (plain,) = measure_all(daemon, frames[:1])
    (difference,) = measure_all(daemon, frames[1:2], subtract=plain)
    halves = [{"id": id, "weight": 0.5} for id in (plain, difference)]
    for reply in (
        post_average(daemon, [difference], **asked),
        combine(daemon, difference, **asked),
        combine(daemon, *halves, **asked),
    ):
        result = reply.ok()
        assert result["verdict"]["outcome"] == "undecided"
        assert doubts(result) == {"treated_differently"}


def test_refusals_name_the_map_and_the_cause(daemon):
    left, right = A.copy(), A.copy()
    left[:, 70:] = right[:, :75] = np.nan
    a, small, left, right = measure_all(daemon, [A, A[:100], left, right])
    (filtered,) = measure_all(daemon, [A], lowpass_px=9)
    (wavefront,) = measure_all(daemon, [A], quantity="wavefront")
    cases = [
        ([], {}, 400, "bad_request", "maps must be a list"),
        ([a] * 65, {}, 413, "too_large", "the limit is 64"),
        ([a, 5], {}, 400, "bad_request", "map 2: it must be an object"),
        ([{"weight": 1}], {}, 400, "bad_request", "map 1: it needs an id"),
        ([{"id": a, "wieght": 1}], {}, 400, "unknown_option", 'the nearest is "weight"'),
        ([{"id": a, "weight": "x"}], {}, 400, "bad_option", "map 1: weight cannot be"),
        ([a], {"align": "stars"}, 400, "bad_option", "it takes camera"),
        ([a], {"trimm": 1}, 400, "unknown_option", 'the nearest is "trim"'),
        ([a, "lab1-none"], {}, 404, "not_found", "map 2 (lab1-none)"),
        ([a, small], {}, 422, "grid_mismatch", "map 2"),
        ([filtered], {}, 422, "grid_mismatch", "had a filter"),
        ([a, wavefront], {}, 400, "bad_request", "another wedge or quantity"),
        ([left, right], {}, 422, "no_overlap", "no pixel in common"),
    ]
    for maps, members, status, code, words in cases:
        assert words in combine(daemon, *maps, **members).problem(status, code)
    daemon.wait_until_idle()


def test_an_uploaded_summary_cannot_pass_for_another_part_of_the_result(daemon):
    schema = daemon.get("/openapi.json").ok()["components"]["schemas"]["Measurement"]
    notes = {"summary": {"forged": True}, "located": False, "offset_px": [0, 0], "pixel_mm": None}
    notes |= {"pixel_aspect": 1, "wavelength_nm": None}

    def sent_as(kind):
        parts = json.dumps(notes | {"kind": kind}).encode(), npy(A.astype(np.float32))
        return daemon.post(bundle(b"FLATDMP1", *parts)).body

    shown = [kind for kind in schema["properties"] if b"forged" in sent_as(kind)]
    assert shown == ["combination", "stitch", "homogeneity"]
