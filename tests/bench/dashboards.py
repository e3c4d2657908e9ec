"""The measuring rate while twenty dashboards watch.

Each watcher makes the requests of the live page. Real browsers would take this host's cores, which
on a wall they do not.
"""

import json
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from multiprocessing.sharedctypes import Synchronized

from bench.inputs import check_result, frames_of
from bench.table import Row, median_pair
from support.daemon import MEASUREMENTS, Daemon, HttpClient, Reply, wait_until
from support.oracle import Array

WATCHERS = 20
TURNS, TURN_S = int(os.environ.get("FLATD_BENCH_TURNS", "15")), 2


def watch(port: int, shown: "Synchronized[int]") -> None:
    client = HttpClient(port)
    stream, pictures = client.connect(), client.connect()
    stream.request("GET", "/v1/events?every_s=1")
    for line in stream.getresponse():
        if line.startswith(b"data: "):
            pictures.request(
                "GET", f"{MEASUREMENTS}/{json.loads(line[6:])['id']}/map?format=png&size=640"
            )
            drawn = client.read(pictures.getresponse()).status == 200
            with shown.get_lock():
                shown.value += drawn


def watch_all(port: int, shown: "Synchronized[int]") -> None:
    for _ in range(WATCHERS):
        threading.Thread(target=watch, args=(port, shown)).start()


def frame_ms(daemon: Daemon, frames: list[Array]) -> float:
    """The mean, which unlike a median feels the frames that a picture delays."""
    replies: list[Reply] = []
    connection, start = daemon.connect(), time.perf_counter()
    path = f"{MEASUREMENTS}?width={len(frames[0])}&unit=nm&keep=none"
    while (spent := time.perf_counter() - start) < TURN_S:
        connection.request("POST", path, frames[len(replies) % len(frames)].data.cast("B"))
        replies.append(daemon.read(connection.getresponse()))
    for i, reply in enumerate(replies):
        check_result(reply.ok(), len(frames[0]), i % len(frames))
    return 1e3 * spent / len(replies)


def watched_ms(daemon: Daemon, frames: list[Array]) -> float:
    context = multiprocessing.get_context("fork")
    shown = context.Value("i", 0)
    watchers = context.Process(target=watch_all, args=(daemon.port, shown), daemon=True)
    watchers.start()
    try:
        wait_until(lambda: shown.value >= WATCHERS, "each has its first picture")
        time_ms = frame_ms(daemon, frames)
        assert shown.value >= WATCHERS * TURN_S, "the watchers fell behind"
    finally:
        watchers.kill()
    wait_until(lambda: daemon.load()["event_streams"] == 0, "they have gone")
    return time_ms


def rows(backend: str, sides: list[int]) -> Iterator[Row]:
    for side in sorted({1024, 2048, 4096} & set(sides)):
        frames = frames_of(side)
        with Daemon(backend=backend, warm=side) as daemon:
            frame_ms(daemon, frames)
            turns = [(watched_ms(daemon, frames), frame_ms(daemon, frames)) for _ in range(TURNS)]
        # The host's speed drifts by more than the effect, so each turn is held against its own.
        watched, alone = median_pair(turns)
        yield Row(
            f"{side}², a frame, with {WATCHERS} dashboards",
            watched,
            "with none",
            alone,
            slower_by=1.11,
        )
