"""Maps as 4Sight Focus's HTTP interface gives them."""

import itertools
import json

import numpy as np
import pytest

from support import oracle
from support.files import FIGURE, flat, numbers, warnings
from support.flats import result_map
from support.writers import WAVELENGTH_NM, foursight_json

WIDE, TALL = flat(40, 56), flat(56, 40)
REPLY = foursight_json(WIDE)
MEMBERS = json.loads(REPLY)
LIGHT = {"wavelength_nm": WAVELENGTH_NM}


def assert_heights(daemon, result, wanted):
    np.testing.assert_allclose(result_map(daemon, result, "input"), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("heights", [WIDE, TALL], ids=["wide", "tall"])
@pytest.mark.parametrize("gap", ["NaN", '"NaN"', "null", '"-Infinity"'])
def test_an_oblong_map_with_any_spelling_of_no_data(daemon, heights, gap):
    result = daemon.measure(foursight_json(heights, gap), **LIGHT)
    assert_heights(daemon, result, heights)
    assert (result["input"]["format"], result["input"]["pixel_mm"]) == ("4d-json", 0.25)
    assert result["warnings"] == []


def test_any_order_of_keys_any_spacing_and_other_members(daemon):
    wanted = numbers(daemon.measure(REPLY, **LIGHT))
    others = {"__type": 'a "Width": 9, } \\', "More": [{"Height": 8, "Data": []}], "Done": True}
    for i, order in enumerate(itertools.permutations(MEMBERS.items())):
        text = json.dumps(dict([*order[:2], *others.items(), *order[2:]]), indent=i % 2 or None)
        body = text.encode("utf-8-sig" if i % 3 else "utf-16")
        assert numbers(daemon.measure(body, keep="none", **LIGHT)) == wanted


@pytest.mark.parametrize("size", [0, None, "NaN"])
def test_an_instrument_that_is_not_calibrated_gives_no_pixel_size(daemon, size):
    result = daemon.measure(foursight_json(WIDE, PixelSizeInMicrons=size), **LIGHT)
    assert result["input"]["pixel_mm"] is None


def test_the_scale_is_never_guessed(daemon):
    assert "wavelength_nm" in daemon.post(REPLY).problem(422, "ambiguous")
    assert "waves" in daemon.post(REPLY, unit="nm").problem(400, "bad_option")
    assert "wedge" in daemon.post(REPLY, wedge=0.5, **LIGHT).problem(400, "bad_option")
    assert_heights(daemon, daemon.measure(REPLY, default_unit="um", **LIGHT), WIDE)


@pytest.mark.parametrize(("wedge", "quantity"), [(0.25, "surface"), (1, "wavefront")])
def test_a_script_may_add_the_wavelength_and_the_wedge(daemon, wedge, quantity):
    body = foursight_json(WIDE, WavelengthInNM=WAVELENGTH_NM, Wedge=wedge)
    result = daemon.measure(body)
    assert_heights(daemon, result, WIDE)
    assert (result["input"]["wedge"], result["input"]["quantity"]) == (wedge, quantity)
    assert "wavelength_replaced" in warnings(daemon.measure(body, wavelength_nm=632.8))


LIGHT_MAPS = {
    "masked modulation": 0.8 + WIDE / 20 / WAVELENGTH_NM,
    "modulation": np.where(np.isnan(WIDE), 0.01, 0.8 + WIDE / 20 / WAVELENGTH_NM),
    "intensity": 120 + np.random.default_rng(1).normal(size=WIDE.shape),
}


@pytest.mark.parametrize("name", LIGHT_MAPS)
def test_a_map_of_light_does_not_pass_for_a_flat(daemon, name):
    body = foursight_json(LIGHT_MAPS[name] * WAVELENGTH_NM)
    options = {"limits": "surface.pv_nm<1e5", "invalid": "none", **LIGHT}
    result = daemon.measure(body, **options)
    again = daemon.request("POST", f"/v1/measurements/{result['id']}/reanalyze", trim=1).ok()
    for each in (result, again):
        assert "modulation" in warnings(each)["unit_assumed"]
        assert each["verdict"]["outcome"] == "undecided"
    assert "unit_assumed" not in warnings(daemon.measure(body, unit="waves", **options))


@pytest.mark.parametrize("shape", [(8, 10), (16, 12), (16, 64), (64, 16), (32, 64), (64, 48)])
def test_plain_surfaces_need_only_the_wavelength(daemon, shape):
    row, column = np.indices(shape)
    count = (row * shape[1] + column) / row.size
    bowl = (row / shape[0] - 0.5) ** 2 + (column / shape[1] - 0.5) ** 2
    for name, waves in {
        "count": count / 5,
        "count about zero": (count - 0.5).astype(np.float32),
        "tilt": column / 1000,
        "bowl": bowl / 10,
        "bowl on a pedestal": 3 + bowl / 10,
        "mark": 0.1 * ((row == 1) & (column == 2)) - 0.01 + bowl / 1e4,
        "ripple": np.sin(row * np.pi / 4) / 100 + bowl / 1e3,
    }.items():
        heights = waves.astype(float) * WAVELENGTH_NM
        result = daemon.measure(foursight_json(heights), **LIGHT)
        assert "unit_assumed" not in warnings(result), name
        np.testing.assert_allclose(result_map(daemon, result, "input"), heights, atol=1e-3)


@pytest.mark.parametrize("shape", [(32, 64), (64, 32), (60, 61)])
def test_columns_show_in_a_noisy_frame_that_the_part_fills(daemon, shape):
    row, column = np.indices(shape)
    heights = row + 0.7 * column - 40 + np.random.default_rng(2).normal(size=shape)
    assert_heights(daemon, daemon.measure(foursight_json(heights), **LIGHT), heights)
    body = foursight_json(heights.T, Width=shape[1], Height=shape[0])
    assert "layout=columns" in daemon.post(body, **LIGHT).problem(422, "ambiguous")


@pytest.mark.parametrize("shape", [(40, 56), (56, 40), (64, 66), (50, 100)])
@pytest.mark.parametrize("radius", [0.45, 2], ids=["round", "filled"])
def test_a_list_of_columns_is_refused_until_that_is_said(daemon, shape, radius):
    rows, columns = shape
    circle = (columns * 0.53, rows * 0.48, radius * min(shape))
    heights = oracle.part(shape, circle, FIGURE)
    heights -= np.nanmean(heights)
    assert_heights(daemon, daemon.measure(foursight_json(heights), **LIGHT), heights)
    body = foursight_json(heights.T, Width=columns, Height=rows)
    assert "layout=columns" in daemon.post(body, **LIGHT).problem(422, "ambiguous")
    result = daemon.measure(body, layout="columns", **LIGHT)
    assert_heights(daemon, result, heights)
    assert "option_ignored" not in warnings(result)


def test_noise_and_dropouts_are_not_taken_for_columns(daemon):
    random = np.random.default_rng(3)
    for share in (0, 0.001, 0.02, 0.2):
        for shape in ((24, 25), (25, 24), (16, 64), (64, 16)):
            heights = np.where(random.random(shape) < share, np.nan, random.normal(size=shape))
            daemon.measure(foursight_json(heights), keep="none", **LIGHT)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (foursight_json(WIDE, Height=41), 422, "2240 values, but its Width of 56 and Height of 41"),
        (foursight_json(WIDE, Height=39), 422, "2240 values"),
        (foursight_json(WIDE, Width=16384, Height=16384), 422, "2240 values"),
        (foursight_json(WIDE, Width=10**6), 413, "16384"),
        (foursight_json(WIDE, Width=56.5), 422, "56.5"),
        (foursight_json(WIDE, Width="wide"), 422, 'Width as "wide"'),
        (foursight_json(WIDE, Data=[]), 422, "empty"),
        (foursight_json(WIDE, Data=None), 422, "empty"),
        (foursight_json(WIDE, Data=WIDE.tolist()), 422, "flat list"),
        (foursight_json(WIDE, "true"), 422, "value 1 of the 4Sight Focus map's Data is 'true'"),
        (foursight_json(WIDE, ""), 422, "value 1 of"),
        (foursight_json(WIDE, WavelengthInNM=0), 422, "wavelength"),
        (REPLY[:-1] + b',"Width":40}', 422, "Width twice"),
        (REPLY[: len(REPLY) // 2], 422, "truncated"),
        (REPLY + REPLY, 422, "damaged"),
        (REPLY.replace(b"PixelSizeInMicrons", b"Pitch"), 415, "no PixelSizeInMicrons"),
        (b'\xef\xbb\xbf<?xml version="1.0"?><html>Request Error</html>', 415, "error page"),
        (b"<!DOCTYPE html>\r\n<title>500</title>", 415, "error page"),
        (b'{"Message": "No measurement"}', 415, "JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_refused_with_its_cause(daemon, body, status, cause):
    reply = daemon.post(body, **LIGHT)
    assert (reply.status, cause in reply.json()["detail"]) == (status, True), reply.body
