"""A blank's homogeneity and a window's wedge, from the optical paths in a simulated Fizeau."""

import numpy as np
import pytest

from support.files import npy
from support.flats import Bench, levelled, measure_all, polished_flat, result_map, rms
from support.shop import doubts, post

BENCH = Bench(96, make=polished_flat)
INDEX, THICKNESS_MM, PIXEL_MM = 1.457, 25, 0.8
REFERENCE, RETURN, FRONT, BACK = (
    k * BENCH.truth(name) for k, name in zip((1, 1, 20, 20), "ABCD", strict=True)
)
GLASS = 3 * Bench(96, 5, polished_flat).truth("A")  # the index's departure times the thickness


def paths():
    """One way. Each surface is its height towards the camera."""
    air = -REFERENCE - FRONT
    glass = INDEX * (FRONT - BACK) + GLASS
    return {
        "front": air,
        "back": air + glass,
        "through": air + glass + BACK - RETURN,
        "cavity": -REFERENCE - RETURN,
    }


def blank(client, **options):
    """A longer path reads as a lower surface."""
    frames = [BENCH.observe(-path) for path in paths().values()]
    ids = dict(zip(paths(), measure_all(client, frames, **options), strict=True))
    return ids | {"index": INDEX, "thickness_mm": THICKNESS_MM}


def test_both_faces_and_both_flats_cancel(engine):
    result = post(engine, "homogeneity", **blank(engine)).ok()
    truth = levelled(GLASS)
    assert np.nanmax(abs(result_map(engine, result) - truth)) < 0.01
    span = np.nanmax(truth) - np.nanmin(truth)
    assert result["homogeneity"]["pv_ppm"] == pytest.approx(
        span * 1e-6 / THICKNESS_MM * 1e6, abs=1e-3
    )
    assert result["homogeneity"]["rms_ppm"] == pytest.approx(rms(truth) / THICKNESS_MM, abs=1e-4)
    assert result["input"]["quantity"] == "wavefront"


def test_each_maps_own_wedge_is_undone(daemon):
    asked, light = blank(daemon), {"unit": "fringes", "wavelength_nm": 632.8}
    fringes = BENCH.observe(-paths()["through"]) / 316.4
    (asked["through"],) = measure_all(daemon, [fringes], wedge=1, quantity="wavefront", **light)
    result = post(daemon, "homogeneity", **asked).ok()
    assert np.nanmax(abs(result_map(daemon, result) - levelled(GLASS))) < 0.01
    assert doubts(result) == {"gradient_unseen"}
    (asked["through"],) = measure_all(daemon, [fringes], quantity="wavefront")
    assert "wedge_assumed" in doubts(post(daemon, "homogeneity", **asked).ok())


def test_the_unseen_gradient_withholds_only_what_has_tilt_in_it(daemon):
    def outcome(limits, **options):
        return post(daemon, "homogeneity", **asked, limits=limits, **options).ok()["verdict"][
            "outcome"
        ]

    asked = blank(daemon)
    assert outcome("homogeneity.pv_ppm<100") == "pass"
    assert outcome("homogeneity.rms_ppm<0.01") == "fail"
    assert outcome("homogeneity.pv_ppm<100", remove="piston") == "undecided"
    assert outcome("abs(fit.coefficients_nm[1])<1e5") == "undecided"
    assert outcome("abs(fit.coefficients_nm[3])<1e5") == "pass"
    plain = daemon.measure(npy(GLASS), limits="homogeneity.pv_ppm<100")
    assert plain["verdict"]["doubts"] == ["no_value"]


def test_swapped_maps_are_a_doubt(engine):
    asked = blank(engine)
    for a, b in (("front", "back"), ("through", "cavity")):
        result = post(engine, "homogeneity", **asked | {a: asked[b], b: asked[a]}).ok()
        assert doubts(result) == {"gradient_unseen", "likely_cause"}


def test_homogeneity_refuses_what_it_lacks(daemon):
    asked = blank(daemon)
    for name in asked:
        lacking = {key: value for key, value in asked.items() if key != name}
        assert f"{name} is missing" in post(daemon, "homogeneity", **lacking).problem(
            400, "bad_request"
        )
    twice = post(daemon, "homogeneity", **asked | {"back": asked["front"]})
    assert "back and front are one measurement" in twice.problem(400, "bad_request")
    assert "cavity (lab1-none)" in post(
        daemon, "homogeneity", **asked | {"cavity": "lab1-none"}
    ).problem(404, "not_found")
    assert "index cannot be" in post(daemon, "homogeneity", **asked | {"index": 1}).problem(
        400, "bad_option"
    )


WEDGE = {"metrics": "parallelism", "index": INDEX, "pixel_mm": PIXEL_MM}


def wedged(bench, azimuth_deg, noise_nm=0.5):
    """The cavity, and the same with a window of 2 arcseconds whose thin edge lies that way."""
    along_nm = (
        1e6
        * PIXEL_MM
        * bench.circle[2]
        * ((bench.x + 1j * bench.y) * np.exp(-1j * np.radians(azimuth_deg))).real
    )
    thickness = -np.tan(np.radians(2 / 3600)) * bench.spread(along_nm) + levelled(bench.truth("C"))
    cavity = bench.observe(bench.truth("A") + bench.truth("B"))
    noise = bench.rng.normal(0, noise_nm, (2, *cavity.shape))
    return cavity + noise[0], cavity - (INDEX - 1) * thickness + 77 + noise[1]


@pytest.mark.parametrize(("azimuth_deg", "aspect"), [(30, 1), (-110, 1), (160, 1.4)])
def test_a_wedge_of_two_arcseconds(engine, azimuth_deg, aspect):
    cavity, window = wedged(Bench(96, aspect=aspect), azimuth_deg)
    (empty,) = measure_all(engine, [cavity], pixel_mm=PIXEL_MM, pixel_aspect=aspect)
    limit = {"limits": "metrics.parallelism.angle_arcsec<2.02", "pixel_aspect": aspect}
    result = engine.measure(npy(window), subtract=empty, **WEDGE, **limit)
    found = result["metrics"]["parallelism"]
    assert found["angle_arcsec"] == pytest.approx(2, abs=0.01)
    assert found["deviation_arcsec"] == pytest.approx(2 * (INDEX - 1), abs=0.005)
    assert found["azimuth_deg"] == pytest.approx(azimuth_deg, abs=0.1)
    assert result["verdict"]["outcome"] == "pass"


def test_a_file_of_the_whole_optical_path_is_halved(daemon):
    as_4d = {
        "unit": "fringes",
        "wedge": 1,
        "wavelength_nm": 632.8,
        "quantity": "wavefront",
        "pixel_mm": PIXEL_MM,
    }
    cavity, window = (each / 316.4 for each in wedged(BENCH, 0))
    (empty,) = measure_all(daemon, [cavity], **as_4d)
    result = daemon.measure(npy(window), subtract=empty, **WEDGE | as_4d)
    assert result["metrics"]["parallelism"]["angle_arcsec"] == pytest.approx(2, abs=0.01)
    assert not doubts(result)


def test_only_a_cavity_makes_the_tilt_the_windows(daemon):
    frames = wedged(BENCH, 0)
    cavity, window = measure_all(daemon, frames, pixel_mm=PIXEL_MM)
    asked = WEDGE | {"limits": "metrics.parallelism.angle_arcsec<9,surface.pv_nm<1e4"}
    alone = daemon.measure(npy(frames[1]), **asked)
    assert [line["outcome"] for line in alone["verdict"]["limits"]] == ["undecided", "pass"]
    assert alone["verdict"]["doubts"] == ["no_cavity"]
    for row, wanted in (
        ({}, set()),
        ({"rotate_deg": 180}, {"no_cavity"}),
        ({"weight": -0.5}, {"no_cavity"}),
    ):
        result = post(
            daemon,
            "combinations",
            maps=[{"id": window}, {"id": cavity, "weight": -1} | row],
            **asked,
        ).ok()
        assert doubts(result) == wanted


def test_a_sum_doubts_maps_of_which_only_some_have_subtract(daemon):
    frames = wedged(BENCH, 0)
    (cavity,) = measure_all(daemon, frames[:1])
    ids = measure_all(daemon, frames[1:], subtract=cavity) + measure_all(daemon, frames[1:])
    result = post(daemon, "combinations", maps=[{"id": id, "weight": 0.5} for id in ids]).ok()
    assert doubts(result) == {"treated_differently"}


def test_parallelism_needs_an_index_and_a_pixel_size_and_is_no_part_of_all(daemon):
    for lacking in ("index", "pixel_mm"):
        options = {key: value for key, value in WEDGE.items() if key != lacking}
        assert lacking in daemon.post(npy(GLASS), **options).problem(400, "bad_option")
    result = daemon.measure(npy(GLASS), **WEDGE | {"metrics": "all", "wavelength_nm": 632.8})
    assert not {"parallelism", "psf"} & set(result["metrics"])
    assert [each["message"] for each in result["warnings"]] == ["index needs metrics=parallelism"]
