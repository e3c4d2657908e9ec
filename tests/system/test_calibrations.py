"""Calibrations as things that are asked for, refused, stored and moved."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.daemon import FLATD, MEASUREMENTS, SANITIZED, Daemon, wait_until
from support.faulty import CRASH_SOLVES, HOLD_SOLVES, SYNC, WRITE, Faulty
from support.files import npy, warnings, zygo
from support.flats import (
    CALIBRATIONS,
    USUAL,
    Bench,
    Setup,
    calibrate,
    flat_map,
    measure_all,
    post_average,
    post_set,
    standard,
)

BENCH = Bench()
FRAMES = BENCH.frames(USUAL, 0.1)
PATH = f"{CALIBRATIONS}/lab"


def files_of(daemon):
    folders = [daemon.state / "frames", daemon.state / "incoming"]
    return sorted(file.name for place in folders for file in place.glob("*~*"))


def finished(daemon):
    wait_until(lambda: "progress" not in daemon.get(PATH).ok(), "it has finished")
    return daemon.get(PATH).ok()


def maps_of(daemon):
    return [flat_map(daemon, {"name": "lab"}, name).tobytes() for name in "ABC"]


def test_refusals_say_what_to_do_and_store_nothing():
    with Daemon(recent_mib=1, solve_mib=1) as daemon:
        (gone,) = measure_all(daemon, FRAMES[:1])
        daemon.measure(npy(np.zeros((500, 500), np.float32)))
        ids = measure_all(daemon, FRAMES, keep="frame")
        failed = daemon.finished(daemon.submit(npy(FRAMES[0]), trim=99))["id"]

        def but_last(body, **options):
            return [*ids[:4], daemon.measure(body, keep="frame", **options)["id"]]

        def refused(status, code, *words, ids=ids, setups=USUAL, **options):
            detail = post_set(daemon, ids, setups, **options).problem(status, code)
            assert all(word in detail for word in words), detail

        refused(404, "not_found", "measurement 5", "keep=frame", ids=[*ids[:4], "nobody"])
        refused(410, "frame_gone", gone, "keep=frame", ids=[gone, *ids[1:]])
        refused(422, "no_valid_pixels", "failed", ids=[failed, *ids[1:]])
        refused(400, "bad_request", "also measurement 1", ids=[*ids[:4], ids[0]])
        itself = [*USUAL[:4], Setup("B", "B", 30)]
        refused(422, "undetermined", "B cannot face itself", "another flat", setups=itself)
        for setups in (USUAL[:1], USUAL[:2], [Setup("A", "B"), Setup("C", "D")]):
            refused(422, "undetermined", "three pairs", ids=ids[: len(setups)], setups=setups)
        located = measure_all(daemon, FRAMES[:4], offset_px="0,0", keep="frame")
        far = [*located, but_last(npy(FRAMES[4]), offset_px="70,0")[4]]
        refused(422, "no_overlap", "measurement 5", "one place", ids=far)
        refused(422, "no_overlap", "does not lie within", aperture="31.5,31.5,40")
        refused(422, "grid_mismatch", "offset_px", ids=but_last(npy(FRAMES[4][1:])))
        refused(422, "grid_mismatch", "aspects", ids=but_last(npy(FRAMES[4]), pixel_aspect=1.1))
        zoomed = [
            daemon.measure(zygo(f, pixel_m=1e-4 + i * 1e-6))["id"] for i, f in enumerate(FRAMES)
        ]
        refused(422, "grid_mismatch", "0.1 and 0.101 mm", ids=zoomed)
        refused(422, "too_few_pixels", "861 terms", order=40, aperture="31.5,31.5,10")
        refused(422, "undetermined", "refine", order=2, refine="angle,decentre")
        large = measure_all(daemon, Bench(128).frames(USUAL), keep="frame")
        refused(413, "too_large", "solve_mib", ids=large, method="pixel")
        refused(400, "bad_option", "order", order=41)
        refused(400, "unknown_option", '"method"', metod="pixel")
        refused(400, "bad_request", "cannot be a name", name="../x")
        refused(400, "bad_request", "give the calibration a name", name=None)
        refused(400, "bad_request", "cannot be a name", setups=[*USUAL[:4], Setup("A", "a/b")])
        refused(400, "bad_request", "measurements must be a list", measurements={})
        refused(400, "unknown_option", '"angle_deg"', measurements=[{"angle": 3}])
        refused(400, "bad_request", "needs id", measurements=[{"id": ids[0], "test": "A"}])
        refused(413, "too_large", "up to 100", ids=map(str, range(101)), setups=USUAL[:1] * 101)
        many = [Setup("A", f"F{i}") for i in range(16)]
        refused(413, "too_large", "up to 16", ids=map(str, range(16)), setups=many)
        daemon.request("POST", CALIBRATIONS, b"[1").problem(400, "bad_request")

        assert daemon.get(CALIBRATIONS).ok() == {"calibrations": []}
        assert files_of(daemon) == []
        daemon.wait_until_idle()


def test_doubts_about_the_inputs_reach_the_calibration(daemon):
    frames = [
        np.pad(f, [(4, 4), (i // 4 * 4, 8 - i // 4 * 4)], constant_values=np.nan)
        for i, f in enumerate(FRAMES)
    ]
    ids = [daemon.measure(npy(frame))["id"] for frame in frames]
    ids[0] = daemon.measure(npy(frames[0]), clip_sigma=2, fill_px=10000)["id"]
    found = warnings(post_set(daemon, ids, USUAL).ok())
    assert ids[0] in found["part_left_out"]
    assert "measurement 5 lies 4.0 pixels" in found["centres_differ"]


@pytest.mark.parametrize("keep", ["none", "frame"])
def test_a_calibration_outlives_its_measurements_and_the_daemon(state, tmp_path, keep):
    with Daemon(state_dir=state) as daemon:
        ids = measure_all(daemon, FRAMES, keep=keep)
        made = post_set(daemon, ids, USUAL, name="lab", method="pixel").ok()
        maps = maps_of(daemon)
        for id in ids:
            assert daemon.request("DELETE", f"{MEASUREMENTS}/{id}").status == 204
        subprocess.run([FLATD, "--state-dir", state, "--backup", tmp_path / "copy"], check=True)
        daemon.kill()
    for folder in (state, tmp_path / "copy"):
        with Daemon(state_dir=folder) as daemon:
            assert daemon.get(PATH).ok() == made
            assert maps_of(daemon) == maps
            assert [daemon.get(f"{PATH}/frames/{i + 1}").body for i in range(5)] == list(
                map(npy, FRAMES)
            )
            for missing in ("frames/6", "frames/0", "frames/x", "flats/Z/map"):
                daemon.get(f"{PATH}/{missing}").problem(404, "not_found")
            assert daemon.request("DELETE", PATH).status == 204
            daemon.get(PATH).problem(404, "not_found")
            assert files_of(daemon) == []


@pytest.mark.concurrency
def test_a_name_never_changes_but_the_same_request_is_a_retry(over):
    with Daemon() as daemon, ThreadPoolExecutor(4) as clients:
        client, ids = over(daemon), measure_all(daemon, FRAMES)
        answers = list(
            clients.map(lambda _: post_set(client, ids, USUAL, name="lab").ok(), range(4))
        )
        assert answers == [client.get(PATH).ok()] * 4
        post_set(client, ids, USUAL, name="lab", order=8).problem(409, "name_taken")
        listed = {"name": "lab", "status": "done", "sha256": answers[0]["sha256"]}
        assert client.get(CALIBRATIONS).ok() == {"calibrations": [listed]}
        assert len(files_of(daemon)) == 5


@pytest.mark.lengthy
@pytest.mark.concurrency
def test_a_long_solve_reports_progress_and_holds_no_lane():
    frames = Bench(200 if SANITIZED else 400).frames(USUAL, 0.1)  # a solve of some seconds
    with Daemon(lanes=1, threads=1) as daemon:
        ids = measure_all(daemon, frames)
        reply = post_set(daemon, ids, USUAL, name="lab", method="pixel", wait=False)
        assert (reply.status, reply.headers["Location"]) == (202, PATH)
        seen = set()  # iterations that were under way both before and after a measurement
        while "progress" in (before := daemon.get(PATH).ok()):
            daemon.measure(npy(FRAMES[0]), keep="none")
            if daemon.get(PATH).ok()["status"] == "running":
                seen.add(before["progress"]["iteration"])
        assert len(seen - {0, 29}) >= 2
        assert before["flats"] == post_set(daemon, ids, USUAL, method="pixel").ok()["flats"]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_an_acknowledged_solve_finishes_after_a_restart(state, end):
    with Faulty(state_dir=state) as daemon:
        daemon.request("PUT", "/v1/masks/m", npy(np.indices((64, 64)).sum(axis=0) != 20)).ok()
        ids = measure_all(daemon, FRAMES, keep="none", mask="m")
        wanted = post_set(daemon, ids, USUAL, method="pixel").ok()
        daemon.control.hold = HOLD_SOLVES
        assert post_set(daemon, ids, USUAL, name="lab", method="pixel", wait=False).status == 202
        wait_until(lambda: daemon.get(PATH).ok()["status"] == "running", "it runs")
        assert daemon.get(CALIBRATIONS).ok()["calibrations"][0]["status"] == "running"
        daemon.get(f"{PATH}/flats/A/map").problem(409, "not_finished")
        daemon.post(npy(FRAMES[0]), reference="lab/A").problem(409, "not_finished")
        if end == "kill":
            daemon.kill()
        else:
            daemon.process.terminate()
            wait_until(lambda: "stopping" in daemon.log, "it is stopping")
    with Daemon(state_dir=state) as daemon:
        found = finished(daemon)
        assert (found["flats"], found["files"]) == (wanted["flats"], wanted["files"])
        wait_until(lambda: len(list(state.glob("frames/*~*"))) == 16, "its files are in place")


def test_a_solve_that_cannot_go_on_fails_and_says_why(state):
    with Faulty(state_dir=state) as daemon:
        ids = measure_all(daemon, FRAMES)
        daemon.control.hold = HOLD_SOLVES
        assert post_set(daemon, ids, USUAL, name="lab", method="pixel", wait=False).status == 202
        daemon.kill()
    next(state.glob("frames/*~2")).write_bytes(npy(FRAMES[0]))
    with Daemon(state_dir=state) as daemon:
        found = finished(daemon)
        assert (found["status"], found["error"]["code"]) == ("failed", "frame_gone")
        post_set(daemon, ids, USUAL, name="lab", method="pixel").problem(410, "frame_gone")
        daemon.post(npy(FRAMES[0]), reference="lab/A").problem(410, "frame_gone")
        assert daemon.request("DELETE", PATH).status == 204


def test_a_solve_that_crashes_the_daemon_twice_is_given_up(state):
    with Faulty(HOLD_SOLVES, state_dir=state) as daemon:
        ids = measure_all(daemon, FRAMES)
        assert post_set(daemon, ids, USUAL, name="lab", method="pixel", wait=False).status == 202
        daemon.kill()  # which counts as no crash
    for _ in range(2):
        with Faulty(HOLD_SOLVES, state_dir=state) as daemon:
            daemon.control.hold = CRASH_SOLVES
            daemon.ends_with(-signal.SIGABRT)
    with Faulty(CRASH_SOLVES, state_dir=state) as daemon:
        assert finished(daemon)["error"]["code"] == "job_crashed"


@pytest.mark.parametrize("kind", [WRITE, SYNC])
def test_a_failing_disk_gives_an_error_or_a_whole_calibration(state, kind):
    with Faulty(state_dir=state) as daemon:
        ids, made = measure_all(daemon, FRAMES), []
        for after in range(200):
            daemon.sabotage(kind, after)
            reply = post_set(daemon, ids, USUAL, method="pixel")
            if reply.status == 200:
                made.append(reply.json())
            else:
                reply.problem(503, "storage_failure")
            if not daemon.mend():
                break
        assert 8 < after < 199
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        listed = daemon.get(CALIBRATIONS).ok()["calibrations"]
        assert {item["name"] for item in made} <= {item["name"] for item in listed}
        assert all(
            daemon.get(f"{CALIBRATIONS}/{item['name']}/bundle").status == 200 for item in listed
        )
        assert len(files_of(daemon)) == 8 * len(listed)


@pytest.mark.parametrize("work", ["calibration", "average", "correction"])
def test_each_allocation_fails_in_turn(work):
    """Whatever is then answered with 200 is whole and right."""
    with Faulty(zmq="off", publish="off", cache_mib=0) as daemon:
        ids = measure_all(daemon, Bench(24).frames(standard(54), 0.1, 0.002), keep="frame")
        post_set(daemon, ids, standard(54), name="lab", method="pixel", order=2).ok()

        def attempt():
            if work == "calibration":
                return post_set(daemon, ids, standard(-54), method="pixel", order=2)
            if work == "average":
                return post_average(daemon, ids[:3], reject_sigma=9, keep="none")
            return daemon.request(
                "POST",
                f"{MEASUREMENTS}/{ids[0]}/reanalyze",
                reference="lab/A",
                subtract=ids[1],
                keep="none",
            )

        def substance(answer):
            varying = ("id", "name", "sha256", "created_at", "received_at", "timing")
            return {k: v for k, v in answer.items() if k not in varying} | {
                "options": answer["options"] | {"name": ""}
            }

        assert daemon.starve(attempt, lambda reply: substance(reply.json())) > 20


def test_a_bundle_makes_the_same_calibration_on_another_node():
    with Daemon() as first, Daemon() as second:
        made = calibrate(first, FRAMES, USUAL, name="lab", method="pixel")
        bundle = first.get(f"{PATH}/bundle").body

        def put(body, path=PATH):
            return second.request("PUT", f"{path}/bundle", body)

        put(bundle[:-1]).problem(422, "damaged_frame")
        put(bundle[:-1] + bytes([bundle[-1] ^ 1])).problem(422, "damaged_frame")
        put(bundle.replace(b'"order":10,"closure"', b'"order":41,"closure"')).problem(
            422, "damaged_frame"
        )
        put(bundle.replace(b'"width":64', b'"width":24')).problem(422, "damaged_frame")
        put(npy(FRAMES[0])).problem(415, "unknown_format")
        put(bundle, f"{CALIBRATIONS}/other").problem(400, "bad_request")
        assert files_of(second) == []
        for _ in range(2):
            assert put(bundle).ok() == {"name": "lab", "sha256": made["sha256"]}
        assert (second.get(PATH).ok(), maps_of(second)) == (made, maps_of(first))
        assert second.get(f"{PATH}/bundle").body == bundle
        put(bundle.replace(b'"verdict":"pass"', b'"verdict":"fail"')).problem(409, "name_taken")


def test_options_may_be_in_the_query_but_not_in_both(daemon):
    rows = [
        {"id": id, "reference": s.reference, "test": s.test}
        | ({"angle_deg": s.angle_deg} if s.angle_deg else {})
        for id, s in zip(measure_all(daemon, FRAMES), USUAL, strict=True)
    ]
    body = json.dumps({"measurements": rows, "order": 4}).encode()
    daemon.request("POST", CALIBRATIONS, body, name="asked", order=5).problem(400, "bad_option")
    reply = daemon.request("POST", CALIBRATIONS, body, name="asked", wait=False)
    assert (reply.status, reply.json()["status"], reply.json()["order"]) == (202, "done", 4)
