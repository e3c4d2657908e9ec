"""Line profiles, histograms, and the files of maps that are not heights."""

import csv
import io

import numpy as np
import pytest
from scipy import ndimage

from support.daemon import MEASUREMENTS
from support.flats import result_map
from support.inspection import inspect, rough_part

PART = rough_part()


def get(daemon, result, leaf, **options):
    return daemon.get(f"{MEASUREMENTS}/{result['id']}/{leaf}", **options)


@pytest.mark.parametrize("view", ["surface", "fit", "slope"])
def test_a_profile_is_scipys(engine, view):
    result = inspect(engine, PART, pixel_mm=0.5, pixel_aspect=1.5)
    heights = result_map(engine, result, view)
    line = get(engine, result, "profile", view=view, **{"from": "10,100.5", "to": "130,10.5"}).ok()
    at = [np.linspace(100.5, 10.5, 151), np.linspace(10, 130, 151)]
    assert [line["row"], line["column"]] == [pytest.approx(axis) for axis in at]
    assert line["distance_mm"] == pytest.approx(np.linspace(0, np.hypot(60, 67.5), 151))
    lacking = ndimage.map_coordinates(np.isnan(heights) * 1.0, at, order=1) > 1e-9
    wanted = ndimage.map_coordinates(np.nan_to_num(heights), at, order=1)
    np.testing.assert_allclose(
        np.array(line["value"], float), np.where(lacking, np.nan, wanted), atol=1e-3
    )
    assert line["unit"] == ("urad" if view == "slope" else "nm")


def test_the_default_profile_is_the_middle_row_in_json_and_csv(daemon, over):
    result = inspect(daemon, PART)
    line = get(over(daemon), result, "profile").ok()
    row = result_map(daemon, result)[round(result["aperture"]["cy"])]
    np.testing.assert_allclose(np.array(line["value"], float), row, atol=1e-5)
    table = csv.DictReader(
        io.StringIO(get(over(daemon), result, "profile", format="csv").body.decode())
    )
    assert [float(row["value (nm)"]) if row["value (nm)"] else None for row in table] == line[
        "value"
    ]


def test_a_histogram_is_numpys(engine):
    result = inspect(engine, PART, remove="tilt")
    heights = result_map(engine, result)
    counts, edges = np.histogram(heights[np.isfinite(heights)], 37)
    found = get(engine, result, "histogram", bins=37).ok()
    assert found["pixels"] == counts.tolist()
    assert [*found["from"], found["to"][-1]] == pytest.approx(edges, abs=1e-4)
    level = get(engine, inspect(engine, np.full((9, 9), 7.0), remove="none"), "histogram").ok()
    assert (level["from"], level["to"], level["pixels"]) == ([7], [7], [81])


def test_a_curve_or_map_that_cannot_be_drawn_says_why(daemon):
    bare, sized = inspect(daemon, PART), inspect(daemon, PART, pixel_mm=1)
    for result, leaf, options, words in [
        (bare, "psd", {}, "pixel_mm"),
        (bare, "map", {"view": "slope"}, "pixel_mm"),
        (sized, "map", {"view": "slope", "pixel_mm": 2}, "reanalyze"),
        (sized, "map", {"view": "curvature", "format": "zygo-dat"}, "holds heights"),
        (sized, "profile", {"from": "0,0", "to": "140,0"}, "0 to 139"),
        (sized, "profile", {"from": "0,0"}, "both"),
        (sized, "histogram", {"view": "psd"}, "subaperture"),
    ]:
        assert words in get(daemon, result, leaf, **options).problem(400, "bad_option")


def test_a_fits_file_has_the_views_unit_and_the_conditioned_grid(daemon):
    fits = pytest.importorskip("astropy.io.fits")
    result = inspect(daemon, PART, pixel_mm=0.5, bin=2)
    for view, unit in {
        "surface": "nm",
        "slope-x": "urad",
        "curvature": "nm/mm2",
        "psd": "nm2 mm2",
    }.items():
        (image,) = fits.open(io.BytesIO(get(daemon, result, "map", view=view, format="fits").body))
        header = image.header
        np.testing.assert_array_equal(image.data[::-1], result_map(daemon, result, view))
        assert header["BUNIT"] == unit
        assert header["CDELT1"] == pytest.approx(1 / header["NAXIS1"] if view == "psd" else 1)
    row, column = header["CRPIX2"] - 1, header["CRPIX1"] - 1
    middle = image.data[row - 3 : row + 4, column - 3 : column + 4]
    np.testing.assert_allclose(middle, middle[::-1, ::-1], rtol=1e-4)
