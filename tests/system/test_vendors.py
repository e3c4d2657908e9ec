"""What instruments and design programs put in their files beside the heights."""

import struct

import numpy as np
import pytest

from support import gwyddion, oracle, writers
from support.daemon import MEASUREMENTS
from support.files import doubts, flat, npy, warnings
from support.flats import result_map

FLAT = flat()
FIELD = oracle.part(FLAT.shape, (30, 28, 60), {(0, 0): 90, (1, 1): 20, (2, 0): 35, (3, -1): 9})
ROW, COLUMN = np.indices(FLAT.shape)
GENEROUS = {"limits": "surface.pv_nm<1e12"}


def check(daemon, file, wanted, within=1e-4, **options):
    """Its heights, both at once and when the result's own options are sent with it."""
    result = daemon.measure(file, **options)
    again = {k: ",".join(v) if isinstance(v, list) else v for k, v in result["options"].items()}
    for each in (result, daemon.measure(file, **again)):
        np.testing.assert_allclose(result_map(daemon, each, "input"), wanted, atol=within)
    return result


def only(kept, heights=FIELD):
    return np.where(kept, heights, np.nan)


# 4Sight

OUTER = "rect|(4.5, 2.5),(64.5, 2.5),(64.5, 55.5),(4.5, 55.5),0.0|Mask Outside"
IN_OUTER = (abs(COLUMN - 34.5) < 30) & (abs(ROW - 29) < 26.5)
ALONG, ACROSS = (
    0.8 * (COLUMN - 30.2) + 0.6 * (ROW - 25.1),
    0.8 * (ROW - 25.1) - 0.6 * (COLUMN - 30.2),
)
MANY_CORNERS = ",".join(f"({x:.12f}, 10.5)" for x in np.linspace(10.5, 50.5, 99))
SHAPES = {
    OUTER.rpartition("|")[0]: IN_OUTER,
    "rect|(30.5, 0),(60.5, 30),(30.5, 60),(0.5, 30),0.7854": abs(COLUMN - 30.5) + abs(ROW - 30)
    < 30,
    "circle|40.3, -8.1, 41, 41": np.hypot(COLUMN - 60.8, ROW - 12.4) < 20.5,
    f"ellipse|5.2, 15.1, 50, 20,{np.arctan2(3, 4)}": np.hypot(ALONG / 25, ACROSS / 10) < 1,
    f"polygon|{MANY_CORNERS},(50.5, 50.5),(30.5, 50.5),(30.5, 30.5),(10.5, 30.5)": (
        (abs(COLUMN - 30.5) < 20) & (abs(ROW - 30.5) < 20) & ((COLUMN > 30) | (ROW <= 30))
    ),
}


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape[:12])
def test_each_shape_of_an_analysis_mask(daemon, shape):
    for side, kept in (("Outside", SHAPES[shape]), ("Inside", ~SHAPES[shape])):
        file = writers.masked_4sight(FIELD, f"{shape}|Mask {side}")
        assert check(daemon, file, only(kept))["options"]["file_mask"] == "apply"


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}, {"dtype": "f8"}])
def test_shapes_act_together_unless_the_mask_is_off(daemon, storage):
    holes = list(SHAPES)[2:4]
    shapes = [OUTER, *(f"{shape}|Mask Inside" for shape in holes)]
    file = writers.masked_4sight(FIELD, *shapes, **storage)
    check(daemon, file, only(IN_OUTER & ~SHAPES[holes[0]] & ~SHAPES[holes[1]]))
    check(daemon, file, FIELD, file_mask="ignore")
    for unmasked in (
        writers.masked_4sight(FIELD, *shapes, switch="0"),
        writers.masked_4sight(FIELD),
    ):
        assert "file_mask" not in check(daemon, unmasked, FIELD)["options"]


@pytest.mark.parametrize(
    "shape",
    [
        "spline|(1, 2),(30, 4),(5, 60)|Mask Inside",
        "circle|1, 2, 30|Mask Inside",
        "circle|1, 2, nan, 30|Mask Inside",
        "polygon|(1, 2),(30, 4)|Mask Outside",
        "circle|1, 2, 30, 30|Unmask Inside",
        "circle|1, 2, 30, 30|Mask Inside|2|0.0,0.0,35.0,30.0",
        "",
    ],
)
def test_a_shape_that_cannot_be_drawn_is_never_passed_over(daemon, shape):
    file = writers.masked_4sight(FIELD, OUTER, shape)
    assert "file_mask=ignore" in daemon.post(file).problem(422, "ambiguous")
    check(daemon, file, FIELD, file_mask="ignore")


def test_a_real_analysis_mask(daemon, corpus):
    data, entry = corpus("more/4sight-analysis-mask-a.h5")
    result = daemon.measure(data)
    assert result["input"]["valid_pixels"] == entry["valid_pixels"]
    for figure in ("pv_nm", "rms_nm"):
        assert result["surface"][figure] == pytest.approx(entry["masked_surface"][figure], rel=1e-5)


def test_a_real_wavefront_from_4sight(daemon, corpus):
    result = daemon.measure(corpus("more/4sight-wavefront.h5")[0], metrics="strehl")
    assert (result["input"]["quantity"], round(result["metrics"]["strehl"], 3)) == (
        "wavefront",
        0.955,
    )


# FITS

MM = {"BUNIT": "nm", "CUNIT1": "mm", "CUNIT2": "mm"}


@pytest.mark.parametrize("y", [1, -1])
@pytest.mark.parametrize("x", [1, -1])
def test_a_fits_scale_in_each_of_its_forms(daemon, x, y):
    forms = [
        {"CDELT1": 0.2 * x, "CDELT2": 0.3 * y},
        {"CDELT1": 2, "CDELT2": -3, "PC1_1": 0.1 * x, "PC2_2": -0.1 * y, "PC1_2": 1e-17},
        {"PC1_1": 0.2 * x, "PC2_2": 0.3 * y},
        {"CDELT1": 7, "CDELT2": 7, "CD1_1": 0.2 * x, "CD2_2": 0.3 * y},
        {"CDELT1": -0.2 * x, "CDELT2": -0.3 * y, "CROTA2": 180},
    ]
    for keys in forms:
        source = check(daemon, writers.fits(FLAT[::y, ::x], **MM, **keys), FLAT)["input"]
        assert (source["pixel_mm"], source["pixel_aspect"]) == pytest.approx((0.2, 1.5)), keys


def test_scaled_integers_are_mirrored_too(daemon):
    stored = np.nan_to_num(np.round(FLAT * 100 - 700), nan=-32768).astype("i2")[:, ::-1]
    file = writers.fits(stored, BSCALE=0.01, BZERO=7, BLANK=-32768, CDELT1=-1)
    check(daemon, file, FLAT, 0.0051)
    check(daemon, file, FLAT[:, ::-1], 0.0051, axes="plain")


@pytest.mark.parametrize(
    "keys",
    [
        {"CDELT1": 0.5, "CDELT2": 0.5, "CROTA2": 135},
        {"PC1_1": 0, "PC1_2": -0.5, "PC2_1": 0.5, "PC2_2": 0},
        {"CD1_1": 0.4, "CD1_2": -0.3, "CD2_1": 0.3, "CD2_2": 0.4},
    ],
)
def test_a_rotation_is_refused(daemon, keys):
    file = writers.fits(FLAT, **MM, **keys)
    assert "rotation" in daemon.post(file).problem(422, "ambiguous")
    assert check(daemon, file, FLAT, axes="plain")["input"]["pixel_mm"] == pytest.approx(0.5)


def test_fits_keywords_outside_the_standard(daemon):
    for keys in ({"UNITS": "MICRONS"}, {"ZUNIT": "um"}, {"BUNIT": "um", "UNITS": "mm"}):
        file = writers.fits(FLAT / 1e3, PUPLSCAL=0.002, **keys)
        assert check(daemon, file, FLAT)["input"]["pixel_mm"] == 2
    assert "counts" in daemon.post(writers.fits(FLAT, UNITS="counts")).problem(422, "ambiguous")


def with_mask(heights, mask, **keys):
    return writers.fits(heights, EXTEND=True, **keys) + writers.fits(mask.astype("u1"), True)


def test_a_second_image_that_is_a_mask(daemon):
    outside, padded = np.isnan(FLAT), np.nan_to_num(FLAT)
    for mask in (outside, ~outside):
        check(daemon, with_mask(padded, mask), FLAT, invalid="none")
        check(daemon, with_mask(padded, mask, CDELT1=-1), FLAT[:, ::-1], image=1, invalid="none")
    check(daemon, with_mask(padded, outside), padded, file_mask="ignore", invalid="none")
    for mask in (outside, (ROW == 20) & (COLUMN > 50), np.zeros(FLAT.shape, bool)):
        check(daemon, with_mask(FIELD, mask), only(~mask))
    unclear = with_mask(FIELD, ~outside)
    assert "file_mask=apply" in daemon.post(unclear).problem(422, "ambiguous")
    check(daemon, unclear, only(outside), file_mask="apply")
    for other in (outside * 2, outside[:30]):
        assert "image=1" in daemon.post(with_mask(FIELD, other)).problem(422, "ambiguous")


@pytest.mark.parametrize(
    "file",
    [
        writers.fits(FLAT, CDELT1=-1, PC2_2=-1),
        with_mask(FIELD, np.isnan(FLAT)),
        writers.masked_4sight(FIELD, f"{list(SHAPES)[2]}|Mask Outside"),
    ],
    ids=["fits steps", "fits mask", "4sight"],
)
def test_a_stored_mask_lies_as_a_frame_of_the_same_file_does(daemon, file):
    daemon.request("PUT", "/v1/masks/own", file).ok()
    wanted = np.isfinite(result_map(daemon, daemon.measure(file), "input"))
    found = result_map(daemon, daemon.measure(npy(FIELD), mask="own"))
    assert np.array_equal(np.isfinite(found), wanted)


# Zygo


def datx(**attributes):
    def fill(file):
        writers.fill_datx(file, FLAT)
        for name, value in attributes.items():
            file["Attributes/{A}"].attrs[f"Data Context.Data Attributes.{name}"] = value

    return writers.hdf5(fill)


def zygo_dat(offset, kind, value):
    file = bytearray(writers.zygo_dat(FLAT))
    struct.pack_into(kind, file, offset, value)
    return bytes(file)


def test_zygos_mark_for_an_inverted_sign_is_a_doubt(daemon):
    texts = [
        write(FLAT).replace(b"96.8 0 0 0 0", b"96.8 0 0 1 0")
        for write in (writers.zygo_asc, writers.zygo_xyz)
    ]
    for file in (zygo_dat(232, ">h", 1), datx(**{"attr.sign": [1]}), *texts):
        assert doubts(check(daemon, file, FLAT, writers.COUNT_NM, **GENEROUS)) == ["sign_assumed"]
        assert doubts(daemon.measure(file, accept="sign_assumed", **GENEROUS)) == []
    neighbours = writers.zygo_asc(FLAT).replace(b"96.8 0 0 0 0", b"96.8 1 1 0 1")
    assert daemon.measure(neighbours)["warnings"] == []


@pytest.mark.parametrize("gap", ["17432.576", "1.743e+07", "2147483640", "NoData", "No\tData"])
def test_however_a_xyz_marks_no_data(daemon, gap):
    check(daemon, writers.zygo_xyz(FLAT, gap), FLAT, invalid="none")


@pytest.mark.parametrize("counts", [4096, 32768, 131072])
@pytest.mark.parametrize("code", [0, 1, 2])
def test_a_xyzs_marker_may_be_of_another_resolution_than_its_header(daemon, code, counts):
    marker_nm = 2147483640 * writers.WAVELENGTH_NM / 2 / counts
    heights = FIELD.astype(float)
    heights[20, 30] = np.nan
    file = writers.zygo_xyz(heights, f"{marker_nm / 1e3:.7g}")
    check(daemon, file.replace(b"\n1 0 20 1 ", b"\n%d 0 20 1 " % code), heights)


# Zemax


def grid(head, values, tail=" 0 0 0"):
    return (head + "\n" + "".join(f"{value:.9E}{tail}\n" for value in values.flat)).encode()


@pytest.mark.parametrize(
    "head", ["70 60 0.2 0.3", "70 60 2.0E-01 -3.0E-01 ! mm", "70 60 -0.2 -0.3 0 0 0"]
)
def test_a_zemax_head_may_be_short_and_its_pitches_negative(daemon, head):
    result = check(daemon, grid(head, FIELD / 1e6), FIELD)
    source = [result["input"][key] for key in ("format", "pixel_mm", "pixel_aspect")]
    assert (source, result["warnings"]) == (["zemax-sag", 0.2, pytest.approx(1.5)], [])


@pytest.mark.parametrize("style", ["%g", "%.3f"])
def test_a_list_of_four_columns_is_not_a_zemax_grid(daemon, style):
    points = np.c_[COLUMN.ravel() + 70, 60 - ROW.ravel(), FIELD.ravel(), np.ones(FIELD.size)]
    reply = daemon.post(writers.table(points, " ", style=style).encode())
    assert b"zemax" not in reply.body.lower()


def test_gwyddion_reads_a_zemax_grid_and_its_export_alike(daemon):
    file = writers.zemax(FLAT, unit=2, aspect=1.5)
    result = check(daemon, file, FLAT)
    assert (result["input"]["pixel_mm"], result["input"]["pixel_aspect"]) == pytest.approx(
        (0.25, 1.5)
    )
    export = daemon.get(f"{MEASUREMENTS}/{result['id']}/map", view="input", format="zemax-sag").body
    for field in (gwyddion.read(each, "dat") for each in (file, export)):
        np.testing.assert_allclose(field.heights * 1e9, FLAT, atol=1e-4)
        assert (field.width, field.height) == pytest.approx((70 * 250e-6, 60 * 375e-6))


def test_grid_phase_never_passes_for_millimetres(daemon):
    file = grid("70 60 0.02 0.02 1 0 0", FIELD / 500 * 2 * np.pi)
    phase = {"unit": "rad", "wavelength_nm": 500} | GENEROUS
    whole = check(daemon, file, FIELD, quantity="wavefront", **phase)
    assert (whole["input"]["pixel_mm"], doubts(whole)) == (0.2, [])
    assert doubts(check(daemon, file, FIELD / 2, **phase)) == ["wedge_assumed"]
    for options in ({}, {"default_unit": "rad"}):
        unsaid = daemon.measure(file, **GENEROUS, **options)
        assert "unit=rad" in warnings(unsaid)["unit_assumed"]
        assert doubts(unsaid) == ["unit_assumed"]
    steep = grid("70 60 2 2 0 0 0", FIELD / 100)
    assert doubts(daemon.measure(steep, unit="mm", **GENEROUS)) == []


TERMS = {(0, 0): 60, (1, -1): 25, (2, 0): 60, (2, 2): 15, (3, 1): -9}
PUPIL = oracle.part((32, 32), (16, 15, 15), TERMS)


def test_a_wavefront_listing_is_fitted_on_its_own_circle(daemon):
    vignetted = np.where(np.indices(PUPIL.shape)[0] < 3, np.nan, PUPIL)
    result = check(daemon, writers.zemax_listing(vignetted), vignetted, terms=9)
    source, fit = result["input"], result["fit"]
    assert [source[key] for key in ("format", "quantity", "wavelength_nm")] == [
        "zemax-wavefront",
        "wavefront",
        532,
    ]
    assert fit["coefficients_nm"] == pytest.approx(
        [TERMS.get((n, m), 0) for n, m in fit["terms"]], abs=1e-4
    )
    turned = daemon.measure(writers.zemax_listing(vignetted), origin="bottom")["aperture"]
    assert [turned[key] for key in ("cx", "cy", "radius")] == [16, 16, 15]


def test_a_listings_centre_is_a_height_of_zero_unless_it_is_obscured(daemon):
    assert PUPIL[15, 16] == 0
    assert check(daemon, writers.zemax_listing(PUPIL), PUPIL)["warnings"] == []
    ring = np.where(oracle.within(PUPIL.shape, (16, 15, 4)), np.nan, PUPIL)
    check(daemon, writers.zemax_listing(ring), ring)


def test_a_listing_as_other_computers_save_it(daemon):
    text = writers.zemax_listing(PUPIL).decode("utf-16")
    for file in (
        text.encode("cp1252"),
        text.rstrip().encode(),
        text.replace(".", ",").encode("utf-16"),
    ):
        check(daemon, file, PUPIL)


def test_zemaxs_printed_figures(daemon, corpus):
    data, entry = corpus("more/zemax-wavefront-lsst-a.txt")
    surface, printed = daemon.measure(data, remove="piston")["surface"], entry["vendor"]
    for figure in ("pv", "rms"):
        assert round(surface[f"{figure}_nm"] / 500, 4) == printed[f"{figure}_waves"]


# CODE V


def test_comments_anywhere_in_a_codev_grid(daemon):
    lines = writers.codev(FLAT, more="!tight").decode().splitlines()
    lines[3:3] = ["! 1 2 3", "  !"]
    lines[200] = lines[200].rstrip() + "!4 5"
    lines[-1] += "! ends in 7"
    check(daemon, "\n".join(lines).encode(), FLAT, 0.006)


def test_codev_has_a_mark_for_no_data_where_the_file_names_none(daemon):
    file = writers.codev(FLAT).replace(b"NDA -32768", b"").replace(b"-32768", b"32767")
    check(daemon, file, FLAT, 0.006, invalid="none")
    kept = np.nan_to_num(FLAT, nan=32767 * 532 / 50000)
    check(daemon, file, kept, 0.006, invalid="none", file_mask="ignore")


@pytest.mark.parametrize(
    ("more", "aspect"), [("", 1), ("XSC 1.1667", 1), ("XSC 1", 7 / 6), ("XSC 2", 7 / 12)]
)
def test_xsc_is_the_shape_of_the_whole_grid(daemon, more, aspect):
    assert daemon.measure(writers.codev(FLAT, more=more))["input"]["pixel_aspect"] == pytest.approx(
        aspect, rel=1e-12
    )


def test_gwyddion_reads_an_oblong_codev_export(daemon):
    path = f"{MEASUREMENTS}/{daemon.measure(npy(FLAT))['id']}/map"
    file = daemon.get(path, view="input", format="codev-int").body
    assert daemon.measure(file)["input"]["pixel_aspect"] == 1
    field = gwyddion.read(file, "int")
    assert field.width / field.height == pytest.approx(70 / 60)
    np.testing.assert_allclose(field.heights * 1e9, FLAT, atol=np.nanmax(abs(FLAT)) / 32767)


def test_gwyddion_takes_xsc_and_a_missing_nda_alike(daemon):
    file = writers.codev(FLAT, more="XSC 2").partition(b"\n")[2].replace(b"\n", b"\r\n")
    file = file.replace(b" NDA -32768", b"").replace(b"-32768", b"32767")
    field = gwyddion.read(file, "int")
    aspect = check(daemon, file, field.heights * 1e9)["input"]["pixel_aspect"]
    assert 70 / (60 * aspect) == pytest.approx(field.width / field.height)


# DFTFringe

WFT = writers.dftfringe(FLAT, (70 * 0.53, 60 * 0.48, 27))


def test_a_wft_needs_no_last_line_break(daemon):
    for file in (WFT.rstrip(), WFT + b"Do Not use null1"):
        assert check(daemon, file, FLAT)["warnings"] == []
    assert "DFTFringe" in daemon.post(WFT[:-2]).problem(422, "damaged_frame")
    assert "maybe_truncated" in warnings(daemon.measure(WFT[:-4] + b"632"))


# Files that cannot be read

LISTING = writers.zemax_listing(PUPIL).decode("utf-16")
CUT = {
    "Zygo .xyz": writers.zygo_xyz(FLAT),
    "Zygo .asc": writers.zygo_asc(FLAT),
    "Zemax grid": writers.zemax(FLAT),
    "Zemax short head": grid("70 60 0.2 0.3", FIELD / 1e6),
    "Zemax listing": LISTING.encode("utf-16"),
    "CODE V": writers.codev(FLAT),
    "DFTFringe": WFT,
    "FITS with a mask": with_mask(FIELD, np.isnan(FLAT)),
    "HDF5 with a mask": writers.masked_4sight(FIELD, OUTER),
}


@pytest.mark.parametrize("name", CUT)
def test_a_cut_file_is_refused_by_its_formats_name_or_is_right(daemon, name):
    file = CUT[name]
    whole = result_map(daemon, daemon.measure(file), "input")
    for size in np.linspace(100, len(file) - 1, 50, dtype=int):
        reply = daemon.post(file[:size])
        if reply.status == 200:
            np.testing.assert_array_equal(result_map(daemon, reply.ok(), "input"), whole)
        else:
            assert name.split()[0].lower() in reply.json()["detail"].lower(), (size, reply.body)


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        (
            LISTING.replace("Wavefront Map", "FFT PSF").encode(),
            415,
            'Zemax listing, "Listing of FFT PSF',
        ),
        (LISTING.replace("Listing of Wavefront Map", "Surface Sag").encode(), 415, "Zemax listing"),
        (LISTING.replace("Center", "Centre").encode(), 422, "Center point"),
        (LISTING.replace("32 by 32", "32 by 31").encode(), 422, "goes on"),
        (LISTING.replace("0.5320", "").encode(), 422, "wavelength_nm"),
        (
            b"title\nZFR 80 WFR WVL 0.6328 SSZ 1\n" + writers.table(FIELD[:8, :10], " ").encode(),
            415,
            "Zernike",
        ),
        (writers.codev(FLAT).replace(b"GRD 70", b"GRD x"), 422, "CODE V"),
        (writers.codev(FLAT).replace(b"\n-32768", b"\n-32?68", 1), 422, "line 4 of the CODE V"),
        (grid("70 60 1 1 7 0 0", FIELD), 422, "Zemax file gives its unit as 7"),
        (
            grid("70 60 1 1", FIELD).replace(b"E", b"?", 1),
            422,
            "Zemax file is truncated or damaged: line 2",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_vendors_file_is_never_taken_for_a_table(daemon, file, status, words):
    reply = daemon.post(file)
    assert (reply.status, words in reply.json()["detail"]) == (status, True), reply.body


# Dates


def stamp(seconds):
    return {"Time Stamp": np.array([(seconds, 60)], [("time", "<i8"), ("timezone", "<i2")])}


def foursight(date):
    return writers.hdf5(
        lambda file: writers.fill_4sight(file, FLAT).parent.attrs.update(date=np.bytes_(date))
    )


def fourd(date):
    return writers.hdf5(
        lambda file: (
            writers.fill_4d(file, FLAT).create_group("Metadata").attrs.update(Timestamp=date)
        )
    )


def wyko(day, time="16:19:48"):
    return writers.wyko(FLAT, texts=[("Time", time), ("Date", day)])


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        (zygo_dat(76, ">I", 1202307804), "2008-02-06T14:23:24Z"),
        (zygo_dat(76, ">I", 0), None),
        (writers.zygo_asc(FLAT), "2017-12-12T16:38:53Z"),
        (writers.zygo_xyz(FLAT), "2017-12-12T16:38:53Z"),
        (datx(**stamp(1202307804)), "2008-02-06T14:23:24Z"),
        (datx(**stamp(719529)), None),
        (foursight("Tue Jun 06 14:37:58 2017"), "2017-06-06T14:37:58"),
        (fourd("2021-03-04T10:11:12.1234567-07:00"), "2021-03-04T17:11:12Z"),
        (fourd("3/24/2021 1:11:12 PM"), "2021-03-24T13:11:12"),
        (wyko("10/26/2009"), "2009-10-26T16:19:48"),
        (wyko("26/10/2009", "noon"), "2009-10-26"),
        (wyko("7/7/2015"), "2015-07-07T16:19:48"),
        (wyko("7/8/2015"), None),
        (writers.fits(FLAT, **{"DATE-OBS": "2008-02-06T14:23:24.5"}), "2008-02-06T14:23:24Z"),
        (
            writers.fits(FLAT, **{"DATE-OBS": "2008-02-06T14:23:24"}, TIMESYS="LOCAL"),
            "2008-02-06T14:23:24",
        ),
        (
            writers.fits(np.zeros((1, 1), "u1"), NAXIS=0, **{"DATE-OBS": "2008-02-06"})[:2880]
            + writers.fits(FLAT, True),
            "2008-02-06",
        ),
        (writers.fits(FLAT, DATE="2008-02-06"), None),
        (writers.zemax_listing(PUPIL), "2019-08-21"),
        (writers.zemax_listing(PUPIL, day="01.08.2019"), "2019-08-01"),
        (writers.zemax_listing(PUPIL, day="THU NOV 6 2003"), "2003-11-06"),
        (writers.zemax_listing(PUPIL, day="8/1/2019"), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_date_is_the_files_own_and_is_never_guessed(daemon, file, wanted):
    assert daemon.measure(file)["input"]["measured_at"] == wanted


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("gpi-flat-70a.dat", "2008-02-06T14:23:24Z"),
        ("mx-flat01.asc", "2019-10-18T09:37:16Z"),
        ("4sight-roughness.h5", "2020-11-27T17:15:25"),
        ("vision-int16.opd", "2009-10-26T11:16:55"),
    ],
)
def test_the_dates_of_real_files(daemon, corpus, name, wanted):
    assert daemon.measure(corpus(name)[0])["input"]["measured_at"] == wanted


@pytest.mark.parametrize("format", ["fits", "zygo-dat", "zemax-sag", "codev-int"])
def test_an_export_claims_no_date(daemon, format):
    path = f"{MEASUREMENTS}/{daemon.measure(npy(FLAT), pixel_mm=1)['id']}/map"
    assert daemon.measure(daemon.get(path, format=format).body)["input"]["measured_at"] is None
