"""The option form, on the Measure page and in a measurement's trials."""

import json

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS
from support.files import npy, zygo
from support.inspection import inspect

pytest.importorskip("selenium")

from selenium.webdriver import Keys

from support import dashboard
from support.dashboard import (
    choose,
    enter,
    look_for,
    only_failed_requests,
    shows_pv,
    tick,
    value_of,
)

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

# Its PV is 140 nm, and 40 without power.
PART = oracle.part((61, 61), (30, 30, 30), {(2, 0): -60, (2, 2): 20})
# These say how a request is delivered, which the page decides.
DELIVERY = {"keep", "draft", "wait", "key", "unset"}


@pytest.fixture
def files(tmp_path):
    def write(*scales):
        paths = [tmp_path / f"p{scale}.npy" for scale in scales]
        for path, scale in zip(paths, scales, strict=True):
            np.save(path, scale * PART)
        return paths

    return write


def put_profile(lab, name, **options):
    lab.request("PUT", f"/v1/profiles/{name}", json.dumps(options).encode()).ok()


def test_every_option_has_a_control_with_its_help(page, lab):
    documented = lab.get("/openapi.json").ok()["paths"][MEASUREMENTS]["post"]["parameters"]
    helps = {each["name"]: each["description"] for each in documented if each.get("in") == "query"}
    page.open(f"{lab.url}/#/measure")
    page.driver.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")
    page.until(lambda: not page.all("details .option-grid:empty"), "the groups are open")
    page.settle()
    found = page.driver.execute_script(
        """return [...document.querySelectorAll('.option')].map((item) => [
            item.dataset.option, item.dataset.kind, item.querySelector('.help').innerText,
            item.querySelectorAll('input, select, button').length])"""
    )
    shown = [name for names, *_ in found for name in names.split()]
    assert sorted(shown) == sorted(helps.keys() - DELIVERY)
    assert shown[:6] == ["profile", "part", "lot", "operator", "drawing", "callout"]
    for names, kind, help, inputs in found:
        assert inputs > 0
        for name in names.split():
            assert helps[name].split(", as in")[0].split(" (")[0] in help
        if kind == "text" and "UTF-8" not in helps[names]:
            assert names in ("steps_deg", "mosaic_deg", "bands_mm")  # lists of any length
    assert not page.all(".problem")
    look_for(page, "Sobel")
    assert page.text(".option-grid:not([hidden]) label") == "Slope stencil"


def test_a_profiles_values_show_and_what_is_cleared_is_not_in_force(page, lab, files):
    lab.request("PUT", "/v1/masks/all", npy(np.ones(PART.shape, "u1"))).ok()
    put_profile(
        lab,
        "shop",
        **{"Wavelength-NM": 500, "unit": "UM", "mask": "all", "invert": "yes", "source": "gpi"},
        remove=["piston", "tilt", "Power"],
        aperture="30,30,30",
        callout="3/1(0.5)",
        limits="surface.pv_waves<0.1, abs(fit.coefficients_nm[4])<=25, surface.rms_nm<λ/20",
        uncertainty="surface.pv_nm:4,metrics.iso.b_nm:0.01 fringes",
    )
    page.open(f"{lab.url}/#/measure?profile=shop")
    names = ("wavelength_nm", "default_unit", "mask", "callout")
    assert [value_of(page, name) for name in names] == ["500", "um", "all", "3/1(0.5)"]
    assert page.find("[name=remove][value=power]").is_selected()
    assert "Aperture: 30,30,30" in page.text(".options")
    assert page.driver.execute_script(
        """return [...document.querySelectorAll('.limit-rows li')].map((row) =>
            [...row.querySelectorAll('input, select')].filter((each) => each.checkVisibility())
                .map((each) => each.value).join(' '))"""
    ) == [
        "surface.pv_nm < 0.1 waves 4 nm",
        "fit.coefficients_nm[] 4 abs<= 25 nm  nm",
        "surface.rms_nm < 1/20 waves  nm",
        "metrics.iso.b_nm  0.01 fringes",
    ]

    choose(page, "default_unit", "nm")
    choose(page, "mask", "")
    enter(page, "callout", Keys.DELETE)
    enter(page, "wavelength_nm", Keys.DELETE)
    for row in (4, 3, 1):
        page.find(f".limit-rows li:nth-child({row}) button").click()
    look_for(page, "invert")
    page.find("[name=invert]").click()
    look_for(page, "part")
    page.find("[name=part]").send_keys("still being typed")
    page.drop(*files(1))
    shows_pv(page, "40.00")
    (result,) = lab.history()
    assert (result["part"], result["source"]) == ("still being typed", "gpi")
    assert (list(result["resources"]), result["input"]["wavelength_nm"]) == (["profile"], None)
    (line,) = result["verdict"]["limits"]
    assert (line["figure"], line["limit"]) == ("abs(fit.coefficients_nm[4])", 25)
    assert result["fit"]["coefficients_nm"][4] == pytest.approx(20)

    page.press("Measure")
    page.shows("These differ from shop")
    assert [value_of(page, name) for name in ("part", "mask", "callout")] == ["", "", ""]
    page.press("Undo the changes")
    page.until(lambda: value_of(page, "mask") == "all", "the profile's mask is back")


def test_a_trial_takes_rows_of_limits_and_clears_what_was_saved(page, lab):
    saved = inspect(lab, PART, wavelength_nm=500, pixel_mm=1, lowpass_px=9, lot="L 1")
    put_profile(lab, "flat", remove="piston,tilt,power")
    page.open(f"{lab.url}/#/measurement/{saved['id']}")
    assert page.find("a[href='#/lot?lot=L+1']").text == "Its lot"
    page.press("Add a limit")
    choose(page, "figure", "metrics.power_nm")
    choose(page, "bound-unit", "fringes")
    enter(page, "bound", "0,5")
    page.shows("decimal", "#outcome")
    assert [value_of(page, name) for name in ("bound", "bound-unit")] == ["0,5", "fringes"]
    enter(page, "bound", "0.5")
    page.shows("PASS", ".verdict")
    assert "125 nm" in page.text(".limits")
    enter(page, "uncertainty", "20")
    page.shows("UNDECIDED", ".verdict")
    look_for(page, "lowpass")
    enter(page, "lowpass_px", Keys.DELETE)
    shows_pv(page, "140.0")
    look_for(page, "aperture")
    choose(page, "aperture-form", "Column,Row,Radius")
    page.find("[name=aperture]").send_keys("30", Keys.TAB, "30", Keys.TAB, "15", Keys.ENTER)
    shows_pv(page, "35.00")

    page.open(page.driver.current_url)
    shows_pv(page, "35.00")
    assert [value_of(page, name) for name in ("relation", "bound")] == ["abs<", "0.5"]
    enter(page, "profile-name", "flat")
    page.shows("There is already a profile flat")
    assert lab.get("/v1/profiles/flat").ok() == {"remove": "piston,tilt,power"}
    page.press("Replace it")
    page.shows("Saved as flat")
    result = lab.measure(npy(PART), profile="flat")
    assert result["surface"]["pv_nm"] == pytest.approx(35)
    assert (result["verdict"]["limits"][0]["uncertainty"], result["lot"]) == (20, None)
    only_failed_requests(page, "400", "412")


def test_a_limit_is_in_force_as_its_row_shows_it_or_is_refused(page, lab, files):
    page.open(f"{lab.url}/#/measure")
    choose(page, "default_unit", "nm")
    enter(page, "callout", "3/2(1)")  # which alone would pass it
    page.press("Add a limit")
    choose(page, "figure", "fit.coefficients_nm[]")
    page.find("[name=term]").send_keys("5. astig")
    page.drop(*files(1))
    page.shows('cannot read "abs(fit.coefficients_nm[4])<"', ".files")
    page.press("Clear the list")

    choose(page, "bound-unit", "waves")
    enter(page, "bound", "15nm")
    assert [value_of(page, name) for name in ("bound", "bound-unit")] == ["15", "nm"]
    page.drop(*files(1))
    page.shows("FAIL", ".verdict")
    line = lab.history()[0]["verdict"]["limits"][0]
    assert (line["value"], line["limit"]) == (pytest.approx(20), 15)
    assert page.text("[name=term] :checked") == "5. astigmatism 0"
    look_for(page, "basis")
    choose(page, "basis", "noll")
    page.shows("PASS", ".verdict")
    look_for(page, "limits")
    assert page.text("[name=term] :checked") == "5. astigmatism 45"

    choose(page, "figure", "metrics.slope.rms_urad")
    enter(page, "bound", "2 mrad")
    page.shows("cannot read", "#outcome")
    assert value_of(page, "bound") == "2mrad"
    look_for(page, "transform")
    choose(page, "transform-form", "a,b,c,d,e,f")
    typed = ["1,1", "0", "0,5", "0", "1", "0,5"]  # which are nine numbers, if split at each comma
    page.find("[name=transform]").send_keys(Keys.TAB.join(typed), Keys.ENTER)
    page.settle()
    assert [cell.get_property("value") for cell in page.all("[name=transform]")[:6]] == typed
    only_failed_requests(page, "400")


def test_a_files_own_values_show_but_stay_out_of_a_profile(page, lab):
    result = lab.measure(zygo(np.round(100 * PART)), trim=2, part="A17", lot="L1", operator="A")
    page.open(f"{lab.url}/#/measurement/{result['id']}")
    wavelength = page.find("[name=wavelength_nm]")
    assert float(wavelength.get_attribute("placeholder")) == result["input"]["wavelength_nm"]
    enter(page, "callout", "3/0.5(0.25)")
    page.find(".limits")
    enter(page, "profile-name", "drawn")
    page.shows("Saved as drawn")
    given = {"default_unit": "nm", "trim": "2", "callout": "3/0.5(0.25)"}
    assert lab.get("/v1/profiles/drawn").ok() == given


def test_older_addresses_of_trials_still_work(page, lab):
    id = inspect(lab, PART, limits="surface.rms_nm<1")["id"]
    query = "remove=piston,tilt,power&limits=none,surface.pv_nm<50&more=aperture=30,30,18"
    page.open(f"{lab.url}/#/measurement/{id}?{query}")
    shows_pv(page, "14.40")
    assert "PASS" in page.text(".verdict")
    tick(page, "remove", "power")
    shows_pv(page, "50.40")
    page.press("Discard")
    shows_pv(page, "140.0")
    assert (value_of(page, "figure"), value_of(page, "bound")) == ("surface.rms_nm", "1")


def test_a_cure_serves_one_file_or_all_like_it_and_leaves_the_settings_alone(page, lab, files):
    page.open(f"{lab.url}/#/measure")
    enter(page, "lot", "L1")
    page.drop(*files(1, 2, 3))
    page.shows("3 refused")
    cures = page.all(".files > li:first-child .option")
    assert [cure.get_attribute("data-option") for cure in cures] == ["unit"]
    choose(page, "unit", "um")
    page.press("Measure it")
    page.shows("1 with no limits, 2 refused")
    choose(page, "unit", "nm")
    page.press("Measure all with this refusal")
    page.shows("3 with no limits")
    assert value_of(page, "default_unit") == ""

    # Each keeps its unit and its name when the settings are applied to them all.
    page.press("Add a limit")
    enter(page, "bound", "100")
    tick(page, "remove", "power")
    page.press("Apply the settings to these 3")
    page.shows("2 failed, 1 passed")
    again = [result for result in lab.history() if result["reanalysis_of"]]
    assert [(result["part"], result["surface"]["pv_nm"]) for result in again] == [
        ("p1.npy", pytest.approx(40e3)),
        ("p2.npy", pytest.approx(80)),
        ("p3.npy", pytest.approx(120)),
    ]
    enter(page, "lot", "L2")
    page.until(lambda: "Apply" not in page.text(".batch"), "another lot's settings are not offered")
    only_failed_requests(page, "422")


def test_several_files_get_one_parts_name_only_if_the_user_says_so(page, lab, files):
    page.open(f"{lab.url}/#/measure")
    choose(page, "default_unit", "nm")
    enter(page, "part", "SN1")
    for answer, count in (("No, name each after its file", 2), ("Yes, they are of one part", 4)):
        page.drop(*files(1, 2))
        page.shows("Are all 2 measurements of the part “SN1”?")
        page.press(answer)
        page.shows(f"{count} with no limits")
    assert sorted(result["part"] for result in lab.history()) == ["SN1", "SN1", "p1.npy", "p2.npy"]
