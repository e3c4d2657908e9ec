"""flatctl measure and simulate, with a camera's frames."""

import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from support.daemon import MEASUREMENTS, flatctl
from support.files import npy, numbers
from support.fringes import FRINGE_NM, WAVELENGTH_NM, camera, error_mf, mirror

STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 30}
FLAGS = [f"--{name}={value}" for name, value in STACK.items()]
MIRROR = mirror(96, 101, 4)
FRAMES = camera(MIRROR, 30.0 * np.arange(12))
NAMES = [f"{i}.png" for i in range(1, 13)]


@pytest.fixture(autouse=True)
def _bench(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLATD_URL", daemon.url)


def save(name, counts, **options):
    if name.endswith(".npy"):
        np.save(name, counts)
    elif name.endswith(".fits"):
        fits = pytest.importorskip("astropy.io.fits")
        fits.writeto(name, counts, fits.Header({"ROWORDER": "TOP-DOWN"}))
    elif name.endswith(".tif"):
        tifffile.imwrite(name, counts, photometric="minisblack", **options)
    else:
        Image.fromarray(counts).save(name)
    return name


def save_each(names, frames=FRAMES):
    return [save(name, frame) for name, frame in zip(names, frames, strict=True)]


def results(*words, url=None):
    status, out, errors = flatctl("--json", *words, url=url)
    assert status == 0, errors
    return [json.loads(line) for line in out.splitlines()]


def wanted(daemon, frames=FRAMES):
    return numbers(daemon.request("POST", MEASUREMENTS, npy(frames), **STACK).ok())


@pytest.mark.parametrize("transport", ["http", "zmq"])
@pytest.mark.parametrize("kind", ["png", "bmp", "tif", "fits", "npy"])
def test_lone_frames_are_one_measurement(daemon, transport, kind):
    url = daemon.url if transport == "http" else daemon.zmq.endpoint
    names = save_each([f"lot7_{i}_cam2.{kind}" for i in range(12)])
    [result] = results("measure", *names, *FLAGS, url=url)
    assert (numbers(result), result["part"]) == (wanted(daemon), names[0])


@pytest.mark.parametrize(
    ("kind", "options"),
    [("npy", {}), ("fits", {}), ("tif", {}), ("tif", {"bigtiff": True, "byteorder": ">"})],
)
def test_whole_stacks_are_one_measurement_each(daemon, kind, options):
    stacks = [FRAMES[:9], FRAMES[2:], FRAMES]
    names = [save(f"{i}.{kind}", stack, **options) for i, stack in enumerate(stacks)]
    found = results("measure", *names, *FLAGS)
    assert [numbers(result) for result in found] == [wanted(daemon, stack) for stack in stacks]


def test_a_profile_may_say_that_they_are_a_stack(daemon):
    daemon.request("PUT", "/v1/profiles/stepped", json.dumps(STACK).encode()).ok()
    words = ["measure", *save_each(NAMES), "--profile", "stepped"]
    status, out, _ = flatctl(*words, "--csv", "-")
    rows = [(row["file"], row["status"]) for row in csv.DictReader(io.StringIO(out))]
    assert (status, rows) == (0, [("1.png", "done")])
    assert "12 of the 12 files" in flatctl(*words, "--interferogram", "none")[2]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (sorted(NAMES), "12.png comes before 2.png"),
        (NAMES[::-1], "12.png comes before 11.png"),
        ([*NAMES[:11], "13.png"], "10.png, 11.png and 13.png rise unevenly"),
        ([f"{part}_{i}.png" for part in "ab" for i in range(6)], "a_5.png and b_0.png are not"),
        ([f"{part}_{i}.png" for part in "12" for i in range(6)], "1_5.png and 2_0.png are not"),
    ],
)
def test_a_doubtful_order_is_refused_unless_it_is_meant(daemon, names, cause):
    status, out, errors = flatctl("measure", *save_each(names), *FLAGS)
    assert (status, out, cause in errors) == (2, "", True), errors
    [result] = results("measure", *names, *FLAGS, "--as-given")
    assert numbers(result) == wanted(daemon)


def test_frames_that_are_left_from_an_earlier_stack_are_refused_unless_they_are_meant(daemon):
    for i, name in enumerate(sorted(save_each(NAMES))):  # as a slow copy has them
        os.utime(name, (0, 1000 + 20 * i))
    assert len(results("measure", *NAMES, *FLAGS)) == 1
    for i, name in enumerate(NAMES):
        os.utime(name, (0, 1000 + i + 60 * (i < 8)))
    status, out, errors = flatctl("measure", *NAMES, *FLAGS, "--csv", "-")
    rows = [(row["file"], row["status"]) for row in csv.DictReader(io.StringIO(out))]
    assert (status, rows) == (2, [("1.png", "refused")])
    assert "1.png came 49 s after 12.png" in errors
    assert numbers(*results("measure", *NAMES, *FLAGS, "--as-given")) == wanted(daemon)


def test_a_stack_that_is_not_all_there_is_not_measured():
    save_each(NAMES)
    for words, status, cause in (
        ([*NAMES, "13.png"], 1, "cannot read 13.png"),
        ([*NAMES[:11], "--frames=12"], 1, "frames is 12, and the stack has 11"),
        (NAMES[:2], 1, "3 to 64"),
        ([*NAMES * 6, "--as-given"], 2, "these are 72 files"),
    ):
        found, out, errors = flatctl("measure", *words, *FLAGS)
        assert (found, out, cause in errors) == (status, "", True), errors


def test_a_stack_of_files_is_reported_exported_and_analysed_again(daemon):
    [result] = results("measure", *save_each(NAMES), *FLAGS, "--frames=12")
    phase = result["phase"]
    line = f"12 calibrated steps, contrast {phase['contrast']:.2f}, misfit {phase['misfit']:.3f}"
    assert (line in flatctl("show", result["id"])[1], result["warnings"]) == (True, [])
    assert flatctl("export", result["id"], "--view=input", "--output=map.npy")[0] == 0
    assert error_mf(np.load("map.npy") / FRINGE_NM, MIRROR) < 2
    again = daemon.request("POST", f"{MEASUREMENTS}/{result['id']}/reanalyze", step_deg=-30).ok()
    terms = [np.array(each["fit"]["coefficients_nm"][1:]) for each in (result, again)]
    assert terms[1] == pytest.approx(-terms[0], abs=0.05)


SIDE = 256
PLANTED = ["--width", str(SIDE), "--coefficients", "tilt-y=100,power=60,coma-x=-25"]
Y, X = np.mgrid[:SIDE, :SIDE] / ((SIDE - 1) / 2) - 1
RR = X * X + Y * Y
FIGURE_NM = -100 * Y + 60 * (2 * RR - 1) - 25 * (3 * RR - 2) * X
ROW, COLUMN = np.indices((SIDE, SIDE))


@pytest.mark.parametrize(
    ("flags", "steps_deg", "tilt", "fringe_nm"),
    [
        ("stack", 45 * np.arange(8), 5, FRINGE_NM),
        ("stack --frames 5 --step-deg=-90 --wavelength-nm 532", -90 * np.arange(5), 5, 266),
        ("stack --steps-deg 0,80,200,290 --tilt-fringes=-9", [0, 80, 200, 290], -9, FRINGE_NM),
        ("mosaic", [np.array([[180, 90], [270, 0]])[ROW % 2, COLUMN % 2]], 5, FRINGE_NM),
    ],
)
def test_simulated_fringes_are_of_the_planted_part(flags, steps_deg, tilt, fringe_nm):
    words = ["simulate", *PLANTED, "--interferogram", *flags.split()]
    assert flatctl(*words, "--output", "fringes.npy")[0] == 0
    frames, inside = np.load("fringes.npy"), RR < 0.98
    assert (frames.dtype, frames.max() < 255) == (np.uint8, True)
    light = np.exp(-0.5 * ((X - 0.1) ** 2 + Y * Y))
    shakes = []
    for frame, step in zip(frames.reshape(-1, SIDE, SIDE), steps_deg, strict=True):
        phase = 2 * np.pi * (FIGURE_NM / fringe_nm + tilt * X / 2) + np.radians(step)
        sine = np.sin(phase)
        model = (light * [phase * 0 + 1, np.cos(phase), sine, sine * X, sine * Y])[:, inside].T
        fit = np.linalg.lstsq(model, frame[inside], rcond=None)[0]
        assert fit[:2] == pytest.approx([120, 95], rel=0.05)
        assert np.std(frame[inside] - model @ fit) == pytest.approx(1.04, abs=0.05)
        shakes.append(fit[2] / fit[1])
    assert 0.001 < np.abs(shakes).max() < 0.2

    [result] = results(*words)
    terms = [tilt * fringe_nm / 2, 100, 60, 0, 0, -25, 0, 0]
    assert result["fit"]["coefficients_nm"][1:3] == pytest.approx(terms[:2], abs=3)
    assert result["fit"]["coefficients_nm"][3:9] == pytest.approx(terms[2:], abs=0.3)
    assert result["warnings"] == []


def test_a_simulated_single_frame_measures_once_its_sign_is_stated():
    [result] = results("simulate", *PLANTED, "--interferogram=single", "--sign=positive-tilt-x")
    assert result["phase"]["fringes"] == pytest.approx(27, abs=0.5)
    assert result["fit"]["coefficients_nm"][3:9] == pytest.approx([60, 0, 0, -25, 0, 0], abs=1)


@pytest.mark.parametrize("flags", [[], ["--interferogram=stack"]])
def test_a_profile_of_another_bench_leaves_the_planted_part_as_it_is(daemon, flags):
    bench = {"origin": "bottom", "invert": True} | ({"wedge": 1, "gamma": 2.2} if flags else {})
    daemon.request("PUT", "/v1/profiles/other", json.dumps(bench).encode()).ok()
    words = ["simulate", *PLANTED, *flags]
    assert numbers(*results(*words, "--profile=other")) == numbers(*results(*words))


def test_a_saved_stack_measures_as_the_manual_says():
    assert flatctl("simulate", "--interferogram=stack", "--output=stack.npy")[0] == 0
    [result] = results("measure", "stack.npy", *FLAGS[:2], "--step-deg=45")
    assert result["fit"]["coefficients_nm"][3] == pytest.approx(25, abs=0.3)
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tilt-fringes 3", "goes with --interferogram"),
        ("--interferogram stack --frames 2", "3 to 64"),
        ("--interferogram stack --frames 4 --steps-deg 0,90,180", "one step for each"),
        ("--interferogram stack --gamma 2.2", "linear"),
        ("--interferogram mosaic --mosaic-deg 0,90", "four steps"),
        ("--interferogram stack --width 128 --tilt-fringes 100", "1.3 pixels wide"),
        ("--interferogram stack --width 128 --coefficients tilt-y=20000", "1 pixels wide"),
        ("--interferogram stack --set folder", "cannot go with --set"),
    ],
)
def test_fringes_that_cannot_be_simulated(flags, cause):
    status, _, errors = flatctl("simulate", *flags.split())
    assert (status, cause in errors, Path("folder").exists()) == (2, True, False), errors


def test_completion_offers_the_flags_of_stacks():
    for words, offer in (("measure --as-g", "--as-given"), ("simulate --tilt-f", "--tilt-fringes")):
        assert flatctl("complete", "--", *words.split())[1].split() == [offer]
