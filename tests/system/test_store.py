"""What is kept, how it is found again, and how it goes."""

import csv
import io
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

from support.daemon import FLATD, MEASUREMENTS, SANITIZED, Daemon, StartError, wait_until
from support.faulty import HOLD_ALL, Faulty
from support.files import flat, from_npy, npy, numbers
from support.history import QUERIES, make_history

FRAME = npy(flat())


def path_of(result):
    return f"{MEASUREMENTS}/{result['id']}"


def frames_on_disk(state):
    return {
        file.name for place in ("incoming", "frames", "trash") for file in (state / place).iterdir()
    }


def test_what_each_kind_of_keep_leaves_after_a_restart(state, over):
    with Daemon(state_dir=state) as daemon:
        result, frame, none = (
            over(daemon).measure(FRAME, keep=keep) for keep in ("result", "frame", "none")
        )
        drawn = daemon.get(f"{path_of(frame)}/map").body
        assert [r["frame"] for r in (result, frame, none)] == ["memory", "disk", "memory"]
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        assert over(daemon).history() == [result | {"frame": "gone"}, frame]
        assert over(daemon).get(f"{MEASUREMENTS}/latest").ok() == frame
        assert over(daemon).get(f"{path_of(frame)}/map").body == drawn
        daemon.get(f"{path_of(result)}/map").problem(410, "frame_gone")
        daemon.get(path_of(none)).problem(404, "not_found")
        assert daemon.measure(FRAME)["seq"] == 3
    assert (state / "frames" / frame["id"]).read_bytes() == FRAME


@pytest.mark.parametrize("keep", ["result", "frame", "none"])
def test_a_frame_in_memory_can_be_kept_afterwards(state, keep):
    with Daemon(state_dir=state) as daemon:
        first, lost = daemon.measure(FRAME, keep=keep), daemon.measure(FRAME)
        kept = daemon.request("POST", f"{path_of(first)}/keep").ok()
        assert kept == first | {"frame": "disk", "seq": first["seq"] or 2}
        assert daemon.get(path_of(first)).ok() == kept
        daemon.kill()
    with Daemon(state_dir=state) as daemon:
        assert daemon.get(path_of(first)).ok() == kept
        assert numbers(daemon.request("POST", f"{path_of(first)}/reanalyze").ok()) == numbers(first)
        daemon.request("POST", f"{path_of(lost)}/keep").problem(410, "frame_gone")


def test_a_frame_that_changed_on_disk_is_not_measured(state):
    with Daemon(state_dir=state, recent_mib=0) as daemon:
        result = daemon.measure(FRAME, keep="frame")
        (state / "frames" / result["id"]).write_bytes(FRAME[:-9000] + b"\0" + FRAME[-8999:])
        assert "changed on disk" in daemon.get(f"{path_of(result)}/map").problem(410, "frame_gone")


def test_reanalysis_lays_options_over_the_earlier_ones(daemon, over):
    raw = {"width": 70, "height": 60, "unit": "um", "trim": 2, "source": "gpi"}
    first = daemon.measure(flat().tobytes(), **raw, keep="none", key=f"{over(daemon)}", part="a")
    again = over(daemon).request("POST", f"{path_of(first)}/reanalyze", basis="noll", part="").ok()
    fresh = daemon.measure(flat().tobytes(), **raw, basis="noll")
    assert (numbers(again), again["options"]) == (numbers(fresh), fresh["options"])
    assert (again["reanalysis_of"], again["seq"] + 1) == (first["id"], fresh["seq"])
    path = f"{path_of(first)}/reanalyze"
    assert daemon.request("POST", path, height=60, terms=37).status == 200
    daemon.wait_until_idle()
    daemon.request("POST", path, terms=38).problem(400, "bad_option")


def test_deleting_takes_the_frame_and_never_frees_the_seq(state, over):
    with Daemon(state_dir=state) as daemon:
        stays, goes = (daemon.measure(FRAME, keep="frame") for _ in range(2))
        assert over(daemon).request("DELETE", path_of(goes)).status == 204
        for method, suffix in (("GET", ""), ("GET", "/map"), ("DELETE", "")):
            over(daemon).request(method, path_of(goes) + suffix).problem(404, "not_found")
        assert daemon.get(f"{MEASUREMENTS}/latest").ok() == stays
        wait_until(lambda: frames_on_disk(state) == {stays["id"]}, "the file has gone")
    with Daemon(state_dir=state) as daemon:
        assert daemon.measure(FRAME)["seq"] == 3


def test_history_filters_and_pages(over):
    with Daemon() as daemon:
        made = [daemon.measure(FRAME, source="ab"[i % 2], part="xyz"[i % 3]) for i in range(30)]
        daemon.measure(FRAME, keep="none")

        def page(**filters):
            found = over(daemon).get(MEASUREMENTS, **filters).ok()
            return [result["seq"] for result in found["measurements"]], found["next"]

        whole = {"measurements": made[::-1], "next": None}
        assert daemon.get(MEASUREMENTS).ok() == whole | {
            "store": daemon.get("/v1/info").ok()["store"]
        }
        assert page(limit=3) == ([30, 29, 28], 28)
        assert page(limit=3, before=28) == ([27, 26, 25], 25)
        assert page(limit=3, before=4) == ([3, 2, 1], None)
        assert page(limit=3, after=26) == ([27, 28, 29], 29)
        assert page(after=3, before=6) == ([4, 5], None)
        assert page(after=30) == page(source="A") == page(since="2999-01-01") == ([], None)
        assert page(source="b", part="y", after=0) == ([2, 8, 14, 20, 26], None)
        assert page(part="z", limit=2) == ([30, 27], 27)

        since, until = made[10]["received_at"], made[20]["received_at"]
        wanted = [r["seq"] for r in made if since <= r["received_at"] < until]
        elsewhere = datetime.fromisoformat(until).astimezone(timezone(timedelta(hours=-5.5)))
        assert page(since=since, until=elsewhere.isoformat(), after=0) == (wanted, None)
        for bad in ("yesterday", "2026-02-30", "2026-01-05T09:30:00", "05/01/2026"):
            assert "2026-01-05" in daemon.get(MEASUREMENTS, since=bad).problem(400, "bad_option")


def test_time_filters_find_a_result_that_finished_long_after_it_came(state):
    with Faulty(state_dir=state, hold=HOLD_ALL) as daemon:
        late = daemon.submit(FRAME)
        daemon.kill()
    make_history_in_the_future(state)
    with Daemon(state_dir=state) as daemon:
        result = daemon.finished(late)
        assert daemon.history(until="2090-01-01") == [result]
        assert len(daemon.history(since="2090-01-01")) == 1


def make_history_in_the_future(state):
    with closing(sqlite3.connect(state / "flatd.db")) as database, database:
        database.execute(
            "INSERT INTO results (id, received_ms, horizon_ms, frame_kept, request, body)"
            """ VALUES ('a-1', 4e12, 4e12, 0, '{}', '{"status":"done"}')"""
        )


def test_users_text_stays_text_in_sql_and_csv():
    names = [
        "=1+1",
        "+a",
        "-a",
        "@SUM(A1)",
        " =cmd",
        'a","b',
        "x;=1",
        "'); DROP TABLE results;--",
        "µ%_",
    ]
    with Daemon() as daemon:
        made = [daemon.measure(FRAME, source=name, part=name) for name in names]
        for result in made:
            assert daemon.history(source=result["source"], part=result["part"]) == [result]
        reply = daemon.get(MEASUREMENTS, format="csv", after=0, limit=len(names))
        assert daemon.get(MEASUREMENTS, format="csv", limit=2).headers["Flatd-Next"] == "8"
    assert reply.content_type.startswith("text/csv")
    rows = list(csv.DictReader(io.StringIO(reply.body.decode(), newline="")))
    safe = [
        *(f"'{name}" for name in names[:5]),
        names[5],
        "x;'=1",
        "'); DROP TABLE results;'--",
        names[8],
    ]
    assert [row["part"] for row in rows] == safe
    for row, result in zip(rows, made, strict=True):
        assert (row["id"], row["warnings"]) == (result["id"], "")
        assert float(row["surface_pv_nm"]) == result["surface"]["pv_nm"]


def test_latest_answers_304_until_something_changes(daemon, over):
    latest = f"{MEASUREMENTS}/latest"
    result = daemon.measure(FRAME, source="etag")
    tag = over(daemon).get(latest, source="etag").headers["ETag"]
    poller = over(daemon).sending(if_none_match=f'"x", W/{tag}')
    daemon.measure(FRAME, source="another")
    reply = poller.get(latest, source="etag")
    assert (reply.status, reply.body, reply.headers["ETag"]) == (304, b"", tag)
    daemon.request("POST", f"{path_of(result)}/keep").ok()
    assert poller.get(latest, source="etag").ok()["frame"] == "disk"


@pytest.mark.concurrency
def test_a_poller_sees_every_measurement_exactly_once():
    with Daemon() as daemon, ThreadPoolExecutor(8) as clients:
        posts = [clients.submit(daemon.post, FRAME, wait=i % 3 > 0) for i in range(400)]
        seen = []

        def poll():
            after = seen[-1]["seq"] if seen else 0
            seen.extend(daemon.get(MEASUREMENTS, after=after, limit=7).ok()["measurements"])
            return len(seen) >= len(posts)

        wait_until(poll, "all have been seen")
        assert {result["frame"] for result in seen} == {"memory"}
        assert [result["seq"] for result in seen] == list(range(1, 401))
        assert {result["id"] for result in seen} == {post.result().json()["id"] for post in posts}


@pytest.mark.skipif(SANITIZED, reason="the cost is the same, and the folder is slow to make")
def test_a_million_results_cost_at_most_twice_a_thousand(tmp_path):
    """Counted in bytes that a fresh daemon reads. ./dev bench times the same queries."""

    def bytes_read(daemon):
        return int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])

    costs = {name: [] for name in QUERIES}
    for count in (1000, 1_000_000):
        make_history(tmp_path / "state", count)
        for name, (path, filters) in QUERIES.items():
            with Daemon(state_dir=tmp_path / "state") as daemon:
                before = bytes_read(daemon)
                found = daemon.get(path, **filters).ok()
                costs[name].append(bytes_read(daemon) - before)
            assert len(found["measurements"]) == 100 if "page" in name else found["surface"]
        shutil.rmtree(tmp_path / "state")
    assert all(0 < many <= 2 * few for few, many in costs.values()), costs


def test_nothing_goes_until_a_retention_rule_says_so(state, tmp_path):
    make_history(state, 450)
    config = tmp_path / "flatd.ini"
    config.write_text("")
    with Daemon(state_dir=state, config=config) as daemon:
        result = daemon.measure(FRAME, keep="frame")
        config.write_text("retain_frames_days = 0.00001")
        daemon.reload()
        wait_until(lambda: not frames_on_disk(state), "the frame has gone")
        assert daemon.get(path_of(result)).ok() == result | {"frame": "memory"}
        assert len(daemon.history()) == 451
        config.write_text("retain_days = 30")
        daemon.reload()
        wait_until(lambda: len(daemon.history()) <= 1, "the old results have gone")
        assert [kept["id"] for kept in daemon.history()] == [result["id"]]


def backup(state, target):
    command = [FLATD, "--state-dir", state, "--backup", target]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.concurrency
def test_a_backup_of_a_busy_daemon_holds_all_that_was_acknowledged(state, tmp_path):
    with Daemon(state_dir=state) as daemon, ThreadPoolExecutor(3) as clients:
        paths, enough = [], []

        def keep_measuring(keep):
            while not enough:
                paths.append(daemon.submit(FRAME, keep=keep))
                daemon.request("DELETE", path_of(daemon.measure(FRAME, keep="frame", part="brief")))

        busy = [clients.submit(keep_measuring, keep) for keep in ("frame", "result", "result")]
        wait_until(lambda: len(paths) > 30, "there is something to copy")
        before = list(paths)
        done = backup(state, tmp_path / "copy")
        enough.append(True)
        assert [job.result() for job in busy] == [None] * 3
        wanted = numbers(daemon.measure(FRAME))
    assert done.returncode == 0, done.stderr
    shutil.rmtree(state)
    with Daemon(state_dir=tmp_path / "copy") as restored:
        assert all(numbers(restored.finished(path)) == wanted for path in before)
        kept = [result for result in restored.history() if result["frame"] == "disk"]
        assert len(kept) >= 5
        for result in kept:
            drawn = from_npy(restored.get(f"{path_of(result)}/map", view="input").body)
            assert np.array_equal(drawn, flat(), equal_nan=True)


def test_a_backup_takes_waiting_jobs_and_overwrites_nothing(state, tmp_path):
    with Faulty(state_dir=state, hold=HOLD_ALL) as daemon:
        path = daemon.submit(FRAME)
        assert backup(state, tmp_path / "copy").returncode == 0
    assert "not empty" in backup(state, tmp_path / "copy").stderr
    assert "not a state folder" in backup(tmp_path, tmp_path / "other").stderr
    with Daemon(state_dir=tmp_path / "copy") as restored:
        assert restored.finished(path)["status"] == "done"
    (tmp_path / "copy/flatd.db").rename(tmp_path / "copy/flatd.db.unfinished")
    with pytest.raises(StartError, match="never finished"):
        Daemon(state_dir=tmp_path / "copy")


def test_a_state_folder_in_use_is_refused(daemon):
    with pytest.raises(
        StartError, match=f"{daemon.state} is in use .*process {daemon.process.pid}"
    ):
        Daemon(state_dir=daemon.state)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 99", "flatd.db is store version 99, from a newer flatd"),
        ("PRAGMA application_id = 7", "flatd.db is not a flatd store"),
    ],
)
def test_a_store_that_is_not_ours_is_refused_untouched(state, change, cause):
    with Daemon(state_dir=state):
        pass
    with closing(sqlite3.connect(state / "flatd.db")) as database:
        database.execute(change)
    before = (state / "flatd.db").read_bytes()
    with pytest.raises(StartError, match=cause):
        Daemon(state_dir=state)
    assert (state / "flatd.db").read_bytes() == before


def test_the_default_state_folder(tmp_path):
    unset = {"STATE_DIRECTORY": "", "XDG_STATE_HOME": "", "HOME": str(tmp_path)}
    for env, folder in (({}, ".local/state/flatd"), ({"STATE_DIRECTORY": f"{tmp_path}/a:/b"}, "a")):
        with Daemon(state_dir=None, env=unset | env):
            assert (tmp_path / folder / "flatd.db").exists()
