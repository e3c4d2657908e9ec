"""watch --frames: groups of files as stacks."""

import io
import os
from functools import partial

import numpy as np
import pytest
from PIL import Image

from support.commands import NATIVE, PROGRAMS
from support.daemon import MEASUREMENTS, wait_until
from support.files import npy, numbers
from support.fringes import WAVELENGTH_NM, camera, mirror
from support.watching import TRANSPORTS, Bench

STACK = {"interferogram": "stack", "wavelength_nm": WAVELENGTH_NM, "step_deg": 30}
WHOLE = [f"--{name}={value}" for name, value in STACK.items()]
FLAGS = [*WHOLE, "--frames=12"]
FIRST, SECOND = (camera(mirror(96, 101, 4, figure), 30.0 * np.arange(12)) for figure in (1, -1))


@pytest.fixture(params=PROGRAMS)
def bench(request, daemon, tmp_path):
    return Bench(daemon, tmp_path, request.param)


def picture(frame, kind="png"):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, kind)
    return file.getvalue()


def acquire(bench, frames, numbered=range(1, 13), at_s=1000, name="a_%d.png", encode=picture):
    """A frame each second. Number n is frames[n - 1]."""
    for n in numbered:
        bench.put(name % n, encode(frames[(n - 1) % 12]))
        os.utime(bench.folder / (name % n), (0, at_s + n))


def assert_measured(bench, *stacks):
    found = [numbers(result) for result in bench.daemon.history(source=bench.source)]
    post = bench.daemon.request
    assert found == [numbers(post("POST", MEASUREMENTS, npy(s), **STACK).ok()) for s in stacks]


def assert_passed_over(bench, cause, flags=FLAGS):
    status, out, errors = bench.once(*flags)
    assert (status, out, cause in errors) == (1, "", True), errors


@pytest.mark.parametrize(("bench", "transport"), TRANSPORTS, indirect=["bench"])
def test_each_group_once_in_the_order_of_its_numbers(bench, daemon, transport):
    url = daemon.url if transport == "http" else daemon.zmq.endpoint
    acquire(bench, FIRST, name="z7%%%d.png")
    acquire(bench, SECOND, range(12), 2000, "%03d.npy", npy)
    bench.put("whole.npy", npy(FIRST))
    assert bench.once(*FLAGS, url=url)[0] == 0
    assert bench.once(*FLAGS, url=url) == (0, "", "")
    bench.journal.unlink()
    assert bench.once(*FLAGS, url=url)[0] == 0
    assert_measured(bench, FIRST, np.roll(SECOND, 1, axis=0), FIRST)
    assert bench.parts() == ["z7%251.png", "000.npy", "whole.npy"]


@pytest.mark.parametrize("bench", [NATIVE], indirect=True)
def test_a_journal_from_before_groups_still_counts(bench):
    bench.put("whole.npy", npy(SECOND))
    about = (bench.folder / "whole.npy").stat()
    written, changed = (
        f"{t // 10**9}.{t % 10**9:09}" for t in (about.st_mtime_ns, about.st_ctime_ns)
    )
    entry = f'["whole.npy","{written} {about.st_size} {changed}","{"0" * 32}"]'
    bench.journal.write_text(f'["flatctl watch",1]\n["watching"]\n{entry}\n')
    acquire(bench, FIRST)
    assert bench.once(*FLAGS)[0] == 0
    assert_measured(bench, FIRST)


def test_a_group_that_is_renamed_or_touched_is_not_new(bench):
    acquire(bench, FIRST)
    bench.once(*FLAGS)
    for file in list(bench.folder.iterdir()):
        file.rename(file.with_name("b" + file.name))
    assert bench.once(*FLAGS) == (0, "", "")
    os.utime(bench.folder / "ba_3.png")
    assert bench.once(*FLAGS) == (0, "", "")
    assert_measured(bench, FIRST)


@pytest.mark.parametrize(
    ("numbered", "cause"),
    [
        (range(1, 12), "--frames is 12, and it has 11"),
        (range(13), "--frames is 12, and it has 13"),
        (range(2, 14), "frame 1 is missing"),
        ([*range(1, 5), *range(6, 14)], "frame 5 is missing"),
        (range(65), "is 65 files"),
    ],
)
def test_a_missing_or_extra_frame(bench, numbered, cause):
    acquire(bench, FIRST, numbered)
    assert_passed_over(bench, cause)


def test_a_number_that_comes_twice(bench):
    acquire(bench, FIRST, range(1, 12))
    acquire(bench, FIRST, [3], name="a_%02d.png")
    assert_passed_over(bench, "two files have the number 3")


@pytest.mark.parametrize("start", [[], ["--skip-existing"]])
def test_no_frame_serves_two_stacks(bench, start):
    """The times give nothing away."""
    acquire(bench, FIRST)
    bench.once(*FLAGS, *start)
    acquire(bench, SECOND, range(1, 12))
    assert_passed_over(bench, "a_12.png is left from the stack before")
    acquire(bench, SECOND, [12])
    assert bench.once(*FLAGS)[0] == 0
    assert_measured(bench, *([] if start else [FIRST]), SECOND)


@pytest.mark.parametrize(
    ("numbered", "cause"),
    [(range(1, 6), "a_6.png is older than a_5.png"), (range(2, 13), "a_2.png came 21 s after")],
)
def test_two_acquisitions_that_were_mixed_while_nobody_watched(bench, numbered, cause):
    acquire(bench, FIRST)
    acquire(bench, SECOND, numbered, 1020)
    assert_passed_over(bench, cause)


def test_two_long_pauses_do_not_hide_each_other(bench):
    for numbered, at_s in (([1, 2], 1000), ([3], 1100), ([4], 1200)):
        acquire(bench, FIRST, numbered, at_s)
    assert_passed_over(bench, "s after a_", [*WHOLE, "--frames=4"])


def test_a_running_watcher_follows_a_camera_that_overwrites(bench):
    with bench.running(*FLAGS):
        acquire(bench, FIRST)
        bench.wait_for("a_1.png")
        acquire(bench, SECOND, range(1, 7), 2000)
        wait_until(lambda: "a_7.png is left" in bench.log.read_text(), "the mixture is named")
        acquire(bench, SECOND, range(7, 13), 2000)
        wait_until(lambda: len(bench.parts()) == 2, "the second is measured")
        acquire(bench, SECOND, [13], 2000)
        wait_until(lambda: "it has 13" in bench.log.read_text(), "the late frame is named")
    assert_measured(bench, FIRST, SECOND)


def unfilled(file):
    return file[: len(file) // 2].ljust(len(file), b"\0")


def test_a_frame_that_is_not_yet_filled_holds_its_stack_back(bench):
    lit = np.maximum(FIRST, 1)
    acquire(bench, lit, name="a_%d.npy", encode=npy)
    acquire(bench, lit, [4], name="a_%d.npy", encode=lambda frame: unfilled(npy(frame)))
    assert_passed_over(bench, "not yet filled")


def test_so_does_the_last_frame_of_one_file(bench):
    file = npy(np.maximum(FIRST, 1))
    bench.put("a.npy", file[:-5000] + bytes(5000))
    assert_passed_over(bench, "not yet filled", WHOLE)


@pytest.mark.parametrize("late", [4, 12])
def test_a_stack_is_withdrawn_when_any_of_its_frames_is_filled_in(bench, late):
    bmp = partial(picture, kind="bmp")
    acquire(bench, FIRST, name="a_%d.bmp", encode=bmp)
    acquire(bench, FIRST, [late], name="a_%d.bmp", encode=lambda f: bmp(f)[:-2000] + bytes(2000))
    assert (bench.once(*FLAGS)[0], bench.parts()) == (0, ["a_1.bmp"])
    acquire(bench, FIRST, [late], name="a_%d.bmp", encode=bmp)
    assert "is withdrawn" in bench.once(*FLAGS)[2]
    assert_measured(bench, FIRST)


def test_a_picture_with_no_end_is_waited_for(bench):
    def take(kind, numbered, end=None):
        acquire(
            bench, FIRST, numbered, name=f"a_%d.{kind}", encode=lambda f: picture(f, kind)[:end]
        )

    kinds = ("png", "jpeg")
    for kind in kinds:
        take(kind, range(1, 12))
        take(kind, [12], -100)
    acquire(bench, SECOND, at_s=2000, name="b_%d.png")
    assert bench.first_told(*FLAGS, "--settle-s", "0.5") == "b_%d.png"
    for kind in kinds:
        take(kind, [12])
    assert bench.once(*FLAGS)[0] == 0
    assert sorted(bench.parts()) == ["a_1.jpeg", "a_1.png", "b_1.png"]
