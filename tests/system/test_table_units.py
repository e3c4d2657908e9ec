"""The unit, wavelength, wedge and quantity that a table's title or heading gives."""

import itertools

import numpy as np
import pytest

from support.files import warnings
from support.tables import DISC, check, framed, points, refusal
from support.writers import table


@pytest.mark.parametrize(
    ("title", "scale"),
    [
        ("Height (um)", 1e3),
        ("Surface deviation [mm],,,", 1e6),
        ("# heights in micrometres", 1e3),
        ("sag_m", 1e9),
        ("Z / µm", 1e3),
        ("Mirror 7 (um), 2026-03-01", 1e3),
        ("Surface map of a 50 mm diameter flat (um)", 1e3),
        ("x and y in mm, z in um", 1e3),
        ("Height (um)\nPixel size (mm): 0.5\nPV (nm),12\nHeight (mm): 25", 1e3),
        ("Width: 12.00 mm\nHeight: 9.5 mm\nValue units: m", 1e9),
        ("Lateral units: um\nUnit of height: mm", 1e6),
        ("Heights in um\nxpix: 0.1 mm\naspect: 1\nwavelength: 532 nm", 1e3),
        ("Surface in waves (λ = 532 nm)", 532),
        ("Height (λ)\nWavelength: 1550 nm", 1550),
        ("Surface error (waves at 1064 nm)", 1064),
        ("OPD in waves @ 10.6 um", 10600),
        ("Figure (fringes), HeNe 543 nm", 271.5),
        ("Z scale: um", 1e3),
        ("Высота, мкм", 1e3),
        ("Surface of flat A-17 (um)", 1e3),
        ("Height map 2026-03-01 14:05 [mm]", 1e6),
    ],
)
def test_a_unit_in_a_title(daemon, title, scale):
    text = title + "\n" + table(DISC)
    assert check(daemon, text, DISC * scale)["warnings"] == []
    assert "contradicts" in daemon.post(text.encode(), unit="nm").json()["detail"]


@pytest.mark.parametrize(
    "title",
    [
        "Pixel size (mm)",
        "Pixel height (um): 5",
        "Diameter 50 mm",
        "Flat, 100 mm, PV 12 nm",
        "x (mm) by y (mm)",
        "Wavelength in nm",
        "RMS,0.012,um",
        "Quarter wave plate, fringe test M",
        "Slope (um/mm)",
        "Surface M",
        "Surface low: -0.5 (um)",
        "Flatness λ/10",
        "Lateral scale (um)",
        "Image height (mm): 12",
        "Operator: Li Mu",
        "xpix: 0.1 mm\nwavelength: 532 nm",
        "xpix: 0.1 mm\naspect: 1\nwavelength: 532 nm",
    ],
)
def test_a_unit_of_something_else_is_not_the_heights(daemon, title):
    text = title + "\n" + table(DISC)
    check(daemon, text, DISC)
    assert "add unit" in refusal(daemon, text, "ambiguous", default_unit=None)


@pytest.mark.parametrize(
    "text",
    [
        "Height (um)\nUnits: mm\n" + table(DISC),
        "Heights in um\nx,y,z (mm)\n" + table(points(DISC)),
        "Height (inch)\n" + table(DISC),
        "Height (0.1 nm)\n" + table(DISC),
        "Sag (x10 um)\n" + table(DISC),
        "Flat 12 (mm)\n" + table(DISC),
        "Flat 12 (Å)\n" + table(DISC),
        "Height (µ)\n" + table(DISC),
        "# mm\n" + table(DISC),
        "Surface map 30 x 24 (mm)\n" + table(DISC),
        "Part flatness (mm)\n" + table(DISC),
        "Height minus power [mm]\n" + table(DISC),
        "Height (10^-6 m)\n" + table(DISC),
        "Height x 1e3 (mm)\n" + table(DISC),
        "Heights in um x 1000\n" + table(DISC),
        "Sag (nm/10)\n" + table(DISC),
        "高度 (μm)\n".encode("gbk").decode("cp1252") + table(DISC),
        "Coordinates in mm\nx,y,z\n" + table(points(DISC)),
        "x_in,y_in,z_in\n" + table(points(DISC)),
        "x,y,z uin\n" + table(points(DISC)),
        "x,y,Deviation (a.u.)\n" + table(points(DISC)),
    ],
    ids=lambda text: text[:20],
)
def test_an_unclear_unit_is_settled_by_no_default(daemon, text):
    assert "add unit" in refusal(daemon, text, "ambiguous", default_unit="um")
    check(daemon, text, DISC, unit="nm")


@pytest.mark.parametrize(
    "title",
    [
        "Surface map 24 x 30 pixels (um)",
        "Height map 512x512 um",
        "Height map, S/N: 4711 (um)",
        "Height (um) - 2026",
        "Height (um), 25",
        "All dimensions are in inches",
        "Dimensions: mm",
        "Flat 12 (in)",
        "Height (wavelengths)",
        "Height (λ/2)",
        "Höhe (Mikron)",
        "Height (µ m)",
        "Height (micro meter)",
        "Sag in nano-meters",
        "Height (мкм)".encode("cp1251").decode("cp1252"),
    ],
)
def test_a_title_that_may_name_another_unit_than_the_default(daemon, title):
    text = title + "\n" + table(DISC)
    assert "unclear; add unit" in refusal(daemon, text, "ambiguous", default_unit="nm")
    check(daemon, text, DISC, unit="nm")


def test_a_title_that_may_name_the_default_unit_is_no_obstacle(daemon):
    check(daemon, "Surface map 24 x 30 pixels (um)\n" + table(DISC), DISC * 1e3, default_unit="um")
    check(daemon, "Rotation (deg)\nSag mm after polishing\n" + table(DISC), DISC * 1e6)


def test_a_unit_in_a_heading(daemon):
    for heading in (
        "x (mm),y (mm),Deviation (um)",
        "x,y,dev_um",
        "Xmm,Ymm,Zum",
        "X,Y,Z (µm)".upper(),
        "x,y,z..um.",
        "x,y,z\N{FULLWIDTH LEFT PARENTHESIS}µm\N{FULLWIDTH RIGHT PARENTHESIS}",
        "x,y,Error\nmm,mm,um",
    ):
        check(daemon, heading + "\n" + table(points(DISC)), DISC * 1e3)
    check(daemon, framed(DISC, np.arange(30) / 4, -np.arange(24) / 4, "z (um)"), DISC * 1e3)
    for title, separator in itertools.product(["Height (um)", "Surface heights in um"], ", "):
        check(daemon, title + "\n" + table(points(DISC), separator), DISC * 1e3)
    check(daemon, "x (um),y (um),Deviation\n" + table(points(DISC)), DISC)
    assert "Intensity" in refusal(daemon, "x,y,Intensity\n" + table(points(DISC)), "ambiguous")


def test_a_wavelength_beside_the_unit_is_not_replaced_in_silence(daemon):
    text = "Surface in waves at 1550 nm\n" + table(DISC)
    assert warnings(check(daemon, text, DISC * 633, wavelength_nm=633)).keys() == {
        "wavelength_replaced"
    }
    assert "wavelength" in refusal(daemon, "Surface (waves), 25 nm\n" + table(DISC), "ambiguous")
    text = "PV 0.25 waves, 158 nm\n" + table(DISC)
    assert check(daemon, text, DISC)["input"]["wavelength_nm"] is None


def test_a_wedge_that_a_note_leaves_open(daemon):
    notes = "Wavelength: 500 nm\nWedge: 0.25\n"
    for text, options in [("Units: waves\n" + notes, {}), (notes, {"default_unit": "waves"})]:
        assert "wedge_assumed" in warnings(check(daemon, text + table(DISC), DISC * 500, **options))
    assert check(daemon, notes + table(DISC), DISC * 125, default_unit="fringes")["warnings"] == []
    assert check(daemon, notes + table(DISC), DISC)["warnings"] == []


def test_a_table_that_says_it_is_of_a_wavefront(daemon):
    for title, quantity in [
        ("Transmitted wavefront (nm)", "wavefront"),
        ("Quantity: wavefront", "wavefront"),
        ("Data type: Transmitted wavefront error", "wavefront"),
        ("TWE (nm)", "wavefront"),
        ("Surface from wavefront (nm)", "surface"),
        ("Wavefront sensor 2, surface in nm", "surface"),
    ]:
        assert check(daemon, title + "\n" + table(DISC), DISC)["input"]["quantity"] == quantity
