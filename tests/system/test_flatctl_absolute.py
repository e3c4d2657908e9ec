"""flatctl's way through a three-flat test."""

import json
import re

import numpy as np
import pytest

from support.daemon import Daemon, flatctl
from support.files import npy
from support.flats import (
    CALIBRATIONS,
    USUAL,
    Bench,
    calibrate,
    coefficients,
    flat_map,
    levelled,
    result_map,
    rms,
    standard,
)


def plan(*flags):
    status, out, err = flatctl("absolute", "plan", "--json", *map(str, flags))
    assert status == 0, err
    return json.loads(out)


def gain(angles, m):
    """The largest row norm of the pseudo-inverse, with complex terms written as pairs."""
    rows, size = [], 2 if m else 1
    for reference, test, angle in [(0, 1, 0), (0, 2, 0), (1, 2, 0), *((0, 1, a) for a in angles)]:
        c, s, row = (
            np.cos(m * np.radians(angle)),
            np.sin(m * np.radians(angle)),
            np.zeros((size, 3, size)),
        )
        row[:, test] = np.array([[c, -s], [s, c]])[:size, :size]
        row[:, reference] = (-1) ** m * np.diag([1, -1])[:size, :size]
        rows.append(row.reshape(size, -1))
    return np.linalg.norm(np.linalg.pinv(np.vstack(rows)), axis=1).max()


@pytest.mark.parametrize(
    ("order", "turns", "best"), [(10, 2, 1.005), (20, 2, 1.165), (10, 1, 2.62)]
)
def test_plan_finds_the_best_whole_degree_angles(order, turns, best):
    found = plan("--order", order, "--turns", turns)
    angles = [item["angle_deg"] for item in found["measurements"][3:]]
    assert found["gains"] == pytest.approx([gain(angles, m) for m in range(order + 1)])
    assert (len(angles), max(found["gains"]) < best) == (turns, True)


def test_plan_judges_given_angles():
    assert [m for m, g in enumerate(plan("--angles", 90)["gains"]) if g is None] == [4, 8]
    assert [item["angle_deg"] for item in plan("--method", "pixel")["measurements"]][3:] == [
        132,
        153,
    ]
    assert re.search(
        r"^#   7   4.55  weak$", flatctl("absolute", "plan", "--angles", "54")[1], re.M
    )
    assert flatctl("absolute", "plan", "--angles", "54,x")[0] == 2
    assert "absolute plan or absolute solve" in flatctl("absolute")[2]


@pytest.mark.parametrize("transport", ["http", "zmq"])
@pytest.mark.lengthy
def test_the_practice_set_leads_to_a_corrected_measurement(tmp_path, transport):
    folder = tmp_path / "practice"
    status, out, _ = flatctl("simulate", "--set", folder, "--width", "200", "--noise-nm", "0.1")
    assert status == 0
    assert flatctl("simulate", "--set", folder)[0] == 1
    with Daemon() as daemon:
        url = daemon.url if transport == "http" else daemon.zmq.endpoint
        solved, measured = (flatctl(*line.split()[1:], url=url) for line in out.splitlines()[-2:])
        assert (solved[0], measured[0]) == (0, 0)
        assert "closure   pass" in solved[1]
        assert "reference practice/A subtracted" in measured[1]
        for name in "ABC":
            truth = np.load(folder / f"true-{name}.npy")
            assert rms(levelled(flat_map(daemon, {"name": "practice"}, name) - truth)) < 0.12
            assert float(re.search(rf"flat {name} .* RMS +(\S+)", solved[1])[1]) == pytest.approx(
                rms(truth), abs=0.02
            )
        part = result_map(daemon, daemon.history()[-1])
        assert rms(levelled(part - np.load(folder / "true-part.npy"))) < 0.2
        status, _, err = flatctl(*out.splitlines()[-2].split()[1:], url=url)
        assert (status, "another --name" in err, len(daemon.history())) == (1, True, 6)


ROWS = [
    ("m 1.npy", "A", "B", "0"),
    ("b,2.npy", "A", "C", "0"),
    ("m3.npy", "B", "C", "0"),
    ("m4.npy", "A", "B", "32.5"),
]


def listing(separator, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in rows)


@pytest.fixture
def solve(daemon, tmp_path):
    bench = Bench()
    for row, frame in zip(ROWS, bench.frames(standard(32.5)), strict=True):
        (tmp_path / row[0]).write_bytes(npy(frame))

    def run(text, *flags):
        (tmp_path / "list").write_bytes(text if isinstance(text, bytes) else text.encode())
        words = [
            "--name",
            re.sub(r"\W", "", tmp_path.name),
            "--unit=nm",
            "--aperture",
            bench.aperture,
        ]
        return flatctl("absolute", "solve", tmp_path / "list", *words, *flags, url=daemon.url)

    run.bench = bench
    return run


@pytest.mark.parametrize(
    "text",
    [
        "# the set\n\n" + listing("   "),
        "\ufeffFile,Reference,Test,Angle\r\n"
        + listing(",", [(f'"{a}"', *rest) for a, *rest in ROWS], ",\r\n")
        + ",,,,\r\n",
        listing(";").replace("32.5", "32,5"),
        listing("\t", end="\r").replace("32.5", "32,5"),
        listing(", ").rstrip(),
    ],
)
def test_lists_as_people_save_them(solve, text):
    status, out, err = solve(text, "--json")
    assert status == 0, err
    assert coefficients(json.loads(out), "B") == pytest.approx(
        solve.bench.flats["B"].amounts, abs=1e-3
    )


@pytest.mark.parametrize(
    ("text", "status", "word"),
    [
        ("", 2, "lists no file"),
        ("m3.npy A B\n", 2, "line 1: write FILE"),
        ("\nfile test reference angle\n" + listing(" "), 2, 'line 2: "angle" is not an angle'),
        (listing(" ").replace("m4", "µ4").encode("utf-16"), 1, "µ4.npy"),
        (listing(" ").replace("32.5", "32,5"), 1, "cannot read"),
        (listing(" ", ROWS * 2), 2, "listed twice"),
        (listing(" ").replace("A C", "C C"), 2, "line 2: flat C cannot face itself"),
        (listing(" ", ROWS[:2]), 2, "determine no term"),
        (listing(" ").replace("m4", "m9"), 1, "m9.npy"),
    ],
)
def test_a_bad_list_sends_nothing(daemon, solve, text, status, word):
    before = daemon.get("/v1/measurements", limit=1).ok()
    found, _, err = solve(text)
    assert (found, word in err) == (status, True), err
    assert daemon.get("/v1/measurements", limit=1).ok() == before


def test_a_set_that_does_not_close_exits_with_1(solve):
    status, out, _ = solve(listing(" ").replace("32.5", "-32.5"))
    assert status == 1
    assert "closure   fail" in out
    assert "clockwise" in out


def test_repeated_lines_are_averaged(solve, tmp_path):
    rows = []
    for name, *rest in ROWS:
        frame = np.load(tmp_path / name)
        for i in range(4):
            np.save(tmp_path / f"{i}{name}", solve.bench.observe(frame, 0.2))
            rows.append((f"{i}{name}", *rest))
    noise = json.loads(solve(listing(" ", sorted(rows)), "--json")[1])["noise"]
    assert noise == {"source": "averages", "pixel_nm": pytest.approx(0.1, rel=0.03)}


def test_copy_takes_calibrations_and_never_replaces_one():
    frames = Bench().frames(USUAL)
    with Daemon() as first, Daemon() as second:
        made = calibrate(first, frames, USUAL, name="lab", method="pixel")
        calibrate(first, frames, USUAL, name="own")
        own = calibrate(second, frames, USUAL, name="own", order=4)
        status, out, err = flatctl("copy", "--to", second.url, "--replace", url=first.url)
        assert (status, "lab: copied" in out, "own differs" in err) == (1, True, True)
        assert [second.get(f"{CALIBRATIONS}/{name}").ok() for name in ("lab", "own")] == [made, own]
