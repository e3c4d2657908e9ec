"""Nothing that was acknowledged is lost: under kills, a failing disk and a lack of memory."""

import http.client
import io
import itertools
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import tarfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from support.daemon import FLATD, MEASUREMENTS, ROOT, SANITIZED, THOROUGH, Daemon, wait_until
from support.faulty import ALLOCATION, HOLD_ALL, SYNC, WRITE, Faulty
from support.files import flat, npy, numbers
from support.flats import CALIBRATIONS, flat_map, result_map
from support.lots import STATISTICS

FRAME = npy(flat())
DROPPED = (OSError, http.client.HTTPException)
WAYS = {"result": {}, "frame": {"keep": "frame"}, "auto": {"part": "p"}, "job": {"wait": False}}


def without_frame(result):
    return {name: value for name, value in result.items() if name != "frame"}


def check_figures(result, earlier):
    """Those that an earlier version gave."""
    wanted = earlier["fit"]["coefficients_nm"]
    assert result["fit"]["coefficients_nm"] == pytest.approx(wanted, abs=1e-3)
    for group in ("surface", "residual", "aperture"):
        for name, value in earlier[group].items():
            assert result[group][name] == pytest.approx(value, abs=1e-3), name


def check_acknowledged(daemon, acknowledged, wanted):
    """`acknowledged` maps each key to the answer that it got."""
    for answer in acknowledged.values():
        if answer["status"] != "done":
            daemon.finished(f"{MEASUREMENTS}/{answer['id']}")
    history = daemon.history()
    by_key = {result["options"]["key"]: result for result in history}
    assert len(by_key) == len(history)
    for key, answer in acknowledged.items():
        stored = by_key[key]
        assert (stored["id"], stored["status"]) == (answer["id"], "done"), stored
        assert answer["status"] != "done" or without_frame(stored) == without_frame(answer)
        assert (stored["frame"] == "disk") == (
            answer["options"]["keep"] == "frame" or bool(answer["part"])
        )
    for result in history:
        assert result["status"] == "failed" or numbers(result) == wanted
        if result["frame"] == "disk" and result["options"]["key"] in acknowledged:
            places = [daemon.state / place / result["id"] for place in ("incoming", "frames")]
            assert FRAME in [place.read_bytes() for place in places if place.exists()]


def check_integrity(state):
    with closing(sqlite3.connect(state / "flatd.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.concurrency
def test_kills_under_mixed_load(state, daemon):
    acknowledged, keys, unanswered = {}, itertools.count(), []
    mix = [*WAYS.values(), {"wait": False, "keep": "frame"}]

    def post_until_it_dies(victim):
        while True:
            try:
                key = unanswered.pop()
            except IndexError:
                key = next(keys)
            try:
                reply = victim.post(FRAME, key=key, source=key % 3, **mix[key % len(mix)])
            except DROPPED:
                unanswered.append(key)
                return
            assert reply.status in (200, 202), reply.body
            acknowledged[str(key)] = reply.json()

    rng = random.Random(11)
    for _ in range(100 if THOROUGH else 12):
        with Daemon(state_dir=state) as victim, ThreadPoolExecutor(6) as clients:
            load = [clients.submit(post_until_it_dies, victim) for _ in range(6)]
            enough = len(acknowledged) + 5
            wait_until(lambda enough=enough: len(acknowledged) > enough, "the load has begun")
            time.sleep(rng.uniform(0, 0.1))
            victim.kill()
            assert [client.result() for client in load] == [None] * 6
    with Daemon(state_dir=state) as survivor:
        check_acknowledged(survivor, acknowledged, numbers(daemon.measure(FRAME)))
        wait_until(lambda: not os.listdir(state / "incoming"), "no file is left over")
    print(len(acknowledged), "acknowledged")
    check_integrity(state)


@pytest.mark.concurrency
def test_kills_among_deletes_and_retention(state, daemon):
    """After each kill, all that was acknowledged is there unless it was deleted or is too old."""
    age_s, wanted, rng = 3, numbers(daemon.measure(FRAME)), random.Random(12)
    acknowledged, deleted, tally = {}, [], Counter()

    def work(victim, seed):
        own = random.Random(seed)
        with suppress(*DROPPED):
            while True:
                way = own.choice([*WAYS.values(), {"wait": False, "keep": "frame"}])
                reply = victim.post(FRAME, **way)
                assert reply.status in (200, 202), reply.body
                answer = reply.json()
                if reply.status == 202 or own.random() < 0.7:
                    acknowledged[answer["id"]] = answer
                elif victim.request("DELETE", f"{MEASUREMENTS}/{answer['id']}").status == 204:
                    deleted.append(answer["id"])

    def check(survivor):
        for id, answer in list(acknowledged.items()):
            path = f"{MEASUREMENTS}/{id}"
            wait_until(lambda p=path: survivor.get(p).json()["status"] in ("done", 404), "it ends")
            stored, drawn = survivor.get(path), survivor.get(f"{path}/map", view="input")
            if time.time() - datetime.fromisoformat(answer["received_at"]).timestamp() < age_s:
                assert numbers(stored.ok()) == wanted
                if answer["options"]["keep"] == "frame" or answer["part"]:
                    assert (stored.json()["frame"], drawn.status) == ("disk", 200)
                tally["checked"] += 1
            del acknowledged[id]
        assert all(survivor.get(f"{MEASUREMENTS}/{id}").status == 404 for id in deleted)
        tally["deleted"] += len(deleted)
        deleted.clear()

    kills = 1000 if THOROUGH else 8
    while tally["kills"] < kills or not (tally["expired"] and tally["checked"]):
        with Daemon(state_dir=state, retain_days=age_s / 86400) as victim:
            check(victim)
            with ThreadPoolExecutor(4) as clients:
                load = [clients.submit(work, victim, rng.random()) for _ in range(4)]
                time.sleep(rng.uniform(0, 0.15) if rng.random() < 0.8 else rng.uniform(0.3, 0.6))
                victim.kill()
                assert [client.result() for client in load] == [None] * 4
            tally["kills"] += 1
            tally["expired"] += sum(map(int, re.findall(r"retain_days removed (\d+)", victim.log)))
    with Daemon(state_dir=state) as survivor:
        check(survivor)
    print(dict(tally))
    assert subprocess.run([FLATD, "--state-dir", state, "--check-state"]).returncode == 0


@pytest.mark.parametrize("way", [*WAYS, "keep", "delete", "profile"])
def test_the_sync_comes_before_the_acknowledgement(way):
    """A kill leaves the page cache alone, so only this speaks for a loss of power."""
    with Faulty() as daemon:
        path = f"{MEASUREMENTS}/{daemon.measure(FRAME)['id']}"
        daemon.control.hold = HOLD_ALL if way == "job" else 0
        start = daemon.trace_path.stat().st_size
        {
            "keep": lambda: daemon.request("POST", f"{path}/keep"),
            "delete": lambda: daemon.request("DELETE", path),
            "profile": lambda: daemon.request("PUT", "/v1/profiles/p", b"{}"),
        }.get(way, lambda: daemon.post(FRAME, **WAYS[way]))()
        lines = daemon.trace_path.read_text()[start:].splitlines()
    steps = [line.partition("/")[0] + ("/FRAME" if "/" in line else "") for line in lines]
    steps = [step for step, _ in itertools.groupby(steps)]
    frame = ["write incoming/FRAME", "sync incoming/FRAME", "sync incoming"]
    assert steps == [
        *(frame if way in ("frame", "auto", "job", "keep") else []),
        "write flatd.db-wal",
        "sync flatd.db-wal",
        f"answer {({'job': 202, 'delete': 204}).get(way, 200)}",
    ]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", [WRITE, SYNC, ALLOCATION], ids=["write", "sync", "allocation"])
def test_each_call_on_the_way_fails_in_turn(state, daemon, kind, way):
    acknowledged, refusals = {}, 0
    with Faulty(state_dir=state, zmq="off", publish="off") as victim:
        victim.measure(FRAME, key="first")
        for after in itertools.count():
            victim.sabotage(kind, after)
            try:
                reply = victim.post(FRAME, key=after, **WAYS[way])
            except DROPPED:
                assert kind == ALLOCATION, victim.log
                reply = None
            if reply and reply.status == 202:  # the rest of its way is part of the test
                staged = state / "incoming" / reply.json()["id"]
                wait_until(lambda s=staged: not s.exists() or victim.control.failures, "it is done")
            failures = victim.mend()
            if reply and reply.status in (200, 202):
                acknowledged[str(after)] = reply.json()
            else:
                assert not reply or (reply.status, reply.headers["Retry-After"]) == (503, "1")
                refusals += 1
            victim.wait_until_idle()
            if not failures:
                break
        assert refusals > 0
        print(after, "calls failed in turn;", refusals, "refusals")
        if not SANITIZED:  # there, a clean exit looks for leaks
            victim.kill()
    with Daemon(state_dir=state) as survivor:
        check_acknowledged(survivor, acknowledged, numbers(daemon.measure(FRAME)))
    check_integrity(state)


@pytest.mark.parametrize("options", [{}, {"wait": False}])
def test_a_commit_that_comes_back_after_its_sync_failed_has_its_frame(state, options):
    with Faulty(state_dir=state) as daemon:
        daemon.measure(FRAME)
        daemon.sabotage(SYNC, after=2, lasting=True)
        daemon.post(FRAME, key="k", keep="frame", **options).problem(503, "storage_failure")
        failures = daemon.control.failures
        wait_until(lambda: daemon.control.failures > failures + 1, "the trash has had two chances")
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        wait_until(lambda: len(daemon.history()) == 2, "the commit is back")
        result = daemon.measure(FRAME, key="k", keep="frame")
        assert (result["seq"], daemon.get(f"{MEASUREMENTS}/{result['id']}/map").status) == (2, 200)


def check_refuses_while_the_disk_is_bad(daemon, stored):
    for options in WAYS.values():
        daemon.post(FRAME, **options).problem(503, "storage_failure")
    daemon.get("/readyz").problem(503, "storage_failure")
    daemon.get("/healthz").ok()
    assert daemon.measure(FRAME, keep="none")["seq"] is None
    assert [result["id"] for result in daemon.history()] == [result["id"] for result in stored]


@pytest.mark.parametrize("kind", [WRITE, SYNC], ids=["full", "failing"])
def test_service_resumes_when_a_bad_disk_clears(kind):
    with Faulty() as daemon:
        stored = [daemon.measure(FRAME)]
        daemon.control.hold = HOLD_ALL
        job = daemon.submit(FRAME)
        daemon.sabotage(kind, lasting=True)
        daemon.control.hold = 0
        check_refuses_while_the_disk_is_bad(daemon, stored)
        assert daemon.get(job).ok()["seq"] is None
        daemon.mend()
        assert daemon.finished(job)["status"] == "done"
        wait_until(lambda: daemon.get("/readyz").status == 200, "it is ready again")
        assert daemon.measure(FRAME, keep="frame")["seq"] == 3


def test_a_disk_that_is_really_full(tmp_path):
    """The daemon gets a 2 MiB file system in a mount namespace of its own."""
    mount = f'mount -t tmpfs -o size=2m none {tmp_path} && exec "$@"'
    wrapper = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh")
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    with Daemon(wrapper=wrapper, state_dir=tmp_path / "state") as daemon:
        stored = [daemon.measure(FRAME)]
        ballast = f"/proc/{daemon.process.pid}/root{tmp_path}/ballast"
        with pytest.raises(OSError, match="No space"), open(ballast, "wb") as file:
            file.write(bytes(4 << 20))
        check_refuses_while_the_disk_is_bad(daemon, stored)
        os.unlink(ballast)
        wait_until(lambda: daemon.get("/readyz").status == 200, "it is ready again, unprompted")
        assert daemon.measure(FRAME, keep="frame")["seq"] == 2


def unpack_fixture(fixture, folder):
    """Gives what its daemon answered at the time."""
    with tarfile.open(fixture) as archive:
        for member in archive:
            if member.isfile() or member.islnk():
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(archive.extractfile(member).read())
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize(
    "fixture", sorted((ROOT / "tests/fixtures").glob("state-*.tar.xz")), ids=lambda path: path.name
)
def test_a_state_folder_from_each_store_version_opens_whole(fixture, tmp_path):
    """tests/fixtures/make_state.py wrote each, with what its daemon answered at the time."""
    then = unpack_fixture(fixture, tmp_path)
    frame = (tmp_path / "frame.npy").read_bytes()
    with Daemon(state_dir=tmp_path / "state") as daemon:
        job = daemon.finished(then["job"])
        assert daemon.history() == [*then["history"], job]
        assert job["seq"] == then["last_seq"] + 1
        assert daemon.get("/v1/masks").ok() | daemon.get("/v1/profiles").ok() == then["resources"]
        assert daemon.history(verdict="fail") == [
            each for each in then["history"] if "verdict" in each
        ]
        every = daemon.get(STATISTICS, points=True, before=job["seq"]).ok()
        done = [each for each in then["history"] if each["status"] == "done"]
        parents = {each["reanalysis_of"] for each in done}
        doubts = {"unit_assumed", "treated_differently", "maps_unlike"}
        assert {each["id"]: each["value"] for each in every["points"]} == {
            each["id"]: each["surface"]["pv_nm"]
            for each in done
            if each["id"] not in parents and not doubts & {w["code"] for w in each["warnings"]}
        }
        if of_lot := then.get("statistics"):
            assert daemon.get(STATISTICS, lot="L1", points=True).ok().items() >= of_lot.items()
        kept = then["history"][0]
        assert daemon.measure(frame, profile="bench", key="first")["id"] == kept["id"]
        again = daemon.request("POST", f"{MEASUREMENTS}/{kept['id']}/reanalyze").ok()
        for result in (job, again):
            check_figures(result, kept)
        if small := then.get("small_map"):
            reply = daemon.get(f"{MEASUREMENTS}/{small['id']}/map", format="png")
            assert reply.headers["Flatd-Levels"] == small["levels"]
            assert np.asarray(Image.open(io.BytesIO(reply.body))).tolist() == small["colours"]
        assert daemon.get("/v1/bases").ok() == then.get("bases", {"bases": []})
        if modal := then.get("modal"):
            path = f"{MEASUREMENTS}/{modal['id']}/reanalyze"  # of a frame that names no unit
            again = daemon.request("POST", path, unit="nm").ok()
            check_figures(again, modal)
        for id, surface in then.get("maps", {}).items():
            np.testing.assert_allclose(result_map(daemon, {"id": id}), surface, atol=1e-3)
        if done := then.get("calibration"):
            assert daemon.get(f"{CALIBRATIONS}/done").ok() == done
            wait_until(
                lambda: daemon.get(f"{CALIBRATIONS}/waiting").ok()["status"] == "done",
                "it is solved",
            )
            before, after = (flat_map(daemon, {"name": name}, "A") for name in ("done", "waiting"))
            np.testing.assert_allclose(after, before, atol=1e-3)


def test_reanalyses_in_a_store_of_version_6_count_once(tmp_path):
    then = unpack_fixture(ROOT / "tests/fixtures/state-6.tar.xz", tmp_path)
    done, failed = (then["history"][i]["id"] for i in (0, 2))
    # An id's letter is its frame. Each has its parent, and the result whose body it copies.
    rows = {
        "a1": (None, done),
        "b1": (None, done),
        "a2": ("a1", done),
        "b3": ("deleted", done),
        "c2": ("also-deleted", done),
        "a3": ("a2", done),
        "c3": ("also-deleted", done),
        "b4": ("b3", failed),
        "a-uploaded-again": (None, done),
        "a4": ("a1", done),
    }
    with closing(sqlite3.connect(tmp_path / "state/flatd.db")) as database, database:
        for id, (parent, like) in rows.items():
            database.execute(
                "INSERT INTO results (id, checksum, source, received_ms, horizon_ms, frame_kept,"
                " request, body) SELECT ?, ?, 'old', received_ms, (SELECT max(horizon_ms) FROM"
                " results), 0, request, body FROM results WHERE id = ?",
                (id, id[0], like),
            )
            if parent:
                database.execute("INSERT INTO links VALUES (?, 0, 'parent', ?, 0)", (id, parent))
    with Daemon(state_dir=tmp_path / "state") as daemon:

        def counted():
            found = daemon.get(STATISTICS, source="old", points=True).ok()
            return [point["id"] for point in found["points"]]

        assert counted() == ["a4", "b3", "c3", "a-uploaded-again"]
        assert daemon.get(STATISTICS, source="old").ok()["left_out"]["failed"] == 0
        for id in ("a4", "b3"):
            daemon.request("DELETE", f"{MEASUREMENTS}/{id}")
        assert counted() == ["a3", "b1", "c3", "a-uploaded-again"]


@pytest.mark.skipif(SANITIZED, reason="sanitizers hold on to memory")
def test_memory_and_descriptors_stay_flat():
    count, frame = 100_000 if THOROUGH else 10_000, npy(flat(24, 24))
    mix = [
        "",
        "keep=none",
        "keep=none&trim=1",
        "part=p",
        "wait=false",
        "keep=frame",
        "trim=40",
        "trims=1",
    ]
    with Daemon(recent_results=200, recent_mib=8, auto_frames_mib=1) as daemon:
        connection, samples = daemon.connect(), []
        for i in range(count):
            connection.request(
                "POST", f"{MEASUREMENTS}?key={i}&source={i}&unit=nm&{mix[i % 8]}", frame
            )
            assert daemon.read(connection.getresponse()).status in (200, 202, 400, 422)
            if i % 50 == 0:
                daemon.get(MEASUREMENTS, limit=5).ok()
                daemon.get(f"{MEASUREMENTS}/{daemon.measure(frame)['id']}/map")
            if (i + 1) % (count // 10) == 0:
                daemon.wait_until_idle()
                samples.append(
                    (daemon.memory_mib(), len(os.listdir(f"/proc/{daemon.process.pid}/fd")))
                )
        connection.close()
    print("MiB and descriptors:", samples)
    (early_mib, early_files), (late_mib, late_files) = samples[2], samples[-1]
    # Up to eight readers open as they are needed, each with two files and a cache of 2 MiB.
    assert late_mib - early_mib < 8
    assert late_files - early_files <= 6


@pytest.mark.parametrize("version", [4, 6])
def test_what_stored_results_were_made_from_still_cannot_be_deleted(version, tmp_path):
    then = unpack_fixture(ROOT / f"tests/fixtures/state-{version}.tar.xz", tmp_path)
    average, difference = (f"{MEASUREMENTS}/{id}" for id in then["maps"])
    with Daemon(state_dir=tmp_path / "state") as daemon:
        refusals = {
            f"{CALIBRATIONS}/done": average.rpartition("/")[2],
            average: difference.rpartition("/")[2],
        }
        for path, user in refusals.items():
            assert user in daemon.request("DELETE", path).problem(409, "in_use")
        for path in (difference, average, f"{CALIBRATIONS}/done", f"{CALIBRATIONS}/waiting"):
            assert daemon.request("DELETE", path).status == 204
        for result in [daemon.finished(then["job"]), *then["history"]]:
            daemon.request("DELETE", f"{MEASUREMENTS}/{result['id']}")
    with closing(sqlite3.connect(tmp_path / "state/flatd.db")) as database:
        assert database.execute("SELECT * FROM links").fetchall() == []
