"""A state folder of 0.1.0, against its answers: tests/fixtures/make_released_state.py kept both."""

import csv
import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image

from support.daemon import MEASUREMENTS, ROOT, Daemon, wait_until
from support.files import flat, npy, warnings
from support.flats import CALIBRATIONS, USUAL, fetch_map, flat_map, post_average, post_set

with tarfile.open(ROOT / "tests/fixtures/released-0.1.0.tar.xz") as archive:
    FILES = {each.name: archive.extractfile(each).read() for each in archive if not each.isdir()}
THEN = json.loads(FILES["answers.json"])
CASES = THEN["cases"]
FRAME = npy(flat(24, 30))
GENEROUS = {"unit": "nm", "limits": "surface.pv_nm<1e6"}


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for name, content in FILES.items():
        if name.startswith("state/"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    with Daemon(state_dir=folder / "state", recent_mib=8) as daemon:
        yield daemon


def id_of(name):
    return CASES[name]["path"].rpartition("/")[2]


def check_map(found, then, what=""):
    wanted = np.array(then["steps"], float)
    np.testing.assert_allclose(found.astype(float) / then["step"], wanted, atol=1, err_msg=what)


def outcome(result):
    return result["verdict"]["outcome"], result["verdict"]["doubts"]


def test_the_history_is_unchanged(upgraded):
    page = upgraded.get(MEASUREMENTS, after=0, limit=len(CASES)).body.decode()
    assert page.rpartition('"next"')[0] == THEN["history"].rpartition('"next"')[0]
    assert len(json.loads(page)["measurements"]) == len(CASES)


def test_the_csv_and_the_filters_give_the_old_verdicts(upgraded):
    page = upgraded.get(MEASUREMENTS, after=0, limit=len(CASES), format="csv").body.decode()
    now, then = (list(csv.DictReader(io.StringIO(text))) for text in (page, THEN["csv"]))
    assert [list(row.items())[: len(then[0])] for row in now] == [[*row.items()] for row in then]
    for verdict in ("pass", "fail"):
        wanted = [row["id"] for row in then if row["verdict"] == verdict]
        found = [each["id"] for each in upgraded.history(verdict=verdict)]
        assert wanted
        assert found[: len(wanted)] == wanted


def test_a_warning_that_is_now_a_doubt_keeps_its_value_out_of_statistics(upgraded):
    results = [json.loads(case["body"]) for case in CASES.values()]
    replaced = {each["reanalysis_of"] for each in results}
    unjudged = [r for r in results if "surface" in r and not r.get("verdict")]
    codes = {r["id"]: set(warnings(r)) for r in unjudged if r["id"] not in replaced}
    guessed = {id for id in codes if codes[id] & {"unit_assumed", "stray_pixels"}}
    plain = {id for id in codes if not codes[id]}
    found = upgraded.get("/v1/statistics", points=True, before=len(CASES) + 1).ok()
    counted = {point["id"] for point in found["points"]}
    assert guessed
    assert not guessed & counted
    assert plain & counted


@pytest.mark.lengthy
@pytest.mark.parametrize("name", CASES)
def test_a_result_and_its_maps_are_unchanged(upgraded, name):
    path, maps = CASES[name]["path"], CASES[name]["maps"]
    assert upgraded.get(path).body.decode() == CASES[name]["body"]
    for view, then in maps.items():
        check_map(fetch_map(upgraded, path, view=view), then, view)
    picture = Image.open(io.BytesIO(upgraded.get(f"{path}/map", format="png").body))
    shown = np.asarray(picture.convert("RGBA"))[..., 3] > 0
    assert np.array_equal(shown, np.isfinite(np.array(maps["surface"]["steps"], float)))
    for format in CASES[name]["exports"]:
        reply = upgraded.get(f"{path}/map", format=format)
        assert reply.status == 200, (format, reply.body)
    for curve in ("profile", "histogram", "coefficients"):
        assert upgraded.get(f"{path}/{curve}").status == 200, curve


@pytest.mark.parametrize("name", [name for name in CASES if "upload" in CASES[name]])
def test_a_retry_gives_the_first_result_unless_the_request_is_now_refused(upgraded, name):
    case = CASES[name]
    body, options = FILES[f"uploads/{case['upload']}"], case["options"]
    reply = upgraded.request("POST", MEASUREMENTS, body, **options)
    if reply.status == 200:
        assert reply.body.decode() == case["body"]
    else:
        afresh = upgraded.request("POST", MEASUREMENTS, body, **options | {"key": f"new {name}"})
        assert afresh.problem(reply.status, reply.json()["code"]) == reply.json()["detail"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no unit", "add unit"),
        ("refused limit", "abs(metrics.power_nm)"),
        ("refused callout", "more likely nm"),
    ],
)
def test_a_queued_job_that_is_now_refused_fails_and_keeps_its_frame(upgraded, name, cause):
    job = upgraded.finished(THEN["jobs"][name])
    assert job["status"] == "failed"
    assert cause in job["error"]["detail"]
    mended = {"unit": "nm", "limits": "none", "callout": "none"}
    again = upgraded.request("POST", f"{THEN['jobs'][name]}/reanalyze", **mended).ok()
    check_map(
        fetch_map(upgraded, f"{MEASUREMENTS}/{again['id']}"), CASES["passed"]["maps"]["surface"]
    )


def test_the_jobs_behind_those_are_done(upgraded):
    microns, sound = (upgraded.finished(THEN["jobs"][name]) for name in ("profile's unit", "sound"))
    pv_nm = json.loads(CASES["passed"]["body"])["surface"]["pv_nm"]
    assert [microns["surface"]["pv_nm"] / 1000, sound["surface"]["pv_nm"]] == pytest.approx(
        [pv_nm, pv_nm], rel=1e-5
    )
    assert outcome(sound) == ("pass", [])
    waiting = f"{CALIBRATIONS}/waiting"
    wait_until(lambda: upgraded.get(waiting).ok()["status"] == "done", "it is solved")
    check_map(flat_map(upgraded, {"name": "waiting"}, "A"), THEN["calibrations"]["sound"]["map"])


@pytest.mark.parametrize("name", THEN["calibrations"])
def test_a_calibration_and_its_bundle_are_unchanged(upgraded, name):
    then, path = THEN["calibrations"][name], f"{CALIBRATIONS}/{name}"
    assert upgraded.get(path).body.decode() == then["body"]
    check_map(flat_map(upgraded, {"name": name}, "A"), then["map"])
    assert upgraded.get(f"{path}/bundle").body == FILES[f"{name}.bundle"]
    with Daemon() as other:
        other.request("PUT", f"{path}/bundle", FILES[f"{name}.bundle"]).ok()
        check_map(flat_map(other, {"name": name}, "A"), then["map"])


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("sound", ("pass", [])), ("unitless", ("undecided", ["unit_assumed"]))],
)
def test_an_old_calibration_serves_as_a_reference(upgraded, name, wanted):
    case = CASES[f"against {name}"]
    result = upgraded.measure(FILES[f"uploads/{case['upload']}"], reference=f"{name}/A", **GENEROUS)
    check_map(fetch_map(upgraded, f"{MEASUREMENTS}/{result['id']}"), case["maps"]["surface"])
    assert outcome(result) == wanted


def test_an_old_set_that_failed_closure_serves_only_if_that_is_accepted(upgraded):
    frame, options = FILES[f"uploads/{CASES['against unclosed']['upload']}"], dict(GENEROUS)
    options["reference"] = "unclosed/A"
    upgraded.post(frame, **options).problem(422, "closure_failed")
    result = upgraded.measure(frame, accept="closure_failed", **options)
    assert "closure_failed" in result["verdict"]["accepted"]


def test_a_new_calibration_from_old_maps_with_no_unit_passes_that_on(upgraded):
    ids = [id_of(f"unitless set {i}") for i in range(len(USUAL))]
    post_set(upgraded, ids, USUAL, name="anew", order=4, closure_limit_nm=9).ok()
    frame = FILES[f"uploads/{CASES['against sound']['upload']}"]
    result = upgraded.measure(frame, reference="anew/A", **GENEROUS)
    assert outcome(result) == ("undecided", ["unit_assumed"])


@pytest.mark.parametrize(
    ("kind", "doubt"),
    [
        ("plain", None),
        ("trimmed", None),
        ("no unit", "unit_assumed"),
        ("padded", "constant_border"),
    ],
)
def test_a_new_verdict_takes_on_the_doubts_of_the_old_maps_under_it(upgraded, kind, doubt):
    maps, mean = [id_of(f"{kind} {i}") for i in range(2)], id_of(f"average, {kind}")
    limits = GENEROUS["limits"]
    results = {
        "their average": post_average(upgraded, maps, limits=limits).ok(),
        "less one": upgraded.measure(FRAME, subtract=maps[0], **GENEROUS),
        "less the old average": upgraded.measure(FRAME, subtract=mean, **GENEROUS),
        "an average of that": post_average(upgraded, [mean], limits=limits).ok(),
        "that again": upgraded.request(
            "POST", f"{MEASUREMENTS}/{mean}/reanalyze", limits=limits
        ).ok(),
    }
    found = {
        name: (result["verdict"]["outcome"], doubt in result["verdict"]["doubts"])
        for name, result in results.items()
    }
    assert found == dict.fromkeys(results, ("undecided", True) if doubt else ("pass", False))


def test_a_reanalysis_reads_an_old_frame_by_the_present_rules(upgraded):
    def again(name, **options):
        return upgraded.request("POST", f"{CASES[name]['path']}/reanalyze", **options)

    assert "add unit" in again("no unit, judged").problem(422, "ambiguous")
    assert outcome(again("no unit, judged", unit="um").ok()) == ("fail", [])
    unpadded = again("-9999 padding").ok()
    assert (outcome(unpadded), list(warnings(unpadded))) == (("pass", []), ["padding_dropped"])


def test_an_old_map_gains_no_pixel_size_from_a_keyword_that_is_now_read(upgraded):
    export = upgraded.get(f"{CASES['vendor: fits units']['path']}/map", format="fits").body
    assert b"CUNIT1" not in export[:2880]


def test_a_reanalysis_takes_in_what_the_vendors_file_says(upgraded):
    for name in ("analysis mask", "no NDA", "negative steps"):
        again = upgraded.request("POST", f"{CASES[f'vendor: {name}']['path']}/reanalyze").ok()
        assert {"file_mask", "axes"} & set(again["options"]), name
