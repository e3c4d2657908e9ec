"""Text as people save it: the clean file's heights, or a refusal that names the option."""

import itertools
import re

import numpy as np
import pytest

from support import oracle
from support.files import FIGURE, flat, npy, numbers, warnings
from support.flats import result_map
from support.writers import table

DISC = flat(24, 30).astype(float).round(4)
FIELD = oracle.part((20, 26), (12, 9, 30), FIGURE).round(4)
MAPS = pytest.mark.parametrize("heights", [DISC, FIELD], ids=["disc", "field"])


def read(daemon, text, **options):
    result = daemon.measure(
        text if isinstance(text, bytes) else text.encode(), keep="none", **options
    )
    return result_map(daemon, result, "input"), result


def check(daemon, text, wanted, **options):
    found, result = read(daemon, text, **options)
    np.testing.assert_allclose(found, wanted, rtol=1e-6, err_msg=repr(text[:300]))
    return result


def commas(text):
    return text.replace(".", ",")


def quoted(text):
    return re.sub(r"[^;\n]+", r'"\g<0>"', text)


def each_line(change, text):
    return "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines()))


def framed(heights, columns=None, rows=None, corner=""):
    text = table(heights)
    if rows is not None:
        text = each_line(lambda i, line: f"{rows[i]:g},{line}", text)
    if columns is not None:
        text = ",".join([corner] * (rows is not None) + [f"{x:g}" for x in columns]) + "\n" + text
    return text


@MAPS
def test_separators_marks_gaps_and_line_ends(daemon, heights):
    for separator, gap, decimal, trailing in itertools.product(
        [",", ", ", ";", "; ", "\t", " ", "   ", "|"], ["NaN", "", "No Data"], ".,", [False, True]
    ):
        if ("," in separator and decimal == ",") or (not gap and not separator.strip(" ")):
            continue
        text = table(heights, separator, gap).replace(".", decimal)
        if gap or not trailing or heights is FIELD:
            check(daemon, text.replace("\n", separator * trailing + "\r\n"), heights)


def test_trailing_separators_where_gaps_are_blank_too(daemon):
    for heights in (
        np.pad(FIELD, 2, constant_values=np.nan),
        DISC[:, 4:28],
        np.pad(DISC, ((3, 3), (0, 0)), constant_values=np.nan),
    ):
        for end in ("\n", ",\n"):
            check(daemon, table(heights, gap="").replace("\n", end), heights)
    lopsided = table(DISC, gap="").replace("\n", ",\n").encode()
    assert numbers(daemon.measure(lopsided)) == pytest.approx(numbers(daemon.measure(npy(DISC))))
    assert "31 wide" in warnings(daemon.measure(lopsided, aperture="inscribed"))["layout_assumed"]


FORMS = {
    "cr": lambda z: table(z).replace("\n", "\r"),
    "double spaced": lambda z: table(z).replace("\n", "\r\r\n"),
    "no last line end": lambda z: table(z).rstrip(),
    "dos": lambda z: table(z) + "\x1a",
    "byte-order mark": lambda z: table(z).encode("utf-8-sig"),
    "utf-16": lambda z: ("µ-flat\n" + table(z, "\t").replace("-", "\N{MINUS SIGN}")).encode(
        "utf-16"
    ),
    "utf-16 unmarked": lambda z: table(z).encode("utf-16-le"),
    "minus sign": lambda z: table(z).replace("-", "\N{MINUS SIGN}"),
    "quoted": lambda z: quoted(table(z, ";")).replace(";", ","),
    "quoted commas": lambda z: quoted(commas(table(z, ";"))).replace(";", ","),
    "aligned": lambda z: table(z, "", "NaN".rjust(14), "%14.5f"),
    "fortran": lambda z: table(z, " ", style="%+.8E").replace("E", "D"),
    "old windows": lambda z: table(z, gap="-1.#IND00"),
    "excel": lambda z: table(z, gap="#N/A"),
    "titles": lambda z: (
        'Flat 12, run 3\n\n"Date: 2026-01-05 09:30"\nSize: 30 24\n12 inch flat\n' + table(z)
    ),
    "latin title": lambda z: ("Höhe;;;\n" + commas(table(z, ";"))).encode("latin-1"),
    "padded title": lambda z: "Flat,,,,,,,\n,,,,,,,\n" + table(z) + ",,,,,,,\n",
    "comments": lambda z: "# 1 2 3\n" + table(z).replace("\n", "\n% 4 5\n", 3) + "// end",
    "blank lines": lambda z: "\n \n" + table(z).replace("\n", "\n\n", 5) + "\n\n",
    "footer": lambda z: table(z) + "\nPV: 120.5\nEnd of data\n",
    "labelled columns": lambda z: ",".join(f"V{i}" for i in range(z.shape[1])) + "\n" + table(z),
    "pandas": lambda z: framed(z, range(z.shape[1]), range(len(z))).replace("NaN", ""),
    "index row": lambda z: framed(z, range(z.shape[1])),
    "index column": lambda z: framed(z, rows=range(1, len(z) + 1)),
    "coordinates": lambda z: framed(
        z, np.arange(z.shape[1]) / 3 - 4, 2 - np.arange(len(z)) / 3, "y\\x"
    ),
    "rounded coordinates": lambda z: framed(
        z,
        (np.arange(z.shape[1]) * 0.0473).round(2),
        (np.arange(len(z)) * 0.0473).round(2),
        "Y (mm)",
    ),
    "index and coordinates": lambda z: framed(z, np.arange(z.shape[1]) / 2, range(len(z))),
    "zero corner": lambda z: framed(z, np.arange(z.shape[1]) * 50, np.arange(len(z)) * 50, "0"),
}


@MAPS
@pytest.mark.parametrize("form", FORMS)
def test_forms_that_need_no_option(daemon, form, heights):
    result = check(daemon, FORMS[form](heights), heights, unit="nm")
    assert (result["warnings"], result["input"]["pixel_aspect"]) == ([], 1)


THOUSANDS = np.round(FIELD * 10 + 5000)
ROUGH = np.random.default_rng(0).normal(size=(40, 40)).round(4)
SPIKED = np.vstack([FIELD[:9], np.full((1, 26), np.nan), FIELD[9:]])


@pytest.mark.parametrize(
    ("text", "option", "wanted"),
    [
        (
            table(THOUSANDS / 1e3, ";", style="%.3f").replace(".", ","),
            {"decimal": "comma"},
            THOUSANDS / 1e3,
        ),
        (
            table(THOUSANDS / 1e3, ";", style="%.3f").replace(".", ","),
            {"decimal": "point"},
            THOUSANDS,
        ),
        (table(SPIKED, gap=""), {"empty_rows": "keep"}, SPIKED),
        (table(SPIKED, gap=""), {"empty_rows": "skip"}, FIELD),
        (table(FIELD) + "\n" + table(FIELD), {"empty_rows": "skip"}, np.vstack([FIELD, FIELD])),
        (framed(DISC, np.arange(30) * 0.1 - 1), {"skip_rows": 1}, DISC),
        (framed(FIELD, rows=np.arange(20.0) ** 2), {"skip_columns": 1}, FIELD),
        (
            framed(FIELD, rows=np.arange(20) + 500),
            {"skip_columns": 0},
            np.c_[np.arange(20) + 500, FIELD],
        ),
        (framed(np.c_[np.arange(20) / 2, FIELD], rows=range(20)), {"skip_columns": 2}, FIELD),
        (framed(np.c_[np.arange(24), DISC], rows=range(24)), {"skip_columns": 2}, DISC),
        ("2026" + "," * 25 + "\n" + table(FIELD), {"skip_rows": 1}, FIELD),
        (table(FIELD[:8]) + "\n" + table(FIELD[8:16]), {"empty_rows": "skip"}, FIELD[:16]),
        (table(FIELD[:19]) + "\n# name: b\n" + table(FIELD[19:]), {"empty_rows": "skip"}, FIELD),
        (framed(ROUGH, rows=(np.arange(40) * 0.0073).round(2)), {"skip_columns": 1}, ROUGH),
        (table(np.c_[FIELD, range(20)]), {"skip_columns": 0}, np.c_[FIELD, range(20)]),
        (
            table(np.c_[THOUSANDS / 1e3, [987] * 20], "\t", style="%.3f").replace("987.000", "987"),
            {"decimal": "comma"},
            np.c_[THOUSANDS, [987] * 20],
        ),
        ("Unit: waves\nWavelength: 1,064 nm\n" + table(DISC), {"wavelength_nm": 1}, DISC),
        (
            "Unit: waves\nWavelength: 1064 nm\nWavelength 2: 532 nm\n" + table(DISC),
            {"wavelength_nm": 1},
            DISC,
        ),
        (
            "Unit: waves\n" + table(DISC) + "Cut-off wavelength: 2.5 mm",
            {"wavelength_nm": 1},
            DISC,
        ),
        ("Units,mm,mm,um\n" + table(DISC), {"unit": "nm"}, DISC),
        ("Z unit: um\nUnit: mm\n" + table(DISC), {"unit": "nm"}, DISC),
        ("Unit: fr\nWavelength: 100 nm\nWedge: 1/2\n" + table(DISC), {"wedge": 0.01}, DISC),
        ("Aspect: 4:3\n" + table(DISC), {"pixel_aspect": 1}, DISC),
        ("Origin: centre\n" + table(DISC), {"origin": "top"}, DISC),
        ("30,24\n" + table(DISC), {"skip_rows": 1}, DISC),
        (each_line(lambda i, line: f"R{i},{line}", table(DISC)), {"skip_columns": 1}, DISC),
        ("unit: furlong\n" + table(DISC), {"unit": "nm"}, DISC),
        ("unit: waves\nwavelength: 0.6328\n" + table(DISC), {"wavelength_nm": 1}, DISC),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_forms_that_need_an_option_name_it(daemon, text, option, wanted):
    reply = daemon.post(text.encode())
    assert reply.status == 422
    assert next(iter(option)) in reply.json()["detail"]
    check(daemon, text, wanted, **option)


@pytest.mark.parametrize("heights", [FIELD, FIELD + 500])
@pytest.mark.parametrize("style", ["%.1f", "%.4f"])
def test_commas_that_are_both_separator_and_mark(daemon, heights, style):
    text = commas(table(heights, style=style)).encode()
    assert "semicolons" in daemon.post(text).problem(422, "ambiguous")


def test_heights_that_only_look_like_something_else(daemon):
    row, column = np.indices((12, 14))
    noise = np.random.default_rng(0).integers(-40, 40, row.shape)
    for heights in (
        column,
        row + column,
        row * column,
        column**2 + row,
        noise,
        noise + 45,
        noise * 0,
    ):
        check(daemon, table(heights.astype(float)), heights)
    large = (FIELD * 100).round(1)
    grouped = "".join(";".join(f"{v:,.1f}" for v in values) + "\n" for values in large)
    for marks in (".,;", ",.;", ".';", ", \t", ",\N{NO-BREAK SPACE};"):
        text = grouped.translate(str.maketrans(".,;", marks))
        check(daemon, text, large)


@pytest.mark.parametrize("line", [0, 7, 19])
def test_a_slip_in_any_row_is_refused(daemon, line):
    for slip in ("1.2.3", "12 nm", "O.5", "#DIV/0!", "#N/D", "#####"):
        for cell in (0, 5, 25):
            rows = [row.split(",") for row in table(FIELD).splitlines()]
            rows[line][cell] = slip
            reply = daemon.post("\n".join(map(",".join, rows)).encode())
            assert f"line {line + 1}" in reply.problem(422, "damaged_frame")
    rows = table(FIELD).splitlines()
    rows[line] = rows[line][:50]
    assert f"line {line + 1} has" in daemon.post("\n".join(rows).encode()).problem(
        422, "damaged_frame"
    )


@pytest.mark.parametrize(
    ("notes", "scale", "source"),
    [
        (
            "Units: [waves]\nLaser wavelength 1064 nm\nWedge: 30 arcmin\n",
            1064,
            {"wavelength_nm": 1064},
        ),
        ("Unit = wv\nλ = 0,532 µm\n", 532, {"wavelength_nm": 532}),
        ("Units: µm\nPixel size (mm): 0.5\n", 1e3, {"pixel_mm": 0.5}),
        (
            "# unit = waves\n# wavelength_nm = 532\n# pixel_aspect = 1.5\n",
            532,
            {"pixel_aspect": 1.5},
        ),
        ("Unit,fringes,,\nWavelength,1.064,um,\nWedge,0.25,,\n", 266, {"wavelength_nm": 1064}),
        (
            '"Height units: mm"\nxpix: 7,5 um\nypix: 15 um\n',
            1e6,
            {"pixel_mm": 0.0075, "pixel_aspect": 2},
        ),
        (
            "title: a\nxpix: 0.009 mm\naspect: 1.0\nwavelength: 635.000 nm\nwedge: 0.5\n",
            635,
            {"pixel_mm": 0.009},
        ),
    ],
)
def test_notes_above_the_numbers(daemon, notes, scale, source):
    result = check(
        daemon,
        notes + table(DISC, gap="" if "wedge:" in notes else "NaN").replace("\n", ",\n"),
        DISC * scale,
    )
    assert {key: result["input"][key] for key in source} == pytest.approx(source)
    assert "unit_assumed" not in warnings(result)


def test_blank_rows_under_a_title_where_gaps_are_blank_too(daemon):
    text = "Flat" + "," * 29 + "\n" + table(DISC, gap="")
    assert "empty_rows=skip" in warnings(check(daemon, text, DISC))["layout_assumed"]


def points(heights, order="xyz", pitch=(0.117924, 0.117924), gaps=True):
    rows = [
        {"x": column * pitch[0] - 1, "y": 3 - row * pitch[1], "z": z, "c": column, "r": row, "i": 7}
        for (row, column), z in np.ndenumerate(heights)
        if gaps or not np.isnan(z)
    ]
    return np.array(
        [[round(row[name], 3 if name in "xy" else 9) for name in order] for row in rows]
    )


@MAPS
def test_points(daemon, heights):
    shuffled = np.random.default_rng(0).permutation(points(heights))
    for text in (
        table(points(heights)),
        table(shuffled, " ", "No Data"),
        "x;y;z;\n" + commas(table(shuffled, ";", "")).replace("\n", ";\n"),
        "Height,Y,Intensity,X\n" + table(points(heights, "zyix")),
        "x,y,z_nominal,z\n" + table(points(heights, "xyiz")),
        "Xpos,Ypos,Data Quality,a,b,c,d,e,Surface Height (nm)\n"
        + table(points(heights, "xyiiiiiiz")),
        "Y coordinate,X coordinate,Z\n" + table(points(heights, "yxz")),
        "y,x,z\nmm,mm,nm\n" + table(points(heights, "yxz")),
        '"x" "y" "z"\n' + each_line(lambda i, line: f'"{i + 1}" {line}', table(shuffled, " ")),
        "origin: upper-left\n" + table(points(heights, "crz")),
        "row_index,col_index,z\n" + table(points(heights, "rcz")),
        "row,col,height\n" + table(points(heights, "rcz")),
        ",x,y,z\n" + each_line(lambda i, line: f"{i},{line}", table(shuffled)),
        each_line(
            lambda i, line: line + "\n" * (i % heights.shape[1] == heights.shape[1] - 1),
            table(points(heights)),
        ),
    ):
        assert check(daemon, text, heights)["input"]["pixel_aspect"] == 1
    result = check(
        daemon,
        "# x (mm) y (mm) z (um)\n" + table(points(heights, pitch=(0.5, 0.75)), " "),
        heights * 1e3,
    )
    assert (result["input"]["pixel_mm"], result["input"]["pixel_aspect"]) == pytest.approx(
        (0.5, 1.5)
    )


def test_points_that_leave_out_what_has_no_data(daemon):
    holed = DISC.copy()
    holed[:, 12:15] = np.nan
    _, result = read(daemon, table(points(holed, gaps=False)))
    wanted = daemon.measure(npy(holed))
    assert result["fit"]["coefficients_nm"] == pytest.approx(
        wanted["fit"]["coefficients_nm"], abs=1e-3
    )
    assert numbers(result)[-3:] == pytest.approx(numbers(wanted)[-3:])


def test_points_that_are_no_grid(daemon):
    rng, good = np.random.default_rng(0), points(FIELD)
    for cells in (
        rng.random((500, 3)),
        points(FIELD, "zxy"),
        np.vstack([good, good]),
        points(FIELD, "xyzi"),
        FIELD[:, :5],
    ):
        assert "x, y and z" in daemon.post(table(cells).encode()).problem(422, "bad_shape")


@pytest.mark.parametrize("line", [0, -1])
def test_a_spoilt_first_or_last_row_is_no_title(daemon, line):
    for clean, spoil in (
        (table(FIELD), lambda row: re.sub(r"-?([\d.]+)", r"(\1)", row)),
        (table(points(FIELD)), lambda row: "about " + row),
    ):
        rows = clean.splitlines()
        rows[line] = spoil(rows[line])
        detail = daemon.post("\n".join(rows).encode()).problem(422, "damaged_frame")
        assert f"line {line % len(rows) + 1}," in detail


def test_points_that_could_be_read_in_two_ways(daemon):
    for text, code, word in [
        (
            "x,y,phase (rad),height (nm)\n" + table(points(FIELD, "xyiz")),
            "ambiguous",
            "two columns",
        ),
        (table(points(FIELD, "xyziiiiii")), "ambiguous", "list of points"),
        (table(points(FIELD, pitch=(0.00125, 0.00125))), "bad_shape", "more digits"),
    ]:
        assert word in daemon.post(text.encode()).problem(422, code)


def test_an_index_beside_a_plain_slope(daemon):
    y, x = np.indices((40, 40))
    heights = 3 * x + 2 * y + 0.01 * x * x
    check(daemon, framed(heights, rows=range(40)), heights)


def test_a_last_number_that_was_cut(daemon):
    text = table(FIELD * 1e-9, style="%.4e").rstrip()
    assert read(daemon, text, unit="m")[1]["warnings"] == []
    assert "maybe_truncated" in warnings(read(daemon, text[:-4], unit="m")[1])


def test_ordinary_maps_are_never_taken_for_coordinates(daemon):
    rng = np.random.default_rng(3)
    for _ in range(150):
        shape = rng.integers(12, 70, 2)
        amounts = {term: rng.normal() * 10 ** rng.uniform(-1, 3) for term in FIGURE}
        heights = oracle.part(shape, (*shape[::-1] / 2, max(shape) * rng.uniform(0.5, 2)), amounts)
        heights += rng.normal(size=shape) * rng.choice([0, 0.1, 10])
        heights[rng.random(shape) < rng.choice([0, 0.02])] = np.nan
        heights = heights.round(rng.choice([0, 2, 6]))
        check(daemon, table(heights, style="%r"), heights)


def test_small_things_that_a_table_says(daemon):
    check(
        daemon, "NODATA_value -9999\nInvalid: 0\n" + table(DISC.round(), gap="-9999"), DISC.round()
    )
    result = check(daemon, table(points(FIELD, pitch=(0.5, 0.503))), FIELD)
    assert result["input"]["pixel_aspect"] == pytest.approx(1.006)
    assert "layout_assumed" in warnings(
        check(daemon, "A title\n" + table(FIELD), FIELD[1:], skip_rows=1)
    )
