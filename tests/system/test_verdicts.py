"""Limits and callouts, from the request to the history and flatctl's exit status."""

import csv
import io
import json

import numpy as np
import pytest
from scipy import ndimage

from support import oracle
from support.daemon import MEASUREMENTS, Daemon, flatctl
from support.files import npy, warnings
from support.inspection import form_metrics, inspect, less, rough_part

# A is 120 nm, B is 40 nm, and RMSi is 8.2 nm.
PART = oracle.part((201, 201), (100, 100, 100), {(2, 0): -60, (2, 2): 20}).astype(np.float32)
GOOD, BAD = "surface.pv_nm<200", "surface.pv_nm<100"


def lines(result):
    return [
        (line["figure"], line["relation"], line["limit"], line["pass"])
        for line in result["verdict"]["limits"]
    ]


def test_each_limit_has_its_value_and_margin_and_switches_on_its_metric(engine):
    limits = "Surface.PV_nm<150, abs(metrics.power_nm) <= 100,"
    limits += "metrics.power_nm>-130,fit.coefficients_nm[4]>=21"
    result = inspect(engine, PART, limits=limits)
    assert lines(result) == [
        ("surface.pv_nm", "<", 150, True),
        ("abs(metrics.power_nm)", "<=", 100, False),
        ("metrics.power_nm", ">", -130, True),
        ("fit.coefficients_nm[4]", ">=", 21, False),
    ]
    found = [
        figure for line in result["verdict"]["limits"] for figure in (line["value"], line["margin"])
    ]
    assert found == pytest.approx([140, 10, 120, -20, -120, 10, 20, -1], abs=1e-3)
    assert (result["verdict"]["pass"], result["verdict"]["callout_wavelength_nm"]) == (False, None)
    assert set(result["metrics"]) == {"power_nm", "radius_m"}


def test_every_figure_of_a_result_can_be_limited_and_equality_is_exact(daemon):
    options = {"pixel_mm": 0.5, "window_mm": 10, "bands_mm": "1-5,5-50", "wavelength_nm": 633}
    result = inspect(daemon, PART, metrics="all", **options)

    def figures(path, value):
        if isinstance(value, dict):
            return [each for name in value for each in figures(f"{path}.{name}", value[name])]
        if isinstance(value, list):
            return [(f"{path}[{i}].rms_nm", band["rms_nm"]) for i, band in enumerate(value)]
        return [] if isinstance(value, str) else [(path, value)]

    result["surface"].pop("removed")
    result["surface"].pop("power_nm", None)  # which is limited as metrics.power_nm
    for path, value in [
        each
        for group in ("surface", "residual", "metrics")
        for each in figures(group, result[group])
    ]:
        limits = ",".join(f"{path}{relation}{value!r}" for relation in ("<", "<=", ">=", ">"))
        judged = inspect(daemon, PART, limits=limits, **options)
        assert [line[3] for line in lines(judged)] == [False, True, True, False], path


@pytest.mark.parametrize(
    ("callout", "wanted"),
    [
        ("3/0.5(0.25/0.1) RMSi<20", {"a": 136.5175, "b": 68.25875, "c": 27.3035, "rmsi": 20}),
        ("3/ 0,5 (0,1)", {"a": 136.5175, "b": 27.3035}),
        ("3/-(1)", {"b": 273.035}),
        ("3/\u2013(-/2);RMSa \u2264 7.5 nm; rmst<=40", {"c": 546.07, "rmsa": 7.5, "rmst": 40}),
        ("3/\u2212\u00a0(1), RMSi<20", {"b": 273.035, "rmsi": 20}),
        ("3/100nm(50 nm)", {"a": 100, "b": 50}),
        ("3/150(45/12) nm", {"a": 150, "b": 45, "c": 12}),
        ("3/0,2(0,03) \u00b5m", {"a": 200, "b": 30}),
        ("3/40(12) fringes", {"a": 10921.4, "b": 3276.42}),
        ("3/0.25\u03bb(30 nm)", {"a": 136.5175, "b": 30}),
        ("3/ RMS i < 9 nm; RMS t < 0.1 fr", {"rmsi": 9, "rmst": 27.3035}),
        ("3/-(0.5) RMSa<3 (all \u00d8)", {"b": 136.5175, "rmsa": 3}),
        ("3/1 (all \u2300); RMSi<0.5 nm", {"a": 273.035, "rmsi": 0.5}),
    ],
)
def test_a_callout_is_in_fringes_of_the_drawings_wavelength(daemon, callout, wanted):
    result = inspect(daemon, PART, callout=callout, wavelength_nm=1064)
    assert {line[0]: line[2] for line in lines(result)} == pytest.approx(
        {f"metrics.iso.{name}_nm": limit for name, limit in wanted.items()}
    )
    iso = result["metrics"]["iso"]
    assert result["verdict"]["pass"] == all(iso[f"{name}_nm"] < wanted[name] for name in wanted)
    assert result["verdict"]["callout_wavelength_nm"] == 546.07


def test_the_callouts_wavelength_can_turn_the_verdict(daemon):
    assert not inspect(daemon, PART, callout="3/0.4")["verdict"]["pass"]
    verdict = inspect(daemon, PART, callout="3/0.4", callout_wavelength_nm=632.8)["verdict"]
    assert (verdict["pass"], verdict["callout_wavelength_nm"]) == (True, 632.8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"callout": "0.5(0.25)"}, 'expected 3/ after ""'),
        ({"callout": "3/0.5(0.25"}, 'a closing bracket after "3/0.5(0.25"'),
        ({"callout": "3/(0.25)"}, "a number of fringes or a dash"),
        ({"callout": "3/-0.5"}, "RMSt, RMSi or RMSa"),
        ({"callout": "3/100nm(50/20)"}, "nm on all of A, B and C"),
        ({"callout": "3/1e3"}, "RMSt, RMSi or RMSa"),
        ({"callout": "3/1 RMSi<5 RMSi<9"}, "at most once"),
        ({"callout": "3/1 RMSi>5"}, "expected <"),
        ({"callout": "3/1; \u03bb=632.8nm", "callout_wavelength_nm": 546}, "make them agree"),
        ({"callout": "3/1; \u03bb=1,064 nm"}, "from 100 to 20000 nm"),
        ({"callout": "3/1; \u03bb=633 nm; \u03bb=546 nm"}, "one wavelength"),
        ({"callout": "3/160"}, "more likely nm than fringes"),
        ({"callout": "3/-(25); \u03bb=633 nm"}, "more likely nm than fringes"),
        ({"callout": "3/2(1) RMSi<0.07"}, "write RMSi<0.07 nm or RMSi<0.07 fringes"),
        ({"callout": "3/5(4) RMSi<1.5"}, "could be in nm or in fringes"),
        ({"callout": "3/ RMSt<2"}, "could be in nm or in fringes"),
        ({"callout": "3/ PVr<0.5"}, "could be in nm or in fringes"),
        ({"callout": "3/-(0.5) (all \u00d8 20)"}, "add pixel_mm"),
        ({"callout": "3/1; all \u00f812,5 mm; all \u00f820"}, "one diameter"),
        ({"callout": "3/ PVr<30 nm", "remove": "tilt,astigmatism"}, "remove takes off form"),
        ({"callout": "13/1(0.5)"}, "quantity=wavefront"),
        ({"callout": "3/1(0.5)", "quantity": "wavefront"}, "write 13/"),
        ({"callout": "13/1 fringe", "quantity": "wavefront"}, "in waves or nm"),
        ({"limits": "metrics.power_nm<=25"}, "abs(metrics.power_nm)<=25"),
        ({"limits": "metrics.radius_m<9e3", "pixel_mm": 1}, "abs(metrics.radius_m)"),
        ({"limits": "metrics.seidel.focus_nm<9"}, "abs("),
        ({"limits": "metrics.seidel.spherical_nm<9"}, "abs("),
        ({"limits": "surface.valley_nm<9"}, "abs("),
        ({"limits": "fit.coefficients_nm[3]<9,fit.coefficients_nm[4]>-9"}, "abs("),
        ({"limits": "metrics.power_nm<25,abs(metrics.power_nm)>5"}, "abs("),
        ({"limits": "metrics.strehl>0.8"}, "use_wavelength_nm"),
        ({"callout": "3/-(-/-)"}, "some limit"),
        ({"limits": "surface.pv_nm=5"}, "one of <, <=, > and >="),
        ({"limits": "surface.pv_nm<63,3"}, "decimal point"),
        ({"limits": "surface.pv_nm<nan"}, "cannot read"),
        ({"limits": "surface.pv_nm<5,"}, "cannot read"),
        ({"limits": "pvr_nm<40"}, "the nearest is metrics.pvr_nm"),
        ({"limits": "fit.coefficients_nm[]<1"}, "position"),
        ({"limits": "abs(fit.coefficients_nm[36])<1"}, "from 0 to 35"),
        ({"limits": "metrics.bands[0].rms_nm<1", "pixel_mm": 1}, "needs bands_mm"),
        ({"limits": "metrics.subaperture.rms_nm<1", "pixel_mm": 1}, "needs window_mm"),
        ({"limits": "metrics.slope.rms_urad<1", "metrics": "all"}, "add pixel_mm"),
        ({"limits": "metrics.radius_m>1"}, "add pixel_mm"),
        ({"limits": ",".join([GOOD] * 33)}, "32 limits"),
    ],
)
def test_a_tolerance_that_cannot_be_judged_is_refused(daemon, options, words):
    assert words in daemon.post(npy(PART), **options).problem(400, "bad_option")


@pytest.mark.parametrize(
    ("callout", "quantity", "unit", "unit_nm"),
    [
        ("3/ 0.3(0.2); \u03bb = 1064 nm", "surface", "fringes", 532),
        ("3/0,3(0,2) lambda=1,064 \u00b5m", "surface", "fringes", 532),
        ("3/0.3(0.2) (\u03bb = 700 nm)", "surface", "fringes", 350),
        ("13/0.3(0.2) \u03bb=350nm", "wavefront", "waves", 350),
    ],
)
def test_lines_are_also_in_the_drawings_own_unit(daemon, callout, quantity, unit, unit_nm):
    verdict = inspect(daemon, PART, callout=callout + " RMSi<9", quantity=quantity)["verdict"]
    a, b, rms = verdict["limits"]
    assert (a["limit"], b["limit"]) == pytest.approx((0.3 * unit_nm, 0.2 * unit_nm))
    assert a["drawing"] == {"unit": unit, "limit": 0.3, "value": pytest.approx(120 / unit_nm)}
    assert b["drawing"]["value"] == pytest.approx(40 / unit_nm, rel=1e-5)
    assert (rms["limit"], "drawing" in rms) == (9, False)
    assert verdict["outcome"] == ("pass" if 0.3 * unit_nm > 120 else "fail")


ALL_LIMITS = "3/900(900/900) nm RMSt<900 RMSi<900 RMSa<900 PVr<900"


def on_fields(client, heights, callout, diameter_mm, **options):
    callout = f"{callout} (all \u00d8 {diameter_mm})"
    return inspect(client, heights, callout=callout, pixel_mm=0.5, **options)


def worst_of_every_field(heights, radius, aspect):
    """With a field on each pixel about which it lies within the outline."""
    half = int(radius / aspect), int(radius)
    circle = (half[1], half[0], radius)
    disc = oracle.within((2 * half[0] + 1, 2 * half[1] + 1), circle, aspect)
    centres = ndimage.binary_erosion(ndimage.binary_fill_holes(np.isfinite(heights)), disc)
    found = []
    for top, left in np.argwhere(centres) - half:
        field = np.where(disc, heights[top:, left:][: len(disc), : disc.shape[1]], np.nan)
        level = less(field, circle, [(0, 0), (1, 1), (1, -1)], aspect)
        metrics = form_metrics(field, level, circle, aspect)
        found.append(metrics["iso"] | {"pvr_nm": metrics["pvr_nm"]})
    return {name: max(each[name] for each in found) for name in found[0]}, len(found)


@pytest.mark.parametrize(("shape", "aspect"), [((28, 31), 1), ((24, 33), 1.25)])
def test_all_diameter_limits_the_worst_of_the_test_fields(engine, shape, aspect):
    """Fields under 16 pixels across lie on every pixel."""
    heights = rough_part(shape, aspect, dropouts=0.005)
    result = on_fields(engine, heights, ALL_LIMITS, 7.6, pixel_aspect=aspect)
    worst, count = worst_of_every_field(heights, 7.6, aspect)
    wanted = worst | {"diameter_mm": 7.6, "count": count}
    assert result["metrics"]["test_fields"] == pytest.approx(wanted, rel=1e-4)
    assert {line["figure"]: line["value"] for line in result["verdict"]["limits"]} == pytest.approx(
        {f"metrics.test_fields.{name}": value for name, value in worst.items()}, rel=1e-4
    )
    whole = inspect(engine, heights, metrics="iso", pixel_aspect=aspect)["metrics"]["iso"]
    assert result["metrics"]["iso"] == pytest.approx(whole)


def test_a_sphere_and_a_saddle_shrink_with_the_square_of_the_test_field(engine):
    result = on_fields(engine, PART, "3/20(7) nm", 40)
    assert [line["value"] for line in result["verdict"]["limits"]] == pytest.approx(
        [120 * 0.4**2, 40 * 0.4**2], rel=1e-3
    )
    assert (result["verdict"]["outcome"], result["warnings"]) == ("pass", [])


@pytest.mark.lengthy
@pytest.mark.parametrize("diameter_mm", [15, 40, 92])
@pytest.mark.parametrize("angle_deg", [0, 23, 131, 250])
def test_the_test_fields_reach_a_chip_at_the_rim(daemon, diameter_mm, angle_deg):
    row, column = np.indices(PART.shape) - 100
    chip = abs(column + 1j * row - 99 * np.exp(1j * np.radians(angle_deg))) < 1.5
    result = on_fields(daemon, PART * 0.01 + 50 * chip, "3/-(45) nm", diameter_mm)
    assert result["verdict"]["outcome"] == "fail"


@pytest.mark.parametrize("diameter_mm", [99.2, 100, 250])
def test_a_test_field_as_large_as_the_aperture_is_the_aperture(daemon, diameter_mm):
    result = on_fields(daemon, PART, "3/130(30) nm", diameter_mm)
    found = [(line["value"], line["outcome"]) for line in result["verdict"]["limits"]]
    assert found == [(pytest.approx(120, abs=1e-3), "pass"), (pytest.approx(40, abs=1e-3), "fail")]


@pytest.mark.parametrize(
    ("diameter_mm", "options", "cause"),
    [
        (3, {}, "under 8 pixels across"),
        (4, {}, "over 25,000"),
        (30, {"obscuration": 0.6}, "do not fit within the part"),
    ],
)
def test_test_fields_that_cannot_be_measured_withhold_their_lines(
    daemon, diameter_mm, options, cause
):
    result = on_fields(daemon, PART, "3/1(1)", diameter_mm, limits=GOOD, **options)
    verdict = result["verdict"]
    assert [line["outcome"] for line in verdict["limits"]] == ["pass", "undecided", "undecided"]
    assert (verdict["outcome"], verdict["doubts"]) == ("undecided", ["no_value"])
    assert cause in warnings(result)["no_value"]


def test_an_arm_that_is_narrower_than_the_test_fields_is_a_doubt(daemon):
    heights = PART[60:140, 40:160].copy()
    heights[20:, 70:] = np.nan
    assert on_fields(daemon, heights, "3/1(1)", 20)["verdict"]["doubts"] == ["part_left_out"]
    assert on_fields(daemon, heights[:, :70], "3/1(1)", 30)["verdict"]["outcome"] == "pass"


def test_limits_on_test_fields_and_on_the_whole_do_not_replace_each_other(daemon):
    def again(parent, callout):
        path = f"{MEASUREMENTS}/{parent['id']}/reanalyze"
        return daemon.request("POST", path, callout=callout)

    whole = inspect(daemon, PART, callout="3/-(30) nm", pixel_mm=0.5)
    both = again(whole, "3/20(7) nm all \u00d8 40").ok()
    assert [(line[0], line[3]) for line in lines(both)] == [
        ("metrics.iso.b_nm", False),
        ("metrics.test_fields.a_nm", True),
        ("metrics.test_fields.b_nm", True),
    ]
    for callout in ("3/1(1)", "3/-(1) all \u00d8 40", "3/1(1) all \u00d8 30"):
        assert "would lose" in again(both, callout).problem(400, "bad_option")
    assert len(lines(again(both, "3/1(1) all \u00d8 40").ok())) == 3


def test_a_callout_can_limit_pvr(daemon):
    (line,) = inspect(daemon, PART, callout="3/ PVr < 0.5 fringes")["verdict"]["limits"]
    assert (line["figure"], line["outcome"]) == ("metrics.pvr_nm", "fail")
    assert (line["limit"], line["value"]) == pytest.approx((136.5175, 140), rel=1e-5)


POWER = "metrics.power_nm"


@pytest.mark.parametrize(
    ("lower", "upper", "in_force"),
    [
        (BAD, "surface.rms_nm<90", f"{BAD},surface.rms_nm<90"),
        (f"{BAD},surface.rms_nm<90", GOOD, f"surface.rms_nm<90,{GOOD}"),
        (BAD, "surface.pv_nm<=150", "surface.pv_nm<=150"),
        (BAD, "surface.pv_nm>5", f"{BAD},surface.pv_nm>5"),
        (BAD, "none", None),
        (BAD, "", None),
        (BAD, "None, surface.rms_nm<90", "surface.rms_nm<90"),
        (f"{POWER}>-50", f"{POWER}<50", f"{POWER}>-50,{POWER}<50"),
        (f"abs({POWER})<50", f"{POWER}<70", f"abs({POWER})<50,{POWER}<70"),
        (f"{POWER}>-50,{POWER}<50", f"abs({POWER})<130", f"abs({POWER})<130"),
        (f"{POWER}>10", f"abs({POWER})<130", f"{POWER}>10,abs({POWER})<130"),
        (
            "abs(fit.coefficients_nm[3])<9,abs(fit.coefficients_nm[4])<9",
            "abs(fit.coefficients_nm[4])<30",
            "abs(fit.coefficients_nm[3])<9,abs(fit.coefficients_nm[4])<30",
        ),
    ],
)
def test_limits_add_to_a_profiles_and_to_a_parents(daemon, lower, upper, in_force):
    daemon.request("PUT", "/v1/profiles/layered", json.dumps({"limits": lower}).encode()).ok()
    parent = inspect(daemon, PART, limits=lower)
    alone = inspect(daemon, PART, limits=in_force or "none")
    for result in (
        inspect(daemon, PART, profile="layered", limits=upper),
        daemon.request("POST", f"{MEASUREMENTS}/{parent['id']}/reanalyze", limits=upper).ok(),
    ):
        assert result["options"].get("limits") == in_force
        assert result.get("verdict") == alone.get("verdict")


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"callout": "3/-(1); \u03bb=600 nm"}, {"a": 100, "b": 300, "rmsi": 20}),
        ({"callout": "3/130(50) nm RMSi<30"}, {"a": 130, "b": 50, "rmsi": 30}),
        ({"callout": "none, 3/-(50 nm)"}, {"b": 50}),
        ({"limits": "metrics.iso.c_nm<5"}, {"a": 100, "b": 25, "c": 5, "rmsi": 20}),
        ({"callout": "none", "limits": "metrics.iso.c_nm<5"}, {"c": 5}),
    ],
)
def test_a_callout_drops_nothing_that_the_profiles_drawing_limits(daemon, options, wanted):
    drawing = {"callout": "3/0.4(0.1) RMSi<20; \u03bb=500 nm"}
    daemon.request("PUT", "/v1/profiles/drawn", json.dumps(drawing).encode()).ok()
    found = sorted(lines(inspect(daemon, PART, profile="drawn", **options)))
    assert [(line[0], line[2]) for line in found] == [
        (f"metrics.iso.{name}_nm", pytest.approx(limit)) for name, limit in wanted.items()
    ]


def test_unset_drops_what_a_profile_or_a_parent_would_hand_down(daemon):
    held = {"wavelength_nm": 633, "invert": True, "remove": "piston,tilt,power", "limits": BAD}
    daemon.request("PUT", "/v1/profiles/held", json.dumps(held).encode()).ok()
    parent = inspect(daemon, PART, profile="held", keep="frame")
    again = f"{MEASUREMENTS}/{parent['id']}/reanalyze"
    asked = {"unset": "Wavelength-nm, remove,limits", "limits": "surface.rms_nm<900"}
    for result in (
        inspect(daemon, PART, profile="held", **asked),
        daemon.request("POST", again, **asked).ok(),
    ):
        assert result["input"]["wavelength_nm"] is None
        assert result["surface"]["pv_nm"] == pytest.approx(140, abs=0.01)
        assert result["fit"]["coefficients_nm"][3] == pytest.approx(60, abs=0.01)
        assert [line[0] for line in lines(result)] == ["surface.rms_nm"]
    bare = daemon.request("POST", again, unset="all", unit="nm").ok()
    assert bare["fit"]["coefficients_nm"][3] == pytest.approx(-60, abs=0.01)
    assert "verdict" not in bare
    for reply in (
        daemon.request("POST", again, unset="trims"),
        daemon.request("PUT", "/v1/profiles/slip", b'{"unset": "trims"}'),
    ):
        assert 'the nearest is "trim"' in reply.problem(400, "unknown_option")


def test_an_unset_basis_is_no_longer_recorded(daemon):
    daemon.request("PUT", "/v1/bases/own", npy(np.nan_to_num(PART)[None])).ok()
    parent = inspect(daemon, PART, basis="own", keep="frame")
    result = daemon.request("POST", f"{MEASUREMENTS}/{parent['id']}/reanalyze", unset="basis").ok()
    assert (result["fit"]["basis"], result["resources"]) == ("fringe", {})


@pytest.mark.parametrize("profile", [{"limits": "surface.pv<5"}, {"callout": "3/80(40)"}])
def test_a_profile_whose_tolerances_cannot_be_read_is_refused(daemon, profile):
    reply = daemon.request("PUT", "/v1/profiles/unread", json.dumps(profile).encode())
    assert next(iter(profile)) in reply.problem(400, "bad_option")


@pytest.mark.parametrize("figure", ["pvr_nm", "seidel.coma_nm", "iso.c_nm"])
def test_a_figure_with_no_value_is_neither_a_pass_nor_a_fail(engine, figure):
    ring = np.where(np.hypot(*(np.indices(PART.shape) - 100)) > 94, PART, np.nan)
    for other, outcome in ((GOOD, "undecided"), ("surface.pv_nm<10", "fail")):
        limits = f"metrics.{figure}<1e6,{other}"
        verdict = inspect(engine, ring, limits=limits, accept="no_value")["verdict"]
        assert (verdict["outcome"], verdict["doubts"]) == (outcome, ["no_value"])
        assert (verdict["limits"][0]["value"], verdict["limits"][0]["outcome"]) == (
            None,
            "undecided",
        )


@pytest.mark.parametrize(
    "figure",
    ["metrics.iso.b_nm", "metrics.pvr_nm", "abs(metrics.power_nm)", "abs(fit.coefficients_nm[4])"],
)
def test_form_after_a_high_pass_is_neither_a_pass_nor_a_fail(daemon, figure):
    limits = f"{figure}<1e3,{figure}>1e3,surface.rms_nm<50"
    verdict = inspect(daemon, PART, limits=limits, highpass_px=15, accept="form_filtered")[
        "verdict"
    ]
    assert [line["outcome"] for line in verdict["limits"]] == ["undecided", "undecided", "pass"]


def test_verdicts_are_stored_filtered_and_counted(state):
    with Daemon(state_dir=state) as daemon:
        results = [
            inspect(daemon, PART, limits=limits, source=source, part=part)
            for limits in (GOOD, BAD, "none")
            for source in "ab"
            for part in "pq"
        ]
        results.append(daemon.finished(daemon.submit(npy(PART), limits=BAD, source="a")))
        unstored = inspect(daemon, PART, limits=BAD, keep="none")
        results.append(daemon.request("POST", f"{MEASUREMENTS}/{unstored['id']}/keep").ok())
        counters = daemon.get("/metrics").body.decode()
        assert 'flatd_verdicts_total{source="a",verdict="fail"} 3\n' in counters
    with Daemon(state_dir=state) as daemon:
        for verdict in ("pass", "fail"):
            for filters in ({}, {"source": "a"}, {"part": "q"}, {"source": "b", "part": "p"}):
                assert [
                    (each["id"], each["verdict"])
                    for each in daemon.history(verdict=verdict, **filters)
                ] == [
                    (each["id"], each["verdict"])
                    for each in results
                    if each.get("verdict", {}).get("pass") == (verdict == "pass")
                    and filters.items() <= each.items()
                ]
        result = inspect(daemon, PART, callout="3/1")
        rows = list(
            csv.DictReader(io.StringIO(daemon.get(MEASUREMENTS, format="csv").body.decode()))
        )
        assert [row["verdict"] for row in rows[:4]] == ["pass", "fail", "fail", ""]
        assert (float(rows[0]["iso_b_nm"]), rows[0]["pvr_nm"]) == (
            result["metrics"]["iso"]["b_nm"],
            "",
        )


def test_flatctl_exits_with_4_when_all_was_measured_and_a_part_fails(daemon, tmp_path):
    part, fine = tmp_path / "part.npy", tmp_path / "fine.npy"
    part.write_bytes(npy(PART))
    fine.write_bytes(npy(PART / 10))

    def run(*words):
        unit = ["--unit", "nm"] if words[0] == "measure" else []
        return flatctl(*words, *unit, url=daemon.url)

    status, out, _ = run("measure", part, "--limits", GOOD, "--metrics", "all", "--pixel-mm", "1")
    assert (status, "PASS" in out, "FAIL" in out, "rmsi_nm 8.1" in out) == (0, True, False, True)
    status, out, _ = run("measure", part, "--callout", "3/0.4", "--source", "judged")
    assert (status, "546.07" in out) == (4, True)
    assert "FAIL      metrics.iso.a_nm is 120, and must be <= 109.214 (margin -10.79)" in out
    assert run("show", "--source", "judged")[0] == 4
    status, out, _ = run("list", "--source", "judged", "--verdict", "fail")
    assert (status, out.count("FAIL")) == (0, 1)
    for flags in (["--json"], ["--brief"], ["--csv", "-"]):
        status, _, errors = run("measure", part, fine, "--limits", BAD, *flags)
        assert (status, errors) == (4, "flatctl: 1 of the 2 files is out of tolerance\n")
    assert run("measure", part, tmp_path / "absent", "--limits", BAD)[0] == 1
    assert run("simulate", "--coefficients", "power=90", "--limits", BAD)[0] == 4
