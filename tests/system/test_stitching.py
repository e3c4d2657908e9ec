"""Stitches of a part whose figure is a function, under a reference with errors of its own."""

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon
from support.flats import (
    USUAL,
    Bench,
    Flat,
    levelled,
    measure_all,
    polished_flat,
    post_set,
    result_map,
    rms,
)
from support.shop import LargePart, doubts, places, post, stitch_rows, with_plane

PIXEL_MM, SIDE = 0.5, 128
RING = np.exp(2j * np.pi * np.arange(6) / 6)
CENTRES = np.concatenate([[0], 62 * RING, 104 * RING * np.exp(1j * np.pi / 6)])
LIMIT = "surface.pv_nm<1e4"


def large_part(seed=1):
    flat = polished_flat(np.random.default_rng(seed))
    return LargePart(lambda x, y: 5 * flat(x, y), 122, SIDE)


def measure_at(client, part, centres, noise_nm=0.2, bench=0, seed=0, **options):
    rng = np.random.default_rng(seed)
    frames = [with_plane(part.seen_from(at) + bench, rng, noise_nm) for at in centres]
    return measure_all(client, frames, **{"pixel_mm": PIXEL_MM} | options)


def stitch(client, ids, centres, **members):
    return post(client, "stitches", maps=stitch_rows(ids, centres, PIXEL_MM), **members)


def found_centres(result):
    return (
        np.array([complex(row["x_mm"], row["y_mm"]) for row in result["stitch"]["maps"]]) / PIXEL_MM
    )


def error_of(client, part, result):
    return levelled(result_map(client, result, "input") - part.under(result, PIXEL_MM))


def stage_errors(seed, count=13):
    """The first map defines the part's coordinates."""
    errors = np.random.default_rng(seed).normal(0, 2, (count, 2)) @ [1, 1j]
    return np.append(0, errors[1:])


@pytest.fixture(scope="module")
def reference(engine):
    """Its name, and the error that it puts in each map."""
    bench = Bench(SIDE)
    ids = measure_all(engine, bench.frames(USUAL), pixel_mm=PIXEL_MM)
    name = post_set(engine, ids, USUAL).ok()["name"]
    return f"{name}/A", bench.spread(bench.flats["A"](-bench.x, bench.y))


@pytest.mark.parametrize("seed", range(3))
def test_thirteen_maps_from_a_poor_stage_give_their_places_and_the_figure(engine, reference, seed):
    part, true = large_part(seed), CENTRES + stage_errors(seed)
    ids = measure_at(engine, part, true, bench=reference[1], seed=seed, reference=reference[0])
    result = stitch(engine, ids, CENTRES, refine="position", limits=LIMIT).ok()
    assert max(abs(found_centres(result) - true)) < 0.2
    assert (result["verdict"]["outcome"], doubts(result)) == ("pass", set())
    assert all(
        row["refined"] and 0.2 < row["mismatch_nm"] < 0.3 for row in result["stitch"]["maps"]
    )

    heights = result_map(engine, result, "input")
    circle = tuple(result["aperture"][key] for key in ("cx", "cy", "radius"))
    x, y = (axis[~np.isnan(heights)] for axis in oracle.coordinates(heights.shape, circle))
    terms = oracle.terms_of("fringe")[:36]
    truth = oracle.dense_fit(part.under(result, PIXEL_MM)[~np.isnan(heights)], x, y, terms, [])
    wanted = truth.coefficients * [oracle.peak_of_unit_rms(term) for term in terms]
    assert max(abs(result["fit"]["coefficients_nm"] - wanted)[3:11]) < 1
    assert rms(error_of(engine, part, result)) < 0.3
    assert result["aperture"]["diameter_mm"] == pytest.approx(244 * PIXEL_MM, abs=0.3)


def test_maps_at_whole_pixels_are_joined_exactly_and_keep_the_first_ones_plane(engine):
    part, centres = large_part(), [0, 60, 30 + 55j, -41 - 40j]
    frames = [
        part.seen_from(at) + i * (3e5 + 40 * places(SIDE).real) for i, at in enumerate(centres)
    ]
    result = stitch(engine, measure_all(engine, frames, pixel_mm=PIXEL_MM), centres).ok()
    heights = result_map(engine, result, "input")
    assert np.nanmax(abs(heights - part.under(result, PIXEL_MM))) < 0.01
    assert np.isfinite(heights).sum() > 2 * np.isfinite(frames[0]).sum()
    assert list(found_centres(result)) == centres


def test_turned_frames_of_another_zoom_and_with_dropouts_take_their_place(engine):
    part, rng = large_part(), np.random.default_rng(0)
    coarse = LargePart(part.figure, part.radius / 1.25, 100)
    frames = [
        part.seen_from(0, 20),
        part.seen_from(50.3, 135),
        coarse.seen_from((20 + 45j) / 1.25, -70),
    ]
    frames = [
        np.where(rng.random(each.shape) < 0.01, np.nan, with_plane(each, rng)) for each in frames
    ]
    ids = measure_all(engine, frames[:2], pixel_mm=PIXEL_MM) + measure_all(
        engine, frames[2:], pixel_mm=1.25 * PIXEL_MM
    )
    rows = stitch_rows(ids, [0, 49 + 1j, 22 + 44j], PIXEL_MM)
    maps = [row | {"angle_deg": angle} for row, angle in zip(rows, (20, 135, -70), strict=True)]
    result = post(engine, "stitches", maps=maps, refine="position").ok()
    assert max(abs(found_centres(result) - [0, 50.3, 20 + 45j])) < 0.1
    assert rms(error_of(engine, part, result)) < 0.2


def test_crops_that_say_where_they_lie_share_one_point_of_the_camera(daemon):
    part = large_part()
    (whole,) = measure_all(daemon, [part.seen_from(0)], pixel_mm=PIXEL_MM, offset_px="0,0")
    (crop,) = measure_all(
        daemon, [part.seen_from(50)[20:, 9:100]], pixel_mm=PIXEL_MM, offset_px="9,20"
    )
    assert rms(error_of(daemon, part, stitch(daemon, [whole, crop], [0, 50]).ok())) < 1e-3


def test_a_references_power_grows_unseen_and_is_a_doubt_for_form_alone(daemon):
    part = LargePart(lambda x, y: 0 * x, 122, SIDE)
    ids = measure_at(daemon, part, CENTRES, 0, bench=5 * abs(places(SIDE) / 63) ** 2)
    result = stitch(daemon, ids, CENTRES, limits=f"{LIMIT},residual.rms_nm<1").ok()
    assert result["surface"]["pv_nm"] == pytest.approx(5 * (122 / 63) ** 2, rel=0.02)
    assert result["stitch"]["mismatch_nm"] < 0.01
    assert doubts(result) == {"reference_unknown"}
    assert [line["outcome"] for line in result["verdict"]["limits"]] == ["undecided", "pass"]


def test_a_references_growth_withholds_a_residual_or_a_window_that_holds_it(daemon):
    def outcome(limits, **options):
        return stitch(daemon, ids, CENTRES[:7], limits=limits, **options).ok()["verdict"]["outcome"]

    part = LargePart(lambda x, y: 0 * x, 122, SIDE)
    ids = measure_at(daemon, part, CENTRES[:7], bench=3 * (places(SIDE) ** 2).real / 63**2)
    assert outcome("residual.rms_nm<1", terms=6) == "pass"
    assert outcome("residual.rms_nm<1", terms=4) == "undecided"
    assert outcome("metrics.subaperture.rms_nm<1", window_mm=20) == "pass"
    assert outcome("metrics.subaperture.rms_nm<1", window_mm=75) == "undecided"


@pytest.mark.parametrize("drift_nm", [0, 4])
def test_power_that_drifts_along_a_strip_is_a_doubt(daemon, drift_nm):
    part, centres = LargePart(Flat({(2, 0): 5}), 330, SIDE), 84 * np.arange(-3, 4)
    rng, bowl = np.random.default_rng(0), abs(places(SIDE) / 63) ** 2
    frames = [
        with_plane(part.seen_from(at) + drift_nm * i / 6 * bowl, rng, 0.2)
        for i, at in enumerate(centres)
    ]
    result = stitch(daemon, measure_all(daemon, frames, pixel_mm=PIXEL_MM), centres).ok()
    assert result["stitch"]["mismatch_nm"] < 0.3
    assert (rms(error_of(daemon, part, result)) > 10) == (drift_nm > 0)
    assert doubts(result) - {"reference_unknown"} == ({"power_drifts"} if drift_nm else set())


def test_an_axis_that_runs_the_other_way_is_named_though_astigmatism_hides_it(daemon):
    part = LargePart(Flat({(2, 2): 60, (3, 1): 3, (4, 0): 2}), 122, SIDE)
    ids = measure_at(daemon, part, CENTRES)
    for stated, words in (
        (CENTRES.conj(), "with y_mm negated"),
        (-CENTRES, "with x_mm and y_mm negated"),
        (1j * CENTRES, "swapped, and then y_mm negated"),
    ):
        found = stitch(daemon, ids, stated).ok()["warnings"]
        assert words in next(each["message"] for each in found if each["code"] == "likely_cause")


def test_places_that_smear_a_ripple_withhold_its_verdict(daemon):
    form = Flat({(2, 2): 30, (3, 1): 3})
    part = LargePart(lambda x, y: form(x, y) + 2 * np.cos(38 * x + 29 * y), 122, SIDE)
    for errors, outcome in ((0, "fail"), (stage_errors(0), "undecided")):
        ids = measure_at(daemon, part, CENTRES + errors)
        result = stitch(daemon, ids, CENTRES, limits="residual.rms_nm<1.3").ok()
        assert result["verdict"]["outcome"] == outcome
    assert result["residual"]["rms_nm"] < 1.3
    assert result["verdict"]["doubts"] == ["detail_smeared"]


def test_a_ripple_too_fine_to_line_up_does_not_pass(daemon):
    part = LargePart(lambda x, y: 30 * x * y + 2 * np.cos(2 * np.pi * 122 / 7 * x), 122, SIDE)
    ids = measure_at(daemon, part, CENTRES + stage_errors(0))
    result = stitch(daemon, ids, CENTRES, limits="residual.rms_nm<1.3").ok()
    assert result["residual"]["rms_nm"] < 1.3 < np.sqrt(2)
    assert result["verdict"]["doubts"] == ["detail_smeared"]
    ids = measure_at(daemon, part, CENTRES)
    for pixels, outcome in ((5, "undecided"), (12, "pass")):
        band = {
            "bands_mm": f"{pixels * PIXEL_MM}-{40 * PIXEL_MM}",
            "limits": "metrics.bands[0].rms_nm<9",
        }
        assert stitch(daemon, ids, CENTRES, **band).ok()["verdict"]["outcome"] == outcome


def test_a_blend_cannot_take_a_part_out_of_the_guard_band(daemon):
    ids = measure_at(daemon, LargePart(lambda x, y: 800 * x * y, 122, SIDE), CENTRES[:3], 1)
    limits = "residual.rms_nm<5"
    verdict = stitch(daemon, ids, CENTRES[:3], limits=limits).ok()["verdict"]
    assert verdict["outcome"] == "pass"
    uncertainty = f"residual.rms_nm:{verdict['limits'][0]['margin'] - 0.01}"
    result = stitch(daemon, ids, CENTRES[:3], limits=limits, uncertainty=uncertainty).ok()
    assert result["verdict"]["doubts"] == ["detail_smeared"]


def test_a_stitch_of_maps_in_different_light_has_no_wavelength(daemon):
    part = LargePart(lambda x, y: 800 * x * y, 122, SIDE)
    red, green = (measure_at(daemon, part, CENTRES[:3], wavelength_nm=nm) for nm in (633, 532))
    for ids, wanted in ((red, 633), (red[:2] + green[2:], None)):
        assert stitch(daemon, ids, CENTRES[:3]).ok()["input"]["wavelength_nm"] == wanted


def test_noise_withholds_no_limit_on_long_periods_or_on_a_steep_figure(daemon):
    ids = measure_at(daemon, LargePart(lambda x, y: 800 * x * y, 122, SIDE), CENTRES[:3], 1)
    for limit, options in (
        ("metrics.bands[0].rms_nm<0.5", {"bands_mm": "10-40"}),
        ("residual.rms_nm<0.5", {"lowpass_mm": 10, "remove": "piston,tilt,power,astigmatism"}),
        ("metrics.slope.rms_urad<9", {"metrics": "slope"}),
    ):
        result = stitch(daemon, ids, CENTRES[:3], limits=limit, **options).ok()
        assert result["verdict"]["limits"][0]["margin"] > 0
        assert "detail_smeared" not in doubts(result)


def test_a_cancelled_ripple_withholds_a_limit_on_slope(daemon):
    """The figure has far more height than the ripple, but about as much slope."""

    def figure(x, y):
        return 20 * np.cos(9 * y) + 3 * np.cos(2 * np.pi * 122 / 5 * x)

    ids = measure_at(daemon, LargePart(figure, 122, SIDE), CENTRES + 0.08 * stage_errors(0))
    y, x = np.mgrid[-122:123, -122:123] / 122
    true_urad = rms(np.hypot(*np.gradient(figure(x, y), PIXEL_MM))[np.hypot(x, y) < 0.98])
    limit = f"metrics.slope.rms_urad<{0.995 * true_urad}"
    result = stitch(daemon, ids, CENTRES, metrics="slope", limits=limit).ok()
    assert result["verdict"]["limits"][0]["margin"] > 0
    assert "detail_smeared" in doubts(result)


def test_maps_at_the_rim_need_not_fill_the_cameras_aperture(daemon):
    centres = CENTRES[[0, 1, 7]]
    ids = measure_at(daemon, large_part(), centres, aperture="63.5,63.5,63")
    assert doubts(stitch(daemon, ids, centres).ok()) == {"reference_unknown"}


def test_wrong_places_and_a_stray_map_are_doubts(daemon):
    part = large_part()
    ids = measure_at(daemon, part, CENTRES)
    assert "overlaps_disagree" not in doubts(stitch(daemon, ids, CENTRES).ok())
    assert "overlaps_disagree" in doubts(stitch(daemon, ids, CENTRES.conj()).ok())
    ids[4:5] = measure_at(daemon, large_part(7), CENTRES[4:5])
    warnings = {
        each["code"]: each["message"] for each in stitch(daemon, ids, CENTRES).ok()["warnings"]
    }
    assert "map 5 differs" in warnings["overlaps_disagree"]


def test_slivers_of_overlap_are_a_doubt(daemon):
    part, centres = LargePart(lambda x, y: 0 * x, 1000, SIDE), 117 * np.arange(5)
    result = stitch(daemon, measure_at(daemon, part, centres, 1), centres).ok()
    assert "overlaps_narrow" in doubts(result)
    assert rms(error_of(daemon, part, result)) > 1.1


@pytest.mark.parametrize("figure", [{}, {(2, 0): 200}], ids=["plane", "sphere"])
@pytest.mark.parametrize("noise_nm", [0, 0.5])
def test_a_part_with_no_relief_keeps_its_stated_places(daemon, figure, noise_nm):
    ids = measure_at(daemon, LargePart(Flat(figure), 122, SIDE), CENTRES[:4], noise_nm)
    result = stitch(daemon, ids, CENTRES[:4], refine="position").ok()
    assert ("places_unrefined" in doubts(result)) == bool(figure)  # no place changes a plane
    assert not any(row["refined"] for row in result["stitch"]["maps"][1:])
    assert max(abs(found_centres(result) - CENTRES[:4])) < 1e-9


def test_refusals_name_the_cause(daemon):
    part = large_part()
    a, b, c, d = measure_at(daemon, part, [0, 50, 0, 50])
    (unsized,) = measure_all(daemon, [part.seen_from(0)])
    (each,) = measure_at(daemon, part, [0], parts="each")
    cases = [
        ([a], [0], 400, "bad_request", "two or more"),
        ([a] * 257, [0] * 257, 413, "too_large", "the limit is 256"),
        ([a, a], [0, 50], 400, "bad_request", "map 2: it is also map 1"),
        ([a, unsized], [0, 50], 400, "bad_option", "pixel_mm"),
        ([a, each], [0, 50], 400, "bad_request", "several parts"),
        ([a, b], [0, 130], 422, "no_overlap", "do not overlap; check x_mm"),
        ([a, b], [0, 125], 422, "no_overlap", "do not overlap"),
        ([a, b], [0, 5e5], 422, "no_overlap", "too far"),
        ([a, b, c, d], [0, 50, 300, 350], 422, "no_overlap", "2 join map 1, and 2, from map 3 on"),
    ]
    for ids, centres, status, code, words in cases:
        assert words in stitch(daemon, ids, centres).problem(status, code)
    unplaced = post(daemon, "stitches", maps=[{"id": a, "x_mm": 0}, {"id": b, "x_mm": 1}])
    assert "map 1: it needs an id, x_mm and y_mm" in unplaced.problem(400, "bad_request")
    assert "give the option to the maps" in stitch(daemon, [a, b], [0, 50], subtract=c).problem(
        400, "bad_option"
    )
    daemon.wait_until_idle()


def test_a_stitch_outlives_its_maps_and_is_measured_again(state):
    part = large_part()
    with Daemon(state_dir=state) as daemon:
        ids = measure_at(daemon, part, CENTRES[:3])
        first = stitch(daemon, ids, CENTRES[:3], keep="frame", key="k", refine="position").ok()
        for id in ids:
            assert daemon.request("DELETE", f"{MEASUREMENTS}/{id}").status == 204
    with Daemon(state_dir=state) as daemon:
        again = daemon.request("POST", f"{MEASUREMENTS}/{first['id']}/reanalyze").ok()
        assert (again["stitch"], again["surface"]) == (first["stitch"], first["surface"])
        retry = stitch(daemon, ids, CENTRES[:3], keep="frame", key="k", refine="position")
        assert retry.ok()["id"] == first["id"]
        stitch(daemon, ids, CENTRES[:3] + 1, key="k", refine="position").problem(404, "not_found")
