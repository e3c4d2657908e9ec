"""The dashboard's list of lots, and the page of one."""

import numpy as np
import pytest

from support.lots import AIAG_STUDY, measure_lot, measure_study, with_pv

pytest.importorskip("selenium")

from support import dashboard

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab


def headline(page):
    return [page.text(f"[data-figure={name}]") for name in ("Yield", "Values", "Cpk", "Ppk")]


def test_a_lot_is_found_and_its_broken_points_lead_to_their_results(page, lab):
    lot, pvs = "<b>7 & 8", np.array([50, 51, 49, 50, 52, 48, 50, 70, 51, 49, 50, 51])
    results = measure_lot(lab, pvs, lot=lot, limits="surface.pv_nm<60", metrics="pvr")
    page.open(f"{lab.url}/")
    page.press("Lots")
    page.press(lot)
    page.shows("Beyond them, and circled: 1.")
    room = (60 - pvs.mean()) / 3
    indices = room * 1.128 / np.abs(np.diff(pvs)).mean(), room / pvs.std(ddof=1)
    assert headline(page) == ["91.6%", "12", *(f"{np.floor(100 * x) / 100:.2f}" for x in indices)]
    page.shows("dashed: limit 60")
    assert page.find("a.primary").get_attribute("hash") == "#/certificate?lot=%3Cb%3E7+%26+8"
    assert not page.all("#gauge")

    page.find("option[value='metrics.pvr_nm']").click()
    page.shows("No verdict has a limit on this figure.")
    assert headline(page) == ["91.6%", "12", *["\N{EN DASH}"] * 2]
    page.find(".chart a circle").click()
    page.until(lambda: results[7]["id"] in page.driver.current_url, "the result is open")
    page.settle()

    page.open(f"{lab.url}/#/lot?lot=other")
    page.shows("No stored result is of this lot.")


def test_a_lot_opens_on_its_least_capable_figure(page, lab):
    limits = "surface.rms_nm<900,surface.pv_nm<60,residual.pv_nm<900"
    measure_lot(lab, [50, 52, 48], lot="tight", limits=limits)
    page.open(f"{lab.url}/#/lot?lot=tight")
    page.shows("dashed: limit 60")
    assert page.find("[name=figure]").get_property("value") == "surface.pv_nm"


def test_a_lot_opens_though_one_limited_figure_has_no_statistics(page, lab):
    limits = "surface.pv_nm<60,abs(fit.coefficients_nm[1])<900"
    for scale in ("peak", "rms"):
        measure_lot(lab, [50, 52], lot="unlike", limits=limits, normalization=scale)
    page.open(f"{lab.url}/#/lot?lot=unlike")
    page.shows("dashed: limit 60")
    dashboard.only_failed_requests(page, "422")


def test_a_gauge_study_is_shown_or_its_fault_is_named(page, lab):
    measure_study(lab, 10 + AIAG_STUDY, lot="study", limits="surface.pv_nm<14", keep="result")
    page.open(f"{lab.url}/#/lot?lot=study")
    for words in ("0.2144", "88.36", "10 parts, 3 operators and 3 trials", "13.4%"):
        page.shows(words, "#gauge")
    lab.measure(with_pv(10), lot="study", part="P4", operator="B")
    page.open(f"{lab.url}/#/lot?lot=study")
    page.shows('part "P4" has 4 measurements by operator "B"', "#gauge")
    dashboard.only_failed_requests(page, "422")
