"""How the Python client's results are printed, plotted and put in a table."""

import copy
import json
import pickle
from html.parser import HTMLParser

import flatd
import numpy as np
import pytest

from support import oracle
from support.daemon import Daemon

CIRCLE = (26, 19, 18)
PART = oracle.part((40, 50), CIRCLE, {(2, -2): 15, (3, 1): -9})
PV = float(np.nanmax(PART) - np.nanmin(PART))
NAME = '<img src=x onerror="a"> $\\frac$ & \x9b'
LIMITS = {
    "pass": {"limits": f"surface.pv_nm<{PV + 5}"},
    "fail": {"limits": f"surface.pv_nm<{PV - 5}"},
    "undecided": {"limits": f"surface.pv_nm<{PV + 1}", "uncertainty": "surface.pv_nm:2"},
    "no limits": {},
}


@pytest.fixture(scope="module")
def client():
    with Daemon() as daemon, flatd.Client(daemon.url) as client:
        yield client


def measure(client, frame=PART, **options):
    return client.measure(frame, unit="nm", remove="none", **options)


def failed_job(client, **options):
    job = measure(client, np.full((9, 9), np.nan), wait=False, **options)
    with pytest.raises(flatd.Error):
        client.wait(job["id"])
    return client.get(job["id"])


def tray(client, **options):
    frame = np.hstack([PART / 2, PART])
    return measure(client, frame, parts="each", **LIMITS["fail"], **options)


def test_a_result_is_still_the_daemons_json(client):
    result = measure(client, metrics="all", **LIMITS["undecided"])
    plain = json.loads(client.request("GET", f"/v1/measurements/{result['id']}"))
    assert isinstance(result, dict)
    assert result == plain == json.loads(json.dumps(result, indent=1))
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert (twin, str(twin)) == (plain, str(result))


@pytest.mark.parametrize("outcome", LIMITS)
def test_every_form_names_the_outcome(client, caplog, outcome):
    events = client.events()
    result = measure(client, part="A17", **LIMITS[outcome])
    assert ("UNDECIDED" in caplog.text) == (outcome == "undecided")
    caplog.clear()
    found = [client.get(result["id"]), client.latest(), next(client.history()), next(events)]
    assert caplog.text.count("UNDECIDED") == (outcome == "undecided")  # by the event
    for each in (result, *found):
        assert str(each).splitlines()[-1].split(maxsplit=1) == ["verdict", outcome.upper()]
        assert repr(each).startswith(f"<{outcome.upper()}: A17 ")
        for form in (str(each), repr(each), each._repr_html_()):
            assert f"PV {PV:.3f} nm" in form
            assert ("PASS" in form) == (outcome == "pass")
    assert flatd.exit_status(result) == {"fail": 4, "undecided": 5}.get(outcome, 0)


def test_a_doubt_is_printed_with_its_cure(client, caplog):
    result = measure(client, aperture="26,19,19.5", metrics="all", **LIMITS["pass"])
    (doubt,) = flatd.doubts(result)
    assert doubt["message"] in str(result)
    assert doubt["cure"] in str(result)
    assert "PASS" not in str(result)
    assert "aperture_unfilled" in caplog.text


def test_a_failed_job_and_a_tray_are_printed(client):
    failed = failed_job(client, **LIMITS["pass"])
    assert failed["error"]["detail"] in str(failed)
    assert (str(failed).endswith("NOT MEASURED"), flatd.exit_status(failed)) == (True, 1)
    rows = [row.split() for row in str(tray(client)).splitlines()]
    assert [row for row in rows if row[0] in ("part", "verdict")] == [
        ["part", "1", "PASS"],
        ["part", "2", "FAIL"],
        ["verdict", "FAIL"],
    ]


def test_a_name_stays_text(client):
    result = measure(client, part=NAME)
    tags, texts, page = set(), [], HTMLParser()
    page.handle_starttag = lambda tag, _: tags.add(tag)
    page.handle_data = texts.append
    page.feed(result._repr_html_())
    assert tags == {"table", "tr", "th", "td"}
    assert NAME.replace("\x9b", "\\u009b") in texts
    assert "\x9b" not in str(result) + repr(result)


@pytest.mark.lengthy
def test_a_plot_has_the_map_the_terms_and_the_verdict(client):
    pytest.importorskip("matplotlib").use("agg")
    result = measure(client, part=NAME, **LIMITS["undecided"])
    figure = client.plot(result)
    figure.canvas.draw()
    left, right, _ = figure.axes
    np.testing.assert_allclose(left.images[0].get_array().filled(np.nan), PART, atol=1e-4)
    assert left.yaxis_inverted()
    bars = {round(bar.get_x() + bar.get_width() / 2): bar.get_height() for bar in right.patches}
    assert bars == pytest.approx(dict.fromkeys(range(4, 37), 0) | {6: 15, 7: -9}, abs=1e-3)
    assert figure.texts[0].get_text().startswith("UNDECIDED")
    assert "within uncertainty: surface.pv_nm" in figure.texts[0].get_text()

    client.delete(result["id"])
    left, right = client.plot(result).axes
    assert (len(left.images), len(right.patches)) == (0, 33)


@pytest.mark.lengthy
def test_scattered_points_are_printed_and_plotted_without_a_map(client):
    pytest.importorskip("matplotlib").use("agg")
    places = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    text = "x,y,z\n" + "".join(f"{x},{y},{x * y}\n" for x, y in places)
    result = measure(client, text.encode(), points="scattered")
    assert "900 scattered points" in str(result)
    left, right = client.plot(result).axes
    assert (left.texts[0].get_text(), len(right.patches)) == ("Scattered points have no map", 33)


@pytest.mark.lengthy
def test_a_table_hides_no_part_that_has_not_passed(client, caplog):
    pytest.importorskip("pandas")
    for outcome, limits in LIMITS.items():
        measure(client, lot="7", part=outcome, metrics="pvr", **limits)
    failed_job(client, lot="7", part="not measured")
    caplog.clear()
    table = flatd.table(client.history(lot="7", after=0))
    assert "1 of the table's 5 rows are undecided" in caplog.text
    assert list(table["outcome"]) == list(table["part"]) == [*LIMITS, "not measured"]
    assert list(table["passed"]) == [True, False, False, False, False]
    assert not table[2:]["passed"].any()
    with pytest.raises(TypeError):
        table["outcome"].all()
    assert table["within_uncertainty"][2] == "surface.pv_nm"
    assert list(table["surface.pv_nm"][:4]) == pytest.approx([PV] * 4, abs=1e-3)
    assert table["fit.coefficients_nm[5]"][0] == pytest.approx(15, abs=1e-3)
    assert table["metrics.pvr_nm"][0] == client.get(table["id"][0])["metrics"]["pvr_nm"]
    assert table["received_at"].dt.tz is not None

    parts = flatd.table([tray(client)])
    assert list(zip(parts["number"], parts["outcome"], strict=True)) == [(1, "pass"), (2, "fail")]
    assert list(parts["surface.pv_nm"]) == pytest.approx([PV / 2, PV], abs=1e-3)

    assert flatd.table(client.history(lot="8"))["passed"].empty
    assert "no rows" in caplog.text
