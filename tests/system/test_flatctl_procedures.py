"""flatctl's and Python's verbs for the tests of several maps, on flatctl's own practice sets."""

import importlib
import json
import re
import shlex
import sys

import numpy as np
import pytest

from support.daemon import ROOT, flatctl
from support.flats import levelled, result_map, rms

sys.path.insert(0, str(ROOT / "client/python"))
flatd = importlib.import_module("flatd")


def practise(daemon, folder, test, *more):
    """Makes the set and runs the commands that it suggests. Gives the truth and their answers."""
    width = "400" if test == "combine" else "160"  # which loses a pixel of its rim
    status, out, err = flatctl(
        "simulate", "--set", folder, "--test", test, "--width", width, "--noise-nm", "0.1"
    )
    assert status == 0, err
    planted, _, commands = out.partition("Next:")
    answers = []
    for command in commands.strip().splitlines():
        words = shlex.split(command.replace("CAVITYS_ID", answers[0]["id"] if answers else ""))[1:]
        status, out, err = flatctl("--json", *words, *more, url=daemon.url)
        assert status in (0, 4), err
        answers += map(json.loads, out.splitlines())
    return [float(each) for each in re.findall(r"\d+\.\d+", planted)], answers


@pytest.mark.parametrize(
    "test", ["combine", "rotation", "stitch", "homogeneity", "oblique", "conic"]
)
@pytest.mark.lengthy
def test_each_practice_set_gives_what_was_planted(daemon, tmp_path, test):
    planted, answers = practise(daemon, tmp_path / "set", test)
    assert answers[-1]["surface"]["rms_nm"] == pytest.approx(planted[-1], rel=0.04)
    if test == "rotation":
        assert [answer["average"]["of"] for answer in answers] == ["bench", "part"]
        assert (
            rms(levelled(result_map(daemon, answers[1]) - np.load(tmp_path / "set/true-part.npy")))
            < 0.1
        )
    if test == "conic":
        assert (tmp_path / "set/psf.png").read_bytes().startswith(b"\x89PNG")
        assert np.loadtxt(tmp_path / "set/removal.xyz")[:, 2].min() == 0


def test_the_wedge_the_tray_and_the_table(daemon, tmp_path):
    _, (_, window) = practise(daemon, tmp_path / "wedge", "wedge")
    found = window["metrics"]["parallelism"]
    assert (found["angle_arcsec"], found["azimuth_deg"]) == pytest.approx((2, 30), abs=0.02)
    planted, (tray,) = practise(daemon, tmp_path / "parts", "parts")
    assert [part["surface"]["rms_nm"] for part in tray["parts"]] == pytest.approx(planted, rel=0.04)
    printed = flatctl("show", tray["id"], url=daemon.url)[1]
    assert re.findall(r"part \d .* (PASS|FAIL)", printed) == ["PASS", "PASS", "FAIL", "PASS"]
    _, (part, answer) = practise(daemon, tmp_path / "match", "match")
    options = answer["matches"][0]["options"]
    assert (options["basis"], options["flip"], answer["matches"][0]["unit"]) == (
        "noll",
        "top-bottom",
        "waves",
    )

    lines = (tmp_path / "match/table.txt").read_text()
    values = [line.split()[1] for line in lines.splitlines()]
    for text in (
        "Term;Value\r\n" + lines.replace(".", ",").replace(" ", ";"),
        ", ".join(values).replace("-", "\u2212"),
    ):
        status, out, _ = flatctl("match", part["id"], "-", url=daemon.url, stdin=text.encode())
        assert status == 0
        assert "--basis=noll" in out
        assert "--flip=top-bottom" in out
    status, out, _ = flatctl("match", window["id"], tmp_path / "match/table.txt", url=daemon.url)
    assert status == 1
    assert "Nothing fits" in out


@pytest.fixture(scope="module")
def large_part(tmp_path_factory):
    folder = tmp_path_factory.mktemp("practice") / "set"
    assert flatctl("simulate", "--set", folder, "--test", "stitch", "--width", "101")[0] == 0
    return folder


def stitch(daemon, path, *more):
    return flatctl("stitch", path, "--unit", "nm", "--pixel-mm", "1", *more, url=daemon.url)


def test_a_list_as_a_spreadsheet_saves_it_gives_the_same_stitch(daemon, large_part):
    def figures(path):
        status, out, err = stitch(daemon, path, "--json")
        assert status == 0, err
        return json.loads(out)["fit"]

    rows = [line.split() for line in (large_part / "maps.txt").read_text().splitlines()]
    german = "".join(
        f'"{name}";{y.replace(".", ",")};{x.replace(".", ",")};\r\n' for name, x, y in rows
    )
    (large_part / "german.csv").write_text(
        "# Stage log\r\n" + german.replace("-", "\u2212"), "utf-16"
    )
    assert figures(large_part / "german.csv") == figures(large_part / "maps.txt")


def test_options_go_to_the_maps_or_to_the_outcome_and_the_verdict_is_the_status(daemon, large_part):
    profile = {"trim": 2, "limits": "surface.pv_nm<1", "accept": "reference_unknown"}
    assert daemon.request("PUT", "/v1/profiles/large", json.dumps(profile).encode()).status == 200
    status, out, _ = stitch(
        daemon,
        large_part / "maps.txt",
        "--refine",
        "position",
        "--profile",
        "large",
        "--part",
        "L1",
    )
    assert status == 4
    assert "map 7" in out
    assert "mismatch_nm" in out
    *maps, outcome = daemon.history()[-8:]
    assert {(each["options"]["trim"], each["part"], "verdict" in each) for each in maps} == {
        (2, None, False)
    }
    assert (outcome["part"], outcome["verdict"]["accepted"]) == ("L1", ["reference_unknown"])
    assert (
        stitch(daemon, large_part / "maps.txt", "--limits", "surface.pv_nm<1e4", "--keep", "none")[
            0
        ]
        == 5
    )


def test_a_bad_list_names_its_line_before_anything_is_sent(daemon, large_part):
    before = len(daemon.history())
    for text, status, words in (
        ("m1.npy 0 0\n", 2, 'line 1: "m1.npy" is out of place'),
        ("file x_mm\nm1.npy 0\n", 2, "lacks the column y_mm"),
        ("file x_mm y_mm\nm1.npy 0 0\n\nm2.npy 5 east\n", 2, "line 4: y_mm cannot be"),
        ("file x_mm y_mm\nm1.npy 0\n", 2, "line 2: it needs 3 fields"),
        ("file x_mm y_mm\nm1.npy 0 0\nm9.npy 5 0\n", 1, "cannot read"),
        ("", 2, "it lists no map"),
    ):
        (large_part / "bad.txt").write_text(text)
        found, _, err = stitch(daemon, large_part / "bad.txt")
        assert (found, words in err) == (status, True), err
    assert len(daemon.history()) == before
    (large_part / "bad.txt").write_text("file x_mm y_mm\nm1.npy 0 0\nm2.npy 500 0\n")
    status, _, err = stitch(daemon, large_part / "bad.txt")
    assert status == 1
    assert "do not overlap" in err


def test_python_has_each_verb(daemon, large_part):
    with flatd.Client(daemon.url) as client:
        rows = [line.split() for line in (large_part / "maps.txt").read_text().splitlines()[1:]]
        maps = [
            client.measure(large_part / name, unit="nm", pixel_mm=1, wavelength_nm=1e4)
            for name, _, _ in rows
        ]
        ids = [each["id"] for each in maps]
        places = [
            {"id": id, "x_mm": np.float64(x), "y_mm": float(y)}
            for id, (_, x, y) in zip(ids, rows, strict=True)
        ]
        job = client.stitch(places, refine="position", wait=False)
        assert client.wait(job["id"])["stitch"]["maps"][1]["x_mm"] == pytest.approx(25, abs=0.1)
        doubled = client.combine([{"id": ids[0], "weight": 2}], align="outline")
        assert doubled["surface"]["rms_nm"] == pytest.approx(
            2 * maps[0]["surface"]["rms_nm"], rel=1e-5
        )
        turned = client.average([ids[0], {"id": ids[1], "rotate_deg": 180}], of="bench")
        assert turned["average"]["mixed_orders"][:3] == [0, 2, 4]
        four = [client.measure(large_part / "m1.npy", unit="nm")["id"] for _ in range(4)]
        blank = client.homogeneity(
            **dict(zip(("front", "back", "through", "cavity"), four, strict=True)),
            index=1.5,
            thickness_mm=9,
        )
        assert blank["homogeneity"]["pv_ppm"] < 1e-4
        table = np.array([np.nan, *maps[0]["fit"]["coefficients_nm"][1:]]) / -1e3
        (found,) = client.match(ids[0], table)["matches"]
        assert (found["unit"], found["options"]["invert"]) == ("um", True)
        assert client.mtf(ids[0])["x"][0] == 1
