"""Maps as PNG images, and the rest of what the dashboard asks of the daemon."""

import io
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon, flatctl
from support.files import flat, npy
from support.flats import result_map
from support.inspection import inspect, rough_part

Image = pytest.importorskip("PIL.Image")
PART = rough_part()


def picture(daemon, result, **options):
    """Its positions in the palette with NaN where it is transparent, its levels, and itself."""
    reply = daemon.get(f"{MEASUREMENTS}/{result['id']}/map", format="png", **options)
    assert (reply.status, reply.content_type) == (200, "image/png"), reply.body
    image = Image.open(io.BytesIO(reply.body))
    opaque = np.asarray(image.convert("RGBA"))[..., 3] == 255
    levels = [float(level) for level in reply.headers["Flatd-Levels"].split(",")]
    return np.where(opaque, np.asarray(image), np.nan), levels, image


def positions(values, low, high):
    return np.clip(255 * (values - low) / (high - low) - 0.5, 0, 254)


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        ({}, lambda known: (known.min(), known.max())),
        ({"palette": "diverging"}, lambda known: np.abs(known).max() * np.array([-1, 1])),
        ({"scale": "percentile"}, lambda known: np.percentile(known, [1, 99], method="nearest")),
        ({"range": "-5,20", "palette": "diverging"}, lambda _: (-5, 20)),
    ],
)
def test_colours_are_linear_between_the_levels(engine, options, ends):
    result = inspect(engine, PART)
    surface = result_map(engine, result)
    low, high = ends(surface[np.isfinite(surface)])
    found, levels, _ = picture(engine, result, **options)
    assert levels == pytest.approx(np.linspace(low, high, 5), abs=1e-4)
    np.testing.assert_allclose(found, positions(surface, low, high), atol=0.501)


def test_an_equalized_scale_gives_each_colour_the_same_area(daemon):
    result = inspect(daemon, PART)
    known = result_map(daemon, result)[np.isfinite(PART)]
    found, levels, _ = picture(daemon, result, scale="equalized")
    assert levels == pytest.approx(
        np.percentile(known, [0, 25, 50, 75, 100], method="nearest"), abs=0.05
    )
    np.testing.assert_allclose(
        found[np.isfinite(PART)], positions(known.argsort().argsort(), 0, len(known)), atol=0.6
    )
    found, levels, _ = picture(daemon, result, scale="equalized", palette="diverging")
    assert levels[2:] == pytest.approx([0, np.median(np.abs(known)), np.abs(known).max()], abs=0.05)
    assert (np.sign(found[np.isfinite(PART)] - 127) * known >= 0).all()


def test_a_reduction_averages_what_has_data_and_keeps_the_true_extremes(engine):
    heights = PART.copy()
    heights[60, 70] = 5000
    result = inspect(engine, heights)
    surface = result_map(engine, result)
    blocks = np.ma.masked_invalid(surface).reshape(30, 4, 35, 4).mean(axis=(1, 3)).filled(np.nan)
    found, levels, _ = picture(engine, result, size=35)
    assert levels[4] == pytest.approx(result["surface"]["peak_nm"], rel=1e-6)
    np.testing.assert_allclose(found, positions(blocks, levels[0], levels[4]), atol=0.501)
    whole = picture(engine, result)[0]
    np.testing.assert_array_equal(
        picture(engine, result, size=420)[0], np.kron(whole, np.ones((3, 3)))
    )


def test_a_picture_has_square_pixels_and_row_0_on_top(daemon):
    heights = np.zeros((40, 100))
    heights[-5:, :10] = 1
    result = inspect(daemon, heights + 1e9, origin="bottom", pixel_aspect=2, remove="none")
    for view in ("surface", "input"):
        found, levels, _ = picture(daemon, result, view=view)
        assert found.shape == (80, 100)
        assert (found[:10, :10].min(), found[10:].max(), levels[4] - levels[0]) == (
            254,
            0,
            pytest.approx(1),
        )


@pytest.mark.parametrize("scale", ["linear", "percentile", "equalized"])
def test_a_level_map_takes_the_middle_colour(daemon, scale):
    found, levels, _ = picture(
        daemon, inspect(daemon, np.full((9, 9), 3.0), remove="none"), scale=scale
    )
    assert (set(found.ravel()), levels) == ({127}, [3] * 5)


@pytest.mark.parametrize("palette", ["sequential", "diverging", "grey"])
def test_lightness_changes_evenly(daemon, palette):
    """By CIELAB, which is not the space that the palettes were made in."""
    image = picture(daemon, inspect(daemon, PART), palette=palette)[2]
    encoded = np.reshape(image.getpalette(), (-1, 3))[:255] / 255
    linear = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    lightness = 116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]) - 16
    for run in (lightness[:128], lightness[:126:-1]) if palette == "diverging" else [lightness]:
        assert np.abs(run - np.linspace(run[0], run[-1], len(run))).max() < 3
        assert run[-1] - run[0] > 55


def test_picture_options_that_cannot_apply_are_refused(daemon):
    path = f"{MEASUREMENTS}/{inspect(daemon, PART)['id']}/map"
    assert "format=png" in daemon.get(path, size=9).problem(400, "bad_option")
    assert "4096" in daemon.get(path, format="png", size=4097).problem(400, "bad_option")
    assert "linear" in daemon.get(path, format="png", range="0,1", scale="equalized").problem(
        400, "bad_option"
    )


@pytest.mark.concurrency
def test_a_picture_outlasts_its_frame_but_not_its_measurement():
    with Daemon(recent_mib=1) as daemon, ThreadPoolExecutor(8) as pool:
        path = f"{MEASUREMENTS}/{inspect(daemon, PART)['id']}"
        files = set(pool.map(lambda _: daemon.get(f"{path}/map", format="png").body, range(16)))
        inspect(daemon, flat(500, 500))
        assert files == {daemon.get(f"{path}/map", format="png").body}
        daemon.get(f"{path}/map", format="png", size=50).problem(410, "frame_gone")
        daemon.request("DELETE", path)
        daemon.get(f"{path}/map", format="png").problem(404, "not_found")
        daemon.wait_until_idle()


def test_flatctl_exports_a_picture(daemon, tmp_path):
    file = tmp_path / "part.png"
    flatctl("export", inspect(daemon, PART)["id"], "--output", file, "--size", "70", url=daemon.url)
    assert Image.open(file).size == (70, 60)


@pytest.mark.skipif(not shutil.which("xxhsum"), reason="needs xxhsum")
def test_a_result_names_its_input_and_its_software(daemon):
    result = daemon.measure(npy(PART))
    summed = subprocess.run(["xxhsum", "-H2"], input=npy(PART), capture_output=True, check=True)
    assert result["input"]["xxh128"] == summed.stdout.split()[0].decode()
    assert result["version"] == daemon.get("/v1/info").ok()["version"]
    passing = daemon.measure(npy(PART), keep="none")
    assert passing["input"]["xxh128"] is None
    for parent in (result, passing):
        again = daemon.request("POST", f"{MEASUREMENTS}/{parent['id']}/reanalyze").ok()
        assert again["input"]["xxh128"] == result["input"]["xxh128"]


def test_the_plan_is_flatctls(daemon):
    wanted = json.loads(flatctl("--json", "absolute", "plan", "--angles", "90")[1])
    assert daemon.get("/v1/calibration-plan", angles=90).ok() == wanted
    assert wanted["gains"][4] is None
