"""Clients and sinks, each in a process of its own, and the times that the clients see."""

import ctypes
import multiprocessing
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from statistics import median
from typing import Any

import numpy as np

from bench import host, links
from bench.inputs import frames_of, references
from bench.links import Exchange, Link
from support.daemon import PATIENCE_S, Daemon, Json

LEAST_FOR_P99 = 100
RECENT_BYTES = 512 << 20
PR_SET_PDEATHSIG = 1


@dataclass
class Sample:
    times_ms: list[float] = field(default_factory=list)  # of each round trip
    rates: list[float] = field(default_factory=list)  # of each turn, in frames a second

    @property
    def p50_ms(self) -> float:
        return median(self.times_ms)

    @property
    def p99_ms(self) -> float | None:
        enough = len(self.times_ms) >= LEAST_FOR_P99
        return float(np.percentile(self.times_ms, 99)) if enough else None

    @property
    def rate(self) -> float:
        return median(self.rates)

    def figures(self) -> Json:
        return {
            "p50_ms": self.p50_ms,
            "p99_ms": self.p99_ms,
            "frames_per_s": self.rate,
            "samples": len(self.times_ms),
        }


def run_client(side: int, number: int, orders: Connection) -> None:
    """For each order, sends frames back to back, and only then checks the replies."""
    exchanges: dict[Link, Exchange] = {}
    which, inputs = number, len(frames_of(side))
    while True:
        link, seconds, least = orders.recv()
        if link not in exchanges:
            exchanges[link] = link.connect(link.ports[number % len(link.ports)], side)
        exchange, stamps = exchanges[link], [time.monotonic()]
        replies: list[tuple[int, Any]] = []
        while len(replies) < least or stamps[-1] - stamps[0] < seconds:
            which = (which + 1) % inputs
            replies.append((which, exchange(which)))
            stamps.append(time.monotonic())
        for sent, reply in replies:
            link.check(reply, side, sent)
        orders.send(stamps)


def heard(pipe: Connection) -> Any:
    if not pipe.poll(PATIENCE_S):
        raise TimeoutError("a client or a sink fell silent")
    message = pipe.recv()
    if isinstance(message, str):
        raise RuntimeError(f"a client or a sink failed:\n{message}")
    return message


class Load(ExitStack):
    """Frames of one size. Its processes and daemons end with it."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.frame_bytes = frames_of(side)[0].nbytes  # made here, so that the clients share them
        references(side)
        self.clients: list[Connection] = []
        self.settled: set[Link] = set()

    def start(self, work: Callable[[Connection], None]) -> Connection:
        ours, theirs = multiprocessing.Pipe()

        def child() -> None:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            try:
                work(theirs)
            except Exception:
                theirs.send(traceback.format_exc())

        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        theirs.close()
        self.callback(process.join)
        self.callback(process.kill)
        return ours

    def daemon(self, backend: str, **keys: object) -> Daemon:
        host.free_gpu()
        settings: Json = {"backend": backend, "warm": self.side} | keys
        return self.enter_context(Daemon(**settings))

    def http_links(self, daemon: Daemon, clients: int) -> tuple[Link, Link]:
        """To flatd, and to a sink for each client."""
        pipes = [
            self.start(lambda pipe: links.run_tcp_sink(self.frame_bytes, pipe.send))
            for _ in range(clients)
        ]
        return http_link(daemon), Link(links.connect_tcp, tuple(map(heard, pipes)), False)

    def zmq_links(self, daemon: Daemon) -> tuple[Link, Link]:
        host.need("zmq")
        ours = zmq_port(daemon)
        sink = heard(self.start(lambda pipe: links.run_zmq_sink(pipe.send)))
        return Link(links.connect_zmq, (ours,), True), Link(links.connect_zmq, (sink,), False)

    def turn(self, link: Link, clients: int = 1, seconds: float = 0, least: int = 1) -> Sample:
        """Each client sends for so long, and at least so many frames."""
        while len(self.clients) < clients:
            self.clients.append(
                self.start(lambda pipe: run_client(self.side, len(self.clients), pipe))
            )
        for pipe in self.clients[:clients]:
            pipe.send((link, seconds, least))
        stamps = [heard(pipe) for pipe in self.clients[:clients]]
        times_ms = [1e3 * float(step) for each in stamps for step in np.diff(each)]
        spent_s = max(each[-1] for each in stamps) - min(each[0] for each in stamps)
        return Sample(times_ms, [len(times_ms) / spent_s])

    def settle(self, link: Link) -> None:
        """Until recent frames fill their share of the pool, each needs memory that is new."""
        if link not in self.settled:
            self.settled.add(link)
            self.turn(link, least=RECENT_BYTES // self.frame_bytes + 2)

    def in_turns(
        self, pair: tuple[Link, Link], clients: int, turns: int, seconds: float, least: int = 0
    ) -> list[Sample]:
        """Where the scheduler puts the two ends moves either time by a third, so they alternate.

        There are fewer turns where a single frame from each client outlasts them, and more
        if it takes those to gather `least` round trips.
        """
        samples = [Sample() for _ in pair]
        self.settle(pair[0])
        for link in pair:
            self.turn(link, clients, seconds / 3)
        end = time.monotonic() + 1.5 * len(pair) * turns * seconds
        while True:
            for link, sample in zip(pair, samples, strict=True):
                turn = self.turn(link, clients, seconds)
                sample.times_ms += turn.times_ms
                sample.rates += turn.rates
            spent = len(samples[0].rates) >= turns or time.monotonic() > end
            if spent and all(len(sample.times_ms) >= least for sample in samples):
                return samples


def http_link(daemon: Daemon) -> Link:
    return Link(links.connect_http, (daemon.port,), True)


def zmq_port(daemon: Daemon) -> int:
    return int(daemon.zmq.endpoint.rpartition(":")[2])
