"""What the dashboard and its report say of a tray, a stitch, a blank and a window."""

import numpy as np
import pytest

from support.files import npy
from support.flats import measure_all
from support.shop import places, post, stitch_rows

pytest.importorskip("selenium")

from support import dashboard

pytestmark = dashboard.MARKS
page, lab = dashboard.page, dashboard.lab

AT = places(101)
SADDLE = np.where(abs(AT) <= 50, (AT**2).real / 50**2, np.nan)  # its PV is 2


def test_a_tray_names_its_worst_part_and_lists_the_others(page, lab):
    tray = np.hstack([np.pad(size * SADDLE, 9, constant_values=np.nan) for size in (10, 40, 20)])
    result = lab.measure(npy(tray), parts="each", limits="surface.pv_nm<50")
    for kind in ("measurement", "report"):
        page.open(f"{lab.url}/#/{kind}/{result['id']}")
        page.shows("of part 2, the worst of 3")
        rows = [row.text.split() for row in page.all("tr:has(td:last-child .badge)")]
        assert [(row[3], row[-1]) for row in rows] == [
            ("20.00", "PASS"),
            ("80.00", "FAIL"),
            ("40.00", "PASS"),
        ]


def test_each_tests_own_figures_have_their_units(page, lab):
    def shows(result, *texts):
        page.open(f"{lab.url}/#/measurement/{result['id']}")
        for text in texts:
            page.shows(text)

    ids = measure_all(lab, [20 * SADDLE, 0 * SADDLE, 0 * SADDLE, 0 * SADDLE], pixel_mm=1)
    roles = dict(zip(("through", "cavity", "back", "front"), ids, strict=True))
    shows(post(lab, "homogeneity", **roles, index=1.5, thickness_mm=20).ok(), "3.000 ppm")
    rows = stitch_rows(ids[1:3], np.array([0, 40.0]), 1)
    shows(post(lab, "stitches", maps=rows).ok(), "2 maps stitched")
    tilted = 0 * SADDLE + 1e6 * np.radians(1 / 3600) * AT.real
    window = lab.measure(
        npy(tilted), pixel_mm=1, index=1.5, metrics="parallelism,psf", wavelength_nm=633
    )
    shows(window, "arcsec", "PSF 80% radius", "λ/D")
