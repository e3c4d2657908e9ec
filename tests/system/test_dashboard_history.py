"""The dashboard's history: its filters, what is done with a selection, and matching a table."""

import csv
import re

import numpy as np
import pytest

from support import conventions, oracle
from support.conventions import WAVELENGTH_NM, Program
from support.daemon import MEASUREMENTS, Daemon, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.flats import levelled, result_map
from support.inspection import inspect
from support.shop import LargePart

pytest.importorskip("selenium")

from selenium.webdriver import ActionChains, Keys

from support import dashboard
from support.dashboard import HOSTILE, choose, enter, only_failed_requests, shows_pv

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

SIDE = 61


def disc(terms):
    return oracle.part((SIDE, SIDE), (30, 30, 30), terms)


def astigmatic(lab, **nm_by_part):
    """Each one's PV is twice its amount."""
    return [inspect(lab, disc({(2, 2): nm}), part=part)["id"] for part, nm in nm_by_part.items()]


def lists(page, *parts):
    page.until(
        lambda: [cell.text for cell in page.all("[data-heading=Part]")] == list(parts),
        f"it lists {parts}",
    )
    page.settle()


def tick(page, *parts):
    for part in parts:
        page.find(f"[aria-label^='Select {part},']").click()


def type_in(page, **texts):
    for name, text in texts.items():
        box = page.find(f"[name={name.replace('_', '-')}]")
        box.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, text)


def submit(page):
    ActionChains(page.driver).double_click(page.find("form .primary")).perform()


def opened(page, lab):
    """The measurement that the page goes on to."""
    page.until(lambda: "#/measurement/" in page.driver.current_url, "the outcome opens")
    page.settle()
    return lab.get(f"{MEASUREMENTS}/{page.driver.current_url.rpartition('/')[2]}").ok()


def parts_stored(lab):
    return [result["part"] for result in lab.history()]


def test_parts_are_found_by_their_beginning_and_labels_and_the_csv_follows(page, lab, tmp_path):
    for part, lot, operator, drawing in (
        ("A17-1", HOSTILE, "day", "D1"),
        ("A17-2", HOSTILE, "night", "D1"),
        ("A17-3", HOSTILE, "day", "D2"),
        ("A17-4", "L2", "day", "D1"),
        ("XA17", HOSTILE, "day", "D1"),
    ):
        inspect(lab, disc({(2, 2): 9}), part=part, lot=lot, operator=operator, drawing=drawing)
    page.open(f"{lab.url}/#/history")
    for name, text, parts in (
        ("part_prefix", "A17", ["A17-4", "A17-3", "A17-2", "A17-1"]),
        ("lot", HOSTILE, ["A17-3", "A17-2", "A17-1"]),
        ("operator", "day", ["A17-3", "A17-1"]),
        ("drawing", "D1", ["A17-1"]),
    ):
        enter(page, name, text)
        lists(page, *parts)
    page.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    page.press("with coefficients")
    page.press("Download CSV")
    wait_until(lambda: list(tmp_path.glob("*.csv")), "it is saved")
    rows = csv.DictReader(next(tmp_path.glob("*.csv")).read_text().splitlines())
    assert [(row["part"], float(row["fringe_peak_5_nm"])) for row in rows] == [
        ("A17-1", pytest.approx(9, abs=1e-3))
    ]
    assert not page.all(".problem")
    page.open(f"{lab.url}/#/history?part=A17-4")
    lists(page, "A17-4")
    assert page.find("[name=part]").get_property("value") == "A17-4"
    assert page.find("[data-heading=Lot] a").get_dom_attribute("href") == "#/lot?lot=L2"


def test_a_reanalysis_is_told_from_the_result_that_it_replaced(page, lab):
    (id,) = astigmatic(lab, a=10)
    lab.request("POST", f"{MEASUREMENTS}/{id}/reanalyze", trim=1).ok()
    page.open(f"{lab.url}/#/history")
    assert [cell.text for cell in page.all("[data-heading=Notes]")] == ["analysed again", ""]


def test_a_double_click_makes_one_average_of_all_that_are_shown(page, lab):
    astigmatic(lab, a=10, b=20, c=60)
    page.open(f"{lab.url}/#/history")
    page.press("All shown")
    page.press("Average")
    type_in(page, lot="L 7")
    submit(page)
    result = opened(page, lab)
    assert (result["lot"], result["operator"]) == ("L 7", None)
    shows_pv(page, "60.00")
    assert parts_stored(lab) == ["a", "b", "c", "Average of a"]


@pytest.mark.parametrize("of", ["part", "bench"])
def test_turns_are_typed_as_the_part_was_turned(page, lab, of):
    truth = {"part": disc({(3, 1): 30, (3, -3): 8}), "bench": disc({(2, 2): 50})}
    ids = [inspect(lab, np.rot90(truth["part"], i) + truth["bench"])["id"] for i in range(4)]
    page.open(f"{lab.url}/#/average?ids={','.join(ids[::-1])}")
    type_in(page, turn_1="90")
    submit(page)
    page.shows("The turn of map 3 is missing", "#outcome")
    page.press("Fill in equal turns")
    choose(page, "of", of)
    submit(page)
    found = result_map(lab, opened(page, lab))
    assert np.isfinite(found).sum() > 0.9 * np.isfinite(truth[of]).sum()
    assert np.nanmax(abs(levelled(found - truth[of]))) < 0.01


def test_a_difference_is_taken_as_the_page_says(page, lab):
    astigmatic(lab, before=50, after=20)
    for swaps, (first, second), nm in ((0, ("after", "before"), -30), (1, ("before", "after"), 30)):
        page.open(f"{lab.url}/#/history")
        tick(page, "after", "before")
        page.press("Subtract")
        if swaps:
            page.press("Swap")
        assert re.fullmatch(
            rf"Start from\s+{first}\n.*\nTake away\s+{second}\n.*", page.find(".difference").text
        )
        submit(page)
        result = opened(page, lab)
        assert result["part"] == f"{first} minus {second}"
        assert result["fit"]["coefficients_nm"][4] == pytest.approx(nm, abs=0.01)


def test_a_stitch_keeps_what_was_typed_through_each_refusal(page, lab):
    part = LargePart(lambda x, y: 90 * x**3 + 40 * x * y**2 + 60 * y * y, 80, SIDE)
    ids = [inspect(lab, part.seen_from(at), pixel_mm=0.5)["id"] for at in (0, 25 - 7j)]
    page.open(f"{lab.url}/#/stitch?ids={','.join(ids)}")
    type_in(page, part="large", x_0="0", y_0="0", x_1="12;5", y_1="\u22123,5 mm")
    submit(page)
    page.shows('The x of map 2, "12;5", is not a number', "#outcome")
    type_in(page, x_1="125")
    submit(page)
    page.shows("no_overlap", "#outcome")
    type_in(page, x_1="12,5")
    submit(page)
    result = opened(page, lab)
    assert result["part"] == "large"
    assert [(each["x_mm"], each["y_mm"]) for each in result["stitch"]["maps"]] == [
        (0, 0),
        (12.5, -3.5),
    ]
    assert np.nanmax(abs(levelled(result_map(lab, result) - part.under(result, 0.5)))) < 0.1
    only_failed_requests(page, "422")


def test_a_job_shows_its_progress_and_is_made_once_or_not_at_all(page):
    with Faulty() as daemon:
        ids = astigmatic(daemon, a=10, b=30)
        daemon.control.hold = HOLD_ALL
        page.open(f"{daemon.url}/#/subtract?ids={','.join(ids)}")
        submit(page)
        page.shows("Step 1 of 3", "#outcome")
        page.press("Cancel")
        page.shows("Cancel", "#outcome")
        daemon.control.hold = 0
        page.shows("Cancelled", "#outcome")
        daemon.wait_until_idle()
        assert parts_stored(daemon) == ["a", "b"]

        daemon.control.hold = HOLD_ALL
        submit(page)
        page.shows("Step 1 of 3", "#outcome")
        page.driver.set_network_conditions(offline=True, latency=0, throughput=0)
        page.shows("does not answer", "#outcome")
        page.driver.delete_network_conditions()
        daemon.control.hold = 0
        submit(page)
        opened(page, daemon)
        shows_pv(page, "40.00")
        daemon.wait_until_idle()
        assert parts_stored(daemon) == ["a", "b", "b minus a"]
        only_failed_requests(page, "ERR_INTERNET_DISCONNECTED")


def test_only_what_is_ticked_in_view_is_deleted_and_refusals_are_named(page, lab):
    _, needed, *_ = astigmatic(lab, other=1, p1=2, p2=3, p3=4, p4=5)
    inspect(lab, disc({(2, 2): 9}), part="change", subtract=needed, keep="frame")
    page.open(f"{lab.url}/#/history")
    tick(page, "other", "p1", "p2", "p4")
    enter(page, "part_prefix", "p")
    lists(page, "p4", "p3", "p2", "p1")
    page.shows("4 selected", ".selection")
    page.shows("other", ".elsewhere")
    page.press("Delete…")
    page.shows("This spares 1 measurement", "dialog")
    assert [item.text.split()[0] for item in page.all("dialog li")] == ["p4", "p2", "p1"]
    ActionChains(page.driver).send_keys(Keys.ENTER).perform()
    page.until(lambda: not page.all("dialog"), "Enter has cancelled it")
    assert len(lab.history()) == 6
    page.press("Delete…")
    page.press("Delete 3 measurements")
    page.shows("Deleted 2 of 3", "dialog")
    assert re.search(r"was subtracted from .* in_use\s+p1 ", page.text("dialog"))
    assert parts_stored(lab) == ["other", "p1", "p3", "change"]
    page.press("Close")
    lists(page, "p3", "p1")
    page.shows("2 selected", ".selection")
    only_failed_requests(page, "409")


def test_a_read_token_is_told_why_nothing_changes(page, tmp_path):
    read, write = "r" * 20, "w" * 20
    (tmp_path / "tokens").write_text(f"read {read}\nwrite {write}\n")
    with Daemon(tokens_file=tmp_path / "tokens") as daemon:
        writer = daemon.sending(Authorization=f"Bearer {write}")
        astigmatic(writer, a=10, b=30)
        page.open(f"{daemon.url}/#/history")
        enter(page, "token", read)
        lists(page, "b", "a")
        for words in ("All shown", "Delete…", "Delete 2 measurements"):
            page.press(words)
        page.shows("Deleted 0 of 2", "dialog")
        assert page.text("dialog").count("may only read") == 1
        page.press("Close")
        page.press("Average")
        submit(page)
        page.shows("may only read", "#outcome")
        assert parts_stored(writer) == ["a", "b"]
        only_failed_requests(page, "403")


def test_a_pasted_table_leads_to_a_trial_that_gives_it(page, lab):
    heights = conventions.part(96, 0)
    table = Program("noll", 21, 0, 21, False, -WAVELENGTH_NM, True, 1, 2, "auto").table(heights)
    id = inspect(lab, heights, wavelength_nm=WAVELENGTH_NM)["id"]
    page.open(f"{lab.url}/#/measurement/{id}")
    page.press("Match")
    type_in(page, text="Z1 0.5")
    submit(page)
    page.shows("too few terms", "#matches")
    rows = (f"Z{i}; {value:.6f}\n".replace(".", ",") for i, value in enumerate(table, 1))
    type_in(page, text="Wavelength: 632,8 nm\n" + "".join(rows))
    submit(page)
    page.shows("One convention fits", "#matches")
    assert list(map(float, page.text("#entries").split())) == table
    assert re.search(r"noll, from term 1.*waves of surface.*opposite", page.text("#matches"), re.S)
    page.press("Open as a trial")
    page.shows("21 noll terms", "#terms")
    shown = [float(cell.text.replace("\u2212", "-")) for cell in page.all("#terms td:last-child")]
    np.testing.assert_allclose(shown[3:], np.array(table[3:]) * WAVELENGTH_NM, atol=2e-3)
    page.driver.back()
    page.shows("One convention fits", "#matches")
    only_failed_requests(page, "422")
