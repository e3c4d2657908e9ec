"""Text as people save it: the clean file's heights, or a refusal that names the option."""

import itertools
import re

import numpy as np
import pytest

from support import oracle
from support.files import FIGURE, flat, npy, numbers, warnings
from support.tables import DISC, FIELD, MAPS, check, each_line, framed, points, read, refusal
from support.writers import table


def commas(text):
    return text.replace(".", ",")


def quoted(text):
    return re.sub(r"[^;\n]+", r'"\g<0>"', text)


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
        z[::-1],
        (np.arange(z.shape[1]) * 0.0473).round(2),
        (np.arange(len(z)) * 0.0473).round(2),
        "Y (mm)",
    ),
    "index and coordinates": lambda z: framed(z, np.arange(z.shape[1]) / 2, range(len(z))),
    "zero corner": lambda z: framed(
        z[::-1], np.arange(z.shape[1]) * 50, np.arange(len(z)) * 50, "0"
    ),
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
            {"decimal": "comma", "skip_columns": 0, "invalid": "none"},
            np.c_[THOUSANDS, [987] * 20],
        ),
        (table(np.c_[FIELD, [21.5] * 20]), {"invalid": 21.5}, np.c_[FIELD, [np.nan] * 20]),
        (table(np.c_[[3] * 24, DISC]), {"invalid": 3}, np.c_[[np.nan] * 24, DISC]),
        (
            table(np.r_[[[400] * 26], FIELD]),
            {"invalid": 400},
            np.r_[[[np.nan] * 26], FIELD],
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
    assert set(warnings(result)) <= {"terms_reduced"}


def test_blank_rows_under_a_title_where_gaps_are_blank_too(daemon):
    text = "Flat" + "," * 29 + "\n" + table(DISC, gap="")
    assert check(daemon, text, DISC)["warnings"] == []
    placed = daemon.measure(text.encode(), aperture="15,12,8")
    assert "empty_rows=skip" in warnings(placed)["layout_assumed"]


@MAPS
def test_points(daemon, heights):
    shuffled = np.random.default_rng(0).permutation(points(heights))
    for text in (
        table(points(heights)),
        table(shuffled, " ", "No Data"),
        "x;y;z;\n" + commas(table(shuffled, ";", "")).replace("\n", ";\n"),
        "Height,Y,Intensity,X\n" + table(points(heights, "zyix")),
        "x,y,z,status\n" + table(points(heights)).replace("\n", ",checked\n"),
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
    for figure in ("radius", "pixels", "coverage"):
        assert result["aperture"][figure] == pytest.approx(wanted["aperture"][figure])


def test_points_that_are_no_grid(daemon):
    rng, good = np.random.default_rng(0), points(FIELD)
    for cells in (
        rng.random((50, 3)),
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
    headed = "A title\n" + framed(FIELD, np.arange(26) * 0.1 - 1)
    assert check(daemon, headed, FIELD, skip_rows=1)["warnings"] == []


ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_character_beyond_ascii_is_read_wherever_it_stands(daemon, encoding):
    large = np.pad(FIELD, [(0, 11 * len(FIELD)), (0, 9 * len(FIELD.T))], "symmetric")
    for text, heights in [
        (table(FIELD) + "(µm)", FIELD),
        ("This is the height of the surface of the flat in µm\n" + table(FIELD), FIELD),
        ("Unit:\N{NO-BREAK SPACE}µm\n" + table(FIELD), FIELD),
        (table(large) + "Units: µm\n", large),
    ]:
        check(daemon, text.encode(encoding), heights * 1e3, default_unit=None)
    if encoding != "cp1252":
        check(daemon, ("λ = 532 nm\n" + table(DISC)).encode(encoding), DISC * 532, unit="waves")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_that_begins_with_blanks_or_ends_in_a_terminator(daemon, encoding):
    inset = np.pad(DISC, ((0, 0), (20, 20)), constant_values=np.nan)
    check(daemon, table(inset, "\t", "").encode(encoding), inset)
    check(daemon, ("\r" * 40 + table(FIELD)).encode(encoding), FIELD)
    check(daemon, (table(FIELD) + "\0").encode(encoding), FIELD)
    daemon.post((table(FIELD) + "\0" * 500).encode(encoding)).problem(422, "damaged_frame")


def test_text_that_mixes_utf8_and_windows_1252(daemon):
    body = table(FIELD).replace("-", "\N{MINUS SIGN}").encode()
    for first, second in itertools.permutations(["utf-8", "cp1252"]):
        titles = "Prüfer: Jörg Weiß\n".encode(first) + "Höhe (µm)\n".encode(second)
        check(daemon, titles + body + "geprüft: é".encode(first), FIELD * 1e3)


@pytest.mark.parametrize(
    "size",
    [
        "Rows: 20\nColumns: 26",
        "nrows,20,,",
        "xsize: 26\nysize: 20",
        "# width = 26, height = 20",
        "h=20 w=26",
        "Size: 26x20",
        "shape: (20, 26)",
        "26 x 20 pixels",
        "20 rows by 26 columns",
    ],
)
def test_a_table_must_have_the_size_that_it_states(daemon, size):
    assert check(daemon, f"{size}\n{table(FIELD)}", FIELD)["warnings"] == []
    for cells in (FIELD[:19], FIELD[:5], points(FIELD[:13]), np.vstack([FIELD, FIELD[:1]])):
        detail = refusal(daemon, f"{size}\n{table(cells)}", "damaged_frame")
        assert "cut short" in detail
        assert "20" in detail


def test_sizes_that_are_not_the_tables(daemon):
    for note in (
        "Size: 50 x 50 mm",
        "Width: 100\nHeight: 25",
        "Height (mm): 26",
        "Camera rows: 480",
    ):
        check(daemon, f"{note}\n{table(FIELD)}", FIELD)
    listed = table(points(DISC, gaps=False))
    count = listed.count("\n")
    for note in ("Rows: 24\nColumns: 30", f"Points: {count}", f"Rows: {count}\nColumns: 3"):
        assert daemon.measure(f"{note}\n{listed}".encode())["warnings"] == []
    assert str(count + 1) in refusal(daemon, f"Points: {count + 1}\n{listed}", "damaged_frame")


def is_withheld(daemon, text):
    reply = daemon.post(text.encode(), keep="none")
    if reply.status == 200:
        return "maybe_truncated" in warnings(reply.json())
    assert "cut short" in reply.json()["detail"], text[-60:]
    return True


@pytest.mark.parametrize("style", ["%.3f", "%.4e", "%d", "%.7g"])
def test_a_file_that_ends_inside_a_number(daemon, style):
    heights = FIELD * 3 - 4000.1234
    listed = "".join(f"{x:g},{y:g},{style % z}\n" for x, y, z in points(heights))
    for whole in (table(heights, style=style).rstrip(), listed.rstrip()):
        assert not is_withheld(daemon, whole)
        last = whole.rpartition(",")[2]
        # Where numbers differ in length, the loss of a few decimals is neither seen nor felt.
        for lost in range(4 if style == "%.7g" else 1, len(last) + 1):
            assert is_withheld(daemon, whole[:-lost]), whole[-40:-lost]
        for begun in ("\n-", "\nN", "\n1.5,-"):
            assert is_withheld(daemon, whole + begun)


def test_whole_files_need_no_last_line_break(daemon):
    rng = np.random.default_rng(5)
    for _ in range(60):
        heights = FIELD * 10 ** rng.uniform(-9, 2) * rng.uniform(0.98, 1.02, FIELD.shape)
        for style in ("%r", "%.9g", "%.6E"):
            assert not is_withheld(daemon, table(heights, style=style).rstrip())
    for gap in ("0", "-9999", "NaN", ""):
        assert not is_withheld(daemon, table(DISC, gap=gap, style="%.3f").rstrip("\n"))


ROUND = flat(50, 56).astype(float).round(3)


def test_a_round_part_that_has_lost_its_end(daemon):
    for gap in ("NaN", "0"):
        assert not is_withheld(daemon, table(ROUND, gap=gap))
        for rows in (5, 10, 24, 40):
            assert is_withheld(daemon, table(ROUND[:rows], gap=gap))
    assert not is_withheld(daemon, "Rows: 40\n" + table(ROUND[:40]))
    triangle = np.where(np.tri(20, 26, dtype=bool), FIELD, np.nan)
    assert not is_withheld(daemon, table(triangle))


def test_a_list_that_has_lost_its_end(daemon):
    by_columns = points(ROUND.T, "yxz", gaps=False)
    for cells in (points(ROUND), points(ROUND, gaps=False), by_columns, points(FIELD)[::-1]):
        assert not is_withheld(daemon, table(cells))
        for share in (0.07, 0.31, 0.52, 0.83):
            assert is_withheld(daemon, table(cells[: int(share * len(cells))])), share
