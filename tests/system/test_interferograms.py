"""Stacks and mosaics, against the phase that a simulated camera was shown."""

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon
from support.files import doubts, npy, numbers, warnings, zygo
from support.flats import post_average, result_map
from support.fringes import (
    FRINGE_NM,
    WAVELENGTH_NM,
    camera,
    error_mf,
    mirror,
    mosaic,
    places,
    with_spider,
)

STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 45}
MOSAIC = {"interferogram": "mosaic", "step_deg": "none", "mosaic_deg": "180,90,270,0"}
LIMIT = "surface.pv_nm<1e5"
EIGHT = 45.0 * np.arange(8)
EVERYTHING = {"step_error": 0.1, "piston": 0.3, "tilt": 0.2, "flicker": 0.05, "exposure": 1.5}
MIRROR = mirror(256, 264, 5)
FRAMES = camera(MIRROR, EIGHT)
DENSE = mirror(256, 264, 18)


def post(client, frames, /, **options):
    body = frames if isinstance(frames, bytes) else npy(frames)
    return client.request("POST", MEASUREMENTS, body, **STACK | {"limits": LIMIT} | options)


def measured(client, frames, /, **options):
    """In fringes."""
    result = post(client, frames, **options).ok()
    return result_map(client, result, "input") / FRINGE_NM, result


def assert_sound(found, result, truth, most_mf, least_share=0.995):
    assert error_mf(found, truth) < most_mf
    assert least_share <= np.isfinite(found).sum() / np.isfinite(truth).sum() <= 1.001
    assert doubts(result) == []


@pytest.mark.lengthy
def test_every_disturbance_at_once_is_calibrated_out(engine):
    for seed in range(30):
        assert_sound(*measured(engine, camera(MIRROR, EIGHT, seed, **EVERYTHING)), MIRROR, 2)


@pytest.mark.parametrize(("fringes", "figure"), [(0, 0), (0, 0.1), (0.3, 0.05), (1, 0.2), (40, 1)])
def test_a_quiet_flat_is_not_harmed_by_calibration(engine, fringes, figure):
    truth = mirror(256, 264, fringes, figure)
    assert_sound(*measured(engine, camera(truth, EIGHT)), truth, 2)


@pytest.mark.parametrize(
    ("count", "step", "most"), [(3, 120, 3.5), (4, -90, 3), (5, 90, 3), (64, 30, 1)]
)
def test_any_number_of_shaken_frames(engine, count, step, most):
    frames = camera(MIRROR, step * np.arange(count), piston=0.2, tilt=0.1, flicker=0.02)
    assert_sound(*measured(engine, frames, step_deg=step), MIRROR, most)


def test_many_small_steps_in_noise_still_tell_the_part_from_the_dark(engine):
    frames = camera(MIRROR, 6.0 * np.arange(60), noise=5)
    assert_sound(*measured(engine, frames, step_deg=6), MIRROR, 3)


def test_the_steps_tilts_and_gains_that_were_found_are_reported(engine):
    steps = np.array([0, 93, 150, 260, 340, 430.0])
    gains = np.array([1, 0.9, 1.1, 1, 1.05, 0.95])
    frames = camera(MIRROR, steps, speckle=0).astype(np.float32) * gains[:, None, None]
    frames[2] = camera(MIRROR + np.linspace(-1, 1, 264) * 12 / 360, steps, speckle=0)[2] * gains[2]
    _, result = measured(engine, frames, step_deg="none", steps_deg="0,85,170,255,340,425")
    found = {
        name: np.array([frame[name] for frame in result["phase"]["frames"]])
        for name in result["phase"]["frames"][0]
    }
    assert found["step_deg"] - found["step_deg"].mean() == pytest.approx(
        steps - steps.mean(), abs=0.3
    )
    assert found["gain"] == pytest.approx(gains, abs=0.003)
    assert found["tilt_x_deg"] == pytest.approx([-2, -2, 10, -2, -2, -2], abs=0.4)
    assert found["tilt_y_deg"] == pytest.approx(np.zeros(6), abs=0.4)
    assert result["phase"]["calibrated"]


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (FRAMES.astype("<u2") * 16, {}),
        (FRAMES.astype(">u2") * 256, {}),
        (FRAMES.astype(np.float32) / 255, {}),
        (FRAMES.astype(np.float64), {}),
        (FRAMES.astype(np.int32), {}),
        (np.asfortranarray(FRAMES), {}),
        (FRAMES[:, ::-1], {"origin": "bottom"}),
        (FRAMES[::-1], {"step_deg": -45}),
        (FRAMES, {"step_deg": -45, "invert": True}),
        (FRAMES.tobytes(), {"width": 264, "height": 256, "dtype": "u8", "frames": 8}),
        (
            FRAMES.transpose(0, 2, 1).tobytes(),
            {"width": 264, "height": 256, "dtype": "u8", "frames": 8, "layout": "columns"},
        ),
    ],
    ids=range(11),
)
def test_the_counts_may_be_stored_in_any_way(engine, body, options):
    found, result = measured(engine, body, **options)
    assert error_mf(found, measured(engine, FRAMES)[0]) < 0.01
    assert_sound(found, result, MIRROR, 2)


def test_a_camera_of_twelve_bits_saturates_below_its_type(engine):
    frames = camera(MIRROR, EIGHT, exposure=1.8).astype(np.uint16) * 16 + 15
    found, result = measured(engine, frames)
    assert result["phase"]["full_scale"] == 4095
    assert_sound(found, result, MIRROR, 2)


def test_pixels_that_saturation_leaves_too_few_frames_are_a_doubt(engine):
    frames = camera(MIRROR, 120.0 * np.arange(3), exposure=1.5)
    assert "phase_lost" in doubts(post(engine, frames, step_deg=120).ok())


def test_dead_pixels_and_dust_have_no_height(engine):
    frames = FRAMES.copy()
    frames[:, 100, 100] = 200
    frames[:, 120:122, 140:142] = np.random.default_rng(0).integers(8, 12, (8, 2, 2))
    found, result = measured(engine, frames)
    assert_sound(found, result, MIRROR, 2)
    assert np.isnan(found[100, 100])
    assert np.nanmax(found - MIRROR) - np.nanmin(found - MIRROR) < 0.02


def assert_no_spike(engine, frames, at, **options):
    found, result = measured(engine, frames, **options)
    assert_sound(found, result, MIRROR, 2.5, 0.95)
    assert np.isnan(found[at])
    assert np.nanmax(found - MIRROR) - np.nanmin(found - MIRROR) < 0.03


@pytest.mark.parametrize("count", [5, 8])
def test_a_hot_count_has_no_height(engine, count):
    frames = camera(MIRROR, 360 / count * np.arange(count))
    frames[2, 100, 100] += 40
    assert_no_spike(engine, frames, (100, 100), step_deg=360 / count)


@pytest.mark.parametrize("count", [0, 250])
def test_a_mosaics_dead_pixel_has_no_height(engine, count):
    frame = mosaic(MIRROR)
    row = 100 + np.argmin(abs(frame[100:140, 100] - 100.0))
    frame[row, 100] = count
    assert_no_spike(engine, frame, (row, 100), **MOSAIC)


@pytest.mark.parametrize("options", [{}, {"flip": "top-bottom", "rotate_deg": 90}, {"terms": 4}])
def test_dust_on_a_mosaic_is_a_doubt_and_a_bump_of_its_size_is_not(engine, options):
    rows, columns = np.indices(MIRROR.shape)
    speck = np.exp(-((rows - 90) ** 2 + (columns - 160) ** 2) / (2 * 2.0**2))
    dusty = np.rint(mosaic(MIRROR) * (1 - 0.7 * speck)).astype(np.uint8)
    found, result = measured(engine, dusty, **MOSAIC | options)
    assert np.ptp((found - MIRROR)[speck > 0.1]) > 0.02
    assert (doubts(result), result["verdict"]["outcome"]) == (["dust_shadow"], "undecided")
    assert doubts(measured(engine, mosaic(MIRROR + 0.08 * speck), **MOSAIC | options)[1]) == []


def test_speckle_on_a_broad_bump_is_not_dust(engine):
    assert_sound(*measured(engine, mosaic(MIRROR, speckle=0.08), **MOSAIC), MIRROR, 3, 0.95)


X, Y = places(*MIRROR.shape)
SPOT = np.hypot(X - 0.1, Y) < 0.06
SCRATCH = (abs(X - 0.2 + 0.3 * Y) < 0.005) & (abs(Y) < 0.2)
NULLED, FOUR = mirror(256, 264, 0, 0) - 0.2, 90.0 * np.arange(4)


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (mosaic(MIRROR - 0.3 * SCRATCH), MOSAIC),
        (mosaic(MIRROR - 0.5 * SCRATCH), MOSAIC),
        (camera(NULLED + 0.125 + 0.125 * SPOT, FOUR, gamma=1.5), {"step_deg": 90}),
        (camera(NULLED + 0.125 * SPOT, FOUR, exposure=1.5), {"step_deg": 90}),
    ],
    ids=["scratch", "dark scratch", "bump that fits worse", "bump that saturates"],
)
def test_a_defect_that_the_mask_takes_out_is_a_doubt_until_it_is_masked(engine, frames, options):
    assert doubts(post(engine, frames, **options).ok()) == ["phase_lost"]
    assert doubts(post(engine, frames, obscuration=0.4, **options).ok()) == []


@pytest.mark.parametrize(
    ("count", "first", "change"),
    [
        (8, 4, 0.07 * (X * X - Y * Y)),
        (8, 4, 0.4 * (X * X - Y * Y)),
        (8, 7, 0.2 * (X * X - Y * Y)),
        (8, 4, 0.06 * np.sin(12 * np.hypot(X, Y))),
        (4, 2, 0.1 * (X * X - Y * Y)),
        (32, 31, 9 * X),
    ],
    ids=["slight", "gross", "last frame", "zones", "four frames", "one realigned"],
)
def test_frames_of_two_parts_are_a_doubt(engine, count, first, change):
    steps = 360 / count * np.arange(count)
    frames = [*camera(MIRROR, steps[:first]), *camera(MIRROR + change, steps[first:])]
    result = post(engine, np.array(frames), step_deg=360 / count).ok()
    assert doubts(result) == ["print_through"]


def test_what_earlier_frames_left_in_the_pool_hides_no_doubt(backend):
    frames = [*camera(MIRROR, EIGHT[:4]), *camera(MIRROR + 0.4 * (X * X - Y * Y), EIGHT[4:])]
    with Daemon(backend=backend, recent_mib=0) as daemon:
        for rows in range(192, 640, 16):  # one of these buffers will hold the samples
            daemon.request("POST", MEASUREMENTS, npy(np.full((rows, 512), np.nan)), unit="nm")
        assert doubts(post(daemon, np.array(frames)).ok()) == ["print_through"]


@pytest.mark.parametrize("fault", [{"noise": 5}, {"noise": 20}, {"gamma": 2.2}], ids=str)
def test_a_misfit_of_noise_or_gamma_is_no_doubt(engine, fault):
    for truth in (MIRROR, DENSE):
        result = post(engine, camera(truth, EIGHT, piston=0.1, **fault)).ok()
        assert result["phase"]["misfit"] > 0.05
        assert doubts(result) == []


def test_a_bump_whose_sides_have_no_fringes_keeps_its_top(engine):
    frames = camera(MIRROR + 0.1 * SPOT, EIGHT)
    frames[:, abs(np.hypot(X - 0.1, Y) - 0.06) < 0.015] = 60
    found, _ = measured(engine, frames)
    top = np.hypot(X - 0.1, Y) < 0.03
    assert (found - MIRROR)[top] - np.nanmedian(found - MIRROR) == pytest.approx(0.1, abs=0.01)


def test_a_patch_that_is_always_saturated_or_does_not_follow_the_steps_is_a_doubt(engine):
    for patch in (255, FRAMES[[0, 5, 2, 7, 4, 1, 3, 6], 100:140, 190:230]):
        frames = FRAMES.copy()
        frames[:, 100:140, 190:230] = patch
        assert "phase_lost" in doubts(post(engine, frames).ok())


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (camera(DENSE, EIGHT, speckle=0), {"invert": True, "step_deg": -45}),
        (camera(DENSE, -EIGHT, speckle=0), {"step_deg": "none", "sign": "positive-tilt-x"}),
        (mosaic(DENSE, speckle=0), MOSAIC),
        (camera(DENSE, [0], speckle=0)[0], {"interferogram": "single", "sign": "positive-tilt-x"}),
    ],
    ids=["inverted", "flipped", "mosaic", "single"],
)
def test_the_intensity_modulation_and_wrapped_phase_can_be_seen(engine, frames, options):
    result = post(engine, frames, flip="left-right", **options).ok()
    intensity, modulation, wrapped, heights = (
        result_map(engine, result, view) for view in ("intensity", "modulation", "wrapped", "input")
    )
    x, y = places(*DENSE.shape)
    light, inner = np.exp(-0.7 * (0.81 * x * x + (0.9 * y + 0.1) ** 2)), x * x + y * y < 0.9
    if options.get("interferogram") == "single":
        assert np.array_equal(intensity, frames)
    else:
        assert np.abs(intensity - 115 * light)[inner].max() < 4
    if options is MOSAIC:  # weights of 1, 2, 1 dim the fringes
        light *= np.prod(np.cos(np.pi * np.array(np.gradient(DENSE))) ** 2, axis=0)
    assert np.abs(modulation - 90 * light)[inner].max() < 5
    assert np.nanmax(abs(wrapped)) == pytest.approx(FRINGE_NM / 2, rel=1e-3)
    turns = (heights - wrapped)[inner] / FRINGE_NM
    assert np.abs(turns - np.rint(turns)).max() < 1e-4
    assert error_mf(heights / FRINGE_NM, DENSE) < 5


def test_heights_have_no_modulation_to_show(daemon):
    path = f"{MEASUREMENTS}/{daemon.measure(npy(MIRROR), unit='nm')['id']}/map?view=modulation"
    assert "only an interferogram" in daemon.get(path).problem(400, "bad_option")


def test_a_rim_too_dim_for_the_mask_is_a_doubt(engine):
    x, y = places(*MIRROR.shape)
    frames = np.rint(FRAMES * np.exp(-1.9 * (x * x + y * y))).astype(np.uint8)
    assert doubts(post(engine, frames).ok()) == ["faint_fringes"]
    assert_sound(*measured(engine, frames, min_modulation=0.08), MIRROR, 3)


def test_dark_fringes_that_are_clipped_are_a_doubt(engine):
    frames = np.maximum(camera(MIRROR, 90.0 * np.arange(4)), 60) - 60
    assert "print_through" in doubts(post(engine, frames, step_deg=90).ok())


def test_a_nonlinear_camera_is_a_doubt_until_its_gamma_is_given(engine):
    frames = camera(MIRROR, 120.0 * np.arange(6), gamma=2.2, noise=0.5)
    found, result = measured(engine, frames, step_deg=120)
    assert doubts(result) == ["print_through"]
    assert 1e3 * result["phase"]["ripple_rad"] / (2 * np.pi) == pytest.approx(
        error_mf(found, MIRROR), rel=0.2
    )
    assert_sound(*measured(engine, frames, step_deg=120, gamma=2.2), MIRROR, 2.5)


@pytest.mark.parametrize("count", [3, 4, 8])
@pytest.mark.parametrize("fringes", [0, 0.5, 1.5, 5])
@pytest.mark.lengthy
def test_a_badly_shaken_stack_is_right_or_doubted_or_refused(daemon, count, fringes):
    truth = mirror(128, 128, fringes, 0.2)
    for seed in range(6):
        frames = camera(
            truth, 360 / count * np.arange(count), seed, piston=0.6, tilt=0.8, flicker=0.05
        )
        reply = post(daemon, frames, step_deg=360 / count)
        if reply.status != 200:
            reply.problem(422, "no_fringes")
        elif not doubts(reply.ok()):
            assert error_mf(result_map(daemon, reply.ok(), "input") / FRINGE_NM, truth) < 10


def test_the_islands_of_a_spider_are_joined(engine):
    truth = with_spider(MIRROR)
    found, result = measured(engine, camera(truth, EIGHT, **EVERYTHING), accept="several_parts")
    assert result["phase"]["islands"] == 4
    assert_sound(found, result, truth, 2, 0.99)


NOISE = np.random.default_rng(0).integers(90, 110, (8, 100, 100), np.uint8)


@pytest.mark.parametrize(
    ("body", "options", "status", "code", "cause"),
    [
        (np.zeros((8, 50, 50), np.uint8), {}, 422, "no_fringes", "all alike"),
        (np.full((8, 50, 50), np.nan), {}, 422, "no_fringes", "all alike"),
        (FRAMES[[0] * 8], {}, 422, "no_fringes", "all alike"),
        (camera(MIRROR, 0 * EIGHT), {}, 422, "no_fringes", "that they move"),
        (NOISE, {}, 422, "no_fringes", "that there are fringes"),
        (NOISE[:3], {"step_deg": 120}, 422, "no_fringes", "that there are fringes"),
        (camera(MIRROR, EIGHT, exposure=12), {}, 422, "no_fringes", "saturated"),
        (FRAMES, {"step_deg": 180}, 422, "no_fringes", "too alike"),
        (
            camera(mirror(fringes=0, figure=0.1), EIGHT),
            {"step_deg": "none"},
            422,
            "no_fringes",
            "give step_deg",
        ),
        (FRAMES[:2], {}, 422, "bad_shape", "this has 2"),
        (FRAMES[0], {}, 422, "bad_shape", "this has 1"),
        (FRAMES.transpose(1, 2, 0), {}, 422, "bad_shape", "(frames, rows, columns)"),
        (FRAMES, {"interferogram": "none"}, 422, "bad_shape", "interferogram=stack"),
        (FRAMES, {"step_deg": "none", "steps_deg": "0,90,180"}, 400, "bad_option", "8 frames"),
        (FRAMES, {"steps_deg": "0,90,180"}, 400, "bad_option", "both given"),
        (
            FRAMES.tobytes(),
            {"width": 264, "height": 256, "dtype": "u8", "frames": 7},
            422,
            "length_mismatch",
            "frames",
        ),
        (zygo(np.ones((20, 20))), MOSAIC, 400, "bad_option", "holds heights"),
        (
            FRAMES[0],
            MOSAIC | {"mosaic_deg": "0,45,90,135"},
            400,
            "bad_option",
            "twice its polariser",
        ),
        (np.full((50, 50), 9, np.uint8), MOSAIC, 422, "no_fringes", "no fringes"),
    ],
    ids=range(19),
)
def test_what_has_no_phase_is_refused_with_the_cause(daemon, body, options, status, code, cause):
    assert cause in post(daemon, body, **options).problem(status, code)


def test_it_needs_a_wavelength(daemon):
    reply = daemon.request("POST", MEASUREMENTS, npy(FRAMES), interferogram="stack")
    assert "wavelength_nm" in reply.problem(422, "ambiguous")


@pytest.mark.parametrize("count", [3, 4, 5])
def test_flicker_over_still_fringes_never_passes(daemon, count):
    for seed in range(5):
        frames = camera(MIRROR, np.zeros(count), seed, noise=0.3, flicker=0.1)
        reply = post(daemon, frames, step_deg=90)
        assert reply.status == 422 or doubts(reply.ok())


def test_unknown_steps_leave_only_signed_limits_undecided(engine):
    frames = camera(MIRROR, -EIGHT, **EVERYTHING)
    found, result = measured(engine, frames, step_deg="none")
    assert_sound(found, result, -MIRROR, 2)
    assert "sign_unknown" in warnings(result)
    limits = "abs(metrics.power_nm)<1e4,metrics.power_nm>0,surface.peak_nm<1e4"
    limits += ",abs(surface.valley_nm)<1e4"
    lines = post(engine, frames, step_deg="none", limits=limits).ok()["verdict"]["limits"]
    assert [line["outcome"] for line in lines] == ["pass", "undecided", "undecided", "undecided"]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "sign",
    [
        "negative-spherical",
        "positive-tilt-x",
        "negative-tilt-y",
        "positive-astigmatism-0",
        "positive-coma-x",
    ],
)
def test_the_sign_of_one_term_settles_the_rest(engine, direction, sign):
    found, result = measured(engine, camera(MIRROR, direction * EIGHT), step_deg="none", sign=sign)
    assert_sound(found, result, MIRROR, 2)
    assert result["phase"]["flipped"] == (direction < 0)
    assert "sign_unknown" not in warnings(result)


def test_a_sign_that_cannot_hold_is_refused(daemon):
    assert "name a larger one" in post(
        daemon, FRAMES, step_deg="none", sign="positive-coma-y"
    ).problem(422, "ambiguous")
    assert "negate the steps" in post(daemon, FRAMES, sign="positive-spherical").problem(
        400, "bad_option"
    )


def test_an_unknown_sign_bears_on_everything_once_maps_are_combined(daemon):
    known = post(daemon, FRAMES).ok()["id"]
    unknown = post(daemon, FRAMES, step_deg="none").ok()["id"]
    other = camera(mirror(256, 264, 8, 2), EIGHT)
    assert "sign_unknown" in doubts(post(daemon, other, step_deg="none", subtract=known).ok())
    assert "sign_assumed" in doubts(post(daemon, other, subtract=unknown).ok())
    assert "sign_assumed" in doubts(post_average(daemon, [known, unknown], limits=LIMIT).ok())


def test_the_outcome_is_an_ordinary_map(engine):
    cavity = mirror(256, 264, -7, 0.4)
    first, second = (
        post(engine, camera(truth, EIGHT, seed=3)).ok()["id"] for truth in (cavity, MIRROR)
    )
    difference = post(engine, FRAMES, subtract=first).ok()
    assert error_mf(result_map(engine, difference) / FRINGE_NM, MIRROR - cavity) < 2.5
    mean = post_average(engine, [first, second], **STACK).ok()
    assert error_mf(result_map(engine, mean) / FRINGE_NM, (MIRROR + cavity) / 2) < 2
    again = engine.request("POST", f"{MEASUREMENTS}/{second}/reanalyze?flip=left-right").ok()
    assert error_mf(result_map(engine, again) / FRINGE_NM, MIRROR[:, ::-1]) < 2


def test_a_stored_result_has_the_same_map_after_a_restart(state, backend):
    frames = camera(MIRROR, -EIGHT, **EVERYTHING)
    with Daemon(state_dir=state, backend=backend) as daemon:
        result = post(daemon, frames, step_deg="none", sign="negative-spherical").ok()
    with Daemon(state_dir=state, backend=backend) as daemon:
        surface = result_map(daemon, result)
    assert np.nanmax(surface) == pytest.approx(result["surface"]["peak_nm"], abs=1e-3)
    assert np.isfinite(surface).sum() == result["aperture"]["pixels"]


@pytest.mark.parametrize("pixels_a_fringe", [51, 17, 8.5])
@pytest.mark.parametrize("cell", [(180, 90, 270, 0), (0, 90, 270, 180), (45, -45, 135, 225)])
def test_a_mosaic_keeps_its_full_resolution(engine, pixels_a_fringe, cell):
    truth = mirror(256, 264, 0.9 * 256 / pixels_a_fringe)
    options = MOSAIC | {"mosaic_deg": ",".join(map(str, cell))}
    assert_sound(*measured(engine, mosaic(truth, cell), **options), truth, 2.5, 0.95)


@pytest.mark.parametrize("rows", [255, 256])
def test_a_mosaics_cell_is_the_first_that_is_stored(engine, rows):
    truth = mirror(rows, 263)
    frame = mosaic(truth[::-1]).astype(np.uint16) * 64
    assert_sound(*measured(engine, frame, **MOSAIC, origin="bottom"), truth, 2.5, 0.95)


def test_a_cell_whose_steps_do_not_go_round_it_is_doubted_in_dense_fringes(engine):
    options = MOSAIC | {"mosaic_deg": "0,90,180,270"}
    assert_sound(*measured(engine, mosaic(MIRROR, (0, 90, 180, 270)), **options), MIRROR, 2.5, 0.95)
    dense = mosaic(mirror(256, 264, 27), (0, 90, 180, 270))
    assert doubts(post(engine, dense, **options).ok()) == ["print_through"]


def test_as_a_mosaics_fringes_narrow_the_ripple_tells_the_error_until_they_are_refused(engine):
    for pixels_a_fringe in (6, 5.5, 4.9):
        truth = mirror(256, 264, 0.9 * 256 / pixels_a_fringe)
        found, result = measured(engine, mosaic(truth), **MOSAIC)
        ripple_mf = 1e3 * result["phase"]["ripple_rad"] / (2 * np.pi)
        assert ripple_mf == pytest.approx(error_mf(found, truth), rel=0.3)
    assert "8 pixels" in post(engine, mosaic(mirror(256, 264, 60)), **MOSAIC).problem(
        422, "no_fringes"
    )


@pytest.mark.parametrize("fringes", [0.2, 1, 5, 20])
def test_a_scrambled_mosaic_never_passes(daemon, fringes):
    for piston in np.arange(8) / 8:
        reply = post(
            daemon, mosaic(mirror(96, 96, fringes, 0.3) + piston, (90, 180, 270, 0)), **MOSAIC
        )
        assert (
            "mosaic_deg" in reply.problem(422, "no_fringes")
            if reply.status != 200
            else doubts(reply.ok())
        )


def test_a_mosaic_without_its_layout_has_no_sign(engine):
    found, result = measured(engine, mosaic(MIRROR), **MOSAIC | {"mosaic_deg": "none"})
    assert error_mf(found, MIRROR) < 2.5
    assert "sign_unknown" in warnings(result)


@pytest.mark.parametrize(
    ("frames", "options"),
    [(camera(MIRROR, EIGHT, noise=25, **EVERYTHING), {}), (mosaic(MIRROR), MOSAIC)],
)
def test_each_back_end_gets_the_same_phase(engine, daemon, frames, options):
    (found, result), (wanted, on_cpu) = (
        measured(each, frames, **options) for each in (engine, daemon)
    )
    np.testing.assert_array_equal(found, wanted)
    assert result["phase"] == on_cpu["phase"]
    assert numbers(result) == pytest.approx(numbers(on_cpu), abs=0.01)


def test_a_clear_aperture_does_not_excuse_a_dim_side_that_moves_its_centre(daemon):
    light = np.where(np.arange(264) > 215, 0.33, 1)
    result = post(daemon, FRAMES * light, pixel_mm=1, clear_aperture_mm=150).ok()
    assert "faint_fringes" in doubts(result)
