"""Single frames of fringes, against the phase that a simulated camera was shown."""

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon
from support.files import doubts, npy, numbers, warnings
from support.flats import post_average, result_map
from support.fringes import FRINGE_NM, WAVELENGTH_NM, camera, error_mf, mirror, places, with_spider

SINGLE = {"interferogram": "single", "wavelength_nm": WAVELENGTH_NM, "sign": "positive-tilt-x"}
ROWS, COLUMNS = 384, 400
CIRCLE = (0.51 * COLUMNS, 0.49 * ROWS, 0.45 * ROWS)
GIVEN = {"aperture": ",".join(map(str, CIRCLE))}
X, Y = places(ROWS, COLUMNS)
MIRROR = mirror(ROWS, COLUMNS, 27)


def picture(phase, **keys):
    return camera(phase, np.zeros(1), **keys)[0]


def post(client, frame, /, **options):
    options = SINGLE | {"limits": "surface.pv_nm<1e6"} | options
    return client.request("POST", MEASUREMENTS, npy(frame), **options)


def assert_sound(client, frame, truth, most_mf=4, **options):
    result = post(client, frame, **options).ok()
    found = result_map(client, result, "input") / FRINGE_NM
    assert error_mf(found, truth) < most_mf
    assert 0.98 < np.isfinite(found).sum() / np.isfinite(truth).sum() <= 1.001
    assert doubts(result) == []
    return result


@pytest.mark.parametrize("fringes", [16, 27, 60])
@pytest.mark.lengthy
def test_the_circle_and_the_phase_are_found(engine, fringes):
    truth = mirror(ROWS, COLUMNS, fringes)
    for seed in range(3):
        phase = assert_sound(engine, picture(truth, seed=seed), truth, 4 if fringes > 16 else 5)[
            "phase"
        ]
        assert phase["circle"] == pytest.approx(CIRCLE, abs=0.8)
        assert phase["fringes"] == pytest.approx(fringes, abs=0.5)
        assert phase["contrast"] == pytest.approx(90 / 115, abs=0.02)


def test_a_large_frame_is_binned_and_keeps_its_size(engine):
    truth = mirror(1100, 1000, 27)
    assert_sound(engine, picture(truth), truth)


@pytest.mark.parametrize(
    "bend",
    [12 * (X * X + Y * Y), 9 * ((X + 0.2) ** 2 + Y * Y), 10 * (X * X - Y * Y), 20 * X * Y],
    ids=["centred", "aside", "saddle", "turned saddle"],
)
@pytest.mark.lengthy
def test_closed_fringes_and_saddles_keep_their_slopes(engine, bend):
    truth = mirror(ROWS, COLUMNS, 4) + bend
    assert_sound(engine, picture(truth), truth, **GIVEN)


@pytest.mark.parametrize(
    "phase",
    [
        14 * X * X + 0.05,
        14 * X * X + 0.25,
        20 * (X * X + Y * Y - 0.5) ** 2 + 0.05,
        9 * (X * X + Y * Y - 0.15) ** 2 + 0.05,
        -18 * (X * X + Y * Y - 0.8) ** 2,
    ],
    ids=["cylinder", "cylinder at a flank", "zone", "inner zone", "outer zone"],
)
@pytest.mark.lengthy
def test_a_slope_that_turns_back_along_a_line_is_a_doubt(engine, phase):
    frame = picture(np.where(np.isfinite(MIRROR), phase, np.nan))
    assert "few_fringes" in doubts(post(engine, frame, sign="none", **GIVEN).ok())


@pytest.mark.parametrize("shift", [0, 0.25, 0.5])
def test_fringes_that_go_on_beyond_the_circle_are_a_doubt(engine, shift):
    bare = np.hypot(X, Y) > 0.7
    frame = picture(MIRROR + shift * bare) * np.where(bare, 0.3, 1)
    assert "faint_fringes" in doubts(post(engine, frame).ok())


@pytest.mark.lengthy
def test_ripple_too_fine_for_the_map_is_a_doubt(engine):
    ripple = 0.05 * np.cos(24 * np.pi * np.hypot(X, Y))
    result = post(engine, picture(MIRROR + ripple)).ok()
    assert doubts(result) == ["phase_lost"]
    assert 0.6 < result["phase"]["unseen_rad"] / (2 * np.pi * ripple.std()) < 1
    assert_sound(engine, picture(MIRROR, noise=10, speckle=0.1), MIRROR, 8)


@pytest.mark.lengthy
def test_a_stated_hole_is_left_out_of_a_part_that_will_be_flipped(engine):
    truth = np.where(np.hypot(X, Y) > 0.3, MIRROR, np.nan)
    assert_sound(engine, picture(truth), truth, obscuration=0.305, flip="left-right")


@pytest.mark.parametrize(
    ("reshaping", "centre", "stretch"),
    [
        ({"flip": "left-right"}, (COLUMNS - 1 - CIRCLE[0], CIRCLE[1]), 1),
        ({"rotate_deg": 90}, (CIRCLE[1], COLUMNS - 1 - CIRCLE[0]), 1),
        ({"transform": "1,0,0,0,1.25,0,0,0,1"}, (CIRCLE[0], 1.25 * CIRCLE[1]), 1.25),
    ],
    ids=["flip", "turn", "stretch"],
)
@pytest.mark.lengthy
def test_an_aperture_on_the_reshaped_grid_stands_for_a_rim(engine, reshaping, centre, stretch):
    rimless = 27 * (0.4 * X - 0.3 * Y) + 0.3 * X * Y
    frame, radius = picture(rimless), np.hypot(X, stretch * Y)
    assert "give aperture" in post(engine, frame, **reshaping).problem(422, "no_fringes")
    aperture = ",".join(map(str, (*centre, CIRCLE[2])))
    truth = np.where((radius <= 1) & (radius >= 0.2), rimless, np.nan)
    assert_sound(engine, frame, truth, aperture=aperture, obscuration=0.2, **reshaping)


def test_a_part_as_wide_as_the_largest_frame_is_refused(daemon):
    frame = np.tile((100 + 90 * np.cos(np.arange(16384))).astype(np.uint8), (16, 1))
    reply = post(daemon, frame, aperture="8192,8,8200")
    assert "smaller aperture" in reply.problem(422, "bad_shape")


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (picture(MIRROR, exposure=1.5), {}),
        (picture(MIRROR, gamma=2.2), {"gamma": 2.2}),
        (picture(MIRROR).astype(">u2") * 200, {}),
        (picture(MIRROR) / 255, {}),
        (picture(MIRROR)[::-1], {"origin": "bottom"}),
    ],
    ids=["saturated", "gamma", "16 bits", "float", "bottom first"],
)
@pytest.mark.lengthy
def test_any_camera_gives_the_same_part(engine, frame, options):
    assert_sound(engine, frame, MIRROR, **options)


def test_a_part_may_run_off_the_frame(engine):
    assert_sound(engine, picture(MIRROR)[50:, :350], MIRROR[50:, :350])


@pytest.mark.lengthy
def test_a_hole_never_passes_until_it_is_stated(engine):
    for share in (0.1, 0.3):
        truth = np.where(np.hypot(X, Y) > share, MIRROR, np.nan)
        reply = post(engine, picture(truth))
        if reply.status == 200:
            assert doubts(reply.ok()) == ["phase_lost"]
        else:
            assert "obscuration" in reply.problem(422, "no_fringes")
        assert_sound(engine, picture(truth), truth, obscuration=share + 0.005)


def test_a_mask_states_a_spider_or_a_square(engine):
    square = np.where(np.maximum(abs(X), abs(Y)) < 0.7, MIRROR, np.nan)
    for name, truth in (("vanes", with_spider(MIRROR)), ("square", square)):
        reply = post(engine, picture(truth))
        assert reply.status == 422 or doubts(reply.ok())
        engine.request("PUT", f"/v1/masks/{name}", npy(np.isfinite(truth).astype(np.uint8))).ok()
        assert_sound(engine, picture(truth), truth, 5, mask=name, accept="several_parts", **GIVEN)


def test_fringes_that_cannot_be_followed_across_a_gap_are_refused(engine):
    truth = np.where(np.isfinite(MIRROR) & (abs(X) > 0.1), 14 * X * X + 0.12, np.nan)
    engine.request("PUT", "/v1/masks/gap", npy(np.isfinite(truth).astype(np.uint8))).ok()
    assert "gaps" in post(engine, picture(truth), mask="gap", **GIVEN).problem(422, "no_fringes")


def test_a_bump_too_narrow_for_the_fringes_is_a_doubt_that_says_where(engine):
    bump = 0.5 * np.exp(-((X - 0.4) ** 2 + Y * Y) / 0.03**2)
    result = post(engine, picture(MIRROR + bump)).ok()
    assert doubts(result) == ["phase_lost"]
    message = next(each["message"] for each in result["warnings"] if each["code"] == "phase_lost")
    left, right, top, bottom = (
        int(word) for word in message.replace(",", "").split() if word.isdigit()
    )
    assert 240 < left < CIRCLE[0] + 0.4 * CIRCLE[2] < right < 305
    assert 155 < top < CIRCLE[1] < bottom < 220


def test_limits_on_fine_detail_are_undecided(daemon):
    limits = "surface.rms_nm<1e5,residual.rms_nm<1e5"
    lines = post(daemon, picture(MIRROR), limits=limits).ok()["verdict"]["limits"]
    assert [line["outcome"] for line in lines] == ["pass", "undecided"]


@pytest.mark.lengthy
def test_what_is_made_from_single_frames_shows_no_more_detail(daemon):
    limits = "residual.rms_nm<1e5"
    ids = [post(daemon, picture(MIRROR, seed=seed), **GIVEN).ok()["id"] for seed in range(2)]
    assert doubts(post_average(daemon, ids, limits=limits).ok()) == ["detail_unseen"]
    heights = npy(MIRROR * FRINGE_NM)
    assert "detail_unseen" in doubts(
        daemon.measure(heights, unit="nm", subtract=ids[0], limits=limits)
    )


def test_few_fringes_are_a_doubt(daemon):
    assert "few_fringes" in doubts(post(daemon, picture(mirror(ROWS, COLUMNS, 13))).ok())


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (picture(mirror(ROWS, COLUMNS, 3)), GIVEN, "needs 6 fringes"),
        (picture(mirror(ROWS, COLUMNS, 0, 0)), GIVEN, "fringes"),
        (picture(np.nan_to_num(13 * X)), {}, "no circle"),
        (np.full((90, 90), 7, np.uint8), {}, "no circle"),
        (np.full((90, 90), 7, np.uint8), {"aperture": "inscribed"}, "about 0"),
        (np.full((90, 90), np.nan), {}, "no circle"),
        (np.full((90, 90), np.nan), {"aperture": "inscribed"}, "no fringes"),
        (
            np.random.default_rng(0).random((200, 200)),
            {"aperture": "inscribed"},
            "not smooth fringes",
        ),
        (picture(MIRROR)[180:188, 200:208], {"aperture": "inscribed"}, "fringes"),
    ],
    ids=range(9),
)
def test_what_has_no_phase_is_refused_with_the_cause(engine, frame, options, cause):
    assert cause in post(engine, frame, **options).problem(422, "no_fringes")


@pytest.mark.lengthy
def test_the_sign_is_unknown_unless_it_is_stated(engine):
    assert "sign_unknown" in warnings(post(engine, picture(MIRROR), sign="none").ok())
    assert_sound(engine, picture(MIRROR), -MIRROR, sign="negative-tilt-x")
    assert_sound(engine, picture(-MIRROR), MIRROR, sign="negative-spherical")


def test_each_back_end_gets_the_same_part(engine, daemon):
    found, wanted = (post(each, picture(MIRROR), sign="none").ok() for each in (engine, daemon))
    assert numbers(found) == pytest.approx(numbers(wanted), abs=0.05)


def test_a_stored_result_has_the_same_map_after_a_restart(state, backend):
    with Daemon(state_dir=state, backend=backend) as daemon:
        result = post(daemon, picture(MIRROR), sign="negative-tilt-x", rotate_deg=90).ok()
    with Daemon(state_dir=state, backend=backend) as daemon:
        surface = result_map(daemon, result)
    assert np.nanmax(surface) == pytest.approx(result["surface"]["peak_nm"], abs=1e-3)
