"""The tutorial's commands and the table of terms, taken from their pages."""

import csv
import re

import numpy as np
import pytest

from support import inspection, manual, oracle
from support.daemon import MEASUREMENTS

NUMBER = r"-?\d+(?:\.\d+)?"
FRINGE_NM = 546.07 / 2
WHOLE, CLEAR = (250, 250, 250), (250, 250, 225)  # 100 mm and 90 mm, in pixels of 0.2 mm


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def steps(folder):
    with manual.tutorial(folder) as (_, steps):
        return steps


def numbers(pattern, text):
    """Those at each # of the pattern, wherever it occurs."""
    found = re.findall(pattern.replace("#", f" *({NUMBER})"), text)
    return np.array(found, float).ravel().tolist()


def as_printed(values):
    """To the last digit of a margin, which is the coarsest; back ends may differ in the rest."""
    return pytest.approx(values, abs=0.011)


def test_the_tutorial_prints_what_its_page_shows(steps):
    refused, a_part_failed = 1, 4
    assert [step.status for step in steps] == [refused, 0, 0, 0, 0, a_part_failed, 0]
    for step in (step for step in steps if step.shown):
        pattern = "".join(
            r"(?:.*\n)*?"
            if line == "..."
            else f" *({NUMBER})".join(map(re.escape, re.split(f" *{NUMBER}", line))) + "\n"
            for line in step.shown.splitlines()
        )
        found = re.fullmatch(pattern, step.printed)
        assert found, step.printed
        assert list(map(float, found.groups())) == as_printed(numbers("#", step.shown))


@pytest.mark.lengthy
def test_the_tutorial_shows_the_figures_of_a_plain_least_squares_fit(steps, folder):
    def left(name, circle, count):
        heights = np.load(folder / name).astype(float)
        heights[~oracle.within(heights.shape, circle)] = np.nan
        return inspection.less(heights, circle, inspection.FRINGE[:count])

    def pv_and_rms(count):
        rest = left("SN1.npy", WHOLE, count)
        return [inspection.pv(rest), np.nanstd(rest)]

    def line(value, fringes):
        return [value, fringes * FRINGE_NM, fringes * FRINGE_NM - value, value / FRINGE_NM]

    _, first, less_power, judged, _, lot, statistics = (step.shown for step in steps)
    assert numbers("PV# nm   RMS#", first) == as_printed(pv_and_rms(3) + pv_and_rms(36))
    assert numbers(r"\d  #  \w+(?: \w+)?\n", first) == as_printed([0, 150, 0, 40, 0, 20, 0, 12, -6])
    assert numbers("PV# nm   RMS#", less_power) == as_printed(pv_and_rms(4))

    a = inspection.pv(
        inspection.fitted(left("SN1.npy", CLEAR, 3), CLEAR, inspection.FRINGE[:4])[1][3]
    )
    b = [inspection.pv(left(f"SN{i}.npy", CLEAR, 4)) for i in (1, 2, 3)]
    limit = r"is#, and must be <=# \(margin#\); as drawn,#"
    assert numbers(limit, judged) == as_printed(line(a, 0.5) + line(b[0], 0.25))
    assert numbers(limit, lot) == as_printed(line(b[1], 0.25) + line(b[2], 0.25))
    assert b[0] + 4 < b[1] < 0.25 * FRINGE_NM < b[1] + 4 < b[2] - 4
    assert re.findall(r"verdict +(\w+)", lot) == ["PASS", "UNDECIDED", "FAIL"]
    assert numbers("mean#", statistics) == as_printed([np.mean(b)])


def evaluate(formula, x, y):
    """Of the table's kind: a polynomial in the radius, and perhaps a sine or a cosine."""
    rho, theta = "\N{GREEK SMALL LETTER RHO}", "\N{GREEK SMALL LETTER THETA}"
    plain = formula.translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹\N{MINUS SIGN}", "0123456789-", " ()"))
    radial, wave, m = re.fullmatch(rf"(.*?)(?:(cos|sin)(\d*){theta})?", plain).groups()
    total = 0
    for sign, factor, has_rho, power in re.findall(rf"([+-]?)(?=.)(\d*)({rho}?)(\d*)", radial):
        total += int(sign + (factor or "1")) * np.hypot(x, y) ** int(power or len(has_rho))
    return total * (getattr(np, wave)(int(m or 1) * np.arctan2(y, x)) if wave else 1)


@pytest.mark.parametrize(("basis", "terms"), [("Fringe", 37), ("Noll", 91), ("ANSI", 91)])
def test_the_table_of_terms_has_the_daemons_names_places_and_shapes(daemon, basis, terms):
    rows = manual.term_rows()
    assert [row["Fringe"] for row in rows] == [str(index) for index in range(1, 38)]
    shape, circle = (101, 101), (50, 50, 50)
    x, y = oracle.coordinates(shape, circle)
    heights = sum((10 + i) * evaluate(row["Formula"], x, y) for i, row in enumerate(rows))
    heights[~oracle.within(shape, circle)] = np.nan
    result = inspection.inspect(daemon, heights, basis=basis, terms=terms, aperture="inscribed")
    table = daemon.get(f"{MEASUREMENTS}/{result['id']}/coefficients").body.decode()
    fitted = {term["index"]: term for term in csv.DictReader(table.splitlines())}
    for i, row in enumerate(rows):
        term = fitted[row[basis]]
        n, m = row["n, m"].replace("\N{MINUS SIGN}", "-").split(", ")
        assert (term["name"], term["n"], term["m"]) == (row["Name"], n, m)
        scale = 1 if basis == "Fringe" else np.sqrt(int(row["Factor"].lstrip("√")))
        assert float(term["coefficient_nm"]) * scale == pytest.approx(10 + i, abs=0.01)
        assert f"(pictures/term-{row['Fringe']}.png)" in row["Shape"]
