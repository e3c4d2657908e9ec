"""Guard bands around limits, and limits in waves or fringes."""

import json
import math

import flatd
import numpy as np
import pytest

from support import oracle
from support.daemon import MEASUREMENTS, flatctl
from support.files import npy, warnings
from support.flats import post_average
from support.inspection import inspect

# PV is 140 nm, power is -120 nm, A is 120 nm and B is 40 nm.
PART = oracle.part((101, 101), (50, 50, 50), {(2, 0): -60, (2, 2): 20}).astype(np.float32)


def only_line(result):
    (line,) = result["verdict"]["limits"]
    return line


def uncertainties(result):
    return {line["figure"]: line.get("uncertainty") for line in result["verdict"]["limits"]}


def store(daemon, name, **options):
    return daemon.request("PUT", f"/v1/profiles/{name}", json.dumps(options).encode())


def again(daemon, parent, **options):
    return daemon.request("POST", f"{MEASUREMENTS}/{parent['id']}/reanalyze", **options).ok()


@pytest.mark.parametrize(
    ("limit", "figure", "bounds"),
    [
        ("surface.pv_nm<", "surface.pv_nm", (145, 143, 137, 135)),
        ("surface.pv_nm>=", "Surface.PV_nm", (135, 137, 143, 145)),
        ("abs(metrics.power_nm)<=", "metrics.power_nm", (125, 123, 117, 115)),
        ("metrics.power_nm>", "abs(metrics.power_nm)", (-125, -123, -117, -115)),
        ("abs(fit.coefficients_nm[4])<", "fit.coefficients_nm[4]", (25, 23, 17, 15)),
    ],
)
def test_a_value_near_its_limit_on_either_side_is_undecided(daemon, limit, figure, bounds):
    for bound, outcome in zip(bounds, ("pass", "undecided", "undecided", "fail"), strict=True):
        result = inspect(daemon, PART, limits=f"{limit}{bound}", uncertainty=f"{figure}:4")
        line, verdict = only_line(result), result["verdict"]
        assert (verdict["outcome"], verdict["pass"]) == (outcome, outcome == "pass")
        assert (line["uncertainty"], line["within_uncertainty"]) == (4, outcome == "undecided")
        assert (verdict["doubts"], result["warnings"]) == ([], [])


def test_the_guard_band_includes_its_ends(daemon):
    pv = inspect(daemon, PART)["surface"]["pv_nm"]
    for bound, beyond in ((pv + 4, "pass"), (pv - 4, "fail")):
        assert abs(bound - pv) == 4
        for uncertainty, outcome in ((4, "undecided"), (math.nextafter(4, 0), beyond)):
            options = {"uncertainty": f"surface.pv_nm:{uncertainty!r}"}
            result = inspect(daemon, PART, limits=f"surface.pv_nm<={bound!r}", **options)
            assert result["verdict"]["outcome"] == outcome


def test_accept_does_not_lift_it_and_a_sure_miss_still_fails(daemon):
    options = {"uncertainty": "surface.pv_nm:4", "accept": "trim_decides,fringe_step,no_value"}
    near = inspect(daemon, PART, limits="surface.pv_nm<142,surface.rms_nm<99", **options)
    assert [line["outcome"] for line in near["verdict"]["limits"]] == ["undecided", "pass"]
    assert "within_uncertainty" not in near["verdict"]["limits"][1]
    assert [line["figure"] for line in flatd.within_uncertainty(near)] == ["surface.pv_nm"]
    missed = inspect(daemon, PART, limits="surface.pv_nm<142,surface.rms_nm<1", **options)
    assert (flatd.outcome(near), flatd.outcome(missed)) == ("undecided", "fail")


def test_it_guards_a_callout_also_on_test_fields(daemon):
    result = inspect(daemon, PART, callout="3/200(42) nm", uncertainty="metrics.iso.b_nm:3")
    assert [line["outcome"] for line in result["verdict"]["limits"]] == ["pass", "undecided"]
    # On half of the diameter, B is a quarter.
    fields = {"callout": "3/-(12) nm all Ø 50", "pixel_mm": 1}
    for uncertainty, outcome in (
        ("metrics.iso.b_nm:3", "undecided"),
        ("metrics.test_fields.b_nm:3", "undecided"),
        ("metrics.iso.b_nm:3,metrics.test_fields.b_nm:1", "pass"),
    ):
        result = inspect(daemon, PART, uncertainty=uncertainty, **fields)
        assert result["verdict"]["outcome"] == outcome
    assert only_line(again(daemon, result, uncertainty="metrics.iso.b_nm:5"))["uncertainty"] == 5


def test_it_guards_each_part_and_an_average(daemon):
    options = {"limits": "surface.pv_nm<142", "uncertainty": "surface.pv_nm:4"}
    gap = np.full((101, 40), np.nan, np.float32)
    tray = inspect(daemon, np.hstack([PART / 2, gap, PART]), parts="each", **options)
    assert [part["verdict"]["outcome"] for part in tray["parts"]] == ["pass", "undecided"]
    assert (tray["worst_part"], only_line(tray)["within_uncertainty"]) == (2, True)
    ids = [inspect(daemon, PART + step, keep="frame")["id"] for step in (0, 1)]
    body = json.dumps({"ids": ids}).encode()
    mean = daemon.request("POST", "/v1/averages", body, **options).ok()
    assert (mean["verdict"]["outcome"], mean["verdict"]["doubts"]) == ("undecided", [])


def test_a_trim_cannot_take_a_part_out_of_the_guard_band(daemon):
    options = {"limits": "surface.pv_nm<142", "clear_aperture": 0.99, "trim": 5}
    assert inspect(daemon, PART, **options)["verdict"]["outcome"] == "pass"
    result = inspect(daemon, PART, uncertainty="surface.pv_nm:8", **options)
    assert only_line(result)["margin"] > 8
    assert result["verdict"]["doubts"] == ["trim_decides"]


@pytest.mark.parametrize(
    ("upper", "pv", "rms"),
    [
        (None, 4, 0.5),
        ("surface.pv_um:0.002", 2, 0.5),
        ("none, surface.rms_nm:3", None, 3),
        ("none", None, None),
        ("", None, None),
    ],
)
def test_uncertainties_layer_figure_by_figure(daemon, upper, pv, rms):
    lower = {
        "limits": "surface.pv_nm<200,surface.rms_nm<99",
        "uncertainty": "surface.pv_nm:4,surface.rms_waves:0.001",
        "wavelength_nm": 500,
    }
    store(daemon, "guarded", **lower).ok()
    own = {} if upper is None else {"uncertainty": upper}
    for result in (
        inspect(daemon, PART, profile="guarded", **own),
        again(daemon, inspect(daemon, PART, **lower), **own),
    ):
        assert uncertainties(result) == {"surface.pv_nm": pv, "surface.rms_nm": rms}
        echoed = {name: result["options"].get(name, "") for name in lower}
        assert inspect(daemon, PART, **echoed)["verdict"] == result["verdict"]


@pytest.mark.parametrize(
    ("uncertainty", "words"),
    [
        ("surface.pv:4", "the nearest is surface.pv_nm"),
        ("pv_nm:4", "the nearest is surface.pv_nm"),
        ("A:5", "the nearest is metrics.iso.a_nm"),
        ("B:5", "the nearest is metrics.iso.b_nm"),
        ("c:5", "the nearest is metrics.iso.c_nm"),
        ("b_nm:5", "the nearest is metrics.iso.b_nm"),
        ("RMSi:5", "the nearest is metrics.iso.rmsi_nm"),
        ("RMSt:5", "the nearest is metrics.iso.rmst_nm"),
        ("PVr:5", "the nearest is metrics.pvr_nm"),
        ("power:5", "the nearest is metrics.power_nm"),
        ("PV:5", "the nearest is surface.pv_nm"),
        ("RMS:5", "the nearest is surface.rms_nm"),
        ("surface.pv_nm:0", "above 0"),
        ("surface.pv_nm:-4", "above 0"),
        ("surface.pv_nm:0,5", "decimal point"),
        ("surface.pv_nm:4,5,surface.rms_nm:1", "decimal point"),
        ("surface.pv_nm:nan", "cannot read"),
        ("surface.pv_nm:4%", "cannot read"),
        ("surface.pv_nm:4;surface.rms_nm:1", "cannot read"),
        ("surface.pv_nm", "cannot read"),
        ("4", "cannot read"),
        ("surface.pv_nm:4,abs(surface.pv_waves):0.1", "surface.pv_nm is given twice"),
        ("metrics.strehl:0.1 waves", "not a height"),
        (",".join(f"fit.coefficients_nm[{i}]:1" for i in range(33)), "32 figures"),
    ],
)
def test_an_uncertainty_that_cannot_be_read_is_refused(daemon, uncertainty, words):
    for reply in (
        daemon.post(npy(PART), uncertainty=uncertainty),
        store(daemon, "unread", uncertainty=uncertainty),
    ):
        assert words in reply.problem(400, "bad_option")


@pytest.mark.parametrize("amount", ["0.02 fringes", "0.01 waves"])
def test_a_callout_and_its_uncertainty_never_count_two_sizes_of_fringe(daemon, amount):
    options = {"callout": "3/-(1)", "uncertainty": f"metrics.iso.b_nm:{amount}"}
    for drawn in ({}, {"callout_wavelength_nm": 546.07}):
        reply = daemon.post(npy(PART), wavelength_nm=632.8, **options, **drawn)
        assert "write it in nm" in reply.problem(400, "bad_option")
    agreed = inspect(daemon, PART, wavelength_nm=632.8, callout_wavelength_nm=632.8, **options)
    assert only_line(agreed)["uncertainty"] == pytest.approx(6.328)


def test_an_uncertainty_of_the_wrong_figure_does_not_go_unseen(daemon):
    for options in (
        {"callout": "3/1(0.5)", "uncertainty": "surface.pv_nm:4"},
        {"callout": "3/1", "uncertainty": "metrics.power_nm:4"},
        {"limits": "metrics.pvr_raw_nm<200", "uncertainty": "metrics.pvr_nm:4"},
        {"limits": "metrics.iso.b_nm<200", "uncertainty": "metrics.test_fields.b_nm:4"},
    ):
        assert "another figure" in daemon.post(npy(PART), **options).problem(400, "bad_option")
    limits = "surface.pv_nm<142"
    noted = inspect(daemon, PART, limits=limits, uncertainty="surface.rms_nm:4")
    assert "surface.pv_nm was judged with none" in warnings(noted)["option_ignored"]
    spare = inspect(daemon, PART, limits=limits, uncertainty="surface.rms_nm:4,surface.pv_nm:1")
    assert (spare["verdict"]["outcome"], spare["warnings"]) == ("pass", [])


@pytest.mark.parametrize(
    ("figure", "amount", "drawn"),
    [
        ("surface.pv_nm", "0.25waves", (0.25, "waves")),
        (" surface.pv_nm ", " 0.25\u00a0Wave ", (0.25, "waves")),
        ("surface.pv_nm", "λ/4", (0.25, "waves")),
        ("surface.pv_nm", "1/4 λ", (0.25, "waves")),
        ("surface.pv_waves", "0.25", (0.25, "waves")),
        ("surface.pv_waves", "0.25 waves", (0.25, "waves")),
        ("surface.pv_nm", "0.5 fringes", (0.5, "fringes")),
        ("surface.pv_fringes", ".5", (0.5, "fringes")),
        ("surface.pv_nm", "150 nm", None),
        ("surface.pv_nm", "0.15 µm", None),
        ("surface.pv_um", "1.5e-1", None),
    ],
)
def test_a_height_can_be_written_in_any_unit(daemon, figure, amount, drawn):
    texts = {"limits": f"{figure}<{amount}", "uncertainty": f"{figure}: ±{amount}"}
    result = inspect(daemon, PART, wavelength_nm=600, **texts)
    layered = again(daemon, result, limits="surface.rms_nm<99", uncertainty="surface.rms_nm:1")
    for line in (only_line(result), layered["verdict"]["limits"][0]):
        assert (line["figure"], line["limit"], line["uncertainty"]) == ("surface.pv_nm", 150, 150)
        assert line.get("drawing") == (
            drawn
            and {
                "limit": drawn[0],
                "unit": drawn[1],
                "value": pytest.approx(drawn[0] * 140 / 150),
                "wavelength_nm": 600,
            }
        )


def test_a_profile_in_waves_follows_each_measurements_wavelength(daemon):
    store(daemon, "quarter", limits="surface.pv_waves<0.25,abs(fit.coefficients_waves[4])<1").ok()
    options = {"profile": "quarter", "limits": "surface.rms_nm<99"}
    red = inspect(daemon, PART, wavelength_nm=632.8, **options)
    green = inspect(daemon, PART, wavelength_nm=532, **options)
    for result, nm, outcome in (
        (red, 632.8, "pass"),
        (green, 532, "fail"),
        (again(daemon, red, wavelength_nm=532), 532, "fail"),
    ):
        assert [line["limit"] for line in result["verdict"]["limits"]] == [nm / 4, nm, 99]
        assert result["verdict"]["outcome"] == outcome
    replaced = again(daemon, green, limits="surface.pv_nm<150")
    assert [line["limit"] for line in replaced["verdict"]["limits"]] == [532, 99, 150]


def test_an_average_of_maps_in_different_light_has_no_waves(daemon):
    red, alike, green = (
        inspect(daemon, PART + i, wavelength_nm=nm)["id"] for i, nm in enumerate((632.8, 633, 532))
    )
    limits = "surface.pv_waves<0.25"
    assert only_line(post_average(daemon, [red, alike], limits=limits).ok())["limit"] == 158.2
    for ids in ([red, green, alike], [green, red]):
        reply = post_average(daemon, ids, limits=limits)
        assert "no wavelength" in reply.problem(400, "bad_option")


def test_a_fringe_is_the_measurements_wedge_and_a_callout_keeps_its_own(daemon):
    options = {"unit": "fringes", "wedge": 0.25, "wavelength_nm": 600, "callout": "3/1"}
    result = inspect(daemon, PART / 150, limits="surface.pv_fringes<1", **options)
    own, drawn = result["verdict"]["limits"]
    assert (own["limit"], own["drawing"]["value"]) == pytest.approx((150, 140 / 150))
    assert drawn["limit"] == 546.07 / 2


@pytest.mark.parametrize(
    ("amount", "options", "words"),
    [
        ("1 wave", {"wavelength_nm": None}, "no wavelength"),
        ("1 fringe", {"wavelength_nm": None, "use_wavelength_nm": 600}, "no wavelength"),
        ("1 wave", {"use_wavelength_nm": 355}, "use_wavelength_nm"),
        ("1 fringe", {"callout_wavelength_nm": 546.07}, "callout_wavelength_nm"),
        ("1 fringe", {"quantity": "wavefront"}, "how often the light passes"),
        ("1 fringe", {"incidence_deg": 60}, "incidence_deg"),
        ("1e308 waves", {}, "too large"),
        ("0,1 waves", {}, "decimal point"),
        ("1/10", {}, "cannot read"),
        ("λ/0", {}, "cannot read"),
        ("1 mm", {}, "cannot read"),
    ],
)
def test_an_amount_whose_height_is_not_certain_is_refused(daemon, amount, options, words):
    for texts in (
        {"limits": f"surface.pv_nm<{amount}"},
        {"limits": "surface.pv_nm<200", "uncertainty": f"surface.pv_nm:{amount}"},
    ):
        asked = {"wavelength_nm": 600} | options | texts
        reply = daemon.post(npy(PART), **{name: asked[name] for name in asked if asked[name]})
        assert words in reply.problem(400, "bad_option")


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ("surface.pv_waves<0.25 fringes", "write the unit once"),
        ("aperture.radius<5 nm", "not a height"),
        ("metrics.strehl_waves>0.8", "no figure"),
        ("metrics.power_waves<0.1", "abs(metrics.power_nm)<0.1waves"),
    ],
)
def test_a_unit_that_does_not_suit_the_figure_is_refused(daemon, limits, words):
    reply = daemon.post(npy(PART), limits=limits, wavelength_nm=600)
    assert words in reply.problem(400, "bad_option")


def test_flatctl_gives_the_guard_band_as_the_reason(daemon, tmp_path):
    np.save(tmp_path / "near.npy", PART)
    flags = ["--unit", "nm", "--wavelength-nm", "568", "--limits", "surface.pv_nm<λ/4"]
    flags += ["--uncertainty", "surface.pv_nm:4", "--source", "near"]
    status, table, _ = flatctl("measure", tmp_path / "near.npy", *flags, url=daemon.url)
    assert status == 5
    assert "UNDECIDED; within uncertainty of the limit: surface.pv_nm\n" in table
    line = "against 0.25 waves at 568 nm; within its uncertainty of 4\n"
    assert line in table
    assert (
        "within uncertainty: surface.pv_nm"
        in flatctl("list", "--source", "near", url=daemon.url)[1]
    )
