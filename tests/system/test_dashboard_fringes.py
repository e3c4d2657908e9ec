"""A camera's fringes on the dashboard, against what the simulator planted."""

import json
import os
import re

import numpy as np
import pytest
import tifffile

from support.files import npy, warnings
from support.flats import result_map
from support.fringes import FRINGE_NM, WAVELENGTH_NM, camera, error_mf, mirror, mosaic, places, wrap
from support.inspection import inspect

pytest.importorskip("selenium")
Image = pytest.importorskip("PIL.Image")

from selenium.webdriver import ActionChains, Keys  # noqa: E402

from support import dashboard  # noqa: E402
from support.dashboard import HOSTILE, choose, enter, only_failed_requests  # noqa: E402

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 30}
MIRROR = mirror(120, 150, 4)
STEPS_DEG = 30.0 * np.arange(12)
FRAMES = camera(MIRROR, STEPS_DEG, noise=0.3, speckle=0)
X, Y = places(*MIRROR.shape)
LIGHT = np.exp(-0.7 * ((0.9 * X) ** 2 + (0.9 * Y + 0.1) ** 2))


@pytest.fixture
def save(tmp_path):
    def write(name, counts, **options):
        path = tmp_path / name
        if path.suffix == ".npy":
            np.save(path, counts)
        elif path.suffix == ".fits":
            fits = pytest.importorskip("astropy.io.fits")
            fits.writeto(path, counts, fits.Header({"ROWORDER": "TOP-DOWN"}))
        elif path.suffix == ".tif":
            tifffile.imwrite(path, counts, photometric="minisblack", **options)
        else:
            Image.fromarray(counts).save(path)
        return path

    return write


def numbered(save, pattern, frames=FRAMES):
    """From 1, so that 10 sorts before 2 as text, and then scrambled."""
    paths = [save(pattern.format(i), frame) for i, frame in enumerate(frames, 1)]
    return np.random.default_rng(0).permutation(paths)


def answer(page, kind, **choices):
    for name, value in {"interferogram": kind, **choices}.items():
        choose(page, name, value)
    if kind == "stack":
        page.find("[name=step_deg]").send_keys("30")
    enter(page, "wavelength_nm", str(WAVELENGTH_NM))


def results(page, lab, count):
    """By name, once the page has a link to each."""
    page.until(lambda: len(page.all(".files a")) == count, f"{count} are measured")
    found = sorted(lab.history(), key=lambda result: result["part"])
    assert len(found) == count
    return found


def assert_is(lab, result, truth=MIRROR):
    assert error_mf(result_map(lab, result) / FRINGE_NM, truth) < 3


def order(page):
    script = "return arguments[0].map((item) => item.innerText)"
    return page.driver.execute_script(script, page.all(".order li"))


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d[\d.]*", text.replace("\u2212", "-"))]


def fact(page, name):
    return re.search(rf"^{name}\s+(.*)", page.text("#phase"), re.MULTILINE)[1]


def point(page, right, down):
    """The row, the column and the value, at so many screen pixels from the map's centre."""
    page.settle()
    ActionChains(page.driver, duration=0).move_to_element(page.find("h1")).perform()
    page.shows("Point at", "#readout")
    overlay = page.find(".overlay")
    ActionChains(page.driver, duration=0).move_to_element_with_offset(
        overlay, right, down
    ).perform()
    page.shows("Column", "#readout")
    page.settle()
    column, row, *value = numbers_in(page.text("#readout"))
    pitch = overlay.size["width"] / MIRROR.shape[1]
    assert (column, row) == pytest.approx((74.5 + right / pitch, 59.5 + down / pitch), abs=1)
    return (int(row), int(column)), value[0] if value else None


@pytest.mark.parametrize("options", [{}, {"flip": "left-right", "rotate_deg": 90, "bin": 2}])
def test_the_cameras_views_show_what_was_planted_on_its_own_grid(page, lab, options):
    id = lab.measure(npy(FRAMES), **STACK, **options)["id"]
    page.open(f"{lab.url}/#/measurement/{id}")
    for label, unit, truth in [
        ("Intensity", "counts", 115 * LIGHT),
        ("Modulation", "counts", 90 * LIGHT),
        ("Wrapped phase", "nm", FRINGE_NM * wrap(MIRROR)),
    ]:
        page.press(label)
        place, value = point(page, -110, -70)
        assert value == pytest.approx(truth[place], abs=1)
        assert page.text("#readout").endswith(unit)
        assert page.text("figcaption b") == unit
        top = numbers_in(page.text(".scale span"))[0]
        assert top == pytest.approx(np.nanmax(truth), abs=1.5)
        assert not any(handle.is_displayed() for handle in page.all(".handle"))
        assert not page.all("#profile svg, #histogram svg, .problem")
        assert not page.find("[name=export] [value=profile]").is_enabled()
    choose(page, "units", "fringes")
    page.shows("fringes", "figcaption")
    place, value = point(page, 60, 90)
    assert value == pytest.approx(wrap(MIRROR)[place], abs=0.004)
    page.press("Surface")
    page.find("#profile svg")
    assert page.find("[data-handle=A]").is_displayed()


def test_counts_are_labelled_with_their_gamma(page, lab):
    frames = camera(MIRROR, STEPS_DEG, noise=0.3, speckle=0, gamma=2)
    id = lab.measure(npy(frames), **STACK, gamma=2)["id"]
    page.open(f"{lab.url}/#/measurement/{id}?view=intensity")
    place, value = point(page, 40, 30)
    assert value == pytest.approx(255 * 115 * LIGHT[place], rel=0.01)
    assert page.text("figcaption b") == "counts^2"


def test_heights_and_wrapped_phase_have_no_cameras_views(page, lab):
    heights = inspect(lab, MIRROR)["id"]
    wrapped = inspect(lab, wrap(MIRROR), unit="fringes", wavelength_nm=633, wrapped="true")["id"]
    for id in (heights, wrapped):
        page.open(f"{lab.url}/#/measurement/{id}")
        assert "Modulation" not in page.text(".tabs")
        assert ("came from wrapped phase" in page.text()) == (id == wrapped)
        assert "Contrast" not in page.text()
        page.open(f"{lab.url}/#/measurement/{id}?view=modulation")
        page.shows("Only a measurement of a camera's fringes", "#stage")


def test_each_frames_step_tilts_and_gain_are_listed_and_the_report_sums_up(page, lab):
    steps, gains = 1.08 * STEPS_DEG, np.ones(12)
    gains[4], half_width, half_height = 0.9, 75 / 54, 60 / 54
    shifts = steps[:, None, None] + np.zeros(MIRROR.shape)
    shifts[2] += 12 * (X - X.mean()) / half_width
    shifts[7] -= 9 * (Y - Y.mean()) / half_height
    frames = np.rint(camera(MIRROR, shifts, speckle=0) * gains[:, None, None]).astype(np.uint8)
    result = lab.measure(npy(frames), **STACK, limits="surface.pv_nm<900", metrics="all")
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    page.shows("found from the fringes", "#phase")
    _, step, tilt_x, tilt_y, gain = np.reshape(numbers_in(page.text("#phase tbody")), (12, 5)).T
    assert step - step[0] == pytest.approx(steps, abs=0.5)
    assert tilt_x - tilt_x[0] == pytest.approx(12 * np.eye(12)[2], abs=0.7)
    assert tilt_y - tilt_y[0] == pytest.approx(-9 * np.eye(12)[7], abs=0.7)
    assert gain / gain[0] == pytest.approx(gains, abs=0.005)
    assert numbers_in(fact(page, "Contrast")) == pytest.approx([100 * 90 / 115], abs=1)
    one_count = 100 / np.median(90 * LIGHT[np.isfinite(MIRROR)])
    assert numbers_in(fact(page, "Misfit")) == pytest.approx([one_count], rel=0.2)
    quality = [f"{name.lower()} {fact(page, name)}" for name in ("Contrast", "Print-through")]
    page.press("Certificate")
    for words in ("came from fringes, in 12 phase-shifted frames", *quality):
        page.shows(words, ".report")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1


def test_print_through_is_a_height_and_three_frames_claim_no_misfit(page, lab):
    frames = camera(MIRROR, 120.0 * np.arange(3), gamma=2.2, noise=0.5)
    result = lab.measure(npy(frames), **STACK | {"step_deg": 120})
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    true_nm = error_mf(result_map(lab, result) / FRINGE_NM, MIRROR) / 1e3 * FRINGE_NM
    assert numbers_in(fact(page, "Print-through")) == pytest.approx([true_nm], rel=0.25)
    assert fact(page, "Misfit") == "unknown with 3 frames"


def test_a_nulled_part_is_not_said_to_be_free_of_print_through(page, lab):
    frames = camera(mirror(120, 150, 0, 0.02), STEPS_DEG, step_error=0.1)
    page.open(f"{lab.url}/#/measurement/{lab.measure(npy(frames), **STACK)['id']}")
    assert fact(page, "Print-through") == "unknown with so few fringes"


def test_scrambled_frames_become_one_measurement_in_the_order_of_their_names(page, lab, save):
    page.look(390, 844)
    page.open(f"{lab.url}/#/status")
    shown = []
    for count, suffix in enumerate(["bmp", "fits", "npy", "png", "tif"], 1):
        pattern = f"M3 {HOSTILE} {{}} v2.{suffix}"
        names = [pattern.format(i) for i in range(1, 13)]
        shown += names
        page.drop(*numbered(save, pattern))
        choose(page, "interferogram", "stack")
        assert order(page) == shown
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 390
        if count == 1:
            answer(page, "stack")
        else:  # the last answers are offered
            page.find(".question").submit()
        result = results(page, lab, count)[-1]
        assert_is(lab, result)
        assert (order(page), result["part"], result["warnings"]) == (shown, names[0], [])
        assert not page.all("main img, .problem")
    only_failed_requests(page, "415", "422")


def test_frames_in_no_clear_order_are_refused_and_not_sent(page, lab, save):
    page.open(f"{lab.url}/#/measure")
    for i, (names, cause) in enumerate(
        [
            ("a b c", "a.png and b.png do not differ in just one number"),
            ("1 2 4 5", "1.png, 2.png and 4.png rise unevenly"),
            ("1 2 02 3", "have the same number"),
            ("a1 a2 a3 b1 b2 b3", "a3.png and b1.png do not differ"),
            ("1_3 2_2 3_1", "do not differ"),
            ("1_1 1_2 1_3 2_4", "1_3.png and 2_4.png do not differ"),
            ("f f1 f2", "do not differ"),
            ("-90 0 90", "do not differ"),
        ]
    ):
        row = f".files > li:nth-child({i + 1})"
        page.drop(*(save(f"{name}.png", FRAMES[0]) for name in names.split()))
        if i == 0:  # the others are offered these answers
            choose(page, "interferogram", "stack")
            page.find("[name=wavelength_nm]").send_keys("633")
        page.shows(cause, f"{row} .question")
        page.find(f"{row} .question").submit()
        page.shows("Change the answers", row)
        page.shows(cause, f"{row} .problem")
    assert lab.history() == []


def test_frames_that_may_be_left_from_an_earlier_stack_wait_for_a_word(page, lab, save):
    paths = numbered(save, "{}.png")
    for path in paths:
        number = int(path.stem)
        os.utime(path, (0, 1000 + number + 60 * (number <= 8)))
    page.open(f"{lab.url}/#/measure")
    page.drop(*paths)
    answer(page, "stack")
    page.shows("1.png came 49 s after 12.png", ".problem")
    assert lab.history() == []
    page.press("They are one stack")
    assert_is(lab, *results(page, lab, 1))


def test_picked_frames_of_floats_and_a_wrong_answer_that_is_changed(page, lab, save):
    paths = numbered(save, "{}.npy", FRAMES[::-1].astype("f4"))
    page.open(f"{lab.url}/#/measure")
    choose(page, "default_unit", "nm")
    page.find(".dropzone:last-child input").send_keys("\n".join(map(str, paths)))
    assert page.find("[name=wavelength_nm]").get_property("value") == ""
    answer(page, "stack", sign="positive-tilt-x")
    page.shows("negate the steps")
    page.press("Change the answers")
    enter(page, "wavelength_nm", "632,8")  # a box of type number would make this 6328
    page.shows('wavelength_nm cannot be "632,8"')
    page.press("Change the answers")
    page.find("[name=wavelength_nm]").send_keys(Keys.BACKSPACE * 5, str(WAVELENGTH_NM))
    enter(page, "step_deg", "-30")
    assert_is(lab, *results(page, lab, 1))
    only_failed_requests(page, "400")


def test_a_profile_of_a_stack_asks_nothing(page, lab, save):
    lab.request("PUT", "/v1/profiles/bench", json.dumps(STACK).encode()).ok()
    page.open(f"{lab.url}/#/measure")
    choose(page, "profile", "bench")
    page.drop(*numbered(save, "{}.png"))
    assert_is(lab, *results(page, lab, 1))
    assert order(page) == [f"{i}.png" for i in range(1, 13)]


def test_the_question_offers_the_profiles_step_before_the_last_one(page, lab, save):
    lab.request("PUT", "/v1/profiles/back", b'{"step_deg": -30}').ok()
    page.open(f"{lab.url}/#/measure")
    page.drop(*numbered(save, "a{}.png"))
    answer(page, "stack")
    results(page, lab, 1)
    choose(page, "profile", "back")
    page.drop(*numbered(save, "b{}.png", FRAMES[::-1]))
    page.press("Measure the fringes")
    for result in results(page, lab, 2):
        assert_is(lab, result)


def test_whole_stacks_stay_one_measurement_each(page, lab, save):
    """Two of each kind, which would become one if they were taken for frames."""
    kinds = 2 * [
        ("npy", {}),
        ("fits", {}),
        ("tif", {}),
        ("tif", {"bigtiff": True, "byteorder": ">"}),
    ]
    parts = [(-1) ** i * (1 + 0.1 * i) * MIRROR for i in range(8)]
    page.open(f"{lab.url}/#/measure")
    page.drop(
        *(
            save(f"{i}.{suffix}", camera(parts[i], STEPS_DEG), **options)
            for i, (suffix, options) in enumerate(kinds)
        )
    )
    answer(page, "stack")
    for result, part in zip(results(page, lab, 8), parts, strict=True):
        assert_is(lab, result, part)
    only_failed_requests(page, "415", "422")


def test_mosaics_stay_one_measurement_each(page, lab, save):
    parts = [MIRROR, -MIRROR, 0.8 * MIRROR]
    page.open(f"{lab.url}/#/measure")
    page.drop(*numbered(save, "{}.png", map(mosaic, parts)))
    answer(page, "mosaic", mosaic_deg="180,90,270,0")
    for result, part in zip(results(page, lab, 3), parts, strict=True):
        assert_is(lab, result, part)
        assert result["warnings"] == []
    page.find(".files a").click()
    page.shows("polarisation mosaic", "#phase")
    page.shows("nominal, and were not measured", "#phase")


def test_the_question_keeps_a_profiles_own_cell(page, lab, save):
    lab.request("PUT", "/v1/profiles/odd", b'{"mosaic_deg": "90,180,0,270"}').ok()
    page.open(f"{lab.url}/#/measure")
    choose(page, "profile", "odd")
    page.drop(save("m.png", mosaic(MIRROR, (90, 180, 0, 270))))
    answer(page, "mosaic")
    page.shows("polarisation mosaic", "#phase")
    assert_is(lab, *lab.history())


def test_a_single_frame_is_measured_with_the_sign_that_the_question_shows(page, lab, save):
    part = mirror(192, 200, 20)
    path = save("one.png", camera(part, np.zeros(1))[0])
    lab.request("PUT", "/v1/profiles/bench", b'{"sign": "negative-tilt-x"}').ok()
    for sign in ("", "positive-tilt-x"):
        page.open(f"{lab.url}/#/measure")
        choose(page, "profile", "bench")
        page.drop(path)
        answer(page, "single", sign=sign)
        page.shows("came from fringes, in a single frame", "#phase")
        result = lab.history()[-1]
        assert ("sign_unknown" in warnings(result)) == (not sign)
    assert error_mf(result_map(lab, result) / FRINGE_NM, part) < 5
    assert numbers_in(fact(page, "Fringes across")) == pytest.approx([20], abs=0.5)


def test_numbered_height_maps_stay_one_measurement_each(page, lab, save):
    parts = [MIRROR, -MIRROR, 0.8 * MIRROR]
    page.open(f"{lab.url}/#/measure")
    choose(page, "default_unit", "nm")
    page.drop(*numbered(save, "{}.npy", FRINGE_NM * np.array(parts)))
    for result, part in zip(results(page, lab, 3), parts, strict=True):
        assert_is(lab, result, part)
    assert not page.all(".question")


def test_whole_numbers_that_might_be_counts_can_still_be_measured_as_heights(page, lab, save):
    page.open(f"{lab.url}/#/measure")
    page.drop(save("ramp.npy", (1000 + 900 * X * Y).clip(0).astype("u2")))
    page.find(".question")
    choose(page, "unit", "nm")
    page.press("Measure it")
    page.shows("ramp.npy", "h1")
    assert "phase" not in lab.history()[0]
    only_failed_requests(page, "422")
