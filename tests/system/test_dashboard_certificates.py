"""The certificate of a part and of a lot, in a real browser."""

import re
import struct
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon
from support.files import npy, zygo
from support.flats import USUAL, Bench, calibrate, post_average
from support.inspection import inspect

pytest.importorskip("selenium")

from support import dashboard
from support.dashboard import HOSTILE, cells, enter, only_failed_requests

pytestmark = dashboard.MARKS
page = dashboard.page

# Its PV is 100 nm.
PART = oracle.part((33, 33), (16, 16, 16), {(2, 0): 50}).astype(np.float32)
LAB = "Optics & <b>Metrology</b>"
JUDGED = {"limits": "surface.pv_nm<110", "uncertainty": "surface.pv_nm:4", "terms": 4}
DIFFER = "? TOLERANCES DIFFER"
PAPERS = ((8.27, 11.69), (8.5, 11))


@pytest.fixture(scope="module")
def shop(chromium):
    with Daemon(node="lab1", lab=LAB) as daemon:
        yield daemon
        chromium.leave()


def measure(shop, lot, part, pv_nm=100, **options):
    return inspect(shop, PART * pv_nm / 100, lot=lot, part=part, **JUDGED | options)


def again(shop, parent, **options):
    return shop.request("POST", f"{MEASUREMENTS}/{parent['id']}/reanalyze", **options).ok()


def open_lot(page, shop, lot):
    page.open(f"{shop.url}/#/certificate?lot={quote(lot, safe='')}")


def facts(page):
    return dict(cells(page, ".report dl > div"))


def listed(page):
    """Each entry's part, PV, outcome and remarks."""
    (headings,) = cells(page, ".entries:first-of-type thead tr:last-child")
    entries = []
    for row in cells(page, ".entries:first-of-type tbody tr"):
        if row[0]:
            entries.append([row[1], row[headings.index("Surface PV, nm")], row[-1], ""])
        else:
            entries[-1][3] = row[1]
    return entries


def pages(page, inches):
    return len(re.findall(rb"/Type /Page\b", page.pdf(inches)))


def shown_time(result):
    return result["received_at"][:19].replace("T", " ")


def test_a_parts_certificate_says_who_measured_what_and_by_which_rule(page, shop):
    frames = Bench().frames(USUAL, 0.1)
    calibration = calibrate(shop, frames, USUAL, name="jan")
    labels = {
        "part": "A17",
        "lot": "L1",
        "operator": "day shift",
        "drawing": "D-4",
        "source": "gpi",
    }
    result = inspect(
        shop,
        frames[0],
        reference="jan/A",
        wavelength_nm=600,
        limits="surface.pv_waves<2,surface.rms_nm<900",
        uncertainty="surface.pv_nm:0.01 waves",
        clear_aperture=0.9,
        **labels,
    )
    page.open(f"{shop.url}/#/report/{result['id']}")
    page.shows("a clear aperture of 90% of the diameter")
    assert page.text(".lab") == LAB
    wanted = {
        "Lot": "L1",
        "Drawing": "D-4",
        "Operator": "day shift",
        "Instrument": "gpi",
        "Measured": f"{shown_time(result)} UTC, when flatd received it",
        "Reference calibration": f"jan/A, solved {calibration['created_at'][:10]}",
        "Accepted doubts": "none",
    }
    assert wanted.items() <= facts(page).items()
    rule = page.text(".rule")
    assert "Surface PV ±6\u00a0nm" in rule
    assert "inside its limit by more than its uncertainty" in rule
    assert "No uncertainty was taken into account for: Surface RMS." in rule
    assert "a wave is 600 nm" in page.text(".report")
    assert "Signature" in page.text(".signature")
    assert [pages(page, inches) for inches in PAPERS] == [1, 1]


def test_the_date_is_the_files_or_the_first_analysiss_and_says_which(page, shop):
    file = bytearray(zygo(np.round(PART * 50)))
    struct.pack_into(">I", file, 76, 1205487000)
    options = {"wavelength_nm": 532, "accept": "wavelength_replaced", "limits": "surface.pv_nm<900"}
    page.open(f"{shop.url}/#/report/{shop.measure(bytes(file), **options)['id']}")
    assert re.fullmatch(r"2008-03-14 09:30:00( UTC)?, the file's own date", facts(page)["Measured"])
    assert facts(page)["Accepted doubts"] == "wavelength_replaced"
    assert (facts(page)["Operator"], facts(page)["Reference calibration"]) == (
        "not recorded",
        "none",
    )
    assert page.text(".rule").startswith("No uncertainty was taken into account:")

    first = measure(shop, "", "old")
    page.until(lambda: shown_time(again(shop, first, draft=True)) != shown_time(first), "later")
    last = again(shop, again(shop, first, trim=1), trim=2)
    page.open(f"{shop.url}/#/report/{last['id']}")
    assert facts(page)["Measured"] == f"{shown_time(first)} UTC, when flatd received it"
    shop.request("DELETE", f"{MEASUREMENTS}/{first['id']}")
    page.open(f"{shop.url}/#/report/{last['id']}")
    assert facts(page)["Measured"].startswith("not recorded")

    mean = post_average(shop, [measure(shop, "", "m", pv)["id"] for pv in (99, 101)]).ok()
    page.open(f"{shop.url}/#/report/{mean['id']}")
    assert facts(page)["Measured"].endswith("when its maps were put together")
    assert "says nothing of conformity" in page.text(".rule")
    only_failed_requests(page, "404")


def test_the_pages_give_the_guard_band_as_the_reason(page, shop):
    id = measure(shop, "", "near", 108, source="near")["id"]
    for address in (f"measurement/{id}", f"report/{id}", "live?source=near", "history?source=near"):
        page.open(f"{shop.url}/#/{address}")
        page.shows("within uncertainty of a limit")
        if address.startswith("live"):
            page.shows("○ in doubt")
    page.driver.get("about:blank")


def test_a_lot_lists_every_outcome_and_agrees_with_the_statistics(page, shop):
    lot = "mixed"
    measure(shop, lot, "p10", 120, operator="A")
    measure(shop, lot, "p2", 108, operator="B")
    measure(shop, lot, "p10", 90, operator="A")
    first = measure(shop, lot, "q1", 130)
    again(shop, first, part="p1", limits="surface.pv_nm<131")
    again(shop, first, part="p1", limits="surface.pv_nm<200")
    inspect(shop, PART, lot=lot, part="p3")
    shop.finished(shop.submit(npy(PART), lot=lot, part="p4", trim=40))
    tray = np.hstack([PART, np.full((33, 20), np.nan, np.float32), 1.5 * PART])
    inspect(shop, tray, lot=lot, part="tray", parts="each", **JUDGED)
    again(shop, measure(shop, lot, "moved", 150), lot="elsewhere")
    open_lot(page, shop, lot)
    entries = listed(page)
    assert entries[3].pop().startswith("Cause: ")
    assert entries == [
        ["p1", "130.0", "✓ PASS", "Analysed again; earlier outcome: failed as q1, undecided."],
        ["p2", "? 108.0", "? UNDECIDED", "Within uncertainty of the limit: Surface PV."],
        ["p3", "100.0", "Not judged", ""],
        ["p4", "\u2013", "Not measured"],
        ["p10", "✕ 120.0", "✕ FAIL", "Measurement 1 of 2 of this part."],
        ["p10", "90.00", "✓ PASS", "Measurement 2 of 2 of this part."],
        ["tray, no. 1", "100.0", "✓ PASS", ""],
        ["tray, no. 2", "✕ 150.0", "✕ FAIL", ""],
    ]
    assert cells(page, ".counts tbody tr") == [["7", "8", "3", "2", "1", "1", "1", "50%"]]
    statistics = shop.get("/v1/statistics", lot=lot).ok()
    assert statistics["outcomes"] == {"pass": 3, "fail": 2, "undecided": 1}
    assert (statistics["yield"], statistics["unjudged"]) == (0.5, 1)
    assert page.text(".report .verdict") == "✕ NOT ALL PASSED"
    for words in ("1 measurement passed only when analysed again", "this lot: moved (failed)"):
        assert words in page.text(".report")
    assert [row[1] for row in cells(page, ".conditions tbody tr")] == [
        "< 200 nm",
        *["< 110 nm"] * 2,
    ]


@pytest.mark.parametrize(
    ("lot", "add", "verdict"),
    [
        ("good", lambda shop, lot: measure(shop, lot, "b", 90), "✓ CONFORMS"),
        ("failed", lambda shop, lot: measure(shop, lot, "b", 120), "✕ NOT ALL PASSED"),
        ("near", lambda shop, lot: measure(shop, lot, "b", 108), "? NOT ALL PASSED"),
        ("reworked", lambda shop, lot: measure(shop, lot, "a", 120), "? NOT ALL PASSED"),
        ("unjudged", lambda shop, lot: inspect(shop, PART, lot=lot), "? NOT ALL PASSED"),
        (
            "unmeasured",
            lambda shop, lot: shop.finished(shop.submit(npy(PART), lot=lot, trim=40)),
            "? NOT ALL PASSED",
        ),
        (
            "loosened",
            lambda shop, lot: measure(shop, lot, "b", 120, limits="surface.pv_nm<200"),
            DIFFER,
        ),
        *(
            (name, lambda shop, lot, how=how: measure(shop, lot, "b", 108, **how), DIFFER)
            for name, how in {
                "flattened": {"remove": "piston,tilt,power"},
                "narrowed": {"clear_aperture": 0.7},
                "unguarded": {"uncertainty": "none"},
            }.items()
        ),
        (
            "finer",
            lambda shop, lot: measure(shop, lot, "b", 108, uncertainty="surface.pv_nm:1"),
            "✓ CONFORMS",
        ),
    ],
)
def test_a_lot_conforms_only_if_every_measurement_passed_alike(page, shop, lot, add, verdict):
    add(shop, lot)
    measure(shop, lot, "a")
    open_lot(page, shop, lot)
    assert page.text(".report .verdict") == verdict
    assert ("conforms" in page.text(".report").lower()) == (verdict == "✓ CONFORMS")


def test_a_term_is_the_same_tolerance_only_on_the_same_scale(page, shop):
    for scale in ("peak", "rms"):
        limits = "abs(fit.coefficients_nm[3])<60"
        inspect(shop, PART, lot="scales", part=scale, limits=limits, normalization=scale)
    open_lot(page, shop, "scales")
    assert page.text(".report .verdict") == DIFFER
    assert re.findall(r"at unit (\w+)", page.text(".report")) == ["peak", "RMS"]


def test_a_metric_is_the_same_tolerance_only_with_the_same_options(page, shop):
    for share in (99, 60):
        how = {"metrics": "pvq", "limits": "metrics.pvq_nm<200", "pvq_percent": share}
        inspect(shop, PART, lot="shares", part=f"p{share}", **how)
    open_lot(page, shop, "shares")
    assert page.text(".report .verdict") == DIFFER
    assert re.findall(r"pvq_percent=(\d+)", page.text(".report")) == ["60", "99"]


def test_files_of_other_sizes_and_wavelengths_conform_to_one_drawing(page, shop):
    drawing = {
        "callout": "3/1(0.5)",
        "limits": "surface.pv_nm<1 wave,abs(fit.coefficients_nm[3])<90,metrics.slope.rms_urad<99",
        "metrics": "slope",
        "clear_aperture": 0.9,
    }
    for radius, light in ((16, 632.8), (17, 632.99)):
        part = oracle.part((2 * radius + 1,) * 2, (radius,) * 3, {(2, 0): 50})
        inspect(shop, part, lot="alike", wavelength_nm=light, pixel_mm=20 / radius, **drawing)
    open_lot(page, shop, "alike")
    assert page.text(".report .verdict") == "✓ CONFORMS"


def test_a_failed_or_deleted_reanalysis_leaves_the_part_and_its_date(page, shop):
    first = measure(shop, "mended", "a", 120)
    between = again(shop, first, limits="surface.pv_nm<115")
    last = again(shop, between, limits="surface.pv_nm<200")
    assert shop.request("DELETE", f"{MEASUREMENTS}/{between['id']}").status == 204
    job = shop.request("POST", f"{MEASUREMENTS}/{last['id']}/reanalyze?trim=40&wait=false")
    assert shop.finished(job.headers["Location"])["status"] == "failed"
    open_lot(page, shop, "mended")
    assert listed(page) == [["a", "120.0", "✓ PASS", "Analysed again; earlier outcome: failed."]]
    assert page.text(".report .verdict") == "✓ CONFORMS"
    assert facts(page)["Measured"] == first["received_at"][:10]
    assert "took them out" not in page.text(".report")
    only_failed_requests(page, "404")


def test_no_value_is_rounded_onto_its_limit_or_its_guard_band(page, shop):
    inspect(shop, 0.99997 * PART, lot="close", part="a", limits="surface.pv_nm>=100")
    measure(shop, "close", "b", 114.02)
    open_lot(page, shop, "close")
    assert [entry[1] for entry in listed(page)] == ["✕ 99.997", "✕ 114.02"]
    measure(shop, "edge", "a", 110.03)
    page.open(f"{shop.url}/#/lot?lot=edge")
    shown = dict(cells(page, ".lot dl > div"))
    assert (shown["Most"], shown["Upper limit"]) == ("110.03 nm", "110.00 nm")


def test_a_long_lot_is_listed_whole_over_many_pages(page, shop):
    """The failure is on the history's second page."""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: measure(shop, "long", f"p{i}", keep="result"), range(500)))
    measure(shop, "long", "p500", 120)
    open_lot(page, shop, "long")
    assert [entry[0] for entry in listed(page)] == [f"p{i}" for i in range(501)]
    assert cells(page, ".counts tbody tr") == [["501", "501", "500", "1", "0", "0", "0", "99.8%"]]
    assert 8 <= pages(page, PAPERS[0]) <= 12


def test_every_limited_figure_is_printed_within_the_sheet_and_names_stay_text(page, shop):
    names = [HOSTILE, "'; DROP TABLE results; --", "=1+1", "W" * 255]
    lot = f"{HOSTILE} & 100% #1?"
    limits = ",".join(f"abs(fit.coefficients_nm[{i}])<900" for i in range(3, 16))
    for name in names:
        labels = {"operator": name, "drawing": name, "source": name}
        inspect(shop, PART, lot=lot, part=name, limits=limits, **labels)
    open_lot(page, shop, lot)
    assert page.text(".report h2") == lot
    assert sorted(entry[0] for entry in listed(page)) == sorted(names)
    assert not page.all(".report img, .lab b")
    headings = [text for row in cells(page, ".entries thead tr:last-child") for text in row]
    assert sum(text.startswith("|Term") for text in headings) == 13
    sheet = page.find(".report")
    assert sheet.get_property("scrollWidth") == sheet.get_property("clientWidth")


def test_no_lot_or_an_unknown_one_gets_no_certificate(page, shop):
    measure(shop, "known", "a")
    page.open(f"{shop.url}/#/certificate")
    assert not page.all(".report")
    enter(page, "lot", "Known")
    page.shows("No stored measurement has the lot “Known”")
    enter(page, "lot", "known")
    page.shows("✓ CONFORMS")
