"""Masks that are drawn in the dashboard, against the same shapes in NumPy."""

import io

import numpy as np
import pytest

from support.daemon import MEASUREMENTS
from support.files import npy, zygo
from support.flats import result_map
from support.inspection import inspect

pytest.importorskip("selenium")

from selenium.webdriver import Keys

from support import dashboard
from support.dashboard import choose, enter, only_failed_requests
from support.map_view import MapView

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

ROW, COLUMN = np.indices((60, 90))
PART = 900 * np.sin(COLUMN / 17) * np.cos(ROW / 11) + 7 * ROW


def box(left, top, right, bottom):
    return np.isin(COLUMN, range(left, right + 1)) & np.isin(ROW, range(top, bottom + 1))


def triangle(*corners):
    sides = [
        (x1 - x0) * (ROW - y0) - (y1 - y0) * (COLUMN - x0)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True)
    ]
    return (np.min(sides, axis=0) >= 0) | (np.max(sides, axis=0) <= 0)


def begin(page, lab, result):
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    page.press("Draw a mask")
    page.find(".pen")
    page.settle()
    return MapView(page, PART.shape)


def saved_trial(page, lab):
    """The pixels that the trial on screen has lost."""
    page.shows("Trial, not saved")
    page.settle()
    page.find(".trial .primary").click()
    page.shows("analysed again")
    return np.isnan(result_map(lab, lab.get(f"{MEASUREMENTS}/latest").ok()))


def stored(lab, name):
    return np.load(io.BytesIO(lab.get(f"/v1/masks/{name}").body))


def test_shapes_by_mouse_touch_and_keys_exclude_just_their_pixels(page, lab):
    view = begin(page, lab, inspect(lab, PART, pixel_aspect=1.25))
    view.drag((20, 15), (26, 15))
    view.drag((70, 40), (80, 40))
    page.press("Undo")
    choose(page, "mask_shape", "polygon")
    corners = [(50, 8), (80, 14), (61, 30)]
    for corner in [*corners[:2], (88, 50)]:
        view.drag(corner)
    page.find("[data-handle=pen]").send_keys(Keys.CONTROL, "z")
    for corner in [corners[2], corners[0]]:
        view.drag(corner)
    choose(page, "mask_shape", "rectangle")
    view.touch([(30, 50)], [(20, 45)], [(12, 41)])
    choose(page, "mask_effect", "restore")
    page.find("[data-handle=pen]").send_keys(Keys.ENTER, Keys.RIGHT * 3, Keys.DOWN, Keys.ENTER)
    choose(page, "mask_effect", "keep")
    view.drag((2, 3), (85, 58))
    circle = np.hypot(COLUMN - 20, 1.25 * (ROW - 15)) <= 6
    excluded = circle | triangle(*corners) | (box(12, 41, 30, 50) & ~box(12, 41, 15, 42))
    excluded |= ~box(2, 3, 85, 58)
    page.shows(f"the {excluded.sum()} orange pixels")
    enter(page, "mask_name", "clamps")
    assert np.array_equal(saved_trial(page, lab), excluded)


def test_a_mask_drawn_on_a_zoomed_crop_keeps_its_place_on_the_camera(page, lab):
    view = begin(page, lab, lab.measure(zygo(np.round(PART), x=37, y=11)))
    view.wheel((70, 12), -400)
    page.until(lambda: view.zoom() == pytest.approx(4, abs=0.01), "it is zoomed")
    choose(page, "mask_shape", "rectangle")
    view.drag((66, 11), (71, 14))
    enter(page, "mask_name", "chip")
    assert np.array_equal(saved_trial(page, lab), box(66, 11, 71, 14))
    other = lab.measure(zygo(np.round(PART[5:, 20:]), x=57, y=16), mask="chip")
    assert np.array_equal(np.isnan(result_map(lab, other)), box(66, 11, 71, 14)[5:, 20:])


def test_a_flipped_and_binned_map_is_drawn_on_as_the_camera_saw_it(page, lab):
    view = begin(page, lab, inspect(lab, PART, flip="left-right", bin=2))
    assert page.find("[name=view]:checked").get_attribute("value") == "input"
    assert not page.find("[name=view][value=surface]").is_enabled()
    page.press("+")
    choose(page, "mask_shape", "rectangle")
    view.drag((28, 20), (39, 25))
    page.shows(f"{PART[25, 39]:.1f} nm".replace("-", "\u2212"), "#readout")
    enter(page, "mask_name", "chip")
    assert np.array_equal(saved_trial(page, lab), box(28, 20, 39, 25)[::2, ::-2])
    assert np.array_equal(stored(lab, "chip") == 0, box(28, 20, 39, 25))


def test_drawing_starts_from_the_mask_in_force_and_replaces_none_unasked(page, lab):
    camera = np.ones((100, 140), ">f4", order="F")
    camera[20:24, 50:58], camera[90:, :9] = np.nan, 0
    file = io.BytesIO()
    np.save(file, camera)
    lab.request("PUT", "/v1/masks/mount", file.getvalue()).ok()
    result = lab.measure(zygo(np.round(PART), x=37, y=11), mask="mount")
    view = begin(page, lab, result)
    page.shows("the 32 orange pixels")
    choose(page, "mask_shape", "rectangle")
    view.drag((60, 40), (64, 47))
    page.press("Store and try")
    page.shows("There is a mask named mount already")
    assert lab.get("/v1/masks/mount").body == file.getvalue()

    lab.request("PUT", "/v1/masks/mount", npy(np.ones((100, 140)))).ok()
    page.press("Replace it")  # which was asked of the version before
    page.settle()
    assert stored(lab, "mount").all()
    page.press("Replace it")
    assert np.array_equal(saved_trial(page, lab), box(13, 9, 20, 12) | box(60, 40, 64, 47))
    camera[51:59, 97:102] = 0
    assert np.array_equal(stored(lab, "mount"), camera == 1)

    begin(page, lab, result)
    page.shows("The mask mount has been replaced or deleted")
    enter(page, "mask_name", "no/such name")
    page.find("#mask-outcome .problem")
    only_failed_requests(page, "412", "400", "404")
