"""wrapped=true, against the phase that was wrapped."""

import os
from pathlib import Path

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon
from support.files import doubts, npy, numbers, warnings
from support.flats import post_average, result_map
from support.fringes import (
    FRINGE_NM,
    WAVELENGTH_NM,
    mirror,
    places,
    with_spider,
    wrap,
    wrong_pixels,
)

WRAPPED = {"wrapped": True, "unit": "fringes", "wavelength_nm": WAVELENGTH_NM}
LIMIT = "surface.pv_nm<1e5"
MIRROR = mirror()
X, Y = places(*MIRROR.shape)


def post(client, phase, **options):
    return client.request("POST", MEASUREMENTS, npy(phase), **WRAPPED | options)


def unwrapped(client, phase, **options):
    """In fringes."""
    result = post(client, phase, limits=LIMIT, **options).ok()
    return result_map(client, result, "input") / FRINGE_NM, result


def assert_is_truth(found, truth):
    level = np.rint(np.nanmedian(found - truth))
    np.testing.assert_allclose(found - level, truth, rtol=0, atol=2e-5)


def assert_congruent(found, phase):
    np.testing.assert_allclose(found - np.rint(found - phase), phase, rtol=0, atol=2e-5)


def figures(result):
    """All but the piston."""
    return numbers(result)[1:]


def plainly(client, truth, **options):
    return client.measure(npy(truth * FRINGE_NM), unit="nm", **options)


@pytest.mark.parametrize(
    "truth",
    [
        MIRROR,
        mirror(fringes=60),
        mirror(fringes=0, figure=0.2),
        mirror(fringes=0, figure=0.2) + 0.3,
        12 * (X * X - Y * Y),
        np.where(X * X + Y * Y < 0.1, np.nan, MIRROR),
        mirror(9, 700, 1),
    ],
    ids=["tilted", "dense", "nulled", "nulled on a wrap", "saddle", "ring", "tiny"],
)
def test_a_clean_map_unwraps_to_the_part(engine, truth):
    found, result = unwrapped(engine, wrap(truth))
    assert_is_truth(found, truth)
    assert result["phase"] == {"breaks": 0, "islands": 1, "unjoined_islands": 0}
    assert doubts(result) == []
    assert result["surface"]["pv_nm"] == pytest.approx(
        plainly(engine, truth)["surface"]["pv_nm"], abs=0.01
    )


@pytest.mark.parametrize(
    ("stored", "options", "gain"),
    [
        (2 * np.pi * wrap(MIRROR), {"unit": "rad"}, 1),
        ((2 * np.pi * (MIRROR % 1)).astype(np.float32), {"unit": "rad"}, 1),
        (FRINGE_NM * wrap(MIRROR) + 5000, {"unit": "nm"}, 1),
        (wrap(MIRROR) / 2, {"unit": "waves"}, 1),
        (wrap(MIRROR), {"unit": "waves", "wedge": 1}, 2),
        (wrap(MIRROR), {"wedge": 1}, 2),
        (wrap(MIRROR), {"invert": True}, -1),
        (wrap(MIRROR)[::-1].astype(np.float32), {"origin": "bottom"}, 1),
        (np.nan_to_num(wrap(MIRROR), nan=-9999).astype(np.float32), {}, 1),
        (np.nan_to_num(wrap(MIRROR)).astype(np.float32), {}, 1),
    ],
)
def test_it_may_be_stored_in_any_way(engine, stored, options, gain):
    result = post(engine, stored, limits=LIMIT, **options).ok()
    assert figures(result) == pytest.approx(figures(plainly(engine, gain * MIRROR)), abs=0.01)
    assert doubts(result) == []


@pytest.mark.parametrize(
    ("stored", "options", "cause"),
    [
        (2 * np.pi * wrap(MIRROR), {}, "spans 6.28"),
        (wrap(MIRROR) * 532 / 2, {"unit": "nm"}, "spans 0.84"),
        (wrap(MIRROR), {"unit": "waves"}, "spans 2"),
        (wrap(MIRROR), {"unit": "rad"}, "that is not one fringe"),
        (MIRROR, {}, "leave wrapped out"),
        (np.where(np.hypot(X, Y) < 0.01, 999, wrap(MIRROR)), {}, "as invalid"),
        (wrap(MIRROR) + 1e4, {}, "take that level off"),
        (wrap(MIRROR), {"wrapped": False}, "add wrapped=true"),
    ],
)
def test_a_map_that_does_not_wrap_at_one_fringe_is_refused(engine, stored, options, cause):
    assert cause in post(engine, stored, **options).problem(422, "not_heights")


@pytest.mark.parametrize(
    ("power", "expected"), [(13, []), (15.5, ["phase_breaks"]), (18, ["phase_breaks"])]
)
def test_fringes_that_narrow_past_two_pixels_are_a_doubt(engine, power, expected):
    x, y = places(128, 128)
    truth = mirror(128, 128, 0, 0) + power * (x * x + y * y)
    assert doubts(post(engine, wrap(truth), limits=LIMIT).ok()) == expected


def test_it_needs_a_wavelength_and_some_pixels(engine):
    reply = engine.request("POST", MEASUREMENTS, npy(wrap(MIRROR)), unit="nm", wrapped=True)
    assert "wavelength_nm" in reply.problem(422, "ambiguous")
    post(engine, np.full((20, 20), np.nan)).problem(422, "no_valid_pixels")


@pytest.mark.parametrize(
    ("fringes", "noise", "most"), [(5, 0.6, 150), (5, 0.9, 1200), (110, 0.4, 30)]
)
def test_noise_leaves_few_wrong_pixels_and_a_doubt(engine, fringes, noise, most):
    truth = mirror(384, 384, fringes)
    for seed in range(3):
        phase = wrap(truth, noise, seed)
        found, result = unwrapped(engine, phase)
        assert_congruent(found, phase)
        assert wrong_pixels(found, truth) <= most
        breaks = sum((abs(np.diff(found, axis=axis)) > 0.5).sum() for axis in (0, 1))
        assert result["phase"]["breaks"] == pytest.approx(breaks, abs=1)  # a tie, in float32
        assert doubts(result) == ["phase_breaks"]


def test_a_dead_patch_spoils_nothing_beside_it_and_can_be_masked(engine):
    dead = (np.hypot(X - 0.3, Y) < 0.2) | (np.hypot(X + 0.5, Y + 0.4) < 0.12)
    phase = wrap(MIRROR, np.where(dead, 100, 0.0))
    found, result = unwrapped(engine, phase)
    assert wrong_pixels(np.where(dead, np.nan, found), MIRROR) == 0
    assert doubts(result) == ["phase_breaks"]
    engine.request("PUT", "/v1/masks/alive", npy(~dead)).ok()
    masked = post(engine, phase, mask="alive", limits=LIMIT).ok()
    assert figures(masked) == pytest.approx(
        figures(plainly(engine, MIRROR, mask="alive")), abs=0.01
    )
    assert (masked["phase"]["breaks"], doubts(masked)) == (0, [])


def test_noise_outside_the_aperture_is_no_doubt(engine):
    phase = wrap(np.nan_to_num(MIRROR), np.where(np.isnan(MIRROR), 100, 0.0))
    result = post(engine, phase, aperture="102,94,82", limits=LIMIT).ok()
    assert figures(result) == pytest.approx(
        figures(plainly(engine, MIRROR, aperture="102,94,82")), abs=0.01
    )
    assert doubts(result) == []


def test_a_vortex_that_a_hole_hides_is_a_doubt(engine):
    ring = np.where(np.hypot(X, Y) < 0.3, np.nan, MIRROR + np.arctan2(Y, X) / (2 * np.pi))
    assert doubts(post(engine, wrap(ring), limits=LIMIT).ok()) == ["phase_breaks"]


@pytest.mark.parametrize("fringes", [0, 7, 50])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_islands_of_a_spider_are_joined(engine, fringes, noise):
    truth = with_spider(mirror(fringes=fringes, figure=3))
    found, result = unwrapped(engine, wrap(truth, noise))
    assert (np.isfinite(found) == np.isfinite(truth)).all()
    assert wrong_pixels(found, truth) == 0
    assert result["phase"] == {"breaks": 0, "islands": 4, "unjoined_islands": 0}
    assert doubts(result) == doubts(plainly(engine, truth, limits=LIMIT))


def test_masked_vanes_are_not_crossed_by_way_of_their_noise(engine):
    truth = with_spider(mirror(fringes=40), 0.15)
    engine.request("PUT", "/v1/masks/vanes", npy(np.isfinite(truth))).ok()
    for seed in range(4):
        phase = wrap(np.nan_to_num(truth), np.where(np.isnan(truth), 100, 0.0), seed)
        result = post(engine, phase, mask="vanes").ok()
        assert figures(result) == pytest.approx(figures(plainly(engine, truth)), abs=0.01)


def test_specks_among_dropouts_are_joined(engine):
    truth = np.where(np.random.default_rng(0).random(MIRROR.shape) < 0.3, np.nan, MIRROR)
    found, result = unwrapped(engine, wrap(truth), islands="all")
    assert result["phase"]["islands"] > 100
    assert_is_truth(found, truth)


def test_an_island_at_no_whole_fringe_is_left_out_and_doubted(engine):
    truth = with_spider(MIRROR)
    stepped = (X > 0) & (Y > 0)
    found, result = unwrapped(engine, wrap(truth + 0.4 * stepped))
    assert_is_truth(found, np.where(stepped, np.nan, truth))
    assert "islands_unjoined" in doubts(result)
    assert f"{np.isfinite(truth[stepped]).sum()} pixels" in warnings(result)["islands_unjoined"]


def test_a_wrong_turn_over_a_narrow_bridge_is_a_doubt(engine):
    """One path leaves no break. Three pixels of noise on it can climb a whole fringe."""
    truth = MIRROR.copy()
    truth[:94, 100:103] = truth[95:, 100:103] = np.nan
    truth[94, 100:103] += [0.25, 0.5, 0.75]
    result = post(engine, wrap(truth), limits=LIMIT).ok()
    assert result["phase"]["breaks"] == 0
    assert "fringe_step" in doubts(result)


@pytest.mark.parametrize(
    "options",
    [
        {"rotate_deg": 30},
        {"flip": "left-right", "clear_aperture": 0.8},
        {"trim": 2, "lowpass_px": 9},
        {"clip_sigma": 4, "bin": 2},
    ],
)
def test_the_other_steps_take_the_unwrapped_map(engine, options):
    truth = with_spider(MIRROR)
    result = post(engine, wrap(truth), **options).ok()
    assert figures(result) == pytest.approx(figures(plainly(engine, truth, **options)), abs=0.01)


def test_it_can_be_subtracted_and_averaged(engine):
    other = mirror(fringes=-9, figure=0.5)
    first, second = (
        post(engine, wrap(truth), keep="frame").ok()["id"] for truth in (MIRROR, other)
    )
    difference = post(engine, wrap(other), subtract=first).ok()
    assert figures(difference) == pytest.approx(figures(plainly(engine, other - MIRROR)), abs=0.01)
    mean = post_average(engine, [first, second], wrapped=True).ok()
    wanted = plainly(engine, (MIRROR + other) / 2)
    assert mean["surface"]["pv_nm"] == pytest.approx(wanted["surface"]["pv_nm"], abs=0.01)
    assert "wrapped is for the maps" in warnings(mean)["option_ignored"]


def test_a_stored_result_has_the_same_map_after_a_restart(state, backend):
    with Daemon(state_dir=state, backend=backend) as daemon:
        result = post(daemon, np.nan_to_num(wrap(with_spider(MIRROR), 0.4)), keep="frame").ok()
        before = result_map(daemon, result)
    assert np.nanmax(before) - np.nanmin(before) == pytest.approx(
        result["surface"]["pv_nm"], abs=0.01
    )
    with Daemon(state_dir=state, backend=backend) as daemon:
        np.testing.assert_array_equal(result_map(daemon, result), before)


@pytest.mark.usefixtures("corpus")
def test_real_wrapped_phase_stays_congruent_and_is_the_same_on_the_cpu(engine, daemon):
    file = Path(os.environ["FLATD_CORPUS"]) / "fringes/wrapped/head.256x256.phase"
    phase = np.fromfile(file, np.uint8).reshape(256, 256) / 256
    found, result = unwrapped(engine, phase, invalid="none")
    assert_congruent(found, phase)
    np.testing.assert_array_equal(found, unwrapped(daemon, phase, invalid="none")[0])
    assert "phase_breaks" in doubts(result)
