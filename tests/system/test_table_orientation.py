"""Which way up a table lies, by its coordinates and its notes."""

import itertools

import numpy as np

from support.daemon import Daemon
from support.flats import result_map
from support.tables import FIELD, MAPS, check, framed, points, refusal
from support.writers import table


@MAPS
def test_a_matrix_lies_as_its_coordinates_say(daemon, heights):
    x, y = np.arange(heights.shape[1]) * 0.3 - 2, 5 - np.arange(len(heights)) * 0.3
    for up, along in itertools.product([1, -1], repeat=2):
        text = framed(heights[::up, ::along], x[::along], y[::up], "y\\x")
        check(daemon, text, heights)
        check(daemon, text, heights, skip_rows=1, skip_columns=1)
        check(daemon, text, heights[::up, ::along], origin="top", axes="plain")


def test_coordinates_that_leave_the_orientation_open(daemon):
    indices = range(26), range(20)
    for text in (
        "i,j,z\n" + table(points(FIELD, "rcz")),
        "u;v;w\n" + table(points(FIELD, "crz"), ";"),
        "X (px),Y (px),Z\n" + table(points(FIELD, "crz")),
        "x,y,z\n" + table(points(FIELD, "crz")),
        table(points(FIELD, "crz")),
        table(points(FIELD, "crz") + np.array([0.5, 0.5, 0])),
        "x and y in pixels\nx,y,z\n" + table(points(FIELD, "crz") * [4, 4, 1]),
        "# y axis points down\nx (mm),y (mm),z\n" + table(points(FIELD, "crz") * [0.3, 0.3, 1]),
        "Coordinates (px)\n" + framed(FIELD, range(0, 52, 2), range(0, 40, 2)),
        framed(FIELD, *indices, "y\\x"),
        framed(FIELD, *indices, "Y (pixels)"),
        framed(FIELD, np.arange(26) / 2, np.arange(20) / 2, "x\\y"),
    ):
        assert "origin" in refusal(daemon, text, "ambiguous")
        check(daemon, text, FIELD, origin="top")
        check(daemon, text, FIELD[::-1], origin="bottom")
    check(daemon, table(points(FIELD, "rcz")), FIELD, origin="top", axes="swapped")
    gwyddion = "# Channel: Height\n# Lateral units: m\n# Value units: um\n"
    check(daemon, gwyddion + table(points(FIELD, pitch=(0.5, -0.5)), "\t"), FIELD * 1e3)


def test_a_title_says_that_whole_coordinates_are_lengths(daemon):
    title = "x and y in mm, z in nm\n"
    check(daemon, title + framed(FIELD[::-1], range(26), range(20)), FIELD)
    check(daemon, title + table(points(FIELD[::-1], "crz")), FIELD)
    for note in ("Y pixel size (mm): 0.5", "Y (pixels): 20"):
        check(daemon, note + "\n" + table(points(FIELD, pitch=(0.5, 0.5))), FIELD)
    for note in (
        "Stage Y (mm): 12",
        "Table Y (mm): -12.5",
        "Tip Y [mm] = .02",
        "Fiducial XY (mm): (3, 4)",
        "Fiducial Y (mm),-3",
        "Fiducial Y (mm): n/a",
        "Pixel size XY (mm)",
    ):
        check(daemon, note + "\n" + framed(FIELD, range(26), range(20)), FIELD)


def test_a_stored_table_is_drawn_again_as_it_was_read(tmp_path):
    turned = framed(FIELD[::-1, ::-1], -np.arange(26) / 2, np.arange(20) / 2)
    cases = [
        ("Height (um)\n" + turned, {}, 1e3),
        ("i,j,dev (mm)\n" + table(points(FIELD, "rcz")), {"origin": "top"}, 1e6),
    ]
    with Daemon(state_dir=tmp_path) as first:
        results = [first.measure(text.encode(), keep="frame", **more) for text, more, _ in cases]
    with Daemon(state_dir=tmp_path) as second:
        for result, (_, _, scale) in zip(results, cases, strict=True):
            np.testing.assert_allclose(result_map(second, result, "input"), FIELD * scale, 1e-6)
