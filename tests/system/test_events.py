"""The event stream."""

import csv
import io
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest

from support.daemon import MEASUREMENTS, PATIENCE_S, Daemon, wait_until
from support.files import flat, npy, zygo

pytestmark = pytest.mark.concurrency
FRAME = npy(flat())


def events_of(response):
    fields, heard = {}, time.monotonic()
    while line := response.readline().decode():
        assert time.monotonic() - heard < PATIENCE_S, "the stream has only heartbeats"
        name, _, value = line.rstrip("\n").partition(": ")
        if name in ("id", "data"):
            fields[name] = value
        elif line == "\n" and fields:
            if "data" in fields:
                yield fields.get("id"), json.loads(fields["data"])
            fields, heard = {}, time.monotonic()


@contextmanager
def listening(daemon, query="", **headers):
    connection = daemon.connect()
    connection.request("GET", f"/v1/events{query}", headers=daemon.sending(**headers).headers)
    response = connection.getresponse()
    assert (response.status, response.getheader("Content-Type")) == (200, "text/event-stream")
    try:
        yield events_of(response)
    finally:
        response.close()
        connection.close()


def test_each_finished_measurement_is_an_event():
    with Daemon() as daemon:
        daemon.measure(FRAME)
        with listening(daemon) as every, listening(daemon, "?source=b") as only_b:
            results = [
                daemon.measure(FRAME, source="a"),
                daemon.measure(FRAME, source="b", keep="none"),
            ]
            results.append(daemon.finished(daemon.submit(FRAME, source="b", trim=40)))
            wanted = list(zip(["2", None, "3"], results, strict=True))
            assert [next(every) for _ in range(3)] == wanted
            assert [next(only_b) for _ in range(2)] == wanted[1:]
            assert results[2]["status"] == "failed"


@pytest.mark.usefixtures("pyzmq")
def test_each_outcome_reaches_every_reader(state):
    """A wavelength that is not the file's withholds the verdict, whichever way it would go."""
    frame, doubt = zygo(np.round(10 * flat())), {"wavelength_nm": 1064}
    wide, tight = ({"limits": f"surface.pv_nm<{nm}"} for nm in (1e4, 1))
    outcomes = ["pass", "fail", "undecided", "undecided"]
    with Daemon(state_dir=state) as daemon, daemon.publisher.connect("SUB") as subscriber:
        subscriber.subscribe(b"")
        wait_until(
            lambda: daemon.measure(FRAME, keep="none") and subscriber.poll(20), "it is heard"
        )
        with listening(daemon, "?source=gpi") as stream:
            results = [
                daemon.measure(frame, source="gpi", **options)
                for options in (wide, tight, wide | doubt)
            ]
            results.append(daemon.finished(daemon.submit(frame, source="gpi", **tight, **doubt)))
            assert [result["verdict"]["outcome"] for result in results] == outcomes
            assert [next(stream)[1] for _ in results] == results
        heard = []
        while len(heard) < len(results):
            document = json.loads(subscriber.recv_multipart()[-1])
            heard += [document] if document["source"] else []
        assert heard == results
        counters = daemon.get("/metrics").body.decode().splitlines()
        for name in outcomes:
            labels = f'{{source="gpi",verdict="{name}"}}'
            assert f"flatd_verdicts_total{labels} {outcomes.count(name)}" in counters
    with Daemon(state_dir=state) as daemon:
        for name, wanted in {"pass": [0], "fail": [1], "undecided": [2, 3]}.items():
            for filters in ({}, {"source": "gpi"}):
                assert daemon.history(verdict=name, **filters) == [results[i] for i in wanted]
        table = daemon.get(MEASUREMENTS, format="csv", after=0).body.decode()
        assert [row["verdict"] for row in csv.DictReader(io.StringIO(table))] == outcomes


@pytest.mark.parametrize(("query", "opening"), [("", 3), ("?after=1", 1), ("?source=none", 3)])
def test_a_stream_opens_with_the_id_to_resume_from(query, opening):
    with Daemon() as daemon:
        for _ in range(3):
            daemon.measure(FRAME)
        with closing(daemon.connect()) as connection:
            connection.request("GET", f"/v1/events{query}")
            with connection.getresponse() as response:
                assert [response.readline(), response.readline()] == [b"id: %d\n" % opening, b"\n"]


def test_a_stream_resumes_across_a_restart(state):
    with Daemon(state_dir=state) as daemon:
        made = [daemon.measure(FRAME)["id"] for _ in range(130)]
    with Daemon(state_dir=state) as daemon:
        with (
            listening(daemon, "?after=0", Last_Event_ID="7") as events,
            listening(daemon, Last_Event_ID="999") as ahead,
        ):
            made.append(daemon.measure(FRAME)["id"])
            assert [next(events)[1]["id"] for _ in made[7:]] == made[7:]
            assert next(ahead)[0] == "131"
        daemon.sending(Last_Event_ID="x").get("/v1/events").problem(400, "bad_request")


def test_streams_that_fall_behind_miss_nothing_and_repeat_nothing():
    def follow(daemon):
        seen = []
        while len(seen) < 600:
            with listening(daemon, Last_Event_ID=str(len(seen))) as events:
                while len(seen) < 600:
                    seq, _ = next(events)
                    seen += [int(seq)] if seq else []
                    if seq and len(seen) % 250 == 0:
                        break
        return seen

    with Daemon(recent_results=3) as daemon, ThreadPoolExecutor(9) as clients:
        followers = [clients.submit(follow, daemon) for _ in range(3)]
        keeps = ["result", "result", "none"] * 300
        list(clients.map(lambda keep: daemon.measure(FRAME, keep=keep), keeps))
        assert [follower.result() for follower in followers] == [list(range(1, 601))] * 3


def test_streams_are_limited_and_a_reader_that_left_is_noticed(pyzmq):
    with Daemon(event_streams=2, heartbeat_s=0.1) as daemon:
        daemon.zmq.get("/v1/events").problem(400, "bad_request")
        with listening(daemon), listening(daemon):
            assert "event_streams" in daemon.get("/v1/events").problem(429, "busy")
        daemon.request("HEAD", "/v1/events")
        wait_until(lambda: daemon.load()["event_streams"] == 0, "the streams have closed")


def test_a_quiet_stream_is_not_closed_for_being_idle():
    with Daemon(idle_timeout_s=1) as daemon, listening(daemon) as events:
        time.sleep(1.5)
        result = daemon.measure(FRAME)
        assert next(events)[1]["id"] == result["id"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_or_a_reload_ends_the_streams(number):
    with Daemon() as daemon, listening(daemon) as events:
        daemon.process.send_signal(number)
        assert list(events) == []


def test_a_stream_that_skips_starts_and_ends_with_the_latest():
    with Daemon() as daemon:
        first = daemon.measure(FRAME, source="a")
        daemon.measure(FRAME, source="b")
        start = time.monotonic()
        with listening(daemon, "?every_s=0.25&source=a") as events:
            assert next(events) == ("1", first)
            sent = [daemon.measure(FRAME, source="a", keep="none")["id"] for _ in range(300)]
            daemon.measure(FRAME, source="b")
            places = [-1]
            while places[-1] != 299:
                places.append(sent.index(next(events)[1]["id"]))
            assert places == sorted(set(places))
            assert len(places) <= 2 + (time.monotonic() - start) / 0.25
        assert "after" in daemon.get("/v1/events", every_s=1, after=0).problem(400, "bad_option")


def test_nobody_hears_of_a_draft_until_it_is_kept(pyzmq):
    with Daemon() as daemon, daemon.publisher.connect("SUB") as subscriber:
        subscriber.subscribe(b"")
        wait_until(lambda: daemon.measure(FRAME) and subscriber.poll(200), "subscribed")
        latest = daemon.measure(FRAME)
        with listening(daemon) as events:
            draft = daemon.measure(FRAME, draft=True, part="draft")
            path = f"/v1/measurements/{draft['id']}"
            assert (draft["seq"], daemon.get(path).ok()) == (None, draft)
            assert daemon.get("/v1/measurements/latest").ok() == latest
            again = daemon.request("POST", f"{path}/reanalyze", part="again").ok()
            kept = daemon.request("POST", f"{path}/keep").ok()
            assert [next(events)[1]["id"] for _ in range(2)] == [again["id"], kept["id"]]
        while (part := json.loads(subscriber.recv_multipart()[1])["part"]) is None:
            continue
        assert part == "again"
        for options in ({"keep": "frame"}, {"wait": False}):
            assert "draft" in daemon.post(FRAME, draft=True, **options).problem(400, "bad_option")
