"""No page cuts a number off or hides its unit, at any width, in any unit, with long names."""

import json

import numpy as np
import pytest

from support import oracle
from support.daemon import Daemon
from support.flats import USUAL, Bench, calibrate
from support.inspection import inspect

pytest.importorskip("selenium")

from support import dashboard
from support.dashboard import choose
from support.layout import layout_faults

pytestmark = dashboard.MARKS
page = dashboard.page

# Each page's address, and something that it has once it is whole. {rough} and {fine} are ids.
PAGES = {
    "live?source={long}": ".bars",
    "live?source=fine": ".bars",
    "history?compare={rough},{fine}": "td",
    "measurement/{rough}": "#terms td",
    "compare?a={rough}&b={fine}": ".headline",
    "stitch?ids={rough},{fine}": ".maps",
    "lot?lot={long}": ".lot .headline",
    "calibration/jan": ".uncertain",
    "measure?profile=drawn": ".limit-rows li",
    "report/{rough}": ".signature",
    "certificate?lot={long}": ".entries",
}
# Beside a wall and a phone, the narrowest of each layout that lies between them.
WIDTHS = (1920, 1401, 901, 390)
LONG = "WINDOW_FUSED_SILICA_150MM_SIDE_A_AFTER_COATING_2026_SN000417"


@pytest.fixture(scope="module")
def shop(chromium):
    """Two parts whose figures take the most digits: one in nanometres, and one in waves."""
    terms = {(0, 0): -2e6, (1, 1): 3e5, (2, 0): -61234, (2, 2): 20, (4, 0): -0.3}
    heights = oracle.part((101, 101), (50, 50, 50), terms).astype(np.float64)
    common = {"wavelength_nm": 632.8, "pixel_mm": 1.5, "metrics": "all", "terms": 37}
    common["uncertainty"] = "surface.pv_nm:1.25,surface.rms_nm:12500"
    with Daemon(node="lab1") as daemon:
        calibrate(daemon, Bench().frames(USUAL), USUAL, name="jan")
        drawn = {"limits": "abs(fit.coefficients_nm[11])<0.125waves", "drawing": LONG}
        daemon.request("PUT", "/v1/profiles/drawn", json.dumps(drawn).encode()).ok()
        fine = inspect(
            daemon, heights * 1e-6, part="A17", source="fine", limits="surface.pv_nm<1", **common
        )
        rough = inspect(
            daemon,
            heights,
            part=LONG,
            source=LONG,
            lot=LONG,
            drawing=LONG,
            operator="day shift",
            remove="piston,tilt,astigmatism,coma",
            limits="surface.pv_nm<0.1waves,surface.rms_nm<35000,abs(metrics.power_nm)<31.64",
            quantity="wavefront",
            **common,
        )
        yield daemon, {"rough": rough["id"], "fine": fine["id"], "long": LONG}
        chromium.leave()


@pytest.mark.parametrize("address", PAGES)
def test_everything_can_be_read_without_scrolling_sideways(page, shop, address):
    daemon, names = shop
    faults = {}
    page.open(f"{daemon.url}/#/{address.format(**names)}")
    page.find(PAGES[address])
    for units in ("nm", "waves") if page.all("[name=units]") else ("nm",):
        if units != "nm":
            choose(page, "units", units)
            page.shows("waves of 632.8 nm")
            page.settle()
        for width in WIDTHS:
            page.look(width)
            faults[units, width] = layout_faults(page)[:5]
    assert not {case: found for case, found in faults.items() if found}


def test_the_measure_of_layout_finds_each_kind_of_fault(page):
    page.open(
        "data:text/html,<p style='width: 3ch; overflow: auto'>1234.5</p><p>whole</p>"
        "<p style='width: 3ch; overflow-wrap: anywhere'>0.6789</p>"
        "<p class=card style='width: 1ch'>waves</p><p style='width: 1992px; height: 1px'></p>"
    )
    assert layout_faults(page) == [
        "the page is 2000 wide",
        "1234.5 is cut",
        "0.6789 is on two lines",
        "waves is cut",
    ]
