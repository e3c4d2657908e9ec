"""Oblique flats, conic nulls, and the maps for a polishing machine."""

import io

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS
from support.files import npy
from support.flats import Bench, fetch_map, levelled, measure_all, result_map, rms
from support.fringes import camera, mirror
from support.shop import doubts, places, post, with_plane

FLAT = Bench().flats["A"]
RNG = np.random.default_rng


def obliquely(incidence_deg, reflections):
    """What a Fizeau reads of a flat of 60 pixels' radius, with its true heights."""
    cosine = np.cos(np.radians(incidence_deg))
    z = places(128)
    x, y = z.real / cosine / 60, z.imag / 60
    truth = np.where(np.hypot(x, y) <= 1, FLAT(x.clip(-1, 1), y.clip(-1, 1)), np.nan)
    return truth * 2 * reflections * cosine / 2, truth


@pytest.mark.parametrize(("incidence_deg", "reflections"), [(45, 2), (60, 1), (30, 2), (0, 2)])
def test_an_oblique_flat_has_its_true_heights_and_shape(engine, incidence_deg, reflections):
    read, truth = obliquely(incidence_deg, reflections)
    bench = 9 * np.cos(places(128).real / 11)
    (cavity,) = measure_all(engine, [bench], pixel_mm=0.5)
    asked = {
        "incidence_deg": incidence_deg,
        "reflections": reflections,
        "pixel_mm": 0.5,
        "basis": "ansi",
        "terms": 66,
    }
    result = engine.measure(npy(with_plane(read + bench, RNG(0))), subtract=cavity, **asked)
    np.testing.assert_allclose(result_map(engine, result), levelled(truth), atol=1e-3)
    assert result["aperture"]["diameter_mm"] == pytest.approx(60, abs=0.2)
    assert result["aperture"]["coverage"] == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(
        result["fit"]["coefficients_nm"][3:], list(FLAT.amounts.values()), atol=0.05
    )
    assert not doubts(result)


def test_a_wedge_that_already_allows_for_the_angle_is_not_applied_twice(daemon):
    read, truth = obliquely(45, 1)
    for wedge in (0.5, 0.5**0.5, 1):
        result = daemon.measure(
            npy(read / 316.4), unit="fringes", wavelength_nm=632.8, wedge=wedge, incidence_deg=45
        )
        assert result["surface"]["rms_nm"] == pytest.approx(rms(levelled(truth)), abs=1e-4)
    whole_path = daemon.measure(npy(2 * read), wedge=1, incidence_deg=45)
    assert whole_path["surface"]["rms_nm"] == pytest.approx(rms(levelled(truth)), abs=1e-4)
    assert "quantity=surface" in daemon.post(
        npy(read), quantity="wavefront", incidence_deg=45
    ).problem(400, "bad_option")


def test_a_wedge_of_another_set_up_is_not_replaced_in_silence(daemon):
    read, _ = obliquely(45, 2)

    def doubted(wedge, **options):
        light = {"unit": "fringes", "wavelength_nm": 632.8, "wedge": wedge}
        return doubts(daemon.measure(npy(read / 316.4), **light, **options))

    assert doubted(0.707, reflections=2) == doubted(0.354, incidence_deg=45) == {"wedge_assumed"}
    for wedge in (0.25, 0.354, 0.5, 0.707):
        assert not doubted(wedge, incidence_deg=45, reflections=2)


def test_what_the_stretch_would_falsify_is_refused(daemon):
    for options in ({"transform": "1,0,0,0,1,0,0,0,1"}, {"metrics": "parallelism", "index": 1.5}):
        reply = daemon.post(npy(obliquely(45, 1)[0]), incidence_deg=45, pixel_mm=1, **options)
        assert "cannot go with incidence_deg" in reply.problem(400, "bad_option")


def test_a_step_of_a_fringe_is_still_seen_at_an_angle(daemon):
    read, _ = obliquely(70, 1)
    read[40:60, 55:75] += 316.4
    assert "fringe_step" in doubts(daemon.measure(npy(read), incidence_deg=70))


def departure_nm(r_mm, constant, radius_mm):
    """By the conic's sag, and the plain distance to the centre of curvature."""
    r, radius = np.longdouble(r_mm), np.longdouble(radius_mm)
    sag = r**2 / (radius + np.sqrt(radius**2 - (1 + constant) * r**2))
    return (1e6 * (radius - np.hypot(r, radius - sag))).astype(float)


@pytest.mark.parametrize(("constant", "radius_mm"), [(-1, 1200), (-2.3, 700), (0.4, 900)])
def test_a_conic_leaves_only_the_mirrors_own_error(engine, constant, radius_mm):
    bench = Bench(shape=(120, 150), circle=(80.3, 58.6, 55))
    r_mm = 100 * bench.spread(np.hypot(bench.x, bench.y))
    seen = bench.observe(bench.truth("A") + departure_nm(r_mm, constant, radius_mm))
    asked = {
        "conic": constant,
        "radius_mm": radius_mm,
        "pixel_mm": 100 / 55,
        "aperture": bench.aperture,
    }
    result = engine.measure(npy(seen), accept="focus_unknown", **asked)
    np.testing.assert_allclose(result_map(engine, result), levelled(bench.truth("A")), atol=0.02)
    assert result["null"]["spherical_nm"] == pytest.approx(
        1e6 * constant * 100**4 / (48 * radius_mm**3)
    )
    wavefront = engine.measure(npy(2 * seen), quantity="wavefront", **asked)
    assert wavefront["surface"]["rms_nm"] == pytest.approx(
        2 * result["surface"]["rms_nm"], abs=0.01
    )


def test_a_real_mirror_gets_dftfringes_null_and_what_it_leaves(engine, corpus):
    data, entry = corpus("bath-203mm.wft")
    result = engine.measure(data, conic=-1.33, terms=37, remove="piston,tilt,power")
    assert result["options"]["radius_mm"] == 1438
    assert result["null"]["spherical_nm"] / 259 == pytest.approx(-3.81855, abs=2e-4)
    left = result["fit"]["coefficients_nm"][8] / 259
    assert left == pytest.approx(entry["vendor"]["values"]["spherical_after_null"], abs=0.002)
    assert not doubts(result)
    assert "wedge_assumed" in doubts(engine.measure(data, conic=-1.33, quantity="wavefront"))


def test_focus_is_a_doubt_wherever_it_is_judged(daemon):
    bench = Bench(96)
    r = bench.spread(np.hypot(bench.x, bench.y))
    frame = npy(bench.truth("A") + departure_nm(48 * r, -1, 500) + 300 * r * r)

    def outcomes(**options):
        asked = {"conic": -1, "radius_mm": 500, "pixel_mm": 1}
        limits = "surface.pv_nm<100,metrics.iso.b_nm<100,abs(metrics.power_nm)<1e4"
        return [
            line["outcome"]
            for line in daemon.measure(frame, limits=limits, **asked | options)["verdict"]["limits"]
        ]

    assert outcomes() == ["undecided", "pass", "undecided"]
    assert outcomes(remove="piston,tilt,power") == ["pass", "pass", "undecided"]


def perfect_paraboloid():
    r = abs(places(128))
    heights = np.where(r <= 60, departure_nm(r * 100 / 60, -1, 1200), np.nan)
    return heights, {"conic": -1, "radius_mm": 1200, "pixel_mm": 100 / 60}


def test_the_coefficient_of_power_and_seidels_focus_are_in_doubt_too(daemon):
    heights, asked = perfect_paraboloid()
    for figure, outcome in (
        ("fit.coefficients_nm[3]", "undecided"),
        ("metrics.seidel.focus_nm", "undecided"),
        ("fit.coefficients_nm[8]", "pass"),
    ):
        result = daemon.measure(npy(heights), limits=f"abs({figure})<50", **asked)
        assert result["verdict"]["outcome"] == outcome


def test_the_vertex_is_the_mirrors_or_in_doubt(daemon):
    heights, asked = perfect_paraboloid()
    for frame, box in ((heights, "80,60,40,40"), (heights[:, :100], 0.5)):
        result = daemon.measure(npy(frame), clear_rectangle=box, **asked)
        assert (result["surface"]["pv_nm"], doubts(result)) == (pytest.approx(0, abs=0.05), set())
    for zone in ("80,60,30", "67,63.5,56"):
        assert "vertex_unknown" in doubts(daemon.measure(npy(heights), aperture=zone, **asked))
    assert not doubts(daemon.measure(npy(heights), aperture="63.5,63.5,56", **asked))
    assert doubts(daemon.measure(npy(heights), rotate_deg=30, **asked)) == {"vertex_unknown"}
    assert not doubts(
        daemon.measure(npy(heights), rotate_deg=30, remove="piston,tilt,power,coma", **asked)
    )
    comatic = heights + oracle.part((128, 128), (63.5, 63.5, 60), {(3, 1): 300})
    assert not doubts(daemon.measure(npy(comatic), **asked))


def test_a_null_needs_its_sizes_and_is_never_taken_off_twice(daemon):
    frame, asked = npy(Bench().truth("A")), {"conic": -1, "radius_mm": 500, "pixel_mm": 1}
    for change, words in (
        ({"radius_mm": "none"}, "add radius_mm"),
        ({"radius_mm": 0.5}, "no conic of -1 with a radius of 0.5 mm"),
        ({"incidence_deg": 5}, "cannot go with incidence_deg"),
    ):
        assert words in daemon.post(frame, **asked | change).problem(400, "bad_option")
    assert "pixel_mm" in daemon.post(frame, conic=-1, radius_mm=500).problem(400, "bad_option")
    for options in (asked, {"incidence_deg": 30}):
        id = daemon.measure(frame, **options)["id"]
        assert "give it to the outcome" in post(daemon, "averages", ids=[id]).problem(
            400, "bad_request"
        )


CIRCLE = (41.5, 36, 32)
PART = oracle.part((75, 80), CIRCLE, {(1, 1): 300, (2, 0): 40, (3, -1): 25, (4, 4): 10})


def test_the_hit_map_is_zero_at_the_lowest_point_and_reads_back(engine):
    path = f"{MEASUREMENTS}/{engine.measure(npy(PART), pixel_mm=0.5, aperture='41.5,36,32')['id']}"
    wanted = levelled(PART) - np.nanmin(levelled(PART))
    removal = fetch_map(engine, path, view="removal")
    np.testing.assert_allclose(removal, wanted, atol=1e-3)
    assert np.nanmin(removal) == 0
    text = engine.get(f"{path}/map", view="removal", format="xyz").body
    x, y, z = np.loadtxt(io.BytesIO(text), unpack=True)
    row, column = np.nonzero(~np.isnan(wanted))
    np.testing.assert_allclose(
        [x, y, z], [(column - 41.5) / 2, (36 - row) / 2, wanted[row, column]], atol=1e-3
    )
    back = engine.measure(text, default_unit=None)
    assert (back["input"]["pixel_mm"], back["surface"]["rms_nm"]) == pytest.approx(
        (0.5, rms(levelled(PART))), abs=1e-3
    )


def test_the_hit_map_goes_on_past_the_rim_with_no_step(engine):
    holed = np.where(oracle.within(PART.shape, (50, 30, 4)), np.nan, PART)
    path = f"{MEASUREMENTS}/{engine.measure(npy(holed), pixel_mm=0.5, aperture='41.5,36,32')['id']}"
    plain, wide = (
        fetch_map(engine, path, view="removal", **more) for more in ({}, {"extend_mm": 10})
    )
    assert wide.shape == (115, 120)
    assert wide.min() == 0
    assert wide.max() == np.nanmax(plain)
    np.testing.assert_array_equal(wide[20:-20, 20:-20][~np.isnan(plain)], plain[~np.isnan(plain)])
    for axis in (0, 1):
        assert abs(np.diff(wide, axis=axis)).max() < 1.5 * np.nanmax(abs(np.diff(plain, axis=axis)))
    beyond = ~oracle.within(wide.shape, (61.5, 56, 36))[1:-1]
    assert abs(np.diff(wide, 2, axis=0))[beyond].max() < 0.02 * wide.max()
    text = engine.get(f"{path}/map", view="removal", format="xyz", extend_mm=10).body
    assert list(np.loadtxt(io.BytesIO(text))[0, :2]) == [-30.75, 28]


def test_a_hit_map_that_could_mislead_is_refused(daemon):
    def refusal(status, code, options, **view):
        path = f"{MEASUREMENTS}/{daemon.measure(npy(PART), **options)['id']}/map"
        return daemon.get(path, **{"view": "removal"} | view).problem(status, code)

    assert "of a wavefront" in refusal(400, "bad_option", {"quantity": "wavefront"})
    assert "pixel_mm" in refusal(400, "bad_option", {}, extend_mm=1)
    assert "pixel_mm" in refusal(400, "bad_option", {}, format="xyz")
    assert "up to the frame's own size" in refusal(
        400, "bad_option", {"pixel_mm": 1}, extend_mm=1e3
    )
    assert "extend_mm for view=removal" in refusal(400, "bad_option", {}, view="fit", extend_mm=1)
    slipped = PART + 316.4 * oracle.within(PART.shape, (50, 30, 9))
    for accept, status in (("none", 422), ("fringe_step", 200)):
        id = daemon.measure(npy(slipped), accept=accept)["id"]
        assert daemon.get(f"{MEASUREMENTS}/{id}/map", view="removal").status == status
    frames = camera(mirror(128, 128, 6), 45.0 * np.arange(8))
    unsigned = daemon.measure(
        npy(frames), interferogram="stack", wavelength_nm=632.8, default_unit=None
    )
    assert "a bump from a dip" in daemon.get(
        f"{MEASUREMENTS}/{unsigned['id']}/map", view="removal"
    ).problem(422, "ambiguous")


@pytest.mark.parametrize(("options", "fringe_nm"), [({}, 316.4), ({"reflections": 2}, 158.2)])
def test_synthetic_fringes_are_those_of_the_surface(engine, options, fringe_nm):
    result = engine.measure(npy(20 * PART), wavelength_nm=632.8, aperture="41.5,36,32", **options)
    x, _ = oracle.coordinates(PART.shape, CIRCLE)
    for tilt in (0, 7):
        wanted = 0.5 + 0.5 * np.cos(
            2 * np.pi * (result_map(engine, result) / fringe_nm + tilt * x / 2)
        )
        found = fetch_map(
            engine, f"{MEASUREMENTS}/{result['id']}", view="fringes", tilt_fringes=tilt
        )
        np.testing.assert_allclose(found, wanted, atol=1e-4)
