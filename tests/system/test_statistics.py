"""A lot's statistics and the gauge study, against NumPy and published examples."""

import csv
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, Daemon, flatctl
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy, warnings
from support.fringes import camera, mirror
from support.lots import (
    AIAG_STUDY,
    GAUGE,
    NIST_FLOW_RATES,
    STATISTICS,
    measure_lot,
    measure_study,
    with_pv,
)

UNDER_60 = "surface.pv_nm<60"
NONE_LEFT_OUT = {"reanalysed": 0, "failed": 0, "no_value": 0, "doubted": 0}


@pytest.fixture
def lot(request):
    return request.node.name


def statistics(daemon, lot, **options):
    return daemon.get(STATISTICS, lot=lot, points=True, **options).ok()


def values(found):
    return [point["value"] for point in found["points"]]


def notes(found):
    return [note["code"] for note in found["notes"]]


def reanalyse(daemon, result, **options):
    return daemon.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", **options).ok()


def delete(daemon, result):
    assert daemon.request("DELETE", f"{MEASUREMENTS}/{result['id']}").status == 204


def check_against_numpy(found, x, lower=None, upper=None):
    x = np.array(x)
    within = np.abs(np.diff(x)).mean() / 1.128
    room = min(
        np.inf if upper is None else upper - x.mean(), np.inf if lower is None else x.mean() - lower
    )
    wanted = {"count": len(x), "mean": x.mean(), "sd": x.std(ddof=1), "min": min(x), "max": max(x)}
    if np.isfinite(room):
        wanted |= {"cpk": room / 3 / within, "ppk": room / 3 / x.std(ddof=1)}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=1e-9)
    assert found["limits"] == pytest.approx({"lower": lower, "upper": upper})
    chart, histogram = found["chart"], found["histogram"]
    assert [chart["lower"], chart["centre"], chart["upper"]] == pytest.approx(
        x.mean() + np.array([-3, 0, 3]) * within, rel=1e-9
    )
    beyond = np.flatnonzero(np.abs(x - x.mean()) > 3 * within)
    assert [point["index"] for point in chart["beyond"]] == beyond.tolist()
    assert histogram["counts"] == np.histogram(x, histogram["edges"])[0].tolist()
    assert sum(histogram["counts"]) == len(x)


def test_the_individuals_chart_of_the_nist_handbook(daemon, lot):
    measure_lot(daemon, NIST_FLOW_RATES, lot=lot)
    chart = statistics(daemon, lot)["chart"]
    published = {"centre": 50.81, "moving_range": 1.8778, "lower": 45.8159, "upper": 55.8041}
    assert chart == pytest.approx(published | {"beyond_count": 0, "beyond": []}, abs=1e-4)


@pytest.mark.parametrize(
    ("limits", "lower", "upper"),
    [
        (UNDER_60, None, 60),
        ("surface.pv_nm>45", 45, None),
        ("surface.pv_nm>48,surface.pv_nm<=70,surface.pv_nm<65", 48, 65),
        ("abs(surface.pv_nm)<0.1 waves", None, 63.28),
    ],
)
def test_a_lot_agrees_with_numpy(daemon, lot, limits, lower, upper):
    planted = np.random.default_rng(2).normal(50, 2, 30)
    planted[[7, 20]] = 75, 30
    results = measure_lot(daemon, planted, lot=lot, limits=limits, wavelength_nm=632.8)
    daemon.measure(with_pv(500), lot=f"{lot} 2", limits=limits, wavelength_nm=632.8)
    found = statistics(daemon, lot)
    assert values(found) == pytest.approx(planted, rel=1e-5)
    check_against_numpy(found, [each["surface"]["pv_nm"] for each in results], lower, upper)
    passes = (planted > (lower or 0)) & (planted < (upper or np.inf))
    assert found["yield"] == pytest.approx(passes.mean())
    assert found["outcomes"] == {"pass": passes.sum(), "fail": (~passes).sum(), "undecided": 0}
    assert [(point["id"], point["seq"], point["part"]) for point in found["chart"]["beyond"]] == [
        (results[i]["id"], results[i]["seq"], f"P{i + 1}") for i in (7, 20)
    ]
    assert (found["left_out"], found["notes"]) == (NONE_LEFT_OUT, [])
    assert statistics(daemon, lot, part_prefix="P2")["count"] == 11
    assert statistics(daemon, lot, after=results[9]["seq"], verdict="pass")["count"] == sum(
        passes[10:]
    )


def test_every_figure_of_a_result_has_statistics(daemon, lot):
    def figures(value, path):
        if isinstance(value, dict):
            for name, member in value.items():
                yield from figures(member, f"{path}.{name}")
        elif isinstance(value, list):
            for position, member in enumerate(value):
                yield from figures(member, f"{path}[{position}]")
        elif isinstance(value, float) and not path.endswith("_mm"):
            yield path, value

    options = {"metrics": "all", "pixel_mm": 1, "wavelength_nm": 632.8, "bands_mm": "3-9"}
    options |= {"callout": "3/9(9) (all Ø 30)", "limits": "abs(fit.coefficients_nm[4])<99"}
    result = daemon.measure(npy(flat()), lot=lot, **options)
    named = {name: result[name] for name in ("surface", "residual", "metrics")}
    named["fit"] = {"coefficients_nm": result["fit"]["coefficients_nm"]}
    wanted = {path[1:]: value for path, value in figures(named, "")}
    assert {"metrics.test_fields.b_nm", "metrics.bands[0].rms_nm"} < set(wanted)
    assert {path: statistics(daemon, lot, figure=path)["mean"] for path in wanted} == wanted


def test_limits_on_a_magnitude_and_from_a_callout(daemon, lot):
    limits = {"limits": "abs(metrics.power_nm)<70", "callout": "3/-(0.2)"}
    results = measure_lot(daemon, [40, -52, 47, -44, 55], lot=lot, **limits)
    power = np.array([each["metrics"]["power_nm"] for each in results])
    check_against_numpy(statistics(daemon, lot, figure="metrics.power_nm"), power, -70, 70)
    found = statistics(daemon, lot, figure="abs(metrics.power_nm)")
    check_against_numpy(found, abs(power), upper=70)
    found = statistics(daemon, lot, figure="metrics.iso.b_nm")
    irregularity = [each["metrics"]["iso"]["b_nm"] for each in results]
    check_against_numpy(found, irregularity, upper=0.2 * 546.07 / 2)
    assert notes(statistics(daemon, lot)) == ["no_limits"]


@pytest.mark.parametrize(
    ("limits", "figure", "cause"),
    [
        ([UNDER_60, "surface.pv_nm<61"], "surface.pv_nm", "limits_differ"),
        ([UNDER_60, "surface.rms_nm<60"], "surface.pv_nm", "limits_differ"),
        (["abs(metrics.power_nm)>5"] * 2, "metrics.power_nm", "limits_not_a_range"),
        (
            ["metrics.power_nm>-5,metrics.power_nm<90"] * 2,
            "abs(metrics.power_nm)",
            "limits_not_a_range",
        ),
    ],
)
def test_capability_is_withheld_without_one_tolerance(daemon, lot, limits, figure, cause):
    for pv_nm, limit in zip([40, 50], limits, strict=True):
        daemon.measure(with_pv(pv_nm), lot=lot, limits=limit)
    found = statistics(daemon, lot, figure=figure)
    assert (found["cpk"], found["ppk"], notes(found)) == (None, None, [cause])
    assert (found["yield"], found["limits"]) == (1, {"lower": None, "upper": None})
    assert found["sd"] > 0


@pytest.mark.parametrize(
    ("other", "figure"),
    [
        ({"quantity": "wavefront"}, "surface.pv_nm"),
        ({"basis": "noll"}, "fit.coefficients_nm[3]"),
        ({"normalization": "rms"}, "fit.coefficients_nm[3]"),
    ],
)
def test_unlike_figures_are_not_averaged(daemon, lot, other, figure):
    measure_lot(daemon, [40, 50], lot=lot, limits=UNDER_60)
    seq = daemon.measure(with_pv(45), lot=lot, limits=UNDER_60, **other)["seq"]
    found = statistics(daemon, lot, figure=figure)
    assert [found[name] for name in ("mean", "sd", "cpk", "points")] == [None, None, None, []]
    assert f"first at seq {seq}" in found["notes"][0]["message"]
    assert found["yield"] == 1
    assert f"seq {seq}" in daemon.get(GAUGE, lot=lot, figure=figure).problem(422, "undetermined")


def test_too_few_values_and_no_spread(daemon, lot):
    found = statistics(daemon, lot)
    assert (found["count"], found["mean"], found["yield"]) == (0, None, None)
    assert found["histogram"] == {"edges": [], "counts": []}
    for count, note, sd in ((1, "too_few", None), (2, "no_spread", 0), (3, "no_spread", 0)):
        pv_nm = daemon.measure(with_pv(47.3), lot=lot, limits=UNDER_60)["surface"]["pv_nm"]
        found = statistics(daemon, lot)
        assert (found["mean"], found["sd"], found["cpk"], found["ppk"]) == (pv_nm, sd, None, None)
        assert (notes(found), found["histogram"]["counts"]) == ([note], [count])
        assert found["chart"]["beyond"] == []


def test_what_is_left_out_of_the_values_and_what_is_no_pass(daemon, lot):
    asked = {"lot": lot, "limits": UNDER_60, "uncertainty": "surface.pv_nm:4", "metrics": "pvr"}
    measure_lot(daemon, [40, 58, 70], **asked)  # the second is within its guard band
    doubt = {"aperture": "14,11,13"}
    doubted = [daemon.measure(with_pv(pv_nm), **asked, **doubt) for pv_nm in (20, 59)]
    assert [each["verdict"]["doubts"] for each in doubted] == [["aperture_unfilled"]] * 2
    daemon.measure(with_pv(20), lot=lot, **doubt)
    accepted = daemon.measure(with_pv(30), accept="aperture_unfilled", **asked, **doubt)
    daemon.measure(with_pv(45), lot=lot)
    daemon.finished(daemon.submit(with_pv(45), trim=40, **asked))
    found = statistics(daemon, lot)
    assert values(found) == pytest.approx([40, 58, 70, accepted["surface"]["pv_nm"], 45], rel=1e-5)
    check_against_numpy(found, values(found), upper=60)
    assert [point["outcome"] for point in found["points"]] == [
        "pass",
        "undecided",
        "fail",
        "pass",
        None,
    ]
    assert found["outcomes"] == {"pass": 2, "fail": 1, "undecided": 3}
    assert (found["yield"], found["unjudged"]) == (pytest.approx(2 / 6), 2)
    assert found["left_out"] == NONE_LEFT_OUT | {"failed": 1, "doubted": 3}
    other = statistics(daemon, lot, figure="metrics.pvr_nm")
    assert (other["count"], other["yield"]) == (4, found["yield"])
    assert other["left_out"] == NONE_LEFT_OUT | {"failed": 1, "doubted": 2, "no_value": 2}


@pytest.mark.parametrize("parts", ["none", "each"])
def test_a_doubt_leaves_out_only_the_figures_that_it_bears_on(daemon, lot, parts):
    """A strip is too narrow for these terms, which puts its coefficients in doubt."""
    strip = np.random.default_rng(3).normal(0, 5, (33, 259)).astype(np.float32)
    plain = daemon.measure(npy(strip))
    terms, pv_nm = len(plain["fit"]["terms"]) + 1, plain["surface"]["pv_nm"]
    asked = {"lot": lot, "parts": parts, "terms": terms, "uncertainty": "surface.pv_nm:4"}
    near = f"surface.pv_nm<{pv_nm + 1}"
    for limits, doubts in (
        (near, []),
        (f"{near},abs(fit.coefficients_nm[4])<9", ["ill_conditioned"]),
    ):
        result = daemon.measure(npy(strip), limits=limits, **asked)
        assert (result["verdict"]["outcome"], result["verdict"]["doubts"]) == ("undecided", doubts)
        assert [each["bears_on"] for each in result["warnings"]] == [["coefficients"]]
    for name in ("pv_nm", "rms_nm"):
        found = statistics(daemon, lot, figure=f"surface.{name}")
        assert (values(found), found["yield"]) == ([result["surface"][name]] * 2, 0)
    for position in (4, 5):
        found = statistics(daemon, lot, figure=f"fit.coefficients_nm[{position}]")
        assert (found["count"], found["left_out"]["doubted"]) == (0, 2)


def test_values_whose_sign_is_unknown_count_only_as_magnitudes(daemon, lot):
    frames = npy(camera(mirror(96, 100, 3), 45.0 * np.arange(8)))
    asked = {"interferogram": "stack", "wavelength_nm": 632.8, "step_deg": "none", "lot": lot}
    asked["limits"] = "abs(metrics.power_nm)<1e4"
    result = daemon.request("POST", MEASUREMENTS, frames, **asked).ok()
    assert (result["verdict"]["outcome"], list(warnings(result))) == ("pass", ["sign_unknown"])
    wanted = {
        "surface.rms_nm": [result["surface"]["rms_nm"]],
        "abs(metrics.power_nm)": [abs(result["metrics"]["power_nm"])],
        "abs(fit.coefficients_nm[4])": [abs(result["fit"]["coefficients_nm"][4])],
        "metrics.power_nm": [],
        "fit.coefficients_nm[4]": [],
        "surface.peak_nm": [],
    }
    assert {name: values(statistics(daemon, lot, figure=name)) for name in wanted} == wanted


def test_a_position_after_other_numbers_of_modes_is_another_coefficient(daemon, lot):
    modes = np.random.default_rng(1).normal(size=(2, 24, 28))
    daemon.request("PUT", "/v1/bases/mount-modes", npy(modes)).ok()
    for terms in (1, 2):
        daemon.measure(with_pv(40), lot=lot, basis="mount-modes", terms=terms, zernike_terms=4)
    found = [statistics(daemon, lot, figure=f"fit.coefficients_nm[{at}]") for at in range(3)]
    assert ["figures_differ" in notes(each) for each in found] == [False, True, True]


def test_more_limits_than_are_kept_beside_a_result_are_all_found(daemon, lot):
    limits = ",".join(f"abs(fit.coefficients_nm[{at}])<{100 + at}" for at in range(25))
    daemon.measure(npy(flat()), lot=lot, limits=f"{limits},surface.pv_nm<900")
    wanted = {f"fit.coefficients_nm[{at}]": 100 + at for at in range(25)} | {"surface.pv_nm": 900}
    found = {name: statistics(daemon, lot, figure=name)["limits"]["upper"] for name in wanted}
    assert found == wanted


def test_blanks_around_a_name_do_not_make_another_lot(daemon, lot):
    for name in ("{}", " {}", "{} ", "{}\u00a0 "):
        typed = {"lot": lot, "operator": "day shift", "drawing": "D-100"}
        asked = {label: name.format(text) for label, text in typed.items()}
        assert daemon.measure(with_pv(40), **asked).items() >= typed.items()
    for filters in (typed, asked):
        assert daemon.get(STATISTICS, **filters).ok()["count"] == 4


def test_each_part_of_a_tray_counts(daemon, lot):
    scales = [1, 3, 1.5]
    tray = np.hstack([np.pad(flat(40, 40) * k, 4, constant_values=np.nan) for k in scales])
    result = daemon.measure(npy(tray), lot=lot, parts="each", limits="surface.pv_nm<300")
    found = statistics(daemon, lot)
    check_against_numpy(found, [part["surface"]["pv_nm"] for part in result["parts"]], upper=300)
    assert [point["number"] for point in found["points"]] == [1, 2, 3]
    assert found["yield"] == pytest.approx(2 / 3)


def test_a_frame_counts_once_in_the_place_of_its_first_measurement(daemon, lot):
    def counted():
        return [point["id"] for point in statistics(daemon, lot)["points"]]

    first, parent, last = measure_lot(daemon, [40, 50, 45], lot=lot, keep="frame")
    child = reanalyse(daemon, parent, trim=1)
    draft = reanalyse(daemon, child, draft=True)
    for made_from in (draft, parent):  # a chain through one that is not stored, and a fan
        newest = reanalyse(daemon, made_from, trim=2)
        assert counted() == [first["id"], newest["id"], last["id"]]
    found = statistics(daemon, lot)
    check_against_numpy(found, [each["surface"]["pv_nm"] for each in (first, newest, last)])
    assert found["left_out"]["reanalysed"] == 3
    assert statistics(daemon, lot, current=True)["points"] == found["points"]
    _, listed, _ = flatctl("list", "--lot", lot, "--current", "--csv", url=daemon.url)
    assert [row["id"] for row in csv.DictReader(listed.splitlines())] == [
        each["id"] for each in (newest, last, first)
    ]

    failure = daemon.request("POST", f"{MEASUREMENTS}/{newest['id']}/reanalyze?trim=40&wait=false")
    assert daemon.finished(failure.headers["Location"])["status"] == "failed"
    assert statistics(daemon, lot)["left_out"] == NONE_LEFT_OUT | {"reanalysed": 4}
    lots = daemon.get("/v1/lots").ok()["lots"]
    assert [each["measurements"] for each in lots if each["lot"] == lot] == [3]
    delete(daemon, parent)
    newest = reanalyse(daemon, child)
    assert counted() == [first["id"], newest["id"], last["id"]]

    moved = reanalyse(daemon, child, lot=f"{lot} 2")
    assert counted() == [first["id"], last["id"]]
    assert statistics(daemon, f"{lot} 2")["count"] == 1
    delete(daemon, moved)
    assert counted() == [first["id"], newest["id"], last["id"]]
    delete(daemon, reanalyse(daemon, first))
    assert counted() == [first["id"], newest["id"], last["id"]]


def test_a_parent_that_is_stored_after_its_reanalysis_counts_once(daemon, lot):
    parent = daemon.measure(with_pv(40), lot=lot, keep="none")
    child = reanalyse(daemon, parent, trim=1)
    daemon.request("POST", f"{MEASUREMENTS}/{parent['id']}/keep").ok()
    assert [point["id"] for point in statistics(daemon, lot)["points"]] == [parent["id"]]
    delete(daemon, parent)
    assert [point["id"] for point in statistics(daemon, lot)["points"]] == [child["id"]]


def test_a_reanalysis_that_waits_through_a_restart_counts_once(tmp_path):
    with Faulty(state_dir=tmp_path) as daemon:
        child = reanalyse(daemon, daemon.measure(with_pv(40), lot="L", keep="frame"))
        daemon.control.hold = HOLD_ALL
        job = daemon.request("POST", f"{MEASUREMENTS}/{child['id']}/reanalyze?wait=false")
        daemon.kill()
    with Daemon(state_dir=tmp_path) as daemon:
        newest = daemon.finished(job.headers["Location"])
        assert [point["id"] for point in statistics(daemon, "L")["points"]] == [newest["id"]]


@pytest.mark.lengthy
def test_long_statistics_take_turns_and_list_only_their_last_points(tmp_path):
    with Daemon(state_dir=tmp_path) as daemon:
        pair = [each["surface"]["pv_nm"] for each in measure_lot(daemon, [40, 50], terms=4)]
    with closing(sqlite3.connect(tmp_path / "flatd.db")) as database, database:
        database.execute(
            """
            WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 120000)
            INSERT INTO results (id, received_ms, horizon_ms, frame_kept, request, body, readings)
            SELECT i, received_ms, horizon_ms, 0, '{}', '{}', readings
            FROM n CROSS JOIN results ON seq = 1 + (i > 119000)
            """
        )
    x = np.array([*pair, *np.repeat(pair, [118998, 1000])])
    with Daemon(state_dir=tmp_path) as daemon, ThreadPoolExecutor(3) as clients:
        answers = list(clients.map(lambda _: statistics(daemon, ""), range(3)))
        assert "10000 measurements at most" in daemon.get(GAUGE).problem(413, "too_large")
    found = answers[0]
    assert answers == [found] * 3
    assert (found["count"], found["sd"]) == (len(x), pytest.approx(x.std(ddof=1)))
    assert values(found) == x[-10000:].tolist()
    assert (found["chart"]["beyond_count"], len(found["chart"]["beyond"])) == (len(x), 500)


@pytest.mark.parametrize(
    ("figure", "said"),
    [
        ("pv", "the nearest is surface.pv_nm"),
        ("", "no figure"),
        ("abs(", "no figure"),
        ("fit.coefficients_nm", "with a position from 0"),
        ("surface.pv_waves", "ask for surface.pv_nm"),
        ("'; DROP TABLE results", "no figure"),
    ],
)
def test_a_bad_figure_is_refused(daemon, figure, said):
    for route in (STATISTICS, GAUGE):
        assert said in daemon.get(route, figure=figure).problem(400, "bad_option")


def test_the_gauge_study_of_the_aiag_manual(daemon, lot):
    measure_study(daemon, 10 + AIAG_STUDY, lot=lot, limits="surface.pv_nm>6,surface.pv_nm<14")
    found = daemon.get(GAUGE, lot=lot).ok()
    table = {name: [row[name] for row in found["anova"]] for name in ("df", "ss", "ms", "f")}
    assert table["df"] == [9, 2, 18, 60]
    assert table["ss"] == pytest.approx([88.3619, 3.1673, 0.3590, 2.7589], abs=1e-4)
    assert table["ms"] == pytest.approx([9.81799, 1.58363, 0.01994, 0.04598], abs=2e-5)
    assert table["f"][:3] == pytest.approx([492.291, 79.406, 0.434], rel=1e-3)
    repeatability, operators = 0.04598, (1.58363 - 0.01994) / 30
    assert found["interaction_sd"] == 0  # its estimate is negative
    assert [found[f"{name}_sd"] ** 2 for name in ("repeatability", "reproducibility", "part")] == (
        pytest.approx([repeatability, operators, (9.81799 - 0.01994) / 9], abs=1e-5)
    )
    assert found["tolerance_share"] == pytest.approx(
        6 * np.sqrt(repeatability + operators) / 8, abs=1e-4
    )


@pytest.mark.parametrize(
    ("limits", "width"),
    [(UNDER_60, lambda _: 60), ("surface.pv_nm>30", lambda mean: 2 * (mean - 30))],
)
def test_a_gauge_study_with_an_interaction_agrees_with_least_squares(daemon, lot, limits, width):
    rng = np.random.default_rng(5)
    shapes = {(4, 1, 1): 5, (1, 3, 1): 3, (4, 3, 1): 1, (4, 3, 2): 0.2}
    planted = 50 + sum(rng.normal(0, sd, shape) for shape, sd in shapes.items())
    results = measure_study(daemon, planted, lot=lot, limits=limits, keep="frame")
    reanalyse(daemon, results[3])
    daemon.measure(with_pv(90), lot=lot, limits=limits)

    def unexplained(*factors):
        design = np.hstack([np.eye(12)[factor.ravel()] for factor in factors])
        y = planted.ravel()
        return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=None)[0]) ** 2)

    part, by, _ = np.indices(planted.shape)
    additive, full = unexplained(part, by), unexplained(3 * part + by)
    error, both = full / 12, (additive - full) / 6
    operators = ((unexplained(part) - additive) / 2 - both) / 8
    reproducibility = operators + (both - error) / 2
    parts, gauge = ((unexplained(by) - additive) / 3 - both) / 6, error + reproducibility
    wanted = {
        "count": 24,
        "unnamed": 1,
        "repeatability_sd": np.sqrt(error),
        "operator_sd": np.sqrt(operators),
        "reproducibility_sd": np.sqrt(reproducibility),
        "part_sd": np.sqrt(parts),
        "tolerance_share": 6 * np.sqrt(gauge) / width(planted.mean()),
        "variation_share": np.sqrt(gauge / (gauge + parts)),
    }
    found = daemon.get(GAUGE, lot=lot).ok()
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=1e-4)


def test_a_study_that_is_unbalanced_or_too_small_is_refused(daemon, lot):
    def refusal(**filters):
        return daemon.get(GAUGE, lot=lot, **filters).problem(422, "undetermined")

    assert "have 0, 0 and 0" in refusal()
    results = measure_study(daemon, 10 + AIAG_STUDY[:3, :2, :2], lot=lot)
    assert "have 3, 1 and 2" in refusal(operator="A")
    assert "have 3, 2 and 1" in refusal(before=results[6]["seq"])
    extra = daemon.measure(with_pv(10), lot=lot, part="P1", operator="B")
    assert 'part "P1" has 3 measurements by operator "B", where others have 2' in refusal()
    delete(daemon, extra)
    delete(daemon, results[1])
    assert 'part "P2" has 1 measurement by operator "A", where others have 2' in refusal()
    delete(daemon, results[7])
    daemon.measure(with_pv(10), lot=lot, part="P2")
    assert 'part "P2" has 0 measurements by operator "A"' in refusal()
    assert "1 without both names" in refusal()


def test_copies_of_one_file_do_not_make_a_perfect_gauge(daemon, lot):
    measure_study(daemon, np.full((2, 2, 2), [[[40]], [[50]]]), lot=lot, limits=UNDER_60)
    found = daemon.get(GAUGE, lot=lot).ok()
    assert (found["tolerance_share"], notes(found)) == (None, ["no_spread"])


def test_the_lots_are_listed_by_their_last_measurement():
    with Daemon() as daemon:
        assert daemon.get("/v1/lots").ok() == {"lots": []}
        for name in ("b", "a", "", "c", "a"):
            last = daemon.measure(with_pv(40), lot=name, drawing="D1")
        last = reanalyse(daemon, last, drawing="D2")
        lots = daemon.get("/v1/lots").ok()["lots"]
        assert [each["lot"] for each in lots] == ["a", "c", "b"]
        newest = {
            "lot": "a",
            "drawing": "D2",
            "measurements": 2,
            "received_at": last["received_at"],
        }
        assert daemon.get("/v1/lots", limit=1).ok()["lots"] == [newest]


def test_each_allocation_fails_in_turn():
    with Faulty(zmq="off", publish="off") as daemon:
        measure_study(daemon, 10 + AIAG_STUDY[:2, :2, :2], lot="L", limits=UNDER_60, terms=4)
        for path, options in (
            (STATISTICS, {"points": True}),
            (GAUGE, {"figure": "fit.coefficients_nm[3]"}),
            ("/v1/lots", {}),
            (MEASUREMENTS, {"format": "csv", "columns": "limits,coefficients", "limit": 1}),
        ):
            assert daemon.starve(partial(daemon.get, path, **options), lambda got: got.body) > 0
