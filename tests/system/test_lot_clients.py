"""Lots in the CSV, in flatctl and in the Python client."""

import csv
import io
import json

import flatd
import pytest

from support.daemon import MEASUREMENTS, Daemon, flatctl
from support.lots import AIAG_STUDY, GAUGE, STATISTICS, measure_lot, measure_study, with_pv


@pytest.fixture(scope="module")
def shop():
    with Daemon() as daemon:
        measure_lot(daemon, [50, 51, 70], lot="A", operator="night", limits="surface.pv_nm<60")
        measure_study(daemon, 10 + AIAG_STUDY[:3, :2, :2], lot="study", limits="surface.pv_nm<14")
        yield daemon


def table(text):
    rows = list(csv.reader(io.StringIO(text, newline="")))
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def test_the_csv_has_labels_and_on_request_limits_and_coefficients(shop):
    labels = {"lot": "=1+1", "operator": '@a,"b', "drawing": "-D; +1"}
    limits = "metrics.iso.b_nm<900,abs(fit.coefficients_nm[4])<90,metrics.strehl>0.1"
    first = shop.measure(with_pv(40), terms=6, **labels)
    options = {"callout": "3/-(1)", "uncertainty": "metrics.iso.b_nm:4", "wavelength_nm": 633}
    other = {"basis": "noll", "normalization": "rms", "terms": 11, "limits": limits}
    second = shop.measure(with_pv(40), **labels, **options, **other)
    shop.finished(shop.submit(with_pv(40), trim=40, **labels))

    query = {"lot": labels["lot"], "format": "csv", "after": 0}
    plain = table(shop.get(MEASUREMENTS, **query).body.decode())
    assert list(plain[0])[-4:] == ["measured_at", *labels]
    assert [plain[2][name] for name in labels] == ["'=1+1", "'@a,\"b", "'-D;' +1"]

    text = shop.get(MEASUREMENTS, columns="limits,coefficients", **query).body.decode()
    further = [
        {name: float(cell) for name, cell in row.items() if cell and name not in plain[0]}
        for row in table(text)
    ]

    def terms(result, name):
        return {f"{name}_{i}_nm": x for i, x in enumerate(result["fit"]["coefficients_nm"], 1)}

    tolerances = {
        "metrics_iso_b_nm_max": 546.07 / 2,
        "metrics_iso_b_nm_uncertainty": 4,
        "abs_fit_coefficients_nm_4_max": 90,
        "metrics_strehl_min": 0.1,
    }
    assert further == [terms(first, "fringe_peak"), tolerances | terms(second, "noll_rms"), {}]
    flags = "--lot", labels["lot"], "--after", "0", "--columns", "limits,coefficients"
    assert flatctl("list", *flags, url=shop.url) == (0, text, "")
    assert "format=csv" in shop.get(MEASUREMENTS, columns="limits").problem(400, "bad_option")


def test_flatctl_filters_and_reports(shop):
    def run(*words):
        status, out, err = flatctl(*words, url=shop.url)
        assert status == 0, err
        return out

    rows = table(run("list", "--csv", "--operator", "night", "--part-prefix", "P3"))
    assert [(row["lot"], row["part"]) for row in rows] == [("A", "P3")]
    rows = table(run("tail", "--csv", "--lot", "study", "--after", "0", "--limit", "2"))
    assert [row["lot"] for row in rows] == ["study"] * 2
    assert (
        json.loads(run("statistics", "--lot", "A", "--json")) == shop.get(STATISTICS, lot="A").ok()
    )
    report = " ".join(run("statistics", "--lot", "A").split())
    assert "upper limit 60 yield 66.6% (2 pass, 1 fail, 0 undecided) mean 57 sd 11.269" in report
    assert "Cpk 0.1128 " in report
    assert "No verdict has a limit" in run("statistics", "--lot", "A", "--figure", "surface.rms_nm")
    repeatability = AIAG_STUDY[:3, :2, :2].var(axis=2, ddof=1).mean() ** 0.5
    report = " ".join(run("statistics", "--lot", "study", "--gauge").split())
    assert f"3 parts, 2 operators, 2 trials repeatability {repeatability:.5g}" in report
    status, _, err = flatctl("statistics", "--lot", "A", "--gauge", url=shop.url)
    assert (status, "at least 2 parts" in err) == (1, True)


def test_flatctl_reports_each_figure_that_has_a_limit(daemon):
    limits = {"callout": "3/2(1)", "limits": "abs(metrics.power_nm)<90"}
    measure_lot(daemon, [50, 51, 70], lot="drawn", **limits)
    measure_lot(daemon, [50, 51, 70], lot="free")

    def reports(lot):
        status, out, err = flatctl("statistics", "--lot", lot, "--points", url=daemon.url)
        assert status == 0, err
        return {each.split()[0]: " ".join(each.split()) for each in out.split("\n\n")}

    drawn = reports("drawn")
    assert set(drawn) == {"metrics.iso.a_nm", "metrics.iso.b_nm", "metrics.power_nm"}
    assert "upper limit 546.07" in drawn["metrics.iso.a_nm"]
    assert "lower limit -90 upper limit 90" in drawn["metrics.power_nm"]
    assert "Cpk" in drawn["metrics.iso.b_nm"]
    assert list(reports("free")) == ["surface.pv_nm"]


def test_python_has_statistics_the_gauge_and_the_lots(shop):
    with flatd.Client(shop.url) as client:
        found = client.statistics("surface.rms_nm", lot="A", points=True)
        assert found == shop.get(STATISTICS, figure="surface.rms_nm", lot="A", points=True).ok()
        assert set(found) == set(flatd.Statistics.__annotations__)
        study = client.gauge(lot="study")
        assert study == shop.get(GAUGE, lot="study").ok()
        assert set(study) == set(flatd.Gauge.__annotations__)
        assert [lot["lot"] for lot in client.lots()][-2:] == ["study", "A"]
        assert [each["part"] for each in client.history(lot="A", part_prefix="P2")] == ["P2"]
