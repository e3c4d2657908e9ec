"""The speeds that flatd sets out to reach, each as a ratio within this run."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from statistics import median

from bench import host, peers
from bench.load import Load, http_link
from bench.run import Run
from bench.table import COLUMNS, median_pair
from bench.timings import Case
from support.daemon import Daemon

TURNS = 5
FRESH_DAEMONS = 5
SETTLING_FRAMES = 40  # until then, a daemon that was not warmed may still be growing its pool
GRAPH_FACTORS = {512: (2.2, 2.4), 4096: (16, 20)}  # on an H200, and on any other card
NOTE = "36 terms with PV and RMS, default options, medians. Round trips have `keep=none`."


def cases(backend: str, sides: list[int]) -> list[Case]:
    if backend == "cuda":
        return [Case(backend, 4096, "pipelined"), *(Case(backend, side) for side in sides)]
    return [Case(backend, 2048), Case(backend, 2048, "changing")]


def start_daemon(load: Load, backend: str, **keys: object) -> Daemon:
    return load.daemon(backend, threads=1 if backend == "cpu" else None, **keys)


def on_the_device(peer: peers.Peer, run: Run, side: int) -> Iterable[float]:
    return run.timings.ms(Case("cuda", side)), peers.fit_ms(peer, side)


def pipelined(run: Run, side: int) -> Iterable[float]:
    return run.timings.ms(Case("cuda", side, "pipelined")), peers.bare_copy_ms("cuda", side)


def beside_sinks(run: Run, side: int, clients: int = 1, zmq: bool = False) -> Iterable[float]:
    """One client's round trip, or else the time from each frame to the next."""
    with Load(side) as load:
        daemon = start_daemon(load, run.backend)
        pair = load.zmq_links(daemon) if zmq else load.http_links(daemon, clients)
        samples = load.in_turns(pair, clients, TURNS, 1.5 * run.turn_s)
    return [sample.p50_ms if clients == 1 else 1e3 / sample.rate for sample in samples]


def changing_mask(run: Run, side: int) -> Iterable[float]:
    return [run.timings.ms(Case(run.backend, side, state)) for state in ("changing", "warm")]


def first_frame(run: Run, side: int) -> Iterable[float]:
    pairs = []
    for _ in range(FRESH_DAEMONS):
        with Load(side) as load:
            link = http_link(start_daemon(load, run.backend, warm=None))
            times_ms = load.turn(link, least=SETTLING_FRAMES + 20).times_ms
        pairs.append((times_ms[0], median(times_ms[SETTLING_FRAMES:])))
    return median_pair(pairs)


@cache
def cpu_round_trip_ms(side: int, seconds: float) -> float:
    with Load(side) as load:
        link = http_link(start_daemon(load, "cpu"))
        load.turn(link, least=10)
        return load.turn(link, seconds=seconds, least=100).p50_ms


def beside_library(peer: peers.Peer, run: Run, side: int) -> Iterable[float]:
    return cpu_round_trip_ms(side, 8 * run.turn_s), peers.fit_ms(peer, side)


@cache
def tails(backend: str, side: int, seconds: float, daemons: int) -> list[tuple[float, float]]:
    """p99 and p50 of flatd, and of a bare sink, which shows how much of a tail is the host's."""
    pairs: list[list[tuple[float, float]]] = [[], []]
    for _ in range(daemons):
        with Load(side) as load:
            links = load.http_links(start_daemon(load, backend), 1)
            for link, found in zip(links, pairs, strict=True):
                load.turn(link, least=10)
                sample = load.turn(link, seconds=seconds, least=1000)
                assert sample.p99_ms is not None
                found.append((sample.p99_ms, sample.p50_ms))
    return [median_pair(each) for each in pairs]


def tail(of_sink: bool, run: Run, side: int) -> Iterable[float]:
    return tails(run.backend, side, 6 * run.turn_s, 1 if run.quick else FRESH_DAEMONS)[of_sink]


def measure(run: Run) -> None:
    def row(
        side: int, case: str, peer: str, times: Callable[[Run, int], Iterable[float]], **goal: float
    ) -> None:
        if side in run.sides:
            run.report.compare(f"{side}², {case}", peer, partial(times, run, side), **goal)

    run.report.table(COLUMNS, note=NOTE)
    on_gpu = run.backend == "cuda"
    if on_gpu:
        is_other_card = "H200" not in host.device_of("cuda")
        for side in run.sides:
            factor = GRAPH_FACTORS.get(side, (2, 2))[is_other_card]
            for peer in (peers.TORCH, peers.TORCH_GRAPH):
                row(
                    side, "on the device", peer.name, partial(on_the_device, peer), faster_by=factor
                )
        row(4096, "from pinned memory, pipelined", "bare copy", pipelined, slower_by=1.1)
        row(4096, "HTTP, one client", "bare TCP sink", beside_sinks, slower_by=1.3)
        four, zmq = partial(beside_sinks, clients=4), partial(beside_sinks, zmq=True)
        row(4096, "HTTP, four clients, a frame", "four sinks", four, share_of_rate=0.75)
        row(4096, "ZeroMQ, one client", "a receiver that does nothing", zmq, slower_by=1.2)
        row(512, "HTTP, one client", "bare TCP sink", beside_sinks, slower_by=2.5)
        sixteen = partial(beside_sinks, clients=16)
        row(512, "HTTP, 16 clients", "16 sinks", sixteen, share_of_rate=0.35)
    else:  # the group `masks` has the GPU's
        row(2048, "a changing mask, in the engine", "a steady mask", changing_mask, slower_by=2)
    row(2048, "first frame of a new resolution", "a warm round trip", first_frame, slower_by=3)
    if not on_gpu:
        for peer, factor in ((peers.NUMPY, 7), (peers.PRYSM, 300)):
            name, times = f"{peer.name}, no network", partial(beside_library, peer)
            row(2048, "HTTP round trip, one thread", name, times, faster_by=factor)
    row(
        512, "HTTP, p99 of 1000 or more round trips", "their p50", partial(tail, False), slower_by=3
    )
    row(512, "the same of a bare TCP sink, in flatd's place", "their p50", partial(tail, True))
