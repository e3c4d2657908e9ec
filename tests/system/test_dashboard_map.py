"""The dashboard's map: its zoom, its colour scale and its views, and the figures beside it."""

import base64
import io

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS
from support.files import npy
from support.inspection import inspect

pytest.importorskip("selenium")
Image = pytest.importorskip("PIL.Image")

from selenium.webdriver import Keys  # noqa: E402

from support import dashboard  # noqa: E402
from support.dashboard import choose, enter, only_failed_requests, shows_pv  # noqa: E402
from support.map_view import MapView  # noqa: E402

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

MAGENTA, CYAN = (255, 0, 255), (0, 255, 255)
ROW, COLUMN = np.indices((60, 90))
# Its PV is 140 nm, and 40 without its power, whose sag is -120 nm.
PART = oracle.part((201, 201), (100, 100, 100), {(1, 1): 300, (2, 0): -60, (2, 2): 20})
AS_THEY_ARE = {"remove": "none", "invalid": "none"}


def show(page, lab, result, query=""):
    page.open(f"{lab.url}/#/measurement/{result['id']}?{query}")


def canvas(page, selector=".picture canvas"):
    url = page.driver.execute_script("return arguments[0].toDataURL()", page.find(selector))
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGBA"))


def seen(page, selector=".picture"):
    return np.asarray(Image.open(io.BytesIO(page.find(selector).screenshot_as_png)).convert("RGB"))


def has(pixels, colour):
    return (pixels[..., :3] == colour).all(axis=-1)


def number(text):
    return float(text.replace("\u2212", "-"))


def test_zooming_shows_true_pixels_and_keeps_the_probe_and_the_handles_right(page, lab):
    row, column = np.indices((200, 1500))
    heights = 100.0 * ((row + column) % 2) + column / 100
    show(
        page,
        lab,
        inspect(lab, heights, terms=3, **AS_THEY_ARE),
        "palette=grey&line=1175,100,1180,100",
    )
    view = MapView(page, heights.shape)
    assert canvas(page).shape[1] == 1024
    view.wheel((1200, 100), -1000)
    page.until(lambda: canvas(page).shape[:2] == heights.shape, "it has every pixel")
    page.settle()
    assert view.zoom() == pytest.approx(32, abs=0.01)
    assert np.array_equal(canvas(page)[..., 0] > 128, heights > 50)
    assert page.text(".ruler") == "10 px"

    view.point((1187, 100))
    page.shows("Column 1187, row 100: 111.9 nm", "#readout")
    target = view.on_screen((1190, 100))["x"]
    view.drag((1196, 100), (1190, 100))
    assert view.on_screen((1196, 100))["x"] == pytest.approx(target, abs=1)
    view.drag((1180, 100), (1189, 100))
    page.until(lambda: "line=1175,100,1189,100" in page.driver.current_url, "B has moved")

    page.find(".overlay").send_keys("0")
    assert view.zoom() == pytest.approx(1)
    view.touch([(600, 100), (800, 100)], [(500, 100), (900, 100)], [(400, 100), (1000, 100)])
    page.until(lambda: view.zoom() == pytest.approx(3, abs=0.05), "the pinch has zoomed it")
    page.look(height=600)
    view.wheel((700, 100), 100, ctrl=False)
    page.until(lambda: page.driver.execute_script("return scrollY") > 0, "the page scrolls")
    assert view.zoom() == pytest.approx(3, abs=0.05)
    only_failed_requests(page, "metrics=pvr.*422")  # so thin a strip has no PVr


def test_ticks_are_round_in_the_chosen_unit_and_stand_at_their_values(page, lab):
    show(page, lab, inspect(lab, 1.7 * COLUMN - 37.3, wavelength_nm=500, **AS_THEY_ARE))
    view = MapView(page, ROW.shape)
    for units, nm, expected in [
        ("nm", 1, [80, 60, 40, 20, 0, -20]),
        ("waves", 500, [0.15, 0.1, 0.05, 0]),
    ]:
        choose(page, "units", units)
        page.shows(units, "figcaption b")
        ticks, bar = page.all(".scale span:not(.end)"), view.box(".scale canvas")
        assert [number(tick.get_attribute("textContent")) for tick in ticks] == expected
        down = [(tick.rect["y"] - bar["y"]) / bar["height"] for tick in ticks]
        assert down == pytest.approx((114 - nm * np.array(expected)) / 151.3, abs=0.005)


def test_a_fixed_range_marks_what_is_outside_it_and_lasts_from_part_to_part(page, lab):
    heights = COLUMN - 30.0 + (ROW % 2) / 100
    show(page, lab, inspect(lab, heights, wavelength_nm=500, **AS_THEY_ARE), "units=waves")
    enter(page, "range_low", "0.1")
    enter(page, "range_high", "0.08")
    page.shows("the lower first")
    enter(page, "range_low", "-0,02")
    assert "range=" not in page.driver.current_url
    enter(page, "range_low", "-0.02")
    page.shows("Above the range, up to 0.1180 waves")
    assert "range=-10,40" in page.driver.current_url
    assert np.array_equal(has(canvas(page), MAGENTA), heights > 40)
    assert np.array_equal(has(canvas(page), CYAN), heights < -10)
    assert not has(canvas(page, ".scale canvas"), MAGENTA).any()

    spiked = np.tile(np.linspace(0, 30, 2000), (300, 1))
    spiked[100, 501] = 45  # which the wall's smaller picture would average away
    inspect(lab, spiked, terms=3, **AS_THEY_ARE)
    page.press("Live")
    page.shows("Above the range, up to 45.00 nm")
    assert "range=-10,40" in page.driver.current_url
    assert "Below" not in page.text()
    marked = has(seen(page), MAGENTA)
    assert np.argwhere(marked).mean(axis=0) / marked.shape == pytest.approx((1 / 3, 0.25), abs=0.03)
    for end in ("range_low", "range_high"):
        enter(page, end, Keys.DELETE)
    page.until(lambda: not page.all(".outside"), "the range is free again")
    assert "range" not in page.driver.current_url


def test_the_relief_is_not_mirrored_and_keeps_its_holes(page, lab):
    heights = np.where(np.hypot(ROW - 12, COLUMN - 15) < 5, 50.0, 0) + COLUMN / 1000
    heights[38:50, 60:75] = np.nan
    show(page, lab, inspect(lab, heights, pixel_mm=0.5, **AS_THEY_ARE), "palette=grey")
    page.press("3-D")
    # 50.08 nm is drawn as a quarter of the diagonal of 54.08 mm.
    page.shows("The post is 40 nm high, so heights are magnified 270000 times")

    def bump(*keys):
        """Its pixels, from the canvas's middle, rightward and downward, in its heights."""
        page.find(".relief canvas").send_keys(*keys)
        page.settle()
        pixels = canvas(page)
        bright = np.argwhere((pixels[..., 0] > 200) & (pixels[..., 3] == 255))
        return ((bright - np.array(pixels.shape[:2]) / 2) / len(pixels))[:, ::-1]

    diagonal = np.hypot(60, 90)
    x, y = (15.5 - 45) / diagonal, (30 - 12.5) / diagonal
    assert bump(Keys.RIGHT * 2, Keys.DOWN * 5).mean(axis=0) == pytest.approx((x, -y), abs=0.01)
    pixels = canvas(page)
    for (column, row), opacity in {(67, 44): 0, (22, 44): 255, (67, 16): 255}.items():
        at = np.array(pixels.shape[:2]) / 2 + np.array([row - 30, column - 45]) / diagonal * len(
            pixels
        )
        assert pixels[int(at[0]), int(at[1]), 3] == pytest.approx(opacity, abs=5)
    assert bump(Keys.RIGHT * 9).mean(axis=0) == pytest.approx((-y, -x), abs=0.01)
    # From 30 degrees up, its top's far edge is an eighth of the diagonal above the middle height.
    highest = bump(Keys.LEFT * 9, Keys.UP * 6)[:, 1].min()
    assert highest == pytest.approx(-(y + 3.5 / diagonal) / 2 - 0.866 / 8, abs=0.01)


def test_synthetic_fringes_the_psf_and_the_mtf(page, lab):
    row, column = np.indices((81, 81))
    heights = np.where(np.hypot(row - 40, column - 40) <= 40, column / 1e3, np.nan)
    result = inspect(lab, heights, wavelength_nm=632.8, aperture="40,40,40")
    show(page, lab, result, "view=fringes")
    enter(page, "tilt", "8")
    page.settle()
    bright = canvas(page)[40, :, 0].astype(float)
    assert np.abs(np.fft.rfft(bright[:80] - bright.mean())).argmax() == 8
    view = MapView(page, heights.shape)
    view.point((42, 40))
    page.shows("Column 42", "#readout")
    assert number(page.text("#readout b").split()[0]) == pytest.approx(
        (1 + np.cos(2 * np.pi * 8 * 2 / 80)) / 2, abs=0.001
    )
    for label, words in [("PSF", "λ/D"), ("MTF", "MTF along y")]:
        page.press(label)
        page.shows(words, "#profile")
        page.settle()
        rows, columns = canvas(page).shape[:2]
        MapView(page, (rows, columns)).point((columns // 2, rows // 2))
        page.shows(f"Column {columns // 2}, row {rows // 2}", "#readout")
        assert number(page.text("#readout b").split()[0]) == pytest.approx(1, abs=0.001)
    show(page, lab, inspect(lab, heights), "view=psf")
    page.shows("This needs a wavelength")


def test_power_and_pvr_are_of_the_heights_on_screen(page, lab):
    def figures():
        page.settle()
        return {name: page.text(f"[data-figure={name}]") for name in ("Power", "PVr")}

    spiked = PART.copy()
    spiked[70, 120] += 500
    result = inspect(lab, spiked, part="p")
    show(page, lab, result)
    # PVr is the smooth part's PV and three times the RMS of the spike.
    ripple = 3 * 500 / np.sqrt(np.isfinite(PART).sum())
    assert number(figures()["Power"]) == pytest.approx(-120, abs=0.2)
    assert number(figures()["PVr"]) == pytest.approx(140 + ripple, abs=0.6)
    show(page, lab, result, "remove=piston,tilt,power")
    assert number(figures()["PVr"]) == pytest.approx(40 + ripple, abs=0.6)
    assert "removed" in page.text(".headline")
    assert lab.history() == [lab.get(f"{MEASUREMENTS}/{result['id']}").ok()] == [result]

    lab.request("PUT", "/v1/masks/m", npy(np.ones(PART.shape))).ok()
    masked = inspect(lab, spiked, mask="m")
    lab.request("PUT", "/v1/masks/m", npy(1.0 * (spiked == PART))).ok()
    show(page, lab, masked)
    assert figures()["PVr"] == "\u2013"
    assert "not available" in page.text(".headline")
    show(page, lab, inspect(lab, PART, highpass_px=20))
    assert figures() == {"Power": "\u2013", "PVr": ""}

    for options, pvr in [({}, ""), ({"metrics": "pvr"}, "140.0")]:
        result = inspect(lab, PART, **options)
        for address in ("live", f"report/{result['id']}"):
            page.open(f"{lab.url}/#/{address}")
            shows_pv(page, "140.0")
            assert figures() == {"Power": "\u2212120.0", "PVr": pvr}
