"""What programs write around a table, slips within it, and how stored ones are read again."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, Daemon
from support.files import FIGURE, doubts, warnings
from support.flats import result_map
from support.profilers import STEP_NM, sdf_text
from support.writers import table

FIELD = oracle.part((20, 26), (12, 9, 30), FIGURE).round(4)
ROWS, COLUMNS = np.indices(FIELD.shape).reshape(2, -1)
METRES = table(FIELD / 1e9, "\t")
LANGUAGES = [
    ("Channel:", "Width:", "Height:", "Value units:", "Lateral units:"),
    ("Kanál:", "Šířka:", "Výška:", "Jednotky hodnot:", "Jednotky rozměrů:"),
    ("Kanal:", "Breite:", "Höhe:", "Einheiten:", "Lateral units:"),
    ("Canal :", "Largeur :", "Hauteur :", "Unités :", "Unités latérales :"),
    ("チャネル：", "幅:", "高さ：", "値の単位:", "水平単位:"),  # noqa: RUF001
    ("채널:", "폭:", "높이:", "값 단위:", "Lateral units:"),
    ("Канал:", "Ширина:", "Высота:", "Единицы измерения:", "Единицы горизонтальных размеров:"),
]


def check(daemon, text, wanted, **options):
    result = daemon.measure(text.encode(), keep="none", **options)
    np.testing.assert_allclose(result_map(daemon, result, "input"), wanted, rtol=1e-6)
    return result


def gwyddion_matrix(words=LANGUAGES[0], values=("Height", "13.00 mm", "10.00 mm", "m")):
    return "".join(f"# {k} {v}\n" for k, v in zip(words, values, strict=False)) + METRES


def with_cell(text, separator, cell, line=3):
    rows = [row.split(separator) for row in text.splitlines()]
    rows[line][2] = cell
    return "".join(separator.join(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize("words", LANGUAGES, ids=lambda words: words[1])
def test_gwyddions_text_in_its_languages(daemon, words):
    text = gwyddion_matrix(words)
    for form in (text, text.replace(".", ","), text.partition("\n")[2]):
        result = check(daemon, form, FIELD, default_unit="nm")
        assert (result["input"]["pixel_mm"], result["input"]["pixel_aspect"]) == (0.5, 1)
        assert result["warnings"] == []
    points = np.c_[(COLUMNS + 0.5) / 2e3, (ROWS + 0.5) / 2e3, FIELD.ravel() / 1e9]
    notes = f"# {words[0]} Height\n# {words[4]} m\n# {words[3]} m\n"
    result = check(daemon, notes + table(points, "\t"), FIELD, default_unit="nm")
    assert result["input"]["pixel_mm"] == pytest.approx(0.5)


def test_gwyddions_text_with_no_unit_that_is_known(daemon):
    for text in (
        gwyddion_matrix(values=("Phase", "13 mm", "10 mm", "V")),
        gwyddion_matrix(values=("Mask", "13 mm", "10 mm", "")),
        gwyddion_matrix(("Kanava:", "Leveys:", "Korkeus:", "Arvon yksiköt:")),
    ):
        assert "add unit" in daemon.post(text.encode(), default_unit="nm").problem(422, "ambiguous")
        check(daemon, text, FIELD, unit="m")


def test_the_field_of_gwyddions_matrix(daemon):
    def source(width, height, **options):
        text = gwyddion_matrix(values=("Height", width, height, "m"))
        result = check(daemon, text, FIELD, **options)
        return result["input"]["pixel_aspect"], "maybe_truncated" in warnings(result)

    assert source("1.23 mm", "947 µm") == (1, False)
    assert source("13.0 mm", "5.00 mm") == (0.5, False)
    assert source("13.0 mm", "12.5 mm") == (1.25, True)
    assert source("13.0 mm", "12.5 mm", pixel_aspect=1.25) == (1.25, False)
    of_the_part = "# Width: 100 mm\n# Height: 25 mm\n# Unit: m\n"
    assert check(daemon, of_the_part + METRES, FIELD)["input"]["pixel_mm"] is None


def test_gwyddions_matrix_that_has_lost_rows_gets_no_verdict(daemon):
    """Each of these is also, byte for byte, what Gwyddion writes for a field of taller pixels."""
    lines = gwyddion_matrix().encode().splitlines(keepends=True)
    limits = {"limits": "surface.pv_nm<1e12", "keep": "none"}
    assert daemon.measure(b"".join(lines), **limits)["verdict"]["pass"]
    for rows in range(8, len(FIELD)):
        cut = b"".join(lines[: 4 + rows])
        assert "maybe_truncated" in doubts(daemon.measure(cut, **limits)), rows
        whole = daemon.measure(cut, pixel_aspect=len(FIELD) / rows, **limits)
        assert "maybe_truncated" not in warnings(whole)


HOLOGRAM = "h=20 w=26\npixel size=4e-007 m\ndata unit=rad\n"
HOLOGRAM += "height conversion factor (-> m)=3e-008\n" + table(FIELD, " ")


def test_a_tables_own_factor(daemon):
    result = check(daemon, HOLOGRAM, FIELD * 30)
    assert result["input"]["pixel_mm"] == pytest.approx(4e-4)
    assert result["warnings"] == []
    assert "its own factor" in daemon.post(HOLOGRAM.encode(), unit="rad").problem(400, "bad_option")
    for note, scale in {
        "Height conversion factor: 0,5 um": 500,
        "Z scale (nm/count),2.5": 2.5,
        "Conversion factor = 29.5 nm per rad": 29.5,
        "Unit: um\nHeight conversion factor (-> m): 1e-6": 1e3,
        "Unit: um\nZ scale: 1": 1e3,
        "Unit: um\nConversion factor: 0.1 mm/pixel": 1e3,
    }.items():
        check(daemon, f"{note}\n{table(FIELD)}", FIELD * scale, default_unit="mm")


@pytest.mark.parametrize(
    "note",
    [
        "Z scale: 50 nm",
        "Height conversion factor: 0.25",
        "Unit: nm\nZ scale: 2 nm/count",
        "Z scale: 2 nm/count\nZ scale: 3 nm/count",
    ],
)
def test_a_factor_that_may_or_may_not_apply(daemon, note):
    text = f"{note}\n{table(FIELD)}"
    assert "add unit" in daemon.post(text.encode(), default_unit="nm").problem(422, "ambiguous")
    check(daemon, text, FIELD, unit="nm")


@pytest.mark.parametrize("brackets", ["\uff08\uff09", "\uff3b\uff3d", "\u3010\u3011"])
def test_full_width_marks(daemon, brackets):
    wide = str.maketrans("():_", brackets + "\uff1a\u3000")
    points = table(np.c_[COLUMNS / 2, -ROWS / 2, FIELD.ravel()])
    for notes, body, scale in [
        ("高度_(µm)\nPixel size(mm):0.5\n", table(FIELD), 1e3),
        ("Unit:waves\nWavelength(um):1.064\nPitch:_0.5(mm)\n", table(FIELD), 1064),
        ("x(mm),y(mm),z(um)\n", points, 1e3),
        ("x,y,z\n(mm),(mm),(um)\n", points, 1e3),
    ]:
        result = check(daemon, notes.translate(wide) + body, FIELD * scale)
        assert result["input"]["pixel_mm"] == 0.5


@pytest.mark.parametrize("line", [0, 3, 19])
def test_two_decimal_marks_in_one_table(daemon, line):
    for level, swap in [(1300, ".,"), (300, ".,"), (1300, ",."), (300, ",.")]:
        for cell in ("1 199,147", "1\N{NO-BREAK SPACE}199,147", "199,147", "1199,147", "9,5"):
            file = with_cell(table(FIELD + level, ";", style="%.3f"), ";", cell, line)
            reply = daemon.post(file.translate(bytes.maketrans(b".,", swap.encode())))
            assert reply.status == 422, (level, swap, cell)
            assert "decimal" in reply.json()["detail"]


def test_a_mark_between_thousands_that_the_table_bears_out(daemon):
    heights = FIELD.round(1) + 1200
    heights[3, 2] = 1199
    grouped = "".join(";".join(f"{z:,.1f}" for z in row) + "\n" for row in heights)
    check(daemon, with_cell(grouped, ";", "1,199").decode(), heights)
    plain = with_cell(table(heights, ";"), ";", "1,199")
    assert "decimal=point" in daemon.post(plain).problem(422, "ambiguous")
    check(daemon, plain.decode(), heights, decimal="point")


def test_a_unit_among_the_numbers_is_named_as_the_cause(daemon):
    points = table(np.c_[COLUMNS, ROWS, FIELD.ravel()])
    for file in (
        *(with_cell(table(FIELD, mark), mark, "3.0 mm") for mark in ",;\t "),
        with_cell(table(FIELD, ";").replace(".", ","), ";", "3.0 mm"),
        with_cell(points, ",", "3.0 mm", line=0),
        points.replace("\n", " mm\n").encode(),
        table(FIELD, style="%.1fmm").encode(),
    ):
        detail = daemon.post(file).problem(422, "damaged_frame")
        assert "has a unit among its numbers" in detail


def test_the_date_in_a_note(daemon):
    for notes, date in {
        "Date: 2008-04-03": "2008-04-03",
        "# measured_at = 2008-04-03T09:15:30+02:00": "2008-04-03T07:15:30Z",
        "Date,10/26/2009,,\nTime,11:16:55,,": "2009-10-26T11:16:55",
        "Measurement time: 26.10.2009 11:16": "2009-10-26T11:16:00",
        "Date: 3/4/2008\nTime: 11:16:55": None,
        "Date: 2008-04-03\nDate: 2009-04-03": None,
        "Calibration date: 2008-04-03": None,
        "Time: 12 s": None,
    }.items():
        for text in (f"{notes}\n{table(FIELD)}", f"{table(FIELD)}{notes}\n"):
            assert check(daemon, text, FIELD)["input"]["measured_at"] == date, notes


def as_first_released(state, result, options):
    """Leaves a stored result with the format and the options that 0.1.0 would have recorded."""
    old = result | {"input": result["input"] | {"format": "csv"}}
    kept = {k: v for k, v in result["options"].items() if k not in ("quantity", "unit", "decimal")}
    old["options"] = {k: v for k, v in (kept | options).items() if v is not None}
    with closing(sqlite3.connect(next(state.glob("*.db")))) as database, database:
        change = "UPDATE results SET body = ? WHERE id = ?"
        assert database.execute(change, (json.dumps(old), result["id"])).rowcount == 1


def test_stored_tables_are_drawn_again_as_their_release_read_them(state):
    grouped = FIELD.copy()
    grouped[3, 2] = 199147
    no_size = {"unit": "nm", "pixel_mm": None}
    square = FIELD[:11, :11]
    cases = [  # the file, options for now, its heights now, options then, and its heights then
        (HOLOGRAM, {}, FIELD * 30, {"wavelength_nm": 600, "wedge": 0.5}, FIELD * 150 / np.pi),
        (HOLOGRAM, {}, FIELD * 30, {"unit": "nm"}, FIELD),
        (gwyddion_matrix(), {}, FIELD, no_size, FIELD / 1e9),
        (sdf_text(square).decode(), {}, square, no_size, square / STEP_NM),
        (
            with_cell(table(FIELD, ";"), ";", "199,147").decode(),
            {"decimal": "point"},
            grouped,
            {"unit": "nm"},
            grouped,
        ),
    ]
    with Daemon(state_dir=state) as first:
        pairs = [
            [first.measure(text.encode(), keep="frame", **options) for _ in range(2)]
            for text, options, *_ in cases
        ]
    for (_, old), (*_, options, _) in zip(pairs, cases, strict=True):
        as_first_released(state, old, options)
    with Daemon(state_dir=state) as second:
        for (new, old), (_, _, now, _, then) in zip(pairs, cases, strict=True):
            np.testing.assert_allclose(result_map(second, new, "input"), now, rtol=1e-6)
            np.testing.assert_allclose(result_map(second, old, "input"), then, rtol=1e-6)
        new, old = (f"{MEASUREMENTS}/{result['id']}/map" for result in pairs[2])
        assert second.get(new, format="zemax-sag").body.startswith(b"26 20 0.5 0.5")
        assert "pixel_mm" in second.get(old, format="zemax-sag").problem(400, "bad_option")
