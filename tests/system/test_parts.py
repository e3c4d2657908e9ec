"""Several parts in one frame. Each must measure as it does alone."""

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS
from support.files import npy
from support.flats import levelled, measure_all, result_map, rms
from support.shop import doubts, post

SHAPE = (150, 190)
# In reading order, though the second and the last stand higher than those before them.
CIRCLES = [(35.2, 41, 30), (100, 33.5, 26), (158, 44, 24), (50, 112, 31), (135.7, 108, 34)]
FIGURES = [10, 25, 80, 15, 20]


def alone(index):
    rng = np.random.default_rng(index)
    plane = dict(zip([(0, 0), (1, 1), (1, -1)], rng.normal(0, 60, 3), strict=True))
    heights = oracle.part(SHAPE, CIRCLES[index], plane | {(2, 2): FIGURES[index] / 2, (3, 1): 2})
    return heights + rng.normal(0, 0.1, SHAPE)


PARTS = [alone(index) for index in range(5)]
TRAY = np.fmax.reduce(PARTS)


def figures(result):
    return [
        *result["fit"]["coefficients_nm"],
        result["surface"]["pv_nm"],
        *result["aperture"].values(),
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"trim": 2, "clear_aperture": 0.9, "clip_sigma": 4, "lowpass_px": 5}, {"rotate_deg": 30}],
)
def test_each_part_has_its_own_circle_plane_figures_and_verdict(engine, options):
    asked = {"limits": "surface.pv_nm<50", "pixel_mm": 1, "metrics": "pvr", "terms": 16} | options
    result = engine.measure(npy(TRAY), parts="each", **asked)
    for number, (part, heights) in enumerate(zip(result["parts"], PARTS, strict=True), 1):
        wanted = engine.measure(npy(heights), **asked)
        assert part["number"] == number
        assert figures(part) == pytest.approx(figures(wanted), abs=1e-3)
        assert part["metrics"] == pytest.approx(wanted["metrics"], abs=1e-3)
        assert part["verdict"]["outcome"] == ("fail" if number == 3 else "pass")
        if not options:
            assert part["surface"]["rms_nm"] == pytest.approx(rms(levelled(heights)), abs=1e-4)
    assert result["worst_part"] == 3
    assert all(result[key] == result["parts"][2][key] for key in ("verdict", "surface", "aperture"))


def test_the_map_shows_every_part_levelled_by_itself(engine):
    result = engine.measure(npy(TRAY), parts="each")
    wanted = np.fmax.reduce([levelled(part) for part in PARTS])
    np.testing.assert_allclose(result_map(engine, result), wanted, atol=1e-3)
    path = f"{MEASUREMENTS}/{result['id']}"
    assert sum(engine.get(f"{path}/histogram").ok()["pixels"]) == np.isfinite(TRAY).sum()
    assert engine.get(f"{path}/map", format="png").status == 200


def test_a_doubt_of_one_part_is_its_own_and_the_whole_takes_the_worst(daemon):
    tray = TRAY.copy()
    tray[100:150, 130:145] = np.nan
    asked = {"parts": "each", "clear_aperture": 0.95}
    result = daemon.measure(npy(tray), limits="surface.pv_nm<500", **asked)
    assert [doubts(part) for part in result["parts"]] == [set()] * 4 + [{"aperture_unfilled"}]
    assert (result["verdict"]["outcome"], result["worst_part"]) == ("undecided", 5)
    assert (
        daemon.measure(npy(tray), limits="surface.pv_nm<50", **asked)["verdict"]["outcome"]
        == "fail"
    )


def test_padding_specks_a_mask_and_a_correction(daemon):
    wanted = [part["surface"]["pv_nm"] for part in daemon.measure(npy(TRAY), parts="each")["parts"]]
    specked = TRAY.copy()
    specked[2, 2] = specked[75, 180] = 40
    ripple = np.cos(np.indices(SHAPE)[1] / 9) * 30
    (bench,) = measure_all(daemon, [ripple])
    assert (
        daemon.request("PUT", "/v1/masks/tray", npy(np.isfinite(TRAY).astype(np.uint8))).status
        == 200
    )
    for frame, options in (
        (np.nan_to_num(TRAY, nan=-9999), {}),
        (specked, {}),
        (np.where(np.isnan(TRAY), ripple, TRAY), {"mask": "tray"}),
        (TRAY + ripple, {"subtract": bench}),
    ):
        result = daemon.measure(npy(frame), parts="each", **options)
        assert [part["surface"]["pv_nm"] for part in result["parts"]] == pytest.approx(
            wanted, abs=1e-3
        )
        assert not any(map(doubts, result["parts"]))


def test_wrapped_parts_need_not_be_whole_fringes_apart(engine):
    steep = TRAY + 25 * np.indices(SHAPE)[1]
    result = engine.measure(npy(steep % 316.4), parts="each", wrapped=True, wavelength_nm=632.8)
    assert [part["surface"]["rms_nm"] for part in result["parts"]] == pytest.approx(
        [rms(levelled(part)) for part in PARTS], abs=1e-3
    )
    assert not any(map(doubts, result["parts"]))


def test_a_part_that_a_scratch_cuts_in_two_does_not_pass_as_two(daemon):
    roof = PARTS[4] + 2 * abs(np.indices(SHAPE)[1] - 135)
    roof[:, 135:137] = np.nan
    asked = {"parts": "each", "limits": "surface.pv_nm<40"}
    result = daemon.measure(npy(roof), **asked)
    assert (len(result["parts"]), result["verdict"]["doubts"]) == (2, ["several_parts"])
    joined = daemon.measure(npy(roof), close=2, **asked)
    assert (len(joined["parts"]), joined["verdict"]["outcome"]) == (1, "fail")
    touching = np.fmax(PARTS[0], np.roll(PARTS[0], 62, axis=1))
    assert daemon.measure(npy(touching), **asked)["verdict"]["outcome"] == "pass"


def test_a_number_picks_one_part_as_an_ordinary_measurement(daemon):
    every = daemon.measure(npy(TRAY), parts="each")
    one = daemon.request("POST", f"{MEASUREMENTS}/{every['id']}/reanalyze", parts=4).ok()
    assert "parts" not in one
    assert one["surface"] == every["parts"][3]["surface"]
    assert post(daemon, "averages", ids=[one["id"]]).ok()["surface"]["pv_nm"] == pytest.approx(
        one["surface"]["pv_nm"], abs=1e-3
    )


def test_refusals_name_the_cause(daemon):
    many = np.where(
        (np.indices((220, 220)) % 20 < 12).all(axis=0), np.indices((220, 220))[0], np.nan
    )
    cases = [
        (TRAY, {"parts": 6}, 400, "bad_option", "there is no part 6, as the frame holds 5"),
        (TRAY, {"parts": "each", "aperture": "inscribed"}, 400, "bad_option", "is for one part"),
        (TRAY, {"parts": "each", "trim": 28}, 422, "no_valid_pixels", "part 2 of 5: trim=28"),
        (many, {"parts": "each"}, 413, "too_large", "over 100 separate parts"),
        (TRAY * np.nan, {"parts": "each"}, 422, "no_valid_pixels", "no valid pixels"),
    ]
    for frame, options, status, code, words in cases:
        assert words in daemon.post(npy(frame), **options | {"terms": 1}).problem(status, code)


def test_parts_that_touch_do_not_pass_as_one(daemon):
    def outcome(frame, **options):
        result = daemon.measure(npy(frame), parts="each", limits="surface.pv_nm<500", **options)
        return len(result["parts"]), result["verdict"]["doubts"]

    disc = np.where(np.isnan(PARTS[0]), np.nan, np.random.default_rng(0).normal(0, 1, SHAPE))
    pair = np.fmax(disc, np.roll(disc, 59, axis=1))
    assert outcome(pair) == (1, ["several_parts"])
    assert outcome(np.fmax(pair, np.roll(pair, 59, axis=0))) == (1, ["several_parts"])
    ragged = np.where(np.random.default_rng(0).random(SHAPE) < 0.05, np.nan, TRAY)
    ragged[oracle.within(SHAPE, (137, 108, 15))] = np.nan
    assert outcome(ragged) == (5, [])


def test_a_part_that_runs_off_the_frame_is_in_doubt_but_a_close_crop_is_not(daemon):
    def doubted(frame):
        return [doubts(part) for part in daemon.measure(npy(frame), parts="each")["parts"]]

    assert doubted(TRAY[:, :172]) == [set(), set(), {"part_left_out"}, set(), set()]
    assert not any(doubted(TRAY[8:143, 6:183]))
    squares = np.random.default_rng(0).normal(0, 1, (40, 90))
    squares[:, 40:50] = np.nan
    assert not any(doubted(squares))
    assert doubted(squares[:, :75]) == [set(), {"part_left_out"}]


def test_the_average_of_a_tray_has_the_same_parts(daemon):
    tray = np.fmax.reduce([levelled(part) for part in PARTS])
    asked = {"parts": "each", "clear_aperture": 0.9}
    wanted = daemon.measure(npy(tray), **asked)
    average = post(daemon, "averages", ids=measure_all(daemon, [tray, tray + 1]), **asked).ok()
    for part, alike in zip(average["parts"], wanted["parts"], strict=True):
        assert part["surface"] == pytest.approx(alike["surface"], abs=1e-3)
        assert not doubts(part)


def test_what_is_of_one_part_is_not_given_for_the_worst_alone(daemon):
    path = f"measurements/{daemon.measure(npy(TRAY), parts='each', pixel_mm=1)['id']}"
    for reply in (
        daemon.get(f"/v1/{path}/map", view="removal", extend_mm=2),
        post(daemon, f"{path}/match", coefficients=[0.123] * 9),
    ):
        assert "one part; reanalyze" in reply.problem(400, "bad_option")
