"""POST /v1/averages."""

import json

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, SANITIZED, Daemon
from support.files import doubts, npy, numbers, warnings, zygo
from support.flats import (
    USUAL,
    Bench,
    calibrate,
    levelled,
    measure_all,
    post_average,
    result_map,
    rms,
)


def repeats(count, size=64, noise_nm=0.5, dropouts=0.0):
    bench = Bench(size)
    cavity = bench.cavity(USUAL[0])
    return levelled(cavity), [bench.observe(cavity, noise_nm, dropouts) for _ in range(count)]


def test_the_mean_and_the_scatter_are_numpys(engine, over):
    _, frames = repeats(7)
    ids, stack = measure_all(engine, frames), np.array(frames, dtype=float)
    result = post_average(over(engine), ids, basis="noll", part="p").ok()
    scatter = np.std([levelled(frame) for frame in frames], axis=0, ddof=1)
    np.testing.assert_allclose(result_map(engine, result, "input"), stack.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(result_map(engine, result, "scatter"), scatter, atol=1e-4)
    wanted = engine.measure(npy(stack.mean(axis=0)), basis="noll")
    assert numbers(result) == pytest.approx(numbers(wanted), abs=1e-3)
    average = result["average"]
    assert (average["ids"], average["rejected_ids"], result["warnings"]) == (ids, [], [])
    assert average["repeatability_nm"] == pytest.approx(rms(scatter), rel=1e-5)
    assert average["noise_nm"] == pytest.approx(rms(scatter) / np.sqrt(7), rel=1e-5)
    engine.get(f"{MEASUREMENTS}/{ids[0]}/map", view="scatter").problem(400, "bad_option")


def test_the_mean_of_the_planes_is_kept_on_any_pedestal(engine):
    frames = [frame.astype(float) + 1e9 for frame in repeats(4)[1]]
    result = post_average(engine, measure_all(engine, frames)).ok()
    wanted = engine.measure(npy(np.mean(frames, axis=0)))["fit"]["coefficients_nm"]
    assert result["fit"]["coefficients_nm"] == pytest.approx(wanted, abs=1e-3)


def drifting(count, amounts, noise_nm=0.5):
    bench = Bench(64)
    drifts = (
        oracle.part(
            bench.shape, bench.circle, {t: bench.rng.normal(0, a) for t, a in amounts.items()}
        )
        for _ in range(count)
    )
    return bench, [bench.observe(bench.cavity(USUAL[0]) + drift, noise_nm) for drift in drifts]


@pytest.mark.parametrize(
    "remove", ["piston,tilt", "piston,tilt,power", "piston", "piston,tilt,power,astigmatism"]
)
def test_repeatability_follows_remove(daemon, remove):
    bench, frames = drifting(6, {(2, 0): 8, (2, 2): 3})
    surfaces = [
        oracle.dense_fit(f[bench.inside], bench.x, bench.y, [(0, 0)], remove.split(",")).surface
        for f in frames
    ]
    wanted = pytest.approx(rms(np.std(surfaces, axis=0, ddof=1)), rel=1e-4)
    ids = measure_all(daemon, frames)
    assert post_average(daemon, ids, remove=remove).ok()["average"]["repeatability_nm"] == wanted
    path = f"{MEASUREMENTS}/{post_average(daemon, ids).ok()['id']}/reanalyze"
    assert daemon.request("POST", path, remove=remove).ok()["average"]["repeatability_nm"] == wanted


def test_unlike_maps_are_a_doubt_and_noisy_ones_are_not(daemon):
    def judged(frames, limits="surface.pv_nm<1e4", **options):
        return doubts(
            post_average(daemon, measure_all(daemon, frames), limits=limits, **options).ok()
        )

    bench, noisy = drifting(4, {}, noise_nm=30)
    steady = drifting(8, {(2, 0): 0.5, (3, 1): 0.5})[1]
    assert judged(noisy) == judged(steady) == []
    assert judged([steady[0], steady[1][::-1, ::-1]]) == ["maps_unlike"]
    stranger = bench.observe(8 * bench.truth("D"), 0.5)
    assert judged([*steady, stranger]) == ["maps_unlike"]
    assert judged([*steady, stranger], reject_sigma=5) == []
    ripple = 60 * np.sin(np.arange(64) * 2 * np.pi / 8)
    assert judged([steady[0] + ripple, steady[1] - ripple]) == ["maps_unlike"]
    bowed = drifting(4, {(2, 0): 40})[1]
    assert judged(bowed, remove="piston,tilt,power") == []
    assert judged(bowed, "abs(metrics.power_nm)<1e4", remove="piston,tilt,power") == ["maps_unlike"]


def test_maps_with_different_holes_leave_no_steps(daemon):
    truth, frames = repeats(5, noise_nm=0, dropouts=0.01)
    frames[1][:, :20] = frames[2][40:] = np.nan
    result = post_average(daemon, measure_all(daemon, frames)).ok()
    mean = result_map(daemon, result, "input")
    assert np.array_equal(~np.isnan(mean), np.sum(~np.isnan(frames), axis=0) >= 3)
    assert rms(levelled(mean - truth)) < 1e-4
    assert result["average"]["repeatability_nm"] < 1e-4


@pytest.mark.parametrize(("count", "shaken"), [(3, [1]), (8, [0, 5]), (8, [])])
def test_outlying_maps_and_pixels_are_rejected_on_request(daemon, count, shaken):
    truth, frames = repeats(count)
    for i in shaken:
        frames[i] += 8 * np.sin(np.arange(64) / (1 + i))
    frames[-1][30, 20] += 25
    ids = measure_all(daemon, frames)
    kept, cleaned = (post_average(daemon, ids, reject_sigma=s).ok() for s in (None, 5))
    left = count - len(shaken)
    assert (kept["average"]["rejected_ids"], kept["average"]["rejected_pixels"]) == ([], 0)
    assert cleaned["average"]["rejected_ids"] == [ids[i] for i in shaken]
    assert ("outliers_rejected" in warnings(cleaned)) == bool(shaken)
    assert cleaned["average"]["rejected_pixels"] == (left > 2)
    if left > 2:
        error = result_map(daemon, cleaned) - truth
        assert np.nanmax(abs(error)) < 1
        assert rms(error) == pytest.approx(0.5 / np.sqrt(left), rel=0.05)
        assert cleaned["average"]["repeatability_nm"] == pytest.approx(0.5, rel=0.02)


def test_each_pixel_of_a_large_odd_frame_is_numpys(engine):
    """Rows end within a vector, several threads have work, and the drift has only a lattice."""
    rng, shape, count = np.random.default_rng(0), (701, 811), 6
    row, column = np.indices(shape)
    power = ((row - 350) ** 2 + (column - 405) ** 2) / 500**2
    stack = rng.uniform(-1, 1, (count, *shape)) + np.multiply.outer(np.linspace(0, 1, count), power)
    stack[(rng.random(stack.shape) < 0.2) & (row % 2 == 1)] = np.nan  # which leaves no islands
    spikes = (rng.random(shape) < 1e-3) & ~np.isnan(stack[2])
    stack[2, spikes] += rng.choice([-12, 12], spikes.sum())
    ids = measure_all(engine, stack.astype(np.float32))
    result = post_average(engine, ids, reject_sigma=8, remove="piston,tilt,power").ok()

    kept = np.sum(~np.isnan(stack), axis=0) > count / 2
    stack[2, spikes] = np.nan
    planes = np.array([frame - levelled(frame) for frame in stack])[:, kept]
    values = stack[:, kept] - planes
    scatter, mean = (result_map(engine, result, view) for view in ("scatter", "input"))
    assert np.array_equal(~np.isnan(mean), kept)
    assert result["average"]["rejected_pixels"] == np.sum(spikes & kept)
    np.testing.assert_allclose(scatter[kept], np.nanstd(values, axis=0, ddof=1), atol=0.01)
    mean[kept] -= np.nanmean(values, axis=0)
    assert np.nanmax(abs(levelled(mean))) < 0.01
    # Less power, only the uniform noise is left.
    assert result["average"]["repeatability_nm"] == pytest.approx(1 / np.sqrt(3), rel=0.01)


def test_an_average_keeps_its_place_on_the_camera_and_outlives_its_maps(state):
    truth, frames = repeats(3, noise_nm=0)
    camera = [np.pad(frame * 100, 6, constant_values=np.nan).round() for frame in frames]
    header = {"wavelength_m": 655.36e-9, "pixel_m": 2e-4}  # 100 counts to a nanometre
    files = [zygo(c[i:, 2 * i :], x=40 + 2 * i, y=9 + i, **header) for i, c in enumerate(camera)]
    with Daemon(state_dir=state) as daemon:
        ids = [daemon.measure(file, keep="none")["id"] for file in files]
        result = post_average(daemon, ids[::-1], keep="frame").ok()
    wanted = {"offset_px": [44, 11], "wavelength_nm": 655.36, "pixel_mm": 0.2}
    assert {name: result["input"][name] for name in wanted} == pytest.approx(wanted)
    with Daemon(state_dir=state) as daemon:
        assert rms(result_map(daemon, result)[4:68, 2:66] - truth) < 0.01
        again = daemon.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", trim=1).ok()
        assert again["average"] == result["average"]
        assert daemon.measure(files[0], subtract=result["id"])["surface"]["rms_nm"] < 0.01
        alone = post_average(daemon, [result["id"]]).ok()
        assert numbers(alone) == pytest.approx(numbers(result), abs=1e-3)
        assert alone["average"]["repeatability_nm"] is None


def test_the_maps_own_profile_is_not_applied_twice(daemon):
    truth, frames = repeats(2, noise_nm=0)
    profile = {"width": 64, "unit": "um", "invert": True, "origin": "bottom"}
    daemon.request("PUT", "/v1/profiles/raw", json.dumps(profile).encode()).ok()
    ids = [daemon.measure((f[::-1] / -1000).tobytes(), profile="raw")["id"] for f in frames]
    result = post_average(daemon, ids, profile="raw").ok()
    assert rms(result_map(daemon, result) - truth) < 1e-4

    reference = calibrate(daemon, Bench().frames(USUAL), USUAL)["name"] + "/A"
    corrected = measure_all(daemon, frames, reference=reference)
    mean = post_average(daemon, corrected).ok()
    checksum = daemon.get(f"{MEASUREMENTS}/{corrected[0]}").ok()["resources"]["reference"]["sha256"]
    for average in (mean, post_average(daemon, [mean["id"]]).ok()):
        assert average["average"]["references"] == {reference: checksum}
    assert "already" in post_average(daemon, corrected, reference=reference).problem(
        400, "bad_option"
    )
    assert "alike" in post_average(daemon, [ids[0], corrected[1]]).problem(400, "bad_request")


def test_refusals_store_nothing():
    _, frames = repeats(2)
    with Daemon(recent_mib=0) as daemon:
        ids = measure_all(daemon, frames, keep="frame", offset_px="0,0")
        (gone,) = measure_all(daemon, frames[:1])
        (far,) = measure_all(daemon, frames[:1], keep="frame", offset_px="45,0")
        (smaller,) = measure_all(daemon, [frames[0][1:]], keep="frame")
        for others, members, status, code, word in [
            ([], {}, 400, "bad_request", "one or more"),
            ([1], {}, 400, "bad_request", "one or more"),
            ([*ids, "nobody"], {}, 404, "not_found", "measurement 3"),
            ([*ids, gone], {}, 410, "frame_gone", "keep=frame"),
            ([*ids, far], {}, 422, "no_overlap", "in common"),
            ([*ids, smaller], {}, 422, "grid_mismatch", "offset_px"),
            (ids * 2, {}, 400, "bad_request", "also measurement 1"),
            (list(map(str, range(1001))), {}, 413, "too_large", "1000"),
            (ids, {"reject_sigma": 1}, 400, "bad_option", "reject_sigma"),
            (ids, {"trem": 1}, 400, "unknown_option", "trim"),
        ]:
            assert word in post_average(daemon, others, **members).problem(status, code)
        assert len(daemon.history()) == 5
        daemon.wait_until_idle()


def test_a_doubt_about_a_map_stays_with_the_average(daemon):
    frames = repeats(3)[1]
    frames[1][20:40, 20:30] += 316.4
    ids = measure_all(daemon, frames)
    assert ids[1] in warnings(post_average(daemon, ids).ok())["fringe_step"]
    assert "fringe_step" not in warnings(post_average(daemon, ids, reject_sigma=4).ok())


@pytest.mark.skipif(SANITIZED, reason="sanitizers hold on to memory")
def test_memory_does_not_grow_with_the_number_of_maps():
    with Daemon(recent_mib=0) as daemon:
        ids = measure_all(daemon, repeats(1, 512)[1] * 60, keep="frame")
        post_average(daemon, ids[:3], reject_sigma=4).ok()
        few = daemon.memory_mib("VmHWM")
        post_average(daemon, ids, reject_sigma=4).ok()
        assert daemon.memory_mib("VmHWM") - few < 3  # each map is 1 MiB


@pytest.mark.parametrize(
    "cuts",
    [{"trim": 3}, {"trim": 2, "clear_aperture": 0.8}, {"clear_aperture": 0.9, "obscuration": 0.3}],
)
def test_the_maps_own_cuts_are_not_made_twice(daemon, cuts):
    _, frames = repeats(2, noise_nm=0)
    single = daemon.measure(npy(frames[0]), **cuts)
    mean = post_average(daemon, measure_all(daemon, frames, **cuts), **cuts).ok()
    for result in (mean, post_average(daemon, [mean["id"]], **cuts).ok()):
        assert result["aperture"] == pytest.approx(single["aperture"])
        assert result["surface"]["pv_nm"] == pytest.approx(single["surface"]["pv_nm"], abs=1e-3)
    deeper = cuts | {"trim": 6, "clear_aperture": 1, "obscuration": 0}
    if "clear_aperture" not in cuts:
        wanted = daemon.measure(npy(frames[0]), **deeper)["aperture"]
        assert post_average(daemon, [mean["id"]], **deeper).ok()["aperture"] == wanted


def test_a_frame_that_counts_twice_is_pointed_out(daemon):
    _, frames = repeats(3)
    a, b, c, again = measure_all(daemon, [*frames, frames[0]])
    first, second = (post_average(daemon, pair).ok() for pair in ([a, b], [b, c]))
    assert first["warnings"] == post_average(daemon, [first["id"], c]).ok()["warnings"] == []
    for ids in ([a, again], [first["id"], second["id"]], [first["id"], a]):
        assert "measurement 2" in warnings(post_average(daemon, ids).ok())["maps_repeated"]
