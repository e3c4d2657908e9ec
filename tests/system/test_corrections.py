"""The options reference and subtract."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import doubts, flat, npy, numbers, warnings, zygo
from support.flats import (
    CALIBRATIONS,
    USUAL,
    Bench,
    Setup,
    calibrate,
    flat_map,
    levelled,
    measure_all,
    polished_flat,
    post_set,
    result_map,
    rms,
    standard,
)

BENCH = Bench(96, make=polished_flat)
FRAMES = BENCH.frames(USUAL)
(PART,) = BENCH.frames([Setup("A", "D")])
GENEROUS = "surface.pv_nm<1e4"


@pytest.fixture(scope="module", params=["zernike", "pixel"])
def calibration(request, engine):
    return calibrate(engine, FRAMES, USUAL, method=request.param)


def against(client, calibration, frame, **options):
    return client.post(npy(frame), unit="nm", reference=f"{calibration['name']}/A", **options)


def test_the_reference_is_its_map_mirrored(engine, calibration):
    result = against(engine, calibration, PART).ok()
    wanted = levelled(PART - flat_map(engine, calibration, "A")[:, ::-1])
    np.testing.assert_allclose(result_map(engine, result), wanted, atol=1e-3)
    np.testing.assert_array_equal(result_map(engine, result, "input"), PART)
    used = {"name": f"{calibration['name']}/A", "sha256": calibration["sha256"]}
    assert (result["resources"]["reference"], result["warnings"]) == (used, [])
    plain = engine.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", reference="").ok()
    assert numbers(plain) == numbers(engine.measure(npy(PART), unit="nm"))


def test_units_orientation_and_a_pedestal_come_before_the_reference(engine, calibration):
    wanted = result_map(engine, against(engine, calibration, PART).ok())
    stored = np.nan_to_num(7e5 - PART[::-1].astype(float) / 1e3, nan=-1)
    options = {"unit": "um", "invert": True, "origin": "bottom", "invalid": -1}
    result = engine.measure(npy(stored), reference=f"{calibration['name']}/A", **options)
    np.testing.assert_allclose(result_map(engine, result), wanted, atol=1e-3)


def test_another_camera_needs_the_references_circle(engine, calibration):
    zoomed = Bench(shape=(150, 200), circle=(120.25, 70.5, 90), make=polished_flat)
    (frame,) = zoomed.frames([Setup("A", "D")])
    assert "reference_circle" in against(engine, calibration, frame).problem(422, "grid_mismatch")
    result = against(engine, calibration, frame, reference_circle=zoomed.aperture).ok()
    error = rms(levelled(result_map(engine, result) - zoomed.truth("D")))
    assert error < (0.2 if calibration["method"] == "pixel" else 0.6)
    assert result["warnings"] == []
    for circle in ("900,900,5", "5,5,3"):
        against(engine, calibration, frame, reference_circle=circle).problem(422, "no_overlap")


def test_pixels_beyond_the_reference_become_no_data(engine, calibration):
    frame = np.random.default_rng(0).normal(size=PART.shape)
    result = against(engine, calibration, frame).ok()
    assert np.array_equal(np.isnan(result_map(engine, result)), ~BENCH.inside)
    assert f"{(~BENCH.inside).sum()} of the frame's {96 * 96}" in warnings(result)["not_covered"]


def test_padding_is_dropped_before_the_reference_comes_off(engine, calibration):
    inside = oracle.within(PART.shape, (50, 45, 25))
    padded, clean = (against(engine, calibration, np.where(inside, PART, v)) for v in (0, np.nan))
    assert numbers(padded.ok()) == numbers(clean.ok())
    assert list(warnings(padded.ok())) == ["padding_dropped"]


def test_a_set_that_did_not_close_is_refused_unless_accepted(daemon):
    calibration = calibrate(daemon, FRAMES, standard(-132, -153))
    for _ in range(2):
        assert "accept=" in against(daemon, calibration, PART).problem(422, "closure_failed")
    result = against(daemon, calibration, PART, accept="closure_failed", limits=GENEROUS).ok()
    assert (result["verdict"]["outcome"], result["verdict"]["accepted"]) == (
        "pass",
        ["closure_failed"],
    )


def test_blind_terms_withhold_the_verdict_of_every_result(daemon):
    calibration = calibrate(daemon, FRAMES[:3], standard())
    for _ in range(2):
        result = against(daemon, calibration, PART, limits=GENEROUS).ok()
        assert result["verdict"]["doubts"] == ["reference_doubtful"]
        assert "cannot see" in warnings(result)["reference_doubtful"]


@pytest.mark.parametrize("wedge", [0.707, 2.5])
def test_corrections_come_off_in_optical_path(engine, calibration, wedge):
    """At oblique incidence a fringe is more height, but the reference adds as many fringes."""
    cavity = flat_map(engine, calibration, "A")[:, ::-1] / 316.4
    fringes = {"unit": "fringes", "wavelength_nm": 632.8}
    truth = levelled(BENCH.truth("D"))
    system = engine.measure(npy(cavity), **fringes)["id"]
    counts = np.round(32768 * (cavity + truth / (632.8 * wedge)))
    for correction in ({"reference": f"{calibration['name']}/A"}, {"subtract": system}):
        for body, options in (
            (npy(counts / 32768), fringes | {"wedge": wedge}),
            (zygo(counts, x=0, y=0, obliquity=2 * wedge), {}),
        ):
            result = engine.measure(body, limits=GENEROUS, **options, **correction)
            assert (doubts(result), *result["correction_scales"].values()) == (
                [],
                pytest.approx(2 * wedge),
            )
            np.testing.assert_allclose(result_map(engine, result), truth, atol=0.05)


@pytest.mark.parametrize("method", ["zernike", "pixel"])
@pytest.mark.parametrize("trim", [0, 3, 6])
def test_a_full_size_part_passes_and_a_larger_one_is_in_doubt(engine, method, trim):
    bench, larger = (
        Bench(shape=(160, 170), circle=(84.2, 79.6, r), make=polished_flat) for r in (60, 74)
    )
    ids = measure_all(engine, bench.frames(USUAL, 0.1), trim=trim)
    calibration = post_set(engine, ids, USUAL, method=method).ok()

    def judged(frame, **options):
        return against(engine, calibration, frame, limits=GENEROUS, **options).ok()

    (whole,), (wide,) = (each.frames([Setup("A", "D")], 0.1) for each in (bench, larger))
    assert doubts(judged(whole)) == doubts(judged(whole, trim=trim)) == []
    assert doubts(judged(wide)) == doubts(judged(wide, rotate_deg=5)) == ["cut_to_correction"]
    assert "cut_to_correction" in doubts(judged(wide, clear_aperture=0.9))
    within = judged(wide, clear_aperture=0.7)
    assert (doubts(within), within["aperture"]["radius"]) == ([], pytest.approx(0.7 * 74, abs=0.1))


def test_dropouts_in_what_is_subtracted_do_not_cut_the_part(daemon):
    system = daemon.measure(npy(BENCH.observe(BENCH.truth("A"), dropouts=0.002)), trim=3)["id"]
    assert doubts(daemon.measure(npy(PART), subtract=system, limits=GENEROUS)) == []
    half = daemon.measure(npy(np.where(np.arange(96) < 70, FRAMES[0], np.nan)))["id"]
    assert doubts(daemon.measure(npy(PART), subtract=half, limits=GENEROUS)) == [
        "cut_to_correction"
    ]


def test_specks_are_those_of_the_part_before_a_correction_cuts_it(engine):
    rows, columns = np.indices((96, 96))
    heights = np.random.default_rng(3).normal(size=rows.shape)
    on_part = np.hypot(rows - 48, columns - 48) <= 36
    dust, patch = (
        (abs(rows - row) < 2) & (abs(columns - column) < 2) for row, column in ((3, 3), (48, 80))
    )
    covered = (columns < 72) | patch
    system = engine.measure(npy(np.where(covered, 2 * heights, np.nan)), islands="all")["id"]
    frame = npy(np.where(on_part | dust, 5 * heights, np.nan))
    result = engine.measure(frame, subtract=system, remove="none")
    wanted = np.where(on_part & covered, 3 * heights, np.nan)
    np.testing.assert_allclose(result_map(engine, result), wanted, atol=1e-4)
    assert "(9 pixels)" in warnings(result)["specks_dropped"]

    corner = engine.measure(npy(np.where(rows + columns < 20, heights, np.nan)))["id"]
    engine.post(frame, unit="nm", subtract=corner).problem(422, "no_overlap")


def test_a_clear_aperture_needs_what_the_corrections_trim_took(daemon):
    system = daemon.measure(npy(FRAMES[0]), trim=8)["id"]
    for share, wanted in ((0.98, ["aperture_unfilled"]), (0.8, [])):
        result = daemon.measure(npy(PART), subtract=system, clear_aperture=share, limits=GENEROUS)
        assert doubts(result) == wanted


def test_a_wavefront_says_how_often_the_light_passed(daemon):
    cavity = levelled(FRAMES[0])
    options = {
        "subtract": daemon.measure(npy(cavity))["id"],
        "quantity": "wavefront",
        "limits": GENEROUS,
    }
    assert doubts(daemon.measure(npy(2 * cavity), **options)) == ["wedge_assumed"]
    single = daemon.measure(npy(2 * cavity), wedge=1, **options)
    assert (doubts(single), single["surface"]["pv_nm"]) == ([], pytest.approx(0, abs=1e-3))


@pytest.mark.parametrize("method", ["zernike", "pixel"])
def test_flats_from_wavefronts_are_surfaces(engine, method):
    frames = [frame.copy() for frame in FRAMES]
    frames[1][40, 50] = np.nan
    doubled = [2 * frame for frame in frames]
    unknown = measure_all(engine, doubled, quantity="wavefront")
    assert "wedge=1" in post_set(engine, unknown, USUAL).problem(422, "ambiguous")
    ids = measure_all(engine, doubled, quantity="wavefront", wedge=1)
    solved = post_set(engine, ids, USUAL, method=method, noise_nm=0.2).ok()
    wanted = calibrate(engine, frames, USUAL, method=method, noise_nm=0.1)
    for figure in ("rms_nm", "coefficients_nm", "uncertainty_nm"):
        assert solved["flats"]["A"][figure] == pytest.approx(wanted["flats"]["A"][figure], abs=1e-4)
    assert solved["flats"]["A"]["rms_nm"] == pytest.approx(rms(levelled(BENCH.truth("A"))), 0.05)

    part = result_map(engine, against(engine, wanted, PART).ok())
    for times, options in ((1, {}), (2, {"quantity": "wavefront", "wedge": 1})):
        result = against(engine, solved, times * PART, **options).ok()
        np.testing.assert_allclose(result_map(engine, result), times * part, atol=1e-3)
        assert "wedge_assumed" not in warnings(result)


def test_the_usual_wedge_on_a_corrected_wavefront_is_a_doubt(daemon):
    cavity = levelled(FRAMES[0])
    options = {"quantity": "wavefront", "wedge": 0.5, "limits": GENEROUS}
    assert "wedge=1" in daemon.post(npy(cavity), unit="nm", **options).problem(400, "bad_option")
    options["subtract"] = daemon.measure(npy(cavity))["id"]
    reflected = daemon.measure(npy(2 * cavity), **options)
    assert (reflected["verdict"]["outcome"], doubts(reflected)) == ("undecided", ["wedge_assumed"])
    one_pass = daemon.measure(npy(cavity), accept="wedge_assumed", **options)
    assert one_pass["verdict"]["outcome"] == "pass"
    assert one_pass["surface"]["pv_nm"] < 1e-3


def test_a_pixel_size_on_one_side_only(daemon):
    sized = post_set(daemon, measure_all(daemon, FRAMES, pixel_mm=0.4), USUAL).ok()
    for calibration, options, wanted in [
        (sized, {}, ["pixel_size_unmatched"]),
        (sized, {"pixel_mm": 0.4}, []),
        (sized, {"reference_circle": BENCH.aperture}, []),
        (calibrate(daemon, FRAMES, USUAL), {"pixel_mm": 0.4}, ["pixel_size_unmatched"]),
    ]:
        assert doubts(against(daemon, calibration, PART, limits=GENEROUS, **options).ok()) == wanted


def test_bad_references(daemon):
    name = calibrate(daemon, FRAMES, USUAL)["name"]
    for reference, word in ((name, "/A"), ("nobody/A", "no calibration"), (f"{name}/Z", "A, B, C")):
        assert word in daemon.post(npy(PART), reference=reference, wait=False).problem(
            400, "bad_option"
        )
    assert "option_ignored" in warnings(daemon.measure(npy(PART), reference_circle="9,9,9"))
    corrected = measure_all(daemon, FRAMES, reference=f"{name}/A")
    assert "two flats" in post_set(daemon, corrected, USUAL).problem(400, "bad_request")


def test_subtract_is_the_plain_difference(engine):
    first = flat().astype(float) + 3e8
    second = first + np.random.default_rng(1).normal(size=first.shape) + np.arange(70) ** 2 / 50
    first[30, 30] = np.nan
    system = engine.measure(npy(first), unit="nm")["id"]
    result = engine.measure(npy(second), unit="nm", subtract=system, remove="none")
    wanted = engine.measure(npy(second - first), unit="nm", remove="none")
    assert numbers(result) == pytest.approx(numbers(wanted), abs=1e-3)
    assert warnings(result)["not_covered"].startswith("1 of")
    itself = engine.measure(npy(first), unit="nm", subtract=system, remove="none")
    assert itself["surface"]["pv_nm"] < 1e-4


def test_subtract_aligns_crops_and_refuses_what_it_cannot(daemon):
    counts = (flat(80, 90) * 100).round()
    system = daemon.measure(zygo(counts[2:, :-3], x=10, y=22))["id"]
    result = daemon.measure(zygo(counts[:-1, 4:], x=14, y=20), subtract=system)
    assert result["surface"]["pv_nm"] < 1e-4
    daemon.post(zygo(counts, x=300, y=20), subtract=system).problem(422, "no_overlap")
    daemon.post(npy(counts), subtract=system).problem(422, "grid_mismatch")
    daemon.post(zygo(counts), subtract="nobody").problem(400, "bad_option")
    assert "itself a difference" in daemon.post(zygo(counts), subtract=result["id"]).problem(
        400, "bad_option"
    )
    with Daemon(recent_mib=0) as forgetful:
        gone = forgetful.measure(npy(counts))["id"]
        assert "keep=frame" in forgetful.post(npy(counts), subtract=gone).problem(410, "frame_gone")


def test_corrected_maps_give_the_same_numbers_and_settings_after_a_restart(state):
    def path(result):
        return f"{MEASUREMENTS}/{result['id']}"

    with Faulty(state_dir=state) as daemon:
        calibrate(daemon, FRAMES, USUAL, name="lab", method="pixel")
        system = daemon.measure(npy(FRAMES[1]), unit="nm", keep="none", reference="lab/A", trim=2)
        options = {"unit": "nm", "reference": "lab/A", "subtract": system["id"]}
        result = daemon.measure(npy(PART), keep="none", **options)
        result = daemon.request("POST", f"{path(result)}/keep").ok()
        surface = result_map(daemon, result)
        assert rms(levelled(surface - (PART - FRAMES[1]))) < 1e-4
        daemon.control.hold = HOLD_ALL
        job = daemon.submit(npy(PART), **options)
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        assert daemon.get(path(result)).ok() == result
        np.testing.assert_array_equal(result_map(daemon, result), surface)
        again = daemon.request("POST", f"{path(result)}/reanalyze").ok()
        for other in (again, daemon.finished(job)):
            assert (numbers(other), other["resources"]) == (numbers(result), result["resources"])
            assert options.items() <= other["options"].items()
        assert result["id"] in daemon.request("DELETE", path(system)).problem(409, "in_use")
        daemon.request("DELETE", f"{CALIBRATIONS}/lab").problem(409, "in_use")
        for each in reversed(daemon.history()):
            assert daemon.request("DELETE", path(each)).status == 204
        assert daemon.request("DELETE", f"{CALIBRATIONS}/lab").status == 204


def test_retention_spares_what_a_kept_difference_needs(state):
    with Daemon(state_dir=state) as daemon:
        system, _ = measure_all(daemon, FRAMES[:2], keep="frame")
        result = daemon.measure(npy(PART), subtract=system, keep="frame")
    with closing(sqlite3.connect(state / "flatd.db")) as store, store:
        store.execute("UPDATE results SET received_ms = 0, horizon_ms = 0 WHERE seq < 3")
    with Daemon(state_dir=state, retain_days=1, retain_frames_days=1) as daemon:
        wait_until(lambda: len(daemon.history()) == 2, "the other old result has gone")
        assert rms(result_map(daemon, result) - levelled(PART - FRAMES[0])) < 1e-4


@pytest.mark.concurrency
@pytest.mark.parametrize("cache_mib", [0, 128])
def test_many_clients_share_a_correction_on_one_lane(cache_mib):
    with Daemon(lanes=1, cache_mib=cache_mib) as daemon, ThreadPoolExecutor(6) as clients:
        calibration = calibrate(daemon, FRAMES, USUAL, method="pixel")
        system = against(daemon, calibration, FRAMES[0]).ok()["id"]
        results = clients.map(
            lambda _: against(daemon, calibration, PART, subtract=system).ok(), range(18)
        )
        assert len({tuple(numbers(result)) for result in results}) == 1
        daemon.wait_until_idle()


def test_a_mistake_that_closes_within_the_limit_still_casts_doubt(daemon):
    calibration = calibrate(daemon, FRAMES, standard(-132, -153), closure_limit_nm=100)
    assert calibration["closure"]["verdict"] == "pass"
    assert "mistake" in warnings(against(daemon, calibration, PART).ok())["reference_doubtful"]


def test_a_spike_in_one_map_casts_doubt_on_a_pixel_solve(daemon):
    frames = [frame.copy() for frame in FRAMES]
    frames[3][40, 50] += 30
    calibration = calibrate(daemon, frames, USUAL, method="pixel")
    assert calibration["closure"]["verdict"] == "pass"
    assert "measurement 4" in warnings(calibration)["detail_disagrees"]
    assert "detail" in warnings(against(daemon, calibration, PART).ok())["reference_doubtful"]
    noisy = calibrate(daemon, BENCH.frames(USUAL, 1), USUAL, method="pixel", noise_nm=0.1)
    assert "whose noise is 0.1" in warnings(noisy)["detail_disagrees"]


def test_a_difference_that_holds_the_references_error_is_pointed_out(daemon):
    reference = calibrate(daemon, FRAMES, USUAL)["name"] + "/A"
    for before in ("", reference):
        (earlier,) = measure_all(daemon, [PART], reference=before)
        for now in ("", reference):
            result = daemon.measure(npy(PART), unit="nm", reference=now, subtract=earlier)
            assert ("treated_differently" in warnings(result)) == (now != before)
            assert (result["surface"]["rms_nm"] > 1) == (now != before)


def test_a_crop_turned_upside_down_lies_on_its_upturned_camera(daemon):
    file = zygo(flat().round(), y=13, camera_rows=100)
    assert daemon.measure(file, origin="bottom")["input"]["offset_px"] == [90, 100 - 13 - 60]
