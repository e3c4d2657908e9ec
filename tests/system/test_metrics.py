"""Each metric against a closed form, against NumPy and SciPy, and against vendors' figures."""

import itertools
import re

import numpy as np
import pytest
from scipy import ndimage

from support import inspection, oracle
from support.daemon import Daemon
from support.faulty import Faulty
from support.files import npy, numbers, warnings
from support.flats import result_map, rms
from support.inspection import FRINGE, circle_of, inspect, less, rough_part

SHAPE, CIRCLE = (401, 401), (200, 200, 200)
ROW, COLUMN = np.indices(SHAPE)
DISC = oracle.part(SHAPE, CIRCLE, {})
FORM = "pvr,pvq,sa,power,seidel,strehl,iso"


def metrics(daemon, heights, names, **options):
    return inspect(daemon, heights, metrics=names, **options)["metrics"]


def test_4sights_own_rms_and_pvr(engine, corpus):
    file, _ = corpus("4sight-roughness.h5")
    result = engine.measure(file, remove=",".join(oracle.REMOVABLE), metrics="pvr")
    assert round(result["surface"]["rms_nm"], 5) == 0.86711
    assert round(result["metrics"]["pvr_nm"], 3) == 5.336


def test_metropros_own_coma_and_power(engine, corpus):
    file, entry = corpus("gpi-flat-70a.dat")
    found, theirs = engine.measure(file, trim=5, metrics=FORM)["metrics"], entry["vendor"]["values"]
    assert round(found["seidel"]["coma_nm"] / 632.8, 3) == theirs["coma_mag_waves"] == 0.014
    assert found["power_nm"] / 632.8 == pytest.approx(theirs["power_waves"], abs=0.003)


@pytest.mark.parametrize(
    ("aspect", "options"),
    [
        (1, {}),
        (1.1667, {"remove": "piston,tilt,power", "basis": "noll", "terms": 6}),
        (1, {"remove": "none", "basis": "legendre", "clear_rectangle": 0.9}),
        (1, {"remove": "tilt,coma", "invert": True}),
        (0.8, {"basis": "annular", "obscuration": 0.3, "precision": "double"}),
    ],
)
def test_form_metrics_are_numpys(engine, aspect, options):
    heights = rough_part(aspect=aspect)
    result = inspect(
        engine, heights, metrics=FORM, pixel_aspect=aspect, wavelength_nm=632.8, **options
    )
    heights = np.where(np.isfinite(result_map(engine, result)), heights, np.nan)
    heights = -heights if options.get("invert") else heights
    circle = circle_of(result)
    removed = [term for name in result["surface"]["removed"] for term in oracle.REMOVABLE[name]]
    surface = less(heights, circle, removed, aspect) if removed else heights.astype(float)
    wanted = inspection.form_metrics(heights, surface, circle, aspect)
    assert result["metrics"].pop("radius_m") is None
    assert result["metrics"].pop("strehl") == pytest.approx(wanted.pop("strehl"), rel=1e-5)
    assert result["metrics"] == {
        name: pytest.approx(value, abs=2e-3) for name, value in wanted.items()
    }


def test_a_sphere_has_its_sag_and_radius(engine):
    radius_mm, pixel_mm = 8e6, 0.25
    sag = 1e6 * (
        radius_mm - np.sqrt(radius_mm**2 - (np.hypot(ROW - 200, COLUMN - 200) * pixel_mm) ** 2)
    )
    found = metrics(
        engine, DISC + sag + 0.3 * COLUMN, "pvr,pvq,sa,power,iso,slope", pixel_mm=pixel_mm
    )
    assert (found["power_nm"], found["radius_m"]) == pytest.approx((156.25, 8000), rel=1e-4)
    assert (found["pvr_nm"], found["iso"]["a_nm"]) == pytest.approx((156.25, 156.25), rel=1e-4)
    assert found["iso"]["rmst_nm"] == pytest.approx(156.25 / np.sqrt(12), rel=1e-3)
    assert found["iso"]["b_nm"] < 0.01
    # The heights of a paraboloid on a disc are spread evenly.
    assert (found["sa_nm"], found["pvq_nm"]) == pytest.approx(
        (156.25 / 4, 156.25 * 0.998), rel=1e-3
    )
    assert found["slope"] == pytest.approx(
        {"coverage": 0.99, "max_urad": 6.25, "rms_urad": 6.25 / np.sqrt(2)}, rel=0.01
    )
    assert metrics(engine, DISC - sag, "power", pixel_mm=pixel_mm)["radius_m"] == pytest.approx(
        -8000, rel=1e-4
    )


def test_seidel_terms_are_recovered(engine):
    x, y = oracle.coordinates(SHAPE, CIRCLE)
    rho, theta = np.hypot(x, y), np.arctan2(y, x)
    heights = 30 * rho**4 + 20 * rho**3 * np.cos(theta - np.radians(-110)) + 12 * rho**2
    heights += 14 / 2 * rho**2 * np.cos(2 * (theta - np.radians(25)))
    assert metrics(engine, DISC + heights, "seidel")["seidel"] == pytest.approx(
        {
            "focus_nm": 12,
            "astigmatism_nm": 14,
            "astigmatism_deg": 25,
            "coma_nm": 20,
            "coma_deg": -110,
            "spherical_nm": 30,
        },
        abs=1e-3,
    )


def test_the_iso_quantities_of_power_astigmatism_and_spherical(engine):
    heights = oracle.part(SHAPE, CIRCLE, {(1, 1): 500, (2, 0): 40, (2, 2): 10, (4, 0): 8})
    found = metrics(engine, heights, "iso,strehl", wavelength_nm=1064)
    power, astigmatism, spherical = 40**2 / 3, 10**2 / 6, 8**2 / 5
    assert found["iso"] == pytest.approx(
        {
            "a_nm": 80,
            "b_nm": 18 - (8 - 58**2 / 192),
            "c_nm": 12,
            "rmst_nm": np.sqrt(power + astigmatism + spherical),
            "rmsi_nm": np.sqrt(astigmatism + spherical),
            "rmsa_nm": np.sqrt(astigmatism),
        },
        rel=2e-3,
    )
    variance = power + astigmatism + spherical
    assert found["strehl"] == pytest.approx(np.exp(-variance * (4 * np.pi / 1064) ** 2), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "waves_per_nm"),
    [
        ({"wavelength_nm": 632.8}, 2 / 632.8),
        ({"wavelength_nm": 632.8, "use_wavelength_nm": 355}, 2 / 355),
        ({"use_wavelength_nm": 355, "quantity": "wavefront"}, 1 / 355),
    ],
)
def test_strehl_is_in_the_light_of_use_and_doubles_only_a_surface(engine, options, waves_per_nm):
    result = inspect(engine, oracle.part(SHAPE, CIRCLE, {(2, 2): 40}), metrics="strehl", **options)
    phase = 2 * np.pi * waves_per_nm * 40 / np.sqrt(6)
    assert result["metrics"]["strehl"] == pytest.approx(np.exp(-(phase**2)), rel=1e-3)
    assert result["surface"]["pv_nm"] == pytest.approx(80, rel=1e-4)


def test_pvr_is_at_most_the_pv_and_at_least_six_times_the_residual(engine):
    checks = DISC + 4 * (-1.0) ** (ROW + COLUMN)
    found = metrics(engine, checks, "pvr")
    assert (found["pvr_nm"], found["pvr_raw_nm"]) == pytest.approx((8, 12), rel=0.02)
    checks[200, 200] = 60
    found = metrics(engine, checks, "pvr")
    assert (found["pvr_nm"], found["pvr_raw_nm"]) == pytest.approx((24, 12), rel=0.02)


@pytest.mark.parametrize("percent", [50, 90, 99.8, 100])
@pytest.mark.parametrize("kind", ["spiked", "levels", "level"])
def test_pvq_is_the_narrowest_interval(engine, kind, percent):
    random = np.random.default_rng(1)
    heights = {
        "spiked": random.standard_cauchy((50, 60)),
        "levels": random.integers(0, 3, (50, 60)) ** 2,
        "level": np.ones((50, 60)),
    }[kind].astype(np.float32)
    found = metrics(engine, heights, "pvq", pvq_percent=percent, remove="piston")
    assert found["pvq_nm"] == pytest.approx(inspection.narrowest(heights, percent), rel=1e-5)


@pytest.mark.parametrize(("stencil", "lowpass_mm"), [("central", 0), ("sobel", 0), ("scharr", 3.5)])
def test_slopes_and_curvature_are_scipys(engine, stencil, lowpass_mm):
    heights, pitch = rough_part(aspect=1.25), (0.4, 0.5)
    options = {"slope_stencil": stencil, "slope_lowpass_mm": lowpass_mm}
    result = inspect(engine, heights, metrics="slope", pixel_mm=0.4, pixel_aspect=1.25, **options)
    surface = less(heights, circle_of(result), FRINGE[:3], 1.25)
    if lowpass_mm:
        rest = less(heights, circle_of(result), FRINGE[:6], 1.25)
        surface += inspection.smoothed(rest, "gaussian", lowpass_mm / 0.4, 1.25) - rest
    x, y = inspection.slopes(surface, pitch, stencil)
    padded = np.pad(surface, 1, constant_values=np.nan)
    curvature = (
        np.diff(padded[1:-1], 2, axis=1) / 0.4**2 + np.diff(padded[:, 1:-1], 2, axis=0) / 0.5**2
    )
    for view, wanted in {
        "slope-x": x,
        "slope-y": y,
        "slope": np.hypot(x, y),
        "curvature": curvature,
    }.items():
        np.testing.assert_allclose(result_map(engine, result, view), wanted, atol=1e-3)
    assert result["metrics"]["slope"] == pytest.approx(
        {
            "rms_urad": rms(np.hypot(x, y)),
            "max_urad": np.nanmax(np.hypot(x, y)),
            "coverage": np.isfinite(x).sum() / np.isfinite(heights).sum(),
        },
        rel=1e-5,
    )


def test_a_nanometre_in_a_millimetre_is_a_microradian_and_y_runs_up(engine):
    result = inspect(
        engine, DISC + 3 * COLUMN - 4 * ROW, metrics="slope", remove="piston", pixel_mm=2
    )
    slope = result["metrics"]["slope"]
    assert (slope["rms_urad"], slope["max_urad"]) == pytest.approx((2.5, 2.5), rel=1e-4)
    assert result_map(engine, result, "slope-y")[200, 200] == pytest.approx(2, rel=1e-4)


@pytest.mark.parametrize(("window_mm", "aspect"), [(1.5, 1), (8, 1), (10.5, 1.5)])
def test_every_window_is_numpys(engine, window_mm, aspect):
    heights = rough_part((150, 70), aspect)
    options = {"window_mm": window_mm, "pixel_mm": 0.5, "pixel_aspect": aspect}
    result = inspect(engine, heights, metrics="subaperture", **options)
    rows, columns = round(window_mm / 0.5 / aspect), round(window_mm / 0.5)
    wanted = inspection.window_rms(heights.astype(float), rows, columns)
    top, left = np.unravel_index(np.nanargmax(wanted), wanted.shape)
    searched = np.zeros(heights.shape, bool)
    for row, column in np.argwhere(np.isfinite(wanted)):
        searched[row : row + rows, column : column + columns] = True
    assert result["metrics"]["subaperture"] == pytest.approx(
        {
            "rms_nm": np.nanmax(wanted),
            "cx": left + (columns - 1) / 2,
            "cy": top + (rows - 1) / 2,
            "width_px": columns,
            "height_px": rows,
            "coverage": searched[np.isfinite(heights)].mean(),
        },
        rel=1e-5,
    )
    margins = [((side - 1) // 2, side // 2) for side in (rows, columns)]
    drawn = result_map(engine, result, "subaperture")
    np.testing.assert_allclose(drawn, np.pad(wanted, margins, constant_values=np.nan), atol=1e-4)


@pytest.mark.parametrize("border", ["renormalize", "trim"])
def test_smoothing_for_slope_flattens_no_rim_and_dropouts_cost_no_border(engine, border):
    heights = DISC + 100 * ((ROW - 200) ** 2 + (COLUMN - 200) ** 2) / 200**2 + 3 * COLUMN
    heights[np.random.default_rng(2).random(SHAPE) < 0.002] = np.nan
    options = {"pixel_mm": 0.5, "slope_lowpass_mm": 33, "filter_border": border, "remove": "piston"}
    result = inspect(engine, heights, metrics="slope", **options)
    found, reach = result["metrics"]["slope"], 1 if border == "renormalize" else 0.82
    assert found["max_urad"] == pytest.approx(6 + 2 * reach, rel=0.003)
    assert found["coverage"] > 0.6
    assert ("part_left_out" in warnings(result)) == (border == "trim")


def test_holes_hide_no_bump_from_the_windows_and_a_narrow_arm_is_reported(engine):
    heights = DISC + 100 * np.exp(-((ROW - 200) ** 2 + (COLUMN - 270) ** 2) / 36)
    options = {"metrics": "subaperture", "pixel_mm": 0.5, "window_mm": 30}
    whole = inspect(engine, heights, **options)
    for column in (252, 288):
        heights[np.hypot(ROW - 200, COLUMN - column) < 8] = np.nan
    found = [
        each["metrics"]["subaperture"]["rms_nm"]
        for each in (whole, inspect(engine, heights, **options))
    ]
    assert found[1] == pytest.approx(found[0], rel=0.1)
    heights[:, 80:84] = np.nan
    heights[:, 130:134] = np.nan
    assert "part_left_out" not in warnings(whole)
    assert (
        "subaperture leaves out" in warnings(inspect(engine, heights, **options))["part_left_out"]
    )


def test_the_worst_window_holds_the_scratch(engine):
    heights = DISC + 0.7 * COLUMN
    heights[140:160, 250:270] += 3 * (-1.0) ** (ROW + COLUMN)[140:160, 250:270]
    found = metrics(engine, heights, "subaperture", pixel_mm=0.5, window_mm=10)["subaperture"]
    assert (found["rms_nm"], found["cx"], found["cy"]) == pytest.approx((3, 259.5, 149.5), rel=1e-5)


RADIUS = np.hypot(ROW - 200, COLUMN - 200)
OUTLINES = {
    "disc": DISC,
    "ring": np.where(RADIUS >= 80, DISC, np.nan),
    "rectangle": np.zeros((128, 512)),
    "outline": np.where(COLUMN < 290, DISC, np.nan),
}


def sine(shape, amplitude, period_px):
    row, column = np.indices(shape)
    return amplitude * np.sin(2 * np.pi * (0.8 * column + 0.6 * row) / period_px + 0.3)


@pytest.mark.parametrize("outline", OUTLINES)
def test_the_window_is_named_while_the_mask_keeps_changing(engine, outline):
    for turn in range(12):
        heights = OUTLINES[outline] + sine(OUTLINES[outline].shape, 10, 13.7)
        heights[90, 150 + turn] = np.nan
        assert metrics(engine, heights, "psd", pixel_mm=0.5)["psd_window"] == outline


@pytest.mark.parametrize("outline", OUTLINES)
def test_a_sine_is_in_its_band_and_only_its_cut_at_the_rim_is_in_another(engine, outline):
    heights = OUTLINES[outline] + sine(OUTLINES[outline].shape, 10, 13.7)
    result = inspect(engine, heights, metrics="psd", pixel_mm=0.5, bands_mm="2.5-33,1-2.5")
    found = result["metrics"]
    assert found["psd_window"] == outline
    assert found["bands"][0] == {
        "shortest_mm": 2.5,
        "longest_mm": 33,
        "rms_nm": pytest.approx(7.07, rel=0.03),
    }
    cut = inspection.band_rms(
        less(heights, circle_of(result), FRINGE[:36]), (0.5, 0.5), (1, 2.5), 1
    )
    assert found["bands"][1]["rms_nm"] == pytest.approx(cut, rel=0.01)
    assert cut < 0.085 * 7.07
    curve = engine.get(f"/v1/measurements/{result['id']}/psd").ok()
    assert np.linalg.norm(np.array(curve["rms_nm"])[np.array(curve["period_mm"]) < 2.5]) < 0.02


@pytest.mark.parametrize("outline", ["disc", "ring", "outline"])
def test_a_faint_sine_on_figure_with_dropouts(engine, outline):
    figure = oracle.part(SHAPE, CIRCLE, {(2, 0): 50, (2, 2): 50, (3, 1): 30, (4, 0): 20})
    heights = OUTLINES[outline] + figure * 40 / np.nanstd(figure) + sine(SHAPE, 0.5, 13.7)
    heights[np.random.default_rng(2).random(SHAPE) < 0.001] = np.nan
    found = metrics(engine, heights, "psd", pixel_mm=0.5, bands_mm="2.5-10")
    assert found["bands"][0]["rms_nm"] == pytest.approx(0.354, rel=0.05)


def bands(engine, heights, bands_mm, **options):
    found = metrics(engine, heights, "psd", bands_mm=bands_mm, **{"pixel_mm": 0.5} | options)
    return [band["rms_nm"] for band in found["bands"]]


PIERCED = np.where((np.hypot(ROW - 150, COLUMN - 260) < 35) | (abs(ROW - 290) < 3), np.nan, DISC)
STRIP = np.where(abs(ROW - 200) < 30, 0, np.nan)


@pytest.mark.parametrize("outline", ["disc", "ring", "outline", "pierced", "strip"])
def test_a_band_takes_in_no_figure_whatever_is_removed(engine, outline):
    part = (OUTLINES | {"pierced": PIERCED, "strip": STRIP})[outline]
    x, y = oracle.coordinates(SHAPE, CIRCLE)
    figure = sum(60 / (1 + term[0]) * oracle.zernike(term, x, y) for term in FRINGE[:25])
    heights = part + figure + sine(SHAPE, 0.5, 9.3)
    found = bands(engine, heights, "2.5-7")
    assert found == pytest.approx([0.354], rel=0.03)
    assert bands(engine, heights, "2.5-7", remove="none") == pytest.approx(found, rel=1e-3)


@pytest.mark.parametrize(("inner", "outer"), [(0, 60), (100, 140), (165, 200)])
def test_a_band_weighs_the_rim_as_the_middle(engine, inner, outer):
    ripple = DISC + np.where((inner <= RADIUS) & (outer >= RADIUS), 6 * np.sin(RADIUS / 2), 0)
    assert bands(engine, ripple, "2-25", invalid="none") == pytest.approx([rms(ripple)], rel=0.05)


@pytest.mark.parametrize(
    ("outline", "period_px", "band_mm"),
    [("disc", 110, "25-90"), ("ring", 90, "20-75"), ("rectangle", 36, "8-32")],
)
def test_long_waves_within_a_band_are_not_taken_for_figure(engine, outline, period_px, band_mm):
    heights = OUTLINES[outline] + sine(OUTLINES[outline].shape, 10, period_px)
    assert bands(engine, heights, band_mm) == pytest.approx([np.nanstd(heights)], rel=0.08)


def test_several_bands_on_oblong_pixels_are_numpys_and_each_is_as_it_is_alone(engine):
    heights, options = rough_part((131, 140), 1.25, 0), {"pixel_mm": 0.4, "pixel_aspect": 1.25}
    circle = circle_of(inspect(engine, heights, **options))
    # The part is 51.5 mm across. Each band has the highest order that is figure, and its padding.
    wanted = {(1.1, 7.7): (10, 1), (4.1, 18.3): (5, 2), (1.05, 2.3): (10, 1), (1.3, 41): (0, 1)}
    texts = ["{}-{}".format(*band) for band in wanted]
    found = bands(engine, heights, ",".join(texts), **options)
    assert found == [bands(engine, heights, text, **options)[0] for text in texts]
    for value, (band, (order, pad)) in zip(found, wanted.items(), strict=True):
        figure = FRINGE[:9] + [term for term in FRINGE[9:36] if term[0] <= order]
        rest = less(heights, circle, figure, 1.25)
        assert value == pytest.approx(inspection.band_rms(rest, (0.4, 0.5), band, pad), rel=1e-4)


LOCAL = "metrics.slope.max_urad<1e4,metrics.subaperture.rms_nm<1e4,metrics.bands[0].rms_nm<1e4"


@pytest.mark.parametrize("stencil", ["central", "sobel"])
@pytest.mark.parametrize(("outline", "window_mm"), [("disc", 30), ("ring", 8), ("rectangle", 15)])
def test_a_small_part_with_a_few_dropouts_raises_no_doubt(engine, outline, window_mm, stencil):
    part, random = OUTLINES[outline][::8, ::8], np.random.default_rng(4)
    heights = np.where(random.random(part.shape) < 0.02, np.nan, random.normal(part))
    options = {"window_mm": window_mm, "slope_stencil": stencil, "bands_mm": "2.5-10"}
    result = inspect(engine, heights, limits=LOCAL, pixel_mm=1, **options)
    assert result["metrics"]["slope"]["coverage"] < 0.9
    assert result["verdict"]["outcome"] == "pass"


@pytest.mark.parametrize(
    ("spoilt", "withheld"), [("speckled", [0]), ("armed", [1]), ("holed", [2])]
)
def test_a_metric_that_misses_some_of_the_part_withholds_only_its_own_limit(
    engine, spoilt, withheld
):
    heights = sine((120, 120), 5, 11)
    row, column = np.indices(heights.shape)
    heights[
        {
            "speckled": (row % 2 == 1) & (column % 3 == 1) & (row < 50) & (column < 100),
            "armed": (column > 60) & (row > 11),
            "holed": (row % 10 > 2) & (row % 10 < 7) & (column % 10 > 2) & (column % 10 < 7),
        }[spoilt]
    ] = np.nan
    options = {"pixel_mm": 1, "window_mm": 20, "bands_mm": "4-20", "terms": 6}
    verdict = inspect(engine, heights, limits=LOCAL + ",surface.pv_nm<99", **options)["verdict"]
    assert [i for i, line in enumerate(verdict["limits"]) if not line["pass"]] == withheld
    assert (verdict["outcome"], verdict["doubts"]) == ("undecided", ["part_left_out"])


def test_a_thin_ring_has_a_and_b_but_no_c(engine):
    heights = np.where(RADIUS > 180, oracle.part(SHAPE, CIRCLE, {(2, 2): 10}), np.nan)
    result = inspect(engine, heights, callout="3/1(0.5/0.5)", terms=3)
    assert [line["outcome"] for line in result["verdict"]["limits"]] == [
        "pass",
        "pass",
        "undecided",
    ]
    assert result["metrics"]["iso"]["b_nm"] == pytest.approx(20, rel=1e-3)
    assert result["metrics"]["iso"]["c_nm"] is None
    assert "no C" in warnings(result)["metric_skipped"]


@pytest.mark.parametrize("outline", ["disc", "rectangle"])
def test_the_psd_is_scipys(engine, outline):
    pitch = (0.4, 0.5)
    heights = rough_part((131, 140), 1.25, dropouts=0)
    heights = heights if outline == "disc" else heights[35:98, 30:111]
    result = inspect(
        engine, heights, metrics="psd", pixel_mm=0.4, pixel_aspect=1.25, bands_mm="1.1-7.7"
    )
    circle = circle_of(result)
    rho = np.hypot(*oracle.coordinates(heights.shape, circle, 1.25))
    sides = [np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2 for side in heights.shape]
    window = np.cos(np.pi * rho / 2) ** 2 if outline == "disc" else np.outer(*sides)
    density, frequency = inspection.psd(less(heights, circle, FRINGE[:3], 1.25), window, pitch)
    np.testing.assert_allclose(
        np.sqrt(result_map(engine, result, "psd")),
        np.sqrt(density),
        atol=1e-6 * np.sqrt(density.max()),
    )
    cell = 1 / (density.size * 0.4 * 0.5)
    curve = engine.get(f"/v1/measurements/{result['id']}/psd").ok()
    step = curve["frequency_per_mm"][0]
    rings = np.floor(frequency / step + 0.5 + 1e-9)
    index = np.arange(1, len(curve["value"]) + 1)
    assert curve["frequency_per_mm"] == pytest.approx(index * step)
    assert 1 - step < curve["frequency_per_mm"][-1] <= 1 + 1e-9
    assert curve["value"] == pytest.approx(ndimage.mean(density, rings, index), rel=1e-3)
    assert curve["rms_nm"] == pytest.approx(
        np.sqrt(ndimage.sum(density, rings, index) * cell), rel=1e-3
    )


def test_without_a_pixel_size_a_named_metric_is_refused_and_all_warns(daemon):
    for name in ("slope", "psd", "subaperture"):
        assert "pixel_mm" in daemon.post(npy(rough_part()), metrics=name).problem(400, "bad_option")
    result = inspect(daemon, rough_part(), metrics="all")
    assert result["metrics"] == metrics(daemon, rough_part(), FORM.replace("strehl,", ""))
    assert (
        "strehl was left out, for want of use_wavelength_nm" in warnings(result)["metric_skipped"]
    )
    assert re.findall(r"(\w+) was left out", warnings(result)["metric_skipped"]) == [
        "strehl",
        "slope",
        "subaperture",
        "psd",
    ]


def test_a_strip_that_cannot_carry_36_terms_gets_no_pvr(engine):
    strip = np.random.default_rng(0).normal(size=(8, 600))
    assert "36 terms" in engine.post(npy(strip), metrics="pvr").problem(422, "ill_conditioned")
    result = inspect(engine, strip, metrics="all", pixel_mm=1)
    assert "pvr" in warnings(result)["metric_skipped"]
    assert "pvr_nm" not in result["metrics"]
    assert result["metrics"]["sa_nm"] == pytest.approx(np.sqrt(2 / np.pi), rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause", "usable"),
    [
        ({"metrics": "psd", "bands_mm": "0.12-2.5"}, "shorter than two pixels", (1, 200.5)),
        ({"metrics": "all", "bands_mm": "33-400"}, "longer than the part", (1, 200.5)),
        ({"metrics": "all", "window_mm": 150}, "does not fit", (1.5, 141.5)),
        ({"metrics": "subaperture", "window_mm": 1}, "too few pixels", (1.5, 141.5)),
        ({"metrics": "slope", "slope_lowpass_mm": 1}, "finer than the pixels", (2.5, 200.5)),
    ],
)
def test_what_the_sampling_cannot_support_is_refused_with_a_range_that_works(
    daemon, options, cause, usable
):
    detail = daemon.post(npy(DISC), pixel_mm=0.5, **options).problem(400, "bad_option")
    assert cause in detail
    assert tuple(map(float, re.findall(r"[\d.]+", detail)[-2:])) == usable
    name = list(options)[-1]
    for value in ["{}-{}".format(*usable)] if name == "bands_mm" else usable:
        inspect(daemon, DISC, pixel_mm=0.5, **options | {name: value})


def test_a_band_too_narrow_to_resolve_names_one_that_is_not(daemon):
    options = {"metrics": "psd", "pixel_mm": 0.5}
    detail = daemon.post(npy(DISC), bands_mm="50-52", **options).problem(400, "bad_option")
    assert "narrower" in detail
    inspect(daemon, DISC, bands_mm=detail.split()[-1], **options)


def test_an_option_without_its_step_warns(daemon):
    for name, value in {
        "bands_mm": "1-5",
        "window_mm": 3,
        "pvq_percent": 90,
        "filter": "box",
        "filter_border": "trim",
        "slope_lowpass_mm": 33,
        "callout_wavelength_nm": 633,
    }.items():
        assert name in warnings(inspect(daemon, rough_part(), **{name: value}))["option_ignored"]


def test_metrics_change_no_other_figure_and_a_pedestal_changes_none_of_them(engine):
    heights, options = rough_part().astype(float), {"metrics": "all", "pixel_mm": 0.5}
    options["use_wavelength_nm"] = 1550
    result = inspect(engine, heights, **options)
    assert numbers(result) == numbers(inspect(engine, heights, pixel_mm=0.5))
    assert not result["warnings"]
    raised = inspect(engine, (heights + 1e9) / 1e3, unit="um", **options)["metrics"]
    assert raised.pop("bands") == [
        pytest.approx(band, rel=1e-5) for band in result["metrics"].pop("bands")
    ]
    assert raised == {
        name: pytest.approx(value, rel=1e-4) for name, value in result["metrics"].items()
    }


@pytest.mark.lengthy
@pytest.mark.concurrency
def test_the_same_bits_whatever_the_threads(backend):
    heights, results = rough_part((800, 1000)), []
    options = {
        "metrics": "all",
        "pixel_mm": 0.1,
        "clip_sigma": 3,
        "fill_px": 4,
        "rotate_deg": 5,
        "lowpass_px": 5,
        "highpass_px": 200,
    }
    for threads in (1, 3):
        with Daemon(backend=backend, threads=threads) as daemon:
            results += [
                inspect(daemon, heights, filter=kind, **options | more)
                for kind, more in (("gaussian", {}), ("median", {"highpass_px": 9}))
            ]
            daemon.wait_until_idle()
    figures = [(numbers(result), result["metrics"]) for result in results]
    assert figures[:2] == figures[2:]


def test_an_inspection_that_cannot_fit_in_the_pool_is_refused_and_holds_nothing():
    with Daemon(pool_mib=8, recent_mib=0) as daemon:
        frame = npy(np.zeros((850, 850), np.float32))
        assert "pool_mib" in daemon.post(frame, metrics="all", pixel_mm=1).problem(413, "too_large")
        daemon.wait_until_idle()
        daemon.measure(frame, metrics="pvr,iso")


@pytest.mark.parametrize("leaf", ["reanalyze", "map", "psd"])
def test_each_allocation_of_an_inspection_fails_in_turn(leaf):
    options = {
        "threshold_nm": "-1e3,1e3",
        "close": 1,
        "rotate_deg": 9,
        "clear_rectangle": 0.9,
        "basis": "legendre",
        "clip_sigma": 3,
        "fill_px": 2,
        "lowpass_px": 5,
        "filter_border": "trim",
        "bin": 2,
        "metrics": "all",
        "slope_lowpass_mm": 11,
        "bands_mm": "5-20",
        "callout": "3/1",
        "pixel_mm": 1,
    }
    with Faulty(zmq="off", publish="off", cache_mib=0) as daemon:
        path = f"/v1/measurements/{inspect(daemon, rough_part((60, 70)), **options)['id']}/{leaf}"
        ranges = (f"0,{9 + 1e-13 * i!r}" for i in itertools.count())  # so that no picture is reused

        def attempt():
            if leaf == "map":
                return daemon.get(path, view="slope", format="png", range=next(ranges))
            return daemon.get(path) if leaf == "psd" else daemon.request("POST", path, draft=True)

        def substance(reply):
            if leaf != "reanalyze":
                return reply.body
            return {
                name: value
                for name, value in reply.json().items()
                if name not in ("id", "received_at", "timing")
            }

        assert daemon.starve(attempt, substance) > 10
        daemon.wait_until_idle()
