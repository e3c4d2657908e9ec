"""A lot from its files to its certificate, in a real browser and with no option typed as text."""

import re

import numpy as np
import pytest

from support.flats import USUAL, Bench, calibrate, levelled, rms
from support.inspection import form_metrics

pytest.importorskip("selenium")

from support import dashboard
from support.dashboard import cells, choose, enter, only_failed_requests, value_of
from support.map_view import MapView

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

BENCH = Bench(48)
ROW, COLUMN = np.indices(BENCH.shape)
CLAMP = np.isin(COLUMN, range(12, 17)) & np.isin(ROW, range(18, 22))
MARK_NM = 400  # that the clamp leaves, which fails any part that is not masked

# The callout 3/0.5(0.25), at 546.07 nm.
A_NM, B_NM, B_UNCERTAINTY_NM = 136.5175, 68.25875, 3
# Each part's power and astigmatism. One has too much of each, and one is in the guard band.
FORMS_NM = [(20 + 5 * i, 55 - 2 * i) for i in range(17)] + [(150, 20), (40, 85), (40, 71)]


def part(power_nm, astigmatism_nm):
    x, y = BENCH.x, BENCH.y
    return BENCH.spread(power_nm * (x * x + y * y) + astigmatism_nm * x * y)


def expected(heights):
    """Its PV, RMS, A and B outside the clamp, and its outcome."""
    heights = np.where(CLAMP, np.nan, heights)
    surface, (cx, cy, _) = levelled(heights), BENCH.circle
    radius = np.hypot(COLUMN - cx, ROW - cy)[BENCH.inside].max()
    iso = form_metrics(heights, surface, (cx, cy, radius))["iso"]
    a, b = iso["a_nm"], iso["b_nm"]
    outcome = (
        "FAIL"
        if a > A_NM or b > B_NM + B_UNCERTAINTY_NM
        else "PASS"
        if b < B_NM - B_UNCERTAINTY_NM
        else "UNDECIDED"
    )
    return [np.nanmax(surface) - np.nanmin(surface), rms(surface), a, b], outcome


def test_twenty_files_become_a_lots_certificate(page, lab, tmp_path):
    calibrate(lab, BENCH.frames(USUAL), USUAL, name="jan")
    reference = BENCH.spread(BENCH.flats["A"](-BENCH.x, BENCH.y))
    parts = {f"W{i:02}.npy": part(*form) for i, form in enumerate(FORMS_NM, 1)}
    for name, heights in parts.items():
        np.save(tmp_path / name, BENCH.observe(heights + reference + MARK_NM * CLAMP))

    page.open(f"{lab.url}/#/measure")
    for name, text in {"lot": "L 7", "operator": "day shift", "drawing": "D-4"}.items():
        enter(page, name, text)
    choose(page, "reference", "jan/A")
    enter(page, "callout", "3/0.5(0.25)")
    page.press("Add a limit")
    choose(page, "figure", "metrics.iso.b_nm")
    choose(page, "relation", "")
    enter(page, "uncertainty", str(B_UNCERTAINTY_NM))
    page.drop(*(tmp_path / name for name in parts))
    page.shows("20 refused", ".batch")
    choose(page, "unit", "nm")
    page.press("Measure all with this refusal")
    page.until(
        lambda: "Lot" in page.text(".batch") and "waiting" not in page.text(".batch"), "done"
    )
    assert "passed" not in page.text(".batch")

    page.find(".files a").click()
    page.press("Draw a mask")
    page.find(".pen")
    page.settle()
    choose(page, "mask_shape", "rectangle")
    MapView(page, BENCH.shape).drag((12, 18), (16, 21))
    enter(page, "mask_name", "clamp")
    page.shows("PASS", ".verdict")
    assert value_of(page, "mask") == "clamp"
    enter(page, "profile-name", "D-4")
    page.press("Use it on Measure")
    page.press("Apply the settings to these 20")
    page.shows("17 passed, 2 failed, 1 undecided", ".batch")
    assert lab.get("/v1/profiles/D-4").ok() == {
        "default_unit": "nm",
        "reference": "jan/A",
        "mask": "clamp",
        "callout": "3/0.5(0.25)",
        "uncertainty": "metrics.iso.b_nm:3",
        "drawing": "D-4",
    }

    page.press("Lot L 7")
    page.press("Certificate")
    page.shows("NOT ALL PASSED", ".report .verdict")
    headings = cells(page, ".entries thead tr")[-1]
    columns = [
        headings.index(f"{name}, nm") for name in ("Surface PV", "Surface RMS", "ISO A", "ISO B")
    ]
    listed = [row for row in cells(page, ".entries tbody tr") if row[0]]
    assert [row[1] for row in listed] == list(parts)
    for row in listed:
        figures, outcome = expected(parts[row[1]])
        assert [float(row[at].split()[-1]) for at in columns] == pytest.approx(figures, abs=0.1)
        assert row[-1].split()[-1] == outcome
    assert cells(page, ".counts tbody tr") == [["20", "20", "17", "2", "1", "0", "0", "85%"]]
    facts = dict(cells(page, ".report dl > div"))
    assert (facts["Operator"], facts["Drawing"]) == ("day shift", "D-4")
    assert facts["Reference calibration"].startswith("jan/A")
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 2
    only_failed_requests(page, "422")
