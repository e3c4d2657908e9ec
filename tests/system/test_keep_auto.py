"""keep=auto: which frames it keeps, its budget, and the small maps that outlast them."""

import io
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from pathlib import Path

import numpy as np
import pytest

from support.daemon import FLATD, MEASUREMENTS, SANITIZED, Daemon, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, npy, numbers
from support.flats import USUAL, Bench, flat_map, levelled, post_average, post_set, result_map
from support.history import make_history

Image = pytest.importorskip("PIL.Image")

FRAME = npy(flat())
THIRD = npy(flat(260, 300))  # three fit in a budget of 1 MiB, and four do not
TIGHT = {"auto_frames_mib": 1, "recent_mib": 0}


def path_of(result):
    return f"{MEASUREMENTS}/{result['id']}"


def states(daemon, results):
    return [daemon.get(path_of(result)).ok()["frame"] for result in results]


def files(state):
    return {
        file.name for place in ("incoming", "frames", "trash") for file in (state / place).iterdir()
    }


def uses(daemon, size):
    wait_until(lambda: daemon.load()["auto_frames_bytes"] == size, f"{size} bytes are in use")


def crowd_out(daemon):
    """Fills the budget with newer frames, and waits until the older have gone."""
    newer = [daemon.measure(THIRD, part="newer") for _ in range(4)]
    wait_until(lambda: states(daemon, newer[:1]) == ["gone"], "the budget is kept")
    return newer[1:]


def picture(daemon, result, **options):
    """Whether it is from the small map, its colours with NaN for no data, and its levels."""
    reply = daemon.get(f"{path_of(result)}/map", format="png", **options)
    assert reply.status == 200, reply.body
    image = Image.open(io.BytesIO(reply.body))
    opaque = np.asarray(image.convert("RGBA"))[..., 3] == 255
    levels = [float(level) for level in reply.headers["Flatd-Levels"].split(",")]
    return "Flatd-Small-Map" in reply.headers, np.where(opaque, np.asarray(image), np.nan), levels


def test_the_frame_of_a_judged_or_named_part_outlasts_a_kill(state):
    named = {"part": "A17"}
    kept = [named, {"limits": "surface.pv_nm<1"}, {"callout": "3/9"}]
    with Daemon(state_dir=state) as daemon:
        results = [daemon.measure(FRAME, **options) for options in kept]
        results.append(daemon.finished(daemon.submit(FRAME, **named)))
        plain = daemon.measure(FRAME, source="gpi")
        results.append(daemon.request("POST", f"{path_of(plain)}/reanalyze", **named).ok())
        results.append(post_average(daemon, [plain["id"]], **named).ok())
        others = [plain, daemon.measure(FRAME, keep="result", **named)]
        for unstored in ({"keep": "none"}, {"draft": True}):
            assert daemon.measure(FRAME, **unstored, **named)["frame"] == "memory"
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        assert states(daemon, others) == ["gone"] * 2
        assert files(state) == {result["id"] for result in results}
        for result in results:
            np.testing.assert_allclose(result_map(daemon, result), levelled(flat()), atol=1e-3)
        used = sum(file.stat().st_size for file in (state / "frames").iterdir())
        assert daemon.load()["auto_frames_bytes"] == used


def test_the_budget_is_a_tenth_of_the_disk_until_a_reload_sets_it(tmp_path):
    config = tmp_path / "flatd.ini"
    config.write_text("")
    with Daemon(config=config, recent_mib=0) as daemon:
        size = subprocess.check_output(["df", "-B1", "--output=size", daemon.state]).split()[1]
        assert daemon.get("/v1/info").ok()["limits"]["auto_frames_bytes"] == int(size) // 10
        results = [daemon.measure(THIRD, part=f"p{i}") for i in range(5)]
        uses(daemon, 5 * len(THIRD))
        config.write_text("auto_frames_mib = 1")
        daemon.reload()
        uses(daemon, 3 * len(THIRD))
        assert states(daemon, results) == ["gone"] * 2 + ["disk"] * 3
        wait_until(lambda: files(daemon.state) == {r["id"] for r in results[2:]}, "files have gone")
        lines = daemon.get("/metrics").body.decode().splitlines()
        assert f"flatd_auto_frames_bytes {3 * len(THIRD)}" in lines
        assert f"flatd_auto_frames_budget_bytes {1 << 20}" in lines


def test_the_budget_spares_what_was_asked_for_or_is_needed():
    with Daemon(**TIGHT) as daemon:
        asked = daemon.measure(FRAME, part="asked", keep="frame")
        pinned, cavity, loose = (daemon.measure(FRAME, part=name) for name in "abc")
        daemon.request("POST", f"{path_of(pinned)}/keep").ok()
        difference = daemon.measure(npy(3 * flat()), part="less", subtract=cavity["id"])
        daemon.measure(FRAME, subtract=loose["id"], draft=True)
        failed = daemon.finished(daemon.submit(FRAME, part="failed", trim=40))
        bench = Bench(32)
        ids = [daemon.measure(npy(frame), part="flat")["id"] for frame in bench.frames(USUAL)]
        calibration = post_set(daemon, ids, USUAL, method="pixel", order=4).ok()
        before = flat_map(daemon, calibration, "A")
        daemon.request("POST", f"{path_of(difference)}/keep").ok()
        crowd_out(daemon)
        assert states(daemon, [asked, pinned, cavity, difference, failed]) == ["disk"] * 5
        assert states(daemon, [loose, {"id": ids[0]}]) == ["gone"] * 2
        uses(daemon, 3 * len(THIRD))
        np.testing.assert_allclose(result_map(daemon, difference), 2 * levelled(flat()), atol=1e-3)
        np.testing.assert_array_equal(flat_map(daemon, calibration, "A"), before)
        assert len(list((daemon.state / "frames").glob("*~*"))) >= len(ids)


def test_a_frame_larger_than_the_budget_pushes_out_no_other():
    with Daemon(**TIGHT) as daemon:
        small, large = (daemon.measure(each, part="p") for each in (FRAME, npy(flat(520, 530))))
        assert states(daemon, [small, large]) == ["disk", "gone"]
        assert files(daemon.state) == {small["id"]}
        assert picture(daemon, large)[1].shape == (251, 256)


def test_the_small_map_gives_pictures_of_the_surface_and_nothing_else(state, tmp_path):
    heights = flat(400, 512)
    heights[150, 200] += 400  # which the reduction evens out
    with Daemon(state_dir=state, **TIGHT) as daemon:
        result = daemon.measure(npy(heights), part="old", pixel_mm=0.1)
        newer = crowd_out(daemon)
        assert not picture(daemon, newer[-1])[0]
        command = [FLATD, "--state-dir", state, "--backup", tmp_path / "copy"]
        subprocess.run(command, check=True, capture_output=True)
    surface = levelled(heights)
    blocks = np.ma.masked_invalid(surface).reshape(200, 2, 256, 2).mean(axis=(1, 3)).filled(np.nan)
    low, high = np.nanmin(surface), np.nanmax(surface)
    with Daemon(state_dir=tmp_path / "copy", **TIGHT) as daemon:
        assert states(daemon, newer) == ["disk"] * 3
        assert daemon.load()["auto_frames_bytes"] == 3 * len(THIRD)
        assert daemon.get(path_of(result)).ok() == result | {"frame": "gone"}
        for options, ends in [
            ({}, (low, high)),
            ({"palette": "diverging"}, (-high, high)),
            ({"range": "-90,110"}, (-90, 110)),
        ]:
            is_small, colours, levels = picture(daemon, result, **options)
            assert is_small
            assert levels == pytest.approx(np.linspace(*ends, 5), abs=1e-3)
            wanted = np.clip(255 * (blocks - ends[0]) / (ends[1] - ends[0]) - 0.5, 0, 254)
            np.testing.assert_allclose(colours, wanted, atol=1.01)
        assert picture(daemon, result, size=512)[1].shape == (400, 512)
        for method, suffix, options in [
            *(("GET", "/map", {"format": name}) for name in ("npy", "csv", "fits", "zygo-dat")),
            *(("GET", "/map", {"format": "png", "view": view}) for view in ("residual", "input")),
            *(("GET", curve, {}) for curve in ("/profile", "/histogram", "/psd")),
            *(("POST", verb, {}) for verb in ("/reanalyze", "/keep")),
        ]:
            daemon.request(method, path_of(result) + suffix, **options).problem(410, "frame_gone")
        post_average(daemon, [result["id"]]).problem(410, "frame_gone")


def test_the_small_map_is_of_the_surface_as_it_was_judged(backend):
    """The frame's file is taken away, so that only the small map can answer."""
    options = {"invert": True, "origin": "bottom", "remove": "none", "pixel_aspect": 2}
    with Daemon(backend=backend, recent_mib=0) as daemon:
        result = daemon.measure(npy(flat().astype(float) + 1e7), part="p", terms=3, **options)
        (daemon.state / "frames" / result["id"]).unlink()
        is_small, colours, levels = picture(daemon, result)
    surface = np.repeat(-1e7 - flat().astype(float)[::-1], 2, axis=0)
    low, high = np.nanmin(surface), np.nanmax(surface)
    assert is_small
    assert (levels[0], levels[-1]) == pytest.approx((low, high), abs=1e-3)
    np.testing.assert_allclose(colours, 255 * (surface - low) / (high - low) - 0.5, atol=1.01)


def test_deleting_and_retention_give_the_budget_back(state, tmp_path):
    config = tmp_path / "flatd.ini"
    config.write_text("")
    with Daemon(state_dir=state, config=config, recent_mib=0) as daemon:
        deleted, aged = (daemon.measure(FRAME, part=name) for name in "ab")
        uses(daemon, 2 * len(FRAME))
        daemon.request("DELETE", path_of(deleted))
        uses(daemon, len(FRAME))
        daemon.get(f"{path_of(deleted)}/map", format="png").problem(404, "not_found")
        config.write_text("retain_frames_days = 0.00001")
        daemon.reload()
        uses(daemon, 0)
        assert picture(daemon, aged)[0]
    with closing(sqlite3.connect(state / "flatd.db")) as database:
        assert database.execute("SELECT seq FROM small_maps").fetchall() == [(aged["seq"],)]


def test_auto_makes_no_retry_a_reuse_of_its_key():
    with Daemon(**TIGHT) as daemon:

        def send(key, **options):
            return daemon.measure(FRAME, key=key, part="p", **options)

        for keep in ("result", "frame", "auto"):
            first = send(keep, keep=keep)
            assert send(keep) == send(keep, keep="result") == first
        held, gone = send("held"), send("gone")
        plain = daemon.measure(FRAME, key="plain")
        assert send("held", keep="frame") == held
        crowd_out(daemon)
        assert send("gone") == gone | {"frame": "gone"}
        assert send("gone", keep="frame") == gone
        assert daemon.measure(FRAME, key="plain", keep="frame") == plain | {"frame": "disk"}
        crowd_out(daemon)
        for result in (held, gone, plain):
            np.testing.assert_allclose(result_map(daemon, result), levelled(flat()), atol=1e-3)


def test_a_retry_that_asks_for_a_waiting_jobs_frame_gets_it():
    with Faulty(hold=HOLD_ALL, **TIGHT) as daemon, ThreadPoolExecutor(1) as client:
        path = daemon.submit(FRAME, key="k", part="p")
        retry = client.submit(daemon.submit, FRAME, key="k", part="p", keep="frame")
        daemon.wait_for(jobs=2)
        daemon.control.hold = 0
        assert retry.result() == path
        crowd_out(daemon)
        assert daemon.get(path).ok()["frame"] == "disk"


@pytest.mark.concurrency
def test_kills_while_the_oldest_go_leave_every_result_a_picture(state):
    answers = []

    def post_until_it_dies(victim):
        while victim.process.poll() is None:
            try:
                answers.append(victim.measure(THIRD, part="p"))
            except (OSError, HTTPException):
                return

    for _ in range(3):
        with Daemon(state_dir=state, **TIGHT) as victim, ThreadPoolExecutor(2) as clients:
            start = len(answers)
            load = [clients.submit(post_until_it_dies, victim) for _ in range(2)]
            wait_until(
                lambda v=victim, s=start: states(v, answers[s : s + 1]) == ["gone"], "frames go"
            )
            victim.kill()
            assert [client.result() for client in load] == [None] * 2
    with Daemon(state_dir=state, **TIGHT) as daemon:
        uses(daemon, 3 * len(THIRD))
        history = daemon.history()
        assert {answer["id"] for answer in answers} <= {result["id"] for result in history}
        wait_until(lambda: files(state) == {r["id"] for r in history[-3:]}, "the newest are left")
        small = [picture(daemon, result, size=16)[0] for result in history]
        assert small == [True] * (len(history) - 3) + [False] * 3
        again = daemon.request("POST", f"{path_of(history[-1])}/reanalyze").ok()
        assert numbers(again) == numbers(answers[0])


@pytest.mark.skipif(SANITIZED, reason="the cost is the same, and the folder is slow to make")
def test_keeping_the_budget_does_not_read_the_history(state):
    make_history(state, 100_000)
    with Daemon(state_dir=state, **TIGHT) as daemon:
        crowd_out(daemon)
        read = int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])
    assert read < (state / "flatd.db").stat().st_size / 10
